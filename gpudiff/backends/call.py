"""A node as the runtimes' tables read it."""

from collections.abc import Mapping
from typing import Any

from gpudiff.backends.base import Skip
from gpudiff.dtypes import Array
from gpudiff.ops import built_in
from gpudiff.plan.launch import Node
from gpudiff.plan.views import View


class Call:
    """`c.eps` is an attr, given or by default. `c["x"]` is an input, and `"bias" in c` says whether it is present."""

    def __init__(self, node: Node, values: Mapping[str, Array] | None = None) -> None:
        if node.op not in built_in():
            raise Skip("runtimes have only built-in ops")
        op = built_in()[node.op]
        self.node, self.values = node, values or {}
        self.tensors = list(node.inputs) if op.variadic else op.tensors  # in the op's order, absent ones too
        given = {name: value for name, value in (op.defaults | node.attrs).items() if name not in op.tensors}
        self.attrs = {name: _typed(value, op.parameters[name].annotation) for name, value in given.items()}

    def __getattr__(self, name: str) -> Any:
        return self.attrs[name]

    def __getitem__(self, name: str) -> View:
        return self.node.inputs[name]

    def __contains__(self, name: object) -> bool:
        return name in self.node.inputs


def _typed(value: Any, annotation: Any) -> Any:
    """A case may write `alpha: 1`, but to a runtime an integer is not a float."""
    return float(value) if value is not None and annotation in (float, float | None) else value


def only(condition: object, what: str) -> None:
    if not condition:
        raise Skip(f"the runtime's op needs {what}")
