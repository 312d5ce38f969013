"""The ops that ONNX lacks, and corners of those that it has, against ONNX Runtime's CPU provider or gguf."""

import gguf
import ml_dtypes
import numpy as np
import pytest
from support.emulation import judge
from support.one_node import contrib, normal, on_cpu

import gpudiff
from gpudiff import formats
from gpudiff.graph import as_input
from gpudiff.graph.mapping import links
from gpudiff.ops import built_in
from gpudiff.oracle import Input, PrecisionModel, Reference
from gpudiff.patterns import Draw, generate

# Their own modules check these.
ELSEWHERE = {"gather_block_quantized", "set_rows", "scaled_matmul", "quantize_blocks", "cross_entropy"}
ELSEWHERE |= {"paged_attention", "varlen_attention", "selective_scan"}


def check(name, inputs, attrs, expected):
    """The outside source is one more kernel, and must lie inside the budget."""
    expected = [as_input(np.asarray(array)) for array in expected]
    inputs = {key: value if isinstance(value, Input) else as_input(value) for key, value in inputs.items()}
    reference = Reference(built_in()[name], inputs, attrs, [x.dtype for x in expected], PrecisionModel("opencl"))
    assert reference.shapes == [x.data.shape for x in expected]
    for region, blocks in reference.blocks():
        for block, (data, _, _) in zip(blocks, expected, strict=True):
            theirs = data[(*region, ...)]
            ours = block.value if block.accept is None else block.accept(theirs)
            judged = block.budget < np.inf
            assert judged.mean() > 0.3 if judged.size else True
            with np.errstate(invalid="ignore"):
                same = (theirs == ours) | (np.isnan(theirs) & np.isnan(ours))
                distance = np.where(same, 0, np.abs(theirs.astype(float) - ours))
            assert (distance <= block.budget)[judged].all(), f"off by {distance.max()}"


def by_elements():
    x, y = normal(4, 33), normal(33)
    yield "square", {"x": x}, {}, [on_cpu("Mul", x, x)]
    yield "rsqrt", {"x": abs(x)}, {}, [on_cpu("Reciprocal", on_cpu("Sqrt", abs(x)))]
    yield "quick_gelu", {"x": x}, {"alpha": 1.5}, [contrib("QuickGelu", x, alpha=1.5)]
    yield "bias_gelu", {"x": x, "bias": y}, {}, [contrib("BiasGelu", x, y)]
    yield "bias_gelu", {"x": x, "bias": y}, {"approximate": "tanh"}, [contrib("FastGelu", x, y)]
    yield "swiglu", {"gate": x, "up": y}, {}, [contrib("QuickGelu", x, alpha=1.0) * y]
    yield "geglu", {"gate": x, "up": y}, {"approximate": "tanh"}, [on_cpu("Gelu", x, approximate="tanh") * y]
    yield "reglu", {"gate": x, "up": y}, {}, [on_cpu("Relu", x) * y]
    yield "argsort", {"x": x}, {"descending": True}, on_cpu("TopK", x, [33], outputs=["v", "i"])[1:]


def by_norms():
    x, skip, (gamma, beta, bias) = normal(2, 3, 40), normal(3, 40), normal(3, 40)[::-1].copy()
    given, outputs = {"x": x, "skip": skip, "gamma": gamma, "bias": bias}, ["y", "", "", "sum"]
    theirs = contrib("SkipLayerNormalization", x, skip, gamma, beta, bias, outputs=outputs)
    yield "skip_layer_norm", given | {"beta": beta}, {}, theirs
    theirs = contrib("SkipSimplifiedLayerNormalization", x, skip, gamma, bias, outputs=outputs)
    yield "skip_rms_norm", given, {}, theirs


def by_products():
    rng = np.random.default_rng(0)
    a, scales, bias = normal(3, 80), abs(normal(7, 3)), normal(7)
    for bits in (2, 4, 8):
        b = rng.integers(256, size=(7, 3, 4 * bits), dtype=np.uint8)
        for zeros in (None, rng.integers(256, size=(7, -(-3 * bits // 8)), dtype=np.uint8)):
            attrs = {"bits": bits, "block_size": 32}
            given = {"a": a, "b": b, "scales": scales, "bias": bias} | ({} if zeros is None else {"zero_points": zeros})
            yield (
                "matmul_nbits",
                given,
                attrs,
                [contrib("MatMulNBits", a, b, scales, zeros, None, bias, K=80, N=7, **attrs)],
            )
    x = normal(4, 3, 256)
    for dtype in (dtype for dtype in formats.DTYPES.values() if dtype.block > 1 and dtype.name.startswith("q")):
        blocks = generate(Draw(rng, (2, 5, 256), dtype, "normal", {}, {}))
        weights = gguf.dequantize(blocks.view(np.uint8), gguf.GGMLQuantizationType[dtype.name.upper()])
        theirs = on_cpu("MatMul", x.reshape(2, 2, 3, 256), weights.mT[:, None].copy()).reshape(4, 3, 5)
        yield "mul_mat", {"weights": Input(blocks, dtype), "x": x}, {}, [theirs]


def by_rotation():
    """ONNX's op, given tables of the angles that ggml computes."""
    x, positions = normal(1, 5, 3, 16), np.array([0, 9, 2, 40, 7])
    angles = np.arange(41)[:, None] * 0.5 * 500.0 ** (-np.arange(0, 12, 2) / 12)
    tables = np.cos(angles).astype("f4"), np.sin(angles).astype("f4")
    for neox in (False, True):
        options = {"interleaved": int(not neox), "rotary_embedding_dim": 12, "num_heads": 3}
        theirs = on_cpu("RotaryEmbedding", x.reshape(1, 5, 48), *tables, positions[None], **options)
        attrs = {"n_dims": 12, "neox": neox, "freq_base": 500, "freq_scale": 0.5}
        yield "rope", {"x": x, "positions": positions}, attrs, [theirs.reshape(x.shape)]


BY_GRAPH = {
    **dict.fromkeys(["square", "rsqrt", "quick_gelu", "bias_gelu", "swiglu", "geglu", "reglu", "argsort"], by_elements),
    **dict.fromkeys(["skip_layer_norm", "skip_rms_norm"], by_norms),
    **dict.fromkeys(["matmul_nbits", "mul_mat"], by_products),
    "rope": by_rotation,
}


def test_every_op_has_an_outside_check():
    """ONNX's node tests check the ops that are its nodes: see tests/graph/test_node_tests.py."""
    standard = {link.op for link in links() if not link.domain and link.opset}
    assert not set(built_in()) - standard - set(BY_GRAPH) - ELSEWHERE


@pytest.mark.parametrize("name", BY_GRAPH)
def test_agrees_with_an_outside_source(name):
    calls = [call for own, *call in BY_GRAPH[name]() if own == name]
    assert calls
    for call in calls:
        check(name, *call)


@pytest.mark.parametrize(
    ("shape", "attrs"),
    [
        ((1, 3, 2, 2), {"kernel_shape": [3, 3], "strides": [3, 3], "pads": [1, 1, 1, 1]}),
        ((1, 1, 14, 14, 14), {"kernel_shape": [5] * 3, "strides": [3] * 3, "dilations": [2] * 3}),
        ((1, 2, 5), {"kernel_shape": [2], "strides": [2]}),
        ((1, 2, 5), {"kernel_shape": [2], "strides": [2], "auto_pad": "VALID"}),
    ],
)
def test_onnx_runtime_sides_with_us_on_average_pool(shape, attrs):
    x, attrs = normal(*shape), attrs | {"ceil_mode": 1, "count_include_pad": 1}
    check("average_pool", {"x": x}, attrs, [on_cpu("AveragePool", x, **attrs)])


def test_conv_of_bytes_is_conv_integer():
    x, w = np.random.default_rng(0).integers(256, size=(2, 2, 3, 4, 4), dtype=np.uint8)
    check("conv", {"x": x, "w": w}, {"pads": [1] * 4}, [on_cpu("ConvInteger", x, w, pads=[1] * 4)])


def test_a_zero_point_adds_no_axis_to_a_vector():
    a, b, zero = np.uint8([1, 200]), np.uint8([[3], [4]]), np.uint8([7])
    check("matmul_integer", {"a": a, "b": b, "a_zero_point": zero}, {}, [on_cpu("MatMulInteger", a, b, zero)])


@pytest.mark.parametrize("scale", [1 / 32, 1 / 64, 3 / 32, 1 / 17])
def test_a_resize_scale_is_exact(scale):
    x, attrs = normal(1, 1088), {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    theirs = on_cpu("Resize", x, None, None, [1, round(1088 * scale)], **attrs)
    check("resize", {"x": x}, attrs | {"scales": [1, scale]}, [theirs])


@pytest.mark.parametrize(("dtype", "ends"), [(ml_dtypes.int4, [-8, 7]), (ml_dtypes.uint4, [0, 15])])
def test_a_four_bit_zero_point_saturates_to_four_bits(dtype, ends):
    inputs = {"x": np.float32([-100, 100]), "y_scale": np.float32([1]), "y_zero_point": np.ones(1, dtype)}
    check("quantize_linear", inputs, {}, [np.array(ends, dtype)])


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize(("name", "indices"), [("scatter_elements", [2, -1, 0]), ("scatter_nd", [[2], [-1], [0]])])
def test_either_write_to_one_place_may_win(name, indices, dtype):
    inputs = {"data": dtype([1, 1, 1]), "indices": np.array(indices), "updates": dtype([5, 6, 7])}
    np.testing.assert_array_equal(judge(built_in()[name], dtype([7, 1, 5]), **inputs), [0, 0, np.nan])


@pytest.mark.parametrize("empty", [0, np.nan])
def test_the_mean_of_a_window_that_holds_only_padding_is_not_judged(empty):
    x, y = np.ones((1, 1, 4), np.float32), np.array([[[empty, 1, 1, 1, 1, empty]]], np.float32)
    verdict = gpudiff.check(y, "average_pool", x, kernel_shape=[1], pads=[1, 1])
    assert (verdict.status, verdict.unjudged) == ("pass", 2)
    assert not gpudiff.check(2 * y, "average_pool", x, kernel_shape=[1], pads=[1, 1])


def test_an_integer_that_f16_cannot_hold_is_an_overflow():
    x, scale = np.int32([100_000, 3000, -7]), np.float16([1 / 128])

    def verdict(y, **precision):
        found = gpudiff.check(np.float16(y), "dequantize_linear", x, scale, precision=precision)
        return found.reason if found.status == "fail" else found.status

    right, narrowed = x / 128, [np.inf, *x[1:] / 128]
    assert (verdict(right), verdict(narrowed), verdict(narrowed, overflow=True)) == ("pass", "overflow", "pass")
    assert verdict([np.inf, 24, -7 / 128], overflow=True) == "value"


def test_a_gemm_may_overflow_before_it_scales_if_that_is_declared():
    a, b, y = np.float16([[300], [1]]), np.float16([[300]]), np.float16([[np.inf], [75]])
    assert gpudiff.check(y, "gemm", a, b, alpha=0.25).reason == "overflow"
    assert gpudiff.check(y, "gemm", a, b, alpha=0.25, precision={"overflow": True}).status == "pass"
