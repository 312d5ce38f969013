"""The process that holds one device."""

import traceback
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpudiff.arena import Arena
from gpudiff.backends import backend
from gpudiff.backends.base import Device, Fault, Skip
from gpudiff.dtypes import Array
from gpudiff.errors import UserError
from gpudiff.plan.launch import Launch, Program
from gpudiff.process import Channel, die_after

OPEN_SECONDS = COMPILE_SECONDS = 120
_MAX_MESSAGE = 4000
_SMALL_BYTES = 1 << 21


class Outcome(NamedTuple):
    status: str  # "ran", "skip", or the reason for a failure
    message: str = ""
    returned: tuple[bool, ...] = ()  # for each buffer; one that only held inputs and is unchanged stays behind
    remark: str | None = None


def main(channel: Channel) -> None:
    name, index = channel.receive()
    die_after(OPEN_SECONDS)
    try:
        openers = backend(name).find()
    except Exception as error:
        channel.send(0)
        channel.send(str(error))
        return
    channel.send(len(openers))
    try:
        device = openers[index]() if openers else None
    except Exception as error:
        channel.send(str(error).strip() or type(error).__name__)
        return
    channel.send(device.info if device else "")
    if device:
        _serve(channel, device)


def _serve(channel: Channel, device: Device) -> None:
    arena = cache(Arena)
    compiled: dict[str, Any] = {}

    def build(program: Program) -> Any:
        if program.key not in compiled:
            die_after(COMPILE_SECONDS)
            try:
                compiled[program.key] = device.compile(program)
            except (Fault, Skip) as error:
                compiled[program.key] = error
        if isinstance(result := compiled[program.key], Exception):
            raise result.with_traceback(None)
        if program.unreadable:
            raise program.unreadable
        return result

    def start(launch: Launch, seconds: float, source: Arena, target: Arena) -> Callable[[], Outcome]:
        programs = [build(dispatch.program) for dispatch in launch.dispatches]
        before = [source.bytes(buffer.start, buffer.length) for buffer in launch.buffers]
        device.arena, device.remark = source.descriptor, None
        die_after(seconds)
        fetch = device.start(launch, programs, before)
        return lambda: Outcome("ran", "", _give_back(launch, before, fetch(), target), device.remark)

    while True:
        die_after(0)
        (source, target), launches, lookahead = channel.receive()
        under_way: deque[Any] = deque()
        for i, (launch, seconds) in enumerate(launches, 1):
            under_way.append(_caught(device, start, launch, seconds, arena(source, False), arena(target)))
            small = sum([buffer.length for buffer in launch.buffers]) < _SMALL_BYTES
            while len(under_way) > (lookahead if small and i < len(launches) else 0):
                first = under_way.popleft()
                channel.send(_caught(device, first) if callable(first) else first)


def _caught(device: Device, step: Callable[..., Any], *arguments: Any) -> Any:
    """The step's result, or the message that stands for its exception."""
    try:
        return step(*arguments)
    except Skip as skip:
        return Outcome("skip", str(skip)[:_MAX_MESSAGE])
    except Fault as fault:
        return Outcome(fault.reason, str(fault)[:_MAX_MESSAGE])
    except UserError as error:
        return error
    except Exception:
        return RuntimeError(f"in the worker for {device.info.id}:\n{traceback.format_exc()}")


def _give_back(launch: Launch, before: list[Array], after: Sequence[Array], target: Arena) -> tuple[bool, ...]:
    returned = []
    for buffer, place, old, new in zip(launch.buffers, launch.returned(), before, after, strict=True):
        returned.append(buffer.written or not _same(old, new))
        if returned[-1]:
            target.bytes(*place)[:] = new
    return tuple(returned)


def _same(old: Array, new: Array) -> bool:
    return old is new or bool((old.view(np.uint64) == new.view(np.uint64)).all())
