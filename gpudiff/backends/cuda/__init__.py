"""CUDA kernels, through NVRTC and cuda.core."""

from gpudiff.backends.description import Backend

BACKEND = Backend(
    __name__,
    "compiled",
    "it takes an NVIDIA GPU, and pip install 'cuda-core[cu13]' (or cu12)",
    language="CUDA",
    modules=("cuda",),
    runs_large=True,
)
