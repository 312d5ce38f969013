"""From the arguments of `check` to an op, its inputs and attrs, and a precision model."""

import inspect
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, get_args

import msgspec
import numpy as np

from gpudiff.backends.python.calling import as_numpy
from gpudiff.case.graph_file import graph_op, is_graph
from gpudiff.case.named_op import built_in_op
from gpudiff.case.validation import check_attr
from gpudiff.errors import Place, UserError, suggest
from gpudiff.formats import DTYPES, F32, Array, DType, find
from gpudiff.ops import Op
from gpudiff.ops.pytorch import by_names, is_pytorch, torch_op
from gpudiff.oracle import Input, PrecisionModel
from gpudiff.oracle.declared import model_of
from gpudiff.text import count

Api = Literal["ieee", "cuda", "opencl", "opencl-embedded", "wgsl", "metal"]
Float = Literal["f32", "f16", "bf16"]
Function = Callable[..., Any]
OpName = str | os.PathLike[str]  # a built-in op's, or the path of a graph

_stand_ins = threading.RLock()


class Approximation(TypedDict):
    relative: NotRequired[float]
    absolute: NotRequired[float]
    reason: str


class Precision(TypedDict, total=False):
    """The arithmetic that a kernel uses, as in a case file. By default sums are f32, and other steps may be
    rounded to the arrays' type.
    """

    accumulate: Literal[Float, "f22"]
    intermediates: Float
    operands: Literal[Float, "tf32", "q8"]
    rounding: Literal["nearest", "truncate"]
    fast_math: bool
    overflow: bool
    rearranged: bool
    approximation: Approximation


@contextmanager
def op_of(op: OpName | Function, positional: int) -> Iterator[Op]:
    if isinstance(op, str | os.PathLike) and is_graph(os.fspath(op)):
        yield graph_op(Path(op), Path(op).name)
    elif isinstance(op, str):
        yield built_in_op(op)
    elif callable(op) and is_pytorch(op):
        yield torch_op(op, by_names(op, positional))
    elif inspect.isfunction(op):
        with _borrowed(op) as made:
            yield made
    elif callable(op):  # such as np.tanh, whose parameters have no names
        function = op

        def call(**arguments: Any) -> Any:
            return function(*[arguments.pop(f"argument {i + 1}") for i in range(positional)], **arguments)

        yield Op(getattr(op, "__name__", "the op"), call, file="")
    else:
        raise UserError("the second argument is an op's name or a function; gpudiff computes the expected values")


@contextmanager
def _borrowed(function: Function) -> Iterator[Op]:
    """Makes an op of the caller's function, and afterwards restores the globals of its module.

    Making an op replaces numpy's constructors there with stand-ins, so that the function's helpers use them too.
    For other code they behave as plain numpy. The lock keeps one thread from removing them while another needs them.
    """
    with _stand_ins:
        names, before = function.__globals__, dict(function.__globals__)
        op = Op(function.__name__, function, file=function.__code__.co_filename)
        replaced = {name: value for name, value in before.items() if names[name] is not value}
        try:
            yield op
        finally:
            names.update(replaced)


def by_name(op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Gives each argument the name of its parameter, and refuses a call that does not fit the op."""
    names = [name for name, parameter in op.parameters.items() if parameter.kind is not parameter.KEYWORD_ONLY]
    if op.variadic and (op.file is None or not names):
        names = [f"argument {i + 1}" for i in range(len(args))]
    if len(args) > len(names):
        raise UserError(f"{op.name} takes {count(len(names), 'positional argument')}, not {len(args)}")
    arguments = dict(zip(names, args, strict=False))
    for name in kwargs:
        if name in arguments:
            raise UserError(f"'{name}' is given twice")
        if name not in op.parameters and not op.variadic:
            raise UserError(f"{op.name} has no argument '{name}'{suggest(name, op.parameters)}")
    arguments |= kwargs
    for name in op.parameters:
        if name not in arguments and name not in op.defaults:
            raise UserError(f"{op.name} needs the argument '{name}'")
    return arguments


def inputs_and_attrs(op: Op, arguments: Mapping[str, Any]) -> tuple[dict[str, Input], dict[str, Any]]:
    inputs, attrs = {}, {}
    for name, value in arguments.items():
        if op.file is None:
            is_input = name in op.tensors or name not in op.parameters
        else:
            is_input = hasattr(value, "__array__") and not isinstance(value, np.generic)
        if is_input and value is not None:
            inputs[name] = as_input(name, np.float32(value) if type(value) is float else value)
            continue
        value = value.tolist() if hasattr(value, "tolist") else value
        attrs[name] = tuple(value) if isinstance(value, list) and op.file is None else value
        if op.file is None and not is_input:
            check_attr(op, name, attrs[name], Place(op.name))
    if not inputs:
        raise UserError(f"give {op.name} its arrays as arguments, so that their errors can be followed")
    return inputs, attrs


@cache
def _dtype_of(dtype: np.dtype[Any]) -> DType | None:
    return find(dtype.name)  # numpy is slow to give a name


def as_input(name: str, value: Any) -> Input:
    try:
        array: Array = as_numpy(value)
    except (TypeError, ValueError) as error:
        raise UserError(f"cannot read '{name}' as an array: {error}") from None
    dtype = _dtype_of(array.dtype)
    if array.dtype.itemsize >= 8 and array.dtype.kind in "fu":
        # Rounding here would be a guess at what the kernel got, or would hide an error in what it gave.
        narrower = F32 if array.dtype.kind == "f" else DTYPES["i64"]
        with np.errstate(all="ignore"):
            if np.array_equal(array.astype(narrower.numpy), array, equal_nan=True):
                dtype = narrower
    if dtype is None:
        raise UserError(f"'{name}' is {array.dtype.name}, which has no budget")
    return Input(array.astype(dtype.numpy, copy=False), dtype)


def checked_model(precision: Precision, types: tuple[DType, DType], api: str) -> PrecisionModel:
    if api not in get_args(Api):
        raise UserError(f"unknown api '{api}'{suggest(api, get_args(Api))}")
    try:
        checked: dict[str, Any] = dict(msgspec.convert(precision, Precision))
    except msgspec.ValidationError as error:
        raise UserError(f"in precision: {error}") from None
    for given, keys in ((precision, Precision), (precision.get("approximation", {}), Approximation)):
        for key in given.keys() - keys.__annotations__.keys():
            raise UserError(f"precision has no key '{key}'{suggest(key, keys.__annotations__)}")
    model = model_of(checked, types, api)
    if not model.relative + model.absolute < np.inf:
        raise UserError("an approximation must be finite")
    return model
