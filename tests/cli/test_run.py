"""`gpudiff run`, as its users see it."""

import json
import os
import pty
import re
import shlex
import subprocess
import sys
from collections import Counter

import pytest
from support import LAVAPIPE, POCL, ROOT

from gpudiff.results.store import load
from gpudiff.results.summary import exit_code, summarise

EXAMPLES = ROOT / "tests" / "examples"
SOFTMAX = EXAMPLES / "softmax.yaml"


@pytest.fixture
def unmarked(write):
    """The softmax example, whose faulty kernel is now a surprise."""
    write("softmax.cl", (EXAMPLES / "softmax.cl").read_text())
    return write("softmax.yaml", SOFTMAX.read_text().replace("    expect: fail\n", ""))


def test_the_examples_pass_and_their_faults_are_caught(run):
    results = run(SOFTMAX, EXAMPLES / "swiglu.yaml")
    assert {row.name: row.verdict for row in summarise(results)} == {
        "softmax/good": "pass",
        "softmax/bad-tail": "caught",
        "swiglu/good": "pass",
        "swiglu/bad-dense": "caught",
    }
    failures = [check for check in results.checks if check.status == "fail"]
    assert all(check.point["cols"] % 64 == 1 for check in failures if check.case == "softmax")
    assert all(check.layout == "padded" for check in failures if check.case == "swiglu")
    assert exit_code(results) == 0


def test_lists_and_one_pattern_give_one_check_a_point(run):
    checks = run(EXAMPLES / "speed.yaml").checks
    assert Counter(check.status for check in checks) == {"pass": 2000}
    assert len({check.id for check in checks}) == 2000


def test_a_failure_reads_well_and_replays(cli, unmarked):
    done = cli("run", unmarked.name, "--device", POCL, "--effort", "quick", "--seed", 7)
    assert done.code == 1
    assert "FAIL softmax / bad-tail on opencl:pocl" in done.output
    assert "\x1b" not in done.output
    lines = dict(reversed(re.findall(r"(?m)^  (\w+) +(.*)", done.output)))  # of the first failure
    assert "expected" in lines["worst"] and "+-" in lines["worst"]
    replay = cli(*shlex.split(lines["replay"])[1:])
    assert replay.code == 1
    (check,) = load(replay.folder / "reports/replay/results.json").checks
    assert check.message == lines["worst"]


def test_results_are_strict_json_with_the_documented_keys(cli, unmarked):
    def refuse(constant):
        raise AssertionError(constant)

    done = cli("run", unmarked, "--device", POCL, "-k", "bad")
    results = json.loads((done.folder / "reports/results.json").read_text(), parse_constant=refuse)
    assert (results["format"], results["seed"], results["shard"], results["complete"]) == (1, 0, None, True)
    assert [device["id"] for device in results["devices"]] == [POCL]
    keys = {"id", "case", "kernel", "device", "point", "values", "status", "reason", "worst", "rms"}
    assert all(keys <= check.keys() for check in results["checks"])
    reasons = {check["reason"] for check in results["checks"] if check["status"] != "weak"}
    assert reasons == {None, "imprecise", "value", "nonfinite"}
    assert 0 < sum(check["detail"] is not None for check in results["checks"]) <= 6


def test_the_seed_changes_numbers_but_not_ids(run):
    first, second = (run(SOFTMAX, keyword="good", effort="quick", seed=seed).checks for seed in (0, 1))
    assert [check.id for check in first] == [check.id for check in second]
    assert [check.rms for check in first] != [check.rms for check in second]


def test_a_check_is_the_same_alone_as_in_a_run(run):
    for check in run(EXAMPLES / "swiglu.yaml", effort="quick").checks[::7]:
        (alone,) = run(EXAMPLES / "swiglu.yaml", only=check.id).checks
        assert (alone.id, alone.status, alone.worst, alone.rms) == (check.id, check.status, check.worst, check.rms)


def test_jobs_do_not_change_results(cli):
    def checks(jobs):
        return cli("run", SOFTMAX, "--device", POCL, "--jobs", jobs).results.checks

    assert checks(1) == checks(3)


def test_shards_split_the_work_without_overlap(run):
    whole = [check.id for check in run(SOFTMAX, effort="quick").checks]
    parts = [[check.id for check in run(SOFTMAX, effort="quick", shard=(i, 3)).checks] for i in (1, 2, 3)]
    assert all(parts)
    assert sorted(id_ for part in parts for id_ in part) == sorted(whole)


def test_a_known_bug_that_no_check_finds_fails_the_run(run, unmarked):
    unmarked.write_text(SOFTMAX.read_text().replace("DROP_TAIL: true", "DROP_TAIL: false"))
    assert exit_code(run(unmarked, effort="quick")) == 1
    assert exit_code(run(unmarked, only="softmax/bad-tail/rows=1,cols=65/normal")) == 0


def test_a_compile_error_does_not_count_as_the_known_bug(run, unmarked):
    unmarked.write_text(SOFTMAX.read_text().replace("DROP_TAIL: true", "GROUP: nonsense"))
    results = run(unmarked, effort="quick", keyword="bad")
    assert {check.reason for check in results.checks} == {"compile"}
    assert exit_code(results) == 1


def test_a_mark_for_another_device_excuses_nothing(run, unmarked):
    unmarked.write_text(SOFTMAX.read_text() + "    expect_on: [cuda]\n")
    assert exit_code(run(unmarked, effort="quick")) == 1


def test_a_simulators_few_checks_do_not_show_that_a_bug_is_gone(run):
    results = run(SOFTMAX, devices=["opencl:oclgrind"], effort="quick", keyword="bad")
    for check in results.checks:
        check.status = "pass"
    assert results.checks and exit_code(results) == 0


def test_a_device_that_a_kernel_rules_out_gets_one_skip(run, unmarked):
    unmarked.write_text(SOFTMAX.read_text() + "    where: device.subgroup_size == 77\n")
    (check,) = run(unmarked, keyword="bad").checks
    assert (check.status, check.reason) == ("skip", "the device does not meet `device.subgroup_size == 77`")


def test_no_device_exits_3_and_names_the_remedy(cli, tmp_path):
    bare = {"GPUDIFF_CACHE": str(tmp_path / "empty"), "OCL_ICD_VENDORS": str(tmp_path)}
    done = cli("run", SOFTMAX, "--device", "pocl", env=bare)
    assert done.code == 3
    assert "gpudiff drivers install" in done.output


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["-k", "nothing-has-this"], 3, "No kernel matches -k"),
        (["--device", "opencl:absent"], 3, "no device matches --device"),
        (["--only", "softmax/god/rows=1,cols=2/normal"], 2, "did you mean 'softmax/good'"),
        (
            ["--only", "softmax/good/rows=2,cols=2/normal"],
            2,
            "rows=2 is outside the sweep of softmax, whose ids have 1",
        ),
        (["--shard", "0/2"], 2, "I/N"),
        (["--out", str(SOFTMAX / "below-a-file")], 2, "cannot make the folder"),
    ],
)
def test_commands_that_check_nothing_say_why(cli, arguments, code, words):
    done = cli("run", SOFTMAX, *arguments)
    assert (done.code, words in done.output) == (code, True), done.output


def test_devices_lists_the_installed_drivers_with_no_environment_variable(cli):
    done = cli("devices", "--effort", "deep")
    ids = {line.split()[0] for line in done.output.splitlines() if line[:1].strip()}
    assert {LAVAPIPE, f"{LAVAPIPE}-subgroup4", f"{LAVAPIPE}-subgroup16", POCL, "opencl:oclgrind"} <= ids


def test_a_terminal_gets_a_progress_bar_and_colour(tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "gpudiff", "run", SOFTMAX, "--device", POCL, "--effort", "quick"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        screen = b""
        with pytest.raises(OSError):  # how a terminal says that it has closed
            while True:
                screen += os.read(ours, 4096)
    assert process.returncode == 0
    assert b"Checking" in screen
    assert b"\x1b[32m" in screen


def test_control_characters_in_a_name_do_not_reach_the_terminal(cli, unmarked):
    unmarked.write_text(SOFTMAX.read_text().replace("name: good", 'name: "a\\e]0;b\\a[red]"'))
    done = cli("run", unmarked, "--device", POCL, "--effort", "quick")
    assert "a\\x1b]0;b\\x07[red]" in done.output
    assert "\x1b" not in done.output
