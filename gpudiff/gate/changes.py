"""What the gate found, as plain data for the reporters."""

from typing import Literal

from msgspec import Struct

from gpudiff.errors import Exit
from gpudiff.results.model import Check
from gpudiff.text import count

Kind = Literal[
    "incomplete",
    "other effort",
    "new failure",
    "spread",
    "worse",
    "drift",
    "not caught",
    "coverage lost",
    "gone",
    "known failure",
    "unsure",
    "now expected",
    "fixed",
    "new checks",
    "new driver",
    "left out",
]
HARMLESS: tuple[Kind, ...] = (
    "known failure",
    "unsure",
    "now expected",
    "fixed",
    "new checks",
    "new driver",
    "left out",
)


class Change(Struct):
    kind: Kind
    message: str
    kernel: str = ""  # "case/kernel"; empty for a whole device or run
    device: str = ""
    check: Check | None = None  # one to replay

    @property
    def blocks(self) -> bool:
        return self.kind not in HARMLESS

    @property
    def subject(self) -> str:
        return " on ".join(filter(None, (self.kernel, self.device)))

    def __str__(self) -> str:
        return f"{self.subject}: {self.message}" if self.subject else self.message


class Comparison(Struct):
    changes: list[Change]  # the gravest first
    exit_code: Exit

    @property
    def blocking(self) -> list[Change]:
        return [change for change in self.changes if change.blocks]

    @property
    def headline(self) -> str:
        if self.exit_code == Exit.NOTHING_CHECKED:
            return "The gate fails: nothing was checked"
        if self.blocking:
            return f"The gate fails: {count(len(self.blocking), 'finding')}"
        known = sum(change.kind == "known failure" for change in self.changes)
        return "The gate passes" + (f", with {count(known, 'known failure')}" if known else "")
