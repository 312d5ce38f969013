"""Write a built-in op as an ONNX node, for ONNX Runtime and OpenVINO.

The links of `gpudiff.graph` say which node an op is. Here is only what a link cannot say: the arguments that a node
spells differently, and the nodes that need others around them.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpudiff.backends.call import Call, only
from gpudiff.backends.launching import Skip
from gpudiff.formats import Array, DType
from gpudiff.graph.mapping import OPSET, Arguments, Link, links
from gpudiff.graph.tensors import TYPES as TYPES
from gpudiff.ops.record import dtype_named

CONTRIB = "com.microsoft"
_SWAP = [0, 2, 1, 3]


def onnx_type(dtype: DType) -> int:
    if dtype.name not in TYPES:
        raise Skip(f"ONNX has no {dtype.name}")
    return TYPES[dtype.name]


@functools.cache
def _first_opset(dtype: DType) -> int:
    """Find the opset from which nodes take a type. Transpose stands for them, as Cast may gain a type sooner."""
    from onnx import TensorProto, defs

    spelling = f"tensor({TensorProto.DataType.Name(onnx_type(dtype)).lower()})"
    opsets = range(OPSET, defs.onnx_opset_version() + 1)
    taken = (n for n in opsets if spelling in defs.get_schema("Transpose", n).type_constraints[0].allowed_type_strs)
    return 0 if (first := next(taken, OPSET)) == OPSET else first


class Onnx:
    """A node. An input is a tensor's name, a constant or a node. Absent tensors and None attributes are left out."""

    def __init__(
        self,
        op_type: str,
        *inputs: "str | Array | Onnx | None",
        opset: int = OPSET,
        domain: str = "",
        weights: Sequence[str] = (),  # inputs that models hold as initialisers, which runtimes pack ahead of time
        slots: Sequence[int] | None = None,  # the node's output for each of the op's
        then: Sequence["Onnx"] = (),  # each takes the first output of the one before as its first input
        **attributes: Any,
    ) -> None:
        self.op_type, self.inputs, self.opset, self.domain = op_type, inputs, opset, domain
        self.weights, self.slots, self.then = weights, slots, then
        self.attributes = {name: value for name, value in attributes.items() if value is not None}

    def __str__(self) -> str:
        return f"{self.domain}.{self.op_type}" if self.domain else f"{self.op_type}, opset {self.opset}"


Form = Callable[[Call], Onnx]
# It edits a call's arguments, in which a tensor stands for itself by name. It may also set `opset`.
Respell = Callable[[Call, Arguments], None]


def _written(link: Link, c: Call) -> Onnx:
    arguments: Arguments = {name: name for name in c.tensors} | c.attrs
    if respell := _RESPELLINGS.get(link.op_type):
        respell(c, arguments)
    given = [arguments.pop(name, None) if name else None for name in link.parameters or c.tensors]
    inputs = [value if isinstance(value, str | np.ndarray) else _ints(value) for value in given]
    views = [*c.node.inputs.values(), *c.node.outputs.values()]
    opset = max(arguments.pop("opset", link.opset or OPSET), *(_first_opset(view.type) for view in views if view))
    attributes = {link.renamed.get(name, name): value for name, value in arguments.items()}
    slots = link.slots if link.slots and len(link.slots) > 1 else None
    return Onnx(link.op_type, *inputs, opset=opset, domain=link.domain, weights=link.weights, slots=slots, **attributes)


def _contrib(op: str, op_type: str, **facts: Any) -> Form:
    """The form of one of ONNX Runtime's own nodes."""
    (link,) = (each for each in links() if (each.op, each.op_type, each.domain) == (op, op_type, CONTRIB))
    return functools.partial(_written, dataclasses.replace(link, **facts))


def _ints(values: Any) -> Array | None:
    return None if values is None else np.array(values, np.int64)


def _like(c: Call, tensor: str, value: float | None, shape: Sequence[int] = ()) -> Array | None:
    return None if value is None else np.full(shape, value, c[tensor].type.numpy)


def _window(c: Call, arguments: Arguments) -> None:
    if max(c.dilations or [1]) == 1:
        del arguments["dilations"]
    elif c.node.op == "average_pool":
        arguments["opset"] = 19


def _cast(c: Call, arguments: Arguments) -> None:
    target = dtype_named(c.to)
    arguments["to"] = onnx_type(target)
    if not target.coarse or target.mantissa:  # only a scale takes a rounding mode
        only(arguments.pop("round_mode") == "nearest", "rounding to nearest")


def _quantize(c: Call, arguments: Arguments) -> None:
    named = c.output_dtype and "y_zero_point" not in c
    arguments["output_dtype"] = onnx_type(dtype_named(c.output_dtype)) if named else None
    arguments["saturate"] = None if c.saturate else False


def _clip(c: Call, arguments: Arguments) -> None:
    """A limit past the range of an integer type would wrap."""
    dtype = c["x"].type
    for name in ("min", "max"):
        limit = arguments[name]
        arguments[name] = _like(c, "x", limit if limit is None or dtype.is_float else np.clip(limit, *dtype.limits))


def _pad(c: Call, arguments: Arguments) -> None:
    arguments.update(constant_value=_like(c, "data", c.constant_value), opset=19 if c.mode == "wrap" else OPSET)


def _norm(c: Call, arguments: Arguments) -> None:
    """The node must have a scale."""
    if "scale" not in c:
        arguments["scale"] = _like(c, "x", 1, c["x"].shape[c.axis :])


def _group_norm(c: Call, arguments: Arguments) -> None:
    for name, value in (("scale", 1), ("bias", 0)):
        if name not in c:
            arguments[name] = _like(c, "x", value, c["x"].shape[1:2])


def _lp_norm(c: Call, arguments: Arguments) -> None:
    only(not arguments.pop("eps"), "eps 0")


def _mvn(c: Call, arguments: Arguments) -> None:
    asked = tuple(arguments.pop(name) for name in ("eps", "eps_mode", "normalize_variance"))
    only(asked == (1e-9, "outside_sqrt", True), "eps 1e-9 outside the root")
    arguments["axes"] = [axis % c["x"].ndim for axis in c.axes]


def _resize(c: Call, arguments: Arguments) -> None:
    arguments["scales"] = None if c.scales is None else np.array(c.scales, np.float32)


def _grid_sample(c: Call, arguments: Arguments) -> None:
    if c["x"].ndim == 4:  # providers have the older node, which takes only images
        arguments.update(opset=OPSET, mode=c.mode if c.mode == "nearest" else f"bi{c.mode}")


def _attention(c: Call, arguments: Arguments) -> None:
    if c["q"].ndim == 4:
        arguments.update(q_num_heads=None, kv_num_heads=None)


def _bias_gelu(c: Call, arguments: Arguments) -> None:
    only(c["bias"].shape == c["x"].shape[-1:], "a bias along the last axis")
    del arguments["approximate"]


_RESPELLINGS: dict[str, Respell] = {
    **dict.fromkeys(("AveragePool", "Conv", "ConvInteger", "ConvTranspose", "MaxPool"), _window),
    **dict.fromkeys(("BiasGelu", "FastGelu"), _bias_gelu),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), _norm),
    "Attention": _attention,
    "Cast": _cast,
    "Clip": _clip,
    "GridSample": _grid_sample,
    "GroupNormalization": _group_norm,
    "LpNormalization": _lp_norm,
    "MatMulNBits": lambda c, arguments: arguments.update(K=c["a"].dim(-1), N=c["b"].dim(0)),
    "MeanVarianceNormalization": _mvn,
    "Pad": _pad,
    "QuantizeLinear": _quantize,
    "Resize": _resize,
    "TopK": lambda c, arguments: arguments.update(k=[c.k]),
}


def _contrib_attention(c: Call, op_type: str, qkv: Sequence["str | Onnx"], *rest: Any, **attributes: Any) -> Onnx:
    """These take only [B, S, H * D], so four axes are rearranged around the node."""
    only(c.qk_matmul_output_mode is None and c.scale != 0, "a scale, and gives no scores")
    heads, then = _heads(c)[0], []
    if c["q"].ndim == 4:
        qkv = [Onnx("Reshape", Onnx("Transpose", each, perm=_SWAP), _ints([0, 0, -1])) for each in qkv]
        then = [Onnx("Reshape", _ints([0, 0, heads, -1])), Onnx("Transpose", perm=_SWAP)]
    return Onnx(op_type, *qkv, *rest, domain=CONTRIB, then=then, num_heads=heads, scale=c.scale, **attributes)


def _heads(c: Call) -> tuple[int, int]:
    return (c["q"].dim(1), c["k"].dim(1)) if c["q"].ndim == 4 else (c.q_num_heads, c.kv_num_heads)


def _past(c: Call) -> int:
    return c["past_key"].dim(2) if "past_key" in c else 0


def _attention_bias(c: Call, with_causal: bool = False) -> "Array | Onnx | None":
    """The mask as these nodes take it: added, with four axes, and with a value for each query and key."""
    pairs = (1, 1, c["q"].dim(-2), _past(c) + c["k"].dim(-2))
    visible = np.tri(*pairs[2:], _past(c), bool).reshape(pairs) if c.is_causal else np.ones(pairs, bool)
    causal = np.where(visible, 0, -np.inf).astype(c["q"].type.numpy) if with_causal else None
    if "attn_mask" not in c:
        return causal
    mask, is_boolean = c.values.get("attn_mask", np.ones(())), c["attn_mask"].dtype == "bool"
    only(is_boolean or c["attn_mask"].type is c["q"].type, "a mask of booleans, or of the queries' type")
    # Only Attention-23 says what such a row gives.
    only((visible & (mask != (0 if is_boolean else -np.inf))).any(-1).all(), "a visible key in each row")
    added = Onnx("Where", "attn_mask", _like(c, "q", 0), _like(c, "q", -np.inf)) if is_boolean else "attn_mask"
    return Onnx("Expand", added, _ints(pairs)) if causal is None else Onnx("Add", added, causal)


def _group_query(c: Call) -> Onnx:
    batch, queries, past = c["q"].dim(0), c["q"].dim(-2), _past(c)
    only(c.is_causal and queries == c["k"].dim(-2), "causal self-attention")
    size = c["q"].size // (batch * queries * _heads(c)[0])
    only(c["k"].shape == c["v"].shape and size % 8 == 0, "one head size, a multiple of 8")
    only(batch == 1 or queries == 1 or not past, "a batch of 1 for a prompt after a past")
    lengths = np.full(batch, past + queries - 1, np.int32), np.array(past + queries, np.int32)
    rest = ("past_key", "past_value", *lengths, None, None, None, _attention_bias(c))
    return _contrib_attention(c, "GroupQueryAttention", "qkv", *rest, kv_num_heads=_heads(c)[1], softcap=c.softcap)


def _multi_head(c: Call, unidirectional: bool = False) -> Onnx:
    """Unless the node is to be `unidirectional`, causality goes into the mask. Shared KV heads are repeated."""
    only(not c.softcap, "no softcap")
    only(not unidirectional or (c.is_causal and c["q"].dim(-2) == c["k"].dim(-2)), "causal self-attention")
    (heads, kv_heads), qkv = _heads(c), list[str | Onnx]("qkv")
    if heads != kv_heads:
        only(c["q"].ndim == 4 and "past_key" not in c, "a KV head for each query head")
        qkv[1:] = [Onnx("Gather", name, _ints(np.arange(heads) * kv_heads // heads), axis=1) for name in "kv"]
    rest = (None, None, _attention_bias(c, c.is_causal and not unidirectional), "past_key", "past_value")
    return _contrib_attention(c, "MultiHeadAttention", qkv, *rest, unidirectional=unidirectional)


def _contrib_rotary(c: Call) -> Onnx:
    only("position_ids" in c, "position_ids")
    heads: Any = c["x"].dim(1) if c["x"].ndim == 4 else c.num_heads
    inputs = ("x", "position_ids", "cos_cache", "sin_cache")
    return Onnx("RotaryEmbedding", *inputs, domain=CONTRIB, **c.attrs | {"num_heads": heads})


def _by_approximation(exact: Form, by_tanh: Form) -> Form:
    return lambda c: exact(c) if c.approximate == "none" else by_tanh(c)


@functools.cache
def _contrib_forms() -> dict[str, list[Form]]:
    return {
        "attention": [_group_query, functools.partial(_multi_head, unidirectional=True), _multi_head],
        "bias_gelu": [_by_approximation(_contrib("bias_gelu", "BiasGelu"), _contrib("bias_gelu", "FastGelu"))],
        "gather_block_quantized": [
            _contrib(
                "gather_block_quantized", "GatherBlockQuantized", opset=21, weights=("data", "scales", "zero_points")
            )
        ],
        "matmul_nbits": [_contrib("matmul_nbits", "MatMulNBits", weights=("b", "scales", "zero_points", "bias"))],
        "quick_gelu": [_contrib("quick_gelu", "QuickGelu")],
        "rotary_embedding": [_contrib_rotary],
        "silu": [lambda c: Onnx("QuickGelu", "x", domain=CONTRIB, alpha=1.0)],
        "skip_layer_norm": [_contrib("skip_layer_norm", "SkipLayerNormalization")],
        "skip_rms_norm": [_contrib("skip_rms_norm", "SkipSimplifiedLayerNormalization")],
    }


@functools.cache
def forms(op: str) -> tuple[Form, ...]:
    """The ways to write an op. A device takes the first that it can run."""
    linked = [functools.partial(_written, link) for link in links() if link.op == op and link.opset]
    return (*linked, *_contrib_forms().get(op, ()))
