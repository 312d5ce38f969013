"""Small questions about ONNX nodes, and edits to them."""

from collections.abc import Iterator, Mapping

from onnx import GraphProto, NodeProto

from gpudiff.graph import names_read


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.HasField("g"))


def all_graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from all_graphs(inner)


def reads(node: NodeProto) -> list[str]:
    """The tensors that a node takes from its graph. Those that its branches or its body use are among them."""
    return list(names_read([node]))


def writes(node: NodeProto) -> list[str]:
    return [name for name in node.output if name]


def rename(graph: GraphProto, names: Mapping[str, str]) -> None:
    """Give tensors other names, wherever nodes read or write them."""
    for inner in all_graphs(graph):
        for node in inner.node:
            node.input[:] = [names.get(name, name) for name in node.input]
            node.output[:] = [names.get(name, name) for name in node.output]


def name_every_node(graph: GraphProto) -> None:
    """Gives each node a name of its own for its check's id, since ONNX lets a file leave names out or repeat them."""
    taken: set[str] = set()
    for i, node in enumerate(node for inner in all_graphs(graph) for node in inner.node):
        while not node.name or node.name in taken:
            node.name = f"{node.name or node.op_type}_{i}"
        taken.add(node.name)


def in_order(graph: GraphProto) -> list[NodeProto]:
    """The nodes, each after those that it reads from. Runtimes accept files that list them otherwise."""
    producers = {name: node for node in graph.node for name in writes(node)}
    ordered: dict[str, NodeProto] = {}
    entered: set[str] = set()
    pending = list(reversed(graph.node))
    while pending:
        node = pending[-1]
        if node.name in entered:
            ordered.setdefault(node.name, pending.pop())
        else:
            entered.add(node.name)
            before = (producers[name] for name in reads(node) if name in producers)
            pending += [earlier for earlier in before if earlier.name not in entered]
    return list(ordered.values())
