"""The program that a worker runs: it opens one device, and answers requests with it."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from gpudiff.backends.base import Device, find
from gpudiff.backends.guarded_memory import Guarded
from gpudiff.backends.launching import Fault, Skip
from gpudiff.backends.tensors import Array
from gpudiff.parallel import in_pieces
from gpudiff.plan.launch import LARGE_BUFFER, Launch, Program
from gpudiff.workers.arena import Arena, Arenas
from gpudiff.workers.process import Send
from gpudiff.workers.protocol import Open, Opened, Outcome

Result = TypeVar("Result")

_COMPILE_SECONDS = 120.0
_MAX_MESSAGE = 4000
_compiled: dict[str, Any] = {}  # by a program's key; or the exception that compiling it raised


def main(requests: Iterator[Any], send: Send) -> None:
    if (device := _open(next(requests), send)) is None:
        return
    for request in requests:
        try:
            if callable(request):
                answer = _or_outcome(request, device)
                send(answer if isinstance(answer, Outcome) else [answer])
            else:
                for launches, seconds in request.groups:
                    send(_run(device, launches, request.arenas, seconds, send))
        except Fault as crash:
            send(Outcome("crash", str(crash)[:_MAX_MESSAGE]))


def _open(request: Open, send: Send) -> Device | None:
    openers: list[Callable[[], Device]] = []
    try:
        openers = find(request.backend)
        send(Opened(len(openers)))  # so that the others are known even if this one takes the process with it
        device = openers[request.position]() if openers else None
    except Exception as error:
        send(Opened(len(openers), problem=str(error).strip() or type(error).__name__))
        return None
    if device:
        send(Opened(len(openers), device.info))
    return device


def _run(device: Device, launches: list[Launch], arenas: Arenas, seconds: float, send: Send) -> list[Outcome]:
    """Starts each launch of a group, waits once, and collects them."""
    source, target = arenas
    source.writable = False

    def start(launch: Launch) -> Callable[[], Outcome]:
        programs = [_compile(device, dispatch.program, seconds, send) for dispatch in launch.dispatches]
        before = [source.bytes(buffer.start, buffer.length) for buffer in launch.buffers]
        began = time.monotonic()
        given = list(_in_place(launch, before, arenas)) if device.info.works_in_place else before
        after, remark = device.run(launch, programs, given)
        return lambda: Outcome("ran", "", _give_back(launch, before, after, target), remark, time.monotonic() - began)

    started = [_or_outcome(start, launch) for launch in launches]
    if failure := _or_outcome(device.finish):
        return [each if isinstance(each, Outcome) else failure for each in started]
    return [each if isinstance(each, Outcome) else _or_outcome(each) for each in started]


def _compile(device: Device, program: Program, seconds: float, send: Send) -> Any:
    if program.key not in _compiled:
        send(_COMPILE_SECONDS)
        try:
            _compiled[program.key] = device.compile(program)
        except (Fault, Skip) as error:
            _compiled[program.key] = error
        send(float(seconds))
    if isinstance(result := _compiled[program.key], Exception):
        raise result.with_traceback(None)
    if program.unreadable:
        raise program.unreadable
    return result


def _in_place(launch: Launch, before: list[Array], arenas: Arenas) -> Iterator[Array]:
    """Yields each buffer for the kernel. A large input is not copied, and a large output lies where it is returned."""
    source, target = arenas
    for buffer, start, memory in zip(launch.buffers, launch.returns, before, strict=True):
        if buffer.length < LARGE_BUFFER:
            yield memory
        elif buffer.written:
            _copy(memory, output := target.guarded(start, buffer.length))
            yield output
        else:
            yield source.guarded(buffer.start, buffer.length)


def _give_back(launch: Launch, before: list[Array], after: Iterable[Array], target: Arena) -> tuple[bool, ...]:
    """Copies buffers to the second arena, and says which. One that holds only inputs and is unchanged stays behind."""
    returned = []
    for buffer, start, old, new in zip(launch.buffers, launch.returns, before, after, strict=True):
        needed = buffer.written or (new is not old and _differ(old.view(np.uint64), new.view(np.uint64)))
        if needed and not (buffer.written and isinstance(new, Guarded)):
            _copy(new, target.bytes(start, buffer.length))
        returned.append(needed)
    return tuple(returned)


def _differ(old: Array, new: Array) -> bool:
    return any(in_pieces(lambda piece: (old[piece] != new[piece]).any(), len(old)))


def _copy(source: Array, target: Array) -> None:
    in_pieces(lambda piece: np.copyto(target[piece], source[piece]), len(source))


def _or_outcome(step: Callable[..., Result], *arguments: Any) -> Result | Outcome:
    """Returns the step's result, or the outcome that stands for its exception. Only a crash ends the group."""
    try:
        return step(*arguments)
    except Skip as skip:
        return Outcome("skip", str(skip)[:_MAX_MESSAGE])
    except Fault as fault:
        if fault.is_fatal:
            raise
        return Outcome(fault.reason, str(fault)[:_MAX_MESSAGE])
