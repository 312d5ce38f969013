"""A model's inputs: the user's, or sensible ones that we draw."""

import math
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from onnx import NodeProto

from gpudiff.case import Point
from gpudiff.errors import Place, UserError, suggest
from gpudiff.formats import Array, Shape
from gpudiff.models.file import ModelFile
from gpudiff.models.nodes import all_graphs
from gpudiff.models.points import axes_of, dtype_of, past_length, shapes_at
from gpudiff.plan.scope import MAX_TENSOR_BYTES

_NOT_NPZ = "this is not an .npz file of numbers, as numpy.savez writes"
_KEEP_VALUES = {"Reshape", "Cast", "Squeeze", "Unsqueeze", "Identity", "Flatten", "Slice", "Expand", "Transpose"}
_LOOKUPS = {"Gather": (1, 0), "GatherBlockQuantized": (1, 0), "EmbedLayerNormalization": (0, 2)}  # indices, table


def draw(model: ModelFile, point: Point, seed: int, given: Mapping[str, Array]) -> dict[str, Array]:
    """Returns the given inputs, and draws the others at the point's sizes. An input's name suggests its values."""
    past, shapes = past_length(point), shapes_at(model, point)
    longest = next((shape[-1] for shape in shapes.values() if len(shape) > 1), 1)
    tables, arrays = _table_sizes(model), dict(given)
    for value in (value for value in model.inputs if value.name not in given):
        name, shape, dtype = value.name.lower(), shapes[value.name], dtype_of(value)
        rng = np.random.default_rng([seed % 2**63, zlib.crc32(name.encode())])
        if "mask" in name and (dtype.kind in "iub" or len(shape) == 2):
            values = _mask(shape, padded=not past)
        elif dtype.kind == "b":
            values = np.full(shape, past > 0) if "cache" in name else rng.integers(2, size=shape)
        elif dtype.kind not in "iu":
            # A few lone numbers are settings, such as a speed, and not data.
            values = rng.uniform(0.8, 1.2, shape) if np.prod(shape) <= 4 else rng.standard_normal(shape, np.float32)
        elif "position" in name and shape:
            values = np.broadcast_to(past + np.arange(shape[-1]), shape)
        elif "length" in name:
            values = np.full(shape, longest)
        else:
            values = rng.integers(tables.get(value.name, 256 if dtype.itemsize == 1 else 2), size=shape)
        arrays[value.name] = np.asarray(values).astype(dtype)
    return arrays


def require_drawable(model: ModelFile, point: Point, given: Mapping[str, Array], place: Place) -> None:
    """Refuses sizes at which an input would be over the limit for a tensor."""
    shapes = shapes_at(model, point)
    for value in (value for value in model.inputs if value.name not in given):
        if math.prod(shape := shapes[value.name]) * dtype_of(value).itemsize > MAX_TENSOR_BYTES:
            limit = f"over the limit of {MAX_TENSOR_BYTES >> 30} GiB for a tensor"
            raise UserError(f"the input '{value.name}' would have the shape {list(shape)}, which is {limit}", place)


def _mask(shape: Shape, padded: bool) -> Array:
    """Returns a mask of ones. With `padded`, the last third of every row but the first is zeros."""
    mask = np.ones(shape)
    if padded and len(shape) > 1:
        mask[1:, ..., shape[-1] - shape[-1] // 3 :] = 0
    return mask


def _table_sizes(model: ModelFile) -> dict[str, int]:
    """For each input that indexes tables, the rows of the smallest."""
    graphs = list(all_graphs(model.proto.graph))
    rows = {tensor.name: tensor.dims[0] for graph in graphs for tensor in graph.initializer if tensor.dims}
    readers: dict[str, list[NodeProto]] = defaultdict(list)
    for node in (node for graph in graphs for node in graph.node):
        for name in node.input:
            readers[name].append(node)
        if node.op_type in ("DequantizeLinear", "Cast", "Identity") and node.input[0] in rows:
            rows[node.output[0]] = rows[node.input[0]]

    def sizes(name: str) -> list[int]:
        found = []
        for node in readers[name]:
            if node.op_type in _KEEP_VALUES and node.input[0] == name:
                found += sizes(node.output[0])
            elif (slots := _LOOKUPS.get(node.op_type)) and node.input[slots[0]] == name:
                found += [rows[table] for table in [node.input[slots[1]]] if table in rows]
        return found

    return {value.name: min(found) for value in model.inputs if (found := sizes(value.name))}


def read_inputs(model: ModelFile, path: Path) -> tuple[dict[str, Array], dict[str, int]]:
    """The arrays of an .npz file in the model's dtypes, and the sizes that they give the dynamic axes."""
    place, values = Place(str(path)), {value.name: value for value in model.inputs}
    try:
        with path.open("rb") as raw, np.lib.npyio.NpzFile(raw) as file:
            arrays = dict(file)
    except OSError as error:
        raise UserError(f"cannot read the inputs: {error.strerror or error}", place) from None
    except MemoryError as error:
        raise UserError(f"cannot read the inputs: {error}", place) from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{_NOT_NPZ}: {error}", place) from None
    if not arrays or not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise UserError(f"{_NOT_NPZ}: it holds {'other files' if arrays else 'no array'}", place)
    sizes: dict[str, int] = {}
    for name, array in arrays.items():
        if name not in values:
            advice = f". Save each array by name, as in numpy.savez(file, {next(iter(values), 'x')}=...)"
            advice = advice if name == "arr_0" else ""
            raise UserError(f"the model has no input '{name}'{suggest(name, values)}{advice}", place)
        axes = axes_of(values[name])
        fits = len(axes) == array.ndim and all(
            isinstance(a, str) or a == n for a, n in zip(axes, array.shape, strict=True)
        )
        if not fits and values[name].type.tensor_type.HasField("shape"):
            wanted = ", ".join(map(str, axes))
            raise UserError(f"'{name}' has the shape {list(array.shape)}, but the model takes [{wanted}]", place)
        sizes = {axis: n for axis, n in zip(axes, array.shape, strict=False) if isinstance(axis, str)} | sizes
        arrays[name] = _converted(name, array, dtype_of(values[name]), place)
    return arrays, sizes


def _converted(name: str, array: Array, dtype: np.dtype[np.generic], place: Place) -> Array:
    """Converts an array to the model's dtype. Floats may round, as numpy's default is float64; integers may not."""
    if array.dtype.kind == "V" and array.itemsize == dtype.itemsize:  # as numpy saves the types of ml_dtypes
        return array.view(dtype)
    if array.dtype.kind in "fiub":
        with np.errstate(all="ignore"):
            made = array.astype(dtype)
        if np.all(made == array if dtype.kind in "iub" else np.isfinite(made) == np.isfinite(array)):
            return made
    raise UserError(f"the {array.dtype} values of '{name}' do not fit the model's {dtype}", place)
