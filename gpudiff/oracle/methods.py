"""An ndarray's operators and methods, each in terms of the numpy function that does the same."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from gpudiff.formats import Array, Shape
from gpudiff.oracle.rules import RULES, Unbounded


class ArrayMethods(NDArrayOperatorsMixin):
    data: Array

    @property
    def shape(self) -> Shape:
        return tuple(self.data.shape)

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def size(self) -> int:
        return self.data.size

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def flat(self) -> Any:
        return self.ravel() if self.data.flags.c_contiguous else _refuse("flat", self)

    @property
    def mT(self) -> Any:
        return self.swapaxes(-1, -2)

    def reshape(self, *shape: Any) -> Any:
        return RULES["reshape"](self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        return RULES["transpose"](self, (axes[0] if len(axes) == 1 else axes) or None)

    def flatten(self) -> Any:
        return self.copy().ravel()

    def fill(self, value: Any) -> None:
        self[...] = value

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    if TYPE_CHECKING:  # the other methods are added below

        def __getattr__(self, name: str) -> Any: ...

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        return RULES["getitem"](self, index)

    def __setitem__(self, index: Any, other: Any) -> None:
        RULES["setitem"](self, index, other)


def _refuse(name: str, x: ArrayMethods) -> NoReturn:
    raise Unbounded(f"gpudiff has no budget for the array's .{name}")


def _method(name: str) -> Any:
    """`x.sum(...)` is `np.sum(x, ...)`, and so on."""
    function = getattr(np, name, None)
    if name in ("sort", "put", "partition", "resize") or not callable(function):
        return property(partial(_refuse, name))
    return lambda x, *args, **kwargs: x.__array_function__(function, (), (x, *args), kwargs)


# A `__getattr__` would do this too, but it slows the reading of every other attribute.
for _name in dir(np.ndarray):
    if not (_name.startswith("_") or _name == "data" or hasattr(ArrayMethods, _name)):
        setattr(ArrayMethods, _name, _method(_name))
