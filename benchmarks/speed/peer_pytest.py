"""The suite that a careful engineer would write: one context, one build, a float64 reference and assert_allclose."""

import os

import numpy as np
import pytest
from workloads import WORKLOADS, arrays, points

NAME = os.environ["WORKLOAD"]
KERNEL = WORKLOADS[NAME][0]


def opencl():
    import pyopencl as cl

    context = cl.Context([cl.get_platforms()[0].get_devices()[0]])
    queue = cl.CommandQueue(context)
    kernel = cl.Kernel(cl.Program(context, KERNEL.source.read_text()).build(), KERNEL.op)
    kernel.set_scalar_arg_dtypes([None] * (len(KERNEL.inputs) + 1) + [np.int32] * len(KERNEL.scalars))

    def launch(inputs, y, scalars, groups):
        buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=x) for x in inputs]
        output = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, y.nbytes)
        threads = [n * size for n, size in zip(groups, KERNEL.group_size, strict=True)]
        kernel(queue, threads, KERNEL.group_size, *buffers, output, *scalars)
        cl.enqueue_copy(queue, y, output)
        return y

    return launch


def webgpu():
    import wgpu

    device, use = wgpu.gpu.request_adapter_sync().request_device_sync(), wgpu.BufferUsage
    module = device.create_shader_module(code=KERNEL.source.read_text())
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
    layout = pipeline.get_bind_group_layout(0)

    def launch(inputs, y, scalars, groups):
        buffers = [device.create_buffer_with_data(data=x, usage=use.STORAGE) for x in inputs]
        output = device.create_buffer(size=y.nbytes, usage=use.STORAGE | use.COPY_SRC)
        buffers += [output, device.create_buffer_with_data(data=np.array(scalars, np.uint32), usage=use.UNIFORM)]
        entries = [{"binding": i, "resource": {"buffer": buffer}} for i, buffer in enumerate(buffers)]
        encoder = device.create_command_encoder()
        step = encoder.begin_compute_pass()
        step.set_pipeline(pipeline)
        step.set_bind_group(0, device.create_bind_group(layout=layout, entries=entries))
        step.dispatch_workgroups(*groups)
        step.end()
        device.queue.submit([encoder.finish()])
        return np.frombuffer(device.queue.read_buffer(output), np.float32).reshape(y.shape)

    return launch


@pytest.fixture(scope="session")
def launch():
    return opencl() if KERNEL.source.suffix == ".cl" else webgpu()


@pytest.mark.parametrize("point", points(NAME))
def test_kernel(launch, point):
    inputs, shape, groups = arrays(KERNEL, point)
    actual = launch(inputs, np.empty(shape, np.float32), [point[name] for name in KERNEL.scalars], groups)
    np.testing.assert_allclose(actual, KERNEL.reference(*(x.astype(np.float64) for x in inputs)), rtol=1e-4, atol=1e-4)
