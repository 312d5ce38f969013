"""Running cases, as the command does."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gpudiff.errors import Exit
from gpudiff.filters import Effort, Keywords
from gpudiff.reports.omissions import everything_omitted
from gpudiff.results.model import Check, Results
from gpudiff.results.summary import exit_code, summarise

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    """What a run found. It is true only where `gpudiff run` would exit with 0."""

    exit_code: Exit
    kernels: dict[str, str]  # case/kernel to "pass", "fail", "caught", "missed", "weak" or "unchecked"
    failures: list[Check] = field(repr=False)  # but for those that `expect: fail` excuses
    omissions: list[str] = field(repr=False)  # a line for each thing that was not checked
    results: Results = field(repr=False)  # all that results.json holds

    def __bool__(self) -> bool:
        return self.exit_code == Exit.CLEAN


def run(
    paths: Location | Iterable[Location] = (),
    *,
    devices: str | Iterable[str] = (),
    releases: str | Iterable[str] = (),
    keyword: Keywords = None,
    only: str | None = None,
    seed: int = 0,
    effort: Effort = "normal",
    timeout: float | None = None,
    jobs: int | None = None,
    inputs: Location | None = None,
    dims: Mapping[str, int] | None = None,
    out: Location | None = None,
) -> Run:
    """Check cases as `gpudiff run` does. It prints nothing, and writes results and reports only if given `out`."""
    from gpudiff import engine
    from gpudiff.reports import folder
    from gpudiff.tools.diagnose import diagnose

    if out is not None:
        out = folder.begin(Path(out), replay=only is not None)
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    patterns = [devices] if isinstance(devices, str) else list(devices)
    options = engine.Options(
        patterns,
        keyword,
        only,
        seed=seed,
        effort=effort,
        timeout=timeout,
        jobs=jobs,
        inputs=Path(inputs) if inputs else None,
        dims=dims or {},
        releases=[releases] if isinstance(releases, str) else list(releases),
        node_cases=Path(out, "nodes") if out else None,
    )
    results = engine.run([Path(path) for path in listed], options, on_failure=diagnose)
    if not results.complete:
        raise KeyboardInterrupt
    if out is not None:
        folder.finish(results, out)
    return run_of(results)


def run_of(results: Results) -> Run:
    rows = summarise(results)
    cells = [cell for row in rows for cell in row.cells.values()]
    failures = [failure for cell in cells for failure in cell.failures if not cell.excuses(failure)]
    verdicts: dict[str, str] = {row.name: row.verdict for row in rows}
    return Run(exit_code(results), verdicts, failures, everything_omitted(results, rows), results)
