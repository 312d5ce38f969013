"""OpenVINO's own kernels, on each of its devices, at the precision that the case declares."""

import re
import sys
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from gpudiff.backends.arrays import from_bytes, read_inputs, write_outputs
from gpudiff.backends.base import Device, Driver, Fault, Skip, has_module, shader_api
from gpudiff.backends.call import Call, only
from gpudiff.backends.onnx_device import OnnxDevice
from gpudiff.backends.onnx_model import model
from gpudiff.backends.onnx_ops import Onnx
from gpudiff.dtypes import Array
from gpudiff.ops.record import dtype_named
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.launch import Launch, Node

REMEDY = "pip install onnx openvino"

_MODELS = 4
_CAPABILITIES = {"f16": "FP16", "bf16": "BF16"}
_NOT_KERNELS = ("Input", "Output", "Const", "Reorder", "Convert")
REFUSAL = re.compile(
    r"No conversion rule|n[o']t (yet |currently )?(support|implement)|unsupported|only supports?", re.I
)

# Ops that OpenVINO has and ONNX lacks. Each takes the opset module, the call, and the inputs in the op's order.
NATIVE: dict[str, Callable[..., Any]] = {
    "mvn": lambda ops, c, x: ops.mvn(x, np.array(c.axes), bool(c.normalize_variance), c.eps, c.eps_mode),
}


def drivers() -> list[Driver]:
    return [Driver({})] if has_module("openvino") and has_module("onnx") else []


def find() -> list[Callable[[], Device]]:
    # `import openvino` imports its model converter, which sends telemetry as it loads. It does without both.
    sys.modules.update(dict.fromkeys(("openvino.tools.ovc", "openvino_telemetry")))  # type: ignore[arg-type]
    ov: Any = import_module("openvino")
    core = ov.Core()
    return [partial(OpenVino, ov, core, name) for name in core.available_devices]


class OpenVino(OnnxDevice):
    def __init__(self, ov: Any, core: Any, name: str) -> None:
        self.ov, self.core, self.name = ov, core, name
        self.properties = core.get_property(name, "SUPPORTED_PROPERTIES")
        self.capabilities = core.get_property(name, "OPTIMIZATION_CAPABILITIES")
        self.compiled = lru_cache(_MODELS)(self._compile_onnx)
        self.info = DeviceInfo(
            id=f"openvino:{name.partition('.')[0].lower()}",
            name=core.get_property(name, "FULL_DEVICE_NAME").strip(),
            driver=f"OpenVINO {ov.__version__.partition('-')[0]}",
            api="ieee" if name == "CPU" else shader_api(),
            hardware=name != "CPU",
        )
        self.probe()

    def run(self, launch: Launch, compiled: list[Any], before: list[Array]) -> list[Array]:
        node = launch.node
        assert node is not None
        if node.op not in NATIVE:
            return super().run(launch, compiled, before)
        ops, call = self.ov.opset13, Call(node)
        views = [call[name] for name in call.tensors if name in call]
        only(all(view.type.is_float for view in views), "floats")
        parameters = [ops.parameter(view.shape, getattr(self.ov.Type, view.dtype), name=view.name) for view in views]
        graph = self.ov.Model(NATIVE[node.op](ops, call, *parameters), parameters)
        outputs = self._infer(node, self._compile(graph, *precision_of(node)), read_inputs(launch, before))
        return write_outputs(launch, before, outputs)

    def infer(self, node: Node, inputs: Mapping[str, Array], form: Onnx) -> dict[str, Array]:
        return self._infer(
            node, self.compiled(model(node, inputs, form).SerializeToString(), *precision_of(node)), inputs
        )

    def _compile_onnx(self, serialised: bytes, precision: str, quantises: bool) -> Any:
        try:
            graph = self.core.read_model(serialised, b"")
        except Exception as error:  # its errors have no common base
            raise Skip(f"OpenVINO cannot read the node: {_gist(error)}") from None
        return self._compile(graph, precision, quantises)

    def _compile(self, graph: Any, precision: str, quantises: bool) -> Any:
        if _CAPABILITIES.get(precision) not in self.capabilities:
            precision = "f32"  # asked for an f16 that it lacks, a CPU takes bf16
        known = {key: value for key, value in settings_for(precision, quantises).items() if key in self.properties}
        try:
            return self.core.compile_model(graph, self.name, known)
        except RuntimeError as error:
            raise _explained(error, "compile") from None

    def _infer(self, node: Node, compiled: Any, inputs: Mapping[str, Array]) -> dict[str, Array]:
        self.remark = f"ran in {_ran_in(compiled)}"
        request = compiled.create_infer_request()
        for port in compiled.inputs:
            name = port.get_node().friendly_name
            _bytes(request.get_tensor(port))[:] = np.ascontiguousarray(inputs[name]).reshape(-1).view(np.uint8)
        try:
            request.infer(share_outputs=True)
        except RuntimeError as error:
            raise _explained(error, "crash") from None
        wanted = [name for name, view in node.outputs.items() if view]
        return dict(zip(wanted, map(_array, request.output_tensors), strict=False))


def precision_of(node: Node) -> tuple[str, bool]:
    return node.precision.get("intermediates", "f32"), node.precision.get("operands") == "q8"


def settings_for(precision: str, quantises: bool) -> dict[str, str]:
    """Left alone, it runs f32 models in bf16 or f16, and quantises what it multiplies by quantised weights."""
    return {"INFERENCE_PRECISION_HINT": precision} | ({} if quantises else {"DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"})


def _ran_in(compiled: Any) -> str:
    steps = [step.get_rt_info() for step in compiled.get_runtime_model().get_ordered_ops()]
    found = [(step["layerType"].astype(str), step["runtimePrecision"].astype(str)) for step in steps]
    kernels = [precision for kind, precision in found if kind not in _NOT_KERNELS] or [found[0][1]]
    return " and ".join(sorted(set(kernels)))


def _gist(error: Exception) -> str:
    """Its messages open with the source lines that passed them on."""
    lines = [line.strip(" -") for line in str(error).splitlines()]
    return " ".join(line for line in lines if line and not re.match(r"(Exception from|Check '.*' failed at) ", line))


def _explained(error: Exception, reason: str) -> Skip | Fault:
    return (
        Skip(f"OpenVINO refuses the node: {_gist(error)}") if REFUSAL.search(str(error)) else Fault(reason, str(error))
    )


def _bytes(tensor: Any) -> Array:
    return np.asarray(tensor.data).reshape(-1).view(np.uint8)


def _array(tensor: Any) -> Array:
    return from_bytes(_bytes(tensor).copy(), dtype_named(tensor.element_type.get_type_name()), tuple(tensor.shape))
