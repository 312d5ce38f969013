"""Big integers show a kernel that passes integers through a float or a narrower type."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudiff.case import load_case
from gpudiff.formats import DTYPES
from gpudiff.patterns import BIG, Draw, generate
from gpudiff.plan.cover import plan

KERNELS = """
import numpy as np

def result(y, x):
    with np.errstate(all="ignore"):
        return y if y.dtype == bool else y.astype(x.dtype)

def right(a, b):
    return result(FUNCTION(a, b), a)

def wrong(a, b):
    return result(FUNCTION(*(x.astype(NARROW) if x.dtype.kind == "i" else x for x in (a, b))), a)
"""
CASE = """
op: {op}
sweep: {{T: [f32, f16, {dtype}], n: {{max: 300}}}}
inputs: {{a: {{shape: [7, n], dtype: T}}, b: {{shape: [7, n], dtype: T}}}}
outputs: {{y: {{dtype: {result}}}}}
kernels: [{{name: right, source: "k.py:right"}}, {{name: wrong, source: "k.py:wrong"}}]
"""


@pytest.mark.parametrize(("dtype", "narrow"), [("i32", "float32"), ("i64", "int32"), ("i64", "float64")])
@pytest.mark.parametrize(
    ("op", "function"), [("add", "add"), ("mul", "multiply"), ("max", "maximum"), ("less", "less")]
)
def test_a_narrower_type_on_the_way_fails(write, run, op, function, dtype, narrow):
    write("k.py", f"{KERNELS}\nFUNCTION, NARROW = np.{function}, np.{narrow}\n")
    case = write("case.yaml", CASE.format(op=op, dtype=dtype, result="bool" if op == "less" else "T"))
    failed = [check for check in run(case, devices=["python"], effort="quick").checks if check.status == "fail"]
    assert {(check.kernel, check.values in BIG) for check in failed} == {("wrong", True)}


@pytest.mark.parametrize(
    ("op", "inputs", "is_planned"),
    [
        ("identity", "x: {shape: [9], dtype: i64}", True),
        ("identity", "x: {shape: [9], dtype: i8}", False),
        ("identity", "x: {shape: [9], dtype: i32, values: {min: -100, max: 100}}", False),
        ("gather", "data: {shape: [9]}, indices: {shape: [4], dtype: i64}", False),
        ("gather", "data: {shape: [9], dtype: i32}, indices: {shape: [4], dtype: i64}", True),
    ],
)
def test_only_free_and_wide_data_get_them(write, op, inputs, is_planned):
    write("k.py", "def same(x):\n    return x\n")
    text = f'op: {op}\ninputs: {{{inputs}}}\noutputs: {{y: {{}}}}\nkernels: [{{source: "k.py:same"}}]\n'
    assert any(setup.values in BIG for setup in plan(load_case(write("case.yaml", text)), "quick")) == is_planned


@given(
    st.sampled_from(["i16", "u16", "i32", "u32", "i64", "u64"]),
    st.lists(st.integers(1, 20), max_size=3),
    st.integers(0, 99),
)
def test_no_sum_or_product_overflows(name, shape, seed):
    def drawn(pattern, *names):
        draw = Draw(
            np.random.default_rng(seed), tuple(shape), DTYPES[name], pattern, dict.fromkeys(names, shape), {}, "a"
        )
        return [abs(value) for value in generate(draw).ravel().tolist()]

    limit = DTYPES[name].limits[1]
    assert max(drawn("big", "a")) <= limit  # the lowest value has no negative
    assert sum(drawn("big-terms", "a")) <= limit and 2 * max(drawn("big-terms", "a", "b")) <= limit
    assert max(drawn("big-factors", "a", "b")) ** 2 <= limit
