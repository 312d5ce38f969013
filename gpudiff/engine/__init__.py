"""Running cases: the stages, put together."""

from gpudiff.engine.options import Options
from gpudiff.engine.run import run
from gpudiff.engine.session import Session

__all__ = ["Options", "Session", "run"]
