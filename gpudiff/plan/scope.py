"""The names that expressions see at one point. Each is worked out when first asked for."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from gpudiff import formats
from gpudiff.case import Case, Kernel, Point, TensorSpec
from gpudiff.case.expression import CONSTANTS, Expression
from gpudiff.case.validation import check_attr
from gpudiff.errors import Place, UserError, suggest
from gpudiff.formats import DTYPES, F32, DType, Shape
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.views import LAYOUTS, View, dense_strides, swept

MAX_TENSOR_BYTES = 4 << 30
MAX_RANK = 16


class NotYet(UserError):
    """The name has no value yet: it needs a device, an output's shape or a variable that the point lacks."""


class Scope(dict[str, Any]):
    max_bytes: float = MAX_TENSOR_BYTES

    def __init__(self, case: Case, point: Point, layout: str = "dense") -> None:
        super().__init__(point)
        self.case, self.layout = case, layout
        self.shapes: dict[str, Shape] = {}  # of the outputs, once the op has given them
        self.kernel: Kernel | None = None
        self._pending: list[str] = []

    def on(self, kernel: Kernel, device: DeviceInfo | None) -> "Scope":
        """Return a copy that also sees the kernel's scratch tensors, and `device` if one is given."""
        scope = Scope(self.case, self, self.layout)
        scope.shapes, scope.kernel, scope.max_bytes = self.shapes, kernel, self.max_bytes
        if device is not None:
            scope["device"] = device
        return scope

    def defines(self, name: str) -> bool:
        """Whether a parameter with this name binds by itself."""
        case = self.case
        tables = (case.sweep, case.let, case.inputs, case.outputs, case.attrs, case.op.defaults)
        scratch = self.kernel.scratch if self.kernel else ()
        return any(name in table for table in tables) or name in scratch or name in self.shared_buffers()

    def unmet(self, conditions: Iterable[Expression]) -> Expression | None:
        """Return the first condition that is false. One that cannot be decided yet counts as true."""
        for condition in conditions:
            try:
                if not condition(self):
                    return condition
            except NotYet:
                pass
        return None

    def attrs(self) -> dict[str, Any]:
        values = {name: value(self) for name, value in self.case.attrs.items()}
        for name, value in self.case.attrs.items():
            if value.names and self.case.op.file is None:
                check_attr(self.case.op, name, values[name], value.place)
        return values

    def inputs(self) -> dict[str, View]:
        """Return the inputs that are present at this point."""
        return {name: view for name in self.case.inputs if (view := self[name]).present}

    def dtype(self, expression: Expression | None, default: DType = F32) -> DType:
        if expression is None:
            return default
        name = str(expression(self))
        if (found := formats.find(name)) is None:
            raise UserError(f"unknown dtype '{name}'{suggest(name, DTYPES)}", expression.place)
        return found

    def output_dtype(self, output: TensorSpec) -> DType:
        if output.into:
            return self.dtype(output.dtype, self[output.into].type)
        types = [view.type for view in self.inputs().values()] or [F32]
        first = types[0] if types[0].block == 1 else F32
        floats = (dtype for dtype in types if dtype.is_float and not dtype.coarse)
        return self.dtype(output.dtype, next(floats, first))

    def wants(self, tensor: TensorSpec) -> bool:
        return all(condition(self) for condition in tensor.where)

    def __missing__(self, name: str) -> Any:
        if name in self._pending:
            raise UserError(f"'{name}' depends on itself: {' > '.join([*self._pending, name])}", self._place())
        self._pending.append(name)
        try:
            value = self[name] = self._resolve(name)
        except RecursionError:
            raise UserError("these values depend on each other too deeply", self._place()) from None
        finally:
            self._pending.pop()
        return value

    def _place(self, back: int = 0) -> Place:
        """Find the line of the name that is being evaluated, or of the one `back` steps before it."""
        case = self.case
        owners: dict[str, Any] = case.attrs | case.outputs | case.inputs | case.let
        pending = self._pending[: len(self._pending) - back]
        return next((owners[name].place for name in reversed(pending) if name in owners), case.op_place)

    def _resolve(self, name: str) -> Any:
        case = self.case
        if name in case.let:
            return case.let[name](self)
        if name in case.inputs or name in case.outputs:
            return self._tensor(case.inputs.get(name) or case.outputs[name])
        if name == "device" or name in case.sweep:
            raise NotYet("shapes, dtypes and attrs are the same on every device, so cannot use `device`", self._place())
        if self.kernel and (scratch := self.kernel.scratch.get(name)):
            shape, dtype = scratch.shape.integers(self), self.dtype(scratch.dtype)
            view = View(name, name, dtype, shape, 0, dense_strides(dtype.item_shape(shape)))
            return _limited(view, self.max_bytes, scratch.at())
        if name in case.attrs:
            return case.attrs[name](self)
        if name in case.op.defaults:
            absent = View(name, name, F32, (), 0, (), present=False)
            return absent if name in case.op.tensors else case.op.defaults[name]
        if name in self.shared_buffers():
            views = [self[tensor] for tensor in self.shared_buffers()[name]]
            size = max(view.end for view in views) // views[0].type.itemsize
            return View(name, name, views[0].type, (size,), 0, (1,), present=any(views))
        return named.name if (named := formats.find(name)) else CONSTANTS[name]

    def shared_buffers(self) -> dict[str, list[str]]:
        shared: dict[str, list[str]] = {}
        for tensor in (*self.case.inputs.values(), *self.case.outputs.values()):
            if tensor.layout.buffer:
                shared.setdefault(tensor.layout.buffer, []).append(tensor.name)
        return shared

    def _tensor(self, tensor: TensorSpec) -> View:
        name = tensor.name
        if not self.wants(tensor):
            return View(name, name, self.dtype(tensor.dtype), (), 0, (), present=False)
        if tensor.shape is not None:
            shape = tensor.shape.integers(self)
            if graph := self.case.graph:
                graph.inputs[name].require(shape, f"{graph.name} takes '{name}'", tensor.place)
            return self._placed(tensor, self.dtype(tensor.dtype), shape)
        if name not in self.shapes:
            raise NotYet(
                f"the shape of '{name}' comes from the op, so the op's arguments cannot use it", self._place(1)
            )
        dtype, shape = self.output_dtype(tensor), self.shapes[name]
        if tensor.into is None:
            return self._placed(tensor, dtype, shape)
        host: View = self[tensor.into]
        if (host.shape, host.type) != (shape, dtype):
            message = f"'{name}' is {dtype.name} {list(shape)}, so it cannot go into {host.dtype} {list(host.shape)}"
            raise UserError(message, tensor.place)
        return dataclasses.replace(host, name=name)

    def _placed(self, tensor: TensorSpec, dtype: DType, shape: Shape) -> View:
        layout = tensor.layout
        if dtype.block > 1 and (not shape or shape[-1] % dtype.block or tensor.shape is None):
            message = f"{dtype.name} is for inputs whose last axis is a multiple of {dtype.block}"
            raise UserError(f"{message}; '{tensor.name}' is {list(shape)}", tensor.place)
        items = dtype.item_shape(shape)
        offset, strides = 0, dense_strides(items)
        if layout.kind != "dense" and self.layout != "dense":
            claimed = LAYOUTS[layout.kind]
            position = [*self.case.inputs, *self.case.outputs].index(tensor.name)
            align = layout.align.integer(self, 1) if layout.align else 1
            offset, strides = swept(items, self.layout if self.layout in claimed else claimed[-1], position, align)
        elif layout.kind != "dense" and layout.align:
            strides = swept(items, "offset", 0, layout.align.integer(self, 1))[1]
        if layout.offset:
            offset = layout.offset.integer(self)
        if layout.strides and len(strides := layout.strides.integers(self)) != len(shape):
            raise layout.strides.error(f"'{tensor.name}' is {list(shape)}, and needs one stride for each axis")
        slack = layout.slack.integer(self) if layout.slack else 0
        view = View(tensor.name, layout.buffer or tensor.name, dtype, shape, offset, strides, slack)
        if dtype.packed and (layout.kind != "dense" or offset or not view.dense):
            raise UserError(f"{dtype.name} is packed across the whole tensor, so it must be dense", layout.at())
        return _limited(view, self.max_bytes, tensor.place)


def _limited(view: View, max_bytes: float, place: Place) -> View:
    if view.ndim > MAX_RANK:
        raise UserError(f"'{view.name}' has {view.ndim} axes; the limit is {MAX_RANK}", place)
    nbytes = max(view.reach, view.type.nbytes(view.size // view.type.block))
    if nbytes > max_bytes:
        message = f"'{view.name}' {list(view.shape)} takes {nbytes / 2**30:,.1f} GiB"
        raise UserError(f"{message}; the limit for a tensor is {MAX_TENSOR_BYTES >> 30} GiB", place)
    return view
