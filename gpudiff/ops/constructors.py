"""Arrays that a user's op makes for itself.

`np.zeros(n)` sees none of the op's tensors, so numpy would return a plain array, which cannot hold a budget.
In the op's module we stand in for such calls, and while the op runs they return the oracle's arrays.
"""

import functools
import math
from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import numpy as np

from gpudiff.ops import special

_tensor: ContextVar[Any] = ContextVar("tensor", default=None)  # one of the running op's inputs


def holds_tensor(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(holds_tensor, value))
    return hasattr(value, "__array_function__") and not isinstance(value, np.ndarray)


def _constructor(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        tensor = _tensor.get()
        return function(*args, **kwargs) if tensor is None else tensor.__array_function__(function, (), args, kwargs)

    return call


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    """numpy does not look for tensors inside a list, as in `np.sum([a, b], axis=0)`."""
    return lambda a, *args, **kwargs: function(_NUMPY["asarray"](a) if holds_tensor(a) else a, *args, **kwargs)


def _scalar(function: Callable[..., Any], on_tensors: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: (on_tensors if holds_tensor(args) else function)(*args)


def _vectorize(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return special.erf if function is _MATH["erf"] else np.vectorize(function, *args, **kwargs)


def _module(original: ModuleType, replaced: dict[str, Any]) -> ModuleType:
    module = ModuleType(original.__name__)
    vars(module).update(replaced, __getattr__=functools.partial(getattr, original))
    return module


MAKERS = ("zeros", "ones", "empty", "full", "eye", "arange")
CONVERTERS = ("array", "asarray", "asanyarray", "ascontiguousarray")
_NUMPY: dict[str, Any] = {"vectorize": _vectorize}
_NUMPY |= {name: _constructor(getattr(np, name)) for name in (*MAKERS, *CONVERTERS)}
_NUMPY |= {name: _reduction(getattr(np, name)) for name in ("sum", "mean", "prod", "max", "min")}
_MATH = {"erf": _scalar(math.erf, special.erf)} | {
    name: _scalar(getattr(math, name), getattr(np, name))
    for name in ("sqrt", "exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "pow", "fabs")
}
_STAND_INS = {
    id(original): stand_in
    for module, replaced in ((np, _NUMPY), (math, _MATH))
    for original, stand_in in (
        (module, _module(module, replaced)),
        *((getattr(module, name), function) for name, function in replaced.items()),
    )
}


class UserFunction:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function
        names = getattr(function, "__globals__", {})
        names.update({name: _STAND_INS[id(value)] for name, value in names.items() if id(value) in _STAND_INS})

    def __call__(self, **arguments: Any) -> Any:
        token = _tensor.set(next(filter(holds_tensor, arguments.values()), None))
        try:
            return self.__wrapped__(**arguments)
        finally:
            _tensor.reset(token)
