"""Gathers and scatters."""

import math
from typing import Any, Literal

import numpy as np

from gpudiff.formats import Array
from gpudiff.ops.draws import below, distinct, extremes
from gpudiff.ops.record import op, require
from gpudiff.patterns import Draw

Reduction = Literal["none", "add", "max", "min"]


def _along_axis(draw: Draw) -> Array:
    """Plain scatters get no repeats, since any of the writes could win."""
    axis = draw.attrs["axis"]
    limit = draw.shapes["data"][axis]
    if draw.attrs.get("reduction") == "none":
        return distinct(draw, limit, draw.shape, axis).astype(draw.dtype.numpy)
    return below(draw, limit)


def _coordinates(draw: Draw) -> Array:
    extents = draw.shapes["data"][draw.attrs.get("batch_dims", 0) :][: draw.shape[-1]]
    count, limit = math.prod(draw.shape[:-1]), math.prod(extents)
    plain = draw.attrs.get("reduction") == "none"
    flat = distinct(draw, limit, (count,), 0) if plain else draw.rng.integers(limit, size=count)
    return np.stack(np.unravel_index(flat, extents), -1).reshape(draw.shape).astype(draw.dtype.numpy)


def _elements(data: Array, indices: Array, axis: int) -> tuple[Any, ...]:
    require(indices.ndim == data.ndim, "data and indices must have the same rank")
    index: list[Any] = list(np.indices(indices.shape, sparse=True))
    index[axis] = indices
    return tuple(index)


def _scattered(data: Array, index: tuple[Any, ...], updates: Array, reduction: Reduction) -> Array:
    y, places = data.copy(), np.arange(data.size).reshape(data.shape)[tuple(map(np.asarray, index))]
    require(places.shape == updates.shape, f"the updates must have the shape {list(places.shape)}")
    if reduction != "none":
        combine: Any = {"add": np.add, "max": np.maximum, "min": np.minimum}[reduction]
        combine.at(y, index, updates)
        return y
    y[index] = updates
    # Any of several writes to one place could win, so it is not judged.
    contested = np.bincount(places.ravel(), minlength=data.size).reshape(data.shape) > 1
    return np.where(contested, np.nan, y) if contested.any() else y


@op(inputs={"indices": _along_axis}, patterns=extremes("data"), tables=["data"], skips=True, big="big")
def gather(data: Array, indices: Array, axis: int = 0) -> Array:
    """The slices of an axis that the indices name."""
    return np.take(data, indices, axis)


@op(inputs={"indices": _along_axis}, big="big")
def gather_elements(data: Array, indices: Array, axis: int = 0) -> Array:
    """For each index, the element at its own place, but at that index along `axis`."""
    return data[_elements(data, indices, axis)]


@op(inputs={"indices": _coordinates}, big="big")
def gather_nd(data: Array, indices: Array, batch_dims: int = 0) -> Array:
    """The slices whose coordinates lie along the last axis of the indices."""
    batch = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    return data[(*batch, *np.moveaxis(indices, -1, 0))]


@op(inputs={"indices": _along_axis})
def scatter_elements(
    data: Array, indices: Array, updates: Array, axis: int = 0, reduction: Reduction = "none"
) -> Array:
    """data, with updates at the places that gather_elements would read."""
    return _scattered(data, _elements(data, indices, axis), updates, reduction)


@op(inputs={"indices": _coordinates})
def scatter_nd(data: Array, indices: Array, updates: Array, reduction: Reduction = "none") -> Array:
    """data, with updates at the slices that gather_nd would read."""
    return _scattered(data, tuple(np.moveaxis(indices, -1, 0)), updates, reduction)
