"""An op's own patterns meet each attr at ragged sizes."""

import itertools

from gpudiff.case import load_case
from gpudiff.plan.cover import plan

CASE = """
op: attention
sweep: {S: {max: 40}, T: {min: 100, max: 200}, capped: [false, true], is_causal: [false, true]}
let: {softcap: 50.0 if capped else 0.0}
inputs: {q: {shape: [1, 1, S, 16]}, k: {shape: [1, 1, T, 16]}, v: {shape: [1, 1, T, 16]}}
outputs: {y: {}}
kernels: [{source: "k.py:attend"}]
"""
CAPS_ITS_PADDING = """
import numpy as np

def attend(q, k, v, softcap, is_causal):
    scores = q.astype(float) @ k.swapaxes(2, 3) / 4
    padding = np.full((*scores.shape[:3], -scores.shape[3] % 4), -softcap if softcap else -np.inf)
    scores = np.concatenate([softcap * np.tanh(scores / softcap) if softcap else scores, padding], 3)
    weights = np.exp(scores - scores.max(3, keepdims=True))
    return (weights[..., : v.shape[2]] @ v / weights.sum(3, keepdims=True)).astype(np.float32)
"""


def test_each_own_pattern_meets_each_setting_at_ragged_sizes(write):
    write("k.py", CAPS_ITS_PADDING)
    setups = plan(load_case(write("case.yaml", CASE)), "normal")
    met = {(s.values, s.point["capped"], s.point["is_causal"]) for s in setups if s.point["S"] % 2 and s.point["T"] % 2}
    assert set(itertools.product(["flat", "peaked", "near-cap", "opposed"], [False, True], [False, True])) <= met


def test_padding_that_is_capped_after_its_mask_is_caught(write, run):
    write("k.py", CAPS_ITS_PADDING)
    checks = run(
        write("case.yaml", CASE.replace("is_causal: [false, true]", "is_causal: [false]")), devices=["python"]
    ).checks
    failures = [check for check in checks if check.status == "fail"]
    assert failures and all(check.point["capped"] and check.point["T"] % 4 for check in failures)


def test_a_mask_gets_several_tiles_of_both_queries_and_keys(write):
    write("k.py", CAPS_ITS_PADDING)
    text = """
        op: attention
        sweep: {B: {}, H: {}, S: {}, T: {}, masked: [false, true], softcap: [0.0, 30.0]}
        inputs:
          q: {shape: [B, H, S, 64]}
          k: {shape: [B, H, T, 64]}
          v: {shape: [B, H, T, 64]}
          attn_mask: {shape: [B, H, S, T], where: masked}
        outputs: {y: {}}
        kernels: [{source: "k.py:attend"}]
        """
    setups = plan(load_case(write("case.yaml", text)), "normal")
    met = {s.values for s in setups if s.point["masked"] and min(s.point["S"], s.point["T"]) > 64}
    assert {"masked", "masked-lowest", "masked-rows", "lowest"} <= met
