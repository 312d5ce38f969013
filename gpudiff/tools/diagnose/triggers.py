"""When a kernel fails. A condition is stated only after it has survived an attempt to make a failure without it."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterator

from gpudiff.plan.cover import LAYOUT, VALUES
from gpudiff.plan.setups import Setup
from gpudiff.results.model import Check
from gpudiff.tools.diagnose.bench import Bench, Spent, spread
from gpudiff.tools.diagnose.conditions import Condition, among, conditions
from gpudiff.tools.diagnose.space import factors_of, setup_of

_MOST = 4  # conditions in a statement
_ANCHORS = 5  # failures that each condition is broken in
_REDRAWS = 3
_SUPPORT = 3  # passing checks that a condition must explain
_MODEST = 1 << 15  # elements
_LISTED = 4  # patterns


def triggers(bench: Bench) -> Iterator[str]:
    """Yields clauses that hold for every failure of the kernel on the device, whatever its kind."""
    found: list[Condition] = []
    predictive = False
    with contextlib.suppress(Spent):
        found += _on_values(bench)
        found += _on_layout(bench)
        dropped: set[str] = set()
        while len(found) < _MOST and (best := _best_guess(bench, found, dropped)):
            dropped.add(best.text)
            if _survives(bench, best, found) and _steady(bench, best):
                found.append(best)
            found = [condition for condition in found if _unrefuted(bench, condition)]
        # An early condition may owe its passes to a later one.
        for condition in found[:-1]:
            if not _survives(bench, condition, others := [other for other in found if other is not condition]):
                found = others
        predictive = _predicts(bench, found)
    found = [condition for condition in found if _unrefuted(bench, condition)]
    factors, order = {condition.factor for condition in found}, list(bench.case.sweep)
    sizes = sorted((c for c in found if c.factor in order), key=lambda c: (order.index(c.factor), "%" in c.text))
    only = []
    if sizes and predictive:
        only.append(f"where {' and '.join(condition.text for condition in sizes)}")
    if LAYOUT in factors:
        only.append(f"on {_listed(bench, LAYOUT)} views")
    if only:
        yield f"fails only {', '.join(only)}"
    # Whether a pattern fails is partly luck, so this says what was seen and no more.
    if VALUES in factors:
        yield f"seen with {_listed(bench, VALUES, _LISTED)} inputs, not with {bench.space.choices[VALUES][0]} ones"


def _listed(bench: Bench, factor: str, most: int | None = None) -> str:
    counts = Counter(factors_of(check)[factor] for check in bench.having("fail"))
    words = sorted((value for value, _ in counts.most_common(most)), key=lambda v: bench.space.rank(factor, v))
    *first, last = [*words, "other"] if len(counts) > len(words) else words
    return f"{', '.join(first)} or {last}" if first else last


def _meets(check: Check, found: list[Condition]) -> bool:
    return all(condition.holds(factors_of(check)) for condition in found)


def _unrefuted(bench: Bench, condition: Condition) -> bool:
    return all(_meets(check, [condition]) for check in bench.having("fail"))


def _on_values(bench: Bench) -> list[Condition]:
    plainest = bench.space.choices[VALUES][0]
    condition = Condition("", VALUES, lambda row: row[VALUES] != plainest, lambda _: [plainest])
    holds = _unrefuted(bench, condition) and _survives(bench, condition, [], 2 * _ANCHORS) and _steady(bench, condition)
    return [condition] if holds else []


def _on_layout(bench: Bench) -> list[Condition]:
    """Finds the layouts that fail, if dense does not. A probe that finds one more adds it to the list."""
    while "dense" not in (failing := {check.layout for check in bench.having("fail")}):
        if _survives(bench, condition := among(bench.space, LAYOUT, list(failing)), []):
            return [condition] if _steady(bench, condition) else []
        if _unrefuted(bench, condition):
            break
    return []


def _best_guess(bench: Bench, found: list[Condition], dropped: set[str]) -> Condition | None:
    """Returns the condition that explains the most passes that nothing explains yet."""
    passes = [factors_of(check) for check in bench.having("pass") if _meets(check, found)]
    guesses = conditions(bench.space, [factors_of(check) for check in bench.having("fail")])
    scored = [(sum(not guess.holds(row) for row in passes), guess) for guess in guesses if guess.text not in dropped]
    return max((pair for pair in scored if pair[0]), key=lambda pair: pair[0], default=(0, None))[1]


def _anchors(bench: Bench, count: int) -> list[Check]:
    failures = bench.having("fail")
    limit = max(_MODEST, 2 * min(check.size for check in failures))
    return spread([check for check in failures if check.size <= limit], count)


def _survives(bench: Bench, condition: Condition, others: list[Condition], anchors: int = _ANCHORS) -> bool:
    """Breaks the condition in failures of all sizes, and changes nothing else. None of those may still fail."""
    for anchor in _anchors(bench, anchors):
        if any(probe.status == "fail" for probe in bench.checks(_twins(bench, anchor, condition))):
            return False
    explained = [check for check in bench.having("pass") if not _meets(check, [condition])]
    return len(explained) >= _SUPPORT and any(_meets(check, others) for check in explained)


def _twins(bench: Bench, failure: Check, condition: Condition) -> Iterator[Setup]:
    for side in filter(None, (condition, condition.mirror)):
        moved = (bench.space.moved(failure, {side.factor: value}) for value in side.breakers(factors_of(failure)))
        yield from filter(None, moved)


def _steady(bench: Bench, condition: Condition) -> bool:
    """Says whether a failure at the condition's edge, and its passing twin, stay so with other numbers."""
    failures = [check for check in bench.having("fail") if condition.at_edge(factors_of(check))]
    for failure in sorted(failures, key=lambda check: (check.size > _MODEST, -(check.worst or 0)))[:3]:
        twins = (twin for setup in _twins(bench, failure, condition) for twin in bench.checks([setup]))
        if (twin := next(twins, None)) is None or twin.status != "pass":
            continue
        for redraw in range(1, _REDRAWS + 1):
            trials = bench.trials([setup_of(failure), setup_of(twin)], redraw)
            failed = [trial.attempts[0].check.status == "fail" for trial in trials]
            if failed[1:] == [True]:
                return False
            if failed != [True, False]:
                break
        else:
            return True
    return False


def _predicts(bench: Bench, found: list[Condition]) -> bool:
    """Says whether the conditions foretell other failures. Scattered failures meet many conditions by accident."""
    planned = [c.status == "fail" for c in bench.planned if c.status in ("pass", "fail") and _meets(c, found)]
    nearby = []
    for anchor in _anchors(bench, 3):
        row = factors_of(anchor)
        for name in dict.fromkeys(condition.factor for condition in found if condition.factor in bench.space.ranges):
            after = bench.space.ranges[name][bench.space.rank(name, row[name]) + 1 :][:256]
            meeting = (value for value in after if all(condition.holds(row | {name: value}) for condition in found))
            nearby += [bench.space.moved(anchor, {name: value}) for value in itertools.islice(meeting, 1)]
    probes = [check.status == "fail" for check in bench.checks(nearby)]
    return 4 * sum(planned) >= len(planned) and 2 * sum(probes) >= len(probes)
