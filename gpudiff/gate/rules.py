"""The rules that compare one kernel on one device with its entry in the baseline.

On the baseline's own seed the data are the same, so one check is enough to show a change. On another
seed single checks flip, and a change must be larger than new data can explain. What falls between
the two is reported as `unsure`, and does not fail the gate.
"""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from gpudiff.gate.baseline import Entry, Stats
from gpudiff.gate.changes import Change, Kind
from gpudiff.gate.stats import by_pattern, excess, inexact, not_failing_before, stats_of, typical_rms
from gpudiff.results.coverage import Coverage
from gpudiff.results.model import NUMERIC, Check
from gpudiff.results.summary import NO_EVIDENCE, Cell
from gpudiff.results.wording import easiest, failure_tally
from gpudiff.text import count, some

DRIFT = 3.0  # times the baseline's RMS error
WORSE = 4.0  # times the known failure's largest error
WORSE_LUCK = 1000.0  # how much more other data may bring to a single check
FAITHFUL_ULP = 1.0  # an error within this is rounding, however small it was before
SIGMAS = 3.0  # for checks that flip one way against those that flip the other
BOUNDLESS = 1e20  # an error over a budget of zero has no size to compare

STRUCTURAL = {"compile", "overrun", "unwritten", "input-changed"}  # no seed excuses one more of these
REPEATED = NUMERIC | {"overrun", "unwritten", "input-changed"}  # called `unstable` if only some repeats show them
CUT_SHORT = {"crash", "timeout"}  # the checks after these may be skipped


def drift_limit(draws: float) -> float:
    """The growth of an RMS error that new data cannot explain, given the number of independent errors behind it.

    The ratio of two single errors has a Cauchy tail. The curve is a fit to what the geometric mean of `draws`
    such ratios reaches once in 50,000 times. It is doubled, as the errors are not quite independent.
    """
    return max(DRIFT, 2 * math.exp(10.4 / draws**0.68))


def beyond_chance(one_way: float, other_way: float) -> bool:
    """McNemar's test: if only the data changed, checks flip both ways equally often."""
    return one_way - other_way > SIGMAS * math.sqrt(one_way + other_way)


@dataclass
class PatternDiff:
    """The checks of one pattern, beside the baseline's statistics for it."""

    pattern: str
    then: Stats
    checks: list[Check]

    def __post_init__(self) -> None:
        self.now = stats_of(self.checks)
        self.fresh = not_failing_before([check for check in self.checks if check.status == "fail"], self.then)
        self.healed = self.then.failed - (self.now.failed - len(self.fresh))  # failed then, and do not now
        weak = [check for check in self.checks if check.status == "weak"]
        self.weakened = min(len(weak) - len(not_failing_before(weak, self.then)), self.healed)  # failed, now weak


@dataclass
class Rules:
    kernel: str
    device: str
    cell: Cell
    planned: Coverage | None
    entry: Entry
    same_seed: bool
    redrawn: bool  # another release of gpudiff drew the baseline's data, so no seed gives them
    rebudgeted: bool  # that release had other budgets too, and errors are stored as shares of them
    whole: bool  # the results hold every check, so their statistics compare with the baseline's

    def __post_init__(self) -> None:
        groups, known = by_pattern(self.cell.checks), self.entry.patterns
        self.diffs = [PatternDiff(p, known.get(p, Stats()), groups.get(p, [])) for p in sorted({*groups, *known})]
        self.then, self.now = self.entry.total, stats_of(self.cell.checks)
        # A kernel that races, or is marked as wrong, may fail differently on the same data.
        self.repeatable = self.same_seed and "unstable" not in self.then.fail and not self.cell.expected
        # After a change to the case the planner picks other points, so the numbers of checks do not compare.
        self.replanned = bool(self.planned and self.entry.coverage and self.planned.plan != self.entry.coverage.plan)

    def changes(self) -> Iterator[Change]:
        for change in self.failures():
            fresh = [check for diff in self.diffs for check in diff.fresh]
            change.new = {check.id for check in fresh + self._of_new_reason()}
            yield change
        if self.whole:
            yield from self.coverage()
            yield from self.drift()
            yield from self.gains()

    def change(self, kind: Kind, message: str, check: Check | None = None) -> Change:
        if kind == "unsure":
            message += "; other data may explain it"
            if self.entry.seed is not None and not self.same_seed:
                redrawn = ", as the baseline's release of gpudiff drew other numbers"
                message += redrawn if self.redrawn else f", so run with --seed {self.entry.seed} to be sure"
        elif kind == "coverage lost" and self.redrawn and not self.entry.coverage:
            message += "; the baseline is from an older gpudiff, which chose other checks"
        return Change(kind, message, self.kernel, self.device, check)

    def failures(self) -> Iterator[Change]:
        if not (failures := self.cell.failures):
            return
        known = set(self.then.fail)
        tally = failure_tally(self.cell)
        if not known - {NO_EVIDENCE} and self.cell.verdict == "caught":
            if not self.entry.expected:
                yield self.change("now expected", f"{tally}, as `expect: fail` says", easiest(failures))
            return
        if not known or (self.entry.expected and not self.cell.expected):
            yield self.change("new failure", tally, easiest(failures))
            return
        fresh = [check for diff in self.diffs for check in diff.fresh]
        growth = f"{tally}, {len(fresh):,} of them for the first time; the baseline has {self.then.failed:,}"
        if self.cell.is_model:  # the baseline counts a node at each point, so its number does not compare
            growth = f"{tally}; new since the baseline: {some(list(dict.fromkeys(str(c.node) for c in fresh)), 3)}"
        if strange := self._of_new_reason():
            first = easiest(strange)
            message = f"{tally}, and the baseline has no `{first.reason}` failure"
            yield self.change("new failure", message, first)
        elif fresh and self._has_spread(fresh):
            yield self.change("spread", growth, easiest(fresh))
        elif worse := self._graver() or self._much_worse():
            yield worse
        elif not self.cell.expected:
            yield self.change("known failure", tally, easiest(failures))
            if len(failures) > self.then.failed and not self.same_seed:
                yield self.change("unsure", growth, easiest(fresh))

    def _of_new_reason(self) -> list[Check]:
        """The failures of a kind that the baseline lacks."""
        known = set(self.then.fail)
        if self.cell.expected:
            return [c for c in self.cell.failures if c.reason == NO_EVIDENCE and c.reason not in known]
        if "unstable" in known:
            known |= REPEATED
        elif not self.same_seed and known != {NO_EVIDENCE}:
            known |= NUMERIC
        return [check for check in self.cell.failures if check.reason not in known]

    def _has_spread(self, fresh: list[Check]) -> bool:
        if self.repeatable or any(c.reason in STRUCTURAL and not self.cell.excuses(c) for c in fresh):
            return True
        if self.cell.expected and "unstable" in self.then.fail | self.now.fail:
            return False  # how often a race shows depends on the machine's load
        if self.redrawn and (added := self.now.ran - self.then.ran) > 0:  # a release aims its new checks at faults
            return beyond_chance(max(0, self.now.failed - added), self.then.failed)
        if self.cell.expected and self.replanned:  # a marked kernel is bound to fail at some of the new points
            return beyond_chance(self.now.failed, self.then.failed * self.now.ran / self.then.ran)
        return beyond_chance(len(fresh), sum(diff.healed for diff in self.diffs)) or any(
            beyond_chance(len(diff.fresh), diff.healed) for diff in self.diffs
        )

    def _graver(self) -> Change | None:
        """Find a pattern with more grave failures than before. A known NaN under another pattern is no excuse."""
        for diff in self.diffs if self.repeatable else ():
            for reason, now in diff.now.fail.items():
                if reason not in ("imprecise", "value") and now > (then := diff.then.fail.get(reason, 0)):
                    message = f"`{reason}` failures on {diff.pattern} inputs grew from {then:,} to {now:,}"
                    return self.change("worse", message, easiest(c for c in diff.checks if c.reason == reason))
        return None

    def _much_worse(self) -> Change | None:
        """Find a known failure whose largest error has grown past the limit."""
        sized = [diff for diff in self.diffs if diff.then.worst and diff.now.worst]
        if not self.repeatable:
            sized = [diff for diff in sized if max(diff.then.worst, diff.now.worst) < BOUNDLESS]
        if ratios := [diff.now.worst / diff.then.worst for diff in sized]:
            checks = sum(min(diff.then.failed, diff.now.failed) for diff in sized)
            # An error that was already boundless has not grown. Without those, one pattern could be the median.
            median = statistics.median_low(ratios + [1.0 for diff in self.diffs if diff.then.worst >= BOUNDLESS])
            growth = max(ratios) if self.repeatable else median / WORSE_LUCK ** (checks**-0.5)
            if growth > WORSE:
                diff = sized[ratios.index(max(ratios))]
                return self._worse(diff.checks, diff.then.worst)
        # A slight known failure must not cover for a gross one elsewhere.
        largest = max(diff.then.worst for diff in self.diffs)
        gross = [diff for diff in self.diffs if 0 < largest * WORSE * WORSE_LUCK < diff.now.worst < BOUNDLESS]
        return self._worse(gross[0].checks, largest) if gross and not self.cell.expected else None

    def _worse(self, checks: list[Check], then: float) -> Change:
        check = max((check for check in checks if check.status == "fail"), key=excess)
        message = f"the error on {check.values} inputs grew from {then:.2g} to {excess(check):.2g} times its budget"
        return self.change("worse", message, check)

    def coverage(self) -> Iterator[Change]:
        losses = list(self.planned.losses(self.entry.coverage)) if self.planned and self.entry.coverage else []
        if losses and self.then.ran:
            yield self.change("coverage lost", "; ".join(losses))
        elif self.then.judged and not CUT_SHORT.intersection(self.then.fail, self.now.fail):
            yield from self._smaller_share() if self.replanned else self._fewer_checks()

    def _smaller_share(self) -> Iterator[Change]:
        """Compare the shares of skipped and weak checks, among those that lie inside the baseline's sweep."""
        before = self.entry.coverage or Coverage()
        checks = [c for c in self.cell.checks if c.values in self.entry.patterns and before.holds(c.point, c.layout)]
        # A device may refuse a far larger point than the baseline had, and have lost nothing.
        larger = {name for name in (self.planned or before).crossings if name not in before.crossings}
        checks = [check for check in checks if not any(f"/{name}@" in check.id for name in larger)]
        checks = checks or self.cell.checks  # a simulator's few may all lie outside
        now = stats_of(checks)
        scale = len(checks) / (self.then.ran + self.then.skip)
        was_weak_or_failed = self.then.weak + max(0, self.then.failed - now.failed)
        if now.skip and (not self.then.skip or not now.judged or beyond_chance(now.skip, self.then.skip * scale)):
            example = next(check for check in checks if check.status == "skip")
            yield self.change("coverage lost", f"{count(now.skip, 'check')} now skipped: {example.reason}", example)
        elif not now.judged or beyond_chance(now.weak, was_weak_or_failed * scale):
            example = next(check for check in checks if check.status == "weak")
            yield self.change("coverage lost", f"{count(now.weak, 'check')} now weak: {example.reason}", example)
        elif gone := [diff.pattern for diff in self.diffs if diff.then.judged and not diff.checks]:
            yield self.change("coverage lost", f"no check has {' or '.join(gone)} inputs any more")

    def _fewer_checks(self) -> Iterator[Change]:
        """Compare the numbers of judged checks, pattern by pattern."""
        # A check that failed was no evidence that the kernel is right, so a fix may leave it weak.
        weakened = {diff.pattern: diff.weakened if self.now.passed else 0 for diff in self.diffs}
        if excused := sum(weakened.values()):
            yield self.change("now weak", f"{count(excused, 'check')} that failed cannot be judged any more")
        lost = sum(max(0, diff.then.judged - diff.now.judged - weakened[diff.pattern]) for diff in self.diffs)
        if not lost:
            return
        unrun = any(diff.now.ran < diff.then.ran for diff in self.diffs)
        status, fate = ("skip", "now skipped") if unrun else ("weak", "now weak")
        shrunk = [check for diff in self.diffs if diff.now.judged < diff.then.judged for check in diff.checks]
        example = next((check for check in shrunk if check.status == status), None)
        fate = f"{fate}: {example.reason}" if example else "no longer in the case"
        message = f"{lost:,} of {count(self.then.judged, 'check')} {fate}"
        certain = (
            unrun
            or (self.same_seed and not self.cell.expected)
            or not self.now.judged
            or beyond_chance(self.now.weak - excused, self.then.weak)
            or any(beyond_chance(diff.now.weak - diff.weakened, diff.then.weak) for diff in self.diffs)
        )
        if certain:
            yield self.change("coverage lost", message, example)
        elif not self.cell.expected and self.now.judged < self.then.judged:
            yield self.change("unsure", message, example)

    def drift(self) -> Iterator[Change]:
        # In a faulty kernel, the checks that pass do so by as much as the data allow.
        if self.cell.expected or (self.then.failed and not self.repeatable):
            return
        passing = [diff for diff in self.diffs if diff.then.passed and diff.now.passed]
        grown = [_growth(diff) for diff in passing if self.replanned or diff.then.passed <= diff.now.passed]
        if not (suspects := [growth for growth in grown if growth.ratio > DRIFT and growth.ulp > FAITHFUL_ULP]):
            return
        draws = sum(growth.draws for growth in grown)
        overall = math.prod(growth.ratio ** (growth.draws / draws) for growth in grown if growth.draws)
        # Stress patterns are too erratic to be judged one at a time, and many patterns are many chances.
        ordinary = [growth for growth in suspects if not growth.diff.checks[0].stress]
        certain = (
            (self.same_seed and not self.replanned)
            or overall > drift_limit(draws)
            or any(growth.ratio > 2 * drift_limit(growth.draws) for growth in ordinary)
        )
        if certain or overall > DRIFT:
            ratio, _, _, diff = max(suspects, key=lambda growth: growth.ratio / drift_limit(growth.draws))
            times = f"{ratio:,.1f} times, " if diff.then.rms else ""
            span = f"from {diff.then.rms:.2g} to {diff.now.rms:.2g} of the budget"
            message = f"the RMS error on {diff.pattern} inputs grew {times}{span}"
            if len(suspects) > 1:
                message += f"; {count(len(suspects) - 1, 'more pattern')} drifted"
            kind: Kind = "drift" if certain and not self.rebudgeted else "unsure"
            yield self.change(kind, message, inexact(diff.checks)[-1])

    def gains(self) -> Iterator[Change]:
        passed = self.now.passed - self.then.passed
        healed = sum(diff.healed for diff in self.diffs)
        certain = (self.repeatable and not self.replanned) or not self.cell.failures
        if healed and passed > 0 and certain and not self.cell.expected:
            yield self.change(
                "fixed", f"{min(healed, passed):,} of {count(self.then.failed, 'failing check')} now pass"
            )
        if (gained := min(self.now.ran - self.then.ran, passed)) > 0:
            yield self.change("new checks", count(gained, "new passing check"))


class Growth(NamedTuple):
    ratio: float  # of the RMS error to the baseline's
    draws: float  # independent errors behind that figure
    ulp: float
    diff: PatternDiff


def _growth(diff: PatternDiff) -> Growth:
    # Checks that the baseline lacks may well be the least accurate ones, and are no drift.
    checks = inexact(diff.checks)
    checks = checks[: max(0, len(checks) - (diff.now.passed - diff.then.passed))]
    ulps = [check.ulp or 0.0 for check in checks]
    if diff.then.rms:
        ratio = typical_rms(checks) / diff.then.rms
    else:  # being exact was perhaps luck, and is worth no more than being well rounded
        ratio = statistics.geometric_mean([max(ulp / FAITHFUL_ULP, 1.0) for ulp in ulps] or [1.0])
    return Growth(ratio, sum(map(_draws, checks)), max(ulps, default=0.0), diff)


def _draws(check: Check) -> float:
    """Estimate a check's independent errors: an output has at least (worst / RMS)^2, but stress patterns tie them."""
    return 1.0 if check.stress or not check.rms else min(max((check.worst or 0.0) / check.rms, 1.0), 3.0) ** 2
