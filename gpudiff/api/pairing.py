"""A kernel and its reference, as functions of the same named inputs with the same list of outputs."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gpudiff.api.arguments import as_input, by_name, inputs_and_attrs
from gpudiff.errors import UserError
from gpudiff.formats import DType, Shape
from gpudiff.ops import Op
from gpudiff.ops.pytorch import Function, is_tensor
from gpudiff.oracle import Input, Reference
from gpudiff.oracle.declared import default_types, model_of


@dataclasses.dataclass(frozen=True)
class Output:
    dtype: DType
    into: str | None = None  # the input that it overwrites


class Pair:
    """A kernel whose reference is a built-in op or a numpy function. `TorchPair` is for PyTorch's."""

    def __init__(self, kernel: Function, op: Op, examples: Sequence[Any]) -> None:
        self.kernel, self.op = kernel, op
        self.arguments = by_name(op, tuple(examples), {})  # which the kernel gets in this order
        self.examples, self.attrs = inputs_and_attrs(op, self.arguments)
        self.state: dict[str, Any] = {}  # a module's tensors that are among the inputs
        self.notes: list[str] = []  # on what was done to the examples
        self.only_chooses = False  # the reference moves and compares, so no value is too large for it
        self.outputs: dict[str, Output] = {}
        self.periods: dict[int, Shape] | None = None  # once the outputs' gradients must repeat, for the large check

    @property
    def devices(self) -> dict[str, Any] | None:
        """PyTorch's device for each input, or None if the kernel takes numpy's arrays."""
        given = self.arguments | self.state
        return {name: value.device for name, value in given.items() if is_tensor(value)} or None

    def call_kernel(self, **tensors: Any) -> Any:
        return self.kernel(*(tensors.get(name, value) for name, value in self.arguments.items()))

    def find_outputs(self, results: Sequence[Any]) -> None:
        """Takes the outputs' dtypes from the kernel's results on the examples, as a numpy reference gives none."""
        first = max((x.dtype for x in self.examples.values()), key=lambda dtype: dtype.is_float)
        dtypes = [as_input("the kernel's result", result).dtype for result in results if result is not None] or [first]
        self.set_outputs(dtypes)
        self.evaluate(self.examples)
        # A built-in op's later outputs are optional. The kernel owes all that the caller's own function gives.
        while self.op.file is not None and self._gives([*dtypes, first]):
            dtypes.append(first)
        self.set_outputs(dtypes)

    def _gives(self, dtypes: list[DType]) -> bool:
        self.set_outputs(dtypes)
        return self.undefined(self.examples) < np.inf

    def set_outputs(self, dtypes: list[DType]) -> None:
        stem = next(name for name in ("y", "out", "result") if name not in self.examples)
        self.outputs = {stem if len(dtypes) == 1 else f"{stem}[{i}]": Output(dtype) for i, dtype in enumerate(dtypes)}

    def evaluate(self, inputs: Mapping[str, Input]) -> list[Any]:
        """Returns the reference's results, or raises UserError if it cannot take these inputs."""
        dtypes: list[DType | None] = [output.dtype for output in self.outputs.values()]
        model = model_of({}, default_types((x.dtype for x in inputs.values()), dtypes), "ieee")
        reference = Reference(self.op, inputs, self.attrs, dtypes, model)
        return [block.value for _, blocks in reference.blocks() for block in blocks if block]

    def undefined(self, inputs: Mapping[str, Input]) -> float:
        """Counts the reference's NaNs on these inputs. If it refuses them, the count is infinite."""
        try:
            return sum(int(np.isnan(result.astype(np.float32)).sum()) for result in self.evaluate(inputs))
        except UserError:
            return np.inf

    @contextlib.contextmanager
    def lent(self) -> Iterator[None]:
        """Restores, at the end, the tensors that the kernel's calls replace in its module. This class has none."""
        yield


def require_usable(examples: Sequence[Any]) -> None:
    for i, example in enumerate(examples):
        if str(getattr(example, "dtype", "")).endswith("float64") and example.ndim:
            raise UserError(f"example {i + 1} is float64, which has no budget; give it in the kernel's own dtype")
        if re.search(r"float4|int[24]$", str(getattr(example, "dtype", ""))):
            raise UserError(f"example {i + 1} has several elements to a byte, which needs a case file or `check`")
        items = example.values() if isinstance(example, dict) else example if isinstance(example, list | tuple) else ()
        if any(getattr(item, "ndim", 0) for item in items):
            raise UserError(f"example {i + 1} holds tensors in a {type(example).__name__}; pass each by itself")
