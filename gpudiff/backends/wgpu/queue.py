"""Buffers and commands on a wgpu device."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import wgpu

from gpudiff.backends.base import Skip
from gpudiff.dtypes import Array

LOOKAHEAD = 8


class Queue:
    """Buffers are kept between launches, each under a name."""

    def __init__(self, device: Any) -> None:
        self.device, self.limits = device, device.limits
        self.pool: dict[Any, Any] = {}
        self.turns = itertools.cycle(range(LOOKAHEAD + 1))

    def _buffer(self, name: Any, size: int, usage: int) -> Any:
        if name not in self.pool or self.pool[name].size < size:
            size = size if size > 1 << 22 else 1 << size.bit_length()
            self.pool[name] = self.device.create_buffer(size=size, usage=usage)
        return self.pool[name]

    def filled(self, name: Any, data: Array) -> Any:
        use = wgpu.BufferUsage
        buffer = self._buffer(name, data.nbytes, use.STORAGE | use.UNIFORM | use.COPY_SRC | use.COPY_DST)
        self.device.queue.write_buffer(buffer, 0, data)
        return buffer

    def encode(self, encoder: Any, pipeline: Any, layouts: list[Any], groups: list[Any], size: tuple[int, ...]) -> None:
        step = encoder.begin_compute_pass()
        step.set_pipeline(pipeline)
        for index, (layout, entries) in enumerate(zip(layouts, groups, strict=True)):
            step.set_bind_group(index, self.device.create_bind_group(layout=layout, entries=entries))
        step.dispatch_workgroups(*size)
        step.end()

    def submit(self, encoder: Any, wanted: list[tuple[Any, int]]) -> Callable[[], list[Array]]:
        """Gives a way to read these buffers back, which lasts for LOOKAHEAD more submissions."""
        use = wgpu.BufferUsage
        total, starts = sum(size for _, size in wanted), list(itertools.accumulate((n for _, n in wanted), initial=0))
        if total > self.limits["max-buffer-size"]:
            raise Skip("the outputs are over the device's limit for a buffer")
        name = ("staging", next(self.turns) if total < 1 << 22 else "large")
        if name in self.pool and self.pool[name].map_state == "mapped":
            self.pool[name].unmap()
        staging = self._buffer(name, max(total, 8), use.MAP_READ | use.COPY_DST)
        for (buffer, size), start in zip(wanted, starts, strict=False):
            encoder.copy_buffer_to_buffer(buffer, 0, staging, start, size)
        if not wanted:  # something to wait for
            encoder.clear_buffer(staging, 0, 8)
        self.device.queue.submit([encoder.finish()])
        mapping = staging.map_async("READ_NOSYNC", 0, max(total, 8))

        def read() -> list[Array]:
            mapping.sync_wait()
            memory = np.frombuffer(staging.read_mapped(0, max(total, 8), copy=False), np.uint8)
            return [memory[start:end] for start, end in itertools.pairwise(starts)]

        return read
