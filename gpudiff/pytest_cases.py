"""The collector behind `pytest --gpudiff`."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from gpudiff import engine
from gpudiff.case import load_case
from gpudiff.case.find import SUFFIXES, holds_case
from gpudiff.case.graph_file import is_graph
from gpudiff.engine.run import chosen_devices
from gpudiff.errors import Exit, UserError
from gpudiff.reports.findings import explain, findings_of
from gpudiff.reports.omissions import omissions, unchecked_kernels, why_unchecked
from gpudiff.results.summary import summarise
from gpudiff.results.wording import why_skipped
from gpudiff.text import printable
from gpudiff.tools.diagnose import diagnose

_SESSION = pytest.StashKey[engine.Session]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gpudiff: a kernel of a gpudiff case file")
    if config.getoption("gpudiff_seed") < 0:
        raise pytest.UsageError("--gpudiff-seed cannot be negative")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Omissions())


class Omissions:
    """Lists what the tests did not check. If they checked nothing, as on a machine with no device, the build fails."""

    def __init__(self) -> None:
        self.checked: set[bool] = set()
        self.lines: dict[str, None] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.checked |= {bool(value) for name, value in report.user_properties if name == "gpudiff_checked"}
        self.lines |= {str(value): None for name, value in report.user_properties if name == "gpudiff_omitted"}

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.checked == {False}:
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self.lines:
            terminalreporter.section("gpudiff: what was not judged", yellow=True)
            terminalreporter.write_line("\n".join(self.lines))
        if self.checked == {False}:
            terminalreporter.write_line("gpudiff: nothing was checked; see `gpudiff devices`", red=True)


def pytest_sessionstart(session: pytest.Session) -> None:
    """Each test sees only its own backend's devices, so a mistyped device or release is looked for here."""
    patterns = session.config.getoption("gpudiff_device")
    if (len(patterns) > 1 or session.config.getoption("gpudiff_with")) and not hasattr(session.config, "workerinput"):
        try:
            chosen_devices(_session(session.config), [], patterns)
        except UserError as error:
            pytest.exit(printable(str(error)), returncode=Exit.USAGE)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    suffix, named = file_path.suffix.lower(), parent.session.isinitpath(file_path)
    if (named and is_graph(file_path.name)) or (suffix in SUFFIXES and (named or holds_case(file_path))):
        return CaseFile.from_parent(parent, path=file_path)
    return None


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            case = load_case(self.path)
        except UserError as error:
            raise self.CollectError(printable(str(error))) from None
        for kernel in case.kernels:
            test = KernelTest.from_parent(self, name=kernel.name, line=kernel.place.line)
            test.add_marker("gpudiff")
            yield test


class KernelTest(pytest.Item):
    """One kernel on all its devices, since `expect: fail` is met by any one of them."""

    def __init__(self, *, line: int, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.line = line

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, max(self.line - 1, 0), f"{self.path.stem}/{self.name}"

    def runtest(self) -> None:
        session = _session(self.config)
        options = dataclasses.replace(session.options, keyword=f"{self.path.stem}/{self.name}")
        try:
            results = engine.run([self.path], options, session=session, on_failure=diagnose)
        except UserError as error:
            raise pytest.fail.Exception(printable(str(error)), pytrace=False) from None
        if not results.complete:
            raise KeyboardInterrupt
        # The keyword also selects kernels whose names only start with this one's.
        (row,) = [row for row in summarise(results) if row.kernel.name == self.name]
        self.user_properties.append(("gpudiff_checked", row.verdict != "unchecked"))
        for line in (*omissions(results, [row]), *unchecked_kernels(results, [row])):
            named = line if row.name in line else f"{row.name}: {line}"
            self.user_properties.append(("gpudiff_omitted", printable(named)))
        if found := findings_of(results, [row], None).items:
            text = "\n\n".join(f"{finding.subject}: {explain(results, finding)}" for finding in found)
            pytest.fail(printable(text), pytrace=False)
        reasons = [f"{device}: {why}" for device, cell in row.cells.items() if (why := why_skipped(cell))]
        if row.verdict == "caught":
            pytest.xfail(printable("; ".join(reasons)))
        if row.verdict == "unchecked":
            pytest.skip(printable("; ".join(reasons) or why_unchecked(results, row)))


def _session(config: pytest.Config) -> engine.Session:
    """Drivers start with the first test of a process, and serve the rest."""
    if _SESSION not in config.stash:
        options = engine.Options(
            devices=config.getoption("gpudiff_device"),
            releases=config.getoption("gpudiff_with"),
            seed=config.getoption("gpudiff_seed"),
            effort=config.getoption("gpudiff_effort"),
            jobs=1 if hasattr(config, "workerinput") else None,  # xdist's workers already fill the cores
        )
        config.stash[_SESSION] = engine.Session(options)
        config.add_cleanup(config.stash[_SESSION].close)
    return config.stash[_SESSION]
