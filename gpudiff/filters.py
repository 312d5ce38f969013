"""What `--device`, `-k` and `--effort` select."""

from collections.abc import Collection, Sequence
from typing import Literal, get_args

Effort = Literal["quick", "normal", "deep"]
EFFORTS: tuple[str, ...] = get_args(Effort)


def select_devices(patterns: Sequence[str], ids: Collection[str]) -> list[str]:
    """Each pattern is an exact id, or else part of one. No pattern selects all."""
    wanted = [pattern.lower() for pattern in patterns]
    return [id_ for id_ in ids if not wanted or any(p == id_ if p in ids else p in id_ for p in wanted)]


def selects_kernel(keyword: str | None, case: str, kernel: str) -> bool:
    return keyword is None or keyword.lower() in f"{case}/{kernel}".lower()
