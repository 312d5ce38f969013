"""Times each interface on a small and a large input: `python benchmarks/interfaces.py [GROUP...]`.

Each figure is the best of several calls, so the caches are warm. `suite` takes minutes, and runs only if it is named.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import click
import numpy as np
from speed.workloads import SOFTMAX, case, softmax

import gpudiff

ROOT = Path(__file__).absolute().parent.parent
EXAMPLES = ROOT / "tests/examples"
POCL = ("--device", "opencl:pocl")
SWEEPS = ("add", "conv", "gather", "gelu", "layer_norm", "matmul", "reduce_sum", "softmax")
REPEAT_SECONDS = 1.5  # a call is repeated for this long, and at least once


def seconds(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def row(label, function, peer=None):
    def best(function):
        times = [seconds(function)]
        while len(times) < 2 or sum(times) < REPEAT_SECONDS:
            times.append(seconds(function))
        return f"{min(times) * 1e3:10,.2f} ms"

    print(f"{label:50} {best(function)}", f"  float64 and assert_allclose: {best(peer)}" if peer else "", flush=True)


def python(*arguments, code=0, **environment):
    """Runs a module. Another exit code than `code` means that it did not do the work that is timed."""
    command = [sys.executable, "-m", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode not in np.atleast_1d(code):
        sys.exit(f"{' '.join(command)} gave {done.returncode}:\n{done.stdout}{done.stderr}")


def command(label, *arguments, code=0):
    row(label, partial(python, "gpudiff", *arguments, code=code))


def written(name, contents):
    Path(name).write_text(json.dumps(contents))
    return name


def run():
    command("--help", "--help")
    for name in ("softmax-1", "softmax-2000"):
        path = written(f"{name}.yaml", case(name))
        command(f"run, {name}", "run", path, *POCL)
        row(f"pytest --gpudiff, {name}", partial(python, "pytest", "--gpudiff", path, "--gpudiff-device", POCL[1]))
    command("run, with a failure to shrink", "run", EXAMPLES / "softmax.yaml", *POCL)


def gate_and_report():
    for name in ("softmax-1", "softmax-20000"):
        python("gpudiff", "run", written("case.yaml", case(name)), *POCL)
        python("gpudiff", "gate", "reports", "--baseline", f"{name}.json", "--update")
        command(f"gate, {name}", "gate", "reports", "--baseline", f"{name}.json")
        command(f"report, {name}", "report", "reports")


def validate():
    command("validate, one case", "validate", EXAMPLES / "softmax.yaml")
    command("validate, the corpus", "validate", ROOT / "cases/corpus")


def new():
    def scaffold():
        for path in Path().glob("*.yaml"):
            path.unlink()
        python("gpudiff", "new", "kernels.cl", "--op", "softmax", "--entry", "softmax_0")

    for count in (1, 200):
        kernels = (SOFTMAX.source.read_text().replace("void softmax", f"void softmax_{i}") for i in range(count))
        Path("kernels.cl").write_text("\n".join(kernels))
        row(f"new, from a file of {count}", scaffold)


def repro():
    def export(rows):
        shutil.rmtree("repro", ignore_errors=True)
        python("gpudiff", "repro", path, "--only", f"case/softmax/rows={rows},cols=4097/normal@opencl:pocl")

    broken = case("softmax-1") | {"sweep": {"rows": [1, 1024], "cols": [4097]}}
    broken["kernels"][0]["defines"] = {"DROP_TAIL": True}
    path = written("case.yaml", broken)
    for rows in (1, 1024):
        row(f"repro, {rows:,} x 4,097", partial(export, rows))


def mutate():
    for limit in (5, 40):
        command(f"mutate, {limit} mutants", "mutate", EXAMPLES / "softmax.yaml", *POCL, "--limit", limit, code=(0, 1))


def runtimes():
    for device in ("onnxruntime:cpu", "onnxruntime:webgpu", "ggml:cpu", "ggml:vulkan", "openvino:cpu"):
        command(
            f"a small sweep on {device}", "run", EXAMPLES / "layer_norm_runtimes.yaml", "--device", device, code=(0, 1)
        )
    large = written("case.yaml", case("softmax-16M") | {"kernels": [], "runtimes": ["onnxruntime", "ggml", "openvino"]})
    for device in ("onnxruntime:cpu", "ggml:cpu", "openvino:cpu"):
        command(f"16M elements on {device}", "run", large, "--device", device)


def model():
    import onnx

    rng = np.random.default_rng(0)
    for layers, width in ((1, 16), (50, 512)):
        nodes = (f"p{i} = MatMul(x{i}, w{i}) t{i} = Tanh(p{i}) x{i + 1} = Add(x{i}, t{i})" for i in range(layers))
        graph = f"net (float[128, {width}] x0) => (float[128, {width}] x{layers}) {{ {' '.join(nodes)} }}"
        net = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> {graph}')
        weights = rng.standard_normal((layers, width, width), np.float32) / width**0.5
        net.graph.initializer.extend(onnx.numpy_helper.from_array(x, f"w{i}") for i, x in enumerate(weights))
        onnx.save(net, "model.onnx")
        command(f"a model of {3 * layers} nodes, {width} wide", "run", "model.onnx", "--device", "onnxruntime:cpu")


def verify():
    import torch

    def reference(x):
        return torch.softmax(x, -1)

    def verified(x, **options):
        assert gpudiff.verify(reference, reference, x, **options)

    row("verify, 4 x 256", partial(verified, torch.randn(4, 256)))
    row("verify, 1,024 x 1,024", partial(verified, torch.randn(1024, 1024)))
    row("verify, a sweep of sizes", partial(verified, torch.randn(8, 1024), shapes={"x": "rows, cols"}))


def assert_close():
    def plain(x, y, **tolerance):
        np.testing.assert_allclose(y, softmax(x.astype(np.float64)), **tolerance)

    for rows, cols in ((4, 256), (4096, 4096)):
        x = np.random.default_rng(0).standard_normal((rows, cols), np.float32)
        half = x.astype(np.float16)
        kernels = {
            "f32": (x, softmax(x)),
            "f16, rounded once": (half, softmax(half.astype(np.float32)).astype(np.float16)),
            "f16, every step rounded": (half, softmax(half)),
        }
        for name, (x, y) in kernels.items():
            ours = partial(gpudiff.assert_close, y, "softmax", x)
            row(f"assert_close, {rows:,} x {cols:,}, {name}", ours, partial(plain, x, y, rtol=1e-2, atol=1e-6))


def suite():
    """Eight runtime sweeps and the corpus, on every device: first with the drivers' caches empty, and then again."""
    paths = [ROOT / "cases/corpus", *(ROOT / f"cases/runtimes/{name}.yaml" for name in SWEEPS)]
    caches = {name: str(Path(name).absolute()) for name in ("MESA_SHADER_CACHE_DIR", "POCL_CACHE_DIR")}
    for state in ("cold", "warm"):
        took = seconds(partial(python, "gpudiff", "run", *paths, "--effort", "quick", code=(0, 1), **caches))
        checks = json.loads(Path("reports/results.json").read_bytes())["checks"]
        print(f"suite, {state}: {took:.0f} s for {len(checks):,} checks", flush=True)


QUICK = (run, gate_and_report, validate, new, repro, mutate, runtimes, model, verify, assert_close)
GROUPS = {group.__name__: group for group in (*QUICK, suite)}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(GROUPS)))
def main(names):
    for group in [GROUPS[name] for name in names] or QUICK:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            group()


main()
