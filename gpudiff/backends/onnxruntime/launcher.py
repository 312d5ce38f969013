"""Runs an ONNX model on one of ONNX Runtime's execution providers."""

import ctypes
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from gpudiff.backends.launching import (
    BaseLauncher,
    Buffers,
    Changes,
    Driver,
    Fault,
    Json,
    Skip,
    has_module,
    shader_api,
)
from gpudiff.backends.tensors import Array, from_bytes, read, with_outputs
from gpudiff.backends.vulkan import NEEDS_VULKAN, load_lavapipe, vulkan_drivers
from gpudiff.errors import UserError, suggest

_PLUGIN = "onnxruntime_ep_webgpu"
_WEBGPU, CPU, _CUDA = "WebGpuExecutionProvider", "CPUExecutionProvider", "CUDAExecutionProvider"
_REMOTE = "AzureExecutionProvider"  # it has no kernels
# CUDA's matrix products take tf32 operands unless told not to.
_SETTINGS = {_CUDA: {"use_tf32": "0"}, _WEBGPU: {"enableInt64": "1"}}
_QUIET = {"ORT_DISABLE_TELEMETRY": "1"}
_BITS = {"tensor(float)": 32, "tensor(double)": 64, "tensor(bool)": 8}
_SESSIONS = 16
# The attributes of SessionOptions that a case may set. The others name files, or only log.
_ATTRIBUTES = (
    *("graph_optimization_level", "execution_mode", "execution_order", "intra_op_num_threads", "inter_op_num_threads"),
    *("enable_cpu_mem_arena", "enable_mem_pattern", "enable_mem_reuse", "use_deterministic_compute"),
)
_REFUSAL = re.compile(
    r"NOT_IMPLEMENTED|INVALID_GRAPH|Type Error|not (yet |currently )?(support|implement)|unsupported|only supports?"
    r"|only [\w ]+ is supported|official released onnx opset|not a registered function/op"
    r"|Provider type for \w+ node .* is not set",
    re.I,
)
_C_FUNCTION = re.compile(r"^.*?\.(h|cc):\d+ [^(]*\([^()]*\)( const)? ")  # where an error was raised
# The model y = Add(x, x), serialised.
_PROBE = "080a3a350a0e0a01780a017812017922034164641201675a0f0a0178120a0a08080112040a020801620f0a0179120a0a0808"
_PROBE += "0112040a02080142040a001012"


class Launcher(BaseLauncher):
    @classmethod
    def drivers(cls) -> list[Driver]:
        """List a process for WebGPU on each Vulkan driver, and one that the other providers share."""
        return [Driver(_QUIET), *_webgpu_drivers("any")]

    @classmethod
    def drivers_of(cls, package: str) -> list[Driver]:
        source = {"onnxruntime-webgpu": "built-in", "onnxruntime-ep-webgpu": "plugin"}.get(package)
        return _webgpu_drivers(source) if source else [Driver(_QUIET)]

    @classmethod
    def find(cls) -> list[Callable[[], BaseLauncher]]:
        if lavapipe := load_lavapipe():  # without this the plugin offers a device only if the machine has a GPU
            os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
        try:
            ort: Any = import_module("onnxruntime")
        except ImportError as error:
            raise ImportError(str(error) or "it cannot be imported; releases before 1.19 need numpy 1") from None
        ort.disable_telemetry_events()
        ort.set_default_logger_severity(3)
        providers = ort.get_available_providers()
        if not (source := os.environ.get("GPUDIFF_ORT_WEBGPU")):
            return [partial(cls, ort, name, False) for name in providers if name not in (_WEBGPU, _REMOTE)]
        if _WEBGPU in providers and source != "plugin":
            return [partial(cls, ort, _WEBGPU, lavapipe)]
        if source == "built-in" or not has_module(_PLUGIN):
            return []
        ort.register_execution_provider_library(_PLUGIN, import_module(_PLUGIN).get_library_path())
        # It lists every GPU, but leaves the choice among them to Dawn.
        plugins = [device for device in ort.get_ep_devices() if device.ep_name == _WEBGPU]
        if source == "plugin" and not plugins:
            raise RuntimeError("the plugin finds no GPU; before 0.4.0 it does not run on lavapipe")
        return [partial(cls, ort, _WEBGPU, lavapipe, plugin) for plugin in plugins[:1]]

    @classmethod
    def needs(cls, device: str) -> tuple[list[str], str]:
        return (["onnxruntime", "onnxruntime-ep-webgpu"], NEEDS_VULKAN) if "webgpu" in device else (["onnxruntime"], "")

    def __init__(self, ort: Any, provider: str, lavapipe: bool, plugin: Any = None) -> None:
        self.ort, self.provider, self.plugin = ort, provider, plugin
        self.session = lru_cache(_SESSIONS)(self._open_node)
        if provider == _CUDA and hasattr(ort, "preload_dlls"):
            ort.preload_dlls()
        short, driver = provider.removesuffix("ExecutionProvider"), f"ONNX Runtime {ort.__version__}"
        self.about = {
            "id": f"onnxruntime:{short.lower()}",
            "name": f"{short} provider on lavapipe" if lavapipe else f"{short} provider",
            "driver": f"{driver}, WebGPU plugin {plugin.ep_metadata['version']}" if plugin else driver,
            "api": "ieee" if provider in (CPU, _CUDA) else shader_api(),
            "hardware": provider != CPU and not lavapipe,
        }
        try:
            (total,) = self.session(bytes.fromhex(_PROBE)).run(None, {"x": np.ones(1, np.float32)})
        except Exception as error:
            raise RuntimeError(f"{self.about['id']} cannot run a model: {error}") from None
        if total != 2:
            raise RuntimeError(f"{self.about['id']} cannot add two numbers")

    def _open_node(self, model: bytes, chosen: str = "{}") -> Any:
        """`chosen` is the case's options, as JSON. Unless told not to, the CPU would silently stand in."""
        given = json.loads(chosen)
        strict = {} if self.provider == CPU else {"session.disable_cpu_ep_fallback": "1"}
        return self.open(model, self.options(strict | given.get("session", {})), given.get("provider", {}))

    def require_valid(self, given: Json) -> None:
        """Try a case's options on a trivial model, so that a mistake in them is not blamed on a kernel."""
        try:
            self.session(bytes.fromhex(_PROBE), json.dumps(given))
        except UserError:
            raise
        except Exception as error:  # its errors have no common base
            raise UserError(f"{self.about['id']} refuses the options: {error}") from None

    def options(self, given: Mapping[str, str]) -> Any:
        """Return the session options for a case's `session_options`. A key with a dot is a configuration entry."""
        options = self.ort.SessionOptions()
        options.log_severity_level = 4  # its errors come as exceptions
        for key, value in {"session.intra_op.allow_spinning": "0", **given}.items():
            if "." in key:
                options.add_session_config_entry(key, value)
            elif key not in _ATTRIBUTES:
                raise UserError(f"ONNX Runtime has no session option '{key}'{suggest(key, _ATTRIBUTES)}")
            elif members := getattr(kind := type(getattr(options, key)), "__members__", None):
                if value not in members:
                    raise UserError(f"'{key}' cannot be '{value}'; choose from {', '.join(members)}")
                setattr(options, key, members[value])
            else:
                setattr(options, key, kind(int(value)))
        return options

    def open(self, model: bytes | str, options: Any, provider_options: Mapping[str, str] = {}) -> Any:
        settings = {**_SETTINGS.get(self.provider, {}), **provider_options}
        if self.plugin:
            options.add_provider_for_devices([self.plugin], settings)
        providers = None if self.plugin else [(self.provider, settings)]
        session = self.ort.InferenceSession(model, options, providers, enable_fallback=False)
        if self.provider not in session.get_providers():
            raise RuntimeError(f"{self.provider} did not start")
        session.disable_fallback()  # older releases ignore the argument
        return session

    def value(self, array: Array, onnx_type: int) -> Any:
        """Wrap a dense array, which must outlive the result. numpy itself has no bf16 or f8."""
        if array.dtype.type.__module__ == "numpy":
            return self.ort.OrtValue.ortvalue_from_numpy(array)
        if not hasattr(self.ort.OrtValue, "ortvalue_from_numpy_with_onnx_type"):
            raise Skip(f"this release cannot be given {array.dtype} from Python")
        return self.ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(f"u{array.itemsize}"), onnx_type)

    def run(self, request: Json, compiled: list[Any], buffers: Buffers) -> Changes:
        inputs, outputs, self.remark = request["inputs"], request["outputs"], request["node"]
        arrays = {name: read(layout, buffers).copy() for name, layout in inputs.items()}
        feed = {name: self.value(x, inputs[name]["onnx_type"]) for name, x in arrays.items()}
        if request["options"]:
            self.require_valid(request["options"])
        try:
            session = self.session(request["model.onnx"], json.dumps(request["options"]))
            values = session.run_with_ort_values(list(outputs), feed)
        except Exception as error:  # its errors have no common base
            raise explained(str(error), request["node"]) from None
        results = {name: _array(value, outputs[name]) for name, value in zip(outputs, values, strict=True)}
        return with_outputs(buffers, outputs, results)


def _webgpu_drivers(source: str) -> list[Driver]:
    """`source` says where WebGPU is to come from: built-in, plugin or any."""
    return [Driver({**vulkan.environment, **_QUIET, "GPUDIFF_ORT_WEBGPU": source}) for vulkan in vulkan_drivers()]


def explained(message: str, node: str) -> Skip | Fault:
    if "assigned to the default CPU EP" in message:
        return Skip(f"{node} would fall back to the CPU")
    if re.search(r"WGSL|ShaderModule|compute pipeline", message):
        return Fault("compile", message)
    if _REFUSAL.search(message):
        gist = _C_FUNCTION.sub("", message.rpartition("Status Message: ")[2])
        return Skip(f"{node} is refused: {gist.strip()}")
    return Fault("crash", message)


def _array(value: Any, layout: Json) -> Array:
    """Copy an output. It has the layout's dtype, since a session checks the types that its model declares."""
    return from_bytes(raw_bytes(value), layout, value.shape())


def raw_bytes(value: Any) -> Array:
    """Copy a tensor's bytes. Older releases cannot say how many there are, so that follows from its type's name."""
    name = value.data_type()
    bits = _BITS.get(name) or int(re.findall(r"\d+", name)[0])
    size = (math.prod(value.shape()) * bits + 7) // 8
    return np.frombuffer(ctypes.string_at(value.data_ptr(), size) if size else b"", np.uint8)
