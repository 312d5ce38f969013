"""The same ops in JAX. variants.py puts them under jax.jit."""

import jax
from jax import lax
from jax import numpy as jnp


def _standardize(x, axes):
    """As Flax's norms do, with statistics in f32; but in two passes, like use_fast_variance=False."""
    x = x.astype(jnp.float32)
    return (x - x.mean(axes, keepdims=True)) * lax.rsqrt(x.var(axes, keepdims=True) + 1e-5)


def _attend(q, k, v, **options):
    q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
    return jax.nn.dot_product_attention(q, k, v, **options).swapaxes(1, 2)


def gelu(x):
    return jax.nn.gelu(x, approximate=False)


def gelu_tanh(x):
    return jax.nn.gelu(x)


def silu(x):
    return jax.nn.silu(x)


def mish(x):
    return jax.nn.mish(x)


def softplus(x):
    return jax.nn.softplus(x)


def elu(x):
    return jax.nn.elu(x)


def hard_swish(x):
    return jax.nn.hard_swish(x)


def sigmoid(x):
    return jax.nn.sigmoid(x)


def tanh(x):
    return jnp.tanh(x)


def erf(x):
    return lax.erf(x)


def exp(x):
    return jnp.exp(x)


def log(x):
    return jnp.log(x)


def sin(x):
    return jnp.sin(x)


def cos(x):
    return jnp.cos(x)


def atan(x):
    return jnp.arctan(x)


def rsqrt(x):
    return lax.rsqrt(x)


def add(a, b):
    return a + b


def div(a, b):
    return a / b


def pow(x, y):
    return x**y


def swiglu(gate, up):
    return jax.nn.silu(gate) * up


def geglu(gate, up):
    return jax.nn.gelu(gate) * up


def softmax(x):
    return jax.nn.softmax(x)


def log_softmax(x):
    return jax.nn.log_softmax(x)


def logsumexp(data):
    return jax.nn.logsumexp(data, -1)


def sum(data):
    return data.sum(-1)


def mean(data):
    return data.mean(-1)


def l2_norm(data):
    return jnp.linalg.norm(data, axis=-1)


def normalize(x):
    return x / jnp.maximum(jnp.linalg.norm(x, axis=-1, keepdims=True), 1e-12)


def cumsum(x):
    return jnp.cumsum(x, -1)


def layer_norm(x, scale, bias):
    return (_standardize(x, -1) * scale + bias).astype(x.dtype)


def rms_norm(x, scale):
    square = jnp.square(x.astype(jnp.float32)).mean(-1, keepdims=True)
    return (x * (lax.rsqrt(square + 1e-5) * scale)).astype(x.dtype)


def llama_rms_norm(x, scale):
    h = x.astype(jnp.float32)
    h = h / jnp.sqrt(jnp.square(h).mean(-1, keepdims=True) + 1e-6)
    return scale * h.astype(x.dtype)


def group_norm(x, scale, bias):
    y = _standardize(x.reshape(len(x), 2, -1), -1).reshape(x.shape)
    return (y * scale[:, None] + bias[:, None]).astype(x.dtype)


def instance_norm(x, scale, bias):
    return (_standardize(x, -1) * scale[:, None] + bias[:, None]).astype(x.dtype)


def batch_norm(x, scale, bias, mean, var):
    scale, bias, mean, var = (p[:, None, None] for p in (scale, bias, mean, var))
    return jax.nn.standardize(x, 1, mean, var) * scale + bias


def rotary(x, cos_cache, sin_cache):
    cos, sin = (jnp.concatenate((t, t), -1)[:, None] for t in (cos_cache, sin_cache))
    first, second = jnp.split(x, 2, -1)
    return x * cos + jnp.concatenate((-second, first), -1) * sin


def matmul(a, b):
    return a @ b


def bmm(a, b):
    return a @ b


def linear(a, b, c):
    return a @ b.T + c


def conv1d(x, w, b):
    return lax.conv_general_dilated(x, w, (2,), [(1, 1)]) + b[:, None]


def conv2d(x, w, b):
    return lax.conv(x, w, (1, 1), "SAME") + b[:, None, None]


def depthwise_conv(x, w, b):
    return lax.conv_general_dilated(x, w, (1, 1), "SAME", feature_group_count=8) + b[:, None, None]


def conv_transpose(x, w, b):
    y = lax.conv_transpose(x, w, (2, 2), "SAME", dimension_numbers=("NCHW", "OIHW", "NCHW"), transpose_kernel=True)
    return y + b[:, None, None]


def avg_pool(x):
    return lax.reduce_window(x, 0.0, lax.add, (1, 1, 3, 3), (1, 1, 2, 2), [(0, 0), (0, 0), (1, 1), (1, 1)]) / 9


def max_pool(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), [(0, 0), (0, 0), (1, 1), (1, 1)])


def global_avg_pool(x):
    return x.mean((2, 3), keepdims=True)


def interpolate(x):
    return jax.image.resize(x, (*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3]), "bilinear")


def attention(q, k, v):
    return _attend(q, k, v)


def causal_attention(q, k, v):
    return _attend(q, k, v, is_causal=True)


def masked_attention(q, k, v, attn_mask):
    return _attend(q, k, v, bias=attn_mask)


def grouped_attention(q, k, v):
    return _attend(q, k, v)


def manual_attention(q, k, v):
    scores = q @ k.mT * 64**-0.5
    return jax.nn.softmax(scores.astype(jnp.float32)).astype(q.dtype) @ v


def variance(x):
    return x.var(-1, ddof=1)


def cross_entropy(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], -1)[:, 0]


def cosine_similarity(a, b):
    a, b = (x / jnp.maximum(jnp.linalg.norm(x, axis=-1, keepdims=True), 1e-8) for x in (a, b))
    return (a * b).sum(-1)


def einsum(x, w):
    return jnp.einsum("shd,hdm->sm", x, w)


def mlp(x, w_gate, w_up, w_down):
    return (jax.nn.silu(x @ w_gate.T) * (x @ w_up.T)) @ w_down.T
