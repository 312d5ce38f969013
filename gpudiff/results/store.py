"""results.json on disk, and the folder that holds it and the reports."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import msgspec

from gpudiff.errors import Place, UserError
from gpudiff.files import make_folder, write_atomically
from gpudiff.results.model import FORMAT, Results

Contents = TypeVar("Contents")

# `run` keeps an empty file of this name beside results.json until it has replaced the results of the run before.
UNFINISHED = "unfinished"
# The subfolder in which `run --only` and `run --failed` write, so as not to replace a whole run.
REPLAY = "replay"
REPORTS = ("report.html", "junit.xml")

# What the first lines of each file hold, in every release. Only a file that matches is overwritten.
_SIGNATURES = {
    "results.json": rb'\{\s*"format":\s*\d+,\s*"seed":',
    "report.html": rb"<title>gpudiff report</title>",
    "junit.xml": rb'<testsuites name="gpudiff"',
    UNFINISHED: rb"\A\Z",
}


def prepare_folder(folder: Path, names: Iterable[str] = _SIGNATURES) -> None:
    """Make the output folder. Refuse one that cannot be written, or in which one of `names` is somebody else's file."""
    make_folder(folder)
    try:
        tempfile.TemporaryFile(dir=folder).close()
        for path in (folder / name for name in names):
            if path.exists() and not _is_ours(path):
                raise UserError("gpudiff did not write this file; move it, or choose another --out", Place(str(path)))
    except OSError as error:
        raise UserError(f"cannot write to the folder {folder}: {error.strerror}") from None


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(1024)
    return not head or re.search(_SIGNATURES[path.name], head) is not None


def save(results: Results, path: Path) -> None:
    write_atomically(path, msgspec.json.encode(results) + b"\n")


def load(path: Path) -> Results:
    return load_versioned(path, Results, "results file", key="format", version=FORMAT)


def load_versioned(path: Path, type_: type[Contents], noun: str, key: str, version: int) -> Contents:
    """Read a JSON file of ours. Its version, under `key`, is checked first, to tell another format from damage."""
    place = Place(str(path))
    text = ""
    try:
        text = path.read_text(encoding="utf-8-sig")
        header = msgspec.json.decode(text, type=msgspec.defstruct("Header", [(key, int)]))
        if (found := getattr(header, key)) != version:
            raise UserError(f"this {noun} is in format {found}; this gpudiff reads format {version}", place)
        return msgspec.json.decode(text, type=type_)
    except OSError as error:
        raise UserError(f"cannot read the {noun}: {error.strerror}", place) from None
    except UnicodeDecodeError:
        raise UserError(f"not a gpudiff {noun}: it is not UTF-8 text", place) from None
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        why = "it holds a merge conflict" if "\n<<<<<<< " in f"\n{text}" else error
        if at := re.search(r"\(byte (\d+)\)$", str(error)):
            place = place._replace(line=text.encode().count(b"\n", 0, int(at[1])) + 1)
        raise UserError(f"not a gpudiff {noun}: {why}", place) from None
