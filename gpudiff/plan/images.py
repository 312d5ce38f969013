"""Device memory before a launch: the inputs, with poison in every other byte."""

import mmap
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpudiff.arena import PAGED, Arena
from gpudiff.dtypes import F16, Array, DType
from gpudiff.plan.launch import FRONT, Buffer
from gpudiff.plan.views import View
from gpudiff.source.signature import round_up

# The guard behind a buffer is as long as the check's largest buffer, within these limits.
MIN_GUARD, MAX_GUARD = 8 << 10, 256 << 10

# NaN shows a stray read that is multiplied by 0; a huge number shows one that passes through max.
_FILLS = {"f32": (0x7FC0_DE00, 0x7149_F200), "f16": (0x7E80, 0x7B80), "bf16": (0x7FC0, 0x7140)}


@cache
def poison(dtype: DType, huge: bool, position: int, in_place: bool = False) -> Array:
    """One word of a buffer's fill. Each buffer has its own, so that a copy from one guard to another shows."""
    dtype = F16 if dtype.block > 1 else dtype
    size, mark = dtype.itemsize, 1 + position % 60
    word = _FILLS[dtype.name][huge] if dtype.is_float else int.from_bytes(bytes([0x42 if huge else 0xB5] * size))
    if in_place and dtype.is_float and not huge:  # a signalling NaN, which cannot be worked on and stay the same
        word ^= 1 << dtype.mantissa - 1
    return np.array(word + mark, f"u{size}")


class Image(NamedTuple):
    buffer: Buffer
    memory: Array  # with the guards
    poison: Array
    inputs: list[View]
    outputs: list[View]  # and scratch tensors


class Images:
    """One setup's. Those that kernels have in common are built once."""

    def __init__(self, arena: Arena, inputs: Collection[View], huge: bool) -> None:
        self.arena, self.inputs, self.huge = arena, inputs, huge
        self._built: dict[Any, Image] = {}
        self._reserved: dict[str, int] = {}

    def room(self, view: View) -> Array | None:
        """Where a large input that is alone in its buffer will lie, so that it need not be held twice."""
        if view.end < MAX_GUARD or not _fills_its_start(view) or view.type.nibbles:
            return None
        length = _length(view.reach, MAX_GUARD)
        start = self._reserved[view.buffer] = self.arena.take(length)
        return view.within(self.arena.bytes(start, length)[FRONT:])

    def of(self, written: list[View], zeroed: Collection[str], data: Mapping[str, Array]) -> list[Image]:
        """The buffers of a kernel that writes these tensors, and wants those zeroed."""
        views = [*self.inputs, *written]
        guard = min(max(MIN_GUARD, *[view.end for view in views]), MAX_GUARD)
        images = []
        for position, name in enumerate(dict.fromkeys([view.buffer for view in views])):
            outputs = [view for view in written if view.buffer == name]
            key = (name, *[(view.type, view.shape, view.name in zeroed) for view in outputs])
            if key not in self._built:
                inputs = [view for view in self.inputs if view.buffer == name]
                contents: dict[str, Array | int] = {view.name: data[view.name] for view in inputs}
                contents |= {view.name: 0 for view in outputs if view.name in zeroed}
                self._built[key] = self._build(inputs, outputs, contents, guard, position)
            images.append(self._built[key])
        return images

    def _build(
        self, inputs: list[View], outputs: list[View], contents: Mapping[str, Array | int], guard: int, position: int
    ) -> Image:
        """The buffer that these views share. One that is not in `contents` starts as poison."""
        first, *others = views = inputs + outputs
        size = max([view.reach for view in views])
        length = _length(size, guard)
        fill = poison(first.type, self.huge, position, bool(inputs and outputs))
        blank = length >= PAGED and not contents and not others and _fills_its_start(first)
        if not contents and length < PAGED:
            memory = self.arena.bytes(start := self.arena.uniform(fill, length), length)
        else:
            start = self._reserved.pop(first.buffer) if first.buffer in self._reserved else self.arena.take(length)
            memory = self.arena.bytes(start, length)
            words = memory.view(fill.dtype)
            if blank or (first.name in contents and _fills_its_start(first)):
                words[: FRONT // words.itemsize] = words[(FRONT + first.end) // words.itemsize :] = fill
            else:
                words[:] = fill
        for view in views:
            if (values := contents.get(view.name)) is not None:
                view.write(memory[FRONT:], values)
        return Image(Buffer(first.buffer, start, size, length, bool(outputs), blank), memory, fill, inputs, outputs)


def _fills_its_start(view: View) -> bool:
    return view.dense and not view.offset


def _length(size: int, guard: int) -> int:
    length = FRONT + round_up(size + guard, FRONT)
    return round_up(length, mmap.PAGESIZE) if length >= PAGED else length
