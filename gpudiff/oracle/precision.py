"""What a correct kernel may lose at each step: the API's accuracy at the kernel's precision."""

from dataclasses import dataclass
from functools import cached_property

from gpudiff.formats import F16, F32, DType
from gpudiff.oracle.accuracy import APIS, Accuracy, Overrides

# Unit roundoff of the formats that only the operands of a product take. Tensor cores truncate to tf32.
OPERAND_UNITS = {"tf32": 2.0**-10, "q8": 1 / 254 + 2.0**-11}


@dataclass(frozen=True)
class PrecisionModel:
    """Kernels with equal models share one evaluation of the oracle."""

    api: str
    accumulate: DType = F32
    intermediates: DType = F32  # as declared
    operands: str = "f32"
    storage: DType = F32  # what steps may be rounded to where `intermediates` is not declared
    truncates: bool = False
    truncates_f16: bool | None = None  # as seen on the device; with None, it may if its API allows
    fast_math: bool = False
    finite_math: bool = False  # the compiler may assume that there is no infinity or NaN
    overflows: bool = False  # a narrow step that overflows excuses the elements that depend on it
    rearranged: bool = False  # terms that cancel enter its sums, as in Winograd's convolution
    overrides: Overrides = ()  # for functions that it takes from a less accurate family
    relative: float = 0.0  # a declared approximation
    absolute: float = 0.0
    pinned: frozenset[str] = frozenset()  # of `storage` and `operands`, those that a declaration settles

    @cached_property
    def steps(self) -> DType:
        """The type that any step's result may be rounded to."""
        return self.storage if self.intermediates is F32 else self.intermediates

    @cached_property
    def narrow(self) -> bool:
        """Some rounding may be coarser than f32's."""
        return not (self.steps is self.accumulate is F32 and self.operands == "f32") or self.rearranged

    @cached_property
    def arithmetic(self) -> DType:
        """The type that functions are evaluated in. No API has its own for bf16."""
        return F16 if self.intermediates is F16 else F32

    @cached_property
    def ieee(self) -> bool:
        """Infinity and NaN can be relied on."""
        return APIS[self.api].ieee and not (self.fast_math or self.finite_math)

    @cached_property
    def reassociates(self) -> bool:
        return self.fast_math or APIS[self.api].reassociates

    @cached_property
    def rounds_division(self) -> bool:
        return APIS[self.api].rounds_division and "divide" not in dict(self.overrides)

    @cached_property
    def _table(self) -> dict[str, Accuracy]:
        api = APIS[self.api]
        single = dict(api.single)
        for name, accuracy in (*self.overrides, *(api.fast.items() if self.fast_math else ())):
            single[name] = accuracy.or_worse(single.get(name, accuracy))
        if self.arithmetic is F32:
            return single
        # A kernel may also widen, call the f32 function, and round.
        return {name: wide.in_f16().or_worse(api.half.get(name, Accuracy(0))) for name, wide in single.items()}

    def accuracy(self, function: str) -> Accuracy:
        return self._table.get(function, Accuracy(0))

    @cached_property
    def ulp(self) -> float:
        """The most that one ULP of the arithmetic can be, relative to its value."""
        return 2 * self.arithmetic.unit

    @cached_property
    def narrowing(self) -> float:
        """The relative error of rounding a step's result to a type that is narrower than the arithmetic."""
        return 0.0 if self.steps is self.arithmetic else self.conversion(self.steps)

    @cached_property
    def step(self) -> float:
        """The relative error of one + - or *."""
        own = self.accuracy("basic").ulps * self.ulp
        return max(own, self.conversion(self.arithmetic)) + self.narrowing

    @cached_property
    def truncates_sums(self) -> bool:
        return self.conversion(self.accumulate) > self.accumulate.unit

    def conversion(self, dtype: DType) -> float:
        """The relative error of rounding to a dtype."""
        in_f16 = APIS[self.api].truncates_f16 if self.truncates_f16 is None else self.truncates_f16
        either_neighbour = self.truncates or (dtype is F16 and in_f16)
        return dtype.unit * (2 if either_neighbour else 1)

    def underflow(self, dtype: DType, storing: bool = False) -> float:
        """The absolute error of a result that is too small for the dtype's normal numbers."""
        flushes = dtype is not F16 or (APIS[self.api].flushes_f16 and (storing or self.arithmetic is F16))
        return dtype.tiny if flushes else dtype.tiny * self.conversion(dtype)

    def limit(self, dtype: DType) -> float:
        """A step above this overflows. A narrow type allows rounding, not overflow, unless that is declared too."""
        return (dtype if self.overflows else F32).limits[1]
