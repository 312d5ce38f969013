"""Device memory before a launch: the inputs, with poison in every other byte."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Protocol

from gpudiff.backends import round_up
from gpudiff.formats import Array
from gpudiff.formats.base import POISON_MARKS
from gpudiff.parallel import in_pieces
from gpudiff.plan.launch import FRONT, LARGE_BUFFER, PAGE, Buffer
from gpudiff.plan.views import View

# The guard behind a buffer is as long as the check's largest buffer, within these limits.
MIN_GUARD, MAX_GUARD = 8 << 10, 256 << 10


class Memory(Protocol):
    """The shared memory that images are built in."""

    def take(self, length: int) -> int: ...

    def bytes(self, start: int, length: int) -> Array: ...


class Image(NamedTuple):
    buffer: Buffer
    memory: Array  # with the guards
    poison: Array
    inputs: list[View]
    outputs: list[View]  # and scratch tensors


class Images:
    """The buffers of one setup. Those that kernels have in common are built once."""

    def __init__(self, arena: Memory, inputs: Collection[View], huge: bool, remarked: bool = False) -> None:
        """With `remarked`, each buffer gets another poison than usual, which no ordinary launch has left anywhere."""
        self.arena, self.inputs, self.huge = arena, inputs, huge
        self._first_mark = POISON_MARKS // 2 if remarked else 0
        self._built: dict[Any, Image] = {}
        self._reserved: dict[str, int] = {}

    def room(self, view: View) -> Array | None:
        """Reserve the buffer of a large input, and return the place to draw it into. This saves a copy."""
        if view.end < MAX_GUARD or not _fills_its_start(view) or view.type.packed:
            return None
        length = _length(view.reach, MAX_GUARD)
        start = self._reserved[view.buffer] = self.arena.take(length)
        return view.within(self.arena.bytes(start, length)[FRONT:])

    def of(self, written: list[View], zeroed: Collection[str], data: Mapping[str, Array]) -> list[Image]:
        """Return the buffers of a kernel that writes the tensors `written`."""
        views = [*self.inputs, *written]
        guard = min(max(MIN_GUARD, *[view.end for view in views]), MAX_GUARD)
        images = []
        for position, name in enumerate(dict.fromkeys([view.buffer for view in views])):
            outputs = [view for view in written if view.buffer == name]
            key = (name, *[(view.type, view.shape, view.name in zeroed) for view in outputs])
            if key not in self._built:
                inputs = [view for view in self.inputs if view.buffer == name]
                contents: dict[str, Array | int] = {view.name: data[view.name] for view in inputs}
                contents |= {view.name: 0 for view in outputs if view.name in zeroed}
                self._built[key] = self._build(inputs, outputs, contents, guard, position)
            images.append(self._built[key])
        return images

    def _build(
        self, inputs: list[View], outputs: list[View], contents: Mapping[str, Array | int], guard: int, position: int
    ) -> Image:
        """Lay out the buffer that these views share. A view that is not in `contents` starts as poison."""
        views = inputs + outputs
        first = views[0]
        size = max([view.reach for view in views])
        length = _length(size, guard)
        fill = first.type.poison(self.huge, self._first_mark + position, bool(inputs and outputs))
        start = self._reserved.pop(first.buffer) if first.buffer in self._reserved else self.arena.take(length)
        memory = self.arena.bytes(start, length)
        words = memory.view(fill.dtype)
        if first.name in contents and _fills_its_start(first):  # it may have been drawn here already
            words[: FRONT // words.itemsize] = words[(FRONT + first.end) // words.itemsize :] = fill
        else:
            in_pieces(lambda piece: words[piece].fill(fill), len(words))
        for view in views:
            if (values := contents.get(view.name)) is not None:
                view.write(memory[FRONT:], values)
        return Image(Buffer(first.buffer, start, size, length, bool(outputs)), memory, fill, inputs, outputs)


def _fills_its_start(view: View) -> bool:
    return view.dense and not view.offset


def _length(size: int, guard: int) -> int:
    length = FRONT + round_up(size + guard, FRONT)
    return length if length < LARGE_BUFFER else round_up(length, PAGE)
