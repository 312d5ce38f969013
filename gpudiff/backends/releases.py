"""Other releases of the runtimes, each in a folder of its own in the user's cache.

A folder holds that one package, and takes numpy and the rest from gpudiff's environment. So two releases differ in
nothing else. pip finds and installs them, with the user's own settings for the index.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

import filelock
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from gpudiff.backends import NAMES, backend
from gpudiff.backends.description import Package, Release
from gpudiff.backends.launching import cache_folder
from gpudiff.errors import UserError, suggest
from gpudiff.text import printable

PACKAGES = {package.name: package for name in NAMES for package in backend(name).packages}
_PARTIAL = "partial-"
_MAX_CAUSE = 1500  # characters


def package_named(name: str) -> Package:
    if (package := PACKAGES.get(canonicalize_name(name))) is None:
        raise UserError(f"'{name}' is not a runtime's package{suggest(name, PACKAGES)}")
    return package


def install_all(texts: Iterable[str]) -> list[Release]:
    """Return the release that each requirement names, once each. All are read before any is installed."""
    requirements = [_requirement(text) for text in texts]
    return list(dict.fromkeys(map(_install, requirements)))


def versions(package: Package) -> list[Version]:
    """List the releases that the user's index has for this Python and platform, oldest first."""
    said = _pip(f"cannot list the releases of {package.name}", "index", "versions", "--pre", package.name)
    listed = said.partition("Available versions:")[2].partition("\n")[0]
    return sorted(map(Version, listed.replace(",", " ").split()))


def _requirement(text: str) -> Requirement:
    example = "write a package and a version, such as onnxruntime==1.25.0"
    try:
        requirement = Requirement(text.strip())
    except InvalidRequirement:
        raise UserError(f"--with '{text}' is not a requirement; {example}") from None
    if requirement.url or requirement.marker or requirement.extras:  # a release is known by its version alone
        raise UserError(f"--with '{text}' has a URL, a marker or extras; {example}")
    requirement.name = package_named(requirement.name).name
    return requirement


def _install(requirement: Requirement) -> Release:
    package = PACKAGES[requirement.name]
    root = cache_folder() / "releases" / f"{sys.implementation.cache_tag}-{sysconfig.get_platform()}" / package.name
    try:
        if release := _cached(package, requirement, root):
            return release
        root.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(root / "lock"):
            return _cached(package, requirement, root) or _download(package, requirement, root)
    except OSError as error:
        raise UserError(f"cannot install {requirement} in {root}: {error.strerror}") from None


def _cached(package: Package, requirement: Requirement, root: Path) -> Release | None:
    """Finds an exact version in the cache. A range means the newest in it, which only the index can say."""
    if not re.fullmatch(r"==[^*,=]+", str(requirement.specifier)):
        return None
    wanted = Version(str(requirement.specifier).removeprefix("=="))
    found = (Release(package, folder.name, folder) for folder in sorted(root.glob("[0-9]*")))
    return next((each for each in found if _version_in(each.folder, package) == wanted), None)


def _version_in(folder: Path, package: Package) -> Version | None:
    """Returns the folder's version, or None if it lacks the module, as the installed one would then be imported."""
    found = next(iter(metadata.distributions(name=package.name, path=[str(folder)])), None)
    return Version(found.version) if found and (folder / package.module / "__init__.py").is_file() else None


def _download(package: Package, requirement: Requirement, root: Path) -> Release:
    """Installs a release beside its folder and then renames it, so that no run uses an interrupted install."""
    for leftover in root.glob(f"{_PARTIAL}*"):
        shutil.rmtree(leftover, ignore_errors=True)
    if sys.stderr.isatty():
        print(printable(f"Installing {requirement}"), file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=root, ignore_cleanup_errors=True) as scratch:
        target, failure = Path(scratch, "release"), f"cannot install {requirement}"
        _pip(failure, "install", "--no-deps", "--no-compile", "--no-user", f"--target={target}", str(requirement))
        if (version := _version_in(target, package)) is None:
            raise UserError(f"{failure}: it has no module {package.module}")
        folder = root / str(version)
        if _version_in(folder, package) is None:
            shutil.rmtree(folder, ignore_errors=True)
            target.rename(folder)
    return Release(package, folder.name, folder)


def _pip(failure: str, *arguments: str) -> str:
    """Return pip's output. It takes only wheels, so it builds nothing."""
    command = [sys.executable, "-P", "-m", "pip", *arguments, "--only-binary=:all:"]
    command += ["--no-input", "--no-color", "--disable-pip-version-check"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        lines = done.stderr.strip().splitlines()
        unreachable = [line for line in lines if "Retrying" in line or "Could not fetch" in line][-1:]
        errors = [line for line in lines if line.startswith("ERROR: ")] or lines[-1:]
        cause = "\n".join(re.sub(r"^[A-Z]+: ", "", line) for line in unreachable + errors)
        raise UserError(f"{failure}: {cause[-_MAX_CAUSE:]}")
    return done.stdout
