"""The standard nodes that are built-in ops."""

import math

from gpudiff.formats import DType
from gpudiff.graph.mapping import Arguments, Node, link
from gpudiff.graph.tensors import dtype_of, need
from gpudiff.ops import built_in

_ALIKE = """Abs Add And Atan Ceil Concat Cos Cosh DepthToSpace Div Elu Equal Erf Exp Floor Gather GatherElements
GatherND GlobalAveragePool GlobalMaxPool Greater HardSigmoid HardSwish Identity LeakyRelu Less Log MatMul MatMulInteger
Max Min Mish Mul Neg Not Or PRelu Reciprocal Relu Round ScatterElements ScatterND Selu Sigmoid Sign Sin Sinh Softplus
Softsign Sqrt Sub Tan Tanh Transpose Where"""
REDUCTIONS = [f"Reduce{name}" for name in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp")]
_BY_LETTERS = {name.replace("_", ""): name for name in built_in()}
_EPS = {"eps": "epsilon"}


def op_named_like(op_type: str) -> str:
    return _BY_LETTERS[op_type.lower()]


def _reduction(node: Node, arguments: Arguments) -> None:
    need(not arguments.pop("noop_with_empty_axes", 0) or arguments.get("axes"), "axes")
    need(arguments["data"].data.size, "an element to reduce")


def _softmax(node: Node, arguments: Arguments) -> None:
    """Before opset 13, it runs over all the axes from `axis` on."""
    shape = arguments["x"].data.shape
    need(node.version >= 13 or math.prod(shape[arguments["axis"] :][1:]) == 1, "one axis")


def _float_base(node: Node, arguments: Arguments) -> None:
    need(arguments["x"].dtype.is_float, "a base that is a float")


def _cast(node: Node, arguments: Arguments) -> None:
    target = dtype_of(arguments["to"])
    saturate, round_mode = arguments.pop("saturate", 1), arguments.pop("round_mode", "up")
    if target.coarse:  # only a scale, which has no mantissa, takes a rounding mode
        arguments |= {"saturate": bool(saturate), "round_mode": "nearest" if target.mantissa else round_mode}
    arguments["to"] = target.name


def quantized_types(node: Node) -> list[DType]:
    zero = node.inputs[2] if len(node.inputs) > 2 else None
    return [zero.dtype if zero else dtype_of(node.attrs.get("output_dtype") or "uint8")]


def _quantize(node: Node, arguments: Arguments) -> None:
    (target,) = quantized_types(node)
    need(target.coarse or not target.is_float, "codes of a byte or less")
    arguments["output_dtype"] = None if "y_zero_point" in arguments and not target.coarse else target.name


def _dequantized_types(node: Node) -> list[DType]:
    named = node.attrs.get("output_dtype")
    return [dtype_of(named) if named else node.input(1).dtype]


def _pad(node: Node, arguments: Arguments) -> None:
    if "value" in arguments:  # before opset 11
        arguments["constant_value"] = arguments.pop("value")
    if (axes := arguments.pop("axes", None)) is not None:
        rank, given = arguments["data"].data.ndim, arguments["pads"]
        arguments["pads"] = pads = [0] * (2 * rank)
        for i, axis in enumerate(axes):
            pads[axis % rank], pads[axis % rank + rank] = given[i], given[i + len(axes)]


def _split(node: Node, arguments: Arguments) -> None:
    """With no lengths the parts are equal, but for a shorter last one."""
    if not arguments.get("split"):
        size, parts = arguments["x"].data.shape[arguments["axis"]], len(node.step.outputs)
        length = -(-size // parts)
        arguments["split"] = [max(min(length, size - i * length), 0) for i in range(parts)]


def _conv_transpose(node: Node, arguments: Arguments) -> None:
    """`output_shape` stands for the pads that give it."""
    if wanted := arguments.pop("output_shape", None):
        sizes, kernel = (arguments[name].data.shape[2:] for name in "xw")
        rank = len(sizes)
        strides, dilations = (arguments.get(name) or [1] * rank for name in ("strides", "dilations"))
        extras = arguments.get("output_padding") or [0] * rank
        along = zip(sizes, kernel, strides, dilations, extras, wanted[-rank:], strict=True)
        totals = [stride * (size - 1) + extra + (k - 1) * d + 1 - out for size, k, stride, d, extra, out in along]
        upper = arguments.pop("auto_pad") == "SAME_UPPER"
        starts = [max(total // 2 if upper else total - total // 2, 0) for total in totals]
        arguments["pads"] = [*starts, *(total - start for total, start in zip(totals, starts, strict=True))]


def _per_channel(node: Node, arguments: Arguments) -> None:
    need(node.version >= 21, "a scale for each channel")


def _mvn(node: Node, arguments: Arguments) -> None:
    arguments["axes"] = arguments["axes"] or list(range(arguments["x"].data.ndim))
    arguments["eps_mode"] = "outside_sqrt"


def _grid_sample(node: Node, arguments: Arguments) -> None:
    need(arguments["x"].dtype.is_float, "floats to interpolate")
    arguments["mode"] = arguments["mode"].removeprefix("bi")  # before opset 20


def _plain_swish(node: Node, arguments: Arguments) -> None:
    need(arguments.pop("alpha") == 1, "alpha 1")


def _resize(node: Node, arguments: Arguments) -> None:
    need(node.version >= 11 and "axes" not in arguments, "opset 11, and every axis")
    shape, scales = arguments["x"].data.shape, arguments.pop("scales", None)
    sizes = arguments.get("sizes") or [scale * size for scale, size in zip(scales or (), shape, strict=False)]
    need(len(sizes) == len(shape) and all(size == int(size) for size in sizes), "a whole size for each axis")
    need(arguments["mode"] == "nearest" or arguments["x"].dtype.is_float, "floats to interpolate")
    arguments["sizes"] = [int(size) for size in sizes]


def _attention(node: Node, arguments: Arguments) -> None:
    if not node.wants(3):
        del arguments["qk_matmul_output_mode"]
    if "attn_mask" in arguments:  # a shorter one is padded
        keys = sum(arguments[name].data.shape[-2] for name in ("k", "past_key") if name in arguments)
        need(arguments["attn_mask"].data.shape[-1:] == (keys,), "a mask for every key")


for _name in _ALIKE.split():
    link(op_named_like(_name), _name)
for _name in REDUCTIONS:
    link(op_named_like(_name), _name, "data", "axes", adapt=_reduction)

link("argmax", "ArgMax")
link("argmin", "ArgMin")
link("attention", "Attention", slots=None, adapt=_attention, opset=23)
link("average_pool", "AveragePool")
link("batch_norm", "BatchNormalization", renamed=_EPS, ignores=["momentum"], weights=("scale", "bias", "mean", "var"))
link("cast", "Cast", adapt=_cast, types=lambda node: [dtype_of(node.attrs["to"])])
link("clip", "Clip", "x", "min", "max")
link("conv", "Conv", ignores=["kernel_shape"], weights=("w", "b"))
link("conv_integer", "ConvInteger", ignores=["kernel_shape"], weights=("w", "w_zero_point"))
link("conv_transpose", "ConvTranspose", adapt=_conv_transpose, ignores=["kernel_shape"], weights=("w", "b"))
link("cumsum", "CumSum", "x", "axis")
link("dequantize_linear", "DequantizeLinear", ignores=["output_dtype"], types=_dequantized_types, opset=21)
link("dynamic_quantize_linear", "DynamicQuantizeLinear", slots=None)
link("expand", "Expand", "x", "shape")
link("geglu", "GeGLU", opset=29)
link("gelu", "Gelu", opset=20)
link("gemm", "Gemm", renamed={"trans_a": "transA", "trans_b": "transB"})
link("grid_sample", "GridSample", adapt=_grid_sample, opset=20)
link("group_norm", "GroupNormalization", renamed=_EPS, adapt=_per_channel, opset=21)
link("instance_norm", "InstanceNormalization", renamed=_EPS)
link("layer_norm", "LayerNormalization", renamed=_EPS)
link("log_softmax", "LogSoftmax", adapt=_softmax)
link("lp_norm", "LpNormalization")
link("max_pool", "MaxPool", ignores=["storage_order"])
link("mvn", "MeanVarianceNormalization", renamed=_EPS, adapt=_mvn)
link("pad", "Pad", "data", "pads", "constant_value", "axes", adapt=_pad)
link("pow", "Pow", adapt=_float_base)
link("quantize_linear", "QuantizeLinear", adapt=_quantize, types=quantized_types, opset=21)
link("resize", "Resize", "x", "roi", "scales", "sizes", adapt=_resize, ignores=["roi", "extrapolation_value"])
link("rms_norm", "RMSNormalization", renamed=_EPS, opset=23)
link("rotary_embedding", "RotaryEmbedding", opset=23)
link("scatter_elements", "Scatter", opset=None)
link("silu", "Swish", adapt=_plain_swish, opset=24)
link("quick_gelu", "Swish", opset=None)
link("slice", "Slice", "data", "starts", "ends", "axes", "steps")
link("softmax", "Softmax", adapt=_softmax)
link("split", "Split", "x", "split", adapt=_split, ignores=["num_outputs"], slots=None)
link("swiglu", "SwiGLU", opset=28)
link("tile", "Tile", "x", "repeats")
link("top_k", "TopK", "x", "k", slots=None)
link("trilu", "Trilu", "x", "k")
