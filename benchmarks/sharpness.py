"""The smallest faults that `assert_close` catches on normal inputs, beside two usual rules. See docs/detection.md.

The kernels are simulated in numpy. Scale errors are in units of roundoff, and † marks a rule that fails a correct one.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import click
import numpy as np
from detection import TORCH

import gpudiff
from gpudiff.dtypes import DTYPES, Array

F = np.float32
STEP = 2 ** (1 / 4)  # between the sizes of fault that are tried


class Arithmetic:
    """Rounds each step to a type, and sums in f32, as eager PyTorch does.

    The `roughest` that is correct also sums one term after another, rounds sums and reciprocals before it uses them,
    and has functions that are only as accurate as OpenCL requires.
    """

    def __init__(self, steps: type, roughest: bool = False) -> None:
        self.steps, self.roughest, self.rng = steps, roughest, np.random.default_rng(0)
        self.wide = np.float64 if steps is np.float64 else F

    def __call__(self, x: Array) -> Array:
        return np.asarray(x).astype(self.steps).astype(self.wide)

    def sum(self, x: Array) -> Array:
        return self(x.cumsum(-1)[..., -1:]) if self.roughest else x.sum(-1, keepdims=True)

    def mean(self, x: Array) -> Array:
        return self.divide(self.sum(x), self.wide(x.shape[-1]))

    def off(self, y: Array, ulps: float) -> Array:
        return self(y + np.spacing(y) * self.rng.uniform(-ulps, ulps, np.shape(y)) if self.roughest else y)

    def divide(self, a: Array, b: Array) -> Array:
        return self(a * self.off(1 / b, 2)) if self.roughest else self(a / b)

    def exp(self, x: Array) -> Array:
        return self.off(np.exp(x), 2.5)

    def over_root(self, a: Array, b: Array) -> Array:
        return self.divide(a, self.off(np.sqrt(b), 2.5)) if self.roughest else self(a * self(1 / np.sqrt(b)))

    def matmul(self, a: Array, b: Array) -> Array:
        if not self.roughest:
            return self(a @ b)
        total = np.zeros((*a.shape[:-1], b.shape[-1]), F)
        for k in range(a.shape[-1]):
            total += a[..., k, None] * b[..., k, None, :]
        return self(total)


def softmax(r: Arithmetic, x: Array) -> Array:
    weights = r.exp(r(x - x.max(-1, keepdims=True)))
    return r.divide(weights, r(r.sum(weights)))


def rms_norm(r: Arithmetic, x: Array, scale: Array) -> Array:
    return r(r.over_root(x, r(r.mean(r(x * x)) + r.wide(1e-5))) * scale)


def attention(r: Arithmetic, q: Array, k: Array, v: Array) -> Array:
    scores = r.matmul(q, r(k * r.wide(q.shape[-1] ** -0.5)).mT)
    return r.matmul(softmax(r, scores), v)


def swiglu(r: Arithmetic, gate: Array, up: Array) -> Array:
    by_tanh = r.roughest and r.steps is F  # which is the rougher way in f32
    sigmoid = r(0.5 + 0.5 * r.off(np.tanh(0.5 * gate), 5)) if by_tanh else r.divide(r.wide(1), r(1 + r.exp(-gate)))
    return r(r(gate * sigmoid) * up)


# An op, its formula step by step, and its inputs' shapes at each size.
FAMILIES = {
    "matmul": (Arithmetic.matmul, {K: [(64, K), (K, 64)] for K in (64, 1024, 16384)}),
    "attention": (attention, {L: [(1, 1, 32, 64), *[(1, 1, L, 64)] * 2] for L in (256, 4096, 32768)}),
    "softmax": (softmax, {n: [(64, n)] for n in (256, 4096, 32768)}),
    "rms_norm": (rms_norm, {n: [(128, n), (n,)] for n in (256, 4096, 16384)}),
    "layer_norm": (
        lambda r, x, scale: rms_norm(r, r(x - r.mean(x)), scale),
        {n: [(128, n), (n,)] for n in (256, 4096, 16384)},
    ),
    "reduce_mean": (Arithmetic.mean, {n: [(512, n)] for n in (250, 4000, 16000)}),
    "swiglu": (swiglu, {n: [(n,), (n,)] for n in (16384,)}),
}


def smallest(rejects: Callable[[float], bool], start: float) -> float:
    """By bisection, on a ladder that rises from `start`."""
    low, high = 0, 63
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if rejects(start * STEP**middle) else (middle + 1, high)
    return start * STEP**low


def rms(x: Array) -> float:
    return math.sqrt(np.mean(np.square(x, dtype=np.float64)))


def measure(op: str, name: str, shapes: list[tuple[int, ...]], seed: int) -> Iterator[str]:
    dtype, rng, formula = DTYPES[name], np.random.default_rng(seed), FAMILIES[op][0]
    inputs = [rng.standard_normal(shape, F).astype(dtype.numpy) for shape in shapes]
    attrs = {"axes": [-1]} if op == "reduce_mean" else {}

    def run(arithmetic: Arithmetic) -> Array:
        return formula(arithmetic, *(x.astype(arithmetic.wide) for x in inputs)).astype(np.float64)

    def stored(y: Array) -> Array:
        return y.astype(dtype.numpy).astype(np.float64)

    truth, eager = run(Arithmetic(np.float64)), run(Arithmetic(dtype.numpy.type))
    worst, expected = run(Arithmetic(dtype.numpy.type, roughest=True)), stored(truth)
    rules: list[Callable[[Array], bool]] = [
        lambda y: gpudiff.check(y.astype(dtype.numpy), op, *inputs, **attrs).status != "pass",
        lambda y: not np.allclose(stored(y), expected, *TORCH[name]),
        lambda y: np.abs(stored(y) - expected).max() > 2 * np.abs(eager - expected).max(),
    ]
    for rule in rules:
        scale = smallest(lambda s, rule=rule: rule(truth * (1 + s)) and rule(truth * (1 - s)), dtype.unit / 16)
        yield f"{scale / dtype.unit:.3g}" + (" †" if rule(worst) or rule(eager) else "")
    # Faults of four shapes, each as a multiple of the least accurate correct kernel's RMS error.
    noise = partial(rng.standard_normal, dtype=F)
    faults = [truth, noise(truth.shape), truth * noise(truth.shape), truth * noise((*truth.shape[:-1], 1))]
    least = max(rms(worst - truth), rms(eager - truth))
    needed = []
    for fault in (fault * (least / rms(fault)) for fault in faults):
        size = smallest(lambda s, fault=fault: rules[0](truth + s * fault), 1 / 16)
        needed.append(rms(stored(truth + size * fault) - truth) / least)
    yield f"{max(needed):.2g}"


@click.command(help=__doc__)
@click.option("--op", "ops", type=click.Choice(list(FAMILIES)), multiple=True, help="Repeatable.  [default: all]")
@click.option("--dtype", "dtypes", type=click.Choice(list(TORCH)), multiple=True, help="Repeatable.  [default: all]")
@click.option("--seed", default=0, show_default=True)
def main(ops: tuple[str, ...], dtypes: tuple[str, ...], seed: int) -> None:
    print("| Op | Size | Dtype | gpudiff | `torch.testing` | FlashAttention's rule | RMS multiple |")
    print("|---" * 7 + "|")
    for op in ops or FAMILIES:
        for size, shapes in FAMILIES[op][1].items():
            for name in dtypes or TORCH:
                print(f"| {op} | {size:,} | {name} | {' | '.join(measure(op, name, shapes, seed))} |", flush=True)


if __name__ == "__main__":
    main()
