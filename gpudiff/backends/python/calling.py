"""Calling a function on views of the guarded buffers, for a case's Python kernel and for `gpudiff.verify` alike."""

import contextlib
import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np

from gpudiff.backends.launching import Buffers, Changes, Fault, Json, Skip
from gpudiff.backends.tensors import Array, numpy_type, view, with_outputs

# A compiler would catch these before the kernel ran. They show no wrong result, so their reason is `compile`.
_SLIPS = (NameError, ImportError, SyntaxError, AttributeError, TypeError, OSError)
_FRAMES = 5  # of a traceback
_HIDDEN = {"gpudiff", "torch", "torch_guards", __name__}  # modules whose frames it leaves out


def call(
    function: Callable[..., Any],
    tensors: Mapping[str, Json],
    outputs: Mapping[str, Json | None],
    buffers: Buffers,
    devices: Mapping[str, Any] | None,
    constants: Collection[str] = (),
) -> tuple[Changes, str | None]:
    """Calls the function with these tensors by name, and returns the buffers as it left them, with any remark.

    `devices` has PyTorch's device for each buffer, or is None for numpy. The function may cache the `constants`.
    """
    remark = None
    with faults():
        if devices is None:
            after = {name: memory.copy() for name, memory in buffers.items()}
            result = function(**{name: view(layout, after) for name, layout in tensors.items()})
        else:
            varied = tensors.keys() - {*constants, *outputs}
            result, after, remark = _call_with_torch(function, tensors, varied, buffers, devices)
        results = result if isinstance(result, tuple | list) else (result,)
        pairs = zip(outputs, results, strict=False)
        arrays = {name: as_numpy(value) for name, value in pairs if outputs[name] and value is not None}
    layouts = {name: layout for name, layout in outputs.items() if layout}
    if devices is not None:
        arrays = {name: _poison_kept(array, view(layouts[name], after)) for name, array in arrays.items()}
    return with_outputs(after, layouts, arrays), remark


@contextlib.contextmanager
def faults() -> Iterator[None]:
    """Turns a kernel's exception into a fault, or a skip."""
    try:
        yield
    except (Fault, Skip):
        raise
    except NotImplementedError as error:
        raise Skip(str(error) or "the function does not implement this") from None
    except (Exception, SystemExit) as error:
        slip = isinstance(error, _SLIPS) or "Compil" in type(error).__name__  # as Triton's CompilationError
        is_fatal = not _is_device_usable() or "CUDA_ERROR" in str(error) or "cudaError" in str(error)
        raise Fault("compile" if slip else "crash", _described(error), is_fatal) from None


def _is_device_usable() -> bool:
    """Says whether CUDA still answers. After an illegal access it refuses every call until the process ends."""
    torch: Any = sys.modules.get("torch")
    try:
        if torch and torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True


def _call_with_torch(
    function: Callable[..., Any],
    tensors: Mapping[str, Json],
    varied: Collection[str],
    buffers: Buffers,
    devices: Mapping[str, Any],
) -> tuple[Any, Buffers, str | None]:
    import torch

    from gpudiff.backends.python.torch_guards import guarded_call

    memory = {name: torch.tensor(array, device=devices.get(name, "cpu")) for name, array in buffers.items()}
    given = {name: torch_view(torch, layout, memory) for name, layout in tensors.items()}
    floats = [given[name] for name in varied if given[name].is_floating_point()]
    result, remark = guarded_call(lambda: function(**given), list(memory.values()), floats)
    return result, {name: as_numpy(tensor) for name, tensor in memory.items()}, remark


def torch_view(torch: Any, layout: Json, buffers: Buffers) -> Any:
    memory, size = buffers[layout["buffer"]], numpy_type(layout["dtype"]).itemsize
    if layout["packed"] or layout["dtype"].startswith("V"):  # these come as their buffer's bytes
        return memory[slice(*layout["extent"])]
    strides = [stride // size for stride in layout["strides"]]
    return memory.view(getattr(torch, layout["dtype"])).as_strided(layout["shape"], strides, layout["start"] // size)


def _poison_kept(result: Array, output: Array) -> Array:
    """Puts the output's own poison where a result holds that of `torch.empty`, so that it counts as unwritten."""
    from gpudiff.backends.python.torch_guards import POISON

    if (result.shape, result.dtype) != (output.shape, output.dtype) or result.itemsize < 2 or result.dtype.kind in "iu":
        return result
    poison = np.full(result.itemsize // 2, POISON, np.uint16).view(f"u{result.itemsize}")[0]
    return np.where(result.view(poison.dtype) == poison, output, result)


def _described(error: BaseException) -> str:
    """Returns the exception with its place in the kernel's own file, and then the end of its traceback."""
    steps = list(traceback.walk_tb(error.__traceback__))
    shown = [step for step in steps if step[0].f_globals.get("__name__", "").partition(".")[0] not in _HIDDEN]
    frames = traceback.StackSummary.extract(iter(shown))
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f"{own[-1].filename}:{own[-1].lineno}: " if own else ""
    first, *rest = f"{place}{type(error).__name__}: {error}".splitlines()
    lines = [f"  {frame.filename}:{frame.lineno} in {frame.name}: {frame.line}" for frame in frames[-_FRAMES:]]
    return "\n".join([first, *(["Traceback (most recent call last):"] if lines else []), *lines, *rest])


def _unpaired(pairs: Array) -> Array:
    """Unpack PyTorch's pairs of 4-bit floats. They lie along the last axis, or the one before it in a transpose."""
    if pairs.ndim > 1 and pairs.strides[-2] == 1 < pairs.strides[-1]:
        return _unpaired(pairs.mT).mT
    codes = np.stack([pairs & 15, pairs >> 4], -1).reshape(*pairs.shape[:-1], -1)
    return codes.view(numpy_type("float4_e2m1fn"))


def as_numpy(value: Any) -> Array:
    """Bring a tensor of any framework to the host."""
    torch: Any = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        value, name = value.detach().cpu(), str(value.dtype).removeprefix("torch.")
        if name == "float4_e2m1fn_x2":
            return _unpaired(value.view(torch.uint8).numpy())
        if not hasattr(np, name):  # such as bfloat16
            return np.asarray(value.view(getattr(torch, f"int{8 * value.itemsize}"))).view(numpy_type(name))
    return np.asarray(value.get() if hasattr(value, "__cuda_array_interface__") and hasattr(value, "get") else value)
