"""Choosing the rule for a step."""

from typing import Any

import numpy as np
import torch

from gpudiff.formats.tensors import dtype_of, to_array
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.precision import PrecisionModel
from gpudiff.oracle.pytorch import formulas, generic
from gpudiff.oracle.pytorch.generic import AtenCall
from gpudiff.oracle.pytorch.record import Slot, Step
from gpudiff.oracle.trace import trace


def data_operands(step: Step) -> list[Slot]:
    """Returns the operands that hold values, and not indices or masks."""
    floats = [slot for slot in step.operands if slot.dtype.is_floating_point]
    if floats or step.name not in generic.MOVES:
        return floats
    if step.name in ("cat", "stack"):
        return step.operands
    writes = any(word in step.name for word in ("scatter", "put", "copy"))
    return [step.operands[0], step.operands[-1]] if writes else step.operands[:1]


def evaluate(call: AtenCall, step: Step) -> Any:
    """Returns the step's result, or a list of them. Each may be a plain array or number."""
    name, results = call.name, [slot for slot in step.results if slot]
    if name == "constant":
        return _constant(call.model, call.args[0])
    if "empty" in name:  # whatever is not written later is not judged
        return Bounded(call.model, np.zeros(results[0].shape), None if trace().simulation else np.inf)
    certain = all(x.discrete and not x.in_doubt for x in call.operands)
    integers = certain and not any(slot.dtype.is_floating_point for slot in results)
    if name in generic.FACTORIES or not call.operands or (integers and name not in formulas.RANKINGS):
        return _in_float64(call, step).run()
    if name not in formulas.FORMULAS:
        result = _by_family(call, step)
        return generic.either_nearest(call, result) if "upsample_nearest" in name else result
    notes = trace()
    erratic, result = notes.erratic, formulas.FORMULAS[name](*call.args, **call.kwargs)
    notes.erratic = erratic if name in formulas.SMOOTH else notes.erratic
    return result


def _by_family(call: AtenCall, step: Step) -> Any:
    name, last = call.name, call.args[-1]
    accumulates = "index_put" in name and len(call.args) > 3 and call.args[3]
    only_moves = name in generic.MOVES and not accumulates and not call.kwargs.get("reduce")
    if only_moves and all(x.discrete for x in call.indices):
        return generic.moved(call)
    if any(x.in_doubt or not x.discrete for x in call.indices):  # a kernel may rightly have other indices
        return [slot and generic.unjudged(call.model, np.zeros(slot.shape)) for slot in step.results]
    if name in generic.CONVOLUTIONS:
        return getattr(generic, name)(call)
    negative_divisor = type(last) is int and last < 0
    if name in generic.AVERAGES and step.results[0] and not negative_divisor:
        return generic.average(call, step.results[0].shape)
    scaled = call.kwargs.get("alpha", 1) != 1 or (name == "embedding_dense_backward" and last)
    if accumulates or (name in generic.TOTALS and not scaled):
        return generic.total(call)
    return generic.probed(call)


def _in_float64(call: AtenCall, step: Step) -> AtenCall:
    """A factory takes its dtype from an argument, or else from PyTorch's default."""
    floats = any(slot and slot.dtype.is_floating_point for slot in step.results)
    takes_dtype = any(argument.name == "dtype" and argument.kwarg_only for argument in call.op._schema.arguments)
    return call._replace(kwargs=call.kwargs | {"dtype": torch.float64}) if floats and takes_dtype else call


def _constant(model: PrecisionModel, tensor: torch.Tensor) -> Any:
    values = to_array(tensor)
    if not tensor.is_floating_point():
        return Bounded(model, values)
    constant = Bounded(model, 0.0).lift(values.astype(np.float64))
    constant.held = dtype_of(tensor.dtype) if tensor.itemsize < 4 else None
    return constant
