"""libggml through ctypes. Pointers stay opaque, but for the head of a tensor."""

import ctypes
import os
import re
from ctypes import POINTER, Structure, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from gpudiff.backends.base import REFUSED, Skip

# enum ggml_type, whose numbers GGUF files fix.
TYPES = {"f32": 0, "f16": 1, "q4_0": 2, "q4_1": 3, "q5_0": 6, "q5_1": 7, "q8_0": 8, "q2_k": 10, "q3_k": 11, "q4_k": 12}
TYPES |= {"q5_k": 13, "q6_k": 14, "i8": 24, "i16": 25, "i32": 26, "i64": 27, "bf16": 30}


class Head(Structure):
    _fields_ = (("type", c_int), ("buffer", c_void_p), ("ne", c_int64 * 4), ("nb", c_size_t * 4))


class InitParams(Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


class _Pointer(c_void_p):
    """ctypes would turn a plain c_void_p into an int, and pass that back as 32 bits."""


_RETURNS: dict[Any, str] = {
    c_size_t: "backend_dev_count nbytes",
    c_char_p: "version op_desc backend_dev_description backend_reg_name",
    c_int: "backend_dev_type graph_n_nodes backend_graph_compute",
    c_bool: "backend_dev_supports_op is_contiguous",
}


def _refuse(message: bytes) -> None:
    """ggml refuses some nodes only by an assertion, even after `supports_op`. It would abort if this returned."""
    os.write(2, b"\nggml refuses the node: " + b" ".join(re.sub(rb"^\S*/", b"", message).split()))
    os._exit(REFUSED)


_REFUSE = ctypes.CFUNCTYPE(None, c_char_p)(_refuse)


class Library:
    """`library.add(...)` calls `ggml_add`. Floats go as float and ints as int, so wrap wider ones."""

    def __init__(self, path: Path) -> None:
        self.dll = ctypes.CDLL(str(path))
        if hasattr(self.dll, "ggml_set_abort_callback"):
            self.set_abort_callback(_REFUSE)
        if not self.backend_dev_count():  # its backends were built as plugins
            self.backend_load_all_from_path(os.fsencode(path.parent))

    def __getattr__(self, name: str) -> Any:
        function = getattr(self.dll, f"ggml_{name}", None)
        if function is None:
            raise Skip(f"this build has no ggml_{name}")
        function.restype = next((kind for kind, names in _RETURNS.items() if name in names.split()), _Pointer)

        def call(*arguments: Any) -> Any:
            return function(*[c_float(value) if isinstance(value, float) else value for value in arguments])

        setattr(self, name, call)
        return call


def head(tensor: c_void_p) -> Head:
    return ctypes.cast(tensor, POINTER(Head)).contents
