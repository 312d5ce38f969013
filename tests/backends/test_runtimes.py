"""The runtimes' backends, on the released builds. The faults are those of docs/findings.md."""

import numpy as np
import pytest
from support import ROOT

from gpudiff.backends import onnx_ops
from gpudiff.backends.ggml.library import GGML
from gpudiff.backends.ggml.ops import OPS as GGML_OPS
from gpudiff.backends.launching import installed
from gpudiff.ops import built_in
from gpudiff.plan.views import LAYOUTS

ORT_CPU, ORT_WEBGPU, OPENVINO = "onnxruntime:cpu", "onnxruntime:webgpu", "openvino:cpu"
GGML_CPU, GGML_VULKAN = "ggml:cpu", "ggml:vulkan"
ALL = (ORT_CPU, ORT_WEBGPU, GGML_CPU, GGML_VULKAN, OPENVINO)
SUITE = ROOT / "cases" / "runtimes"


@pytest.fixture
def check(run, write):
    """Run a case, given as the text before `runtimes`. Returns each device's checks."""

    def check(text, *devices, **options):
        names = ", ".join(dict.fromkeys(device.partition(":")[0] for device in devices))
        results = run(write("case.yaml", f"{{{text}, runtimes: [{names}]}}"), devices=devices, **options)
        found = {device: [c for c in results.checks if c.device == device] for device in devices}
        assert all(found.values()), "a device is missing; see docs/runtimes.md"
        return found

    return check


def statuses(found):
    return {device: {c.status for c in checks} for device, checks in found.items()}


def unary(op, shape="[3, 8]", more="", outputs="y: {}"):
    return f"op: {op}, inputs: {{x: {{shape: {shape}, values: normal, {more}}}}}, outputs: {{{outputs}}}"


def test_one_pass_variance_fails_where_it_is_used(check):
    found = check(
        "op: layer_norm, inputs: {x: {shape: [3, 33], values: [normal, shifted]}}, outputs: {y: {}}",
        *ALL,
    )
    failed = {(device, c.values) for device, checks in found.items() for c in checks if c.status != "pass"}
    assert failed == {(ORT_WEBGPU, "shifted"), (GGML_VULKAN, "shifted")}


def test_a_fallback_to_the_cpu_is_a_skip(check):
    found = check(unary("dynamic_quantize_linear", outputs="y: {dtype: u8}"), ORT_CPU, ORT_WEBGPU)
    assert statuses(found) == {ORT_CPU: {"pass"}, ORT_WEBGPU: {"skip"}}
    assert "fall back to the CPU" in found[ORT_WEBGPU][0].reason


def test_what_a_runtime_lacks_is_a_skip(check):
    assert statuses(check(unary("rsqrt"), *ALL)) == {device: {"skip"} for device in ALL}
    (skip,) = check(unary("elu") + ", attrs: {alpha: 2}", GGML_CPU)[GGML_CPU]
    assert (skip.status, skip.reason) == ("skip", "the runtime's op needs alpha 1")


def test_a_whole_number_is_a_float_attr(check):
    assert statuses(check(unary("leaky_relu") + ", attrs: {alpha: 2}", *ALL)) == {device: {"pass"} for device in ALL}


@pytest.mark.parametrize(
    ("op", "shapes", "attrs"),
    [
        ("reduce_sum", {"data": [3, 4]}, "axes: 0"),
        ("transpose", {"data": [2, 3, 4]}, "perm: [0, -1, 1]"),
        ("slice", {"data": [3, 4]}, "starts: [1], ends: [3], axes: []"),
        ("max_pool", {"x": [1, 2, 5, 5]}, "kernel_shape: [3, 3], strides: []"),
        ("conv", {"x": [1, 2, 5, 5], "w": [2, 2, 3, 3]}, "auto_pad: VALID, pads: [1, 1, 1, 1]"),
        ("attention", {name: [1, 1, 2, 8] for name in "qkv"}, "softcap: -1"),
    ],
)
def test_a_runtime_is_not_blamed_for_how_an_attr_is_spelt(check, op, shapes, attrs):
    inputs = ", ".join(f"{name}: {{shape: {shape}, values: normal}}" for name, shape in shapes.items())
    found = check(f"op: {op}, inputs: {{{inputs}}}, attrs: {{{attrs}}}, outputs: {{y: {{}}}}", ORT_CPU, GGML_CPU)
    assert set.union(*statuses(found).values()) - {"skip"} == {"pass"}


def test_a_limit_past_an_integer_type_does_not_wrap(check):
    found = check(unary("clip", more="dtype: u8") + ", attrs: {min: -5, max: 300}", ORT_CPU)
    assert statuses(found) == {ORT_CPU: {"pass"}}


@pytest.mark.parametrize("dtype", ["q8_0", "i4"])
def test_openvinos_own_op_skips_packed_data(check, dtype):
    found = check(unary("mvn", "[2, 32]", f"dtype: {dtype}", "y: {dtype: f32}"), OPENVINO)
    assert statuses(found) == {OPENVINO: {"skip"}}


def test_attention_falls_through_to_the_contrib_nodes(check):
    inputs = ", ".join(f"{name}: {{shape: [1, 2, 3, 8], values: normal}}" for name in "qkv")
    text = f"op: attention, sweep: {{is_causal: [false, true]}}, inputs: {{{inputs}}}, outputs: {{y: {{}}}}"
    found = check(text, ORT_CPU, ORT_WEBGPU)
    assert statuses(found) == {ORT_CPU: {"pass"}, ORT_WEBGPU: {"pass"}}
    assert {c.remark for c in found[ORT_CPU]} == {"Attention, opset 23"}
    contrib = {"com.microsoft.MultiHeadAttention", "com.microsoft.GroupQueryAttention"}
    assert {c.remark for c in found[ORT_WEBGPU]} == contrib


@pytest.mark.parametrize("shape", [(5,), (2, 1, 1, 5), (4, 3, 5)])
def test_webgpu_runs_attention_with_any_mask_and_shared_heads(check, tmp_path, shape):
    mask = np.random.default_rng(0).integers(0, 2, shape)
    mask[..., 0] = 1  # so that each query sees a key
    np.save(tmp_path / "mask.npy", mask)
    shapes = {"q": "[2, 4, 3, 8]", "k": "[2, 2, 5, 8]", "v": "[2, 2, 5, 8]"}
    inputs = ", ".join(f"{name}: {{shape: {sizes}, values: normal}}" for name, sizes in shapes.items())
    inputs += ", attn_mask: {dtype: M, values: {file: mask.npy}}"
    sweep = "sweep: {M: [f32, bool], is_causal: [false, true]}"
    found = check(f"op: attention, {sweep}, inputs: {{{inputs}}}, outputs: {{y: {{}}}}", ORT_WEBGPU)
    assert statuses(found) == {ORT_WEBGPU: {"pass"}}


def test_only_attention_23_is_asked_about_a_row_with_no_visible_key(check, tmp_path):
    np.save(tmp_path / "mask.npy", np.array([[0, 0], [-np.inf, -np.inf]], np.float32))
    inputs = ", ".join(f"{name}: {{shape: [1, 1, 2, 8], values: normal}}" for name in "qkv")
    text = f"op: attention, inputs: {{{inputs}, attn_mask: {{values: {{file: mask.npy}}}}}}, outputs: {{y: {{}}}}"
    assert statuses(check(text, ORT_CPU, ORT_WEBGPU)) == {ORT_CPU: {"pass"}, ORT_WEBGPU: {"skip"}}


def test_four_bit_tensors_go_in_and_come_out(check):
    scale = "{shape: [], values: normal}"
    for text in (
        f"op: dequantize_linear, inputs: {{x: {{shape: [7], dtype: i4, values: normal}}, x_scale: {scale}}}, "
        "outputs: {y: {}}",
        f"op: quantize_linear, inputs: {{x: {{shape: [7], values: normal}}, y_scale: {scale}}}, "
        "attrs: {output_dtype: i4}, outputs: {y: {dtype: i4}}",
    ):
        assert statuses(check(text, ORT_CPU)) == {ORT_CPU: {"pass"}}


def test_a_wrong_shape_fails(check):
    text = unary("max_pool", "[1, 1, 2]") + ", attrs: {kernel_shape: [1], strides: [2], ceil_mode: true}"
    found = check(text, ORT_CPU, OPENVINO)
    assert statuses(found) == {ORT_CPU: {"pass"}, OPENVINO: {"fail"}}
    assert "[1, 1, 2]" in found[OPENVINO][0].message


def test_openvino_runs_at_the_declared_precision(check):
    matrix = "{shape: [64, 64], values: normal}"
    text = f"op: matmul, inputs: {{a: {matrix}, b: {matrix}}}, outputs: {{y: {{}}}}"
    (wide,) = check(text, OPENVINO)[OPENVINO]
    assert (wide.status, wide.remark) == ("pass", "ran in f32")
    (narrow,) = check(text + ", precision: {intermediates: bf16, operands: bf16}", OPENVINO)[OPENVINO]
    # A CPU without bf16 runs it in f32, and then there is next to no error.
    assert (narrow.status, narrow.remark) == ("pass", "ran in bf16" if narrow.worst > 0.01 else "ran in f32")
    (half,) = check(text + ", precision: {intermediates: f16, operands: f16}", OPENVINO)[OPENVINO]
    assert half.status == "pass"
    assert "bf16" not in half.remark


def test_openvino_never_loads_its_telemetry(cli, write, tmp_path):
    write("site/openvino_telemetry/__init__.py", f"open({str(tmp_path / 'loaded')!r}, 'w')\nraise ImportError\n")
    case = write("case.yaml", f"{{{unary('relu')}, runtimes: [openvino]}}")
    assert cli("run", case, env={"PYTHONPATH": f"{tmp_path}/site:{ROOT}"}).code == 0
    assert not (tmp_path / "loaded").exists()


def test_ggml_pads_a_scalar(check):
    text = "op: pad, inputs: {data: {shape: [], values: normal}}, attrs: {pads: []}, outputs: {y: {}}"
    assert statuses(check(text, GGML_CPU)) == {GGML_CPU: {"pass"}}


def test_ggml_gets_real_views(check):
    found = check(unary("identity", "[2, 3, 5]", "layout: any", "y: {layout: any}"), GGML_CPU, GGML_VULKAN)
    for checks in found.values():
        assert {c.layout for c in checks if c.status == "pass"} == set(LAYOUTS["any"])
    # Given a dense copy, it would have nothing to refuse.
    found = check(unary("softmax", more="layout: rows"), GGML_CPU)
    assert {c.layout: c.status for c in found[GGML_CPU]} == {"dense": "pass", "offset": "pass", "padded": "skip"}
    assert any("GGML_ASSERT" in c.reason for c in found[GGML_CPU] if c.status == "skip")


def test_a_ggml_assertion_during_compute_is_a_crash(cli, write):
    """The CPU backend says that it supports a norm over a stepped view, and then asserts that it has none."""
    case = write("case.yaml", f"{{{unary('rms_norm', more='layout: any')}, runtimes: [ggml]}}")
    done = cli("run", case, "--device", GGML_CPU)
    others = {c.layout: c.reason for c in done.results.checks if c.status != "pass"}
    assert others == {"transposed": "crash", "permuted": "crash", "stepped": "crash"}
    assert done.code == 1 and "GGML_ASSERT" in done.output


def test_a_type_that_ggml_has_no_kernel_for_is_a_skip(check):
    assert statuses(check(unary("abs", more="dtype: i32"), GGML_CPU)) == {GGML_CPU: {"skip"}}


def test_an_openvino_read_error_is_a_failure(cli, write):
    """Its reader multiplies QuickGelu's f16 input by an f32 constant, and then rejects its own graph."""
    done = cli("run", write("case.yaml", f"{{{unary('quick_gelu', more='dtype: f16')}, runtimes: [openvino]}}"))
    assert (done.code, {c.reason for c in done.results.checks}) == (1, {"compile"})


def test_quantised_inputs_that_ggml_allocates_itself(cli, write, tmp_path):
    """CUDA, SYCL and OpenCL devices get these. Here the CPU is made to take the same path."""
    patch = f"""
        from gpudiff.backends.ggml import graph, translate
        translate._PLAIN_WEIGHTS, weights = (), graph.Builder.weights
        def noted(g, view):
            made = weights(g, view)
            with open({str(tmp_path / "log")!r}, "a") as log:
                print(view.dense and not view.offset, g.calls[-1][1], len(g.constants["t0"]) - view.end, file=log)
            return made
        graph.Builder.weights = noted
    """
    write("site/sitecustomize.py", patch)
    inputs = "weights: {shape: [5, 64], dtype: q4_0, layout: rows, values: normal}, x: {shape: [3, 64], values: normal}"
    text = f"op: mul_mat, inputs: {{{inputs}}}, outputs: {{y: {{dtype: f32}}}}"
    case = write("case.yaml", f"{{{text}, runtimes: [ggml]}}")
    done = cli("run", case, "--device", GGML_CPU, env={"PYTHONPATH": f"{tmp_path}/site:{ROOT}"})
    assert {c.layout: c.status for c in done.results.checks} == dict.fromkeys(("dense", "offset", "padded"), "pass")
    # A dense one is a tensor of its own, which ggml pads. A view is followed by 512 zeros: 16 blocks of 18 bytes.
    assert set((tmp_path / "log").read_text().splitlines()) == {"True new_tensor_4d 0", "False view_4d 288"}


def test_ggml_writes_into_poisoned_memory(check):
    text = (
        "op: gather, sweep: {cols: [512, 513]}, outputs: {y: {dtype: i32}}, inputs: {"
        "data: {shape: [1, cols], dtype: i32, values: {min: 0, max: 9}}, "
        "indices: {shape: [1], dtype: i32, values: {min: 0, max: 0}}}"
    )
    found = check(text, GGML_CPU, GGML_VULKAN)
    failed = {(c.device, c.point["cols"], c.reason) for checks in found.values() for c in checks if c.status != "pass"}
    assert failed == {(GGML_VULKAN, 513, "unwritten")}


def test_ggml_is_allowed_the_quantised_activations_that_it_documents(check):
    inputs = "weights: {shape: [5, 64], dtype: q4_0, values: normal}, x: {shape: [3, 64], values: normal}"
    text = f"op: mul_mat, inputs: {{{inputs}}}, outputs: {{y: {{dtype: f32}}}}"
    assert statuses(check(text, GGML_CPU)) == {GGML_CPU: {"pass"}}
    assert statuses(check(text + ", precision: {operands: f32}", GGML_CPU)) == {GGML_CPU: {"fail"}}


def test_the_users_own_libggml(cli, write, tmp_path):
    case = write("case.yaml", f"{{{unary('relu')}, runtimes: [ggml]}}")
    bare = {"GPUDIFF_CACHE": str(tmp_path / "empty")}
    done = cli("run", case, "--device", GGML_CPU, env=bare | {"GPUDIFF_GGML": str(installed(GGML) / "lib")})
    assert [c.status for c in done.results.checks] == ["pass"]


@pytest.mark.parametrize("path", ["nowhere.so", ".", "case.yaml"])
def test_a_bad_libggml_is_an_error_that_names_it(cli, write, path):
    case = write("case.yaml", f"{{{unary('relu')}, runtimes: [ggml, openvino]}}")
    done = cli("run", case, env={"GPUDIFF_GGML": path})
    assert done.code == 2 and f"GPUDIFF_GGML is {path}," in done.output


def test_the_suite_has_every_op_that_a_runtime_has():
    mapped = {name for name in built_in() if onnx_ops.forms(name) or name in GGML_OPS}
    assert set(GGML_OPS) <= mapped
    with_own_kernels = {path.stem for path in SUITE.glob("*.yaml") if "kernels:" in path.read_text(encoding="utf-8")}
    assert set(built_in()) - mapped == with_own_kernels
    assert mapped <= {path.stem for path in SUITE.glob("*.yaml")}
