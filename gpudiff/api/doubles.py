"""Which float64 arrays `check` judges as f64.

numpy makes float64 by default, so such an array is often not what the kernel had. One that f32 holds is taken as f32.
Any other is judged only where the verdict is exact and cannot rest on a wrong guess: in a cast, or in a move to f64.
"""

from collections.abc import Mapping
from typing import Any

from gpudiff.errors import UserError
from gpudiff.formats import F32, F64, find
from gpudiff.ops import Op
from gpudiff.oracle import Input, Reference


def as_cast(op: Op, attrs: Mapping[str, Any], output: Input | None) -> Input | None:
    """Restores the output of a cast to f64, which was read as f32 if that holds all its values."""
    to_f64 = op.stored_as and find(str(attrs.get(op.stored_as))) is F64
    return Input(output.data.astype(F64.numpy), F64) if to_f64 and output and output.dtype is F32 else output


def refuse_arithmetic(reference: Reference, outputs: list[str]) -> None:
    """Refuse f64 arrays unless the op is a cast, or moves them."""
    dtypes = dict(zip(outputs, reference.outputs, strict=True))
    dtypes |= {name: given.dtype for name, given in reference.inputs.items()}
    doubles = [name for name, dtype in dtypes.items() if dtype is F64]
    if doubles and not (reference.op.stored_as or _only_moves(reference)):
        raise UserError(
            f"'{doubles[0]}' is float64, which has no budget, and float32 cannot hold its values; "
            "give it in the dtype that the kernel had. Only a move or a `cast` of float64 is judged"
        )


def _only_moves(reference: Reference) -> bool:
    floats = {dtype for dtype in reference.outputs if dtype and dtype.is_float}
    blocks = (block for _, found in reference.blocks() for block in found if block)
    return floats == {F64} and not any(block.budget.any() for block in blocks)
