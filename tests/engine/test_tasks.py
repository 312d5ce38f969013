"""Which checks a race checker gets."""

KERNELS = """
kernel void plain(global const float *x, global float *y) { y[get_global_id(0)] = x[get_global_id(0)]; }

kernel void racy(global const float *x, global float *y) {
  local float shared;
  shared = x[get_global_id(0)];
  y[get_global_id(0)] = x[get_global_id(0)] + 0 * shared;
}
"""
CASE = """
op: identity
sweep: {n: {max: 100}}
inputs: {x: {shape: [n], values: normal}}
outputs: {y: {}}
kernels:
  - source: k.cl
    passes:
      - {entry: plain, threads: [n], where: n != 2}
      - {entry: racy, groups: [1], group_size: [n], where: n == 2}
"""


def test_a_pass_that_few_points_reach_is_simulated(write, run):
    write("k.cl", KERNELS)
    checks = run(write("case.yaml", CASE), devices=["opencl:oclgrind"]).checks
    assert [(check.point, check.reason) for check in checks if check.status != "pass"] == [({"n": 2}, "race")]


def test_a_kernel_with_no_small_check_is_sampled_at_its_smallest(write, run):
    write("k.cl", KERNELS)
    text = """
        op: identity
        sweep: {m: {max: 40}, n: {max: 40}}
        inputs: {x: {shape: [m, n, 2048], values: normal}}
        outputs: {y: {}}
        kernels: [{source: k.cl, entry: plain, groups: [x.size // 64], group_size: [64]}]
        """
    points = [check.point for check in run(write("case.yaml", text), devices=["opencl:oclgrind"]).checks]
    assert {"m": 1, "n": 1} in points and any(min(p.values()) > 1 and p["m"] * p["n"] < 10 for p in points)


def test_the_longest_rows_are_sampled(write, run):
    write("k.cl", KERNELS)
    text = """
        op: identity
        sweep: {m: {max: 4000}, n: {max: 5000}}
        inputs: {x: {shape: [m, n], values: normal}}
        outputs: {y: {}}
        kernels: [{source: k.cl, entry: plain, groups: [m], group_size: [1]}]
        """
    assert max(check.point["n"] for check in run(write("case.yaml", text), devices=["opencl:oclgrind"]).checks) == 5000
