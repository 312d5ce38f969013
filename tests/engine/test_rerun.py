from gpudiff.plan import large

KERNELS = """
import torch
def short(x: torch.Tensor): return -x if x.numel() <= 1 << 15 else x
def small(x): return -x if x.size > 64 else x
"""
CASE = """
op: neg
sweep: {rows: {min: 1, max: 5000}}
inputs: {x: {shape: [rows, 64], values: normal}}
outputs: {y: {}}
kernels: [{name: short, source: 'k.py:short'}, {name: small, source: 'k.py:small'}]
"""


def test_only_a_kernel_that_failed_beyond_the_threshold_goes_there_again(run, write, monkeypatch):
    for name, value in {"THRESHOLD": 1 << 15, "ORDINARY": 1 << 10, "_TILE": 1 << 9}.items():
        monkeypatch.setattr(large, name, value)
    write("k.py", KERNELS)
    case = write("case.yaml", CASE)
    failures = [check for check in run(case, devices=()).checks if check.status == "fail"]
    write("k.py", KERNELS.replace("> 64", "> 0"))
    again = run(case, devices=(), again=failures).checks
    assert {check.id for check in again} == {check.id for check in failures}
    assert [(check.kernel, check.size > 1 << 15) for check in again if check.status == "fail"] == [("short", True)]
