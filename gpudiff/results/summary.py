"""What a run's checks amount to, for each kernel and as a whole. Every reporter starts here."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from gpudiff.errors import Exit
from gpudiff.filters import select_devices
from gpudiff.results.model import Check, KernelEntry, Results
from gpudiff.shell import command_line

# A kernel that does not build has shown no wrong result, so this cannot satisfy `expect: fail`.
NO_EVIDENCE = "compile"

Verdict = Literal["pass", "fail", "caught", "missed", "weak", "unchecked"]
FINDINGS: tuple[Verdict, ...] = ("fail", "missed", "weak")


@dataclass
class Cell:
    """One kernel on one device."""

    checks: list[Check]
    expected: bool = False  # `expect: fail` covers this device
    sampled: bool = False  # too few checks to show that a known bug is gone
    partial: bool = False  # another run holds some of its checks

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(check.status for check in self.checks)

    @property
    def is_model(self) -> bool:
        return self.checks[0].node is not None

    @property
    def unproven(self) -> str | None:
        """Says from which size on its checks are all weak, if smaller ones pass."""
        if self.partial or not self.counts["weak"] or not self.counts["pass"] or self.is_model:
            return None
        # A pattern that overflows may be weak at any size. Where the plainest is, the size is the cause.
        weak = [c for c in self.checks if c.status == "weak" and c.values == self.checks[0].values and c.size]
        several = len({check.dtype for check in self.checks}) > 1
        for dtype in dict.fromkeys(check.dtype for check in weak):
            passed = [check.point for check in self.checks if check.status == "pass" and check.dtype == dtype]
            if not passed:
                return f"no evidence in {dtype}"
            for name in (name for name, value in passed[0].items() if type(value) is int):
                sizes = [point[name] for point in passed if type(point[name]) is int]
                beyond = [c.point[name] for c in weak if c.dtype == dtype and type(c.point[name]) is int]
                if beyond := [size for size in beyond if size > max(sizes)]:
                    return f"no evidence from {name}={min(beyond)} on{f' in {dtype}' if several else ''}"
        return None

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.status == "fail"]

    def excuses(self, failure: Check) -> bool:
        return self.expected and failure.reason != NO_EVIDENCE

    @property
    def verdict(self) -> Verdict:
        if self.counts["fail"]:
            return "caught" if all(map(self.excuses, self.failures)) else "fail"
        return "pass" if self.counts["pass"] and not self.unproven else "weak" if self.counts["weak"] else "unchecked"


@dataclass
class Row:
    """One kernel on all its devices."""

    kernel: KernelEntry
    partial: bool
    cells: dict[str, Cell] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.kernel.case}/{self.kernel.name}"

    @property
    def verdict(self) -> Verdict:
        """`missed` is a known bug that no check found; `weak` is a kernel with no evidence, or none when large."""
        seen = {cell.verdict for cell in self.cells.values()}
        if "fail" in seen:
            return "fail"
        if "caught" in seen:
            return "caught"
        if self.partial:
            return "pass" if "pass" in seen else "unchecked"
        if any(cell.expected and not cell.sampled and cell.verdict != "unchecked" for cell in self.cells.values()):
            return "missed"
        if any(cell.unproven for cell in self.cells.values()):  # a simulator's few small checks cannot mend that
            seen = {cell.verdict for cell in self.cells.values() if not cell.sampled or cell.unproven}
        return "pass" if "pass" in seen else "weak" if "weak" in seen else "unchecked"


def summarise(results: Results) -> list[Row]:
    partial = results.shard is not None or results.selection.is_replay or not results.complete
    ids = [device.id for device in results.devices]
    sampled = {device.id for device in results.devices if device.sampled}
    rows = {(kernel.case, kernel.name): Row(kernel, partial) for kernel in results.kernels}
    for check in results.checks:
        row = rows[check.case, check.kernel]
        if (cell := row.cells.get(check.device)) is None:
            expected = row.kernel.expect == "fail" and check.device in select_devices(row.kernel.expect_on, ids)
            few = check.device in sampled and not row.kernel.expect_on
            cell = row.cells[check.device] = Cell([], expected, few, partial)
        cell.checks.append(check)
    return list(rows.values())


def exit_code(results: Results) -> Exit:
    """The code of a run that has no baseline."""
    if not results.complete:
        return Exit.INTERRUPTED
    if any(row.verdict in FINDINGS for row in summarise(results)) or any(i.fails for i in results.incidents):
        return Exit.FINDINGS
    if results.shard is not None and results.devices and not results.checks:
        return Exit.CLEAN  # more shards than work
    # Another shard may hold the evidence that a weak check lacks.
    evidence = ("pass", "fail") if results.shard is None else ("pass", "fail", "weak")
    return Exit.CLEAN if any(check.status in evidence for check in results.checks) else Exit.NOTHING_CHECKED


def replay_command(results: Results, check: Check) -> str:
    path = next(case.path for case in results.cases if case.name == check.case)
    flags = ["--seed", str(results.seed)] if results.seed else []
    if check.node and results.selection.inputs:
        flags += ["--inputs", results.selection.inputs]
    if release := next((device.release for device in results.devices if device.id == check.device), None):
        flags += ["--with", release]
    if results.effort == "deep":  # for its devices, repeats and timeout
        flags += ["--effort", "deep"]
    return command_line(["gpudiff", "run", f"./{path}" if path.startswith("-") else path, "--only", check.id, *flags])
