"""Three ways to get a launch's buffers to an OpenCL device and back."""

from abc import ABC, abstractmethod
from collections import defaultdict
from typing import Any

import numpy as np

from gpudiff.backends.moat import Moat
from gpudiff.backends.staging import Staging, split
from gpudiff.dtypes import Array
from gpudiff.plan.launch import FRONT, Launch


class Memory(ABC):
    def __init__(self, cl: Any, queue: Any) -> None:
        self.cl, self.queue = cl, queue
        self.after: list[Array] = []  # each buffer with its guards, once downloaded

    @abstractmethod
    def upload(self, launch: Launch, before: list[Array]) -> list[Any]:
        """The buffers to bind, which lie between their guards."""

    @abstractmethod
    def download(self) -> list[Array]:
        """Valid after `finish`."""

    def finish(self) -> None:
        self.queue.finish()


class HostMemory(Memory):
    """For a CPU driver that works directly in our memory. A buffer that comes writable is moated already."""

    def __init__(self, cl: Any, queue: Any) -> None:
        super().__init__(cl, queue)
        self.moats: defaultdict[int, Moat] = defaultdict(Moat)
        self.queued: list[Array] = []

    def upload(self, launch: Launch, before: list[Array]) -> list[Any]:
        self.after = [
            old if old.flags.writeable else self.moats[slot].hold(old)
            for slot, old in enumerate(before, len(self.queued))
        ]
        self.queued += self.after
        flags = self.cl.mem_flags.USE_HOST_PTR
        return [self.cl.Buffer(self.queue.context, flags, hostbuf=body) for body in _bodies(launch, self.after)]

    def download(self) -> list[Array]:
        return self.after

    def finish(self) -> None:
        super().finish()
        self.queued, self.after = [], []  # borrowed pages go when the caller has read them


class DeviceMemory(Memory):
    """All the buffers are parts of one, so a launch takes one copy each way, through pinned memory."""

    def __init__(self, cl: Any, queue: Any) -> None:
        super().__init__(cl, queue)
        self.staging = Staging(self._pinned)
        self.copies: list[Any] = []  # dropping a copy's event would wait for it

    def _pinned(self, size: int) -> Array:
        cl = self.cl
        self.whole = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size)
        host = cl.Buffer(self.queue.context, cl.mem_flags.ALLOC_HOST_PTR, size)
        access = cl.map_flags.READ | cl.map_flags.WRITE
        memory: Array = cl.enqueue_map_buffer(self.queue, host, access, 0, size, "u1")[0]
        return memory

    def upload(self, launch: Launch, before: list[Array]) -> list[Any]:
        self.held, starts = self.staging.hold(before)
        self.after = split(self.held, starts)
        self.copies.append(self.cl.enqueue_copy(self.queue, self.whole, self.held, is_blocking=False))
        places = zip(starts, launch.buffers, strict=False)
        return [self.whole.get_sub_region(start + FRONT, max(buffer.size, 1)) for start, buffer in places]

    def download(self) -> list[Array]:
        self.copies.append(self.cl.enqueue_copy(self.queue, self.held, self.whole, is_blocking=False))
        return self.after

    def finish(self) -> None:
        copies, self.copies = self.copies, []
        self.staging.clear()
        super().finish()  # a launch that was skipped halfway has kernels that no copy waits for
        if copies:  # this reports a command that failed
            self.cl.wait_for_events(copies)


class ExactMemory(Memory):
    """With no guards on the device, so that a simulator sees every access outside a tensor."""

    def upload(self, launch: Launch, before: list[Array]) -> list[Any]:
        self.after, flags = list(map(np.copy, before)), self.cl.mem_flags.COPY_HOST_PTR
        self.bodies = _bodies(launch, self.after)
        self.buffers = [self.cl.Buffer(self.queue.context, flags, hostbuf=body) for body in self.bodies]
        return self.buffers

    def download(self) -> list[Array]:
        for body, buffer in zip(self.bodies, self.buffers, strict=True):
            self.cl.enqueue_copy(self.queue, body, buffer)
        return self.after


def _bodies(launch: Launch, memories: list[Array]) -> list[Array]:
    return [
        memory[FRONT : FRONT + max(buffer.size, 1)] for buffer, memory in zip(launch.buffers, memories, strict=True)
    ]
