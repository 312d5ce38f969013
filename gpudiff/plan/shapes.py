"""The shapes of an op's outputs, for the planner, which has no oracle to give them."""

import itertools
import warnings
from functools import lru_cache
from typing import Any

import numpy as np

from gpudiff.case import Case, Point
from gpudiff.formats import Shape
from gpudiff.ops.pytorch import TorchOp
from gpudiff.plan.scope import Scope


def output_shapes(case: Case, point: Point) -> dict[str, Shape]:
    """Call the op on zeros. If it refuses them, no shape is known."""
    return _output_shapes(case, tuple(point.items()))


@lru_cache(maxsize=256)
def _output_shapes(case: Case, point: tuple[tuple[str, Any], ...]) -> dict[str, Shape]:
    scope = Scope(case, dict(point))
    try:
        with warnings.catch_warnings(action="ignore"):
            result = case.op.function(**{name: _zeros(scope, name) for name in scope.inputs()}, **scope.attrs())
        results = result if isinstance(result, tuple | list) else [result]
        pairs = itertools.compress(zip(case.outputs, results, strict=False), map(scope.wants, case.outputs.values()))
        return {name: tuple(np.shape(value)) for name, value in pairs}
    except Exception:  # the oracle reports any mistake in the op
        return {}


def _zeros(scope: Scope, name: str) -> Any:
    dtype, shape = scope[name].type, scope[name].shape
    numbers = dtype.numbers(np.zeros(dtype.item_shape(shape), dtype.numpy))
    if isinstance(scope.case.op, TorchOp):
        from gpudiff.formats.tensors import to_tensor  # which imports PyTorch

        return to_tensor(numbers)
    return numbers.astype(np.float32) if dtype.is_float else numbers
