"""ONNX's protobuf messages, read once into what evaluation needs."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gpudiff.formats import F32
from gpudiff.graph.tensors import TYPES, Unsupported, from_proto, need
from gpudiff.oracle import Input

if TYPE_CHECKING:
    from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, OperatorSetIdProto, TypeProto
    from onnx.defs import OpSchema


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _versions(imports: "Iterable[OperatorSetIdProto]") -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in imports}


@dataclass(frozen=True)
class Definitions:
    """What gives a model's nodes their meaning: its opset for each domain, and its local functions."""

    opsets: Mapping[str, int]
    functions: "Mapping[tuple[str, str, str], FunctionProto]" = field(default_factory=dict)
    provider: str = ""  # ONNX Runtime's, such as cuda, where that decides a node's meaning

    @classmethod
    def of(cls, model: "ModelProto") -> "Definitions":
        functions = {(_domain(each.domain), each.name, each.overload): each for each in model.functions}
        return cls(_versions(model.opset_import), functions)


@dataclass(frozen=True)
class Schema:
    """What `onnx.defs` says of a node type at one opset."""

    definition: "OpSchema"
    defaults: Mapping[str, Any]
    input_types: Sequence[str]  # such as T, or tensor(int64)
    output_types: Sequence[str]


@functools.cache
def schema_of(op_type: str, version: int, domain: str = "") -> Schema | None:
    from onnx import defs

    if not domain and version > defs.onnx_opset_version():
        raise Unsupported(f"opset {version} is newer than the installed onnx package")
    # ONNX Runtime fuses nodes into a LayerNormalization at opsets before its first.
    later = range(version, defs.onnx_opset_version() + 1)
    if (first := next((each for each in (version, *later) if defs.has(op_type, each, domain)), None)) is None:
        return None
    found = defs.get_schema(op_type, first, domain)
    defaults = {name: _value(each.default_value) for name, each in found.attributes.items() if each.default_value.type}
    only = {each.type_param_str: each.allowed_type_strs[0] for each in found.type_constraints if _is_fixed(each)}
    inputs, outputs = ([only.get(x.type_str, x.type_str) for x in side] for side in (found.inputs, found.outputs))
    return Schema(found, defaults, inputs, outputs)


def _is_fixed(constraint: Any) -> bool:
    return len(constraint.allowed_type_strs) == 1


def _value(attribute: "AttributeProto") -> Any:
    """An attribute as a plain value. A float gets the shortest spelling that gives the same f32, inside its range."""
    from onnx import helper

    def plain(value: Any) -> Any:
        if isinstance(value, float):
            return value if abs(value) == F32.limits[1] else float(str(np.float32(value)))
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    if attribute.type == attribute.TENSOR:
        return from_proto(attribute.t)
    value = helper.get_attribute_value(attribute)
    return tuple(map(plain, value)) if isinstance(value, list) else plain(value)


def names_read(nodes: "Iterable[NodeProto]") -> list[str]:
    """The names that the nodes, and their subgraphs, read from outside, in order of first use."""
    read: dict[str, None] = {}
    made = {""}
    for node in nodes:
        names = list(node.input)
        for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
            own = {each.name for each in (*graph.input, *graph.initializer)}
            own.update(name for inner in graph.node for name in inner.output)
            names += [name for name in (*names_read(graph.node), *(x.name for x in graph.output)) if name not in own]
        read.update((name, None) for name in names if name not in made)
        made.update(node.output)
    return list(read)


class Step:
    """One node of a graph, apart from the tensors that it will get."""

    def __init__(self, proto: "NodeProto", definitions: Definitions) -> None:
        self.proto, self.definitions = proto, definitions
        self.op_type, self.domain = proto.op_type, _domain(proto.domain)
        self.inputs, self.outputs = list(proto.input), list(proto.output)
        self.version = definitions.opsets.get(self.domain, 0)
        self.local = definitions.functions.get((self.domain, self.op_type, proto.overload))
        self._bodies: dict[Any, Graph] = {}

    def __str__(self) -> str:
        return f"{self.domain}.{self.op_type}" if self.domain else self.op_type

    @property
    def schema(self) -> Schema | None:
        return schema_of(self.op_type, self.version, self.domain)

    @cached_property
    def attrs(self) -> dict[str, Any]:
        """The node's attributes, over the schema's defaults. A tensor is an `Input`, and a subgraph a `Graph`."""
        given = {
            each.name: Graph.of(each.g, self.definitions) if each.HasField("g") else _value(each)
            for each in self.proto.attribute
        }
        return {**self.schema.defaults, **given} if self.schema else given

    @property
    def has_body(self) -> bool:
        found = self.schema and self.schema.definition
        return bool(self.local or (found and (found.has_function or found.has_context_dependent_function)))  # type: ignore[attr-defined]

    def body(self, inputs: Sequence[Input | None]) -> "Graph":
        """The function that defines this node: the model's own, or else ONNX's for these types and shapes."""
        need(self.local or not any(x and isinstance(x.data, list) for x in inputs), "tensors, not sequences")
        key = None if self.local else tuple(x and (x.dtype, x.data.shape) for x in inputs)
        if key not in self._bodies:
            function = self.local or self._standard_function(inputs)
            attributes = {each.name: each for each in (*function.attribute_proto, *self.proto.attribute)}
            if self.schema and not self.local:
                known = self.schema.definition.attributes
                attributes = {name: x.default_value for name, x in known.items() if x.default_value.type} | attributes
            definitions = replace(self.definitions, opsets=self.definitions.opsets | _versions(function.opset_import))  # type: ignore[operator]
            copy = type(function)()
            copy.CopyFrom(function)
            _substitute(copy.node, attributes, absent=set(function.input[len(self.inputs) :]))
            wanted = [own for own, name in zip(copy.output, self.outputs, strict=False) if name]
            self._bodies[key] = Graph(copy.node, list(copy.input), wanted, definitions)
        return self._bodies[key]

    def _standard_function(self, inputs: Sequence[Input | None]) -> "FunctionProto":
        from onnx import FunctionProto

        assert self.schema is not None
        found: Any = self.schema.definition
        for attribute in self.proto.attribute:
            need(attribute.name in found.attributes, f"attributes that ONNX defines, and not {attribute.name}")
        varies = found.has_context_dependent_function
        versions = found.context_dependent_function_opset_versions if varies else found.function_opset_versions
        version = max((each for each in versions if each <= self.version), default=min(versions))
        if varies:
            types = [type_proto(x).SerializeToString() for x in inputs]
            text = found.get_context_dependent_function_with_opset_version(
                version, self.proto.SerializeToString(), types
            )
        else:
            text = found.get_function_with_opset_version(version)
        need(text, "a function body, which ONNX does not give for these inputs")
        function: FunctionProto = FunctionProto.FromString(text)
        return function


def type_proto(given: Input | None) -> "TypeProto":
    from onnx import TypeProto, helper

    return TypeProto() if given is None else helper.make_tensor_type_proto(TYPES[given.dtype.name], given.data.shape)


def _substitute(nodes: "Iterable[NodeProto]", attributes: "Mapping[str, AttributeProto]", absent: set[str]) -> None:
    """Give a function's nodes the attributes of the node that calls it, and drop the inputs that it left out."""
    for node in nodes:
        node.input[:] = ["" if name in absent else name for name in node.input]
        for attribute in list(node.attribute):
            if attribute.ref_attr_name in attributes:
                name = attribute.name
                attribute.CopyFrom(attributes[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                node.attribute.remove(attribute)
            elif attribute.HasField("g"):
                _substitute(attribute.g.node, attributes, absent)


class Graph:
    """Steps in order, with the names of their inputs and outputs. It may also read names of an enclosing graph."""

    def __init__(
        self,
        nodes: "Sequence[NodeProto]",
        inputs: Sequence[str],
        outputs: Sequence[str],
        definitions: Definitions,
        proto: "GraphProto | None" = None,
    ) -> None:
        self.nodes, self.inputs, self.outputs = list(nodes), inputs, outputs
        self.definitions, self.proto = definitions, proto

    @classmethod
    def of(cls, proto: "GraphProto", definitions: Definitions) -> "Graph":
        need(not proto.sparse_initializer, "dense initialisers")
        held = {tensor.name for tensor in proto.initializer}
        inputs = [each.name for each in proto.input if each.name not in held]
        return cls(proto.node, inputs, [each.name for each in proto.output], definitions, proto)

    @cached_property
    def steps(self) -> list[Step]:
        """Those that the outputs depend on."""
        needed, steps = set(self.outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(names_read([node]))
                steps.append(Step(node, self.definitions))
        return steps[::-1]

    @cached_property
    def constants(self) -> dict[str, Input]:
        return {tensor.name: from_proto(tensor) for tensor in self.proto.initializer} if self.proto else {}

    @cached_property
    def readers(self) -> dict[str, set[str]]:
        """For each name, the types of the nodes that read it."""
        found = defaultdict(set)
        for step in self.steps:
            for name in step.inputs:
                found[name].add(step.op_type)
        return found

    @cached_property
    def from_shapes(self) -> set[str]:
        """The names that come from shapes, and from nothing else that the graph computes."""
        shapes, others = set[str](), set[str]()
        for step in self.steps:
            read = names_read([step.proto])
            if step.op_type in ("Shape", "Size") or (shapes.intersection(read) and others.isdisjoint(read)):
                shapes.update(step.outputs)
            elif read:
                others.update(step.outputs)
        return shapes

    @cached_property
    def last_reads(self) -> list[list[str]]:
        """For each step, the names that nothing needs after it."""
        seen, last = set(self.outputs), []
        for step in reversed(self.steps):
            last.append([name for name in names_read([step.proto]) if name not in seen])
            seen.update(last[-1])
        return last[::-1]
