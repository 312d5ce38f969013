import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import onnx
import pytest
from support.graphs import parsed
from support.synthetic import invoke
from support.wheels import LAYER_NORM, OLD, own_index, wheel

import gpudiff
from gpudiff.backends import releases
from gpudiff.backends.releases import install_all
from gpudiff.errors import UserError
from gpudiff.results.merge import merge
from gpudiff.results.summary import replay_command

WITH, DEVICE = f"onnxruntime=={OLD}", f"onnxruntime-{OLD}:cpu"


@pytest.fixture
def index(tmp_path, monkeypatch):
    for name, value in own_index(tmp_path).items():
        monkeypatch.setenv(name, value)
    for version in ("0.1.0", "0.2.0"):
        wheel(tmp_path, version)
    return tmp_path


def test_a_release_is_installed_once_however_it_is_spelt(index):
    (release,) = install_all(["onnxruntime<0.2", " OnnxRuntime == 0.1 ", "onnxruntime==0.1.0"])
    assert (release.requirement, release.prefix) == ("onnxruntime==0.1.0", "onnxruntime-0.1.0")
    for file in index.glob("*.whl"):
        file.unlink()
    assert install_all(["onnxruntime==0.1"]) == [release]


def test_two_runs_at_once_get_one_whole_folder(index):
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(install_all, [["onnxruntime==0.2.0"]] * 2)
    assert first == second
    assert [folder.name for folder in first[0].folder.parent.iterdir() if folder.is_dir()] == ["0.2.0"]


def test_an_interrupted_or_damaged_install_is_never_used(index, monkeypatch):
    pip = releases._pip

    def interrupted(*arguments):
        pip(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(releases, "_pip", interrupted)
        install_all(["onnxruntime==0.1.0"])
    (root,) = index.glob("cache/releases/*/onnxruntime")
    assert not list(root.rglob("*.py"))
    (root / "partial-killed").mkdir()
    (root / "0.1.0" / "onnxruntime").mkdir(parents=True)
    (release,) = install_all(["onnxruntime==0.1.0"])
    assert not (root / "partial-killed").exists()
    shutil.rmtree(release.folder / "onnxruntime")
    assert (install_all(["onnxruntime==0.1.0"])[0].folder / "onnxruntime" / "__init__.py").is_file()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("onnxruntime==9", r"cannot install onnxruntime==9: .*0\.1\.0, 0\.2\.0"),
        ("onnxruntime=1.25", "is not a requirement"),
        ("--target=elsewhere", "is not a requirement"),
        ("onnxruntime @ file:///own.whl", "has a URL"),
        ("onnxrunitme==1.25", "did you mean 'onnxruntime'"),
    ],
)
def test_a_wrong_requirement_is_named(index, text, message):
    with pytest.raises(UserError, match=message):
        install_all([text])


def test_a_release_with_no_device_is_never_a_pass(index, write, cli):
    done = cli("run", write("norm.yaml", LAYER_NORM), "--device", "cpu", "--with", "onnxruntime==0.1.0")
    assert (done.code, done.output) == (2, "error: onnxruntime==0.1.0 has no device: a made-up release\n")


def test_an_old_release_runs_cases_and_models_beside_the_installed_one(write, tmp_path):
    onnx.save(parsed("g (float[2, 8] x) => (float[2, 8] y) { y = Tanh(x) }"), model := tmp_path / "model.onnx")
    run = gpudiff.run([write("norm.yaml", LAYER_NORM), model], devices="cpu", keyword="/onnxruntime", releases=WITH)
    drivers = {device.id: device.driver for device in run.results.devices}
    assert drivers[DEVICE] == f"ONNX Runtime {OLD}" != drivers["onnxruntime:cpu"]
    assert {(failure.case, failure.device) for failure in run.failures} == {("norm", DEVICE)}
    assert {check.device for check in run.results.checks if check.op == "Tanh" and check.status == "pass"} == {*drivers}
    merged = merge([run.results, run.results])
    assert len(merged.checks) == len(run.results.checks)
    assert replay_command(merged, run.failures[0]).endswith(f"--with {WITH}")


def test_the_gate_and_repro_know_a_release_apart(write, cli, tmp_path):
    case, baseline = write("norm.yaml", LAYER_NORM), tmp_path / "baseline.json"
    done = cli("run", case, "--device", "cpu", "--with", WITH)
    assert done.code == 1
    assert invoke("gate", tmp_path / "reports", "--baseline", baseline, "--update").exit_code == 0
    alone = cli("run", case, "--device", "cpu", "--baseline", baseline, "--out", "alone")
    assert alone.code == 0 and "left out 1 of the baseline's 2" in alone.output
    refused = cli("run", case, "--device", "onnxruntime:cpu", "--with", WITH, "--out", "refused")
    assert refused.code == 2 and f"whose devices are {DEVICE}" in refused.output

    failure = next(check for check in done.results.checks if check.status == "fail")
    exported = cli("repro", case, "--only", failure.id, "--with", WITH)
    assert exported.code == 0 and f"{WITH}, in place of the installed release" in exported.output
    assert f"pip install numpy {WITH}" in (tmp_path / "repro" / "README.md").read_text()
    assert subprocess.run([sys.executable, tmp_path / "repro" / "repro.py"], capture_output=True).returncode == 0


def test_pytest_takes_releases(write, tmp_path):
    command = [sys.executable, "-m", "pytest", "--gpudiff", write("norm.yaml", LAYER_NORM), "--gpudiff-device=cpu"]
    done = subprocess.run([*command, f"--gpudiff-with={WITH}"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and f"--with {WITH}" in done.stdout
