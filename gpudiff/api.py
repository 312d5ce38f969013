"""The Python API: judging arrays from anywhere, and running cases."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, get_args

import ml_dtypes
import msgspec
import numpy as np
from threadpoolctl import ThreadpoolController

from gpudiff.backends.python import as_numpy
from gpudiff.case.checks import check_attr
from gpudiff.dtypes import DTYPES, F32, Array, find
from gpudiff.errors import Exit, Place, UserError, suggest
from gpudiff.judge.verdict import Answer, compare, conclude
from gpudiff.ops import Op, built_in
from gpudiff.oracle import Input, Model, Reference
from gpudiff.oracle.declared import model_of
from gpudiff.results.model import Check, Results
from gpudiff.results.summary import exit_code, summarise
from gpudiff.text import count

__all__ = ["NotJudgedWarning", "Precision", "Run", "UserError", "Verdict", "assert_close", "check", "run"]

Api = Literal["wgsl", "opencl", "cuda"]
Effort = Literal["quick", "normal", "deep"]
Float = Literal["f32", "f16", "bf16"]
Function = Callable[..., Any]
Location = str | os.PathLike[str]

_NIBBLES = {np.dtype(ml_dtypes.int4): DTYPES["i4"], np.dtype(ml_dtypes.uint4): DTYPES["u4"]}
_thread_pools = cache(ThreadpoolController)


class Approximation(TypedDict):
    relative: NotRequired[float]
    absolute: NotRequired[float]
    reason: str


class Precision(TypedDict, total=False):
    """The arithmetic that a kernel uses, as in a case file. The default is f32, whatever is stored."""

    accumulate: Float
    intermediates: Float
    operands: Literal[Float, "tf32", "q8"]
    rounding: Literal["nearest", "truncate"]
    fast_math: bool
    approximation: Approximation


class NotJudgedWarning(UserWarning):
    """Some elements have no budget, so a pass says nothing about them."""


@dataclass(frozen=True)
class Verdict:
    """It is true only for a pass."""

    status: Literal["pass", "fail", "weak"]
    reason: str | None  # "value", "nonfinite" or "shape" for a failure; a sentence for a weak verdict
    message: str
    worst: float | None = None  # the largest error over its budget; above 1 fails
    rms: float | None = None
    elements: int = 0
    wrong: int = 0
    unjudged: int = 0

    def __bool__(self) -> bool:
        return self.status == "pass"

    def __str__(self) -> str:
        return self.message


def check(
    actual: Any,
    op: str | Function,
    /,
    *args: Any,
    precision: Precision | None = None,
    api: Api = "wgsl",
    **kwargs: Any,
) -> Verdict:
    """Judge a kernel's output, or a tuple of outputs, against `op(*args, **kwargs)`.

    `op` is a built-in op's name or a plain numpy function. Give every array in the dtype that the kernel had.
    `api` says whose accuracy the kernel's arithmetic has; WGSL's is the loosest. A bad call raises UserError.
    """
    several = isinstance(actual, tuple) or (isinstance(actual, list) and any(getattr(x, "ndim", 0) for x in actual))
    given = list(actual) if several else [actual]
    if all(value is None for value in given):
        raise UserError("there is no output to judge")
    names = [f"actual[{i}]" for i in range(len(given))] if several else ["actual"]
    outputs = [None if value is None else _tensor(name, value) for name, value in zip(names, given, strict=True)]
    with _definition(op, len(args)) as found:
        arguments = _bound(found, args, kwargs)
        inputs, attrs = _inputs_and_attrs(found, arguments)
        for name, tensor in inputs.items():
            for value, output in zip(given, outputs, strict=True):
                if output and (value is arguments[name] or np.shares_memory(output.data, tensor.data)):
                    raise UserError(f"the output shares its memory with '{name}'; give a copy from before the kernel")
        reference = Reference(found, inputs, attrs, [x and x.dtype for x in outputs], _model(precision or {}, api))
        return _verdict(reference, Answer(names, [x and x.data for x in outputs], [None] * len(outputs)))


def assert_close(
    actual: Any,
    op: str | Function,
    /,
    *args: Any,
    precision: Precision | None = None,
    api: Api = "wgsl",
    **kwargs: Any,
) -> None:
    """As `check`, but a failure or a weak verdict raises AssertionError. It warns of elements that were not judged."""
    __tracebackhide__ = True  # pytest shows the caller's line
    verdict = check(actual, op, *args, precision=precision, api=api, **kwargs)
    if not verdict:
        raise AssertionError(verdict.message)
    if verdict.unjudged:
        warnings.warn(verdict.message, NotJudgedWarning, stacklevel=2)


def _verdict(reference: Reference, answer: Answer) -> Verdict:
    op = reference.op.name
    for name, array, shape in zip(answer.names, answer.arrays, reference.shapes, strict=True):
        if array is not None and array.shape != shape:
            return Verdict("fail", "shape", f"{op}: {name} has the shape {list(array.shape)}, expected {list(shape)}")
    with _thread_pools().limit(limits=1, user_api="blas"):  # waking threads for each block can take 5 times as long
        compare(reference, [answer])
    found = Check(id="", case="", kernel="", device="", point={}, values="", status="skip")
    conclude(found, reference, answer)
    assert found.status != "skip"
    parts = answer.comparisons.values()
    elements, wrong = sum(part.elements for part in parts), sum(part.wrong for part in parts)
    unjudged = elements - sum(part.judged for part in parts)
    message = {
        "pass": f"{op}: the worst error is {found.worst:.2g} of its budget",
        "weak": f"{op}: nothing shows that this is right, as {found.reason}",
        "fail": f"{op}: {wrong:,} of {count(elements, 'element')} wrong; worst {found.message}",
    }[found.status]
    if unjudged:
        message += f"; {unjudged:,} of {count(elements, 'element')} not judged (NaN, overflow or no bounded budget)"
    return Verdict(found.status, found.reason, message, found.worst, found.rms, elements, wrong, unjudged)


@contextmanager
def _definition(op: str | Function, positional: int) -> Iterator[Op]:
    if isinstance(op, str):
        if op not in built_in():
            raise UserError(f"unknown op '{op}'{suggest(op, built_in()) or '; `gpudiff ops` lists them'}")
        yield built_in()[op]
    elif inspect.isfunction(op):
        # An op's module gets stand-ins for numpy's constructors. This module is the caller's, so they must not stay.
        before = dict(op.__globals__)
        made = Op(op.__name__, op, file=op.__code__.co_filename)
        replaced = {name: value for name, value in before.items() if op.__globals__[name] is not value}
        try:
            yield made
        finally:
            op.__globals__.update(replaced)
    elif callable(op):  # such as np.tanh, whose parameters have no names
        function = op

        def call(**arguments: Any) -> Any:
            return function(*[arguments.pop(f"argument {i + 1}") for i in range(positional)], **arguments)

        yield Op(getattr(op, "__name__", "the op"), call, file="")
    else:
        raise UserError("the second argument is an op's name or a function; gpudiff computes the expected values")


def _bound(op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments by name."""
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


def _inputs_and_attrs(op: Op, arguments: Mapping[str, Any]) -> tuple[dict[str, Input], dict[str, Any]]:
    inputs, attrs = {}, {}
    for name, value in arguments.items():
        if op.file is None:
            is_input = name in op.tensors or name not in op.parameters
        else:
            is_input = hasattr(value, "__array__") and not isinstance(value, np.generic)
        if is_input and value is not None:
            inputs[name] = _tensor(name, np.float32(value) if type(value) is float else value)
            continue
        value = value.tolist() if hasattr(value, "tolist") else value
        attrs[name] = tuple(value) if isinstance(value, list) and op.file is None else value
        if op.file is None and not is_input:
            check_attr(op, name, attrs[name], Place(op.name))
    if not inputs:
        raise UserError(f"give {op.name} its arrays as arguments, so that their errors can be followed")
    return inputs, attrs


def _tensor(name: str, value: Any) -> Input:
    try:
        array: Array = as_numpy(value)
    except (TypeError, ValueError) as error:
        raise UserError(f"cannot read '{name}' as an array: {error}") from None
    dtype = _NIBBLES.get(array.dtype) or find(array.dtype.name)
    if dtype is None and array.dtype.kind in "fu":
        # Rounding here would be a guess at what the kernel got, or would hide an error in what it gave.
        dtype = F32 if array.dtype.kind == "f" else DTYPES["i64"]
        with np.errstate(all="ignore"):
            exact = np.array_equal(array.astype(dtype.numpy), array, equal_nan=True)
        if not exact:
            raise UserError(
                f"'{name}' is {array.dtype.name}, which has no budget, and {dtype.numpy.name} cannot hold its values; "
                "give it in the dtype that the kernel had"
            )
    if dtype is None:
        raise UserError(f"'{name}' is {array.dtype.name}, which has no budget")
    return Input(array.astype(dtype.numpy, copy=False), dtype)


def _model(precision: Precision, api: str) -> Model:
    if api not in get_args(Api):
        raise UserError(f"unknown api '{api}'{suggest(api, get_args(Api))}")
    try:
        checked: dict[str, Any] = dict(msgspec.convert(precision, Precision))
    except msgspec.ValidationError as error:
        raise UserError(f"in precision: {error}") from None
    for given, keys in ((precision, Precision), (precision.get("approximation", {}), Approximation)):
        for key in given.keys() - keys.__annotations__.keys():
            raise UserError(f"precision has no key '{key}'{suggest(key, keys.__annotations__)}")
    model = model_of(checked, api)
    if not model.relative + model.absolute < np.inf:
        raise UserError("an approximation must be finite")
    return model


@dataclass(frozen=True)
class Run:
    """It is true only where `gpudiff run` would exit with 0."""

    exit_code: Exit
    kernels: dict[str, str]  # case/kernel to "pass", "fail", "caught", "missed", "weak" or "unchecked"
    failures: list[Check] = field(repr=False)  # but for those that `expect: fail` excuses
    results: Results = field(repr=False)  # all that results.json holds

    def __bool__(self) -> bool:
        return self.exit_code == Exit.CLEAN


def run(
    paths: Location | Iterable[Location] = (),
    *,
    devices: str | Iterable[str] = (),
    keyword: str | None = None,
    only: str | None = None,
    seed: int = 0,
    effort: Effort = "normal",
    timeout: float | None = None,
    jobs: int | None = None,
    out: Location | None = None,
) -> Run:
    """Check cases as `gpudiff run` does. It prints nothing, and writes results and reports only if given `out`."""
    from gpudiff import engine, reports
    from gpudiff.diagnose import diagnose
    from gpudiff.files import make_folder
    from gpudiff.results.store import save

    if effort not in get_args(Effort):
        raise UserError(f"unknown effort '{effort}'{suggest(effort, get_args(Effort))}")
    if (timeout is not None and not 0 < timeout <= 1e6) or (jobs is not None and not 1 <= jobs <= 256):
        raise UserError("timeout must be from 0 to 1e6 seconds, and jobs from 1 to 256")
    if out is not None:
        make_folder(Path(out))
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    patterns = [devices] if isinstance(devices, str) else list(devices)
    options = engine.Options(patterns, keyword, only, seed=seed, effort=effort, timeout=timeout, jobs=jobs)
    results = engine.run([Path(path) for path in listed], options, on_failure=diagnose)
    if not results.complete:
        raise KeyboardInterrupt
    if out is not None:
        save(results, Path(out) / "results.json")
        reports.write_reports(results, Path(out), None)
    rows = summarise(results)
    cells = [cell for row in rows for cell in row.cells.values()]
    failures = [failure for cell in cells for failure in cell.failures if not cell.excuses(failure)]
    return Run(exit_code(results), {row.name: row.verdict for row in rows}, failures, results)
