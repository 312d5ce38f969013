"""The axes of a kernel's buffers, read from its addresses as `offset + coordinate * stride + ...`.

An axis is named by what moves along it: a group's id, a digit of a flat index, `INNER` for lanes and loops alone,
or `GATHERED` for a loaded index.
"""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from gpudiff.tools.scaffold.polynomial import (
    ONE,
    ZERO,
    Polynomial,
    Product,
    digit,
    number,
    operands,
    product_of,
    sources,
    symbol,
    total,
)
from gpudiff.tools.scaffold.reading import Reading, Unclear

INNER, GATHERED = "inner", "gathered"
GROUP_IDS = ("_W.x", "_W.y", "_W.z")


class Span(NamedTuple):
    """A value that runs over one axis, or over several as a flat index."""

    axes: tuple[str, ...]
    coordinate: Polynomial


class Wrap(NamedTuple):
    """A buffer's coordinate is taken modulo this, so the buffer can broadcast along the axis."""

    buffer: str
    axis: str
    modulus: Polynomial


class Axes:
    """Each buffer's strides and offset, from the traced addresses. Raises Unclear for other kinds of address."""

    def __init__(self, kernel: Reading) -> None:
        self.kernel = kernel
        self.strides: dict[str, dict[str, Polynomial]] = {}  # of each buffer, along each axis, in bytes
        self.offsets: dict[str, Polynomial] = {}  # in bytes
        self.spans: list[Span] = []
        self.wraps: list[Wrap] = []
        self.cuts: list[tuple[Polynomial, tuple[str, ...]]] = []  # a divisor of a flat index, and the axes inside it
        self._same: dict[str, str] = {}  # axes that turn out to be the inner one
        addresses = {name: [access.at.address for access in kernel.accesses(name)] for name in kernel.tensors}
        self._flat = self._flat_indices([address for own in addresses.values() for address in own])
        for name, own in addresses.items():
            if own:
                self._read(name, [self._unflattened(name, address) for address in dict.fromkeys(own)])
        for base, cuts in self._flat.items():
            axes = tuple(_between(base, cuts, i).lone for i in range(len(cuts)))
            widths = [span.coordinate.coefficient(axes[0]) for span in self.spans if span.axes == axes[:1]]
            width = number(min(widths, default=1))  # a flat index may count vectors
            self.spans.append(Span(axes, base.part(self.moves) * width))
            self.cuts += [(cut * width, self._merged(axes[:i])) for i, cut in enumerate(cuts) if i]
        self.spans = list(dict.fromkeys(Span(self._merged(axes), coordinate) for axes, coordinate in self.spans))
        self.strides = {b: dict(zip(self._merged(tuple(s)), s.values(), strict=True)) for b, s in self.strides.items()}

    def _merged(self, axes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(self._same.get(axis, axis) for axis in axes)

    def moves(self, name: str) -> bool:
        """Say whether a symbol may differ between threads, or between the turns of a loop."""
        own = sources(name)
        return not own or any(not (s in self.kernel.scalars or s.startswith(("_S.", "_N.", "_LENGTH"))) for s in own)

    def _digit(self, name: str) -> tuple[Polynomial, ...]:
        """Give a digit's operands, if it cuts a moving index at one of the kernel's parameters."""
        parts = operands(name, "digit")
        cuts = parts and (parts[1] + parts[2]).symbols
        return parts if cuts and cuts <= self.kernel.scalars.keys() and parts[0].part(self.moves) else ()

    def _flat_indices(self, addresses: list[Polynomial]) -> dict[Polynomial, list[Polynomial]]:
        """Find each index that the kernel divides into axes, and its divisors from 1 up."""
        found: dict[Polynomial, set[Polynomial]] = defaultdict(lambda: {ONE})
        strided = any(set(p) & self.kernel.scalars.keys() for a in addresses for p, _ in a.part(self.moves).terms)
        for name in sorted({name for address in addresses for name in address.symbols}):
            while parts := self._digit(name):
                base, divisor, modulus = parts
                name = base.lone
                if not self._digit(name):
                    found[base] |= {divisor} if strided or not modulus else {divisor, divisor * modulus}
        flat = {
            base: sorted(cuts, key=lambda cut: len(cut.terms[0][0])) for base, cuts in found.items() if cuts - {ONE}
        }
        if any(outer.over(inner) is None for cuts in flat.values() for inner, outer in pairwise(cuts)):
            raise Unclear("it divides an index in two ways")
        return flat

    def _unflattened(self, buffer: str, address: Polynomial) -> Polynomial:
        """Write an address in the digits that are axes, with no flat index and no modulus for broadcasting."""

        def plain(name: str) -> Polynomial:
            if not (parts := self._digit(name)):
                return symbol(name)
            base, divisor, modulus = parts
            cuts = self._flat.get(base)
            if cuts is None:
                value = base.replaced(plain) if divisor == ONE else symbol(name)
            else:
                first = cuts.index(divisor)
                last = cuts.index(divisor * modulus) if divisor * modulus in cuts else 0
                value = _digits(base, cuts, first, last or (first + 1 if modulus else len(cuts))).over(divisor) or ZERO
                modulus = ZERO if last else modulus
            if modulus:
                self.wraps.append(Wrap(buffer, self._axis(value), modulus))
            return value

        address = address.replaced(plain)
        for base, cuts in self._flat.items():
            (product, times), *_ = base.part(self.moves).terms
            scale = number(address.coefficient(*product) / times)
            if set((scale * base.part(self.moves)).terms) <= set(address.terms):
                address += scale * (_digits(base, cuts, 0, len(cuts)) - base)
        return address

    def _read(self, buffer: str, addresses: list[Polynomial]) -> None:
        scalar, width = self.kernel.item(buffer)
        if scalar is None or any(operands(name, "pointer") for address in addresses for name in address.symbols):
            raise Unclear(f"it does more with {buffer} than index it")
        split = [by_scalars(self.kernel, address) for address in addresses]
        factors = {factor for parts in split for factor, rest in parts.items() if rest.part(self.moves)}
        offsets = {_joined({f: rest for f, rest in parts.items() if f and f not in factors}) for parts in split}
        if len(offsets) > 1:
            raise Unclear(f"it indexes {buffer} in two ways")
        self.offsets[buffer], self.strides[buffer] = offsets.pop(), {}
        for factor in sorted(factors):
            own = [parts[factor] for parts in split if factor in parts]
            unit = min(abs(n) for rest in own for _, n in rest.terms) if factor else scalar.size
            places = [rest * number(1 / number(unit).coefficient()) for rest in own]
            coordinates = list(dict.fromkeys(filter(None, (place.part(self.moves) for place in places))))
            step = min(abs(n) for coordinate in coordinates for _, n in coordinate.terms)
            if step > width * len({place - place.part(self.moves) for place in places}):
                raise Unclear(f"it leaves gaps in {buffer}")
            axes = {self._axis(coordinate) for coordinate in coordinates}
            if len(axes - {INNER}) > 1 or not axes.isdisjoint(self.strides[buffer]):
                raise Unclear(f"it is not clear which axes {buffer} has")
            self._same |= dict.fromkeys(axes, INNER) if INNER in axes else {}
            self.strides[buffer][min(axes)] = _joined({factor: number(unit)})
            self.spans += [Span((self._axis(coordinate),), coordinate) for coordinate in coordinates]

    def _axis(self, coordinate: Polynomial) -> str:
        if coordinate.sources & self.kernel.tensors.keys():
            return GATHERED
        digits = {_between(base, cuts, i).lone for base, cuts in self._flat.items() for i in range(len(cuts))}
        own = {name for name in coordinate.symbols if name in digits or not sources(name).isdisjoint(GROUP_IDS)}
        if len(own) > 1 or not own <= {*digits, *GROUP_IDS}:
            raise Unclear("it is not clear which thread takes which element")
        return own.pop() if own else INNER

    def bounds(self, coordinate: Polynomial, whole: bool = True) -> list[Polynomial]:
        """List the values that a coordinate is compared with. If not `whole`, a part of it will do, such as a tile."""
        found = []
        for comparison in self.kernel.trace.comparisons:
            if not (compared := comparison.part(self.moves)) or all(s[:3] == "_L." for s in compared.sources) > whole:
                continue
            (product, times), *_ = compared.terms
            scale = number(coordinate.coefficient(*product) / times)
            terms = set((scale * compared).terms)
            if terms == set(coordinate.terms) or (terms and not whole and terms < set(coordinate.terms)):
                found.append(scale * (compared - comparison))
        return found

    def extents(self, span: Span, whole: bool = True) -> list[Polynomial]:
        """List the products of parameters that bound a span."""
        estimates = [bound.replaced(_unrounded).part(bool) for bound in self.bounds(span.coordinate, whole)]
        return [each for each in estimates if len(each.terms) == 1 and each.symbols <= {*self.kernel.integers}]


def by_scalars(kernel: Reading, address: Polynomial) -> dict[Product, Polynomial]:
    """Group an address's terms by the parameters in them, and give what those are multiplied by."""
    parts: dict[Product, Polynomial] = defaultdict(Polynomial)
    for product, times in address.terms:
        rest = tuple(name for name in product if name not in kernel.scalars)
        parts[tuple(name for name in product if name in kernel.scalars)] += total([(rest, times)])
    return dict(parts)


def _joined(parts: dict[Product, Polynomial]) -> Polynomial:
    return sum((product_of([rest, *map(symbol, factor)]) for factor, rest in parts.items()), ZERO)


def _between(base: Polynomial, cuts: list[Polynomial], i: int) -> Polynomial:
    """Give the digit of a flat index that lies between one of its divisors and the next."""
    return digit(base, cuts[i], (cuts[i + 1].over(cuts[i]) or ZERO) if i + 1 < len(cuts) else ZERO)


def _digits(base: Polynomial, cuts: list[Polynomial], first: int, last: int) -> Polynomial:
    return sum((_between(base, cuts, i) * cuts[i] for i in range(first, last)), ZERO)


def _unrounded(name: str) -> Polynomial:
    """Take a count of tiles, such as `(n + 15) / 16`, as the plain fraction."""
    base, divisor, modulus = operands(name, "digit") or (ZERO, ZERO, ONE)
    return base * number(1 / divisor.constant) if divisor.constant and not modulus else symbol(name)
