"""Mean-variance normalisation, as OpenVINO's MVN-6 defines it."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpudiff.formats import Array
from gpudiff.ops.draws import VAST
from gpudiff.ops.record import Axes, before, op, require


def _leading(x: Array, axes: int | Sequence[int] = -1, **_: Any) -> Axes:
    return before(min(normalize_axis_tuple(axes, x.ndim), default=0), x=x)


@op(independent=_leading, patterns=VAST, reduces=True)
def mvn(
    x: Array,
    axes: int | Sequence[int] = -1,
    eps: float = 1e-9,
    eps_mode: Literal["inside_sqrt", "outside_sqrt"] = "inside_sqrt",
    normalize_variance: bool = True,
) -> Array:
    """Zero mean over `axes` and, with `normalize_variance`, unit variance."""
    over = normalize_axis_tuple(axes, x.ndim, "axes")
    require(over, "axes must name at least one axis")
    centred = x - x.mean(over, keepdims=True)
    if not normalize_variance:
        return centred
    variance = np.square(centred).mean(over, keepdims=True)
    return centred / (np.sqrt(variance + eps) if eps_mode == "inside_sqrt" else np.sqrt(variance) + eps)
