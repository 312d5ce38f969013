"""Whole models on the real runtimes."""

import numpy as np
import pytest
from onnx import helper
from support.models import CPU, OPENVINO, WEBGPU, encoder, layer_norm, normal, save_model, statuses

from gpudiff.models.capture import Rejected, Runtime
from gpudiff.results.nodes import CONTROL, FELL_BACK
from gpudiff.results.summary import exit_code

DEVICES = (CPU, WEBGPU, OPENVINO)


def failures(results):
    return {(check.device, check.node): check.reason for check in results.checks if check.status == "fail"}


def given(tmp_path, **arrays):
    np.savez(tmp_path / "inputs.npz", **arrays)
    return tmp_path / "inputs.npz"


def test_a_sound_model_passes_on_every_device(run, tmp_path):
    results = run(encoder(tmp_path / "encoder.onnx"), devices=DEVICES)
    for device in DEVICES:
        found = statuses(results, device)
        assert found[CONTROL] == found["y"] == "pass"
        assert {check.reason for check in results.checks if check.status != "pass"} <= {FELL_BACK}
    assert {check.op for check in results.checks if check.device == CPU} >= {"Gather", "Softmax"}


@pytest.fixture
def plant(monkeypatch):
    """Makes the runtime scale one tensor, in every graph that it is given. The judge sees the graphs unchanged."""

    def plant(tensor, factor, modes=("plain", "inspect", "saved")):
        def spoil(graph):
            for node in graph.node:
                node.output[:] = [f"{name} before" if name == tensor else name for name in node.output]
            graph.initializer.append(helper.make_tensor("factor", 1, [], [factor]))
            graph.node.append(helper.make_node("Mul", [f"{tensor} before", "factor"], [tensor], "planted"))

        def run(self, model, inputs, mode, scratch):
            sound = mode not in modes or tensor not in model.producers
            tensors, outcome = real(self, model if sound else model.edited(spoil), inputs, mode, scratch)
            return tensors, real(self, model, inputs, mode, scratch)[1] if mode == "inspect" else outcome

        real = Runtime.run
        monkeypatch.setattr(Runtime, "run", run)

    return plant


@pytest.mark.parametrize("device", [CPU, OPENVINO])
def test_only_the_faulty_node_is_blamed(run, tmp_path, plant, device):
    plant("embedded", 1.001)
    assert failures(run(encoder(tmp_path / "encoder.onnx"), devices=[device])) == {(device, "embedded"): "value"}


def test_a_fault_that_hides_when_tensors_are_exposed_fails_the_control(run, tmp_path, plant):
    plant("y", 2, modes=["inspect"])
    assert failures(run(encoder(tmp_path / "encoder.onnx"), devices=[CPU])) == {(CPU, CONTROL): "unstable"}


def test_an_optimiser_that_changes_the_meaning_is_blamed(run, tmp_path, monkeypatch):
    def run_with_another_eps(self, model, inputs, mode, scratch):
        def change(graph):
            next(x for x in graph.initializer if x.name == "eps").raw_data = np.float32(0.01).tobytes()

        return real(self, model.edited(change) if mode == "inspect" else model, inputs, mode, scratch)

    real = Runtime.run
    monkeypatch.setattr(Runtime, "run", run_with_another_eps)
    (failure,) = [c for c in run(layer_norm(tmp_path / "norm.onnx"), devices=[CPU]).checks if c.status == "fail"]
    assert failure.op == "LayerNormalization"
    assert "suspect the optimiser" in failure.remark


def test_a_layer_norm_that_is_wrong_only_once_fused(cli, tmp_path):
    inputs = given(tmp_path, x=normal(4, 768) + 3000)
    done = cli("run", layer_norm(tmp_path / "norm.onnx"), "--inputs", inputs)
    assert done.code == 1
    assert {(c.device, c.op) for c in done.results.checks if c.status == "fail"} == {(WEBGPU, "LayerNormalization")}
    (diagnosis,) = done.results.diagnoses
    assert diagnosis.reach.startswith("it reaches the outputs")
    assert diagnosis.shrunk.startswith("[1, ")
    assert cli("run", diagnosis.node_case, "--device", WEBGPU, "--out", "alone").code == 1
    replay = next(line for line in done.output.splitlines() if line.split()[:1] == ["replay"]).split()[3:]
    assert cli("run", *[word.strip("'") for word in replay]).code == 1
    assert cli("repro", *[word.strip("'") for word in replay], "--out", "bug").code == 0
    assert sum(path.stat().st_size for path in (tmp_path / "bug").glob("*.onnx")) in range(1, 10_000)


def test_an_f16_layer_norm_whose_squares_overflow(run, tmp_path):
    x = normal(2, 768)
    x[0, 5] = 400
    model = layer_norm(tmp_path / "norm.onnx", "float16", square="Mul(centred, centred)")  # which is not fused
    assert failures(run(model, devices=DEVICES, inputs=given(tmp_path, x=x))) == {(WEBGPU, "squares"): "overflow"}


@pytest.mark.parametrize(("last", "fails"), [("Softmax(sum)", False), ("Div(x, sum)", True), ("Neg(sum)", True)])
def test_a_true_result_that_overflows_fails_only_if_it_does_harm(run, tmp_path, last, fails):
    text = f"m (float16[4] x, float16[4] mask) => (float16[4] y) {{ sum = Add(x, mask)\n y = {last} }}"
    inputs = given(tmp_path, x=[1, -3e4, 2, -3e4], mask=[0, -6e4, 0, -6e4])
    found = failures(run(save_model(tmp_path / "m.onnx", text), devices=[WEBGPU], inputs=inputs))
    assert found == ({(WEBGPU, "sum"): "overflow"} if fails else {})


def test_nan_is_blamed_on_the_users_inputs_only(run, tmp_path):
    model = save_model(tmp_path / "m.onnx", "m (float[9] x) => (float[9] y) { root = Sqrt(x)\n y = Neg(root) }")
    assert statuses(run(model, devices=[CPU]), CPU)["root"] == "weak"
    assert failures(run(model, devices=[CPU], inputs=given(tmp_path, x=normal(9)))) == {(CPU, "root"): "nonfinite"}


def test_the_branch_that_ran_is_judged_node_by_node(run, tmp_path):
    text = """m (float[9] x) => (float[9] y) {
        top = ReduceMax<keepdims=0>(x)
        positive = Greater(top, zero)
        y = If(positive) <then_branch = a () => (float[9] t) { e = Exp(x)\n t = local.twice(e) },
                          else_branch = b () => (float[9] t) { t = Sin(x) }>
    }
    <domain: "local", opset_import: ["": 17]> twice (a) => (b) { b = Add(a, a) }"""
    results = run(save_model(tmp_path / "m.onnx", text, zero=np.float32(0)), devices=[CPU])
    assert {check.status for check in results.checks} == {"pass"}
    assert {check.op for check in results.checks} & {"Exp", "Add", "Sin", "If"} == {"Exp", "Add"}


def test_nodes_that_are_not_judged_are_named(cli, tmp_path):
    text = "m (float[9] x) => (float[9] y) { noise = RandomNormalLike(x)\n y = Add(x, noise) }"
    done = cli("run", save_model(tmp_path / "m.onnx", text), "--device", CPU, "--device", WEBGPU)
    assert statuses(done.results, CPU)["noise"] == statuses(done.results, WEBGPU)["noise"] == "skip"
    assert f"on {CPU}, not judged: gpudiff has no definition of RandomNormalLike: 1 node" in done.output
    assert f"on {WEBGPU}, fell back to the CPU: 1 node (RandomNormalLike): noise" in done.output


def test_a_model_with_no_judged_node_is_no_pass(run, tmp_path):
    results = run(save_model(tmp_path / "m.onnx", "m (float[3, 3] x) => (float y) { y = Det(x) }"), devices=[CPU])
    assert statuses(results, CPU) == {"y": "skip", CONTROL: "skip"}
    assert exit_code(results) == 3


def test_dropout_in_training_is_not_unstable(run, tmp_path):
    text = "m (float[600] x) => (float[600] y) { e = Exp(x) \n y = Dropout(e, ratio, training) }"
    model = save_model(tmp_path / "m.onnx", text, ratio=np.float32(0.5), training=np.array(True))
    assert statuses(run(model, devices=[CPU]), CPU) == {"e": "pass", "y": "skip", CONTROL: "skip"}


def test_a_model_that_gives_only_text_has_its_other_nodes_judged(run, tmp_path):
    text = "m (float[6] x) => (string[6] y) { e = Exp(x) \n y = Cast<to=8>(e) }"
    assert statuses(run(save_model(tmp_path / "m.onnx", text), devices=[CPU]), CPU) == {"e": "pass", CONTROL: "skip"}


def reject(monkeypatch, *modes):
    def run_unless_rejected(self, model, inputs, mode, scratch):
        if mode in modes:
            raise Rejected("crash", "it went wrong")
        return real(self, model, inputs, mode, scratch)

    real = Runtime.run
    monkeypatch.setattr(Runtime, "run", run_unless_rejected)


def test_a_model_that_runs_only_with_the_optimiser_off_is_a_failure(run, tmp_path, monkeypatch):
    reject(monkeypatch, "inspect", "plain")
    (check,) = run(encoder(tmp_path / "encoder.onnx"), devices=[CPU]).checks
    assert check.reason == "crash" and "suspect the optimiser: it went wrong" in check.message


def test_a_runtime_that_cannot_save_its_optimised_graph_is_not_blamed(run, tmp_path, monkeypatch):
    """ONNX Runtime 1.20 runs a 4-bit MatMul, but fails to save what it made of it."""
    reject(monkeypatch, "inspect")
    (check,) = run(encoder(tmp_path / "encoder.onnx"), devices=[CPU]).checks
    assert check.status == "skip" and "it went wrong" in check.reason


@pytest.mark.parametrize(("x", "expected"), [(0.3, "expected 0.5 "), (0.5, None)])
def test_codes_that_the_optimiser_rescales_are_not_taken_for_the_files(run, tmp_path, x, expected):
    """ONNX Runtime merges the two pairs, and so drops the coarse rounding. That is harmless on its grid."""
    text = """m (float[1] x) => (float[1] y) {
        codes = QuantizeLinear(x, coarse, zero)
        rounded = DequantizeLinear(codes, coarse, zero)
        again = QuantizeLinear(rounded, fine, zero)
        y = DequantizeLinear(again, fine, zero)
    }"""
    model = save_model(tmp_path / "m.onnx", text, coarse=np.float32(0.5), fine=np.float32(2**-6), zero=np.uint8(128))
    messages = [
        c.message for c in run(model, devices=[CPU], inputs=given(tmp_path, x=[x])).checks if c.status == "fail"
    ]
    assert expected in messages[0] if expected else not messages
