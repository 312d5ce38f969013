"""What the checks of one kernel are planned over. It is the same for every seed, shard and device."""

from collections.abc import Iterator
from typing import Any

import msgspec

LAYOUT = "input layout"  # listed like a variable, under a name that no variable can have


class Coverage(msgspec.Struct, omit_defaults=True):
    values: dict[str, list[Any]] = {}  # by variable: those of a list, and those of `points`
    ranges: dict[str, tuple[int, int, int]] = {}  # by variable: the least and greatest planned size, and their step
    where: list[str] = []  # the conditions that leave points out
    crossings: list[str] = []  # the names of the setups that are planned to cross thresholds
    uses: dict[str, list[str]] = {}  # by input: the variables on which its shape and dtype depend
    extents: dict[str, list[int]] = {}  # by input: the greatest planned length of each axis, from the last
    plan: str = ""  # a hash of the planned checks' names

    def holds(self, point: dict[str, Any], layout: str) -> bool:
        """Whether every variable of this sweep has one of its values at the point."""
        given = point | {LAYOUT: layout}
        return all(self._includes(name, given.get(name)) for name in self.values | self.ranges)

    def _includes(self, name: str, value: Any) -> bool:
        if type(value) is int and value in self._sizes(name):
            return True
        return msgspec.json.encode(value) in map(msgspec.json.encode, self.values.get(name, []))

    def losses(self, before: "Coverage") -> Iterator[str]:
        """Yield a sentence for each variable or condition that leaves out some of what `before` covered."""
        missing = list(before._missing_from(self))
        for name, values in missing:
            yield f"{name} is no longer checked at {', '.join(values[:4])}{', ...' if values[4:] else ''}"
        for tensor, names in before.uses.items():
            if idle := [
                name for name in names if name not in self.uses.get(tensor, names) and name not in dict(missing)
            ]:
                yield f"the input {tensor} no longer varies with {', '.join(idle)}"
            elif not missing:
                yield from self._shorter_axes(before, tensor)
        loosened = set(before.where) - set(self.where) and any(self._missing_from(before))
        if not missing and not loosened:
            yield from (f"`where` has the new condition `{text}`" for text in self.where if text not in before.where)

    def _shorter_axes(self, before: "Coverage", tensor: str) -> Iterator[str]:
        pairs = zip(before.extents.get(tensor, []), self.extents.get(tensor, []), strict=False)
        for axis, (then, now) in enumerate(pairs, 1):
            # With other points, the greatest product of two variables may be a little less by chance.
            if now < then and (self.plan == before.plan or 2 * now <= then):
                yield f"axis -{axis} of the input {tensor} now reaches {now:,}, not {then:,}"

    def _sizes(self, name: str) -> range:
        least, greatest, step = self.ranges.get(name, (0, -1, 1))
        return range(least, greatest + 1, max(step, 1))

    def _missing_from(self, other: "Coverage") -> Iterator[tuple[str, list[str]]]:
        for name in self.values | self.ranges:
            # A range lies inside another if two sizes at each end do. Each listed value may stand in for one more.
            sizes, ends = self._sizes(name), 2 + len(other.values.get(name, []))
            wanted = [*self.values.get(name, []), *sizes[:ends], *sizes[-ends:]]
            if absent := [msgspec.json.encode(value).decode() for value in wanted if not other._includes(name, value)]:
                yield name, list(dict.fromkeys(absent))
