"""Nodes, or a whole model, as an op for the oracle."""

import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gpudiff.formats import F32, Array, DType
from gpudiff.graph import mapping
from gpudiff.graph.evaluation import Evaluation, empty_outputs, refusing
from gpudiff.graph.mapping import BoundOp, Node
from gpudiff.graph.steps import Definitions, Graph, names_read
from gpudiff.graph.tensors import Unsupported, as_input, dtype_of, need
from gpudiff.ops import Op
from gpudiff.oracle import Input, PrecisionModel
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.tensors import entered
from gpudiff.oracle.trace import trace

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

__all__ = ["BoundOp", "as_op", "bind"]


@dataclass(frozen=True)
class Composed:
    """A graph as an op's function. Like any other, it takes the oracle's arrays or plain ones."""

    graph: Graph
    dtypes: Mapping[str, DType]  # of its inputs

    def __call__(self, /, **arrays: Any) -> tuple[Any, ...]:
        if not all(isinstance(array, Bounded) for array in arrays.values()):
            tensors = {name: entered(PrecisionModel("ieee"), as_input(array)) for name, array in arrays.items()}
            return tuple(result.data for result in self(**tensors))
        model = trace().model or PrecisionModel("ieee")
        narrower = any(dtype is F32 and arrays[name].held for name, dtype in self.dtypes.items())
        inputs = [Input(arrays[name], dtype) for name, dtype in self.dtypes.items()]
        results = Evaluation(model, narrower and model.storage is not F32).run(self.graph, inputs, {})
        if len(self.graph.steps) > 1 and trace().terms > 1:
            trace().slack = math.inf  # bounds compound from node to node, so they say little of typical errors
        need(all(x and isinstance(x.data, Bounded) for x in results), "outputs that are tensors")
        return tuple(result.data for result in results)


@dataclass(frozen=True, eq=False)
class GraphOp(Op):
    """An op whose inputs have a graph's names, which need not be Python's."""

    function: Composed

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        tensor = inspect.Parameter("tensor", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=Array)
        return dict.fromkeys(self.function.dtypes, tensor)

    @cached_property
    def variadic(self) -> bool:
        return False


def _check_defined(graph: Graph, calling: tuple[Any, ...] = ()) -> None:
    """Refuse a graph that has a node type with no definition. A subgraph's nodes count only if they come to run."""
    for step in graph.steps:
        need(step.version or step.domain, "the model to import an opset of the standard domain")
        if not mapping.is_defined(step):
            raise Unsupported(f"gpudiff has no definition of {step}")
        if step.local:
            need(all(step.local is not each for each in calling), f"a function {step} that does not call itself")
            _check_defined(step.body(()), (*calling, step.local))


def _composed(name: str, graph: Graph, dtypes: Mapping[str, DType]) -> Op:
    tables = [each for each in dtypes if graph.readers[each] == {"Gather"} and each not in graph.outputs]
    return GraphOp(name, Composed(graph, dtypes), reduces=True, tables=tables)


def bind(
    nodes: "Sequence[NodeProto]", outputs: Sequence[str], definitions: Definitions, tensors: Mapping[str, Input]
) -> BoundOp:
    """The op that computes `outputs` by these nodes, which are in order, from the `tensors` that they read.

    One node that is a built-in op gives that op. Anything else gives a composed one. This raises Unsupported for
    what gpudiff cannot judge. So does evaluating a composed op, where that depends on the attributes or the values.
    """
    graph = Graph(nodes, [], outputs, definitions)
    _check_defined(graph)
    made = {name for step in graph.steps for name in step.outputs}
    graph.inputs = [*names_read(step.proto for step in graph.steps), *(name for name in outputs if name not in made)]
    inputs = {name: tensors[name] for name in graph.inputs}
    if len(graph.steps) == 1 and made.issuperset(outputs):
        node = Node(step := graph.steps[0], [inputs.get(name) for name in step.inputs])
        with refusing(step):
            if empty_outputs(node) is None and isinstance(way := mapping.read(node), tuple):
                _, call = way
                return call._replace(outputs={name: call.outputs[name] for name in outputs})
    graph.inputs = list(inputs)
    name = str(graph.steps[0]) if len(graph.steps) == 1 else f"a graph of {len(graph.steps)} nodes"
    op = _composed(name, graph, {name: given.dtype for name, given in inputs.items()})
    return BoundOp(op, inputs, {}, {name: place for place, name in enumerate(outputs)})


def as_op(model: "ModelProto", name: str) -> Op:
    """A whole graph as an op. Its inputs have the graph's names, and its initialisers are constants."""
    graph = Graph.of(model.graph, Definitions.of(model))
    _check_defined(graph)
    types = {each.name: each.type for each in model.graph.input}
    need(all(types[each].HasField("tensor_type") for each in graph.inputs), "inputs that are tensors")
    return _composed(name, graph, {each: dtype_of(types[each].tensor_type.elem_type) for each in graph.inputs})
