"""Graphs as ops: what their budgets allow, and what they do not."""

import tracemalloc

import numpy as np
import pytest
from onnx import numpy_helper
from support.emulation import ratios
from support.graphs import bound, judged, one_node, parsed, run, slightly_wrong
from support.one_node import normal

from gpudiff import graph
from gpudiff.formats import F16, F32
from gpudiff.ops import built_in
from gpudiff.oracle import PrecisionModel, Reference
from gpudiff.oracle.declared import model_of


def layer_norm(kind, square):
    return parsed(
        f"""g ({kind}[N, D] x) => ({kind}[N, D] y) <float two = {{2}}, float eps = {{0.0001}}> {{
            epsilon = CastLike(eps, x)
            mean = ReduceMean <axes = [-1]> (x)
            centred = Sub(x, mean)
            squares = {square}
            variance = ReduceMean <axes = [-1]> (squares)
            padded = Add(variance, epsilon)
            deviation = Sqrt(padded)
            y = Div(centred, deviation)
        }}""",
        opset=17,
    )


def standardised(x, variance=None):
    """Every step is rounded to the type of x, and every sum runs in f32."""

    def mean(values):
        return values.mean(-1, np.float32, keepdims=True).astype(x.dtype)

    centred = x - mean(x)
    with np.errstate(all="ignore"):
        return centred / np.sqrt((mean(centred * centred) if variance is None else variance) + x.dtype.type(1e-4))


SQUARES = pytest.mark.parametrize("square", ["Pow(centred, two)", "Mul(centred, centred)"])


@SQUARES
@pytest.mark.parametrize("width", [64, 768])
def test_a_decomposed_layer_norm_does_not_excuse_a_one_pass_variance(square, width):
    model, x = layer_norm("float", square), normal(8, width) + 3000
    one_pass = np.abs((x * x).mean(-1, keepdims=True) - x.mean(-1, keepdims=True) ** 2)
    assert judged(model, {"x": x}, [standardised(x)]).status == "pass"
    assert judged(model, {"x": x}, run(model, {"x": x}, optimised=False)).status == "pass"
    assert judged(model, {"x": x}, [standardised(x, one_pass)]).status == "fail"


@SQUARES
def test_squares_that_overflow_f16_are_an_overflow(square):
    model, x = layer_norm("float16", square), normal(8, 384).astype(np.float16)
    assert judged(model, {"x": x}, [standardised(x)]).status == "pass"
    x[:, 5] = 400
    assert judged(model, {"x": x}, [standardised(x.astype(np.float32)).astype(np.float16)]).status == "pass"
    assert judged(model, {"x": x}, [standardised(x)])[:2] == ("fail", "overflow")


def test_only_the_f16_region_of_an_f32_graph_gets_the_budget_of_f16():
    model = parsed("""g (float[N] x) => (float[N] inside, float[N] outside) {
        narrow = Cast <to = 10> (x)
        grown = Exp(narrow)
        inside = Cast <to = 1> (grown)
        outside = Exp(x)
    }""")
    x = normal(500)
    wide, narrow = np.exp(x), np.exp(x.astype(np.float16)).astype(np.float32)
    assert judged(model, {"x": x}, [narrow, wide]).status == "pass"
    assert judged(model, {"x": x}, [wide, wide]).status == "pass"
    assert judged(model, {"x": x}, [narrow, narrow]).status == "fail"
    assert judged(model, {"x": x}, [narrow * 1.005, wide]).status == "fail"


def test_an_f32_region_of_an_f16_graph_keeps_the_budget_of_f32():
    model = parsed("""g (float16[N] x) => (float16[N] y) <float big = {1000}> {
        wide = Cast <to = 1> (x)
        raised = Add(wide, big)
        lowered = Sub(raised, big)
        y = Cast <to = 10> (lowered)
    }""")
    x = normal(500).astype(np.float16)
    assert judged(model, {"x": x}, run(model, {"x": x})).status == "pass"
    assert judged(model, {"x": x}, [x + 1000 - 1000]).status == "fail"


def test_a_declaration_reaches_every_node():
    model = parsed("g (float16[N] x) => (float16[N] y) { grown = Exp(x) y = Sub(grown, x) }")
    x = normal(500).astype(np.float16)
    stepwise, fused = np.exp(x) - x, (np.exp(x.astype(np.float32)) - x).astype(np.float16)
    assert judged(model, {"x": x}, [stepwise]).status == "pass"
    assert judged(model, {"x": x}, [fused], precision={"intermediates": "f32"}).status == "pass"
    assert judged(model, {"x": x}, [stepwise], precision={"intermediates": "f32"}).status == "fail"


def test_integers_that_f16_cannot_hold_may_be_rounded_on_the_way():
    model = parsed("g (float16[N] x) => (float[N] y) { square = Mul(x, x) y = Cast <to = 1> (square) }")
    x = np.float16([51, 53, 3])
    for y in (x * x, x.astype(np.float32) ** 2):
        assert judged(model, {"x": x}, [y.astype(np.float32)]).status == "pass"


@pytest.mark.parametrize(
    "steps",
    [
        "y = Floor(scaled)",
        "y = Round(scaled)",
        "whole = Cast <to = 6> (scaled) twice = Add(whole, whole) y = Cast <to = 1> (twice)",
        "codes = QuantizeLinear(scaled, one) y = DequantizeLinear(codes, one)",
        "nearest = Round(scaled) above = Greater(scaled, nearest) y = Where(above, x, one)",
        "nearest = Round(scaled) same = Equal(scaled, nearest) y = Cast <to = 1> (same)",
    ],
)
def test_a_rounding_may_tip_a_step_but_only_where_it_is_close(steps):
    header = "g (float[N] x) => (float[N] y) <float ten = {10}, float one = {1}>"
    model = parsed(f"{header} {{ scaled = Mul(x, ten) {steps} }}")
    x = np.float32([*np.arange(1, 200) / 20, 15.03])
    for nudge in (0, 1, -1):  # a product that f32 cannot hold is one of its two neighbours
        exact = x.astype(np.float64) * 10
        product = np.float32(np.where(np.float32(exact) == exact, exact, exact * (1 + nudge * 2.0**-24)))
        (y,) = run(
            parsed(f"g (float[N] x, float[N] scaled) => (float[N] y) <float one = {{1}}> {{ {steps} }}"),
            {"x": x, "scaled": product},
        )
        assert judged(model, {"x": x}, [y], api="wgsl").status != "fail"
    y[-1] += 1
    assert judged(model, {"x": x}, [y], api="wgsl").status == "fail"


def with_weights(model, **weights):
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def test_a_dynamically_quantised_product_passes_fused_or_not():
    model = parsed("""g (float[M, 96] x) => (float[M, 40] y) <float step = {0.01}> {
        codes, scale, zero = DynamicQuantizeLinear(x)
        total = MatMulInteger(codes, w, zero)
        wide = Cast <to = 1> (total)
        factor = Mul(scale, step)
        y = Mul(wide, factor)
    }""")
    with_weights(model, w=np.random.default_rng(0).integers(-63, 64, (96, 40), np.int8))
    feeds = {"x": normal(300, 96)}
    for optimised in (False, True):
        (y,) = run(model, feeds, optimised)
        assert judged(model, feeds, [y]).status == "pass"
    assert judged(model, feeds, [y * 1.001]).status == "fail"


def test_a_scale_may_be_folded_into_narrow_weights():
    model = parsed("g (float16[1, 2, 64] x) => (float16[1, 3, 64] y) { sums = Conv(x, w) y = Mul(sums, scale) }")
    w, scale = normal(3, 2, 1).astype(np.float16), np.float16([[1.3], [0.7], [2.1]])
    x = normal(1, 2, 64).astype(np.float16)
    folded = (w[..., 0] * scale).astype(np.float32) @ x.astype(np.float32)
    assert judged(with_weights(model, w=w, scale=scale), {"x": x}, [folded.astype(np.float16)]).status == "pass"


def test_a_fault_far_down_a_deep_graph_is_caught():
    layers = " ".join(f"s{i} = MatMul(h{i}, w) h{i + 1} = Sigmoid(s{i})" for i in range(6))
    model = with_weights(parsed(f"g (float[M, 64] h0) => (float[M, 64] h6) {{ {layers} }}"), w=normal(64, 64) / 2)
    (y,) = run(model, feeds := {"h0": normal(16, 64)})
    assert judged(model, feeds, [y]).status == "pass"
    assert judged(model, feeds, [y * 1.001]).status == "fail"


@pytest.mark.parametrize(("kind", "gates"), [("GRU", 3), ("LSTM", 4)])
def test_the_last_step_of_a_long_sequence_is_judged(kind, gates):
    weights = normal(1, gates * 32, 16) / 4, normal(1, gates * 32, 32) / 4
    made = one_node(kind, normal(60, 1, 16), *weights, hidden_size=32)
    (y,) = run(*made)
    assert judged(*made, [y]) == ("pass", None, None, 0)
    y[-1] *= 1.001
    assert judged(*made, [y]).status == "fail"


CONTROL = {
    "if": """positive = Greater(total, zero)
        y = If(positive) <then_branch = a () => (float[N] r) { r = Exp(x) },
            else_branch = b () => (float[N] r) { r = Neg(x) }>""",
    "loop": """y = Loop(five, "", x) <body = a (int64 i, bool go, float[N] v) => (bool on, float[N] next) {
        on = Identity(go) t = Tanh(v) next = Add(t, x) }>""",
    "sequence": """empty = SequenceEmpty()
        parts = Loop(five, "", empty) <body = a (int64 i, bool go, seq(float[N]) s) => (bool on, seq(float[N]) next) {
            on = Identity(go) f = Cast <to = 1> (i) t = Mul(x, f) next = SequenceInsert(s, t) }>
        y = ConcatFromSequence <axis = 0> (parts)""",
    "scan": """last, y = Scan(total, x) <num_scan_inputs = 1, scan_input_directions = [1],
        body = a (float s, float v) => (float next, float out) { next = Add(s, v) out = Sin(next) }>""",
    "function": "once = local.leak <slope = 0.3> (x) y = local.leak(once)",
    "shape": """size = Shape(x) f = Cast <to = 1> (size) g = Div(f, four) h = Floor(g) n = Cast <to = 7> (h)
        start = Sub(n, n) y = Slice(x, start, n)""",
}
LEAK = """<domain: "local", opset_import: ["" : 21]>
    leak <slope: float = 0.5> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }"""


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", CONTROL)
def test_control_flow_and_local_functions(name, sign):
    header = "g (float[N] x) => (float[M] y) <float zero = {0}, float four = {4}, int64 five = {5}>"
    model = parsed(f"{header} {{ total = ReduceSum <keepdims = 0> (x) {CONTROL[name]} }}", functions=LEAK)
    (y,) = run(model, feeds := {"x": sign * normal(12)})
    assert judged(model, feeds, [y]).status == "pass"
    assert judged(model, feeds, [slightly_wrong(y)]).status == "fail"


def test_one_node_that_is_a_built_in_op_binds_to_it():
    call = bound(*one_node("TopK", normal(3, 5), np.int64([2]), outputs=2, largest=0))
    assert call.op is built_in()["top_k"]
    assert (list(call.inputs), call.attrs, call.outputs) == (["x"], {"k": 2, "largest": False}, {"y0": 0, "y1": 1})


def test_a_graph_as_an_op_keeps_its_names():
    model, _ = one_node("Add", normal(3), normal(3))
    model.graph.input[0].name = model.graph.node[0].input[0] = "input.1"
    with_weights(model, x1=np.float32([1, 2, 3]))
    op = graph.as_op(model, "graph.onnx")
    assert op.tensors == ["input.1"]
    reference = Reference(op, {"input.1": graph.as_input(np.float32([1, 1, 1]))}, {}, [F32], PrecisionModel("ieee"))
    assert (
        reference.block(())[0].value.tolist() == op.function(**{"input.1": np.ones(3, "f4")})[0].tolist() == [2, 3, 4]
    )


def test_a_kernel_with_narrower_tensors_than_the_graph_may_round_its_steps():
    op, x = graph.as_op(layer_norm("float", "Mul(centred, centred)"), "norm.onnx"), normal(8, 96).astype(np.float16)
    reference = Reference(op, {"x": graph.as_input(x)}, {}, [F16], model_of({}, (F16, F16), "ieee"))
    assert ratios(reference, [standardised(x)])[0].max() <= 1 < ratios(reference, [standardised(x) * 1.02])[0].max()


@pytest.mark.parametrize("steps", ["y = Gather(table, rows)", "found = Gather(table, rows) y = Add(found, found)"])
def test_a_large_table_is_never_widened_and_its_subnormals_may_be_flushed(steps):
    model = parsed(f"g (float16[V, D] table, int64[N] rows) => (float16[N, D] y) {{ {steps} }}")
    feeds = {"table": np.tile(np.float16([1, 5e-5]), (8192, 256)), "rows": np.int64([7, 8000])}
    (y,) = run(model, feeds)
    tracemalloc.start()
    verdict = judged(model, feeds, [np.where(y < 1, 0, y)], api="wgsl")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert verdict.status == "pass"
    assert peak < feeds["table"].nbytes / 2
    assert judged(model, feeds, [np.where(y < 1, 0, y)]).status == "fail"


RECURSIVE = '<domain: "local", opset_import: ["" : 21, "local" : 1]> f (a) => (b) { b = local.f(a) }'


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ("y = RandomUniformLike(x)", "no definition of RandomUniformLike"),
        ("y = Relu <leak = 1> (x)", "leak"),
        ("y = Split <axis = 4> (x)", "Split: IndexError"),
        ("y = local.f(x)", "does not call itself"),
        ("y = Cast <to = 8> (x)", "no dtype string"),
        ("t = Tanh(x) s = Tanh(x) same = Equal(t, s) y = NonZero(same)", "rounding can change"),
        ("t = Tanh(x) y = Gather(t, far)", "out of bounds"),
    ],
)
def test_what_cannot_be_judged_is_refused(steps, reason):
    model = parsed(f"g (float[N] x) => (float[N] y) <int64 far = {{9}}> {{ {steps} }}", functions=RECURSIVE)
    with pytest.raises(graph.Unsupported, match=reason):
        judged(model, {"x": normal(3)}, [normal(3)])


def test_a_tensor_in_another_file_is_never_opened():
    tensor = numpy_helper.from_array(normal(3), "outside")
    tensor.data_location = tensor.EXTERNAL
    tensor.external_data.add(key="location", value="weights.bin")
    with pytest.raises(graph.Unsupported, match="external data"):
        judged(*one_node("Constant", value=tensor), [normal(3)])
