"""A long axis meets the other sizes and the settings, as a split sum's own fast paths need."""

import itertools
import random

import pytest

from gpudiff.case import load_case
from gpudiff.plan.cover import plan

DECODE = """
    op: attention
    sweep: {T: [f16, f32], B: {}, H: {}, G: {max: 4}, Q: {}, S: {}, D: [64, 128]}
    inputs:
      q: {shape: [B, H * G, Q, D], dtype: T}
      k: {shape: [B, H, S, D], dtype: T}
      v: {shape: [B, H, S, D], dtype: T}
    """
GEMM = """
    op: gemm
    sweep: {M: {}, N: {}, K: {}, trans_b: [false, true]}
    inputs: {a: {shape: [M, K]}, b: {shape: "[N, K] if trans_b else [K, N]"}}
    """
PACKED = """
    op: matmul_nbits
    sweep: {M: {}, N: {}, K: {multiple_of: 32}}
    let: {blocks: K // 32}
    inputs: {a: {shape: [M, K]}, b: {shape: [N, blocks, 16], dtype: u8}, scales: {shape: [N, blocks]}}
    """


@pytest.fixture
def points(write):
    write("k.py", "def same(x):\n    return x\n")

    def points(text):
        rest = '\n    outputs: {y: {}}\n    kernels: [{source: "k.py:same"}]\n'
        return [setup.point for setup in plan(load_case(write("case.yaml", text.rstrip() + rest)), "normal")]

    return points


def test_one_query_on_many_keys_meets_several_batches_and_heads(points):
    decoding = [point for point in points(DECODE) if point["S"] > 4096 and point["Q"] == 1]
    assert all(any(point[name] > 1 for point in decoding) for name in "BHG")


def test_a_very_long_axis_meets_whole_tiles_with_each_setting(points):
    found = points(GEMM)
    for (long, tiled), flipped in itertools.product(["MK", "NK", "KN"], [False, True]):
        assert any(p[long] > 32768 and p[tiled] % 16 == 0 and p["trans_b"] == flipped for p in found)


def test_the_summed_axis_of_a_product_is_not_costed_as_a_square(points):
    assert {2049, 3001, 4097} <= {point["K"] for point in points(GEMM)}


def test_packed_weights_are_not_costed_as_more_outputs(points):
    assert any(point["K"] >= 2048 and point["M"] >= 32 and point["N"] >= 32 for point in points(PACKED))


@pytest.mark.parametrize("seed", range(6))
def test_they_lie_inside_any_sweep(points, seed):
    rng = random.Random(seed)
    low, more, step = rng.choice((1, 1100, 4400)), rng.choice((30, 2000, 70000)), rng.choice((1, 3, 32))
    text = f"""
    op: identity
    sweep: {{a: {{max: 300}}, b: {{min: {low}, max: {low + more + step}, multiple_of: {step}}}}}
    where: a + b != 4356
    inputs: {{x: {{shape: [a, b], values: normal}}}}
    """
    for point in points(text):
        assert low <= point["b"] <= low + more + step and point["b"] % step == 0 and point["a"] + point["b"] != 4356
