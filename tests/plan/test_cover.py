"""Whatever a case asks for is planned, or the user is told."""

import pytest
from support.kernel_cases import wgsl

from gpudiff.case import load_case
from gpudiff.plan.cover import plan
from gpudiff.plan.scope import Scope

SILU = """
import numpy as np

def silu(x):
    with np.errstate(all="ignore"):
        return x * np.exp(x) / (1 + np.exp(x))
"""
CASE = """\
op: identity
sweep: {n: SIZES}
inputs: {x: {shape: [n], values: normal}}
outputs: {y: {}}
kernels:
  - {name: fine, source: "k.py:same"}
  - OTHER
"""


@pytest.fixture
def case(write):
    write("k.py", "def same(x):\n    return x\n")
    write("k.cl", "kernel void k(global float *x, global float *y) {}")
    write("k.wgsl", wgsl("y[0] = x[0];", size="64, 64"))

    def case(other='{source: "k.py:same"}', sizes="[4, 8]", more=""):
        return write("case.yaml", CASE.replace("OTHER", other).replace("SIZES", sizes) + more)

    return case


def test_a_dtype_variables_name_does_not_change_the_patterns(cli, write):
    write("k.py", SILU)
    text = """
        op: silu
        sweep: {NAME: [f32]}
        inputs: {x: {shape: [300], dtype: NAME}}
        outputs: {y: {}}
        kernels: [{source: "k.py:silu"}]
        """
    plans = [
        plan(load_case(write("case.yaml", text.replace("NAME", name))), "normal") for name in ("T", "q", "in_type")
    ]
    assert len({tuple(setup.values for setup in setups) for setups in plans}) == 1
    assert cli("run", "case.yaml").code == 1


@pytest.mark.parametrize("command", ["run", "validate"])
@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ('{source: "k.py:same", where: n > 99}', "no point of the sweep meets `where: n > 99`"),
        ('{source: "k.py:same", where: y.size > 99}', "no point of the sweep meets `where: y.size > 99`"),
        ("{source: k.cl, groups: [1], group_size: [n * 10000]}", "a group of [40000, 1, 1] is too large"),
        ("{source: k.wgsl, groups: [1]}", "a group of [64, 64, 1] is too large for any WGSL device"),
        ('{source: "k.py:same", passes: [{}, {}]}', "a Python kernel is one function"),
    ],
    ids=["where", "output", "opencl", "wgsl", "passes"],
)
def test_a_kernel_that_its_case_keeps_from_every_check_is_an_error(command, other, cause, case, cli):
    done = cli(command, case(other).name)
    assert done.code == 2 and f"error: case.yaml:7: {cause}" in done.output, done.output


def test_a_runtime_cannot_run_a_users_op(case, cli, write):
    write("case.yaml", case(more="runtimes: [onnxruntime]").read_text().replace("identity", "k.py:same"))
    done = cli("validate", "case.yaml")
    assert done.code == 2 and "case.yaml:8: onnxruntime has only built-in ops" in done.output


@pytest.mark.parametrize(
    ("other", "more"),
    [
        ('{source: "k.py:same", where: n > 99}', "deep_points: [{n: 100}]"),
        ('{source: "k.py:same", where: y.size > 99}', "deep_points: [{n: 100}]"),
        ("{source: k.cl, groups: [1], group_size: ['64 if n == 8 else 99999']}", ""),
        ("{source: k.cl, groups: [1], group_size: [1], where: device.max_group_size > 9999}", ""),
    ],
    ids=["deep", "deep-output", "one-size", "device"],
)
def test_a_kernel_that_some_run_could_check_is_no_mistake(other, more, case, cli):
    assert cli("validate", case(other, more=more).name).code == 0


def test_a_lone_size_that_where_allows_is_found(case):
    setups = plan(load_case(case(sizes="{max: 5000}", more="where: n == 2999")), "quick")
    assert [setup.point for setup in setups] == [{"n": 2999}]


def test_every_spelling_of_a_dtype_meets_where(write, case):
    text = case(sizes="[4], T: [float, half]", more="where: T == half or T in [bf16]").read_text()
    assert [setup.point["T"] for setup in plan(load_case(write("case.yaml", text)), "quick")] == ["half"]


def test_listed_values_that_where_leaves_out_are_named(case, cli):
    done = cli("validate", case(sizes="[4, 5, 8]", more="where: n % 2 == 0\npoints: [{n: 7}]").name)
    assert "case.yaml:2: not checked, as `where` leaves out: n=5; n=7\n" in done.output


def test_a_pass_that_never_runs_is_named(case, cli):
    kernel = "{source: k.cl, groups: [1], group_size: [1], passes: [{where: n > 4}, {where: n > 8}]}"
    assert "leaves out: the pass on line 7\n" in cli("validate", case(kernel).name).output


def test_open_ranges_that_where_ties_together_are_not_refused(write):
    write("k.py", "def same(x):\n    return x\n")
    text = """
        op: conv
        sweep: {N: {}, C: {}, M: {}, H: {}, W: {}, KH: {}, KW: {}, step: {max: 4}}
        where: H > (KH - 1) * step and W > (KW - 1) * step
        attrs: {dilations: [=step, =step]}
        inputs: {x: {shape: [N, C, H, W]}, w: {shape: [M, C, KH, KW]}}
        outputs: {y: {}}
        kernels: [{source: "k.py:same"}]
        """
    setups = plan(load_case(write("case.yaml", text)), "quick")
    assert max(setup.size for setup in setups) <= 1 << 22
    assert max(setup.point["KH"] for setup in setups) > 64


@pytest.mark.parametrize("effort", ["quick", "normal"])
def test_an_open_range_beside_large_fixed_axes_keeps_its_sizes(write, effort):
    write("k.py", "def same(x):\n    return x\n")
    text = """
        op: softmax
        sweep: {rows: {}}
        inputs: {x: {shape: [rows, 151936]}}
        outputs: {y: {}}
        kernels: [{source: "k.py:same"}]
        """
    assert {1, 3, 33, 65} <= {setup.point["rows"] for setup in plan(load_case(write("case.yaml", text)), effort)}


def test_open_ranges_under_a_tight_where_stay_small(write):
    write("k.py", "def same(x):\n    return x\n")
    text = """
        op: max_pool
        sweep: {N: {}, C: {}, H: {}, W: {}, KH: {max: 7}, KW: {max: 7}, pad: {min: 0, max: 3}}
        where: H + 2 * pad >= KH and W + 2 * pad >= KW and pad < min(KH, KW)
        attrs: {kernel_shape: [=KH, =KW], pads: [=pad, =pad, =pad, =pad]}
        inputs: {x: {shape: [N, C, H, W]}}
        outputs: {y: {}}
        kernels: [{source: "k.py:same"}]
        """
    setups = plan(load_case(write("case.yaml", text)), "normal")
    assert max(setup.size for setup in setups if not setup.crossing) <= 1 << 22


def test_a_narrow_kernel_gets_a_small_batch_of_transposed_matrices(write):
    write("k.py", "def same(x):\n    return x\n")
    text = """
        op: identity
        sweep: {a: {max: 99}, b: {max: 99}, c: {max: 99}, mode: [0, 1, 2, 3, 4, 5, 6, 7]}
        inputs: {x: {shape: [a, b, c], layout: any}}
        outputs: {y: {}}
        kernels: [{source: "k.py:same", where: mode == 7}]
        """
    case = load_case(write("case.yaml", text))
    views = [Scope(case, s.point, s.layout)["x"] for s in plan(case, "normal") if s.point["mode"] == 7]
    assert any(min(x.shape) > 1 and x.size < 500 and x.strides == (x.dim(1) * x.dim(2), 1, x.dim(1)) for x in views)
