"""Declared precision, and evaluation in blocks."""

import itertools

import numpy as np
import pytest

from gpudiff.formats import DTYPES, F32
from gpudiff.ops import built_in
from gpudiff.oracle import Input, PrecisionModel, Reference, reference

RNG = np.random.default_rng(0)
SHAPES = {
    "softmax": {"x": (9, 40)},
    "layer_norm": {"x": (3, 5, 40), "scale": (40,), "bias": (40,)},
    "matmul": {"a": (2, 9, 40), "b": (40, 7)},
    "add": {"a": (4, 1, 40), "b": (9, 40)},
    "conv": {"x": (2, 4, 9, 9), "w": (3, 4, 3, 3), "b": (3,)},
}


def evaluate(name, model, inputs):
    found = Reference(built_in()[name], {key: Input(x, F32) for key, x in inputs.items()}, {}, [F32], model)
    value, budget = np.full(found.shapes[0], np.nan), np.full(found.shapes[0], np.nan)
    for region, (block,) in found.blocks():
        value[region], budget[region] = block.value, block.budget
    return value, budget, len(found.regions)


def drawn(name, scale=1):
    return {key: RNG.standard_normal(shape, np.float32) * scale for key, shape in SHAPES[name].items()}


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("scale", [1, 3000])
def test_less_precision_never_narrows_a_budget(name, scale):
    inputs = drawn(name, scale)
    value, full, _ = evaluate(name, PrecisionModel("opencl"), inputs)
    for accumulate, intermediates, operands in itertools.product(["f32", "f16", "bf16"], repeat=3):
        model = PrecisionModel("opencl", DTYPES[accumulate], DTYPES[intermediates], operands)
        same, budget, _ = evaluate(name, model, inputs)
        assert np.array_equal(same, value)
        assert not (budget < 0.99 * full).any()


@pytest.mark.parametrize("name", SHAPES)
def test_blocks_give_what_the_whole_does(name, monkeypatch):
    inputs = drawn(name)
    *whole, _ = evaluate(name, PrecisionModel("wgsl"), inputs)
    monkeypatch.setattr(reference, "BLOCK_ELEMENTS", 64)
    *pieced, blocks = evaluate(name, PrecisionModel("wgsl"), inputs)
    assert blocks > 1
    np.testing.assert_allclose(pieced, whole, rtol=1e-6)


def test_a_sine_in_f16_may_reduce_its_range_in_f16():
    x = np.arange(1, 252, dtype=np.float16)
    turns = x * np.float16(1 / (2 * np.pi))
    value, budget, _ = evaluate("sin", PrecisionModel("wgsl", intermediates=DTYPES["f16"]), {"x": x.astype(np.float32)})
    assert (np.abs(np.sin(2 * np.pi * turns.astype(np.float64)) - value) <= budget).all()
    assert budget[0] < 0.02
