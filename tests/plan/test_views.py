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


def test_padded_views_have_gaps_between_rows_or_only_between_matrices():
    shapes = [(batch, rows, 8) for batch in range(2, 10) for rows in range(2, 10)]
    strides = {shape: swept(shape, "padded", 0, 1)[1] for shape in shapes}
    assert all(matrix > shape[1] * row for shape, (matrix, row, _) in strides.items())
    dense_matrices = sum(row == 8 for _, row, _ in strides.values())
    assert 1 / 4 < dense_matrices / len(shapes) < 3 / 4


def test_some_padded_views_are_the_used_part_of_a_cache():
    def is_a_slice(shape):
        strides = swept(shape, "padded", 0, 1)[1]
        return (strides[0], strides[2]) == (shape[1] * strides[1], shape[3])

    assert any(is_a_slice((2, 3, used, 8)) for used in range(1, 17))
