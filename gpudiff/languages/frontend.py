"""What gpudiff asks of a language's source code. A language's `frontend.py` gives an instance as `FRONTEND`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple

from gpudiff.languages.preprocess import Source
from gpudiff.languages.signature import Signature, Type
from gpudiff.languages.syntax import Number, Tokens


class Excerpt(NamedTuple):
    line: int  # where it starts in the expanded source, from 0
    text: str


class Function(NamedTuple):
    parameters: list[str]
    body: str  # with its braces


class Outline(NamedTuple):
    """An entry point as `gpudiff new` reads it, in terms that all languages share.

    The ids are the vectors `_G` (global), `_W` (the group's) and `_L` (local). `_S` is the group's size, and `_N` the
    number of groups. An array in the group's memory is declared `__shared__`.
    """

    constants: str  # the statements outside any function
    body: str  # with its braces
    functions: dict[str, Function]
    type_named: Callable[[str], Type]  # raises ValueError for what is not a type
    bare_conditions: bool = False  # an `if` needs no parentheses


class Frontend(ABC):
    # For `gpudiff mutate`
    barriers: str  # a pattern for the functions that synchronise threads
    integers: str  # a pattern for the declaration of an integer
    type_words: str  # a pattern for the words that name a type or qualify one
    narrowed: str  # a format that keeps f16's ten bits of an f32, in a form that optimisers leave alone
    bare_conditions = False  # an `if` needs no parentheses

    # For `gpudiff new`; each text is a pattern
    single_precision: str  # code that computes in f32
    subgroups = ""  # code that may need a certain group size, where the source does not fix one
    fast_math = ""  # calls of the less accurate functions
    subgroup_size: tuple[str, int] | None = None  # where the language fixes it: its name in the source, and its value

    @abstractmethod
    def signature(self, source: Source, entry: str | None, overrides: Mapping[str, Number]) -> Signature:
        """Read an entry point's parameters. Raises Unreadable where the compiler may have a better message."""

    @abstractmethod
    def reachable(self, source: Source, entry: str) -> list[Excerpt]:
        """List the declarations that an entry point may need, its own included."""

    def trimmed(self, source: Source, entry: str) -> str:
        """Give a text to compile if the whole file does not, or nothing."""
        return ""

    def ends_value(self, token: str) -> bool:
        """Say whether a sign after this token has two operands."""
        return bool(re.fullmatch(r"[\w.].*|[)\]]", token)) and not re.fullmatch(f"return|{self.type_words}", token)

    @abstractmethod
    def takes_float(self, code: Tokens, i: int, head: str, is_index: bool) -> bool:
        """Say whether the assignment or `return` at token `i` may take an f32.

        `head` is what precedes the function's body. `is_index` says that the target is also used as an integer.
        """

    @abstractmethod
    def outline(self, source: Source, signature: Signature) -> Outline: ...
