"""A device as a worker sees it: a backend's launcher, behind that backend's translator."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Protocol, cast

from gpudiff.backends import backend
from gpudiff.backends.launching import BaseLauncher, Buffers, Changes, Json, Skip
from gpudiff.backends.model_run import ModelOutcome, ModelRun
from gpudiff.backends.tensors import Array
from gpudiff.plan.device import DeviceInfo, Documented
from gpudiff.plan.launch import Launch, Program


class Translator(Protocol):
    """A backend's `translate` module. What it returns holds only JSON's types and bytes. It loads no driver."""

    def program(self, program: Program) -> Json:
        """Describe one pass for `Launcher.compile`. Only a compiled backend has this."""

    def requests(self, launch: Launch, device: str, buffers: Buffers) -> Iterable[Json | Skip]:
        """Give each way to ask `Launcher.run` for the launch. The device runs the first that is not a skip."""


def translator(name: str) -> Translator:
    return cast(Translator, importlib.import_module(f"{backend(name).package}.translate"))


def find(name: str) -> list[Callable[[], "Device"]]:
    """Return a way to open each of the backend's devices that this process's driver has."""
    return [partial(Device, opener, translator(name)) for opener in backend(name).launcher.find()]


class Device:
    def __init__(self, opener: Callable[[], BaseLauncher], translate: Translator) -> None:
        self._launcher, self._translate = opener(), translate
        self.info = DeviceInfo(**self._launcher.about)
        self.info.documented = [Documented(**entry) for entry in self._launcher.about.get("documented", ())]
        self.finish = self._launcher.finish

    def compile(self, program: Program) -> Any:
        return self._launcher.compile(self._translate.program(program))

    def run(self, launch: Launch, compiled: list[Any], before: list[Array]) -> tuple[Iterator[Array], str | None]:
        """Start a launch. Returns the buffers as the kernel leaves them, to read after `finish`, and any remark."""
        buffers = {buffer.name: memory for buffer, memory in zip(launch.buffers, before, strict=True)}
        refusals = []
        for request in self._translate.requests(launch, self.info.id, buffers):
            try:
                if isinstance(request, Skip):
                    raise request
                changes = self._launcher.run(request, compiled, buffers)
            except Skip as skip:
                refusals.append(skip)
            else:
                return _changed(buffers, changes), self._launcher.remark
        raise refusals[0]

    def run_model(self, run: ModelRun) -> ModelOutcome:
        models = importlib.import_module(f"{backend(self.info.backend).package}.models")
        outcome: ModelOutcome = models.run_model(self._launcher, run)
        return outcome


def _changed(buffers: Buffers, changes: Changes) -> Iterator[Array]:
    yield from (buffers | dict(changes)).values()
