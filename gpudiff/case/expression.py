"""Expressions in case files: a small part of Python, compiled to closures and never given to `eval`."""

import ast
import math
import operator
import warnings
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

from gpudiff.errors import Place, UserError, suggest
from gpudiff.formats import DTYPES, find

MAX_LENGTH = 2000  # characters
MAX_DEPTH = 50
MAX_BITS = 128
MAX_ITEMS = 1024

Names = Mapping[str, Any]
Closure = Callable[[Names], Any]


def _limited(value: Any) -> Any:
    if isinstance(value, int) and value.bit_length() > MAX_BITS:
        raise ValueError(f"the number is over {MAX_BITS} bits")
    if isinstance(value, tuple | str) and len(value) > MAX_ITEMS:
        raise ValueError(f"the list or text is over {MAX_ITEMS} items")
    if isinstance(value, complex):
        raise ValueError("the result is not a real number")
    return value


def _list(items: Any) -> tuple[Any, ...]:
    """Build a list. Its depth is limited, as nesting would let a few lines build an exponentially large value."""
    result: tuple[Any, ...] = _limited(tuple(items))
    if any(isinstance(item, tuple) and any(isinstance(inner, tuple | dict) for inner in item) for item in result):
        raise ValueError("lists nest at most two deep")
    return result


def _multiply(a: Any, b: Any) -> Any:
    for items, times in ((a, b), (b, a)):
        if isinstance(items, tuple | str) and len(items) * operator.index(times) > MAX_ITEMS:
            raise ValueError(f"the list or text is over {MAX_ITEMS} items")
    return a * b


def _growing(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def checked(a: Any, b: Any) -> Any:
        if isinstance(a, int) and isinstance(b, int) and b > MAX_BITS:
            raise ValueError(f"the number is over {MAX_BITS} bits")
        return function(a, b)

    return checked


def _modulo(a: Any, b: Any) -> Any:
    if isinstance(a, str):
        raise TypeError("% takes numbers")
    return a % b


def _comparable(value: Any) -> Any:
    """Respell dtypes by our own names, so that `T == half` holds where the sweep says `half` or `f16`."""
    if isinstance(value, tuple):
        return tuple(map(_comparable, value))
    dtype = find(value) if isinstance(value, str) else None
    return dtype.name if dtype else value


def _is_in(item: Any, items: Any) -> bool:
    return item in items or (isinstance(items, tuple) and _comparable(item) in _comparable(items))


def _with_rank(shape: Any, rank: int) -> tuple[Any, ...]:
    """Drop leading axes, or add short ones. Those depend on their distance from the end, so that shapes broadcast."""
    axes = shape if isinstance(shape, tuple) else (shape,)
    if type(rank) is not int or not 0 <= rank <= MAX_ITEMS:
        raise ValueError(f"{rank!r} is not a number of axes")
    return tuple(axes[-i] if i <= len(axes) else 2 + i % 2 for i in range(rank, 0, -1))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f.__name__: f for f in (math.ceil, math.floor, math.sqrt, math.log2)},
    **{"min": min, "max": max, "abs": abs, "int": int, "float": float, "len": len},
    "prod": lambda items: reduce(lambda a, b: _limited(_multiply(a, b)), items, 1),
    "with_rank": _with_rank,
    "ctype": lambda name: DTYPES[name].c_name,
    "cudatype": lambda name: DTYPES[name].cuda_name or DTYPES[name].c_name,
}
# tf32 and q8 are for `precision: {operands: ...}`.
CONSTANTS: dict[str, Any] = {name: name for name in (*DTYPES, "f22", "tf32", "q8")}
CONSTANTS |= {"true": True, "false": False, "null": None}

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _multiply,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: _modulo,
    ast.Pow: _growing(operator.pow),
    ast.LShift: _growing(operator.lshift),
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
    ast.Eq: lambda a, b: _comparable(a) == _comparable(b),
    ast.NotEq: lambda a, b: _comparable(a) != _comparable(b),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: _is_in,
    ast.NotIn: lambda item, items: not _is_in(item, items),
}


def _member(record: Any, name: str) -> Any:
    known = getattr(type(record), "members", ())  # an expression sees only what the class lists
    if name not in known:
        raise ValueError(f"there is no .{name}{suggest(name, known)}")
    return getattr(record, name)


class Expression:
    def __init__(self, text: str, place: Place) -> None:
        self.text, self.place = text.strip(), place
        self.names: set[str] = set()
        if len(text) > MAX_LENGTH:
            raise UserError(f"the expression is over the limit of {MAX_LENGTH:,} characters", place)
        try:
            with warnings.catch_warnings(action="ignore"):  # Python's own, about text such as `1if`
                tree = ast.parse(" ".join(self.text.splitlines()), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            hint = "; write and, or, not" if any(word in text for word in ("&&", "||", "!(")) else ""
            hint = "; only attrs and defines start with =" if self.text.startswith("=") else hint
            raise UserError(f"'{self.text}' is not an expression{hint}", place) from None
        self._evaluate = self._compile(tree, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self.text, self.place)

    def __call__(self, names: Names) -> Any:
        try:
            return self._evaluate(names)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            cause = f"there is no entry {error}" if isinstance(error, KeyError) else error
            raise self.error(str(cause)) from None

    def error(self, cause: str) -> UserError:
        return UserError(f"in '{self.text}': {cause}", self.place)

    def integer(self, names: Names, lowest: int = 0) -> int:
        return self._whole(self(names), lowest)

    def integers(self, names: Names, lowest: int = 0) -> tuple[int, ...]:
        """Evaluate a list of whole numbers. A single number is a list of one."""
        value = self(names)
        return tuple([self._whole(item, lowest) for item in (value if isinstance(value, tuple) else (value,))])

    def _whole(self, value: Any, lowest: int) -> int:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if not isinstance(value, int) or value < lowest:
            hint = "; use ceil() or //" if isinstance(value, float) else ""
            raise self.error(f"{value!r} is not a whole number from {lowest} up{hint}")
        return int(value)

    def _compile(self, node: ast.expr | None, depth: int) -> Closure:
        if depth > MAX_DEPTH:
            raise UserError(f"the expression is nested more than {MAX_DEPTH} deep", self.place)

        def sub(*children: ast.expr | None) -> list[Closure]:
            return [self._compile(child, depth + 1) for child in children]

        match node:
            case None:
                return lambda _: None
            case ast.Constant(value) if value is None or isinstance(value, int | float | str):
                return lambda _: value
            case ast.Name(name):
                self.names.add(name)
                return operator.itemgetter(name)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                binary, (a, b) = _OPERATORS[type(op)], sub(left, right)
                return lambda names: _limited(binary(a(names), b(names)))
            case ast.UnaryOp(unary_op, operand):
                unary, (a,) = _OPERATORS[type(unary_op)], sub(operand)
                return lambda names: unary(a(names))
            case ast.BoolOp(ast.And(), values):
                return reduce(lambda a, b: lambda names: a(names) and b(names), sub(*values))
            case ast.BoolOp(ast.Or(), values):
                return reduce(lambda a, b: lambda names: a(names) or b(names), sub(*values))
            case ast.Compare(left, ops, rest) if all(type(op) in _OPERATORS for op in ops):
                terms = sub(left, *rest)
                links = [(_OPERATORS[type(op)], terms[i], terms[i + 1]) for i, op in enumerate(ops)]
                return lambda names: all(compare(a(names), b(names)) for compare, a, b in links)
            case ast.IfExp(test, body, orelse):
                condition, a, b = sub(test, body, orelse)
                return lambda names: a(names) if condition(names) else b(names)
            case ast.List(elements) | ast.Tuple(elements):
                items = sub(*elements)
                return lambda names: _list(item(names) for item in items)
            case ast.Subscript(ast.Dict(keys, entries), index) if None not in keys:
                pairs, (key,) = list(zip(sub(*keys), sub(*entries), strict=True)), sub(index)
                return lambda names: {k(names): entry for k, entry in pairs}[key(names)](names)
            case ast.Subscript(container, index):
                a, b = sub(container, index)
                return lambda names: a(names)[b(names)]
            case ast.Slice(lower, upper, step):
                ends = sub(lower, upper, step)
                return lambda names: slice(*(end(names) for end in ends))
            case ast.Attribute(owner, member):
                (a,) = sub(owner)
                return lambda names: _member(a(names), member)
            case ast.Call(ast.Name(name), arguments, []):
                if name not in FUNCTIONS:
                    raise self.error(f"there is no function '{name}'{suggest(name, FUNCTIONS)}")
                called, items = FUNCTIONS[name], sub(*arguments)
                return lambda names: _limited(called(*[item(names) for item in items]))
            case ast.Call(ast.Attribute() as method, arguments, []):
                bound, *given = sub(method, *arguments)
                return lambda names: bound(names)(*[item(names) for item in given])
        raise self.error(f"'{ast.unparse(node)}' is not allowed in a case file")


class Constant(Expression):
    """A value that YAML has already read."""

    def __init__(self, value: Any, place: Place) -> None:
        self.text, self.place, self.names = str(value), place, set()
        self._evaluate = lambda _: value

    def __reduce__(self) -> tuple[Any, ...]:
        return Constant, (self({}), self.place)


class ListOf(Expression):
    """A YAML list whose items are expressions."""

    def __init__(self, items: list[Expression], place: Place) -> None:
        self.items, self.place = items, place
        self.text = f"[{', '.join(item.text for item in items)}]"
        self.names = {name for item in items for name in item.names}
        self._evaluate = lambda names: tuple([item(names) for item in items])

    def __reduce__(self) -> tuple[Any, ...]:
        return ListOf, (self.items, self.place)
