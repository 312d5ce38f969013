"""The process that holds one device."""

import traceback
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

    while True:
        die_after(0)
        (source, target), launches = channel.receive()
        for launch, seconds in launches:
            try:
                programs = [build(dispatch.program) for dispatch in launch.dispatches]
                die_after(seconds)
                channel.send(_run(device, launch, programs, arena(source, False), arena(target)))
            except Skip as skip:
                channel.send(Outcome("skip", str(skip)[:_MAX_MESSAGE]))
            except Fault as fault:
                channel.send(Outcome(fault.reason, str(fault)[:_MAX_MESSAGE]))
            except UserError as error:
                channel.send(error)
            except Exception:
                channel.send(RuntimeError(f"in the worker for {device.info.id}:\n{traceback.format_exc()}"))


def _run(device: Device, launch: Launch, programs: list[Any], source: Arena, target: Arena) -> Outcome:
    before = [source.bytes(buffer.start, buffer.length) for buffer in launch.buffers]
    returned, start = [], launch.returns
    device.arena, device.remark = source.descriptor, None
    for buffer, old, new in zip(launch.buffers, before, device.run(launch, programs, before), strict=True):
        returned.append(buffer.written or not _same(old, new))
        if returned[-1]:
            target.bytes(start, buffer.length)[:] = new
        start += buffer.length
    return Outcome("ran", returned=tuple(returned), remark=device.remark)


def _same(old: Array, new: Array) -> bool:
    return old is new or bool((old.view(np.uint64) == new.view(np.uint64)).all())
