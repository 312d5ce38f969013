"""Finding the devices of each backend, and keeping them open."""

from collections.abc import Collection

from gpudiff.backends import NAMES, Driver, backend
from gpudiff.backends.description import Release
from gpudiff.filters import backend_of
from gpudiff.workers.arena import Arena
from gpudiff.workers.protocol import Open
from gpudiff.workers.supervisor import Supervisor
from gpudiff.workers.worker import Worker

_JOBS_PER_WORKER = 4


def named_backends(patterns: Collection[str]) -> list[str]:
    """Returns the backends that the patterns start with, if every pattern starts with one."""
    named = {backend_of(pattern.lower()) if ":" in pattern else None for pattern in patterns}
    return [name for name in NAMES if name in named] if named <= set(NAMES) else []


class Devices:
    """The open devices, each with its supervisor, and the arenas that their workers inherit."""

    def __init__(self, effort: str, jobs: int = 0, releases: Collection[str] = ()) -> None:
        """Each job gets two pairs of arenas. `releases` are those of `--with`, which this installs if need be."""
        self.releases: list[Release] = []
        if releases:
            from gpudiff.backends.releases import install_all  # which is slow to import

            self.releases = install_all(releases)
        self.arenas = [(Arena(), Arena()) for _ in range(2 * jobs)]
        self._handles = [arena.handle for pair in self.arenas for arena in pair]
        self._effort, self._workers = effort, max(1, jobs // _JOBS_PER_WORKER)
        self.supervisors: dict[str, Supervisor] = {}  # by device id
        self.problems: dict[str, list[str]] = {}  # why devices failed to open, by backend or by release's requirement
        self._unstarted: dict[str, list[Driver]] = {}
        self._known_ids: set[str] = set()
        self._opening: list[Worker] = []

    def start(self, backends: Collection[str], patterns: Collection[str] = ()) -> None:
        """Starts the drivers that the patterns can select. It returns at once, so they load while the caller plans."""
        for name in backends:
            if name not in self._unstarted:
                self._unstarted[name] = [driver for driver in self._drivers(name) if self._effort in driver.efforts]
                self._known_ids |= {driver.only for driver in self._unstarted[name] if driver.only}
                self.problems[name] = []
        exact = bool(patterns) and self._known_ids.issuperset(patterns)
        named = {pattern.lower().partition(":")[0] for pattern in patterns if ":" in pattern}
        only_releases = (
            all(":" in pattern for pattern in patterns)
            and bool(named)
            and named <= {each.prefix for each in self.releases}
        )
        for name in backends:
            for driver in [driver for driver in self._unstarted[name] if not exact or driver.only in patterns]:
                if not only_releases or ((release := self._release(driver)) and release.prefix in named):
                    self._unstarted[name].remove(driver)
                    self._opening.append(Worker(Open(name, 0), driver, self._handles))

    def _drivers(self, name: str) -> list[Driver]:
        own = [release for release in self.releases if release.backend == name]
        return [*backend(name).drivers(), *(driver for release in own for driver in release.drivers(backend(name)))]

    def _release(self, driver: Driver) -> Release | None:
        return next((each for each in self.releases if driver.environment.get("PYTHONPATH") == str(each.folder)), None)

    def wait(self) -> None:
        """Waits until every device that was started is open, or has failed to."""
        while self._opening:
            worker = self._opening[0]
            device, driver = worker.device, worker.driver
            count, info, problem = worker.open()
            others = range(1, count if device.position == 0 else 0)
            self._opening[:1] = [Worker(Open(device.backend, position), driver, self._handles) for position in others]
            release = self._release(driver)
            if problem:
                self.problems.setdefault(release.requirement if release else device.backend, []).append(problem)
            if info and release:
                info.id, info.release = info.id.replace(device.backend, release.prefix, 1), release.requirement
            if info:
                info.id = bare = info.id + driver.suffix
                twins = 1
                while info.id in self.supervisors:
                    twins += 1
                    info.id = f"{bare}-{twins}"
                self.supervisors[info.id] = Supervisor(info, worker, self._workers)

    def missing(self) -> dict[str, str]:
        """Says, for each backend that was started and has no device, what would bring one."""
        present = {supervisor.info.backend for supervisor in self.supervisors.values()}
        return {name: backend(name).remedy for name in self._unstarted if name not in present}

    def devices_of(self, release: Release) -> list[str]:
        return [id_ for id_, supervisor in self.supervisors.items() if supervisor.info.release == release.requirement]

    def why_no_device(self, release: Release) -> str:
        problems = dict.fromkeys(
            " ".join(problem.split())[:300] for problem in self.problems.get(release.requirement, ())
        )
        return "; ".join(problems) or "it offers none on this machine"

    def close(self) -> None:
        for supervisor in self.supervisors.values():
            supervisor.close()
        for worker in self._opening:
            worker.close()
        self.arenas = []
