"""What `gpudiff new` can see in a kernel's source, in terms that are the same for every language."""

import copy
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpudiff.languages import language_of
from gpudiff.languages.frontend import Outline
from gpudiff.languages.preprocess import preprocess
from gpudiff.languages.signature import BFLOAT16, Type
from gpudiff.ops import Op
from gpudiff.tools.scaffold import naming
from gpudiff.tools.scaffold.expressions import Access, Pointer, Value
from gpudiff.tools.scaffold.polynomial import ONE, ZERO, Polynomial, number, operands, symbol
from gpudiff.tools.scaffold.trace import Trace

# By struct code. Bytes might be anything.
_DTYPES = {"d": "f64", "f": "f32", "e": "f16", "i": "i32", "I": "u32", "q": "i64", "Q": "u64"}


class Unclear(Exception):
    """Says what cannot be read from the kernel. A wrong guess would be blamed on the kernel, so none is made."""


class Reading:
    """A kernel's parameters and, after `follow`, the trace of its code."""

    def __init__(self, path: Path, entry: str | None, defines: Mapping[str, str]) -> None:
        self.language = language_of(path)
        self.source = preprocess(path, defines, predefined=self.language.macros)
        self.signature = self.language.frontend.signature(self.source, entry, {})
        parameters = self.signature.parameters
        self.tensors = {p.name: p for p in parameters if p.kind == "buffer" and not p.uniform and _holds_tensor(p.type)}
        self.scalars = {  # by dotted path
            path: type_
            for p in parameters
            if p.type and p.kind != "local"
            for path, type_ in (_leaves(p.name, p.type) if p.name not in self.tensors else _header(p.name, p.type))
        }
        self.integers = [path for path, type_ in self.scalars.items() if type_.code not in "efd"]
        self.switches: dict[str, int] = {}  # the scalars that turn a feature on or off, with the value for this op
        self.followed = True
        self.lanes = 0  # the group's size along x, where the kernel's arithmetic on the local id shows it
        self.is_flat = False  # the group has one axis, which is read as rows of `lanes` threads

    def follow(self, op: Op | None) -> None:
        """Trace the kernel as it runs for this op."""
        found = {path: naming.switch(path, path in self.integers, op) for path in self.scalars if op}
        self.switches = {path: value for path, value in found.items() if value is not None}
        try:
            outline = self.language.frontend.outline(self.source, self.signature)
            self.trace = Trace(outline, self._known(set()), self.scalars, self.lanes)
            if idle := self._idle_axes():
                self.trace = Trace(outline, self._known(idle), self.scalars, self.lanes)
        except (ValueError, IndexError, RecursionError):
            self.followed, self.switches = False, {}
            self.trace = Trace(Outline("", ";", {}, lambda name: Type(name, 0, 1)), {}, ())
        # The code that can run, with a space between its tokens; and the ids, scalars and arrays that have an effect
        self.code = " ".join(self.trace.words) if self.followed else self.source.expanded
        self.used = frozenset[str]().union(*(value.sources for value in self.trace.used))

    def in_lanes(self, op: Op | None) -> "Reading | None":
        """Trace the kernel again if it cuts its local id at a constant, as with a subgroup for each row.

        `id % 32` is then read as the id along x, and `id / 32` as that along y.
        """
        addresses = [access.at.address for name in self.tensors for access in self.accesses(name)]
        digits = {parts for address in addresses for name in address.symbols if (parts := operands(name, "digit"))}
        cuts = [(by, modulus) for base, by, modulus in digits if "_L.x" in base.symbols and (base.lone or by != ONE)]
        widths = {(modulus or by).constant for by, modulus in cuts}
        if self.signature.group_size or len(widths) != 1 or not (width := widths.pop()):
            return None
        again = copy.copy(self)
        again.lanes, again.is_flat = int(width), any(by != ONE for by, _ in cuts)
        if again.is_flat and "_L.y" in self.used:
            return None
        again.follow(op)
        return again

    def _known(self, idle: set[str]) -> dict[str, Value]:
        known: dict[str, Value] = {path: number(value) for path, value in self.switches.items()}
        for name, parameter in self.tensors.items():
            path, type_ = name, parameter.type
            while type_ and type_.fields:
                path, type_ = f"{path}.{type_.fields[-1].name}", type_.fields[-1].type
            known[path] = Pointer(name, ZERO, type_.element if type_ else None)
        fixed = self.signature.group_size or ([self.lanes] if self.is_flat else [])
        for axis, extent in zip("xyz", [*fixed, 1, 1] if fixed else [self.lanes, 0, 0], strict=False):
            size = number(extent) if extent else symbol(f"_S.{axis}")
            lane = ZERO if extent == 1 else symbol(f"_L.{axis}")
            if self.is_flat and axis == "x":
                size, lane = size * symbol("_S.y"), size * symbol("_L.y") + lane
            group = ZERO if f"_W.{axis}" in idle else symbol(f"_W.{axis}")
            ids = {"_S": size, "_L": lane, "_W": group, "_G": group * size + lane}
            known |= {f"{name}.{axis}": value for name, value in ids.items()}
        if subgroup := self.language.frontend.subgroup_size:
            known[subgroup[0]] = number(subgroup[1])
        return known

    def _idle_axes(self) -> set[str]:
        """Find the axes of the launch that need only one group, and give their ids."""
        idle = set()
        addresses = [access.at.address for access in self.trace.accesses if access.at.array in self.tensors]
        compared = [each.symbols for each in self.trace.comparisons]
        for group in ("_W.y", "_W.z"):  # a long launch may be folded into them
            together = [own for own in compared if group in own]
            folded = together and all("_W.x" in own for own in together)
            if folded or any(_has_term(each, group, "_N.x") for each in [*addresses, *self.trace.used]):
                idle.add(group)
        for address in addresses:  # a loop that steps by the group's size from the global id would repeat its work
            step = address.part(lambda name: name == "_W.x").over(symbol("_W.x"))
            counters = [symbol(name) for name in address.symbols if name.startswith("_K")]
            if step and any(address.part(k.lone.__eq__) == step * k for k in counters) and "_L.x" in address.symbols:
                idle.add("_W.x")
        return idle

    def accesses(self, array: str) -> list[Access]:
        return [access for access in self.trace.accesses if access.at.array == array]

    def item(self, buffer: str) -> tuple[Type | None, int]:
        """Give the scalar type that a buffer is accessed as, if it has one, and the most that are taken at once."""
        declared = self.tensors[buffer].type
        types: list[Type | None] = [access.at.item for access in self.accesses(buffer) if access.at.item]
        scalars, widths = zip(*map(scalar_of, types or [declared.tail if declared else None]), strict=True)
        return scalars[0] if len(set(scalars)) == 1 else None, max(widths)

    def dtype(self, buffer: str) -> str | None:
        scalar, _ = self.item(buffer)
        if scalar == BFLOAT16:
            return "bf16"
        if scalar and scalar.code not in "efd":
            casts = [call.operands for call in self.trace.calls if call.step in ("bitcastf32", "as_float")]
            if self.contains(r"\b(un)?pack\w+|\bas_half"):
                return None  # the integers may hold floats
            if casts:
                loads = [operands(value.lone, "load")[:1] for own in casts for value in own if buffer in value.sources]
                return "f32" if loads and set(loads) == {(symbol(buffer),)} else None
        return _DTYPES.get(scalar.code) if scalar else None

    def holds_integers(self, buffer: str) -> bool:
        return (self.dtype(buffer) or "").startswith(("i", "u"))

    def contains(self, pattern: str) -> bool:
        """Search the code that can run. An empty pattern finds nothing."""
        return bool(pattern and re.search(pattern, self.code))

    def uses(self, path: str) -> bool:
        """Say whether a scalar has an effect, by itself or as part of a struct or vector that is taken whole."""
        if not self.followed:
            return self.contains(rf"\b{path.partition('.')[0]}\b") and not naming.is_padding(path)
        wholes = (re.sub(r"\.([xyzw]{2,4}|[rgba]{1,4}|s\d+)$", "", name) for name in self.used - {*self.scalars})
        return path in self.used or any(path.startswith(f"{whole}.") for whole in wholes)


def scalar_of(type_: Type | None) -> tuple[Type | None, int]:
    """Give the scalar type of a buffer's item, and how many of those make the item."""
    return (type_.element, type_.count or 1) if type_ and type_.is_vector else (type_, 1)


def _has_term(polynomial: Polynomial, *symbols: str) -> bool:
    return any(set(symbols) <= set(product) for product, _ in polynomial.terms)


def _holds_tensor(type_: Type | None) -> bool:
    if type_ is None:
        return True
    return (
        type_.tail is not None
        or (type_.count or 0) > 16
        or (len(type_.fields) == 1 and _holds_tensor(type_.fields[0].type))
    )


def _header(path: str, type_: Type) -> Iterator[tuple[str, Type]]:
    for field in type_.fields[:-1]:
        yield from _leaves(f"{path}.{field.name}", field.type)


def _leaves(path: str, type_: Type) -> Iterator[tuple[str, Type]]:
    """Yield scalars, the components of short vectors and arrays, and other arrays whole."""
    if type_.fields:
        for field in type_.fields:
            yield from _leaves(f"{path}.{field.name}", field.type)
    elif type_.element and type_.element.code and type_.count and type_.count <= (4 if type_.is_vector else 8):
        parts = "xyzw" if type_.is_vector else "01234567"
        yield from ((f"{path}.{part}", type_.element) for part in parts[: type_.count])
    else:
        yield path, type_
