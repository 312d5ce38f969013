"""Backends run launches on devices. Each is a folder here, named as its devices' ids start, with three modules:

    __init__.py     `BACKEND`, its description. This imports neither numpy nor a driver
    translate.py    turns gpudiff's programs and launches into plain data; see `base.Translator`
    launcher.py     `Launcher`, which finds devices and runs that data on them; see `launching.BaseLauncher`

A runtime that takes whole ONNX models also has `models.py`, with `run_model`; see `model_run.py`.
A launcher is standalone: `gpudiff repro` copies it into an exported folder, with the modules that it imports.
"""

import importlib
import pkgutil
from functools import cache

from gpudiff.backends.description import Backend
from gpudiff.backends.launching import Driver, has_module, round_up

__all__ = [
    "BY_LANGUAGE",
    "MODEL_RUNTIMES",
    "NAMES",
    "RUNTIMES",
    "Backend",
    "Driver",
    "backend",
    "has_module",
    "round_up",
]


@cache
def backend(name: str) -> Backend:
    found: Backend = importlib.import_module(f"{__name__}.{name}").BACKEND
    return found


NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)
RUNTIMES = tuple(name for name in NAMES if backend(name).kind == "runtime")
MODEL_RUNTIMES = tuple(name for name in RUNTIMES if backend(name).runs_models)
BY_LANGUAGE = {backend(name).language: name for name in NAMES if name not in RUNTIMES}
