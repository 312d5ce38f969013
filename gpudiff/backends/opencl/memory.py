"""Three ways to get a launch's buffers to an OpenCL device and back."""

import contextlib
from typing import Any

from gpudiff.backends.guarded_memory import Guarded, guarded_memory
from gpudiff.backends.launching import GROUP_BUFFERS, Buffers, Json
from gpudiff.backends.staging import Staging
from gpudiff.backends.tensors import Array


class ExactMemory:
    """The device gets no guards, so that a simulator sees every access outside a tensor."""

    queues = False  # whether several launches can wait for one `finish`

    def __init__(self, cl: Any, queue: Any) -> None:
        self.cl, self.queue = cl, queue

    def upload(self, buffers: Buffers, request: Json) -> dict[str, Any]:
        """Return the OpenCL buffers to bind, which start after the front guards."""
        self.after = {name: memory.copy() for name, memory in buffers.items()}
        return self._bind(request, self.cl.mem_flags.COPY_HOST_PTR)

    def _bind(self, request: Json, flags: int) -> dict[str, Any]:
        front, sizes = request["front"], request["sizes"]
        self.bodies = {name: memory[front : front + max(sizes[name], 1)] for name, memory in self.after.items()}
        self.bound = {name: self.cl.Buffer(self.queue.context, flags, hostbuf=x) for name, x in self.bodies.items()}
        return self.bound

    def download(self) -> Buffers:
        """Return the buffers with their guards. They are valid after `finish`."""
        for name, body in self.bodies.items():
            self.cl.enqueue_copy(self.queue, body, self.bound[name])
        return self.after

    def finish(self) -> None:
        self.queue.finish()


class HostMemory(ExactMemory):
    """A CPU driver works directly in guarded memory of ours."""

    def __init__(self, cl: Any, queue: Any) -> None:
        super().__init__(cl, queue)
        self.pool, self.used = {0: guarded_memory(1)}, 0
        with contextlib.suppress(OSError):  # `ulimit -v` may leave too few addresses for a whole group
            self.pool |= {slot: guarded_memory(1) for slot in range(1, GROUP_BUFFERS)}
            self.queues = True

    def upload(self, buffers: Buffers, request: Json) -> dict[str, Any]:
        self.after = {name: x if isinstance(x, Guarded) else self._copy(x) for name, x in buffers.items()}
        return self._bind(request, self.cl.mem_flags.USE_HOST_PTR)

    def _copy(self, memory: Array) -> Array:
        slot, self.used = self.used, self.used + 1
        if len(self.pool.get(slot, ())) < len(memory):
            self.pool[slot] = guarded_memory(len(memory))
        copy = self.pool[slot][-len(memory) :]  # so that it ends where the unmapped addresses begin
        copy[:] = memory
        return copy

    def download(self) -> Buffers:
        return self.after

    def finish(self) -> None:
        self.used = 0
        self.queue.finish()


class DeviceMemory(ExactMemory):
    """All the buffers are parts of one, so a launch takes one copy each way, through pinned memory."""

    queues = True

    def __init__(self, cl: Any, queue: Any) -> None:
        super().__init__(cl, queue)
        # clCreateSubBuffer refuses an origin that is not a multiple of this, which the device gives in bits.
        self.staging = Staging(self._allocate, queue.device.mem_base_addr_align // 8)
        self.copies: list[Any] = []  # dropping a copy's event would wait for it

    def _allocate(self, size: int) -> Array:
        cl = self.cl
        self.whole = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size)
        host = cl.Buffer(self.queue.context, cl.mem_flags.ALLOC_HOST_PTR, size)
        access = cl.map_flags.READ | cl.map_flags.WRITE
        memory: Array = cl.enqueue_map_buffer(self.queue, host, access, 0, size, "u1")[0]
        return memory

    def upload(self, buffers: Buffers, request: Json) -> dict[str, Any]:
        self.held, origins, self.after = self.staging.hold(buffers, request["front"])
        self.copies.append(self.cl.enqueue_copy(self.queue, self.whole, self.held, is_blocking=False))
        return {name: self.whole.get_sub_region(origins[name], max(request["sizes"][name], 1)) for name in buffers}

    def download(self) -> Buffers:
        self.copies.append(self.cl.enqueue_copy(self.queue, self.held, self.whole, is_blocking=False))
        return self.after

    def finish(self) -> None:
        copies, self.copies = self.copies, []
        self.staging.clear()
        self.queue.finish()  # a launch that was skipped halfway has kernels that no copy waits for
        if copies:  # this reports a command that failed
            self.cl.wait_for_events(copies)
