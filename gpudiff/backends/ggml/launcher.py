"""Makes a list of calls to ggml, and computes the graph on one of its devices."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from ctypes import c_int64, c_size_t, c_void_p
from functools import partial
from typing import Any

import numpy as np

from gpudiff.backends import launching
from gpudiff.backends.ggml.library import GGML, TYPES, Context, head, library, library_files
from gpudiff.backends.launching import OUT_OF_MEMORY, BaseLauncher, Buffers, Changes, Driver, Fault, Json, Skip
from gpudiff.backends.tensors import Array, numpy_type, with_outputs
from gpudiff.backends.vulkan import NEEDS_VULKAN, load_lavapipe, vulkan_drivers
from gpudiff.errors import UserError

_CPU = 0  # in enum ggml_backend_dev_type. The accelerators' number has changed, so they are known by name
_ACCELERATORS = ("blas", "zendnn")
_PADDING = 1 << 12  # some backends want room after a quantised tensor
_MIN_BUFFER = 1 << 22
_TRY_LOADING = "from ctypes import CDLL; import sys; CDLL(sys.argv[1]).ggml_init; CDLL(sys.argv[2]).ggml_backend_load"
_DOT_TYPES = "ggml-cpu.h, ggml_type_traits_cpu: activations are converted to the weights' vec_dot_type"
_OPERANDS = {"f16": ["f16"], "bf16": ["bf16"], "q8": [name for name in TYPES if name.startswith(("q", "mx", "nv"))]}
_ON_CPU = [
    {"ops": ("mul_mat", "matmul"), "dtypes": dtypes, "precision": {"operands": operands}, "source": _DOT_TYPES}
    for operands, dtypes in _OPERANDS.items()
]


class Launcher(BaseLauncher):
    software = (GGML,)

    @classmethod
    def drivers(cls) -> list[Driver]:
        if not (files := library_files()):
            return []
        if given := os.environ.get("GPUDIFF_GGML"):
            command = [sys.executable, "-I", "-c", _TRY_LOADING, *map(str, files)]
            if (tried := subprocess.run(command, capture_output=True, text=True, errors="replace")).returncode:
                cause = tried.stderr.strip().rpartition("\n")[2] or "loading it crashes"
                raise UserError(f"GPUDIFF_GGML is {given}, which is not a usable libggml or its folder: {cause}")
        # An assertion would start a debugger, and idle threads would spin while the oracle needs their cores.
        shared = {"GGML_NO_BACKTRACE": "1", "OMP_WAIT_POLICY": "passive"}
        return [Driver({**vulkan.environment, **shared}) for vulkan in vulkan_drivers()]

    @classmethod
    def find(cls) -> list[Callable[[], BaseLauncher]]:
        if lavapipe := load_lavapipe():
            os.environ["GGML_VK_VISIBLE_DEVICES"] = "0"  # ggml passes over a software device unless it is named
        ggml = library()
        ggml.load_backends()
        devices = [ggml.backend_dev_get(c_size_t(i)) for i in range(ggml.backend_dev_count())]
        if lavapipe:
            devices = [device for device in devices if _family(device) == "vulkan"]
        elif not os.environ.get("GPUDIFF_GGML"):  # the BLAS device of our build only calls MKL
            devices = [device for device in devices if _family(device) != "blas"]
        return [partial(cls, device) for device in devices]

    @classmethod
    def needs(cls, device: str) -> tuple[list[str], str]:
        ours = launching.how_to_get(GGML, "`GPUDIFF_GGML` to `driver/lib`")
        text = f"To try your own build, set `GPUDIFF_GGML` to its libggml or that file's folder. {ours}"
        return [], f"{text} {NEEDS_VULKAN}" if "vulkan" in device else text

    def __init__(self, device: c_void_p) -> None:
        ggml, family = library(), _family(device)
        self.device, self.backend = device, ggml.backend_dev_init(device, None)
        name, on_cpu = ggml.backend_dev_description(device).decode().strip(), ggml.backend_dev_type(device) == _CPU
        if not self.backend:
            raise RuntimeError(f"ggml cannot open {name}")
        # ggml spins while it waits for a graph, on a core that lavapipe needs. It sleeps while it waits for an event.
        self.event = ggml.backend_event_new(device) if "llvmpipe" in name else None
        self.pool: dict[int, tuple[c_void_p, int]] = {}
        self.about = {
            "id": f"ggml:{family}",
            "name": name,
            "driver": f"ggml {ggml.version().decode()}",
            "api": "ieee" if on_cpu else launching.shader_api(),  # its CUDA has fast math
            "hardware": not on_cpu and family not in _ACCELERATORS and "llvmpipe" not in name,
            "documented": _ON_CPU if on_cpu else [],
        }

    def run(self, request: Json, compiled: list[Any], buffers: Buffers) -> Changes:
        ggml, outputs = library(), request["outputs"]
        held = {name: self._buffer(slot, len(memory)) for slot, (name, memory) in enumerate(buffers.items())}
        with closing(Context()) as context, ExitStack() as stack:
            tensors = context.tensors
            for call in request["calls"]:
                context.call(*call)
            for name, output in outputs.items():
                shape, expected = list(head(tensors[output["tensor"]]).ne)[::-1], output["shape"]
                if [n for n in shape if n != 1] != [n for n in expected if n != 1]:
                    raise Fault("value", f"'{name}' has the shape {shape}, and should have {expected}")
            for name, (buffer, offset) in request["placed"].items():
                address = c_void_p(ggml.backend_buffer_get_base(held[buffer]).value + offset)
                ggml.backend_tensor_alloc(held[buffer], tensors[name], address)
            graph = self._graph(context, [tensors[output["tensor"]] for output in outputs.values()], stack)
            uploads = {tensor: buffers[name] for name, tensor in request["buffers"].items()} | request["constants"]
            for name, data in uploads.items():
                address = c_void_p(np.frombuffer(data, np.uint8).ctypes.data)
                ggml.backend_tensor_set(tensors[name], address, c_size_t(0), c_size_t(len(data)))
            self._compute(graph)
            after = {name: _download(tensors[tensor]) for name, tensor in request["buffers"].items()}
            apart = {name: output for name, output in outputs.items() if "copy_to" in output}
            arrays = {name: _values(tensors[output["tensor"]], output) for name, output in apart.items()}
        return with_outputs(after, {name: output["copy_to"] for name, output in apart.items()}, arrays)

    def _compute(self, graph: Any) -> None:
        ggml = library()
        if status := ggml.backend_graph_compute_async(self.backend, graph):
            raise Fault("crash", f"ggml_backend_graph_compute gave the status {status}")
        if self.event:
            ggml.backend_event_record(self.event, self.backend)
            ggml.backend_event_synchronize(self.event)
        ggml.backend_synchronize(self.backend)

    def _buffer(self, slot: int, length: int) -> c_void_p:
        if slot not in self.pool or self.pool[slot][1] < length:
            library().backend_buffer_free(self.pool.pop(slot, [None])[0])
            length = max(length, _MIN_BUFFER)
            if not (buffer := library().backend_alloc_buffer(self.backend, c_size_t(length + _PADDING))):
                raise Skip(OUT_OF_MEMORY)
            self.pool[slot] = buffer, length
        return self.pool[slot][0]

    def _graph(self, context: Context, results: list[c_void_p], stack: ExitStack) -> Any:
        """Build the graph, allocate the tensors that have no place yet, and check that the device supports it."""
        ggml = library()
        graph = ggml.new_graph(context.pointer)
        for result in results:
            ggml.set_output(result)  # or a backend may fuse it away
            ggml.build_forward_expand(graph, result)
        ggml.new_tensor_1d(context.pointer, TYPES["f32"], c_int64(1))  # with none to allocate, it sets up no view
        if not (scratch := ggml.backend_alloc_ctx_tensors(context.pointer, self.backend)):
            raise Skip(OUT_OF_MEMORY)
        stack.callback(ggml.backend_buffer_free, scratch)
        nodes = [ggml.graph_node(graph, i) for i in range(ggml.graph_n_nodes(graph))]
        names = [ggml.op_desc(node).decode() for node in nodes]
        for node, name in zip(nodes, names, strict=True):
            if not ggml.backend_dev_supports_op(self.device, node):
                raise Skip(f"the device does not support {name} on these types and layouts")
        self.remark = ", ".join(name for name in names if name not in ("VIEW", "RESHAPE", "PERMUTE", "TRANSPOSE"))
        return graph


def _family(device: c_void_p) -> str:
    return launching.slug(library().backend_reg_name(library().backend_dev_backend_reg(device)).decode())


def _download(tensor: c_void_p) -> Array:
    data = np.empty(library().nbytes(tensor), np.uint8)
    library().backend_tensor_get(tensor, c_void_p(data.ctypes.data), c_size_t(0), c_size_t(data.nbytes))
    return data


def _values(tensor: c_void_p, output: Json) -> Array:
    shape, strides = tuple(head(tensor).ne)[::-1], tuple(head(tensor).nb)[::-1]
    return np.ndarray(shape, numpy_type(output["dtype"]), _download(tensor), 0, strides).reshape(output["shape"])
