"""A step that has nothing to round leaves no doubt in the comparison or the rounding that follows it."""

import numpy as np
import pytest

from gpudiff import check, verify

F, H = np.float32, np.float16
HALVES = np.arange(-40, 40) / 2


@pytest.mark.parametrize("dtype", [F, H])
def test_a_quantiser_must_round_exact_ties_to_even(dtype):
    call = "quantize_linear", dtype(HALVES / 8), dtype(1 / 8), np.int8(3)
    assert check(np.int8(np.rint(HALVES) + 3), *call)
    for wrong in (np.floor(HALVES + 0.5) + 3, np.rint(HALVES + 3)):
        assert check(np.int8(wrong), *call).wrong >= 20
        # These promise no exact quotient.
        assert check(np.int8(wrong), *call, api="wgsl") and check(np.int8(wrong), *call, precision={"fast_math": True})


def test_a_run_finds_wrong_ties_at_the_least_effort():
    def quantiser(rounding):
        return lambda x, scale: np.uint8(np.clip(rounding(x / scale), 0, 255))

    call = "quantize_linear", np.ones(200, F), np.array(0.1, F)
    assert verify(quantiser(np.rint), *call, effort="quick")
    run = verify(quantiser(lambda x: np.floor(x + 0.5)), *call, effort="quick")
    assert "halves" in {failure.values for failure in run.failures}


def test_a_reciprocal_may_tip_the_ties_of_any_other_scale():
    x, scale = F(HALVES * 41), F(41)
    codes = np.rint(x * (1 / scale))
    assert (codes != np.rint(HALVES)).any() and check(np.int8(codes), "quantize_linear", x, scale, np.int8(0))


def test_only_the_maximum_is_0_from_the_maximum():
    x = F([[1, 3, 2, 3], [5, 4, 3, 2]])

    def others(x):
        return np.where(x - x.max(-1, keepdims=True) == 0, 0, x)

    assert check(others(x), others, x)
    assert check(x.copy(), others, x).wrong == 3


def test_a_step_that_does_round_still_leaves_doubt():
    x = F([0.5 - 2**-25, 1.25, 2.5])
    for floors in ([0, 1, 3], [1, 1, 3]):
        assert check(F(floors), lambda x: np.floor(x + 0.5), x)
    assert not check(F([0, 1, 2]), lambda x: np.floor(x + 0.5), x)


def test_a_write_ends_what_was_known_of_a_step():
    def scaled(x):
        y = x * 2
        y /= 41
        return np.floor(y)

    x = F(np.arange(1, 30) * 20.5)
    assert check(np.floor(x * 2 * (1 / F(41))), scaled, x)
