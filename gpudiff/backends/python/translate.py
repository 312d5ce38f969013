"""A launch as the call to a Python function."""

from collections.abc import Iterator, Mapping

from gpudiff.backends.launching import Buffers, Json
from gpudiff.backends.plain import layout
from gpudiff.plan.launch import FRONT, Launch, OpNode
from gpudiff.plan.views import View


def requests(launch: Launch, device: str, buffers: Buffers) -> Iterator[Json]:
    assert launch.node is not None
    yield _request(launch.node) | ({"large": _request(large)} if (large := launch.node.large) else {})


def _request(node: OpNode) -> Json:
    assert node.function is not None and node.arguments is not None
    tensors = {name: value for name, value in node.arguments.items() if isinstance(value, View)}
    present = {name: view for name, view in tensors.items() if view}
    return tensors_of(node, present) | {
        "file": node.function[0],
        "function": node.function[1],
        "given": list(node.given),
        "pytorch": node.pytorch,
        "values": node.arguments | dict.fromkeys(tensors),  # an absent tensor is None
    }


def tensors_of(node: OpNode, given: Mapping[str, View]) -> Json:
    """Describe the tensors that a function is given, and its outputs."""
    return {
        "tensors": {name: layout(view) | {"extent": [FRONT, FRONT + view.end]} for name, view in given.items()},
        "outputs": {name: layout(view) if view else None for name, view in node.outputs.items()},
        "scratch": [name for name in given if name not in node.inputs and name not in node.outputs],
        "repeated": list(node.repeated),
        "padding": node.padding,
    }
