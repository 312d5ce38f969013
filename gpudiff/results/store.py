"""results.json on disk."""

from pathlib import Path
from typing import TypeVar

import msgspec

from gpudiff.errors import Place, UserError
from gpudiff.files import write_atomically
from gpudiff.results.model import FORMAT, Results

Contents = TypeVar("Contents")


def save(results: Results, path: Path) -> None:
    write_atomically(path, msgspec.json.encode(results) + b"\n")


def load(path: Path) -> Results:
    return load_versioned(path, Results, "results file", key="format", version=FORMAT)


def load_versioned(path: Path, type_: type[Contents], noun: str, key: str, version: int) -> Contents:
    """The version, under `key`, is read first: another format is to be named as that, not as damage."""
    place = Place(str(path))
    try:
        text = path.read_text(encoding="utf-8-sig")
        header = msgspec.json.decode(text, type=msgspec.defstruct("Header", [(key, int)]))
        if (found := getattr(header, key)) != version:
            raise UserError(f"this {noun} is in format {found}; this gpudiff reads format {version}", place)
        return msgspec.json.decode(text, type=type_)
    except OSError as error:
        raise UserError(f"cannot read the {noun}: {error.strerror}", place) from None
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise UserError(f"not a gpudiff {noun}: {error}", place) from None
