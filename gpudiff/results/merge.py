"""The results of several shards or machines, as one."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from gpudiff.errors import Place, UserError
from gpudiff.results.model import Check, Device, Kernel, Reason, Results, Selection, loosest
from gpudiff.results.store import load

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
    """A lone shard has no gap until it is merged: its own command asked for just that part."""
    return results.gaps if isinstance(results, Merged) else _interruptions([results])


def seed_of(results: Results, check: Check) -> int:
    return results.seeds.get(check.id, results.seed) if isinstance(results, Merged) else results.seed


def load_all(paths: Sequence[Path]) -> Merged:
    """Each path is a results file, or a folder with results.json at any depth."""
    files: dict[str, Path] = {}
    for path in paths:
        try:
            found = sorted(path.rglob("results.json")) if path.is_dir() else [path]
        except OSError as error:
            raise UserError(f"cannot read {error.filename}: {error.strerror}") from None
        if not found:
            raise UserError("there is no results.json in this folder", Place(str(path)))
        files |= {os.path.realpath(file): file for file in found}
    return merge([_consistent(load(file), file) for file in files.values()])


def merge(runs: Sequence[Results]) -> Merged:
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
    diagnoses = {(d.case, d.kernel, d.device, d.reason): (d, run.seed) for run in runs for d in run.diagnoses}
    for diagnosis, other in diagnoses.values():
        if diagnosis.smallest and diagnosis.smallest.id not in kept:
            seeds[diagnosis.smallest.id] = other
    return Merged(
        seed=seed,
        draws=runs[0].draws,
        complete=not gaps,
        effort=_distinct(run.effort for run in runs),
        selection=runs[0].selection if all(run.selection.only for run in runs) else Selection(),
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
            if not any(device.id.startswith(backend) for device in devices)
        },
        cases=list({case.name: case for run in runs for case in run.cases}.values()),
        kernels=_kernels(runs),
        sources={name: text for run in runs for name, text in run.sources.items()},
        checks=[check for check, _ in kept.values()],
        diagnoses=[diagnosis for diagnosis, _ in diagnoses.values()],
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


def _kernels(runs: Sequence[Results]) -> list[Kernel]:
    found: dict[tuple[str, str], Kernel] = {}
    for kernel in (kernel for run in runs for kernel in run.kernels):
        before = found.get(key := (kernel.case, kernel.name), kernel).measured
        now = {device: loosest(own, before.get(device, own)) for device, own in kernel.measured.items()}
        found[key] = replace(kernel, measured=before | now)
    return list(found.values())


def _devices(runs: Sequence[Results]) -> list[Device]:
    """Machines may share a device id but not a driver: all are named."""
    twins: dict[str, list[Device]] = defaultdict(list)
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
    """Each kernel needs, on each device, one whole run or every shard of one split."""
    splits: dict[tuple[str, str, str], dict[tuple[int, str], set[int]]] = defaultdict(dict)
    for run in runs:
        if run.selection.only is not None:
            continue
        index, total = map(int, (run.shard or "1/1").split("/"))
        for kernel in run.kernels:
            for device in run.devices:
                if device.id.startswith(kernel.backend):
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
