"""The process that does one run of `--watch`, and the main process's end of it."""

import contextlib
import importlib
import queue
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from gpudiff import engine
from gpudiff.backends.launching import Fault
from gpudiff.errors import UserError
from gpudiff.filters import backend_of
from gpudiff.reads import VARIABLE, Reads
from gpudiff.results.model import Results
from gpudiff.tools.diagnose import diagnose
from gpudiff.workers.process import Process, Send

_PRELOADED = ("gpudiff", "onnx", "torch")  # packages that are slow to import
_PYTHON, _POCL, _IMPORT_SECONDS = "python:local", "opencl:pocl", 120
_WAKING_CASE = "{op: exp, inputs: {x: {shape: [1]}}, outputs: {y: {}}, kernels: [{source: k.cl, threads: [1]}]}"


class Request(NamedTuple):
    paths: Sequence[Path]
    options: engine.Options


class Order(NamedTuple):
    previews: list[Request]  # small runs, for an early verdict
    whole: Request


class Loaded(NamedTuple):
    """What a run needed, and the next should have ready."""

    backends: set[str]
    modules: Sequence[str] = ()
    kernel_modules: Sequence[str] = ()  # in the worker for Python kernels


class ChecksDone(NamedTuple):
    done: int
    total: int


class Preview(NamedTuple):
    results: Results


Message = Loaded | ChecksDone | Preview | Results | Exception  # either of the last two ends the run


class Runner:
    """A process that loads what it is told to, and then carries out one order."""

    def __init__(self, options: engine.Options) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="gpudiff-", ignore_cleanup_errors=True)
        self.reads = Reads(Path(self._folder.name))
        self._process = Process(__name__, {VARIABLE: self._folder.name}, ())
        self._outbox: queue.SimpleQueue[Loaded | Order | None] = queue.SimpleQueue()
        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._process.send((options, self._folder.name))
        self.has_libraries = False
        for target in (self._send_requests, self._receive_messages):
            threading.Thread(target=target, daemon=True).start()

    def _send_requests(self) -> None:
        for request in iter(self._outbox.get, None):
            self._process.send(request)

    def _receive_messages(self) -> None:
        try:
            while True:
                self._inbox.put(self._process.receive())
        except Exception as error:
            self._inbox.put(error)

    def load(self, loaded: Loaded) -> None:
        self.has_libraries |= bool(loaded.modules)
        self._outbox.put(loaded)

    def start(self, order: Order) -> None:
        self._outbox.put(order)

    def messages(self) -> Iterator[Message]:
        """Yields those that have arrived."""
        while not self._inbox.empty():
            yield self._inbox.get()

    @property
    def is_fresh(self) -> bool:
        """Whether it is alive, and holds no library that has been rebuilt since."""
        return self._process.exit_code(0) is None and not self.reads.changed()

    def close(self) -> None:
        self._outbox.put(None)
        self._process.close()
        self._folder.cleanup()


def main(requests: Iterator[Any], send: Send) -> None:
    options, tempfile.tempdir = next(requests)  # so that a kill leaves no model's tensors behind
    with engine.Session(options) as session:
        while isinstance(request := next(requests), Loaded):
            _load(session, request)
        importlib.invalidate_caches()
        for paths, options in request.previews:
            with contextlib.suppress(UserError):  # the whole run will report it, unless it comes of the narrowing
                send(Preview(results := engine.run(paths, options, session=session)))
                send(_loaded(session, results))
        paths, options = request.whole
        results = engine.run(paths, options, lambda *counts: send(ChecksDone(*counts)), session, diagnose)
        send(_loaded(session, results))
        send(results)


def _loaded(session: engine.Session, results: Results) -> Loaded:
    backends = {backend_of(device.id) for device in results.devices}
    return Loaded(backends, _imported(), _in_python_worker(session, _imported) or ())


def _load(session: engine.Session, loaded: Loaded) -> None:
    was_open = _POCL in session.workers.supervisors
    if _POCL in session.devices(loaded.backends, session.options.devices) and not was_open:
        _wake_pocl(session)
    with ThreadPoolExecutor() as threads:
        threads.submit(_in_python_worker, session, partial(_import, loaded.kernel_modules))
        _import(loaded.modules)


def _wake_pocl(session: engine.Session) -> None:
    """Has PoCL compile a kernel that is in no cache. Its first in a process takes a second longer than the rest."""
    folder = Path(tempfile.mkdtemp())
    body = f"y[0] = exp(x[0]) + {time.time_ns()}e-30f;"
    (folder / "k.cl").write_text(f"kernel void k(global const float *x, global float *y) {{ {body} }}")
    (case := folder / "warm-up.yaml").write_text(_WAKING_CASE)
    engine.run([case], engine.Options(only=f"warm-up/k/-/normal@{_POCL}"), session=session)


def _in_python_worker(session: engine.Session, function: Any) -> Any:
    with contextlib.suppress(KeyError, Fault):
        return session.workers.supervisors[_PYTHON].call(function, _IMPORT_SECONDS)


def _imported(device: object = None) -> list[str]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] in _PRELOADED]
    return sorted(names, key=lambda name: name.count("."))  # a package knows the order for its modules


def _import(modules: Iterable[str], device: object = None) -> None:
    for name in modules:
        with contextlib.suppress(ImportError):  # a library may have made it up
            importlib.import_module(name)
