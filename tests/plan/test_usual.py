"""Points like those of real models, which fast paths are kept for."""

import random

import pytest

from gpudiff.case import load_case
from gpudiff.plan.cover import plan
from gpudiff.plan.setups import patterns

CASE = """\
op: identity
sweep: {sweep}
inputs: {{x: {{shape: [a, b, c], values: normal}}}}
outputs: {{y: {{}}}}
kernels: [{{source: "k.py:same"}}]
where: [{where}]
"""


@pytest.fixture
def case(write):
    write("k.py", "def same(x):\n    return x\n")
    return lambda sweep, where="": load_case(write("case.yaml", CASE.format(sweep=sweep, where=where)))


def test_each_axis_is_long_while_another_is_a_whole_tile(case):
    points = [setup.point for setup in plan(case("{a: {}, b: {}, c: [1]}"), "normal")]
    assert {"a": 2048, "b": 256, "c": 1} in points and {"a": 256, "b": 2048, "c": 1} in points


def test_a_batch_of_one_meets_aligned_axes(case):
    points = [setup.point for setup in plan(case("{a: {}, b: {}, c: {}}"), "normal")]
    assert any(point["a"] == 1 and point["b"] % 4 == point["c"] % 4 == 0 for point in points)


def test_a_3_by_3_window_meets_each_change_of_two_settings(write):
    write("k.py", "def same(x):\n    return x\n")
    text = """
        op: conv
        sweep: {N: {}, C: {}, H: {}, W: {}, KH: {max: 7}, KW: {max: 7}, s: {max: 4}, d: {max: 4}, p: {min: 0, max: 3}}
        where: H + 2 * p > (KH - 1) * d and W + 2 * p > (KW - 1) * d
        attrs: {group: =C, strides: [=s, =s], dilations: [=d, =d], pads: [=p, =p, =p, =p]}
        inputs: {x: {shape: [N, C, H, W]}, w: {shape: [C, 1, KH, KW]}}
        outputs: {y: {}}
        kernels: [{source: "k.py:same"}]
        """
    points = [setup.point for setup in plan(load_case(write("case.yaml", text)), "normal")]
    met = {(p["s"], p["d"], p["p"]) for p in points if (p["N"], p["C"] % 8, p["KH"], p["KW"]) == (1, 0, 3, 3)}
    assert {(1, 1, 1), (2, 1, 0), (1, 2, 2), (2, 2, 1), (1, 3, 3)} <= met


@pytest.mark.parametrize("size", [64, 65])
def test_whole_and_ragged_tiles_meet_each_pattern_and_each_setting(write, size):
    write("k.py", "def same(x):\n    return x\n")
    text = """
        op: attention
        sweep: {T: [f16, f32], B: {}, H: {}, Q: {}, K: {}, D: {}, cap: [0.0, 10.0]}
        attrs: {softcap: =cap}
        inputs:
          q: {shape: [B, H, Q, D]}
          k: {shape: [B, H, K, D]}
          v: {shape: [B, H, K, D]}
          attn_mask: {shape: [Q, K]}
        outputs: {y: {}}
        kernels: [{source: "k.py:same"}]
        """
    case = load_case(write("case.yaml", text))
    tiled = [setup for setup in plan(case, "normal") if {setup.point[name] for name in "QKD"} == {size}]
    met = {(setup.point["T"], setup.point["cap"], setup.values) for setup in tiled}
    assert {("f16", 0.0, name) for name in patterns(case, decisive=False)} <= met
    assert {("f32", 0.0, "normal"), ("f16", 10.0, "normal")} <= met


@pytest.mark.parametrize("seed", range(10))
def test_they_lie_inside_any_sweep(case, seed):
    rng = random.Random(seed)
    spans = {name: (rng.choice((0, 1, 3, 40)), rng.choice((3, 6, 900)), rng.choice((1, 1, 3))) for name in "abc"}
    texts = [f"{name}: {{min: {low}, max: {low + more}, multiple_of: {by}}}" for name, (low, more, by) in spans.items()]
    for point in (setup.point for setup in plan(case(f"{{{', '.join(texts)}}}", "a != b"), "normal")):
        assert point["a"] != point["b"]
        assert all(low <= point[name] <= low + more and not point[name] % by for name, (low, more, by) in spans.items())
