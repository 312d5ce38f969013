"""A case with many open ranges meets several conditions at once, at a bounded cost."""

import itertools
import math
import random

import numpy as np
import pytest

from gpudiff.case import load_case
from gpudiff.ops.record import BUILT_IN
from gpudiff.plan.cost import input_shapes, op_work
from gpudiff.plan.cover import plan
from gpudiff.plan.scope import Scope
from gpudiff.plan.setups import patterns

ATTENTION = "{q: {shape: [B, H, S, 64]}, k: {shape: [B, H, T, 64]}, v: {shape: [B, H, T, 64]}}"
MATMUL = "{a: {shape: [B, M, K]}, b: {shape: [B, K, N]}}"
CONV = "{x: {shape: [1, C, H, W]}, w: {shape: [C, C, KH, KW]}}"


@pytest.fixture
def case(write):
    write("k.py", "def same(x):\n    return x\n")

    def case(op, sweep, inputs, more=""):
        kernels = 'outputs: {y: {}}\nkernels: [{source: "k.py:same"}]'
        return load_case(write("case.yaml", f"op: {op}\nsweep: {sweep}\ninputs: {inputs}\n{kernels}\n{more}"))

    return case


def test_each_pattern_meets_many_keys_and_several_queries(case):
    attention = case("attention", "{B: {}, H: {}, S: {}, T: {}}", ATTENTION)
    setups = plan(attention, "normal")
    met = {setup.values for setup in setups if setup.point["T"] > 256 and setup.point["S"] > 8}
    assert met >= set(patterns(attention, decisive=False))
    # One key hides the whole softmax, and a long batch shows nothing new of a pattern.
    assert sum(setup.point["T"] == 1 for setup in setups) < len(setups) / 4
    assert {setup.values for setup in setups if setup.point["B"] > 2048 and not setup.crossing} == {"normal"}


def test_a_pattern_meets_the_second_dtype_without_the_second_attrs(case):
    sweep = "{D: [f32, f16], B: {}, H: {}, S: {}, T: {}, is_causal: [false, true], softcap: [0.0, 30.0]}"
    attention = case("attention", sweep, ATTENTION.replace("]}", "], dtype: D}"))
    plain = {"D": "f16", "is_causal": False, "softcap": 0.0}.items()
    long = [setup for setup in plan(attention, "normal") if setup.point["T"] > 256 and setup.point["S"] > 8]
    assert {setup.values for setup in long if plain <= setup.point.items()} >= set(patterns(attention, decisive=False))


def test_any_conditions_on_the_three_axes_of_a_product_meet(case):
    points = [setup.point for setup in plan(case("matmul", "{B: {}, M: {}, N: {}, K: {}}", MATMUL), "normal")]
    kinds = (lambda n: n == 1, lambda n: n % 32 == 0, lambda n: n > 8 and n % 4 != 0)
    for m, n, k in itertools.product(kinds, repeat=3):
        assert any(m(point["M"]) and n(point["N"]) and k(point["K"]) for point in points)


def test_a_very_long_row_meets_each_value_of_a_list(case):
    summed = case("reduce_sum", "{a: {}, b: {}, axes: [0, 1, -1]}", "{data: {shape: [a, b]}}")
    assert {s.point["axes"] for s in plan(summed, "normal") if 2**15 < s.point["b"] < 2**16} == {0, 1, -1}


def test_an_open_window_passes_2_to_the_15_taps(case):
    conv = case("conv", "{C: {}, H: {}, W: {}, KH: {}, KW: {}}", CONV, "where: H >= KH and W >= KW")
    assert any(setup.point["KH"] * setup.point["KW"] > 2**15 for setup in plan(conv, "normal"))


@pytest.mark.parametrize("op", ["conv", "conv_transpose"])
def test_the_estimate_has_a_term_for_each_output_and_tap(case, op):
    sweep = "{C: [3], H: [20], W: [17], KH: [3], KW: [4]}"
    conv = case(op, sweep, CONV, "attrs: {strides: [2, 3], dilations: [3, 1]}")
    scope = Scope(conv, plan(conv, "quick")[0].point)
    shapes = input_shapes(scope)
    y = BUILT_IN[op].function(**{name: np.ones(shape) for name, shape in shapes.items()}, **scope.attrs())
    assert op_work(scope, shapes).terms == y.size * math.prod(shapes["w"][1:])


@pytest.mark.parametrize("seed", range(12))
def test_no_case_with_a_small_point_is_refused(case, seed):
    rng = random.Random(seed)
    a, b, c, d = rng.sample("BHST", 4)
    sweep = f"{{{a}: {{}}, {b}: {{}}, {c}: {{multiple_of: {rng.choice((1, 4, 32))}}}, {d}: {{}}}}"
    where = rng.choice((f"{a} % 256 == 0", f"{a} >= 2000", f"{a} == {b}", f"{a} % {c} == 0", f"{a} > 4 * {b}"))
    attention = case("attention", sweep, ATTENTION, f"where: {where}")
    setups = plan(attention, "quick")
    assert len(setups) > 20 and all(Scope(attention, setup.point).unmet(attention.where) is None for setup in setups)
    assert max(setup.size for setup in setups) < 2**26
