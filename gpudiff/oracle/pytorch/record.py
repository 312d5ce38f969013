"""Running a reference once, to list the ATen steps that it makes, those of autograd included.

The run is on the CPU and in the tensors' own dtypes, so `x.dtype` means what it does to the kernel. Its numbers serve
only to steer the reference's own branches.
"""

import contextlib
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch._decomp import decomposition_table
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from gpudiff.formats import Shape
from gpudiff.oracle.pytorch import decompositions, formulas, generic
from gpudiff.oracle.rules import Unbounded

aten = torch.ops.aten
CPU = torch.device("cpu")
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd  # PyTorch itself defines such an op by others
RANDOM = (
    "draws random numbers ({}), and no kernel can be expected to draw the same ones; "
    "call .eval() on a module with dropout, or pass the mask or the noise as an input"
)
# These look at the numbers as Python values, which a budget cannot follow.
READERS = ("_local_scalar_dense", "equal", "allclose")
_lock = threading.RLock()  # as a recording sets PyTorch's global flags


@dataclass(frozen=True)
class Slot:
    """A tensor as a step sees it: a view of one storage."""

    storage: int
    shape: Shape
    strides: Shape
    offset: int
    dtype: torch.dtype


@dataclass(frozen=True, eq=False)
class Step:
    op: Any  # an ATen overload; None for a constant, whose one argument is its values
    args: tuple[Any, ...]  # with a Slot for each tensor
    kwargs: dict[str, Any]
    results: list[Slot | None]
    is_backward: bool = False  # autograd made it

    @property
    def name(self) -> str:
        return "constant" if self.op is None else str(self.op.overloadpacket.__name__)

    @cached_property
    def operands(self) -> list[Slot]:
        return [leaf for leaf in tree_leaves((self.args, self.kwargs)) if isinstance(leaf, Slot)]


class Recording(NamedTuple):
    inputs: dict[str, Slot]
    steps: list[Step]
    outputs: list[Slot | None]
    results: list[torch.Tensor | None]  # as PyTorch computed them


def record(function: Callable[..., Any], tensors: Mapping[str, torch.Tensor], attrs: Mapping[str, Any]) -> Recording:
    """Returns the steps that the outputs depend on."""
    recorder = _Recorder()
    inputs = {name: recorder.adopt(tensor) for name, tensor in tensors.items()}
    with _lock, _unfused(), warnings.catch_warnings(action="ignore"), _Readings(recorder), recorder:
        result = function(**tensors, **attrs)
    leaves = tree_leaves(result)
    if strays := [type(leaf).__name__ for leaf in leaves if leaf is not None and not isinstance(leaf, torch.Tensor)]:
        raise Unbounded(f"it must return tensors, not {strays[0]}")
    results = tree_map_only(torch.Tensor, lambda tensor: tensor.detach().cpu(), leaves)
    outputs = [None if each is None else recorder.slot(each) for each in results]
    return Recording(inputs, _needed(recorder.steps, outputs), outputs, results)


@contextlib.contextmanager
def _unfused() -> Iterator[None]:
    """Fused attention and recurrent layers would each be one step, of which nothing is known."""
    with sdpa_kernel(SDPBackend.MATH), torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        yield


def _needed(steps: list[Step], outputs: list[Slot | None]) -> list[Step]:
    live, kept = {slot.storage for slot in outputs if slot}, []
    for step in reversed(steps):
        results = [slot if slot and slot.storage in live else None for slot in step.results]
        if any(results) or step.name in READERS:
            kept.append(replace(step, results=results))
            live |= {slot.storage for slot in step.operands}
    return kept[::-1]


def _in_backward() -> bool:
    return torch._C._current_autograd_node() is not None


def _tensors(values: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def _storage(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


class _Readings(TorchFunctionMode):  # type: ignore[misc]
    """Records the ways to read a tensor that make no ATen step."""

    def __init__(self, recorder: "_Recorder") -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.__array__) and args[0].is_cpu:
            self._recorder.steps.append(Step(aten._local_scalar_dense.default, (self._recorder.slot(args[0]),), {}, []))
        return function(*args, **kwargs or {})


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self._known: dict[int, torch.Tensor] = {}  # by storage; kept alive, so that no address is used twice
        self._decomposing: set[Any] = set()
        self._softmaxes: dict[int, tuple[Slot | None, Slot, int]] = {}  # that no backward pass has read yet
        self._own = decompositions.Decompositions()

    def adopt(self, tensor: torch.Tensor) -> Slot:
        """Returns the slot of an input, or of a step's result."""
        if tensor.is_complex() or tensor.layout != torch.strided:
            raise Unbounded("gpudiff has no budget for complex or sparse tensors; write them as real, dense ones")
        self._known.setdefault(_storage(tensor), tensor)
        return Slot(_storage(tensor), tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()), tensor.dtype)

    def slot(self, tensor: torch.Tensor) -> Slot:
        """Returns an operand's slot. One that no step made, such as a table in a closure, is a constant."""
        if _storage(tensor) not in self._known:
            whole = tensor.detach().as_strided([tensor.untyped_storage().nbytes() // tensor.itemsize], [1], 0)
            self.steps.append(Step(None, (whole.clone(),), {}, [self.adopt(whole)]))
        if _storage(tensor) in self._softmaxes and _in_backward():
            weights, logits, dim = self._softmaxes.pop(_storage(tensor))
            self.steps.append(Step(torch.ops.gpudiff.recomputed.default, (weights, logits, dim), {}, [weights]))
        return self.adopt(tensor)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map_only(torch.Tensor, lambda tensor: tensor.cpu(), (args, kwargs or {}))
        kwargs |= {key: value for key, value in (("device", CPU), ("pin_memory", None)) if key in kwargs}
        if op.namespace == "prims":
            with self:
                return op.impl_aten(*args, **kwargs)
        if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), _COMPOSITE):
            with self:
                return op._op_dk(_COMPOSITE, *args, **kwargs)
        if torch.Tag.nondeterministic_seeded in op.tags:
            raise Unbounded("it " + RANDOM.format(op.overloadpacket.__name__.rstrip("_")))
        if op.is_view or torch.Tag.inplace_view in op.tags:
            for tensor in _tensors(args):
                self.slot(tensor)
            return op(*args, **kwargs)
        return self._written(op, args, kwargs) if op._schema.is_mutable else self._computed(op, args, kwargs)

    def _written(self, op: Any, args: Any, kwargs: Any) -> Any:
        """Records `x.add_(y)`, or an `out=`, as the plain step and a copy."""
        name = op.overloadpacket.__name__
        outs = [kwargs.pop(argument.name) for argument in op._schema.arguments if argument.is_out]
        plain = getattr(aten, name if outs else name.removesuffix("_"), None)
        if plain is None or not (outs or name.endswith("_")):
            if (decomposition := decomposition_table.get(op)) is None:
                raise Unbounded(f"gpudiff cannot follow {op}, which writes to its arguments")
            with self:
                return decomposition(*args, **kwargs)
        with self:
            results = [args[1]] if name == "copy_" else _tensors(plain(*args, **kwargs))
        for target, result in zip(outs or args[:1], results, strict=True):
            self._copy(result, target if target.numel() or not outs else target.resize_(result.shape))
            target.copy_(result)
        return tuple(outs) if len(outs) > 1 else (outs or args)[0]

    def _copy(self, source: torch.Tensor, target: torch.Tensor) -> None:
        self.steps.append(Step(aten._to_copy.default, (self.slot(source),), {}, [self.slot(target)]))

    def _computed(self, op: Any, args: Any, kwargs: Any) -> Any:
        name, operands = op.overloadpacket.__name__, _tensors((args, kwargs))
        slots, keywords = tree_map_only(torch.Tensor, self.slot, (args, kwargs))
        parts = self._parts(op, args, kwargs)
        # A batch norm writes to its running statistics, though its schema does not say so. Its parts have done that.
        result = _run(op, tree_map_only(torch.Tensor, torch.clone, args) if "batch_norm" in name else args, kwargs)
        results = list(result) if isinstance(result, tuple | list) else [result]
        made = [each if isinstance(each, torch.Tensor) else None for each in results]
        if any(each is not None and _storage(each) in map(_storage, operands) for each in made):
            return result  # a view, such as _unsafe_view, that is not marked as one
        targets = [None if each is None else self.adopt(each) for each in made]
        if parts is NotImplemented:
            self.steps.append(Step(op, slots, keywords, targets, _in_backward()))
            self._own.note(name, args, made)
            if name in ("_softmax", "_safe_softmax") and result.ndim:
                self._softmaxes[_storage(result)] = targets[0], slots[0], slots[1]
        else:
            for part, target in zip(parts if isinstance(parts, tuple | list) else [parts], made, strict=True):
                if part is not None and target is not None and target.numel():
                    self._copy(part if part.shape == target.shape else part.reshape(target.shape), target)
        return result

    def _parts(self, op: Any, args: Any, kwargs: Any) -> Any:
        """Records a step as simpler ones, if there is no rule for it. Returns their result, or NotImplemented."""
        name = op.overloadpacket.__name__
        if op in self._decomposing:
            return NotImplemented
        decomposition = getattr(self._own, name, None) if name in decompositions.NAMES else None
        if decomposition is None and not (name in formulas.NAMES or name in generic.NAMES or name in READERS):
            decomposition = decomposition_table.get(op) if _tensors((args, kwargs)) else None
        if decomposition is None:
            return NotImplemented
        self._decomposing.add(op)
        try:
            with self:
                return decomposition(*args, **kwargs)
        finally:
            self._decomposing.remove(op)


def _run(op: Any, args: Any, kwargs: Any) -> Any:
    """Runs a step, in f32 if the CPU has no kernel for its narrow type."""
    try:
        return op(*args, **kwargs)
    except NotImplementedError:
        narrow = [each.dtype for each in _tensors(args) if each.is_floating_point() and each.itemsize < 4]
        if not narrow:
            raise

    def converted(values: Any, dtype: torch.dtype) -> Any:
        return tree_map_only(torch.Tensor, lambda each: each.to(dtype) if each.is_floating_point() else each, values)

    return converted(op(*converted(args, torch.float32), **kwargs), narrow[0])
