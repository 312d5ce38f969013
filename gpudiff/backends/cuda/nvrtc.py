"""Compiling CUDA source. This needs no GPU."""

import re
from pathlib import Path
from typing import Any

from gpudiff.backends.launching import Fault, Json, Skip
from gpudiff.errors import UserError

_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)[>"]')
# NVRTC has what kernels take from these built in, and cannot read them.
_BUILT_IN = r"cuda(_runtime(_api)?)?\.h|device_(launch_parameters|functions)\.h|(math|vector)_(functions|types)\.h"
# The toolkit's other headers, such as cuBLAS's, are for the host, and need the C library's.
_FOR_DEVICES = (
    r"cuda_(b?fp?\d|pipeline|awbarrier)|cooperative_groups|mma\.h|math_constants|cuComplex|(cuda|cub|thrust|nv)/"
)
# It has no host headers either. What kernels take from those is given here.
_PRELUDE = """\
typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long long int64_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;
typedef unsigned long long uint64_t; typedef uint64_t uintptr_t; typedef int64_t intptr_t;
typedef unsigned short ushort; typedef unsigned uint; typedef unsigned long ulong;
namespace std {}
#define INFINITY __int_as_float(0x7f800000)
#define HUGE_VALF INFINITY
#define NAN __int_as_float(0x7fffffff)
#define FLT_MAX 3.402823466e+38f
#define FLT_MIN 1.175494351e-38f
#define FLT_EPSILON 1.192092896e-07f
#define DBL_MAX 1.7976931348623157e+308
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define M_PI 3.14159265358979323846
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LN2 0.69314718055994530942
"""
# For a kernel that names the standard library, libcu++ stands in. It is slow to read, so the others go without.
_STD = """\
#include <cuda/std/cmath>
#include <cuda/std/cstdint>
#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <cuda/std/utility>
namespace std { using namespace cuda::std; using ::min; using ::max; }
"""
# The flags that change a kernel's results, by the names that cuda.core gives them.
_SWITCHES = {
    "use_fast_math": "use_fast_math",
    "ftz": "ftz",
    "prec-div": "prec_div",
    "prec-sqrt": "prec_sqrt",
    "fmad": "fma",
}


def build(program: Json, arch: str) -> Any:
    """Compile the whole file if NVRTC can take it, and otherwise the kernel with only what it needs."""
    try:
        return _compile(program, program["code"], arch)
    except Fault:
        if not (trimmed := program["trimmed"]):
            raise
    return _compile(program, _STD + trimmed if "std::" in trimmed else trimmed, arch)


def header_folders() -> list[str]:
    from cuda import pathfinder

    return list(filter(None, map(pathfinder.find_nvidia_header_directory, ("cudart", "cccl"))))


def _compile(program: Json, text: str, arch: str) -> Any:
    from cuda import core

    folders, absent = header_folders(), []

    def include(found: re.Match[str]) -> str:
        if re.fullmatch(_BUILT_IN, found[2]):
            return ""
        header = "cuda_bf16.h" if found[2].startswith("cublas") else found[2]  # which brings both 16-bit floats
        if re.match(_FOR_DEVICES, header) and any(Path(folder, header).is_file() for folder in folders):
            return f"#include <{header}>"
        absent.append(found[2])
        return ""

    text = _PRELUDE + _INCLUDE.sub(include, text)
    entries = [program["entry"]] if program["entry"] else []
    options = _options(program["options"])
    try:
        settings = core.ProgramOptions(
            arch=arch,
            device_as_default_execution_space=True,
            include_path=folders,
            lineinfo=program.get("line_info"),
            no_display_error_number=True,
            **options,
        )
        return core.Program(text, "c++", settings).compile("cubin", name_expressions=entries)
    except Exception as error:  # cuda.core has not always exported its error class
        log = str(error).partition("compilation log:")[2].strip() or str(error)
    unread = len(folders) < 2 and any(name.startswith(("cuda", "cooperative", "mma", "cub/")) for name in absent)
    if unread or 'cannot open source file "crt/' in log:
        raise Skip("CUDA's headers are missing; pip install nvidia-cuda-runtime nvidia-cuda-cccl nvidia-cuda-crt")
    log = re.sub(r"(?m)^(.+?)\((\d+)\):", r"\1:\2:", log)
    log = "\n".join(part.strip() for part in log.split("\n\n") if re.search(r"\berror\b.*:", part)) or log
    if absent and "undefined" in log:
        log += f"\nleft out, as not found: {', '.join(dict.fromkeys(absent))}. `include` takes folders to search"
    raise Fault("compile", log)


def _options(flags: list[str]) -> dict[str, Any]:
    options: dict[str, Any] = {"std": "c++17"}
    for flag in flags:
        name, _, value = flag.lstrip("-").partition("=")
        if name in _SWITCHES:
            options[_SWITCHES[name]] = value != "false"
        elif name == "std":
            options["std"] = value
        elif not re.fullmatch(r"O\d|lineinfo|arch|expt-.*|extended-lambda", name):
            known = ", ".join(f"--{name}" for name in (*_SWITCHES, "std"))
            raise UserError(f"gpudiff cannot pass {flag} to NVRTC; it knows -D, -I, {known}")
    return options
