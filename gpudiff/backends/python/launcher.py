"""Calls the Python function that is the kernel."""

import inspect
import platform
from collections.abc import Callable, Collection
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from gpudiff.backends.launching import BaseLauncher, Buffers, Changes, Driver, Json
from gpudiff.backends.python.calling import call
from gpudiff.backends.python.large import call_large
from gpudiff.errors import Place, UserError, suggest
from gpudiff.files import load_function


class Launcher(BaseLauncher):
    @classmethod
    def drivers(cls) -> list[Driver]:
        return [Driver({}, solitary=True)]  # a user's module may load a whole model

    @classmethod
    def needs(cls, device: str) -> tuple[list[str], str]:
        return [], "It also needs whatever the function imports."

    def __init__(self) -> None:
        driver = f"Python {platform.python_version()}"
        self.about = {"id": "python:local", "name": "Python functions", "driver": driver, "api": "ieee"}

    def run(self, request: Json, compiled: list[Any], buffers: Buffers) -> Changes:
        """Tensors are views of the whole buffers, so a stray write lands in a guard."""
        file, values = request["file"], request["values"]
        function = load_function(Path(file), request["function"])
        parameters = _parameters(function, values, request["given"], file)
        annotations, devices = " ".join(str(each.annotation) for each in parameters), None
        if "torch.Tensor" in annotations or (request["pytorch"] and "ndarray" not in annotations):
            devices = dict.fromkeys(buffers, "cuda" if import_module("torch").cuda.is_available() else "cpu")
        bound, taken = _bound(function, parameters, request)
        changes, self.remark = call(bound, taken, request["outputs"], buffers, devices)
        if large := request.get("large"):
            bound, taken = _bound(function, parameters, large)
            changes, self.remark = call_large(bound, request, large | {"tensors": taken}, buffers, changes, devices)
        return changes


def _bound(
    function: Callable[..., Any], parameters: list[inspect.Parameter], request: Json
) -> tuple[Callable[..., Any], Json]:
    """Give the function the request's values, and pick the tensors that it takes."""
    values, tensors = request["values"], request["tensors"]
    names = [*(each.name for each in parameters), *request["given"]]
    bound = partial(function, **{name: _tuples(values[name]) for name in names if name in values})
    return bound, {name: tensors[name] for name in names if name in tensors}


def _parameters(
    function: Callable[..., Any], known: Collection[str], given: Collection[str], file: str
) -> list[inspect.Parameter]:
    """List the function's parameters. Each needs a default or a `known` name, and it must take all that are `given`."""
    place = Place(file, getattr(getattr(function, "__code__", None), "co_firstlineno", 0))
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        raise UserError("the kernel's parameters have no names; call it from a function of your own", place) from None
    named = [p for p in parameters if p.kind is not p.VAR_KEYWORD]
    names, takes_any = [p.name for p in named], len(named) < len(parameters)
    for name in given:
        if name not in names and not takes_any:
            raise UserError(f"`args` gives '{name}', which the function does not take{suggest(name, names)}", place)
    for p in named:
        if p.default is p.empty and p.kind is p.POSITIONAL_ONLY:
            raise UserError(f"'{p.name}' is positional-only, but parameters bind by name", place)
        if p.default is p.empty and p.name not in known:
            raise UserError(f"nothing binds '{p.name}'; give it under `args`{suggest(p.name, known)}", place)
    return named


def _tuples(value: Any) -> Any:
    """A case's lists are tuples, which JSON turns into lists."""
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
