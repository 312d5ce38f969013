"""The quicker forms of numpy's calls give what those give."""

import math

import numpy as np
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays

from gpudiff.oracle import quick


@settings(derandomize=True, deadline=None)
@given(arrays(np.float64, array_shapes(min_dims=0, min_side=0)))
def test_they_agree_with_numpy_on_any_shape_layout_and_number(array):
    for x in (array, array.T, array[()], np.broadcast_to(array, (2, *array.shape))[::-1]):
        np.testing.assert_equal(quick.highest(x, 1), x.max(initial=1))
        np.testing.assert_equal(quick.lowest(x, -1), x.min(initial=-1))
        np.testing.assert_equal(quick.nan_to_num(x, posinf=0), np.nan_to_num(x, posinf=0))
        assert quick.all_finite(x) == np.isfinite(x).all()


def test_erf_is_as_accurate_as_float64():
    rng = np.random.default_rng(0)
    edges = [0, math.inf, -math.inf, math.nan, 1e308]
    x = np.concatenate([rng.uniform(-7, 7, 50_000), 10 ** rng.uniform(-300, 0, 20_000), edges])
    np.testing.assert_allclose(quick.erf(x), list(map(math.erf, x)), rtol=1e-15)
