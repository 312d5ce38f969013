"""What CI systems read: junit.xml, and GitHub's summary and annotations."""

from xml.etree import ElementTree

from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.synthetic import Workspace, check, results, sweep

from gpudiff.results.model import KernelEntry

MARKUP = "<img src=x>|*a*_b_`c`[d](e)&amp;~~f~~ https://g.example www.h.example \\"


def outcomes(work):
    root = ElementTree.parse(work.folder / "junit.xml").getroot()
    found = {t.get("name"): "".join(c.tag for c in t if c.tag != "system-out") for t in root.iter("testcase")}
    for total, tag in ("failures", "failure"), ("skipped", "skipped"):
        assert sum(int(suite.get(total)) for suite in root) == list(found.values()).count(tag)
    assert (int(root.get("tests")), int(root.get("failures"))) == (len(found), list(found.values()).count("failure"))
    assert set(root.attrib) <= {"name", "time", "tests", "failures", "errors"}  # all that junit-10.xsd allows
    return found


def test_a_test_for_each_kernel_and_device(tmp_path):
    run = results(
        [
            *sweep(kernel="good"),
            *sweep([3], kernel="bad"),
            *sweep([3], kernel="caught"),
            *sweep(kernel="missed"),
            check(1, "weak", kernel="vague"),
            check(1, "skip", kernel="half"),
        ]
    )
    run.kernels[2].expect = run.kernels[3].expect = "fail"
    run.kernels.append(KernelEntry("sum", "absent", "cuda"))
    work = Workspace(tmp_path)
    assert work.report(run).exit_code == 0
    assert outcomes(work) == {
        "good@opencl:pocl": "",
        "bad@opencl:pocl": "failure",
        "caught@opencl:pocl": "skipped",
        "missed@opencl:pocl": "",
        "missed": "failure",
        "vague@opencl:pocl": "skipped",
        "vague": "failure",
        "half@opencl:pocl": "skipped",
        "absent": "skipped",
    }
    assert "--only sum/bad/n=3/normal@opencl:pocl" in (tmp_path / "junit.xml").read_text()


def test_with_a_baseline_it_agrees_with_the_gate(tmp_path):
    work = Workspace(tmp_path)
    work.accept(results(sweep([3], kernel="known") + sweep(kernel="drifts") + sweep(kernel="gone")))
    work.gate(results(sweep([3], kernel="known") + sweep(kernel="drifts", rms=0.2)), flags=["--out", tmp_path])
    assert outcomes(work) == {"known@opencl:pocl": "skipped", "drifts@opencl:pocl": "failure", "gone": "failure"}


def test_an_empty_or_partial_run_is_not_green(tmp_path):
    work = Workspace(tmp_path)
    for run in results([]), results(sweep(), complete=False), results(sweep(), shard="1/2"):
        work.report(run)
        assert outcomes(work)["run"] == "failure"


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.text(min_size=1))
@example("\0\x1b[31m\uffff]]></failure>\r\n::error::x%0A")
def test_any_text_stays_text(tmp_path_factory, text):
    work = Workspace(tmp_path_factory.mktemp("text"))
    outcome = work.report(results([check(1, "fail", kernel=text, message=text)]), GITHUB_ACTIONS="true")
    assert list(outcomes(work).values()) == ["failure"]
    annotation, _wrote, _ = outcome.output.split("\n")
    assert annotation.startswith("::error title=")
    assert "\r" not in annotation


def test_github_summary_and_annotations(tmp_path):
    work, summary = Workspace(tmp_path), tmp_path / "summary.md"
    summary.write_text("An earlier command's summary.\n\n")
    work.accept(results(sweep(kernel=MARKUP) + sweep([3])))
    run = results(sweep([3], kernel=MARKUP) + sweep([3]))
    run.kernels[0].sources = [str(tmp_path / "src" / "a,b.cl")]
    outcome = work.gate(run, GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY=str(summary), GITHUB_WORKSPACE=str(tmp_path))
    (annotation,) = [line for line in outcome.output.splitlines() if line.startswith("::")]
    assert ",file=src/a%2Cb.cl::1 of 20 checks fails" in annotation
    tokens = MarkdownIt("js-default", {"html": True}).parse(summary.read_text())
    texts = [[child.content for child in token.children] for token in tokens if token.children]
    assert texts[:2] == [["An earlier command's summary."], ["❌ gpudiff: The gate fails: 1 finding"]]
    assert [f"sum/{MARKUP}"] in texts
    assert ["known failure"] in texts
    assert (
        "://" not in summary.read_text().replace("\\:", "") and "www." not in summary.read_text()
    )  # GitHub links those
