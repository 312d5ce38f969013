"""Mistakes in a case that show without evaluating anything."""

import dataclasses
import difflib
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from gpudiff import formats
from gpudiff.backends import MODEL_RUNTIMES, backend
from gpudiff.case.data import Case, Kernel, ModelCase, Pass
from gpudiff.case.expression import CONSTANTS, Constant, Expression, ListOf
from gpudiff.errors import Place, UserError, suggest
from gpudiff.languages import LANGUAGES
from gpudiff.ops import Op, built_in
from gpudiff.patterns import PATTERNS

_NAME_EACH = "give each its own `name`, and say which it is with `runtime`"


def check_case(case: Case) -> None:
    _check_arguments(case)
    _check_each_name_is_new(case)
    _check_tensors(case)
    _check_kernels(case)
    _check_names(case)
    _check_variables_are_used(case)


def check_model_case(case: ModelCase) -> None:
    listed = [size for values in case.sweep.values() for size in (values if isinstance(values, list) else [values.min])]
    for size in (*listed, *(size for point in case.points + case.deep_points for size in point.values())):
        if type(size) is not int or size < 0:
            raise UserError(f"the size of an axis must be a whole number, not '{size}'", case.sweep_place)
    for i, kernel in enumerate(case.kernels):
        if kernel.backend not in MODEL_RUNTIMES:
            raise UserError(f"{kernel.backend} cannot run an ONNX model", kernel.place)
        if any(kernel.name == other.name for other in case.kernels[:i]):
            raise UserError(f"there are two runtimes named '{kernel.name}'; {_NAME_EACH}", kernel.place)
        _check_options(kernel)
        for expression in expressions_in(kernel.options):
            if expression.names:
                raise expression.error("a model's options are the same at every point, so cannot use a name")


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
        if op.file is not None:
            _refuse_variable_as_text(case, name, value)
    for name in op.parameters:
        if name not in (*op.defaults, *case.inputs, *case.attrs):
            kind = "input or attr" if op.file else "input" if name in tensors else "attr"
            raise UserError(f"{op.name} needs the {kind} '{name}'", case.op_place)


def check_attr(op: Op, name: str, value: Any, place: Place) -> None:
    """Refuse text where a built-in op wants something else. It would be taken as true, or as the default branch."""
    hint = op.parameters[name].annotation
    if get_origin(hint) is Literal:
        if value not in get_args(hint):
            raise UserError(f"'{name}' cannot be '{value}'{suggest(str(value), map(str, get_args(hint)))}", place)
    elif isinstance(value, tuple):
        for item in value:
            check_attr(op, name, item, place)
    elif isinstance(value, str) and not _takes_text(hint):
        raise UserError(f"'{name}' cannot be the text '{value}'; for an expression, write ={value}", place)


def _takes_text(hint: Any) -> bool:
    return hint is str or get_origin(hint) is Literal or any(map(_takes_text, get_args(hint)))


def _refuse_variable_as_text(case: Case, name: str, value: Expression) -> None:
    """Refuse an attr of a user's op whose text is the name of a variable. Its = has probably been left out."""
    parameter = case.op.parameters.get(name)
    if parameter and (isinstance(parameter.default, str) or _takes_text(parameter.annotation)):
        return
    for item in value.items if isinstance(value, ListOf) else [value]:
        if isinstance(item, Constant) and item.text in (*case.sweep, *case.let):
            advice = f"write ={item.text} for the variable, or ='{item.text}' for the text"
            raise UserError(f"'{name}' is given the text '{item.text}'; {advice}", item.place)


def _check_each_name_is_new(case: Case) -> None:
    def refuse(name: str, place: Place, hint: str = "") -> None:
        if name in taken:
            raise UserError(f"the name '{name}' is already taken{hint}", place)

    taken = {"device", *case.sweep}
    for table in (case.let, case.inputs, case.outputs):
        for name, item in table.items():
            in_place = f"; to write in place, name the output otherwise and give it `into: {name}`"
            refuse(name, item.place, in_place if table is case.outputs and name in case.inputs else "")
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
            advice = "give each its own name" if kernel.passes else _NAME_EACH
            raise UserError(f"two kernels are named '{kernel.name}'; {advice}", kernel.place)
        seen.add(kernel.name)
        if not kernel.passes:
            _check_runtime(case, kernel)
        for step in kernel.passes:
            _check_pass(step, kernel)
        clearable = [*(name for name, output in case.outputs.items() if not output.into), *kernel.scratch]
        for name in kernel.zeroed:
            if name not in clearable:
                raise UserError(f"'{name}' is not an output or scratch tensor{suggest(name, clearable)}", kernel.place)


def _check_runtime(case: Case, kernel: Kernel) -> None:
    _check_options(kernel)
    reads_onnx, place = kernel.backend in MODEL_RUNTIMES, kernel.place
    if kernel.opset is not None and (not kernel.nodes or not 0 < kernel.opset < 1000):
        raise UserError("'opset' is a version of ONNX, such as 21, and only for 'nodes'", place)
    if not kernel.graph and not kernel.nodes:
        if case.op.file:
            advice = "; give it a `graph` or `nodes` that compute the same" if reads_onnx else ""
            raise UserError(f"{kernel.name} has only built-in ops, so it cannot run {case.op.name}{advice}", place)
        if kernel.constants:
            raise UserError("'constants' is only for a 'graph' or 'nodes'", place)
        return
    if not reads_onnx:
        _check_built_in_nodes(kernel)
    for name in kernel.constants:
        if name not in case.inputs:
            raise UserError(f"'{name}' is not an input{suggest(name, case.inputs)}", place)
    if graph := kernel.graph:
        for name in sorted(graph.inputs.keys() - case.inputs.keys()):
            raise UserError(f"{graph.name} takes '{name}', which the case lacks{suggest(name, case.inputs)}", place)
        for name in sorted(case.outputs.keys() - graph.outputs.keys()):
            raise UserError(f"{graph.name} has no output '{name}'{suggest(name, graph.outputs)}", place)
    for node in kernel.nodes:
        for name in case.inputs.keys() & node.output_names:
            raise UserError(f"'{name}' is an input, so no node can give it", node.at("outputs"))


def _check_built_in_nodes(kernel: Kernel) -> None:
    """A runtime that reads no ONNX takes nodes that are built-in ops."""
    if kernel.graph or kernel.constants or kernel.opset:
        raise UserError(f"{kernel.backend} cannot run an ONNX graph", kernel.place)
    for node in kernel.nodes:
        if (op := built_in().get(node.op)) is None:
            hint = suggest(node.op.lower(), built_in())
            raise UserError(f"{kernel.backend}'s nodes are built-in ops, and '{node.op}' is none{hint}", node.at("op"))
        attrs = [name for name in op.parameters if name not in op.tensors]
        for name in sorted(node.attrs.keys() - attrs):
            raise UserError(f"{op.name} has no attr '{name}'{suggest(name, attrs)}", node.at("attrs"))
        for name in op.parameters:
            if name not in (*op.defaults, *op.tensors[: len(node.inputs)], *node.attrs):
                raise UserError(f"{op.name} needs '{name}'", node.at("op"))
        if len(node.inputs) > len(op.tensors) and not op.variadic:
            raise UserError(f"{op.name} takes only the inputs {', '.join(op.tensors)}", node.at("inputs"))


def _check_options(kernel: Kernel) -> None:
    for kind in kernel.options:
        if kind not in backend(kernel.backend).options:
            raise UserError(f"{kernel.backend} takes no '{kind}_options'", kernel.place)


def _check_pass(step: Pass, kernel: Kernel) -> None:
    """Refuse the keys that the kernel would never see."""
    for language in LANGUAGES:
        for key in language.keys:
            if getattr(step, key) and kernel.backend != language.backend:
                raise UserError(f"'{key}' is only for {language.name} kernels", step.place)
    if kernel.is_function and (len(kernel.passes) > 1 or step.where):
        raise UserError("a Python kernel is one function, so it takes no 'passes'", step.place)
    for name, value in step.args.items() if kernel.is_function else ():
        if not isinstance(value, Expression):
            raise UserError(f"'{name}' must be an expression, as a Python kernel has no structs", step.place)


def _check_names(case: Case) -> None:
    tensors = case.inputs | case.outputs
    buffers = [tensor.layout.buffer for tensor in tensors.values() if tensor.layout.buffer]
    known = {*case.sweep, *case.let, *case.attrs, *case.op.defaults, *tensors, *buffers, "device"}
    sections: list[tuple[Any, set[str]]] = [([case.let, case.where, case.attrs, tensors], known)]
    for kernel in case.kernels:
        sections.append((dataclasses.replace(kernel, nodes=[]), known | set(kernel.scratch)))
        made = {name for node in kernel.nodes for name in node.output_names}
        for node in kernel.nodes:
            sections += [([node.attrs, node.where], known), (node.inputs, known | made)]
    for section, names in sections:
        for expression in expressions_in(section):
            for name in sorted(expression.names - names - CONSTANTS.keys()):
                if formats.find(name) is None:
                    hint = suggest(name, names | set(CONSTANTS)) or suggest(name, names)
                    where = "" if expression.text == name else f" in '{expression.text}'"
                    raise UserError(f"unknown name '{name}'{where}{hint}", expression.place)


def _check_variables_are_used(case: Case) -> None:
    """Refuse a list of dtypes, or of an attr's values, that nothing reads: a label such as T=f16 would be untrue."""
    if any(kernel.is_function for kernel in case.kernels):  # which may take any variable by its name
        return
    used = {name for expression in expressions_in(case) for name in expression.names}
    for name, values in case.sweep.items():
        if name in used or not isinstance(values, list) or len(values) == 1:
            continue
        if set(values) <= formats.DTYPES.keys():
            raise UserError(f"nothing uses '{name}'; give a tensor `dtype: {name}`", case.sweep_place)
        attrs = difflib.get_close_matches(name, case.op.defaults, 1)
        if attrs and not any(kernel.passes for kernel in case.kernels):
            raise UserError(f"nothing uses '{name}'; for the attr, write `{attrs[0]}: ={name}`", case.sweep_place)


def expressions_in(value: Any) -> Iterator[Expression]:
    if isinstance(value, Expression):
        yield value
    elif isinstance(value, list | dict) or dataclasses.is_dataclass(value):
        items = value if isinstance(value, list) else (value if isinstance(value, dict) else vars(value)).values()
        for item in items:
            yield from expressions_in(item)
