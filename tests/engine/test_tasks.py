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
