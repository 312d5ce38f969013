"""From checks to the figures that a baseline keeps."""

import base64
import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from gpudiff.gate.baseline import Pool
from gpudiff.results.model import Check

MARK_LENGTH = 3  # 18 bits: a new failure is mistaken for one of ten known ones once in 26,000 times
ROUNDING_ULP = 0.5


def by_pattern(checks: Iterable[Check]) -> dict[str, list[Check]]:
    groups = defaultdict(list)
    for check in checks:
        groups[check.values].append(check)
    return dict(groups)


def pool_of(checks: Sequence[Check]) -> Pool:
    counts = Counter(check.status for check in checks)
    failures = [check for check in checks if check.status == "fail"]
    return Pool(
        passed=counts["pass"],
        weak=counts["weak"],
        skip=counts["skip"],
        rms=_short(typical(errors(checks))),
        fail=dict(Counter(check.reason or "value" for check in failures)),
        worst=_short(max(map(excess, failures), default=0.0)),
        which="".join(sorted(map(mark, failures))) if len(failures) < len(checks) else "",
    )


def mark(check: Check) -> str:
    """Stands for a check within its pool."""
    digest = hashlib.blake2s(check.id.rpartition("@")[0].encode()).digest()
    return base64.urlsafe_b64encode(digest)[:MARK_LENGTH].decode()


def newly_failing(failures: list[Check], known: Pool) -> list[Check]:
    if not known.which:
        return failures[known.failed :]
    marks = {known.which[i : i + MARK_LENGTH] for i in range(0, len(known.which), MARK_LENGTH)}
    return [check for check in failures if mark(check) not in marks]


def excess(failure: Check) -> float:
    """How far over its budget a wrong value is. Other failures have no size."""
    return failure.worst or 0.0 if failure.reason == "value" else 0.0


def errors(checks: Iterable[Check]) -> list[float]:
    """The RMS errors of the inexact passing checks, in rising order.

    An error under half an ULP is luck, not accuracy, and is scaled up to that.
    """
    return sorted(
        check.rms * max(1.0, ROUNDING_ULP / (check.ulp or ROUNDING_ULP))
        for check in checks
        if check.status == "pass" and check.rms
    )


def typical(values: Sequence[float]) -> float:
    """The geometric mean. In a plain one, short sums with their tight budgets would drown the long ones."""
    return math.exp(math.fsum(map(math.log, values)) / len(values)) if values else 0.0


def _short(value: float) -> float:
    return float(f"{value:.2g}")
