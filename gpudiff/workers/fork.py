"""Starting a child by forking, which saves it all its imports: a fifth of a short run. Only Linux can do it safely."""

import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Mapping

from gpudiff.text import printable

enabled = False  # the command line sets it, and the first launch clears it, as other threads are at work from then on


def is_safe() -> bool:
    """Says whether to fork. A user's module rules it out, as it may have loaded a driver or what clashes with one."""
    ours = enabled and not any(name.startswith("gpudiff_user_") for name in list(sys.modules))
    return sys.platform == "linux" and ours and threading.current_thread() is threading.main_thread()


def fork(
    main: Callable[[], None], environment: Mapping[str, str], streams: Collection[int], kept: Collection[int]
) -> tuple[int, Callable[[], int | None]]:
    """Runs `main` in a child with these standard streams. Returns its pid, and a function like `Popen.poll`."""
    if sys.platform != "linux":
        raise NotImplementedError
    else:  # noqa: RET506 - so that mypy skips it on other platforms
        caught: list[int] = []  # Python ignores a KeyboardInterrupt that lands in one of its hooks around a fork
        stops = (signal.SIGINT, signal.SIGTERM)
        handlers = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in stops}
        # No file object of ours may close a number that the child reuses, and a collection would copy shared pages.
        gc.freeze()
        try:
            if (pid := os.fork()) == 0:
                os.setsid()
                _become_child(main, environment, streams, kept)
        finally:
            for number in stops:
                signal.signal(number, handlers[number])
        for stop in caught:
            signal.raise_signal(stop)

        def poll() -> int | None:
            ended, status = os.waitpid(pid, os.WNOHANG)
            return os.waitstatus_to_exitcode(status) if ended else None

        return pid, poll


def _become_child(
    main: Callable[[], None], environment: Mapping[str, str], streams: Collection[int], kept: Collection[int]
) -> None:
    try:
        for new, old in enumerate(streams):
            os.dup2(old, new)
        # Another child's tether, left open here, would hide the parent's death.
        for descriptor in {int(name) for name in os.listdir("/proc/self/fd")} - {0, 1, 2, *kept}:  # noqa: PTH208
            os.closerange(descriptor, descriptor + 1)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
        os.environ.clear()
        os.environ.update(environment)
        main()
    except BaseException:
        print(printable(traceback.format_exc()), file=sys.stderr)
    finally:
        os._exit(1)
