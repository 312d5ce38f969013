"""The results of several shards or machines, as one."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import get_args

from msgspec.structs import replace

from gpudiff.errors import Place, UserError
from gpudiff.filters import backend_of
from gpudiff.results.model import Check, DeviceEntry, KernelEntry, Reason, Results, Selection, loosest
from gpudiff.results.store import REPLAY, UNFINISHED, load

# When two runs hold the same check, a failure is never lost, and evidence beats the lack of it.
_RANK = {"skip": 0, "weak": 1, "pass": 2, "fail": 3}
# Of two failures the later kind is kept: a known NaN must not hide a crash, nor an expected fault a compile error.
_GRAVITY: dict[str | None, int] = {reason: rank for rank, reason in enumerate(get_args(Reason))}


class Merged(Results, kw_only=True):
    runs: list[Results]
    gaps: list[str]  # a sentence for each missing shard or interrupted run
    seeds: dict[str, int]  # by check id, where it is not `seed`


def runs_of(results: Results) -> list[Results]:
    return results.runs if isinstance(results, Merged) else [results]


def gaps_of(results: Results) -> list[str]:
    """Say what the results lack. A shard that is not merged lacks nothing, as its command asked for just that part."""
    return results.gaps if isinstance(results, Merged) else _interruptions([results])


def seed_of(results: Results, check: Check) -> int:
    return results.seeds.get(check.id, results.seed) if isinstance(results, Merged) else results.seed


def load_all(paths: Sequence[Path]) -> Merged:
    """Read and merge results. Each path is a results file, or a folder with results.json at any depth."""
    runs: dict[Path, Results] = {}
    for path in paths:
        for file in _find_files(path):
            run = _consistent(load(file), file)
            is_replay = run.selection.is_replay and file.parent.name == REPLAY
            if not is_replay or path in (file, file.parent):
                runs[file] = run
    if not runs:
        raise UserError("there are only the results of a replay in this folder", Place(str(paths[0])))
    _require_same_kernels(runs)
    return merge(list({os.path.realpath(file): run for file, run in runs.items()}.values()))


def _find_files(path: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise UserError(f"cannot read {error.filename}: {error.strerror}")

    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where permission is denied
        listing = {Path(folder): names for folder, _, names in os.walk(path, onerror=refuse)}
        files = sorted(folder / "results.json" for folder, names in listing.items() if "results.json" in names)
        folders = [folder for folder in listing if folder == path or folder.name != REPLAY]
    else:  # results that were saved under another name are not the ones that a run replaces
        files = [path]
        folders = [file.parent for file in (path, Path(os.path.realpath(path))) if file.name == "results.json"]
    for folder in folders:
        if os.path.lexists(folder / UNFINISHED) and not (folder / UNFINISHED).is_dir():
            cause = "the last run into this folder failed, was killed or is still going"
            raise UserError(f"{cause}, so any results here are older; run it again", Place(str(folder / UNFINISHED)))
    if not files:
        raise UserError("there is no results.json in this folder", Place(str(path)))
    return files


def _require_same_kernels(runs: dict[Path, Results]) -> None:
    """Refuse runs of different versions of a kernel, as the old one's checks would count for the new one."""
    first: dict[tuple[str, str, str], tuple[object, Path]] = {}
    for file, run in runs.items():
        for kernel in run.kernels:
            # Machines may keep a source in different folders, and one without a device records no includes.
            names = [PureWindowsPath(source).name for source in kernel.sources]
            facts: dict[str, object] = {
                name: run.sources.get(source)
                for name, source in zip(names, kernel.sources, strict=True)
                if names.count(name) == 1
            }
            facts |= {"the defines": kernel.defines, "`expect`": (kernel.expect, kernel.expect_on)}
            if kernel.coverage and not run.selection.is_replay:
                facts[f"the sweep at --effort {run.effort}"] = kernel.coverage
            for what, value in facts.items():
                known, other = first.setdefault((kernel.case, kernel.name, what), (value, file))
                if value != known:
                    raise UserError(
                        f"{other} and {file} are results of different versions of {kernel.case}/{kernel.name}: "
                        f"they differ in {what}; remove the older, or name the files to use"
                    )


def merge(runs: Sequence[Results]) -> Merged:
    """Join runs into one. Of two checks with the same id, the one with the graver outcome is kept."""
    kept: dict[str, tuple[Check, int]] = {}
    for run in runs:
        for check in run.checks:
            if check.id not in kept or _badness(check) > _badness(kept[check.id][0]):
                kept[check.id] = check, run.seed
    seed = runs[0].seed
    seeds = {id_: other for id_, (_, other) in kept.items() if other != seed}
    devices = _devices(runs)
    gaps = _interruptions(runs) + _missing_shards(runs)
    # A shrunk failure replays only with the seed that found it.
    diagnoses = {(d.case, d.kernel, d.device, d.reason, d.op): (d, run.seed) for run in runs for d in run.diagnoses}
    for diagnosis, other in diagnoses.values():
        if diagnosis.smallest and diagnosis.smallest.id not in kept:
            seeds[diagnosis.smallest.id] = other
    return Merged(
        seed=seed,
        draws=runs[0].draws,
        complete=not gaps,
        effort=_distinct(run.effort for run in runs),
        selection=runs[0].selection if all(run.selection.is_replay for run in runs) else Selection(),
        started=min(run.started for run in runs),
        seconds=sum(run.seconds for run in runs),
        versions={
            name: _distinct(run.versions.get(name, "") for run in runs)
            for name in {name: None for run in runs for name in run.versions}
        },
        devices=devices,
        missing={
            backend: advice
            for run in runs
            for backend, advice in run.missing.items()
            if not any(backend_of(device.id) == backend for device in devices)
        },
        cases=list({case.name: case for run in runs for case in run.cases}.values()),
        kernels=_kernels(runs),
        sources={name: text for run in runs for name, text in run.sources.items()},
        checks=[check for check, _ in kept.values()],
        diagnoses=[diagnosis for diagnosis, _ in diagnoses.values()],
        incidents=[incident for run in runs for incident in run.incidents],
        runs=list(runs),
        gaps=gaps,
        seeds=seeds,
    )


def _consistent(run: Results, file: Path) -> Results:
    cases = {case.name for case in run.cases}
    kernels = {(kernel.case, kernel.name) for kernel in run.kernels if kernel.case in cases}
    devices = {device.id for device in run.devices}
    for check in run.checks:
        if (check.case, check.kernel) not in kernels or check.device not in devices:
            raise UserError(f"the case, kernel or device of check {check.id} is not listed", Place(str(file)))
    if run.shard is not None:
        index, _, total = run.shard.partition("/")
        if not (index.isdecimal() and total.isdecimal() and 1 <= int(index) <= int(total)):
            raise UserError(f"'{run.shard}' is not a shard, such as 1/4", Place(str(file)))
    return run


def _badness(check: Check) -> tuple[int, int, float]:
    return _RANK[check.status], _GRAVITY.get(check.reason, 0), check.worst or 0.0


def _distinct(texts: Iterable[str]) -> str:
    return " | ".join(sorted(set(texts) - {""}))


def _kernels(runs: Sequence[Results]) -> list[KernelEntry]:
    found: dict[tuple[str, str], KernelEntry] = {}
    # The last record of a kernel stands, and that of a replay covers only one point.
    replays_first = sorted(runs, key=lambda run: not run.selection.is_replay)
    for kernel in (kernel for run in replays_first for kernel in run.kernels):
        before = found.get(key := (kernel.case, kernel.name), kernel)
        now = {device: loosest(own, before.measured.get(device, own)) for device, own in kernel.measured.items()}
        gaps = before.device_gaps | kernel.device_gaps
        found[key] = replace(kernel, measured=before.measured | now, device_gaps=gaps)
    return list(found.values())


def _devices(runs: Sequence[Results]) -> list[DeviceEntry]:
    """List each device id once, with the names and drivers that it has on the different machines."""
    twins: dict[str, list[DeviceEntry]] = defaultdict(list)
    for run in runs:
        for device in run.devices:
            twins[device.id].append(device)
    return [
        replace(same[0], name=_distinct(d.name for d in same), driver=_distinct(d.driver for d in same))
        for same in twins.values()
    ]


def _interruptions(runs: Sequence[Results]) -> list[str]:
    return [
        f"{f'shard {run.shard}' if run.shard else 'a run'} on "
        f"{', '.join(device.id for device in run.devices) or 'no device'} was interrupted"
        for run in runs
        if not run.complete
    ]


def _missing_shards(runs: Sequence[Results]) -> list[str]:
    """Name the missing shards. Each kernel needs, on each device, one whole run or every shard of one split."""
    splits: dict[tuple[str, str, str], dict[tuple[int, str], set[int]]] = defaultdict(dict)
    for run in runs:
        if run.selection.is_replay:
            continue
        index, total = map(int, (run.shard or "1/1").split("/"))
        for kernel in run.kernels:
            for device in run.devices:
                if backend_of(device.id) == kernel.backend:
                    split = splits[kernel.case, kernel.name, device.id]
                    split.setdefault((total, run.effort), set()).add(index)
    lacking: dict[str, set[str]] = defaultdict(set)
    for (_, _, id_), split in splits.items():
        (total, _), seen = min(split.items(), key=lambda item: item[0][0] - len(item[1]))
        if absent := total - len(seen):
            named = [f"{i}/{total}" for i in range(1, min(total, len(seen) + 8) + 1) if i not in seen][:8]
            listed = ", ".join(named) + (", ..." if absent > len(named) else "")
            lacking[f"shard {listed} is" if absent == 1 else f"shards {listed} are"].add(id_)
    return [f"{shards} missing on {', '.join(sorted(ids))}" for shards, ids in lacking.items()]
