"""The description of a language. It imports no parser, so that loading a case stays quick."""

import importlib
from typing import TYPE_CHECKING

from msgspec import Struct

from gpudiff.backends import BY_LANGUAGE

if TYPE_CHECKING:
    from gpudiff.languages.frontend import Frontend


class Language(Struct, frozen=True, eq=False):
    package: str  # its folder, as `__name__` gives it
    name: str  # as messages spell it
    suffixes: tuple[str, ...]
    keys: tuple[str, ...] = ()  # the keys of a case's kernel that only this language takes
    macros: dict[str, str] = {}  # that a typical compiler defines, for when no device is open

    # Preprocessing
    has_preprocessor: bool = True  # if not, the compiler gets expanded text, and {{NAME}} and ${NAME} are filled in
    nested_comments: bool = False
    optional_headers: bool = False  # an #include "file" that is not found may be for host code, and is left alone

    # Launching
    max_group_size: int = 1024  # the most threads in a group that any device allows
    portable_groups: tuple[int, ...] = ()  # the most groups along each axis that every device takes, if that is limited
    needs_group_size: bool = True  # if not, the driver can choose one for any number of threads
    offsets_pointers: bool = False  # hosts pass a pointer to a view's first element, not to the start of its buffer
    exclusive_writes: bool = False  # one buffer cannot be bound both read-only and writable

    @property
    def backend(self) -> str:
        """The backend that compiles and launches it."""
        return BY_LANGUAGE[self.name]

    @property
    def frontend(self) -> "Frontend":
        frontend: Frontend = importlib.import_module(f"{self.package}.frontend").FRONTEND
        return frontend
