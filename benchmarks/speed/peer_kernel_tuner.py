"""The same checks through Kernel Tuner's run_kernel."""

import os

import numpy as np
from kernel_tuner import run_kernel
from workloads import WORKLOADS, arrays, points

NAME = os.environ["WORKLOAD"]
KERNEL = WORKLOADS[NAME][0]

source = KERNEL.source.read_text()
block = {f"block_size_{axis}": size for axis, size in zip("xyz", KERNEL.group_size, strict=False)}
for point in points(NAME):
    inputs, shape, groups = arrays(KERNEL, point)
    arguments = [*inputs, np.empty(shape, np.float32), *(np.int32(point[name]) for name in KERNEL.scalars)]
    threads = tuple(n * size for n, size in zip(groups, KERNEL.group_size, strict=True))
    actual = run_kernel(KERNEL.op, source, threads, arguments, block, lang="OpenCL", quiet=True)[len(inputs)]
    np.testing.assert_allclose(actual, KERNEL.reference(*(x.astype(np.float64) for x in inputs)), rtol=1e-4, atol=1e-4)
