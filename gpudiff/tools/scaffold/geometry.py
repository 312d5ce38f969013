"""Solving for a kernel's integer parameters: which are extents, which strides and which offsets."""

from collections import Counter
from fractions import Fraction
from typing import NamedTuple

from gpudiff.ops import Op
from gpudiff.tools.scaffold import naming
from gpudiff.tools.scaffold.axes import GATHERED, INNER, Axes
from gpudiff.tools.scaffold.polynomial import ONE, ZERO, Polynomial, number, product_of, sources, symbol
from gpudiff.tools.scaffold.reading import Reading, Unclear
from gpudiff.tools.scaffold.shapes import UNIT, Fit, fits, is_elementwise

BROADCAST = "broadcast"  # the sweep's variable that says whether an operand has one element along the axes it wraps


class Member(NamedTuple):
    """A number of the tensor that a buffer takes, such as its `stride(0)`, times a factor."""

    buffer: str
    name: str
    factor: Fraction = Fraction(1)


class Geometry:
    """Each buffer's shape and layout, and the integer parameters' values. Raises Unclear if they contradict the fit."""

    def __init__(self, op: Op, axes: Axes, fit: Fit) -> None:
        self.op, self.axes, self.fit, self.kernel = op, axes, fit, axes.kernel
        self.variables = dict(fit.variables)
        if op.name in (*naming.PRODUCTS, "transpose") and sum(map(self.kernel.uses, self.kernel.integers)) == 1:
            self.variables = dict.fromkeys(fit.variables, "N")  # it takes only square matrices
        self.sizes: dict[str, Polynomial] = {}  # the parameters that are extents, in the sweep's variables
        self.members: dict[str, Member] = {}
        self.shapes = {name: [self.variables.get(axis, UNIT) for axis in own] for name, own in fit.shapes.items()}
        self.layouts: dict[str, dict[str, object]] = {name: {} for name in fit.shapes}
        self._stride_names: list[list[str]] = []  # the parameters that are each buffer's strides
        self._solve(self._extents())
        self._solve([equation for name in fit.shapes for equation in self._dense(name)], by_stride=True)
        for name in fit.shapes:
            self._strides(name)
        if not naming.in_order(self._stride_names):
            raise Unclear("it seems to mix up its strides")
        self._wraps()
        for name in fit.shapes:
            self._offset(name)
        for path in self.kernel.integers:
            value = self.sizes.get(path, ZERO).lone or (path in self.members and "a stride") or ""
            if naming.contradicts(path, value):
                raise Unclear(f"it seems to use {path} as {value}")

    def size(self, axes: tuple[str, ...] | list[str]) -> Polynomial:
        return product_of(symbol(self.variables[axis]) for axis in axes if axis != UNIT)

    def _extents(self) -> list[tuple[Polynomial, Polynomial]]:
        """List what the kernel's comparisons and divisions say about its parameters."""
        axes, equations = self.axes, [(cut, self.size(inside)) for cut, inside in self.axes.cuts]
        for own in dict.fromkeys(span.axes for span in axes.spans):
            spans = [span for span in axes.spans if span.axes == own]
            found = [each for span in spans for each in axes.extents(span)]
            found = found or [each for span in spans for each in axes.extents(span, whole=False)]
            fixed = any((bound.constant or 0) > 1 for span in spans for bound in axes.bounds(span.coordinate))
            if fixed and not found and own != (GATHERED,):
                raise Unclear("a size is fixed in its source")
            if own == (INNER,) and not found and not self.kernel.contains("arrayLength"):
                raise Unclear("it is not clear how long a row is")
            equations += [(extent, self.size(own)) for extent in found]
        return equations

    def _solve(self, equations: list[tuple[Polynomial, Polynomial]], by_stride: bool = False) -> None:
        """Bind parameters so that each product of them equals its product of variables."""
        pending = sorted(equations, key=lambda equation: len(equation[0].terms[0][0]))
        while pending:
            left, right = min(pending, key=lambda equation: len(equation[0].symbols - self.sizes.keys()))
            pending.remove((left, right))
            free = sorted(left.symbols - self.sizes.keys())
            known = left.replaced(lambda name: self.sizes.get(name, ONE))
            if not free:
                if known != right and not (by_stride and self._is_wrong_pitch(known, right)):
                    raise Unclear(f"its sizes and strides do not fit those of {self.op.name}")
            elif len(free) == 1 and (value := right.over(known)) and value.symbols and free[0] in self.kernel.integers:
                self.sizes[free[0]] = value
            elif len(free) > 1 and self._only_as_product(free):  # such as batch * tokens for the rows
                self.sizes |= dict.fromkeys(free[:-1], ONE)
                pending.append((left, right))
            else:
                raise Unclear(f"it is not clear what {free[0]} is")

    def _only_as_product(self, paths: list[str]) -> bool:
        """Say whether the kernel uses these parameters only multiplied together, so that one can stand for all."""
        trace, wanted = self.kernel.trace, set(paths)
        values = [*trace.comparisons, *(access.at.address for access in trace.accesses)]
        products = [product for value in values for product, _ in value.terms]
        hidden = {name for product in products for part in product if part not in wanted for name in sources(part)}
        together = all(wanted <= {*product} or wanted.isdisjoint(product) for product in products)
        return together and wanted <= {*self.kernel.integers} and wanted.isdisjoint(hidden)

    def _is_wrong_pitch(self, pitch: Polynomial, right: Polynomial) -> bool:
        """Say whether a matrix's pitch is another of M, N and K. That is a fault, which the case should find."""
        extents = [value for value in self.sizes.values() if value.lone]
        plain = self.op.name in naming.PRODUCTS and len(right.symbols) == 1
        return plain and any(pitch * a == right * b for a in extents for b in extents)

    def _stored(self, buffer: str) -> list[str]:
        """List a buffer's axes as they lie in memory. An operand of a matrix product may be transposed."""
        order, strides = [*self.fit.shapes[buffer]], self.axes.strides[buffer]
        if (
            self.op.name in naming.PRODUCTS
            and buffer in self.fit.inputs.values()
            and strides.get(order[-2], ZERO).constant
        ):
            order[-2:] = order[-1], order[-2]
        return order

    def _itemsize(self, buffer: str) -> int:
        scalar, _ = self.kernel.item(buffer)
        return scalar.size if scalar else 1

    def _is_stride(self, stride: Polynomial) -> bool:
        """Say whether a stride is a parameter that is nothing else."""
        products = [each for own in self.axes.strides.values() for each in own.values() if len(each.symbols) > 1]
        alone = [len(product) for product, _ in stride.terms] == [1] and stride.symbols <= {*self.kernel.integers}
        return alone and stride.symbols.isdisjoint({*self.sizes, *(name for p in products for name in p.symbols)})

    def _dense(self, buffer: str) -> list[tuple[Polynomial, Polynomial]]:
        order, strides = self._stored(buffer), self.axes.strides[buffer]
        uses = Counter(each.symbols for own in self.axes.strides.values() for each in own.values())
        return [
            (strides[axis], self.size(order[i + 1 :]) * number(self._itemsize(buffer)))
            for i, axis in enumerate(order)
            if axis in strides
            if not self._is_stride(strides[axis])
            or (uses[strides[axis].symbols] > 1 and self.size(order[i + 1 :]) != ONE)
        ]

    def _strides(self, buffer: str) -> None:
        """Bind a buffer's strides. Its layout can vary if the kernel is told them all."""
        shape, order, strides = self.fit.shapes[buffer], self._stored(buffer), self.axes.strides[buffer]
        others = {
            name for b, own in self.axes.strides.items() for s in own.values() if b != buffer for name in s.symbols
        }
        told = {axis: min(strides[axis].symbols) for axis in shape if self._is_stride(strides.get(axis, ZERO))}
        for axis, path in told.items():
            factor = self._itemsize(buffer) / strides[axis].coefficient(path)
            self.members[path] = Member(buffer, f"stride({shape.index(axis)})", factor)
        free = {axis for axis, path in told.items() if path not in others}
        borrowed = any(naming.is_stride(name) for stride in strides.values() for name in stride.symbols & others)
        spare = [path for path in self.kernel.integers if naming.is_stride(path) and not self.kernel.uses(path)]
        if (borrowed and spare) or (len(strides) > 1 and not told and any(naming.is_stride(p, buffer) for p in spare)):
            raise Unclear(f"it seems to ignore a stride of {buffer}")
        self._stride_names.append(list(told.values()))
        if order != shape:
            self.layouts[buffer]["strides"] = [self.size(order[order.index(axis) + 1 :]) for axis in shape]
        elif free and free | {shape[-1]} >= strides.keys():
            stepped = shape[-1] in free and self.kernel.item(buffer)[1] == 1
            self.layouts[buffer] = {"kind": "any" if stepped else "rows", "offset": 0}

    def _wraps(self) -> None:
        for buffer, axis, modulus in dict.fromkeys(self.axes.wraps):
            shape = self.fit.shapes[buffer]
            if axis not in shape:
                raise Unclear(f"it is not clear which axes {buffer} has")
            if modulus.lone in self.sizes or not modulus.lone or "kind" not in self.layouts[buffer]:
                self._solve([(modulus, self.size([axis]))])
            elif is_elementwise(self.op) and len(self.op.tensors) > 1:
                i = shape.index(axis)
                self.members[modulus.lone] = Member(buffer, f"dim({i})")
                self.shapes[buffer][i] = f"1 if {BROADCAST} == {i + 1} else {self.variables[axis]}"
            else:
                self.sizes[modulus.lone] = self.size([axis])

    def _offset(self, buffer: str) -> None:
        """Bind the first parameter that is added to a buffer's addresses to its offset, and any others to 0."""
        offset, layout, width = self.axes.offsets[buffer], self.layouts[buffer], self.kernel.item(buffer)[1]
        others = {name for b, own in self.axes.offsets.items() if b != buffer for name in own.symbols}
        ignored = [p for p in self.kernel.integers if naming.is_offset(p, buffer) and not self.kernel.uses(p)]
        if ignored:  # bind it all the same, so that the case finds the fault
            offset += symbol(ignored[0]) * number(self._itemsize(buffer))
        terms = sorted(offset.terms, key=lambda term: [not naming.is_offset(name, buffer) for name in term[0]])
        passed = False
        for product, times in terms:
            free = [name for name in product if name not in self.members and self.sizes.get(name, ZERO) == ZERO]
            if len(free) != 1 or free[0] not in self.kernel.integers:
                raise Unclear(f"it is not clear where {buffer} starts")
            if passed or len(product) > 1 or free[0] in others:
                self.sizes[free[0]] = ZERO
            else:
                self.members[free[0]], passed = Member(buffer, "offset", self._itemsize(buffer) / times), True
        if passed and not layout and len(self.fit.shapes[buffer]) == 1:
            layout["kind"] = "rows"
        if passed and "kind" in layout:
            layout.pop("offset", None)
        elif passed:
            layout["offset"] = max(width, 4) * (1 + list(self.layouts).index(buffer))
        if "kind" in layout and width > 1:
            layout["align"] = width


def solve(kernel: Reading, op: Op, output: str) -> Geometry:
    """Find the first fit that the kernel's arithmetic agrees with."""
    axes, doubts = Axes(kernel), []
    for fit in fits(op, axes, output):
        try:
            return Geometry(op, axes, fit)
        except Unclear as doubt:
            doubts.append(doubt)
    raise doubts[0] if doubts else Unclear(f"its axes are not those of {op.name}")
