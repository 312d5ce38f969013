"""Every op at small points of its own sweep: the budget holds for simulated f32 kernels, and blocks change nothing."""

import itertools
import zlib
from dataclasses import replace

import numpy as np
import pytest
from support.emulation import APIS, STYLES, emulate, ratios
from support.sweeps import SWEEPS, drawn
from support.synthetic import check

from gpudiff import formats
from gpudiff.case import load_case
from gpudiff.judge.verdict import Answer, compare, conclude
from gpudiff.ops import built_in
from gpudiff.oracle import Input, PrecisionModel, Reference, reference
from gpudiff.oracle.declared import default_types, model_of
from gpudiff.patterns import DECISIVE, Draw, generate


@pytest.fixture(params=built_in())
def case(request):
    case = load_case(SWEEPS / f"{request.param}.yaml")
    assert case.op.name == request.param
    return case


def test_the_budget_holds_in_f32(case):
    rng, judged = np.random.default_rng(zlib.crc32(case.name.encode())), []
    for pattern in case.op.pattern_names * 2:
        inputs, attrs, outputs = drawn(case, pattern, rng)
        references = {api: Reference(case.op, inputs, attrs, outputs, PrecisionModel(api)) for api in APIS}
        for style in STYLES:
            with np.errstate(all="ignore"):
                results = emulate(case.op, inputs, attrs, style)
                answers = [result.astype(dtype.numpy) for result, dtype in zip(results, outputs, strict=False)]
            for api in APIS:
                for ratio, answer in zip(ratios(references[api], answers), answers, strict=True):
                    assert not (ratio > 1).any(), (np.nanmax(ratio), pattern, style, api, attrs, ratio.shape)
                    judged.append(np.mean((ratio <= 1) | np.isinf(answer)))  # what overflows cannot be
    assert np.mean(judged) >= 0.7


@pytest.mark.parametrize("storage", ["f32", "f16", "bf16"])
def test_a_kernel_that_rounds_every_step_passes_the_whole_judge(case, storage):
    rng, statuses = np.random.default_rng(zlib.crc32(case.name.encode())), []
    for pattern, style in zip([*case.op.pattern_names, *DECISIVE], itertools.cycle(STYLES)):
        inputs, attrs, outputs = drawn(case, pattern, rng, **({} if case.op.stored_as else {"T": storage}))
        model = model_of({}, default_types((x.dtype for x in inputs.values()), outputs), "ieee")
        with np.errstate(all="ignore"):
            results = emulate(case.op, inputs, attrs, replace(style, steps=model.steps.numpy.type))
            arrays = [result.astype(dtype.numpy) for result, dtype in zip(results, outputs, strict=False)]
        reference, answer = Reference(case.op, inputs, attrs, outputs, model), Answer("wxyz", arrays, [None] * 4)
        compare(reference, [answer])
        conclude(found := check(0), reference, answer)
        assert found.status != "fail", (found.message, pattern, style, attrs)
        statuses.append(found.status)
    assert statuses.count("pass") >= 0.6 * len(statuses)


@pytest.fixture
def assert_same_in_blocks(monkeypatch):
    def check(op, inputs, attrs, outputs):
        with monkeypatch.context() as patch:
            patch.setattr(reference, "BLOCK_ELEMENTS", 1 << 40)
            whole = Reference(op, inputs, attrs, outputs, PrecisionModel("opencl"))
            patch.setattr(reference, "BLOCK_ELEMENTS", max(x.data.size for x in inputs.values()) // 5 or 1)
            cut = Reference(op, inputs, attrs, outputs, PrecisionModel("opencl"))
        assert cut.shapes == whole.shapes
        ((_, expected),) = whole.blocks()
        for region, blocks in cut.blocks():
            for block, full in zip(blocks, expected, strict=True):
                np.testing.assert_allclose(block.value, full.value[(*region, ...)], rtol=1e-9, atol=1e-12)

    return check


def test_blocks_give_the_same_as_the_whole(case, assert_same_in_blocks):
    rng = np.random.default_rng(1)
    for _ in range(6):
        assert_same_in_blocks(case.op, *drawn(case, "normal", rng))


@pytest.mark.parametrize(
    ("op", "tensors", "attrs"),
    [
        ("identity", {"x": ("q8_0", 320)}, {}),
        ("mul", {"a": ("q4_0", 2, 64), "b": ("f32", 2, 64)}, {}),
        ("matmul", {"a": ("f32", 1, 3), "b": ("q8_0", 3, 320)}, {}),
        ("gemm", {"a": ("q8_0", 3, 320), "b": ("f32", 3, 2)}, {"trans_a": True}),
        ("global_max_pool", {"x": ("f32", 50)}, {}),
    ],
)
def test_blocks_follow_only_axes_of_elements(op, tensors, attrs, assert_same_in_blocks):
    rng, inputs = np.random.default_rng(0), {}
    for name, (dtype, *shape) in tensors.items():
        draw = Draw(rng, tuple(shape), formats.DTYPES[dtype], "normal", {}, {})
        inputs[name] = Input(generate(draw), draw.dtype)
    assert_same_in_blocks(built_in()[op], inputs, attrs, [formats.F32])


# Integers wrap or truncate in these, as ONNX has it.
INTEGER_OPS = {"abs", "add", "div", "mul", "neg", "prelu", "reglu", "square", "sub", "pad", "reduce_prod"}
INTEGER_OPS |= {"scatter_elements", "scatter_nd"}
# These need floats: as the vectors to rotate, or as scales.
FLOAT_OPS = {"rope", "rotary_embedding", "dequantize_linear", "gather_block_quantized", "matmul_nbits"}


@pytest.mark.parametrize("dtype", [formats.DTYPES["i8"], formats.DTYPES["u8"]], ids=["i8", "u8"])
@pytest.mark.parametrize("name", sorted(set(built_in()) - INTEGER_OPS - FLOAT_OPS))
def test_bytes_mean_the_same_as_floats(name, dtype):
    case, rng = load_case(SWEEPS / f"{name}.yaml"), np.random.default_rng(0)
    floats, attrs, outputs = drawn(case, "normal", rng)
    outputs = outputs if case.op.stored_as else [formats.F32]
    codes = {
        key: generate(Draw(rng, x.data.shape, dtype, "normal", {}, {})) for key, x in floats.items() if x.dtype.is_float
    }
    values = []
    for held in (dtype, formats.F32):
        inputs = floats | {key: Input(x.astype(held.numpy), held) for key, x in codes.items()}
        blocks = Reference(case.op, inputs, attrs, outputs, PrecisionModel("opencl")).blocks()
        values.append(np.concatenate([block.value.ravel() for _, (block,) in blocks]))
    np.testing.assert_allclose(*values, rtol=1e-9, atol=1e-12)
