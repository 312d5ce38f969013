"""A summary of one kernel's planned checks, from which the gate tells a narrower sweep from a wider one."""

import math
import zlib
from itertools import zip_longest

from gpudiff.case import BaseCase, Case, Kernel
from gpudiff.case.schema import Range
from gpudiff.plan.scope import Scope
from gpudiff.plan.setups import Setup
from gpudiff.results.coverage import LAYOUT, Coverage


def coverage(case: BaseCase, kernel: Kernel, setups: list[Setup]) -> Coverage:
    if kernel.where and isinstance(case, Case):
        setups = [s for s in setups if not Scope(case, s.point, s.layout).on(kernel, None).unmet(kernel.where)]
    named = [setup.point for setup in setups if setup.point in case.points or setup.point in case.deep_points]
    found = Coverage(values={LAYOUT: sorted({setup.layout for setup in setups})})
    for name, swept in case.sweep.items():
        values = list(dict.fromkeys(setup.point[name] for setup in setups))
        if isinstance(swept, Range):
            allowed = range(swept.min, swept.max + 1, swept.multiple_of)
            if sizes := sorted(value for value in values if type(value) is int and value in allowed):
                found.ranges[name] = sizes[0], sizes[-1], math.gcd(*(size - sizes[0] for size in sizes)) or 1
            values = list(dict.fromkeys(point[name] for point in named))
        if values:
            found.values[name] = values
    # A condition on the device gives skips, which the gate counts.
    found.where = [" ".join(test.text.split()) for test in case.where + kernel.where if "device" not in test.names]
    if isinstance(case, Case):
        varied = {name for name in case.sweep if len({setup.point[name] for setup in setups}) > 1}
        found.uses = {name: sorted(_names_behind(case, name) & varied) for name in case.inputs}
        found.extents = {name: _extents(case, name, found.uses[name], setups) for name in case.inputs}
    found.crossings = [setup.name for setup in setups if setup.crossing]
    found.plan = f"{zlib.crc32(' '.join(sorted(setup.name for setup in setups)).encode()):08x}"
    return found


def _extents(case: Case, tensor: str, uses: list[str], setups: list[Setup]) -> list[int]:
    """Returns the greatest length of each axis of an input, from the last."""
    names = case.sweep if case.inputs[tensor].where else uses  # where it is absent, it has no axes
    distinct = {tuple(setup.point[name] for name in names): setup.point for setup in setups}
    shapes = (Scope(case, point)[tensor].shape[::-1] for point in distinct.values())
    return [max(lengths) for lengths in zip_longest(*shapes, fillvalue=0)]


def _names_behind(case: Case, tensor: str) -> set[str]:
    """Returns the names in an input's shape and dtype, and in the values and inputs that those name."""
    written = {name: [value] for name, value in (case.attrs | case.let).items() if name not in case.sweep}
    written |= {name: list(filter(None, (spec.shape, spec.dtype))) for name, spec in case.inputs.items()}
    found, pending = set[str](), {tensor}
    while pending:
        found |= pending
        pending = {used for name in pending for value in written.get(name, []) for used in value.names} - found
    return found
