"""A Python function as the kernel, so that Triton, PyTorch and JAX code can be checked."""

from gpudiff.backends.description import Backend

BACKEND = Backend(__name__, "function", "none is needed", language="Python", runs_large=True)
