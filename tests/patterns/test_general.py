"""Patterns follow the op's axis, and `nan` asks that a NaN be kept."""

import numpy as np
import pytest

from gpudiff.formats import F32
from gpudiff.patterns import Draw, generate

MAXIMA = """
import numpy as np

def keeps(data):
    return np.maximum.reduce(data, 1, keepdims=True)

def drops(data):
    return np.fmax.reduce(data, 1, keepdims=True)
"""
CASE = """
op: reduce_max
sweep: {n: [5]}
attrs: {axes: [1]}
inputs: {data: {shape: [4, n], values: [normal, nan]}}
outputs: {y: {}}
kernels: [{name: keeps, source: "k.py:keeps"}, {name: drops, source: "k.py:drops"}]
"""


def drawn(pattern, shape, **attrs):
    return generate(Draw(np.random.default_rng(0), shape, F32, pattern, {"x": shape}, attrs, "x"))


@pytest.mark.parametrize("axis", [0, 1, 2, -2])
def test_whole_rows_lie_along_the_axis(axis):
    assert (drawn("lowest", (6, 8, 10), axis=axis) == F32.limits[0]).all(axis).mean() == 0.5
    assert np.isfinite(drawn("masked", (6, 8, 10), axis=axis)).any(axis).all()


def test_several_axes_make_one_row():
    assert ((np.abs(drawn("outlier", (6, 8, 10), axes=(0, 2))) >= 1000).sum((0, 2)) == 1).all()


def test_a_decisive_pattern_follows_the_axis_and_not_the_longest():
    assert np.abs(drawn("balanced", (40, 300), axis=0).sum(0)).max() <= 6


def test_a_maximum_that_drops_nan_fails_on_request(write, run):
    write("k.py", MAXIMA)
    checks = run(write("case.yaml", CASE), devices=["python"]).checks
    assert [(c.kernel, c.values, c.status) for c in checks if c.status != "pass"] == [("drops", "nan", "fail")]
    assert not any(check.unjudged for check in checks)


def test_a_sum_that_turns_infinity_into_nan_fails_on_request(write, run):
    write("k.py", "def keeps(data): return data.sum(1)[:, None]\ndef drops(data): return keeps(data + 0 * data)\n")
    case = write("case.yaml", CASE.replace("reduce_max", "reduce_sum").replace("nan", "inf"))
    checks = run(case, devices=["python"]).checks
    assert [(c.kernel, c.values, c.status) for c in checks if c.status != "pass"] == [("drops", "inf", "fail")]


def test_a_norm_that_overflows_only_far_beyond_f16_is_caught(write, run):
    kernels = """
        import numpy as np

        def right(x):
            return x / np.sqrt((x * x).mean(1, keepdims=True) + np.float32(1e-5))

        def fourth(x):
            with np.errstate(all="ignore"):
                return right(x) + 0 * (x * x) ** 2
        """
    text = """
        op: rms_norm
        inputs: {x: {shape: [2, 16]}}
        outputs: {y: {}}
        kernels: [{name: right, source: "k.py:right"}, {name: fourth, source: "k.py:fourth"}]
        """
    write("k.py", kernels)
    checks = run(write("case.yaml", text), devices=["python"]).checks
    assert {(check.kernel, check.values) for check in checks if check.status != "pass"} == {("fourth", "vast")}
