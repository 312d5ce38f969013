"""Binding a pass's parameters by name."""

import re
import struct
from collections.abc import Mapping
from typing import Any

from msgspec import structs

from gpudiff.case import Kernel, Pass
from gpudiff.case.expression import Expression
from gpudiff.case.validation import expressions_in
from gpudiff.errors import Place, UserError, suggest
from gpudiff.languages import language_of
from gpudiff.languages.signature import BFLOAT16, Parameter, Type
from gpudiff.plan.launch import Argument, Constants, Dispatch, Headed, Local, Pointer, Program
from gpudiff.plan.programs import program, source
from gpudiff.plan.scope import Scope
from gpudiff.plan.views import View

MAX_CONSTANT_BYTES = 1 << 16
_FLOATS = {"e": "f16", "f": "f32", "d": "f64"}  # by struct code


def dispatches(kernel: Kernel, scope: Scope, slots: Mapping[str, int]) -> list[Dispatch]:
    """Bind each pass that applies. `slots` gives each buffer's position in the launch."""
    steps = [step for step in kernel.passes if scope.unmet(step.where) is None]
    return [_Binder(step, scope, slots).dispatch(program(step, scope)) for step in steps]


class _Binder:
    def __init__(self, step: Pass, scope: Scope, slots: Mapping[str, int]) -> None:
        self.step, self.scope, self.slots = step, scope, slots
        self.language = language_of(step.source)
        self.missing: list[tuple[str, Parameter]] = []  # the paths that nothing binds

    def dispatch(self, program: Program) -> Dispatch:
        step, scope, signature = self.step, self.scope, program.signature
        if program.unreadable:
            return Dispatch(program, [], (), None)
        self.refuse_strays({name: step.args[name] for name in step.own_args}, signature.parameters, signature.entry)
        arguments = [self.argument(parameter) for parameter in signature.parameters]
        if self.missing:
            raise self.unbound()
        if self.language.exclusive_writes:
            _refuse_aliases(signature.parameters, arguments, step.place)

        size = signature.group_size and _padded(signature.group_size)
        if step.group_size is not None:
            given = self.extents(step.group_size, 1)
            if size and given != size:
                raise step.group_size.error(f"the source sets the group size to {list(size)}")
            size = given
        if step.groups is not None and size:
            groups = self.extents(step.groups, 0)
        elif step.threads is not None and (size or not self.language.needs_group_size):
            groups = tuple([-(-n // m) for n, m in zip(self.extents(step.threads, 0), size or (1, 1, 1), strict=True)])
        else:
            raise UserError("this kernel needs a 'group_size'", step.place)
        return Dispatch(
            program, arguments, groups, size or None, step.shared_bytes.integer(scope) if step.shared_bytes else 0
        )

    def extents(self, expression: Expression, lowest: int) -> tuple[int, ...]:
        extents = expression.integers(self.scope, lowest)
        if not 1 <= len(extents) <= 3:
            raise expression.error("a launch has one to three axes")
        return _padded(extents)

    def refuse_strays(self, given: Mapping[str, Any], known: Any, owner: str) -> None:
        """Refuse a key that names nothing, unless the source has the name under other defines."""
        names = [item.name for item in known]
        for name in given.keys() - names:
            if name not in source(self.step, self.scope).words:
                place = given[name].place if isinstance(given[name], Expression) else self.step.place
                raise UserError(f"{owner} has no '{name}' to bind{suggest(name, names)}", place)

    def find(self, name: str, given: Mapping[str, Any]) -> tuple[Any, Place]:
        """Find the value for a name: from `args`, else by that name, else an empty mapping for a struct to fill."""
        if isinstance(entry := given.get(name), Expression):
            return entry(self.scope), entry.place
        if entry is None and (name in self.scope or self.scope.defines(name)):
            return self.scope[name], self.step.place
        return entry or {}, self.step.place

    def argument(self, parameter: Parameter) -> Argument:
        value, place = self.find(parameter.name, self.step.args)
        if parameter.kind == "local":
            return self.local(parameter, value, place)
        if parameter.type and parameter.type.fields and parameter.type.tail:
            value = self.headed(parameter, parameter.type, value, place)
            if isinstance(value, Headed):
                return value
        if parameter.kind == "buffer" and (value is None or isinstance(value, View)):
            if value:
                self.refuse_wrong_default(value, parameter)
                if value.offset and self.host_adds_offset(value):
                    return Pointer(self.slots[value.buffer], value.type.nbytes(value.offset))
            return self.slots[value.buffer] if value else None
        if parameter.type is None:
            self.missing.append((parameter.name, parameter))
            return None
        data = self.packed(parameter.name, parameter.type, value, place, parameter)
        return data if parameter.kind == "value" else Constants(data)

    def host_adds_offset(self, view: View) -> bool:
        """Say whether to pass a pointer to the view's first element, as some hosts do if no offset is passed."""
        kernel, case = self.scope.kernel, self.scope.case
        if kernel is None or not self.language.offsets_pointers:
            return False
        layout = (case.inputs | case.outputs)[view.name].layout
        told = re.compile(rf"\b{re.escape(view.name)}\s*\.\s*offset\b")
        # An exact view's offset is an expression, which the kernel may well be given in other words.
        return layout.offset is None and not any(told.search(e.text) for e in expressions_in([kernel.passes, case.let]))

    def refuse_wrong_default(self, view: View, parameter: Parameter) -> None:
        """Refuse a default dtype that the source contradicts. A stated one is trusted: kernels may cast pointers."""
        tensor = self.scope.case.inputs.get(view.name) or self.scope.case.outputs.get(view.name)
        if tensor is None or tensor.dtype is not None or tensor.into or not view.type.is_float:
            return
        scalar = parameter.type
        while scalar and scalar.element:
            scalar = scalar.element
        if scalar is None:
            return
        declared = "bf16" if scalar == BFLOAT16 else _FLOATS.get(scalar.code)
        if declared and declared != view.dtype:
            message = f"'{view.name}' is {view.dtype} by default, but {parameter.place} declares it as {scalar.name}"
            raise UserError(f"{message}; give it `dtype: {declared}`, or state the dtype that it has", tensor.place)

    def headed(self, parameter: Parameter, type_: Type, value: Any, place: Place) -> Any:
        """Bind a tensor to the array that ends a struct. Any other value comes back as it is."""
        *fields, last = type_.fields
        tensor = self.find(last.name, value)[0] if isinstance(value, dict) else value
        if not isinstance(tensor, View) or not tensor:
            return value
        if not fields:
            return tensor
        if tensor is value or last.offset % 4:
            example = ", ".join([*(f"{field.name}: ..." for field in fields), f"{last.name}: {tensor.name}"])
            cause = (
                f"give `{parameter.name}: {{{example}}}` under `args`" if tensor is value else "they must fill words"
            )
            raise UserError(f"'{parameter.name}' has fields before its array; {cause}", place)
        header = structs.replace(type_, size=last.offset, fields=tuple(fields))
        return Headed(self.packed(parameter.name, header, value, place, parameter), self.slots[tensor.buffer])

    def local(self, parameter: Parameter, value: Any, place: Place) -> Local:
        element = parameter.type and parameter.type.element
        units = {"bytes": 1} | ({"elements": element.stride} if element else {})
        if isinstance(value, dict) and len(value) == 1:
            ((unit, amount),) = value.items()
            if unit in units and isinstance(amount, Expression):
                return Local(amount.integer(self.scope, 1) * units[unit])
        example = f"args: {{{parameter.name}: {{bytes: 256}}}}"
        raise UserError(
            f"'{parameter.name}' ({parameter.place}) is local memory; give its size, as in {example}", place
        )

    def unbound(self) -> UserError:
        case = self.scope.case
        known = [*case.inputs, *case.outputs, *case.sweep, *case.let, *case.attrs]
        names = ", ".join(f"'{path}' ({parameter.place})" for path, parameter in self.missing)
        if len(self.missing) > 1:
            return UserError(f"nothing binds {names}; give them under `args`", self.step.place)
        hint = suggest(self.missing[0][0].rpartition(".")[2], known)
        return UserError(f"nothing binds {names}; give it under `args`{hint}", self.step.place)

    def packed(self, path: str, type_: Type, value: Any, place: Place, parameter: Parameter) -> bytes:
        if type_.size > MAX_CONSTANT_BYTES:
            raise UserError(f"'{path}' is over {MAX_CONSTANT_BYTES:,} bytes; bind a tensor to it", place)
        if type_.fields and isinstance(value, dict):
            self.refuse_strays(value, type_.fields, f"'{path}'")
            parts = [(f.offset, f"{path}.{f.name}", f.type, *self.find(f.name, value)) for f in type_.fields]
        elif type_.element and type_.element.fields and type_.count is None and isinstance(value, dict):
            return self.packed(path, type_.element, value, place, parameter)  # a C pointer to one struct
        elif value == {}:
            self.missing.append((path, parameter))
            return b""
        elif element := type_.element:
            items = _items(path, type_, value, place)
            parts = [(i * element.stride, f"{path}[{i}]", element, item, place) for i, item in enumerate(items)]
        else:
            return _scalar(path, type_, value, place)
        data = bytearray()
        for offset, name, inner, item, at in parts:
            data += bytes(offset - len(data)) + self.packed(name, inner, item, at, parameter)
        return bytes(data.ljust(type_.size, b"\0"))


def _refuse_aliases(parameters: tuple[Parameter, ...], arguments: list[Argument], place: Place) -> None:
    first: dict[int, Parameter] = {}
    for parameter, slot in zip(parameters, arguments, strict=True):
        if isinstance(slot, int) and (other := first.setdefault(slot, parameter)).writable != parameter.writable:
            message = f"'{other.name}' and '{parameter.name}' bind one buffer"
            raise UserError(f"{message}, and WebGPU cannot bind a buffer as both read and read_write", place)


def _padded(extents: tuple[int, ...]) -> tuple[int, ...]:
    return (*extents, 1, 1)[:3]


def _items(path: str, type_: Type, value: Any, place: Place) -> tuple[Any, ...]:
    width = type_.element.count if type_.element else None
    if isinstance(value, tuple) and width and not any(isinstance(item, tuple) for item in value):
        value = tuple(value[i : i + width] for i in range(0, len(value), width))  # a flat list, for an array of vectors
    if isinstance(value, tuple) and type_.count in (None, len(value)):
        return value
    if type_.count is None and isinstance(value, int | float):
        return (value,)
    wanted = "a tensor or a list" if type_.count is None else f"a list of {type_.count}"
    raise UserError(f"'{path}' is {type_.name}, which takes {wanted}, not {_shown(value)}", place)


def _scalar(path: str, type_: Type, value: Any, place: Place) -> bytes:
    if type_.code not in "efd" and isinstance(value, float) and value.is_integer():
        value = int(value)
    try:
        if type_.code:
            return struct.pack("<" + type_.code, value)
    except (struct.error, OverflowError):
        pass
    raise UserError(f"'{path}' is {type_.name}, which cannot hold {_shown(value)}", place)


def _shown(value: Any) -> str:
    if isinstance(value, View):
        return f"the tensor {value.name}"
    return "a mapping" if isinstance(value, dict) else repr(list(value) if isinstance(value, tuple) else value)
