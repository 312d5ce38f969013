"""The checks of a model's nodes."""

import math
import re
from collections.abc import Iterable

from gpudiff.results.model import NUMERIC, Check

# In place of a node's name: the model did not run; and the check that capturing left its outputs unchanged.
WHOLE_MODEL, CONTROL = "(model)", "(outputs)"
FELL_BACK = "fell back to the CPU"
NOT_COMPARED = "judged as it ran, but the optimiser's rewrite is too long to compare with the file"

Cause = tuple[str | None, str]  # a node's type, and a reason


def cause_of(check: Check) -> Cause:
    """Returns a failure's cause. The reasons for a wrong number count as one, as the data decide between them."""
    return check.op, "value" if check.reason in NUMERIC - {"overflow"} else str(check.reason)


def by_cause(checks: Iterable[Check]) -> dict[Cause, list[Check]]:
    """Groups the failures among these checks by cause, in the order of the graph."""
    groups: dict[Cause, list[Check]] = {}
    for check in checks:
        if check.status == "fail":
            groups.setdefault(cause_of(check), []).append(check)
    return groups


def node_names(checks: Iterable[Check]) -> list[str]:
    """Lists each node once, though it has a check at each point."""
    return list(dict.fromkeys(str(check.node) for check in checks if check.node not in (WHOLE_MODEL, CONTROL)))


def spoilt_share(reach: str) -> float | None:
    """Reads from a diagnosis how far the outputs are off, as a share of their largest value, if it says."""
    if found := re.search(r"off by up to ([\d.e+-]+)% of its largest value$", reach):
        return float(found[1]) / 100
    return math.inf if reach.startswith("it reaches") else 0.0 if reach.startswith("it does not reach") else None
