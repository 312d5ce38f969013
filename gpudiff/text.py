"""Small helpers for messages."""

import re
from collections.abc import Sequence

# Control characters drive a terminal, and a lone surrogate cannot be encoded.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# GitHub's runner obeys a line that starts with ::name::, and ##[name] anywhere (ActionCommand.cs).
# Azure Pipelines and TeamCity have the like. The last character of a match is spelt out.
_CI_COMMAND = re.compile(r"(?m)^[^\w\n:]*:(?=:)|##(?=(?:vso|teamcity)?\[)")


def printable(text: str) -> str:
    """Spell out whatever in a user's text could drive a terminal, or give a command to a CI runner."""
    text = _CONTROL.sub(lambda match: _spelt_out(match[0]), text)
    return _CI_COMMAND.sub(lambda match: match[0][:-1] + _spelt_out(match[0][-1]), text)


def printable_line(text: str) -> str:
    """As `printable`, for a text that must stay on one line."""
    return printable(text.replace("\n", _spelt_out("\n")))


def _spelt_out(character: str) -> str:
    return f"\\x{ord(character):02x}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """The size of a share, to two digits."""
    return f"{float(f'{100 * abs(share):.2g}'):g}%"


def some(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
