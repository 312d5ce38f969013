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
