"""Finding case files."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gpudiff.case.document import MAX_BYTES, read_document
from gpudiff.errors import UserError

SUFFIXES = (".yaml", ".yml")
MAX_FOLDERS = 5000  # in a search of the working folder
BUNDLED_NOTE = "Found no case in this folder, so these are gpudiff's bundled cases."

# Any one of these keys marks a case, so that a misspelling in another is an error and not a silence.
_CASE_KEYS = ("op", "kernels", "runtimes")
_CASE_KEY = rf"""["']?(?:{"|".join(_CASE_KEYS)})["']?\s*:"""
_MODEL_KEY = r"""["']?model["']?\s*:.*\.onnx"""  # many other files have the key alone
# These files mark a folder that a tool made: a virtual environment, a conda environment or a cache.
_TOOL_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_TOOL_FOLDERS = ("node_modules", "site-packages")


class _TooManyFolders(UserError):
    """The working folder is too large to search."""


def default_paths() -> list[Path]:
    """Choose the cases for a command with no path: ./cases, else this folder's own, else the bundled ones."""
    if _has_cases_folder():
        return [Path("cases")]
    if not uses_bundled([]):
        return [Path()]
    package = Path(__file__).parent.parent
    installed, checkout = package / "cases", package.parent / "cases"
    return [installed if installed.is_dir() else checkout]


def uses_bundled(paths: Sequence[Path]) -> bool:
    """Whether a command that is given these paths falls back on the bundled cases."""
    if paths or _has_cases_folder():
        return False
    try:
        return not any(_search(Path()))
    except _TooManyFolders:
        return True
    except OSError:  # it may be a case, and `find_cases` reports it
        return False


def _has_cases_folder() -> bool:
    """Whether ./cases exists. A broken link counts, so that it is reported."""
    return Path("cases").is_dir() or Path("cases").is_symlink()


def find_cases(paths: Iterable[Path]) -> list[Path]:
    """List the case files in these files and folders.

    A link to a file is a case of its own, since its name and the kernels beside it may differ from its target's.
    """
    found: dict[tuple[str, str], Path] = {}
    for path in paths:
        try:
            files = sorted(_search(path)) if path.is_dir() else [path]
        except OSError as error:
            raise UserError(f"cannot read {error.filename}: {error.strerror}") from None
        if not files:
            raise UserError(f"there is no .yaml or .yml file with a case in {path}")
        for file in files:
            found.setdefault((os.path.realpath(file.parent), os.path.normcase(file.name)), file)
    return list(found.values())


def holds_case(path: Path) -> bool:
    """Tell a case, even a faulty one, from a project's other YAML files."""
    with path.open("rb") as file:
        text = file.read(MAX_BYTES).decode("ascii", "ignore").replace("\0", "")  # whatever its encoding
    if re.search(f"(?m)^(?:{_CASE_KEY}|{_MODEL_KEY})", text):
        return True
    try:  # it may be indented, or in braces
        document = read_document(path).value if re.search(_CASE_KEY, text) else None
    except UserError:
        return False
    return isinstance(document, dict) and any(key in document for key in _CASE_KEYS)


def _search(root: Path) -> Iterator[Path]:
    """Yield the YAML files under a folder, nearest first.

    The working folder may be a whole project, so there only the files that hold a case count.
    """
    is_project = root.samefile(".")
    waiting, seen = deque([root]), {root.resolve()}
    while waiting:
        if is_project and len(seen) - len(waiting) >= MAX_FOLDERS:
            raise _TooManyFolders(f"there are over {MAX_FOLDERS:,} folders here; name those that hold your cases")
        folder = waiting.popleft()
        for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
            if path.is_dir():
                real = path.resolve()
                loops = folder.resolve().is_relative_to(real)
                if real not in seen and not loops and _is_searched(path, is_project):
                    seen.add(real)
                    waiting.append(path)
            elif path.suffix.lower() in SUFFIXES:
                if not is_project or holds_case(path):
                    yield path
            elif not is_project and not path.suffix and not path.exists():
                raise UserError(f"{path} is a link to nothing, so any cases in it cannot be checked")


def _is_searched(folder: Path, is_project: bool) -> bool:
    if is_project and (folder.name in _TOOL_FOLDERS or not os.access(folder, os.R_OK | os.X_OK)):
        return False
    markers = ("SUITE", *_TOOL_MARKERS) if is_project else ("SUITE",)
    return not any((folder / name).exists() for name in markers)
