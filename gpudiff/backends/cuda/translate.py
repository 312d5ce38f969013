"""The launcher takes programs and launches in their usual plain form."""

from typing import Any

from gpudiff.backends.cuda import nvrtc
from gpudiff.backends.plain import program, requests
from gpudiff.plan.launch import Program

__all__ = ["compile_cubin", "program", "requests"]


def compile_cubin(source: Program, arch: str) -> Any:
    """Compile with no GPU, as `validate --cuda` does."""
    return nvrtc.build(program(source), arch)
