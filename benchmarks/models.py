"""Real ONNX models: how many of their nodes are judged, whether planted faults are placed, and how fast.

See docs/detection.md and docs/speed.md. Each MODEL is an .onnx file, named by its folder.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import click
import numpy as np

from gpudiff import engine
from gpudiff.formats import Array
from gpudiff.models.capture import Runtime
from gpudiff.results.nodes import CONTROL, FELL_BACK, by_cause

CPU = "onnxruntime:cpu"
models = click.argument("paths", metavar="MODEL...", nargs=-1, required=True, type=Path)


def _changed(x: Array, where: object, values: object) -> Array:
    x = x.copy()
    x[where] = values
    return x


# Each takes a node's output, as a matrix in float64.
FAULTS: dict[str, Callable[[Array], Array]] = {
    "2% too large": lambda x: x * 1.02,
    "last column lost": lambda x: _changed(x, np.s_[:, -1], 0),
    "last row repeats the first": lambda x: _changed(x, -1, x[0]),
    "shifted by one": lambda x: np.roll(x, 1),
    "one element negated": lambda x: np.where(np.arange(x.size).reshape(x.shape) == abs(x).argmax(), -x, x),
    "offset of 1% of the RMS": lambda x: x + 0.01 * np.sqrt(np.mean(np.square(x))),
    "6 bits of mantissa": lambda x: np.ldexp(np.trunc(np.ldexp(np.frexp(x)[0], 6)), np.frexp(x)[1] - 6),
}


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@models
@click.option("--device", "devices", multiple=True, help="Repeatable.  [default: all]")
def judged(paths: tuple[Path, ...], devices: tuple[str, ...]) -> None:
    """The share of nodes that get a verdict, and every failure."""
    print("| Model | Device | Nodes | Judged | Fell back | Failing |\n" + "|---" * 6 + "|")
    with engine.Session(options := engine.Options(devices)) as session:
        for path in paths:
            results = engine.run([path], options, session=session)
            for device in results.devices:
                checks = [c for c in results.checks if c.device == device.id]
                failing = "; ".join(f"{len(own)} {op} ({why})" for (op, why), own in by_cause(checks).items())
                nodes = [check for check in checks if check.node != CONTROL]
                tally = Counter(c.reason if c.reason == FELL_BACK else c.status for c in nodes)
                share = (tally["pass"] + tally["fail"]) / max(len(nodes) - tally[FELL_BACK], 1)
                cells = path.parent.name, device.id, len(nodes), f"{share:.1%}", tally[FELL_BACK], failing
                print(f"| {' | '.join(map(str, cells))} |", flush=True)


class Planter:
    """Stands between gpudiff and the runtime, and spoils one kernel's output. All later nodes get the spoilt one."""

    def __init__(self, rng: random.Random) -> None:
        self.rng, self.real, self.node, self.fault = rng, Runtime.run, None, ""

    def run(self, runtime, model, inputs, mode, scratch):
        tensors, outcome = self.real(runtime, model, inputs, mode, scratch)
        while mode == "saved" and self.node is None:
            name, self.fault = self.rng.choice(list(tensors)), self.rng.choice(list(FAULTS))
            right = tensors[name]
            if right.size < 64 or right.dtype.kind == "b" or right.dtype == np.int64:
                continue  # shape arithmetic, which a fault would only crash
            with np.errstate(all="ignore"):
                wrong = FAULTS[self.fault](right.astype(np.float64).reshape(-1, right.shape[-1]))
                wrong = wrong.reshape(right.shape).astype(right.dtype)
            if not np.array_equal(wrong, right):
                self.node = model.producers[name]
                return self.real(runtime, model.feeding({name: wrong}), {**inputs, name: wrong}, mode, scratch)
        return tensors, outcome


@main.command()
@models
@click.option("--count", default=100, show_default=True)
@click.option("--seed", default=0, show_default=True)
def planted(paths: tuple[Path, ...], count: int, seed: int) -> None:
    """How often the first node blamed is the one that was spoilt, on ONNX Runtime's CPU provider."""
    rng, right, alone = random.Random(seed), 0, 0
    with engine.Session(options := engine.Options([CPU])) as session:
        for i in range(count):
            path, planter = paths[i % len(paths)], Planter(rng)
            with mock.patch.object(Runtime, "run", lambda *arguments, planter=planter: planter.run(*arguments)):
                checks = engine.run([path], options, session=session).checks
            blamed = [check.node for check in checks if check.status == "fail" and check.node != CONTROL]
            right, alone = right + (blamed[:1] == [planter.node.name]), alone + (blamed == [planter.node.name])
            if blamed != [planter.node.name]:
                print(f"{path.parent.name}: {planter.node.op_type} {planter.node.name}, {planter.fault}: {blamed[:3]}")
    print(f"The first node blamed is the right one in {right} of {count}, and the only one in {alone}.")


# Polygraphy in one process, with both runs in it and no tensors saved.
PEER = """
import sys
from polygraphy.backend.onnx import BytesFromOnnx, ModifyOutputs, OnnxFromPath
from polygraphy.backend.onnxrt import OnnxrtRunner, SessionFromOnnx
from polygraphy.comparator import Comparator
from polygraphy import constants
import numpy as np
model = BytesFromOnnx(ModifyOutputs(OnnxFromPath(sys.argv[1]), outputs=constants.MARK_ALL))()
runners = [OnnxrtRunner(SessionFromOnnx(model), name=name) for name in ("reference", "device")]
Comparator.compare_accuracy(Comparator.run(runners, data_loader=[dict(np.load(sys.argv[2]))]))
"""


@main.command()
@models
@click.option("--peer", required=True, help="A Python that has polygraphy, onnx and onnxruntime.")
def speed(paths: tuple[Path, ...], peer: str) -> None:
    """Whole processes on the same inputs, beside Polygraphy's comparison of every layer. Both use the CPU provider."""
    from gpudiff.case import load_case
    from gpudiff.engine.models import planned
    from gpudiff.models.inputs import draw

    def best(*command: object) -> float:
        times = []
        for _ in range(2):
            began = time.perf_counter()
            subprocess.run(list(map(str, command)), capture_output=True, check=True)
            times.append(time.perf_counter() - began)
        return min(times)

    print("| Model | gpudiff | Polygraphy | Ratio |\n" + "|---" * 4 + "|")
    for path in paths:
        with tempfile.TemporaryDirectory() as folder:
            model, _, setups = planned(load_case(path), Path(folder), engine.Options())
            np.savez(inputs := Path(folder, "inputs.npz"), **draw(model, setups[0].point, 0, {}))
            ours = best(
                sys.executable, "-m", "gpudiff", "run", path, "--device", CPU, "--inputs", inputs, "--out", folder
            )
            theirs = best(peer, "-c", PEER, path, inputs)
        print(f"| {path.parent.name} | {ours:.1f} s | {theirs:.1f} s | {theirs / ours:.1f} x |", flush=True)


if __name__ == "__main__":
    main()
