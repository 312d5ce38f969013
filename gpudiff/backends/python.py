"""A Python function as the kernel, so that Triton, PyTorch and JAX code can be checked."""

import inspect
import platform
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gpudiff.backends.arrays import slot, write_outputs
from gpudiff.backends.base import Device, Driver, Fault, Skip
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
        # The function may use any API, so it gets the loosest.
        self.info = DeviceInfo("python:local", "Python functions", f"Python {platform.python_version()}", "wgsl")

    def run(self, launch: Launch, compiled: list[Any], before: list[Array]) -> list[Array]:
        node = launch.node
        assert node is not None and node.function is not None
        file, name = node.function
        function = load_function(Path(file), name)
        parameters = inspect.signature(function).parameters.values()
        memory = _Torch(before) if any("torch.Tensor" in str(p.annotation) for p in parameters) else _Numpy(before)
        known = node.arguments or {}
        arguments = {}
        for parameter in parameters:
            if parameter.name in known:
                value = known[parameter.name]
                if isinstance(value, View):
                    value = memory.tensor(slot(launch, value), value) if value else None
                arguments[parameter.name] = value
            elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD:
                place = Place(file, getattr(getattr(function, "__code__", None), "co_firstlineno", 0))
                hint = suggest(parameter.name, known)
                raise UserError(f"nothing binds '{parameter.name}'; give it under `args`{hint}", place)
        try:
            result = function(**arguments)
            results = () if result is None else result if isinstance(result, tuple | list) else (result,)
            arrays = {
                name: as_numpy(value) for name, value in zip(node.outputs, results, strict=False) if value is not None
            }
            after = memory.after()
        except NotImplementedError as error:
            raise Skip(str(error) or "the function does not implement this") from None
        except Exception as error:
            raise Fault("crash", f"{raised_at(error, file)}: {type(error).__name__}: {error}") from None
        return write_outputs(launch, after, arrays)


class _Numpy:
    """Tensors are views of the whole buffers, so a stray write lands in a guard."""

    def __init__(self, before: list[Array]) -> None:
        self.buffers = [memory.copy() for memory in before]

    def tensor(self, slot: int, view: View) -> Any:
        return view.within(self.buffers[slot][FRONT:])

    def after(self) -> list[Array]:
        return self.buffers


class _Torch:
    def __init__(self, before: list[Array]) -> None:
        self.torch: Any = sys.modules.get("torch") or __import__("torch")
        device = "cuda" if self.torch.cuda.is_available() else "cpu"
        self.buffers = [self.torch.tensor(memory, device=device) for memory in before]

    def tensor(self, slot: int, view: View) -> Any:
        if view.type.nibbles or view.type.block > 1:
            return self.buffers[slot][FRONT : FRONT + view.end]
        typed = self.buffers[slot].view(getattr(self.torch, view.type.numpy.name))
        return typed.as_strided(view.shape, view.strides, FRONT // view.type.itemsize + view.offset)

    def after(self) -> list[Array]:
        return [buffer.cpu().numpy() for buffer in self.buffers]


def as_numpy(value: Any) -> Array:
    torch: Any = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        value = value.detach().cpu()
        if value.dtype == torch.bfloat16:  # which numpy itself lacks
            return np.asarray(value.view(torch.int16)).view(DTYPES["bf16"].numpy)
    return np.asarray(value.get() if hasattr(value, "__cuda_array_interface__") and hasattr(value, "get") else value)
