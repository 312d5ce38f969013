"""ggml's own kernels, on each device of a libggml."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import c_int64, c_size_t, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpudiff.backends import install
from gpudiff.backends.arrays import write_outputs
from gpudiff.backends.base import OUT_OF_MEMORY, Device, Driver, Fault, Skip, shader_api, slug
from gpudiff.backends.call import Call
from gpudiff.backends.ggml.graph import Graph, Tensor
from gpudiff.backends.ggml.library import TYPES, Library
from gpudiff.backends.ggml.ops import ON_HOST, OPS
from gpudiff.backends.wgpu import load_vulkan, vulkan_drivers
from gpudiff.dtypes import DTYPES, Array
from gpudiff.plan.device import DeviceInfo, Documented
from gpudiff.plan.launch import FRONT, Launch
from gpudiff.plan.views import View

REMEDY = f"{install.COMMAND} ggml"

_CPU, _ACCELERATOR = 0, 3  # enum ggml_backend_dev_type
_PADDING = 1 << 12  # some backends want room after a quantised tensor
_MIN_BUFFER = 1 << 22
_DOT_TYPES = "ggml-cpu.h, ggml_type_traits_cpu: activations are converted to the weights' vec_dot_type"
_BLOCKS = [name for name, dtype in DTYPES.items() if dtype.block > 1]
_ON_CPU = [
    Documented(("mul_mat", "matmul"), dtypes, {"operands": operands}, _DOT_TYPES)
    for operands, dtypes in {"f16": ["f16"], "bf16": ["bf16"], "q8": _BLOCKS}.items()
]


def drivers() -> list[Driver]:
    if not _library_path():
        return []
    # An assertion would start a debugger, and idle threads would spin while the oracle needs their cores.
    shared = {"GGML_NO_BACKTRACE": "1", "OMP_WAIT_POLICY": "passive"}
    # ggml passes over a software device unless it is named.
    named = {"GGML_VK_VISIBLE_DEVICES": "0"}
    return [Driver({**each.environment, **shared, **(named if each.environment else {})}) for each in vulkan_drivers()]


def _library_path() -> Path | None:
    """GPUDIFF_GGML names the user's libggml, or its folder."""
    ours = install.installed("ggml")
    given = os.environ.get("GPUDIFF_GGML") or (ours and ours / "lib")
    if not given:
        return None
    path = Path(given).expanduser().absolute()
    return next((path / name for name in ("libggml.so", "libggml.dylib") if (path / name).exists()), path)


def find() -> list[Callable[[], Device]]:
    load_vulkan()
    path = _library_path()
    assert path is not None
    library = Library(path)
    devices = [library.backend_dev_get(c_size_t(i)) for i in range(library.backend_dev_count())]
    if os.environ.get("GPUDIFF_VULKAN_ONLY"):
        devices = [device for device in devices if _family(library, device) == "vulkan"]
    elif not os.environ.get("GPUDIFF_GGML"):  # the BLAS device of our build only calls MKL
        devices = [device for device in devices if library.backend_dev_type(device) != _ACCELERATOR]
    return [partial(Ggml, library, device) for device in devices]


def _family(library: Library, device: c_void_p) -> str:
    return slug(library.backend_reg_name(library.backend_dev_backend_reg(device)).decode())


class Ggml(Device):
    def __init__(self, library: Library, device: c_void_p) -> None:
        self.library, self.device = library, device
        self.backend = library.backend_dev_init(device, None)
        name = library.backend_dev_description(device).decode().strip()
        if not self.backend:
            raise RuntimeError(f"ggml cannot open {name}")
        self.pool: dict[int, tuple[c_void_p, int]] = {}
        self.info = DeviceInfo(
            id=f"ggml:{_family(library, device)}",
            name=name,
            driver=f"ggml {library.version().decode()}",
            api="ieee" if library.backend_dev_type(device) == _CPU else shader_api(),  # its CUDA has fast math
            hardware=library.backend_dev_type(device) not in (_CPU, _ACCELERATOR) and "llvmpipe" not in name,
            documented=_ON_CPU * (library.backend_dev_type(device) == _CPU),
        )

    def run(self, launch: Launch, compiled: list[Any], before: list[Array]) -> list[Array]:
        node, library = launch.node, self.library
        assert node is not None
        if node.op not in OPS:
            raise Skip(f"ggml has no op for {node.op}")
        images = {buffer.name: image for buffer, image in zip(launch.buffers, before, strict=True)}
        buffers = {name: self._buffer(slot, len(image)) for slot, (name, image) in enumerate(images.items())}
        with ExitStack() as stack:
            g, call = Graph(library, buffers, images), Call(node)
            stack.callback(library.free, g.context)
            bound = {name: g.tensor(view) for name, view in node.inputs.items() if name not in ON_HOST}
            made = OPS[node.op](g, call, *map(bound.get, call.tensors))
            made = made if isinstance(made, tuple) else (made,)
            if any(list(node.outputs.values())[len(made) :]):
                raise Skip(f"ggml's op gives only {len(made)} of the outputs")
            results = [(view, result) for view, result in zip(node.outputs.values(), made, strict=False) if view]
            apart = [(view, result) for view, result in results if not _settle(g, view, result, node.inputs)]
            whole = {name: g.span(DTYPES["i8"], name, 0) for name in images}
            g.uploads += [(whole[name], image) for name, image in images.items()]
            self._compute(g, [result for _, result in results], stack)
            after = [self._download(tensor) for tensor in whole.values()]
            arrays = {view.name: self._values(result).reshape(view.shape) for view, result in apart}
        return write_outputs(launch, after, arrays)

    def _buffer(self, slot: int, length: int) -> c_void_p:
        if slot not in self.pool or self.pool[slot][1] < length:
            self.library.backend_buffer_free(self.pool.pop(slot, [None])[0])
            length = max(length, _MIN_BUFFER)
            if not (buffer := self.library.backend_alloc_buffer(self.backend, c_size_t(length + _PADDING))):
                raise Skip(OUT_OF_MEMORY)
            self.pool[slot] = buffer, length
        return self.pool[slot][0]

    def _compute(self, g: Graph, results: list[Tensor], stack: ExitStack) -> None:
        library = self.library
        graph = library.new_graph(g.context)
        for result in results:
            library.set_output(result)  # or a backend may fuse it away
            library.build_forward_expand(graph, result)
        g.new_tensor_1d(TYPES["f32"], c_int64(1))  # with nothing to allocate, ggml would not set up the views
        if not (scratch := library.backend_alloc_ctx_tensors(g.context, self.backend)):
            raise Skip(OUT_OF_MEMORY)
        stack.callback(library.backend_buffer_free, scratch)
        nodes = [library.graph_node(graph, i) for i in range(library.graph_n_nodes(graph))]
        names = [library.op_desc(node).decode() for node in nodes]
        for node, name in zip(nodes, names, strict=True):
            if not library.backend_dev_supports_op(self.device, node):
                raise Skip(f"the device does not support {name} on these types and layouts")
        self.remark = ", ".join(name for name in names if name not in ("VIEW", "RESHAPE", "PERMUTE", "TRANSPOSE"))
        for tensor, values in g.uploads:
            library.backend_tensor_set(tensor, c_void_p(values.ctypes.data), c_size_t(0), c_size_t(values.nbytes))
        if status := library.backend_graph_compute(self.backend, graph):
            raise Fault("crash", f"ggml_backend_graph_compute gave the status {status}")

    def _download(self, tensor: Tensor) -> Array:
        data = np.empty(self.library.nbytes(tensor), np.uint8)
        self.library.backend_tensor_get(tensor, c_void_p(data.ctypes.data), c_size_t(0), c_size_t(data.nbytes))
        return data

    def _values(self, tensor: Tensor) -> Array:
        return np.ndarray(tensor.shape, tensor.type.numpy, self._download(tensor), 0, tensor.strides)


def _settle(g: Graph, view: View, result: Tensor, inputs: dict[str, View]) -> bool:
    """Has the kernel write between the output's guards, where ggml allows. Otherwise we copy the result there."""
    if [n for n in result.shape if n != 1] != [n for n in view.shape if n != 1]:
        raise Fault("value", f"'{view.name}' has the shape {list(result.shape)}, and should have {list(view.shape)}")
    if result.lies_in is not None:
        return True
    shared = any(view.buffer == other.buffer for other in inputs.values())
    if direct := result.owns and result.type is view.type and view.dense and not view.offset and not shared:
        g.place(result, view.buffer, FRONT)
    elif view.type.block > 1:
        raise Skip(f"ggml's op does not give {view.dtype}")
    return direct
