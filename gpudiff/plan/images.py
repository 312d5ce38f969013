"""Device memory before a launch: the inputs, with poison in every other byte."""

import mmap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from gpudiff.arena import PAGED, Arena
from gpudiff.dtypes import DTYPES, Array, DType
from gpudiff.plan.launch import FRONT, Buffer
from gpudiff.plan.views import View
from gpudiff.source.signature import round_up

# The guard behind a buffer is as long as the check's largest buffer, within these limits.
MIN_GUARD, MAX_GUARD = 8 << 10, 256 << 10

# NaN shows a stray read that is multiplied by 0; a huge number shows one that passes through max.
_FILLS = {"f32": (0x7FC0_DE00, 0x7149_F200), "f16": (0x7E80, 0x7B80), "bf16": (0x7FC0, 0x7140)}


def poison(dtype: DType, huge: bool, position: int, in_place: bool = False) -> Array:
    """One word of a buffer's fill. Each buffer has its own, so that a copy from one guard to another shows."""
    dtype = DTYPES["f16"] if dtype.block > 1 else dtype
    size, mark = dtype.itemsize, 1 + position % 60
    word = _FILLS[dtype.name][huge] if dtype.is_float else int.from_bytes(bytes([0x42 if huge else 0xB5] * size))
    if in_place and dtype.is_float and not huge:  # a signalling NaN, which cannot be worked on and stay the same
        word ^= 1 << dtype.mantissa - 1
    return np.array(word + mark, f"u{size}")


@dataclass
class Image:
    buffer: Buffer
    memory: Array  # with the guards
    poison: Array
    inputs: list[View] = field(default_factory=list)
    outputs: list[View] = field(default_factory=list)  # and scratch tensors

    @property
    def body(self) -> Array:
        return self.memory[FRONT:]


def guard_for(views: Iterable[View]) -> int:
    return min(max(MIN_GUARD, *(view.end for view in views)), MAX_GUARD)


def image(
    arena: Arena,
    inputs: list[View],
    outputs: list[View],
    contents: Mapping[str, Array | int],
    guard: int,
    huge: bool,
    position: int,
) -> Image:
    """The buffer that these views share. One that is not in `contents` starts as poison."""
    views = inputs + outputs
    size = max([view.reach for view in views])
    length = FRONT + round_up(size + guard, FRONT)
    length = round_up(length, mmap.PAGESIZE) if length >= PAGED else length
    start = arena.take(length)
    buffer = Buffer(views[0].buffer, start, size, length, bool(outputs))
    made = Image(
        buffer,
        arena.bytes(start, length),
        poison(views[0].type, huge, position, bool(inputs and outputs)),
        inputs,
        outputs,
    )
    words, first = made.memory.view(made.poison.dtype), views[0]
    if first.name in contents and not first.offset and first.dense:  # no need to poison what is about to be filled
        words[: FRONT // words.itemsize] = words[(FRONT + first.end) // words.itemsize :] = made.poison
    else:
        words[:] = made.poison
    for view in views:
        if (values := contents.get(view.name)) is not None:
            view.write(made.body, values)
    return made
