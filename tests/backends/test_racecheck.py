"""Reading compute-sanitizer's log. The log is in the form that CUDA 13's has; nothing here runs it."""

import pytest
from support.synthetic import check, results

from gpudiff.backends.cuda import racecheck
from gpudiff.backends.cuda.launcher import Launcher
from gpudiff.backends.launching import Fault, Skip
from gpudiff.reports.omissions import omissions
from gpudiff.results.summary import summarise

LOG = """\
========= COMPUTE-SANITIZER
========= {}: Race reported between Write access at k(const float *, float *, int)+0x1a0 in my dir/k.cu:7
=========     and Read access at k(const float *, float *, int)+0x1c0 in my dir/k.cu:9 [256 hazards]
=========
========= RACECHECK SUMMARY: 1 hazard displayed
"""


def test_an_error_is_a_race_and_a_warning_is_a_remark():
    assert "lockstep orders a write at my dir/k.cu:7 and" in racecheck.check(LOG.format("Warning"), 0)
    assert racecheck.check("========= RACECHECK SUMMARY: 0 hazards displayed", 0) is None
    with pytest.raises(Fault, match=r"a write at my dir/k\.cu:7 and a read at my dir/k\.cu:9$") as raised:
        racecheck.check(LOG.format("Error"), 0)
    assert raised.value.reason == "race"


@pytest.mark.parametrize(("log", "exit_code"), [("========= Error: no device", 0), (LOG.format("Warning"), 1), ("", 0)])
def test_a_run_that_did_not_finish_is_a_skip(log, exit_code):
    with pytest.raises(Skip, match="did not finish"):
        racecheck.check(log, exit_code)


def test_it_is_used_in_deep_runs_and_on_request_where_it_is_installed(monkeypatch, tmp_path):
    def efforts(wish):
        monkeypatch.setenv(racecheck.SETTING, wish)
        return [effort for driver in Launcher.drivers() if driver.suffix == "-racecheck" for effort in driver.efforts]

    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert efforts("1") == []
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/compute-sanitizer").touch(0o755)
    assert [efforts(wish) for wish in ("0", "", "1")] == [[], ["deep"], ["quick", "normal", "deep"]]


def test_a_warning_is_shown_though_its_check_passes():
    run = results([check(1, remark=racecheck.check(LOG.format("Warning"), 0))])
    assert "add __syncwarp(): sum/tree" in omissions(run, summarise(run))[0]
