"""Shrinking and hints, against what the corpus's source says is true."""

import random
import re

import pytest
from support import LAVAPIPE, POCL, ROOT
from support.corpus_truth import RACES, TRUTH

from gpudiff import engine
from gpudiff.case import load_cases
from gpudiff.plan.setups import layouts
from gpudiff.plan.sizes import sizes
from gpudiff.tools.diagnose import Quota, diagnose

CORPUS = ROOT / "cases" / "corpus"
CASES = {case.name.removeprefix("corpus_"): case for case in load_cases([CORPUS])}
FAULTS = [f"{name}/{kernel.name}" for name, case in CASES.items() for kernel in case.kernels if kernel.expect == "fail"]


@pytest.fixture(scope="module")
def found(session):
    """Each fault's diagnoses."""
    by_fault = {fault: [] for fault in FAULTS}
    for name, case in CASES.items():
        effort = "quick" if name == "transpose" else "normal"  # one of its faults crashes the driver on large sizes
        results = engine.run([case.path], engine.Options(devices=(LAVAPIPE, POCL), effort=effort), session=session)
        diagnose(session, [case], results, quota=Quota(checks=100_000, seconds=3600))
        for diagnosis in results.diagnoses:
            by_fault[f"{name}/{diagnosis.kernel}"].append(diagnosis)
    return by_fault


def statements(diagnoses):
    return [clause for diagnosis in diagnoses for line in diagnosis.hints for clause in line.split("; ")]


def triggering(fault):
    """Points and layouts at which the source says that the fault can show."""
    case, draw = CASES[fault.split("/")[0]], random.Random(0)
    choices = {name: sizes(span, "deep") for name, span in case.sweep.items()} | {"layout": layouts(case)}
    rows = ({name: draw.choice(values) for name, values in choices.items()} for _ in range(4000))
    condition = compile(TRUTH[fault].when, fault, "eval")
    return [row for row in rows if eval(condition, dict(row))]


def is_true(fault, statement):
    truth = TRUTH[fault]
    if only := re.fullmatch(r"fails only (?:where (.*?))?(?:(?:, )?on (.*) views)?", statement):
        rows, condition = triggering(fault), compile(only[1] or "True", statement, "eval")
        assert rows
        return all(eval(condition, {}, row) and (not only[2] or row["layout"] in only[2]) for row in rows)
    if seen := re.fullmatch(r"seen with (.*) inputs, not with normal ones", statement):
        return any(pattern in seen[1] for pattern in truth.needs)
    return fault in RACES if statement.startswith("not repeatable") else statement.startswith(truth.shows)


def test_the_table_is_of_this_corpus():
    assert TRUTH.keys() <= set(FAULTS)


@pytest.mark.parametrize(
    ("fault", "statement"),
    [
        ("sum/lost-term", "fails only where cols > 4097"),
        ("sum/lost-term", "fits f16 accumulation"),
        ("matmul/whole-tiles", "fails only where K % 2 == 1"),
        ("matmul/first-batch", "fails only on padded views"),
        ("matmul/first-batch", "seen with huge inputs, not with normal ones"),
    ],
)
def test_the_table_refuses_false_statements(fault, statement):
    assert not is_true(fault, statement)


def test_no_hint_is_wrong(found):
    assert [(fault, said) for fault in TRUTH for said in statements(found[fault]) if not is_true(fault, said)] == []


def test_four_faults_in_five_get_a_hint(found):
    hinted = [fault for fault in TRUTH if statements(found[fault])]
    assert len(hinted) >= 0.8 * len(FAULTS), sorted(set(FAULTS) - set(hinted))


@pytest.mark.parametrize("fault", [fault for fault, truth in TRUTH.items() if truth.smallest is not None])
def test_a_fault_shrinks_to_its_smallest_trigger(found, fault):
    case = CASES[fault.split("/")[0]]
    smallest = min((d.smallest for d in found[fault] if d.smallest), key=lambda check: (check.stress, check.size))
    assert smallest.point == {name: span.min for name, span in case.sweep.items()} | TRUTH[fault].smallest
    assert not smallest.stress
    assert (smallest.layout == "dense") == ("layout" not in TRUTH[fault].when)


@pytest.mark.parametrize(
    ("fault", "statement"),
    [
        ("gelu/tail-unwritten", "never written"),
        ("gelu/tail-unwritten", "wrong only in the last, partial block of 4 along axis 0 of y (n)"),
        ("matmul/first-batch", "wrong only after the first along axis 0 of c (B)"),
        ("softmax/dense-rows", "fails only where rows > 1, on padded views"),
        ("matmul/whole-tiles", "fails only where K > 8 and K % 8 != 0"),
        ("softmax/lone-tail-lost", "fails only where cols > 64 and cols % 64 == 1"),
        ("softmax/lone-tail-lost", "each wrong row of y is off by one factor"),
        ("sum/short-index", "fails only where cols > 65536"),
        ("conv/split-by-height", "fails only where KH != KW"),
        ("transpose/tile-not-turned", "right values in the wrong places"),
        ("matmul/half-total", "fits f16 accumulation"),
        ("matmul/tf32-operands", "fits f16 or tf32 operands"),
        ("matmul/not-cleared", "adds to c without clearing it"),
        ("matmul/padding-times-zero", "reads outside a"),
        ("long_layer_norm/one-pass", "seen with shifted or sunken inputs"),
        ("silu/cut-off", "wrong only at elements with x < -10"),
        ("to_bf16/truncated", "fits rounding towards zero"),
    ],
)
def test_each_kind_of_hint_is_given(found, fault, statement):
    assert any(said.startswith(statement) for said in statements(found[fault])), statements(found[fault])
