"""Times the interfaces other than `gpudiff run`, on small and large inputs: `python benchmarks/interfaces.py`."""

import json
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from speed.workloads import case, softmax

import gpudiff

ROOT = Path(__file__).parent.parent


def fastest(function, repeats=3):
    function()  # warms the caches
    return min(timeit.repeat(function, number=1, repeat=repeats))


def command(folder, *arguments):
    done = subprocess.run([sys.executable, "-m", "gpudiff", *map(str, arguments)], cwd=folder, capture_output=True)
    assert done.returncode in (0, 1), done.stderr


def commands(folder):
    def row(label, *arguments, repeats=3):
        print(f"{label:40} {fastest(lambda: command(folder, *arguments), repeats):6.2f} s", flush=True)

    row("--help", "--help")
    for name in ("softmax-1", "softmax-20000"):
        (folder / "case.yaml").write_text(json.dumps(case(name)))
        command(folder, "run", "case.yaml", "--device", "opencl:pocl")
        command(folder, "gate", "reports", "--baseline", f"{name}.json", "--update")
        row(f"gate, {name}", "gate", "reports", "--baseline", f"{name}.json")
        row(f"report, {name}", "report", "reports")
    example = ROOT / "tests/examples"
    row("mutate, 5 mutants", "mutate", example / "softmax.yaml", "--device", "opencl:pocl", "--limit", 5, repeats=1)
    row("mutate, 40 mutants", "mutate", example / "softmax.yaml", "--device", "opencl:pocl", "--limit", 40, repeats=1)
    for device in ("onnxruntime:cpu", "onnxruntime:webgpu", "ggml:cpu", "ggml:vulkan", "openvino:cpu"):
        row(f"45 checks on {device}", "run", example / "layer_norm_runtimes.yaml", "--device", device, repeats=1)
    large = {**case("softmax-16M"), "kernels": [], "runtimes": ["onnxruntime", "ggml", "openvino"]}
    (folder / "case.yaml").write_text(json.dumps(large))
    for device in ("onnxruntime:cpu", "ggml:cpu", "openvino:cpu"):
        row(f"16M elements on {device}", "run", "case.yaml", "--device", device, repeats=1)


def api(shape):
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    y = softmax(x)
    ours = fastest(lambda: gpudiff.assert_close(y, "softmax", x), 9)
    plain = fastest(lambda: np.testing.assert_allclose(y, softmax(x.astype(np.float64)), rtol=1e-4), 9)
    print(f"assert_close {shape}: {ours * 1e3:.2f} ms; float64 and assert_allclose: {plain * 1e3:.2f} ms")


with tempfile.TemporaryDirectory() as scratch:
    commands(Path(scratch))
api((4, 256))
api((4096, 4096))
