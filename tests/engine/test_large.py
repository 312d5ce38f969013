"""The check beyond 2^31 elements, with the threshold lowered to where offsets of 16 bits wrap."""

import pytest
import torch

import gpudiff
from gpudiff.plan import large
from tests.support.large import beyond, lower_threshold

KERNELS = """
    import torch

    def offsets(x, dtype):
        rows, cols = x.shape
        return ((torch.arange(rows)[:, None] * cols).to(dtype) + torch.arange(cols)).flatten()

    def good(x: torch.Tensor):
        return x.flatten()[offsets(x, torch.int64)].reshape(x.shape).softmax(-1)

    def wrapped_read(x: torch.Tensor):
        return x.flatten()[offsets(x, torch.int16)].reshape(x.shape).softmax(-1)

    def wrapped_write(x: torch.Tensor, y: torch.Tensor):
        y.view(-1)[offsets(x, torch.int16).clamp(min=0)] = x.softmax(-1).flatten()

    def unsigned_read(x: torch.Tensor):
        return x.flatten()[offsets(x, torch.int64) & 0xFFFF].reshape(x.shape).softmax(-1)

    def runs_short(x: torch.Tensor):
        if x.numel() > 65536:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return good(x)

    def on_numpy(x):
        return good(torch.tensor(x)).numpy()
"""


@pytest.fixture(autouse=True)
def lowered(monkeypatch):
    lower_threshold(monkeypatch)


@pytest.fixture
def case(write):
    def case(*kernels, rows=5000, attrs="{}", where="[]"):
        write("kernels.py", KERNELS)
        return write(
            "softmax.yaml",
            f"""
            op: softmax
            sweep: {{rows: {{min: 1, max: {rows}}}, cols: [64]}}
            where: {where}
            inputs: {{x: {{shape: [rows, cols], values: normal}}}}
            outputs: {{y: {{}}}}
            attrs: {attrs}
            kernels: [{", ".join(f"{{name: {name}, source: 'kernels.py:{name}'}}" for name in kernels)}]
            """,
        )

    return case


def test_only_the_large_check_finds_a_wrapped_offset_and_it_replays(case, run):
    path = case("good", "wrapped_read", "wrapped_write", "on_numpy")
    results = run(path, devices=["python"])
    found = beyond(results)
    assert {name: check.reason for name, check in found.items()} == {
        "good": None,
        "wrapped_read": "value",
        "wrapped_write": "unwritten",
    }
    assert [check for check in results.checks if check.status != "pass"] == list(found.values())[1:]
    assert [kernel.not_large for kernel in results.kernels] == ["", "", "", "its tensors are not PyTorch's, on a GPU"]
    assert "64 bits" in found["wrapped_read"].message
    assert run(path, devices=["python"], only=found["wrapped_read"].id).checks == [found["wrapped_read"]]


@pytest.mark.parametrize(
    ("keys", "options", "why"),
    [
        ({"rows": 500}, {}, ""),
        ({"where": "[rows < 100]"}, {}, ""),
        ({}, {"effort": "quick"}, "quick"),
        ({"where": "[y.size < 30000]"}, {}, "does not meet `y.size < 30000`"),
        ({"where": "[y.size != 7 * 64]"}, {}, "leaves out the small point"),
    ],
)
def test_the_run_says_why_not_only_where_the_ranges_allow_it(case, run, keys, options, why):
    results = run(case("good", **keys), devices=["python"], **options)
    assert not beyond(results)
    assert why in results.kernels[0].not_large if why else not results.kernels[0].not_large


def test_an_unsigned_offset_is_found_where_memory_allows_and_the_run_says_where_not(case, run):
    results = run(case("unsigned_read", "runs_short"), devices=["python"])
    statuses = [(check.kernel, check.status) for check in results.checks if check.size > large.THRESHOLD]
    assert statuses == [("unsigned_read", "pass"), ("unsigned_read", "fail"), ("runs_short", "pass")]
    assert results.kernels[1].large_gaps == ["beyond 2^32 for x, y, rows (the device is out of memory)"]


# Each is its op, but for one tensor or index that has 16 bits where `narrow` is set.
OTHERS = """
    import torch
    from torch import Tensor

    def wrapped(x, narrow):
        return x.flatten()[torch.arange(x.numel()) & (0x7FFF if narrow else -1)].reshape(x.shape)

    def add(a: Tensor, b: Tensor, narrow):
        return wrapped(a + b, narrow)

    def matmul(a: Tensor, b: Tensor, narrow):
        return a @ wrapped(b, narrow)

    def reduce_sum(data: Tensor, narrow):
        return wrapped(data, narrow).sum(0)

    def reduce_max(data: Tensor, narrow):
        return wrapped(data, narrow).amax(0, keepdim=True)

    def argmax(data: Tensor, narrow):
        return data.argmax(0, keepdim=True) & (0x7FFF if narrow else -1)

    def cumsum(x: Tensor, narrow):
        return wrapped(x, narrow).cumsum(0)

    def gather(data: Tensor, indices: Tensor, narrow):
        return wrapped(data, narrow)[indices.long()]

    def resize(x: Tensor, narrow):
        return x.repeat_interleave(3)

    def reduce_log_sum_exp(data: Tensor, narrow):
        return data.logsumexp(0, keepdim=True)
"""
LONG = "sweep: {n: {min: 1, max: 100000}}"
DATA = "data: {shape: [n], values: normal}"


@pytest.fixture
def other(write):
    def other(op, sweep, inputs, y=""):
        write("others.py", OTHERS)
        kernels = (f"{{name: k{n}, source: 'others.py:{op}', args: {{narrow: {n}}}}}" for n in (0, 1))
        text = f"op: {op}\n{sweep}\ninputs: {{{inputs}}}\noutputs: {{y: {{{y}}}}}\nkernels: [{', '.join(kernels)}]"
        return write("other.yaml", text)

    return other


@pytest.mark.parametrize(
    "keys",
    [
        (
            "add",
            "sweep: {n: {min: 1, max: 2000}}",
            "a: {shape: [n, 1], values: normal}, b: {shape: [50], values: normal}",
        ),
        (
            "matmul",
            "sweep: {M: {min: 1, max: 9000}, N: {min: 1, max: 9000}}\nwhere: M * N < 600000",
            "a: {shape: [M, 8], values: normal}, b: {shape: [8, N], values: normal}",
        ),
        ("reduce_sum", LONG + "\nattrs: {keepdims: false}", DATA),
        ("reduce_max", LONG, DATA),
        ("argmax", LONG, DATA, "dtype: i64"),
        ("cumsum", LONG, "x: {shape: [n], values: normal}"),
        ("gather", LONG, "data: {shape: [n, 3], values: normal}, indices: {shape: [5], dtype: i32}"),
    ],
    ids=lambda keys: keys[0],
)
def test_any_tensor_may_be_the_large_one_and_its_check_replays(other, run, keys):
    results = run(path := other(*keys), devices=["python"])
    found = beyond(results)
    assert found["k0"].status == "pass"
    assert [check for check in results.checks if check.status == "fail"] == [found["k1"]]
    assert run(path, devices=["python"], only=found["k1"].id).checks == [found["k1"]]


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        (("reduce_log_sum_exp", LONG, "data: {shape: [n], values: large}"), "nor ignores rows of zeros"),
        (("reduce_max", LONG, "data: {shape: [n], values: {min: 1, max: 2}}"), "nor ignores rows of zeros"),
        (("gather", LONG, DATA + ", indices: {shape: [5], dtype: i16}"), "indices cannot hold"),
        (("resize", LONG + "\nattrs: {scales: [3]}", "x: {shape: [n], values: normal}"), "rounded positions"),
    ],
)
def test_a_point_whose_right_answer_is_in_doubt_is_not_checked(other, run, keys, why):
    results = run(other(*keys), devices=["python"])
    assert not beyond(results) and why in results.kernels[0].not_large


def test_the_run_names_a_range_that_it_could_not_follow(other, run):
    sweep = "sweep: {m: {min: 1, max: 900}, n: {min: 1, max: 40000}}\nattrs: {axes: [0]}"
    results = run(other("reduce_log_sum_exp", sweep, "data: {shape: [n, m], values: normal}"), devices=["python"])
    assert beyond(results)["k0"].status == "pass"
    assert results.kernels[0].large_gaps == ["for n (the op neither treats the rows apart nor ignores rows of zeros)"]


def verified(kernel, reference, *examples, rows=5000, **keys):
    return gpudiff.verify(kernel, reference, *examples, shapes={"x": "M, _"}, sizes={"M": range(1, rows)}, **keys)


def test_verify_judges_the_rows_of_a_gradient_and_says_what_it_left():
    def reference(x, weight):
        return x * weight

    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(context, x, weight):
            context.save_for_backward(x, weight)
            return x * weight

        @staticmethod
        def backward(context, dy):
            x, weight = context.saved_tensors
            rows = (torch.arange(len(x)) * 64).to(offsets).long() // 64
            return dy[rows] * weight, (dy * x).sum(0)

    x, weight = torch.randn(8, 64, requires_grad=True), torch.randn(64, requires_grad=True)
    offsets = torch.int64
    good = verified(Scale.apply, reference, x, weight, gradients=True)
    assert good and "not judged" in good.results.checks[-1].remark
    offsets = torch.int16
    (failure,) = verified(Scale.apply, reference, x, weight, gradients=True).failures
    assert failure.point["M"] > 512
    assert not verified(Scale.apply, reference, x, weight, gradients=True, only=failure.id)


@pytest.mark.parametrize("op", [lambda x: x.cumsum(0), lambda x: x - x.amax(0), lambda x: x.sum(0)])
def test_rows_that_depend_on_each_other_are_not_repeated(op):
    run = verified(op, op, torch.randn(8, 64))
    assert run and not beyond(run.results)
    assert "Not checked beyond 2^31 elements" in str(run)


def test_the_real_threshold_needs_a_gpu_and_no_memory(monkeypatch):
    monkeypatch.setattr(large, "THRESHOLD", 1 << 31)
    run = verified(torch.relu, lambda x: torch.relu(x), torch.randn(8, 64), rows=1 << 26)
    assert run and run.results.kernels[0].not_large == "it needs a GPU"
