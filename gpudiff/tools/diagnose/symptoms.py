"""What the wrong values look like. Each statement must hold in every sample, and be unlikely to by chance."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from gpudiff.formats import F32, Array
from gpudiff.plan.images import MIN_GUARD
from gpudiff.results.model import Check
from gpudiff.tools.diagnose.bench import Bench
from gpudiff.tools.diagnose.inputs import outward
from gpudiff.tools.diagnose.rounding import NUDGE
from gpudiff.tools.diagnose.sample import Sample, samples_of

SAME_FACTOR = "the same factor"
_MANY = 8  # wrong elements that must agree
_CLOSE = 2e-3  # of the largest output


def left_alone(bench: Bench, samples: list[Sample]) -> Iterator[str]:
    """Tells an output that is never written from one that is added to, by running again on zeros.

    Poison outlasts both. The samples' trials are not valid afterwards.
    """
    name, case = samples[0].name, bench.case
    if not all(np.array_equal(sample.unwritten, sample.wrong) for sample in samples):
        return
    if bench.kernel.passes and not case.outputs[name].into:
        cleared = dataclasses.replace(bench.kernel, zeroed=[*bench.kernel.zeroed, name])
        trials = bench.trials([sample.trial.setup for sample in samples[:3]], kernel=cleared)
        index = list(case.outputs).index(name)
        outputs = [answer.arrays[index] for trial in trials if (answer := trial.attempts[0].answer)]
        touched = [np.any(out[s.wrong] != 0) for out, s in zip(outputs, samples, strict=False) if out is not None]
        if any(touched):
            if all(trial.attempts[0].check.status != "fail" for trial in trials):
                yield f"adds to {name} without clearing it (if the host does, say `zeroed: [{name}]`)"
            return
    whole = all(sample.wrong.all() for sample in samples) and any(sample.wrong.size > 1 for sample in samples)
    yield f"never written: all of {name}" if whole else f"never written: part of {name}, and the rest is right"


def stray_reads(bench: Bench, samples: list[Sample]) -> Iterator[str]:
    """Finds an input buffer's own poison in the output. The samples' trials are not valid afterwards.

    Stale local memory may hold the poison of an earlier launch. So a new poison, as a nudged trial has, must show too.
    """
    for suspect in [sample for sample in samples if _poisoned_by(sample)][:1]:
        for sample in samples_of(bench.trials([suspect.trial.setup], nudge=NUDGE), suspect.output):
            if inputs := _poisoned_by(sample):
                yield f"reads outside {inputs}: the poison there reaches {sample.name}"


def _poisoned_by(sample: Sample) -> str | None:
    """Names the inputs whose poison is in the output. Most devices carry a NaN's bits through arithmetic."""
    images, wrong = sample.answer.images, sample.bits[sample.wrong]
    # A larger kernel can stray past its own guard, and into that of another buffer.
    near = all(4 * image.buffer.size <= MIN_GUARD for image in images)
    for image in images if near and wrong.itemsize == 4 else ():
        if not image.outputs and image.poison.itemsize == 4 and (wrong == image.poison).any():
            return " or ".join(view.name for view in image.inputs)
    return None


def constant(samples: list[Sample]) -> Iterator[str]:
    """Finds that the wrong values are all one number, such as the value that a maximum starts from."""
    actual = np.unique(np.concatenate([sample.actual[sample.wrong] for sample in samples]))
    expected = np.unique(np.concatenate([sample.expected[sample.wrong] for sample in samples]))
    if actual.size == 1 and np.isfinite(actual[0]) and expected.size >= _MANY // 2:
        yield f"the wrong values are all {actual[0] + 0:.6g}"


def row_factors(samples: list[Sample]) -> Iterator[str]:
    for biased in (False, True):
        fits = [_factors(sample, biased) for sample in samples]
        telling = [fit for fit in fits if fit is not None and fit.size]
        if all(fit is not None for fit in fits) and len(telling) >= min(2, len(samples)):
            factors = np.concatenate(telling)
            mean = float(factors.mean())
            same = factors.size > 2 and np.ptp(factors) <= min(abs(mean - 1), abs(mean)) / 20
            digits = 3 - min(0, math.floor(math.log10(abs(mean - 1)))) if same else 0
            which = f"{SAME_FACTOR}, {mean:.{digits}g}" if same else "one factor"
            when = ", before the bias is added" if biased else ""
            yield f"each wrong row of {samples[0].name} is off by {which}{when}"
            return


def _factors(sample: Sample, biased: bool) -> Array | None:
    """Returns the factor of each wrong row that is long and varied enough to tell. None if some row has none."""
    bias: Array | float = 0.0
    if biased:
        given = sample.trial.inputs.get("bias")
        if given is None or given.data.shape != sample.actual.shape[-1:]:
            return None
        bias = given.data.astype(np.float64)
    if not sample.actual.ndim or not sample.dtype.is_float or not np.isfinite(sample.actual).all():
        return None
    rows = sample.wrong.any(-1)
    # In budgets, so that each element counts for what is known of it. The scale keeps their squares finite.
    weights = (sample.budget.min(-1, keepdims=True) / sample.budget)[rows]
    actual, expected = (np.nan_to_num((x - bias)[rows] * weights) for x in (sample.actual, sample.expected))
    factor = ((actual * expected).sum(-1) / (expected * expected).sum(-1))[:, None]
    rest = np.abs(actual - factor * expected)
    budget = np.maximum(sample.budget[rows] * weights, sample.dtype.unit * np.abs(expected))
    if (rest > 2 * np.maximum(np.abs(factor), 1) * budget).any() or np.isnan(factor).any():
        return None
    values = np.where(sample.wrong, sample.expected - bias, 0)[rows]
    telling = ((np.diff(np.sort(values), axis=-1) != 0).sum(-1) >= 4) & (factor[:, 0] != 0)
    explained = np.linalg.norm(rest, axis=-1) < np.linalg.norm(actual - expected, axis=-1) / 4
    return factor[telling, 0] if explained[telling].all() else None


def misplaced(samples: list[Sample]) -> Iterator[str]:
    """Finds right values in the wrong places. If they are also found when 5% off, finding them means nothing."""
    found = lucky = 0
    for sample in samples:
        chosen = sample.wrong & ~sample.unwritten
        values = sample.actual[chosen]
        if not _among_expected(sample, values).all():
            return
        if np.unique(sample.expected).size > 0.9 * sample.expected.size and sample.check.values == "normal":
            found += np.unique(values).size
            lucky += int(_among_expected(sample, values * 1.05).sum())
    if found >= _MANY and lucky <= found / 4:
        yield f"right values in the wrong places: each wrong element of {samples[0].name} belongs elsewhere in it"


def _among_expected(sample: Sample, values: Array) -> Array:
    order = np.argsort(sample.expected, axis=None)
    expected, budget = sample.expected.ravel()[order], sample.budget.ravel()[order]
    near = np.clip(np.searchsorted(expected, values) + np.array([[-1], [0]]), 0, expected.size - 1)
    return np.asarray((np.abs(expected[near] - values) <= budget[near]).any(0))


def close(failures: list[Check]) -> Iterator[str]:
    """Finds that all errors are small. Among enough failures, a wrong index or a lost term would be far out."""
    if len(failures) >= 5 and all(c.dtype == "f32" and c.reason in ("value", "imprecise") for c in failures):
        # The largest error over the largest output, to within a factor of 2 below.
        largest = F32.unit * max(math.inf if check.ulp is None else check.ulp for check in failures)
        if 0 < largest <= _CLOSE:
            yield f"close: no error seen is over {outward(2 * largest, up=True):g} of the largest output"
