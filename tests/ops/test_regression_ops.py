"""The ops of the five regressions, against ONNX's node tests and ONNX Runtime's CPU provider."""

import itertools
import tracemalloc

import numpy as np
import pytest
from onnx import TensorProto, helper
from support.one_node import contrib, normal, on_cpu

from gpudiff.errors import UserError
from gpudiff.formats import DTYPES, F32
from gpudiff.ops import attention as attention_module
from gpudiff.ops import built_in
from gpudiff.oracle import Input, PrecisionModel, Reference
from gpudiff.patterns import Draw, generate

ATTENTION_INPUTS = ("q", "k", "v", "attn_mask", "past_key", "past_value")


def evaluate(op, inputs, outputs=(F32,), **attrs):
    """Each output's value and budget. An input is an array, or an Input where numpy has no such dtype."""
    by_numpy = {dtype.numpy: dtype for dtype in DTYPES.values() if not dtype.packed}
    given = {name: x if isinstance(x, Input) else Input(x, by_numpy[x.dtype]) for name, x in inputs.items()}
    reference = Reference(built_in()[op], given, attrs, list(outputs), PrecisionModel("opencl"))
    results = [(np.empty(shape), np.empty(shape)) for shape in reference.shapes]
    for region, blocks in reference.blocks():
        for (value, budget), block in zip(results, blocks, strict=True):
            value[region], budget[region] = block.value, block.budget
    return results


def drawn(op, shapes, pattern, dtypes=None, **attrs):
    op, rng, inputs = built_in()[op], np.random.default_rng(0), {}
    for name, shape in shapes.items():
        dtype = DTYPES[(dtypes or {}).get(name, "f32")]
        draw = Draw(rng, shape, dtype, op.pattern_of(pattern, name), shapes, op.defaults | attrs)
        inputs[name] = op.inputs.get(name, generate)(draw)
    return inputs


def assert_within(actual, expected):
    value, budget = expected
    assert actual.shape == value.shape
    assert np.isfinite(budget).all()
    with np.errstate(invalid="ignore"):
        assert ((actual == value) | (np.abs(actual - value) <= budget)).all()


def onnx_attention_tests():
    # ONNX collects a module's tests as it is imported. Its public call would import those of every op.
    import onnx.backend.test.case.node.attention  # noqa: F401
    from onnx.backend.test.case import node

    return [test for test in node._NodeTestCases if test.model.opset_import[0].version == 23]


def test_attention_agrees_with_onnx_node_tests():
    seen = 0
    for test in onnx_attention_tests():
        node, (arrays, answers) = test.model.graph.node[0], test.data_sets[0]
        if node.op_type != "Attention" or arrays[0].dtype != np.float32:
            continue
        inputs = dict(zip(itertools.compress(ATTENTION_INPUTS, node.input), arrays, strict=True))
        attrs = {attr.name: helper.get_attribute_value(attr) for attr in node.attribute}
        attrs.pop("softmax_precision", None)
        attrs.setdefault("qk_matmul_output_mode", 0)
        results = itertools.compress(evaluate("attention", inputs, [F32] * 4, **attrs), node.output)
        for answer, expected in zip(answers, results, strict=True):
            assert_within(answer, expected)
        seen += 1
    assert seen >= 50


@pytest.mark.parametrize("pattern", ["normal", "masked", "flat", "peaked", "near-cap", "shifted"])
@pytest.mark.parametrize("past", [0, 3])
@pytest.mark.parametrize("attrs", [{}, {"is_causal": 1}, {"softcap": 5.0, "scale": 0.25}])
def test_attention_agrees_with_onnx_runtime(pattern, past, attrs):
    shapes = {"q": (2, 4, 5, 8), "k": (2, 2, 7, 8), "v": (2, 2, 7, 3), "attn_mask": (4, 5, past + 7)}
    if past:
        shapes |= {"past_key": (2, 2, past, 8), "past_value": (2, 2, past, 3)}
    inputs = drawn("attention", shapes, pattern, **attrs)
    answers = on_cpu("Attention", *map(inputs.get, ATTENTION_INPUTS), outputs=["y", "key", "value"], **attrs)
    for answer, expected in zip(answers, evaluate("attention", inputs, [F32] * 3, **attrs), strict=True):
        assert_within(answer, expected)


@pytest.mark.parametrize("mask", [(1, 1, 1, 6), (4, 1), (2, 1, 1), ()])
def test_a_mask_means_the_same_as_its_expansion(mask):
    """ONNX's reference gets the first two wrong with is_causal, and ONNX Runtime refuses them, so we go by the text."""
    inputs = {"q": normal(1, 2, 4, 8), "k": normal(1, 2, 6, 8), "v": normal(1, 2, 6, 3)}
    mask = np.asarray(normal(*mask))
    expanded = np.broadcast_to(mask, (1, 2, 4, 6)).copy()
    answer = on_cpu("Attention", *inputs.values(), expanded, is_causal=1)
    assert_within(answer, *evaluate("attention", inputs | {"attn_mask": mask}, is_causal=True))


def test_mode_0_gives_the_scores_before_the_softcap():
    """As the text says. ONNX's reference gives them after it."""
    inputs = {name: np.full((1, 1, 1, 1), 3, np.float32) for name in "qkv"}
    assert evaluate("attention", inputs, [F32] * 4, softcap=2.0, qk_matmul_output_mode=0)[3][0].item() == 9


@pytest.mark.parametrize("dtype", ["f32", "bool"])
def test_a_fully_masked_row_gives_zeros(dtype):
    shapes = {"q": (1, 1, 4, 8), "k": (1, 1, 6, 8), "v": (1, 1, 6, 3), "attn_mask": (4, 6)}
    ((value, budget),) = evaluate("attention", drawn("attention", shapes, "masked-rows", {"attn_mask": dtype}))
    assert not value[0, 0, ::2].any()
    assert value[0, 0, 1::2].all()
    assert budget[0, 0, ::2].max() < 1e-30


# Adding the lowest finite value to a whole row rounds its scores away, so those rows have no one right answer.
# Steep scores are there to overflow f16, and at that size rounding alone can move a row's weights.
@pytest.mark.parametrize("pattern", sorted({*built_in()["attention"].pattern_names} - {"lowest", "steep"}))
def test_the_attention_budget_is_informative(pattern):
    shapes = {"q": (1, 2, 9, 64), "k": (1, 2, 200, 64), "v": (1, 2, 200, 64), "attn_mask": (9, 200)}
    ((value, budget),) = evaluate("attention", drawn("attention", shapes, pattern))
    assert np.median(budget[value != 0] / np.abs(value[value != 0])) < (
        0.05 if pattern in ("wide", "peaked") else 0.003
    )


@pytest.mark.parametrize("scores", [1, 30, 100, 300, 700])
def test_attention_in_pieces_is_the_same(monkeypatch, scores):
    shapes = {"q": (3, 7, 4 * 2), "k": (3, 6, 2 * 2), "v": (3, 6, 2 * 3), "attn_mask": (4, 1, 11)}
    shapes |= {"past_key": (3, 2, 5, 2), "past_value": (3, 2, 5, 3)}
    attrs = {"is_causal": True, "q_num_heads": 4, "kv_num_heads": 2, "qk_matmul_output_mode": 3}
    inputs = drawn("attention", shapes, "masked", **attrs)
    whole = evaluate("attention", inputs, [F32] * 4, **attrs)
    monkeypatch.setattr(attention_module, "_SCORES_AT_ONCE", scores)
    for actual, expected in zip(evaluate("attention", inputs, [F32] * 4, **attrs), whole, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-6)


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_attention_never_holds_all_the_scores():
    inputs = {name: normal(1, 2, 1024, 8) for name in "qkv"}
    assert peak_bytes(lambda: evaluate("attention", inputs, is_causal=True)) < 2 * 1024 * 1024 * 8


def four_bit(codes, name):
    kind = TensorProto.INT4 if name == "i4" else TensorProto.UINT4
    return helper.make_tensor("", kind, codes.shape, DTYPES["u4"].encode(codes).tobytes(), raw=True)


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("indices", [(3,), (2, 3), (1, 2, 2)])
@pytest.mark.parametrize(
    ("storage", "bits", "data", "scales", "zero_points", "axes"),
    [
        ("i4", 4, (5, 41), (5, 3), (5, 3), (0, 1)),
        ("u4", 4, (5, 41), (5, 3), (5, 3), (0, 1)),
        ("u4", 4, (2, 3, 33), (2, 3, 3), (2, 3, 3), (1, 2)),
        ("i4", 4, (40, 3), (3, 3), (3, 3), (0, 0)),
        ("i4", 4, (2, 40, 3), (2, 3, 3), (2, 3, 3), (-1, 1)),
        ("u8", 4, (5, 24), (5, 3), (5, 2), (0, 1)),
        ("u8", 8, (5, 48), (5, 3), (5, 3), (0, 1)),
    ],
)
def test_gather_agrees_with_onnx_runtime(storage, bits, data, scales, zero_points, axes, indices, zeros):
    attrs = {"gather_axis": axes[0], "quantize_axis": axes[1], "block_size": 16, "bits": bits}
    shapes = {"data": data, "indices": indices, "scales": scales} | ({"zero_points": zero_points} if zeros else {})
    dtypes = {"data": storage, "zero_points": storage, "indices": "i64", "scales": "f32"}
    arrays = drawn("gather_block_quantized", shapes, "normal", dtypes, **attrs)
    tensors = [four_bit(x, storage) if dtypes[name] in ("i4", "u4") else x for name, x in arrays.items()]
    answer = contrib("GatherBlockQuantized", *tensors, **attrs)
    inputs = {name: Input(x, DTYPES[dtypes[name]]) for name, x in arrays.items()}
    assert_within(answer, *evaluate("gather_block_quantized", inputs, **attrs))


def test_gather_does_not_widen_the_table():
    data = np.zeros((4096, 1024), np.int8)
    inputs = {"data": Input(data, DTYPES["i4"]), "indices": np.array([[1, -1]]), "scales": normal(4096, 8)}
    assert peak_bytes(lambda: evaluate("gather_block_quantized", inputs)) < data.nbytes / 2


@pytest.mark.parametrize("axes", [[-1], [0, 2, 3], [1, 2]])
def test_mvn_agrees_with_onnx_runtime(axes):
    x = normal(2, 3, 4, 5)
    answer = on_cpu("MeanVarianceNormalization", x, axes=axes)
    assert_within(answer, *evaluate("mvn", {"x": x}, axes=axes, eps_mode="outside_sqrt"))


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [({"eps_mode": "inside_sqrt"}, 3 / 5), ({"eps_mode": "outside_sqrt"}, 3 / 19), ({"normalize_variance": False}, 3)],
)
def test_mvn_modes(attrs, expected):
    ((value, _),) = evaluate("mvn", {"x": np.array([1, 7], np.float32)}, eps=16.0, **attrs)
    np.testing.assert_allclose(value, [-expected, expected])


@pytest.mark.parametrize("lists", [(), (1, 1), (2, 1), (1, 3), (4, 6)])
def test_set_rows_agrees_with_onnx_runtime_scatter(lists):
    shapes = {"dst": (4, 6, 7, 3), "src": (4, 6, 5, 3), "indices": (*lists, 5)}
    inputs = drawn("set_rows", shapes, "normal", {"indices": "i64"})
    rows = inputs["indices"].reshape(*(lists or (1, 1)), 5)
    targets = [(b, a, rows[b % len(rows), a % rows.shape[1], i]) for b, a, i in np.ndindex(4, 6, 5)]
    answer = on_cpu("ScatterND", inputs["dst"], targets, inputs["src"].reshape(-1, 3))
    ((value, budget),) = evaluate("set_rows", inputs)
    np.testing.assert_array_equal(answer, value)
    assert not budget.any()


QKV = {"q": (1, 4, 2, 8), "k": (1, 2, 3, 8), "v": (1, 2, 3, 8)}


@pytest.mark.parametrize(
    ("op", "shapes", "message"),
    [
        ("attention", QKV | {"q": (1, 3, 2, 8)}, "multiple of the KV heads"),
        ("attention", QKV | {"q": (1, 4, 2, 7)}, "head size"),
        ("attention", QKV | {"v": (1, 2, 4, 8)}, "k and v must agree"),
        ("attention", QKV | {"attn_mask": (2, 2, 3)}, r"broadcast to \[1, 4, 2, 3\]"),
        ("attention", QKV | {"past_key": (1, 2, 5, 8)}, "go together"),
        ("attention", dict.fromkeys("qkv", (1, 2, 8)), "need a q_num_heads"),
        ("gather_block_quantized", {"data": (2, 128), "indices": (1,), "scales": (2, 1)}, r"scales must be \[2, 2\]"),
        ("set_rows", {"dst": (2, 4), "src": (3, 4), "indices": (3,)}, "must not repeat"),
        ("set_rows", {"dst": (3, 2, 4), "src": (3, 1, 4), "indices": (2, 1)}, "must divide"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(op, shapes, message):
    with pytest.raises(UserError, match=message):
        evaluate(op, drawn(op, shapes, "normal", {"data": "u8", "indices": "i32"}))
