"""Each built-in op in ggml's terms. An entry takes the graph, the call and the op's inputs, None where absent."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpudiff.backends.call import Call, only
from gpudiff.backends.ggml import windows
from gpudiff.backends.ggml.graph import Builder, Tensor, four, ne, type_of
from gpudiff.formats import F16, F32

Entry = Callable[..., Any]
ON_HOST = ("attn_mask",)  # inputs that the caller of ggml prepares


def _plain(name: str, **fixed: float) -> Entry:
    """Make the entry for an op that takes only tensors. `fixed` holds the one value that ggml has for each attr."""

    def entry(g: Builder, c: Call, *inputs: Tensor) -> Tensor:
        for attr, value in fixed.items():
            only(math.isclose(c.attrs[attr], value, rel_tol=1e-7), f"{attr} {value:g}")
        only(len({tensor.shape for tensor in inputs}) == 1, "inputs of one shape")
        return g.op(name, *inputs)

    return entry


def _same_place(c: Call, tensor: Tensor) -> bool:
    output, view = next(iter(c.node.outputs.values())), tensor.lies_in
    facts = ("buffer", "offset", "strides", "shape", "type")
    return view is not None and all(getattr(output, fact) == getattr(view, fact) for fact in facts)


def _binary(name: str) -> Entry:
    def entry(g: Builder, c: Call, a: Tensor, b: Tensor) -> Tensor:
        only(a.type.is_float and b.type.is_float, "floats")
        full = np.broadcast_shapes(a.shape, b.shape)
        if a.shape != full and name in ("add", "mul"):
            a, b = b, a
        only(a.shape == full, "a first input that does not broadcast")
        return g.op(f"{name}_inplace" if _same_place(c, a) else name, a, b)

    return entry


def _copy(g: Builder, c: Call, x: Tensor) -> Tensor:
    return g.op("cpy", x, g.tensor(next(iter(c.node.outputs.values()))))


def _rows(c: Call, name: str, x: Tensor, axis: Any) -> Tensor:
    """Check the input of an op that ggml has only in f32, along the last axis."""
    only([each % c[name].ndim for each in np.ravel(axis)] == [c[name].ndim - 1], "the last axis")
    return _f32(x)


def _f32(x: Tensor) -> Tensor:
    only(x.type is F32, "f32")
    return x


def _affine(g: Builder, x: Tensor, scale: Tensor | None, bias: Tensor | None = None) -> Tensor:
    x = g.op("mul", x, scale) if scale else x
    return g.op("add", x, bias) if bias else x


def _skip_norm(name: str) -> Entry:
    def entry(g: Builder, c: Call, x: Tensor, skip: Tensor, gamma: Tensor, *rest: Tensor | None) -> tuple[Tensor, ...]:
        total = _affine(g, g.add(_f32(x), skip), None, rest[-1])
        return _affine(g, g.op(name, total, c.eps), gamma, *rest[:-1]), total

    return entry


def _group_norm(g: Builder, c: Call, x: Tensor, scale: Tensor | None, bias: Tensor | None) -> Tensor:
    batch, channels, *rest = c["x"].shape
    planes = g.reshaped(_f32(x), batch, channels, *[1] * (2 - len(rest)), *rest)
    y = g.group_norm(planes, c.attrs.get("num_groups", channels), c.eps)
    return _affine(g, y, *[each and g.reshaped(each, channels, 1, 1) for each in (scale, bias)])


def _mvn(g: Builder, c: Call, x: Tensor) -> Tensor:
    only(c.normalize_variance and c.eps_mode == "inside_sqrt", "the variance, with eps inside the root")
    return g.op("norm", _rows(c, "x", x, c.axes), c.eps)


def _lp_norm(g: Builder, c: Call, x: Tensor) -> Tensor:
    """With no floor under the norm, ggml's formula makes a row of zeros NaN, and the op's does not."""
    only(c.p == 2, "p 2")
    return g.op("l2_norm", _rows(c, "x", x, c.axis), max(c.eps, 2.0**-126))


def _reduce_sum(g: Builder, c: Call, data: Tensor) -> Tensor:
    if len(c.axes or ()) in (0, c["data"].ndim):
        return g.op("sum", data)
    return g.op("sum_rows", _rows(c, "data", data, c.axes))


def _cumsum(g: Builder, c: Call, x: Tensor) -> Tensor:
    only(not (c.exclusive or c.reverse), "inclusive, forward sums")
    return g.op("cumsum", _rows(c, "x", x, c.axis))


def _argmax(g: Builder, c: Call, data: Tensor) -> Tensor:
    only(c.select_last_index is None, "ties to go either way")
    *lead, cols = _rows(c, "data", data, c.axis).shape
    return g.reshaped(g.argmax(g.reshaped(data, math.prod(lead), cols)), *lead)


def _top_k(g: Builder, c: Call, x: Tensor) -> tuple[Tensor, Tensor]:
    """ggml_top_k leaves its results in any order, which the op does not allow."""
    only(c.largest and c.k and c["x"].ndim < 4, "the largest values, and three axes at most")
    indices = g.cont(g.argsort_top_k(_rows(c, "x", x, c.axis), c.k))
    return g.get_rows(g.reshaped(x, *x.shape[1:], 1), indices), indices


def _summing(g: Builder, c: Call, name: str, *arguments: Any) -> Tensor:
    """Add an op that sums, and ask for f32 sums unless the case declares narrower ones."""
    y = g.op(name, *arguments)
    if c.node.precision.get("accumulate", "f32") == "f32":
        g.record(y.name, f"{name}_set_prec")
    return y


def _mul_mat(g: Builder, c: Call, weights: Tensor, x: Tensor) -> Tensor:
    only(
        all(own % theirs == 0 for own, theirs in zip(x.shape[:2], weights.shape, strict=False)), "x to have every batch"
    )
    only(weights.strides[3] <= weights.strides[2], "weights that are not transposed")
    return _summing(g, c, "mul_mat", weights, x)


def _matmul(g: Builder, c: Call, a: Tensor, b: Tensor) -> Tensor:
    only(a.type.is_float, "floats")
    return _mul_mat(g, c, b if c["b"].ndim == 1 else g.cont(g.transpose(b)), a)


def _attention(g: Builder, c: Call, q: Tensor, k: Tensor, v: Tensor, *_: Tensor | None) -> Tensor:
    only("past_key" not in c, "the past inside K and V")
    if merged := c["q"].ndim == 3:
        counts = ((q, c.q_num_heads), (k, c.kv_num_heads), (v, c.kv_num_heads))
        q, k, v = (g.permute(g.reshaped(x, *x.shape[1:3], n, x.shape[3] // n), 0, 2, 1, 3) for x, n in counts)
    queries, keys = q.shape[2], k.shape[2]
    mask = np.triu(np.full((queries, keys), -np.inf), 1) if c.is_causal else None
    if "attn_mask" in c:
        only(c["attn_mask"].dtype in ("f16", "bool"), "an f16 or boolean mask")
        given = g.values(c["attn_mask"])
        given = np.where(given, 0, -np.inf) if given.dtype == bool else given
        mask = given + (np.zeros((queries, keys)) if mask is None else mask)
    scale = q.shape[3] ** -0.5 if c.scale is None else c.scale
    q = q if q.type is F32 else g.cast(q, type_of(F32))
    bias = None if mask is None else g.constant(mask, F16)
    y = _summing(g, c, "flash_attn_ext", q, k, v, bias, scale, 0.0, c.softcap)
    return g.reshaped(y, *y.shape[:2], math.prod(y.shape[2:])) if merged else g.op("permute", y, 0, 2, 1, 3)


def _rope(g: Builder, c: Call, x: Tensor, positions: Tensor) -> Tensor:
    only(c["positions"].dtype == "i32", "i32 positions")
    no_yarn = (0.0, 1.0, 0.0, 0.0)
    mode = 2 if c.neox else 0
    return g.op("rope_ext", x, positions, None, c.n_dims or x.shape[3], mode, 0, c.freq_base, c.freq_scale, *no_yarn)


def _gather(g: Builder, c: Call, data: Tensor, indices: Tensor) -> Tensor:
    only((c["data"].ndim, c.axis % 2, c["indices"].ndim) == (2, 0, 1), "a list of a matrix's rows")
    only(c["indices"].dtype == "i32" and g.values(c["indices"]).min() >= 0, "i32 indices that are not negative")
    return g.op("get_rows", data, indices)


def _set_rows(g: Builder, c: Call, dst: Tensor, src: Tensor, indices: Tensor) -> Tensor:
    return g.op("set_rows", dst if _same_place(c, dst) else _copy(g, c, dst), _f32(src), indices)


def _concat(g: Builder, c: Call, first: Tensor, *others: Tensor) -> Tensor:
    rank = c[c.tensors[0]].ndim
    for other in others:
        first = g.concat(first, other, rank - 1 - c.axis % rank)
    return first if others else g.op("dup", first)


def _transpose(g: Builder, c: Call, data: Tensor) -> Tensor:
    rank = c["data"].ndim
    order = [*range(4 - rank), *(4 - rank + axis for axis in c.perm or range(rank)[::-1])]
    return g.op("cont", g.permute(data, *[3 - order.index(3 - axis) for axis in range(4)]))


def _part(g: Builder, x: Tensor, rank: int, cuts: dict[int, slice]) -> Tensor:
    by_axis = {4 - rank + axis % rank: cut for axis, cut in cuts.items()}
    kept = [range(extent)[by_axis.get(axis, slice(None))] for axis, extent in enumerate(x.shape)]
    only(all(run and run.step > 0 for run in kept), "forward steps, and something left")
    offset = sum(run.start * stride for run, stride in zip(kept, x.strides, strict=True))
    strides = [run.step * stride for run, stride in zip(kept, x.strides, strict=True)]
    return g.op("cont", g.strided(x, list(map(len, kept)), strides, offset))


def _slice(g: Builder, c: Call, data: Tensor) -> Tensor:
    cuts = map(slice, c.starts, c.ends, c.steps or [1] * len(c.starts))
    return _part(g, data, c["data"].ndim, dict(zip(c.axes or range(len(c.starts)), cuts, strict=True)))


def _split(g: Builder, c: Call, x: Tensor) -> tuple[Tensor, ...]:
    ends = np.cumsum(c.split).tolist()
    return tuple(_part(g, x, c["x"].ndim, {c.axis: cut}) for cut in map(slice, [0, *ends], ends))


def _pad(g: Builder, c: Call, data: Tensor) -> Tensor:
    plain = min(c.pads, default=0) >= 0 and not c.constant_value and c.mode != "edge"
    only(plain, "borders of zeros, wrapped or reflected")
    rank = c["data"].ndim
    pads = [
        pad for ends in zip(four(c.pads[:rank], 0)[::-1], four(c.pads[rank:], 0)[::-1], strict=True) for pad in ends
    ]
    if c.mode == "reflect":
        only(not any(pads[2:]), "to reflect the last axis alone")
        return g.op("pad_reflect_1d", _f32(data), *pads[:2])
    return g.op("pad_ext_circular" if c.mode == "wrap" else "pad_ext", _f32(data), *pads)


def _trilu(g: Builder, c: Call, x: Tensor) -> Tensor:
    kinds = [(True, 0), (True, 1), (False, 0), (False, -1)]  # enum ggml_tri_type
    only((c.upper, c.k) in kinds and x.shape[2] == x.shape[3], "square matrices, cut at or next to the diagonal")
    return g.op("tri", _f32(x), kinds.index((c.upper, c.k)))


def _geglu(g: Builder, c: Call, gate: Tensor, up: Tensor) -> Any:
    return _plain("geglu_erf_split" if c.approximate == "none" else "geglu_split")(g, c, gate, up)


def _clip(g: Builder, c: Call, x: Tensor) -> Tensor:
    """ggml_clamp works in place, so it gets a copy."""
    return g.op("clamp", g.dup(x), -math.inf if c.min is None else c.min, math.inf if c.max is None else c.max)


_SAME_NAME = "abs neg floor ceil sqrt exp log sin cos tanh relu sigmoid silu softplus"

# ggml_round is not `round`: it takes halves away from zero.
OPS: dict[str, Entry] = {
    **{name: _plain(name) for name in _SAME_NAME.split()},
    **{name: _binary(name) for name in ("add", "sub", "mul", "div")},
    **windows.OPS,
    "argmax": _argmax,
    "argsort": lambda g, c, x: g.argsort(_rows(c, "x", x, c.axis), int(c.descending)),
    "attention": _attention,
    "cast": _copy,
    "clip": _clip,
    "concat": _concat,
    "cumsum": _cumsum,
    "elu": _plain("elu", alpha=1),
    "expand": lambda g, c, x: g.repeat_4d(x, *ne(np.broadcast_shapes(x.shape, tuple(c.shape)))),
    "gather": _gather,
    "geglu": _geglu,
    "gelu": lambda g, c, x: g.gelu_erf(x) if c.approximate == "none" else g.gelu(x),
    "group_norm": _group_norm,
    "hard_sigmoid": _plain("hardsigmoid", alpha=1 / 6, beta=0.5),
    "hard_swish": _plain("hardswish"),
    "identity": _copy,
    "instance_norm": _group_norm,
    "layer_norm": lambda g, c, x, scale, bias: _affine(g, g.norm(_rows(c, "x", x, c.axis), c.eps), scale, bias),
    "leaky_relu": lambda g, c, x: g.leaky_relu(x, c.alpha, False),
    "lp_norm": _lp_norm,
    "matmul": _matmul,
    "mul_mat": _mul_mat,
    "mvn": _mvn,
    "pad": _pad,
    "quick_gelu": _plain("gelu_quick", alpha=1.702),
    "reduce_mean": lambda g, c, data: g.mean(_rows(c, "data", data, c.axes or range(c["data"].ndim))),
    "reduce_sum": _reduce_sum,
    "reglu": _plain("reglu_split"),
    "rms_norm": lambda g, c, x, scale: _affine(g, g.rms_norm(_rows(c, "x", x, c.axis), c.eps), scale),
    "rope": _rope,
    "set_rows": _set_rows,
    "sign": _plain("sgn"),
    "skip_layer_norm": _skip_norm("norm"),
    "skip_rms_norm": _skip_norm("rms_norm"),
    "slice": _slice,
    "softmax": lambda g, c, x: g.soft_max(_rows(c, "x", x, c.axis)),
    "split": _split,
    "square": _plain("sqr"),
    "swiglu": _plain("swiglu_split"),
    "tile": lambda g, c, x: g.repeat_4d(x, *ne(np.multiply(x.shape, four(c.repeats)).tolist())),
    "top_k": _top_k,
    "transpose": _transpose,
    "trilu": _trilu,
}
