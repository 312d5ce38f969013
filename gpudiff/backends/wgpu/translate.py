"""WGSL programs and launches as plain data, with what the harness cannot read from the text for itself."""

import itertools
import re
from collections.abc import Iterator

from gpudiff.backends import plain
from gpudiff.backends.launching import Buffers, Json
from gpudiff.backends.wgpu.harness import LANE
from gpudiff.backends.wgpu.rewrites import for_naga
from gpudiff.languages.signature import Parameter
from gpudiff.languages.wgsl.module import SUFFIXES, Module, template
from gpudiff.plan.images import MIN_GUARD
from gpudiff.plan.launch import Launch, Program


def program(program: Program) -> Json:
    module = Module("" if program.unreadable else program.text, program.overrides)
    found = {"code": for_naga(program.text, module), "file": program.file, "lines": program.lines, "entry": None}
    if program.unreadable:
        return found
    signature = program.signature
    lanes = " * ".join(f"{size}u" for size in signature.group_size or (1,))
    shared = module.workgroup_variables(signature.entry)
    return found | {
        "entry": signature.entry,
        "group_size": signature.group_size,
        "local_bytes": signature.local_bytes,
        "guard_bytes": MIN_GUARD - 4,
        "overrides": module.constants(),
        "bindings": {parameter.name: _binding(parameter) for parameter in signature.parameters},
        "places": {parameter.name: parameter.place for parameter in signature.parameters},
        "builtins": {
            marks["builtin"]: f"{name}.{field}"
            for _, name, type_ in module.parameters(signature.entry)
            for marks, field, _ in module.fields(type_)
            if "builtin" in marks
        },
        "zero": {each.name: _zeroing(module, each.name, each.type, (LANE, lanes), 0) for each in shared},
        "watched": _laid_out({each.name: _shape(module, each.type) for each in shared}) if program.watched else {},
    }


def requests(launch: Launch, device: str, buffers: Buffers) -> Iterator[Json]:
    return (request | {"mirrored": launch.mirrored} for request in plain.requests(launch, device, buffers))


def _binding(parameter: Parameter) -> Json:
    """`stride` is that of the array that takes the rest of the buffer, and 0 if there is none."""
    assert parameter.type is not None
    stride = parameter.type.tail.stride if parameter.type.tail else 0
    return {
        "group": parameter.group,
        "binding": parameter.binding,
        "type": parameter.binding_type,
        "stride": stride,
        "least_size": parameter.type.size + stride,
    }


def _shape(module: Module, type_: str) -> Json:
    """Describe a type for the race detector. `cells` counts its scalars."""
    type_ = " ".join(module.resolve(type_).split())
    name, arguments = template(type_)
    if fields := module.fields(type_):
        inner = _laid_out({field: _shape(module, text) for _, field, text in fields})
        return {"type": type_, "cells": sum(shape["cells"] for shape in inner.values()), "fields": inner}
    if name == "array":
        element, count = arguments[0], module.number(arguments[1])
    elif found := re.fullmatch(r"(?:vec|mat([234])x)([234])([fhiu]?)", name):
        scalar = SUFFIXES.get(found[3]) or arguments[0]
        element, count = (f"vec{found[2]}<{scalar}>", int(found[1])) if found[1] else (scalar, int(found[2]))
    else:
        return {"type": type_, "cells": 1}
    shape = _shape(module, element)
    return {"type": type_, "cells": count * shape["cells"], "element": shape, "count": count}


def _laid_out(shapes: dict[str, Json]) -> dict[str, Json]:
    """Put shapes one after another, and give each the number of its `first` cell."""
    firsts = itertools.accumulate((shape["cells"] for shape in shapes.values()), initial=0)
    return {name: shape | {"first": first} for (name, shape), first in zip(shapes.items(), firsts, strict=False)}


def _zeroing(module: Module, target: str, type_: str, share: tuple[str, str] | None, depth: int) -> str:
    """Write statements that clear a variable. `share` is the invocation and their number, until a loop uses it."""
    name, arguments = template(module.resolve(type_))
    if name == "array":
        i, (first, step) = f"gpudiff_i{depth}", share or ("0u", "1u")
        inner = _zeroing(module, f"{target}[{i}]", arguments[0], None, depth + 1)
        return f"for (var {i} = {first}; {i} < {module.number(arguments[1])}u; {i} += {step}) {{ {inner} }}"
    if fields := module.fields(type_):
        return " ".join(_zeroing(module, f"{target}.{field}", inner, share, depth) for _, field, inner in fields)
    store = f"atomicStore(&{target}, {arguments[0]}());" if name == "atomic" else f"{target} = {type_}();"
    return f"if ({share[0]} == 0u) {{ {store} }}" if share else store
