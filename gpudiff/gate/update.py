"""Writes results into a baseline."""

from gpudiff.errors import UserError
from gpudiff.gate.baseline import Baseline, Entry
from gpudiff.gate.changes import Change
from gpudiff.gate.comparison import compare
from gpudiff.gate.scope import asked_for, portable, seeds_behind
from gpudiff.gate.stats import by_pattern, stats_of
from gpudiff.results.merge import Merged
from gpudiff.results.summary import summarise


def updated(old: Baseline, results: Merged) -> Baseline:
    """Make the new baseline. It keeps the entries of other devices, and those that the runs' filters left out."""
    if results.gaps:
        raise UserError(f"a baseline needs whole results, but {'; '.join(results.gaps)}")
    if any(run.selection.is_replay for run in results.runs):
        raise UserError("a baseline needs whole results, but these come from --only or --failed")
    if incident := next((incident for incident in results.incidents if incident.fails), None):
        raise UserError(f"a baseline cannot accept what happened on {incident.device}: {incident.message}")
    if len({run.effort for run in results.runs}) > 1:
        raise UserError(f"a baseline holds one effort, but these results mix {results.effort}")

    drivers = {device.id: device.driver for device in results.devices}
    rows = summarise(results)
    listed = {row.name for row in rows}
    replaced = {(name, device) for name, device in asked_for(results, old) if device in drivers or name not in listed}
    kernels = {
        name: {device: entry for device, entry in entries.items() if (name, device) not in replaced}
        for name, entries in old.kernels.items()
    }
    if old.effort != results.effort and any(kernels.values()):
        raise UserError(
            f"the baseline has other entries at --effort {old.effort}, and these results are at "
            f"{results.effort}; keep a baseline for each effort"
        )
    seeds = seeds_behind(results)
    for row in rows:
        for device, cell in row.cells.items():
            (seed, draws), *others = seeds[row.name, device]
            kernels.setdefault(row.name, {})[device] = Entry(
                seed=None if others else seed,
                draws=0 if others else draws,
                expected=cell.expected,
                coverage=row.kernel.coverage,
                patterns={pattern: stats_of(checks) for pattern, checks in by_pattern(cell.checks).items()},
            )
    kernels = {name: entries for name, entries in kernels.items() if entries}
    devices = {device for entries in kernels.values() for device in entries}
    cases = {name.partition("/")[0] for name in kernels}
    paths = old.cases | {case.name: str(portable(case.path)) for case in results.cases}
    return Baseline(
        effort=results.effort,
        drivers={id_: driver for id_, driver in (old.drivers | drivers).items() if id_ in devices},
        cases={name: path for name, path in paths.items() if name in cases},
        unchecked=sorted(listed.union(old.unchecked or []) - kernels.keys()),
        kernels=kernels,
    )


def accepted(old: Baseline, results: Merged) -> list[Change]:
    """What the gate would object to in these results, and will let through once they are the baseline."""
    changes = compare(results, old if old.effort == results.effort else Baseline(effort=results.effort)).changes
    return [c for c in changes if (c.blocks and c.kind != "gone") or c.kind in ("unsure", "now expected", "now weak")]


def dropped(old: Baseline, new: Baseline) -> list[str]:
    return [
        f"{name} on {device}"
        for name, entries in old.kernels.items()
        for device in entries
        if device not in new.kernels.get(name, {})
    ]
