"""results.json on disk."""

from pathlib import Path

import msgspec

from gpudiff.errors import Place, UserError
from gpudiff.files import write_atomically
from gpudiff.results.model import FORMAT, Results


class _Version(msgspec.Struct):
    format: int


def save(results: Results, path: Path) -> None:
    write_atomically(path, msgspec.json.encode(results) + b"\n")


def load(path: Path) -> Results:
    place = Place(str(path))
    try:
        text = path.read_text(encoding="utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Version).format) != FORMAT:
            raise UserError(
                f"these results are in format {version}; this gpudiff reads format {FORMAT}", place
            )
        return msgspec.json.decode(text, type=Results)
    except OSError as error:
        raise UserError(f"cannot read results: {error.strerror}", place) from None
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise UserError(f"not a gpudiff results file: {error}", place) from None
