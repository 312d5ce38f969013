"""Ops: plain numpy definitions of what kernels compute. Each module here registers a family of them."""

import functools
import importlib
import pkgutil

from gpudiff.ops.record import BUILT_IN, Op
from gpudiff.ops.special import as_softmax, either, erf, in_f32, pivot, top_indices

__all__ = ["Op", "as_softmax", "built_in", "either", "erf", "in_f32", "pivot", "top_indices"]


@functools.cache
def built_in() -> dict[str, Op]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return dict(sorted(BUILT_IN.items()))
