"""Convolution, pooling and resampling in ggml's terms. It takes strides and the like innermost first."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gpudiff.backends.call import Call, only
from gpudiff.backends.ggml.graph import Builder, Tensor, ne
from gpudiff.formats import F16
from gpudiff.plan.views import View

_MAX, _AVERAGE = 0, 1  # enum ggml_op_pool
# enum ggml_scale_mode and its flag for aligned corners, by ONNX's mode and transformation.
_SCALINGS = {
    ("nearest", "asymmetric"): 0,
    ("linear", "half_pixel"): 1,
    ("cubic", "half_pixel"): 2,
    ("linear", "align_corners"): 1 | 1 << 8,
    ("cubic", "align_corners"): 2 | 1 << 8,
}


def _images(c: Call, ranks: tuple[int, ...] = (4,)) -> None:
    only(c["x"].ndim in ranks and c["x"].dtype == "f32", f"f32 inputs of {' or '.join(map(str, ranks))} axes")


def _grid(c: Call, ranks: tuple[int, ...] = (3, 4)) -> tuple[list[int], list[int], list[int]]:
    """The strides, pads and dilations."""
    _images(c, ranks)
    axes = c["x"].ndim - 2
    pads = list(c.pads or [0] * 2 * axes)
    only(c.auto_pad in ("NOTSET", "VALID") and pads[:axes] == pads[axes:], "equal pads at both ends")
    return list(c.strides or [1] * axes)[::-1], pads[:axes][::-1], list(c.dilations or [1] * axes)[::-1]


def stacked(view: View) -> View:
    """Merge the two outer axes of a volume, as ggml's 3-D convolutions take it."""
    if view.ndim != 5:
        return view
    only(view.dense, "dense volumes")
    return replace(view, shape=(view.shape[0] * view.shape[1], *view.shape[2:]), strides=view.strides[1:])


def _biased(g: Builder, c: Call, y: Tensor, b: Tensor | None) -> Tensor:
    return g.op("add", y, g.reshaped(b, b.shape[3], *[1] * (c["x"].ndim - 2))) if b else y


def _conv(g: Builder, c: Call, x: Tensor, w: Tensor, b: Tensor | None) -> Tensor:
    """ggml's convolutions through im2col cannot be asked for f32 sums, so they run only where f16 ones are declared."""
    strides, pads, dilations = _grid(c, (3, 4, 5))
    (batch, ins, *_), outs, axes = c["x"].shape, c["w"].shape[0], len(strides)
    only(c.group == 1 or (c.group == ins == outs and axes < 3), "one group, or in 1-D and 2-D one for each channel")
    name, grid = f"conv_{axes}d" + "_dw" * (c.group > 1), [*strides, *pads, *dilations]
    if c.node.precision.get("accumulate") == "f16":
        only(w.type is F16 and (name != "conv_1d_dw" or batch == 1), "f16 weights, and no batch if depthwise in 1-D")
        y = g.op(name, w, x, *[f"{ins}L"] * (axes == 3), *grid)
    else:
        only(axes > 1, "`accumulate: f16` in 1-D")
        y = g.op(f"{name}_direct", w, x, *grid, *[ins, batch, outs] * (axes == 3))
    return _biased(g, c, y, b)


def _conv_transpose(g: Builder, c: Call, x: Tensor, w: Tensor, b: Tensor | None) -> Tensor:
    (stride, *others), pads, dilations = _grid(c)
    only(set(others) <= {stride} and not any([*pads, *(c.output_padding or ())]), "equal strides and no padding")
    only(c.group == 1 and set(dilations) == {1}, "one group and no dilation")
    only(others or c["x"].shape[0] == 1, "no batch in 1-D")
    y = g.conv_transpose_2d_p0(w, x, stride) if others else g.conv_transpose_1d(w, x, stride, 0, 1)
    return _biased(g, c, y, b)


def _pool(kind: int) -> Callable[..., Tensor]:
    def entry(g: Builder, c: Call, x: Tensor) -> Tensor:
        strides, pads, dilations = _grid(c)
        only(set(dilations) == {1} and not c.ceil_mode, "no dilation or ceil mode")
        planar = len(strides) == 2
        only(kind == _MAX or c.count_include_pad == planar or not any(pads), "count_include_pad in 2-D, and not in 1-D")
        ends = map(float, pads) if planar else pads
        return g.op(f"pool_{len(strides)}d", x, kind, *c.kernel_shape[::-1], *strides, *ends)

    return entry


def _global_pool(kind: int) -> Callable[..., Tensor]:
    def entry(g: Builder, c: Call, x: Tensor) -> Tensor:
        _images(c)
        return g.op("pool_2d", x, kind, *x.shape[:1:-1], 1, 1, 0.0, 0.0)

    return entry


def _resize(g: Builder, c: Call, x: Tensor) -> Tensor:
    _images(c)
    only(c.sizes and tuple(c.sizes[:2]) == x.shape[:2], "sizes that change only the height and width")
    mode = _SCALINGS.get((c.mode, c.coordinate_transformation_mode))
    only(mode is not None and (mode or c.nearest_mode == "floor") and c.cubic_coeff_a == -0.75, "one of its own modes")
    return g.op("interpolate", x, *ne(c.sizes), mode)


OPS: dict[str, Callable[..., Any]] = {
    "average_pool": _pool(_AVERAGE),
    "conv": _conv,
    "conv_transpose": _conv_transpose,
    "global_average_pool": _global_pool(_AVERAGE),
    "global_max_pool": _global_pool(_MAX),
    "max_pool": _pool(_MAX),
    "resize": _resize,
}
