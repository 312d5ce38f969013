"""How to launch a kernel whose axes are known, and which sizes it can take."""

import math
from fractions import Fraction

from gpudiff.case.document import TODO
from gpudiff.tools.scaffold import naming
from gpudiff.tools.scaffold.axes import GROUP_IDS, INNER, Span
from gpudiff.tools.scaffold.expressions import Access
from gpudiff.tools.scaffold.geometry import Geometry
from gpudiff.tools.scaffold.polynomial import ONE, Derived, Polynomial, number, operands, symbol
from gpudiff.tools.scaffold.reading import Unclear

_USUAL_SIZE = 64  # it is no less than a subgroup, and has no more subgroups than one has lanes
_SUBGROUPS = 4  # in a group, where each takes rows of its own
_GROUP_SIZES = ("_S.x", "_S.y", "_S.z")


class LaunchPlan:
    """The group size, the number of groups and the sweep's ranges. Raises Unclear if the kernel does not show them."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry, self.axes, self.kernel = geometry, geometry.axes, geometry.kernel
        self.spans: dict[int, Span] = {}  # what each axis of the launch runs over
        for span in self.axes.spans:
            for i in (i for i, name in enumerate(GROUP_IDS) if name in span.coordinate.symbols):
                first = self.spans.setdefault(i, span)
                step = _step(span, i)
                is_plain = len(step.terms) == 1 and len(step.terms[0][0]) <= 1 and step.symbols <= {*_GROUP_SIZES}
                if first.axes != span.axes or _step(first, i) != step or not is_plain:
                    raise Unclear("it is not clear which thread takes which element")
        self.is_one_subgroup = False  # the threads that share a row cannot combine their results across subgroups
        lanes = [i for i, axis in enumerate("xyz") if f"_L.{axis}" in self.kernel.used]
        self.rank = max([0, *self.spans, *lanes]) + 1
        self.size = self.kernel.signature.group_size or [self._size(i) for i in range(self.rank)]
        self.size = [*self.size, 1, 1][:3]
        self.ranges: dict[str, dict[str, int | str]] = {name: {"min": 1} for name in geometry.variables.values()}
        self.notes: dict[str, str] = {}  # why a variable's range is narrow
        self.exact = False  # there is one thread for each element, in groups that the driver chooses
        self._bind_ignored_sizes()
        self._keep_to_multiples()
        self._keep_to_limits()

    def _size(self, i: int) -> int:
        """Choose the group's size along an axis: the one that the steps or local arrays imply, else any. 0 is doubt."""
        kernel, lane, size = self.kernel, f"_L.{'xyz'[i]}", f"_S.{'xyz'[i]}"
        if i == 0 and kernel.lanes:
            return kernel.lanes
        if lane not in kernel.used:
            return 1
        coordinates = [span.coordinate for span in self.axes.spans if lane in span.coordinate.symbols]
        implied = {_lanes(each, lane) for each in coordinates if size not in each.symbols} - {0}
        arrays = [p.name for p in kernel.signature.parameters if p.kind == "local"] + list(kernel.trace.shared)
        touched = [access for array in arrays for access in kernel.accesses(array)]
        lengths = [[int(n.constant or 0) for n in own] for a, own in kernel.trace.shared.items() if kernel.accesses(a)]
        if kernel.contains(kernel.language.frontend.subgroups):
            if (chosen := self._size_for_subgroups(i, implied, touched)) is not None:
                return chosen
        elif not implied and len(self.spans) > 1 and all(len(own) == 2 for own in lengths):
            implied = {own[0] for own in lengths}
        elif not implied:
            if not all(map(self.by_lane, kernel.trace.shared)):
                return 0
            implied = {own[0] for own in lengths if own[0] > 1}
        if implied:
            return min(implied) if len(implied) == 1 and min(implied) <= 1024 else 0
        if any(_is_fixed_tree(at.address) for at, _ in touched) or not any(size in c.symbols for c in coordinates):
            return 0
        return 8 if sum(f"_L.{axis}" in kernel.used for axis in "xyz") > 1 else _USUAL_SIZE

    def _size_for_subgroups(self, i: int, implied: set[int], touched: list[Access]) -> int | None:
        """Choose the size of a kernel that calls subgroup functions. 0 is doubt, and None leaves the choice free."""
        kernel = self.kernel
        # The arrays in which each subgroup leaves its part of a result
        parts = {at.array for at, store in touched if store and isinstance(at.address.lone, Derived)}
        if not (subgroup := kernel.language.frontend.subgroup_size):
            return None if parts else 0  # without them, a group must be exactly one subgroup
        if implied:
            return None
        inner = [span.coordinate for span in self.axes.spans if span.axes == (INNER,)]
        along = [j for j, axis in enumerate("xyz") if any(f"_L.{axis}" in each.sources for each in inner)]
        if len(along) == 1 and i != along[0]:  # this axis counts rows, and no two may share a subgroup or an array
            is_free = any(_GROUP_SIZES[i] in span.coordinate.symbols for span in self.axes.spans)
            return 0 if not is_free else 1 if i < along[0] or touched else _SUBGROUPS
        if parts:  # the kernel may read every element, so each needs its subgroup
            slots = {kernel.trace.shared[name][0].constant for name in parts & kernel.trace.shared.keys()}
            return int(slot * subgroup[1]) if len(slots) == 1 and 0 < (slot := slots.pop() or 0) <= 32 else None
        rows = [span.coordinate for span in self.axes.spans if span.axes != (INNER,)]
        self.is_one_subgroup = along == [i] and not touched and all(f"_L.{'xyz'[i]}" not in r.sources for r in rows)
        return subgroup[1] if self.is_one_subgroup else 0

    def group_size(self) -> list[int]:
        """Give the size to launch with. It holds a 0 where that is in doubt."""
        return [math.prod(self.size)] if self.kernel.is_flat else list(self.size[: self.rank])

    def by_lane(self, array: str) -> bool:
        """Say whether a local array needs at most an element for each thread, going by how it is indexed."""
        indices = [access.at.address for access in self.kernel.accesses(array)]
        plain = all(
            index.coefficient("_L.x") in (0, 1)
            and not (index.coefficient() and index.symbols and "_L.x" not in index.symbols)
            and index.symbols.isdisjoint({"_S.x", "_L.y", *self._open_counters()})
            for index in indices
        )
        return plain and not self.kernel.contains(rf"\b{array} [-+]|= \( [^()]* \) {array} ;|> \( {array} \)")

    def _open_counters(self) -> set[str]:
        """Find the counters of the loops that run along an axis, for as long as it is."""
        counters = {name for span in self.axes.spans for name in span.coordinate.symbols if name.startswith("_K")}
        return counters - {min(each.symbols) for each in self.kernel.trace.comparisons if len(each.symbols) == 1}

    def _reach(self, i: int) -> Fraction:
        """Count the elements from one group to the next, along an axis of the launch."""
        return _step(self.spans[i], i).replaced(lambda name: number(self.size[_GROUP_SIZES.index(name)])).coefficient()

    def _bind_ignored_sizes(self) -> None:
        """Bind a size that the kernel takes and then ignores, so that the case finds the missing bounds check."""
        for variable in self.ranges:
            for path in self.kernel.integers:
                if naming.is_size(path, variable) and not self.kernel.uses(path):
                    self.geometry.sizes.setdefault(path, symbol(variable))

    def _keep_to_multiples(self) -> None:
        kernel, geometry = self.kernel, self.geometry
        for buffer, shape in geometry.fit.shapes.items():
            width = kernel.item(buffer)[1]
            has_tail = len(shape) == 1 and any(a.at.item and not a.at.item.is_vector for a in kernel.accesses(buffer))
            for axis, stride in self.axes.strides[buffer].items():
                if stride.constant and not has_tail:
                    self._multiple(geometry.variables[axis], width, "the kernel takes vectors")
        # A matrix product often takes its M only to look like BLAS.
        ignored = {value.lone for path, value in geometry.sizes.items() if not kernel.uses(path)} - {"M"}
        free = not (kernel.language.needs_group_size or kernel.signature.group_size or kernel.contains(r"_[LWS] \."))
        for own in dict.fromkeys(span.axes for span in self.axes.spans):
            coordinates = [span.coordinate for span in self.axes.spans if span.axes == own]
            variable = geometry.variables[own[0]]
            if variable in ignored or any(bound.symbols for each in coordinates for bound in self.axes.bounds(each)):
                continue
            steps = [self._reach(i) for i, span in self.spans.items() if span.axes == own]
            if steps and free:
                self.exact, steps = True, [n for each in coordinates for _, n in each.terms]
            elif not steps:
                steps = [n for each in coordinates for _, n in each.part(self._open_counters().__contains__).terms]
            self._multiple(variable, int(max(steps, default=1)), "the kernel has no bounds check")

    def _multiple(self, variable: str, step: int, why: str) -> None:
        before = int(self.ranges[variable].get("multiple_of", 1))
        if step > 1 and before % step:
            self.ranges[variable] = dict.fromkeys(("min", "multiple_of"), math.lcm(before, step))
            self.notes[variable] = why

    def _keep_to_limits(self) -> None:
        """Limit the length of a row that the kernel does not loop over, or that it keeps in an array."""
        coordinates = [span.coordinate for span in self.axes.spans if INNER in span.axes]
        counters, kernel = self._open_counters(), self.kernel
        indices = [access.at.address for access in kernel.trace.accesses if access.at.array not in kernel.tensors]
        guarded = [index for index in indices if any(bound.constant for bound in self.axes.bounds(index.part(bool)))]
        limit: int | str = TODO
        if coordinates and all(each.symbols.isdisjoint({*counters, *GROUP_IDS}) for each in coordinates):
            why = "a row must fit in one group"
            limit = (self.size[0] or TODO) if coordinates == [symbol("_L.x")] else TODO
        elif coordinates and any(index.symbols & counters for index in indices if index not in guarded):
            why = "the kernel keeps a row in an array"
        else:
            return
        variable = self.geometry.variables[INNER]
        self.ranges[variable]["max"], self.notes[variable] = limit, why

    def counts(self) -> tuple[str, list[str]] | None:
        """Give `threads` or `groups`, and their number along each axis."""
        extents = {i: self.geometry.size(span.axes) for i, span in self.spans.items()}
        each = {i: self._per_thread(i) for i in self.spans}
        by_thread = all(each.values()) and all(i in each or self.size[i] == 1 for i in range(self.rank))
        if extents and by_thread and not self.kernel.is_flat:
            return "threads", [_ceil(extents.get(i, ONE), each.get(i) or 1) for i in range(max(extents) + 1)]
        if not all(map(self._reach, self.spans)):
            return None
        return "groups", [
            _ceil(extents[i], self._reach(i)) if i in extents else "1" for i in range(max([0, *extents]) + 1)
        ]

    def _per_thread(self, i: int) -> Fraction | None:
        """Count the elements from one thread to the next, if the global id gives the place."""
        span, axis = self.spans[i], "xyz"[i]
        lane = span.coordinate.coefficient(f"_L.{axis}")
        sizes = symbol(f"_S.{axis}"), number(self.size[i])
        return lane if lane and any(_step(span, i) == size * number(lane) for size in sizes) else None


def _step(span: Span, i: int) -> Polynomial:
    group = symbol(GROUP_IDS[i])
    return span.coordinate.part(group.lone.__eq__).over(group) or ONE


def _lanes(coordinate: Polynomial, lane: str) -> int:
    """Count the lanes that fill the next larger step of a coordinate: 16 in `16 * tile + lane`. 0 if there is none."""
    own = coordinate.coefficient(lane)
    larger = [n for product, n in coordinate.terms if len(product) == 1 and n > own > 0]
    return min(larger) // own if larger else 0


def _is_fixed_tree(index: Polynomial) -> bool:
    """Say whether a lane reaches for a neighbour at a constant distance, or at one that is halved from a constant."""
    starts = [start for name in index.symbols for start in operands(name, "loop")[:1]]
    return "_L.x" in index.symbols and any(each.coefficient() > 1 for each in (index, *starts))


def _ceil(extent: Polynomial, step: Fraction | int) -> str:
    return str(extent) if step == 1 else f"ceil({extent} / {step})"
