"""What each of a kernel's buffers and scalars takes, as far as that is clear."""

import re
from fractions import Fraction

from gpudiff.ops import Op
from gpudiff.tools.scaffold import naming
from gpudiff.tools.scaffold.axes import by_scalars
from gpudiff.tools.scaffold.geometry import Geometry, Member, solve
from gpudiff.tools.scaffold.launch import LaunchPlan
from gpudiff.tools.scaffold.polynomial import number, operands, symbol
from gpudiff.tools.scaffold.reading import Reading, Unclear
from gpudiff.tools.scaffold.shapes import is_elementwise

_COMMUTATIVE = ("add", "mul", "max", "min", "equal", "and", "or")
_ACTIVATIONS = re.compile(r"\w*(exp2?|tanh|erf|max)f?")


class Binding:
    """Matches the kernel's parameters with the op's tensors and sizes. `doubt` says why the shapes are unknown."""

    def __init__(self, kernel: Reading, op: Op | None) -> None:
        self.kernel, self.op = kernel, op
        self.buffers = [name for name in kernel.tensors if kernel.accesses(name) or not kernel.followed]
        stored = {name for name in self.buffers if any(access.store for access in kernel.accesses(name))}
        written = stored or {name for name in self.buffers if kernel.tensors[name].writable}
        named = written if len(written) == 1 else set(filter(naming.is_output, stored))
        self.output = min(named) if len(named) == 1 else None
        # What it writes on the side, such as the means of a norm
        self.extras = [b for b in self.buffers if self.output not in (None, b) and self._first_access(b) == "="]
        self.result = "out" if op and "y" in op.tensors else "y"
        self.geometry: Geometry | None = None
        self.launch: LaunchPlan | None = None
        self.doubt = ""
        try:
            self.launch = LaunchPlan(self._solved())
            self.geometry = self.launch.geometry
        except Unclear as why:
            self.doubt = str(why)
        self.inputs = self._inputs(op) if op else {}  # the buffer of each, or None where that is in doubt
        self.values = {buffer: name for name, buffer in self.inputs.items() if buffer}  # by the parameter's path
        self.in_place = self.output in self.values
        if self.output and not self.in_place:
            self.values[self.output] = self.result
        self.values |= {buffer: f"{buffer}_" for buffer in self.extras if self.geometry}
        members = self.geometry.members if self.geometry else self._members_by_name()
        for path, (buffer, name, factor) in members.items():
            if buffer in self.values:
                self.values[path] = str(symbol(f"{self.values[buffer]}.{name}") * number(factor))
        if self.geometry:
            self.values |= {path: str(size) for path, size in self.geometry.sizes.items()}
        else:  # the user writes the shapes, in these variables
            for name in self.usual():
                exact = [path for path in kernel.integers if path.rpartition(".")[2] == name]
                if len(named_so := exact or [path for path in kernel.integers if naming.is_size(path, name)]) == 1:
                    self.values.setdefault(named_so[0], name)

    def _solved(self) -> Geometry:
        if self.op is None:
            raise Unclear("its name does not say which op it computes; with --op it can fill in more")
        if not self.kernel.followed:
            raise Unclear("it cannot follow the kernel's code")
        if self.output not in self.buffers or self.output is None:
            raise Unclear("it is not clear which buffer is its output")
        if any(p.type and not p.type.tail for p in self.kernel.tensors.values()):
            raise Unclear("its buffers have a fixed length")
        return solve(self.kernel, self.op, self.output)

    def usual(self) -> list[str]:
        """List the variables to start from, where the kernel does not show its own."""
        if self.op and is_elementwise(self.op):
            return ["n"]
        return ["M", "K", "N"] if self.op and self.op.name in naming.PRODUCTS else ["rows", "cols"]

    def _first_access(self, buffer: str | None) -> str | None:
        """Give the kind of the first access, passing over pointers that go where the trace cannot follow."""
        accesses = self.kernel.accesses(buffer) if buffer else []
        return next((store for at, store in accesses if not operands(at.address.lone, "pointer")), None)

    def reads_output(self) -> bool:
        """Say whether the kernel reads its output before it has written it."""
        return self._first_access(self.output) not in (None, "=")

    def _inputs(self, op: Op) -> dict[str, str | None]:
        if op.variadic:
            return {name: name for name in self.buffers if name != self.output}
        shapes = self.geometry.fit.shapes if self.geometry else {}
        found: dict[str, str | None] = {name: None for name in op.tensors if name not in op.defaults}
        required = list(found)
        found |= self.geometry.fit.inputs if self.geometry else {}
        free = [name for name in self.buffers if name not in (self.output, *self.extras, *found.values())]
        widest = max(map(len, shapes.values()), default=0)
        whole = [name for name in free if len(shapes.get(name, ())) == widest]
        if self.output and self.reads_output() and None in found.values() and (len(free) < len(required) or not whole):
            free.insert(0, self.output)
            whole.insert(0, self.output)
        if op.name in _COMMUTATIVE and len(free) == 2:
            return dict(zip(required, free, strict=True))
        if required[:1] == ["gate"] and not any(naming.is_input(b, name) for b in free for name in required):
            found["gate"] = self._activated(free)
        if op.name == "gemm" and self.reads_output():
            found["c"] = self.output
        if required[:1] in (["x"], ["data"]) and len(whole) == 1 and not found[required[0]]:
            found[required[0]] = whole[0]
        for name in (name for name in op.tensors if not found.get(name)):
            named = [buffer for buffer in free if buffer not in found.values() and self._may_be(buffer, name)]
            found |= {name: named[0]} if len(named) == 1 else {}
        # Where one buffer and one input are left, they belong together.
        buffers, names = [b for b in free if b not in found.values()], [n for n in op.tensors if not found.get(n)]
        if len(buffers) == len(names) == 1 and (names[0] in required or (self.geometry and buffers[0] not in whole)):
            found[names[0]] = buffers[0]
        return {name: found[name] for name in op.tensors if name in found}

    def _activated(self, buffers: list[str]) -> str | None:
        """Find the one buffer whose values go through an activation."""
        trace = self.kernel.trace
        values = [*trace.comparisons, *(symbol(call) for call in trace.calls if _ACTIVATIONS.fullmatch(call.step))]
        found = [buffer for buffer in buffers if any(buffer in value.sources for value in values)]
        return found[0] if len(found) == 1 else None

    def _may_be(self, buffer: str, name: str) -> bool:
        if naming.is_index(name):
            return self.kernel.holds_integers(buffer)
        return naming.is_input(buffer, name)

    def _members_by_name(self) -> dict[str, Member]:
        """Bind the offsets, strides and extents whose names say what they are, where the geometry is not known."""
        kernel, members = self.kernel, {}
        inputs = [name for name in kernel.tensors if name != self.output]
        for path in kernel.integers:
            numbered = naming.numbered(path) if kernel.contains(r"\bn[eb]0\d\b") else None
            if numbered and (numbered[1] or 0) < len(inputs):
                kind, position, axis = numbered
                buffer = self.output or "" if position is None else inputs[position]
                scalar = kernel.item(buffer)[0] if buffer else None
                if kind == "dim" or (scalar and scalar.code):
                    factor = scalar.size if scalar and kind == "stride" else 1
                    members[path] = Member(buffer, f"{kind}({axis})", Fraction(factor))
            for buffer in (name for name in self.buffers if naming.is_offset(path, name)):
                units = {by_scalars(kernel, a.at.address).get((path,)) for a in kernel.accesses(buffer)}
                scalar, unit = kernel.item(buffer)[0], units.pop() if len(units) == 1 else None
                if scalar and unit and unit.constant:
                    members[path] = Member(buffer, "offset", scalar.size / unit.constant)
        return members
