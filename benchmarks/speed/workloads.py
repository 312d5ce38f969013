"""The work that is timed, described once for gpudiff and for its peers."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

HERE = Path(__file__).parent


class Kernel(NamedTuple):
    op: str
    source: Path
    inputs: dict[str, list[str]]  # shapes, by the names of sizes
    output: list[str]
    scalars: list[str]
    groups: list[str]  # expressions
    group_size: list[int]
    reference: Callable


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def layer_norm(x, scale):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * scale


def rms_norm(x, scale):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * scale


def rowwise(op, source, reference, **more):
    return Kernel(op, source, {"x": ["rows", "cols"], **more}, ["rows", "cols"], ["cols"], ["rows"], [64], reference)


SOFTMAX = rowwise("softmax", HERE.parent.parent / "tests/examples/softmax.cl", softmax)
LAYER_NORM = rowwise("layer_norm", HERE / "kernels.cl", layer_norm, scale=["cols"])
RMS_NORM = rowwise("rms_norm", HERE / "rms_norm.wgsl", rms_norm, scale=["cols"])
ADD = Kernel("add", HERE / "kernels.cl", {"a": ["n"], "b": ["n"]}, ["n"], ["n"], ["(n + 63) // 64"], [64], np.add)
MATMUL = Kernel(
    *("matmul", HERE / "kernels.cl", {"a": ["M", "K"], "b": ["K", "N"]}, ["M", "N"], ["M", "N", "K"]),
    *(["(N + 7) // 8", "(M + 7) // 8"], [8, 8], np.matmul),
)

# The points of tests/examples/speed.yaml.
ROWS = [*range(1, 17), 20, 24, 28, 32]
COLS = [100 * h + u for h in (0, 1, 2, 3, 5, 7, 10, 13, 16, 20) for u in (1, 8, 19, 24, 37, 48, 55, 64, 81, 96)]
EDGES = [1, 3, 8, 13, 17, 32, 33, 50, 64, 97]

WORKLOADS = {
    "softmax-2000": (SOFTMAX, {"rows": ROWS, "cols": COLS}),
    "matmul-2000": (MATMUL, {"M": ROWS, "N": EDGES, "K": [2 * edge + 1 for edge in EDGES]}),
    "wgsl-2000": (RMS_NORM, {"rows": ROWS, "cols": COLS}),
    "softmax-16M": (SOFTMAX, {"rows": [4096], "cols": [4096]}),
    "add-16M": (ADD, {"n": [1 << 24]}),
    "layer_norm-16M": (LAYER_NORM, {"rows": [4096], "cols": [4096]}),
    "softmax-1": (SOFTMAX, {"rows": [3], "cols": [100]}),
    "softmax-20000": (SOFTMAX, {"rows": ROWS, "cols": [*range(1, 1700, 2), *range(2, 1500, 10)]}),
    "softmax-160M": (SOFTMAX, {"rows": [40960], "cols": [4096]}),
}
LONG = ("softmax-20000", "softmax-160M")


def points(name):
    sweep = WORKLOADS[name][1]
    return [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]


def case(name):
    """The workload as a gpudiff case, which is JSON and so YAML."""
    kernel, sweep = WORKLOADS[name]
    launch = {"source": str(kernel.source), "groups": kernel.groups, "group_size": kernel.group_size}
    return {
        "op": kernel.op,
        "sweep": sweep,
        "inputs": {name: {"shape": shape, "values": "normal"} for name, shape in kernel.inputs.items()},
        "outputs": {"y": {}},
        "kernels": [launch | ({"entry": kernel.op} if kernel.source.suffix == ".cl" else {})],
    }


def arrays(kernel, point):
    """For the peers: the inputs, the output's shape, and the groups to launch."""
    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal([point[n] for n in shape], np.float32) for shape in kernel.inputs.values()]
    return inputs, [point[n] for n in kernel.output], [eval(text, {}, point) for text in kernel.groups]
