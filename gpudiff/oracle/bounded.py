"""The array that ops run on. It carries a float64 value and a bound on a correct kernel's error.

The invariant: for each element, any kernel that keeps to the model computes a number within
`error` of `value`. An error that is infinite or NaN says nothing about its element.
The rules that keep the invariant are in the neighbouring modules, one for each numpy call.
In a simulation the same rules make their errors instead, and `error` is None throughout.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, Literal
from weakref import ref

import numpy as np

from gpudiff.formats import F16, Array, DType
from gpudiff.oracle.methods import ArrayMethods
from gpudiff.oracle.precision import PrecisionModel
from gpudiff.oracle.quick import highest, lowest
from gpudiff.oracle.rules import CONSTRUCTORS, INTO_PLAIN, NEVER_PLAIN, RULES, Unbounded
from gpudiff.oracle.ties import Ties
from gpudiff.oracle.trace import trace


class Bounded(ArrayMethods):
    # The relative error that a term would suffer by joining this sum. It is 0 for all but sums.
    carry = 0.0
    mass: Callable[[], Array] | None = None  # of a sum, where known: the sum of its terms' magnitudes
    simulated = False  # a step's result in a simulation
    statistic: Literal["extreme", "mean"] | None = None  # of many elements, from which a kernel may take it away
    blur: Array | None = None  # in a simulation: an error that a sum of these may have, though they themselves do not
    offset: Array | None = None  # in a simulation, of a sum: a term that many elements share
    factor: Array | None = None  # of a product in f16 steps: the magnitude of its largest factor
    unsigned = False  # known to hold no negative number, which saves taking its magnitude
    least = 0.0  # where it is above 0, no kernel holds less, however wide the error
    held: DType | None = None  # a type that it is already rounded to, or has paid for rounding to
    tidy = False  # small integers and constants, and what has come of them with no need of a narrow rounding
    deferred = 1.0  # a kernel may sum these terms while they are so many times larger, and divide afterwards
    is_mask = False  # 0s and 1s from a comparison, on some of which kernels may disagree
    ties: Ties | None = None  # of indices from a ranking
    up_to: Array | None = None  # as an op's output, anything from its value up to this is right too
    centred = False  # x - mean, or a multiple of it
    unfolded: "Bounded | None" = None  # of x - mean: the same with less error, as a variance takes it
    unrounded: Callable[[], Array] | None = None  # of one step on exact operands: where its result is exact too
    base: "Bounded | None" = None  # the array that this one is a view of
    views: "list[tuple[ref[Bounded], Callable[[Array], Array]]] | None" = None  # each with how it was taken

    def __init__(self, model: PrecisionModel, data: Any, error: Any = None, whole: float = math.inf) -> None:
        self.model = model
        # Exact data stays in its storage type until it is computed with, so a gather never widens a table.
        self.data: Array = np.asarray(data)
        self.error: Array | None = None if error is None else np.asarray(error)
        if self.error is not None and self.error.shape != self.data.shape:
            self.error = np.broadcast_to(self.error, self.data.shape).copy()
        self._whole = whole

    @property
    def owner(self) -> "Bounded":
        return self if self.base is None else self.base.owner

    @property
    def whole(self) -> float:
        """Finite while only + - * and movement have met integers: no partial result, in any order, exceeds it."""
        return self._whole if self.base is None else self.base.whole

    @whole.setter
    def whole(self, whole: float) -> None:
        self.owner._whole = whole

    @property
    def whole_operand(self) -> float:
        """`whole` as the next step meets it, which is after any rounding to a narrow type."""
        return self.whole if self.error is None or self.whole * self.model.steps.unit <= 1 else math.inf

    @property
    def accept(self) -> Callable[[Array], Array] | None:
        """Where there are several right answers: takes a kernel's answer to the nearest right one."""
        if (most := self.up_to) is not None:
            return lambda answer: np.maximum(self.value, np.fmin(answer.astype(np.float64), most))  # not NaN
        return None if self.ties is None else self.ties.accept

    @property
    def in_doubt(self) -> bool:
        """Indices that a kernel could rightly choose otherwise."""
        return self.ties is not None and bool(self.ties.doubtful.any())

    @property
    def value(self) -> Array:
        return self.data.astype(np.float64, copy=False)

    @property
    def magnitude(self) -> Array:
        """Not to be written into."""
        return self.value if self.unsigned else np.abs(self.value)

    @property
    def spread(self) -> Array:
        """The error, as an array even where there is none."""
        return np.zeros(self.shape) if self.error is None else self.error

    @property
    def discrete(self) -> bool:
        """Integers or booleans, which every kernel computes exactly."""
        return self.data.dtype.kind in "iub"

    def under(self, model: PrecisionModel, copy: bool = False) -> "Bounded":
        """The same numbers and all that is known of them, for steps at another precision. It shares their memory."""
        if model is self.model and not copy:
            return self
        other = object.__new__(Bounded)
        vars(other).update(vars(self), model=model)
        if self.unfolded is not None:
            other.unfolded = self.unfolded.under(model)
        return other

    def lift(self, other: Any) -> "Bounded":
        """Another operand. A constant that the kernel's type cannot hold costs one rounding."""
        if isinstance(other, Bounded) and not other.discrete:
            return other
        lifted = self._constant(other)
        lifted.tidy = True
        return lifted

    def _constant(self, other: Any) -> "Bounded":
        given = other.data if isinstance(other, Bounded) else np.asarray(other)
        if given.dtype.kind == "c":
            raise Unbounded("gpudiff has no budget for complex numbers; write the two parts separately")
        value, dtype = given.astype(np.float64), self.model.steps
        if isinstance(other, Bounded) and other.ties is not None and other.in_doubt:
            return Bounded(self.model, value, np.where(other.ties.doubtful, np.inf, 0))
        whole = max(highest(value), -lowest(value)) if given.dtype.kind in "iub" else largest_integer(value)
        if whole * dtype.unit <= 1:
            return Bounded(self.model, value, None, whole)
        if dtype is F16 and isinstance(other, Bounded) and whole > F16.limits[1] and not trace().simulation:
            trace().outgrew_f16 = True  # converting an integer tensor is a step, which may overflow as any other
            if self.model.overflows:
                error = np.where(np.abs(value) > F16.limits[1], np.inf, np.abs(value) * self.model.step)
                return Bounded(self.model, value, error, whole)
        if (held := value.astype(dtype.numpy) == value).all():
            return Bounded(self.model, value, None, whole)
        if run := trace().simulation:
            if value.size > 1 or run.kind == "literal":
                value = np.where(held | (np.abs(value) < dtype.tiny), value, run.rounded(value, dtype))
            elif run.leans:  # a kernel may spell the constant in another way, which rounds otherwise
                value = value * (1 + run.lean(abs(value.item())) * self.model.step / 2)
            return Bounded(self.model, value, None, whole)
        # A constant that vanishes, as a small epsilon does in f16, has left the range as one that overflows has.
        underflow: Any = self.model.underflow(dtype)
        if dtype is F16 and not self.model.overflows:
            trace().vanished_in_f16 |= bool((~held & (np.abs(value) <= underflow)).any())
            underflow = np.minimum(underflow, np.abs(value) / 2)
        return Bounded(self.model, value, np.where(held, 0, np.abs(value) * self.model.step + underflow), whole)

    @property
    def dtype(self) -> np.dtype[Any]:
        """What a kernel would hold, so that `np.finfo(x.dtype)` and `y.astype(x.dtype)` mean what they say."""
        return np.dtype(np.float32) if self.data.dtype == np.float64 else self.data.dtype

    def item(self, *index: int) -> Any:
        if self.discrete:
            return self.__array__().item(*index)
        return self.ravel()[index] if len(index) == 1 else self[index] if index else self.reshape(())

    def tolist(self) -> Any:
        return [part.tolist() for part in self] if self.ndim else self.item()

    def view(self, dtype: Any) -> "Bounded":
        """Reads the same bits as another dtype, which must be an integer."""
        if np.dtype(dtype).kind not in "iub":
            raise Unbounded("gpudiff has no budget for reading bits as floats")
        return Bounded(self.model, self.__array__().view(dtype))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.is_mask:
            raise Unbounded("rounding can change the outcome of this comparison; use np.where to choose")
        if not self.discrete:
            raise Unbounded(
                "turning a tensor into a plain array, number or truth value would drop its budget; "
                "use np.where to choose, and np.zeros_like(x, shape=...) for an array to fill"
            )
        if self.in_doubt:
            raise Unbounded(
                "these indices rank tied values, so a kernel may choose others; only a tensor can take them"
            )
        return np.array(self.data, dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self.__array__() if self.discrete else (self != 0).__array__())

    def __index__(self) -> int:
        return operator.index(self.__array__())

    def __int__(self) -> int:
        return int(self.astype(np.int64).__array__())

    def __float__(self) -> float:
        return float(self.__array__())

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if method == "__call__":
            if not kwargs and not self.discrete and (found := RULES.get(ufunc.__name__)):  # most calls, so kept short
                return found(*map(self.lift, args))
            return self._apply(ufunc.__name__, ufunc, args, kwargs, elementwise=ufunc is not np.matmul)
        if method == "outer":
            a, b = args
            return ufunc(np.reshape(a, np.shape(a) + (1,) * np.ndim(b)), b, **kwargs)
        return self._apply(f"{ufunc.__name__}.{method}", getattr(ufunc, method), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return self._apply(function.__name__, function, args, dict(kwargs))

    def _apply(self, name: str, function: Any, args: Any, kwargs: Any, elementwise: bool = False) -> Any:
        if name in CONSTRUCTORS:
            return CONSTRUCTORS[name](self, function, *args, **kwargs)
        if (out := kwargs.pop("out", None)) is not None:
            out, chosen = out[0] if isinstance(out, tuple) else out, kwargs.pop("where", None) if elementwise else None
            result = self._apply(name, function, args, kwargs, elementwise)
            RULES["copyto"](out, result if chosen is None else np.where(chosen, result, out))
            return out
        if self.discrete and name not in NEVER_PLAIN and all_discrete([*args, *kwargs.values()]):
            result = function(*plain(args), **{key: plain(value) for key, value in kwargs.items()})
            parts = result if isinstance(result, tuple | list) else [result]
            if result is None or isinstance(result, int):
                return result
            if all(np.asarray(part).dtype.kind in "iub" for part in parts):
                wrapped = [Bounded(self.model, part) for part in parts]
                return tuple(wrapped) if parts is result else wrapped[0]
        if name not in RULES:
            raise Unbounded(f"gpudiff has no budget for np.{name}")
        # The case's `precision` says how the kernel computes, so asking for wide arithmetic changes nothing.
        if not name.endswith(("_like", "astype")) and kwargs.get("dtype", "") in (None, float, np.float32, np.float64):
            del kwargs["dtype"]
        if name == "sum" and "where" in kwargs:
            args = (np.where(kwargs.pop("where"), args[0], 0), *args[1:])
        if name.endswith(".at") and not isinstance(args[0], Bounded):
            raise Unbounded(INTO_PLAIN)
        if elementwise and kwargs:
            raise Unbounded(f"gpudiff has no budget for np.{name} with {', '.join(kwargs)}=")
        try:
            return RULES[name](*(map(self.lift, args) if elementwise else args), **kwargs)
        except TypeError as error:
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
            raise Unbounded(f"gpudiff has no budget for np.{name} with these arguments: {error}") from None


def all_discrete(values: Any) -> bool:
    if isinstance(values, Bounded):
        return values.discrete and not values.in_doubt
    return all(map(all_discrete, values)) if isinstance(values, list | tuple) else True


def plain(values: Any) -> Any:
    """Indices and other integer tensors as numpy's own arrays."""
    if isinstance(values, Bounded):
        return values.__array__()
    return type(values)(map(plain, values)) if isinstance(values, list | tuple) else values


def lift_all(*operands: Any) -> list[Bounded]:
    first = next(operand for operand in operands if isinstance(operand, Bounded))
    return [first.lift(operand) for operand in operands]


def largest_integer(values: Array) -> float:
    """The largest magnitude if all the values are integers, else infinity."""
    if not values.size:
        return 0
    if values.size == 1:
        return abs(only) if (only := float(values.item())).is_integer() else math.inf
    # A look at one element settles it for most data.
    if float(values.item(0)).is_integer() and (np.rint(values) == values).all():
        return float(np.abs(values).max())
    return math.inf
