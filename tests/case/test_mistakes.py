"""A mistake in a case gives its file, line and cause. So does input past a limit."""

import pickle

import numpy as np
import pytest
from support.kernel_cases import mistake, wgsl

from gpudiff.case import load_case, load_cases
from gpudiff.errors import UserError
from gpudiff.plan.cover import plan
from gpudiff.results.merge import load_all

CASE = """\
op: add
sweep:
  n: {min: 1, max: 50}
inputs:
  a: {shape: [n]}
  b: {shape: [n]}
outputs:
  y: {}
kernels:
  - source: k.cl
    groups: [ceil(n / 8)]
    group_size: [8]
    args:
      size: n
"""
KERNEL = "kernel void k(global float *a, global float *b, global float *y,\n int size) {}"
BOMB = "".join(f"  v{i + 1}: &v{i + 1} [{f'*v{i}, ' * 9}]\n" for i in range(9))


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("group_size", "groupsize", 12, "unknown key 'groupsize' in an item of 'kernels'; did you mean 'group_size'?"),
        ("op: add", "op: addd", 1, "did you mean 'add'?"),
        ("op: add", "op: ADD", 1, "did you mean 'add'?"),
        ("b: {", "c: {", 6, "add has no input 'c'"),
        ("  b: {shape: [n]}\n", "", 1, "add needs the input 'b'"),
        ("b: {shape: [n]}", "a: {shape: [n]}", 6, "'a' is given twice, first on line 5"),
        ("b: {shape: [n]}", "b: {shape: [m]}", 6, "unknown name 'm'"),
        ("b: {shape: [n]}", "b: {shape: [n + 1]}", 1, "add cannot take a ["),
        ("b: {shape: [n]}", "b: {shape: [n], dtype: f17}", 6, "unknown name 'f17'"),
        ("b: {shape: [n]}", "b: {shape: [n], layout: row}", 6, "did you mean 'rows'?"),
        ("b: {shape: [n]}", "b: {shape: [n], values: norml}", 6, "did you mean 'normal'?"),
        ("b: {shape: [n]}", "b: {shape: [min(n, 2)]}", 6, "put the expression in quotes"),
        ("b: {shape: [n]}", "b: {shape: [y.size]}", 6, "comes from the op"),
        ("b: {shape: [n]}", "b: {values: {file: b.npy, min: 0}}", 6, "takes no 'min'"),
        ("y: {}", "y: {into: c}", 8, "'c' is not an input"),
        ("y: {}", "y: {}\n  z: {}", 1, "the case has 2 outputs"),
        ("min: 1", "min: 60", 3, "the range of 'n' is empty"),
        ("ceil(n / 8)", "n / 8", 11, "use ceil() or //"),
        ("    group_size: [8]\n", "", 10, "needs a 'group_size'"),
        ("    group_size", "\tgroup_size", 12, "not tabs"),
        ("op: add", "op:\xa0add", 2, "line 1 has a no-break space"),
        ("      size: n\n", "", 10, "nothing binds 'size' (k.cl:2)"),
        ("k.cl\n", "k.cl\n    defines: {size: 'size, int m, int k'}\n", 10, "nothing binds 'm' (k.cl:2), 'k' (k.cl:2)"),
        ("size: n", "sise: n", 14, "k has no 'sise' to bind; did you mean 'size'?"),
        ("size: n", "size: 0.5", 14, "'size' is int, which cannot hold 0.5"),
        ("size: n", "size: 2 ** 31", 14, "cannot hold"),
        ("size: n", "size: a", 14, "cannot hold the tensor a"),
        ("size: n", "size: a.strid(0)", 14, "did you mean 'stride'?"),
        ("size: n", "size: a.dim(1)", 14, "no axis 1"),
        ("k.cl", "gone.cl", 10, "cannot read gone.cl"),
        ("k.cl", "k.cl\n    entry: j", 10, "has no kernel 'j'"),
        ("inputs:", "let: {p: q, q: p}\nwhere: p\ninputs:", 4, "'p' depends on itself"),
        ("inputs:", "where: n > 99\ninputs:", 4, "no point of the sweep"),
        ("inputs:", "attrs: {axis: 1}\ninputs:", 4, "add has no attr 'axis'"),
        ("inputs:", "title: !!python/object/apply:os.getcwd []\ninputs:", 4, "must be a single value"),
        ("sweep:\n", "sweep:\n  m: [[{a: 1}]]\n", 3, "must be a single value, not a mapping"),
        ("inputs:", "let: {n: 1}\ninputs:", 4, "the name 'n' is already taken"),
        ("y: {}", "a: {}", 8, "give it `into: a`"),
        ("    args:", "    scratch: {device: {shape: [1]}}\n    args:", 13, "the name 'device' is already taken"),
        ("{min: 1, max: 50}", "[1,024, 4,096]", 3, "YAML splits 1,024 into two numbers; write 1024"),
        ("{min: 1, max: 50}", "[1, 65,536]", 3, "YAML splits 65,536"),
        ("max: 50", "max: 4,096", 3, "YAML splits 4,096"),
        ("ceil(n / 8)", "n // 1,024", 11, "YAML splits n // 1,024"),
        ("inputs:", "---\ninputs:", 5, "a second document starts here"),
        ("sweep:\n", "sweep:\n  T: [f32, f16]\n", 2, "nothing uses 'T'"),
        # Limits
        ("b: {shape: [n]}", "b: {shape: [1 << 40, n]}", 6, "the limit for a tensor is 4 GiB"),
        ("b: {shape: [n]}", "b: {shape: [n], layout: {offset: 1 << 40}}", 6, "the limit for a tensor"),
        ("b: {shape: [n]}", "b: {shape: '[1] * 17'}", 6, "the limit is 16"),
        ("max: 50", "max: 2000000000", 5, "the limit for a tensor"),
        ("sweep:\n", "sweep:\n" + "".join(f"  v{i}: [1, 2, 3, 4]\n" for i in range(20)), 2, "the limit is 100,000"),
        ("sweep:\n", f"sweep:\n  v0: &v0 [1]\n{BOMB}", 4, "aliases expand past the limit"),
        ("sweep:\n", "sweep:\n  v: &v [*v]\n", 3, "aliases expand past the limit"),
        ("size: n", "size: " + "[" * 99 + "]" * 99, 14, "nested more than 32 deep"),
        ("size: n", "size: 9 ** 9 ** 9", 14, "over 128 bits"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_mistakes(old, new, line, cause, write):
    assert old in CASE
    write("k.cl", KERNEL)
    message = mistake(write("case.yaml", CASE.replace(old, new, 1)))
    assert message.startswith(f"case.yaml:{line}: ") and cause in message, message


@pytest.mark.parametrize(
    ("top", "args", "cause"),
    [
        ("override W: u32;", "{}", "the override 'W' has no default"),
        ("override W: u32; var<workgroup> p: array<f32, W>;", "{}", "case.yaml:10: the override 'W' has no default"),
        ("@group(0) @binding(B) var<uniform> p: u32;", "{}", "k.wgsl:3: 'B' is not defined"),
        ("const w = {{W}};", "{}", "k.wgsl:3: give W under `defines`"),
        ("struct P { rows: u32 } @group(0) @binding(2) var<uniform> p: P;", "{x: a}", "nothing binds 'p.rows'"),
        ("@group(0) @binding(2) var<uniform> p: vec2u;", "{x: a, p: [1]}", "takes a list of 2"),
        ("@group(0) @binding(2) var<storage> p: array<f32>;", "{x: a, p: y}", "both read and read_write"),
        (
            "struct P { m: u32, v: array<f32> } @group(0) @binding(2) var<storage> p: P;",
            "{x: a, p: b}",
            "`p: {m: ..., v: b}`",
        ),
    ],
)
def test_wgsl_bindings(top, args, cause, write):
    write("k.wgsl", wgsl("y[0] = x[0]; _ = &p;", top))
    case = CASE.replace("k.cl", "k.wgsl").replace("\n      size: n", f" {args}")
    assert cause in mistake(write("case.yaml", case))


@pytest.mark.parametrize(
    ("op", "attrs", "cause"),
    [
        ("max_pool", "{kernel_shape: [2, 2], strides: [1, s0]}", "'strides' cannot be the text 's0'"),
        ("max_pool", "{kernel_shape: [=s0, 2], strides: [=s0, s0]}", "'strides' cannot be the text 's0'"),
        ("own.py:scale", "{by: s0}", "write =s0 for the variable"),
    ],
)
def test_a_variable_in_attrs_needs_its_equals_sign(op, attrs, cause, write):
    write("own.py", "def scale(x, by):\n    return x * by\n")
    case = f"""
        op: {op}
        sweep: {{s0: [1, 2]}}
        inputs: {{x: {{shape: [1, 1, 4, 4]}}}}
        outputs: {{y: {{}}}}
        attrs: {attrs}
        kernels: [{{source: "own.py:scale"}}]
        """
    message = mistake(write("case.yaml", case))
    assert message.startswith("case.yaml:5: ") and cause in message, message


@pytest.mark.parametrize(
    "text",
    [
        CASE.replace(": ", ":\t").replace(", ", ",\t"),
        CASE.replace("\n", "\t# why\n\t\n\t# more\n"),
        CASE.replace("\n", "\t\n"),
        f"---\n{CASE}---\n",
        f"{CASE}---\n# nothing more\n...\n",
    ],
    ids=range(5),
)
def test_what_yaml_allows_is_no_mistake(text, write, tmp_path):
    write("k.cl", KERNEL)
    (tmp_path / "typed.yaml").write_text(text)
    clean, typed = load_cases([write("clean.yaml", CASE), tmp_path / "typed.yaml"])
    assert plan(typed, "quick") == plan(clean, "quick")
    assert typed.kernels[0].passes[0].groups.text == "[ceil(n / 8)]"


@pytest.mark.parametrize(("name", "attrs"), [("axes", ""), ("axis", "attrs: {axis: -1}")])
def test_a_sweep_that_never_reaches_the_runtime(name, attrs, write):
    case = f"op: softmax\nsweep: {{{name}: [0, 1]}}\ninputs: {{x: {{shape: [4, 4]}}}}\noutputs: {{y: {{}}}}\n"
    assert f"case.yaml:2: nothing uses '{name}'" in mistake(write("case.yaml", f"{case}runtimes: ggml\n{attrs}"))


def test_a_list_with_no_spaces_is_not_a_number_with_commas(write):
    write("k.cl", KERNEL)
    (case,) = load_cases([write("case.yaml", CASE.replace("{min: 1, max: 50}", "[4,128,256]"))])
    assert case.sweep["n"] == [4, 128, 256]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


@pytest.mark.parametrize(
    "save", [lambda file: np.save(file, np.array([Trap()])), lambda file: pickle.dump(Trap(), file)]
)
def test_npy_files_are_never_unpickled(save, write, tmp_path):
    with (tmp_path / "b.npy").open("wb") as file:
        save(file)
    case = write("case.yaml", CASE.replace("b: {shape: [n]}", "b: {values: {file: b.npy}}"))
    assert mistake(case).startswith("case.yaml:6: cannot read b.npy as a .npy array")


@pytest.mark.parametrize("name", ["loop.yaml", "x" * 300], ids=["loop", "long"])
@pytest.mark.parametrize("load", [load_cases, load_all])
def test_a_path_that_the_system_refuses(load, name, tmp_path):
    (tmp_path / "loop.yaml").symlink_to("loop.yaml")
    with pytest.raises(UserError, match="cannot read"):
        load([tmp_path / name])


def test_both_commands_exit_2(cli, write):
    write("k.cl", KERNEL)
    write("case.yaml", CASE.replace("      size: n\n", ""))
    for command in ("validate", "run"):
        done = cli(command, "case.yaml")
        assert done.code == 2 and "error: case.yaml:10: nothing binds 'size' (k.cl:2)" in done.output


def test_an_output_in_place_passes_its_layout_to_the_input(write):
    write("k.py", "def neg(x):\n    return -x\n")
    tensors = "inputs: {x: {shape: [4, 4]}}\noutputs: {y: {into: x, layout: any}}\n"
    case = load_case(write("case.yaml", f"op: neg\n{tensors}kernels: [{{source: 'k.py:neg'}}]"))
    assert case.inputs["x"].layout.kind == "any"
