"""`gpudiff run --failed`."""

import numpy as np
import pytest
from support.models import WEBGPU, normal, save_model

from gpudiff.results.store import load

CASE = """
op: neg
sweep: {n: {min: 1, max: 300}}
inputs: {x: {shape: [n], values: normal}}
outputs: {y: {}}
kernels:
  - {name: right, source: 'k.py:right'}
  - {name: a, source: 'k.py:wrong'}
  - {name: b, source: 'k.py:wrong'}
  - {name: marked, source: 'k.py:marked', expect: fail}
"""


@pytest.fixture
def wrong_if(write):
    def wrong_if(condition, result="x"):
        others = "import os\ndef right(x): return -x\ndef marked(x): return x\n"
        write("k.py", f"{others}def wrong(x, n): return {result} if {condition} else -x")

    return wrong_if


@pytest.fixture
def first(cli, write, wrong_if):
    """A whole run, in which a and b fail."""
    write("case.yaml", CASE)
    wrong_if("n > 110")
    return cli("run", "case.yaml", "--seed", 5, "--effort", "quick")


def repeated(done, out="reports"):
    return load(done.folder / out / "replay" / "results.json")


def test_it_repeats_the_same_failures_until_a_whole_run_and_never_stands_for_one(cli, first, wrong_if):
    whole = first.results
    failures = {check.id: check.worst for check in whole.checks if check.status == "fail" and check.kernel != "marked"}
    shrunk = {d.smallest.id: d.smallest.worst for d in whole.diagnoses if d.kernel != "marked"}
    assert shrunk.keys() - failures.keys()
    assert cli("run", "--failed").code == 1
    assert {check.id: check.worst for check in repeated(first).checks} == failures | shrunk

    wrong_if("n > 111")
    done = cli("run", "case.yaml", "--seed", 5, "--failed", "-k", "case/a")
    assert done.code == 1 and "1 now passing" in done.output
    assert {check.kernel for check in repeated(first).checks} == {"a"}
    wrong_if("n < 50")
    done = cli("run", "--failed")
    assert done.code == 0 and f"{len(failures | shrunk)} now passing" in done.output and "part of a run" in done.output

    assert first.results == whole
    assert cli("gate", "reports", "--baseline", "known.json", "--update").code == 0
    for more in ([], ["--update"]):
        done = cli("gate", "reports/replay", "--baseline", "known.json", *more)
        assert done.code == 2 and "--failed" in done.output


def test_what_it_cannot_repeat_is_no_pass(cli, first, write, wrong_if):
    for arguments, code, words in [
        (["--out", "elsewhere"], 2, "no earlier run in elsewhere"),
        (["--seed", 0], 2, "another --seed"),
        (["--dim", "n=3"], 2, "another --dim"),
        (["--with", "numpy==2"], 2, "not a runtime's package"),
        (["--baseline", "known.json"], 2, "cannot go with"),
        (["--effort", "fast"], 2, "not one of"),
        (["--device", "cuda"], 3, "select none"),
    ]:
        done = cli("run", "--failed", *arguments)
        assert (done.code, words in done.output) == (code, True), done.output
    assert not (first.folder / "reports/unfinished").exists() and not (first.folder / "elsewhere").exists()

    wrong_if("False")
    write("case.yaml", CASE.replace("name: b", "name: renamed"))
    done = cli("run", "--failed")
    assert done.code == 3 and "Not run again: case/b on python:local" in done.output
    assert cli("run", "--effort", "quick").code == 0
    done = cli("run", "--failed")
    assert done.code == 3 and "nothing failed in the last run" in done.output


def test_a_kernel_runs_whole_where_its_failures_have_left_the_sweep(cli, first, write, wrong_if):
    write("case.yaml", CASE.replace("max: 300", "max: 100"))
    wrong_if("n == 1")
    done = cli("run", "--failed")
    assert done.code == 1 and "no longer among the checks" in done.output


def test_a_crash_that_needs_earlier_launches_is_repeated(cli, write):
    write("case.yaml", CASE.partition("  - {name: a")[0].replace("{min: 1, max: 300}", "[1, 2, 3]"))
    write("k.py", "import os\nseen = []\ndef right(x):\n  seen.append(x)\n  return -x if len(seen) < 3 else os.abort()")
    assert cli("run").code == cli("run", "--failed").code == 1


@pytest.mark.parametrize("given", [False, True])
def test_a_model_runs_at_the_failing_point(cli, tmp_path, given):
    text = "m (float[batch, 768] x) => (float[batch, 768] y) { z = Add(x, shift)\n y = LayerNormalization(z, gain) }"
    save_model(tmp_path / "norm.onnx", text, shift=np.float32(3000), gain=normal(768))
    np.savez(tmp_path / "in.npz", x=normal(7, 768))
    (tmp_path / "case.yaml").write_text("model: norm.onnx\nruntimes: onnxruntime\n")
    done = cli("run", "case.yaml", "--device", WEBGPU, *(["--inputs", "in.npz"] if given else ["--dim", "batch=7"]))
    again = cli("run", "--failed")
    assert done.code == again.code == 1, done.output
    assert [(c.id, c.status) for c in repeated(done).checks] == [(c.id, c.status) for c in done.results.checks]
