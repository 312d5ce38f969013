"""Scaled dot-product attention, as ONNX opset 23 defines it."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from gpudiff.formats import F32, Array
from gpudiff.ops import work
from gpudiff.ops.record import Axes, op, require
from gpudiff.ops.special import as_softmax, deferred, pivot
from gpudiff.patterns import MASKS, Draw, generate, stored

_SCORES_AT_ONCE = 1 << 16


def _values(pattern: str) -> dict[str, str]:
    return {"v": pattern, "past_value": pattern}


PATTERNS = {
    # The error of a score is the relative error of its weight. With these in Q and K too, any output would pass.
    **{name: _values(name) for name in ("positions", "large", "huge", "outlier", "shifted", "sunken", "cancelling")},
    **{name: {"attn_mask": name} for name in MASKS},
    "flat": {"q": "small", **_values("positive")},  # every key counts, so a narrow accumulator stalls
    "flat-shifted": {"q": "small", **_values("shifted")},  # the sum passes f16's range before it is divided
    "peaked": {"q": "large"},  # exp overflows unless the maximum is taken off
    "steep": {"q": "huge", "k": "wide"},  # scores pass the range of f16
    "near-cap": {"q": "near-cap"},
}


def _queries(draw: Draw) -> Array:
    size = draw.shape[-1] / (draw.attrs["q_num_heads"] or 1 if len(draw.shape) == 3 else 1) if draw.shape else 1
    if draw.pattern == "opposed" and draw.attrs["softcap"] > 0 and draw.dtype.is_float:
        # Every score lies near minus the cap, which is where the cap puts padding that was masked before it.
        depth = abs(draw.attrs["scale"] or 0) * size or math.sqrt(size) or 1
        return stored(generate(draw).astype(np.float32) * (draw.attrs["softcap"] / depth), draw.dtype)
    if draw.pattern != "near-cap":
        return generate(draw)
    spread = abs(draw.attrs["scale"] or 0) * math.sqrt(size) or 1  # of the scores of normal Q and K
    return stored(draw.normal() * ((draw.attrs["softcap"] or 10) / spread), draw.dtype)


def _mask(draw: Draw) -> Array:
    if draw.dtype.name == "bool" and draw.pattern in MASKS:
        return _mask(dataclasses.replace(draw, dtype=F32)) > F32.limits[0]
    mask = generate(draw)
    if draw.pattern == "masked" and draw.dtype.is_float and mask.ndim and mask.size:
        # One row sees only its last key, so that its leading tiles are hidden whatever their size.
        row = mask.reshape(-1, mask.shape[-1])[-1]
        row[:-1], row[-1] = -np.inf, 0
    return mask


def _batches(**arguments: Any) -> Axes:
    ranks = {name: value.ndim for name, value in arguments.items() if hasattr(value, "ndim")}
    return {name: [None if name == "attn_mask" and rank < 4 else 0] for name, rank in ranks.items()}


@op(
    inputs={"q": _queries, "attn_mask": _mask},
    patterns=PATTERNS,
    independent=_batches,
    reduces=True,
    batched=True,
    work=work.attention,
)
def attention(
    q: Array,
    k: Array,
    v: Array,
    attn_mask: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    is_causal: bool = False,
    scale: float | None = None,
    softcap: float = 0.0,
    q_num_heads: int | None = None,
    kv_num_heads: int | None = None,
    qk_matmul_output_mode: Literal[0, 1, 2, 3, None] = None,
) -> tuple[Array, ...]:
    """softmax(softcap(scale Q K^T) + mask) V. Gives y, present_key, present_value and, with a mode, the scores."""
    require(q.ndim == k.ndim == v.ndim and q.ndim in (3, 4), "q, k and v must all be [B, H, S, D] or all [B, S, H * D]")
    merged = q.ndim == 3
    q, k, v = split_heads(q, q_num_heads, "q"), split_heads(k, kv_num_heads, "kv"), split_heads(v, kv_num_heads, "kv")
    require(k.shape[:3] == v.shape[:3], "k and v must agree in batch, heads and length")
    new, k, v = k.shape[2], appended(past_key, k), appended(past_value, v)
    require(k.shape[2] == v.shape[2], "past_key and past_value go together, and must be equally long")
    positions = np.arange(q.shape[2]) + k.shape[2] - new
    y, *scores = attend(
        q,
        k,
        v,
        attn_mask,
        last=positions if is_causal else None,
        scale=scale,
        softcap=softcap,
        scores=qk_matmul_output_mode,
    )
    return (merge_heads(y) if merged else y, k, v, *scores)


def attend(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    *,
    first: Array | None = None,
    last: Array | None = None,
    sinks: Array | None = None,
    scale: float | None = None,
    softcap: float = 0.0,
    scores: int | None = None,
) -> list[Array]:
    """Attention on [B, H, S, D]. Gives y and, if `scores` names a stage, the scores at that stage.

    `first` and `last` are the keys that each query may see, [S] or [B, S]. `sinks` [H] are logits with no value.
    """
    (batch, heads, queries, size), (_, kv_heads, keys, _) = q.shape, k.shape
    require((k.shape[0], k.shape[3]) == (batch, size), "q and k must agree in batch and head size")
    require(kv_heads and heads % kv_heads == 0, "the query heads must be a multiple of the KV heads")
    shape = (batch, heads, queries, keys)
    scale = 1 / math.sqrt(size) if scale is None else scale

    def piece(q: Array, k: Array, v: Array, **rows: Array) -> list[Array]:
        # ONNX scales both factors. That rounds more than scaling the product, so the budget covers either.
        root = math.sqrt(abs(scale))
        raw = (q * math.copysign(root, scale)) @ (k * root).swapaxes(-1, -2)
        capped = masked = softcap * np.tanh(raw / softcap) if softcap > 0 else raw
        if (mask := rows.get("mask")) is not None:
            masked = np.where(mask, masked, -np.inf) if mask.dtype == bool else masked + mask
        if "first" in rows:
            masked = np.where(np.arange(keys) >= rows["first"], masked, -np.inf)
        if "last" in rows:
            masked = np.where(np.arange(keys) <= rows["last"], masked, -np.inf)
        weights = _softmax(masked, rows.get("sinks"))
        return [weights @ v] + ([] if scores is None else [(raw, capped, masked, weights)[scores]])

    def grouped(x: Array, width: int) -> Array:
        """The query heads that share a KV head get an axis of their own, along which K and V broadcast."""
        return np.broadcast_to(x, (*shape[:3], width)).reshape(batch, kv_heads, heads // kv_heads, queries, width)

    limits = {"first": first, "last": last}
    rows = {name: grouped(x[..., None, :, None], 1) for name, x in limits.items() if x is not None}
    if sinks is not None:
        rows["sinks"] = grouped(sinks[:, None, None], 1)
    if mask is not None:
        fits = all(own in (1, full) for own, full in zip(mask.shape[::-1], shape[::-1], strict=False))
        require(fits and mask.ndim <= 4, f"attn_mask must broadcast to {list(shape)}")
        rows["mask"] = grouped(mask, keys)
    outputs = _in_pieces(piece, grouped(q, size), k[:, :, None], v[:, :, None], rows)
    return [x.reshape(*shape[:3], x.shape[-1]) for x in outputs]


def split_heads(x: Array, heads: int | None, kind: str = "q") -> Array:
    """As [B, H, S, D]."""
    if x.ndim == 4:
        require(heads in (None, x.shape[1]), f"{kind}_num_heads is {heads}, but axis 1 has {x.shape[1]} heads")
        return x
    heads = heads or 0
    require(heads > 0 and x.shape[2] % heads == 0, f"3D inputs need a {kind}_num_heads that divides their last axis")
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def merge_heads(x: Array) -> Array:
    """[B, H, S, D] as [B, S, H * D]."""
    batch, heads, length, size = x.shape
    return x.swapaxes(1, 2).reshape(batch, length, heads * size)


def appended(past: Array | None, new: Array) -> Array:
    """A cache of keys or values, with new ones at its end."""
    if past is None:
        return new
    batch, heads, _, size = new.shape
    require(past.shape[:2] + past.shape[3:] == (batch, heads, size), f"the past must be [{batch}, {heads}, P, {size}]")
    return np.concatenate([past, new], 2)


def _softmax(scores: Array, sinks: Array | None) -> Array:
    """A row with no visible key gives zeros. A sink takes a share of each row, which is then dropped."""
    keys = scores.shape[-1]
    if sinks is not None:
        scores = np.concatenate([scores, sinks], -1)
    top = pivot(scores.max(-1, keepdims=True))
    hidden = top == -np.inf
    logits = scores - pivot(np.where(hidden, 0, top))
    weights = np.exp(logits)
    total = np.where(hidden, 1, weights.sum(-1, keepdims=True))
    weights = as_softmax(weights / total, logits, -1)
    return deferred(weights if sinks is None else weights[..., :keys], total)


def _in_pieces(piece: Callable[..., list[Array]], q: Array, k: Array, v: Array, rest: dict[str, Array]) -> list[Array]:
    """Batch by batch, head by head, then in runs of queries, until the scores are few enough."""
    # Each piece reads all of its K and V, so it should hold at least as many queries as they have columns.
    wanted = max(_SCORES_AT_ONCE // max(k.shape[3], 1), k.shape[4], 1)
    rows = math.prod(q.shape[:4])
    if rows <= wanted:
        return piece(q, k, v, **rest)
    axis = next(i for i in range(4) if q.shape[i] > 1)
    step = max(1, wanted * q.shape[axis] // rows)
    pieces = []
    for start in range(0, q.shape[axis], step):
        cut = (*[slice(None)] * axis, slice(start, start + step))
        own_k, own_v = (k[cut], v[cut]) if axis < 2 else (k, v)
        pieces.append(_in_pieces(piece, q[cut], own_k, own_v, {name: x[cut] for name, x in rest.items()}))
    return [np.concatenate(output, axis) for output in zip(*pieces, strict=True)]
