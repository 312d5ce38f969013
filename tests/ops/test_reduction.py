"""Which of several equal values an index must name."""

import numpy as np
import pytest

import gpudiff


@pytest.mark.parametrize(("op", "sign"), [("argmax", 1), ("argmin", -1)])
@pytest.mark.parametrize(("last", "right"), [(None, {1, 2, 4}), (False, {1}), (True, {4})])
@pytest.mark.parametrize("keepdims", [False, True])
def test_ties_follow_select_last_index(op, sign, last, right, keepdims):
    data = sign * np.array([[0], [3], [3], [1], [3], [2]], np.float32)
    answers = {i: np.full((1, 1) if keepdims else 1, i) for i in range(6)}
    attrs = {"keepdims": keepdims, "select_last_index": last}
    assert {i for i, answer in answers.items() if gpudiff.check(answer, op, data, **attrs).status != "fail"} == right
