"""The files that `gate` and `report` read and write: nothing stale is read, and nothing of the user's is lost."""

import os
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ROOT
from support.synthetic import Workspace, invoke, results, sweep

from gpudiff.gate import load_baseline, locked, save_baseline
from gpudiff.reports.terminal import print_results
from gpudiff.results.model import Selection
from gpudiff.results.store import REPLAY, UNFINISHED, prepare_folder, save


@pytest.fixture
def work(tmp_path):
    work = Workspace(tmp_path)
    work.accept(results(sweep()))
    return work


def commands(work, path):
    yield invoke("gate", path, "--baseline", work.baseline)
    yield invoke("gate", path, "--baseline", work.baseline, "--update")
    yield invoke("report", path, "--out", work.folder)


def with_source(path, text):
    run = results(sweep(), sources={path: text})
    run.kernels[0].sources = [path]
    return run


@pytest.mark.parametrize(("marked", "given"), [("0", "0/results.json"), ("0", "0"), ("0", ""), ("1", "")])
def test_results_from_before_an_unfinished_run_are_refused(work, marked, given):
    (work.folder / "runs" / marked).mkdir(exist_ok=True)
    (work.folder / "runs" / marked / UNFINISHED).touch()
    for outcome in commands(work, work.folder / "runs" / given):
        assert (outcome.exit_code, "was killed" in outcome.output) == (2, True)


def test_results_of_other_sources_are_refused(work):
    work.files([with_source("cases/sum.cl", "new"), with_source("C:\\old\\sum.cl", "old")])
    for outcome in commands(work, work.folder / "runs"):
        assert (outcome.exit_code, "they differ in sum.cl" in outcome.output) == (2, True)
    assert work.gate(with_source("cases/sum.cl", "same"), with_source("/other/sum.cl", "same")).exit_code == 0


def test_a_replay_counts_only_where_it_is_named(work):
    folder = work.folder / "runs" / "0"
    save(results(sweep([1], [1]), selection=Selection(only="x")), folder / REPLAY / "results.json")
    assert invoke("gate", folder, "--baseline", work.baseline, "--all").exit_code == 0
    assert invoke("gate", folder / REPLAY, "--baseline", work.baseline).exit_code == 1


@pytest.mark.parametrize("name", ["report.html", "junit.xml"])
def test_another_tools_report_is_kept(work, name):
    (work.folder / name).write_text("<testsuites name='pytest'/>")
    before = work.baseline.read_bytes()
    run = results(sweep([3]))
    for outcome in work.report(run), work.gate(run, flags=["--out", work.folder, "--update"]):
        assert (outcome.exit_code, name in outcome.output) == (2, True)
    assert ((work.folder / name).read_text(), work.baseline.read_bytes()) == ("<testsuites name='pytest'/>", before)


def test_our_own_files_are_overwritten(work):
    shutil.copy(ROOT / "tests/stored/format-1/results.json", work.folder)
    assert work.report(results(sweep())).exit_code == 0
    prepare_folder(work.folder)
    assert work.report(results(sweep([3]))).exit_code == 0
    assert "<failure" in (work.folder / "junit.xml").read_text()


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege, and there are no modes")
def test_update_follows_a_link_and_keeps_the_mode(work):
    real = work.baseline.rename(work.folder / "real.json")
    real.chmod(0o640)
    work.baseline.symlink_to(real.name)
    work.accept(results(sweep([3])))
    assert (work.baseline.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
    assert '"fail"' in real.read_text()
    assert sorted(path.name for path in work.folder.iterdir()) == ["baseline.json", "real.json", "runs"]


def test_an_update_waits_for_another(work, cli):
    (path,) = work.files([results(sweep(device="opencl:gpu"))])
    with ThreadPoolExecutor() as pool, locked(work.baseline):
        mine = load_baseline(work.baseline)
        other = pool.submit(cli, "gate", path, "--baseline", work.baseline, "--update")
        time.sleep(1.5)
        mine.kernels["sum/tree"]["opencl:third"] = mine.kernels["sum/tree"]["opencl:pocl"]
        save_baseline(mine, work.baseline)
    assert other.result().code == 0
    assert set(load_baseline(work.baseline).kernels["sum/tree"]) == {"opencl:pocl", "opencl:gpu", "opencl:third"}


@pytest.mark.parametrize(
    ("inserted", "message"),
    [("<<<<<<< HEAD\n", "it holds a merge conflict"), ("// ours\n", "JSON is malformed")],
)
def test_a_damaged_baseline_is_refused_with_its_line(work, inserted, message):
    work.baseline.write_text(work.baseline.read_text().replace('"drivers"', inserted + '"drivers"'))
    outcome = work.gate(results(sweep()))
    assert outcome.exit_code == 2 and f"baseline.json:4: not a gpudiff baseline: {message}" in outcome.output


def test_checks_that_an_older_release_chose_are_not_blamed_on_the_case(work):
    assert "older gpudiff" in work.gate(results(sweep(sizes=range(1, 20)), draws=9)).output
    assert "older gpudiff" not in work.gate(results(sweep(sizes=range(1, 20)))).output


def test_a_name_cannot_start_a_line_of_its_own(work, capsys):
    print_results(results(sweep([3], kernel="k\nKernels: 1 passed")), work.folder)
    assert "\nKernels: 1 passed" not in capsys.readouterr().out
