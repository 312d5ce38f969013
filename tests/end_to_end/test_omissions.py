"""What was not checked is said, with the true cause, and a slip in a case is not blamed on the kernel."""

import pytest
from support import LAVAPIPE, POCL, needs
from support.synthetic import Workspace

from gpudiff.api.running import run_of
from gpudiff.errors import Exit, UserError
from gpudiff.reports.terminal import print_results
from gpudiff.results.summary import exit_code

OCLGRIND = "opencl:oclgrind"
KERNEL = """
kernel void add(global const float *a, global const float *b, global float *y) {
    y[get_global_id(0)] = a[get_global_id(0)] + b[get_global_id(0)];
}
"""
HALVES = """
kernel void add(global const half *a, global const half *b, global float *y) {
    y[get_global_id(0)] = vload_half(get_global_id(0), a) + vload_half(get_global_id(0), b);
}
"""


@pytest.fixture
def case(write):
    def case(more="", source=KERNEL, inputs="", output=""):
        write("add.cl", source)
        return write(
            "case.yaml",
            f"""
            op: add
            inputs:
              a: {{shape: [5], values: normal, {inputs}}}
              b: {{shape: [5], values: normal, {inputs}}}
            outputs: {{y: {{{output}}}}}
            kernels: [{{source: add.cl, threads: [5], {more}}}]
            """,
        )

    return case


@pytest.fixture
def shown(capsys, tmp_path):
    def shown(results):
        print_results(results, tmp_path)
        return capsys.readouterr().out

    return shown


def test_drivers_are_not_blamed_when_they_are_there(run, case, shown):
    text = shown(run(case(), shard=(1, 9973)))
    assert "none of its checks is in this shard" in text
    assert "drivers install" not in text


def test_device_text_that_matches_nothing_is_named(run, case, shown):
    with pytest.raises(UserError, match="--device 'plco' matches no device"):
        run(case(), devices=[POCL, "plco"])
    assert "Nothing ran" not in shown(run(case(), devices=[POCL]))
    assert "`expect_on`: case/add (plco)" in shown(run(case("expect: fail, expect_on: [plco]")))
    assert "`expect_on`" not in shown(run(case("expect: fail, expect_on: [pocl]")))


def test_replaying_a_weak_check_is_not_clean(run, case, shown):
    path = case("precision: {approximation: {absolute: 100, reason: loose}}")
    results = run(path, only=run(path).checks[0].id)
    assert exit_code(results) == Exit.NOTHING_CHECKED
    assert "only weak checks: an output of zeros" in shown(results)


@pytest.mark.parametrize(
    ("inputs", "line", "cause"),
    [("", 3, "'a' is f32 by default.*`dtype: f16`"), ("dtype: f16", 5, "'y' is f16 by default.*`dtype: f32`")],
)
def test_a_forgotten_dtype_is_the_cases_mistake(run, case, inputs, line, cause):
    with pytest.raises(UserError, match=cause) as raised:
        run(case(source=HALVES, inputs=inputs))
    assert raised.value.place.line == line
    assert exit_code(run(case(source=HALVES, inputs="dtype: f16", output="dtype: f32"))) == Exit.CLEAN


def test_a_tolerance_key_says_why_there_is_none(run, case):
    with pytest.raises(UserError, match="works out the tolerance"):
        run(case("atol: 0.001"))


@pytest.mark.parametrize("kind", ["absolute", "relative"])
def test_a_negative_approximation_is_refused(run, case, kind):
    with pytest.raises(UserError, match="cannot be negative"):
        run(case(f"precision: {{approximation: {{{kind}: -1e-9, reason: a slip}}}}"))


@pytest.mark.parametrize("key", ["overrides: {size: 1}", "shared_bytes: 64"])
def test_a_key_of_another_language_is_not_ignored(run, write, key):
    write("add.cl", KERNEL)
    text = "op: add\ninputs: {a: {shape: [4]}, b: {shape: [4]}}\noutputs: {y: {}}\n"
    with pytest.raises(UserError, match=r"case.yaml:4: .* is only for"):
        run(write("case.yaml", text + f"kernels: [{{source: add.cl, threads: [4], {key}}}]"))


@pytest.mark.parametrize("devices", [[POCL, OCLGRIND], [OCLGRIND]])
def test_a_simulator_that_gets_no_check_is_named_everywhere(run, case, shown, tmp_path, devices):
    path = case()
    path.write_text(path.read_text().replace("[5]", "[300000]"))
    results, summary = run(path, devices=devices, effort="quick"), tmp_path / "summary.md"
    Workspace(tmp_path).report(results, GITHUB_STEP_SUMMARY=str(summary))
    files = [summary, tmp_path / "junit.xml", tmp_path / "report.html"]
    for text in (shown(results), str(run_of(results).omissions), *(file.read_text() for file in files)):
        assert f"{OCLGRIND}, nothing ran, as no check at this effort is small enough" in text


def test_a_simulator_is_not_named_for_checks_that_another_shard_has(run, case, shown):
    assert "nothing ran" not in shown(run(case(), devices=[POCL, OCLGRIND], shard=(1, 9973)))


def shared_memory_case(write, accesses):
    source = """
        @group(0) @binding(0) var<storage> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        var<workgroup> w: array<f32, 4>;
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) { %s y[i] = w[i]; }
        """
    write("k.wgsl", source % ("w[i] = x[i];" * accesses))
    tensors = "inputs: {x: {shape: [4], values: normal}}, outputs: {y: {}}"
    return write("k.yaml", f"{{op: identity, {tensors}, kernels: [{{source: k.wgsl, groups: [1]}}]}}")


def test_a_kernel_that_the_race_detector_cannot_watch_is_named(run, write, shown):
    assert "race" not in shown(run(shared_memory_case(write, 1))).partition("Report:")[0]
    assert "the race detector could not be added to this kernel: k/k" in shown(run(shared_memory_case(write, 1100)))


def test_a_driver_with_no_race_detector_is_named_unless_another_has_one(run, write, shown, session):
    old = [id_ for id_, device in session.devices(["wgpu"]).items() if not device.detects_races]
    needs(old, "Mesa 22")
    said = "races in workgroup memory were not looked for"
    assert said in shown(run(shared_memory_case(write, 1), devices=old))
    assert said not in shown(run(shared_memory_case(write, 1), devices=[*old, LAVAPIPE]))


def test_validate_names_a_kernel_that_it_does_not_try(cli, case):
    path = case()
    assert "not bound" not in cli("validate", path).output
    path.write_text(path.read_text().replace("[5]", "[3000000]"))
    assert "case.yaml:6: 'add' was not bound" in cli("validate", path).output
