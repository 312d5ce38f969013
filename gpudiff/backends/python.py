"""A Python function as the kernel, so that Triton, PyTorch and JAX code can be checked."""

import inspect
import platform
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from gpudiff.backends.arrays import slot, write_outputs
from gpudiff.backends.base import Device, Driver, Fault, Skip
from gpudiff.backends.torch_guards import Overrun, guarded_allocations
from gpudiff.dtypes import DTYPES, Array
from gpudiff.errors import Place, UserError, suggest
from gpudiff.files import load_function, raised_at
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.launch import FRONT, Launch
from gpudiff.plan.views import View

REMEDY = "none is needed"


def drivers() -> list[Driver]:
    return [Driver({}, solitary=True)]  # a user's module may load a whole model


def find() -> list[Callable[[], Device]]:
    return [Python]


class Python(Device):
    def __init__(self) -> None:
        self.info = DeviceInfo("python:local", "Python functions", f"Python {platform.python_version()}", "ieee")

    def run(self, launch: Launch, compiled: list[Any], before: list[Array]) -> list[Array]:
        node = launch.node
        assert node is not None and node.function is not None
        file, name = node.function
        function = load_function(Path(file), name)
        known = node.arguments or {}
        parameters = _parameters(function, known, file)
        memory = _Torch(before) if any("torch.Tensor" in str(p.annotation) for p in parameters) else _Numpy(before)
        arguments = {p.name: known[p.name] for p in parameters if p.name in known}
        for key, view in arguments.items():
            if isinstance(view, View):
                arguments[key] = memory.tensor(slot(launch, view), view) if view else None
        try:
            with memory.guarding():
                result = function(**arguments)
            results = () if result is None else result if isinstance(result, tuple | list) else (result,)
            arrays = {
                name: as_numpy(value) for name, value in zip(node.outputs, results, strict=False) if value is not None
            }
            after = memory.after()
        except Overrun as error:
            raise Fault("overrun", str(error)) from None
        except NotImplementedError as error:
            raise Skip(str(error) or "the function does not implement this") from None
        except Exception as error:
            raise Fault("crash", f"{raised_at(error, file)}: {type(error).__name__}: {error}") from None
        return write_outputs(launch, after, arrays)


def _parameters(function: Callable[..., Any], known: dict[str, Any], file: str) -> list[inspect.Parameter]:
    """Each of them has a default, or a name that the case knows."""
    place = Place(file, getattr(getattr(function, "__code__", None), "co_firstlineno", 0))
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        raise UserError("the kernel's parameters have no names; call it from a function of your own", place) from None
    named = [p for p in parameters if p.kind is not p.VAR_KEYWORD]
    for p in named:
        if p.default is p.empty and p.kind is p.POSITIONAL_ONLY:
            raise UserError(f"'{p.name}' is positional-only, but parameters bind by name", place)
        if p.default is p.empty and p.name not in known:
            raise UserError(f"nothing binds '{p.name}'; give it under `args`{suggest(p.name, known)}", place)
    return named


class _Numpy:
    """Tensors are views of the whole buffers, so a stray write lands in a guard."""

    def __init__(self, before: list[Array]) -> None:
        self.buffers = [memory.copy() for memory in before]

    def tensor(self, slot: int, view: View) -> Any:
        return view.within(self.buffers[slot][FRONT:])

    def guarding(self) -> AbstractContextManager[None]:
        return nullcontext()

    def after(self) -> list[Array]:
        return self.buffers


class _Torch:
    def __init__(self, before: list[Array]) -> None:
        self.torch: Any = import_module("torch")
        device = "cuda" if self.torch.cuda.is_available() else "cpu"
        self.buffers = [self.torch.tensor(memory, device=device) for memory in before]

    def tensor(self, slot: int, view: View) -> Any:
        if view.type.nibbles or view.type.block > 1:
            return self.buffers[slot][FRONT : FRONT + view.end]
        typed = self.buffers[slot].view(getattr(self.torch, view.type.numpy.name))
        return typed.as_strided(view.shape, view.strides, FRONT // view.type.itemsize + view.offset)

    def guarding(self) -> AbstractContextManager[None]:
        return guarded_allocations(self.torch)

    def after(self) -> list[Array]:
        return [buffer.cpu().numpy() for buffer in self.buffers]


def as_numpy(value: Any) -> Array:
    torch: Any = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        value = value.detach().cpu()
        if value.dtype == torch.bfloat16:  # which numpy itself lacks
            return np.asarray(value.view(torch.int16)).view(DTYPES["bf16"].numpy)
    return np.asarray(value.get() if hasattr(value, "__cuda_array_interface__") and hasattr(value, "get") else value)
