"""From a check's id to a folder, which is run once to see that it shows the bug."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gpudiff.backends import Driver, backend
from gpudiff.backends.launching import Json
from gpudiff.case import ModelCase, load_cases
from gpudiff.engine import Options, Session
from gpudiff.engine.run import run, searched, setups_for
from gpudiff.engine.tasks import Task
from gpudiff.engine.trial import Attempt, Trial
from gpudiff.errors import UserError
from gpudiff.files import make_folder
from gpudiff.filters import select_devices, without_release
from gpudiff.plan.setups import parse_id
from gpudiff.results.model import Check
from gpudiff.tools.diagnose import diagnose
from gpudiff.tools.repro.folder import Folder, readable
from gpudiff.tools.repro.launches import launches
from gpudiff.tools.repro.memory import memory
from gpudiff.tools.repro.report import report
from gpudiff.tools.repro.script import BUG, CANNOT_RUN

_UNSTABLE_REPEATS = 10
_MIRRORED = (
    "The script runs each group's invocations in reverse order, which the language allows. "
    "The bug does not show in rising order, so look for a missing barrier."
)


class Exported(NamedTuple):
    check: Check
    kernels: list[str]  # the files to fix, inside the folder
    confirmed: bool  # the script showed the bug when it ran here
    output: str  # of that run
    release: str  # the requirement, if the bug is in another release than the installed one


def export(paths: Sequence[Path], options: Options, out: Path, session: Session | None = None) -> Exported:
    """Writes the check `options.only` into a new or empty folder. It appears whole, or not at all."""
    if session is None:
        with Session(options) as own:
            return export(paths, options, out, own)
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise UserError(f"{out} already exists and is not an empty folder; choose another --out")
        trial, attempt = _failure(searched(paths), options, session)
        out = Path(os.path.realpath(out))
        make_folder(out.parent)
        with tempfile.TemporaryDirectory(prefix=".gpudiff-", dir=out.parent) as scratch:
            folder = Folder(Path(scratch) / "repro")
            exported = _write(folder, trial, attempt, options, session.workers.supervisors[attempt.device.id].driver)
            if out == Path.cwd():  # a shell inside it must not lose its place
                for entry in list(folder.path.iterdir()):
                    entry.rename(out / entry.name)
            else:
                folder.path.rename(out)  # which fails if it has gained a file meanwhile
    except OSError as error:
        raise UserError(f"cannot write {out}: {error.strerror}") from None
    return exported


def _failure(paths: list[Path], options: Options, session: Session) -> tuple[Trial, Attempt]:
    """Run the check on each chosen device, and return the first failure."""
    assert options.only is not None
    case, kernel, setup, named = parse_id(options.only, load_cases(paths))
    if isinstance(case, ModelCase):
        return _node_failure(paths, options, session)
    case.kernels = [kernel]
    if not (setups := setups_for(case, setup, options)):
        raise UserError("a check beyond 2^31 elements cannot be exported; replay it with `gpudiff run --only`")
    (setup,) = setups
    found = session.devices([kernel.backend])
    patterns = options.devices or ([named] if named else [])
    if not (devices := select_devices(patterns, found)):
        remedy = session.workers.missing().get(kernel.backend) or f"choose from {', '.join(found)} with --device"
        raise UserError(f"there is no {' or '.join(patterns) or kernel.backend} device here; {remedy}")
    seen = []
    for device in devices:
        (trial,) = session.trials(case, [Task(setup, [(kernel.name, device)])], options)
        if condition := trial.scope.on(kernel, None).unmet(case.where + kernel.where):  # on an output's shape
            raise UserError(f"--only: this point does not meet `{condition.text}`", condition.place)
        check = trial.attempts[0].check
        if check.status == "fail":
            return trial, trial.attempts[0]
        word = {"pass": "passes", "weak": "is weak", "skip": "is skipped"}[check.status]
        seen.append(f"{word} on {device}" + (f" ({check.reason})" if check.reason else ""))
    raise UserError(f"there is no failure to export: with --seed {options.seed} this check {', and '.join(seen)}")


def _node_failure(paths: list[Path], options: Options, session: Session) -> tuple[Trial, Attempt]:
    """Turn a model's failing node into a small case, and return the failure of that."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        results = run(paths, replace(options, node_cases=Path(scratch, "nodes")), session=session, on_failure=diagnose)
        if all(check.status != "fail" for check in results.checks):
            raise UserError(f"there is no failure to export: with --seed {options.seed} this node does not fail")
        if not (found := next((diagnosis for diagnosis in results.diagnoses if diagnosis.node_case), None)):
            raise UserError("this failure cannot be exported, as no node fails when it runs alone")
        path = Path(str(found.node_case))
        only = f"{path.stem}/{found.kernel}/-/captured@{found.device}"
        return _failure([path], replace(options, only=only, inputs=None, devices=()), session)


def _write(folder: Folder, trial: Trial, attempt: Attempt, options: Options, driver: Driver) -> Exported:
    folder.module("gpudiff.tools.repro.script", "repro.py")
    folder.module(backend(attempt.kernel.backend).launcher.__module__)
    facts, tensors = _facts(attempt, options, driver), memory(folder, trial, attempt)
    for launch in launches(folder, trial, attempt):
        check = facts | launch | tensors
        request = check["request"]
        if request.get("mirrored"):  # the plain order is easier to follow, if it shows the bug too
            code, output = _run_script(folder, check | {"request": request | {"mirrored": False}}, driver)
            if code == BUG:
                break
        code, output = _run_script(folder, check, driver)
        if code == BUG and request.get("mirrored"):
            folder.notes.append(_MIRRORED)
        if code != CANNOT_RUN or "no device opened" in output:
            break
    exported = Exported(attempt.check, folder.kernels, code == BUG and "FAIL" in output, output, attempt.device.release)
    folder.write("README.md", report(folder, trial, attempt, options.seed, output, exported.confirmed))
    return exported


def _facts(attempt: Attempt, options: Options, driver: Driver) -> Json:
    check, device, kind = attempt.check, attempt.device, backend(attempt.kernel.backend).kind
    # An error's name tells it from those of a broken machine.
    name = r"(?<=: )\w+(?=:)" if kind == "function" else r"\b(CUDA_ERROR|INVALID|OUT_OF)_\w+"
    named = re.search(f"process died|{name}", check.message or "")
    users = {name: value for name, value in driver.environment.items() if value and value == os.environ.get(name)}
    return {
        "id": check.id,
        "reason": check.reason,
        "error": named[0] if named and (check.reason == "crash" or kind == "function") else "",
        "device": {"id": without_release(device.id), "name": device.name, "driver": device.driver},
        # Each of a runtime's devices has kernels of its own, and only a simulator can show that a race is fixed.
        "any_device": kind != "runtime" and not device.is_simulator,
        "settings": {name: value for name, value in users.items() if os.sep not in value},
        "seconds": options.seconds + options.first_launch,
        "repeats": _UNSTABLE_REPEATS if check.reason == "unstable" else 1,
    }


def _run_script(folder: Folder, check: Json, driver: Driver) -> tuple[int, str]:
    """Write check.json and run the script. Returns its exit code, and its own output without the driver's noise."""
    folder.write("check.json", readable(check) + "\n")
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONIOENCODING": "utf-8"}
    if release := driver.environment.get("PYTHONPATH"):
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [release, os.environ.get("PYTHONPATH")]))
    command = [sys.executable, str(folder.path / "repro.py")]
    done = subprocess.run(command, env=environment, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    return done.returncode, done.stdout.decode(errors="replace").replace(f"{folder.path}{os.sep}", "").strip()[-4000:]
