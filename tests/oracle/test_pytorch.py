"""PyTorch's own kernels must pass against themselves, on every kind of step, and wrong ones must not."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import gpudiff

INDEX = torch.tensor([2, 0, 2, 5])
MASK = torch.ones(6, 6, dtype=torch.bool).tril()


def written_through_views(x):
    y = torch.empty_like(x)
    y[:, :, ::2] = x[:, :, ::2] * 2
    y[:, :, 1::2].copy_(x[:, :, 1::2]).add_(3).mul_(0.1)
    y.transpose(0, 1)[0] += 1
    return y


def rotary(x):
    angles = torch.arange(6)[:, None] * 100.0 ** (-torch.arange(4) / 4) * 50
    a, b = x.chunk(2, -1)
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def routed(x):
    weights, experts = (x @ x.mT).softmax(-1).topk(2)
    return weights * x.gather(-1, experts)


# Each takes a tensor of [2, 4, 6, 8].
REFERENCES = {
    "views": written_through_views,
    "rotary": rotary,
    "routed": routed,
    "moves": lambda x: F.pad(x.flip(1).roll(2, -1), (1, 2, 0, 1), value=0.3)[:, :, INDEX].repeat(1, 2, 1, 1).tril(),
    "pads": lambda x: F.pad(F.pad(x, (2, 1, 1, 0), "reflect"), (1, 1, 1, 1), "replicate"),
    "scatters": lambda x: x.index_add(2, INDEX, x[:, :, :4]).index_put((INDEX[:2] // 2,), x, accumulate=True),
    "embedding": lambda x: F.embedding(INDEX, x[0, 0]),
    "unfold": lambda x: F.fold(F.unfold(x, 3), (6, 8), 3),
    "activations": lambda x: F.elu(x) + F.gelu(x, approximate="tanh") * F.mish(x) - F.leaky_relu(x) * F.logsigmoid(x),
    "clamps": lambda x: F.hardswish(x * 3).clamp(-0.2, 1) + F.hardsigmoid(x) + F.softplus(x, 2) + (x * 0.3).abs(),
    "powers": lambda x: (x.abs() + 1).pow(-0.5) + x.pow(3) * 0.1 + (x * x + 1).pow(0.3) + torch.lerp(x, x.sin(), 0.3),
    "norms": lambda x: F.group_norm(F.layer_norm(x, (8,)), 2) + F.rms_norm(x, (8,), eps=1e-6) + F.normalize(x),
    "batch norm": lambda x: F.batch_norm(x, None, None, training=True) + F.instance_norm(x),
    "statistics": lambda x: x.std(-1) + x.var(1).mean() + x.logsumexp(-1) + x.norm(dim=-1) + x.cumsum(2).sum(-1),
    "extremes": lambda x: (x * 0.7).amax((1, -1))[:, None] + (x * 0.3).min(-1).values + (x / 3).max(),
    "sorted": lambda x: (x * 0.7).sort(-1, descending=True).values.cumprod(-1),
    "max pools": lambda x: F.max_pool2d(x * 0.7, 3, 2, 1, ceil_mode=True).sum() + F.adaptive_max_pool2d(x, (4, 3)),
    "mean pools": lambda x: F.avg_pool2d(x, 3, 1, 1, count_include_pad=False).sum() + F.adaptive_avg_pool2d(x, (4, 3)),
    "convolutions": lambda x: F.conv_transpose2d(
        F.conv2d(x, x[:, :2, :3, :3], groups=2).relu(), x[..., :2, :2], None, 2
    ),
    "attention": lambda x: F.scaled_dot_product_attention(x, x.flip(2), x.roll(1, 1), MASK),
    "einsum": lambda x: torch.einsum("bhik,bhjk->bij", x, x.tanh()),
    "losses": lambda x: F.cross_entropy(x[0, :, 0], INDEX, label_smoothing=0.1) + F.smooth_l1_loss(x[0], x[1]),
    "masks": lambda x: torch.where(x.sin() > 0.2, x, -x * 2) * (x.mean(-1, keepdim=True) < 0.1),
    "resized": lambda x: F.interpolate(F.interpolate(x, scale_factor=2), (7, 9), mode="bilinear"),
    "no rule": lambda x: torch.lgamma(x.abs().float() + 3).to(x.dtype) + x.atan2(x.flip(0).abs() + 1),
}


def example(dtype, *shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).standard_normal(shape or (2, 4, 6, 8))).to(dtype)


def with_gradient(function):
    def both(x):
        y = function(x)
        grad = example(y.dtype, *y.shape, seed=1) if y.ndim else torch.ones_like(y)
        return y, gpudiff.backward(function)(grad, x)[0]

    return both


def eager(function, x):
    y = function(x := x.clone().requires_grad_())
    return y, *torch.autograd.grad(y, x, example(y.dtype, *y.shape, seed=1) if y.ndim else None)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", REFERENCES)
def test_eager_results_and_gradients_pass(name, dtype):
    x = example(dtype)
    verdict = gpudiff.check(eager(REFERENCES[name], x), with_gradient(REFERENCES[name]), x)
    assert verdict.status == "pass" or (verdict.status, dtype) == ("weak", torch.bfloat16), verdict


@pytest.mark.parametrize("name", REFERENCES)
def test_a_thousandth_too_much_fails_in_f32(name):
    x = example(torch.float32)
    y, grad = eager(REFERENCES[name], x)
    for wrong in ((y * 1.001, grad), (y, grad * 1.001)):
        assert gpudiff.check(wrong, with_gradient(REFERENCES[name]), x).status == "fail"


def test_the_budget_is_that_of_the_built_in_op():
    x = example(torch.float16)
    ours, theirs = (gpudiff.check(x.softmax(-1), op, x) for op in ("softmax", lambda x: x.softmax(-1)))
    assert (ours.worst, ours.rms) == (theirs.worst, theirs.rms)


def test_it_is_evaluated_in_float64():
    x = torch.tensor([1e8, 1.0, -1e8]).repeat(4, 1)
    assert "expected 1 " in gpudiff.check(torch.full([4], 1e3), lambda x: x.sum(dim=-1), x).message


def deep(dtype):
    torch.manual_seed(0)
    layers = [nn.TransformerEncoderLayer(32, 2, 64, 0.0, "gelu", batch_first=True) for _ in range(4)]
    return nn.Sequential(*layers).to(dtype)


@pytest.mark.parametrize(("dtype", "scale"), [(torch.float32, 1.001), (torch.float16, 1.1)])
def test_a_deep_module_gets_a_sharp_verdict(dtype, scale):
    module, x = deep(dtype), example(dtype, 2, 12, 32)
    assert gpudiff.check(module(x), module, x)
    wrong = copy.deepcopy(module)
    wrong[0].linear1.weight.data *= scale
    assert gpudiff.check(wrong(x), module, x).status == "fail"


def test_a_recurrent_layer_is_followed_step_by_step():
    torch.manual_seed(0)
    module, x = nn.LSTM(8, 8), example(torch.float32, 6, 2, 8)
    assert gpudiff.check(module(x)[0], module, x)
    assert not gpudiff.check(module(x * 1.001)[0], module, x)


def test_rounding_may_tip_a_relu_in_a_gradient_but_only_near_zero():
    x, grad = torch.tensor([0.1, 0.2, 0.05, 1.0]), torch.ones(4)
    reference = gpudiff.backward(lambda x: torch.relu(x * 3 - 0.3))
    for first in (0.0, 3.0):
        assert gpudiff.check(torch.tensor([first, 3, 0, 3]), reference, grad, x)
    assert not gpudiff.check(torch.tensor([3.0, 3, 3, 3]), reference, grad, x)


@pytest.mark.parametrize("top", [lambda x: x.amax(-1), lambda x: x.max(-1).values, lambda x: F.max_pool1d(x, 3)[:, 0]])
def test_a_gradient_may_go_to_any_tied_maximum_and_to_no_other(top):
    x, grad = torch.tensor([[2.0, 2.0, 1.0], [0.0, 1.0, 5.0]]), torch.ones(2)
    for first, status in (([1, 0, 0], "pass"), ([0, 1, 0], "pass"), ([0.5, 0.5, 0], "pass"), ([0, 0, 1], "fail")):
        assert gpudiff.check(torch.tensor([first, [0, 0, 1.0]]), gpudiff.backward(top), grad, x).status == status


def test_a_running_product_may_overflow_in_any_run_of_its_factors():
    x = torch.tensor([[0.0, 1e30, 1e30, 2], *[[1, 2, 3, 4.0]] * 3])
    y = x.cumprod(1)
    y[0, 2:] = torch.nan  # 0 * (1e30 * 1e30)
    verdict = gpudiff.check(y, lambda x: x.cumprod(dim=1), x)
    assert verdict and verdict.unjudged == 2


def test_a_log_sum_exp_stays_bounded_however_loose_its_logits():
    x = example(torch.bfloat16) * 300
    assert gpudiff.check((x * 3).float().exp().sum(-1).log().bfloat16(), lambda x: torch.logsumexp(x * 3, -1), x).wrong


def test_a_branch_that_rounding_may_tip_is_not_judged():
    def reference(x):
        return x * 2 if torch.sum(x * 0.1) > 0 else x * 3

    x, plain = torch.tensor([1.0, -1]), torch.tensor([1.0, 2])
    assert gpudiff.check(x * 2, reference, x).status == "weak"
    assert gpudiff.check(plain * 2, reference, plain) and not gpudiff.check(plain * 3, reference, plain)


def test_a_cast_in_the_reference_allows_its_rounding():
    x = example(torch.float32)
    assert gpudiff.check(x.bfloat16().float() * 3, lambda x: x.bfloat16().float() * 3, x)
    assert not gpudiff.check(x.bfloat16().float() * 3, lambda x: x.float() * 3, x)


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (lambda x: F.dropout(x, 0.1), "draws random numbers"),
        (lambda x: x + torch.randn_like(x), "draws random numbers"),
        (lambda x: x / x.exp().sum().item() * torch.ones(1), "would drop its budget"),
        (lambda x: torch.from_numpy(x.exp().numpy()), "would drop its budget"),
        (lambda x: torch.fft.rfft(x).abs(), "complex"),
        (lambda x: torch.numel(x), "must return tensors, not int"),
    ],
)
def test_what_has_no_budget_is_refused(reference, words):
    x = example(torch.float32)
    with pytest.raises(gpudiff.UserError, match=words):
        gpudiff.check(x + 1, reference, x)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic"])
def test_a_long_image_may_round_its_coordinates_to_f32(mode):
    def resized(x):
        return F.interpolate(x, (3, 5111), mode=mode)

    x = example(torch.float32, 1, 1, 3, 4700)
    y, grad = eager(resized, x)
    assert gpudiff.check((y, grad), with_gradient(resized), x).status == "pass"
    for wrong in ((y * 1.01, grad), (y, grad * 1.01), (y.roll(1, -1), grad)):
        assert gpudiff.check(wrong, with_gradient(resized), x).status == "fail"


def test_a_convolution_gradient_may_not_add_its_taps_in_bf16():
    x, w = example(torch.bfloat16, 1, 3, 31, 31), example(torch.bfloat16, 32, 3, 11, 11)
    grad = example(torch.bfloat16, 1, 32, 6, 6)

    def reference(grad, w):
        return torch.nn.grad.conv2d_input(x.shape, w, grad, 4)

    narrow = torch.zeros_like(x)
    for row, column in np.ndindex(11, 11):
        window = narrow[..., row : row + 21 : 4, column : column + 21 : 4]
        window.copy_(window + torch.einsum("nohw,oi->nihw", grad.float(), w[..., row, column].float()))
    assert gpudiff.check(reference(grad.float(), w.float()).bfloat16(), reference, grad, w).status == "pass"
    assert gpudiff.check(narrow, reference, grad, w).status == "fail"
    assert gpudiff.check(narrow, reference, grad, w, precision={"accumulate": "bf16"}).status == "pass"
