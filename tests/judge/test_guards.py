"""The checks that need no budget, each against a kernel that breaks only that rule."""

import pytest
from support import LAVAPIPE, POCL
from support.samples import WGSL

from gpudiff.errors import UserError
from gpudiff.results.summary import exit_code, summarise

OPENCL = """
kernel void add(global float *a, global const float *b, global float *y, int n, int offset) {
  int i = get_global_id(0);
  y += offset;
  if (i < n) { float sum = a[i] + b[i]; BODY; }
}"""
CASE = """
op: add
sweep: {{n: [5, 70]}}
inputs: {{a: {{shape: [n]}}, b: {{shape: [n]}}}}
outputs: {{y: {{layout: {layout}}}}}
kernels: [{{source: {source}, groups: [2], group_size: [64], {more}}}]
"""


@pytest.fixture(params=[POCL, LAVAPIPE])
def check(request, run, write):
    def check(body, layout="dense", **options):
        source, text = ("add.cl", OPENCL) if request.param == POCL else ("add.wgsl", WGSL)
        write(source, text.replace("BODY", body))
        more = "args: {offset: 0}" * (request.param == POCL)
        return run(write("case.yaml", CASE.format(source=source, layout=layout, more=more)), **options)

    return check


def reasons(results):
    return {check.reason for check in results.checks if check.status == "fail"}


@pytest.mark.parametrize(
    ("body", "reason", "words"),
    [
        ("if (i != 3) { y[i] = sum; }", "unwritten", "y[3] was never written"),
        ("y[i] = sum; y[n] = 0.0", "overrun", "wrote 1 element past the end of y"),
        ("y[i] = sum; y[n + 1500] = 0.0", "overrun", "past the end of y"),
        ("y[i] = sum; y[n] = a[n]", "overrun", "past the end of y"),
        ("y[i] = sum; a[n] = 0.0", "overrun", "past the end of a"),
        ("y[i] = sum; if (i == 2) { a[i] = 0.123; }", "input-changed", "first a[2]"),
    ],
)
def test_a_broken_rule_fails_every_check(check, body, reason, words):
    for found in check(body).checks:
        assert (found.status, found.reason) == ("fail", reason)
        assert words in found.message


def test_a_correct_kernel_passes(check):
    assert {found.status for found in check("y[i] = sum").checks} <= {"pass"}


def test_a_stray_read_shows_through_max(check):
    assert reasons(check("y[i] = max(a[i], a[n]) + b[i]")) >= {"value"}


def test_a_stray_read_shows_through_a_product_with_zero(check):
    assert "nonfinite" in reasons(check("y[i] = sum + a[n] * floor(1.0 / (2.0 + sum * sum))"))


def test_an_output_that_is_added_to_fails(check):
    assert reasons(check("y[i] += sum")) >= {"unwritten"}


def test_a_write_in_front_of_a_view_or_between_its_elements_fails(check):
    view = "{offset: 2, strides: [2]}"
    assert not reasons(check("y[2 + 2 * i] = sum", view))
    assert reasons(check("y[2 + 2 * i] = sum; y[1] = 0.0", view)) == {"overrun"}
    assert reasons(check("y[2 + 2 * i] = sum; y[3] = 0.0", view)) == {"overrun"}


def test_an_in_place_kernel_that_runs_past_the_end_fails(run, write):
    write("k.cl", "kernel void k(global float *x, int n) { int i = get_global_id(0); if (i <= n) x[i] += 1.0f; }")
    write("op.py", "def more(x):\n    return x + 1\n")
    case = "op: op.py:more\nsweep: {n: [5]}\ninputs: {x: {shape: [n]}}\noutputs: {y: {into: x}}\n"
    assert reasons(run(write("case.yaml", case + "kernels: [{source: k.cl, threads: [64]}]"))) == {"overrun"}


def test_declared_slack_may_be_written_and_no_more(check):
    assert not reasons(check("y[i] = sum; y[n + 2] = 0.0", "{slack: 3}"))
    assert reasons(check("y[i] = sum; y[n + 3] = 0.0", "{slack: 3}")) == {"overrun"}


def test_a_kernel_with_only_weak_checks_is_a_finding(run, write):
    write("op.py", "def lost(a, b):\n    return (a + 1e12) - 1e12 + b\n")
    write("add.cl", OPENCL.replace("BODY", "y[i] = 0"))
    case = CASE.format(source="add.cl", layout="dense", more="args: {offset: 0}").replace("op: add", "op: op.py:lost")
    results = run(write("case.yaml", case))
    assert {check.status for check in results.checks} == {"weak"}
    assert ([row.verdict for row in summarise(results)], exit_code(results)) == (["weak"], 1)


@pytest.mark.parametrize(
    ("fault", "reason", "words"),
    [
        ("", None, ""),
        ("if (i == 2999990) y[i] += 0.01f", "value", "y[2999990]"),
        ("if (i == 7) y[n] = 0", "overrun", "past the end of y"),
        ("if (i == 7) y[-1] = 0", "overrun", "before the start of y"),
        ("if (i == 7) y[n + 100000] = 0", "crash", "process died"),
        ("if (i == 7) a[-300] = 0", "crash", "process died"),
        ("if (i == 2000000) a[i] = 0", "input-changed", "a[2000000]"),
    ],
)
def test_one_fault_in_a_large_check_shows(run, write, fault, reason, words):
    write("add.cl", OPENCL.replace("BODY", f"y[i] = sum; {fault}"))
    inputs = "{a: {shape: [n], values: normal}, b: {shape: [n], values: normal}}"
    case = f"op: add\nsweep: {{n: [3000000]}}\ninputs: {inputs}\noutputs: {{y: {{}}}}\n"
    (found,) = run(write("case.yaml", case + "kernels: [{source: add.cl, threads: [n], args: {offset: 0}}]")).checks
    assert (found.reason, words in (found.message or "")) == (reason, True)
    if reason == "value":
        assert (found.detail.wrong, sum(cell > 1 for row in found.detail.heat for cell in row)) == (1, 1)


def test_a_users_op_meets_ties(run, write):
    write("op.py", "import numpy as np\ndef nearest(a, b):\n    return np.round(a)\n")
    write("add.cl", OPENCL.replace("BODY", "y[i] = round(a[i])"))
    case = CASE.format(source="add.cl", layout="dense", more="args: {offset: 0}")
    results = run(write("case.yaml", case.replace("op: add", "op: op.py:nearest")))
    assert "halves" in {check.values for check in results.checks if check.status == "fail"}


def test_a_check_of_no_elements_is_no_evidence(run, write):
    write("add.cl", OPENCL.replace("BODY", "y[i] = -sum"))
    case = CASE.format(source="add.cl", layout="dense", more="args: {offset: 0}").replace("[5, 70]", "[0]")
    assert exit_code(run(write("case.yaml", case))) == 1


@pytest.mark.parametrize(("body", "words"), [("raise SystemExit(0)", "op.py:2"), ("return {}", "must return an array")])
def test_an_op_that_gives_no_array_is_the_users_mistake(run, write, body, words):
    write("op.py", f"def odd(a, b):\n    {body}\n")
    write("add.cl", OPENCL.replace("BODY", "y[i] = sum"))
    case = CASE.format(source="add.cl", layout="dense", more="args: {offset: 0}").replace("op: add", "op: op.py:odd")
    with pytest.raises(UserError, match=words):
        run(write("case.yaml", case))


@pytest.mark.parametrize(
    ("fault", "found"), [("", set()), ("y[-1] = 0", {"overrun"}), ("a[0] = 77", {"input-changed"})]
)
def test_guards_hold_where_buffers_are_copied_as_on_a_gpu(cli, write, fault, found):
    write("add.cl", OPENCL.replace("BODY", f"y[i] = sum; {fault}"))
    case = write("case.yaml", CASE.format(source="add.cl", layout="dense", more="args: {offset: 0}"))
    done = cli("run", case, "--device", POCL, env={"GPUDIFF_OPENCL_COPIES": "1"})
    assert (reasons(done.results), done.code) == (found, len(found))


@pytest.mark.parametrize(
    ("body", "reason"), [("y[...] = np.r_[-80:-48, 60:92]", "value"), ("y[1:] = x[1:]", "unwritten")]
)
def test_a_wrong_byte_that_equals_the_poison_by_chance_is_not_called_unwritten(run, write, body, reason):
    write("k.py", f"import numpy as np\ndef copy(x, y):\n    {body}\n")
    text = """
        op: identity
        inputs: {x: {shape: [64], dtype: i8, values: {min: 0, max: 1}}}
        outputs: {y: {}}
        kernels: [{source: "k.py:copy"}]
        """
    assert reasons(run(write("case.yaml", text), devices=["python"])) == {reason}
