"""The mixed-precision default and the test of typical error, through the API. The kernels are simulated."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ml_dtypes import bfloat16
from support.emulation import ORDERS
from support.half_kernels import F, flash, held, matmul, rms_norm, three_tf32_products

from gpudiff import check

HALVES = [np.float16, bfloat16]


def normal(dtype, *shapes, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.standard_normal(shape, F).astype(dtype) for shape in shapes]


def softmax(x, order=ORDERS["pairwise"], steps=F):
    weights = held(np.exp(held(x.astype(F) - x.astype(F).max(-1, keepdims=True), steps)), steps)
    return (weights * held(1 / held(order(weights)[..., None], steps), steps)).astype(x.dtype)


@pytest.mark.parametrize("dtype", HALVES)
def test_steps_may_be_rounded_to_the_tensors_type_unless_f32_is_declared(dtype):
    x, scale = normal(dtype, (4, 3000), 3000)
    y = rms_norm(x, scale)
    assert check(y, "rms_norm", x, scale)
    assert not check(y, "rms_norm", x, scale, precision={"intermediates": "f32"})
    # An f32 output keeps f32 steps.
    assert not check(y.astype(F), "rms_norm", x, scale)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("keys", [1024, 8192])
def test_attention_is_sharp_on_long_contexts(dtype, keys):
    q, k, v = normal(dtype, (1, 1, 16, 64), (1, 1, keys, 64), (1, 1, keys, 64))
    assert check(flash(q, k, v), "attention", q, k, v)
    assert check(flash(q, k, v, lost=slice(-32, None)), "attention", q, k, v).status == "fail"
    assert check(flash(q, k, v, gain=1.03), "attention", q, k, v).reason == "imprecise"


def test_a_long_f32_product_shows_a_lost_term_and_narrow_operands():
    a, b = normal(F, (16, 14336), (14336, 16))
    assert check(matmul(a, b), "matmul", a, b)
    for wrong in (matmul(a, b, skipped=9000), matmul(a, b, operands=np.float16)):
        verdict = check(wrong, "matmul", a, b)
        assert (verdict.reason, verdict.wrong) == ("imprecise", 0)
    assert check(matmul(a, b, operands=np.float16), "matmul", a, b, precision={"operands": "tf32"})


@pytest.mark.parametrize("op", [lambda a, b: np.einsum("ik,kj->ij", a, b), lambda a, b: np.dot(a, b)])
def test_a_users_op_is_as_sharp(op):
    a, b = normal(F, (16, 8192), (8192, 16))
    assert check(matmul(a, b), op, a, b)
    assert check(matmul(a, b, operands=np.float16), op, a, b).reason == "imprecise"


def test_one_wrong_row_among_many_is_named():
    a, b = normal(F, (256, 4096), (4096, 64))
    y = a @ b
    y[200] += normal(F, 64)[0] * 1e-3
    assert check(y, "matmul", a, b).message.endswith(("in one row", "at one element"))


def test_a_bias_of_a_rounding_or_two_fails():
    a, b = normal(bfloat16, (64, 512), (512, 64))
    cut = ((a.astype(F) @ b.astype(F)).view(np.uint32) >> 16).astype(np.uint16).view(bfloat16)
    assert not check(cut, "matmul", a, b)
    x, scale = normal(np.float16, (256, 512), 512)
    assert "too small on average" in check(rms_norm(x, scale, uncounted=1), "rms_norm", x, scale).message
    assert check(cut, "matmul", a, b, precision={"rounding": "truncate"})


def test_a_narrow_sum_that_stops_half_way_fails_under_its_declaration():
    a, b = normal(np.float16, (16, 4096), (4096, 16))
    precision = {"accumulate": "f16"}
    assert check(matmul(a, b, sums=np.float16), "matmul", a, b, precision=precision)
    assert check(matmul(a[:, :2048], b[:2048], sums=np.float16), "matmul", a, b, precision=precision).status == "fail"


def test_a_narrow_sum_of_one_or_two_terms_still_rounds():
    x, y = (np.abs(values) for values in normal(F, (25, 1), (1, 2)))
    precision = {"accumulate": "f16"}
    assert check(held(x @ -y, np.float16), "matmul", x, -y, precision=precision)
    assert (
        check(held(x, np.float16) - x, "reduce_sum", np.hstack([x, -x]), axes=[1], precision=precision).status != "fail"
    )


def test_a_fused_multiply_add_need_not_cancel():
    a, b = normal(bfloat16, 500, 500)
    product = a.astype(F) * b.astype(F)
    assert (
        check((held(product, bfloat16) - product).astype(bfloat16), lambda a, b: a * b - b * a, a, b).status != "fail"
    )


def test_evenly_spaced_terms_get_the_worst_case():
    x = np.arange(8192, dtype=F)
    assert check(ORDERS["sequential"](x)[None], "reduce_sum", x)


@pytest.mark.parametrize("dtype", HALVES)
def test_a_norm_may_be_folded_with_every_step_rounded(dtype):
    for shift, cols in ((0, 512), (20, 512), (3, 1)):
        x, scale, bias = (values.astype(F) for values in normal(dtype, (64, cols), cols, cols))
        x = held(np.rint(x * 4) + shift, dtype)
        factor = held(scale / np.sqrt(x.var(-1, keepdims=True) + F(1e-5)), dtype)
        shifted = held(bias - held(held(x.mean(-1, keepdims=True), dtype) * factor, dtype), dtype)
        y = held(x * factor, dtype) + shifted
        assert check(y.astype(dtype), "layer_norm", *(v.astype(dtype) for v in (x, scale, bias))).status != "fail"


@pytest.mark.parametrize("dtype", HALVES)
def test_folding_the_mean_rounds_a_whole_bias_too(dtype):
    x, scale, bias = (np.random.default_rng(0).integers(1, 250, shape).astype(F) for shape in ((64, 300), 300, 300))
    scale[:100] = 1
    factor = held(scale / np.sqrt(x.var(-1, keepdims=True) + F(1e-5)), dtype)
    y = x * factor + held(bias - x.mean(-1, keepdims=True) * factor, dtype)

    def users_norm(x, scale, bias):
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * scale + bias

    for op in ("layer_norm", users_norm):
        assert check(y.astype(dtype), op, *(v.astype(dtype) for v in (x, scale, bias)))


@pytest.mark.parametrize("dtype", HALVES)
def test_a_narrow_exponential_may_round_its_constant(dtype):
    [x] = normal(dtype, (64, 1000))
    x = x * dtype(3 if dtype is np.float16 else 10)
    for log2e, right in ((dtype(np.log2(np.e)), True), (dtype(1.42), False)):
        weights = np.exp2(((x - x.max(-1, keepdims=True)) * log2e).astype(F))
        assert bool(check((weights / weights.sum(-1, keepdims=True)).astype(dtype), "softmax", x)) == right


@pytest.mark.parametrize("keys", [25, 33, 65])
def test_f32_attention_may_multiply_in_parts_on_tensor_cores(keys):
    q, k, v = normal(F, (1, 1, 17, 128), (1, 1, keys, 128), (1, 1, keys, 128))
    q, v = q / 1000, v + 3000
    weights = np.exp((scores := three_tf32_products(q, k.mT) * F(128**-0.5)) - scores.max(-1, keepdims=True))
    y = three_tf32_products(weights, v) / weights.sum(-1, keepdims=True)
    assert check(y, "attention", q, k, v)
    assert check(y * F(1 - 2e-6), "attention", q, k, v).reason == "imprecise"


def test_three_factors_may_meet_in_any_order_though_two_give_a_subnormal():
    x, up, scale = (values / np.float16(1000) for values in normal(np.float16, (8, 500), (8, 500), 500))
    assert check(x * up / (1 + np.exp(-x)), "swiglu", x, up)
    assert not check(np.zeros_like(x), "swiglu", x, up)
    for eps, right in ((1e-5, True), (1.1e-5, False)):
        y = (x * scale).astype(F) / np.sqrt(np.square(x.astype(F)).mean(-1, keepdims=True) + F(eps))
        assert bool(check(y.astype(np.float16), "rms_norm", x, scale)) == right


@pytest.mark.parametrize("dtype", HALVES)
def test_a_narrow_logarithm_may_go_through_base_2(dtype):
    def log(x):
        return held(held(np.log2(held(x, dtype)), dtype) * held(np.log(2), dtype), dtype)

    [x] = normal(dtype, (256, 64))
    shifted = held(x.astype(F) - x.astype(F).max(-1, keepdims=True), dtype)
    y = shifted - log(held(np.exp(shifted), dtype).sum(-1, keepdims=True))
    assert check(y.astype(dtype), "log_softmax", x)
    x = np.abs(x) * dtype(50)
    assert check(log(x.astype(F) + 1).astype(dtype), lambda x: np.log(x + 1), x)
    assert not check(log(x).astype(dtype), "log", x)  # a lone call has no steps to round


@pytest.mark.parametrize("dtype", HALVES)
def test_a_row_may_share_the_rounding_of_its_log_sum_exp(dtype):
    for cols in (2, 100):
        x = np.arange(100, 100 + cols, dtype=F)[None].repeat(40, 0)
        y = x - held(np.logaddexp.reduce(x, -1, keepdims=True), dtype)
        assert check(y.astype(dtype), "log_softmax", x.astype(dtype))


def test_softmax_may_go_through_the_logarithm_of_its_sum():
    [x] = normal(F, (64, 500))
    x *= 200
    top = x.max(-1, keepdims=True)
    assert check(np.exp(x - (top + np.log(np.exp(x - top).sum(-1, keepdims=True)))), "softmax", x)


def test_only_the_last_product_of_three_is_unrounded():
    x, y, scale = normal(bfloat16, (32, 300), (32, 300), 300)
    total = (x.astype(F) * held(y.astype(F) * scale.astype(F), bfloat16)).sum(-1)
    assert check(total.astype(bfloat16), lambda x, y, s: np.einsum("ij,ij,j->i", x, y, s), x, y, scale)


def test_rows_that_are_half_zeros_still_show_a_wrong_count():
    x, scale = normal(F, (16, 4096), 4096)
    x = np.maximum(x, 0)
    assert check(rms_norm(x, scale, uncounted=1), "rms_norm", x, scale).reason == "imprecise"


DATA = {
    "normal": lambda x: x,
    "constant": lambda x: x * 0 + x.flat[0],
    "rows alike": lambda x: x * 0 + x[:1],
    "periodic": lambda x: np.resize(x.flat[:3], x.shape) + x / 100,
    "sorted": lambda x: np.sort(x),
    "whole": lambda x: np.rint(3 * x),
    "rectified": lambda x: np.maximum(x, 0),
}


@settings(max_examples=150)
@given(
    dtype=st.sampled_from([F, *HALVES]),
    order=st.sampled_from(list(ORDERS)),
    data=st.sampled_from(list(DATA)),
    rows=st.sampled_from([1, 2, 40]),
    cols=st.integers(1, 3000),
    seed=st.integers(0, 1000),
)
def test_correct_kernels_pass_in_any_order_on_any_data(dtype, order, data, rows, cols, seed):
    x, w = (DATA[data](x).astype(dtype) for x in normal(F, (rows, cols), (3, cols), seed=seed))
    add = ORDERS[order]
    assert check(softmax(x, add, dtype), "softmax", x).status != "fail"
    assert check(add(x.astype(F))[:, None].astype(dtype), "reduce_sum", x, axes=[1]).status != "fail"
    assert check((add(x.astype(F) / F(cols)))[:, None].astype(dtype), "reduce_mean", x, axes=[1]).status != "fail"
    assert check(add(x.astype(F)[:, None] * w.astype(F)).astype(dtype), "matmul", x, w.T).status != "fail"
