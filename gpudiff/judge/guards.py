"""The checks that need no budget: a kernel may change its outputs and nothing else."""

import numpy as np

from gpudiff.backends import round_up
from gpudiff.formats import Array
from gpudiff.plan.images import Image
from gpudiff.plan.launch import FRONT
from gpudiff.text import count


def trespass(image: Image, after: Array, whole_words: bool) -> tuple[str, str] | None:
    """Return a reason and a message if any byte outside the outputs has changed.

    With `whole_words`, an output may be written up to the end of its last 4-byte word.
    """
    before, outputs = image.memory, image.outputs
    ends = [view.reach for view in outputs]
    ends = [round_up(end, 4) if whole_words else end for end in ends]
    if len(outputs) == 1 and outputs[0].dense:
        start, end = FRONT + outputs[0].type.nbytes(outputs[0].offset), FRONT + ends[0]
        if before[:start].tobytes() == after[:start].tobytes() and before[end:].tobytes() == after[end:].tobytes():
            return None
    changed = before != after
    for view, end in zip(outputs, ends, strict=True):
        _bytes_of(view.within(changed[FRONT:].view(np.uint8)))[...] = 0
        changed[FRONT + view.end : FRONT + end] = False
    if not changed.any():
        return None
    for view in image.inputs:
        hit = _bytes_of(view.within(changed[FRONT:].view(np.uint8))).any(-1)
        if hit.any():
            index = ", ".join(map(str, np.unravel_index(hit.argmax(), hit.shape)))
            return (
                "input-changed",
                f"{count(int(hit.sum()), 'element')} of input {view.name} changed, first {view.name}[{index}]",
            )
    item, name = (outputs or image.inputs)[0].type.itemsize, image.buffer.name
    places = np.unique((np.flatnonzero(changed) - FRONT) // item)
    first, size = int(places[0]), image.buffer.size // item
    where = "before the start of" if first < 0 else "past the end of" if first >= size else "outside the view of"
    return "overrun", f"wrote {count(len(places), 'element')} {where} {name}, first at offset {first:,} of {size:,}"


def _bytes_of(items: Array) -> Array:
    return items[..., None].view(np.uint8)
