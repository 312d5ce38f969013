"""Calling a PyTorch kernel on inputs that repeat those of a small launch, many times over along one axis."""

import math
import re
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import numpy as np

from gpudiff.backends.launching import OUT_OF_MEMORY, Buffers, Changes, Fault, Json, Skip, round_up
from gpudiff.backends.python.calling import as_numpy, faults, torch_view
from gpudiff.backends.tensors import Array, view, with_outputs

Tensor = Any  # PyTorch's, which is imported only for a kernel that takes them

NO_GPU = "its tensors are not PyTorch's, on a GPU", "it needs a GPU"
# How libraries say that memory is short, and how CUDA refuses a grid with over 65,535 groups along y or z.
_NO_MEMORY = re.compile("out of memory|ALLOC_FAILED|OutOfMemory")
_NO_LAUNCH = re.compile("CUDA.*invalid (configuration )?argument")
_ON_THE_CPU = 1 << 28  # bytes
_AT_ONCE = 1 << 25  # elements of an output that are compared


def call_large(
    function: Callable[..., Any],
    small: Json,
    large: Json,
    before: Buffers,
    changes: Changes,
    devices: Mapping[str, Any] | None,
) -> tuple[Changes, str]:
    """Returns the small launch's `changes`, with the period of each large output that is least like them in its place.

    So the judge sees one slice of each, and a gross error anywhere is in that slice. `small` and `large` are requests.
    """
    if devices is None:
        raise Skip(NO_GPU[0])
    torch, after, why = import_module("torch"), dict(changes), None
    try:
        with faults():
            results = _results(torch, function, large, _tiled(torch, small, large, before, devices))
            found = {name: _slice(torch, name, small, large, after, results[name]) for name in large["repeated"]}
    except Fault as fault:
        first = str(fault).splitlines()[0]
        if not (fault.reason == "compile" or _NO_MEMORY.search(first) or _NO_LAUNCH.search(first)):
            raise
        why = OUT_OF_MEMORY if _NO_MEMORY.search(first) else f"it cannot be launched there: {first}"
    results = {}
    torch.cuda.empty_cache()  # other processes share the GPU
    if why:
        raise Skip(why)
    remark = f"the slice is {', '.join(place for _, place in found.values())}"
    return with_outputs(after, small["outputs"], {name: values for name, (values, _) in found.items()}), remark


def _tiled(torch: Any, small: Json, large: Json, before: Buffers, devices: Mapping[str, Any]) -> Buffers:
    """Builds the large buffers. Inputs repeat their values and outputs their poison; scratch tensors are zeros."""
    ends: dict[str, int] = {}
    for layout in large["tensors"].values():
        ends[layout["buffer"]] = max(ends.get(layout["buffer"], 0), layout["extent"][1])
    before, padding = {name: before[name].copy() for name in ends}, large["padding"]
    for name in (name for name in padding or () if name in ends and name not in large["outputs"]):
        view(small["tensors"][name], before)[...] += padding[name]
    given = {name: torch.tensor(before[name], device=devices.get(name, "cpu")) for name in ends}
    if sum(end for name, end in ends.items() if given[name].is_cpu) > _ON_THE_CPU:
        raise Skip(NO_GPU[1])
    memory = {name: given[name].new_zeros(round_up(end, 8) + len(given[name])) for name, end in ends.items()}
    for name, layout in large["tensors"].items():
        buffer = layout["buffer"]
        if layout == small["tensors"][name]:
            memory[buffer][: len(given[buffer])] = given[buffer]
        elif name not in large["scratch"]:
            period = torch_view(torch, small["tensors"][name], given)
            periods = _periods(torch_view(torch, layout, memory), period)
            (periods if padding is None or buffer in large["outputs"] else periods[-1]).copy_(period)
    return memory


def _results(torch: Any, function: Callable[..., Any], large: Json, memory: Buffers) -> dict[str, Tensor]:
    """Calls the kernel. Each output is what it returned for that, or else what it wrote there."""
    from gpudiff.backends.python.torch_guards import Allocations

    given = {name: torch_view(torch, layout, memory) for name, layout in large["tensors"].items()}
    with Allocations():
        result = function(**given)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    layouts = {name: large["outputs"][name] for name in large["repeated"]}
    written = {name: torch_view(torch, each, memory) for name, each in layouts.items() if each["buffer"] in memory}
    returned = zip(large["outputs"], result if isinstance(result, tuple | list) else (result,), strict=False)
    return written | {name: torch.as_tensor(value).detach() for name, value in returned if value is not None}


def _slice(torch: Any, name: str, small: Json, large: Json, after: Buffers, result: Tensor) -> tuple[Array, str]:
    """Returns the period of an output that the judge should see, and where it lies."""
    if list(result.shape) != (shape := large["outputs"][name]["shape"]):
        raise Fault("value", f"{name} has the shape {list(result.shape)}, expected {shape}")
    layout = small["outputs"][name]
    usual = torch_view(torch, layout, {layout["buffer"]: torch.tensor(after[layout["buffer"]], device=result.device)})
    if (padding := large["padding"]) is not None:
        last = as_numpy(result if result.shape == usual.shape else _periods(result, usual)[-1])
        return np.asarray(last - padding[name]) if name in padding else last.copy(), name
    periods, axis = _periods(result, usual), _axis(result, usual)
    distances = torch.cat([_distances(some, usual) for some in periods.split(_AT_ONCE // usual.numel() + 1)])
    chosen = len(periods) - 1 - int(distances.flip(0).argmax())  # of equals the last, whose offsets are largest
    length = usual.shape[axis]
    return as_numpy(periods[chosen]).copy(), f"{name}[{':, ' * axis}{chosen * length}:{(chosen + 1) * length}]"


def _distances(periods: Tensor, usual: Tensor) -> Tensor:
    periods, usual = periods.float(), usual.float()
    same = (periods == usual) | (periods.isnan() & usual.isnan())
    return (periods - usual).abs().nan_to_num(math.inf).masked_fill(same, 0).flatten(1).amax(1)


def _axis(whole: Tensor, period: Tensor) -> int:
    return next((i for i, length in enumerate(period.shape) if length != whole.shape[i]), 0)


def _periods(whole: Tensor, period: Tensor) -> Tensor:
    """Views a tensor as its periods, along a new first axis."""
    axis = _axis(whole, period)
    return whole.unflatten(axis, (-1, period.shape[axis])).movedim(axis, 0)
