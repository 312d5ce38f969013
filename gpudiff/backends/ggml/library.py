"""libggml through ctypes. Pointers stay opaque, but for the head of a tensor."""

import ctypes
import os
import re
import sys
from ctypes import POINTER, Structure, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from gpudiff.backends.launching import REFUSED, Skip, Software, installed

GGML = Software(
    "ggml",
    ("llama.cpp ==9222 cpu_*",),
    "set GPUDIFF_GGML to a llama.cpp build of your own that has shared libraries",
    platforms=("linux", "darwin"),
    by_default=False,
)
# enum ggml_type, whose numbers GGUF files fix.
TYPES = {"f32": 0, "f16": 1, "q4_0": 2, "q4_1": 3, "q5_0": 6, "q5_1": 7, "q8_0": 8, "q2_k": 10, "q3_k": 11, "q4_k": 12}
TYPES |= {"q5_k": 13, "q6_k": 14, "i8": 24, "i16": 25, "i32": 26, "i64": 27, "bf16": 30, "mxfp4": 39, "nvfp4": 40}
_FILE = {"win32": "ggml.dll", "darwin": "libggml.dylib"}.get(sys.platform, "libggml.so")
_CONTEXT_BYTES = 1 << 18  # descriptions of tensors, and no data
_PREC_F32 = 10  # enum ggml_prec
# The CPU backend claims every type, and its ops.cpp files then say "fatal error" of one that they have no kernel for.
_UNSUPPORTED = re.compile(rb"unsupported|not (yet )?(supported|implemented)|ops\.cpp:\d+: fatal error", re.I)
_RETURNS: dict[Any, str] = {
    c_size_t: "backend_dev_count nbytes",
    c_char_p: "version op_desc backend_dev_description backend_reg_name",
    c_int: "backend_dev_type graph_n_nodes backend_graph_compute_async",
    c_bool: "backend_dev_supports_op is_contiguous",
}


class Head(Structure):
    _fields_ = (("type", c_int), ("buffer", c_void_p), ("ne", c_int64 * 4), ("nb", c_size_t * 4))


class InitParams(Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


class _Pointer(c_void_p):
    """ctypes would turn a plain c_void_p into an int, and pass that back as 32 bits."""


def library_files() -> list[Path]:
    """Return libggml-base and libggml, or nothing. GPUDIFF_GGML names the user's own libggml, or its folder."""
    ours = installed(GGML)
    if not (given := os.environ.get("GPUDIFF_GGML") or (ours and ours / "lib")):
        return []
    path = Path(given).expanduser().absolute()
    path = path / _FILE if path.is_dir() else path
    return [path.with_name(path.name.replace("ggml", "ggml-base", 1)), path]


class Library:
    """`library.add(...)` calls `ggml_add`. It starts with libggml-base, which builds graphs and has no device."""

    def __init__(self) -> None:
        self.dlls = [ctypes.CDLL(str(library_files()[0]))]
        self.building = False
        self._callback = ctypes.CFUNCTYPE(None, c_char_p)(self._aborting)
        self.set_abort_callback(self._callback)

    def load_backends(self) -> None:
        path = library_files()[1]
        self.dlls.append(ctypes.CDLL(str(path)))
        if not self.backend_dev_count():  # they were built as plugins
            self.backend_load_all_from_path(os.fsencode(path.parent))

    def _aborting(self, message: bytes) -> None:
        """End the process as a refusal if an op's constructor asserts, or if ggml says that it lacks a kernel."""
        message = b" ".join(re.sub(rb"^\S*[/\\]", b"", message).split())
        if self.building or _UNSUPPORTED.search(message):
            os.write(2, b"\nggml refuses the node: " + message)
            os._exit(REFUSED)
        os.write(2, b"\n" + message)  # a crash: ggml aborts once this returns

    def has(self, name: str) -> bool:
        return any(hasattr(dll, f"ggml_{name}") for dll in self.dlls)

    def __getattr__(self, name: str) -> Any:
        if not self.has(name):
            raise Skip(f"this build has no ggml_{name}")
        function = next(getattr(dll, f"ggml_{name}") for dll in self.dlls if hasattr(dll, f"ggml_{name}"))
        function.restype = next((kind for kind, names in _RETURNS.items() if name in names.split()), _Pointer)
        setattr(self, name, function)
        return function


library = cache(Library)


class Context:
    """A ggml context, and the tensors that have been made in it. They are named t0, t1 and so on."""

    def __init__(self) -> None:
        self.pointer = library().init(InitParams(_CONTEXT_BYTES, None, True))
        self.tensors: dict[str, c_void_p] = {}

    def call(self, result: str, name: str, *arguments: Any) -> None:
        """Make the tensor `result` with ggml_NAME, or change it. An argument such as "8L" is a 64-bit integer."""
        ggml, values = library(), list(map(self._value, arguments))
        ggml.building = True
        try:
            if name == "set_innermost_stride":  # as ggml_permute does
                head(self.tensors[result]).nb[0] = values[0]
            elif name.endswith("_set_prec"):  # ggml 0.24 deprecates these, for ggml_prec_set_acc
                getattr(ggml, "prec_set_acc" if ggml.has("prec_set_acc") else name)(self.tensors[result], _PREC_F32)
            else:
                self.tensors[result] = getattr(ggml, name)(self.pointer, *values)
        finally:
            ggml.building = False

    def _value(self, argument: Any) -> Any:
        if isinstance(argument, str):
            return c_int64(int(argument[:-1])) if argument.endswith("L") else self.tensors[argument]
        return c_float(argument) if isinstance(argument, float) else argument

    def close(self) -> None:
        library().free(self.pointer)


def head(tensor: c_void_p) -> Head:
    return ctypes.cast(tensor, POINTER(Head)).contents
