"""The folder that a run writes. No run may lose the results of a fuller one, or leave old ones looking current."""

from pathlib import Path
from typing import TYPE_CHECKING

from gpudiff.errors import UserError
from gpudiff.results.model import Results
from gpudiff.results.store import REPLAY, UNFINISHED, load, prepare_folder, save

if TYPE_CHECKING:
    from gpudiff.gate import GateResult


def begin(out: Path, replay: bool, failed: bool = False) -> Path:
    """Check the folder before the work, and mark its results as outdated. Returns where this run's are to go."""
    prepare_folder(out)
    if failed or (replay and _holds_more_than_a_replay(out)):
        prepare_folder(out := out / REPLAY)
    outdate(out)
    return out


def outdate(out: Path) -> None:
    """The gate refuses the results in this folder until a run has replaced them."""
    if (out / "results.json").exists():
        prepare_folder(out)
        (out / UNFINISHED).touch()


def finish(results: Results, out: Path, comparison: "GateResult | None" = None) -> bool:
    """Write the results and reports. Returns False if the run was stopped before it had any."""
    from gpudiff.reports.write import write_reports  # not sooner, as no driver starts before `begin`

    if not results.complete and not results.checks:
        return False
    save(results, out / "results.json")
    write_reports(results, out, comparison)
    (out / UNFINISHED).unlink(missing_ok=True)
    return True


def _holds_more_than_a_replay(out: Path) -> bool:
    try:
        return load(out / "results.json").selection.only is None
    except UserError:  # there are none, or they are of a later format
        return (out / "results.json").exists()
