"""The command on other platforms: Windows Python under Wine when `.ci/windows` runs this, and else macOS's code path.

On a real Mac or Windows machine it runs the command as it is.
"""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from support import ROOT
from support.watching import Screen

from gpudiff.results.store import load

WINE = os.environ.get("GPUDIFF_TEST_WINE")
PYTHON = ["wine", WINE] if WINE else [sys.executable]
DEVICE = "wgpu:vulkan:llvmpipe" if sys.platform == "linux" else "wgpu"
ENVIRONMENT = dict(os.environ)
if WINE:
    ENVIRONMENT.pop("PYTHONPATH", None)  # it has the wheel
elif sys.platform == "linux":
    ENVIRONMENT["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).with_name("macos")), str(ROOT)])

KERNELS = """
import faulthandler, os, pathlib, subprocess, sys, time

def good(x):
    return -x

def wrong(x, n):
    return x if n == 2 else -x

def crashes(x, n):
    return faulthandler._read_null() if n == 2 else -x

calls = []
def hangs(x):
    calls.append(x)
    while len(calls) == 2:  # not at its first launch, which gets more time
        time.sleep(0.01)
    return -x

BEAT = "import sys, time\\nwhile True: print(file=open(sys.argv[1], 'a')); time.sleep(0.02)"
def beats(x, n):
    if n == 200:
        subprocess.Popen([sys.executable, "-c", BEAT, "child"])
        sys.argv = ["", "worker"]
        exec(BEAT)
    return -x
"""


@pytest.fixture
def start(tmp_path):
    """Starts Python in the test's folder."""
    started = []

    def start(*arguments):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        started.append(subprocess.Popen([*PYTHON, *map(str, arguments)], cwd=tmp_path, env=ENVIRONMENT, **streams))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


@pytest.fixture
def gpudiff(start):
    def gpudiff(*arguments, code=0):
        process = start("-m", "gpudiff", *arguments)
        output = process.communicate(timeout=300)[0].decode(errors="replace")
        assert process.returncode == code and "Traceback" not in output, output
        return output

    return gpudiff


@pytest.fixture
def case(write):
    def case(function, sizes="[1, 2, 3]", values="normal"):
        write("k.py", KERNELS)
        tensors = f"inputs: {{x: {{shape: [n], values: {values}}}}}\noutputs: {{y: {{}}}}"
        kernel = f"{{name: k, source: 'k.py:{function}'}}"
        return write("case.yaml", f"op: neg\nsweep: {{n: {sizes}}}\n{tensors}\nkernels: [{kernel}]").name

    return case


@pytest.fixture
def checks(tmp_path):
    return lambda: load(tmp_path / "reports/results.json").checks


def test_it_is_the_other_platform(start):
    taken = "from gpudiff.workers import arena; raise SystemExit(arena.sys.platform not in ('win32', 'darwin'))"
    assert start("-c", taken).wait(60) == 0


def test_help(gpudiff):
    assert "Usage" in gpudiff("--help")


def test_the_bundled_wgsl_cases(gpudiff, checks):
    gpudiff("run", "--device", DEVICE, "--effort", "quick", "--jobs", 2)
    statuses = Counter(check.status for check in checks())
    assert statuses["pass"] > 100 and statuses["fail"] > 10  # the failures are the known bugs


def test_large_tensors_cross_to_a_python_kernel(gpudiff, case, checks):
    gpudiff("run", case("good", "[1, 3000000, 9000000, 20000000]"))
    assert [check.status for check in checks()] == ["pass"] * 4


def test_a_crash(gpudiff, case, checks):
    gpudiff("run", case("crashes"), code=1)
    assert [check.reason for check in checks()] == [None, "crash", None]
    assert "process died" in checks()[1].message


def test_a_hang(gpudiff, case, checks):
    gpudiff("run", case("hangs", "[1]", "[normal, negative]"), "--timeout", 2, code=1)
    assert [check.reason for check in checks()] == [None, "timeout"]


def test_the_gate_and_the_report(gpudiff, case, tmp_path):
    gpudiff("run", case("good"))
    gpudiff("gate", "reports", "--baseline", "baseline.json", "--update")
    gpudiff("gate", "reports", "--baseline", "baseline.json")
    assert "--only" in gpudiff("run", case("wrong"), code=1)
    gpudiff("gate", "reports", "--baseline", "baseline.json", code=1)
    (page := tmp_path / "reports/report.html").unlink()
    gpudiff("report", "reports")
    assert "def wrong(x, n)" in page.read_text(encoding="utf-8")


def test_watching_and_repeating_failures(start, gpudiff, case, tmp_path):
    gpudiff("run", case("wrong"), code=1)
    assert "1 still failing" in gpudiff("run", "--failed", code=1)
    screen = Screen(start("-m", "gpudiff", "run", "case.yaml", "--watch"))
    assert "Kernels: 1 failed" in screen.verdict()
    (tmp_path / "k.py").write_text(KERNELS.replace("return x if", "return -x if"))
    assert "Kernels: 1 passed" in screen.verdict()


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("interrupt", [False, True], ids=["killed", "ctrl-c"])
def test_a_run_that_is_stopped_takes_its_workers_and_their_children_along(start, case, checks, tmp_path, interrupt):
    def beating():
        before = [file.stat().st_size for file in files]
        time.sleep(1)
        return before != [file.stat().st_size for file in files]

    files = [tmp_path / "worker", tmp_path / "child"]
    process = start("-m", "gpudiff", "run", case("beats", list(range(1, 201))), "--jobs", 1, "--timeout", 600)
    until(lambda: all(file.exists() for file in files) and beating())
    if interrupt:
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert 0 < len(checks()) < 200
    else:
        process.kill()
    until(lambda: not beating())
