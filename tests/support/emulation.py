"""A simulated kernel: it runs an op's definition in f32, with its own order of summing and its own formulas."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from gpudiff import formats
from gpudiff.ops import Op
from gpudiff.oracle import Input, PrecisionModel, Reference

F = np.float32
APIS = ("wgsl", "opencl", "cuda")


def sequential(terms):
    return np.cumsum(terms, -1, dtype=terms.dtype)[..., -1]


def pairwise(terms):
    while terms.shape[-1] > 1:
        even = terms.shape[-1] // 2 * 2
        terms = np.concatenate([terms[..., 0:even:2] + terms[..., 1:even:2], terms[..., even:]], -1)
    return terms[..., 0]


def lanes(terms, width=32):
    terms = np.concatenate([terms, np.zeros((*terms.shape[:-1], -terms.shape[-1] % width), terms.dtype)], -1)
    return pairwise(sequential(terms.reshape(*terms.shape[:-1], -1, width).swapaxes(-1, -2)))


ORDERS = {
    "sequential": sequential,
    "reversed": lambda terms: sequential(terms[..., ::-1]),
    "pairwise": pairwise,
    "lanes": lanes,
}


def polynomial_erf(x):
    """Abramowitz and Stegun 7.1.26."""
    t = 1 / (1 + F(0.3275911) * np.abs(x))
    series = np.polyval(F([1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0]), t)
    return np.sign(x) * (1 - series * np.exp(-x * x))


def accurate(function):
    """numpy's own f32 functions are some ULP off, which is more than CUDA allows."""
    return lambda *args: function(*(np.asarray(x, np.float64) for x in args)).astype(F)


SHORTCUTS = {
    "divide": lambda a, b: a * (1 / b),
    "exp": lambda x: accurate(np.exp2)(x * F(np.log2(np.e))),
    "tanh": lambda x: np.sign(x) * (1 - 2 / (accurate(np.exp)(2 * np.abs(x)) + 1)),
    "erf": polynomial_erf,
}
FUNCTIONS = (np.exp, np.log, np.sin, np.cos, np.tan, np.tanh, np.sinh, np.cosh, np.arctan, np.power, np.float_power)


@dataclass(frozen=True)
class Style:
    order: str
    formula: int = 0  # of those that an op offers
    shortcuts: bool = False
    steps: type = F  # every step's result is rounded to this


STYLES = [Style("sequential"), Style("reversed", 1, True), Style("pairwise", 2), Style("lanes", 0, True)]


def unwrapped(value):
    if isinstance(value, Emulated):
        return value.data
    return type(value)(map(unwrapped, value)) if isinstance(value, list | tuple) else value


class Emulated(NDArrayOperatorsMixin):
    def __init__(self, style, data):
        data = np.asarray(data)
        self.style, self.data = style, data if data.dtype.kind in "iub" else data.astype(F, copy=False)

    def wrapped(self, value):
        if isinstance(value, list | tuple):
            return type(value)(map(self.wrapped, value))
        return Emulated(self.style, value) if isinstance(value, np.ndarray | np.generic) else value

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self.data, name)
        if name in ("sum", "mean", "prod"):
            return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)
        if callable(found):
            return lambda *args, **kwargs: self.wrapped(found(*unwrapped(args), **kwargs))
        return self.wrapped(found)

    def __len__(self):
        return len(self.data)

    def __bool__(self):
        return bool(self.data)

    def __array__(self, dtype=None, copy=None):
        return np.array(self.data, dtype, copy=copy)

    def __iter__(self):
        return map(self.wrapped, self.data)

    def __getitem__(self, index):
        return self.wrapped(self.data[unwrapped(index)])

    def __setitem__(self, index, value):
        self.data[unwrapped(index)] = unwrapped(value)

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        args = unwrapped(args)
        if method != "__call__":
            return self.wrapped(getattr(ufunc, method)(*args, **kwargs))
        if ufunc is np.divide or any(np.asarray(x).dtype.kind == "f" for x in args):
            args = [np.asarray(x, F) for x in args]
            if ufunc is np.matmul:
                return self.rounded(self.matmul(*args))
            if self.style.shortcuts and ufunc.__name__ in SHORTCUTS:
                return self.rounded(SHORTCUTS[ufunc.__name__](*args))
        return self.rounded((accurate(ufunc) if ufunc in FUNCTIONS else ufunc)(*args))

    def rounded(self, value):
        """What leaves the narrow type's range stays wide, as a correct kernel's must."""
        if value.dtype == F:
            narrow = np.asarray(value).astype(self.style.steps).astype(F)
            value = np.where(np.isfinite(narrow) & (narrow != 0), narrow, value)
        return self.wrapped(value)

    def __array_function__(self, function, types, args, kwargs):
        name, args = function.__name__, unwrapped(args)
        if name == "either":
            chosen = args[self.style.formula % len(args)]
            return self.wrapped(np.where(np.isfinite(chosen), chosen, args[0]))
        if name == "in_f32":
            return Emulated(replace(self.style, steps=F), args[0])
        if name in ("sum", "mean") and args[0].dtype == F:
            return self.rounded(self.sum_(name == "mean", *args, **kwargs))
        if name in SHORTCUTS and self.style.shortcuts:
            return self.wrapped(SHORTCUTS[name](*args))
        return self.wrapped(function(*args, **kwargs))

    def sum_(self, mean, x, axis=None, keepdims=False):
        axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
        moved = np.moveaxis(x, axes, range(-len(axes), 0))
        terms = moved.reshape(*moved.shape[: x.ndim - len(axes)], -1)
        total = ORDERS[self.style.order](terms)
        if mean:
            total = total * F(1 / terms.shape[-1]) if self.style.shortcuts else total / F(terms.shape[-1])
        return np.expand_dims(total, axes) if keepdims else total

    def matmul(self, a, b):
        terms = np.atleast_2d(a)[..., None, :] * (b[None] if b.ndim == 1 else b.mT)[..., None, :, :]
        return ORDERS[self.style.order](terms).reshape((a @ b).shape)


def values_of(given):
    return given.dtype.numbers(given.data)


def emulate(op, inputs, attrs, style):
    with np.errstate(all="ignore"):
        result = op.function(**{name: Emulated(style, values_of(x).copy()) for name, x in inputs.items()}, **attrs)
    return [np.asarray(part) for part in (result if isinstance(result, tuple) else [result])]


def ratios(reference, answers):
    """Each output's errors over their budgets, with NaN for the elements that are not judged."""
    found = [np.full(np.shape(answer), np.nan) for answer in answers]
    assert [ratio.shape for ratio in found] == reference.shapes
    for region, blocks in reference.blocks():
        for block, answer, ratio in zip(blocks, answers, found, strict=True):
            theirs = np.asarray(answer)[(*region, ...)]
            ours = block.value if block.accept is None else block.accept(theirs)
            with np.errstate(all="ignore"):
                over = np.where(theirs == ours, 0, np.abs(theirs.astype(float) - ours) / block.budget)
                ratio[(*region, ...)] = np.where(block.budget < np.inf, np.nan_to_num(over, nan=np.inf), np.nan)
    return found


def as_input(array):
    array = np.asarray(array)
    return Input(array.copy(), formats.find(array.dtype.name))


def judge(op, answer, *, api="opencl", attrs=None, **arrays):
    """The errors over the budgets of one output. A plain function is run as a user's op."""
    op = op if isinstance(op, Op) else Op("mine", op, file="mine.py")
    inputs = {name: as_input(array) for name, array in arrays.items()}
    reference = Reference(op, inputs, attrs or {}, [as_input(answer).dtype], PrecisionModel(api))
    return ratios(reference, [answer])[0]


def passes(*args, **kwargs):
    """With every element judged."""
    return bool((judge(*args, **kwargs) <= 1).all())


def fails(*args, **kwargs):
    return bool((judge(*args, **kwargs) > 1).any())
