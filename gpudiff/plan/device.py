"""What planning needs to know of a device."""

from collections.abc import Collection
from typing import Any, NamedTuple

from msgspec import Struct

from gpudiff.filters import backend_of


class Documented(NamedTuple):
    """A lower precision that a runtime's own documentation states. A case's declarations override it."""

    ops: Collection[str]
    dtypes: Collection[str]  # it applies where an input has one of these; empty for any
    precision: dict[str, Any]
    source: str


class DeviceInfo(Struct):
    id: str
    name: str
    driver: str
    api: str  # whose accuracy its kernels have: a key of the oracle's APIS
    hardware: bool = False
    quirks: list[str] = []
    truncates: dict[str, bool] = {}  # for each dtype whose rounding is known
    documented: list[Documented] = []
    macros: dict[str, str] = {}  # that its compiler defines
    max_group_size: int = 256
    max_groups: int = 65535
    local_memory: int = 16384
    max_buffer: int = 1 << 31
    subgroup_size: int = 0  # 0 where unknown
    f16: bool = True
    queues: bool = False  # it can take several launches, and wait for them once
    works_in_place: bool = False  # its kernels run on the host, in any guarded memory that they are given
    max_elements: int | None = None  # in a check's inputs, for a simulator that is too slow for more
    max_sampled: int = 0  # the same, for a check of which the simulator runs only the first and last group
    detects_races: bool = False  # it can watch a kernel's workgroup memory, at some cost
    release: str = ""  # the requirement, for a device of `--with`

    members = ("id", "max_group_size", "max_groups", "local_memory", "max_buffer", "subgroup_size", "f16")

    @property
    def backend(self) -> str:
        return backend_of(self.id)

    @property
    def is_simulator(self) -> bool:
        return self.max_elements is not None

    def samples(self, elements: int) -> bool:
        """Whether it runs only two groups of a check whose inputs have this many elements."""
        return bool(self.max_sampled and self.max_elements and elements > self.max_elements)
