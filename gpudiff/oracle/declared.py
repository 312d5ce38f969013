"""From a case's `precision` to a model."""

from functools import lru_cache
from typing import Any

from gpudiff import dtypes
from gpudiff.case import Kernel
from gpudiff.dtypes import DTYPES
from gpudiff.errors import UserError
from gpudiff.oracle.model import OPERAND_UNITS, Model
from gpudiff.plan.scope import Scope

_FLOATS = [name for name, dtype in DTYPES.items() if dtype.is_float]
_FORMATS = {"accumulate": _FLOATS, "intermediates": _FLOATS, "operands": [*_FLOATS, *OPERAND_UNITS]}
_FAST_FLAGS = {"-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations", "--use_fast_math", "-use_fast_math"}


def _documented(scope: Scope) -> dict[str, Any]:
    """What the device's makers say of this op on these dtypes."""
    found: dict[str, Any] = {}
    for entry in scope["device"].documented:
        stored = {view.dtype for view in scope.inputs().values()}
        if scope.case.op.name in entry.ops and (not entry.dtypes or stored.intersection(entry.dtypes)):
            found |= entry.precision
    return found


def declared(kernel: Kernel, scope: Scope | None) -> dict[str, Any]:
    """What the kernel declares at a point, as plain values. With no scope, expressions stay as written."""
    precision = kernel.precision
    found = _documented(scope) if scope is not None and "device" in scope else {}
    for key, choices in _FORMATS.items():
        if (expression := getattr(precision, key)) is not None:
            name = expression.text if scope is None else str(expression(scope))
            found[key] = dtype.name if (dtype := dtypes.find(name)) else name
            if scope is not None and found[key] not in choices:
                raise UserError(f"'{key}' cannot be {name}; choose from {', '.join(choices)}", expression.place)
    if precision.rounding:
        found["rounding"] = precision.rounding
    if precision.fast_math or any(_FAST_FLAGS.intersection(step.options) for step in kernel.passes):
        found["fast_math"] = True
    if approximation := precision.approximation:
        found["approximation"] = {key: value for key, value in vars(approximation).items() if value and key != "lines"}
    return found


_model = lru_cache(maxsize=256)(Model)  # a model works out its figures once


def model_of(precision: dict[str, Any], api: str, truncates: bool = False) -> Model:
    intermediates = precision.get("intermediates", "f32")
    approximation = precision.get("approximation", {})
    return _model(
        api,
        accumulate=DTYPES[precision.get("accumulate", "f32")],
        intermediates=DTYPES[intermediates],
        operands=precision.get("operands", "f32"),
        truncates=truncates or precision.get("rounding") == "truncate",
        fast_math=precision.get("fast_math", False),
        relative=abs(approximation.get("relative", 0.0)),
        absolute=abs(approximation.get("absolute", 0.0)),
    )
