"""Judging an array from anywhere."""

import math
import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from gpudiff.api.arguments import (
    Api,
    Function,
    OpName,
    Precision,
    as_input,
    by_name,
    checked_model,
    inputs_and_attrs,
    op_of,
)
from gpudiff.api.doubles import as_cast, refuse_arithmetic
from gpudiff.errors import UserError
from gpudiff.formats import DType
from gpudiff.judge.verdict import Answer, compare, conclude
from gpudiff.oracle import PrecisionModel, Reference
from gpudiff.oracle.declared import default_types
from gpudiff.oracle.overflow import safe_inputs
from gpudiff.results.model import Check
from gpudiff.results.wording import UNJUDGED
from gpudiff.text import count

_BLAS_THREADED = 10_000  # elements. For more, OpenBLAS wakes its threads, which can make a check 5 times as slow
_thread_pools = cache(ThreadpoolController)


class NotJudgedWarning(UserWarning):
    """A pass says nothing about some elements, which have no budget, or some checks, which were skipped."""


@dataclass(frozen=True)
class Verdict:
    """It is true only for a pass."""

    status: Literal["pass", "fail", "weak"]
    reason: str | None  # "value", "nonfinite", "imprecise", "overflow" or "shape"; a sentence for a weak verdict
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
    op: OpName | Function,
    /,
    *args: Any,
    precision: Precision | None = None,
    api: Api = "ieee",
    **kwargs: Any,
) -> Verdict:
    """Judge a kernel's output, or a tuple of outputs, against `op(*args, **kwargs)`.

    `op` is a built-in op's name, a numpy function, a PyTorch function or module, or the path of an ONNX graph.
    Give every array in the dtype that the kernel had.
    `api` says whose accuracy the kernel's arithmetic has; the default suits PyTorch, JAX, Triton and numpy.
    A bad call raises UserError.
    """
    several = isinstance(actual, tuple) or (isinstance(actual, list) and any(getattr(x, "ndim", 0) for x in actual))
    given = list(actual) if several else [actual]
    if all(value is None for value in given):
        raise UserError("there is no output to judge")
    names = [f"actual[{i}]" for i in range(len(given))] if several else ["actual"]
    outputs = [None if value is None else as_input(name, value) for name, value in zip(names, given, strict=True)]
    with op_of(op, len(args)) as found:
        arguments = by_name(found, args, kwargs)
        inputs, attrs = inputs_and_attrs(found, arguments)
        for name, tensor in inputs.items():
            for value, output in zip(given, outputs, strict=True):
                if output and (value is arguments[name] or np.shares_memory(output.data, tensor.data)):
                    raise UserError(f"the output shares its memory with '{name}'; give a copy from before the kernel")
        outputs = [as_cast(found, attrs, output) for output in outputs]
        dtypes = [x and x.dtype for x in outputs]
        types = tuple([x.dtype for x in inputs.values()]), tuple(dtypes)
        model = checked_model(precision, default_types(*types), api) if precision else _default_model(*types, api)
        reference = Reference(found, inputs, attrs, dtypes, model)
        refuse_arithmetic(reference, names)
        return _verdict(reference, Answer(names, [x and x.data for x in outputs], [None] * len(outputs)))


def assert_close(
    actual: Any,
    op: OpName | Function,
    /,
    *args: Any,
    precision: Precision | None = None,
    api: Api = "ieee",
    **kwargs: Any,
) -> None:
    """As `check`, but a failure or a weak verdict raises AssertionError. It warns of elements that were not judged."""
    __tracebackhide__ = True  # pytest shows the caller's line
    verdict = check(actual, op, *args, precision=precision, api=api, **kwargs)
    if not verdict:
        raise AssertionError(verdict.message)
    if verdict.unjudged:
        warnings.warn(verdict.message, NotJudgedWarning, stacklevel=2)


@cache
def _default_model(inputs: tuple[DType, ...], outputs: tuple[DType | None, ...], api: str) -> PrecisionModel:
    return checked_model({}, default_types(inputs, outputs), api)


def _verdict(reference: Reference, answer: Answer) -> Verdict:
    op = reference.op.name
    for name, array, shape in zip(answer.names, answer.arrays, reference.shapes, strict=True):
        if array is not None and array.shape != shape:
            return Verdict("fail", "shape", f"{op}: {name} has the shape {list(array.shape)}, expected {list(shape)}")
    large = any(math.prod(shape) > _BLAS_THREADED for shape in reference.shapes) or len(reference.regions) > 1
    with _thread_pools().limit(limits=1, user_api="blas") if large else nullcontext():
        compare(reference, [answer])
    found = Check.blank()
    conclude(found, reference, answer)
    assert found.status != "skip"
    parts = answer.comparisons.values()
    elements, wrong = sum(part.elements for part in parts), sum(part.wrong for part in parts)
    unjudged = found.unjudged
    message = {
        "pass": f"{op}: the worst error is {found.worst:.2g} of its budget",
        "weak": f"{op}: nothing shows that this is right, as {found.reason}",
        "fail": f"{op}: {wrong:,} of {count(elements, 'element')} wrong; worst {found.message}",
    }[found.status]
    if found.status == "fail" and not wrong:
        message = f"{op}: {found.message}"
    if found.reason == "overflow":
        message += f"; {safe_inputs([reference])}"
    if unjudged:
        message += f"; {unjudged:,} of {count(elements, 'element')} not judged ({UNJUDGED})"
    return Verdict(found.status, found.reason, message, found.worst, found.rms, elements, wrong, unjudged)
