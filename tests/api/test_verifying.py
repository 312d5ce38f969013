import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import gpudiff


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def softmax(x):
    return x.softmax(-1)


def reasons(run):
    return {check.reason for check in run.failures}


def test_a_right_kernel_passes_and_says_nothing(caplog):
    run = gpudiff.verify(lambda x: (x - x.logsumexp(-1, keepdim=True)).exp(), softmax, torch.randn(3, 40))
    assert isinstance(run, gpudiff.Run) and run and not caplog.text
    assert repr(run).startswith("<Run: PASS lambda against softmax: ")


def test_values_vary_beyond_the_examples(caplog):
    run = gpudiff.verify(lambda x: x.exp() / x.exp().sum(-1, keepdim=True), softmax, torch.rand(3, 40))
    assert reasons(run) >= {"nonfinite"} and "cached" not in str(run) and str(run) in caplog.text
    assert not gpudiff.verify(torch.clone, torch.relu, torch.rand(9))


def test_a_failure_is_shrunk_explained_and_can_be_replayed():
    def kernel(x):
        return x[:, :32].sum(-1)

    arguments = kernel, lambda x: x.sum(dim=-1), torch.randn(5, 100)
    run = gpudiff.verify(*arguments, shapes={"x": "M, N"}, effort="quick")
    smallest = run.results.diagnoses[0].smallest
    assert smallest.point == {"M": 1, "N": 33} and "fails only where N > 32" in str(run)
    assert f"only={smallest.id!r}" in str(run)
    (again,) = gpudiff.verify(*arguments, shapes={"x": "M, N"}, only=smallest.id).failures
    assert again.message == smallest.message


def test_sizes_follow_their_ranges_lists_and_expressions():
    seen = set()

    def kernel(x, w):
        seen.add((*x.shape, *w.shape))
        return x[..., : len(w)] * w

    shapes, sizes = {"x": "..., M, 2 * N", "w": "N"}, {"M": [2, 7], "N": range(8, 25, 8)}
    assert gpudiff.verify(kernel, kernel, torch.randn(3, 2, 16), torch.randn(8), shapes=shapes, sizes=sizes)
    assert seen == {(3, m, 2 * n, n) for m in (2, 7) for n in (8, 16, 24)}


def test_strides_vary_only_where_they_are_free():
    def kernel(x):
        return x.as_strided(x.shape, (x.shape[1], 1)) * 2

    x = torch.randn(4, 6)
    assert gpudiff.verify(kernel, lambda x: x * 2, x)
    assert "padded" in {check.layout for check in gpudiff.verify(kernel, lambda x: x * 2, x, layouts="rows").failures}
    for shapes in ({}, {"x": "M, N"}):
        assert not gpudiff.verify(kernel, lambda x: x * 2, x.T, shapes=shapes, effort="quick")


def test_advice_is_given_and_holds():
    def kernel(a, b):
        return a.half().float() @ b.half().float()

    examples = torch.randn(9, 40), torch.randn(40, 8)
    (advice,) = [d.precision for d in gpudiff.verify(kernel, torch.mm, *examples).results.diagnoses if d.precision]
    assert advice == {"operands": "tf32"} and gpudiff.verify(kernel, torch.mm, *examples, precision=advice)


def test_labels_stay_inside_a_free_axis_and_keep_the_ignored_one():
    def loss(x, labels):
        return F.cross_entropy(x, labels, reduction="sum")

    examples, shapes = (torch.randn(4, 30), torch.tensor([29, -100, 3, 17])), {"x": "M, V", "labels": "M"}
    run = gpudiff.verify(loss, loss, *examples, shapes=shapes, effort="quick")
    assert run and all(check.status != "skip" for check in run.results.checks)
    assert not gpudiff.verify(lambda x, labels: loss(x, labels.clamp(min=0)), loss, *examples)


def test_masks_and_domains_give_no_false_alarm():
    def kernel(x, mask, p):
        assert ((p > 0) & (p <= 1)).all()
        return x.masked_fill(mask < 0, -torch.inf).softmax(-1) + p.log() + (1.5 - p).sqrt()

    def reference(x, mask, p):
        return (x + mask).softmax(-1) + p.log() + (1.5 - p).sqrt()

    mask = torch.full((5, 5), -torch.inf).triu(1)
    assert gpudiff.verify(kernel, reference, torch.randn(5, 5), mask, torch.rand(5, 5) * 0.9 + 0.1)


def test_values_restrict_an_input():
    a, b = torch.rand(6, 6).triu(), torch.rand(6, 6)

    def reference(a, b):
        return a @ b

    assert "say which with `values=`" in str(gpudiff.verify(lambda a, b: a.triu() @ b, reference, a, b))
    for values in ("example", torch.triu):
        assert gpudiff.verify(lambda a, b: a.triu() @ b, reference, a, b, values={"a": values})
    assert gpudiff.verify(lambda a, b: a @ b.abs(), reference, a, b, values={"b": (0, None)})


def test_sizes_that_the_reference_refuses_are_skipped_and_named():
    conv = nn.Conv1d(2, 3, 5)
    with pytest.warns(gpudiff.NotJudgedWarning, match="Skipped"):
        run = gpudiff.verify(conv, conv, torch.randn(1, 2, 9), shapes={"input": "_, _, L"}, effort="quick")
    assert run and "the reference cannot take these inputs" in str(run)


def test_a_module_gets_the_references_parameters_and_keeps_its_own():
    reference, kernel = (nn.Sequential(nn.Linear(8, 6), nn.BatchNorm1d(6)) for _ in range(2))
    before = copy.deepcopy([kernel.state_dict(), reference.state_dict()])
    assert gpudiff.verify(kernel, reference, torch.randn(5, 8))
    torch.testing.assert_close([kernel.state_dict(), reference.state_dict()], before, rtol=0, atol=0)


def test_a_closure_may_use_the_modules_parameters_but_not_ignore_one():
    norm, x = nn.LayerNorm(8), torch.randn(3, 8)
    assert gpudiff.verify(lambda x: F.layer_norm(x, (8,), norm.weight, norm.bias), norm, x, gradients=True)
    run = gpudiff.verify(lambda x: F.layer_norm(x, (8,), None, norm.bias), norm, x)
    assert not run and "were given other values: weight, bias" in str(run)
    assert gpudiff.verify(lambda x: F.layer_norm(x, (8,), None, norm.bias), norm, x, values={"weight": "example"})


def test_a_closure_may_call_a_module_of_its_own():
    norm, other = nn.LayerNorm(8), nn.LayerNorm(8)
    for kernel in (lambda x: other(x), other.forward):
        assert gpudiff.verify(kernel, norm, torch.randn(3, 8), gradients=True)


def scaled(slip):
    class Scaled(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w):
            ctx.save_for_backward(x, w)
            return x * w

        @staticmethod
        def backward(ctx, grad):
            x, w = ctx.saved_tensors
            grad_w = (grad * x)[: -1 if slip == "row" else None].sum(0)
            return grad.mul_(w) if slip == "in place" else grad * w, None if slip == "none" else grad_w

    return Scaled.apply


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("slip", "words"), [("", "PASS Scaled"), ("row", "grad_w["), ("none", "grad_w["), ("in place", "input-changed")]
)
def test_gradients_come_from_the_references_autograd(slip, words, dtype):
    examples = torch.randn(50, 8).to(dtype), torch.randn(8).to(dtype)
    run = gpudiff.verify(scaled(slip), lambda x, w: x * w, *examples, gradients=True)
    assert bool(run) == (not slip) and words in str(run)


def test_a_gradient_may_be_rounded_before_it_meets_the_upstream_one():
    class Fused(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w):
            logits = (x @ w.T).float()
            slopes = ((logits.softmax(-1) - F.one_hot(labels, len(w))) / len(x)).to(x.dtype)
            ctx.save_for_backward(slopes @ w, slopes.T @ x)
            return F.cross_entropy(logits, labels)

        @staticmethod
        def backward(ctx, grad):
            return tuple(saved * grad for saved in ctx.saved_tensors)

    def loss(x, w):
        return F.cross_entropy((x @ w.T).float(), labels)

    x, w, labels = torch.randn(12, 32).bfloat16(), torch.randn(100, 32).bfloat16(), torch.randint(100, (12,))
    assert gpudiff.verify(Fused.apply, loss, x, w, gradients=True, only="loss/Fused/-/wide")


def test_a_modules_parameters_have_their_gradients_checked():
    kernel = copy.deepcopy(reference := nn.Linear(8, 4))
    kernel.bias.register_hook(lambda grad: grad * 1.001)
    assert "grad_bias[" in str(gpudiff.verify(kernel, reference, torch.randn(5, 8), gradients=True))


def test_a_reference_may_write_in_place():
    def reference(x, y):
        x.add_(y)

    examples = torch.randn(9), torch.randn(9)
    assert gpudiff.verify(lambda x, y: torch.add(x, y, out=x), reference, *examples)
    assert "x afterwards[" in str(gpudiff.verify(lambda x, y: x + y, reference, *examples))


def test_the_kernel_may_answer_in_an_inputs_dtype_but_in_no_narrower():
    x = torch.randn(40)
    assert gpudiff.verify(torch.sin, lambda x: x.float().sin(), x.bfloat16())
    assert not gpudiff.verify(lambda x: x.sin().bfloat16(), torch.sin, x)


def test_a_compiled_function_really_runs_compiled_at_every_size():
    def backend(graph, _):
        return lambda *args: [y * 1.001 for y in graph(*args)]

    kernel = torch.compile(lambda x: x.sin(), backend=backend, dynamic=False)
    sizes = {"N": list(range(2, 14))}
    run = gpudiff.verify(kernel, lambda x: x.sin(), torch.randn(9), shapes={"x": "N"}, sizes=sizes, effort="quick")
    assert {check.point["N"] for check in run.failures} == set(sizes["N"])


def test_numpy_kernels_and_built_in_ops_need_no_pytorch_reference():
    x = np.ones((3, 20), np.float32)
    assert gpudiff.verify(lambda x: x.sum(-1), lambda x: np.sum(x, -1), x)
    assert not gpudiff.verify(lambda x: x[:, 1:].sum(-1), lambda x: np.sum(x, -1), x)
    assert gpudiff.verify(softmax, "softmax", torch.randn(3, 20))


def past_the_end(make):
    def kernel(x):
        y = make(x).copy_(x * 2)
        address = y.data_ptr() + y.nbytes
        np.ctypeslib.as_array((np.ctypeslib.ctypes.c_float * 1).from_address(address))[0] = 1
        return y

    return kernel


def cached():
    results = {}
    return lambda x: results.setdefault((x.data_ptr(), x.shape), x * 2)


def partly_written(x):
    y = torch.empty_like(x)
    y[:-1] = x[:-1] * 2
    return y


@pytest.mark.parametrize(
    ("kernel", "reason", "words"),
    [
        (past_the_end(torch.empty_like), "overrun", "past the end of the [9] tensor from " + __file__),
        (past_the_end(lambda x: x.new_zeros(9)), "overrun", "past the end"),
        (past_the_end(lambda x: torch.empty_strided([9], [1])), "overrun", "past the end"),
        (partly_written, "unwritten", "y[8] was never written"),
        (cached(), "value", "so it may be cached"),
        (lambda x: x.mul_(2), "input-changed", "of input x changed"),
        (lambda x: x[:-1] * 2, "value", "has the shape [8]"),
        (lambda x: x[100], "crash", "in <lambda>: (lambda x: x[100]"),
    ],
)
def test_guards(kernel, reason, words):
    run = gpudiff.verify(kernel, lambda x: x * 2, torch.randn(9))
    assert reasons(run) == {reason} and words in str(run)


def test_a_guarded_tensor_may_still_be_resized():
    assert gpudiff.verify(lambda x: torch.empty(2).resize_(9).copy_(x * 2), lambda x: x * 2, torch.randn(9))


@pytest.mark.parametrize(
    ("reference", "options", "words"),
    [
        (nn.Dropout(0.1), {}, r"draws random numbers.*call \.eval\(\)"),
        (softmax, {"shapes": {"y": "M, N"}}, "there is no tensor 'y'"),
        (softmax, {"shapes": {"x": "M N"}}, "an entry for each axis, with commas"),
        (softmax, {"shapes": {"x": "N, N"}}, "an axis of 4, which is not N; N is 3"),
        (softmax, {"shapes": {"x": "x, N"}}, "the name 'x' is already taken"),
        (softmax, {"sizes": {"N": [1]}}, "no axis in `shapes` is called 'N'"),
        (softmax, {"shapes": {"x": "_, N"}, "sizes": {"N": 5}}, "needs a range or a list"),
        (softmax, {"layouts": "strided"}, "cannot be 'strided'"),
        (softmax, {"values": {"x": "positive"}}, "needs .example., a pair"),
        (softmax, {"precision": {"operand": "tf32"}}, "did you mean 'operands'"),
        ("softmax", {"gradients": True}, "need a PyTorch reference"),
        (torch.argmax, {"gradients": True}, "has no gradients"),
        (lambda x: x @ x, {}, "cannot be multiplied"),
    ],
)
def test_a_bad_call_names_its_cause(reference, options, words):
    with pytest.raises(gpudiff.UserError, match=words):
        gpudiff.verify(softmax, reference, torch.randn(3, 4), **options)


def test_a_kernel_owes_every_output_of_a_numpy_reference():
    def both(x):
        return np.abs(x), np.negative(x)

    x = np.ones(5, np.float32)
    assert gpudiff.verify(both, both, x, effort="quick")
    missing = gpudiff.verify(np.abs, both, x, effort="quick")
    assert {failure.reason for failure in missing.failures} == {"unwritten"}


def test_dicts_are_compared_by_key():
    def reference(x):
        return {"size": torch.abs(x), "opposite": -x}

    x = torch.randn(5)
    assert gpudiff.verify(lambda x: {"opposite": -x, "size": x.abs()}, reference, x, effort="quick")
    assert not gpudiff.verify(lambda x: {"opposite": x.abs(), "size": -x}, reference, x, effort="quick")


def test_a_table_that_is_no_dict():
    with pytest.raises(gpudiff.UserError, match="`layouts` must be a dict"):
        gpudiff.verify(np.abs, "abs", np.ones(5, np.float32), layouts=["rows"])
