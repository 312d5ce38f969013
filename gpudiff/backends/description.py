"""What the rest of gpudiff knows about a backend."""

import importlib
from pathlib import Path
from typing import Literal, NamedTuple

from gpudiff.backends.launching import BaseLauncher, Driver, has_module
from gpudiff.filters import backend_of


class Package(NamedTuple):
    """A runtime's package, of which `--with` can install other releases."""

    name: str
    module: str
    label: str  # starts the ids of its devices, and itself starts with the backend's name
    needs: tuple[str, ...] = ()  # packages that it takes from gpudiff's environment


class Release(NamedTuple):
    package: Package
    version: str
    folder: Path

    @property
    def requirement(self) -> str:
        return f"{self.package.name}=={self.version}"

    @property
    def prefix(self) -> str:
        """What its devices' ids have in place of the backend's name."""
        return f"{self.package.label}-{self.version}"

    @property
    def backend(self) -> str:
        return backend_of(self.prefix)

    def drivers(self, backend: "Backend") -> list[Driver]:
        path = {"PYTHONPATH": str(self.folder)}
        found = backend.launcher.drivers_of(self.package.name)
        return [driver._replace(environment={**driver.environment, **path}) for driver in found]


class Backend(NamedTuple):
    package: str  # the folder's `__name__`
    kind: Literal["compiled", "function", "runtime"]  # it builds a source, calls a function, or has its own kernels
    remedy: str  # what would bring it a device
    language: str = ""  # the name of the language that it takes; a runtime takes none
    modules: tuple[str, ...] = ()  # it has no device unless these can be imported
    runs_models: bool = False
    options: tuple[str, ...] = ()  # the kinds that a case may give it: session, provider
    packages: tuple[Package, ...] = ()
    whole_words: bool = False  # its kernels can write only whole 4-byte words
    runs_large: bool = False  # its devices can enlarge a launch beyond 2^31 elements

    @property
    def launcher(self) -> type[BaseLauncher]:
        found: type[BaseLauncher] = importlib.import_module(f"{self.package}.launcher").Launcher
        return found

    def drivers(self) -> list[Driver]:
        return self.launcher.drivers() if all(map(has_module, self.modules)) else []
