"""The text of a new case file. What cannot be read from the kernel is marked TODO."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from gpudiff.case.document import TODO
from gpudiff.languages.signature import Type
from gpudiff.ops import Op
from gpudiff.tools.scaffold import naming
from gpudiff.tools.scaffold.binding import Binding
from gpudiff.tools.scaffold.geometry import BROADCAST
from gpudiff.tools.scaffold.reading import Reading

NOTE = "note:"  # starts the comment on a line that narrows what is checked, or takes the kernel's word for it
_ONE_VALUE = f"{NOTE} only this value is checked"
_LEFT_OUT = ("keepdims", "select_last_index")  # attrs whose defaults suit every kernel
_FACTORS = ("alpha", "beta")
_ORDER = ("n", "outer", "batch", "entries", "rows", "cols", "M", "N", "K")


def _line(indent: int, key: str, value: Any = "", comment: str = "") -> str:
    text = f"{'  ' * indent}{key}: {value}".rstrip()
    return f"{text:<40}  # {comment}" if comment else text


def _listed(items: Any) -> str:
    return f"[{', '.join(map(str, items))}]"


def _quoted(text: str) -> str:
    plain = re.fullmatch(r"[^\W\d][\w./-]*", text) and text.lower() not in ("true", "false", "null") and text != TODO
    return text if plain else json.dumps(text, ensure_ascii=False)


def _mapping(pairs: Iterable[tuple[str, Any]]) -> str:
    return "{" + ", ".join(f"{key}: {_listed(v) if isinstance(v, list) else v}" for key, v in pairs) + "}"


def _given(attr: str, default: Any) -> float | None:
    """Choose a value for an attr that the kernel takes. A factor of 1 checks nothing, and an eps of 0 is unfair."""
    if isinstance(default, float) and default:
        return 0.75 if default == 1 else default
    return {"eps": 1e-12, "min": -0.5, "max": 1.5}.get(attr)


class Draft:
    def __init__(self, kernel: Reading, op: Op | None) -> None:
        self.kernel, self.op, self.binding = kernel, op, Binding(kernel, op)
        self.geometry, self.launch = self.binding.geometry, self.binding.launch
        self.values = dict(self.binding.values)
        self.doubt = self.binding.doubt

    def lines(self, source: str, entry: str | None, defines: Mapping[str, str]) -> Iterator[str]:
        op, binding = self.op, self.binding
        yield _line(0, "op", op.name) if op else _line(0, "op", TODO, "`gpudiff ops` lists them; or file.py:function")
        yield from self._sweep()
        yield "inputs:"
        yield from (self._input(name, buffer) for name, buffer in (binding.inputs or {"x": None}).items())
        floats = [buffer for buffer in binding.inputs.values() if buffer and not self.kernel.holds_integers(buffer)]
        keys = self._keys(binding.output, (self.kernel.dtype(floats[0]) or TODO) if floats else "f32")
        if binding.in_place and binding.output:
            keys = [("into", self.values[binding.output])]
        yield from ("outputs:", _line(1, binding.result, _mapping(keys), "the op gives its shape"))
        if op and (attrs := [self._attr(op, name) for name in op.parameters if name not in (*op.tensors, *_LEFT_OUT)]):
            yield from ("attrs:", *attrs)
        yield "kernels:"
        yield _line(1, "- source", _quoted(source))
        if entry:
            yield _line(2, "entry", _quoted(entry))
        if defines:
            yield _line(2, "defines", _mapping((_quoted(name), _quoted(text)) for name, text in defines.items()))
        if unset := [(name, TODO) for name, has_default in self.kernel.signature.overrides if not has_default]:
            yield _line(2, "overrides", _mapping(unset))
        yield from self._launch()
        yield from self._marks()
        if args := list(self._args(3, "", [(p.name, p.type) for p in self.kernel.signature.parameters])):
            yield from (_line(2, "args", "", "the rest bind by name"), *args)

    def _sweep(self) -> Iterator[str]:
        yield _line(0, "sweep", "", "gpudiff picks the awkward sizes; add a `max` if you have one")
        if self.launch is None or self.geometry is None:
            yield from (_line(1, name, "{min: 1}") for name in self.binding.usual())
            return
        for name in sorted(self.launch.ranges, key=_ORDER.index):
            why = self.launch.notes.get(name)
            yield _line(1, name, _mapping(self.launch.ranges[name].items()), f"{NOTE} {why}" if why else "")
        shapes = self.geometry.shapes.values()
        if wrapped := {i for shape in shapes for i, extent in enumerate(shape, 1) if BROADCAST in extent}:
            yield _line(1, BROADCAST, _listed([0, *sorted(wrapped)]), "the axis along which an input has one element")

    def _input(self, name: str, buffer: str | None) -> str:
        shape = self.geometry.shapes.get(buffer or "") if self.geometry else None
        keys = [("shape", shape or TODO), *self._keys(buffer, "f32")]
        four = any("(-3)" in value for value in self.values.values())
        example = "[2, 3, rows, cols]" if four else _listed(self.binding.usual()[:2])
        is_first = name == next(iter(self.binding.inputs), name)  # the example would not suit a bias
        note = f"such as {example}" if is_first and not shape else ""
        if self.geometry and "strides" in self.geometry.layouts.get(buffer or "", ()):
            note = f"{NOTE} the kernel takes it transposed"
        return _line(1, name, _mapping(keys), note)

    def _keys(self, buffer: str | None, usual: str) -> list[tuple[str, Any]]:
        """Give a tensor's dtype and layout, where they are not the default."""
        dtype = self.kernel.dtype(buffer) if buffer else usual
        keys = [] if dtype == usual else [("dtype", dtype or TODO)]
        if layout := self.geometry and self.geometry.layouts.get(buffer or ""):
            keys.append(("layout", str(layout["kind"]) if list(layout) == ["kind"] else _mapping(layout.items())))
        return keys

    def _attr(self, op: Op, name: str) -> str:
        kernel, default, output = self.kernel, op.defaults.get(name), self.binding.output
        floats = re.findall(r"(?<![\w.])(?:\d*\.\d+|\d+\.?(?=[eE]))(?:[eE][-+]?\d+)?", kernel.code)
        literals = set(map(float, floats))
        small = [value for value in literals if 0 < value <= 1e-3]
        taken = [path for path in kernel.scalars if naming.is_attr(path, name)]
        if self.geometry and name in self.geometry.fit.attrs and not taken:
            value = self.geometry.fit.attrs[name]
            unusual = name in ("axis", "axes") and value != -1 and op.name != "gather"
            return _line(1, name, value, f"{NOTE} the kernel does not work along the last axis" if unusual else "")
        if len(taken) == 1 and taken[0] not in kernel.integers and (value := _given(name, default)):
            self.values[taken[0]] = name
            return _line(1, name, value)
        shown = {
            "eps": small[0] if len(small) == 1 else None,
            "to": kernel.dtype(output) if output else None,
            "p": 2 if kernel.contains("[sS]qrt") else None,
        }
        if (0.044715 in literals) != kernel.contains(r"\berf\w* \("):
            shown["approximate"] = "tanh" if 0.044715 in literals else "none"
        if not taken and (value := shown.get(name) or (isinstance(default, float) and default in literals and default)):
            return _line(1, name, value, "as in the kernel")
        if default == 1.0 and not literals - {0} and len(kernel.integers) == len(kernel.scalars) and name in _FACTORS:
            return _line(1, name, default, "the kernel has no factor")
        if default is False and not any(name[:5] in word.lower() for word in kernel.source.words):
            return _line(1, name, "false", "the op's default, and the source does not mention it")
        return _line(1, name, TODO, "" if default is None else f"the op's default is {str(default).lower()}")

    def _launch(self) -> Iterator[str]:
        launch, kernel = self.launch, self.kernel
        exact = bool(launch and launch.exact)
        if counts := launch and launch.counts():
            note = "rounded up to whole groups" if counts[0] == "threads" and not exact else ""
            yield _line(2, counts[0], _listed(counts[1]), note)
        else:
            yield _line(2, "groups", TODO, f"along each axis, such as [ceil({self.binding.usual()[0]} / 64)]")
        if not kernel.signature.group_size and not exact:
            size = launch.group_size() if launch else [0]
            note = f"{NOTE} a row can have only one subgroup" if launch and launch.is_one_subgroup else ""
            yield _line(2, "group_size", *((_listed(size), note) if all(size) else (TODO, "such as [64]")))
        dynamic = [name for name, lengths in kernel.trace.shared.items() if not lengths[0]]
        if dynamic and "shared_bytes" in kernel.language.keys:
            count = self._local(dynamic[0])
            floats = count != TODO and kernel.contains(rf"extern __shared__ float {dynamic[0]}\b") and len(dynamic) == 1
            yield _line(2, "shared_bytes", f"4 * {count}" if floats else TODO, f"for {dynamic[0]}")

    def _local(self, name: str) -> int | str:
        launch = self.launch
        plain = launch and launch.size[1:] == [1, 1] and launch.by_lane(name)
        return (launch and plain and launch.size[0]) or TODO

    def _marks(self) -> Iterator[str]:
        kernel, binding, frontend = self.kernel, self.binding, self.kernel.language.frontend
        if binding.reads_output() and not binding.in_place:
            yield _line(2, "zeroed", binding.result, f"{NOTE} the kernel adds to its output")
        if self.geometry and binding.extras:
            yield _line(2, "scratch", "", f"{NOTE} the kernel writes these too, and they are not checked")
            for buffer in binding.extras:
                keys = [("shape", self.geometry.shapes[buffer]), ("dtype", kernel.dtype(buffer) or TODO)]
                yield _line(3, self.values[buffer], _mapping(keys))
        precision = []
        if kernel.contains(frontend.fast_math):
            precision.append(("fast_math", "true"))
        narrow = [dtype for dtype in map(kernel.dtype, kernel.tensors) if dtype in ("f16", "bf16")]
        if narrow and not kernel.contains(frontend.single_precision):
            precision += [("intermediates", narrow[0]), ("accumulate", narrow[0])]
        if precision:
            yield _line(2, "precision", _mapping(precision), "as the kernel computes")

    def _args(self, indent: int, owner: str, members: list[tuple[str, Type | None]]) -> Iterator[str]:
        kernel = self.kernel
        for name, type_ in members:
            path = f"{owner}{name}"
            buffer = path if path in kernel.tensors else owner[:-1] if type_ and type_.tail else ""
            if type_ and type_.fields and (not buffer or len(type_.fields) > 1):
                if inner := list(self._args(indent + 1, f"{path}.", [(f.name, f.type) for f in type_.fields])):
                    yield from (_line(indent, name), *inner)
            elif buffer in self.values:
                yield from [_line(indent, name, self.values[buffer])] if self.values[buffer] != name else []
            elif buffer in kernel.trace.optional and self.geometry:
                yield _line(indent, name, "null", _ONE_VALUE)
            elif buffer in kernel.tensors:
                used = buffer in self.binding.buffers
                yield _line(indent, name, *((TODO, "an input or output") if used else ("null", "unused")))
            elif any(p.name == path and p.kind == "local" for p in kernel.signature.parameters):
                yield _line(indent, name, f"{{elements: {self._local(name)}}}", "local memory")
            else:
                yield from self._value(indent, path, type_)

    def _value(self, indent: int, path: str, type_: Type | None) -> Iterator[str]:
        """Bind a scalar, or a vector or array of them."""
        kernel, name = self.kernel, path.rpartition(".")[2]
        if path in kernel.switches:
            yield _line(
                indent, name, kernel.switches[path], _ONE_VALUE if kernel.contains(rf"\b{name}\b") else "unused"
            )
            return
        parts = [path] if path in kernel.scalars else [p for p in kernel.scalars if p.startswith(f"{path}.")]
        values = [self.values.get(part) or (TODO if kernel.uses(part) else "0") for part in parts]
        if type_ and type_.element and path in kernel.scalars:
            values = [TODO if kernel.uses(path) else f"'[0] * {type_.count}'"]
        note = f"{type_.name if type_ else ''}: a number or an expression" if TODO in values else ""
        if values != [name]:
            value = values[0] if path in kernel.scalars else _listed(values)
            if values in (["0"], ["1"]):
                note = _ONE_VALUE if kernel.uses(path) else "unused"
            yield _line(indent, name, value, note)
