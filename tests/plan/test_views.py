"""The strides that a layout gives."""

import numpy as np

from gpudiff.plan.views import swept


def test_a_transposed_view_is_one_that_swapaxes_gives():
    shape = (3, 5, 7)
    wanted = set()
    for axis in (0, 1):
        stored = np.empty(shape, np.uint8).swapaxes(axis, axis + 1).copy()
        wanted.add(stored.swapaxes(axis, axis + 1).strides)
    assert {swept(shape, "transposed", position, 1)[1] for position in range(2)} == wanted
