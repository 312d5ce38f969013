"""A kernel and its PyTorch reference: the tensors of their modules, their gradients, and writes in place."""

import contextlib
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from gpudiff.api.arguments import as_input
from gpudiff.api.pairing import Output, Pair
from gpudiff.backends.launching import Fault
from gpudiff.errors import UserError
from gpudiff.formats import Shape
from gpudiff.formats.tensors import to_array, to_tensor
from gpudiff.ops.pytorch import Function, by_names, state_of, torch_op
from gpudiff.oracle import Input
from gpudiff.oracle.pytorch import formulas, generic
from gpudiff.oracle.pytorch.gradients import gradients
from gpudiff.oracle.pytorch.record import Recording, record

_STATISTICS = ("running_mean", "running_var")
_CHOICES = {*formulas.RANKINGS, *generic.MOVES, "amax", "amin", "maximum", "minimum", "relu", "clone", "_to_copy"}
_SPREAD = 0.25  # of the values that replace a parameter's ones or zeros


class TorchPair(Pair):
    """A kernel with a PyTorch reference. The reference's parameters are inputs too, and replace the kernel's own."""

    def __init__(
        self,
        kernel: Function,
        reference: Function,
        examples: Sequence[Any],
        with_gradients: bool,
        kept: Collection[str],
    ) -> None:
        self._forward = by_names(reference, len(examples))
        super().__init__(kernel, torch_op(reference, self._forward), examples)
        self._own = state_of(reference)
        self.state = {name: x for name, x in self._own.items() if _is_parameter(x) or name.endswith(_STATISTICS)}
        self._twins = _twins(self._own, state_of(kernel) or _enclosed(kernel, self._own))
        self.examples |= {name: as_input(name, tensor) for name, tensor in self.state.items()}
        self._vary_uniform_parameters([name for name in self.state if name not in kept])
        self._wrt = self._differentiable() if with_gradients else []
        self._overwritten: list[str] = []
        self._saved: dict[int, Tensor] = {}  # what the modules' tensors held, by their ids
        self._results = 0  # how many the reference returns
        self._keys: list[Any] = []  # of those, where it returns a dict

        def function(**arguments: Any) -> Any:
            return self._call_reference(arguments)

        function.__signature__ = inspect.signature(self._forward)  # type: ignore[attr-defined]
        self.op = torch_op(reference, function)
        self._find_reference_outputs()

    def _vary_uniform_parameters(self, names: list[str]) -> None:
        """Draws other values for a parameter that is all ones or all zeros, as a kernel could ignore it unseen."""
        rng, varied = np.random.default_rng(0), []
        for name in names:
            data, dtype, _ = self.examples[name]
            if dtype.is_float and data.size and (data == data.flat[0]).all() and float(data.flat[0]) in (0, 1):
                values = float(data.flat[0]) + rng.uniform(-2 * _SPREAD, 2 * _SPREAD, data.shape)
                self.examples[name] = Input(np.asarray(values, data.dtype), dtype)
                varied.append(name)
        if varied:
            self.notes.append(f"All ones or zeros test nothing, so these were given other values: {', '.join(varied)}.")

    def _differentiable(self) -> list[str]:
        """Lists the float examples that require a gradient (if none does, all but masks), and the parameters."""
        floats = {name: x for name, x in self.arguments.items() if isinstance(x, Tensor) and x.is_floating_point()}
        names = [name for name, x in floats.items() if x.requires_grad]
        names = names or [name for name, x in floats.items() if x.itemsize > 1 and x.isfinite().all()]
        if not (names := names + [name for name, x in self.state.items() if x.requires_grad]):
            raise UserError("gradients=True needs a float example or a parameter")
        return names

    def _with_gradients(
        self, forward: Callable[[dict[str, Any]], Any], inputs: dict[str, Any], differentiate: Callable[..., Any]
    ) -> list[Any]:
        """Returns the results, the inputs that are overwritten, and then the gradients."""
        inputs = inputs | {name: inputs[name].detach().requires_grad_() for name in self._wrt}
        with torch.set_grad_enabled(bool(self._wrt)):
            # Autograd allows no write to a leaf.
            given = inputs | {name: inputs[name].clone() for name in self._overwritten if name in self._wrt}
            results = [x for x in tree_leaves(forward(given)) if x is not None]
            results = [*results, *[None] * self._results][: self._results]
            outputs = [*results, *(given[name] for name in self._overwritten)]
            if not self._wrt:
                return outputs
            floats = {i: x for i, x in enumerate(outputs) if isinstance(x, Tensor) and x.is_floating_point()}
            upstream = [_upstream(x, i, self.periods) for i, x in floats.items()]
            return outputs + list(differentiate(list(floats.values()), [inputs[name] for name in self._wrt], upstream))

    def _call_reference(self, arguments: dict[str, Any]) -> list[Any]:
        return self._with_gradients(lambda given: self._forward(**given), arguments, gradients)

    def call_kernel(self, **tensors: Any) -> Any:
        for name, twins in self._twins.items():
            # A batch norm may write to its buffers.
            is_parameter = name in self.state and _is_parameter(self.state[name])
            value: Any = tensors.get(name, self._saved[id(self._own[name])])
            value = value if is_parameter else value.clone()
            for twin in twins:
                twin.data = value.to(twin.device, twin.dtype)
        return self._with_gradients(self._kernel_results, tensors, self._kernel_gradients)

    def _kernel_results(self, given: dict[str, Any]) -> Any:
        """Calls the kernel. Two dicts are compared key by key, in whatever order they were filled."""
        results = super().call_kernel(**given)
        return [results.get(key) for key in self._keys] if self._keys and isinstance(results, Mapping) else results

    def _kernel_gradients(self, outputs: list[Tensor], inputs: list[Tensor], upstream: list[Tensor]) -> list[Tensor]:
        leaves = [self._twins[name][-1] if name in self.state else x for name, x in zip(self._wrt, inputs, strict=True)]
        if not (pairs := [pair for pair in zip(outputs, upstream, strict=True) if pair[0].requires_grad]):
            raise Fault("unwritten", "no result requires a gradient, so autograd cannot reach a backward pass")
        ends, weights = zip(*pairs, strict=True)
        lent = [weight.clone() for weight in weights]
        found = torch.autograd.grad(ends, leaves, lent, materialize_grads=True)
        if not all(map(torch.equal, weights, lent)):
            raise Fault("input-changed", "the backward pass changed its output's gradient, which autograd may share")
        return list(found)

    @contextlib.contextmanager
    def lent(self) -> Iterator[None]:
        twins = [twin for some in self._twins.values() for twin in some]
        self._saved = {id(twin): twin.data for twin in twins}
        try:
            yield
        finally:
            for twin in twins:
                twin.data = self._saved[id(twin)]

    def _find_reference_outputs(self) -> None:
        """Runs the reference on the examples, to see what it returns and what it overwrites."""
        tensors = {name: to_tensor(x.data) for name, x in self.examples.items()}
        with torch.no_grad():
            recording = self._recorded(tensors)
        results = [x for x in recording.results if x is not None]
        on_floats = [step for step in recording.steps if any(slot.dtype.is_floating_point for slot in step.operands)]
        self.only_chooses = not self._wrt and all(step.name in _CHOICES for step in on_floats)
        changed = [name for name, x in self.examples.items() if to_array(tensors[name]).tobytes() != x.data.tobytes()]
        self._overwritten = [name for name in changed if name not in self.state]
        self._results = len(results)
        dtypes = [as_input(f"the result of {self.op.name}", result.new_empty(0)).dtype for result in results]
        self.set_outputs(dtypes)
        for name in self._overwritten:
            self.outputs[f"{name} afterwards"] = Output(self.examples[name].dtype, None if name in self._wrt else name)
        if self._wrt and not any(output.dtype.is_float for output in self.outputs.values()):
            raise UserError(f"{self.op.name} returns no float tensor, so it has no gradients")
        self.outputs |= {f"grad_{name}": Output(self.examples[name].dtype) for name in self._wrt}
        if not self.outputs:
            raise UserError(f"{self.op.name} returns no tensor and changes none")

    def find_outputs(self, results: Sequence[Any]) -> None:
        """Lets the kernel answer in the dtype of an input, since a reference often works in f32 for accuracy."""
        given = {x.dtype for x in self.examples.values() if x.dtype.is_float}
        for (name, output), result in zip(list(self.outputs.items())[: self._results], results, strict=False):
            if isinstance(result, Tensor) and output.dtype.is_float:
                dtype = as_input(name, result.new_empty(0)).dtype
                self.outputs[name] = Output(dtype) if dtype in given else output

    def evaluate(self, inputs: Mapping[str, Input]) -> list[Any]:
        with torch.no_grad():
            results = self._recorded({name: to_tensor(x.data) for name, x in inputs.items()}).results
        return [to_array(result) for result in results if result is not None]

    def _recorded(self, tensors: dict[str, Tensor]) -> Recording:
        def forward(**arguments: Any) -> Any:
            results = self._forward(**arguments)
            self._keys = list(results) if isinstance(results, Mapping) else []
            return results

        try:
            return record(forward, tensors, self.attrs)
        except Exception as error:
            raise UserError(f"the reference {self.op.name} cannot be used: {error}") from error


def _is_parameter(tensor: Tensor) -> bool:
    return isinstance(tensor, torch.nn.Parameter)


def _enclosed(kernel: Function, reference: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Returns the tensors of the other modules that a closure or a method calls, under names that match none."""
    used = [getattr(kernel, "__self__", None)]
    if inspect.isfunction(kernel):
        found = inspect.getclosurevars(kernel)
        used += [*found.nonlocals.values(), *found.globals.values()]
    own = set(map(id, reference.values()))
    return {str(id(tensor)): tensor for value in used for tensor in state_of(value).values() if id(tensor) not in own}


def _twins(reference: Mapping[str, Tensor], kernel: Mapping[str, Tensor]) -> dict[str, list[Tensor]]:
    """Returns each of the reference's tensors, which a closure may use, and last the kernel's that stands for it.

    That is the one of the same name and shape, or else the next with the same values.
    """
    unnamed = [tensor for name, tensor in kernel.items() if name not in reference]
    twins = {}
    for name, own in reference.items():
        twin = kernel.get(name)
        if twin is None:
            equal = (i for i, other in enumerate(unnamed) if _equal(own, other))
            twin = None if (place := next(equal, None)) is None else unnamed.pop(place)
        twins[name] = [own, twin] if twin is not None and twin is not own and twin.shape == own.shape else [own]
    return twins


def _equal(a: Tensor, b: Tensor) -> bool:
    return (a.shape, a.dtype, a.device) == (b.shape, b.dtype, b.device) and torch.equal(a, b)


def _upstream(output: Tensor, position: int, periods: dict[int, Shape] | None) -> Tensor:
    """Returns the gradient of an output: normal numbers that every float type of 16 bits holds, and never near 0.

    With `periods`, an output that is a multiple of the last one at its position repeats that one's gradient.
    """
    shape = period = tuple(output.shape)
    if periods is not None and output.numel():
        last = periods.get(position, shape)
        repeats = len(last) == len(shape) and not np.remainder(shape, last).any()
        period = periods[position] = last if repeats else shape
    normal = np.random.default_rng([position, *period]).standard_normal(period, np.float32)
    values = torch.from_numpy(np.asarray(np.copysign(np.ceil(np.abs(normal) * 32) / 32 + 0.25, normal))).to(output)
    return values if period == shape else values.repeat(np.floor_divide(shape, period).tolist())
