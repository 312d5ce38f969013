"""What a run was asked to check and did not, in the same words in every report."""

from collections.abc import Iterator, Sequence

from gpudiff.filters import backend_of, select_devices
from gpudiff.results.model import Check, Results
from gpudiff.results.nodes import NOT_COMPARED, node_names
from gpudiff.results.summary import Cell, Row
from gpudiff.results.wording import UNJUDGED, commonest_reason, first_line
from gpudiff.text import count, some

_SKIP_REASONS = 8
_RACE_REMARKS = ("the race detector", "compute-sanitizer")  # how a launcher starts a doubt about a passing check


def everything_omitted(results: Results, rows: Sequence[Row]) -> list[str]:
    return [*unchecked_kernels(results, rows), *omissions(results, rows), *unused_requests(results, rows)]


def omissions(results: Results, rows: Sequence[Row]) -> list[str]:
    """Return a line for each thing that the checks of these kernels leave out."""
    cells = [(row, device, cell) for row in rows for device, cell in row.cells.items()]
    checks = [check for _, _, cell in cells for check in cell.checks]
    lines = list(_skips(checks, named=len(rows) > 1))
    for row, device, cell in cells:
        if cell.is_model:
            lines += _unjudged_nodes(f"{row.name} on {device}", cell)
        elif row.verdict == "pass" and cell.unproven:
            lines.append(f"{row.name} on {device}: {cell.unproven}")
    for case in (case for case in results.cases if any(row.kernel.case == case.name for row in rows)):
        if case.left_out:
            lines.append(f"{case.path}: not checked, as `where` leaves out {some(case.left_out)}")
        if case.drawn:
            lines.append(f"{case.path}: the given inputs lack {some(case.drawn)}, so those were drawn at random")
    names_by_gap: dict[str, list[str]] = {}
    for row in rows:
        for gap in (*_small_sweep(results, row), *kernel_gaps(row)):
            names_by_gap.setdefault(gap, []).append(row.name)
    lines += [f"{gap}: {some(names)}" for gap, names in names_by_gap.items()]
    if partly := [check for check in checks if check.status == "pass" and check.unjudged]:
        elements = count(sum(check.unjudged for check in partly), "element")
        lines.append(
            f"Not judged: {elements} in {count(len(partly), 'passing check')} ({UNJUDGED}): {_kernels(partly)}"
        )
    return lines


def kernel_gaps(row: Row) -> Iterator[str]:
    """Yield a sentence for each gap in a kernel's checks that no skip or weak check shows."""
    kernel = row.kernel
    if row.cells:
        yield from (f"On {device}, {gap}" for device, gap in kernel.device_gaps.items())
    for device, cell in row.cells.items():
        remarks = dict.fromkeys(check.remark for check in cell.checks if check.remark and check.status == "pass")
        yield from (f"On {device}, {remark}" for remark in remarks if remark.startswith(_RACE_REMARKS))
    if kernel.not_large:
        yield f"Not checked beyond 2^31 elements, where 32-bit offsets wrap ({kernel.not_large})"
    yield from (f"Checked beyond 2^31 elements, but not {gap}" for gap in kernel.large_gaps)


def unused_requests(results: Results, rows: Sequence[Row]) -> Iterator[str]:
    """Name what was asked for and matched nothing. It may be a typo, which would otherwise pass in silence."""
    if not results.checks or any(row.partial for row in rows):
        return
    used = {device for row in rows for device in row.cells}
    if idle := [text for text in results.selection.devices if not select_devices([text], used)]:
        yield f"Nothing ran on --device {some(idle)}"
    ran = {device.release for device in results.devices if device.id in used}
    if unused := [release for release in results.selection.releases if release not in ran]:
        yield f"Nothing ran on --with {some(unused)}"
    untried = [
        f"{row.name} ({', '.join(row.kernel.expect_on)})"
        for row in rows
        if row.cells and row.kernel.expect_on and not any(cell.expected for cell in row.cells.values())
    ]
    if untried:
        yield f"Known bugs not looked for, as no device here matches `expect_on`: {some(untried)}"


def unchecked_kernels(results: Results, rows: Sequence[Row]) -> list[str]:
    """Return a line for each reason that some kernels were checked on no device."""
    by_cause: dict[str, list[str]] = {}
    for row in rows:
        if row.verdict == "unchecked" and (row.cells or not (row.partial and results.checks)):
            by_cause.setdefault(why_unchecked(results, row), []).append(row.name)
    return [f"Not checked ({why}): {some(names)}" for why, names in by_cause.items()]


def why_unchecked(results: Results, row: Row) -> str:
    backend = row.kernel.backend
    if weakness := commonest_reason(row, "weak"):
        return f"only weak checks: {weakness}"
    if row.cells:
        return f"every check was skipped: {first_line(commonest_reason(row, 'skip'))}"
    if backend in results.missing:
        return f"no {backend} device; {results.missing[backend]}"
    if not has_device(results, row):
        return "no device matches --device; see `gpudiff devices`"
    if not results.complete:
        return "interrupted"
    if row.kernel.device_gaps:
        return "; ".join(f"on {device}, {gap}" for device, gap in row.kernel.device_gaps.items())
    return "none of its checks is in this shard" if results.shard else "no point at this effort meets its `where`"


def has_device(results: Results, row: Row) -> bool:
    return any(backend_of(device.id) == row.kernel.backend for device in results.devices)


def _skips(checks: list[Check], named: bool) -> Iterator[str]:
    groups: dict[tuple[str, str], list[Check]] = {}
    for check in checks:
        if check.status == "skip" and not check.node:
            groups.setdefault((check.device, first_line(check.reason)), []).append(check)
    for (device, why), same in sorted(groups.items(), key=lambda item: -len(item[1]))[:_SKIP_REASONS]:
        yield f"Skipped {count(len(same), 'check')} on {device}: {why}" + (f" ({_kernels(same, 3)})" if named else "")
    if len(groups) > _SKIP_REASONS:
        yield f"... and {count(len(groups) - _SKIP_REASONS, 'more reason')} for skips; see the report"


def _kernels(checks: list[Check], most: int = 8) -> str:
    return some(list(dict.fromkeys(f"{check.case}/{check.kernel}" for check in checks)), most)


def _unjudged_nodes(subject: str, cell: Cell) -> Iterator[str]:
    groups: dict[str, list[Check]] = {}
    for check in cell.checks:
        if check.status in ("skip", "weak"):
            why = first_line(check.reason)
            groups.setdefault(why if check.status == "skip" else f"weak: {why}", []).append(check)
    for why, checks in groups.items():
        names, ops = node_names(checks), some(list(dict.fromkeys(str(check.op) for check in checks)), 4)
        nodes = f"{count(len(names), 'node')} ({ops}): {some(names, 3)}" if names else str(checks[0].node)
        yield f"{subject}, {why}: {nodes}"
    if rewritten := node_names([check for check in cell.checks if check.remark == NOT_COMPARED]):
        yield f"{subject}, {NOT_COMPARED}: {count(len(rewritten), 'node')}"


def _small_sweep(results: Results, row: Row) -> Iterator[str]:
    """Say if a kernel's ranges end before the lowest threshold. The HTML report lists the other thresholds."""
    kernel = row.kernel
    if results.selection.is_replay or results.effort == "quick" or kernel.expect == "fail":
        return
    if kernel.coverage and kernel.coverage.ranges and "2^16 elements" in kernel.uncrossed:
        yield "Not checked beyond 2^16 elements, as the ranges end sooner"
