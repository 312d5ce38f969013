"""The syntax that the languages share: tokens, comments, brackets and constant expressions."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator

MAX_DEPTH = 64
NAME = r"[^\W\d]\w*"
_STRING = r""""(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])'"""
_SIGNS = r"##|<<=?|>>=?|\+\+|--|->|&&|\|\||[-+*/%&|^<>=!]="
TOKEN = re.compile(rf"{NAME}|\.?\d(?:[eEpP][+-]|[\w.])*|{_STRING}|{_SIGNS}|\n|[^\S\n]+|.")
_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}

Number = int | float


class Tokens(list[str]):
    """The tokens of a text, without its spaces. An empty one ends the list, so it is also found before the first."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.spans = [found.span() for found in TOKEN.finditer(text) if not found[0].isspace()]
        super().__init__([*(text[start:end] for start, end in self.spans), ""])

    def until(self, start: int, *stops: str, step: int = 1) -> int:
        """Find the next of these tokens outside brackets, or else the bracket or end that stops the search."""
        i, depth = start, 0
        while self[i] and (depth or self[i] not in stops):
            depth += step * _BRACKETS.get(self[i], 0)
            if depth < 0:
                break
            i += step
        return i

    def assigned(self, i: int) -> int:
        """Find the name that the assignment at token `i` writes to, before any subscripts."""
        target = i - 1
        while self[target] == "]":
            target = self.until(target - 1, step=-1) - 1
        return target


def names(text: str) -> list[str]:
    return re.findall(NAME, text)


def closure(start: list[str], uses: Callable[[str], Iterable[str]]) -> set[str]:
    """Find every name that these use, directly or through others. They are included."""
    reached, pending = set(start), list(start)
    while pending:
        new = set(uses(pending.pop())) - reached
        reached |= new
        pending += new
    return reached


def blank(text: str) -> str:
    """Replace text with spaces, so that what follows keeps its line and column."""
    return re.sub(r"[^\n]", " ", text)


def without(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Blank these spans of a text. They must be in order."""
    parts, position = [], 0
    for start, end in spans:
        parts += [text[position:start], blank(text[start:end])]
        position = end
    return "".join(parts) + text[position:]


def comments(text: str, nested: bool) -> Iterator[tuple[int, int]]:
    """Yield each comment's span. Where block comments do not nest, as in C, a line comment can be continued."""
    code = re.compile(r"//[^\n]*|/\*" if nested else rf"{_STRING}|//(?:\\\n|[^\n])*|/\*")
    comment = re.compile(r"/\*|\*/" if nested else r"\*/")
    end = 0
    while found := code.search(text, end):
        end, depth = found.end(), int(found[0] == "/*")
        while depth:
            mark = comment.search(text, end)
            end, depth = (mark.end(), depth + (1 if mark[0] == "/*" else -1)) if mark else (len(text), 0)
        if found[0][0] == "/":
            yield found.start(), end


def without_comments(text: str, nested: bool) -> str:
    return without(text, comments(text, nested))


def closing(text: str, start: int) -> int:
    """Find the offset just past the bracket that closes the one at `start`."""
    depth, opening = 0, text[start]
    for mark in re.compile({"(": "[()]", "{": "[{}]", "<": "[<>]"}[opening] + f"|{_STRING}").finditer(text, start):
        if mark[0][0] in "\"'":
            continue
        depth += 1 if mark[0] == opening else -1
        if not depth:
            return mark.end()
    raise ValueError(f"this '{opening}' is never closed")


def split(text: str) -> list[str]:
    """Cut a text at the commas outside brackets. Blank parts are dropped."""
    parts, start, depth, angles = [], 0, 0, 0
    for mark in re.finditer(r"<<|[<>()\[\]{},]", text):
        sign = mark[0]
        depth += _BRACKETS.get(sign, 0)
        if not depth:
            angles = max(0, angles + (sign == "<") - (sign == ">"))
            if sign == "," and not angles:
                parts.append(text[start : mark.start()])
                start = mark.end()
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]


def statements(text: str) -> Iterator[tuple[int, str]]:
    """Yield the offset and text of each top-level declaration. One ends at a `;` or at its closing brace."""
    start = position = 0
    while mark := re.compile(rf"[;{{]|{_STRING}").search(text, position):
        if mark[0] not in ";{":
            position = mark.end()
            continue
        position = closing(text, mark.start()) if mark[0] == "{" else mark.end()
        statement = text[start:position].lstrip()
        yield position - len(statement), statement
        start = position
    if text[start:].strip():
        raise ValueError("the file ends in the middle of a declaration")


def _divide(a: Number, b: Number) -> Number:
    return a / b if isinstance(a + b, float) else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_BINARY: list[dict[str, Callable[..., Number]]] = [  # loosest first
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    {"<<": lambda a, b: a << min(b, 64), ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": lambda a, b: b and _divide(a, b), "%": lambda a, b: b and a - b * _divide(a, b)},
]
LEVELS = {sign: level for level, signs in enumerate(_BINARY) for sign in signs}
BINARY = {sign: apply for signs in _BINARY for sign, apply in signs.items()}
_UNARY: dict[str, Callable[..., Number]] = {"-": operator.neg, "+": operator.pos, "!": operator.not_, "~": operator.inv}
_CALLS: dict[str, Callable[..., Number]] = {"min": min, "max": max, "u32": int, "i32": int, "int": int, "f32": float}
_CALLS["select"] = lambda no, yes, condition: yes if condition else no


def constant(text: str, lookup: Callable[[str], Number]) -> Number:
    """Evaluate an expression, as in `#if`, a binding number or an array length. Raises ValueError."""
    tokens = Tokens(text)[::-1]

    def take(sign: str) -> bool:
        return tokens[-1] == sign and bool(tokens.pop())

    def need(sign: str) -> None:
        if not take(sign):
            raise ValueError

    def operand() -> Number:
        token = tokens.pop()
        if token in _UNARY:
            return _UNARY[token](operand())
        if token == "(" or (token in _CALLS and take("(")):
            arguments = [expression(0)]
            while take(","):
                arguments.append(expression(0))
            need(")")
            return _CALLS[token](*arguments) if token in _CALLS else arguments[-1]
        if token.isidentifier():
            return token == "true" if token in ("true", "false") else lookup(token)
        if whole := re.fullmatch(r"(0[xXbB][\da-fA-F]+|\d+)[uUlLi]*", token):
            return int(whole[1], 8 if re.fullmatch(r"0\d+", whole[1]) else 0)
        return ord(token[1]) if token.startswith("'") else float(token.rstrip("fFh"))

    def expression(lowest: int) -> Number:
        value = operand()
        while (level := LEVELS.get(tokens[-1], -1)) >= lowest:
            value = BINARY[tokens.pop()](value, expression(level + 1))
            if abs(value) > 2**64:
                raise ValueError
        if not lowest and take("?"):
            chosen = expression(0)
            need(":")
            other = expression(0)
            return chosen if value else other
        return value

    try:
        value = expression(0)
        if tokens == [""]:
            return value
    except KeyError as name:
        raise ValueError(f"{name} is not defined; if the host defines it, give it under `defines`") from None
    except (ArithmeticError, LookupError, TypeError, ValueError, RecursionError):
        pass
    raise ValueError(f"cannot evaluate '{text.strip()[:80]}'")
