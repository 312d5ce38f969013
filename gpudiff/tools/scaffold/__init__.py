"""Writing a first case for a kernel, from its own source."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from gpudiff.case.document import TODO
from gpudiff.case.named_op import built_in_op
from gpudiff.errors import UserError
from gpudiff.tools.scaffold.draft import Draft
from gpudiff.tools.scaffold.naming import op_named
from gpudiff.tools.scaffold.reading import Reading


class NewCase(NamedTuple):
    text: str
    doubt: str  # why its shapes and launch could not be read, if they could not


def new_case(kernel: Path, op: str | None, entry: str | None, defines: Mapping[str, str]) -> NewCase:
    """Draft a case that is to lie beside the kernel."""
    try:
        reading = Reading(kernel, entry, defines)
    except UserError as error:
        message = error.message.replace("with `entry`", "with --entry").replace("`entry: ", "`--entry ")
        raise UserError(message.replace("under `defines`", "with -D"), error.place) from None
    op = op or op_named([reading.signature.entry, kernel.stem])
    named = built_in_op(op) if op else None
    reading.follow(named)

    def drafted(reading: Reading) -> NewCase:
        draft = Draft(reading, named)
        return NewCase("\n".join(draft.lines(kernel.name, entry, defines)) + "\n", draft.doubt)

    first = drafted(reading)
    if TODO in first.text and (again := reading.in_lanes(named)) and not (second := drafted(again)).doubt:
        return min(first, second, key=lambda case: case.text.count(TODO))
    return first
