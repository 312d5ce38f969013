"""A graph, run step by step on the oracle's arrays.

Each node computes at the precision that its own tensors' types allow. Each tensor between two nodes may be rounded to
its type, or kept wider, as runtimes do both.
"""

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudiff.formats import F32, DType
from gpudiff.graph import mapping
from gpudiff.graph.mapping import Formula, Node
from gpudiff.graph.steps import Graph, Step, type_proto
from gpudiff.graph.tensors import Unsupported, dtype_of, need
from gpudiff.oracle import Input, PrecisionModel
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.declared import default_types, for_types
from gpudiff.oracle.tensors import entered, passed_on, rescaled

Values = Mapping[str, Input | None]
_BASIC, _ROUNDING = {"Add", "Sub", "Mul", "Div", "Sqrt"}, {"Floor", "Ceil", "Cast"}
_WEIGHTED, _SCALING = {"Conv", "ConvTranspose", "MatMul", "Gemm"}, {"Mul", "Div", "BatchNormalization"}


@dataclass(frozen=True)
class Subgraph:
    """An attribute that is a graph. Calling it runs the graph, which sees the tensors around its node."""

    graph: Graph
    run: Callable[[Sequence[Input | None]], list[Input]]

    def __call__(self, *inputs: Input | None) -> list[Input]:
        return self.run(inputs)


class Evaluation:
    """`narrower` says that the caller's tensors are narrower than the graph declares, and so may any step be."""

    def __init__(self, model: PrecisionModel, narrower: bool = False) -> None:
        self.model, self.narrower = model, narrower

    def run(self, graph: Graph, inputs: Sequence[Input | None], outer: Values) -> list[Input]:
        own: dict[str, Input | None] = {name: self._constant(x) for name, x in graph.constants.items()}
        for name, given in zip(graph.inputs, inputs, strict=False):
            own[name] = self._constant(given) if given and isinstance(given.data, np.ndarray) else given
        values = ChainMap(own, outer)  # type: ignore[arg-type]
        for step, done in zip(graph.steps, graph.last_reads, strict=True):
            with refusing(step):
                node = Node(step, [values[name] if name else None for name in step.inputs])
                first = step.outputs[0]
                if step.op_type in _WEIGHTED and graph.readers[first] & _SCALING:
                    node = self._with_folded_scale(node)
                results = self._outputs(node, values)
                if step.op_type in _BASIC and first in graph.from_shapes and graph.readers[first] & _ROUNDING:
                    results[first] = _exact_if_held(results[first], node)
                own.update(results)
            for name in done:
                own.pop(name, None)
        return [values[name] for name in graph.outputs]  # type: ignore[misc]

    def _constant(self, given: Input) -> Input:
        if self.narrower and given.dtype is F32:
            return Input(Bounded(self.model, 0.0).lift(given.data), F32)  # type: ignore[arg-type]
        return Input(entered(self._model([given.dtype], [given.dtype]), given), given.dtype)  # type: ignore[arg-type]

    def _with_folded_scale(self, node: Node) -> Node:
        """A runtime may fold the scale that follows a product into its weights, which rounds them."""
        x, weights, *rest = node.inputs
        if weights and weights.dtype.is_float:
            model = self._model([weights.dtype], [weights.dtype])
            weights = weights._replace(data=rescaled(_under(model, weights.data)))  # type: ignore[arg-type]
        return Node(node.step, [x, weights, *rest])

    def _model(self, inputs: Sequence[DType], outputs: Sequence[DType | None]) -> PrecisionModel:
        types = default_types(inputs, outputs)
        return self.model if self.narrower and types == (F32, F32) else for_types(self.model, types)

    def _outputs(self, node: Node, values: Values) -> dict[str, Input]:
        step = node.step
        if (empties := empty_outputs(node)) is not None:
            return {name: self._constant(empty) for name, empty in empties.items()}
        way = mapping.read(node)
        if way is None:
            results = self.run(step.body(node.inputs), node.inputs, {})
            return dict(zip(filter(None, step.outputs), results, strict=True))
        types = mapping.output_types(node, way.types if isinstance(way, Formula) else way[0].types)
        given = [x.dtype for x in node.inputs if x]
        model = self._model(given, types)
        # One tensor stays one object, by which the oracle knows a square.
        arrays = {id(x): _under(model, x.data) for x in node.inputs if x}
        if isinstance(way, Formula):
            keywords = {name: self._attribute(value, values) for name, value in way.keywords(node).items()}
            result = way.function(*(x and arrays[id(x)] for x in node.inputs), **keywords)
            places = {name: slot for slot, name in enumerate(step.outputs) if name}
        else:
            op, inputs, attrs, places = way[1]
            tensors = {name: arrays.get(id(x), _under(model, x.data)) for name, x in inputs.items()}
            result = op.function(**tensors, **attrs)
        parts = result if type(result) is tuple else (result,)
        need(max(places.values()) < len(parts), f"no more than {len(parts)} outputs")
        return {
            name: self._tensor(parts[place], types[step.outputs.index(name)], model, given)
            for name, place in places.items()
        }

    def _attribute(self, value: Any, values: Values) -> Any:
        if isinstance(value, Graph):
            return Subgraph(value, lambda inputs: self.run(value, inputs, values))
        return self._constant(value) if isinstance(value, Input) else value

    def _tensor(self, result: Any, dtype: DType | None, model: PrecisionModel, given: Sequence[DType]) -> Input:
        """A node's result as the next node reads it."""
        if isinstance(result, Input):
            result, dtype = result.data, result.dtype
        if dtype is None:
            raise Unsupported("gpudiff cannot tell the type of its output")
        if isinstance(result, list):
            return Input(result, dtype)  # type: ignore[arg-type]
        if not isinstance(result, Bounded):
            result = np.asarray(result)
            result = Bounded(model, result) if result.dtype.kind in "iub" else Bounded(model, 0.0).lift(result)
        return Input(passed_on(result.under(model), dtype, converts=dtype not in given), dtype)  # type: ignore[arg-type]


def _exact_if_held(result: Input, node: Node) -> Input:
    """Runtimes work out shapes on the host, where IEEE arithmetic gives any result that its type holds exactly."""
    x: Any = result.data
    operands: list[Any] = [given.data for given in node.inputs if given]
    if x.ndim > 1 or any(each.error is not None for each in operands):
        return result
    held = (x.value.astype(result.dtype.numpy) == x.value).all()
    return result._replace(data=Bounded(x.model, x.data)) if held else result  # type: ignore[arg-type]


def _under(model: PrecisionModel, data: Any) -> Any:
    if isinstance(data, list):
        return [item.under(model) for item in data]
    return data.under(model) if isinstance(data, Bounded) else Bounded(model, data)


@contextmanager
def refusing(step: Step) -> Iterator[None]:
    """Name the node in a refusal. One that is malformed, or whose tensors do not fit it, is refused too."""
    try:
        yield
    except (Unsupported, ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        title = f"{step} '{step.proto.name}'" if step.proto.name else step
        reason = error.message if isinstance(error, Unsupported) else f"{type(error).__name__}: {error}"
        raise Unsupported(f"{title}: {reason}") from None


def empty_outputs(node: Node) -> dict[str, Input] | None:
    """A node's outputs, where an empty input makes them all empty. ONNX infers their shapes, so no formula has to."""
    step, given = node.step, {name: x for name, x in zip(node.step.inputs, node.inputs, strict=True) if x}
    if any(isinstance(x.data, list) for x in given.values()) or all(x.data.size for x in given.values()):
        return None
    if step.schema is None or step.local:
        return None
    from onnx import checker, numpy_helper, shape_inference

    arrays = {name: x.data.data if isinstance(x.data, Bounded) else x.data for name, x in given.items()}
    steering = {name: numpy_helper.from_array(x) for name, x in arrays.items() if x.dtype == np.int64 and x.ndim < 2}
    types = {name: type_proto(x) for name, x in given.items()}
    try:
        inferred = shape_inference.infer_node_outputs(step.schema.definition, step.proto, types, steering)
    except (shape_inference.InferenceError, checker.ValidationError):
        return None
    empties = {}
    for name in filter(None, step.outputs):
        tensor = inferred[name].tensor_type if name in inferred else None
        shape = [axis.dim_value if axis.HasField("dim_value") else -1 for axis in tensor.shape.dim] if tensor else []
        if tensor is None or min(shape, default=1) != 0:
            return None
        dtype = dtype_of(tensor.elem_type)
        empties[name] = Input(np.zeros(shape, dtype.numpy), dtype)
    return empties
