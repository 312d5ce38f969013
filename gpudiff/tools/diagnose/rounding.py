"""Telling errors that come from rounding from those that come from a fault.

Move the inputs by a few units in their last place. A lost term or a wrong constant leaves nearly the same errors,
but roundings fall afresh.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from gpudiff.formats import Array
from gpudiff.judge.typical import MARGIN, Yardstick
from gpudiff.oracle import Reference
from gpudiff.plan.cover import VALUES
from gpudiff.results.model import Check
from gpudiff.tools.diagnose.bench import Bench
from gpudiff.tools.diagnose.sample import Sample, samples_of
from gpudiff.tools.diagnose.space import setup_of

NUDGE = 0.00163  # a few units in the last place of f16; much more would move a wrong polynomial's errors too
_SHORT, _MOST = 64, 8  # terms up to which that is enough; how many times it may grow
_AFRESH = 0.4  # of the failures that can tell
_PATTERNS, _LONG = 3, 256  # a sum that stalls fails on so many patterns, and only from so many terms
# A sum grows fastest, and so stalls first, on these.
_ONE_SIGNED = {"positive", "negative", "constant", "positions", "shifted", "sunken", "flat", "flat-shifted"}
_TRUNCATED, _MANY = 0.9, 16  # of the inexact elements, and how many of them


def falls_afresh(bench: Bench, failures: Sequence[Check], of_sums: bool = True) -> bool:
    """Says whether the errors are roundings. Those `of_sums` take a larger nudge to move."""
    votes = [vote for check in failures if (vote := _vote(bench, check, of_sums)) is not None]
    return len(votes) >= min(2, len(failures)) and sum(votes) >= _AFRESH * len(votes)


def stalls(bench: Bench, failures: Sequence[Check]) -> bool:
    """Says whether a narrow sum outgrows its terms and drops them. That error repeats, but is gone with few terms."""
    failing = {check.values for check in bench.having("fail")}
    if len(failing) < _PATTERNS or failing & {"balanced", "spikes"} or not failing & _ONE_SIGNED:
        return False
    for trial in bench.trials([setup_of(min(failures, key=lambda check: check.size))]):
        reference = trial.reference(trial.attempts[0].model)
        if any(block and block.trace.terms < _LONG for block in reference.block(reference.regions[0])):
            return False
    twins = bench.checks(bench.space.moved(check, {VALUES: "spikes"}) for check in failures)
    return bool(twins) and all(twin.status == "pass" for twin in twins)


def _vote(bench: Bench, check: Check, of_sums: bool) -> bool | None:
    """Says whether nudging the inputs changes the errors. None if they are so small that it always would."""
    for before in samples_of(bench.trials([setup_of(check)])):
        reference = before.trial.reference(before.model)
        yardstick = Yardstick(reference, before.output, reference.regions)
        parts = [part for part in _parts(before) if yardstick.share((before.expected + part).ravel()) > MARGIN]
        if not parts and np.isfinite(before.actual).all() and before.wrong.any():
            parts = [np.where(before.wrong, before.actual - before.expected, 0)]
        [trial] = bench.trials([setup_of(check)], nudge=_nudge_for_sums(reference) if of_sums else NUDGE)
        if parts and (answer := trial.attempts[0].answer):
            after = Sample(trial, answer, before.output)
            weight = _weight(before)
            errors = np.nan_to_num((after.actual - after.expected) * weight, posinf=0, neginf=0)
            return any(np.vdot(errors, part * weight) < np.vdot(part * weight, part * weight) / 2 for part in parts)
    return None


def _nudge_for_sums(reference: Reference) -> float:
    """A term must move by a part of its sum's last place, which grows with the root of the number of terms."""
    terms = max(block.trace.terms for block in reference.block(reference.regions[0]) if block)
    return NUDGE * min(math.sqrt(max(terms / _SHORT, 1)), _MOST)


def _weight(sample: Sample) -> Array:
    """Returns 1 over each budget, with a cap for the elements that must be exact."""
    floor = sample.dtype.unit * np.abs(sample.expected).max(initial=0, where=np.isfinite(sample.expected)) / 100
    return np.asarray(np.nan_to_num(1 / np.maximum(sample.budget, floor), posinf=0))


def _parts(sample: Sample) -> Iterator[Array]:
    """Yields the errors, and then the errors less their bias, as truncation has a bias that repeats."""
    weight = _weight(sample)
    errors, value = (np.nan_to_num(x, posinf=0, neginf=0) for x in (sample.actual - sample.expected, sample.expected))
    yield errors
    yield errors - value * np.nan_to_num(np.vdot(errors * weight, value * weight) / np.sum(np.square(value * weight)))


def gives_f16(bench: Bench, failures: Sequence[Check]) -> bool:
    """Whether every wrong value is a number that f16 holds."""
    wrong = [sample.actual[sample.wrong] for sample in samples_of(bench.trials([setup_of(c) for c in failures]))]
    values = np.concatenate([[], *wrong])
    return bool(values.size) and np.array_equal(values.astype(np.float16), values, equal_nan=True)


def truncated(bench: Bench, failures: Sequence[Check]) -> bool:
    """Whether the outputs are the true values, rounded towards zero."""
    inexact = below = 0
    for sample in samples_of(bench.trials([setup_of(check) for check in failures])):
        size, short = np.abs(sample.expected), np.abs(sample.expected) - np.abs(sample.actual)
        inexact += int(np.count_nonzero(short[np.isfinite(short)]))
        below += int(np.count_nonzero((short > 0) & (short <= 2 * sample.dtype.unit * size)))
    return below >= max(_MANY, _TRUNCATED * inexact)
