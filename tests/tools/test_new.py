"""gpudiff new, gpudiff validate, the JSON Schema and shell completion."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML
from support import ROOT
from support.kernel_cases import assert_pass, check, mistake, tally  # noqa: F401
from support.plain_kernels import PLAIN

from gpudiff.backends.cuda.translate import compile_cubin
from gpudiff.case import load_case
from gpudiff.case.json_schema import json_schema
from gpudiff.engine.dry_run import dry_run
from gpudiff.tools.scaffold import new_case
from gpudiff.tools.scaffold.naming import op_named

# ruff: noqa: F811


def drafted(write, name, text, op=None):
    return new_case(write(name, text), op, None, {})


@pytest.mark.parametrize("name", [name for name in PLAIN if not name.endswith(".cu")])
def test_a_plain_kernel_passes_as_written(name, write, check):
    checks = check(drafted(write, name, PLAIN[name]).text, {}, effort="quick")
    assert tally(checks).keys() <= {"pass", "weak"}, [c.message for c in checks if c.status == "fail"]
    assert tally(checks)["pass"] > 15


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("silu.cu", ["op: silu", "threads: [n]", "N: n"]),
        ("softmax.cu", ["groups: [rows]", "group_size: [128]", "in: x", "out: y"]),
        ("neg.cu", ["x: {shape: [n], dtype: bf16}", "y: {}", "threads: [n]", "count: n"]),
        ("sgemm.cu", ["M: {min: 16, multiple_of: 16}", "threads: [N, M]", "group_size: [16, 16]"]),
    ],
)
def test_a_plain_cuda_kernel_binds_and_compiles(name, lines, write):
    text = drafted(write, name, PLAIN[name]).text
    assert set(lines) <= {line.partition("#")[0].strip() for line in text.splitlines()}
    (program,) = dry_run(load_case(write("case.yaml", text)))
    assert compile_cubin(program, "sm_90").code.startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        (
            "sub.cl",
            "for (size_t i = get_global_id(0); i < count; i += get_global_size(0))",
            "int i = get_global_id(0);",
        ),
        ("relu.wgsl", "id.x >= arrayLength", "id.x > arrayLength"),
        ("softmax_rows.wgsl", "j = 0u; j < shape.y; j = j", "j = 1u; j < shape.y; j = j"),
        ("matmul_tiled.wgsl", "A[row * dims.K", "A[row * dims.N"),
    ],
)
def test_a_fault_is_not_written_into_the_case(name, right, wrong, write, check):
    assert right in PLAIN[name]
    checks = check(drafted(write, name, PLAIN[name].replace(right, wrong)).text, {}, effort="quick")
    assert any(c.status == "fail" for c in checks)


ROW = "kernel void {}(global const float *x, global float *y, int rows, int cols) {{ {} }}"
EACH = (
    "kernel void {}(global const float *p, global const float *q, global float *y) {{ int i = get_global_id(0); {} }}"
)


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        (EACH.format("add_relu", "y[i] = fmax(p[i] + q[i], 0);"), "op"),
        (EACH.format("sub", "y[i] = q[i] - p[i];"), "p"),
        (EACH.format("add", "y[i] = p[i] + q[i % 4];"), "groups"),
        (EACH.format("add", "y[2 * i] = p[2 * i] + q[2 * i];"), "groups"),
        (PLAIN["layer_norm.cl"].replace("1e-6f", "exp2(-20.f)"), "eps"),
        (PLAIN["gemm.cl"].replace("B[k * K + j]", "B[k * 2 * K + j]"), "groups"),
        (
            PLAIN["row_sum.cl"].replace("get_local_size(0))", "32)").replace("= sum;", "= sub_group_reduce_add(sum);"),
            "group_size",
        ),
        (ROW.format("leaky_relu", "int i = get_global_id(0); if (i < rows) y[i] = fmax(x[i], x[i] / 5);"), "alpha"),
        (PLAIN["row_sum.cl"].replace("get_local_size(0) / 2", "128"), "group_size"),
        (  # a row must fit in one group
            ROW.format("softmax", "int i = get_group_id(0) * cols + get_local_id(0); y[i] = x[i];"),
            "groups",
        ),
        (  # a row must fit in the array
            ROW.format(
                "softmax",
                "float kept[64]; int r = get_global_id(0);"
                "for (int c = 0; c < cols; c++) { kept[c] = x[r * cols + c]; y[r * cols + c] = kept[c]; }",
            ),
            "max",
        ),
        (ROW.format("relu", "int i = get_global_id(0); if (i < 768) y[i] = x[i];"), "groups"),
        (ROW.format("relu", "int i = get_global_id(0); switch (rows) { case 1: y[i] = x[i]; }"), "groups"),
        (ROW.format("relu", "int i = get_global_id(0); prefetch(x, 4); y[i] = x[i];"), "groups"),
        (ROW.format("reduce_max", "if (rows) y[0] = x[0];").replace("rows", "is_max"), "is_max"),
    ],
)
def test_a_doubt_is_marked_and_not_guessed(text, marked, write):
    case = drafted(write, "kernel.cl", text).text
    assert re.search(rf"\b{marked}: TODO", case)
    first = next(number for number, line in enumerate(case.splitlines(), 1) if "TODO" in line)
    assert mistake(write("case.yaml", case)).startswith(f"case.yaml:{first}: fill in the TODO")


def test_defines_reach_the_case_as_they_were_given(write):
    defines = {"A": "false", "B": "null", "C": "TODO", "D": "0x10", "E": "n", "F(a,b)": "a + b"}
    text = new_case(write("add.cl", EACH.format("add", "y[i] = p[i] + q[i];")), None, None, defines).text
    (step,) = load_case(write("case.yaml", text)).kernels[0].passes
    assert {name: value({}) for name, value in step.defines.items()} == defines


def test_op_names():
    assert op_named(["softmaxKernel", "my_softmax_v2"]) == "softmax"
    assert op_named(["cl_relu_opencl"]) == op_named(["reluCuda"]) == "relu"
    assert op_named(["main", "log_softmax_rows"]) == "log_softmax"
    assert op_named(["masked_softmax", "softmax"]) is op_named(["main"]) is None


def test_the_command_never_overwrites(cli, write):
    kernel = write("ü x/relu: 1.wgsl", PLAIN["relu.wgsl"])
    first = cli("new", kernel, "--op", "relu")
    assert first.code == 0 and "Next: gpudiff run '" in first.output
    assert cli("validate", kernel.parent).output == "No mistakes in 1 case, with 1 kernel.\n"
    kernel.with_suffix(".yaml").write_text("mine")
    second = cli("new", kernel)
    assert second.code == 2 and "exists" in second.output
    assert kernel.with_suffix(".yaml").read_text() == "mine"


def test_an_unfilled_case_is_a_usage_error(cli, write):
    write("two.cl", EACH.format("one", "y[i] = p[i];") + EACH.format("sub", "y[i] = q[i] - p[i];"))
    assert "name one with --entry: one, sub" in cli("new", "two.cl").output
    assert "two_sub.yaml:5: a: {shape: TODO}" in cli("new", "two.cl", "--entry", "sub").output
    for command in ("run", "validate"):
        done = cli(command, "two_sub.yaml")
        assert done.code == 2 and "two_sub.yaml:5: fill in the TODO" in done.output


def test_the_committed_schema_is_current(cli):
    committed = json.loads((ROOT / "docs/case.schema.json").read_text())
    assert committed == json.loads(cli("schema").output), "run `gpudiff schema > docs/case.schema.json`"


def test_the_schema_takes_every_case_and_refuses_typos():
    jsonschema.Draft7Validator.check_schema(json_schema())
    validator, yaml = jsonschema.Draft7Validator(json_schema()), YAML(typ="safe")
    paths = list(Path(ROOT, "cases").rglob("*.yaml"))
    assert len(paths) > 100
    for path in paths:
        validator.validate(yaml.load(path))
    case = {"op": "relu", "inputs": {"x": {"shape": [4]}}, "outputs": {"y": None}}
    assert validator.is_valid(case)
    assert not validator.is_valid(case | {"kernels": [{"source": "k.cl", "group": [1]}]})
    assert not validator.is_valid(case | {"inputs": {"x": {"layout": "row"}}})


def test_shell_completion(cli):
    def offered(words):
        env = {"_GPUDIFF_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        return cli(env=env).output.split()

    assert offered("gpudiff val") == ["plain,validate"]
    assert offered("gpudiff new k.cl --op softm") == ["plain,softmax"]
    assert "compdef" in cli(env={"_GPUDIFF_COMPLETE": "zsh_source"}).output
