"""What the usual names mean."""

import re
from collections.abc import Iterable

from gpudiff.languages import BY_SUFFIX, LANGUAGES
from gpudiff.ops import Op, built_in

_OPS = {
    "gemm": "matmul",
    "sgemm": "matmul",
    "mm": "matmul",
    "mmul": "matmul",
    "matrixmul": "matmul",
    "matrixmultiply": "matmul",
    "matrixmultiplication": "matmul",
    "vecadd": "add",
    "vadd": "add",
    "multiply": "mul",
    "subtract": "sub",
    "swish": "silu",
    "rowsum": "reduce_sum",
    "sumrows": "reduce_sum",
    "rowmax": "reduce_max",
    "rowmean": "reduce_mean",
}
# Words that do not change what a kernel computes. Any other might, as in add_relu or masked_softmax.
_FILLERS = re.compile(
    r"kernel|shader|main|compute|gpu|naive|simple|basic|tiled|shared|online|forward|fwd|"
    r"vec|vector|vectors|elementwise|rowwise|my|buggy|fixed|float|half|f|fp|v|\d+"
)
_LANGUAGE_WORDS = {suffix[1:] for suffix in BY_SUFFIX} | {language.name.split()[0].lower() for language in LANGUAGES}
_FIRST = "a x lhs left src0 in0 input0 input_a in_a src_a"
_SECOND = "b y rhs right src1 input_b in_b src_b"
_INPUTS = {
    "a": _FIRST,
    "b": _SECOND,
    "x": f"{_FIRST} base",
    "y": f"{_SECOND} exponent",
    "c": "c bias",
    "scale": "scale gamma weight weights w g",
    "bias": "bias beta b shift",
    "slope": "slope alpha weight",
}
_ROWS, _COLS = "rows nrows n_rows num_rows", "cols ncols n_cols num_cols"
_SIZES = {
    "n": "n size count len length numel num_elements n_elements total",
    "rows": f"{_ROWS} batch batch_size m",
    "cols": _COLS,
    "M": "m",
}
_ATTRS = {"eps": r"(\w+_)?eps(ilon)?", "alpha": "alpha|(negative_)?slope"}
PRODUCTS = ("matmul", "gemm", "mul_mat")
_SWITCH = re.compile(r"(has|use|is|do|with|apply|enable)_\w+|causal|trans(pose)?_?[ab]|swapped|accumulate")
# Floats that kernels add to an op, with the value that leaves the op as it is.
_NEUTRAL = {"scale": 1, "temperature": 1, "max_bias": 0, "softcap": 0}
_NEUTRAL_IN_PRODUCTS = {"alpha": 1, "beta": 0}


def words(name: str) -> list[str]:
    """Split a name in any style into its words and numbers, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def _last(path: str) -> str:
    """Give the last name of a dotted path, in snake case."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", path.rpartition(".")[2]).lower()


def op_named(names: Iterable[str]) -> str | None:
    """Find the op that the first of these names suggests, passing over names that are all filler words."""
    known = {name.replace("_", ""): name for name in built_in()} | _OPS
    for name in names:
        own = words(name.partition("<")[0])
        if telling := "".join(word for word in own if word not in _LANGUAGE_WORDS and not _FILLERS.fullmatch(word)):
            return known.get(telling) or known.get(telling.replace("rows", "").replace("row", ""))
    return None


def is_input(parameter: str, name: str) -> bool:
    """Say whether a buffer's name, or a whole word of it, is a usual one for an op's input."""
    usual = _INPUTS.get(name, name).split()
    if name in ("x", "data") and _last(parameter) in ("in", "inp", "input", "src"):
        return True
    return _last(parameter) in usual or any(len(word) > 1 and word in usual for word in words(parameter))


def is_output(parameter: str) -> bool:
    return parameter.lower() in ("y", "out", "output", "dst", "result")


def is_size(path: str, variable: str) -> bool:
    return _last(path) in _SIZES.get(variable, variable).split()


def contradicts(path: str, meaning: str) -> bool:
    """Say whether a parameter is plainly named as something other than what it seems to be."""
    if _last(path) in _ROWS.split():
        return meaning in ("cols", "a stride")
    return _last(path) in _COLS.split() and meaning == "rows"


def in_order(strides: Iterable[list[str]]) -> bool:
    """Say whether each tensor's numbered strides count up along its axes, or else each tensor's count down."""
    numbered = [own for own in strides if len({name[:-1] for name in own}) == 1 and own[0][-1].isdigit()]
    return any(all(own == sorted(own, reverse=down) for own in numbered) for down in (False, True))


def is_offset(path: str, buffer: str) -> bool:
    """Say whether a parameter is named as this buffer's offset: `offset0`, `offsetd`, `off_src0` or `srcOffset`."""
    rest, count = re.subn(r"_?off(set|s(?![a-z]))?_?", "", _last(path))
    return count == 1 and rest in (_last(buffer), buffer.removeprefix("src"), "d" if buffer == "dst" else buffer)


def is_stride(path: str, buffer: str = "") -> bool:
    """Say whether a parameter is named as a stride; with a buffer, as one of its own: `ldc`, `stride_dst1`."""
    rest, count = re.subn(r"_?(stride|pitch)_?|^nb(?=\d+$)|^ld(?=[a-z]?$)", "", _last(path))
    return bool(count and (not buffer or re.fullmatch(rf"{re.escape(_last(buffer))}_?\d?", rest)))


def is_index(name: str) -> bool:
    """Say whether an op's input holds integers."""
    return name in ("indices", "positions", "position_ids", "target")


def is_attr(path: str, attr: str) -> bool:
    return bool(re.fullmatch(_ATTRS.get(attr, attr), _last(path)))


def is_padding(path: str) -> bool:
    return bool(re.fullmatch(r"_*(pad|padding|unused|reserved)_?\d*", _last(path)))


def switch(path: str, is_integer: bool, op: Op) -> int | None:
    """Give the value with which a parameter leaves the op as it is, if it is named as a switch or a factor."""
    name = _last(path)
    if any(is_attr(path, attr) for attr in op.parameters if attr not in op.tensors):
        return None
    if not is_integer:
        return (_NEUTRAL | (_NEUTRAL_IN_PRODUCTS if op.name in PRODUCTS else {})).get(name)
    if not _SWITCH.fullmatch(name) or set(words(name)) & set(words(op.name)):  # is_max may be what makes it the op
        return None
    return int(name[:4] in ("has_", "use_") and any(is_input(name[4:], tensor) for tensor in op.tensors))


def numbered(path: str) -> tuple[str, int | None, int] | None:
    """Read `ne01` and `nb1`: `dim` or `stride`, the input's number or None for the output, and the axis."""
    found = re.fullmatch(r"n([eb])(\d)?([0-3])", _last(path))
    if found is None:
        return None
    return "dim" if found[1] == "e" else "stride", int(found[2]) if found[2] else None, -1 - int(found[3])
