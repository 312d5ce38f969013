"""The terminal, JUnit and GitHub's summary share the report's findings."""

from xml.etree import ElementTree

import numpy as np
from msgspec.structs import replace
from support.reported import OLD_WEBGPU, REACH, model, thirteen_failures
from support.synthetic import Workspace, check, results

from gpudiff.models.outputs import _effect
from gpudiff.reports.terminal import print_results
from gpudiff.results.harm import harm, most_harmful
from gpudiff.results.summary import summarise


def test_the_terminal_ranks_by_harm(capsys, tmp_path):
    print_results(thirteen_failures(), tmp_path)
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[3] for line in lines if line.startswith("FAIL")] == [f"k{i}" for i in reversed(range(13))]
    assert lines[lines.index("Most harmful:") + 1] == "  sum / k12 on opencl:pocl: 53,000x the budget"


def test_a_shrunk_failure_counts(capsys, tmp_path):
    run = thirteen_failures()
    run.diagnoses[0].smallest = check(0, "fail", kernel="k0", worst=3.5e6, ulp=1e7)
    print_results(run, tmp_path)
    assert "Most harmful:\n  sum / k0 on opencl:pocl: 3.5e6x the budget" in capsys.readouterr().out


def test_the_gate_ranks_by_the_new_failures_alone(tmp_path):
    def run(*new):
        checks = [check(1, "fail", kernel="a", worst=1e6), check(1, "fail", kernel="b")]
        return results([*checks, *new])

    work, summary = Workspace(tmp_path), tmp_path / "summary.md"
    work.accept(run(check(2, kernel="a"), check(2, kernel="b")))
    spread = run(check(2, "fail", kernel="a", worst=2.0), check(2, "fail", kernel="b", worst=30.0))
    output = work.gate(spread, GITHUB_STEP_SUMMARY=str(summary)).output
    assert output.index("sum/b on") < output.index("sum/a on")
    rows = [line.split(" | ")[1:3] for line in summary.read_text().splitlines() if "spread" in line]
    assert rows == [["30x the budget", "sum/b"], ["2x the budget", "sum/a"]]


def test_a_model_in_junit_and_the_summary(tmp_path):
    summary = tmp_path / "summary.md"
    Workspace(tmp_path).report(model(), GITHUB_STEP_SUMMARY=str(summary))
    passing, failing = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    assert "fell back to the CPU: 1 node (Shape): /Shape" in passing.find("system-out").text
    assert failing.find("failure").get("message") == "3 of 40 nodes fail"
    _, softmax, matmul = failing.find("failure").text.split("\n\n")
    assert softmax.startswith("first wrong: /layer.7 (Softmax)\nnodes: 2 Softmax: /layer.7, /layer.27\n")
    assert f"outputs: {REACH}" in softmax
    assert matmul.endswith(f"/layer.20@{OLD_WEBGPU} --inputs padded.npz --with onnxruntime-webgpu==1.25.0")
    for text in (
        "The model fails on 1 of 2 devices",
        f"the error enters at /layer.7 (Softmax); {REACH}",
        "fell back to the CPU: 1 node",
        "- onnxruntime:webgpu: it hung once",
    ):
        assert text in summary.read_text()


def test_the_gate_counts_and_names_a_models_nodes(tmp_path):
    work, before = Workspace(tmp_path), model()
    next(check for check in before.checks if check.status == "fail").status = "pass"
    work.accept(before)
    assert "3 of 40 nodes fail; new since the baseline: /layer.7" in work.gate(model()).output


def test_a_model_ranks_by_what_reaches_its_outputs():
    def worst(output):
        for diagnosis in run.diagnoses:
            diagnosis.reach = _effect({"y": np.array([output])}, {"y": np.ones(1)})
        return most_harmful(run, summarise(run)[0].cells[OLD_WEBGPU])

    run = model()
    run.diagnoses.append(replace(run.diagnoses[0], op="MatMul"))
    harms = [worst(output) for output in (1.0, 1.001, 1.5, 1e5, np.nan)]
    words = ["900x the budget, outputs unharmed", "900x the budget", "outputs off by 50%", *["outputs ruined"] * 2]
    assert [each.words for each in harms] == words
    assert harms[0].rank < harm(check(1, "fail", worst=1.1)) < harms[1].rank < harms[2].rank < harms[3].rank
