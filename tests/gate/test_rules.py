"""Each rule for one kernel on one device, through the CLI."""

import random

import pytest
from support.synthetic import Workspace, check, results, sweep

from gpudiff.gate import Baseline, compare, updated
from gpudiff.results.coverage import Coverage
from gpudiff.results.merge import merge

ALL = range(1, 21)
PASSES = "The gate passes"


def fail(n, **fields):
    return check(n, "fail", **fields)


def weak(*sizes):
    return [check(n, "weak" if n in sizes else "pass") for n in ALL]


EXACT = {"worst": 0.0, "rms": 0.0, "ulp": 0.0}
# Before; after; what is said on the baseline's seed; what on another. Capitals fail the gate.
RULES = {
    "unchanged": (sweep(), sweep(), PASSES, PASSES),
    "new failure": (sweep(), sweep([3]), "NEW FAILURE", "NEW FAILURE"),
    "new failing kernel": (sweep(), sweep() + sweep([3], kernel="other"), "NEW FAILURE", "NEW FAILURE"),
    "known failure": (sweep([3]), sweep([3]), "known failure", "known failure"),
    "everything is known to fail": (sweep(ALL), sweep(ALL), "known failure", "known failure"),
    "one more among known ones": (sweep([3, 4]), sweep([3, 4, 9]), "SPREAD", "unsure"),
    "one fixed and one broken": (sweep([3, 4]), sweep([3, 9]), "SPREAD", "known failure"),
    "wide spread": (sweep([3]), sweep(ALL), "SPREAD", "SPREAD"),
    "spread to another pattern": (
        [fail(1, values="outlier"), check(1)],
        [fail(1, values="outlier"), fail(1)],
        "SPREAD",
        "unsure",
    ),
    "one more overrun": (
        [fail(1, reason="overrun"), check(2)],
        [fail(1, reason="overrun"), fail(2, reason="overrun")],
        "SPREAD",
        "SPREAD",
    ),
    "wrong becomes a crash": ([fail(1)], [fail(1, reason="crash")], "NEW FAILURE", "NEW FAILURE"),
    "wrong becomes NaN": ([fail(1)], [fail(1, reason="nonfinite")], "NEW FAILURE", "known failure"),
    "a little worse": ([fail(1)], [fail(1, worst=120.0)], "known failure", "known failure"),
    "worse in one check": ([fail(1)], [fail(1, worst=900.0)], "WORSE", "known failure"),
    "worse in many": (sweep(ALL), sweep(ALL, worst=5000.0), "WORSE", "WORSE"),
    "worse in one pattern, beside boundless ones": (
        [fail(1, values="huge", worst=1e30), fail(1, values="wide", worst=1e30), fail(1)],
        [fail(1, values="huge", worst=1e30), fail(1, values="wide", worst=1e30), fail(1, worst=1e14)],
        "WORSE",
        "known failure",
    ),
    "gross beside slight": (
        [fail(1, values="outlier", worst=1.5), check(1)],
        [fail(1, values="outlier", worst=1.5), fail(1, worst=1e6)],
        "SPREAD",
        "WORSE",
    ),
    "a race moves": (
        [fail(1, reason="unstable"), check(2)],
        [check(1), fail(2)],
        "known failure",
        "known failure",
    ),
    "a race begins to crash": (
        [fail(1, reason="unstable"), check(2)],
        [fail(1, reason="crash"), check(2)],
        "NEW FAILURE",
        "NEW FAILURE",
    ),
    "wrong becomes NaN beside a known NaN": (
        [fail(1, values="huge", reason="nonfinite"), fail(1)],
        [fail(1, values="huge", reason="nonfinite"), fail(1, reason="nonfinite")],
        "WORSE",
        "known failure",
    ),
    "fixed": (sweep([3]), sweep(), "fixed", "fixed"),
    "new checks": (sweep(), sweep(sizes=range(1, 30)), "9 new passing checks", "9 new passing checks"),
    "a skip": (sweep(), [check(1, "skip"), *sweep()[1:]], "COVERAGE LOST", "COVERAGE LOST"),
    "a skip hides a failure": (sweep([1]), [check(1, "skip"), *sweep()[1:]], "COVERAGE LOST", "COVERAGE LOST"),
    "a smaller sweep": (sweep(), sweep()[1:], "COVERAGE LOST", "COVERAGE LOST"),
    "one weak": (sweep(), weak(1), "COVERAGE LOST", "unsure"),
    "most weak": (sweep(), weak(*range(2, 21)), "COVERAGE LOST", "COVERAGE LOST"),
    "the only check is weak": ([check(1)], [check(1, "weak")], "COVERAGE LOST", "COVERAGE LOST"),
    "a fix leaves a failing check weak": (sweep([3]), weak(3), "now weak", "now weak"),
    "a fix leaves many weak": (sweep(range(2, 20)), weak(*range(2, 20)), "now weak", "now weak"),
    "a passing check is weak beside a fix": (sweep([3]), weak(4), "COVERAGE LOST", "unsure"),
    "every failing check is weak, and none passes": (sweep(ALL), weak(*ALL), "COVERAGE LOST", "COVERAGE LOST"),
    "new and skipped": (sweep(), [*sweep(), check(1, "skip", kernel="other")], "NOT CHECKED", "NOT CHECKED"),
    "known to be weak": (weak(*ALL), weak(*ALL), PASSES, PASSES),
    "new and weak": (sweep(), [*sweep(), check(1, "weak", kernel="other")], "COVERAGE LOST", "COVERAGE LOST"),
    "drift": (sweep(), sweep(rms=0.1, ulp=20.0), "DRIFT", "DRIFT"),
    "slight drift": (sweep(), sweep(rms=0.02, ulp=4.0), PASSES, PASSES),
    "drift in one check": ([check(1)], [check(1, rms=0.1, ulp=20.0)], "DRIFT", "unsure"),
    "drift in one large output": ([check(1)], [check(1, rms=0.25, worst=0.8, ulp=50.0)], "DRIFT", "DRIFT"),
    "drift in long sums alone": (
        [check(1, rms=0.2), *sweep(sizes=range(2, 21), rms=1e-4)],
        [check(1, rms=0.2), *sweep(sizes=range(2, 21), rms=1e-2)],
        "DRIFT",
        "DRIFT",
    ),
    "exact no more": (sweep(**EXACT), sweep(ulp=30.0), "DRIFT", "DRIFT"),
    "exact by luck": ([check(1, **EXACT)], [check(1, ulp=0.4)], PASSES, PASSES),
    "accurate by luck": ([check(1, rms=1e-4, ulp=0.001)], [check(1, rms=0.05, ulp=0.5)], PASSES, PASSES),
    "added checks are no drift": (
        [check(99, rms=1e-4)],
        [check(99, rms=1e-4), *sweep(rms=0.3)],
        "new checks",
        "new checks",
    ),
}


@pytest.mark.parametrize("data", [{}, {"seed": 1}, {"draws": 1}], ids=str)
@pytest.mark.parametrize("name", RULES)
def test_rule(tmp_path, name, data):
    before, after, *said = RULES[name]
    work = Workspace(tmp_path)
    work.accept(results(before))
    outcome = work.gate(results(after, **data))
    assert said[bool(data)] in outcome.output
    assert outcome.exit_code == said[bool(data)].isupper()
    assert "draws" not in data or "to be sure" not in outcome.output
    work.accept(results(after, **data))
    assert work.gate(results(after, **data)).exit_code == 0


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (results(sweep([3]), expect="fail"), results(sweep([4, 5]), expect="fail"), PASSES),
        (results(sweep([3]), expect="fail"), results(sweep(ALL), expect="fail"), "SPREAD"),
        (results(sweep([3]), expect="fail"), results(sweep(), expect="fail"), "NOT CAUGHT"),
        (results(sweep([3]), expect="fail"), results(sweep(ALL, reason="compile"), expect="fail"), "NEW FAILURE"),
        (results(sweep([3]), expect="fail"), results(sweep([3])), "NEW FAILURE"),
        (results(sweep(ALL, reason="compile"), expect="fail"), results(sweep(), expect="fail"), "NOT CAUGHT"),
        (results(sweep()), results(sweep(), expect="fail"), "NOT CAUGHT"),
        (
            results([check(1, "skip"), check(1, kernel="other")], expect="fail"),
            results([check(1), check(1, kernel="other")], expect="fail"),
            "NOT CAUGHT",
        ),
        (results(sweep()), results(sweep([3]), expect="fail"), "now expected"),
        (results(sweep(), expect="fail"), results(sweep(), expect="fail"), PASSES),
    ],
)
def test_expected_failures(tmp_path, before, after, said):
    work = Workspace(tmp_path)
    work.accept(before)
    outcome = work.gate(after)
    assert said in outcome.output
    assert outcome.exit_code == said.isupper()


def test_another_plan_hides_no_drift(tmp_path):
    before, after = results(sweep()), results(sweep(sizes=range(2, 21), rms=0.3, ulp=60.0))
    before.kernels[0].coverage = Coverage(ranges={"n": (1, 20, 1)}, plan="a")
    after.kernels[0].coverage = Coverage(ranges={"n": (1, 21, 1)}, plan="b")
    work = Workspace(tmp_path)
    work.accept(before)
    assert "DRIFT" in work.gate(after).output


@pytest.mark.parametrize(("failing", "code"), [(range(1, 80, 4), 0), (range(1, 81), 1)])
def test_a_marked_kernel_may_fail_the_same_share_of_a_wider_sweep(tmp_path, failing, code):
    before, after = results(sweep(range(1, 20, 4)), expect="fail"), results(sweep(failing, range(1, 81)), expect="fail")
    before.kernels[0].coverage = Coverage(ranges={"n": (1, 20, 1)}, plan="a")
    after.kernels[0].coverage = Coverage(ranges={"n": (1, 80, 1)}, plan="b")
    work = Workspace(tmp_path)
    work.accept(before)
    assert work.gate(after).exit_code == code


def test_a_new_driver_is_named_beside_what_changed(tmp_path):
    work = Workspace(tmp_path)
    work.accept(results(sweep(), driver="6.0"))
    assert work.gate(results(sweep(), driver="7.1")).exit_code == 0
    lines = work.gate(results(sweep([3]), driver="7.1")).output.splitlines()
    assert "from 6.0 to 7.1" in next(line for line in lines if "NEW FAILURE" in line)


@pytest.mark.parametrize("checks", [1, 4, 30])
@pytest.mark.parametrize("failing", [0.0, 0.3])
def test_noise_rarely_fails_the_gate(checks, failing):
    """The noisiest kernel there is: one output per check, so each error is a single draw."""
    rng = random.Random(0)

    def run(seed):
        errors = [abs(rng.gauss()) for _ in range(checks)]
        noisy = [
            fail(n, worst=1 + 100 * error)
            if rng.random() < failing
            else check(n, worst=error / 99, rms=error / 99, ulp=error * 5)
            for n, error in enumerate(errors, 1)
        ]
        return results([*noisy, fail(0)] if failing else noisy, seed=seed)

    assert sum(compare(run(1), updated(Baseline(), merge([run(0)]))).exit_code for _ in range(300)) <= 1


@pytest.mark.parametrize(("failing", "said"), [([1, *range(41, 81)], PASSES), (range(1, 81), "SPREAD")])
def test_the_checks_that_a_release_adds_may_show_a_known_failure(tmp_path, failing, said):
    work = Workspace(tmp_path)
    work.accept(results(sweep([1], range(1, 41))))
    assert said in work.gate(results(sweep(failing, range(1, 81)), draws=1)).output
