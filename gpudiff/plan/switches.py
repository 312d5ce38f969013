"""The sweep variables that switch an op's attrs or optional inputs, and sizes that leave a tile partly empty."""

import itertools
import math
from typing import Any

from gpudiff.case import Case
from gpudiff.case.schema import Range
from gpudiff.patterns import MASKS
from gpudiff.plan.setups import patterns
from gpudiff.plan.sizes import is_narrow

_FEW = 4  # values of a range that is a switch and not a size
_CROSSED = 12  # settings, up to which the switches are crossed in full
_SHORT = 70  # padding weighs most beside a short axis


def settings(case: Case, factors: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Cross the switches' values. Where that gives too many, change one switch at a time from the first values."""
    steering = _steering(case)
    switches = {
        name: factors[name]
        for name in case.sweep
        if name in steering and (isinstance(case.sweep[name], list) or len(factors[name]) <= _FEW)
    }
    if math.prod(map(len, switches.values())) <= _CROSSED:
        return [dict(zip(switches, values, strict=True)) for values in itertools.product(*switches.values())]
    first = {name: values[0] for name, values in switches.items()}
    return [first] + [first | {name: value} for name, values in switches.items() for value in values[1:]]


def ragged(sizes: list[int], step: int) -> list[int]:
    """Keep the sizes that are an odd number of steps above one: the short ones, or else the first few."""
    odd = [size for size in sizes if size // step % 2 and size > step]
    return [size for size in odd if size <= _SHORT] or (odd or sizes)[:_FEW]


def mask_axes(case: Case, pattern: str) -> list[str]:
    """Name the wide ranges of the input that a pattern masks, but for those that all inputs have, such as a batch."""
    names = {name: set(tensor.shape.names) for name, tensor in case.inputs.items() if tensor.shape}
    masked = [own for name, own in names.items() if patterns(case)[pattern].get(name) in MASKS]
    own = masked[0] - set.intersection(*names.values()) if masked else set()
    return [
        name for name, span in case.sweep.items() if name in own and isinstance(span, Range) and not is_narrow(span)
    ]


def _steering(case: Case) -> set[str]:
    """Collect the names that the attrs and the inputs' conditions use, directly or through `let`."""
    conditions = [condition for tensor in case.inputs.values() for condition in tensor.where]
    pending = [name for expression in (*case.attrs.values(), *conditions) for name in expression.names]
    found: set[str] = set()
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += case.let[name].names if name in case.let else ()
    return found
