"""The model's own outputs: whether capturing changed them, and whether a fault reaches them."""

from collections.abc import Mapping, Sequence

import numpy as np
from onnx import NodeProto

from gpudiff.formats import Array
from gpudiff.models.capture import Capture
from gpudiff.models.file import ModelFile, array_of
from gpudiff.models.nodes import all_graphs
from gpudiff.models.regions import Judge
from gpudiff.models.verdicts import JudgedNode
from gpudiff.results.model import Check
from gpudiff.results.nodes import CONTROL
from gpudiff.text import percent

_RANDOM = ("Random", "Multinomial", "Bernoulli")
_GROSS = 0.1  # of an output's RMS. Another order of roundings can grow to a few percent in a quantised model
_ROUNDING = 2.0**-18  # of an output's largest value


def control(capture: Capture, device: str, verdicts: Sequence[JudgedNode]) -> Check:
    """Checks that the captured run gave the plain run's outputs. This finds faults between nodes."""
    check = Check.blank(device, CONTROL)
    check.status, check.op = "pass", "control"
    nodes = (node for graph in all_graphs(capture.written.proto.graph) for node in graph.node)
    changes = {name: _change(plain, capture.tensors[name])[1] for name, plain in capture.plain.items()}
    name, change = max(changes.items(), key=lambda item: item[1], default=("", 0.0))
    if change and any(_is_random(node, capture.written) for node in nodes):
        check.status, check.reason = "skip", "not judged: the model draws random numbers, so two runs differ"
    elif change > _GROSS:
        check.status, check.reason = "fail", "unstable"
        check.message = (
            f"{name} differs by {_percent(change)} (RMS) once the tensors between kernels are exposed; "
            "suspect a reused buffer, a race, or a fusion that exposing them turned off"
        )
    elif change and capture.ran is not capture.written:  # the same kernels ran, so rounding cannot explain it
        check.status, check.reason = "weak", "the model's outputs differ a little once its tensors are exposed"
    elif not changes:
        check.status, check.reason = "skip", "not judged: no output is a tensor of numbers"
    elif all(verdict.check.status in ("skip", "weak") for verdict in verdicts):  # a pass would make the model's
        check.status, check.reason = "skip", "two runs agree, but no node shows that they are right"
    elif change:
        check.remark = f"{name} differs by {_percent(change)} (RMS) once tensors are exposed, as other fusions round"
    return check


def _is_random(node: NodeProto, model: ModelFile) -> bool:
    if node.op_type == "Dropout" and any(training := node.input[2:]):
        return training[0] not in model.constants or bool(array_of(model.constants[training[0]], model.folder))
    return node.op_type.startswith(_RANDOM)


def reach(judge: Judge, failures: Sequence[JudgedNode]) -> str | None:
    """Run the model again with these nodes' true outputs in place of their own, and see what that changes."""
    capture = judge.capture
    right: dict[str, Array] = {}
    for verdict in failures:
        for name, values in judge.true_outputs(verdict.region).items():
            own = capture.tensors[name]
            with np.errstate(all="ignore"):
                right[name] = (values if own.dtype.kind == "f" else np.nan_to_num(values)).astype(own.dtype)

    mended = capture.rerun(capture.ran.feeding(right), {**capture.inputs, **right})
    return _effect({name: capture.tensors[name] for name in mended}, mended) if mended else None


def _effect(wrong: Mapping[str, Array], mended: Mapping[str, Array]) -> str:
    for name, array in wrong.items():
        if spoilt := np.count_nonzero(np.isnan(array)):
            if not np.isnan(mended[name]).any():
                return f"it reaches the outputs: it makes {spoilt:,} of the {array.size:,} elements of {name} NaN"
            return f"{name} holds NaN, and still does with this mended, so another node is wrong too"
    changes = {name: _change(mended[name], array)[0] for name, array in wrong.items()}
    name, change = max(changes.items(), key=lambda item: item[1])
    if change <= _ROUNDING:
        return "it does not reach the outputs: with these inputs, mending it changes them by no more than rounding"
    return f"it reaches the outputs: {name} is off by up to {_percent(change)} of its largest value"


def _change(before: Array, after: Array) -> tuple[float, float]:
    """The largest difference over the largest value, and likewise for their RMS."""
    if before.shape != after.shape:
        return np.inf, np.inf
    if before.tobytes() == after.tobytes():
        return 0.0, 0.0
    with np.errstate(all="ignore"):
        a, b = before.astype(np.float64), after.astype(np.float64)
        same = (a == b) | (np.isnan(a) & np.isnan(b))
        difference = np.where(same, 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))
        size = np.abs(np.where(np.isfinite(a), a, 0)) + 1e-100
        return float(difference.max() / size.max()), float(np.linalg.norm(difference) / np.linalg.norm(size))


def _percent(share: float) -> str:
    return percent(share) if share < 10 else "more than 1,000%"
