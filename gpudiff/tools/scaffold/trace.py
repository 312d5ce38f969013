"""Running a kernel once on symbols, to see which addresses it touches and what it compares them with.

Calls are followed, and a branch is dropped if its condition is constant. A variable that a loop moves by a fixed step
is its start plus that step times the loop's counter, `_K` and a number.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping

from gpudiff.languages.frontend import Outline
from gpudiff.languages.syntax import Tokens, statements
from gpudiff.tools.scaffold.expressions import Expressions, Pointer, Value
from gpudiff.tools.scaffold.polynomial import ZERO, Polynomial, symbol, unknown


class Trace(Expressions):
    """Runs an entry point's statements. Raises ValueError, IndexError or RecursionError if it cannot follow them."""

    def __init__(self, outline: Outline, known: Mapping[str, Value], scalars: Collection[str], lanes: int = 0) -> None:
        super().__init__(outline, known, scalars, lanes)
        self._declared: set[str] = set()  # in this block
        self._loops = 0
        for _, constant in statements(outline.constants):
            self._code, self._i = Tokens(constant), 0
            with contextlib.suppress(ValueError):  # it stays a symbol, of which nothing is known
                self._statement()
        self._constants = {name: value for name, value in self._values.items() if name not in {*known, *scalars}}
        self._run(outline.body, {name: self._named(name) for name in (*known, *scalars) if name.isidentifier()})

    def _run(self, body: str, arguments: dict[str, Value]) -> Value:
        caller = self._code, self._i, self._values, self._returned, self._left
        self._code, self._i, self._values, self._returned = Tokens(body), 0, self._constants | arguments, []
        self._left = False
        self._statement()
        result = self._either(*self._returned or [ZERO])
        self._code, self._i, self._values, self._returned, self._left = caller
        return result

    def _statement(self) -> None:
        word, following = self._next, self._peek(1)
        if self._skip("{"):
            with self._block():
                while self._next != "}" and not self._left:
                    self._statement()
            self._i = self._code.until(self._i)
            self._need("}")
        elif self._skip("if"):
            self._skip("constexpr")
            self._choose(self._condition(), self._statement, self._otherwise)
        elif word in ("for", "while", "do", "loop", "continuing"):
            with self._block():
                self._loop_statement(self._take())
        elif word in ("return", "break", "continue"):
            self._take()
            conditional = self._skip("if")
            if self._next != ";":
                self._returned += [self._condition()] if conditional else [self._value(self._expression())]
            self._need(";")
            self._left = not conditional
        elif word in ("using", "typedef", "static_assert"):
            self._i = self._code.until(self._i, ";") + 1
        elif word in self._outline.functions and following == "<":  # a template's call, and no type
            self._effects(";")
        elif word.isidentifier() and (following.isidentifier() or following in ("*", "&", "<")):
            self._declaration()
        else:
            self._effects(";")

    def _otherwise(self) -> None:
        if self._skip("else"):
            self._statement()

    def _effects(self, end: str) -> None:
        while not self._skip(end):
            if isinstance(result := self._expression(), Polynomial):  # a call that was not followed
                self.used.append(result)
            self._skip(",")

    def _declaration(self) -> None:
        spelling: list[str] = []
        while self._next.isidentifier() or self._next in ("*", "&"):
            spelling.append(self._take())
            self._angles()
        name = spelling.pop()
        while True:
            lengths = []
            while self._skip("["):
                lengths.append(ZERO if self._next == "]" else self._number(self._expression()))
                self._need("]")
            if "__shared__" in spelling and lengths:
                self.shared[name] = lengths
            if self._next == ":":
                self._i = self._code.until(self._i, "=", ";")
            self._skip("=")
            value = symbol(name) if self._next in (";", ",") else self._value(self._expression())
            typed = "*" in spelling and self._type(" ".join(spelling))  # a helper's `T *` keeps its value's type
            self._values[name] = self._cast(" ".join(spelling), value) if typed else value
            self._declared.add(name)
            if not self._skip(","):
                return self._need(";")
            self._skip("*")
            name = self._take()

    @contextlib.contextmanager
    def _block(self) -> Iterator[None]:
        outer, declared, self._declared = dict(self._values), self._declared, set()
        yield
        self._values = {name: value for name, value in self._values.items() if name not in self._declared}
        self._values, self._declared = outer | self._values, declared

    def _condition(self, bare: bool = False) -> Polynomial:
        return self._truth(self._expression() if bare or self._outline.bare_conditions else self._primary())

    def _loop_statement(self, word: str) -> None:
        if word == "for":
            self._need("(")
            self._statement()
        start = self._i

        def turn() -> None:
            self._i = step = start
            if word == "while" or (word == "for" and self._next != ";"):
                self._condition(bare=word == "for")
            if word == "for":
                step, self._i = self._i + 1, self._code.until(self._i) + 1
            self._statement()
            self._left = False
            if word == "for":
                end, self._i = self._i, step
                self._effects(")")
                self._i = end
            elif word == "do":
                self._need("while")
                self._condition()

        if word == "continuing":  # the end of a WGSL loop's body
            turn()
        else:
            self._loop(turn)

    def _loop(self, turn: Callable[[], None]) -> None:
        """Read a loop three times: to find what it changes, then by how much, and then in earnest."""
        outer, self._assigned = self._assigned, set()
        with self._undone():
            turn()
        starts = {name: self._values[name] for name in sorted(self._assigned & self._values.keys())}
        self._assigned |= outer
        self._loops += 1
        counter = symbol(f"_K{self._loops}")
        marks = {name: symbol(f"{counter} {name}") for name in starts}
        with self._undone():
            self._values |= {name: _at(start, marks[name]) for name, start in starts.items()}
            turn()
            steps = {name: _place(self._values[name]) - marks[name] for name in starts}
        for name, start in starts.items():
            fixed = steps[name].sources.isdisjoint(mark.lone for mark in marks.values())
            now = _place(start) + steps[name] * counter if fixed else unknown("loop", _place(start), counter)
            self._values[name] = _at(start, now)
        turn()
        self.used += [_place(self._values[name]) for name in starts]


def _place(value: Value) -> Polynomial:
    return value.address if isinstance(value, Pointer) else value


def _at(value: Value, place: Polynomial) -> Value:
    return value._replace(address=place) if isinstance(value, Pointer) else place
