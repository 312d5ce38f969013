"""Worker processes: started fresh, spoken to in pickles, killable, and gone when their parent is."""

import contextlib
import importlib
import os
import pickle
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Collection, Mapping
from typing import IO, Any

_BOOT = "import sys; sys.path[:] = sys.argv[2:]; from gpudiff.process import serve; serve(sys.argv[1])"
_LOG_BYTES = 2000
# BLAS threads fight a software driver, and our own jobs, for the cores.
ONE_BLAS_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")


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
        self.process = subprocess.Popen(
            [sys.executable, "-c", _BOOT, module, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={name: value for name, value in merged.items() if value is not None},
            pass_fds=descriptors,
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        assert self.process.stdout and self.process.stdin
        super().__init__(self.process.stdout, self.process.stdin)
        self.log = b""
        self._drain = threading.Thread(target=self._keep_log, daemon=True)
        self._drain.start()

    def _keep_log(self) -> None:
        assert self.process.stderr
        with self.process.stderr as stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                self.log = (self.log + chunk)[-_LOG_BYTES:]

    def send(self, message: Any) -> None:
        with contextlib.suppress(OSError, ValueError):  # `receive` will tell
            super().send(message)

    def receive(self) -> Any:
        try:
            return super().receive()
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(1)  # for its own exit code
            self.kill()
            self._drain.join(1)
            raise Died(self.process.wait(), self.log.decode(errors="replace")) from None

    def kill(self) -> None:
        """With whatever it started, such as a linker."""
        with contextlib.suppress(OSError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        for stream in (self.writer, self.reader):
            with contextlib.suppress(OSError):
                stream.close()


def serve(module: str) -> None:
    # Drivers and kernels print, so the channel moves off the standard streams.
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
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
