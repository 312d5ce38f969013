"""Shrinking inside a case, its limits, and the hints that the corpus has no fault for."""

import copy
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import LAVAPIPE, POCL, ROOT

from gpudiff.case import load_cases
from gpudiff.tools.diagnose import Quota, diagnose

UNHURRIED = Quota(checks=10_000, seconds=3600)
NEGATE = """
kernel void negate(global const float *x, global float *y, int broken) {
  size_t i = get_global_id(0);
  y[i] = -x[i] + broken;
}
"""


@pytest.fixture
def diagnosed(run, session):
    def diagnosed(path, quota=UNHURRIED, **options):
        results = run(path, **options)
        checks = copy.deepcopy(results.checks)
        diagnose(session, load_cases([path]), results, quota=quota)
        assert results.checks == checks
        return results

    return diagnosed


@pytest.fixture
def negation(write):
    """A case whose kernel is wrong exactly where `broken` holds."""

    def negation(sweep, broken, extra="", size="n", kernels=1):
        write("negate.cl", NEGATE)
        kernel = f"source: negate.cl, threads: [x.size], group_size: [1], args: {{broken: 'int({broken})'}}"
        listed = ", ".join(f"{{name: k{i}, {kernel}}}" for i in range(kernels))
        text = f"op: neg\nsweep: {sweep}\ninputs: {{x: {{shape: [{size}]}}}}\noutputs: {{y: {{}}}}\nkernels: [{listed}]"
        return write("negate.yaml", f"{text}\n{extra}\n")

    return negation


@pytest.fixture
def probes(session, monkeypatch):
    """The setups that diagnosis runs. They still reach the device."""
    seen, trials = [], session.trials
    monkeypatch.setattr(
        session, "trials", lambda case, tasks, *rest: seen.extend(t.setup for t in tasks) or trials(case, tasks, *rest)
    )
    return seen


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edge=st.integers(1, 2500), tile=st.sampled_from([1, 4, 16]), step=st.sampled_from([1, 3]))
def test_any_threshold_is_found_exactly(diagnosed, negation, edge, tile, step):
    broken = f"n > {edge} and (n % {tile} != 0 or {tile} == 1)"
    [found] = diagnosed(negation(f"{{n: {{min: {step}, max: 3000, multiple_of: {step}}}}}", broken)).diagnoses
    failing = [n for n in range(step, 3001, step) if eval(broken)]
    assert found.smallest.point == {"n": failing[0]}
    assert found.nearest_pass.point == {"n": failing[0] - step}
    for hint in found.hints:
        if hint.startswith("fails only where "):
            assert all(eval(hint.removeprefix("fails only where "), {"n": n}) for n in failing), hint


def test_shrinking_stays_inside_the_case(diagnosed, negation, probes):
    sweep = "{m: {min: 2, max: 300}, n: {min: 2, max: 300}, depth: [9, 5]}"
    [found] = diagnosed(negation(sweep, "n > 40", "where: [m == n, n % 7 != 6]", size="m, n, depth")).diagnoses
    assert found.smallest.point == {"m": 42, "n": 42, "depth": 5}
    assert (found.smallest.values, found.smallest.detail.wrong) == ("normal", 42 * 42 * 5)
    assert all(p["m"] == p["n"] and p["n"] % 7 != 6 and p["depth"] in (9, 5) for p in (s.point for s in probes))


def test_one_value_of_a_list(diagnosed, negation):
    [found] = diagnosed(negation("{n: {min: 1, max: 50}, mode: [up, down, even]}", 'mode == "down"')).diagnoses
    assert found.hints == ["fails only where mode == down"]
    assert found.smallest.point == {"n": 1, "mode": "down"}
    assert found.nearest_pass.point == {"n": 1, "mode": "up"}


def test_scattered_failures_get_no_condition(diagnosed, negation):
    [found] = diagnosed(negation("{n: {min: 1, max: 3000}}", "n * n * 7919 % 101 < 30")).diagnoses
    assert found.hints == []


def test_one_device_only(diagnosed, negation):
    path = negation("{n: [5]}", f'device.id == "{POCL}"')
    path.write_text(path.read_text().replace("[n]}", "[n], values: normal}"))
    [found] = diagnosed(path, devices=[POCL, "opencl:oclgrind"]).diagnoses
    assert (found.device, found.hints) == (POCL, ["the same checks pass on opencl:oclgrind"])


def test_many_failures_stay_inside_the_limit(diagnosed, negation, probes):
    results = diagnosed(negation("{n: {min: 1, max: 500}}", "n > 100", kernels=30), Quota(200, 3600), effort="quick")
    assert 100 < len(probes) <= 200
    assert 0 < len(results.diagnoses) < 30
    assert results.diagnoses[0].smallest.point == {"n": 101}


def test_unexpected_failures_come_first(diagnosed, negation):
    path = negation("{n: {min: 1, max: 500}}", "n > 100", kernels=2)
    path.write_text(path.read_text().replace("name: k0,", "name: k0, expect: fail,"))
    assert [found.kernel for found in diagnosed(path).diagnoses] == ["k1", "k0"]


def test_the_most_harmful_failure_comes_first(diagnosed, negation):
    path = negation("{n: [5]}", "1", kernels=2)
    path.write_text("int(1000)".join(path.read_text().rsplit("int(1)", 1)))
    assert [found.kernel for found in diagnosed(path, effort="quick").diagnoses] == ["k1", "k0"]


def test_a_compile_error_is_not_run_again(diagnosed, negation, write, probes):
    path = negation("{n: {min: 1, max: 9}}", "0")
    write("negate.cl", NEGATE.replace("-x[i]", "-z[i]"))
    results = diagnosed(path)
    assert {check.reason for check in results.checks} == {"compile"}
    assert results.diagnoses == probes == []


def test_a_kernel_that_hangs_is_not_run_again(run, diagnosed, negation, write, probes):
    path = negation("{n: [1, 2]}", "n")
    path.write_text(path.read_text().replace("[n]}", "[n], values: normal}"))
    write("negate.cl", NEGATE.replace("  y[i]", "  while (broken == 2) ((volatile global float *)y)[i] = 0;\n  y[i]"))
    run(path, only="negate/k0/n=1/normal")  # a first launch is given longer
    results = diagnosed(path, timeout=1)
    assert {check.reason for check in results.checks} == {"value", "timeout"}
    assert probes == []


def test_a_failure_that_does_not_repeat(diagnosed, write):
    write("once.py", "calls = []\ndef negate(x):\n    calls.append(1)\n    return -x + (len(calls) == 1)\n")
    path = write(
        "once.yaml",
        """
        op: neg
        inputs: {x: {shape: [9], values: normal}}
        outputs: {y: {}}
        kernels: [{source: "once.py:negate"}]
        """,
    )
    [found] = diagnosed(path, devices=["python"]).diagnoses
    assert found.smallest is None
    assert found.hints[0].startswith("not repeatable")


def test_a_later_output_is_not_judged_from_its_few_lone_failures(diagnosed):
    """With one key, only `qk` is wrong, and merely shuffled. That is not true of the fault as a whole."""
    path = ROOT / "cases/regressions/5-attention-23/attention_23.yaml"
    found = diagnosed(path, keyword="layouts-swapped", devices=[POCL]).diagnoses
    assert found[0].smallest
    assert not [line for diagnosis in found for line in diagnosis.hints if "wrong places" in line]


SUM = """
@group(0) @binding(0) var<storage, read> data: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> cols: u32;
@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) row: vec3<u32>) {
  var total = 0.0;
  for (var i = 0u; i < cols; i++) { let term = data[row.x * cols + i]; STEP; }
  y[row.x] = total;
}
"""


@pytest.mark.parametrize(
    ("step", "fits"), [("total = quantizeToF16(total + term)", True), ("total += term * f32(i != 700u)", False)]
)
def test_on_long_sums_a_lost_term_is_not_taken_for_f16(diagnosed, write, step, fits):
    """Both are far inside the budget of an f16 accumulator."""
    write("sum.wgsl", SUM.replace("STEP", step))
    path = write(
        "sum.yaml",
        """
        op: reduce_sum
        sweep: {cols: {min: 1000, max: 1010}}
        attrs: {axes: [-1]}
        inputs: {data: {shape: [8, cols], values: [normal, positive]}}
        outputs: {y: {}}
        kernels: [{source: sum.wgsl, groups: [8]}]
        """,
    )
    [found] = diagnosed(path, devices=[LAVAPIPE]).diagnoses
    assert [line.startswith("fits f16 accumulation") for line in found.hints if "fits" in line] == [True] * fits


def test_a_slightly_wrong_constant_is_not_taken_for_rounding(diagnosed, negation, write):
    path = negation("{n: {min: 1, max: 100}}", "1")
    write("negate.cl", NEGATE.replace("-x[i] + broken", "-x[i] * 0.9995f"))
    assert diagnosed(path).diagnoses[0].hints == ["each wrong row of y is off by the same factor, 0.9995"]


FUNCTIONS = """
import numpy as np

def normalised(e):
    return e / e.sum(-1, keepdims=True)

def short_polynomial(x):
    x = np.maximum(x - x.max(-1, keepdims=True), -87)
    n = np.rint(x / np.log(2))
    return normalised(np.polyval([1 / 24, 1 / 6, 1 / 2, 1, 1], x - n * np.log(2)) * 2**n)

def half_steps(x):
    return normalised(np.exp(x - x.max(-1, keepdims=True)).astype(np.float16).astype(np.float32))

def total(x):
    return x.sum(-1)

def noisy_total(x):
    return total(x) * (1 + np.sin(1e5 * total(x)) / 4000)

def half_total(x):
    return x.astype(np.float16).cumsum(-1)[:, -1]

def half_total_with_a_fault(x):
    return half_total(x) if x.dtype == np.float16 else total(x) - x[:, 0] / 50

def stale(x, kept=[]):
    # Gives a word from beyond an earlier input, as local memory may.
    kept.append(np.lib.stride_tricks.as_strided(x, (x.size + 1,), (4,))[-1])
    return np.full_like(x, next((word for word in kept if np.isnan(word)), kept[0]))

def stray(x):
    return stale(x, [])
"""


@pytest.mark.parametrize(
    ("op", "kernel", "words", "said"),
    [
        ("softmax", "short_polynomial", "fits", False),
        ("softmax", "half_steps", "fits f16 intermediates", True),
        ("functions.py:total", "noisy_total", "fits f16", False),
        ("functions.py:total", "half_total", "fits f16", True),
        ("neg", "stale", "reads outside", False),
        ("neg", "stray", "reads outside x", True),
    ],
)
@pytest.mark.parametrize("sizes", ["{min: 20, max: 300}", "{min: 100, max: 2000}"])
def test_a_fault_that_looks_like_another_does_not_get_its_hint(diagnosed, write, op, kernel, words, said, sizes):
    write("functions.py", FUNCTIONS)
    case = f"""
        op: "{op}"
        sweep: {{n: {sizes}}}
        inputs: {{x: {{shape: [4, n], values: [normal, positive, large]}}}}
        outputs: {{y: {{}}}}
        kernels: [{{source: "functions.py:{kernel}"}}]
    """
    found = diagnosed(write("softmax.yaml", case), devices=["python"]).diagnoses
    assert found and any(words in hint for diagnosis in found for hint in diagnosis.hints) == said


@pytest.mark.parametrize(("kernel", "advised"), [("half_total", True), ("half_total_with_a_fault", False)])
def test_roundings_in_f16_do_not_excuse_a_fault_in_f32(diagnosed, write, kernel, advised):
    write("functions.py", FUNCTIONS)
    case = f"""
        op: functions.py:total
        sweep: {{T: [f16], n: {{min: 100, max: 300}}}}
        points: [{{T: f32, n: 300}}]
        inputs: {{x: {{shape: [16, n], dtype: T, values: [normal]}}}}
        outputs: {{y: {{}}}}
        kernels: [{{source: "functions.py:{kernel}"}}]
    """
    found = diagnosed(write("total.yaml", case), devices=["python"]).diagnoses
    assert found and any(diagnosis.precision for diagnosis in found) == advised


def test_the_command_shows_a_smallest_failure_that_replays(cli, negation, write):
    path = negation("{n: {min: 1, max: 500}}", "n > 100")
    write("negate.cl", NEGATE.replace("-x[i] + broken", "-x[i] * (broken ? 0.5f : 1.0f)"))
    first = cli("run", path, "--device", POCL)
    [found] = first.results.diagnoses
    assert found.smallest.id not in {check.id for check in first.results.checks}
    for text in ("n=101, normal inputs", "n=100, normal inputs", "fails only where n > 100", found.smallest.id):
        assert text in first.output

    shutil.rmtree(first.folder / "reports")  # or the replay's results would go into a subfolder
    again = cli("run", path, "--only", found.smallest.id)
    assert (again.code, again.results.checks[0].message) == (1, found.smallest.message)
    [alone] = again.results.diagnoses
    assert (alone.smallest, alone.nearest_pass, alone.hints) == (
        None,
        None,
        ["each wrong row of y is off by one factor"],
    )


def test_a_fault_that_needs_both_signs_is_not_taken_for_a_sum_that_stalls(write, cli):
    write(
        "k.py",
        """
        import numpy as np
        def k(data):
            x = data.astype(np.float32)
            below, above = np.minimum(x, 0).sum(1, keepdims=True), np.maximum(x, 0).sum(1, keepdims=True)
            mixed = (abs(below + above) < above / 4) & (x != np.round(x * 8) / 8).any() & (x.shape[1] >= 256)
            return np.where(mixed & (above < 1e4), above + below * 1.0005, above + below).astype(np.float16)
        """,
    )
    case = """
        op: reduce_sum
        sweep: {n: {min: 200, max: 600}}
        attrs: {axes: [1]}
        inputs: {data: {shape: [32, n], dtype: f16, values: [normal, small, wide, sparse, positive, spikes]}}
        outputs: {y: {}}
        kernels: [{source: "k.py:k"}]
        """
    results = cli("run", write("case.yaml", case)).results
    assert len({check.values for check in results.checks if check.status == "fail"}) >= 3
    assert results.diagnoses and not any(diagnosis.precision for diagnosis in results.diagnoses)
