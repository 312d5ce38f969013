"""The sizes in a range at which kernels tend to break."""

from gpudiff.case.schema import Range

# Where f16 stops counting exactly, where it overflows, and the limit of a dispatch.
THRESHOLDS = (2048, 65504, 65535)

_QUICK = {1, 2, 3, 4, 7, 13, 33, 64, 65, 130, 257, 768}
_NORMAL = {
    *range(1, 10),
    *(tile + step for tile in (12, 16, 24, 32, 64, 128, 256, 512, 1024) for step in (-1, 0, 1)),
    *(3 << k for k in range(4, 10)),
    *(40, 72, 640),  # odd multiples of 8 and 128
    *(34, 66, 130, 306, 1371, 3001),  # the remaining residue mod 4, and large sizes far from any tile
    *(4096, 4097, 4098),
    *((1 << k) + 1 for k in range(13, 31)),
}
_DEEP = {*range(1, 140), *(tile + step for tile in range(160, 2048, 96) for step in (-1, 0, 1, 2))}
_DEEP |= {(base << k) + step for base in (2, 3, 5) for k in range(9, 29) for step in (-1, 0, 1)}
_SIZES = {"quick": _QUICK, "normal": _QUICK | _NORMAL, "deep": _QUICK | _NORMAL | _DEEP}


def is_narrow(span: Range) -> bool:
    """Whether a range has so few values that it is more likely a window or a stride than a size."""
    return (span.max - span.min) // span.multiple_of < 8


def nearest(sizes: list[int], wanted: int) -> int:
    return min(sizes, key=lambda size: abs(size - wanted))


def sizes(span: Range, effort: str) -> list[int]:
    low, high, step = span.min, span.max, span.multiple_of
    if (high - low) // step < (4 if effort == "quick" else 20):
        return list(range(low, high + 1, step))
    wanted = _SIZES[effort] | {threshold + extra for threshold in THRESHOLDS for extra in (0, 1, 2)}
    # A multiple counts blocks, and the number of blocks has its own awkward values.
    wanted |= {step * count for count in _QUICK}
    wanted |= {low + step * i for i in range(4)} | {high - step, high}
    # A narrow range far from the usual sizes still has tile edges in it.
    wanted |= {-(-low // tile) * tile + extra for tile in (8, 64, 256) for extra in (-1, 0, 1) if low > tile}
    return sorted({size for size in (-(-size // step) * step for size in wanted) if low <= size <= high})
