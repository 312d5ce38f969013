"""The plugin in a real pytest process, on a real driver."""

import re
import subprocess
import sys

import pytest

SOURCE = """kernel void add(global const float *a, global const float *b, global float *y, int n) {
  int i = get_global_id(0);
  if (i < n) y[i] = a[i] + b[i] + OFF;
}"""
CASE = """op: add
sweep: {n: [5, 70]}
inputs: {a: {shape: [n], values: normal}, b: {shape: [n], values: normal}}
outputs: {y: {}}
kernels:
  - &good {name: good, source: add.cl, defines: {OFF: 0}, groups: [2], group_size: [64]}
  - {<<: *good, name: good-no-more, defines: {OFF: 1}}
  - {<<: *good, name: caught, defines: {OFF: 1}, expect: fail}
  - {<<: *good, name: missed, expect: fail}
  - {<<: *good, name: nowhere, where: device.max_group_size < 0}
"""
OUTCOMES = {"good": "PASSED", "good-no-more": "FAILED", "caught": "XFAIL", "missed": "FAILED", "nowhere": "SKIPPED"}


@pytest.fixture
def project(tmp_path):
    (tmp_path / "add.cl").write_text(SOURCE)
    (tmp_path / "add.yaml").write_text(CASE)
    (tmp_path / "compose.yml").write_text("services: {}\n")
    (tmp_path / "pytest.ini").write_text("[pytest]\n")
    return tmp_path


def run_pytest(project, *arguments):
    command = [sys.executable, "-m", "pytest", "-v", "--strict-markers", "--gpudiff-device=opencl:pocl", *arguments]
    return subprocess.run(command, cwd=project, capture_output=True, text=True)


def test_each_kernel_is_a_test(project):
    done = run_pytest(project, "--gpudiff")
    assert dict(re.findall(r"(?m)^add\.yaml::(\S+) ([A-Z]+)", done.stdout)) == OUTCOMES
    assert "replay: gpudiff run add.yaml --only" in done.stdout
    assert "add/nowhere: Skipped 1 check on opencl:pocl" in done.stdout.partition("what was not judged")[2]
    assert done.returncode == 1


def test_a_failure_is_shrunk_and_reads_as_on_the_command_line(project, cli):
    def entries(pattern, text):
        return re.findall(pattern.replace("LABEL", "(smallest|worst|passes|replay)"), text)

    (project / "add.yaml").write_text(
        CASE.replace("[5, 70]", "{min: 1, max: 128}").replace("OFF: 1}}", "OFF: (n>110)}}")
    )
    shown = entries(r"(?m)^LABEL: (.*)", run_pytest(project, "--gpudiff", "-k", "more", "-rN").stdout)
    assert shown == entries(r"(?m)^  LABEL +(.*)", cli("run", "-k", "more", "--device", "opencl:pocl").output)
    assert "/n=111/" in dict(shown)["replay"]


def test_ini_key_with_k_and_xdist(project):
    (project / "pytest.ini").write_text("[pytest]\ngpudiff = true\n")
    done = run_pytest(project, "-n", "2", "-k", "add and (good or caught) and not more")
    assert "1 passed, 1 xfailed" in done.stdout
    assert done.returncode == 0


def test_nothing_checked_is_no_pass(project):
    done = run_pytest(project, "--gpudiff", "add.yaml::nowhere")
    assert "nothing was checked" in done.stdout
    assert done.returncode == 1


def test_unless_asked_it_collects_and_imports_nothing(project):
    (project / "test_it.py").write_text("import sys\ndef test(): assert 'gpudiff.engine' not in sys.modules\n")
    done = run_pytest(project)
    assert "collected 1 item" in done.stdout
    assert done.returncode == 0


def test_a_bad_case_is_a_collection_error_with_its_line(project):
    (project / "add.yaml").write_text(CASE.replace("op: add", "opp: add"))
    done = run_pytest(project, "--gpudiff")
    assert "add.yaml:1: " in done.stdout
    assert "UserError" not in done.stdout
    assert done.returncode == 2
