"""Floats of a byte or less, against ml_dtypes, and verdicts on right and wrong conversions to them."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpudiff
from gpudiff.formats import DTYPES
from gpudiff.formats.minifloats import E2M1, E4M3, E8M0, MINIFLOATS
from gpudiff.oracle.declared import default_types
from gpudiff.patterns import PATTERNS, Domain, Draw, generate

SIGNED = [dtype for dtype in MINIFLOATS if dtype is not E8M0]
each_type = pytest.mark.parametrize("dtype", MINIFLOATS, ids=lambda dtype: dtype.name)
each_signed_type = pytest.mark.parametrize("dtype", SIGNED, ids=lambda dtype: dtype.name)


def edges(dtype):
    """Each number and each tie, with their neighbours in f32, and numbers past the range."""
    ladder = np.append(dtype.finite, [dtype.limits[1] * factor for factor in (1.05, 1.2, 1.5, 1.9)])
    ladder = ladder[np.abs(ladder) > 1e-37] if dtype is E8M0 else ladder
    points = np.concatenate([ladder, (ladder[1:] + ladder[:-1]) / 2]).astype(np.float32)
    return np.concatenate([points, np.nextafter(points, -np.inf), np.nextafter(points, np.inf)])


def saturated(x, dtype):
    return np.clip(x, *dtype.limits).astype(dtype.numpy)


def drawn(dtype, pattern, domain=None):
    return generate(Draw(np.random.default_rng(0), (7, 300), dtype, pattern, {}, {}), domain)


@each_type
def test_limits_are_those_of_ml_dtypes(dtype):
    info = ml_dtypes.finfo(dtype.numpy)
    assert (*dtype.limits, dtype.tiny, dtype.mantissa) == (
        float(info.min),
        float(info.max),
        float(info.tiny),
        info.nmant,
    )


@each_type
def test_rounding_is_that_of_ml_dtypes(dtype):
    x = edges(dtype)
    theirs = x.astype(dtype.numpy).astype(np.float64)
    np.testing.assert_array_equal(dtype.rounded(x.astype(np.float64), saturate=False), theirs)


@pytest.mark.parametrize("name", ["f4e2m1", "i4", "u4", "i2", "u2"])
@given(size=st.integers(0, 21), seed=st.integers(0, 99))
def test_packing_is_that_of_onnx(name, size, seed):
    from onnx import numpy_helper

    dtype = DTYPES[name]
    items = np.random.default_rng(seed).uniform(*dtype.limits, size).round().astype(dtype.numpy)
    memory = dtype.encode(items)
    assert memory.tobytes() == numpy_helper.from_array(items.astype(getattr(ml_dtypes, dtype.numpy_name))).raw_data
    assert dtype.decode(memory, (size,)).tobytes() == items.tobytes()


@each_type
def test_patterns_stay_in_the_range_and_the_domain(dtype):
    for pattern in (name for name in PATTERNS if name != "nan"):  # which leaves both on purpose
        values = drawn(dtype, pattern).astype(np.float64)
        assert np.isfinite(values).all() or (pattern.startswith(("masked", "inf")) and dtype.has_infinity)
        inside = drawn(dtype, pattern, Domain(0.3, 2.2)).astype(np.float64)
        assert 0.3 <= inside.min() <= inside.max() <= 2.2


@each_signed_type
def test_positions_have_every_subnormal(dtype):
    subnormals = dtype.finite[np.abs(dtype.finite) < dtype.tiny]
    assert np.isin(subnormals, drawn(dtype, "positions").astype(np.float64)).all()


@each_type
def test_saturation_is_judged_only_where_the_cast_names_it(dtype):
    x = edges(dtype)
    statuses = [
        [gpudiff.check(y, "cast", x, dtype.name, saturate).status for saturate in (None, True, False)]
        for y in (saturated(x, dtype), x.astype(dtype.numpy))
    ]
    expected = [["pass", "pass", "fail"], ["pass", "fail", "pass"]] if dtype.has_nan else [["pass"] * 3] * 2
    assert statuses == expected


@each_signed_type
def test_wrong_roundings_fail(dtype):
    x = np.clip(edges(dtype), *dtype.limits).astype(np.float64)
    truncated = np.sign(x) * dtype.rounded(np.abs(x), "down")
    wrong = {
        "truncated": truncated,
        "ties away from 0": dtype.rounded(x * (1 + 1e-12)),
        "flushed": np.where(np.abs(x) < dtype.tiny, 0, x),
        "through bf16": x.astype(ml_dtypes.bfloat16),
    }
    passed = [name for name, y in wrong.items() if gpudiff.check(y.astype(dtype.numpy), "cast", x, dtype.name)]
    assert not passed
    assert gpudiff.check(truncated.astype(dtype.numpy), "cast", x, dtype.name, precision={"rounding": "truncate"})


def test_a_scale_rounds_as_the_cast_says():
    x = np.float32([0.7, 1, 1.4, 1.5, 3.9])
    modes = {"down": [0.5, 1, 1, 1, 2], "nearest": [0.5, 1, 1, 2, 4], "up": [1, 1, 2, 2, 4]}
    for mode in modes:
        passed = [k for k, y in modes.items() if gpudiff.check(np.array(y, E8M0.numpy), "cast", x, "e8m0", None, mode)]
        assert passed == [mode]


def test_infinity_and_nan_go_where_the_type_has_room_for_them():
    x = np.float32([np.inf, -np.inf, np.nan, 1, 2, 3])
    for dtype in SIGNED:
        assert gpudiff.check(x.astype(dtype.numpy), "cast", x, dtype.name)
        assert gpudiff.check(saturated(x, dtype), "cast", x, dtype.name, saturate=True)
    assert not gpudiff.check(saturated(np.nan_to_num(x), E4M3), "cast", x, "f8e4m3", saturate=True)
    assert gpudiff.check(x.astype(E2M1.numpy), "cast", x, "f4e2m1").unjudged == 1


@each_signed_type
@pytest.mark.parametrize("steps", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_an_activation_that_is_stored_narrow(dtype, steps):
    x = np.random.default_rng(0).normal(0, 3, (50, 300)).astype(steps)
    y = (x.astype(np.float32) * (1 / (1 + np.exp(-x.astype(np.float32)))).astype(steps)).astype(steps)
    y = y.astype(np.float32)
    assert gpudiff.check(saturated(y, dtype), "silu", x)
    assert not gpudiff.check(saturated(y * 1.05, dtype), "silu", x)


def test_an_op_of_ones_own_really_rounds():
    x = np.random.default_rng(0).standard_normal(1000, np.float32)

    def fake_quantised(x):
        return (x * 16).astype(ml_dtypes.float8_e4m3fn).astype(np.float32) / 16

    assert gpudiff.check(fake_quantised(x), fake_quantised, x)
    assert not gpudiff.check(x.copy(), fake_quantised, x)


@pytest.mark.parametrize(
    ("inputs", "outputs", "steps", "operands"),
    [
        ("f8e4m3", "f8e4m3", "f32", "f32"),
        ("f8e4m3 f4e2m1 e8m0", "f32", "f32", "f32"),
        ("f8e4m3 f32", "bf16", "bf16", "bf16"),
        ("f8e4m3 f16", "f32", "f32", "f16"),
        ("bf16 f32", "f8e5m2 f32", "bf16", "bf16"),
        ("f64", "f64", "f32", "f32"),
    ],
)
def test_no_step_is_rounded_to_a_byte(inputs, outputs, steps, operands):
    sides = ([DTYPES[name] for name in side.split()] for side in (inputs, outputs))
    assert default_types(*sides) == (DTYPES[steps], DTYPES[operands])
