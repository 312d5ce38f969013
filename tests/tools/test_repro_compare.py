"""An exported script has no oracle, and so a comparison of its own. It must find the elements that the judge finds."""

import contextlib

import numpy as np
import pytest

from gpudiff.formats import DTYPES, F32
from gpudiff.judge.verdict import Answer, compare
from gpudiff.ops import built_in
from gpudiff.oracle import Input, PrecisionModel, Reference
from gpudiff.plan.views import View
from gpudiff.tools.repro.compare import wrong_elements
from gpudiff.tools.repro.folder import Folder
from gpudiff.tools.repro.memory import _expected

TIED = np.float32([3e9, 3e9, 0])  # a softmax may give each of the first two any weight from a half to 1
INPUTS = np.float32([0, 1, -1, 0.5, 3, 11.09, 12, 88.7, 200, 1e30, -200, np.inf, -np.inf, np.nan])


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16", "f64", "f8e4m3", "f8e5m2"])
@pytest.mark.parametrize("op", ["identity", "exp", "log", "tan", "reciprocal", "softmax"])
def test_the_script_and_the_judge_agree_on_each_element(op, dtype, tmp_path):
    dtype, x = DTYPES[dtype], TIED if op == "softmax" else INPUTS
    poison = dtype.poison(False, 1, False)
    reference = Reference(built_in()[op], {"x": Input(x, F32)}, {}, [dtype], PrecisionModel("wgsl"))
    saved = _expected(Folder(tmp_path), reference, [View("y", "y", dtype, x.shape, 0, (1,))])["y"]
    with contextlib.chdir(tmp_path), np.errstate(all="ignore"):
        true = np.load(saved["expected"])
        constants = (np.full_like(true, value) for value in (0, 1, np.nan, np.inf, -np.inf, *dtype.limits))
        answers = [values.astype(dtype.numpy) for values in (true, -true, true * 1.001, *constants)]
        for actual in (*answers, np.full(x.shape, poison).view(dtype.numpy)):
            compare(reference, [answer := Answer(["y"], [actual], [poison])])
            said = wrong_elements("y", saved, actual, int(poison))
            wrong = sum(int(line.split()[2]) for line in said)
            assert wrong == answer.comparisons[0].wrong, actual
