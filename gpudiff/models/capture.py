"""Running a model so that every kernel's inputs and outputs can be seen, without changing which kernels run.

To expose a tensor of the file's graph would stop the runtime from fusing across it. So the runtime first says what
its optimiser makes of the graph, and only the tensors between those kernels are exposed.
"""

import tempfile
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, helper

from gpudiff.backends.launching import Fault, Skip
from gpudiff.backends.model_run import Mode, ModelOutcome, ModelRun, Stored
from gpudiff.formats import Array
from gpudiff.graph import as_input
from gpudiff.models.file import ModelFile, array_of, mapped, typed
from gpudiff.models.nodes import name_every_node, rename, writes
from gpudiff.oracle import Input


class Rejected(Fault):
    """The runtime raised an error of its own, which may be its fault or that of the inputs."""


class NotCaptured(Exception):
    """The model runs, but a variant of it that we made does not."""


class Tensors(Mapping[str, Array]):
    """The outputs of one run, mapped from their file."""

    def __init__(self, path: Path, stored: Mapping[str, Stored]) -> None:
        self._stored, self._bytes = stored, mapped(path, 0, path.stat().st_size)

    def __getitem__(self, name: str) -> Array:
        with np.errstate(over="ignore"):
            return self._held(name).astype(helper.tensor_dtype_to_np_dtype(self._stored[name].onnx_type), copy=False)

    def as_read(self, name: str) -> Array:
        """Returns a tensor as the next kernel got it, perhaps with more digits than its type in the graph has."""
        held, rounded = self._held(name), self[name]
        return rounded if held.dtype == rounded.dtype or np.array_equal(held, rounded, equal_nan=True) else held

    def _held(self, name: str) -> Array:
        _, held_as, shape, offset, length = self._stored[name]
        return typed(self._bytes[offset : offset + length], held_as, shape)

    def __contains__(self, name: object) -> bool:
        return name in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)


class Runtime(NamedTuple):
    """A device with the settings that a case gives it."""

    ask: Callable[[ModelRun], ModelOutcome]
    precision: dict[str, Any]
    options: dict[str, dict[str, str]]

    def run(
        self, model: ModelFile, inputs: Mapping[str, Array], mode: Mode, scratch: Path
    ) -> tuple[Tensors, ModelOutcome]:
        path = Path(tempfile.mkdtemp(dir=scratch), "outputs.bin")
        outcome = self.ask(ModelRun(model.path, inputs, path, mode, self.precision, self.options))
        if outcome.error:
            raise Rejected("crash", outcome.error)
        return Tensors(path, outcome.tensors), outcome


@dataclass
class Capture:
    written: ModelFile  # the user's graph, along the branches that were taken
    ran: ModelFile  # the optimised graph, where the runtime gives one; else `written`
    inputs: Mapping[str, Array]
    made: Tensors  # what each kernel gave
    plain: Mapping[str, Array]  # the model's outputs in a run with nothing exposed
    kernels: Mapping[str, str]  # see ModelOutcome
    on_cpu: frozenset[str]
    # Runs a variant of `ran` with the same kernels.
    rerun: Callable[[ModelFile, Mapping[str, Array]], Mapping[str, Array]]

    @cached_property
    def tensors(self) -> Mapping[str, Array]:
        return ChainMap(self.made, self.inputs)  # type: ignore[arg-type]

    def read(self, graph: ModelFile, name: str) -> Input:
        """A tensor as a node of one of the two graphs got it. The optimiser may change a constant and keep its name."""
        if name in graph.constants:
            return as_input(array_of(graph.constants[name], graph.folder))
        return as_input(self.made.as_read(name) if name in self.made else self.inputs[name])


def capture(runtime: Runtime, model: ModelFile, inputs: Mapping[str, Array], scratch: Path) -> Capture:
    def runs(mode: Mode) -> bool:
        try:
            runtime.run(model, inputs, mode, scratch)
        except (Skip, Fault):
            return False
        return True

    try:
        plain, seen = runtime.run(model, inputs, "inspect", scratch)
    except Rejected as error:
        if runs("plain"):  # it only fails to save its optimised graph, which a user never asks of it
            raise NotCaptured(str(error)) from None
        if runs("saved"):
            raise Fault("crash", f"it runs with the optimiser off, so suspect the optimiser: {error}") from None
        raise

    def run(variant: ModelFile, given: Mapping[str, Array], mode: Mode) -> tuple[Tensors, ModelOutcome]:
        try:
            return runtime.run(variant, given, mode, scratch)
        except (Skip, Rejected) as error:
            raise NotCaptured(str(error)) from None

    written = model
    while conditions := [node.input[0] for node in written.nodes if node.op_type == "If"]:
        values, _ = run(written.exposing(conditions), inputs, "plain")
        written = written.edited(partial(_take_branches, conditions=values))
    if written is not model:
        _, seen = run(written, inputs, "inspect")
    kernels = dict(seen.kernels)
    if seen.optimised:
        ran = _without_copies(seen.optimised)
        last_nodes = ran.nodes
    else:
        ran, last_nodes = written, [node for node in written.nodes if node.name in kernels]
    mode: Mode = "saved" if seen.optimised else "plain"
    exposed = ran.exposing(name for node in last_nodes for name in writes(node))
    tensors, outcome = run(exposed, inputs, mode)

    def rerun(variant: ModelFile, given: Mapping[str, Array]) -> Mapping[str, Array]:
        return run(variant, given, mode)[0]

    return Capture(written, ran, inputs, tensors, plain, kernels, outcome.on_cpu, rerun)


def _take_branches(graph: GraphProto, conditions: Mapping[str, Array]) -> None:
    """Put in place of each If the nodes of the branch that it took, so that they are judged one by one."""
    nodes: list[NodeProto] = []
    for node in graph.node:
        if node.op_type != "If":
            nodes.append(node)
            continue
        branch = helper.get_node_attr_value(node, "then_branch" if conditions[node.input[0]].all() else "else_branch")
        own = [*(name for inner in branch.node for name in writes(inner)), *(t.name for t in branch.initializer)]
        names = {name: f"{node.name}/{name}" for name in own}  # another If's branch may use the same ones
        rename(branch, names)
        for tensor in branch.initializer:
            tensor.name = names[tensor.name]
        graph.initializer.extend(branch.initializer)
        nodes += branch.node
        for value, name in zip(branch.output, node.output, strict=True):
            nodes.append(helper.make_node("Identity", [names.get(value.name, value.name)], [name], f"{name}/Identity"))
    replacement = GraphProto(node=nodes)
    del graph.node[:]
    graph.node.extend(replacement.node)


def _without_copies(path: Path) -> ModelFile:
    """The runtime's saved graph, less its copies between CPU and GPU. It cannot load those, and adds them again."""
    proto = onnx.load(path, load_external_data=False)
    graph, names = proto.graph, {}
    for i, node in reversed(list(enumerate(graph.node))):
        if node.op_type in ("MemcpyFromHost", "MemcpyToHost"):
            # The host's side keeps the name that it has in the user's graph.
            host, device = (*node.input, *node.output) if "From" in node.op_type else (*node.output, *node.input)
            names[device] = host
            del graph.node[i]
    rename(graph, names)
    name_every_node(graph)
    return ModelFile(proto, path.parent)
