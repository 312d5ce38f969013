"""What sets CUDA apart from the rest of the C family."""

import re

from gpudiff.languages.c.frontend import CFrontend
from gpudiff.languages.signature import Type, vector_of

_IDS = {"blockIdx": "_W", "threadIdx": "_L", "blockDim": "_S", "gridDim": "_N"}
# The methods of cooperative groups: of a block, and of a tile with {0} threads.
_BLOCK = {"thread_rank": "_L.x", "size": "_S.x", "num_threads": "_S.x", "group_index": "_W", "thread_index": "_L"}
_TILE = {
    "thread_rank": "(_L.x % {0})",
    "size": "{0}",
    "num_threads": "{0}",
    "meta_group_rank": "(_L.x / {0})",
    "meta_group_size": "(_S.x / {0})",
}


class Cuda(CFrontend):
    kernel_words = ("__global__",)
    device_words = ("__device__", "__global__", "constexpr")
    trailing_attributes = False  # NVRTC ignores them
    barriers = r"__syncthreads|__syncwarp|__threadfence\w*"
    narrowed = "__uint_as_float(__float_as_uint({}) & ~0x1fffu)"
    subgroups = "__shfl|warpSize|tiled_partition"
    subgroup_size = "warpSize", 32
    single_precision = r"\bfloat\b|2float"
    fast_math = r"\b(__(exp|log|log2|sin|cos|tan|pow)f|__fdividef)\s*\("

    def vector(self, name: str, element: Type, count: int) -> Type:
        size = element.size * count
        return vector_of(name, element, count, size, element.size if count == 3 else min(16, size))

    def respelt(self, body: str) -> str:
        body = re.sub(r"\b\w+\s*(<[\w\s,]*>\s*)?::\s*", "", body)
        for name, tile in re.findall(r"(\w+)\s*=\s*(?:this_thread_block\b|tiled_partition\s*<\s*(\w+))", body):
            for method, meaning in (_TILE if tile else _BLOCK).items():
                body = re.sub(rf"\b{name}\s*\.\s*{method}\s*\(\s*\)", meaning.format(tile), body)
        return re.sub(rf"\b({'|'.join(_IDS)})\b", lambda found: _IDS[found[1]], body)


FRONTEND = Cuda()
