"""OpenCL C kernels, through pyopencl."""

from gpudiff.backends.description import Backend

BACKEND = Backend(__name__, "compiled", "gpudiff drivers install pocl", language="OpenCL C", runs_large=True)
