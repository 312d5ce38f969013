"""A case's own graph, or its list of nodes, as an ONNX model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gpudiff.backends.launching import Skip
from gpudiff.backends.onnx_model import IR_VERSION
from gpudiff.backends.onnx_ops import onnx_type
from gpudiff.formats import F32, Array
from gpudiff.plan.launch import OnnxNode, OpNode, RuntimeGraph

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

_OPSET = 21


def model(node: OpNode, graph: RuntimeGraph, inputs: Mapping[str, Array]) -> "ModelProto":
    """The entry's `constants` and 4-bit inputs become initialisers. A file is otherwise left as it is."""
    from onnx import ModelProto, helper, numpy_helper

    built: ModelProto = ModelProto.FromString(graph.model) if graph.model else _of_nodes(node, graph)
    views = node.inputs | node.outputs
    for value in (*built.graph.input, *built.graph.output):
        declared = value.type.tensor_type.elem_type
        if (view := views.get(value.name)) and declared not in (0, onnx_type(view.type)):
            theirs = helper.tensor_dtype_to_np_dtype(declared)
            raise Skip(f"{graph.title} has '{view.name}' as {theirs}, not {view.dtype}")
    for value in list(built.graph.input):
        view = node.inputs.get(value.name)
        if view and (view.name in graph.constants or view.type.packed):
            typed = inputs[view.name].view(helper.tensor_dtype_to_np_dtype(onnx_type(view.type)))
            built.graph.initializer.append(numpy_helper.from_array(typed, view.name))
            built.graph.input.remove(value)
            built.ir_version = max(built.ir_version, 4)  # before that, an initialiser had to be an input too
    return built


def _of_nodes(node: OpNode, graph: RuntimeGraph) -> "ModelProto":
    """Inputs have their sizes, as many fusions apply only where those are known."""
    from onnx import helper, numpy_helper

    floats = next((view.type for view in node.inputs.values() if view.type.is_float), F32)
    constants = [
        numpy_helper.from_array(array.astype(floats.numpy) if array.dtype.kind == "f" else array, name)
        for name, array in ((name, _array(value)) for name, value in graph.values.items())
    ]
    read = {name for step in graph.nodes for name in step.inputs}
    fed = [
        helper.make_tensor_value_info(name, onnx_type(view.type), view.shape)
        for name, view in node.inputs.items()
        if name in read
    ]
    outputs = [helper.make_tensor_value_info(name, onnx_type(x.type), None) for name, x in node.outputs.items() if x]
    versions = {step.op.rpartition(".")[0]: 1 for step in graph.nodes} | {"": graph.opset or _OPSET}
    nodes = [_node(step, versions) for step in graph.nodes]
    opsets = [helper.make_opsetid(*pair) for pair in versions.items()]
    built = helper.make_graph(nodes, "nodes", fed, outputs, constants)
    return helper.make_model(built, opset_imports=opsets, ir_version=IR_VERSION)


def _array(value: Any) -> Array:
    return np.array(value, np.int64 if value == () else None)


def _node(step: OnnxNode, versions: Mapping[str, int]) -> "NodeProto":
    from onnx import defs, helper

    domain, _, op_type = step.op.rpartition(".")
    attrs = dict(step.attrs)
    if defs.has(op_type, versions[domain], domain):  # `alpha: 1` is a float where ONNX says so
        for name, known in defs.get_schema(op_type, versions[domain], domain).attributes.items():
            if known.type == defs.OpSchema.AttrType.FLOAT and isinstance(attrs.get(name), int):
                attrs[name] = float(attrs[name])
    return helper.make_node(op_type, step.inputs, step.outputs, domain=domain, **attrs)
