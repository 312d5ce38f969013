"""Nodes that are right, and still ruin the model: their true result is beyond their dtype's range, or is NaN.

Such a node fails only if that does harm. A mask that overflows to -inf gives the softmax after it the right result.
"""

import numpy as np

from gpudiff.errors import UserError
from gpudiff.formats import Array
from gpudiff.models.regions import Judge, NodeRegion
from gpudiff.models.verdicts import JudgedNode

_FINITE, _INFINITE, _NAN = range(3)


def blame_overflows(judge: Judge, verdicts: list[JudgedNode], drawn: bool) -> None:
    """Fails the nodes whose infinities or NaNs do harm. NaN is only weak on `drawn` inputs, which may be unfit."""
    capture = judge.capture
    states = {name: _state(capture.read(capture.ran, name).data) for name in capture.tensors}
    origins: dict[str, JudgedNode] = {}  # for each tensor that holds such values
    for verdict in verdicts:
        region = verdict.region
        spoilt = [name for name in region.outputs if states[name]]
        origin = next((origins[name] for name in region.inputs if name in origins), None)
        if origin is None and spoilt and verdict.check.status != "fail" and _starts_it(judge, region, states):
            origin = verdict
        if origin is None:
            continue
        origins |= dict.fromkeys(spoilt, origin)
        if clean := [name for name in region.outputs if name not in spoilt and _is_float(capture.tensors[name])]:
            whole = NodeRegion.behind(region.graph, clean, states.keys() - origins.keys())
            if not whole.is_too_long and (check := judge.check(whole)).status == "fail":
                _blame(origin, states, drawn, f"as a result {check.message}")
                origin.region, origin.is_right = whole, False
        for name in (name for name in spoilt if name in capture.ran.outputs):
            _blame(origin, states, drawn, f"that reaches the output {name}")


def _is_float(array: Array) -> bool:
    return array.dtype.kind not in "iub" and "int" not in array.dtype.name


def _state(array: Array) -> int:
    if not _is_float(array) or np.isfinite(array).all():
        return _FINITE
    return _NAN if np.isnan(array).any() else _INFINITE


def _starts_it(judge: Judge, region: NodeRegion, states: dict[str, int]) -> bool:
    """Whether it gives NaN that it did not get, or infinity where the true result is finite."""
    before = max((_state(judge.capture.read(region.graph, name).data) for name in region.inputs), default=_FINITE)
    after = max(states[name] for name in region.outputs)
    if after != _INFINITE or before != _FINITE:
        return after > before
    try:
        true = judge.true_outputs(region)
    except UserError:
        return True
    return any((np.isfinite(values) & np.isinf(judge.capture.tensors[name])).any() for name, values in true.items())


def _blame(origin: JudgedNode, states: dict[str, int], drawn: bool, harm: str) -> None:
    check = origin.check
    if check.status == "fail":
        return
    origin.is_right = True
    if max(states[name] for name in origin.region.outputs) == _INFINITE:
        check.status, check.reason = "fail", "overflow"
        check.message = f"its true result is beyond the range of {check.dtype}; {harm}"
    elif drawn:
        check.status, check.reason = "weak", "its result is NaN on the drawn inputs; give real ones with --inputs"
    else:
        check.status, check.reason = "fail", "nonfinite"
        check.message = f"it turns numbers into NaN, as its definition allows for these inputs; {harm}"
