"""What one evaluation of an op is asked to do, and what its steps note on the way."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from gpudiff.oracle.precision import PrecisionModel
from gpudiff.oracle.simulation import Simulation


@dataclass
class Trace:
    simulation: Simulation | None = None  # steps make errors, and carry no bounds
    unlimited: bool = False  # no step overflows
    model: PrecisionModel | None = None  # of the whole op, for one that has no tensor to take it from

    terms: int = 1  # of the longest sum
    slack: float = 1.0  # the most by which a sum's bound exceeds its typical error
    erratic: bool = False  # no simulation is typical, as where rounding may tip a comparison, a ranking or a floor
    overflowed: bool = False  # a step overflowed, so some elements have no bound
    met_pole: bool = False  # a step gave an infinity with no overflow, as 1 / 0 and log(0) do
    outgrew_f16: bool = False  # a step that may be held in f16 was too large for it
    vanished_in_f16: bool = False  # a constant that may be held in f16 is 0 there


_current: ContextVar[Trace] = ContextVar("trace")


def trace() -> Trace:
    """Returns the trace of the evaluation that this thread is in."""
    return _current.get(None) or Trace()


@contextmanager
def tracing(chosen: Trace) -> Iterator[None]:
    token = _current.set(chosen)
    try:
        yield
    finally:
        _current.reset(token)
