"""Thresholds on products of sizes, and open ranges."""

import math

import pytest
from support import LAVAPIPE
from support.kernel_cases import XY

from gpudiff.case import load_case
from gpudiff.plan.cover import plan
from gpudiff.plan.crossings import uncrossed
from gpudiff.plan.scope import Scope
from gpudiff.plan.setups import parse_id
from gpudiff.plan.sizes import sizes

CASE = """\
op: {op}
sweep: {sweep}
inputs: {inputs}
outputs: {{y: {{}}}}
kernels: [{kernel}]
where: [{where}]
"""
FOLDED = f"""{XY}
@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {{
  let i = id.y * grid.x * 4u + id.x;
  if (i < arrayLength(&y) && i < n) {{ y[i] = x[i]; }}
}}
@group(0) @binding(2) var<uniform> n: u32;
"""
OPEN = "{a: {min: 1}, b: {min: 1}}"
MATMUL = "{a: {shape: [M, K]}, b: {shape: [K, N]}}"


@pytest.fixture
def case(write):
    write("k.py", "def same(x):\n    return x\n")
    write("k.wgsl", FOLDED)

    def case(sweep, inputs="{x: {shape: [a, b]}}", kernel='{source: "k.py:same"}', op="identity", where=""):
        return load_case(write("case.yaml", CASE.format(op=op, sweep=sweep, inputs=inputs, kernel=kernel, where=where)))

    return case


def points(case, effort="normal"):
    return [setup.point for setup in plan(case, effort)]


@pytest.mark.parametrize(("most", "power"), [(60, 16), (300, 24)])
def test_elements_cross_on_short_axes_and_only_just(case, most, power):
    sweep = f"{{a: {{max: {most}}}, b: {{max: {most}}}, c: {{max: {most}}}}}"
    products = [math.prod(point.values()) for point in points(case(sweep, "{x: {shape: [a, b, c]}}"))]
    assert 2**power < max(products) < 1.25 * 2**24


def test_a_threshold_is_crossed_inside_where(case):
    found = points(case("{a: {max: 5000}, b: {max: 5000}}", where="b % 8 == 0"))
    assert all(point["b"] % 8 == 0 for point in found)
    assert any(point["a"] * point["b"] > 2**24 for point in found)


def test_a_product_is_crossed_with_its_other_axis_short(case):
    found = points(case("{M: {}, N: {}, K: {}}", MATMUL, op="matmul"))
    assert any(point["M"] * point["N"] > 2**24 for point in found)
    assert max(math.prod(point.values()) for point in found) < 2**27


def test_an_open_range_ends_sooner_where_it_costs_more(case):
    square = case("{n: {min: 1}}", "{a: {shape: [n, n]}, b: {shape: [n, n]}}", op="matmul")
    assert 256 < max(point["n"] for point in points(square)) < 512
    assert max(point["b"] for point in points(case("{a: [2], b: {min: 1}}")) if point["b"] < 2**20) > 65536
    assert max(max(point.values()) for point in points(case(OPEN), "quick")) == 768


def test_an_open_range_may_start_late(case):
    sizes = {point["b"] for point in points(case("{a: [1], b: {min: 100000, multiple_of: 32}}"))}
    assert min(sizes) == 100000 and len(sizes) > 8 and not any(size % 32 for size in sizes)


def test_an_id_may_name_any_size_of_an_open_range(case):
    assert parse_id("case/k/a=123457,b=3/normal", [case(OPEN)])[2].point == {"a": 123457, "b": 3}


def test_a_grid_that_devices_refuse_is_not_planned_but_named(case):
    flat = case(OPEN, kernel="{source: k.wgsl, groups: [a]}")
    setups = plan(flat, "normal")
    assert max(setup.point["a"] for setup in setups) <= 65535
    assert uncrossed(flat, flat.kernels[0], setups) == ["2^16 rows", "2^16 groups"]


def test_a_launch_that_folds_its_grid_wrongly_is_caught(case, run):
    groups = "[(ceil(a * b / 4) - 1) % 65535 + 1, ceil(a * b / 4 / 65535)]"
    kernel = f"{{source: k.wgsl, groups: {groups}, args: {{n: a * b}}}}"
    wrong = case("{a: {max: 600}, b: {max: 600}}", "{x: {shape: [a, b, 1], values: normal}}", kernel)
    failures = [check for check in run(wrong.path, devices=[LAVAPIPE]).checks if check.status == "fail"]
    assert failures and all(check.reason == "unwritten" and check.size > 4 * 65535 for check in failures)


def test_a_small_sweep_is_named(case, cli):
    case("{a: {max: 2}, b: {max: 3}}", "{x: {shape: [a, b], values: normal}}")
    done = cli("run", "case.yaml")
    assert "Not checked beyond 2^16 elements, as the ranges end sooner: case/k" in done.output
    assert done.results.kernels[0].uncrossed == ["2^16 elements", "2^16 rows"]


def test_the_rank_is_swept_with_shapes_that_broadcast(case):
    inputs = "{a: {shape: [m, n], rank: r}, b: {shape: [1, n], rank: 3}}"
    swept = case("{m: [7], n: [5], r: [0, 1, 2, 4]}", inputs, op="add")
    scopes = [Scope(swept, {"m": 7, "n": 5, "r": rank}) for rank in (0, 1, 2, 4)]
    assert [scope["a"].shape for scope in scopes] == [(), (5,), (7, 5), (2, 3, 7, 5)]
    assert scopes[0]["b"].shape == (3, 1, 5)


@pytest.mark.parametrize("effort", ["quick", "normal"])
def test_every_pattern_gets_enough_elements_to_show(case, effort):
    setups = plan(case("{a: {max: 70000}, b: {max: 40}}", op="softmax"), effort)
    roomy = {setup.values for setup in setups if setup.size >= 40 and setup.point["b"] > 1}
    assert roomy == {setup.values for setup in setups}


@pytest.mark.parametrize("ranks", ["{min: 1, max: 6}", "[1, 2, 3]"])
def test_every_size_is_planned_at_a_rank_that_has_its_axis(case, ranks):
    swept = case(f"{{r: {ranks}, a: {{min: 1}}, b: {{min: 1}}, c: {{min: 1}}}}", "{x: {shape: [a, b, c], rank: r}}")
    points = [setup.point for setup in plan(swept, "normal")]
    for name, rank in (("a", 3), ("b", 2)):
        real = {point[name] for point in points if point["r"] >= rank}
        assert real >= set(sizes(swept.sweep[name].up_to(4098), "normal")) and max(real) > 1 << 16


@pytest.mark.parametrize(("axis", "summed"), [(0, True), (1, False)])
def test_a_sum_of_millions_gets_a_pattern_that_is_evidence(case, axis, summed):
    swept = case(f"{{a: {{min: 1}}, axes: [{axis}]}}", "{data: {shape: [a, 1]}}", op="reduce_sum")
    longest = {setup.values for setup in plan(swept, "normal") if setup.point["a"] > 2**24}
    assert longest == ({"normal", "spikes"} if summed else {"normal"})


def test_one_point_crosses_in_both_rows_and_elements(case):
    found = points(case(OPEN, "{x: {shape: [a, b, 64]}}"))
    (large,) = [point["a"] * point["b"] for point in found if point["a"] * point["b"] * 64 > 2**23]
    assert 2**18 < large < 2**19


def test_a_fixed_axis_counts_against_open_ranges(case):
    inputs = "{data: {shape: [rows, 256 * blocks]}, indices: {shape: [count], dtype: i32}}"
    setups = plan(case("{rows: {}, blocks: {}, count: {}}", inputs, op="gather"), "normal")
    assert max(256 * setup.point["blocks"] * setup.point["count"] for setup in setups if not setup.crossing) <= 2**23
