"""Each API's accuracy table, and what a source or its options ask for."""

import numpy as np
import pytest
from support import POCL
from support.half_kernels import F, held

from gpudiff import check
from gpudiff.formats import F16
from gpudiff.oracle import PrecisionModel
from gpudiff.oracle.accuracy import APIS, FAST, overrides

X = np.linspace(0.1, 3, 200, dtype=F)


def off_by(ulps, y):
    return (y + ulps * np.spacing(y)).astype(y.dtype)


@pytest.mark.parametrize(("api", "passes"), [("ieee", False), ("cuda", False), ("opencl", False), ("wgsl", True)])
def test_only_wgsl_lets_a_sine_be_rounded_to_f16(api, passes):
    assert bool(check(held(np.sin(X), np.float16), "sin", X, api=api)) == passes


@pytest.mark.parametrize(("ulps", "passes"), [(4, True), (16, False)])
def test_f16_has_its_own_figures(ulps, passes):
    x = X.astype(np.float16)
    y = off_by(ulps, np.arctan(x))
    assert bool(check(y, "atan", x, api="wgsl", precision={"intermediates": "f16"})) == passes


@pytest.mark.parametrize("op", ["sinh", "tanh", "pow"])
def test_relaxed_opencl_has_8192_ulp(op):
    inputs = [X, X] if op == "pow" else [X]
    y = off_by(8000, getattr(np, op)(*inputs))
    assert check(y, op, *inputs, api="opencl", precision={"fast_math": True})
    assert not check(y, op, *inputs, api="opencl")


def test_the_embedded_profile_is_looser():
    y = off_by(1, np.full(1, 1.5, F))  # where an ULP is two thirds of the most that it can be
    assert check(off_by(5, y), "sqrt", F([2.25]), api="opencl-embedded")
    assert not check(off_by(5, y), "sqrt", F([2.25]), api="opencl")


def test_metal_may_reassociate():
    a, b, c = X + F(1000), np.full_like(X, 1000), X
    expanded = a * c - b * c * F(1 + 2**-22)
    assert check(expanded, lambda a, b, c: (a - b) * c, a, b, c, api="metal")
    assert not check(expanded, lambda a, b, c: (a - b) * c, a, b, c, api="wgsl")


def test_a_device_may_only_truncate_f16():
    assert PrecisionModel("opencl", truncates_f16=True).conversion(F16) == 2 * PrecisionModel("opencl").conversion(F16)


@pytest.mark.parametrize(
    ("source", "options", "functions"),
    [
        ("y = native_exp2(x) / z", [], {"exp"}),
        ("y = half_powr (x, 2)", [], {"exp", "log"}),
        ("y = __fdividef(__cosf(x), 2)", [], {"divide", "sin"}),
        ("y = a / b", ["--prec-div=false"], {"divide"}),
        ("y = my_native_exp(vload_half(i, x)) + half_total(x)", ["--prec-div=true"], set()),
    ],
)
def test_a_rough_function_loosens_only_its_own_entry(source, options, functions):
    found = dict(overrides(source, options))
    assert found.keys() == functions
    assert all(accuracy != APIS["cuda"].single[name] for name, accuracy in found.items())


def test_every_table_has_every_function():
    assert all(FAST.keys() <= table.keys() for api in APIS.values() for table in api[:3])


@pytest.mark.parametrize(("call", "status"), [("native_sin", "pass"), ("sin", "fail")])
def test_a_native_call_gets_the_hardwares_accuracy(run, write, call, status):
    body = f"int i = get_global_id(0); y[i] = {call}(x[i]) + 1e-5f;"
    write("sin.cl", f"kernel void k(global const float *x, global float *y) {{ {body} }}")
    case = "op: sin\ninputs: {x: {shape: [64], values: normal}}\noutputs: {y: {}}\n"
    path = write("sin.yaml", case + "kernels: [{source: sin.cl, groups: [1], group_size: [64]}]")
    assert [found.status for found in run(path, devices=[POCL]).checks] == [status]
