"""Evaluating a kernel's expressions on symbols, and recording the addresses that they touch."""

import contextlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from gpudiff.languages.frontend import Outline
from gpudiff.languages.signature import BFLOAT16, Type, vector_of
from gpudiff.languages.syntax import BINARY, LEVELS, Tokens, constant
from gpudiff.tools.scaffold.polynomial import (
    ONE,
    ZERO,
    Derived,
    Polynomial,
    difference,
    number,
    operands,
    quotient,
    remainder,
    symbol,
    unknown,
)

_MAX_STEPS = 100_000  # tokens, which loops and calls read several times
_ASSIGNMENT = re.compile(r"([-+*/%&|^]|<<|>>)?=")
_TEMPLATE = re.compile(r"vec\d|mat\dx\d|array|\w*cast|is_\w+_v")
_VECTOR_ACCESS = re.compile(r"v(load|store)a?(?:_half)?(\d*)(?:_rt\w)?")


class Pointer(NamedTuple):
    array: str
    address: Polynomial  # in bytes; in elements where the item's type is unknown
    item: Type | None

    def moved(self, items: Polynomial) -> "Pointer":
        return self._replace(address=self.address + items * number(self.item.stride if self.item else 1))


class Access(NamedTuple):
    at: Pointer
    store: str  # "=", "+=" and so on, or empty for a load


class _Element(NamedTuple):
    at: Pointer


class _Variable(NamedTuple):
    name: str


Value = Polynomial | Pointer
_Result = Value | _Element | _Variable  # the last two can be assigned to


class Expressions(ABC):
    """Reads code a token at a time. `known` has the value of each pointer, id and switch.

    If `lanes` is not 0, the local id `_L.x` is known to be below it.
    """

    def __init__(self, outline: Outline, known: Mapping[str, Value], scalars: Collection[str], lanes: int) -> None:
        self.accesses: list[Access] = []
        self.comparisons: list[Polynomial] = []  # each as the difference of its two sides
        self.used: list[Polynomial] = []  # the values that have an effect
        self.calls: list[Derived] = []
        self.words: list[str] = []  # the code that can run
        self.optional: set[str] = set()  # the buffers that it tests for null
        self.shared: dict[str, list[Polynomial]] = {}  # the lengths of arrays in the group's memory
        self._outline, self._known, self._scalars, self._lanes = outline, known, scalars, lanes
        self._values: dict[str, Value] = {}
        self._assigned: set[str] = set()
        self._returned: list[Value] = []
        self._left = False  # by a return, break or continue
        self._steps = self._i = 0
        self._code = Tokens("")

    @abstractmethod
    def _run(self, body: str, arguments: dict[str, Value]) -> Value:
        """Run a function's body, and give what it returns."""

    # Tokens

    @property
    def _next(self) -> str:
        return self._peek(0)

    def _peek(self, ahead: int) -> str:
        return self._code[min(self._i + ahead, len(self._code) - 1)]

    def _take(self) -> str:
        token = self._next
        self._i, self._steps = self._i + 1, self._steps + 1
        if not token or self._steps > _MAX_STEPS:
            raise ValueError
        self.words.append(token)
        return token

    def _skip(self, token: str) -> bool:
        return self._next == token and bool(self._take())

    def _need(self, token: str) -> None:
        if not self._skip(token):
            raise ValueError

    def _angles(self) -> str:
        """Take a template's arguments, if they come next."""
        text = self._take() if self._next == "<" else ""
        while text.count("<") > text.count(">"):
            text += f" {self._take()}"
        return text[1:-1]

    # Branches

    @contextlib.contextmanager
    def _undone(self) -> Iterator[None]:
        """Read code, and then forget what it did."""
        records: list[list[Any]] = [self.accesses, self.comparisons, self.used, self.calls, self.words, self._returned]
        lengths, values, left = [len(record) for record in records], dict(self._values), self._left
        yield
        for record, length in zip(records, lengths, strict=True):
            del record[length:]
        self._values, self._left = values, left

    def _truth(self, result: _Result) -> Polynomial:
        """Give a value as a condition. A pointer is taken to be there, so that the trace sees how it is used."""
        if isinstance(value := self._value(result), Pointer):
            self.optional.add(value.array)
            return ONE
        self.used.append(value)
        return value

    def _choose(self, condition: Polynomial, *branches: Callable[[], object]) -> list[Value]:
        """Run whichever of two branches can be taken, and give the values of those that are expressions."""
        before, ends, results = self._values, [], []
        for branch, wanted in zip(branches, (True, False), strict=True):
            self._values, self._left = dict(before), False
            if condition.constant is not None and bool(condition) != wanted:
                with self._undone():
                    branch()
                continue
            if isinstance(result := branch(), Value):
                results.append(result)
            ends += [] if self._left else [self._values]
        self._left = not ends
        self._values = {name: self._either(*(end[name] for end in ends)) for name in before} if ends else before
        return results

    # Expressions

    def _expression(self) -> _Result:
        left = self._binary(0)
        if self._skip("?"):
            condition = self._truth(left)

            def otherwise() -> Value:
                self._need(":")
                return self._value(self._expression())

            return self._either(*self._choose(condition, lambda: self._value(self._expression()), otherwise))
        if _ASSIGNMENT.fullmatch(self._next):
            return self._assign(left, self._take(), self._value(self._expression()))
        return left

    def _assign(self, target: _Result, sign: str, value: Value) -> _Result:
        if isinstance(target, _Variable):
            self._assigned.add(target.name)
            old = self._value(target)
            if isinstance(old, Pointer) and isinstance(value, Pointer):  # it keeps its declared type
                value = value._replace(item=old.item)
            self._values[target.name] = value if sign == "=" else self._apply(sign[:-1], old, value)
            return target
        self.used.append(self._number(value))
        if isinstance(target, _Element):
            self._touch(target.at, sign)
        return target

    def _binary(self, lowest: int) -> _Result:
        left = self._unary()
        while (level := LEVELS.get(self._next, -1)) >= lowest:
            sign, a = self._take(), self._value(left)
            if sign in ("&&", "||") and isinstance(a, Polynomial) and not a.symbols and bool(a) == (sign == "||"):
                with self._undone():
                    self._binary(level + 1)
                left = a
            else:
                left = self._apply(sign, a, self._value(self._binary(level + 1)))
        return left

    def _apply(self, sign: str, a: Value, b: Value) -> Value:
        if isinstance(b, Pointer) and sign == "+":
            a, b = b, a
        if isinstance(a, Pointer) and sign in "+-":
            return a.moved(self._number(b) * number(1 if sign == "+" else -1))
        if sign in ("==", "!=", "&&") and (sign == "&&" or ZERO in (a, b)):
            a, b = (self._truth(each) if isinstance(each, Pointer) else each for each in (a, b))
        a, b = self._number(a), self._number(b)
        if a.constant is not None and b.constant is not None and sign != "*" and (b.constant >= 0 or sign in "+-"):
            return number(int(BINARY[sign](int(a.constant), int(b.constant))))
        if sign in ("<<", ">>") and b.constant is not None and 0 <= b.constant < 32:
            sign, b = "*" if sign == "<<" else "/", number(2 ** int(b.constant))
        if sign == "&" and b.constant is not None and (modulus := int(b.constant) + 1).bit_count() == 1:
            sign, b = "%", number(modulus)
        if sign in "/%" and self._lanes and b.constant == self._lanes and (parts := _divided(a, self._lanes)):
            return parts[sign == "%"]
        if sign == "/" and b.constant and a == a.part(self._scalars.__contains__):  # such as bytes to elements
            return a * number(1 / b.constant)
        if sign == "*" and ((_is_fraction(a) and b.constant) or (_is_fraction(b) and a.constant)):
            return unknown("rounded", a, b)  # n / 4 * 4 is where a tail starts, and is not n
        if sign in ("<", "<=", ">", ">=", "!="):
            for left in operands(a.lone, "min") or [a]:
                self.comparisons += [left - right for right in operands(b.lone, "min") or [b]]
        steps = {"+": Polynomial.__add__, "-": difference, "*": Polynomial.__mul__, "/": quotient, "%": remainder}
        return steps[sign](a, b) if sign in steps else unknown(sign, a, b)

    def _unary(self) -> _Result:
        if self._next in ("++", "--"):
            sign = self._take()
            return self._assign(self._unary(), f"{sign[0]}=", ONE)
        if self._skip("&"):
            operand = self._unary()
            return operand.at if isinstance(operand, _Element) else self._value(operand)
        if self._skip("*"):
            value = self._value(self._unary())
            return _Element(value) if isinstance(value, Pointer) else value
        if self._next in ("-", "+", "!", "~"):
            return self._apply({"!": "==", "~": "^"}.get(sign := self._take(), sign), ZERO, self._value(self._unary()))
        if self._next == "(" and (spelling := self._cast_ahead()):
            return self._cast(spelling, self._value(self._unary()))
        return self._postfix(self._primary())

    def _cast_ahead(self) -> str:
        """Take the type in the parentheses that come next, if they hold one."""
        words = self._code[self._i + 1 : self._code.until(self._i + 1)]
        plain = words and all(word.isidentifier() or word == "*" for word in words)
        if not plain or not (words[-1] == "*" or ("*" not in words and self._type(" ".join(words)))):
            return ""
        return " ".join(self._take() for _ in range(len(words) + 2))[2:-2]

    def _primary(self) -> _Result:
        token = self._take()
        if token in ("(", "{"):
            items = self._arguments(")" if token == "(" else "}")
            return items[0] if len(items) == 1 else unknown("list", *(self._number(item) for item in items))
        if token == "sizeof":
            type_ = self._type(self._cast_ahead())
            return number(type_.size) if type_ else unknown(token, self._number(self._unary()))
        if not token.isidentifier() or token in ("true", "false", "NULL", "nullptr"):
            return _literal(token)
        template = self._angles() if _TEMPLATE.fullmatch(token) or token in self._outline.functions else ""
        if self._skip("("):
            return self._call(token, template, [self._value(item) for item in self._arguments(")")])
        return _Variable(token)

    def _arguments(self, end: str) -> list[_Result]:
        items = []
        while not self._skip(end):
            items.append(self._expression())
            self._skip(",")
        return items

    def _postfix(self, result: _Result) -> _Result:
        while self._next in ("[", ".", "->", "++", "--"):
            sign = self._take()
            if sign in ("++", "--"):
                before = self._value(result) if isinstance(result, _Variable) else ZERO
                self._assign(result, f"{sign[0]}=", ONE)
                result = before
            elif sign == "[":
                result = self._indexed(result, self._number(self._expression()))
                self._need("]")
            elif self._peek(1) == "(":  # a method
                result = unknown(self._take(), self._number(result), self._number(self._primary()))
            else:
                result = self._member(result, self._take())
        return result

    def _indexed(self, result: _Result, index: Polynomial) -> _Result:
        self.used.append(index)
        if isinstance(result, _Element) and result.at.item:  # a component of a vector
            return result
        value = self._value(result)
        if isinstance(value, Pointer):
            return _Element(value.moved(index))
        if any(path.startswith(f"{value.lone}.") for path in self._scalars) and index.constant is not None:
            path = f"{value.lone}.{index}"
            return self._named(path) if path in self._scalars else self._member(value, "xyzw"[int(index.constant) % 4])
        self.used.append(value)
        name = value.lone if value.lone in self.shared else result.name if isinstance(result, _Variable) else ""
        return _Element(Pointer(name, index, None))

    def _member(self, result: _Result, name: str) -> _Result:
        if isinstance(result, _Element):
            return result
        value = self._value(result)
        if isinstance(value, Pointer):
            return _Element(value)
        if value.lone and not isinstance(value.lone, Derived):
            return self._named(f"{value.lone}.{name}")
        return unknown(name, value)

    def _call(self, name: str, template: str, arguments: list[Value]) -> _Result:
        if function := self._outline.functions.get(name):
            return self._run(function.body, dict(zip(function.parameters, arguments, strict=False)))
        match arguments:
            case [*stored, Polynomial() as index, Pointer(item=Type() as item) as at] if found := (
                _VECTOR_ACCESS.fullmatch(name)
            ):
                width = int(found[2] or 1)
                vector = vector_of("", item, width, item.size * width, item.size)
                element = _Element(at._replace(item=vector).moved(index))
                return self._assign(element, "=", stored[0]) if stored else element
            case [Pointer() as at, value] if re.fullmatch("atomic_?add", name, re.IGNORECASE):
                return self._assign(_Element(at), "+=", value)
            case [Pointer() as at] if name in ("__ldg", "__ldcs"):
                return _Element(at)
            case [Pointer() as at, value] if name == "__stcs":
                return self._assign(_Element(at), "=", value)
            case [Pointer()] if name == "arrayLength":
                return symbol("_LENGTH")
            case [value] if name.endswith("_cast") or self._type(name):
                return self._cast(template or name, value)
            case [no, yes, Polynomial() as condition] if name == "select" and condition.constant is not None:
                return yes if condition else no
        values = [self._number(argument) for argument in arguments]
        if name in ("mul24", "mad24") and len(values) > 1:
            return sum(values[2:], values[0] * values[1])
        if name in ("min", "max") and values and not any(value.symbols for value in values):
            return number((min if name == "min" else max)(value.coefficient() for value in values))
        self.calls.append(call := Derived(name + template.strip(), *values))
        return symbol(call)

    # Values

    def _type(self, spelling: str) -> Type | None:
        with contextlib.suppress(ValueError, ArithmeticError):
            return self._outline.type_named(spelling.replace("__shared__", "").partition("*")[0].strip())
        return None

    def _cast(self, spelling: str, value: Value) -> Value:
        type_ = self._type(spelling)
        if isinstance(value, Pointer):
            is_typed = "*" in spelling and "auto" not in spelling
            return value._replace(item=_moved_as(value.item, type_)) if is_typed else value
        if value.lone in self.shared:  # another name for the array
            return value
        return value if not value or (type_ and type_.code not in "efd") else unknown(spelling, value)

    def _named(self, path: str) -> Value:
        return self._known.get(path, symbol(path))

    def _value(self, result: _Result) -> Value:
        if isinstance(result, _Variable):
            return self._values[result.name] if result.name in self._values else self._named(result.name)
        if isinstance(result, _Element):
            self._touch(result.at, "")
            return unknown("load", symbol(result.at.array), result.at.address)
        return result

    def _number(self, result: _Result) -> Polynomial:
        """Give a value as a number. A pointer that is used so goes where the trace cannot follow."""
        value = self._value(result)
        if isinstance(value, Pointer):
            self._touch(Pointer(value.array, unknown("pointer", value.address), None), "")
            return unknown("pointer", symbol(value.array))
        return value

    def _touch(self, at: Pointer, store: str) -> None:
        self.accesses.append(Access(at, store))
        self.used.append(at.address)

    def _either(self, *values: Value) -> Value:
        if all(value == values[0] for value in values):
            return values[0]
        return unknown("either", *map(self._number, values))


def _literal(token: str) -> Polynomial:
    """Give an integer's value. Of floats only 0 counts, as the others must not be divided like integers."""
    if not re.match(r"[\w.'\"]", token):
        raise ValueError
    with contextlib.suppress(ValueError):
        if isinstance(value := constant(token, lambda name: 0), int) or not value:
            return number(int(value))
    return unknown(token)


def _is_fraction(value: Polynomial) -> bool:
    return [(len(product), n.denominator > 1) for product, n in value.terms] == [(1, True)]


def _divided(value: Polynomial, lanes: int) -> tuple[Polynomial, Polynomial] | None:
    """Give the quotient and remainder by `lanes`, if the value is a multiple of it plus at most the local id."""
    rest = Polynomial(tuple(term for term in value.terms if term[1] % lanes))
    if rest == symbol("_L.x") or (rest.constant is not None and 0 <= rest.constant < lanes):
        return (value - rest) * number(Fraction(1, lanes)), rest
    return None


def _moved_as(item: Type | None, cast: Type | None) -> Type | None:
    """Give a pointer's item after a cast. Floats that are moved as a wider vector, such as `int4`, keep their type."""
    own = item.element if item and item.is_vector else item
    if not (own and cast and cast.is_vector and cast.element) or cast.element == own or cast.element.size < 4:
        return cast
    is_float = own == BFLOAT16 or own.code in ("e", "f")
    return vector_of("", own, cast.size // own.size, cast.size, cast.size) if is_float else cast
