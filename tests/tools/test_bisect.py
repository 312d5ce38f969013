import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version
from support import synthetic
from support.wheels import FIXED, LAYER_NORM, OLD, own_index, wheel

from gpudiff.backends.releases import install_all
from gpudiff.results.summary import summarise
from gpudiff.tools.bisect.run import Bisection, Search
from gpudiff.tools.bisect.search import changes, next_to_try


def searched(truth):
    tried = {}
    while (position := next_to_try(tried, len(truth))) is not None:
        assert position not in tried
        tried[position] = truth[position]
    return tried


@given(st.lists(st.integers(0, 3), max_size=30).map(sorted), st.sets(st.integers(0, 30)))
def test_the_search_finds_every_change_that_is_not_undone(verdicts, broken):
    truth = [None if position in broken else verdict for position, verdict in enumerate(verdicts)]
    assert changes(searched(truth)) == changes(dict(enumerate(truth)))


@pytest.mark.parametrize("fix", [1, 20, 63])
def test_one_change_among_64_releases_takes_8_runs(fix):
    assert len(searched([position < fix for position in range(64)])) <= 8


def test_a_release_that_skips_the_failing_check_is_no_fix():
    search, found = Search("sum/tree", synthetic.DEVICE), Bisection([Version(str(i)) for i in range(3)])
    for position, status in enumerate(["fail", "skip", "pass"]):
        (row,) = summarise(synthetic.results([synthetic.check(1), synthetic.check(2, status)]))
        found.cells[position] = {search: row.cells[synthetic.DEVICE]}
    assert found.changes(search) == [(0, 2)]


@pytest.fixture
def bisect(tmp_path, write, cli):
    """Two real releases, taken from the user's cache, among made-up ones that cannot run or be installed."""
    for release in install_all([f"onnxruntime=={OLD}", f"onnxruntime=={FIXED}"]):
        shutil.copytree(release.folder, tmp_path.joinpath("cache", *release.folder.parts[-4:]))
    for version in ("1.0.0", OLD, FIXED):
        wheel(tmp_path, version)
    wheel(tmp_path, "1.23.0rc1", module="other")
    case = write("norm.yaml", LAYER_NORM)
    return lambda *flags, path=case: cli("bisect", path, "--package", "onnxruntime", *flags, env=own_index(tmp_path))


def test_it_finds_the_fix_and_names_what_it_passed_over(bisect):
    done = bisect()
    assert done.code == 0
    for text in (
        f"norm/onnxruntime on onnxruntime:cpu is fixed in onnxruntime {FIXED}",
        "passed over: it has no device: a made-up release",
        "passed over: cannot install onnxruntime==1.23.0rc1",
        "or sooner     in 1.23.0rc1,",
    ):
        assert text in done.output


def test_it_says_when_there_is_no_change_or_nothing_to_compare(bisect, write):
    healthy = write("healthy.yaml", LAYER_NORM.replace("{min: 3000, max: 3001}", "normal"))
    done = bisect("--from", OLD, "--no-pre", path=healthy)
    assert done.code == 1 and f"no change between {OLD} and {FIXED}" in done.output and "rc1" not in done.output
    done = bisect("--to", OLD)
    assert done.code == 3 and "only one release could be checked" in done.output


def test_the_users_mistakes_are_not_blamed_on_releases(bisect, write):
    other = write("other.yaml", LAYER_NORM.replace("onnxruntime", "openvino"))
    for done, message in (
        (bisect("--device", "cuda"), "has no device 'cuda'"),
        (bisect("--from", "2"), "there are not two releases"),
        (bisect(path=other), "nothing here runs on onnxruntime"),
    ):
        assert done.code == 2 and message in done.output and "passed over" not in done.output
