"""Each built-in op as an ONNX node. ONNX Runtime and OpenVINO share this table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpudiff.backends.base import Skip
from gpudiff.backends.call import Call, only
from gpudiff.dtypes import Array, DType
from gpudiff.ops.record import dtype_named

CONTRIB = "com.microsoft"
OPSET = 18  # later ones only where an op needs them, as a provider's kernels lag behind the standard
_SWAP = [0, 2, 1, 3]
# TensorProto.DataType
TYPES = {"f32": 1, "u8": 2, "i8": 3, "u16": 4, "i16": 5, "i32": 6, "i64": 7, "bool": 9, "f16": 10, "u32": 12}
TYPES |= {"bf16": 16, "u4": 21, "i4": 22}


def onnx_type(dtype: DType) -> int:
    if dtype.name not in TYPES:
        raise Skip(f"ONNX has no {dtype.name}")
    return TYPES[dtype.name]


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


def _same(op_type: str, opset: int = OPSET, domain: str = "", weights: Sequence[str] = (), **renamed: str) -> Form:
    """An op whose inputs and attrs are the node's, but for the attrs that are `renamed`."""

    def form(c: Call) -> Onnx:
        attributes = {renamed.get(name, name): value for name, value in c.attrs.items()}
        return Onnx(op_type, *c.tensors, opset=opset, domain=domain, weights=weights, **attributes)

    return form


def _ints(values: Any) -> Array | None:
    return None if values is None else np.array(values, np.int64)


def _like(c: Call, tensor: str, value: float | None, shape: Sequence[int] = ()) -> Array | None:
    return None if value is None else np.full(shape, value, c[tensor].type.numpy)


def _or_filled(c: Call, tensor: str, value: float, shape: Sequence[int]) -> str | Array | None:
    """For an input that the op may lack and the node must have."""
    return tensor if tensor in c else _like(c, "x", value, shape)


def _reduce(op_type: str) -> Form:
    return lambda c: Onnx(op_type, "data", _ints(c.axes), keepdims=c.keepdims)


def _window(op_type: str) -> Form:
    def form(c: Call) -> Onnx:
        dilated = max(c.dilations or [1]) > 1
        attributes: dict[str, Any] = c.attrs | {"dilations": c.dilations if dilated else None}
        opset = 19 if dilated and op_type == "AveragePool" else OPSET
        return Onnx(op_type, *c.tensors, opset=opset, weights=("w", "b"), **attributes)

    return form


def _dtype(name: str | None) -> int | None:
    return None if name is None else onnx_type(dtype_named(name))


def _quantize(c: Call) -> Onnx:
    target = None if "y_zero_point" in c else _dtype(c.output_dtype)
    return Onnx("QuantizeLinear", *c.tensors, opset=21, axis=c.axis, block_size=c.block_size, output_dtype=target)


def _clip(c: Call) -> Onnx:
    """A limit past the range of an integer type would wrap."""
    dtype = c["x"].type
    limits = [limit if limit is None or dtype.is_float else np.clip(limit, *dtype.limits) for limit in (c.min, c.max)]
    return Onnx("Clip", "x", *(_like(c, "x", limit) for limit in limits))


def _bias_gelu(c: Call) -> Onnx:
    only(c["bias"].shape == c["x"].shape[-1:], "a bias along the last axis")
    return Onnx("BiasGelu" if c.approximate == "none" else "FastGelu", "x", "bias", domain=CONTRIB)


def _skip_norm(op_type: str) -> Form:
    return lambda c: Onnx(op_type, *c.tensors, domain=CONTRIB, slots=(0, 3), epsilon=c.eps)


def _lp_norm(c: Call) -> Onnx:
    only(not c.eps, "eps 0")
    return Onnx("LpNormalization", "x", axis=c.axis, p=c.p)


def _mvn(c: Call) -> Onnx:
    only((c.eps, c.eps_mode, c.normalize_variance) == (1e-9, "outside_sqrt", True), "eps 1e-9 outside the root")
    return Onnx("MeanVarianceNormalization", "x", axes=[axis % c["x"].ndim for axis in c.axes])


def _matmul_nbits(c: Call) -> Onnx:
    inputs, weights = ("a", "b", "scales", "zero_points", None, "bias"), ("b", "scales", "zero_points", "bias")
    return Onnx("MatMulNBits", *inputs, domain=CONTRIB, weights=weights, K=c["a"].dim(-1), N=c["b"].dim(0), **c.attrs)


def _resize(c: Call) -> Onnx:
    attributes = {name: value for name, value in c.attrs.items() if name not in ("sizes", "scales")}
    scales = None if c.scales is None else np.array(c.scales, np.float32)
    return Onnx("Resize", "x", None, scales, _ints(c.sizes), **attributes)


def _attention(c: Call) -> Onnx:
    heads: dict[str, Any] = {} if c["q"].ndim == 3 else {"q_num_heads": None, "kv_num_heads": None}
    return Onnx("Attention", *c.tensors, opset=23, **c.attrs | heads)


def _contrib_attention(c: Call, op_type: str, *rest: Any, **attributes: Any) -> Onnx:
    """These take only [B, S, H * D], so four axes are rearranged around the node."""
    only(c.qk_matmul_output_mode is None and c.scale != 0, "a scale, and gives no scores")
    heads, inputs, then = _heads(c)[0], list[str | Onnx]("qkv"), []
    if c["q"].ndim == 4:
        inputs = [Onnx("Reshape", Onnx("Transpose", name, perm=_SWAP), _ints([0, 0, -1])) for name in "qkv"]
        then = [Onnx("Reshape", _ints([0, 0, heads, -1])), Onnx("Transpose", perm=_SWAP)]
    return Onnx(op_type, *inputs, *rest, domain=CONTRIB, then=then, num_heads=heads, scale=c.scale, **attributes)


def _heads(c: Call) -> tuple[int, int]:
    return (c["q"].dim(1), c["k"].dim(1)) if c["q"].ndim == 4 else (c.q_num_heads, c.kv_num_heads)


def _group_query(c: Call) -> Onnx:
    batch, queries, past = c["q"].dim(0), c["q"].dim(-2), c["past_key"].dim(2) if "past_key" in c else 0
    only(c.is_causal and "attn_mask" not in c and queries == c["k"].dim(-2), "causal self-attention with no mask")
    size = c["q"].size // (batch * queries * _heads(c)[0])
    only(c["k"].shape == c["v"].shape and size % 8 == 0, "one head size, a multiple of 8")
    only(batch == 1 or queries == 1 or not past, "a batch of 1 for a prompt after a past")
    lengths = np.full(batch, past + queries - 1, np.int32), np.array(past + queries, np.int32)
    return _contrib_attention(
        c, "GroupQueryAttention", "past_key", "past_value", *lengths, kv_num_heads=_heads(c)[1], softcap=c.softcap
    )


def _multi_head(c: Call) -> Onnx:
    only(len(set(_heads(c))) == 1 and not c.softcap, "a KV head for each query head, and no softcap")
    only(not c.is_causal or c["q"].dim(-2) == c["k"].dim(-2), "as many keys as queries, to be causal")
    bias = None
    if "attn_mask" in c:
        mask, keys = c["attn_mask"], c["k"].dim(-2) + (c["past_key"].dim(2) if "past_key" in c else 0)
        only(mask.type is c["q"].type and mask.shape[-2:] == (c["q"].dim(-2), keys), "an added mask for each pair")
        # Only Attention-23 says what such a row gives.
        only(np.isfinite(c.values.get("attn_mask", [0])).any(-1).all(), "a visible key in each row")
        bias = Onnx("Reshape", "attn_mask", _ints([*[1] * (4 - mask.ndim), *mask.shape]))
    rest = (None, None, bias, "past_key", "past_value")
    return _contrib_attention(c, "MultiHeadAttention", *rest, unidirectional=c.is_causal)


def _contrib_rotary(c: Call) -> Onnx:
    only("position_ids" in c, "position_ids")
    heads: Any = c["x"].dim(1) if c["x"].ndim == 4 else c.num_heads
    inputs = ("x", "position_ids", "cos_cache", "sin_cache")
    return Onnx("RotaryEmbedding", *inputs, domain=CONTRIB, **c.attrs | {"num_heads": heads})


_PLAIN = """Abs Add And Atan Ceil Concat Cos Cosh DepthToSpace Div DynamicQuantizeLinear Elu Equal Erf Exp Floor Gather
GatherElements GlobalAveragePool GlobalMaxPool Greater HardSigmoid HardSwish Identity LeakyRelu Less Log LogSoftmax Max
Min Mish Mul Neg Not Or Pow Reciprocal Relu Round ScatterElements Selu Sigmoid Sign Sin Sinh Softmax Softplus Softsign
Sqrt Sub Tan Tanh Transpose Where ArgMax ArgMin GatherND ScatterND PRelu MatMul MatMulInteger"""
_REDUCTIONS = "Sum Mean Max Min Prod L1 L2 SumSquare LogSumExp"

# Underscores in these names do not count. A device takes the first form that it can run.
_FORMS: dict[str, Form | tuple[Form, ...]] = {
    **{name.lower(): _same(name) for name in _PLAIN.split()},
    **{f"reduce{name.lower()}": _reduce(f"Reduce{name}") for name in _REDUCTIONS.split()},
    **{name.lower(): _window(name) for name in ("Conv", "ConvTranspose", "MaxPool", "AveragePool")},
    "attention": (_attention, _group_query, _multi_head),
    "batch_norm": _same("BatchNormalization", weights=("scale", "bias", "mean", "var"), eps="epsilon"),
    "bias_gelu": _bias_gelu,
    "cast": lambda c: Onnx("Cast", "x", to=_dtype(c.to)),
    "clip": _clip,
    "cumsum": lambda c: Onnx("CumSum", "x", _ints(c.axis), exclusive=c.exclusive, reverse=c.reverse),
    "dequantize_linear": _same("DequantizeLinear", 21),
    "expand": lambda c: Onnx("Expand", "x", _ints(c.shape)),
    "gather_block_quantized": _same("GatherBlockQuantized", 21, CONTRIB, ("data", "scales", "zero_points")),
    "geglu": _same("GeGLU", 29),
    "gelu": _same("Gelu", 20),
    "gemm": _same("Gemm", trans_a="transA", trans_b="transB"),
    "group_norm": lambda c: Onnx(
        "GroupNormalization",
        "x",
        _or_filled(c, "scale", 1, c["x"].shape[1:2]),
        _or_filled(c, "bias", 0, c["x"].shape[1:2]),
        opset=21,
        num_groups=c.num_groups,
        epsilon=c.eps,
    ),
    "instance_norm": _same("InstanceNormalization", eps="epsilon"),
    "layer_norm": lambda c: Onnx(
        "LayerNormalization", "x", _or_filled(c, "scale", 1, c["x"].shape[c.axis :]), "bias", axis=c.axis, epsilon=c.eps
    ),
    "lp_norm": _lp_norm,
    "matmul_nbits": _matmul_nbits,
    "mvn": _mvn,
    "pad": lambda c: Onnx(
        "Pad",
        "data",
        _ints(c.pads),
        _like(c, "data", c.constant_value),
        opset=19 if c.mode == "wrap" else 18,
        mode=c.mode,
    ),
    "quantize_linear": _quantize,
    "quick_gelu": _same("QuickGelu", domain=CONTRIB),
    "resize": _resize,
    "rms_norm": lambda c: Onnx(
        "RMSNormalization", "x", _or_filled(c, "scale", 1, c["x"].shape[c.axis :]), opset=23, axis=c.axis, epsilon=c.eps
    ),
    "rotary_embedding": (_same("RotaryEmbedding", 23), _contrib_rotary),
    "silu": (lambda c: Onnx("Swish", "x", opset=24), lambda c: Onnx("QuickGelu", "x", domain=CONTRIB, alpha=1.0)),
    "skip_layer_norm": _skip_norm("SkipLayerNormalization"),
    "skip_rms_norm": _skip_norm("SkipSimplifiedLayerNormalization"),
    "slice": lambda c: Onnx("Slice", "data", *map(_ints, (c.starts, c.ends, c.axes, c.steps))),
    "split": lambda c: Onnx("Split", "x", _ints(c.split), axis=c.axis),
    "swiglu": _same("SwiGLU", 28),
    "tile": lambda c: Onnx("Tile", "x", _ints(c.repeats)),
    "top_k": lambda c: Onnx("TopK", "x", _ints([c.k]), axis=c.axis, largest=c.largest),
    "trilu": lambda c: Onnx("Trilu", "x", _ints(c.k), upper=c.upper),
}
_BY_LETTERS = {name.replace("_", ""): found for name, found in _FORMS.items()}


def forms(op: str) -> tuple[Form, ...]:
    found = _BY_LETTERS.get(op.replace("_", ""), ())
    return found if isinstance(found, tuple) else (found,)
