"""The declarations of a WGSL module. Sizes follow the specification's section 14.4, "Memory Layout"."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import structs

from gpudiff.languages.signature import Type, array_of, missing_override, scalar, struct_of, vector_of
from gpudiff.languages.syntax import MAX_DEPTH, NAME, Number, Tokens, closing, closure, constant, split, statements

_CODES = {"f32": "f", "i32": "i", "u32": "I", "bool": "I", "f16": "e", "i64": "q", "u64": "Q", "f64": "d"}
_SCALARS = {name: scalar(name, code) for name, code in _CODES.items()}
SUFFIXES = {"f": "f32", "h": "f16", "i": "i32", "u": "u32"}

Member = tuple[dict[str, str], str, str]  # attributes, name and type


class Declaration(NamedTuple):
    keyword: str
    name: str
    attributes: dict[str, str]
    space: str  # of a var: "storage,read_write"
    rest: str  # after the name
    start: int  # of the attributes
    end: int

    @property
    def type(self) -> str:
        return self.rest.partition("=")[0].strip(":; \t\n")

    @property
    def value(self) -> str:
        return self.rest.partition("=")[2].strip("; \t\n")


def attributes(text: str) -> tuple[dict[str, str], str]:
    """Split a text into its leading attributes, with their arguments, and the rest."""
    found, end = {}, 0
    while mark := re.compile(rf"\s*+@\s*+({NAME})\s*+").match(text, end):
        end = closing(text, mark.end()) if text.startswith("(", mark.end()) else mark.end()
        found[mark[1]] = text[mark.end() + 1 : end - 1].strip(", \t\n")
    return found, text[end:].lstrip()


def members(text: str) -> list[Member]:
    """Read a struct's fields or a function's parameters."""
    parts = [attributes(part) for part in split(text)]
    found = [(marks, rest.partition(":")[0].strip(), rest.partition(":")[2].strip()) for marks, rest in parts]
    for _, name, _ in found:
        if not name.isidentifier():
            raise ValueError(f"'{name[:40]}' is not a name")
    return found


def template(text: str) -> tuple[str, list[str]]:
    """Split `array<f32, 4>` into its name and arguments."""
    name, _, arguments = text.partition("<")
    return name.strip(), split(arguments.strip()[:-1])


class Module:
    """A module's declarations. The methods raise ValueError or RecursionError on source that is not WGSL."""

    def __init__(self, text: str, overrides: Mapping[str, Number]) -> None:
        self.overrides = overrides
        self.declarations: dict[str, Declaration] = {}
        self._types: dict[str, Type] = dict(_SCALARS)
        self._numbers: dict[str, Number] = {}
        for start, statement in statements(text):
            marks, rest = attributes(statement)
            if head := re.match(rf"(var|const|override|alias|struct|fn)\b\s*+(?:<([^>]*)>)?\s*+({NAME})\s*", rest):
                space, end = "".join((head[2] or "").split()), start + len(statement)
                self.declarations[head[3]] = Declaration(head[1], head[3], marks, space, rest[head.end() :], start, end)

    def number(self, text: str) -> int:
        return int(constant(text, self._lookup))

    def _lookup(self, name: str) -> Number:
        if name not in self._numbers:
            given, declared = self.overrides.get(name), self.declarations[name]
            if given is None and declared.keyword == "override" and not declared.value:
                raise missing_override(name)
            self._numbers[name] = constant(declared.value, self._lookup) if given is None else given
        return self._numbers[name]

    def constants(self) -> dict[str, Number]:
        """Give the overrides as a pipeline takes them: by number where they have an @id."""
        ids = {name: self.declarations[name].attributes.get("id") for name in self.overrides}
        return {str(self.number(id_)) if id_ else name: self.overrides[name] for name, id_ in ids.items()}

    def resolve(self, text: str) -> str:
        """Follow aliases to the type that they stand for."""
        alias = self.declarations.get(text)
        return self.resolve(alias.value) if alias and alias.keyword == "alias" else text

    def fields(self, text: str) -> list[Member]:
        struct = self.declarations.get(self.resolve(text))
        return members(struct.rest.strip()[1:-1]) if struct and struct.keyword == "struct" else []

    def type(self, text: str) -> Type:
        if text not in self._types:
            self._types[text] = self._type(self.resolve(text))
        return self._types[text]

    def _type(self, text: str) -> Type:
        name, arguments = template(text)
        if text in _SCALARS or (name == "atomic" and arguments):
            return self.type(arguments[0] if arguments else text)
        if name == "array" and arguments:
            return array_of(self.type(arguments[0]), self.number(arguments[1]) if arguments[1:] else None, text)
        if (shape := re.fullmatch(r"(?:vec|mat([234])x)([234])([fhiu]?)", name)) and (shape[3] or arguments):
            element, count = self.type(SUFFIXES.get(shape[3]) or arguments[0]), int(shape[2])
            vector = vector_of(text, element, count, element.size * count, element.size * (2 if count == 2 else 4))
            return array_of(vector, int(shape[1]), text) if shape[1] else vector
        if not (fields := self.fields(text)):
            raise ValueError(f"gpudiff cannot bind the type '{text}'")
        return struct_of(text, [(field, self._placed(self.type(type_), marks)) for marks, field, type_ in fields])

    def _placed(self, type_: Type, marks: dict[str, str]) -> Type:
        size, align = (self.number(marks[key]) if key in marks else getattr(type_, key) for key in ("size", "align"))
        return structs.replace(type_, size=size, align=max(align, 1))

    def parameters(self, entry: str) -> list[Member]:
        function = self.declarations[entry]
        if function.keyword != "fn" or not function.rest.startswith("("):
            raise ValueError(f"cannot read the parameters of {entry}")
        return members(function.rest[1 : closing(function.rest, 0) - 1])

    def workgroup_variables(self, entry: str) -> list[Declaration]:
        return [variable for variable in self.used_by(entry) if variable.space == "workgroup"]

    def used_by(self, entry: str) -> list[Declaration]:
        """List the variables that an entry point can reach. The others need no binding."""

        def uses(name: str) -> set[str]:
            found = self.declarations[name]
            return _free_names(found.rest) & self.declarations.keys() if found.keyword == "fn" else set()

        reached = closure([entry], uses)
        return [found for name, found in self.declarations.items() if name in reached and found.keyword == "var"]


def _free_names(function: str) -> set[str]:
    """Find the names that a function uses and has not declared for itself."""
    free: set[str] = set()
    scopes: list[set[str]] = [set()]
    loops: list[int] = []  # how many scopes are open in the head of each `for`, which has its own
    declaring, tokens = "", Tokens(function)
    for i, token in enumerate(tokens[:-1]):
        if len(scopes) > 4 * MAX_DEPTH:
            raise ValueError(f"braces nest more than {4 * MAX_DEPTH} deep")
        if token in ("{", "for"):
            scopes.append(set())
            if token == "for":
                loops.append(len(scopes))
        elif token == "}":
            del scopes[max(1, len(scopes) - 1) :]
            if loops[-1:] == [len(scopes)]:
                del scopes[loops.pop() - 1 :]
        elif token == ";":  # a name is in scope only after its own initialiser
            scopes[-1].add(declaring)
            declaring = ""
        elif not token.isidentifier() or tokens[i - 1] == ".":
            continue
        elif tokens[i - 1] in ("let", "var", "const") or tokens[i - 4 : i] == ["var", "<", "function", ">"]:
            declaring = token
        elif tokens[i + 1] == ":" and len(scopes) == 1:
            scopes[0].add(token)
        elif not any(token in scope for scope in scopes):
            free.add(token)
    return free
