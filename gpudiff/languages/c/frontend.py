"""The part of a frontend that OpenCL C and CUDA share."""

import contextlib
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping

from gpudiff.errors import UserError
from gpudiff.languages.c.declarations import ALWAYS, Declaration, attribute, bracketed, declarations
from gpudiff.languages.c.layout import Types, declarator
from gpudiff.languages.frontend import Excerpt, Frontend, Function, Outline
from gpudiff.languages.preprocess import Source, line_directive
from gpudiff.languages.signature import Signature, Type, Unreadable, choose_entry
from gpudiff.languages.syntax import Number, Tokens, closure, names, split, without

_INTEGER = r"u?(?:int|long|short|char)|u?int\d+_t|size_t|unsigned"


class CFrontend(Frontend):
    integers = rf"\b(?:{_INTEGER})\s+\w+"
    type_words = rf"(?:{_INTEGER}|float|half|double|void)\d*|const"
    kernel_words: tuple[str, ...]  # that mark an entry point
    device_words: tuple[str, ...] = ()  # that mark a function for the device, where a file can have others
    trailing_attributes = True  # those after a struct's closing brace apply to the struct

    @abstractmethod
    def vector(self, name: str, element: Type, count: int) -> Type: ...

    @abstractmethod
    def respelt(self, body: str) -> str:
        """Rewrite a function's body as an Outline spells it."""

    def signature(self, source: Source, entry: str | None, overrides: Mapping[str, Number]) -> Signature:
        name, bracket, arguments = (entry or "").partition("<")
        types, parameters, at = Types(source, self.vector, self.trailing_attributes), [], 0
        try:
            found = list(declarations(source.expanded))
            kernels = dict(self._kernels(found))
            name = choose_entry(name.strip() or None, kernels, source.file)
            # Of two with one name, the later wins, so the kernel's own namespaces come last.
            for each in sorted(found, key=lambda each: (name.startswith(each.scope), len(each.scope))):
                types.declare(each)
            kernel = kernels[name]
            at, head = kernel.start, kernel.bare.partition("{")[0]
            for text in _instantiation(kernel, arguments):
                types.declare(Declaration(at, "", text))
            end = head.index("(")
            for position, text in enumerate(bracketed(head, end), 1):
                at = kernel.start + head.index(text, end)
                end = at - kernel.start + len(text)
                if text != "void":
                    parameters.append(types.parameter(text, position, source.place(at)))
            sizes = attribute(kernel.text[: len(head)], "reqd_work_group_size")
            group_size = tuple(int(types.number(size)) for size in sizes) if sizes else None
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise Unreadable(str(error), source.place(at)) from None
        return Signature(name + bracket + arguments, tuple(parameters), group_size)

    def _kernels(self, found: list[Declaration]) -> Iterator[tuple[str, Declaration]]:
        for each in found:
            if each.text.endswith("}") and _says(each, self.kernel_words):
                called = re.search(r"\b(\w+)\s*\(", each.bare.partition("{")[0])
                if called:
                    yield each.scope + called[1], each

    def _needed(self, source: Source, entry: str) -> list[Declaration]:
        """Find the declarations that an entry point reaches. Only names count, so every overload is kept."""
        declaring: dict[str, list[Declaration]] = {}
        for each in declarations(source.expanded):
            with contextlib.suppress(ValueError):  # what cannot be read cannot be kept
                introduced, is_function = each.introduced()
                if not (is_function and self.device_words) or _says(each, self.device_words):
                    for name in introduced:
                        declaring.setdefault(name, []).append(each)

        def used_by(name: str) -> list[str]:
            return [used for each in declaring.get(name, ()) for used in names(each.text)]

        return sorted({each for name in closure([ALWAYS, *names(entry)], used_by) for each in declaring.get(name, ())})

    def reachable(self, source: Source, entry: str) -> list[Excerpt]:
        return [Excerpt(source.expanded.count("\n", 0, start), text) for start, _, text in self._needed(source, entry)]

    def trimmed(self, source: Source, entry: str) -> str:
        """Cut the source down to what one kernel needs, since host code and other kernels may not compile."""
        unneeded = set(declarations(source.expanded)) - set(self._needed(source, entry))
        unused = [(start, start + len(text)) for start, _, text in sorted(unneeded)]
        lines, following = [], None
        for i, line in enumerate(without(source.expanded, unused).split("\n")):
            for directive in source.directives.get(i, ()):
                if not re.match(r"#\s*pragma\s+(unroll|nounroll|omp)\b", directive):  # their loop may be gone
                    lines.append(directive)
                    following = None
            if line.strip():
                place = source.places[i]
                lines += [line] if place == following else [line_directive(place), line]
                following = place._replace(line=place.line + 1)
        return "\n".join(lines) + "\n"

    def takes_float(self, code: Tokens, i: int, head: str, is_index: bool) -> bool:
        if code[i] == "return":
            return bool(re.search(r"\bfloat\s+\w+\s*\(", head))
        target = code.assigned(i)
        name, before = code[target], code[target - 1]
        if before == ",":  # a later name in a declaration
            return "float" in code[code.until(target, ";", "}", step=-1) + 1 : target][:2]
        dereferenced = before == "*" and not self.ends_value(code[target - 2]) and code[target - 2] != "float"
        stars = re.findall(rf"\bfloat\b\s*(\*?)\s*(?:(?:const|_*restrict_*)\s+)*{re.escape(name)}\b", head + code.text)
        return bool(stars) and (target < i - 1 or dereferenced or not stars[-1])

    def outline(self, source: Source, signature: Signature) -> Outline:
        name, _, arguments = signature.entry.partition("<")
        needed, types = self._needed(source, signature.entry), Types(source, self.vector, self.trailing_attributes)
        kernel = dict(self._kernels(needed)).get(name, Declaration(0, "", ""))
        given = [Declaration(0, "", text) for text in _instantiation(kernel, arguments)]
        constants = []
        functions: dict[str, Function] = {}
        for each in [*needed, *given]:
            types.declare(each)
            head, brace, body = each.bare.partition("{")
            introduced, is_function = each.introduced()
            if is_function and brace:
                listed = bracketed(head, head.index("("))
                parameters = [names(text.partition("[")[0].partition("=")[0])[-1:] or [""] for text in listed]
                function = Function([last for (last,) in parameters], self.respelt(brace + body))
                functions |= dict.fromkeys(introduced, function)
            elif "=" in head and not brace:
                constants.append(head)
        return Outline(" ".join(constants), self.respelt("{" + kernel.bare.partition("{")[2]), functions, types.type)


def _says(declaration: Declaration, words: tuple[str, ...]) -> bool:
    return not set(words).isdisjoint(names(declaration.text.partition("{")[0]))


def _instantiation(kernel: Declaration, arguments: str) -> Iterator[str]:
    """Write a template's arguments, the text after its `<`, as declarations."""
    given = iter(split(arguments.strip().removesuffix(">")))
    for parameter in kernel.template_parameters:
        value = next(given, parameter.partition("=")[2])
        if not value and "..." not in parameter and names(parameter):
            name = names(parameter)[-1]
            raise UserError(f"the kernel is a template; give its arguments, as in `entry: kernel<{name}>`")
        if value and "(" not in parameter.partition("=")[0]:  # a function is of no use to a layout
            kind, name, _ = declarator(parameter)
            yield f"using {name} = {value};" if kind.strip() in ("typename", "class") else f"int {name} = {value};"
