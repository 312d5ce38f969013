"""Watching the files that a run reads, and starting it again when one of them changes."""

import contextlib
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import watchfiles

from gpudiff.case.data import BACKEND_BY_SUFFIX
from gpudiff.case.find import SUFFIXES
from gpudiff.errors import UserError
from gpudiff.results.model import Results
from gpudiff.tools.watch.previews import previews
from gpudiff.tools.watch.runner import Loaded, Message, Order, Request, Runner

_QUIET_MS = 25  # between an editor's steps in saving, and between looks at the run
_LONGEST_SAVE_MS = 300
_SOURCES = {*SUFFIXES, *BACKEND_BY_SUFFIX, ".h", ".hpp", ".cuh", ".inc", ".onnx"}


class Started(NamedTuple):
    changed: set[Path]


class Watcher:
    def __init__(self, request: Request, last: Results | None) -> None:
        """`last` are the results of an earlier command, whose failures are tried first."""
        self._request, self._last = request, last
        self._searched = [path.resolve() for path in request.paths if path.is_dir()]
        self._runner = Runner(request.options)
        self._spare: Runner | None = None
        self._loaded: Loaded | None = None
        self._is_running, self._lacks_file = True, False

    def events(self) -> Iterator[Started | Message]:
        """Yields the start of each run, and what it says. Nothing comes of a run once one of its files has changed."""
        yield Started(set())
        self._order(())
        for touched in self._ticks():
            messages = list(self._runner.messages()) if self._is_running else []
            if changed := self._changed(touched):
                yield Started(changed)
                self._restart(changed)
                continue
            for message in messages:
                self._note(message)
                yield message
                if not self._is_running:
                    break

    def _ticks(self) -> Iterator[set[Path]]:
        """Yields the paths that the system reports: often during a run, and at once for each new set of folders."""
        folders, files = self._folders(), 0
        events = _events_in(folders)
        while True:
            touched = next(events, folders)
            is_news, files = touched or files != len(self._runner.reads.stamps), len(self._runner.reads.stamps)
            if is_news and (touched & folders or self._folders() - folders):
                old, events = events, _events_in(folders := self._folders())
                touched = touched | next(events, set()) | next(old, set())  # they overlap, so that no event is lost
            if is_news or self._is_running:
                yield touched

    def _folders(self) -> set[Path]:
        """Returns the folder of each file and of its link's target, or else the nearest one above that is there."""
        files = [own for file in self._runner.reads.stamps for own in (file, Path(os.path.realpath(file)))]
        wanted = {Path.cwd(), *self._searched, *(file.parent for file in files)}
        return {next(each for each in (folder, *folder.parents) if _is_listable(each)).resolve() for folder in wanted}

    def _changed(self, touched: set[Path]) -> set[Path]:
        reads = self._runner.reads
        return reads.changed() | {file for file in touched if file.is_file() and self._matters(file)}

    def _matters(self, file: Path) -> bool:
        """Says whether a file is a source that was read, a new case, or perhaps what the last run could not find."""
        if not _is_source(file) or self._runner.reads.made(file):
            return False
        if file in self._runner.reads.stamps:  # a file system's times may be too coarse to show the change
            return True
        if file.suffix.lower() in SUFFIXES:
            return any(map(file.is_relative_to, self._searched))
        return self._lacks_file

    def _restart(self, changed: set[Path]) -> None:
        old, spare, self._spare = self._runner, self._spare, None
        if spare and (not spare.is_fresh or (spare.has_libraries and self._sets_environment())):
            spare.close()
            spare = None
        self._runner = spare or self._warmed(Runner(self._request.options))
        # This run may end before it comes to them. Other files may be its own to build, as a library is.
        self._runner.reads.add(list(filter(_is_source, old.reads.stamps)))
        old.close()
        self._is_running, self._lacks_file = True, False
        self._order(changed)

    def _order(self, changed: Collection[Path]) -> None:
        first = list(previews(self._last, self._request, changed)) if self._last else []
        self._runner.start(Order(first, self._request))

    def _warmed(self, runner: Runner) -> Runner:
        if self._loaded:
            runner.load(Loaded(self._loaded.backends) if self._sets_environment() else self._loaded)
        return runner

    def _sets_environment(self) -> bool:
        """Says whether a module may set a variable that a library reads as it loads, such as TRITON_INTERPRET."""
        for file in self._runner.reads.stamps:
            with contextlib.suppress(OSError):
                if file.suffix == ".py" and b"environ" in file.read_bytes():
                    return True
        return False

    def _note(self, message: Message) -> None:
        if isinstance(message, Loaded):
            self._loaded = message
            if self._spare:
                self._warmed(self._spare)
        elif isinstance(message, Results):
            self._is_running, self._lacks_file = False, any(check.reason == "compile" for check in message.checks)
            if not (self._lacks_file and self._last):  # a typing slip should not make it forget what really fails
                self._last = message
        elif isinstance(message, Exception):
            self._is_running, self._lacks_file = False, True
        # No sooner, as it would slow the first verdict.
        self._spare = self._spare or self._warmed(Runner(self._request.options))

    def close(self) -> None:
        for runner in filter(None, (self._runner, self._spare)):
            runner.close()


def _events_in(folders: Collection[Path]) -> Iterator[set[Path]]:
    """Yields the paths that were touched, or none after each quiet step. An editor may save by renaming a file."""
    try:
        for changes in watchfiles.watch(
            *folders,
            watch_filter=None,
            recursive=False,
            step=_QUIET_MS,
            debounce=_LONGEST_SAVE_MS,
            rust_timeout=_QUIET_MS,
            yield_on_timeout=True,
        ):
            yield {Path(name) for _, name in changes}
    except FileNotFoundError:  # a folder has just gone
        return
    except OSError as error:
        raise UserError(f"cannot watch for saves: {error}; set WATCHFILES_FORCE_POLLING=1") from None


def _is_source(file: Path) -> bool:
    return file.suffix.lower() in _SOURCES and not file.name.startswith(".")


def _is_listable(folder: Path) -> bool:
    return os.access(folder, os.R_OK | os.X_OK) and folder.is_dir()
