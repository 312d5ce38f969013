"""Files that a released gpudiff wrote must open whole in every later one. Never regenerate these."""

import json

import msgspec
import pytest
from conftest import ROOT

from gpudiff.gate import compare, load_baseline
from gpudiff.results.store import load

FORMATS = sorted((ROOT / "tests/stored").iterdir())


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_stored_results_open_whole_and_pass_their_baseline(folder):
    results = load(folder / "results.json")
    assert holds(msgspec.to_builtins(results), json.loads((folder / "results.json").read_text()))
    assert compare(results, load_baseline(folder / "baseline.json")).exit_code == 0
    next(check for check in results.checks if check.kernel == "good").status = "fail"
    assert compare(results, load_baseline(folder / "baseline.json")).exit_code == 1
