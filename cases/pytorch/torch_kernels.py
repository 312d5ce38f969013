"""PyTorch's ops, or what models write where it has none. Constants are literals, so that they compile as such."""

import torch
from torch.nn import functional as F


def gelu(x: torch.Tensor):
    return F.gelu(x)


def gelu_tanh(x: torch.Tensor):
    return F.gelu(x, approximate="tanh")


def silu(x: torch.Tensor):
    return F.silu(x)


def mish(x: torch.Tensor):
    return F.mish(x)


def softplus(x: torch.Tensor):
    return F.softplus(x)


def elu(x: torch.Tensor):
    return F.elu(x)


def hard_swish(x: torch.Tensor):
    return F.hardswish(x)


def sigmoid(x: torch.Tensor):
    return torch.sigmoid(x)


def tanh(x: torch.Tensor):
    return torch.tanh(x)


def erf(x: torch.Tensor):
    return torch.erf(x)


def exp(x: torch.Tensor):
    return torch.exp(x)


def log(x: torch.Tensor):
    return torch.log(x)


def sin(x: torch.Tensor):
    return torch.sin(x)


def cos(x: torch.Tensor):
    return torch.cos(x)


def atan(x: torch.Tensor):
    return torch.atan(x)


def rsqrt(x: torch.Tensor):
    return torch.rsqrt(x)


def add(a: torch.Tensor, b: torch.Tensor):
    return a + b


def div(a: torch.Tensor, b: torch.Tensor):
    return a / b


def pow(x: torch.Tensor, y: torch.Tensor):
    return x**y


def swiglu(gate: torch.Tensor, up: torch.Tensor):
    return F.silu(gate) * up


def geglu(gate: torch.Tensor, up: torch.Tensor):
    return F.gelu(gate, approximate="tanh") * up


def softmax(x: torch.Tensor):
    return torch.softmax(x, -1)


def log_softmax(x: torch.Tensor):
    return torch.log_softmax(x, -1)


def logsumexp(data: torch.Tensor):
    return torch.logsumexp(data, -1)


def sum(data: torch.Tensor):
    return data.sum(-1)


def mean(data: torch.Tensor):
    return data.mean(-1)


def l2_norm(data: torch.Tensor):
    return torch.linalg.vector_norm(data, dim=-1)


def normalize(x: torch.Tensor):
    return F.normalize(x, dim=-1)


def cumsum(x: torch.Tensor):
    return x.cumsum(-1)


def layer_norm(x: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor):
    return F.layer_norm(x, x.shape[-1:], scale, bias)


def rms_norm(x: torch.Tensor, scale: torch.Tensor):
    return F.rms_norm(x, x.shape[-1:], scale, 1e-5)


def llama_rms_norm(x: torch.Tensor, scale: torch.Tensor):
    h = x.float()
    h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)
    return scale * h.to(x.dtype)


def group_norm(x: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor):
    return F.group_norm(x, 2, scale, bias)


def instance_norm(x: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor):
    return F.instance_norm(x, weight=scale, bias=bias)


def batch_norm(x: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor, mean: torch.Tensor, var: torch.Tensor):
    return F.batch_norm(x, mean, var, scale, bias)


def rotary(x: torch.Tensor, cos_cache: torch.Tensor, sin_cache: torch.Tensor):
    cos, sin = (torch.cat((t, t), -1).unsqueeze(1) for t in (cos_cache, sin_cache))
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


def matmul(a: torch.Tensor, b: torch.Tensor):
    return a @ b


def bmm(a: torch.Tensor, b: torch.Tensor):
    return torch.bmm(a, b)


def linear(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor):
    return F.linear(a, b, c)


def conv1d(x: torch.Tensor, w: torch.Tensor, b: torch.Tensor):
    return F.conv1d(x, w, b, stride=2, padding=1)


def conv2d(x: torch.Tensor, w: torch.Tensor, b: torch.Tensor):
    return F.conv2d(x, w, b, padding=1)


def depthwise_conv(x: torch.Tensor, w: torch.Tensor, b: torch.Tensor):
    return F.conv2d(x, w, b, padding=3, groups=8)


def conv_transpose(x: torch.Tensor, w: torch.Tensor, b: torch.Tensor):
    return F.conv_transpose2d(x, w, b, stride=2, padding=1)


def avg_pool(x: torch.Tensor):
    return F.avg_pool2d(x, 3, 2, 1)


def max_pool(x: torch.Tensor):
    return F.max_pool2d(x, 3, 2, 1)


def global_avg_pool(x: torch.Tensor):
    return F.adaptive_avg_pool2d(x, 1)


def interpolate(x: torch.Tensor):
    return F.interpolate(x, scale_factor=2, mode="bilinear")


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor):
    return F.scaled_dot_product_attention(q, k, v)


def causal_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def masked_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, attn_mask: torch.Tensor):
    return F.scaled_dot_product_attention(q, k, v, attn_mask)


def grouped_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor):
    return F.scaled_dot_product_attention(q, k, v, enable_gqa=True)


def manual_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor):
    scores = q @ k.mT * 64**-0.5
    return F.softmax(scores, -1, dtype=torch.float32).to(q.dtype) @ v


def variance(x: torch.Tensor):
    return x.var(-1)


def cross_entropy(logits: torch.Tensor, labels: torch.Tensor):
    return F.cross_entropy(logits, labels, reduction="none")


def cosine_similarity(a: torch.Tensor, b: torch.Tensor):
    return F.cosine_similarity(a, b, -1)


def einsum(x: torch.Tensor, w: torch.Tensor):
    return torch.einsum("shd,hdm->sm", x, w)


def mlp(x: torch.Tensor, w_gate: torch.Tensor, w_up: torch.Tensor, w_down: torch.Tensor):
    return F.linear(F.silu(F.linear(x, w_gate)) * F.linear(x, w_up), w_down)
