"""The main process's hold on a device. It outlives the device's worker, and decides whom a death is to blame on."""

import signal
import threading
from collections import Counter, deque
from collections.abc import Collection

from gpudiff.backends.base import REFUSED, Driver
from gpudiff.backends.worker import Outcome
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.launch import Launch
from gpudiff.process import Died, Worker

# Some drivers compile at a program's first launch, and that is not a hang.
FIRST_LAUNCH_SECONDS = 15
# We give up on a kernel after this many deaths if it has never finished a launch, and if it has.
GIVE_UP = {"timeout": (3, 10), "crash": (10, 100)}
_ATTEMPTS = 8


class Closed(Exception):
    """The run has been stopped."""


class Handle:
    info: DeviceInfo

    def __init__(self, backend: str, driver: Driver, index: int, descriptors: Collection[int]) -> None:
        self.backend, self.driver, self.index, self.descriptors = backend, driver, index, descriptors
        self.siblings = 0  # the devices of this driver
        self.first_launch_seconds: float = FIRST_LAUNCH_SECONDS
        self.give_up = GIVE_UP
        self._worker: Worker | None = None
        self._closed = self._careful = False
        self._busy, self._starting = threading.Lock(), threading.Lock()
        self._launched: set[str] = set()
        self._tally: Counter[tuple[str, str]] = Counter()
        self._start()

    def _start(self) -> Worker:
        with self._starting:
            if self._closed:
                raise Closed
            self._worker = Worker("gpudiff.backends.worker", self.driver.environment, self.descriptors)
        self._worker.send((self.backend, self.index))
        return self._worker

    def open(self) -> DeviceInfo | str:
        """Waits for the device. Text says why there is none, and is empty if none was listed."""
        for _ in range(_ATTEMPTS):
            worker = self._worker or self._start()
            try:
                self.siblings = worker.receive()
                answer: DeviceInfo | str = worker.receive()
                worker.log = b""
                if isinstance(answer, str):
                    self._stop()
                return answer
            except Died as death:
                self._stop()
                if death.code != -signal.SIGKILL:
                    return f"its driver died: {death}"
        return "its process keeps being killed"

    def run(self, arenas: tuple[int, int], launches: list[Launch], timeout: float) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        pending = deque(enumerate(launches))
        deaths: Counter[int] = Counter()
        suspect: int | None = None  # the launch that was first in line when the worker died of itself
        with self._busy:
            while pending:
                for i, launch in pending:
                    if reason := self._given_up(launch.kernel):
                        outcomes[i] = Outcome("skip", reason)
                pending = deque(item for item in pending if item[0] not in outcomes)
                if pending and self._worker is None and isinstance(problem := self.open(), str):
                    outcomes |= {i: Outcome("skip", f"the device did not come back: {problem}") for i, _ in pending}
                    if suspect == pending[0][0]:  # it cannot be tried again, and must not get off with a skip
                        outcomes[pending[0][0]] = Outcome("crash", f"the device died, and did not come back: {problem}")
                    break
                if pending and (death := self._attempt(arenas, pending, timeout, outcomes)):
                    suspect = None if _from_outside(death) else pending[0][0]
                    if self.info.lookahead and not self._careful:  # any launch that was under way may be to blame
                        self._careful = True
                        continue
                    i, launch = pending[0]
                    deaths[i] += 1
                    if verdict := self._blame(launch, death, deaths[i], timeout):
                        self._tally[launch.kernel, verdict.status] += 1
                        outcomes[pending.popleft()[0]] = verdict
        return [outcomes[i] for i in range(len(launches))]

    def _attempt(
        self, arenas: tuple[int, int], pending: deque[tuple[int, Launch]], timeout: float, outcomes: dict[int, Outcome]
    ) -> Died | Outcome | None:
        """Runs launches until one takes the worker with it. That one stays at the front."""
        worker = self._worker
        assert worker is not None
        allowances = [
            0 if self._launched.issuperset(_keys(launch)) else self.first_launch_seconds for _, launch in pending
        ]
        worker.log, lookahead = b"", 0 if self._careful else self.info.lookahead
        timed = [(launch, timeout + extra) for (_, launch), extra in zip(pending, allowances, strict=True)]
        worker.send((arenas, timed, lookahead))
        while pending:
            launch = pending[0][1]
            try:
                outcome = worker.receive()
            except Died as death:
                self._stop()
                if death.code == -signal.SIGALRM:
                    self._launched.update(_keys(launch))
                return death
            if isinstance(outcome, Exception):
                self._stop()
                raise outcome
            if outcome.status == "crash":
                self._stop()
                return Outcome("crash", outcome.message)
            self._launched.update(_keys(launch))
            self._tally[launch.kernel, "finished"] += 1
            outcomes[pending.popleft()[0]] = outcome
        return None

    def _blame(self, launch: Launch, death: Died | Outcome, deaths: int, timeout: float) -> Outcome | None:
        """None asks for another try. An earlier launch, or another program, may have caused the death."""
        if self._closed:
            raise Closed
        if isinstance(death, Died) and death.code == REFUSED:
            return Outcome("skip", str(death).splitlines()[-1])
        if isinstance(death, Died) and death.code == -signal.SIGALRM:
            simulated = self.info.max_elements is not None  # slow enough that this says nothing of the kernel
            return Outcome("skip" if simulated else "timeout", f"no answer in {timeout:g} s")
        from_outside = _from_outside(death)
        if deaths < (_ATTEMPTS if from_outside else 1 if self._tally[launch.kernel, "crash"] else 2):
            return None
        if from_outside:
            return Outcome("skip", "its process keeps being killed, perhaps for want of memory")
        return death if isinstance(death, Outcome) else Outcome("crash", f"the driver's process died: {death}")

    def _given_up(self, kernel: str) -> str | None:
        for reason, limits in self.give_up.items():
            if self._tally[kernel, reason] >= (limit := limits[bool(self._tally[kernel, "finished"])]):
                return f"not tried after {limit} {'timeouts' if reason == 'timeout' else 'crashes'}"
        return None

    def forget(self) -> None:
        """Give every kernel a new chance."""
        self._tally.clear()

    def _stop(self) -> None:
        if self._worker is not None:
            self._worker.close()
        self._worker = None

    def kill(self) -> None:
        with self._starting:
            self._closed = True
            if worker := self._worker:
                worker.kill()

    def close(self) -> None:
        self.kill()
        with self._busy:
            self._stop()


def _from_outside(death: Died | Outcome) -> bool:
    return isinstance(death, Died) and death.code in (-signal.SIGKILL, -signal.SIGTERM)


def _keys(launch: Launch) -> list[str]:
    # A runtime may compile for any new shape.
    return [dispatch.program.key for dispatch in launch.dispatches] or [repr(launch.node)]
