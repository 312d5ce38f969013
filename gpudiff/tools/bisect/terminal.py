"""What `gpudiff bisect` prints."""

from collections.abc import Iterator

from gpudiff.text import count
from gpudiff.tools.bisect.run import Behaviour, Bisection, Search

_MAX_CAUSE = 300  # characters


def step(found: Bisection, position: int) -> Iterator[str]:
    """Say what one release did, as soon as it is known."""
    start = str(found.releases[position]).ljust(max(len(str(version)) for version in found.releases))
    if position in found.passed_over:
        yield f"{start}  passed over: {found.passed_over[position][:_MAX_CAUSE]}"
    for search in found.cells.get(position, ()):
        verdict = found.verdicts(search)[position]
        yield f"{start}  {search} {'is passed over: ' if verdict.failing is None else ''}{_said(verdict)}"


def conclusion(found: Bisection, search: Search, package: str) -> Iterator[str]:
    verdicts, releases = found.verdicts(search), found.releases
    known = found.checked(search)
    for before, after in found.changes(search):
        old, new = verdicts[before], verdicts[after]
        what = "is fixed in" if not new.failing else "changes in" if old.failing else "breaks in"
        yield f"{search} {what} {package} {releases[after]}"
        yield f"  before        {releases[before]} {_said(old)}"
        yield f"  after         {releases[after]} {_said(new)}"
        if between := [str(version) for version in releases[before + 1 : after]]:
            yield f"  or sooner     in {', '.join(between)}, which could not be checked"
    if len(known) < 2:
        yield f"{search}: there is nothing to compare, as {'only one' if known else 'no'} release could be checked"
    elif not found.changes(search):
        span = f"{releases[known[0]]} and {releases[known[-1]]}"
        yield f"{search}: no change between {span}; it {_said(verdicts[known[-1]])}"
        if untried := len(releases) - len(verdicts):
            yield f"  --all also tries the {count(untried, 'release')} between them, for a change that was undone"
    if unchecked := [str(releases[position]) for position in sorted(verdicts) if position not in known]:
        yield f"  passed over   {', '.join(unchecked)}"


def _said(verdict: Behaviour) -> str:
    return " ".join(verdict.text.split())[:_MAX_CAUSE]
