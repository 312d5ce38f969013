"""Reading the user's files and writing ours."""

import os
from pathlib import Path

from gpudiff.errors import Place, UserError

MAX_TEXT_BYTES = 4 << 20


def read_text(path: Path, named_at: Place | None = None) -> str:
    """A case or kernel file. `named_at` is the line that asked for it."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MiB", named_at)
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError("this is not UTF-8 text; save the file as UTF-8", Place(str(path), line)) from None
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {path}: {getattr(error, 'strerror', error)}", named_at) from None


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old file or the new one, even after a kill or a full disk."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
