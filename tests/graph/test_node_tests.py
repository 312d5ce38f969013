"""ONNX's own node tests. Each expected output is one more kernel: it must pass, and a slightly wrong one must fail."""

import collections
import re
import warnings

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from support.graphs import judged, slightly_wrong

from gpudiff.graph import Unsupported

RANDOM = re.compile(r"test_(bernoulli|training_dropout(_default)?(_mask)?$)")
# ONNX prints these to four decimals.
ROUNDED = {
    "test_averagepool_2d_ceil_last_window_starts_on_pad",
    "test_gridsample_bicubic",
    "test_roialign_aligned_false",
    "test_roialign_aligned_true",
}
# ONNX Runtime sides with us here: see tests/ops/test_onnx.py.
DISPUTED = {"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"}


def numeric_tests():
    """The deterministic tests whose inputs and outputs are all tensors of numbers."""
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    for case in cases:
        inputs, outputs = (
            [numpy_helper.to_array(x) if isinstance(x, TensorProto) else x for x in side] for side in case.data_sets[0]
        )
        numeric = all(isinstance(x, np.ndarray | np.generic) and x.dtype.kind not in "OSU" for x in inputs + outputs)
        if numeric and not RANDOM.match(case.name):
            feeds = {fed.name: x for fed, x in zip(case.model.graph.input, inputs, strict=True)}
            yield case.name, case.model, feeds, [np.asarray(x) for x in outputs]


def outcome(model, feeds, outputs):
    try:
        verdict = judged(model, feeds, outputs)
    except Unsupported:
        return "unsupported"
    if verdict.status == "fail":
        return "fail"
    for i, output in enumerate(outputs):
        if output.size:
            wrong = [*outputs[:i], slightly_wrong(output), *outputs[i + 1 :]]
            if judged(model, feeds, wrong).status != "fail":
                return "loose"
    return "tight"


@pytest.fixture(scope="module")
def outcomes():
    found = collections.defaultdict(set)
    for name, *test in numeric_tests():
        found[outcome(*test)].add(name)
    print({kind: len(names) for kind, names in found.items()})  # `pytest -s` shows the figures of docs/ops.md
    return found


def test_every_expected_output_is_inside_our_budget(outcomes):
    assert not outcomes["fail"] - ROUNDED - DISPUTED


def test_nine_in_ten_pass_and_reject_a_slightly_wrong_output(outcomes):
    assert len(outcomes["tight"]) >= 0.9 * sum(map(len, outcomes.values()))


def test_every_log_softmax_rejects_one(outcomes):
    names = {name for found in outcomes.values() for name in found if name.startswith("test_logsoftmax")}
    assert names and names <= outcomes["tight"]
