"""Compiling CUDA source. This needs no GPU."""

import re
from typing import Any

from gpudiff.backends.base import Fault, Skip
from gpudiff.plan.launch import Program

# NVRTC has no host headers. What kernels take from them is built in, or given here.
_HOST_HEADERS = re.compile(
    r'(?m)^[ \t]*#[ \t]*include[ \t]*[<"](?:c?(?:stdint|stddef|stdio|stdlib|math|float|limits|assert|string)(?:\.h)?'
    r'|cuda(?:_runtime(?:_api)?)?\.h|device_launch_parameters\.h|iostream|vector)[>"]'
)
_PRELUDE = """\
typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long int64_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t; typedef unsigned long uint64_t;
typedef unsigned uint; typedef unsigned long uintptr_t;
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define FLT_MAX 3.402823466e+38f
#define FLT_MIN 1.175494351e-38f
#define FLT_EPSILON 1.192092896e-07f
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define M_PI 3.14159265358979323846
#define M_SQRT1_2 0.70710678118654752440
"""
# The flags that change a kernel's results, by the names that cuda.core gives them.
_SWITCHES = {
    "use_fast_math": "use_fast_math",
    "ftz": "ftz",
    "prec-div": "prec_div",
    "prec-sqrt": "prec_sqrt",
    "fmad": "fma",
}


def compile_cubin(program: Program, arch: str) -> Any:
    from cuda import core, pathfinder

    folders = [pathfinder.find_nvidia_header_directory(name) for name in ("cudart", "cccl")]
    options: dict[str, Any] = {"std": "c++17", "include_path": list(filter(None, folders))}
    for flag in program.options:
        name, _, value = flag.lstrip("-").partition("=")
        if name in _SWITCHES:
            options[_SWITCHES[name]] = value != "false"
        elif name == "std":
            options["std"] = value
        elif not re.fullmatch(r"O\d|lineinfo|expt-.*", name):
            known = ", ".join(f"--{name}" for name in (*_SWITCHES, "std"))
            raise Fault("compile", f"gpudiff cannot pass {flag} to NVRTC; it knows -D, -I, {known}")
    text = _PRELUDE + _HOST_HEADERS.sub("", program.text)
    entries = () if program.unreadable else (program.signature.entry,)
    try:
        settings = core.ProgramOptions(arch=arch, device_as_default_execution_space=True, **options)
        return core.Program(text, "c++", settings).compile("cubin", name_expressions=entries)
    except Exception as error:  # cuda.core has not always exported its error class
        log = str(error).partition("compilation log:")[2].strip() or str(error)
        if re.search(r'cannot open source file "cuda_\w+\.h"', log):
            raise Skip("CUDA's headers are missing; pip install nvidia-cuda-runtime nvidia-cuda-cccl") from None
        raise Fault("compile", re.sub(r"(?m)^(.+?)\((\d+)\):", r"\1:\2:", log)) from None
