"""Compares a whole run with a baseline."""

from collections import defaultdict
from collections.abc import Iterator
from typing import get_args

from gpudiff.errors import Exit, UserError
from gpudiff.filters import backend_of
from gpudiff.gate.baseline import Baseline, Entry
from gpudiff.gate.changes import Change, GateResult, Kind
from gpudiff.gate.rules import Rules
from gpudiff.gate.scope import asked_for, seeds_behind
from gpudiff.results.merge import Merged, gaps_of, merge, runs_of
from gpudiff.results.model import Results
from gpudiff.results.summary import Row, exit_code, summarise
from gpudiff.results.wording import NOT_CAUGHT, why_weak
from gpudiff.text import count

_BUDGETS_SINCE = 2  # the value of `draws` from which budgets are as they are now


def compare(results: Results, baseline: Baseline, *, everything: bool = False) -> GateResult:
    """Find what changed. With `everything`, an absent kernel or device is gone even if a filter left it out."""
    if any(run.selection.failed for run in runs_of(results)):
        raise UserError("the gate needs whole results, but these come from --failed")
    if everything and any(run.selection.only is not None for run in runs_of(results)):
        raise UserError("--all needs whole results, but these come from --only")
    if results.effort != baseline.effort:
        message = (
            f"the baseline holds the checks of --effort {baseline.effort}, and these results those of "
            f"{results.effort}; run at the same effort, or keep a baseline for each"
        )
        return GateResult([Change("other effort", message)], Exit.USAGE)
    rows = summarise(results)
    changes = [Change("incomplete", gap) for gap in gaps_of(results)]
    changes += [Change("incident", i.message, device=i.device) for i in results.incidents if i.fails]
    changes += _cell_changes(results, baseline, everything)
    changes += _hidden_by_other_seeds(results, baseline, changes)
    for row in rows:
        changes += _verdict_changes(row, baseline.kernels.get(row.name, {}))
        changes += _new_and_unchecked(row, results, baseline, everything)
    changes += _absences(results, baseline, rows, everything)
    counted = sum(entry.coverage is None for entries in baseline.kernels.values() for entry in entries.values())
    if counted and any(kernel.coverage for kernel in results.kernels):
        message = f"the baseline has no sweep for {count(counted, 'kernel and device pair')}"
        changes.append(Change("left out", f"{message}, so their checks were only counted; --update adds it"))
    changes += _name_drivers(results, baseline, changes)
    changes.sort(key=lambda change: get_args(Kind).index(change.kind))
    return GateResult(changes, _exit_code(results, changes))


def _cell_changes(results: Results, baseline: Baseline, everything: bool) -> Iterator[Change]:
    """Apply the rules to each kernel on each device."""
    asked, seeds = asked_for(results, baseline), seeds_behind(results)
    for row in summarise(results):
        entries = baseline.kernels.get(row.name, {})
        for device, cell in row.cells.items():
            is_new = device not in entries
            entry = entries.get(device) or Entry(patterns={})
            yield from Rules(
                row.name,
                device,
                cell,
                row.kernel.coverage,
                entry,
                same_seed=is_new or seeds[row.name, device] == {(entry.seed, entry.draws)},
                redrawn=any(draws != entry.draws for _, draws in seeds[row.name, device]),
                rebudgeted=entry.draws < _BUDGETS_SINCE <= results.draws,
                whole=not row.partial and (everything or is_new or (row.name, device) in asked),
            ).changes()


def _hidden_by_other_seeds(results: Results, baseline: Baseline, known: list[Change]) -> list[Change]:
    """Compare each seed's runs by themselves too, as a mix of seeds is held to wider limits."""
    by_seed = defaultdict(list)
    for run in runs_of(results):
        by_seed[run.seed, run.draws].append(run)
    if len(by_seed) == 1:
        return []
    found = (change for runs in by_seed.values() for change in _cell_changes(merge(runs), baseline, everything=False))
    reported = {(change.kernel, change.device) for change in known if change.blocks}
    return [change for change in found if change.blocks and (change.kernel, change.device) not in reported]


def _new_and_unchecked(row: Row, results: Results, baseline: Baseline, everything: bool) -> Iterator[Change]:
    if row.verdict != "unchecked" or row.partial or row.name in {*baseline.kernels, *(baseline.unchecked or [])}:
        return
    if row.cells:
        reason = next(iter(row.cells.values())).checks[0].reason
        yield Change("not checked", f"every check of this new kernel was skipped: {reason}", row.name)
        return
    backend = row.kernel.backend
    filtered = not everything and all(run.selection.devices for run in runs_of(results))
    present = any(backend_of(device.id) == backend for device in results.devices)
    if filtered and not present and any(backend_of(id_) == backend for id_ in baseline.drivers):
        yield Change("left out", "--device left out this new kernel", row.name)
    elif baseline.unchecked is None and row.kernel.case in baseline.cases:
        yield Change("left out", "no device ran this kernel, and the baseline is too old to say if it is new", row.name)
    else:
        yield Change("not checked", f"no {backend} device ran this new kernel", row.name)


def _verdict_changes(row: Row, entries: dict[str, Entry]) -> Iterator[Change]:
    """Find an `expect: fail` that is not caught, or a kernel with no evidence, unless the baseline accepts it."""
    before = [entries[device] for device in row.cells if device in entries and entries[device].total.ran]
    marked = [entry for entry in before if entry.expected]
    if row.verdict == "missed" and (not marked or any(entry.total.failed for entry in marked)):
        yield Change("not caught", NOT_CAUGHT, row.name)
    elif row.verdict == "weak" and not before:
        yield Change("coverage lost", why_weak(row.cells.values()), row.name)


def _absences(results: Results, baseline: Baseline, rows: list[Row], everything: bool) -> Iterator[Change]:
    """Find the baseline's kernels and devices that the results lack."""
    asked = asked_for(results, baseline)
    present = {device.id for device in results.devices}
    seen = {row.name: row.cells for row in rows}
    partial = results.shard is not None or not results.complete
    gone: dict[tuple[str, str], list[str]] = defaultdict(list)
    left_out = 0
    for name, entries in baseline.kernels.items():
        for device, entry in entries.items():
            if device in seen.get(name, {}) or not entry.total.judged:
                continue
            if not everything and (name, device) not in asked:
                left_out += 1
            elif name not in seen and results.complete and (device in present or results.checks):
                gone[name, ""].append(device)
            elif device not in present and results.complete:
                gone["", device].append(name)
            elif not partial:
                gone[name, device].append(device)
    for (name, device), others in gone.items():
        if not name:
            message = f"this device is gone; the baseline has {count(len(others), 'kernel')} on it"
        elif not device:
            message = f"this kernel is gone; the baseline has it on {', '.join(others)}"
        else:
            message = "this kernel is no longer checked on this device"
        yield Change("gone", message, name, device)
    if results.shard is not None or results.selection.only is not None:
        yield Change("left out", "this is part of a run, so drift and coverage were not compared")
    elif left_out:
        total = sum(map(len, baseline.kernels.values()))
        yield Change("left out", f"filters left out {left_out:,} of the baseline's {total:,} kernel and device pairs")


def _name_drivers(results: Results, baseline: Baseline, changes: list[Change]) -> list[Change]:
    """List the drivers that changed, and name each in the changes on its device."""
    moves = {
        device.id: f"the driver changed from {baseline.drivers[device.id]} to {device.driver}"
        for device in results.devices
        if baseline.drivers.get(device.id, device.driver) != device.driver
    }
    for change in changes:
        if change.device in moves and change.kind != "known failure":
            change.message += f" ({moves[change.device]})"
    return [Change("new driver", move, device=device) for device, move in moves.items()]


def _exit_code(results: Results, changes: list[Change]) -> Exit:
    if not results.complete and not isinstance(results, Merged):
        return Exit.INTERRUPTED
    blocking = {change.kind for change in changes if change.blocks}
    if exit_code(results) == Exit.NOTHING_CHECKED and blocking <= {"not checked"}:
        return Exit.NOTHING_CHECKED
    return Exit.FINDINGS if blocking else Exit.CLEAN
