"""A launch as a list of calls to ggml, with the places of its tensors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import numpy as np

from gpudiff.backends.call import Call, only
from gpudiff.backends.ggml.graph import Builder, Tensor
from gpudiff.backends.ggml.ops import ON_HOST, OPS
from gpudiff.backends.ggml.windows import stacked
from gpudiff.backends.launching import Buffers, Json, Skip
from gpudiff.backends.plain import layout
from gpudiff.errors import UserError
from gpudiff.formats import DTYPES, F32, DType, Shape
from gpudiff.ops import built_in
from gpudiff.plan.launch import FRONT, Launch, OnnxNode, OpNode
from gpudiff.plan.views import View, dense_strides

# These read quantised tensors as they lie, and no further. Others may expect zeros after one, or repack it on upload.
_PLAIN_WEIGHTS = ("cpu", "blas", "vulkan")


def requests(launch: Launch, device: str, buffers: Buffers) -> Iterator[Json]:
    node = launch.node
    assert node is not None
    plain = device.partition(":")[2].partition("-")[0] in _PLAIN_WEIGHTS
    read_only = {buffer.name for buffer in launch.buffers if not buffer.written}
    g = Builder(buffers)

    def as_taken(view: View) -> View:
        return stacked(view) if node.op == "conv" else view

    def bind(view: View) -> Tensor:
        uploaded = view.type.block > 1 and view.buffer in read_only and not plain
        return g.weights(view) if uploaded else g.tensor(as_taken(view))

    with closing(g.context):
        made = _chain(g, node, node.graph.nodes, bind) if node.graph else _apply(g, node, bind)
        inputs = {view.buffer for view in node.inputs.values()}
        wanted = [as_taken(view) for view in node.outputs.values() if view]
        outputs = {view.name: _output(g, view, made[view.name], view.buffer in inputs) for view in wanted}
        whole = {name: g.span(DTYPES["i8"], name, 0).name for name in buffers}
    yield {"calls": g.calls, "placed": g.placed, "constants": g.constants, "buffers": whole, "outputs": outputs}


def _apply(g: Builder, node: OpNode, bind: Callable[[View], Tensor]) -> dict[str, Tensor]:
    """Add one built-in op to the graph, and return its outputs by name."""
    if node.op not in OPS:
        raise Skip(f"ggml has no op for {node.op}")
    call = Call(node)
    bound = {name: bind(view) for name, view in node.inputs.items() if name not in ON_HOST}
    made = OPS[node.op](g, call, *map(bound.get, call.tensors))
    made = made if isinstance(made, tuple) else (made,)
    if any(list(node.outputs.values())[len(made) :]):
        raise Skip(f"ggml's op gives only {len(made)} of the outputs")
    return dict(zip(node.outputs, made, strict=False))


def _chain(g: Builder, node: OpNode, steps: Sequence[OnnxNode], bind: Callable[[View], Tensor]) -> dict[str, Tensor]:
    """Add several built-in ops to one graph, so that a backend may fuse them."""
    views, made = dict(node.inputs), dict[str, Tensor]()
    for step in steps:
        only(all(name in views for name in step.inputs if name), "tensors as inputs, and numbers as attrs")
        op = built_in()[step.op]
        names = step.inputs if op.variadic else op.tensors
        inputs = {name: views[given] for name, given in zip(names, step.inputs, strict=False) if given}
        if any(name not in node.outputs for name in step.outputs):
            views |= _between(step, inputs)
        outputs = {name: node.outputs.get(name) or views[name] for name in step.outputs}
        own = node._replace(op=step.op, inputs=inputs, outputs=outputs, attrs=step.attrs)
        for name, tensor in _apply(g, own, lambda view: made.get(view.name) or bind(view)).items():
            made[name] = tensor if name in node.outputs else g.reshaped(tensor, *outputs[name].shape)
            views[name] = _inner(name, outputs[name].shape, tensor.type)
    return made


def _between(step: OnnxNode, inputs: dict[str, View]) -> dict[str, View]:
    """Find the shapes of a node's outputs by running its op on zeros, as ggml's tensors always have four axes."""
    zeros = {
        name: np.zeros(x.shape, x.type.numpy if x.type.numpy.kind in "iub" else "f4") for name, x in inputs.items()
    }
    try:
        with np.errstate(all="ignore"):
            results = built_in()[step.op].function(**zeros, **step.attrs)
    except ValueError as error:
        raise UserError(f"the node {step.op}: {error}") from None
    pairs = zip(step.outputs, results if isinstance(results, tuple) else [results], strict=False)
    return {name: _inner(name, result.shape, F32) for name, result in pairs}


def _inner(name: str, shape: Shape, dtype: DType) -> View:
    """Describe a tensor between two nodes. It lies in none of the case's buffers."""
    return View(name, "", dtype, shape, 0, dense_strides(shape))


def _output(g: Builder, view: View, result: Tensor, holds_inputs: bool) -> Json:
    """Have the kernel write between the output's guards, where ggml allows. Otherwise the launcher copies it there."""
    output = {"tensor": result.name, "shape": list(view.shape)}
    if result.lies_in is not None:
        return output
    if result.owns and result.type is view.type and view.dense and not view.offset and not holds_inputs:
        g.placed[result.name] = view.buffer, FRONT
        return output
    if view.type.block > 1:
        raise Skip(f"ggml's op does not give {view.dtype}")
    return output | {"dtype": result.type.numpy_name, "copy_to": layout(view)}
