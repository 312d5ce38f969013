"""`gpudiff run --watch`. Each edit turns the verdict, so a stale source, program or module would show."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from support import LAVAPIPE, POCL
from support.kernel_cases import identity_case, wgsl
from support.models import CPU, save_model
from support.watching import Screen

from gpudiff.results.store import load

PASSED, FAILED = "Kernels: 1 passed", "Kernels: 1 failed"
PYTHON_CASE = """
op: op.py:f
sweep: {n: [3, 8]}
inputs: {x: {shape: [n], values: normal}}
outputs: {y: {}}
kernels: [{name: k, source: 'k.py:k'}]
"""


@pytest.fixture
def watch(tmp_path):
    started = []

    def watch(*arguments):
        (scratch := tmp_path / ".tmp").mkdir()
        command = [sys.executable, "-m", "gpudiff", "run", "--watch", "--jobs", "1", *arguments]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        started.append(subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}, **streams))
        return Screen(started[-1])

    yield watch
    for process in started:
        process.kill()
        process.wait()


def disguised(path, old, new):
    """Edits a file, and leaves its size and time as they were."""
    before = path.stat()
    with path.open("r+") as file:
        text = file.read().replace(old, new)
        file.seek(0)
        file.write(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def await_file(path):
    deadline = time.monotonic() + 300
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)
    path.unlink()


def test_a_kernel_and_its_header_through_each_way_of_saving(watch, write, tmp_path):
    header = write("elsewhere/sign.h", "#define SIGN -1.0\n")
    kernel = write("k.wgsl", wgsl("y[id.x] = SIGN * x[id.x];", top='#include "sign.h"'))
    case = write("case.yaml", identity_case("k.wgsl", "include: elsewhere", sizes="[8, 16]"))
    screen = watch("case.yaml", "--device", LAVAPIPE)
    assert FAILED in screen.verdict()

    disguised(header, "-1.0", "+1.0")  # WGSL has no unary plus
    assert "compile" in screen.verdict()
    write("elsewhere/.sign.h.tmp", "#define SIGN 1.0\n").replace(header)
    text = screen.verdict()
    assert "sign.h changed" in text and text.index("pass case / k on") < text.index(PASSED)
    assert len(load(tmp_path / "reports/results.json").checks) == 2

    source = kernel.read_text()
    kernel.replace(tmp_path / "k.wgsl~")
    assert "cannot read k.wgsl" in screen.verdict()
    assert (tmp_path / "reports/unfinished").exists()
    kernel.write_text(source.replace("sign.h", "new.h"))
    assert "cannot find new.h" in screen.verdict()
    write("new.h", "#define SIGN select(1.0, 2.0, id.x > 8)\n")
    assert "1 of 2 checks fails" in screen.verdict()

    keys = case.read_text()
    case.write_text(keys + "  ]")
    assert "error: case.yaml:" in screen.verdict()
    case.write_text(keys.replace("[8, 16]", "[8]"))
    assert PASSED in screen.verdict()


def test_what_failed_runs_first_also_from_an_earlier_command(watch, write, cli, tmp_path):
    body = "kernel void k(global const float *x, global float *y, int n) { int i = get_global_id(0); if (i < n) BODY; }"
    target = write("real/k.cl", body.replace("BODY", "y[i] = n > 20 ? 1 + x[i] : x[i]"))
    (tmp_path / "k.cl").symlink_to(target)
    write("case.yaml", identity_case("k.cl", sizes="{min: 1, max: 40}"))
    assert cli("run", "case.yaml", "--device", POCL).code == 1
    screen = watch("case.yaml", "--device", POCL)
    assert f"FAIL case / k on {POCL} at n=21," in screen.verdict().splitlines()[1]
    disguised(target, "1 + x", "0 + x")
    text = screen.verdict()
    assert f"pass case / k on {POCL} at n=21," in text.splitlines()[1] and PASSED in text


def test_python_modules_and_data_are_never_stale(watch, write, tmp_path):
    write("op.py", "from scale import SCALE\ndef f(x): return SCALE * x")
    scale, sign = write("scale.py", "SCALE = +1"), write("package/sign.py", "SIGN = +1")
    table = write("data/factor.txt", "+1")
    write("k.py", "def k(x):\n  from package.sign import SIGN\n  return SIGN * int(open('data/factor.txt').read()) * x")
    write("case.yaml", PYTHON_CASE)
    screen = watch()
    assert PASSED in screen.verdict()
    for file, verdict in ((scale, FAILED), (sign, PASSED), (table, FAILED)):
        disguised(file, "+1", "-1")
        assert verdict in screen.verdict()
    scale.write_text("SCALE = (")
    assert "SyntaxError" in screen.verdict()
    scale.write_text("SCALE = 1")
    assert PASSED in screen.verdict()
    write("other.yaml", PYTHON_CASE)
    assert "Kernels: 2 passed" in screen.verdict()


def test_it_outlives_crashes_and_hangs_and_ctrl_c_leaves_nothing(watch, write, tmp_path):
    right, crash = "def f(x): return x\nk = f", "import os\ndef f(x): os.abort()\nk = f"
    hang = "def f(x):\n  open('hanging', 'w')\n  while True: pass\nk = f"
    op, kernel = write("op.py", right), write("k.py", crash)
    write("case.yaml", PYTHON_CASE)
    screen = watch("case.yaml", "--timeout", "600")
    assert "(crash)" in screen.verdict()
    for file in (kernel, op):
        file.write_text(hang)
        await_file(tmp_path / "hanging")
        file.write_text(right)
        assert PASSED in screen.verdict()
    op.write_text(crash)
    assert "the run's process died" in screen.verdict()
    op.write_text(hang)
    await_file(tmp_path / "hanging")
    family = psutil.Process(screen.process.pid).children(recursive=True)
    screen.process.send_signal(signal.SIGINT)
    assert screen.process.wait(60) == 130
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(family, 5)[1])
    assert not list((tmp_path / ".tmp").iterdir())


def test_a_model_and_its_inputs(watch, tmp_path):
    def save(node):
        save_model(tmp_path / "m.onnx", f"m (float[n] x) => (float[n] y) {{ y = {node}(x) }}")

    def checks():
        screen.verdict()
        return {(c.op, c.point["n"]) for c in load(tmp_path / "reports/results.json").checks if c.node == "y"}

    save("Abs")
    np.savez(tmp_path / "inputs.npz", x=np.ones(3, np.float32))
    screen = watch("m.onnx", "--inputs", "inputs.npz", "--device", CPU)
    assert checks() == {("Abs", 3)}
    save("Neg")
    assert checks() == {("Neg", 3)}
    np.savez(tmp_path / "inputs.npz", x=np.ones(5, np.float32))
    assert checks() == {("Neg", 5)}


def test_a_library_is_loaded_beforehand_unless_a_module_sets_the_environment(watch, write):
    code = "import os, sys\nSIGN = -1 if 'onnx' in sys.modules else 1\nimport onnx\ndef k(x): return SIGN * x\n"
    write("op.py", "def f(x): return x")
    kernel = write("k.py", code)
    write("case.yaml", PYTHON_CASE)
    screen = watch()
    assert PASSED in screen.verdict()
    for more, verdict in (("# saved", FAILED), ("os.environ['FLAG'] = '1'", PASSED)):
        kernel.write_text(code + more)
        assert verdict in screen.verdict()


def test_a_file_that_another_program_builds_in_each_run_does_not_restart_it(watch, write):
    build = "import os, time\nos.system('echo 1 > built.so')\ntime.sleep(0.3)\nSIGN = int(open('built.so').read())\n"
    write("op.py", "def f(x): return x")
    write("case.yaml", PYTHON_CASE.replace("k.py", "later/k.py"))
    screen = watch()
    assert "cannot read later/k.py" in screen.verdict()
    for sign, verdict in (("+", PASSED), ("-", FAILED)):
        write("later/k.py", f"{build}def k(x): return {sign}SIGN * x")
        text = screen.until("Waiting|built.so changed")
        assert verdict in text
