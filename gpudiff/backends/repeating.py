"""A compiled kernel's launch on buffers that the device fills by repeating those of a small launch."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpudiff.backends.launching import Buffers, Changes, Json, Skip
from gpudiff.backends.tensors import Array

_WATCHDOG = 2.0  # seconds, after which a display's driver may end a launch, with or without an error


class Blocks(NamedTuple):
    """A device's memory. Offsets and sizes are in bytes."""

    allocate: Callable[[int], Any]
    write: Callable[[Any, int, Array], Any]
    copy: Callable[[Any, int, int, int], Any]  # inside a block: to, from, size
    read: Callable[[Any, int, Array], Any]


def grown(memory: Blocks, request: Json, buffers: Buffers) -> dict[str, Any]:
    """Put each buffer on the device, with its tensors' bytes repeated until it has grown by `request["growth"]`.

    Where that asks for zeros, they take the place of every repeat but the last.
    """
    front, blocks = request["front"], {}
    for name, image in buffers.items():
        filled, (growth, is_padded) = request["sizes"].get(name, 0), request["growth"].get(name, (0, False))
        end = filled + growth
        block = blocks[name] = memory.allocate(len(image) + growth)
        memory.write(block, 0, image[: front + filled])
        if is_padded and growth:
            memory.write(block, front, np.zeros(filled, np.uint8))
        last = front if is_padded else front + filled
        while 0 < filled < end:
            memory.copy(block, front + filled, front, min(filled, end - filled))
            filled *= 2
        memory.write(block, last + growth, image[last:])
    return blocks


def last_repeats(memory: Blocks, request: Json, buffers: Buffers, blocks: dict[str, Any]) -> Changes:
    """Read back each buffer's guards, and between them its last repeat, whose offsets are the largest."""
    front, after = request["front"], {name: np.empty_like(image) for name, image in buffers.items()}
    for name, image in after.items():
        memory.read(blocks[name], 0, image[:front])
        memory.read(blocks[name], front + request["growth"][name][0], image[front:])
    return after.items()


def wait(finish: Callable[[], None], is_hardware: bool) -> None:
    """Wait for a launch. One that a watchdog may have ended says nothing of the kernel, however it ends."""
    began = time.monotonic()
    try:
        finish()
    finally:
        if is_hardware and time.monotonic() - began > _WATCHDOG:
            raise Skip(f"it takes over {_WATCHDOG:.0f} s there, and a driver may end so long a launch")
