"""Single-node ONNX models, and what the runtimes that read them have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gpudiff.backends.arrays import read_inputs, write_outputs
from gpudiff.backends.base import Device, Fault, Skip
from gpudiff.backends.call import Call
from gpudiff.backends.onnx_ops import Form, Onnx, forms, onnx_type
from gpudiff.dtypes import F32, Array
from gpudiff.plan.launch import Launch, Node
from gpudiff.plan.views import View

if TYPE_CHECKING:
    from onnx import ModelProto

_IR_VERSION = 10  # the first with 4-bit types


def model(node: Node, inputs: Mapping[str, Array], form: Onnx | None = None, static: bool = True) -> "ModelProto":
    """Its inputs and outputs have the case's names. Weights and 4-bit inputs are initialisers.

    Outputs have no shapes, which are for the runtime to get right. Unless it is `static`, inputs have only ranks.
    """
    from onnx import helper, numpy_helper

    form = form or _forms(node)[0](Call(node))
    names, fed, held = [], [], []
    for position, source in enumerate(form.inputs):
        name = ""
        if isinstance(source, str) and source in node.inputs:
            name, view = source, node.inputs[source]
            if name in form.weights or view.type.nibbles:
                typed = inputs[name].view(helper.tensor_dtype_to_np_dtype(onnx_type(view.type)))
                held.append(numpy_helper.from_array(typed, name))
            else:
                shape = view.shape if static else [None] * view.ndim
                fed.append(helper.make_tensor_value_info(name, onnx_type(view.type), shape))
        elif source is not None and not isinstance(source, str):
            held.append(numpy_helper.from_array(source, name := f"constant {position}"))
        names.append(name)
    slots = dict(zip(form.slots or range(len(node.outputs)), node.outputs.values(), strict=False))
    wanted = {slot: view for slot, view in slots.items() if view}
    results = [wanted[slot].name if slot in wanted else "" for slot in range(max(wanted) + 1)]
    results += [f"unused {slot}" for slot in range(len(results), _output_count(form, node))]
    while not names[-1]:
        names.pop()
    graph = helper.make_graph(
        [helper.make_node(form.op_type, names, results, domain=form.domain, **form.attributes)],
        node.op,
        fed,
        [helper.make_tensor_value_info(view.name, onnx_type(view.type), None) for view in wanted.values()],
        held,
    )
    opsets = [helper.make_opsetid("", form.opset), *[helper.make_opsetid(form.domain, 1)] * bool(form.domain)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)


def _output_count(form: Onnx, node: Node) -> int:
    """A case may leave out trailing outputs that the node must have."""
    return {"TopK": 2, "DynamicQuantizeLinear": 3, "Split": len(node.attrs.get("split", ()))}.get(form.op_type, 1)


def _forms(node: Node) -> tuple[Form, ...]:
    if not (found := forms(node.op)):
        raise Skip(f"ONNX has no node for {node.op}")
    return found


class OnnxDevice(Device):
    def run(self, launch: Launch, compiled: list[Any], before: list[Array]) -> list[Array]:
        node = launch.node
        assert node is not None
        call, inputs, refusals = Call(node), read_inputs(launch, before), []
        for form in _forms(node):
            try:
                return write_outputs(launch, before, self.infer(node, inputs, form(call)))
            except Skip as skip:
                refusals.append(skip)
        raise refusals[0]

    def probe(self) -> None:
        a, b, y = (View(name, name, F32, (1,), 0, (1,)) for name in "aby")
        node, one = Node("add", {"a": a, "b": b}, {"y": y}, {}, {}), np.ones(1, np.float32)
        try:
            total = self.infer(node, {"a": one, "b": one}, Onnx("Add", "a", "b"))["y"]
        except (Skip, Fault) as error:
            raise RuntimeError(f"{self.info.id} cannot run a model: {error}") from None
        if total != 2:
            raise RuntimeError(f"{self.info.id} cannot add two numbers")

    @abstractmethod
    def infer(self, node: Node, inputs: Mapping[str, Array], form: Onnx) -> dict[str, Array]:
        """The outputs that the case wants, by name."""
