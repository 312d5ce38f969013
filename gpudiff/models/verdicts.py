"""A verdict for each node that ran: by its own definition, and by the nodes of the user's graph that it replaced."""

from collections.abc import Callable, Container, Iterable, Iterator
from copy import copy
from dataclasses import dataclass

from onnx import NodeProto

from gpudiff.models.capture import Capture
from gpudiff.models.nodes import writes
from gpudiff.models.regions import Judge, NodeRegion
from gpudiff.results.model import Check
from gpudiff.results.nodes import FELL_BACK, NOT_COMPARED
from gpudiff.text import count

Map = Callable[[Callable[[NodeRegion], Check], Iterable[NodeRegion]], Iterator[Check]]

# The nodes that an optimiser puts around a fused one.
_GLUE = {"Reshape", "Transpose", "Cast", "Identity", "Squeeze", "Unsqueeze", "ReorderInput", "ReorderOutput"}


@dataclass
class JudgedNode:
    node: NodeProto
    region: NodeRegion  # what the check rests on
    check: Check
    is_right: bool = False  # it fails, though it gives what its definition says


def judge_nodes(judge: Judge, each: Map) -> list[JudgedNode]:
    """Judges the nodes that ran, in the order of the graph. `each` is a `map`, which may use threads."""
    capture = judge.capture
    kernels = list(_regions(judge, capture.tensors))
    verdicts = {
        region.nodes[-1].name: JudgedNode(region.nodes[-1], region, check)
        for region, check in zip(kernels, each(judge.check, kernels), strict=True)
    }
    if capture.ran is not capture.written:
        _compare_with_file(judge, verdicts, each)
    for name, verdict in verdicts.items():
        check, fused = verdict.check, len(verdict.region.nodes) > 1 and name in capture.kernels
        check.node, check.op = name, capture.kernels[name] if fused else verdict.node.op_type
        if fused:
            check.remark = _stands_for(verdict.region)
        if name in capture.on_cpu and check.status == "fail":
            check.remark = FELL_BACK
        elif name in capture.on_cpu:
            check.status, check.reason = "skip", FELL_BACK
    passed = [verdict for verdict in verdicts.values() if verdict.check.status == "pass"]
    if not any(capture.tensors[name].size for verdict in passed for name in verdict.region.outputs):
        for verdict in passed:
            verdict.check.status, verdict.check.reason = "weak", "every node's output is empty at these sizes"
    return list(verdicts.values())


def _regions(judge: Judge, known: Container[str]) -> Iterator[NodeRegion]:
    """For each node of the graph that ran which gives a known tensor: what computes that from known ones."""
    ran = judge.capture.ran
    for node in ran.nodes:
        if outputs := [name for name in writes(node) if name in known]:
            yield NodeRegion.behind(ran, outputs, known)


def _compare_with_file(judge: Judge, verdicts: dict[str, JudgedNode], each: Map) -> None:
    """Judges each rewrite by the nodes that it replaced, which covers a wrong optimiser and unknown fused nodes."""
    written, inputs = judge.capture.written, judge.capture.inputs
    shared = {name for name in judge.capture.tensors if name in written.producers or name in inputs}
    shared -= {name for name in shared if _is_requantised(judge.capture, name)}
    rewrites: list[tuple[list[JudgedNode], NodeRegion]] = []
    for new in _regions(judge, shared):
        old = NodeRegion.behind(written, new.outputs, shared)
        inside = [verdicts[node.name] for node in new.nodes if node.name in verdicts]
        unchanged = [(n.domain, n.op_type) for n in old.nodes] == [(n.domain, n.op_type) for n in new.nodes]
        if unchanged or any(verdict.check.status == "fail" for verdict in inside):
            continue
        if old.is_too_long:
            for verdict in inside:
                verdict.check.remark = NOT_COMPARED
        else:
            rewrites.append((inside, old))
    for (inside, old), check in zip(rewrites, each(judge.check, [old for _, old in rewrites]), strict=True):
        main = next((verdict for verdict in reversed(inside) if verdict.node.op_type not in _GLUE), inside[-1])
        if check.status == "fail":
            own = "; by its own definition it is right, so suspect the optimiser" if main.check.status == "pass" else ""
            main.region, main.check, check.remark = old, check, _stands_for(old) + own
        elif check.status == "pass":
            for verdict in (verdict for verdict in inside if verdict.check.status != "pass"):
                verdict.region, verdict.check = old, copy(check)
                verdict.check.remark = _stands_for(old)
        elif main.check.status == "pass":
            main.check.remark = NOT_COMPARED


def _is_requantised(capture: Capture, name: str) -> bool:
    """Whether the optimiser gave these codes another scale or zero point, so that they are not the file's."""
    settings = []
    for graph in (capture.written, capture.ran):
        if (node := graph.producers.get(name)) is None or node.op_type != "QuantizeLinear":
            return False
        settings.append([capture.read(graph, x).data.tolist() for x in node.input[1:] if x in graph.constants])
    return any(old != new for old, new in zip(*settings, strict=False))


def _stands_for(region: NodeRegion) -> str:
    kinds = list(dict.fromkeys(node.op_type for node in region.nodes))
    return f"judged as {count(len(region.nodes), 'node')} of the file: {', '.join(kinds[:10])}"
