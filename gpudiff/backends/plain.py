"""The translations into plain data that backends share."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from gpudiff.backends.launching import Buffers, Json
from gpudiff.plan.launch import FRONT, Argument, Constants, Headed, Launch, Local, Pointer, Program

if TYPE_CHECKING:
    from gpudiff.plan.views import View


def program(program: Program) -> Json:
    entry = None if program.unreadable else program.signature.entry
    return {"code": program.text, "trimmed": program.trimmed, "entry": entry, "options": list(program.options)}


def requests(launch: Launch, device: str, buffers: Buffers) -> Iterator[Json]:
    """Describe a compiled kernel's launch. A buffer has `front` bytes of guard, and then `sizes` bytes of tensors."""
    names = list(buffers)
    passes = [
        {
            "arguments": {
                parameter.name: _argument(argument, names)
                for parameter, argument in zip(dispatch.program.signature.parameters, dispatch.arguments, strict=True)
            },
            "groups": dispatch.groups,
            "group_size": dispatch.group_size,
            "shared_bytes": dispatch.shared_bytes,
        }
        for dispatch in launch.dispatches
    ]
    yield {"front": FRONT, "sizes": {buffer.name: buffer.size for buffer in launch.buffers}, "passes": passes}


def _argument(argument: Argument, names: list[str]) -> Json:
    match argument:
        case int():
            return {"buffer": names[argument]}
        case bytes():
            return {"value": argument}
        case Constants():
            return {"constants": argument.data}
        case Pointer():
            return {"buffer": names[argument.slot], "offset": argument.offset}
        case Headed():
            return {"buffer": names[argument.slot], "header": argument.header}
        case Local():
            return {"local": argument.nbytes}
    return {}  # an absent tensor


def layout(view: "View") -> Json:
    """Say where a tensor lies, for the functions of `tensors.py`. The start and the strides are in bytes."""
    dtype = view.type
    return {
        "buffer": view.buffer,
        "dtype": dtype.numpy.name if dtype.packed else dtype.numpy_name,
        "shape": list(dtype.item_shape(view.shape)),
        "start": FRONT + (view.offset * dtype.itemsize if view.size else 0),
        "strides": [stride * dtype.itemsize for stride in view.strides],
        "packed": dtype.bits if dtype.packed else 0,  # bits to an element
    }
