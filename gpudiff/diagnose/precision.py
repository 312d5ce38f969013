"""Telling "less precise than declared" from "wrong"."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpudiff.diagnose.bench import Bench
from gpudiff.diagnose.inputs import outward
from gpudiff.diagnose.sample import Sample
from gpudiff.dtypes import DTYPES, F32
from gpudiff.errors import UserError
from gpudiff.judge.compare import Comparison
from gpudiff.judge.verdict import Answer, compare
from gpudiff.results.model import Check

_F16 = DTYPES["f16"]
_ACCUMULATE, _INTERMEDIATES = {"accumulate": _F16}, {"intermediates": _F16}
_HALF = _ACCUMULATE | _INTERMEDIATES
# A name, what the case would declare, and the change to the model. The first that fits is the one that is named.
_LOWER: list[tuple[str, str, dict[str, Any]]] = [
    ("f16 or tf32 operands", "operands: tf32", {"operands": "tf32"}),
    ("f16 accumulation", "accumulate: f16", _ACCUMULATE),
    ("f16 intermediates", "intermediates: f16", _INTERMEDIATES),
    ("f16 arithmetic", "accumulate: f16, intermediates: f16", _HALF),
    ("bf16 operands", "operands: bf16", {"operands": "bf16"}),
    ("8-bit operands", "operands: q8", {"operands": "q8"}),
]
# A wide budget passes nearly anything, so a fit counts only where the errors use this share of it.
_SHARE = 0.1
_SHORT = 0.1  # f16 arithmetic's budget over the largest output, up to which a lost term would not fit in it
_CLOSE = 2e-3  # of the largest output
_WHOLE = ("integers", "positions")  # patterns that narrowing does not change
_UNITS = {"tf32": _F16.unit, "bf16": DTYPES["bf16"].unit, "q8": 1 / 254}


def lower_precision(bench: Bench, samples: list[Sample], scaled: bool) -> Iterator[str]:
    """Every sample must fit, and the fit must be one that a wrong index or a lost term would not give.

    Where f32 rows are only `scaled`, each element has kept f32's precision, so only their sum can have lost it.
    """
    if _truncated(samples):
        yield "rounded towards zero, not to nearest (if that is meant, declare `precision: {rounding: truncate}`)"
        return
    needed = min(2, len(samples))
    small = [not sample.check.stress and _relative_error(sample.check) <= _SHORT for sample in samples]
    # Most failures are gross, and end here.
    if sum(small) < needed:
        return
    short = [is_small and _is_short(sample) for is_small, sample in zip(small, samples, strict=True)]
    halves = _all_halves(samples)
    for name, declaration, change in _LOWER:
        telling, least = short, _SHARE
        if scaled and samples[0].dtype is F32 and change != _ACCUMULATE:
            continue
        if operands := change.get("operands"):
            if not _could_be_narrowed(bench, samples, operands):
                continue
            telling = small if any(check.values in _WHOLE for check in bench.having("pass")) else short
        elif halves:
            telling, least = small, 0
        shares = _shares(samples, change) if sum(telling) >= needed else None
        if shares and sum(share >= least for share, tells in zip(shares, telling, strict=True) if tells) >= needed:
            # A sum in f16 and one rounding of its result often leave the same errors.
            if change == _ACCUMULATE and _shares(samples, _INTERMEDIATES):
                name += ", and f16 intermediates too"
            yield f"fits {name} (if that is meant, declare `precision: {{{declaration}}}`)"
            return


def _is_short(sample: Sample) -> bool:
    parts = _judged(sample, _HALF)
    part = parts and parts[sample.output]
    return bool(part and not part.weakness and part.largest_error <= _SHORT * part.top * part.worst)


def _all_halves(samples: list[Sample]) -> bool:
    """An f32 output that holds only f16 numbers has been through f16, however long its sums."""
    values = np.unique(np.concatenate([sample.actual[sample.wrong] for sample in samples]))
    fractions = np.count_nonzero(values % 1 > 0)
    return bool(all(s.dtype is F32 for s in samples) and fractions >= 8 and (values.astype(np.float16) == values).all())


def _could_be_narrowed(bench: Bench, samples: list[Sample], operands: str) -> bool:
    """Narrowing changes neither an input that is stored as narrow, nor small whole numbers."""
    stored = [given.dtype for sample in samples for given in sample.trial.inputs.values()]
    scaled = operands == "q8" or any(dtype.block > 1 for dtype in stored)
    if operands == "q8" and not any(dtype.block > 1 or not dtype.is_float for dtype in stored):
        return False  # only quantised weights call for it
    finer = any(dtype.is_float and dtype.unit < _UNITS[operands] for dtype in stored)
    return finer and (scaled or not any(check.values in _WHOLE for check in bench.having("fail")))


def close(failures: list[Check]) -> Iterator[str]:
    """A wrong index or a lost term is far out somewhere, among enough failures."""
    largest = max(map(_relative_error, failures))
    if len(failures) >= 5 and largest <= _CLOSE and all(check.dtype == "f32" for check in failures):
        yield f"close: no error seen is over {outward(2 * largest, up=True):g} of the largest output"


def _relative_error(check: Check) -> float:
    """The largest error over the largest output, to within a factor of 2 below."""
    dtype = DTYPES[check.dtype]
    return check.ulp * dtype.unit if check.ulp is not None and dtype.is_float and check.reason == "value" else np.inf


def _judged(sample: Sample, change: dict[str, Any]) -> dict[int, Comparison] | None:
    """Each output against another budget; None if any is over it."""
    answer = Answer(sample.answer.names, sample.answer.arrays, sample.answer.poisons)
    try:
        compare(sample.trial.reference(dataclasses.replace(sample.model, **change)), [answer])
    except UserError:  # the op has no budget at a precision that nobody declared, which is no fault of the case
        return None
    return answer.comparisons if answer.wrong is None else None


def _shares(samples: list[Sample], change: dict[str, Any]) -> list[float] | None:
    """How much of that budget each sample uses."""
    shares = []
    for sample in samples:
        if (parts := _judged(sample, change)) is None:
            return None
        shares.append(0 if parts[sample.output].weakness else parts[sample.output].worst)
    return shares


def _truncated(samples: list[Sample]) -> bool:
    if sum(sample.wrong.sum() for sample in samples) < 16:
        return False
    lower = all(
        s.dtype.is_float and s.dtype.unit > 1e-4 and (abs(s.actual) < abs(s.expected))[s.wrong].all() for s in samples
    )
    return lower and _shares(samples, {"truncates": True}) is not None
