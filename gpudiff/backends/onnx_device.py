"""What the runtimes that read ONNX have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpudiff.backends.arrays import read_inputs, write_outputs
from gpudiff.backends.base import Device, Fault, Skip
from gpudiff.backends.call import Call
from gpudiff.backends.onnx_ops import Onnx, forms
from gpudiff.dtypes import F32, Array
from gpudiff.plan.launch import Launch, Node
from gpudiff.plan.views import View

# What a device must get right before it counts as open.
_A, _B, _Y = (View(name, name, F32, (1,), 0, (1,)) for name in "aby")
PROBE = Node("add", {"a": _A, "b": _B}, {"y": _Y}, {}, {})


class OnnxDevice(Device):
    def run(self, launch: Launch, compiled: list[Any], before: list[Array]) -> list[Array]:
        node = launch.node
        assert node is not None
        inputs = read_inputs(launch, before)
        call, refusals = Call(node, inputs), []
        for form in forms(node.op):
            try:
                return write_outputs(launch, before, self.infer(node, inputs, form(call)))
            except Skip as skip:
                refusals.append(skip)
        raise refusals[0] if refusals else Skip(f"ONNX has no node for {node.op}")

    def probe(self) -> None:
        one = np.ones(1, np.float32)
        try:
            total = self.infer(PROBE, {"a": one, "b": one}, Onnx("Add", "a", "b"))["y"]
        except (Skip, Fault) as error:
            raise RuntimeError(f"{self.info.id} cannot run a model: {error}") from None
        if total != 2:
            raise RuntimeError(f"{self.info.id} cannot add two numbers")

    @abstractmethod
    def infer(self, node: Node, inputs: Mapping[str, Array], form: Onnx) -> dict[str, Array]:
        """The outputs that the case wants, by name."""
