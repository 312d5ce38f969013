"""What is true of each fault in the corpus, model-labelled from the kernels' source.

What a race does depends on the driver, so those entries describe lavapipe, which runs 8 lanes at a time, and PoCL,
which runs work-items in order between barriers.
"""

from typing import NamedTuple


class Truth(NamedTuple):
    when: str = "True"  # holds wherever the fault can show, and as seldom elsewhere as the source allows
    smallest: dict | None = None  # the variables that are above their lowest value; None where luck decides
    shows: tuple = ()  # how every statement that is true of its wrong outputs starts
    needs: tuple = ()  # patterns that are sure to show it, where `normal` is not


FACTOR, MOVED, ZERO, CLOSE = (
    "each wrong row of",
    "right values in the wrong places",
    "the wrong values are all 0",
    "close",
)
ACCUMULATE, OPERANDS, INTERMEDIATES = (
    f"fits {what}" for what in ("f16 accumulation", "f16 or tf32", "f16 intermediates")
)
AT = "wrong only at elements with"
OVERFLOW = (FACTOR, ZERO, "a step passes f16's 65,504", "fits f16 steps that overflow")
HALF = (ACCUMULATE, INTERMEDIATES, CLOSE)

# Two work-items touch one place with nothing to order them.
RACES = {
    *("cumsum/read-races-write", "matmul/tile-overwritten", "matmul/rows-unguarded", "softmax/scratch-reused"),
    *("softmax/lockstep", "sum/not-atomic", "transpose/old-pitch", "transpose/no-barrier"),
}

TRUTH = {
    "add/batch-not-broadcast": Truth(
        "batch > 1 and broadcast > 3",
        {"batch": 2, "broadcast": 4},
        ("wrong only after the first along axis 0", "reads outside b"),
    ),
    # The modulo is right while the broadcast axes that have any length are the leading ones.
    "add/flat-modulo": Truth(
        "(broadcast % 2 and cols > 1 and (rows > 1 and not broadcast & 2 or batch > 1 and not broadcast & 4))"
        " or (broadcast & 2 and rows > 1 and batch > 1 and not broadcast & 4)"
    ),
    "add/shared-offset": Truth("layout != 'dense'", {}, ("reads outside b", "the wrong values are all 9.99985e+29")),
    # Only the place along the last axis loses its stride, in all three tensors.
    "add/unit-step": Truth(
        "cols > 1 and layout in ('transposed', 'permuted', 'stepped')",
        {"cols": 2, "broadcast": 1},  # which leaves b one element
        ("wrong only after the first along axis 2", "never written", "reads outside"),
    ),
    "add/input-as-scratch": Truth("True", {}),
    "attention/anchored-at-end": Truth("S != T and T > 1", {"T": 2}, ("reads outside k", "reads outside v")),
    "attention/heads-interleaved": Truth(
        "KV > 1 and share > 1", {"KV": 2, "share": 2}, ("wrong only after the first along axis 1",)
    ),
    "attention/batch-by-query-heads": Truth(
        "B > 1 and share > 1",
        {"B": 2, "share": 2},
        ("wrong only after the first along axis 0", "reads outside k", "reads outside v"),
    ),
    "average_pool/whole-window": Truth(
        "(width + 2 * pad - window) % stride and window > 1",
        {"window": 2, "stride": 2},
        ("wrong only in the last along axis 2",),
    ),
    "conv/split-by-height": Truth("KH != KW"),
    "conv/padding-ignores-stride": Truth(
        "any(max((-(-n // stride) - 1) * stride + k - n, 0) // 2 != (k - 1) // 2 for n, k in ((H, KH), (W, KW)))"
    ),
    "conv/odd-channel-lost": Truth("C in (5, 7)", {"C": 5}),
    "cumsum/carry-replaced": Truth("cols > 64", {"cols": 65}, ("wrong only from index 64 on along axis 1",)),
    "cumsum/read-races-write": Truth("cols > 8", shows=("wrong only from index 8 on along axis 1",)),
    "dequantize/unsigned": Truth(),
    "dequantize/zero-point-lane": Truth("cols > 1", {"cols": 2}),
    "dequantize/seven-bits": Truth(),
    "dequantize/blocks-cross-rows": Truth(
        "rows > 1 and cols % block_size", {"rows": 2}, ("wrong only after the first along axis 0",)
    ),
    "gelu/tail-unwritten": Truth(
        "n % 4", {}, ("never written", "wrong only in the last, partial block of 4 along axis 0")
    ),
    "gelu/tail-overrun": Truth("n % 4", {}),
    "gelu/tanh-by-exp": Truth(shows=(f"{AT} x > 10",), needs=("large", "huge", "shifted", "outlier")),
    "gelu/by-erf": Truth(shows=(CLOSE,)),
    "gelu/crude-root": Truth(shows=(CLOSE,)),
    "gelu/crude-cubic": Truth(shows=(CLOSE,)),
    # `normal` reaches past 3.8 now and then, so no list of patterns that leaves it out is true.
    "gelu/clamped": Truth(shows=(CLOSE, f"{AT} abs(x) > 3")),
    "half_matvec/half-products": Truth("K > 1", shows=HALF),
    "half_matvec/half-blocks": Truth("K > 128", shows=HALF),
    "layer_norm/one-pass": Truth(shows=(FACTOR,), needs=("shifted", "sunken")),
    "layer_norm/eps-outside": Truth("cols > 1", shows=(FACTOR,), needs=("small",)),
    "layer_norm/eps-fixed": Truth("cols > 1", shows=(FACTOR,)),
    "layer_norm/newton-rsqrt": Truth("cols > 1", shows=(FACTOR, CLOSE)),
    "long_layer_norm/one-pass": Truth(shows=(FACTOR,), needs=("shifted", "sunken")),
    "long_layer_norm/unbiased": Truth(smallest={}, shows=(FACTOR, CLOSE)),
    "long_layer_norm/half-mean": Truth(shows=(INTERMEDIATES,), needs=("shifted", "sunken")),
    "long_layer_norm/stale-mean": Truth(smallest={}, shows=(FACTOR,)),
    "matmul/whole-tiles": Truth("K > 8 and K % 8", {"K": 9}),
    "matmul/rows-unguarded": Truth("M % 8", {}),
    "matmul/padding-times-zero": Truth("K % 8", shows=("reads outside a",)),
    "matmul/batch-from-rows": Truth(
        "B > 1 and layout == 'padded'", {"B": 2}, ("wrong only after the first along axis 0", "reads outside b")
    ),
    "matmul/tile-overwritten": Truth("K > 8 and M > 1", shows=("wrong only after the first along axis 1",)),
    "matmul/first-batch": Truth("B > 1", {"B": 2}, ("wrong only after the first along axis 0",)),
    "matmul/half-total": Truth(smallest={}, shows=HALF),
    "matmul/tf32-operands": Truth(smallest={}, shows=(OPERANDS, CLOSE)),
    "matmul/16-bit-operands": Truth(smallest={}, shows=(OPERANDS, CLOSE)),
    "matmul/share-rounded-down": Truth("K > 4 and K % 4", {"K": 5}),
    "matmul/not-cleared": Truth(smallest={}, shows=("adds to c",)),
    "max/top-from-tiny": Truth(shows=("the wrong values are all 1.17549e-38",)),
    "max/top-from-1e30": Truth(shows=("the wrong values are all -1e+30",), needs=("lowest", "extremes")),
    # The maximum of a row and the huge poison is that poison.
    "max/reads-past": Truth(
        shows=("reads outside data", "wrong only in the last along axis 0", "the wrong values are all 9.99")
    ),
    "q4_matvec/nibbles-adjacent": Truth(smallest={}),
    "q4_matvec/paired-scales": Truth("K > 32", {"K": 64}),
    # At any other scale, a rounding may tip a tie.
    "resize/ties-down": Truth("width / new_width in (2, 4, 8, 16, 32, 64)", shows=(MOVED,)),
    "rms_norm/half-square": Truth(shows=OVERFLOW, needs=("huge", "outlier")),
    "rms_norm/half-partials": Truth(shows=OVERFLOW, needs=("huge", "large", "vast")),
    # One term of 257 is inside f16's roundings on ordinary inputs, so luck decides how far this shrinks.
    "rms_norm/halving": Truth("-(-cols // 128) in (3, 5, 6, 7)", shows=(FACTOR,)),
    "rotary/reloaded": Truth(smallest={}, shows=("wrong only in the second half along axis 3",)),
    "silu/grid-not-folded": Truth("rows > 65535", {"rows": 65536}, ("never written",)),
    "silu/surplus-groups": Truth("rows > 65535 and rows % 2", {"rows": 65537}),
    "silu/half-gate": Truth(smallest={}, shows=(INTERMEDIATES, CLOSE)),
    "silu/cut-off": Truth(shows=(ZERO, CLOSE, f"{AT} x < -10"), needs=("wide",)),
    "softmax/no-max": Truth(needs=("large", "huge", "shifted", "sunken")),
    "softmax/top-from-zero": Truth(needs=("sunken",)),
    "softmax/top-from-half-range": Truth(needs=("lowest",)),
    "softmax/lone-tail-lost": Truth("cols > 64 and cols % 64 == 1", {"cols": 65}, (FACTOR,)),
    "softmax/scaled-row": Truth(
        "rows > 32",
        {"rows": 33},
        (FACTOR, CLOSE, "wrong only at index 32 along axis 0", "wrong only from index 32 on along axis 0"),
    ),
    "softmax/half-total": Truth("cols > 1", {"cols": 2}, (FACTOR, *HALF)),
    "softmax/padded-total": Truth(smallest={}, shows=(FACTOR, CLOSE)),
    "softmax/crude-log2e": Truth("cols > 1", shows=(CLOSE,)),
    "softmax/cubic-exp": Truth("cols > 1", shows=(CLOSE,)),
    "softmax/scratch-reused": Truth(shows=(FACTOR,)),
    "softmax/lockstep": Truth("cols > 1", shows=(FACTOR,)),
    "softmax/dense-rows": Truth(
        "rows > 1 and layout == 'padded'", {"rows": 2}, ("wrong only after the first along axis 0", "reads outside x")
    ),
    "softmax/first-is-top": Truth(shows=("fails only on infinite inputs",), needs=("masked",)),
    "softmax/lazy-rescale": Truth("cols > 1", shows=(FACTOR, CLOSE)),
    "sum/lost-term": Truth("cols > 4096", {"cols": 4097}),
    "sum/short-index": Truth("cols > 65536", {"cols": 65537}),
    "sum/not-atomic": Truth("cols > 256"),
    "sum/waves-of-64": Truth("cols > 8", {"cols": 9}),
    "to_bf16/truncated": Truth(shows=("fits rounding towards zero", CLOSE)),
    "transpose/old-pitch": Truth("rows != cols and cols > 1", shows=(MOVED, "never written")),
    "transpose/tile-not-turned": Truth("rows > 7 and cols > 7", {"rows": 8, "cols": 8}, (MOVED,)),
    "transpose/no-barrier": Truth("rows > 1", shows=(MOVED, ZERO, "wrong only after the first along axis 1")),
}
