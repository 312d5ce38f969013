"""The contents of results.json. Reports and the gate are built from this alone."""

from typing import Any, Literal, get_args

from msgspec import UNSET, Struct, UnsetType, field

from gpudiff.results.coverage import Coverage

FORMAT = 1

Status = Literal["pass", "fail", "weak", "skip"]
# In rising order of gravity.
Reason = Literal[
    "imprecise",
    "overflow",
    "value",
    "nonfinite",
    "unwritten",
    "overrun",
    "input-changed",
    "unstable",
    "race",
    "crash",
    "timeout",
    "compile",
]
NUMERIC = frozenset({"imprecise", "overflow", "value", "nonfinite"})  # the data decide between these
# The precision that a kernel's results fit, from strict to loose: f32 in every step; the default; what it declares.
Measured = Literal["f32", "mixed", "declared"]
# JSON has no NaN or infinity, so those are the strings "nan", "inf" and "-inf".
Number = float | str


def loosest(*measured: Measured) -> Measured:
    return max(measured, key=get_args(Measured).index)


class DeviceEntry(Struct):
    id: str
    name: str
    driver: str
    hardware: bool = False
    quirks: list[str] = []
    sampled: bool = False  # a simulator that gets only a few checks of each kernel
    release: str = ""  # the requirement that brings it, for a device of `--with`


class CaseEntry(Struct):
    name: str
    path: str
    op: str
    title: str = ""
    origin: str = ""
    left_out: list[str] = []  # listed values and points that `where` keeps from every kernel
    drawn: list[str] = []  # of a model that was given some of its inputs: the others


class KernelEntry(Struct):
    """A kernel that the command selected, whether or not any device could run it."""

    case: str
    name: str
    backend: str  # how the ids of its devices start
    expect: Literal["pass", "fail"] = "pass"
    expect_on: list[str] = []  # device patterns that limit `expect: fail`; empty for all
    note: str = ""  # the author's words, such as "simulated"
    precision: dict[str, Any] = {}  # only what was declared
    measured: dict[str, Measured] = {}  # by device: the strictest that all its passing checks fit
    defines: dict[str, str] = {}  # as written
    sources: list[str] = []  # keys of Results.sources
    coverage: Coverage | None = None  # None in older results
    uncrossed: list[str] = []  # the lowest thresholds that none of its planned checks passes, such as "2^16 rows"
    not_large: str = ""  # why it had no check beyond 2^31 elements, though its ranges go so far
    large_gaps: list[str] = []  # what its checks there leave out, such as "along `cols` (why)"
    device_gaps: dict[str, str] = {}  # by device: what it leaves unchecked, where no skip says so


class Element(Struct):
    index: list[int]
    expected: Number
    actual: Number
    budget: Number


class Detail(Struct):
    """Where one output went wrong."""

    output: str
    shape: list[int]
    wrong: int  # elements over budget
    elements: list[Element]  # the worst few, worst first
    # The output as a matrix (last axis across, all others down), cut into at most 32 x 64 cells.
    # A cell holds the largest error over budget among its elements, capped at 1e30.
    heat: list[list[float]]
    histogram: list[int]  # elements by error over budget; see HISTOGRAM_EDGES


# Bin i holds ratios above edge i - 1 and up to edge i. The last bin holds the rest, NaN included.
HISTOGRAM_EDGES = (0.0, 0.001, 0.01, 0.1, 0.5, 1.0, 2.0, 10.0, 100.0, 1e3, 1e4, 1e6)


class Check(Struct, kw_only=True):
    """One kernel on one device at one point. Its id ends in `@device`; the rest is the same on every device."""

    id: str
    case: str
    kernel: str
    device: str
    point: dict[str, Any]
    values: str
    stress: bool = False  # the values are not ordinary ones
    layout: str = "dense"
    dtype: str = ""  # of the first output
    size: int = 0  # elements in the inputs
    status: Status
    reason: str | None = None  # a Reason for a failure; a sentence for a skip or a weak check
    worst: float | None = None  # the largest error over its budget, capped at 1e30
    rms: float | None = None
    ulp: float | None = None  # the largest error, in units in the last place of the largest output
    unjudged: int = 0  # elements with no bounded budget, of which a pass says nothing
    needs: Measured | UnsetType = UNSET  # on its way into `KernelEntry.measured`; never stored
    message: str | None = None  # of a failure: its worst element, or the driver's words
    remark: str | None = None  # from the backend, such as the precision that ran
    node: str | None = None  # of a model: its name
    op: str | None = None  # and its type
    detail: Detail | None = None  # kept for the smallest few failures of each kind

    @classmethod
    def blank(cls, device: str = "", node: str | None = None) -> "Check":
        """A check that has no verdict yet, and no id."""
        return cls(id="", case="", kernel="", device=device, point={}, values="", status="skip", node=node)


class Diagnosis(Struct):
    """What was learnt about one kind of failure of one kernel on one device."""

    case: str
    kernel: str
    device: str
    reason: str
    smallest: Check | None = None  # the failure after shrinking; not one of Results.checks
    nearest_pass: Check | None = None
    hints: list[str] = []
    precision: dict[str, Any] = {}  # to add to the kernel's; all its checks on this device were seen to pass with it
    op: str | None = None  # for a model: the type of the failing nodes
    reach: str | None = None  # what they do to its outputs
    shrunk: str | None = None  # the smallest input shapes at which the first of them still fails
    node_case: str | None = None  # the case file that the first of them became


class Incident(Struct):
    """Something that happened to a device, and for which no check is to blame."""

    device: str  # its id, or the backend's name where it did not open
    message: str
    fails: bool = False  # as for a crash or a hang that no kernel repeats alone, or a device that was lost


class Selection(Struct):
    """The command's own filters, so that the gate can tell "left out" from "gone"."""

    paths: list[str] = []  # the files and folders that were searched for cases
    devices: list[str] = []
    keyword: str | list[str] | None = None  # a list for more than one
    only: str | None = None
    inputs: str | None = None  # the file that --inputs named
    releases: list[str] = []  # those of --with, each pinned to the version that ran
    failed: bool = False  # it repeats the failures of another run

    @property
    def is_replay(self) -> bool:
        """Whether the run took chosen checks in place of its plan."""
        return self.only is not None or self.failed


class Results(Struct, kw_only=True):
    format: int = FORMAT
    seed: int = 0
    draws: int = 0  # the version of the way from a seed to its numbers
    shard: str | None = None  # "I/N", counted from 1
    complete: bool = True
    effort: str = "normal"
    selection: Selection = field(default_factory=Selection)
    started: str = ""  # ISO 8601
    seconds: float = 0.0
    versions: dict[str, str] = {}
    devices: list[DeviceEntry] = []
    missing: dict[str, str] = {}  # for each needed backend with no device, what would bring one
    cases: list[CaseEntry] = []
    kernels: list[KernelEntry] = []
    sources: dict[str, str] = {}
    checks: list[Check] = []
    diagnoses: list[Diagnosis] = []
    incidents: list[Incident] = []
