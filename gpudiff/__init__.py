"""Differential accuracy tests for GPU kernels."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpudiff.api import (
        NotJudgedWarning,
        Precision,
        Run,
        UserError,
        Verdict,
        assert_close,
        backward,
        check,
        run,
        verify,
    )

__version__ = "0.1.0"
__all__ = [
    "NotJudgedWarning",
    "Precision",
    "Run",
    "UserError",
    "Verdict",
    "assert_close",
    "backward",
    "check",
    "run",
    "verify",
]

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        """The API loads on first use, as numpy would slow every command's start."""
        if name not in __all__:
            raise AttributeError(f"module 'gpudiff' has no attribute {name!r}")
        from gpudiff import api

        return globals().setdefault(name, getattr(api, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
