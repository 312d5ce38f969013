"""What is said of a kernel on one device, in the same words in the terminal, in pytest and in the reports for CI."""

from collections.abc import Callable, Iterator

from gpudiff.results.harm import diagnoses_of, diagnosis_of_node
from gpudiff.results.model import Check, Diagnosis, Results
from gpudiff.results.nodes import by_cause, node_names
from gpudiff.results.summary import Cell
from gpudiff.results.wording import easiest, kinds, where
from gpudiff.text import some

Entries = list[tuple[str, list[str]]]  # a label and its lines
Replay = Callable[[Check], str]  # says how to repeat a check

_MESSAGE_LINES, _MAX_LINE = 14, 2000


def paragraphs(results: Results, cell: Cell, replay: Replay) -> Iterator[Entries]:
    """Yield one for each kind of failure, or for each cause among a model's nodes."""
    return _of_nodes(results, cell, replay) if cell.is_model else _of_kernel(results, cell, replay)


def evidence(check: Check) -> tuple[str, list[str]]:
    lines = [line[:_MAX_LINE] for line in (check.message or "").splitlines()[:_MESSAGE_LINES]]
    return "worst" if check.reason == "value" else str(check.reason), lines


def _of_kernel(results: Results, cell: Cell, replay: Replay) -> Iterator[Entries]:
    for reason in kinds(sorted(cell.failures, key=lambda c: (c.stress, c.size))):
        found = next((d for d in diagnoses_of(results, cell.checks[0]) if d.reason == reason), None)
        check = (found and found.smallest) or easiest(c for c in cell.failures if c.reason == reason)
        yield [
            ("smallest", [] if reason == "compile" else [where(check)]),
            evidence(check),
            ("passes", [where(found.nearest_pass)] if found and found.nearest_pass else []),
            ("pattern", found.hints if found else []),
            ("replay", [replay(check)]),
        ]


def _of_nodes(results: Results, cell: Cell, replay: Replay) -> Iterator[Entries]:
    """The first group holds the first node that goes wrong."""
    for i, ((op, _), checks) in enumerate(by_cause(cell.failures).items()):
        first, names = checks[0], node_names(checks)
        found = diagnosis_of_node(results, first) or Diagnosis("", "", "", "")
        entries: Entries = [("nodes", [f"{len(names):,} {op}: {some(names, 3)}"])] if len(names) > 1 else []
        label = "first wrong" if i == 0 else "first" if entries else "node"
        if names:
            entries.insert(0 if i == 0 else len(entries), (label, [f"{first.node} ({op})"]))
        yield [
            *entries,
            ("at", [where(first)]),
            evidence(first),
            ("note", [first.remark] if first.remark else []),
            ("outputs", [found.reach] if found.reach else []),
            ("smallest", [found.shrunk] if found.shrunk else []),
            ("pattern", found.hints),
            ("case", [found.node_case] if found.node_case else []),
            ("replay", [replay(first)]),
        ]
