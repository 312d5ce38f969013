"""What an entry point takes, and how each value lies in memory."""

import struct
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from gpudiff.backends import round_up
from gpudiff.errors import Place, UserError, suggest


class Unreadable(UserError):
    """gpudiff cannot read the source. If the compiler cannot either, its message is the better one."""


class Field(NamedTuple):
    name: str
    type: "Type"
    offset: int


class Type(Struct, frozen=True):
    """A scalar has a `code`, a vector, matrix or array has an `element`, and a struct has `fields`."""

    name: str
    size: int
    align: int
    code: str = ""  # as in Python's struct module
    element: "Type | None" = None
    count: int | None = None  # None where the buffer's size decides
    fields: tuple[Field, ...] = ()
    is_vector: bool = False

    @property
    def stride(self) -> int:
        """The distance between neighbours in an array of these."""
        return round_up(self.size, self.align)

    @property
    def tail(self) -> "Type | None":
        """The element of the array that takes the rest of the buffer, if there is one."""
        if self.fields:
            return self.fields[-1].type.tail
        return self.element if self.count is None else None


BFLOAT16 = Type("__nv_bfloat16", 2, 2)  # only for what pointers point at, as `struct` has no code for it


def scalar(name: str, code: str) -> Type:
    return Type(name, struct.calcsize(code), struct.calcsize(code), code)


def vector_of(name: str, element: Type, count: int, size: int, align: int) -> Type:
    return Type(name, size, align, element=element, count=count, is_vector=True)


def array_of(element: Type, count: int | None, name: str = "") -> Type:
    return Type(name or f"{element.name}[]", element.stride * (count or 0), element.align, "", element, count)


def struct_of(name: str, members: Iterable[tuple[str, Type]], align: int = 1) -> Type:
    fields, end = [], 0
    for member, type_ in members:
        fields.append(Field(member, type_, round_up(end, type_.align)))
        end, align = fields[-1].offset + type_.size, max(align, type_.align)
    return Type(name, round_up(end, align), align, fields=tuple(fields))


class Parameter(Struct, frozen=True):
    name: str
    kind: Literal["buffer", "value", "local"]
    type: Type | None  # of a C pointer, an array; None for one whose target is unknown
    place: Place
    writable: bool = False
    # WGSL only:
    group: int = 0
    binding: int = 0
    uniform: bool = False

    @property
    def binding_type(self) -> str:
        return "uniform" if self.uniform else "storage" if self.writable else "read-only-storage"


class Signature(Struct, frozen=True):
    entry: str
    parameters: tuple[Parameter, ...]
    group_size: tuple[int, ...] | None = None  # where the source fixes it
    local_bytes: int = 0  # of the group's memory that the source declares, where the backend needs it
    overrides: tuple[tuple[str, bool], ...] = ()  # each constant that the host may set, and whether it has a default


def missing_override(name: str) -> UserError:
    return UserError(f"the override '{name}' has no default; give it under `overrides`")


def choose_entry(entry: str | None, found: Collection[str], file: str) -> str:
    if not found:
        raise Unreadable("there is no kernel in this file", Place(file, 1))
    if entry is None and len(found) > 1:
        raise UserError(f"{file} has several kernels; name one with `entry`: {', '.join(found)}")
    if entry is not None and entry not in found:
        raise UserError(f"{file} has no kernel '{entry}'{suggest(entry, found)}")
    return entry or next(iter(found))
