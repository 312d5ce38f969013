"""Worker processes: spoken to in pickles, killable, and gone when their parent is."""

import contextlib
import ctypes
import gc
import importlib
import os
import pickle
import select
import signal
import sys
import threading
import time
import traceback
from collections.abc import Collection, Mapping
from typing import IO, Any

_BOOT = "import sys; sys.path[:] = sys.argv[2:]; from gpudiff.process import serve; serve(sys.argv[1])"
_LOG_BYTES = 2000
# BLAS threads fight a software driver, and our own jobs, for the cores.
ONE_BLAS_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's malloc.h
_may_fork = False


class Died(Exception):
    def __init__(self, code: int, log: str) -> None:
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        super().__init__(f"{cause}\n{log}".strip())
        self.code = code


class Channel:
    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self.reader, self.writer = reader, writer

    def send(self, message: Any) -> None:
        self.writer.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
        self.writer.flush()

    def receive(self) -> Any:
        return pickle.load(self.reader)


class Worker(Channel):
    """Runs `main(channel)` of a module. Its output is kept only to explain its death."""

    def __init__(self, module: str, environment: Mapping[str, str | None], descriptors: Collection[int]) -> None:
        merged = {**os.environ, **ONE_BLAS_THREAD, **environment}
        (stdin, requests), (answers, stdout), (log, stderr) = os.pipe(), os.pipe(), os.pipe()
        start = _fork if _may_fork and threading.current_thread() is threading.main_thread() else _spawn
        self.pid = start(
            module, {k: v for k, v in merged.items() if v is not None}, (stdin, stdout, stderr), descriptors
        )
        for descriptor in (stdin, stdout, stderr):
            os.close(descriptor)
        super().__init__(os.fdopen(answers, "rb"), os.fdopen(requests, "wb"))
        self.log = b""
        self.code: int | None = None
        self._drain = threading.Thread(target=self._watch, args=(log,), daemon=True)
        self._drain.start()

    def _watch(self, log: int) -> None:
        with os.fdopen(log, "rb") as stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                self.log = (self.log + chunk)[-_LOG_BYTES:]

    def send(self, message: Any) -> None:
        with contextlib.suppress(OSError, ValueError):  # `receive` will tell
            super().send(message)

    def receive(self) -> Any:
        try:
            return super().receive()
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.reap(1)  # for its own exit code
            self.kill()
            self._drain.join(1)
            raise Died(self.reap(60), self.log.decode(errors="replace")) from None

    def reap(self, seconds: float) -> int:
        """A process that is stuck inside the operating system's driver must not hold us up."""
        deadline = time.monotonic() + seconds
        while self.code is None and time.monotonic() < deadline:
            with contextlib.suppress(ChildProcessError):  # another thread has just done this
                pid, status = os.waitpid(self.pid, os.WNOHANG)
                if pid:
                    self.code = os.waitstatus_to_exitcode(status)
                    break
            time.sleep(0.001)
        return -signal.SIGKILL if self.code is None else self.code

    def kill(self) -> None:
        """With whatever it started, such as a linker."""
        for kill in (os.killpg, os.kill) if self.code is None else (os.killpg,):  # it may not have its group yet
            with contextlib.suppress(OSError):
                kill(self.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self.reap(1)
        for stream in (self.writer, self.reader):
            with contextlib.suppress(OSError):
                stream.close()


def keep_memory() -> None:
    """By default the allocator gives each freed array's pages back, and the next array faults them in again."""
    gc.set_threshold(20_000)
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)


def allow_forks(allowed: bool) -> None:
    """A fork saves a worker all its imports. It is safe while this process has run no code but ours, and is idle."""
    global _may_fork
    _may_fork = allowed and sys.platform == "linux"


def _spawn(module: str, environment: dict[str, str], streams: tuple[int, ...], kept: Collection[int]) -> int:
    moves = [
        (os.POSIX_SPAWN_DUP2, old, new) for old, new in (*zip(streams, range(3), strict=True), *((d, d) for d in kept))
    ]
    command = [sys.executable, "-c", _BOOT, module, *sys.path]
    return os.posix_spawn(sys.executable, command, environment, file_actions=moves)


def _fork(module: str, environment: dict[str, str], streams: tuple[int, ...], kept: Collection[int]) -> int:
    caught: list[int] = []  # Python ignores a KeyboardInterrupt that lands in one of its hooks around a fork
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in stops}
    pid = -1
    try:
        pid = os.fork()
    finally:
        for number in stops if pid else ():
            signal.signal(number, handlers[number])
    if pid:
        for stop in caught:
            signal.raise_signal(stop)
        return pid
    try:
        for new, old in enumerate(streams):
            os.dup2(old, new)
        # Another worker's pipe, left open here, would hide its parent's death from it.
        for descriptor in {int(name) for name in os.listdir("/proc/self/fd")} - {0, 1, 2, *kept}:  # noqa: PTH208
            os.closerange(descriptor, descriptor + 1)
        gc.freeze()  # so that no file object of the parent's closes a number that is now ours
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
        os.environ.clear()
        os.environ.update(environment)
        serve(module)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def serve(module: str) -> None:
    os.setsid()  # Ctrl-C is for the parent to handle
    # Drivers and kernels print, so the channel moves off the standard streams.
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for number in (signal.SIGALRM, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    keep_memory()
    threading.Thread(target=_exit_with_parent, args=(channel.reader.fileno(),), daemon=True).start()
    with contextlib.suppress(EOFError):
        importlib.import_module(module).main(channel)
    os._exit(0)


def _exit_with_parent(descriptor: int) -> None:
    hangup = select.poll()
    hangup.register(descriptor, select.POLLHUP)
    hangup.poll()
    os.killpg(0, signal.SIGKILL)


def die_after(seconds: float) -> None:
    """The operating system ends this process then, even inside a driver. 0 calls that off."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
