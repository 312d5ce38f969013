"""A failing node as a small model of its own, with the tensors that it got."""

import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from onnx import ModelProto, helper, numpy_helper

from gpudiff.backends.launching import Fault, Skip
from gpudiff.formats import Array
from gpudiff.models.capture import Capture, Runtime
from gpudiff.models.file import ModelFile, array_of
from gpudiff.models.nodes import rename
from gpudiff.models.regions import Judge, NodeRegion
from gpudiff.results.model import Check
from gpudiff.results.nodes import cause_of

_SETTING = 8  # a constant list of integers up to this long is a shape or some axes, and is never cut


class Extract(NamedTuple):
    region: NodeRegion
    tensors: dict[str, Array]  # all that it reads
    output_types: Mapping[str, int]

    @classmethod
    def of(cls, capture: Capture, region: NodeRegion) -> "Extract":
        graph = region.graph
        tensors = {
            name: array_of(graph.constants[name], graph.folder) if name in graph.constants else capture.tensors[name]
            for name in region.inputs
        }
        types = {name: helper.np_dtype_to_tensor_dtype(capture.tensors[name].dtype) for name in region.outputs}
        return cls(region, tensors, types)

    @property
    def names(self) -> dict[str, str]:
        """Short names for its inputs and outputs, which a case file can use."""
        fed = [name for name in self.tensors if name not in self.region.graph.constants]
        return {name: f"x{i}" for i, name in enumerate(fed)} | {
            name: f"y{i}" for i, name in enumerate(self.output_types)
        }

    @property
    def inputs(self) -> dict[str, Array]:
        return {short: self.tensors[name] for name, short in self.names.items() if name in self.tensors}

    def model(self) -> ModelProto:
        """Builds the small model. Constants stay initialisers, as runtimes fuse and pack only those."""
        names, source = self.names, self.region.graph.proto
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in self.inputs.items()
        ]
        outputs = [helper.make_tensor_value_info(names[name], type_, None) for name, type_ in self.output_types.items()]
        constants = [numpy_helper.from_array(array, name) for name, array in self.tensors.items() if name not in names]
        graph = helper.make_graph(self.region.nodes, re.sub(r"\W", "_", self.region.nodes[-1].op_type), inputs, outputs)
        graph.initializer.extend(constants)
        rename(graph, names)
        domains = {"", *(node.domain for node in self.region.nodes)}
        opsets = [opset for opset in source.opset_import if opset.domain in domains]
        return helper.make_model(graph, opset_imports=opsets, ir_version=max(source.ir_version, 4))

    def check(self, runtime: Runtime, judge: Judge, scratch: Path) -> Check | None:
        """Runs this small model and judges it. Returns None if the runtime will not run it."""
        model, inputs = ModelFile(self.model(), scratch), self.inputs
        try:
            made, _ = runtime.run(model, inputs, "plain", scratch)
        except (Skip, Fault):
            return None
        alone = Capture(model, model, inputs, made, made, {}, frozenset(), judge.capture.rerun)
        return Judge(alone, judge.device, judge.precision).check(NodeRegion(model, model.nodes, model.outputs))


def shrink(extract: Extract, runtime: Runtime, judge: Judge, scratch: Path, seconds: float) -> Extract | None:
    """Halve its axes while it still fails in the same way. None if it does not fail on its own."""
    deadline, first = time.monotonic() + seconds, extract.check(runtime, judge, scratch)
    if first is None or first.status != "fail":
        return None

    def fails(candidate: Extract) -> bool:
        check = candidate.check(runtime, judge, scratch) if time.monotonic() < deadline else None
        return check is not None and check.status == "fail" and cause_of(check) == cause_of(first)

    for axes in _axes_by_length(extract):
        while smaller := next(filter(fails, _halves(extract, axes)), None):
            extract = smaller
    return extract


def _axes_by_length(extract: Extract) -> list[list[tuple[str, int]]]:
    """Groups the tensors' axes by length, longest first. Those of one length are cut together."""
    groups: dict[int, list[tuple[str, int]]] = {}
    for name, array in extract.tensors.items():
        if not (array.dtype.kind == "i" and array.ndim == 1 and array.size <= _SETTING):
            for axis, length in enumerate(array.shape):
                groups.setdefault(length, []).append((name, axis))
    return [groups[length] for length in sorted(groups, reverse=True)]


def _halves(extract: Extract, axes: list[tuple[str, int]]) -> Iterator[Extract]:
    length = extract.tensors[axes[0][0]].shape[axes[0][1]]
    for half in (slice((length + 1) // 2), slice(length // 2, None)) if length > 1 else ():
        tensors = dict(extract.tensors)
        for name, axis in axes:
            tensors[name] = tensors[name][(*[slice(None)] * axis, half)]
        yield extract._replace(tensors=tensors)
