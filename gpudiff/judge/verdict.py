"""From the bytes that a launch left to the check's status."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np

from gpudiff.formats import Array
from gpudiff.judge.compare import Comparison, Target
from gpudiff.judge.detail import describe, detail
from gpudiff.judge.guards import trespass
from gpudiff.judge.typical import judge_typical
from gpudiff.oracle import Reference
from gpudiff.oracle.reference import Region, part_of
from gpudiff.parallel import in_shares
from gpudiff.plan.images import Image
from gpudiff.plan.launch import FRONT
from gpudiff.plan.views import View
from gpudiff.results.model import Check, Detail

BLUNT = "f64 arithmetic is judged only to f32's accuracy; declare `intermediates: f32` if that is enough"


class Answer:
    """The outputs of one launch, in the op's order. None stands for one that is not wanted."""

    def __init__(self, names: Sequence[str], arrays: Sequence[Array | None], poisons: Sequence[Array | None]) -> None:
        self.names, self.arrays, self.poisons = names, arrays, poisons
        self.trespass: tuple[str, str] | None = None
        self.images: Sequence[Image] = ()
        self.comparisons: dict[int, Comparison] = {}

    @classmethod
    def read(
        cls, outputs: Sequence[View], images: Sequence[Image], after: Sequence[Array | None], whole_words: bool
    ) -> "Answer":
        """Reads the outputs and checks the guards. `after` has None for a buffer that is unchanged."""
        found = {image.buffer.name: (image, memory) for image, memory in zip(images, after, strict=True)}
        arrays: list[Array | None] = [None] * len(outputs)
        poisons = arrays.copy()
        for i, view in enumerate(outputs):
            if view.present:
                image, memory = found[view.buffer]
                assert memory is not None
                arrays[i] = view.read(memory[FRONT:])
                poisons[i] = None if view.type.packed else image.poison
        answer = cls([view.name for view in outputs], arrays, poisons)
        answer.images = images
        faults = (trespass(image, memory, whole_words) for image, memory in found.values() if memory is not None)
        answer.trespass = next(filter(None, faults), None)
        return answer

    @property
    def wrong(self) -> int | None:
        """The first output that is wrong."""
        return next((i for i, comparison in self.comparisons.items() if comparison.failed), None)

    def again(self) -> "Answer":
        """The same outputs, to compare with another reference."""
        return Answer(self.names, self.arrays, self.poisons)


def compare(reference: Reference, answers: Sequence[Answer]) -> None:
    """Compares the answers with the reference. Each block is evaluated once, and compared while it is in the cache."""
    wanted, narrow = {i: dtype for i, dtype in enumerate(reference.outputs) if dtype}, reference.model.narrow

    def share(regions: Sequence[Region]) -> list[dict[int, Comparison]]:
        found = [{i: Comparison(answer.poisons[i], narrow) for i in wanted} for answer in answers]
        with np.errstate(all="ignore"):
            for region in regions:
                for i, expected in enumerate(reference.block(region)):
                    if expected is not None:
                        target = Target(expected, wanted[i])
                        for answer, comparisons in zip(answers, found, strict=True):
                            array = answer.arrays[i]
                            assert array is not None
                            comparisons[i].add(target, region, part_of(array, region))
        return found

    shares = in_shares(share, reference.regions, at_least=2) if reference.threaded else [share(reference.regions)]
    for answer, first, *others in zip(answers, *shares, strict=True):
        answer.comparisons = first
        for other, i in itertools.product(others, wanted):
            first[i].merge(other[i])
    for i in wanted:
        pairs = [(array, answer.comparisons[i]) for answer in answers if (array := answer.arrays[i]) is not None]
        judge_typical(reference, i, pairs)


def _overflowed(reference: Reference, answer: Answer) -> bool:
    """Whether it is wrong only where a step that it may hold in f16 is out of that range."""
    if reference.model.overflows or not any(part.left_f16 for part in answer.comparisons.values()):
        return False
    compare(reference.under(dataclasses.replace(reference.model, overflows=True)), [excused := answer.again()])
    return excused.wrong is None


def conclude(check: Check, reference: Reference, answer: Answer) -> None:
    """Fill in the check from an answer that has been compared."""
    parts = answer.comparisons.values()
    # Outputs that are only copied would dilute the figure.
    rounded = [part for part in parts if part.squares]
    rms = math.sqrt(sum(part.squares for part in rounded) / max(1, sum(part.judged for part in rounded)))
    ulps = (answer.comparisons[i].ulp(dtype) for i, dtype in enumerate(reference.outputs) if dtype)
    worst = max((part.worst for part in parts), default=0)
    check.worst, check.rms, check.ulp = (float(f"{x:.4g}") for x in (worst, rms, max(ulps, default=0)))
    check.unjudged = sum(part.elements - part.judged for part in parts)
    if answer.trespass:
        check.status, (check.reason, check.message) = "fail", answer.trespass
    elif (wrong := answer.wrong) is not None:
        check.status, (check.reason, check.message) = "fail", _fault(answer, wrong)
        if answer.comparisons[wrong].is_gross and _overflowed(reference, answer):
            check.reason = "overflow"
    else:
        empty = None if any(part.elements for part in parts) else "there is no output element to compare"
        check.reason = next(filter(None, (part.weakness for part in parts)), empty)
        if any(part.blunt for part in parts) and "storage" not in reference.model.pinned:
            check.reason = check.reason or BLUNT
        check.status = "weak" if check.reason else "pass"


def _fault(answer: Answer, output: int) -> tuple[str, str]:
    """Returns the reason and the message for a wrong output."""
    name, part = answer.names[output], answer.comparisons[output]
    if (miss := part.miss) is None:
        assert part.excess is not None
        return "imprecise", f"{name} {part.excess.words}"
    message = describe(name, miss.element, miss.reason == "unwritten")
    for image in answer.images:
        if miss.reason != "unwritten" and image.poison.itemsize == 4 and image.poison == miss.bits:
            message += f"; that is the poison around {image.buffer.name}"
    return miss.reason, message


def failure_detail(reference: Reference, answer: Answer) -> Detail | None:
    if (i := answer.wrong) is None or not answer.comparisons[i].miss:
        return None
    array, dtype = answer.arrays[i], reference.outputs[i]
    assert array is not None and dtype is not None
    blocks = ((region, Target(block, dtype)) for region, found in reference.blocks() if (block := found[i]))
    with np.errstate(all="ignore"):
        return detail(answer.names[i], array, answer.comparisons[i], blocks)
