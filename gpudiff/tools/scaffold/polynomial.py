"""Polynomials in a kernel's ids, parameters and loop counters."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

Product = tuple[str, ...]  # of symbols, sorted
_MAX_TERMS = 64


@dataclass(frozen=True)
class Polynomial:
    terms: tuple[tuple[Product, Fraction], ...] = ()  # sorted, and none with a coefficient of 0

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return total([*self.terms, *other.terms])

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + other * number(-1)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        terms = [(left + right, m * n) for left, m in self.terms for right, n in other.terms]
        if len(terms) > _MAX_TERMS or any(len(p) > 8 or max(abs(n.numerator), n.denominator) >> 64 for p, n in terms):
            return unknown("*", self, other)
        return total(terms)

    def __bool__(self) -> bool:
        return bool(self.terms)

    @cached_property
    def symbols(self) -> frozenset[str]:
        return frozenset(name for product, _ in self.terms for name in product)

    @cached_property
    def sources(self) -> frozenset[str]:
        """The plain symbols that it depends on, through derived ones too."""
        return frozenset().union(*map(sources, self.symbols))

    @property
    def constant(self) -> Fraction | None:
        return None if self.symbols else self.coefficient()

    @property
    def lone(self) -> str:
        """The symbol that is all of it, or nothing."""
        return next((name for name in self.symbols if self == symbol(name)), "")

    def coefficient(self, *product: str) -> Fraction:
        return dict(self.terms).get(tuple(sorted(product)), Fraction(0))

    def part(self, wanted: Callable[[str], object]) -> "Polynomial":
        """Keep the terms that have such a symbol."""
        return Polynomial(tuple(term for term in self.terms if any(map(wanted, term[0]))))

    def replaced(self, value: Callable[[str], "Polynomial"]) -> "Polynomial":
        """Put a value in place of each symbol."""
        return total(term for names, n in self.terms for term in product_of([number(n), *map(value, names)]).terms)

    def over(self, divisor: "Polynomial") -> "Polynomial | None":
        """Divide by a single term, if every term has its symbols."""
        if len(divisor.terms) != 1:
            return None
        ((factors, times),) = divisor.terms
        terms = []
        for product, n in self.terms:
            rest = list(product)
            for factor in factors:
                if factor not in rest:
                    return None
                rest.remove(factor)
            terms.append((tuple(rest), n / times))
        return total(terms)

    def __str__(self) -> str:
        """Write it as an expression of a case."""
        written = []
        for product, n in self.terms:
            factors = [*product, *([str(n.numerator)] if n.numerator != 1 or not product else [])]
            written.append(" * ".join(factors) + (f" // {n.denominator}" if n.denominator > 1 else ""))
        return " + ".join(written) or "0"


class Derived(str):
    """A symbol for the result of a step that is no sum or product. Equal steps give equal symbols."""

    step: str
    operands: tuple[Polynomial, ...]

    def __new__(cls, step: str, *operands: Polynomial) -> "Derived":
        digest = hashlib.sha256(repr((step, [each.terms for each in operands])).encode()).hexdigest()
        self = super().__new__(cls, f"?{digest[:12]}")
        self.step, self.operands = step, operands
        return self


def total(terms: Iterable[tuple[Product, Fraction]]) -> Polynomial:
    sums: dict[Product, Fraction] = defaultdict(Fraction)
    for product, n in terms:
        sums[tuple(sorted(product))] += n
    return Polynomial(tuple(sorted(term for term in sums.items() if term[1])))


def number(value: int | Fraction) -> Polynomial:
    return total([((), Fraction(value))])


def symbol(name: str) -> Polynomial:
    return Polynomial((((name,), Fraction(1)),))


def unknown(step: str, *operands: Polynomial) -> Polynomial:
    return symbol(Derived(step, *operands))


ZERO, ONE = number(0), number(1)


def product_of(factors: Iterable[Polynomial]) -> Polynomial:
    result = ONE
    for factor in factors:
        result *= factor
    return result


def sources(name: str) -> frozenset[str]:
    if isinstance(name, Derived):
        return frozenset().union(*(operand.sources for operand in name.operands))
    return frozenset([name])


def operands(name: str, step: str) -> tuple[Polynomial, ...]:
    """Give the operands of a symbol that this step derived, and none for any other."""
    return name.operands if isinstance(name, Derived) and name.step == step else ()


def digit(base: Polynomial, divisor: Polynomial, modulus: Polynomial = ZERO) -> Polynomial:
    """Stand for `base / divisor % modulus`, which takes one axis out of a flat index. A modulus of 0 is none."""
    return unknown("digit", base, divisor, modulus)


def quotient(a: Polynomial, b: Polynomial) -> Polynomial:
    if inner := operands(a.lone, "digit"):
        base, divisor, modulus = inner
        if (rest := modulus.over(b)) is not None:
            return digit(base, divisor * b, rest)
    return digit(a, b)


def remainder(a: Polynomial, b: Polynomial) -> Polynomial:
    if inner := operands(a.lone, "digit"):
        base, divisor, modulus = inner
        if modulus.over(b) is not None:
            return digit(base, divisor, b)
    return digit(a, ONE, b)


def difference(a: Polynomial, b: Polynomial) -> Polynomial:
    """Subtract, knowing that `a - a / n * n` is a remainder."""
    for name in b.symbols:
        if operands(name, "digit") and (n := b.over(symbol(name))) and quotient(a, n) == symbol(name):
            return remainder(a, n)
    return a - b
