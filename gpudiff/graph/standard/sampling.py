"""RoiAlign, and Resize in full."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpudiff.formats import Array
from gpudiff.graph.mapping import Node, formula
from gpudiff.graph.tensors import exact, ints, need
from gpudiff.ops.resize import nearest, picks_exactly
from gpudiff.ops.sampling import Taps, interpolated, kept_inside, taps_around
from gpudiff.ops.special import in_f32, nominal


def _in_precision_of(x: Array, weights: Array) -> Array:
    return np.ones_like(x, np.float64, shape=()) * weights


@formula("RoiAlign")
def roi_align(
    x: Array,
    rois: Array,
    batch_indices: Array,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Array:
    need(mode == "avg", "the mode avg, as runtimes differ on max")
    half_pixel = coordinate_transformation_mode == "half_pixel"

    def along(start: Array, end: Array, bins: int, size: int) -> Taps:
        """For places [bins, samples]. One that is over a pixel outside the image counts as 0."""
        width = (end - start if half_pixel else np.maximum(end - start, 1)) / bins
        samples = sampling_ratio or max(math.ceil(nominal(width)), 1)
        if not sampling_ratio:  # where a rounding can change their number, the region is not judged
            width = np.where(np.maximum(np.ceil(width), 1) == samples, width, np.nan)
        place = start + (np.arange(bins)[:, None] + (np.arange(samples) + 0.5) / samples) * width
        indices, weights = kept_inside(taps_around(place, "linear"), size, "border")
        return indices, np.where((place < -1) | (place > size), 0, weights)

    pooled = []
    for batch, roi in zip(ints(batch_indices), rois, strict=True):
        left, top, right, bottom = roi * spatial_scale - (0.5 if half_pixel else 0)
        rows, columns = along(top, bottom, output_height, x.shape[2]), along(left, right, output_width, x.shape[3])
        taps = [
            (rows[0][..., None, None], rows[1][..., None, None]),
            (columns[0][:, None, None], columns[1][:, None, None]),
        ]
        pooled.append(interpolated(x, np.array(batch), taps).mean((1, 3)))
    return np.moveaxis(np.stack(pooled), -1, 1)


def _source(transform: str, i: Array, old: int, new: int, scale: float, roi: Sequence[float]) -> Array:
    """Where each new element lies in the old axis."""
    if transform == "tf_crop_and_resize":
        start, end = roi
        return (i * (end - start) / (new - 1) + start if new > 1 else i + (start + end) / 2) * (old - 1)
    if transform == "align_corners":
        need(
            math.isclose(old * scale, new), "a scale that gives a whole size, as ONNX and its runtimes differ on others"
        )
        return i * (old - 1) / max(new - 1, 1)
    if transform == "pytorch_half_pixel" and new == 1:
        return i
    places: dict[str, Callable[[], Array]] = {
        "asymmetric": lambda: i / scale,
        "tf_half_pixel_for_nn": lambda: (i + 0.5) / scale,
        "half_pixel": lambda: (i + 0.5) / scale - 0.5,
        "pytorch_half_pixel": lambda: (i + 0.5) / scale - 0.5,
        "half_pixel_symmetric": lambda: old / 2 * (1 - new / (i[0] + old * scale)) + (i + 0.5) / scale - 0.5,
    }
    return places[transform]()


def _sizes_and_scales(old: Sequence[int], sizes: Any, scales: Any, policy: str) -> list[tuple[int, float]]:
    if not ints(sizes):  # the product is in f32, as in ONNX's shape inference
        factors = exact(scales).astype(np.float32)
        return [(int(size * scale), float(scale)) for size, scale in zip(old, factors, strict=True)]
    ratios = [new / size for new, size in zip(ints(sizes), old, strict=True)]
    if policy == "stretch":
        return list(zip(ints(sizes), ratios, strict=True))
    scale = {"not_larger": min(ratios), "not_smaller": max(ratios)}[policy]
    return [(int(scale * size + 0.5), scale) for size in old]


@formula("Resize", "Upsample")
def resize(
    x: Array,
    *inputs: Any,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "asymmetric",
    nearest_mode: str | None = None,
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    antialias: int = 0,
    axes: Sequence[int] = (),
    keep_aspect_ratio_policy: str = "stretch",
    scales: Any = None,
    node: Node,
) -> Array:
    """The defaults are those of opset 10 and before, whose only other input is the scales."""
    need(mode == "nearest" or x.dtype.kind not in "iub", "floats to interpolate")
    roi, scales, sizes = (*inputs, None, None, None)[:3] if node.version >= 11 else (None, (*inputs, scales)[0], None)
    axes, transform = axes or range(x.ndim), coordinate_transformation_mode
    crops = transform == "tf_crop_and_resize"
    wanted = _sizes_and_scales([x.shape[axis] for axis in axes], sizes, scales, keep_aspect_ratio_policy)
    regions = exact(roi).reshape(2, -1).T.tolist() if crops else [[0, 1]] * len(axes)
    outside: Any = False
    for axis, (new, scale), region in zip(axes, wanted, regions, strict=True):
        if scale == 1 and region == [0, 1]:
            continue
        x, old = np.moveaxis(x, axis, -1), x.shape[axis]
        i = np.arange(new, dtype=np.float64)
        if mode != "nearest" or not picks_exactly(scale, transform):
            i = np.full_like(in_f32(x), i, np.float64, shape=new)
        place = _source(transform, i, old, new, scale, region)
        if mode == "nearest":
            x = nearest(x, place, nearest_mode or ("floor" if scale > 1 else "ceil"))
        else:
            indices, weights = taps_around(place, mode, cubic_coeff_a, max(1 / scale, 1) if antialias else 1)
            indices, weights = kept_inside((indices, weights), old, "zeros" if exclude_outside else "border")
            weights = _in_precision_of(x, weights / weights.sum(0) if antialias or exclude_outside else weights)
            x = (x.take(indices, -1) * weights).sum(-2)
        x = np.moveaxis(x, -1, axis)
        if crops:
            outside = outside | ((place < 0) | (place > old - 1)).reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))
    return np.where(outside, extrapolation_value, x) if crops else x
