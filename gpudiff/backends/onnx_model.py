"""A check as an ONNX model of one node."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpudiff.backends.onnx_ops import Onnx, onnx_type
from gpudiff.formats import Array
from gpudiff.plan.launch import OpNode

if TYPE_CHECKING:
    from onnx import ModelProto

IR_VERSION = 10  # the first with 4-bit types


def model(node: OpNode, inputs: Mapping[str, Array], form: Onnx, static: bool = True) -> "ModelProto":
    """Builds the check's model, with the case's names. Weights and 4-bit inputs are initialisers.

    Outputs have no shapes, which are for the runtime to get right. Unless it is `static`, inputs have only ranks.
    """
    from onnx import helper, numpy_helper

    nodes, fed, held = list[Any](), list[Any](), list[Any]()

    def source(given: str | Array | Onnx | None) -> str:
        if isinstance(given, Onnx):
            return emit(given, [source(each) for each in given.inputs])
        if isinstance(given, np.ndarray):
            held.append(numpy_helper.from_array(given, name := f"constant {len(held)}"))
            return name
        if given is None or given not in node.inputs:
            return ""
        view = node.inputs[given]
        if given in form.weights or view.type.packed:
            typed = inputs[given].view(helper.tensor_dtype_to_np_dtype(onnx_type(view.type)))
            held.append(numpy_helper.from_array(typed, given))
        else:
            shape = view.shape if static else [None] * view.ndim
            fed.append(helper.make_tensor_value_info(given, onnx_type(view.type), shape))
        return given

    def emit(step: Onnx, names: list[str], others: Sequence[str] = ()) -> str:
        while not names[-1]:
            names.pop()
        results = [f"step {len(nodes)}", *others]
        nodes.append(helper.make_node(step.op_type, names, results, domain=step.domain, **step.attributes))
        return results[0]

    slots = zip(form.slots or range(len(node.outputs)), node.outputs.values(), strict=False)
    wanted = {slot: view for slot, view in slots if view}
    needed = _output_count(form, node)
    named = {i: f"unused {i}" for i in range(needed)} | {i: view.name for i, view in wanted.items()}
    others = [named.get(i, "") for i in range(1, max(named) + 1)]
    first = emit(form, [source(each) for each in form.inputs], others)
    for step in form.then:
        first = emit(step, [first, *map(source, step.inputs)])
    if 0 in wanted:
        nodes[-1].output[0] = wanted[0].name
    outputs = [helper.make_tensor_value_info(view.name, onnx_type(view.type), None) for view in wanted.values()]
    graph = helper.make_graph(nodes, node.op, fed, outputs, held)
    opsets = [helper.make_opsetid("", form.opset)]
    if form.domain:
        opsets.append(helper.make_opsetid(form.domain, 1))
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def _output_count(form: Onnx, node: OpNode) -> int:
    """A case may leave out trailing outputs that the node must have."""
    counts = {
        "TopK": 2,
        "DynamicQuantizeLinear": 3,
        "GroupQueryAttention": 3,
        "Split": len(node.attrs.get("split", ())),
    }
    return 3 if "past_key" in node.inputs else counts.get(form.op_type, 1)
