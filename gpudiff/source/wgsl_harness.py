"""Changes to a WGSL module that make wgpu treat it as the specification says. Every line keeps its number."""

import re

from gpudiff.source.signature import Signature
from gpudiff.source.syntax import NAME, blank, closing
from gpudiff.source.wgsl import Module, attributes, members, template

ENTRY = "gpudiff_main"
_LENGTH = re.compile(rf"\barrayLength\s*\(\s*&\s*({NAME})(?:\s*\.\s*{NAME})?\s*\)")


def guard_elements(text: str, signature: Signature, guard_bytes: int) -> dict[str, int]:
    """How many elements of guard each binding can hold without the kernel noticing."""
    # A length taken through a pointer cannot be corrected, so such a kernel gets no guard.
    if len(_LENGTH.findall(text)) != len(re.findall(r"\barrayLength\b", text)):
        return {}
    tails = {p.name: p.type.tail for p in signature.parameters if p.type}
    return {name: guard_bytes // tail.stride // 2 * 2 for name, tail in tails.items() if tail and tail.stride}


def harness(text: str, module: Module, signature: Signature, guards: dict[str, int], canary: int | None) -> str:
    """With `canary`, a binding of that number in group 0 tells whether the driver cut a loop short."""
    entry = module.declarations[signature.entry]
    function = attributes(text[entry.start : entry.end])[1]
    opening = function.index("(")
    end = closing(function, opening)
    listed = function[opening + 1 : end - 1]
    parameters = members(listed)

    # The user's entry point becomes a plain function, which a new one calls.
    bare = re.sub(rf"@\s*{NAME}\s*(?:\([^)]*\))?", lambda found: blank(found[0]), listed)
    marks = text[entry.start : entry.end - len(function)]
    text = text[: entry.start] + blank(marks) + function[: opening + 1] + bare + function[end - 1 :] + text[entry.end :]
    text = _LENGTH.sub(lambda found: f"({found[0]} - {guards.get(found[1], 0)}u)", text)
    # naga has subgroups as a device feature, and refuses the directive.
    text = re.sub(r"\benable\b[^;]*;", _without_subgroups, text)

    lane = _builtin(module, parameters, "local_invocation_index")
    if lane is None:
        lane, listed = "gpudiff_lane", f"@builtin(local_invocation_index) gpudiff_lane: u32, {listed}"
    lanes = " * ".join(f"{size}u" for size in signature.group_size or (1,))
    shared = [variable for variable in module.used_by(entry.name) if variable.space == "workgroup"]
    # wgpu-py does not zero workgroup memory, as WGSL requires.
    body = [_zero(module, variable.name, variable.type, (lane, lanes), 0) for variable in shared]
    body += ["workgroupBarrier();"] * bool(shared)
    body.append(f"{entry.name}({', '.join(name for _, name, _ in parameters)});")
    if canary is not None:
        text += f"\n@group(0) @binding({canary}) var<storage, read_write> gpudiff_canary: array<u32, 2>;"
        body.append(
            "var gpudiff_turns = 0u; while (gpudiff_turns < gpudiff_canary[0]) { gpudiff_turns++; }"
            "if (gpudiff_turns < gpudiff_canary[0]) { gpudiff_canary[1] = 1u; }"
        )
    return f"{text}\n{' '.join(marks.split())} fn {ENTRY}({' '.join(listed.split())}) {{ {' '.join(body)} }}\n"


def _without_subgroups(directive: re.Match[str]) -> str:
    kept = [name for name in re.findall(NAME, directive[0])[1:] if name != "subgroups"]
    return f"enable {', '.join(kept)};" * bool(kept) + "\n" * directive[0].count("\n")


def _builtin(module: Module, parameters: list[tuple[dict[str, str], str, str]], builtin: str) -> str | None:
    for marks, name, type_ in parameters:
        if marks.get("builtin") == builtin:
            return name
        if inner := _builtin(module, module.fields(type_), builtin):
            return f"{name}.{inner}"
    return None


def _zero(module: Module, target: str, type_: str, share: tuple[str, str] | None, depth: int) -> str:
    """Statements that clear a variable. `share` is this invocation and their number, until a loop uses it."""
    name, arguments = template(module.resolve(type_))
    if name == "array":
        i, (first, step) = f"gpudiff_i{depth}", share or ("0u", "1u")
        inner = _zero(module, f"{target}[{i}]", arguments[0], None, depth + 1)
        return f"for (var {i} = {first}; {i} < {module.number(arguments[1])}u; {i} += {step}) {{ {inner} }}"
    if fields := module.fields(type_):
        return " ".join(_zero(module, f"{target}.{field}", inner, share, depth) for _, field, inner in fields)
    store = f"atomicStore(&{target}, {arguments[0]}());" if name == "atomic" else f"{target} = {type_}();"
    return f"if ({share[0]} == 0u) {{ {store} }}" if share else store
