import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import POCL, ROOT

import gpudiff
from gpudiff import UserError, assert_close, check


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def softmax(x, axis=-1):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def test_importing_the_package_loads_nothing():
    code = "import sys, gpudiff.cli; assert 'numpy' not in sys.modules; assert callable(gpudiff.check)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert set(gpudiff.__all__) <= set(dir(gpudiff)) and not hasattr(gpudiff, "nothing")


@given(
    rows=st.integers(1, 5),
    cols=st.integers(2, 300),
    dtype=st.sampled_from([np.float32, np.float16, ml_dtypes.bfloat16]),
    order=st.sampled_from("CF"),
    step=st.sampled_from([1, 2, -1]),
)
def test_right_passes_and_one_wrong_element_fails(rows, cols, dtype, order, step):
    x = np.asarray(normal(rows, 2 * cols, dtype=dtype), order=order)[:, ::step]
    y = np.asarray(softmax(x.astype(np.float32)).astype(dtype), order=order)
    assert_close(y, "softmax", x=x, axis=-1)
    column = int(y[-1].argmax())
    y[-1, column] *= 1 + max(8 * float(ml_dtypes.finfo(dtype).eps), 1e-4)
    verdict = check(y, "softmax", x)
    assert (verdict.status, verdict.reason, verdict.wrong) == ("fail", "value", 1) and not verdict
    with pytest.raises(AssertionError, match=rf"actual\[{rows - 1}, {column}\] = "):
        assert_close(y, "softmax", x)


def test_a_large_array_is_judged_to_its_end():
    x = normal(300, 1000)
    y = softmax(x)
    assert check(y, "softmax", x).elements == 300_000
    y[-1, -1] = np.nan
    assert check(y, "softmax", x).reason == "nonfinite"


@pytest.mark.parametrize("shape", [(3,), (1, 1, 3), (3, 1), (2, 3), ()])
def test_shapes_do_not_broadcast(shape):
    assert check(np.ones(shape, np.float32), "abs", np.ones((1, 3), np.float32)).reason == "shape"


def test_a_weak_verdict_is_no_pass():
    x = normal(2, 64) + np.float32(1e7)
    verdict = check(np.zeros_like(x), "layer_norm", x)
    assert verdict.status == "weak" and not verdict
    with pytest.raises(AssertionError, match="nothing shows that this is right"):
        assert_close(np.zeros_like(x), "layer_norm", x)


def test_nan_and_infinity():
    x = normal(4, 9)
    x[0, 0] = -np.inf
    assert check(softmax(x), "softmax", x).unjudged == 0
    assert not check(np.maximum(x, -1e30), "identity", x)
    x[1, 0] = np.nan
    y = softmax(x)
    with pytest.warns(gpudiff.NotJudgedWarning, match="9 of 36 elements not judged"):
        assert_close(y, "softmax", x, api="wgsl")
    assert check(y, "softmax", x) and not check(np.nan_to_num(y), "softmax", x)
    y[2, 0] *= 1.001
    assert not check(y, "softmax", x)
    x[:, 0] = np.nan
    assert check(softmax(x), "softmax", x, api="wgsl").status == "weak"


def test_float64_is_taken_only_where_float32_holds_it():
    x = normal(3, 5)
    assert_close(softmax(x).tolist(), "softmax", x.astype(np.float64))
    assert_close(x * np.float32(0.1), "mul", x, 0.1)
    wide = normal(3, 5, dtype=np.float64)
    for actual, given_x in ((softmax(x), wide), (softmax(wide), x)):
        with pytest.raises(UserError, match="float64"):
            check(actual, "softmax", given_x)


def test_integers_are_exact():
    table, rows = np.array([2**60, 2**60 + 1, 7]), np.array([1, 0], np.int32)
    assert_close(table[rows], "gather", table, rows)
    assert not check(table[[0, 0]], "gather", table, rows)
    codes = np.array([-8, 7], ml_dtypes.int4)
    assert_close(np.float32([-4, 3.5]), "dequantize_linear", codes, 0.5)


def test_an_integer_output_is_truncated():
    x = np.array([[1, 2], [-1, -2], [3, 3]], np.int32)
    assert check(np.int32([1, -1, 3]), "reduce_mean", x, axes=[1], keepdims=False)
    for wrong in ([2, -1, 3], [1, -2, 3], [1, -1, 5]):
        assert check(np.int32(wrong), "reduce_mean", x, axes=[1], keepdims=False).status == "fail"
    assert check(np.int32([0, 8]), "pow", np.int32([2, 2]), np.int32([-1, 3]))
    x = np.float32([41, 50])
    assert check((x * np.float32(1 / 41)).astype(np.int32), lambda x: x / 41, x)  # which gives 0 for 41


def test_types_that_the_op_rules_out():
    x = normal(5)
    with pytest.raises(UserError, match="'to' is f16, so the output must have that dtype"):
        check(x.astype(np.float16).astype(np.float32), "cast", x, to="f16")
    with pytest.raises(UserError, match="the scale must be a float"):
        check(x, "dequantize_linear", np.full(5, 100, np.int8), np.int8(3))


def test_writing_into_a_narrowed_copy_leaves_the_original():
    def op(x):
        doubled = x * 2
        doubled.astype(np.float16)[...] = 0
        return doubled

    assert check(normal(5) * 2, op, normal(5))


def test_a_write_can_make_an_exponential_negative():
    def op(x):
        weights = np.exp(x)
        weights[::2] *= -1
        return weights.sum() * weights

    x = normal(40)
    assert check(op(x), op, x)
    assert not check(op(x) * np.float32(1.001), op, x)


def test_several_outputs_and_ties():
    x = np.float32([[3, 1, 3, 3]])
    values = np.float32([[3, 3]])
    assert_close((values, np.array([[3, 0]])), "top_k", x, k=2)
    assert_close([values, None], "top_k", x, k=2)
    assert "actual[1]" in check((values, np.array([[3, 3]])), "top_k", x, k=2).message
    assert not check((values, np.array([[0, 1]])), "top_k", x, k=2)
    assert_close(np.concatenate([x, x]), "concat", x, x, axis=0)


def test_precision_is_declared():
    a, b = normal(4, 64), normal(64, 4)
    rough = a.astype(np.float16).astype(np.float32) @ b
    assert not check(rough, "matmul", a, b)
    assert_close(rough, "matmul", a, b, precision={"operands": "f16"})
    off = np.sin(a) + np.float32(1e-4)
    assert check(off, "sin", a, api="wgsl") and not check(off, "sin", a)


def test_a_function_as_the_op_leaves_its_module_alone():
    def shifted(x, by):
        out = np.zeros(x.shape)
        out[by:] = np.exp(x[:-by])
        return out

    x = normal(9)
    y = np.concatenate([np.zeros(2, np.float32), np.exp(x[:-2])])
    assert_close(y, shifted, x, by=2)
    assert not check(y * np.float32(1.0001), shifted, x, 2)
    assert_close(np.tanh(x), np.tanh, x)
    assert np is sys.modules["numpy"]


def test_a_check_that_ends_leaves_another_threads_op_its_constructors():
    x, begun, overlapping = normal(9), threading.Event(), threading.Event()

    def first(x):
        begun.set()
        overlapping.wait(0.2)
        return -x

    def second(x):
        overlapping.set()
        assert earlier.result()
        out = np.zeros(x.shape)
        out[:] = -x
        return out

    with ThreadPoolExecutor() as pool:
        earlier = pool.submit(check, -x, first, x)
        assert begun.wait(60)
        assert_close(-x, second, x)
    assert np is sys.modules["numpy"]


def test_tensors_of_other_libraries():
    """A stand-in with numpy's protocol, which is all that JAX's arrays use."""

    class Tensor:
        def __init__(self, array):
            self.array = array

        def __array__(self, dtype=None, copy=None):
            return self.array

    x = normal(3, 5)
    assert_close(Tensor(softmax(x)), softmax, Tensor(x))


X = normal(2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: check(-X, "sofmax", X), "did you mean 'softmax'"),
        (lambda: check(-X, "softmax", X, axes=1), "did you mean 'axis'"),
        (lambda: check(-X, "softmax"), "needs the argument 'x'"),
        (lambda: check(-X, "softmax", X, x=X), "given twice"),
        (lambda: check(-X, "neg", X, X), "takes 1 positional argument"),
        (lambda: check(-X, "gelu", X, approximate="tan"), "did you mean 'tanh'"),
        (lambda: check(-X, "neg", X, precision={"acumulate": "f16"}), "did you mean 'accumulate'"),
        (lambda: check(-X, "neg", X, precision={"accumulate": "f8"}), "f8"),
        (lambda: check(-X, "neg", X, precision={"approximation": {"absolute": np.inf, "reason": ""}}), "finite"),
        (lambda: check(-X, "neg", X, api="vulkan"), "unknown api"),
        (lambda: check(-X, -X), "computes the expected values"),
        (lambda: check(-X, lambda: -X), "as arguments"),
        (lambda: check((None,), "neg", X), "no output"),
        (lambda: check((-X, -X), "neg", X), "2 outputs"),
        (lambda: check(X * 1j, "neg", X), "complex64"),
        (lambda: check(X[:], "relu", X), "shares its memory"),
    ],
)
def test_a_bad_call_is_explained(call, message):
    with pytest.raises(UserError, match=message):
        call()


def test_run(write, tmp_path):
    write("k.cl", "kernel void k(global float *x, global float *y) { y[get_global_id(0)] = S x[get_global_id(0)]; }")
    case = """
        op: neg
        inputs: {x: {shape: [4], values: normal}}
        outputs: {y: {}}
        kernels:
          - {name: right, source: k.cl, threads: [4], defines: {S: "-"}}
          - {name: wrong, source: k.cl, threads: [4], defines: {S: "+"}}
    """
    path = write("neg.yaml", case)
    run = gpudiff.run(str(path), devices=POCL, out=tmp_path / "out")
    assert not run and run.exit_code == 1 and run.kernels == {"neg/right": "pass", "neg/wrong": "fail"}
    assert [failure.kernel for failure in run.failures] == ["wrong"] and (tmp_path / "out/report.html").exists()
    assert [diagnosis.kernel for diagnosis in run.results.diagnoses] == ["wrong"]
    assert gpudiff.run([path], devices=[POCL], keyword="right")
    assert not gpudiff.run(path, keyword="neither")


def test_the_example_in_the_manual():
    exec((ROOT / "docs/api.md").read_text().split("```python")[1].split("```")[0], {})


def test_nan_is_not_among_the_right_weights_of_huge_tied_logits():
    x = np.float32([[3e9, 3e9, 0], [np.nan, 0, 0]])
    assert gpudiff.check(np.float32([[1, 1, 0], [np.nan] * 3]), "softmax", x)
    assert gpudiff.check(np.full_like(x, np.nan), "softmax", x).reason == "nonfinite"
