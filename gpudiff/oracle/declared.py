"""From a case's `precision`, and its tensors' dtypes, to a model."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from gpudiff.case import Kernel
from gpudiff.case.expression import Names
from gpudiff.errors import UserError
from gpudiff.formats import DTYPES, F22, F32, FLOATS, DType, find
from gpudiff.oracle.accuracy import overrides
from gpudiff.oracle.precision import OPERAND_UNITS, PrecisionModel
from gpudiff.plan.launch import Program
from gpudiff.plan.scope import Scope

_FLOATS = [dtype.name for dtype in FLOATS]
_ACCUMULATORS = {dtype.name: dtype for dtype in (*FLOATS, F22)}
_FORMATS = {"accumulate": list(_ACCUMULATORS), "intermediates": _FLOATS, "operands": [*_FLOATS, *OPERAND_UNITS]}
_FAST_FLAGS = {"-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations", "--use_fast_math", "-use_fast_math"}


def _documented(scope: Scope) -> dict[str, Any]:
    """What the device's makers say of this op on these dtypes."""
    found: dict[str, Any] = {}
    for entry in scope["device"].documented:
        stored = {view.dtype for view in scope.inputs().values()}
        if scope.case.op.name in entry.ops and (not entry.dtypes or stored.intersection(entry.dtypes)):
            found |= entry.precision
    return found


def declared(kernel: Kernel, scope: Names | None) -> dict[str, Any]:
    """What the kernel declares at a point, as plain values. With no scope, expressions stay as written."""
    precision = kernel.precision
    found = _documented(scope) if isinstance(scope, Scope) and "device" in scope else {}
    for key, choices in _FORMATS.items():
        if (expression := getattr(precision, key)) is not None:
            name = expression.text if scope is None else str(expression(scope))
            found[key] = dtype.name if (dtype := find(name)) else name
            if scope is not None and found[key] not in choices:
                raise UserError(f"'{key}' cannot be {name}; choose from {', '.join(choices)}", expression.place)
    if precision.rounding:
        found["rounding"] = precision.rounding
    if precision.fast_math or any(_FAST_FLAGS.intersection(step.options) for step in kernel.passes):
        found["fast_math"] = True
    found |= {key: True for key in ("overflow", "rearranged") if getattr(precision, key)}
    if approximation := precision.approximation:
        found["approximation"] = {key: value for key, value in vars(approximation).items() if value and key != "lines"}
    return found


def default_types(inputs: Iterable[DType], outputs: Iterable[DType | None]) -> tuple[DType, DType]:
    """What a step, and an operand of a product, may be rounded to where nothing is declared.

    A step may take the narrowest type that both an input and an output have, as PyTorch's and ONNX's tensors do.
    An operand may also take the type that all the float inputs have, as it does on a tensor core.
    No step takes a float of a byte or less. Such a tensor stands for whatever type the other side has.
    """
    floats = [{dtype for dtype in side if dtype and dtype.is_float} for side in (inputs, outputs)]
    given, made = ({dtype if dtype.computes else F32 for dtype in side if not dtype.coarse} for side in floats)
    from_coarse, to_coarse = (any(dtype.coarse for dtype in side) for side in floats)
    common = next(iter(given)) if len(given) == 1 else F32
    shared = {dtype for dtype in given | made if (dtype in given or from_coarse) and (dtype in made or to_coarse)}
    steps = _narrowest(shared) if made or to_coarse else common
    return steps, _narrowest({steps, common})


def _narrowest(choices: Collection[DType]) -> DType:
    return max(choices, key=lambda dtype: dtype.unit, default=F32)


_model = lru_cache(maxsize=256)(PrecisionModel)  # a model works out its figures once


def model_of(
    precision: dict[str, Any], types: tuple[DType, DType], api: str, truncates: Mapping[str, bool] = {}
) -> PrecisionModel:
    """`types` are the `default_types`. `truncates` is what is known of the device's rounding, by dtype."""
    intermediates = precision.get("intermediates")
    storage, operands = (F32, F32) if intermediates == "f32" else types
    approximation = precision.get("approximation", {})
    pinned = {"storage": intermediates == "f32", "operands": intermediates == "f32" or "operands" in precision}
    return _model(
        api,
        accumulate=_ACCUMULATORS[precision.get("accumulate", "f32")],
        intermediates=DTYPES[intermediates or "f32"],
        operands=precision.get("operands", operands.name),
        storage=storage,
        truncates=truncates.get("f32", False) or precision.get("rounding") == "truncate",
        truncates_f16=truncates.get("f16"),
        fast_math=precision.get("fast_math", False),
        overflows=precision.get("overflow", False),
        rearranged=precision.get("rearranged", False),
        relative=abs(approximation.get("relative", 0.0)),
        absolute=abs(approximation.get("absolute", 0.0)),
        pinned=frozenset(name for name, given in pinned.items() if given),
    )


@lru_cache(maxsize=256)
def for_types(model: PrecisionModel, types: tuple[DType, DType]) -> PrecisionModel:
    """The model for one node of a graph, whose own tensors have these `default_types`. Declarations still hold."""
    defaults: dict[str, Any] = {"storage": types[0], "operands": types[1].name}
    return dataclasses.replace(model, **{name: x for name, x in defaults.items() if name not in model.pinned})


def as_compiled(model: PrecisionModel, programs: Iterable[Program]) -> PrecisionModel:
    """Adds to a model what the sources and their options ask of the compiler."""
    for program in programs:
        model = _as_compiled(model, program.trimmed or program.text, program.options)
    return model


@lru_cache(maxsize=1024)
def _as_compiled(model: PrecisionModel, source: str, options: tuple[str, ...]) -> PrecisionModel:
    asked = dataclasses.replace(
        model,
        overrides=tuple(sorted({*model.overrides, *overrides(source, options)})),
        finite_math=model.finite_math or "-cl-finite-math-only" in options,
    )
    return model if asked == model else asked
