"""What gpudiff builds for ggml: chains of built-in ops, convolutions of each rank, and arguments that differ."""

import pytest

CPU = "ggml:cpu"
CHAIN = """
    op: mine.py:mine
    inputs: {x: {shape: [2, 3, 8], values: normal}, w: {shape: [3], values: normal}}
    outputs: {y: {}}
    runtimes:
      - name: ggml
        nodes:
          - %s
          - {op: mul, inputs: [sums, w], outputs: y}
"""
SUMS = "{op: reduce_sum, inputs: [x], outputs: sums, attrs: {axes: [-1], keepdims: false}}"


@pytest.fixture
def chain(write):
    write("mine.py", "def mine(x, w): return x.sum(-1) * w")
    return lambda first: write("case.yaml", CHAIN % first)


def test_a_tensor_between_nodes_has_the_shape_that_its_op_gives(run, chain):
    """ggml's SUM_ROWS keeps the axis that this node drops."""
    (check,) = run(chain(SUMS), devices=[CPU]).checks
    assert (check.status, check.remark) == ("pass", "SUM_ROWS, MUL")


def test_nodes_that_compute_something_else_fail(run, chain):
    (check,) = run(chain(SUMS.replace("reduce_sum", "reduce_mean")), devices=[CPU]).checks
    assert check.status == "fail"


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("{op: Relu, inputs: [x], outputs: sums}", "case.yaml:7: ggml's nodes are built-in ops, and 'Relu' is none"),
        ("{op: relu, inputs: [x, w], outputs: sums}", "case.yaml:7: relu takes only the inputs x"),
        ("{op: add, inputs: [x], outputs: sums}", "case.yaml:7: add needs 'b'"),
        ("{op: elu, inputs: [x], outputs: sums, attrs: {alfa: 1}}", "case.yaml:7: elu has no attr 'alfa'"),
        ("{op: add, inputs: [x, w], outputs: sums}", "the node add"),
    ],
)
def test_a_bad_node_is_an_error(cli, chain, node, message):
    done = cli("run", chain(node), "--device", CPU)
    assert done.code == 2 and message in done.output


@pytest.mark.parametrize("accumulate", ["f32", "f16"])
def test_convolutions_of_each_rank(run, write, accumulate):
    """ggml_conv_1d mixes up the batch and the channels, and has no direct form."""
    text = f"""
        op: conv
        sweep: {{axes: [1, 2, 3], batch: [1, 2]}}
        let: {{strides: "[1, 3, 2][-axes:]", pads: "[0, 1, 2][-axes:] + [0, 1, 2][-axes:]"}}
        inputs:
          x: {{shape: "[batch, 3] + [4, 5, 6][-axes:]", values: normal}}
          w: {{shape: "[2, 3] + [1, 2, 3][-axes:]", dtype: f16, values: normal}}
          b: {{shape: [2], values: normal}}
        outputs: {{y: {{}}}}
        precision: {{operands: f16, accumulate: {accumulate}}}
        runtimes: [ggml]
    """
    checks = run(write("case.yaml", text), devices=[CPU]).checks
    others = {(c.point["axes"], c.point["batch"]): c.status for c in checks if c.status != "pass"}
    assert others == ({(1, 2): "fail"} if accumulate == "f16" else {(1, 1): "skip", (1, 2): "skip"})


def test_a_row_of_zeros_has_a_norm(run, write):
    text = "{op: lp_norm, inputs: {x: {shape: [2, 8], values: {min: 0, max: 0}}}, outputs: {y: {}}, runtimes: [ggml]}"
    assert {c.status for c in run(write("case.yaml", text), devices=[CPU, "ggml:vulkan"]).checks} == {"pass"}
