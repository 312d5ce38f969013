"""The launcher takes programs and launches in their usual plain form."""

from collections.abc import Iterator
from typing import Any

from gpudiff.backends import plain
from gpudiff.backends.cuda import nvrtc
from gpudiff.backends.launching import Buffers, Json
from gpudiff.backends.plain import program
from gpudiff.plan.launch import LargeLaunch, Launch, Program

__all__ = ["compile_cubin", "program", "requests"]


def requests(launch: Launch, device: str, buffers: Buffers) -> Iterator[Json]:
    more = {"growth": launch.growth} if isinstance(launch, LargeLaunch) else {}
    return (request | more for request in plain.requests(launch, device, buffers))


def compile_cubin(source: Program, arch: str) -> Any:
    """Compile with no GPU, as `validate --cuda` does."""
    return nvrtc.build(program(source), arch)
