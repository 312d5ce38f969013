"""Runs an ONNX model, or one of OpenVINO's own ops, on an OpenVINO device."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from gpudiff.backends.launching import BaseLauncher, Buffers, Changes, Fault, Json, Skip, shader_api
from gpudiff.backends.tensors import Array, from_bytes, read, with_outputs
from gpudiff.errors import UserError, suggest

Properties = tuple[tuple[str, str], ...]

_MODELS = 4
_CAPABILITIES = {"f16": "FP16", "bf16": "BF16"}
_NOT_KERNELS = ("Input", "Output", "Const", "Reorder", "Convert")
_REFUSAL = re.compile(
    r"No conversion rule|n[o']t (yet |currently )?(support|implement)|unsupported|only supports?"
    r"|must be (a multiple of|divisible by)|Bad format for f8",
    re.I,
)


class Launcher(BaseLauncher):
    @classmethod
    def find(cls) -> list[Callable[[], BaseLauncher]]:
        # `import openvino` imports its model converter, which sends telemetry as it loads. It does without both.
        sys.modules.update(dict.fromkeys(("openvino.tools.ovc", "openvino_telemetry")))  # type: ignore[arg-type]
        ov: Any = import_module("openvino")
        core = ov.Core()
        return [partial(cls, ov, core, name) for name in core.available_devices]

    @classmethod
    def needs(cls, device: str) -> tuple[list[str], str]:
        return ["openvino"], ""

    def __init__(self, ov: Any, core: Any, name: str) -> None:
        self.ov, self.core, self.name = ov, core, name
        self.ops = getattr(ov, "opset13", None) or import_module("openvino.runtime.opset13")  # before 2025
        self.compiled = lru_cache(_MODELS)(self._compile_onnx)
        self._adder = lru_cache(_MODELS)(self._compile_adder)
        self.about = {
            "id": f"openvino:{name.partition('.')[0].lower()}",
            "name": core.get_property(name, "FULL_DEVICE_NAME").strip(),
            "driver": f"OpenVINO {ov.__version__.partition('-')[0]}",
            "api": "ieee" if name == "CPU" else shader_api(),
            "hardware": name != "CPU",
        }
        if self._adder(())(np.ones(1, np.float32))[0] != 2:
            raise RuntimeError(f"{self.about['id']} cannot add two numbers")

    def run(self, request: Json, compiled: list[Any], buffers: Buffers) -> Changes:
        settings = (request["precision"], request["quantises"], self.properties(request["options"]))
        with errors_as("compile"):
            if "model.onnx" in request:
                model = self.compiled(request["model.onnx"], *settings)
            else:
                model = self.build(self._native(request), *settings)
        self.remark = f"ran in {_ran_in(model)}"
        inference, outputs = model.create_infer_request(), request["outputs"]
        for port in model.inputs:
            names = (port.get_node().friendly_name, *port.names)
            given = read(next(request["inputs"][name] for name in names if name in request["inputs"]), buffers)
            tensor = inference.get_tensor(port)
            if port.partial_shape.is_dynamic:
                tensor.shape = given.shape
            raw_bytes(tensor.data)[:] = raw_bytes(given.copy())
        with errors_as("crash"):
            inference.infer(share_outputs=True)
        made = dict(zip(request["order"], inference.output_tensors, strict=False))
        results = {name: _array(made[name], outputs[name]) for name in outputs}
        return with_outputs(buffers, outputs, results)

    def _native(self, request: Json) -> Any:
        ops, types = self.ops, self.ov.Type
        inputs = [ops.parameter(x["shape"], getattr(types, x["type"]), name=n) for n, x in request["inputs"].items()]
        arguments = [np.array(each) if isinstance(each, list) else each for each in request["arguments"]]
        return self.ov.Model(getattr(ops, request["op"])(*inputs, *arguments), inputs)

    def _compile_onnx(self, model: bytes, precision: str, quantises: bool, properties: Properties) -> Any:
        return self.build(self.core.read_model(model, b""), precision, quantises, properties)

    def properties(self, options: Json) -> Properties:
        """Return the properties among a case's options. The device must have them, and accept their values."""
        given = options.get("provider", {})
        for key in given:
            if key not in (known := self.core.get_property(self.name, "SUPPORTED_PROPERTIES")):
                raise UserError(f"{self.about['id']} has no property '{key}'{suggest(key, known)}")
        try:
            if given:
                self._adder(tuple(given.items()))
        except Exception as error:  # they have no common base
            raise UserError(f"{self.about['id']} refuses the provider_options: {_gist(error)}") from None
        return tuple(given.items())

    def _compile_adder(self, properties: Properties) -> Any:
        x = self.ops.parameter([1], self.ov.Type.f32)
        return self.build(self.ov.Model(self.ops.add(x, x), [x]), "f32", False, properties)

    def build(self, graph: Any, precision: str, quantises: bool, properties: Properties = ()) -> Any:
        if _CAPABILITIES.get(precision) not in self.core.get_property(self.name, "OPTIMIZATION_CAPABILITIES"):
            precision = "f32"  # asked for an f16 that it lacks, a CPU takes bf16
        # Left alone, it runs f32 models in bf16 or f16, and quantises what it multiplies by quantised weights.
        settings = {"INFERENCE_PRECISION_HINT": precision, "KV_CACHE_PRECISION": precision}
        if not quantises:
            settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = "0"
        known = self.core.get_property(self.name, "SUPPORTED_PROPERTIES")
        settings = {key: settings[key] for key in settings if key in known}
        return self.core.compile_model(graph, self.name, settings | dict(properties))


@contextmanager
def errors_as(reason: str) -> Iterator[None]:
    """Turn OpenVINO's errors into faults, except those that say that it does not support the node."""
    try:
        yield
    except Exception as error:  # they have no common base
        if _REFUSAL.search(gist := _gist(error)):
            raise Skip(f"OpenVINO refuses it: {gist.rpartition('Summary: ')[2]}") from None
        raise Fault(reason, str(error)) from None


def _gist(error: Exception) -> str:
    """Return an error's message, less the source lines that passed it on."""
    lines = [line.strip(" -") for line in str(error).splitlines()]
    return " ".join(x for x in lines if x and not re.match(r"(Exception from|Check '.*' failed at) ", x))


def _ran_in(model: Any) -> str:
    steps = [step.get_rt_info() for step in model.get_runtime_model().get_ordered_ops()]
    found = [(step["layerType"].astype(str), step["runtimePrecision"].astype(str)) for step in steps]
    kernels = [precision for kind, precision in found if kind not in _NOT_KERNELS] or [found[0][1]]
    return " and ".join(sorted(set(kernels)))


def raw_bytes(array: Any) -> Array:
    return np.asarray(array).reshape(-1).view(np.uint8)


def _array(tensor: Any, layout: Json) -> Array:
    """Read an output, which may not have the dtype that the model declares. Types that numpy lacks come as bytes."""
    name = tensor.element_type.get_type_name()
    if name == "bf16" or name.startswith("f8") or tensor.element_type.bitwidth < 8:
        own = {"dtype": "bfloat16", "packed": False} if name == "bf16" else layout
        return from_bytes(raw_bytes(tensor.data), own, list(tensor.shape))
    return np.asarray(tensor.data)
