"""Mistakes in a case that show without evaluating anything."""

import dataclasses
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from gpudiff import dtypes
from gpudiff.case.expression import CONSTANTS, Expression
from gpudiff.case.model import Case
from gpudiff.errors import Place, UserError, suggest
from gpudiff.ops import Op
from gpudiff.patterns import PATTERNS

OPERAND_FORMATS = ("tf32", "q8")


def check_case(case: Case) -> None:
    _check_arguments(case)
    _check_each_name_is_new(case)
    _check_tensors(case)
    _check_kernels(case)
    _check_names(case)


def _check_arguments(case: Case) -> None:
    op = case.op
    tensors = op.tensors if op.file is None else list(op.parameters)
    attrs = [name for name in op.parameters if name not in (op.tensors if op.file is None else case.inputs)]
    for name, tensor in case.inputs.items():
        if name not in tensors and not op.variadic:
            raise UserError(f"{op.name} has no input '{name}'{suggest(name, tensors)}", tensor.place)
    for name, value in case.attrs.items():
        if name not in attrs and not (op.variadic and op.file):
            raise UserError(f"{op.name} has no attr '{name}'{suggest(name, attrs)}", value.place)
        if op.file is None and not value.names:
            check_attr(op, name, value({}), value.place)
    for name in op.parameters:
        if name not in (*op.defaults, *case.inputs, *case.attrs):
            kind = "input or attr" if op.file else "input" if name in tensors else "attr"
            raise UserError(f"{op.name} needs the {kind} '{name}'", case.op_place)


def check_attr(op: Op, name: str, value: Any, place: Place) -> None:
    """Text where a built-in op wants something else would be taken as true, or as the default branch."""
    hint = op.parameters[name].annotation
    if get_origin(hint) is Literal and value not in get_args(hint):
        raise UserError(f"'{name}' cannot be '{value}'{suggest(str(value), map(str, get_args(hint)))}", place)
    if isinstance(value, str) and get_origin(hint) is not Literal and str not in (hint, *get_args(hint)):
        raise UserError(f"'{name}' cannot be the text '{value}'; for an expression, write ={value}", place)


def _check_each_name_is_new(case: Case) -> None:
    def refuse(name: str, place: Place, hint: str = "") -> None:
        if name in taken:
            raise UserError(f"the name '{name}' is already taken{hint}", place)

    taken = {"device", *case.sweep}
    for table in (case.let, case.inputs, case.outputs):
        for name, item in table.items():
            in_place = table is case.outputs and name in case.inputs
            refuse(
                name,
                item.place,
                f"; to write in place, name the output otherwise and give it `into: {name}`" * in_place,
            )
        taken |= table.keys()
    for kernel in case.kernels:
        for name, scratch in kernel.scratch.items():
            refuse(name, scratch.at())


def _check_tensors(case: Case) -> None:
    for kind, tensors in (("inputs", case.inputs), ("outputs", case.outputs)):
        if not tensors:
            raise UserError(f"the case has no {kind}", case.op_place)
    known = {*PATTERNS, *case.op.patterns}
    for tensor in (*case.inputs.values(), *case.outputs.values()):
        for pattern in tensor.patterns:
            if pattern not in known:
                raise UserError(f"unknown pattern '{pattern}'{suggest(pattern, known)}", tensor.place)
        if tensor.into is not None and tensor.into not in case.inputs:
            raise UserError(f"'{tensor.into}' is not an input{suggest(tensor.into, case.inputs)}", tensor.place)
        layout = tensor.layout
        if layout.kind != "dense" and (layout.buffer or layout.strides):
            raise UserError("a layout is either a kind to sweep or an exact view, not both", layout.at())


def _check_kernels(case: Case) -> None:
    if not case.kernels:
        raise UserError("the case has no kernels and no runtimes", case.op_place)
    seen = set()
    for kernel in case.kernels:
        if kernel.name in seen:
            raise UserError(f"two kernels are named '{kernel.name}'; give each its own name", kernel.place)
        seen.add(kernel.name)
        for step in kernel.passes:
            for key, backend, language in (("overrides", "wgpu", "WGSL"), ("shared_bytes", "cuda", "CUDA")):
                if getattr(step, key) and kernel.backend != backend:
                    raise UserError(f"'{key}' is only for {language} kernels", step.place)
        clearable = [*(name for name, output in case.outputs.items() if not output.into), *kernel.scratch]
        for name in kernel.zeroed:
            if name not in clearable:
                raise UserError(f"'{name}' is not an output or scratch tensor{suggest(name, clearable)}", kernel.place)


def _check_names(case: Case) -> None:
    tensors = case.inputs | case.outputs
    buffers = [tensor.layout.buffer for tensor in tensors.values() if tensor.layout.buffer]
    known = {*case.sweep, *case.let, *case.attrs, *case.op.defaults, *tensors, *buffers, "device"}
    sections: list[tuple[Any, set[str]]] = [([case.let, case.where, case.attrs, tensors], known)]
    sections += [(kernel, known | set(kernel.scratch)) for kernel in case.kernels]
    for section, names in sections:
        for expression in expressions_in(section):
            for name in sorted(expression.names - names - {*CONSTANTS, *OPERAND_FORMATS}):
                if dtypes.find(name) is None:
                    hint = suggest(name, names | set(CONSTANTS)) or suggest(name, names)
                    where = "" if expression.text == name else f" in '{expression.text}'"
                    raise UserError(f"unknown name '{name}'{where}{hint}", expression.place)


def expressions_in(value: Any) -> Iterator[Expression]:
    if isinstance(value, Expression):
        yield value
    elif isinstance(value, list | dict) or dataclasses.is_dataclass(value):
        items = value if isinstance(value, list) else (value if isinstance(value, dict) else vars(value)).values()
        for item in items:
            yield from expressions_in(item)
