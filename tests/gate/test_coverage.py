"""Real runs of a case whose sweep changes: a narrower one is lost coverage, and a wider one is not."""

import json

import pytest
from support import POCL
from support.synthetic import Workspace

SOURCE = """kernel void softsign(global const float *x, global float *y, int size) {
  for (int i = get_global_id(0); i < size; i += 64) y[i] = x[i] / (1 + fabs(x[i]));
}"""
CASE = """op: softsign
sweep: {{m: {m}, n: {n}}}
where: [{where}]
points: [{points}]
let: {{width: {width}}}
inputs: {{x: {{shape: {shape}, values: {values}}}}}
outputs: {{y: {{}}}}
kernels: [{{source: softsign.cl, args: {{size: x.size}}, groups: [1], group_size: [64], where: [{own}]}}]
"""
DEFAULTS = {
    "m": "{min: 1, max: 9}",
    "n": "{min: 1, max: 300}",
    "shape": "[m, n]",
    "width": "n",
    "where": "",
    "own": "",
    "points": "",
    "values": "[normal, negative, large]",
}


@pytest.fixture
def check(write, run):
    def check(changes, **options):
        write("softsign.cl", SOURCE)
        return run(write("softsign.yaml", CASE.format(**DEFAULTS | changes)), devices=[POCL], **options)

    return check


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ({"n": "[1, 65, 200]"}, {"n": "[1, 2, 3]"}, "n is no longer checked at 65, 200"),
        ({}, {"n": "{min: 1, max: 299}"}, "n is no longer checked at 300"),
        ({}, {"n": "{min: 2, max: 4096}"}, "n is no longer checked at 1"),
        ({}, {"n": "[1, 2, 300]"}, "n is no longer checked at 3, 4"),
        ({"n": "{min: 4, max: 300}"}, {"own": "n % 4 == 0"}, "n is no longer checked at 5"),
        ({}, {"shape": "[m, 300]"}, "the input x no longer varies with n"),
        ({"shape": "[m, width]"}, {"shape": "[m, width]", "width": "300"}, "the input x no longer varies with n"),
        ({"shape": "[64 * n]"}, {"shape": "[n]"}, "axis -1 of the input x now reaches 300, not 19,200"),
        ({"shape": "[m + 1, n]"}, {}, "axis -2 of the input x now reaches 9, not 10"),
        ({"shape": "[m, 2 * n]"}, {"m": "{min: 1, max: 40}"}, "axis -1 of the input x now reaches 300, not 600"),
        ({}, {"where": "n != 65"}, "the new condition `n != 65`"),
        ({"where": "m <= n or n == 1"}, {"where": "m != n or n == 1"}, "the new condition"),
        ({"points": "{m: 1, n: 5000}"}, {"points": "{m: 1, n: 4000}"}, "n is no longer checked at 5000"),
        ({}, {"values": "[normal, negative, outlier]"}, "no check has large inputs"),
        ({}, {"n": "{min: 1, max: 400}", "own": "n != 65 or device.id == 'none'"}, "now skipped"),
    ],
)
def test_a_narrower_sweep_is_lost_coverage(check, tmp_path, before, after, said):
    work = Workspace(tmp_path)
    work.accept(check(before))
    outcome = work.gate(check(after))
    assert (outcome.exit_code, "COVERAGE LOST" in outcome.output, said in outcome.output) == (1, True, True)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"shape": "[m, width]"}),
        ({}, {"shape": "[m, 2 * n]"}),
        ({"shape": "[m * n]"}, {"shape": "[m * n]", "m": "{min: 1, max: 40}"}),
        ({}, {"n": "{min: 1, max: 301}"}),
        ({}, {"n": "{min: 1, max: 4096}"}),
        ({}, {"m": "{min: 1, max: 40}"}),
        ({"n": "{min: 1, max: 20}"}, {"n": "{min: 1, max: 21}"}),
        ({"n": "[1, 65, 200]"}, {"n": "[200, 1, 7, 65]"}),
        ({"n": "[1, 65, 200]"}, {}),
        ({"own": "n <= 64"}, {"own": "n <= 128"}),
        ({"own": "n <= 64"}, {"own": "n <= 64", "n": "{min: 1, max: 4096}"}),
        ({"where": "m != n"}, {}),
        ({"where": "m * n < 100000"}, {"n": "{min: 1}", "where": "m * n < 100000"}),
        ({}, {"values": "[normal, negative, large, outlier]"}),
        ({}, {"n": "{min: 1, max: 4096}", "own": "n <= 300 or device.id == 'none'"}),
    ],
)
def test_a_wider_sweep_passes(check, tmp_path, before, after):
    work = Workspace(tmp_path)
    work.accept(check(before))
    outcome = work.gate(check(after))
    assert outcome.exit_code == 0, outcome.output


def test_a_skip_at_a_newly_planned_threshold_is_no_loss(check, tmp_path):
    work, wide = (
        Workspace(tmp_path),
        {"m": "{max: 250}", "own": "m * n <= 65536 or m < 200 or n < 200 or device.id == 'none'"},
    )
    work.accept(check(wide, effort="normal"))
    baseline = json.loads(work.baseline.read_text())
    entry = baseline["kernels"]["softsign/softsign"][POCL]
    assert entry["coverage"].pop("crossings") and entry["pools"]["normal"].pop("skip")
    assert entry["coverage"].pop("extents")  # as in a baseline from before they were recorded
    entry["coverage"]["plan"] = "before"
    work.baseline.write_text(json.dumps(baseline))
    outcome = work.gate(check(wide, effort="normal"))
    assert outcome.exit_code == 0, outcome.output


def test_shards_and_replays_record_the_same_sweep(check, tmp_path):
    work, whole = Workspace(tmp_path), check({})
    work.accept(whole)
    written = work.baseline.read_bytes()
    work.accept(*(check({}, shard=(i, 2)) for i in (1, 2)))
    assert work.baseline.read_bytes() == written
    assert work.gate(whole, check({}, only=whole.checks[0].id)).exit_code == 0


def test_a_baseline_without_sweeps_counts_checks_and_says_so(check, tmp_path):
    work = Workspace(tmp_path)
    work.accept(check({"n": "[1, 65, 200]"}))
    baseline = json.loads(work.baseline.read_text())
    del baseline["unchecked"], baseline["kernels"]["softsign/softsign"][POCL]["coverage"]
    work.baseline.write_text(json.dumps(baseline))
    outcome = work.gate(check({"n": "[1, 65, 200]"}))
    assert (outcome.exit_code, "only counted" in outcome.output) == (0, True)
    assert work.gate(check({"n": "[1]", "m": "[1]"})).exit_code == 1
