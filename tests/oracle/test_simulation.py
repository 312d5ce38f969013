"""The roundings that a simulated kernel makes."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpudiff.formats import F16
from gpudiff.oracle.simulation import Simulation, rounded_to_bits

LITERAL = Simulation("literal", 0)


def test_f16_rounds_as_numpy_does_at_every_number_and_tie():
    numbers = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float64)
    ties = (numbers[:-1] + numbers[1:]) / 2
    values = np.concatenate([numbers, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [np.inf]])
    for signed in (values, -values):
        assert LITERAL.rounded(signed, F16).tobytes() == signed.astype(np.float16).astype(np.float64).tobytes()


def test_f16_keeps_nan_and_does_not_overflow():
    np.testing.assert_array_equal(LITERAL.rounded(np.array([np.nan, 65520, -1e6]), F16), [np.nan, 65536, -999936])
    assert LITERAL.rounded(np.array(0.1), F16) == np.float16(0.1)


@given(st.floats(2.0**-126, 2.0**127))
def test_23_bits_are_those_of_f32(value):
    assert rounded_to_bits(np.array([value]), 23) == np.float32(value)
