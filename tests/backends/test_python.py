"""A Python function as the kernel."""

import pytest

from gpudiff.errors import UserError

CASE = """
op: softmax
sweep: {rows: [3], cols: [5, 40], T: [f32, bf16]}
inputs: {x: {shape: [rows, cols], dtype: T, layout: any, values: normal}}
outputs: {y: {}}
kernels: [{source: "kernel.py:kernel"}]
"""
PRELUDE = """
import numpy as np
def softmax(x, axis=-1):
    x = x.astype(np.float32)
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)
"""


@pytest.fixture
def check(run, write):
    def check(code, **options):
        write("kernel.py", PRELUDE + code)
        return run(write("case.yaml", CASE), devices=["python"], **options).checks

    return check


@pytest.mark.parametrize(
    ("code", "status", "reason"),
    [
        ("def kernel(x, axis): return softmax(x, axis)", "pass", None),
        ("def kernel(x, y, cols): y[:, :cols] = softmax(x)", "pass", None),
        ("def kernel(x): return softmax(x, 0)", "fail", "value"),
        ("def kernel(x): return softmax(x).T", "fail", "value"),
        ("def kernel(x): return softmax(x) + 1j", "fail", "value"),
        ("def kernel(x): return np.full(x.shape, 'text')", "fail", "value"),
        ("def kernel(x): pass", "fail", "unwritten"),
        ("def kernel(x, y): y[...] = softmax(x); x[0, 0] = 99", "fail", "input-changed"),
        ("def kernel(x): raise NotImplementedError('no such shape')", "skip", "no such shape"),
    ],
)
def test_verdicts(check, code, status, reason):
    assert {(found.status, found.reason) for found in check(code)} == {(status, reason)}


def test_fractions_do_not_pass_for_integers(run, write):
    write("kernel.py", "def kernel(a, b):\n    return (a + b) * 1.0000001")
    inputs = "{a: {shape: [9], dtype: i32}, b: {shape: [9], dtype: i32}}"
    case = f"op: add\ninputs: {inputs}\noutputs: {{y: {{}}}}\nkernels: [{{source: 'kernel.py:kernel'}}]"
    assert {check.reason for check in run(write("case.yaml", case), devices=["python"]).checks} == {"value"}


def test_an_exception_is_a_crash_at_its_line(check):
    (found,) = check("def kernel(x):\n    return 1 / 0", only="case/kernel/rows=3,cols=5,T=f32/normal")
    assert found.reason == "crash"
    assert "kernel.py:7: ZeroDivisionError" in found.message


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def kernel(x, colz): pass", r"kernel.py:6: nothing binds 'colz'.*'cols'"),
        ("def kernel(x, /): pass", "kernel.py:6: 'x' is positional-only"),
        ("kernel = max", "parameters have no names"),
    ],
)
def test_an_unbound_parameter_is_the_users_mistake(check, code, message):
    with pytest.raises(UserError, match=message):
        check(code)


def test_deep_effort_finds_a_kernel_that_is_wrong_every_other_time(check):
    code = "import itertools\ncalls = itertools.count()\ndef kernel(x): return softmax(x) * (1 + next(calls) % 2)"
    assert {found.reason for found in check(code, effort="deep")} == {"unstable"}


@pytest.mark.parametrize(
    ("body", "reason", "code"),
    [
        ("return undefined(x)", "compile", 1),
        ("import no_such_module", "compile", 1),
        ("return softmax(x, no_such_keyword=1)", "compile", 1),
        ("return x[99]", "crash", 0),
        ("raise SystemExit(77)", "crash", 0),
    ],
)
def test_a_slip_that_shows_no_wrong_result_does_not_satisfy_expect_fail(cli, write, body, reason, code):
    write("kernel.py", f"{PRELUDE}def kernel(x):\n    {body}\n")
    case = write("case.yaml", CASE.replace('kernel"}', 'kernel", expect: fail}'))
    done = cli("run", case, "--only", "case/kernel/rows=3,cols=5,T=f32/normal")
    assert ({check.reason for check in done.results.checks}, done.code) == ({reason}, code)


@pytest.mark.parametrize(
    ("parameters", "args", "error"),
    [
        ("x, along=0", "along: -1", None),
        ("x, **options", "along: -1", None),
        ("x, along=-1", "alogn: 0", "`args` gives 'alogn', which the function does not take.*along"),
        ("x, along=-1", "axis: 0", "`args` gives 'axis'"),
        ("x, along=-1", "along: {a: 0}", "'along' must be an expression"),
    ],
)
def test_args_reach_the_function_or_are_refused(run, write, parameters, args, error):
    axis = "options.get('along', 0)" if "**" in parameters else "along"
    write("kernel.py", f"{PRELUDE}def kernel({parameters}): return softmax(x, {axis})")
    path = write("case.yaml", CASE.replace(':kernel"', f':kernel", args: {{{args}}}'))
    if error:
        with pytest.raises(UserError, match=error):
            run(path, devices=["python"])
    else:
        assert {check.status for check in run(path, devices=["python"]).checks} == {"pass"}
