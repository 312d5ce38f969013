"""A check's buffers, inputs, expected values and budgets."""

from typing import Any

import numpy as np

from gpudiff.backends import backend
from gpudiff.backends.launching import Json, round_up
from gpudiff.backends.plain import layout
from gpudiff.engine.trial import Attempt, Trial
from gpudiff.formats import Array
from gpudiff.judge.compare import Excess, Target
from gpudiff.oracle import Reference
from gpudiff.oracle.reference import Region, part_of
from gpudiff.oracle.ties import Ties
from gpudiff.plan.launch import FRONT
from gpudiff.plan.views import View
from gpudiff.tools.repro.folder import Folder


def memory(folder: Folder, trial: Trial, attempt: Attempt) -> Json:
    buffers, tensors = {}, {}
    for image in attempt.images:
        name, size = image.buffer.name, image.buffer.size
        poison = f"{int(image.poison):0{2 * image.poison.itemsize}x}"
        buffers[name] = {"before": FRONT, "size": size, "after": image.buffer.length - FRONT - size, "poison": poison}
        for view in image.inputs:
            data = trial.inputs[view.name].data
            data = data.astype(np.float32) if needs_ml_dtypes(view) else data  # .npy cannot hold those
            tensors[view.name] = layout(view) | {"values": folder.array(view.name, data)}
        for view in image.outputs:
            tensor = tensors[view.name] = layout(view)
            end = round_up(view.reach, 4) if backend(attempt.kernel.backend).whole_words else view.reach
            tensor |= {"padding": [view.end, end]} if end > view.end else {}
            tensor |= {"zeroed": True} if view.name in attempt.kernel.zeroed else {}
    for name, expected in _expected(folder, trial.reference(attempt.model), trial.outputs).items():
        tensors[name] |= expected
    for i, part in attempt.answer.comparisons.items() if attempt.answer else ():
        if part.excess:
            tensors[trial.outputs[i].name]["typical"] = _typical(folder, trial.outputs[i], part.excess)
    return {"buffers": buffers, "tensors": tensors}


def needs_ml_dtypes(view: View) -> bool:
    return view.type.numpy.type.__module__ != "numpy"


def _typical(folder: Folder, view: View, excess: Excess) -> Json:
    """Describe the sum of errors that was too large, and its limit."""
    weights, start = np.zeros(view.shape), 0
    for part in (part_of(weights, region) for region in excess.regions):
        part[...], start = excess.weights[start : start + part.size].reshape(part.shape), start + part.size
    return {"weights": folder.array(f"{view.name}.weights", weights), "limit": excess.limit, "signed": excess.signed}


def _expected(folder: Folder, reference: Reference, outputs: list[View]) -> dict[str, Json]:
    """Save the expected values and budgets that the judge used."""
    values: dict[int, Array] = {}
    overflows: dict[int, Array] = {}
    budgets = {i: np.empty(view.shape) for i, view in enumerate(outputs) if view}
    highest: dict[int, Array] = {}
    ties: dict[int, list[tuple[Region, Ties]]] = {}
    with np.errstate(all="ignore"):
        for region, blocks in reference.blocks():
            for i, block in enumerate(blocks):
                if block is not None:
                    if i not in values:
                        values[i] = np.empty(outputs[i].shape, block.value.dtype)
                    values[i][region], budgets[i][region] = block.value, Target(block, outputs[i].type).budget
                    if block.overflows is not None:
                        overflows.setdefault(i, np.zeros(outputs[i].shape, bool))[region] = block.overflows
                    if isinstance(tied := getattr(block.accept, "__self__", None), Ties):
                        ties.setdefault(i, []).append((region, tied))
                    elif block.accept:  # the right answer that is nearest to infinity is the highest
                        top = block.accept(np.full(block.value.shape, np.inf))
                        highest.setdefault(i, np.full(outputs[i].shape, -np.inf))[region] = top
    found = {}
    for i, value in values.items():
        name = outputs[i].name
        found[name] = {
            "expected": folder.array(f"{name}.expected", value),
            "budget": folder.array(f"{name}.budget", np.where(budgets[i] > 1e-300, budgets[i], 0)),
            "largest": outputs[i].type.limits[1],
            **({"overflows": folder.array(f"{name}.overflows", overflows[i])} if i in overflows else {}),
            **({"highest": folder.array(f"{name}.highest", highest[i])} if i in highest else {}),
            **({"ties": folder.array(f"{name}.ties", _ranked(ties[i], value.shape))} if i in ties else {}),
        }
    return found


def _ranked(blocks: list[tuple[Region, Ties]], shape: tuple[int, ...]) -> dict[str, Any]:
    """Gather the rows of values that indices were chosen from, each index's row, and its place among the choices."""
    rankings, place, start = [ties.ranking for _, ties in blocks], np.empty(shape, np.int64), 0
    for region, ties in blocks:
        place[region], start = ties.places + start, start + ties.ranking.best.size
    return {
        "value": np.concatenate([each.value for each in rankings]),
        "error": np.concatenate(
            [np.zeros(each.value.shape) if each.error is None else each.error for each in rankings]
        ),
        "row": place // max(rankings[0].best.shape[1], 1),
        "place": place,
        "stable": rankings[0].stable,
    }
