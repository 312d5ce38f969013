"""Results that are out of range, and steps that are."""

import numpy as np
import pytest
from support.half_kernels import F, rms_norm

from gpudiff import check
from gpudiff.ops import built_in
from gpudiff.results.summary import exit_code

H = np.float16


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("precision", [{}, {"intermediates": "f16"}])
def test_a_step_may_not_overflow_unless_that_is_declared(precision):
    x, scale = np.random.default_rng(0).standard_normal((4, 8)).astype(H), np.ones(8, H)
    x[0, 0] = 300
    y = rms_norm(x, scale, squares=H)
    verdict = check(y, "rms_norm", x, scale, precision=precision)
    assert verdict.reason == "overflow" and "inputs within +-128" in verdict.message
    declared = check(y, "rms_norm", x, scale, precision=precision | {"overflow": True})
    assert (declared.status, declared.unjudged) == ("pass", 8)
    y[1] *= H(1.1)
    assert check(y, "rms_norm", x, scale, precision=precision).reason == "value"


def test_an_epsilon_may_not_vanish():
    x = H([[0, 0], [3, 4], [4, 3]])
    verdict = check(x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), H(1e-12)), "lp_norm", x, eps=1e-12)
    assert verdict.reason == "overflow" and "is 0 in f16" in verdict.message


@pytest.mark.parametrize("dtype", [F, H])
def test_where_infinity_is_due_a_finite_number_is_wrong(dtype):
    x = dtype([0, 1, 2, 100, 1000])
    y = np.exp(x.astype(F)).astype(dtype)
    assert check(y, "exp", x).unjudged == 0
    assert check(y, "exp", x) and check(np.nan_to_num(y), "exp", x)  # which saturates
    for i in (3, 4):
        wrong = np.where(np.arange(5) == i, dtype(-1), y)
        assert check(wrong, "exp", x).status == "fail"
        assert (check(wrong, "exp", x, api="wgsl").status, check(wrong, "exp", x, api="wgsl").unjudged) == ("pass", 2)


@pytest.mark.parametrize(
    ("op", "x"), [("sqrt", -1), ("log", -1), ("log", 0), ("reciprocal", 0), ("rsqrt", 0), ("neg", np.nan)]
)
def test_where_nan_or_a_pole_is_due_too(op, x):
    x = F([1, 1, 1, x])
    y = 1 / np.sqrt(x) if op == "rsqrt" else getattr(np, "negative" if op == "neg" else op)(x)
    assert check(y, op, x)
    y[-1] = 0
    assert not check(y, op, x)


@pytest.mark.parametrize("odd", [np.inf, np.nan])
def test_a_sum_with_a_term_that_is_not_finite_is_not_finite(odd):
    x, w = np.ones((3, 4), F), np.ones((4, 2), F)
    x[0, 0] = odd
    for y, *call in ((x @ w, "matmul", x, w), (x.cumsum(1), "cumsum", x)):
        assert check(y, *call) and not check(np.where(np.isfinite(y), y, 0), *call)


def test_what_apis_disagree_on_is_not_judged():
    x = F([1, -1, 2, np.nan])
    assert check(np.fmax(x, 0), "relu", x).unjudged == 1


def test_a_row_of_zeros_has_the_norm_zero():
    x = F([[0, 0], [3, 4]])
    assert check(F([[0, 0], [0.6, 0.8]]), "lp_norm", x)
    assert check(x / np.linalg.norm(x, axis=1, keepdims=True), "lp_norm", x).reason == "nonfinite"


def test_unjudged_elements_are_counted_in_the_results_and_the_terminal(cli, write):
    write("exp.wgsl", EXP)
    case = "op: exp\ninputs: {x: {shape: [64], values: [wide, large]}}\noutputs: {y: {}}\n"
    done = cli("run", write("exp.yaml", case + "kernels: [{source: exp.wgsl, groups: [1]}]"), "--device", "vulkan")
    unjudged = sum(check.unjudged for check in done.results.checks if check.status == "pass")
    assert exit_code(done.results) == 0 < unjudged
    assert f"Not judged: {unjudged} elements" in done.output


EXP = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) { y[i] = exp(x[i]); }
"""


@pytest.mark.parametrize("api", ["ieee", "wgsl"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_masked_score_at_the_end_of_the_range_is_judged(dtype, api):
    scores = np.random.default_rng(0).standard_normal((20, 30)).astype(dtype)
    mask = np.where(np.arange(30) < 20, 0, np.finfo(dtype).min).astype(dtype)
    for masked in (np.finfo(dtype).min, -np.inf):
        verdict = check(np.where(mask, masked, scores), "add", scores, mask, api=api)
        assert (verdict.status, verdict.unjudged) == ("pass", 0)
    for wrong in (-5, np.inf, np.finfo(dtype).min / 2):
        assert check(np.where(mask, wrong, scores), "add", scores, mask, api=api).wrong == 200
    beside_the_mask = np.where(mask, mask, scores * dtype(1.01))
    assert check(beside_the_mask, "add", scores, mask, api=api).status == "fail"


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("op", "infinity"), [("log_softmax", -np.inf), ("neg", np.inf), ("exp", np.inf)])
def test_an_infinity_that_comes_in_may_not_go_out_as_nan(dtype, op, infinity):
    x = np.array([[infinity, 1, 2, 3]], dtype)
    y = built_in()[op].function(x.astype(np.float64)).astype(dtype)
    assert check(y, op, x)
    y[0, 0] = np.nan
    assert check(y, op, x).reason == "nonfinite"


@pytest.mark.parametrize("dtype", [F, H])
@pytest.mark.parametrize(("op", "pole"), [("log", -np.inf), ("reciprocal", np.inf), ("rsqrt", np.inf)])
def test_a_pole_is_infinite_where_the_api_has_infinity(dtype, op, pole):
    x = dtype([1, 1, 1, 0])
    y = built_in()[op].function(x)
    assert y[-1] == pole and check(y, op, x)
    y[-1] = np.nan
    assert check(y, op, x).reason == check(y, op, x, api="opencl").reason == "nonfinite"
    assert check(y, op, x, api="wgsl").unjudged == check(y, op, x, precision={"fast_math": True}).unjudged == 1


def test_an_overflow_may_still_end_as_nan():
    x = F([1, 2, 100, 1000])
    assert check((np.exp(2 * x) - 1) / (2 * np.exp(x)), "sinh", x)
