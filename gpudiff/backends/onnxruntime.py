"""ONNX Runtime's own kernels, on each execution provider of the installed build."""

import ctypes
import os
import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from gpudiff.backends.arrays import from_bytes
from gpudiff.backends.base import Device, Driver, Fault, Skip, has_module, shader_api
from gpudiff.backends.onnx_device import OnnxDevice
from gpudiff.backends.onnx_model import model
from gpudiff.backends.onnx_ops import TYPES, Onnx, onnx_type
from gpudiff.backends.wgpu import load_vulkan, vulkan_drivers
from gpudiff.dtypes import DTYPES, Array
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.launch import Node

REMEDY = "pip install onnx onnxruntime onnxruntime-ep-webgpu"

_PLUGIN = "onnxruntime_ep_webgpu"
_WEBGPU, _CPU, _CUDA = "WebGpuExecutionProvider", "CPUExecutionProvider", "CUDAExecutionProvider"
_REMOTE = "AzureExecutionProvider"  # it has no kernels
_SESSIONS = 16
_DTYPES = {number: DTYPES[name] for name, number in TYPES.items()}
FALLBACK = "assigned to the default CPU EP"
REFUSAL = re.compile(
    r"NOT_IMPLEMENTED|INVALID_GRAPH|Type Error|not (yet |currently )?(support|implement)|unsupported|only supports?"
    r"|official released onnx opset|Provider type for \w+ node .* is not set",
    re.I,
)


def drivers() -> list[Driver]:
    """WebGPU has a process for each Vulkan driver, and the other providers share one."""
    if not (has_module("onnxruntime") and has_module("onnx")):
        return []
    quiet = {"ORT_DISABLE_TELEMETRY": "1"}
    webgpu = quiet | {"GPUDIFF_ORT_WEBGPU": "1"}
    found = [Driver(quiet)]
    for vulkan in vulkan_drivers():
        # Without this the plugin offers a device only if the machine has a GPU.
        software = {"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"} if vulkan.environment else {}
        found.append(Driver({**vulkan.environment, **webgpu, **software}))
    return found


def find() -> list[Callable[[], Device]]:
    load_vulkan()
    ort: Any = import_module("onnxruntime")
    ort.disable_telemetry_events()
    ort.set_default_logger_severity(3)
    providers = ort.get_available_providers()
    if not os.environ.get("GPUDIFF_ORT_WEBGPU"):
        return [partial(OnnxRuntime, ort, name) for name in providers if name not in (_WEBGPU, _REMOTE)]
    if _WEBGPU in providers:
        return [partial(OnnxRuntime, ort, _WEBGPU)]
    if not has_module(_PLUGIN):
        return []
    ort.register_execution_provider_library(_PLUGIN, import_module(_PLUGIN).get_library_path())
    # It lists every GPU, but leaves the choice among them to Dawn.
    plugins = [device for device in ort.get_ep_devices() if device.ep_name == _WEBGPU]
    return [partial(OnnxRuntime, ort, _WEBGPU, plugin) for plugin in plugins[:1]]


class OnnxRuntime(OnnxDevice):
    def __init__(self, ort: Any, provider: str, plugin: Any = None) -> None:
        self.ort, self.provider, self.plugin = ort, provider, plugin
        self.session = lru_cache(_SESSIONS)(self._open)
        if provider == _CUDA:
            ort.preload_dlls()
        short = provider.removesuffix("ExecutionProvider")
        software = provider == _CPU or bool(os.environ.get("GPUDIFF_VULKAN_ONLY"))
        driver = f"ONNX Runtime {ort.__version__}"
        self.info = DeviceInfo(
            id=f"onnxruntime:{short.lower()}",
            name=f"{short} provider" + " on lavapipe" * (software and provider == _WEBGPU),
            driver=f"{driver}, WebGPU plugin {plugin.ep_metadata['version']}" if plugin else driver,
            api="ieee" if provider in (_CPU, _CUDA) else shader_api(),
            hardware=not software,
        )
        self.probe()

    def _open(self, serialised: bytes) -> Any:
        options = self.ort.SessionOptions()
        options.log_severity_level = 4  # its errors come as exceptions
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if self.provider != _CPU:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        if self.plugin:
            options.add_provider_for_devices([self.plugin], {"enableInt64": "1"})
        # CUDA's matrix products take tf32 operands unless told not to.
        settings = {_CUDA: {"use_tf32": "0"}, _WEBGPU: {"enableInt64": "1"}}.get(self.provider, {})
        providers = None if self.plugin else [(self.provider, settings)]
        session = self.ort.InferenceSession(serialised, options, providers, enable_fallback=False)
        if self.provider not in session.get_providers():
            raise Skip(f"{self.provider} did not start")
        return session

    def infer(self, node: Node, inputs: Mapping[str, Array], form: Onnx) -> dict[str, Array]:
        built = model(node, inputs, form, static=False)  # so that one session serves every size
        wanted = [output.name for output in built.graph.output]
        arrays = {fed.name: np.require(inputs[fed.name], requirements="C") for fed in built.graph.input}
        wrap = self.ort.OrtValue.ortvalue_from_numpy_with_onnx_type  # numpy itself has no bf16
        feed = {name: wrap(x.view(f"u{x.itemsize}"), onnx_type(node.inputs[name].type)) for name, x in arrays.items()}
        self.remark = str(form)
        try:
            values = self.session(built.SerializeToString()).run_with_ort_values(wanted, feed)
        except Skip:
            raise
        except Exception as error:  # its errors have no common base
            raise _explained(str(error), form) from None
        return dict(zip(wanted, map(_array, values), strict=True))


def _explained(message: str, form: Onnx) -> Skip | Fault:
    if FALLBACK in message:
        return Skip(f"{form} would fall back to the CPU")
    if re.search(r"WGSL|ShaderModule|compute pipeline", message):
        return Fault("compile", message)
    if REFUSAL.search(message):
        return Skip(f"{form} is refused: {message.rpartition('Status Message: ')[2].strip()}")
    return Fault("crash", message)


def _array(value: Any) -> Array:
    raw = np.frombuffer(ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes()), np.uint8)
    return from_bytes(raw, _DTYPES[value.element_type()], tuple(value.shape()))
