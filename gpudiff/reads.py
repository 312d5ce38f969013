"""Which files a run reads, in whichever of its processes. `--watch` watches just those.

An audit hook sees every file that Python opens: a case, a header, a model's weights, a module, a kernel's own table.
Each process lists them in a log, which outlives its crash.
"""

import contextlib
import json
import os
import stat
import sys
from collections.abc import Collection
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

VARIABLE = "GPUDIFF_READS"  # the folder for the logs
Stamp = list[int] | None  # differs once a file has changed; None where there is no such file

_OURS = (Path(os.__file__).parent, Path(__file__).parent, Path("/proc"), Path("/sys"))
_INSTALLED = {"site-packages", "dist-packages"}
# Other events, with the place of their path and whether they make it. `import` names only an extension module's file.
_EVENTS = {"ctypes.dlopen": (0, False), "import": (1, False), "os.rename": (1, True), "tempfile.mkdtemp": (0, True)}
_COARSEST_TIME = 2  # seconds, as in FAT


def stamp_of(path: Path) -> Stamp:
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return [found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns] if stat.S_ISREG(found.st_mode) else None


def log_reads() -> None:
    """Logs the files that this process reads and makes from now on, if its parent has asked for that."""
    if VARIABLE not in os.environ:
        return
    log = Path(os.environ[VARIABLE], f"{os.getpid()}.log").open("a", buffering=1)  # noqa: SIM115

    def note(name: Any, made: bool) -> None:
        if not isinstance(name, str | bytes | os.PathLike):
            return
        path = Path(os.fsdecode(name)).absolute()
        if _INSTALLED.intersection(path.parts) or any(map(path.is_relative_to, _OURS)):
            return
        if path.suffix == ".pyc" and not made:
            path = _source_behind(path)
        log.write(json.dumps([str(path), made, stamp_of(path)]) + "\n")

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            note(arguments[0], made=bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))
        elif event in _EVENTS:
            position, made = _EVENTS[event]
            note(arguments[position], made)

    sys.addaudithook(hook)


def _source_behind(bytecode: Path) -> Path:
    """Returns the source of a .pyc file. Raises OSError where that may be newer, so that Python compiles it again.

    Python itself compares only sizes and whole seconds, and so misses a quick change of `+` to `-`.
    """
    with contextlib.suppress(ValueError):
        source = Path(source_from_cache(str(bytecode)))
        if bytecode.stat().st_mtime < max(source.stat().st_mtime, source.stat().st_ctime) + _COARSEST_TIME:
            raise OSError(f"{bytecode} may be stale")
        return source
    return bytecode


class Reads:
    """The files that the logs in one folder list, but for those that the run made, such as a compiler's cache."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._positions: dict[Path, int] = {}
        self._made: set[Path] = set()
        self.stamps: dict[Path, Stamp] = {}  # as each file was when it was first read

    def add(self, files: Collection[Path]) -> None:
        """Counts these files as read now."""
        self.stamps = {file: stamp_of(file) for file in files} | self.stamps

    def made(self, file: Path) -> bool:
        return not self._made.isdisjoint([file, *file.parents])

    def changed(self) -> set[Path]:
        self._update()
        changed = {file for file, stamp in self.stamps.items() if stamp_of(file) != stamp}
        self._update()  # the run may have written one of them just now
        return changed & self.stamps.keys()

    def _update(self) -> None:
        for log in self._folder.glob("*.log"):
            with log.open("rb") as stream:
                start = stream.seek(self._positions.get(log, 0))
                whole_lines, end, _ = stream.read().rpartition(b"\n")
            self._positions[log] = start + len(whole_lines + end)
            for name, made, stamp in map(json.loads, whole_lines.splitlines()):
                file = Path(name)
                if made:
                    self._made.add(file)
                    self.stamps.pop(file, None)
                elif not self.made(file):
                    self.stamps.setdefault(file, stamp)
