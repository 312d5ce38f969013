"""Reading the user's files and writing ours."""

import os
import shutil
import sys
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from gpudiff.errors import Place, UserError, suggest

MAX_TEXT_BYTES = 4 << 20


def read_text(path: Path, named_at: Place | None = None, limit: int = MAX_TEXT_BYTES) -> str:
    """Read a case or kernel file. `named_at` is the line that asked for it."""
    try:
        with path.open(encoding="utf-8-sig") as file:  # first, so that --watch learns of a missing file
            if os.fstat(file.fileno()).st_size > limit:
                raise UserError(f"{path} is over the limit of {limit >> 10:,} KiB", named_at)
            return file.read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError("this is not UTF-8 text; save the file as UTF-8", Place(str(path), line)) from None
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {path}: {getattr(error, 'strerror', error)}", named_at) from None


def load_function(path: Path, name: str, named_at: Place | None = None) -> Callable[..., Any]:
    """Run a user's Python file, and return the function of this name."""
    names = vars(_run_module(str(path), read_text(path, named_at)))
    function: Callable[..., Any] | None = names.get(name)
    if not callable(function):
        known = (key for key, value in names.items() if callable(value))
        raise UserError(f"{path} has no function '{name}'{suggest(name, known)}", named_at)
    return function


@cache
def _run_module(file: str, text: str) -> ModuleType:
    # workers/fork.py looks for this prefix: the file may load a driver, after which a fork is unsafe.
    module = ModuleType(f"gpudiff_user_{abs(hash((file, text)))}")
    module.__file__ = file
    sys.modules[module.__name__] = module
    sys.path.append(str(Path(file).resolve().parent))  # so that it can import its neighbours
    try:
        exec(compile(text, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise UserError(f"{type(error).__name__}: {error}", raised_at(error, file)) from None
    return module


def raised_at(error: BaseException, file: str) -> Place:
    """The last line of a user's Python file that an exception passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return Place(file, (lines[-1] if lines else getattr(error, "lineno", 0)) or 0)


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make the folder {path}: {error.strerror}") from None


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file so that readers see the old one or the new one, even after a kill or a full disk.

    A symbolic link is followed, and the file keeps its permissions.
    """
    make_folder(path.parent)
    target = Path(os.path.realpath(path))
    if os.path.lexists(target) and not target.is_file():
        raise UserError(f"cannot write {path}: it is not a regular file")
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        try:
            draft.write_bytes(data)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
