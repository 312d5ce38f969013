"""From the user's .onnx file to a checked copy in a scratch folder, which is what the runtimes get."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto

from gpudiff.errors import Place, UserError
from gpudiff.formats import Array
from gpudiff.models.file import ModelFile, mapped
from gpudiff.models.nodes import all_graphs, name_every_node, reads, writes

_WEIGHTS = "weights.bin"
_SMALL = 1024  # bytes; a smaller tensor stays in the graph, where shape inference can read it
_ALIGN = 4096


def read_proto(path: Path) -> ModelProto:
    """Reads an ONNX file, without its external data."""
    place = Place(str(path))
    try:
        proto = onnx.load(path, "protobuf", load_external_data=False)
    except OSError as error:
        raise UserError(f"cannot read the model: {error.strerror}", place) from None
    except DecodeError:
        with path.open("rb") as file:
            pointer = file.read(64).startswith(b"version https://git-lfs")
        cause = "a Git LFS pointer; run `git lfs pull`" if pointer else "damaged, cut short, or not an ONNX model"
        raise UserError(f"this file is {cause}", place) from None
    if not proto.graph.node or not proto.graph.output:
        raise UserError("this file holds no graph with nodes and outputs", place)
    return proto


def staged(path: Path, folder: Path) -> ModelFile:
    """Copies a model into the folder, with functions inlined, every node named, and large tensors in one file."""
    proto = read_proto(path)
    for graph in all_graphs(proto.graph):
        _lift_constants(graph)
    with (folder / _WEIGHTS).open("wb") as weights:
        for tensor in _tensors(proto.graph):
            raw = _bytes(tensor, path)
            if raw is None:
                continue
            tensor.ClearField("raw_data")
            del tensor.external_data[:]
            if raw.size < _SMALL:
                tensor.data_location, tensor.raw_data = TensorProto.DEFAULT, raw.tobytes()
                continue
            offset = weights.seek(-(-weights.tell() // _ALIGN) * _ALIGN)
            weights.write(raw.data)
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in (("location", _WEIGHTS), ("offset", offset), ("length", raw.size)):
                tensor.external_data.add(key=key, value=str(value))
    proto = ModelProto.FromString(proto.SerializeToString())  # protobuf frees the weights only with their message
    if proto.functions:
        proto = onnx.inliner.inline_local_functions(proto)
    name_every_node(proto.graph)
    _check_wiring(model := ModelFile(proto, folder), path)
    return model


def _lift_constants(graph: GraphProto) -> None:
    """Turns each Constant node that holds a tensor into an initializer, as the runtimes do."""
    outputs = {value.name for value in graph.output}
    for i, node in reversed(list(enumerate(graph.node))):
        holds_tensor = [attribute.name for attribute in node.attribute] == ["value"]
        if node.op_type == "Constant" and holds_tensor and node.output[0] not in outputs:
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            del graph.node[i]


def _tensors(graph: GraphProto) -> Iterator[TensorProto]:
    for inner in all_graphs(graph):
        yield from inner.initializer
        yield from (attribute.t for node in inner.node for attribute in node.attribute if attribute.HasField("t"))


def _bytes(tensor: TensorProto, model: Path) -> Array | None:
    """Returns a tensor's raw bytes, or None for one that lists its numbers, and so stays as it is."""
    if tensor.data_location != TensorProto.EXTERNAL:
        return np.frombuffer(tensor.raw_data, np.uint8) if tensor.HasField("raw_data") else None
    where, place = {entry.key: entry.value for entry in tensor.external_data}, Place(str(model))
    location = where.get("location", "")
    file = Path(os.path.realpath(model.parent / location))
    # Hugging Face's cache links both the model and its weights into one folder elsewhere.
    if not any(file.is_relative_to(folder) for folder in (model.parent.resolve(), model.resolve().parent)):
        raise UserError(f"the data of '{tensor.name}' lie outside the model's folder, at '{location}'", place)
    try:
        return mapped(file, int(where.get("offset", 0)), int(where["length"]) if "length" in where else None)
    except OSError as error:
        raise UserError(f"cannot read the weights file '{location}': {error.strerror}", place) from None
    except (ValueError, OverflowError):
        raise UserError(f"the weights file '{location}' is cut short: it lacks '{tensor.name}'", place) from None


def _check_wiring(model: ModelFile, path: Path) -> None:
    known = {*model.constants, *(value.name for value in model.inputs)}
    known.update(sparse.values.name for sparse in model.proto.graph.sparse_initializer)
    for node in model.nodes:
        if missing := [name for name in reads(node) if name not in known]:
            raise UserError(f"node '{node.name}' reads '{missing[0]}', which nothing gives it", Place(str(path)))
        known.update(writes(node))
    if missing := [name for name in model.outputs if name not in known]:
        raise UserError(f"nothing gives the output '{missing[0]}'", Place(str(path)))
