"""A launch as ONNX models, for the runtimes that read them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from gpudiff.backends import onnx_graph
from gpudiff.backends.call import Call
from gpudiff.backends.launching import Buffers, Json, Skip
from gpudiff.backends.onnx_model import model
from gpudiff.backends.onnx_ops import forms
from gpudiff.backends.plain import layout
from gpudiff.plan.launch import FRONT, OpNode

if TYPE_CHECKING:
    from onnx import ModelProto


def onnx_requests(node: OpNode, buffers: Buffers, static: bool) -> Iterator[Json | Skip]:
    """Give a request for the case's graph, or else for each way to write the op as one node.

    Unless it is `static`, the inputs of such a node have only ranks.
    """
    inputs = {name: view.read(buffers[view.buffer][FRONT:]) for name, view in node.inputs.items()}
    if node.graph:
        yield _request(node, node.graph.title, onnx_graph.model(node, node.graph, inputs))
        return
    call = Call(node, inputs)
    for make in forms(node.op):
        try:
            form = make(call)
            built = model(node, inputs, form, static)
        except Skip as skip:
            yield skip
            continue
        yield _request(node, str(form), built)
    yield Skip(f"ONNX has no node for {node.op}")


def _request(node: OpNode, title: str, built: "ModelProto") -> Json:
    types = {fed.name: fed.type.tensor_type.elem_type for fed in built.graph.input if fed.name in node.inputs}
    wanted = [view for each in built.graph.output if (view := node.outputs.get(each.name))]
    return {
        "node": title,
        "model.onnx": built.SerializeToString(),
        "inputs": {name: layout(node.inputs[name]) | {"onnx_type": number} for name, number in types.items()},
        "outputs": {view.name: layout(view) for view in wanted},
        "order": [each.name for each in built.graph.output],
        "options": node.options,
    }
