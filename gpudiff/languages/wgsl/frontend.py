"""Reading, mutating and outlining WGSL."""

import re
from collections.abc import Mapping

from gpudiff.languages.frontend import Excerpt, Frontend, Function, Outline
from gpudiff.languages.preprocess import Source
from gpudiff.languages.signature import Parameter, Signature, Type, Unreadable, choose_entry
from gpudiff.languages.syntax import Number, Tokens, closure, names, split
from gpudiff.languages.wgsl.module import Module

_IDS = {
    "global_invocation_id": "_G",
    "workgroup_id": "_W",
    "local_invocation_id": "_L",
    "num_workgroups": "_N",
    "local_invocation_index": "_L.x + _S.x * (_L.y + _S.y * _L.z)",
}
_VALUES = ("const", "override")


class Wgsl(Frontend):
    barriers = r"\w+Barrier"
    integers = r"\w+\s*:\s*[ui]32"
    type_words = "[ui]32|const"
    narrowed = "quantizeToF16({})"
    bare_conditions = True
    single_precision = r"\bf32\b"

    def signature(self, source: Source, entry: str | None, overrides: Mapping[str, Number]) -> Signature:
        at = 0
        try:
            module = Module(source.expanded, overrides)
            kernels = [name for name, found in module.declarations.items() if "compute" in found.attributes]
            function = module.declarations[choose_entry(entry, kernels, source.file)]
            parameters, local_bytes = [], 0
            for variable in module.used_by(function.name):
                at, space = variable.start, variable.space
                if space == "workgroup":
                    if not _is_sized(type_ := module.type(variable.type)):
                        raise ValueError(f"'{variable.name}' is workgroup memory, so its arrays need lengths")
                    local_bytes += type_.size
                elif "binding" in variable.attributes:
                    group, binding = (module.number(variable.attributes.get(key, "")) for key in ("group", "binding"))
                    type_, writable = module.type(variable.type), space.rstrip(",").endswith("write")
                    place = source.place(at)
                    parameters.append(
                        Parameter(variable.name, "buffer", type_, place, writable, group, binding, space == "uniform")
                    )
                elif space.startswith(("storage", "uniform")):
                    raise ValueError(f"'{variable.name}' needs a @group and a @binding")
            at = function.start
            module.parameters(function.name)  # which raises if they cannot be read
            sizes = tuple(map(module.number, split(function.attributes.get("workgroup_size", ""))))
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise Unreadable(str(error), source.place(at)) from None
        declared = tuple((d.name, bool(d.value)) for d in module.declarations.values() if d.keyword == "override")
        return Signature(function.name, tuple(parameters), sizes, local_bytes, declared)

    def reachable(self, source: Source, entry: str) -> list[Excerpt]:
        text, declarations = source.expanded, Module(source.expanded, {}).declarations
        excerpts = {
            name: Excerpt(text.count("\n", 0, d.start), text[d.start : d.end]) for name, d in declarations.items()
        }
        reached = closure([entry], lambda name: excerpts.keys() & names(excerpts[name].text))
        return [excerpt for name, excerpt in excerpts.items() if name in reached]

    def takes_float(self, code: Tokens, i: int, head: str, is_index: bool) -> bool:
        """Types are seldom written, so anything but an index may be an f32. The compiler weeds out the rest."""
        return bool(re.search(r"->.*(f32|\df)\b", head)) if code[i] == "return" else not is_index

    def outline(self, source: Source, signature: Signature) -> Outline:
        module = Module(source.expanded, {})
        reached = {name for excerpt in self.reachable(source, signature.entry) for name in names(excerpt.text)}
        declarations = [d for name, d in module.declarations.items() if name in reached]
        constants = [f"let {d.name} = {d.value};" for d in declarations if d.keyword in _VALUES and d.value]
        functions = {
            d.name: Function([name for _, name, _ in module.parameters(d.name)], "{" + d.rest.partition("{")[2])
            for d in declarations
            if d.keyword == "fn"
        }
        builtins = [(name, marks.get("builtin")) for marks, name, _ in module.parameters(signature.entry)]
        ids = " ".join(f"let {name} = {_IDS[builtin]};" for name, builtin in builtins if builtin in _IDS)
        body = f"{{ {ids} {functions[signature.entry].body} }}"
        return Outline(" ".join(constants), body, functions, module.type, self.bare_conditions)


def _is_sized(type_: Type) -> bool:
    inner = [type_.element, *(field.type for field in type_.fields)]
    return type_.size > 0 and (type_.size > 1 << 20 or all(_is_sized(each) for each in inner if each))


FRONTEND = Wgsl()
