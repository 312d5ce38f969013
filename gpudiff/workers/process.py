"""Child processes that exchange pickles with their parent, can be timed out, and end when their parent does."""

import contextlib
import importlib
import math
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import IO, Any, Literal

from gpudiff.errors import UserError
from gpudiff.reads import log_reads
from gpudiff.workers import fork, system
from gpudiff.workers.tuning import ONE_BLAS_THREAD, keep_memory

# Every wait is made of steps of this many seconds, and a timeout counts steps. So a pause of the machine, however
# long, uses up only one. It also lets Ctrl-C through on Windows, which does not interrupt a wait.
STEP = 0.1
_BOOT = "import sys; sys.path[:] = sys.argv[2:]; from gpudiff.workers.process import serve; serve(sys.argv[1])"
_LOG_BYTES = 2000

Send = Callable[[Any], None]


class Died(Exception):
    """The child has ended, with this exit code; or, where that is None, it has stopped answering."""

    def __init__(self, message: str, code: int | None) -> None:
        super().__init__(message.strip())
        self.code = code

    @property
    def cause(self) -> Literal["crash", "timeout", "killed"]:
        return "timeout" if self.code is None else "killed" if system.killed_from_outside(self.code) else "crash"


class Process:
    """A child that runs `main(requests, send)` of a module. Its output is kept only to explain its death."""

    def __init__(self, module: str, environment: Mapping[str, str | None], handles: Collection[int]) -> None:
        """None in `environment` unsets a variable. A PYTHONPATH there comes before this process's own packages."""
        merged = {k: v for k, v in {**os.environ, **ONE_BLAS_THREAD, **environment}.items() if v is not None}
        packages = [folder for folder in (environment.get("PYTHONPATH") or "").split(os.pathsep) if folder]
        (stdin, requests), (answers, stdout), (log, stderr) = os.pipe(), os.pipe(), os.pipe()
        if fork.is_safe() and not packages:
            pid, self._poll = fork.fork(partial(serve, module), merged, (stdin, stdout, stderr), handles)
        else:
            command = [sys.executable, "-c", _BOOT, module, *packages, *sys.path]
            options = system.isolation(handles)
            child = subprocess.Popen(command, env=merged, stdin=stdin, stdout=stdout, stderr=stderr, **options)
            pid, self._poll = child.pid, child.poll
        for descriptor in (stdin, stdout, stderr):
            os.close(descriptor)
        self._kill: Callable[[], None] | None = system.tether(pid)
        self._code: int | None = None
        self._lock = threading.Lock()
        self._requests = os.fdopen(requests, "wb")
        self._answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._log = b""
        self._logger = threading.Thread(target=self._read_log, args=(log,), daemon=True)
        self._logger.start()
        threading.Thread(target=self._read_answers, args=(answers,), daemon=True).start()

    def _read_log(self, descriptor: int) -> None:
        while chunk := os.read(descriptor, 1 << 16):
            self._log = (self._log + chunk)[-_LOG_BYTES:]
        os.close(descriptor)

    def _read_answers(self, descriptor: int) -> None:
        with os.fdopen(descriptor, "rb") as stream:
            for message in _messages(stream):
                self._answers.put(message)
        self._answers.put(b"")
        self.exit_code(10)  # so that it does not stay a zombie

    def send(self, request: Any) -> None:
        self._log, message = b"", pickle.dumps(request, pickle.HIGHEST_PROTOCOL)
        with contextlib.suppress(OSError, ValueError):  # the child is gone, as `receive` will tell
            _write(self._requests, message)

    def receive(self, seconds: float = math.inf) -> Any:
        """Returns the child's next answer, or raises the exception that it sent. Raises Died if none comes."""
        waited = 0.0
        while waited < seconds:
            try:
                message = self._answers.get(timeout=STEP)
            except queue.Empty:
                waited += STEP
                if self.exit_code(0) is not None:
                    self.close()  # something that the child started still holds the pipe
                continue
            if not message:
                raise self._death()
            if isinstance(answer := pickle.loads(message), Exception):
                raise answer
            return answer
        raise Died(f"no answer in {seconds:g} s", None)

    def _death(self) -> Died:
        self._answers.put(b"")  # for the next to ask
        code = self.exit_code(1)
        self.close()
        self._logger.join(1)
        cause = "it closed its pipe" if code is None else system.cause_of_exit(code)
        return Died(f"{cause}\n{self._log.decode(errors='replace')}", code or 0)

    def exit_code(self, seconds: float) -> int | None:
        """Waits for the child to end, but only so long: it can be stuck inside the operating system's driver."""
        deadline = time.monotonic() + seconds
        while True:
            with self._lock:
                self._code = self._poll() if self._code is None else self._code
            if self._code is not None or time.monotonic() >= deadline:
                return self._code
            time.sleep(0.001)

    def close(self) -> None:
        """Kills the child and whatever it started, such as a linker. Any thread may call it, and it does not wait."""
        with self._lock:
            kill, self._kill = self._kill, None
            if kill:
                kill()
        with contextlib.suppress(OSError):
            self._requests.close()


def _write(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(8) + message)
    stream.flush()


def _messages(stream: IO[bytes]) -> Iterator[bytes]:
    while (length := int.from_bytes(stream.read(8))) and len(message := stream.read(length)) == length:
        yield message


def serve(module: str) -> None:
    """Sets up a child, and runs the module's `main` in it."""
    system.crash_quietly()
    keep_memory()
    log_reads()
    # Drivers and kernels print, so the messages move off the standard streams.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def send(answer: Any) -> None:
        _write(answers, pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))

    try:
        importlib.import_module(module).main(map(pickle.loads, _messages(requests)), send)
    except UserError as error:
        send(error)
    except Exception:
        send(RuntimeError(f"in a process that ran {module}:\n{traceback.format_exc()}"))
    os._exit(0)
