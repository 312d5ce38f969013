"""After a run: each kind of failure at its smallest, and what the evidence says of its cause."""

from gpudiff.diagnose.schedule import Limits, diagnose

__all__ = ["Limits", "diagnose"]
