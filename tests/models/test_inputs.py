"""What a model is run on, and what is said of files that will not do."""

import os
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest
from support import ROOT
from support.models import CPU, encoder, normal, save_model

from gpudiff.errors import UserError
from gpudiff.models.inputs import draw
from gpudiff.models.load import staged

CACHED = """m (int64[batch, sequence] input_ids, int64[batch, total_sequence] attention_mask,
    int64[batch, sequence] position_ids, float[batch, 2, past_sequence, 4] past) => (float[batch, sequence, 8] y) {
    y = Gather(table, input_ids)
}"""
CASE = "model: encoder.onnx\nsweep: {batch: [1, 3], sequence: {min: 1, max: 40}}\nruntimes: onnxruntime\n"


@pytest.fixture
def model(tmp_path):
    return encoder(tmp_path / "encoder.onnx")


def test_drawn_inputs_are_sensible(tmp_path):
    file = staged(save_model(tmp_path / "m.onnx", CACHED, table=normal(11, 8)), tmp_path)
    inputs = draw(file, {"batch": 3, "sequence": 200, "past_sequence": 5}, 0, {})
    assert set(inputs["input_ids"].flat) == set(range(11))
    assert inputs["attention_mask"].shape == (3, 205)
    assert inputs["position_ids"][2].tolist() == list(range(5, 205))


def test_a_model_with_a_cache_gets_a_prompt_and_a_step(run, tmp_path):
    results = run(save_model(tmp_path / "m.onnx", CACHED, table=normal(11, 8)), devices=[CPU])
    assert {(c.point["sequence"], c.point["past_sequence"]) for c in results.checks} == {(37, 0), (1, 37)}


def test_a_case_sweeps_the_axes_in_shards_and_passes_the_gate(cli, write, model):
    write("case.yaml", CASE)
    whole = cli("run", "case.yaml", "--device", CPU).results.checks
    assert {(c.point["batch"], c.point["sequence"]) for c in whole} >= {(1, 1), (3, 1), (1, 40), (3, 40)}
    assert cli("gate", "reports", "--baseline", "baseline.json", "--update").code == 0
    for shard in (1, 2):
        assert cli("run", "case.yaml", "--device", CPU, "--shard", f"{shard}/2", "--out", f"shards/{shard}").code == 0
    assert cli("gate", "shards", "--baseline", "baseline.json").code == 0
    write("case.yaml", CASE.replace("[1, 3]", "[1]"))
    assert cli("run", "case.yaml", "--device", CPU, "--baseline", "baseline.json").code == 1


@pytest.mark.parametrize("command", ["run", "validate"])
@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("where: sequence > 40", "no point of the sweep meets `where: sequence > 40`, so 'other' can never be checked"),
        ("where: seqence > 4", "there is no entry 'seqence'"),
        ("precision: {intermediates: f99}", "there is no entry 'f99'"),
        ("precision: {operands: i8}", "'operands' cannot be i8"),
    ],
)
def test_a_mistake_in_one_runtime_is_an_error(cli, write, model, command, key, message):
    write("case.yaml", CASE.replace("onnxruntime", f"[onnxruntime, {{name: other, runtime: onnxruntime, {key}}}]"))
    done = cli(command, "case.yaml")
    assert done.code == 2 and "case.yaml:3: " in done.output and message in done.output


def test_the_command_may_leave_a_runtime_out(run, write, model):
    runtimes = "[onnxruntime, {name: long, runtime: onnxruntime, where: sequence > 30}]"
    case = write("case.yaml", CASE.replace("onnxruntime", runtimes))
    results = run(case, devices=[CPU], dims={"sequence": 5})
    assert {check.kernel for check in results.checks} == {"onnxruntime"}
    assert run(case, devices=[CPU], again=results.checks[:1]).checks[0] == results.checks[0]


def test_a_listed_size_that_where_drops_is_named(run, write, model):
    results = run(write("case.yaml", CASE + "where: batch < 3"), devices=[CPU], effort="quick")
    assert results.cases[0].left_out == ["batch=3"]


def test_a_condition_on_the_device_gives_a_skip(run, write, model):
    results = run(write("case.yaml", CASE + "where: batch == 1 or device.id == 'other'"), devices=[CPU], effort="quick")
    reason = "the device does not meet `batch == 1 or device.id == 'other'`"
    assert {(c.point["batch"], c.status, c.reason) for c in results.checks} == {(1, "pass", None), (3, "skip", reason)}


def test_pytest_runs_a_model(model):
    command = [sys.executable, "-m", "pytest", "--gpudiff", f"--gpudiff-device={CPU}", model.name]
    done = subprocess.run(command, cwd=model.parent, capture_output=True, text=True)
    assert "1 passed" in done.stdout and done.returncode == 0


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"input_ids": np.ones(5, int)}, r"'input_ids' has the shape \[5\], but the model takes \[batch, sequence\]"),
        ({"input_id": np.ones((1, 5), int)}, "did you mean 'input_ids'"),
        ({"input_ids": np.full((1, 5), 0.5)}, "do not fit the model's int64"),
        ({"input_ids": np.full((1, 5), 99)}, "no device can run the model on input_ids"),
    ],
)
def test_inputs_that_do_not_fit(run, model, tmp_path, arrays, message):
    np.savez(tmp_path / "inputs.npz", **arrays)
    with pytest.raises(UserError, match=message):
        run(model, devices=[CPU], inputs=tmp_path / "inputs.npz")


def test_a_negative_size(run, model):
    with pytest.raises(UserError, match="the size of 'batch' must be a whole number, not -1"):
        run(model, devices=[CPU], dims={"batch": -1})


def test_validate_says_what_a_model_needs(cli, write, model):
    write("sitecustomize.py", "import sys; sys.modules['onnx'] = None")
    done = cli("validate", model, env={"PYTHONPATH": os.pathsep.join([str(model.parent), str(ROOT)])})
    assert done.code == 2 and "pip install onnx" in done.output


def test_a_name_that_we_give_a_node_is_not_anothers(model, tmp_path):
    proto = onnx.load(model)
    proto.graph.node[0].name, proto.graph.node[1].name = "MatMul_1", ""
    onnx.save(proto, model)
    assert len({node.name for node in staged(model, tmp_path).nodes}) == len(proto.graph.node)


def test_a_node_replays_whatever_its_runtime_is_called(run, write, model):
    case = write("case.yaml", "model: encoder.onnx\nruntimes: [{name: ort/a@1, runtime: onnxruntime}]")
    check = run(case, devices=[CPU]).checks[0]
    assert run(case, devices=[CPU], only=check.id).checks == [check]


def test_an_axis_that_the_model_lacks(cli, model):
    done = cli("run", model, "--dim", "seqence=3")
    assert done.code == 2 and "did you mean 'sequence'" in done.output


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "damaged, cut short"),
        (lambda data: b"", "holds no graph"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"),
    ],
)
def test_a_damaged_file(cli, model, damage, message):
    model.write_bytes(damage(model.read_bytes()))
    done = cli("run", model)
    assert done.code == 2 and message in done.output


@pytest.fixture
def external(model):
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="weights", size_threshold=64)
    return model


def test_external_data(run, external, tmp_path):
    assert {check.status for check in run(external, devices=[CPU]).checks} == {"pass"}
    (tmp_path / "weights").write_bytes(b"short")
    with pytest.raises(UserError, match="'weights' is cut short"):
        staged(external, tmp_path)
    (tmp_path / "weights").unlink()
    with pytest.raises(UserError, match="cannot read the weights file 'weights'"):
        staged(external, tmp_path)


@pytest.mark.parametrize("way", ["path", "link"])
def test_external_data_must_lie_in_the_models_folder(external, tmp_path, way):
    proto, inner = onnx.load(external, load_external_data=False), tmp_path / "inner"
    inner.mkdir()
    if way == "link":
        (inner / "weights").symlink_to(tmp_path / "weights")
    for entry in (entry for tensor in proto.graph.initializer for entry in tensor.external_data):
        entry.value = "../weights" if way == "path" and entry.key == "location" else entry.value
    (inner / "m.onnx").write_bytes(proto.SerializeToString())
    with pytest.raises(UserError, match="outside the model's folder"):
        staged(inner / "m.onnx", tmp_path)


@pytest.mark.parametrize(
    ("members", "message"),
    [({}, "it holds no array"), ({"archive/data.pkl": b"."}, "it holds other files"), ({"x.npy": None}, "allocate")],
)
def test_a_zip_file_that_holds_no_inputs(run, model, tmp_path, members, message):
    with zipfile.ZipFile(tmp_path / "in.npz", "w") as archive:
        for name, data in members.items():
            with archive.open(name, "w") as file:
                header = {"descr": "<f4", "fortran_order": False, "shape": (10**15,)}
                file.write(data) if data else np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(UserError, match=f"in.npz: .*{message}"):
        run(model, devices=[CPU], inputs=tmp_path / "in.npz")


def test_a_size_over_the_limit_is_refused_before_anything_is_drawn(run, model):
    with pytest.raises(UserError, match="over the limit of 4 GiB"):
        run(model, devices=[CPU], dims={"batch": 999_999_999})


def test_inputs_that_were_not_given_are_named(cli, tmp_path):
    save_model(tmp_path / "m.onnx", "m (float[2] a, float[2] b) => (float[2] y) { y = Add(a, b) }")
    np.savez(tmp_path / "in.npz", a=normal(2))
    assert "lack b, so those were drawn" in cli("run", "m.onnx", "--inputs", "in.npz", "--device", CPU).output


def test_mutate_says_that_it_leaves_a_model_out(cli, model):
    assert "Not mutated, as it has no source to compile: encoder/onnxruntime" in cli("mutate", model).output


def test_a_nan_fails_only_if_every_input_was_given(run, tmp_path):
    text = "m (float[64] a, float[64] b) => (float[64] y) { s = Add(a, b)\n y = Sqrt(s) }"
    model, zeros = save_model(tmp_path / "m.onnx", text), np.zeros(64, np.float32)
    for arrays, status in [({"a": zeros}, "weak"), ({"a": zeros, "b": zeros - 1}, "fail")]:
        np.savez(tmp_path / "in.npz", **arrays)
        checks = run(model, devices=[CPU], inputs=tmp_path / "in.npz").checks
        assert [check.status for check in checks if check.op == "Sqrt"] == [status]


def test_a_run_on_empty_tensors_is_no_pass(run, tmp_path):
    model = save_model(tmp_path / "m.onnx", "m (float[n] x) => (float[n] y) { y = Tanh(x) }")
    assert [check.status for check in run(model, devices=[CPU], dims={"n": 0}).checks] == ["weak", "skip"]
