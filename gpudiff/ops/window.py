"""Convolution and pooling, over [N, C, ...] with any number of spatial axes."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gpudiff.formats import Array
from gpudiff.ops import work
from gpudiff.ops.layout import padded
from gpudiff.ops.record import Axes, batchwise, op, require
from gpudiff.ops.special import deferred, widening

AutoPad = Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"]
Sizes = Sequence[int] | None


class _Windows:
    """Where a kernel's windows lie along each spatial axis."""

    def __init__(self, x: Array, kernel: Sequence[int], strides: Sizes, dilations: Sizes, pads: Sizes) -> None:
        self.sizes, rank = x.shape[2:], x.ndim - 2
        self.strides, self.dilations, pads = strides or [1] * rank, dilations or [1] * rank, pads or [0, 0] * rank
        require(
            0 < rank == len(kernel) == len(self.strides) == len(self.dilations) == len(pads) / 2,
            f"x has {max(rank, 0)} spatial axes; each needs a kernel size, a stride, a dilation and two pads",
        )
        require(min(*kernel, *self.strides, *self.dilations) > 0, "kernel sizes, strides and dilations start at 1")
        self.spans = [(k - 1) * d + 1 for k, d in zip(kernel, self.dilations, strict=True)]
        self.pads = list(zip(pads[:rank], pads[rank:], strict=True))
        self.axes = tuple(range(-rank, 0))

    def share(self, auto_pad: AutoPad, totals: Sequence[int]) -> None:
        """Split each axis's padding between its ends."""
        if auto_pad != "NOTSET":
            halves = [(0, 0) if auto_pad == "VALID" else (total // 2, total - total // 2) for total in totals]
            self.pads = [(high, low) if auto_pad == "SAME_LOWER" else (low, high) for low, high in halves]

    def fit(self, auto_pad: AutoPad) -> "_Windows":
        along = zip(self.sizes, self.spans, self.strides, strict=True)
        self.share(auto_pad, [max(span - 1 - (size - 1) % stride, 0) for size, span, stride in along])
        return self

    def overhang(self) -> list[tuple[int, int]]:
        """How far ceil mode's last window passes the padding. It may not start in the padding."""
        extra = []
        for size, span, stride, (low, high) in zip(self.sizes, self.spans, self.strides, self.pads, strict=True):
            start = -(-(low + size + high - span) // stride) * stride
            start -= stride * (start >= low + size)
            extra.append((0, start + span - (low + size + high)))
        return extra

    def pad(self, x: Array, pads: Sequence[tuple[int, int]], value: float = 0) -> Array:
        return padded(x, [(0, 0), (0, 0), *pads], value=value)

    def over(self, x: Array) -> Array:
        """[N, C, *positions, *kernel], from an x that is already padded."""
        require(np.all(np.greater_equal(x.shape[2:], self.spans)), "the kernel is larger than the padded input")
        windows = sliding_window_view(x, tuple(self.spans), self.axes)
        return windows[
            (slice(None), slice(None), *(slice(None, None, step) for step in (*self.strides, *self.dilations)))
        ]


@op(independent=batchwise, reduces=True, work=work.conv)
@widening
def conv(
    x: Array,
    w: Array,
    b: Array | None = None,
    strides: Sizes = None,
    pads: Sizes = None,
    dilations: Sizes = None,
    group: int = 1,
    auto_pad: AutoPad = "NOTSET",
) -> Array:
    """Convolution of x [N, C, ...] with w [M, C / group, ...], plus b [M]."""
    grid = _Windows(x, w.shape[2:], strides, dilations, pads).fit(auto_pad)
    require(x.shape[1] == w.shape[1] * group and len(w) % group == 0, f"the channels do not fit with group={group}")
    require(b is None or b.shape == w.shape[:1], "b needs one value for each output channel")
    windows = grid.over(grid.pad(x, grid.pads))
    positions = windows.shape[2 : x.ndim]
    columns = np.moveaxis(windows, grid.axes, range(2, x.ndim)).reshape(len(x), group, -1, math.prod(positions))
    y = (w.reshape(group, len(w) // group, -1) @ columns).reshape(len(x), len(w), *positions)
    return y if b is None else y + b.reshape(-1, *[1] * len(positions))


@op(independent=batchwise, reduces=True, work=work.conv_transpose)
def conv_transpose(
    x: Array,
    w: Array,
    b: Array | None = None,
    strides: Sizes = None,
    pads: Sizes = None,
    dilations: Sizes = None,
    group: int = 1,
    auto_pad: AutoPad = "NOTSET",
    output_padding: Sizes = None,
) -> Array:
    """Transposed convolution of x [N, C, ...] with w [C, M / group, ...], plus b [M]."""
    grid = _Windows(x, w.shape[2:], strides, dilations, pads)
    require(x.shape[1] == len(w) and len(w) % group == 0, f"the channels do not fit with group={group}")
    extras = output_padding or [0] * len(grid.axes)
    grid.share(auto_pad, [span + e - stride for span, e, stride in zip(grid.spans, extras, grid.strides, strict=True)])
    # It is a plain convolution, by the mirrored kernel, of x with zeros between its elements.
    sizes = [(size - 1) * stride + 1 for size, stride in zip(grid.sizes, grid.strides, strict=True)]
    spaced = np.zeros_like(x, shape=(*x.shape[:2], *sizes))
    spaced[(slice(None), slice(None), *(slice(None, None, stride) for stride in grid.strides))] = x
    borders = [(s - 1 - low, s - 1 - high + e) for s, (low, high), e in zip(grid.spans, grid.pads, extras, strict=True)]
    mirrored = np.flip(w, grid.axes).reshape(group, -1, *w.shape[1:]).swapaxes(1, 2)
    kernel = mirrored.reshape(-1, len(w) // group, *w.shape[2:])
    return conv(grid.pad(spaced, borders), kernel, b, dilations=dilations, group=group)


def pooled(
    x: Array,
    fill: float,
    kernel_shape: Sequence[int],
    strides: Sizes = None,
    pads: Sizes = None,
    dilations: Sizes = None,
    ceil_mode: bool = False,
    auto_pad: AutoPad = "NOTSET",
) -> Array:
    """A pool's windows, as [N, C, *positions, *kernel], with `fill` outside x."""
    grid = _Windows(x, kernel_shape, strides, dilations, pads).fit(auto_pad)
    x = grid.pad(x, grid.pads, fill)
    return grid.over(grid.pad(x, grid.overhang(), fill) if ceil_mode else x)


def _planes(**_: Any) -> Axes:
    return {"x": [0, 1]}


@op(independent=_planes, work=work.pool)
def max_pool(
    x: Array,
    kernel_shape: Sequence[int],
    strides: Sizes = None,
    pads: Sizes = None,
    dilations: Sizes = None,
    ceil_mode: bool = False,
    auto_pad: AutoPad = "NOTSET",
) -> Array:
    """The largest value in each window. Padding never wins."""
    windows = pooled(x.astype(np.float64), -np.inf, kernel_shape, strides, pads, dilations, ceil_mode, auto_pad)
    return windows.max(tuple(range(x.ndim, windows.ndim)))


@op(independent=_planes, reduces=True, work=work.pool)
def average_pool(
    x: Array,
    kernel_shape: Sequence[int],
    strides: Sizes = None,
    pads: Sizes = None,
    dilations: Sizes = None,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    auto_pad: AutoPad = "NOTSET",
) -> Array:
    """The mean of each window. What ceil mode adds past the padding is never counted."""
    grid = _Windows(x, kernel_shape, strides, dilations, pads).fit(auto_pad)
    planes = grid.pad(x, grid.pads), grid.pad(np.ones((1, 1, *grid.sizes)), grid.pads, count_include_pad)
    windows, counted = (grid.over(grid.pad(plane, grid.overhang()) if ceil_mode else plane) for plane in planes)
    counts = counted.sum(grid.axes, keepdims=True)
    counts = np.where(counts > 0, counts, np.nan)  # for a window that holds only padding, libraries give 0 or NaN
    return deferred(windows / counts, counts).sum(grid.axes)  # a kernel may divide each term


@op(independent=_planes, reduces=True)
def global_average_pool(x: Array) -> Array:
    """The mean of each channel."""
    return x.mean(tuple(range(2, x.ndim)), keepdims=True)


@op(independent=_planes)
def global_max_pool(x: Array) -> Array:
    """The largest value of each channel."""
    return x.max(tuple(range(2, x.ndim)), keepdims=True)
