"""How C lays out the types that a kernel's parameters have. Whatever is in doubt raises ValueError."""

import re
from collections.abc import Callable, Iterator

from msgspec import structs

from gpudiff.errors import Place
from gpudiff.languages.c.declarations import Declaration, attribute, without_attributes
from gpudiff.languages.preprocess import Source
from gpudiff.languages.signature import BFLOAT16, Parameter, Type, array_of, scalar, struct_of
from gpudiff.languages.syntax import NAME, Number, constant, names, split, statements

_CODES = {
    "b": "char int8_t",
    "B": "uchar uint8_t bool",
    "h": "short int16_t",
    "H": "ushort uint16_t",
    "i": "int int32_t",
    "I": "uint uint32_t",
    "q": "long longlong int64_t ptrdiff_t intptr_t",
    "Q": "ulong ulonglong uint64_t size_t uintptr_t",
    "e": "half __half",
    "f": "float",
    "d": "double",
}
_SCALARS = {name: scalar(name, code) for code, spellings in _CODES.items() for name in spellings.split()}
_SCALARS |= dict.fromkeys(("__nv_bfloat16", "nv_bfloat16"), BFLOAT16)
_QUALIFIER = re.compile(
    r"\b(?:__)?(?:const|constexpr|static|volatile|restrict|global|constant|local|private|grid_constant|"
    r"struct|enum|typename|signed(?=\s+(?:char|short|int|long)))(?:__)?\b|\bstd\s*::"
)
_INITIALISED = re.compile(rf"(?:[\w:]++\s++)*?({NAME})\s*+(?:=(.*)|\{{(.*)\}})", re.S)
_UNPACKED = 1 << 30


def _packing(source: Source, offset: int) -> int:
    """Give the largest alignment that `#pragma pack` allows at an offset."""
    line, limits = source.expanded.count("\n", 0, offset), [_UNPACKED]
    for text in (text for before, own in source.directives.items() if before <= line for text in own):
        if not (pragma := re.search(r"pragma\s+pack\s*\((.*)\)", text)):
            continue
        words = split(pragma[1])
        if "push" in words:
            limits.append(limits[-1])
        elif "pop" in words:
            limits = limits[:-1] or [_UNPACKED]
        if not words or words[-1].isdecimal():
            limits[-1] = int(words[-1] if words else 0) or _UNPACKED
        elif words[-1] not in ("push", "pop"):
            raise ValueError(f"cannot read '{text}'; give it a plain number")
    return limits[-1]


def declarator(text: str) -> tuple[str, str, list[str]]:
    """Split `const int shape[4]` into its type, name and lengths."""
    head, bracket, lengths = text.partition("=")[0].strip().partition("[")
    found = re.fullmatch(rf"(.*\W)({NAME})", head.strip(), re.S)
    if found is None:
        raise ValueError(f"cannot read '{' '.join(text.split())[:60]}'")
    return found[1], found[2], re.findall(r"\[([^\[\]]*)\]", bracket + lengths)


def _members(body: str) -> Iterator[str]:
    """Yield a struct's declarations. One goes on after the braces of `int a{1}, b;`."""
    held = ""
    for _, statement in statements(body):
        if held and statement.startswith(","):
            statement = held + statement
        else:
            yield held
        held = statement
    yield held


class Types:
    """The types and constants of a file. Each is read only when a parameter needs it."""

    def __init__(self, source: Source, vector: Callable[[str, Type, int], Type], trailing_attributes: bool) -> None:
        self.source, self.vector, self.trailing_attributes = source, vector, trailing_attributes
        self.spellings: dict[str, str] = {}  # of typedefs and structs
        self.declarations: dict[str, Declaration] = {}  # of the same
        self.values: dict[str, str] = {}
        self.known = dict(_SCALARS)
        self._numbers: dict[str, Number] = {}

    def declare(self, declaration: Declaration) -> None:
        bare = " ".join(without_attributes(declaration.text).split()).rstrip("; ")
        if body := re.fullmatch(rf"(?:typedef\s+)?(struct|enum)(?:\s+class)?\s*({NAME})?\s*\{{.*\}}(.*)", bare, re.S):
            for name in filter(None, (body[2], body[3].strip())):
                self.spellings[name], self.declarations[name] = bare if body[1] == "struct" else "int", declaration
        elif alias := re.fullmatch(rf"using\s+({NAME})\s*=(.*)", bare, re.S):
            self.spellings[alias[1]] = alias[2]
        elif (alias := re.fullmatch(rf"typedef\b(.*\W)({NAME})", bare, re.S)) and alias[2] not in alias[1].split():
            self.spellings[alias[2]], self.declarations[alias[2]] = alias[1], declaration
        elif value := re.fullmatch(rf"[\w\s]*\s({NAME})\s*=([^{{]*)", bare):
            self.values[value[1]] = value[2]

    def number(self, text: str) -> Number:
        return constant(text, self._lookup)

    def _lookup(self, name: str) -> Number:
        if name not in self._numbers:
            self._numbers[name] = self.number(self.values[name])
        return self._numbers[name]

    def type(self, text: str) -> Type:
        words = _QUALIFIER.sub(" ", text).split()
        sized = [word for word in words if word not in ("unsigned", "signed", "int")] or ["int"]
        name = "".join(["u", *sized] if "unsigned" in words else sized) if words else ""
        if name not in self.known:
            self.known[name] = self._defined(name) if name in self.spellings else self._built_in(name, " ".join(words))
        return self.known[name]

    def _value_type(self, text: str) -> Type:
        """Read the type of an argument or a field, which gpudiff must be able to pack."""
        type_ = self.type(text)
        if BFLOAT16 in (type_, type_.element):
            raise ValueError(f"gpudiff cannot lay out the type '{type_.name}'")
        return type_

    def _built_in(self, name: str, spelling: str) -> Type:
        if re.fullmatch(r"\w*image\dd\w*_t|sampler_t|cuda(Texture|Surface)Object_t", name):
            raise ValueError(f"gpudiff binds buffers, not images or samplers such as {spelling.split()[-1]}")
        vector = re.fullmatch(r"(\w+?)(1|2|3|4|8|16)", name.replace("dim3", "uint3"))
        if not vector or vector[1] not in _SCALARS:
            raise ValueError(f"gpudiff cannot lay out the type '{spelling}'")
        return self.vector(name, _SCALARS[vector[1]], int(vector[2]))

    def _defined(self, name: str) -> Type:
        start, _, text = self.declarations.get(name, Declaration(0, "", ""))
        if "{" in self.spellings[name]:
            head, _, rest = text.partition("{")
            body, _, tail = rest.rpartition("}")
            own = len(tail) - len(without_attributes(tail).lstrip()) if self.trailing_attributes else 0
            type_ = self._struct(name, body, head + tail[:own], _packing(self.source, start))
            text = tail[own:] if "typedef" in head else ""
        else:
            type_ = self.type(self.spellings[name])
        return structs.replace(type_, align=self._alignment(text) or type_.align)  # a typedef keeps the size

    def _struct(self, name: str, body: str, attributes: str, max_align: int) -> Type:
        fields = []
        statics: dict[str, str] = {}

        def lookup(word: str) -> Number:
            return constant(statics[word], lookup) if word in statics else self._lookup(word)

        for line in _members(body):
            bare = without_attributes(line).rstrip(";")
            head = re.split(r"[=\[{]", bare)[0]
            if re.search(r"^\s*$|\b(?:static|operator)\b|^[^(]*\((?!\s*\*)", head):
                values = map(_INITIALISED.fullmatch, split(bare) if "(" not in head and "operator" not in head else ())
                statics |= {value[1]: value[2] or value[3] or "0" for value in values if value}
                continue  # not data
            first, *others = split(bare)
            base = declarator(first)[0].replace("*", "")
            packed, least = attribute(attributes + line, "packed") is not None, self._alignment(line)
            if others and not line.rstrip(";").endswith(bare[bare.index(first) + len(first) :]):
                raise ValueError(f"declare the fields of {name} that have attributes one at a time")
            for member in (first, *(f"{base} {other}" for other in others)):
                spelling, field, lengths = declarator(member)
                type_ = Type("pointer", 8, 8, "P") if "*" in spelling else self._value_type(spelling)
                for length in reversed(lengths):
                    type_ = array_of(type_, int(constant(length, lookup)))
                align = min(max(1 if packed else type_.align, least), max_align)
                fields.append((field, structs.replace(type_, align=align)))
        if not fields or "virtual" in names(body) or "[[" in body:
            raise ValueError(f"gpudiff cannot lay out the type '{name}'")
        return struct_of(name, fields, self._alignment(attributes) or 1)

    def _alignment(self, text: str) -> int:
        """Give the alignment that the attributes in this text ask for, or 0."""
        asked = attribute(text, "aligned|align|alignas")
        if asked == []:
            raise ValueError("the compiler chooses this alignment; give `aligned` a number")
        return max(0, int(self.number(asked[0]))) if asked else 0

    def parameter(self, text: str, position: int, place: Place) -> Parameter:
        if text.endswith("*") or text.removeprefix("const ").isidentifier():  # it has no name
            text += f" arg{position}"
        spelling, name, lengths = declarator(text)
        for word in names(spelling):  # a typedef may hide the pointer
            if "*" in self.spellings.get(word, "") and "{" not in self.spellings[word]:
                spelling = spelling.replace(word, self.spellings[word])
        if "*" not in spelling and not lengths:
            return Parameter(name, "value", self._value_type(spelling), place)
        target = spelling.partition("*")[0]
        try:
            type_ = array_of(self.type(target), None)
        except ValueError:
            type_ = None
        words = {word.strip("_") for word in names(target)}
        writable = words.isdisjoint({"const", "constant"})
        return Parameter(name, "local" if "local" in words else "buffer", type_, place, writable)
