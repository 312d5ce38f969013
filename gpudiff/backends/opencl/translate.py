"""The launcher takes programs and launches in their usual plain form."""

from collections.abc import Iterator

from gpudiff.backends import plain
from gpudiff.backends.launching import Buffers, Json
from gpudiff.backends.plain import program
from gpudiff.plan.launch import LargeLaunch, Launch

__all__ = ["program", "requests"]


def requests(launch: Launch, device: str, buffers: Buffers) -> Iterator[Json]:
    more = {"sampled": launch.sampled} | ({"growth": launch.growth} if isinstance(launch, LargeLaunch) else {})
    return (request | more for request in plain.requests(launch, device, buffers))
