"""What to run first after a save."""

import dataclasses
from collections.abc import Collection, Iterator
from pathlib import Path

from gpudiff.filters import select_devices, selects_kernel
from gpudiff.results.harm import failures_to_repeat
from gpudiff.results.model import Check, Results
from gpudiff.results.summary import Row, summarise
from gpudiff.tools.watch.runner import Request

_KERNELS = 8  # that get a check ahead of the run
_SMALL = 1 << 14  # elements


def previews(last: Results, whole: Request, changed: Collection[Path]) -> Iterator[Request]:
    """Yields one check of each kernel that was saved or failed; then the saved kernels, if they are few of many."""
    options, files = whole.options, {case.name: Path(case.path) for case in last.cases}
    if options.only:
        return
    real = {file.resolve() for file in changed}
    rows = [
        row
        for row in summarise(last)
        if selects_kernel(options.keyword, row.kernel.case, row.kernel.name)
        and any(files[row.kernel.case].resolve().is_relative_to(path.resolve()) for path in whole.paths)
        and any(not cell.is_model for cell in row.cells.values())  # no node runs without the whole model
    ]
    saved = [
        row for row in rows if real & {f.resolve() for f in (files[row.kernel.case], *map(Path, row.kernel.sources))}
    ]
    failing = [row for row in rows if row.verdict == "fail"]
    urgent = {row.name: row for row in sorted(saved, key=lambda row: row.verdict != "fail") + failing}
    for row in list(urgent.values())[:_KERNELS] or rows[:1]:
        if check := _most_telling(last, row, select_devices(options.devices, row.cells)):
            narrowed = dataclasses.replace(options, again=[check], keyword=None, devices=[check.device], hasty=True)
            yield Request([files[check.case]], dataclasses.replace(narrowed, inputs=None, dims={}))
    if not options.again and 0 < len(saved) < len(rows) / 4:
        narrowed = dataclasses.replace(options, keyword=[row.name for row in saved], inputs=None, dims={})
        yield Request([files[row.kernel.case] for row in saved], narrowed)


def _most_telling(last: Results, row: Row, devices: list[str]) -> Check | None:
    """Picks the smallest failure, or else the largest of the small checks that passed. A simulator is slow."""
    failures = [check for check in failures_to_repeat(last, row) if check.device in devices]
    if failures:
        return min(failures, key=lambda check: (row.cells[check.device].sampled, check.stress, check.size))
    passes = [check for device in devices for check in row.cells[device].checks if check.status == "pass"]
    return min(passes, key=lambda c: (row.cells[c.device].sampled, c.stress, abs(c.size - _SMALL)), default=None)
