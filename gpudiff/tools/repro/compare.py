"""The kernel's memory before the launch, and what is wrong with it afterwards.

Every byte that is not an input starts as poison, with guards around each buffer. A kernel may change only its outputs.
"""

import math
from typing import Any

import numpy as np

from gpudiff.backends.launching import Buffers, Json
from gpudiff.backends.tensors import Array, read, view, write


def filled(check: Json) -> Buffers:
    buffers = {}
    for name, buffer in check["buffers"].items():
        word = np.frombuffer(bytes.fromhex(buffer["poison"])[::-1], np.uint8)
        buffers[name] = np.tile(word, (buffer["before"] + buffer["size"] + buffer["after"]) // len(word))
    for tensor in check["tensors"].values():
        if "values" in tensor:
            write(tensor, buffers, np.load(tensor["values"]))
        elif tensor.get("zeroed"):
            view(tensor, buffers)[...] = 0
    for memory in buffers.values():
        memory.flags.writeable = False
    return buffers


def problems(check: Json, after: Buffers) -> list[str]:
    with np.errstate(all="ignore"):
        found = stray_writes(check, after)
        for name, tensor in check["tensors"].items():
            if "expected" in tensor:
                poison = int(check["buffers"][tensor["buffer"]]["poison"], 16)
                found += wrong_elements(name, tensor, read(tensor, after), poison)
    return found


def stray_writes(check: Json, after: Buffers) -> list[str]:
    changed = {name: (before != after[name]).view(np.uint8) for name, before in filled(check).items()}
    marks = {name: view(tensor, changed)[..., None].view(np.uint8) for name, tensor in check["tensors"].items()}
    found = []
    for name, tensor in check["tensors"].items():
        if "values" not in tensor:
            marks[name][...] = 0
            start, end = (check["buffers"][tensor["buffer"]]["before"] + n for n in tensor.get("padding", (0, 0)))
            changed[tensor["buffer"]][start:end] = 0
    for name, own in marks.items():
        if (hit := own.any(-1)).any():
            found.append(f"the input {name} changed, first at {np.argwhere(hit)[0].tolist()}")
            own[...] = 0
    for name, buffer in check["buffers"].items():
        if (stray := np.flatnonzero(changed[name]) - buffer["before"]).size:
            found.append(f"wrote outside the tensors in {name}, first at byte {stray[0]:,} of {buffer['size']:,}")
    return found


def wrong_elements(name: str, tensor: Json, actual: Array, poison: int) -> list[str]:
    expected, budget = np.load(tensor["expected"]), np.load(tensor["budget"])
    wide, unwritten = actual.astype(np.float64), actual.view(f"u{actual.itemsize}") == np.uint64(poison)
    if "highest" in tensor:  # any number from the expected one up to this is right
        expected = np.maximum(expected, np.fmin(wide, np.load(tensor["highest"])))
    error = np.abs(wide - expected)
    if expected.dtype.kind in "iub":  # float64 cannot tell large integers apart
        error = np.where(actual == expected, 0, np.maximum(error, 1))
    else:  # the end of the range will do for an infinity, except in a float of one byte
        infinite = np.inf if actual.itemsize == 1 else tensor["largest"]
        error = np.where(np.isinf(expected) & (wide * np.sign(expected) >= infinite), 0, error)
        error = np.where(np.isnan(expected) & ~np.isfinite(wide), 0, error)
    if "overflows" in tensor:  # the true result may be out of range, and a step that overflows too may give NaN
        at_the_end = wide * np.sign(expected) >= tensor["largest"]
        error = np.where(np.load(tensor["overflows"]) & (at_the_end | np.isnan(wide)), 0, error)
    if "ties" in tensor:
        error = misranked(np.load(tensor["ties"]), actual.astype(np.int64), expected)
    # An element with an infinite budget is not judged, but must be written.
    wrong = np.where(np.isinf(budget), unwritten & (actual.dtype in (np.float32, np.float64)), ~(error <= budget))
    if actual.dtype == bool:  # the poison reads as true
        wrong |= unwritten
    if not wrong.any():
        return imprecise(name, tensor["typical"], wide - expected) if "typical" in tensor else []
    worst = np.unravel_index(np.where(wrong, np.fmin(error / budget, 1e30), -1).argmax(), wrong.shape)
    got = "was never written" if unwritten[worst] else f"= {wide[worst]:.9g}"
    return [
        f"{name} has {wrong.sum():,} of {wrong.size:,} wrong; "
        f"{name}{list(map(int, worst))} {got}, expected {float(expected[worst]):.9g} +- {budget[worst]:.2g}"
    ]


def imprecise(name: str, typical: Json, errors: Array) -> list[str]:
    """Report errors that are each inside their budget, but together far above those of any correct kernel."""
    weights, limit = np.load(typical["weights"]), typical["limit"]
    weighted = weights[weights != 0] * errors[weights != 0]
    ratio = abs(weighted.sum()) / limit if typical["signed"] else math.sqrt(weighted @ weighted / limit)
    what = "bias" if typical["signed"] else "RMS error"
    return [f"{name} has {ratio:.3g} times the {what} that a correct kernel can have"] if ratio > 1 else []


def misranked(ties: Any, actual: Array, expected: Array) -> Array:
    """Return 1 for each wrong index of a ranking. A right one ties with the expected one, and is used once."""
    value, error, row, place = ties["value"], ties["error"], ties["row"], ties["place"].ravel()
    given = actual.clip(0, value.shape[1] - 1)
    margin = error[row, given] + error[row, expected]
    tied = ~(np.abs(value[row, given] - value[row, expected]) > margin) & ((margin != 0) | ~ties["stable"])
    _, first, group = np.unique((row * value.shape[1] + given).ravel(), return_index=True, return_inverse=True)
    once = (place[first][group] == place).reshape(actual.shape)
    return np.where((tied | (actual == expected)) & (given == actual) & once, 0.0, 1.0)
