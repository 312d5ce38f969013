"""YAML text as a tree whose nodes know their lines."""

import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, nodes
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from gpudiff.errors import Place, UserError
from gpudiff.files import read_text

MAX_BYTES = 256 << 10
MAX_DEPTH = 32
MAX_NODES = 50_000  # with aliases expanded

TODO = "TODO"  # as `gpudiff new` marks what it cannot know

_TAG = "tag:yaml.org,2002:"
_WITH_COMMA = re.compile(r"(.*[^\w.])?[1-9]\d{0,2},\d{3}")  # text that ends in a number such as 4,096


@dataclass
class Located:
    value: Any  # a scalar, a list of nodes, or a dict from text to node
    place: Place
    text: str = ""  # a scalar as it was written


def beside(case_file: str, text: str) -> Path:
    """Resolve a path that a case file names. Either slash separates folders, on every system."""
    joined = Path(case_file).parent / text.replace("\\", "/")
    short = os.path.normpath(joined)
    if ".." in joined.parts and os.path.realpath(short) != os.path.realpath(joined):
        return Path(os.path.realpath(joined))  # ".." leads out of a linked folder's target
    return Path(short)


def read_document(path: Path) -> Located:
    text = "\n".join(map(_without_tabs, read_text(path, limit=MAX_BYTES).split("\n")))
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        roots = [root for root in yaml.compose_all(text) if root.value != ""]
    except MaxDepthExceededError as error:
        raise UserError(f"nested more than {MAX_DEPTH} deep", Place(str(path), error.problem_mark.line + 1)) from None
    except MarkedYAMLError as error:
        raise _syntax_error(error, path, text) from None
    except (YAMLError, ValueError, AssertionError, OverflowError) as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        raise UserError(f"not valid YAML: {str(error).splitlines()[0]}", Place(str(path), line)) from None
    if not roots:
        raise UserError("the file is empty", Place(str(path), 1))
    walk = _Walk(str(path), yaml)
    if len(roots) > 1:
        raise UserError("a second document starts here, after `---`; a file holds one case", walk.place(roots[1]))
    document = walk.node(roots[0], 0)
    if walk.unfilled:
        first, *others = sorted(walk.unfilled)
        shown = " ".join(text.split("\n")[min(first - 1, text.count("\n"))].split())
        more = f"\nand the {TODO} on line {', '.join(map(str, others))}" if others else ""
        raise UserError(f"fill in the {TODO}: {shown}{more}", Place(str(path), first))
    return document


def _without_tabs(line: str) -> str:
    """Replace the tabs that YAML allows, and the parser does not, with spaces. Indentation keeps its tabs."""
    content = line.lstrip(" \t")
    indent = line.removesuffix(content) if content and not content.startswith("#") else " " * (len(line) - len(content))
    return indent + content.replace("\t", " ")


def _syntax_error(error: MarkedYAMLError, path: Path, text: str) -> UserError:
    mark = error.problem_mark or error.context_mark
    message = f"not valid YAML: {error.problem}"
    lines = text.split("\n")[: mark.line + 1]
    if odd := [number for number, line in enumerate(lines, 1) if "\xa0" in line.partition("#")[0]]:
        message += f"; line {odd[-1]} has a no-break space"
    elif "'\\t'" in str(error.problem):
        message += "; indent with spaces, not tabs"
    elif error.context and "flow" in error.context:
        message += (
            f" in the brackets opened on line {error.context_mark.line + 1}; quote an expression that holds [ or {{"
        )
    return UserError(message, Place(str(path), mark.line + 1))


class _Walk:
    def __init__(self, file: str, yaml: YAML) -> None:
        self.file, self.yaml, self.count = file, yaml, 0
        self.unfilled: set[int] = set()

    def place(self, node: nodes.Node) -> Place:
        return Place(self.file, node.start_mark.line + 1)

    def node(self, node: nodes.Node, depth: int, in_brackets: bool = False) -> Located:
        self.count += 1
        place = self.place(node)
        if self.count > MAX_NODES or depth > MAX_DEPTH:
            raise UserError(f"aliases expand past the limit of {MAX_NODES:,} values or {MAX_DEPTH} levels", place)
        if isinstance(node, nodes.CollectionNode) and node.flow_style:
            self.refuse_split_number(node)
        if isinstance(node, nodes.MappingNode):
            return Located(self.mapping(node, depth + 1), place)
        if isinstance(node, nodes.SequenceNode):
            return Located([self.node(item, depth + 1, bool(node.flow_style)) for item in node.value], place)
        if in_brackets and not getattr(node, "style", None) and node.value.count("(") > node.value.count(")"):
            raise UserError(f"YAML splits '{node.value}, ...' at the comma; put the expression in quotes", place)
        if node.value == TODO and not getattr(node, "style", None):
            self.unfilled.add(place.line)
        if node.tag not in {_TAG + name for name in ("int", "float", "bool", "null")}:
            text = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON escapes in pairs
            return Located(text, place, text)
        try:
            return Located(self.yaml.constructor.construct_object(node), place, node.value)
        except (ValueError, LookupError):
            raise UserError(f"cannot read '{node.value[:40]}'", place) from None

    def refuse_split_number(self, node: nodes.CollectionNode) -> None:
        """Refuse 4,096 inside brackets, which YAML reads as two numbers. [4,128], with no space at all, is two."""
        is_mapping = isinstance(node, nodes.MappingNode)
        pairs = list(itertools.pairwise(itertools.chain(*node.value) if is_mapping else node.value))
        touching = [(a, b) for a, b in pairs if b.start_mark.index == a.end_mark.index + 1]
        for a, b in touching:
            written = f"{a.value},{b.value}" if a.id == b.id == "scalar" else ""
            if _WITH_COMMA.fullmatch(written) and (touching != pairs or b.value.startswith("0")):
                advice = f"write {a.value}{b.value}, or put a space after the comma"
                raise UserError(f"YAML splits {written} into two numbers; {advice}", self.place(b))

    def mapping(self, node: nodes.MappingNode, depth: int) -> dict[str, Located]:
        own: dict[str, Located] = {}
        merged: dict[str, Located] = {}
        for key, value in node.value:
            place = self.place(key)
            if not isinstance(key, nodes.ScalarNode):
                raise UserError("a key must be a name", place)
            child = self.node(value, depth, bool(node.flow_style))
            if key.tag == _TAG + "merge":
                for source in child.value if isinstance(child.value, list) else [child]:
                    if not isinstance(source.value, dict):
                        raise UserError("<< takes a mapping, or a list of them", place)
                    merged = source.value | merged
            elif key.value in own:
                raise UserError(f"'{key.value}' is given twice, first on line {own[key.value].place.line}", place)
            else:
                own[key.value] = Located(child.value, place, child.text)
        return merged | own
