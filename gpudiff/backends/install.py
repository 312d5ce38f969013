"""Software drivers in the user's cache. Each has its own prefix, as they need different LLVMs."""

import os
import shutil
from pathlib import Path

import platformdirs

from gpudiff.errors import UserError

PACKAGES = {
    "lavapipe": ("mesa-lavapipe ==26.2.3", "libvulkan-loader ==1.4.357.0"),
    "pocl": ("pocl-cpu ==7.1",),
    "ggml": ("llama.cpp ==9222 cpu_*",),
}
DEFAULT = ("lavapipe", "pocl")
COMMAND = "gpudiff drivers install"


def cache() -> Path:
    return Path(os.environ.get("GPUDIFF_CACHE") or platformdirs.user_cache_dir("gpudiff")).absolute()


def _stamp(name: str) -> Path:
    """Written last, so that a prefix without it is unfinished."""
    return cache() / "drivers" / name / "installed"


def installed(name: str) -> Path | None:
    stamp = _stamp(name)
    return stamp.parent if stamp.is_file() and stamp.read_text() == repr(PACKAGES[name]) else None


def install(name: str) -> Path:
    import asyncio

    import filelock

    prefix = _stamp(name).parent
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        # Packages record their prefix, so it cannot be built elsewhere and renamed.
        with filelock.FileLock(prefix.parent / "lock"):
            if not installed(name):
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_fetch(name, prefix))
                _stamp(name).write_text(repr(PACKAGES[name]))
    except Exception as error:  # rattler's errors have no common base
        raise UserError(f"cannot install {name} from conda-forge: {error}") from None
    return prefix


async def _fetch(name: str, prefix: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], PACKAGES[name], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
