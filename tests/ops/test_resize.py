"""A nearest resize may round its coordinates in f32, and no more than that."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import gpudiff

f32 = np.float32
PLACES = {
    "by the scale": lambda i, old, new: (i + 0.5) / (f32(new) / f32(old)) - 0.5,
    "by its inverse": lambda i, old, new: (i + 0.5) * (f32(old) / f32(new)) - 0.5,
    "by both sizes": lambda i, old, new: (i + 0.5) * f32(old) / f32(new) - 0.5,
}
ROUNDINGS = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda place: np.ceil(place - 0.5),
    "round_prefer_ceil": lambda place: np.floor(place + 0.5),
}


def status(old, new, used, declared, form="by the scale", dtype=f32):
    x = np.random.default_rng(0).integers(1, 100, (old, 2)).astype(dtype)
    indices = ROUNDINGS[used](PLACES[form](np.arange(new, dtype=f32), old, new)).astype(int)
    return gpudiff.check(x[indices.clip(0, old - 1)], "resize", x, sizes=[new, 2], nearest_mode=declared).status


@given(
    old=st.integers(1, 40) | st.integers(1, 5000),
    new=st.integers(2, 40) | st.integers(2, 5000),
    rounding=st.sampled_from(list(ROUNDINGS)),
    form=st.sampled_from(list(PLACES)),
    dtype=st.sampled_from([f32, np.float16, np.int32]),
)
@example(13, 7, "floor", "by the scale", f32)  # element 3 lies at 6, which f32 makes 5.9999995
def test_coordinates_may_be_rounded(old, new, rounding, form, dtype):
    assert status(old, new, rounding, rounding, form if new % old else "by the scale", dtype) != "fail"


@pytest.mark.parametrize(
    ("old", "new", "used", "declared"),
    [
        (13, 7, "ceil", "floor"),
        (3001, 4099, "round_prefer_floor", "floor"),
        (16, 8, "round_prefer_floor", "round_prefer_ceil"),
    ],
)
def test_another_rule_fails(old, new, used, declared):
    assert status(old, new, used, declared) == "fail"


def test_a_whole_scale_leaves_no_choice():
    def repeated(y):
        return gpudiff.check(f32(y), "resize", f32([1, 2]), sizes=[6], nearest_mode="ceil").status

    assert (repeated([1, 1, 2, 2, 2, 2]), repeated([1, 2, 2, 2, 2, 2])) == ("pass", "fail")
