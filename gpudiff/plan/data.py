"""A setup's input values. They follow from the seed, case, point, pattern and tensor alone."""

import hashlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence

from gpudiff.case import TensorSpec
from gpudiff.errors import UserError
from gpudiff.formats import Array
from gpudiff.patterns import UNREAD, Domain, Draw, generate, stored
from gpudiff.plan.scope import Scope
from gpudiff.plan.setups import Setup, patterns
from gpudiff.plan.unread import poison_unread
from gpudiff.plan.views import View

# A nudge must be a unit or more in the last place of the type, and no round number in any.
_BF16_NUDGE, _COARSE_NUDGE = 0.0129, 0.1


class _Label(ISeedSequence):
    """Seeds a generator from a text, at a quarter of the cost of numpy's own mixing."""

    def __init__(self, text: str) -> None:
        self.text = text

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Array:
        return np.frombuffer(hashlib.blake2b(self.text.encode(errors="replace")).digest(), dtype, n_words)


def draw_inputs(
    scope: Scope, setup: Setup, attrs: dict[str, Any], seed: int, rooms: Mapping[str, Array] = {}, nudge: float = 0
) -> dict[str, Array]:
    """Draws a setup's inputs. One that has an array in `rooms` is put there."""
    case, views = scope.case, scope.inputs()
    shapes = {name: view.shape for name, view in views.items()}
    chosen, label = patterns(case)[setup.values], f"{seed}/{case.name}/{setup.data_name}/"
    floats, data = [name for name, view in views.items() if name in chosen and view.type.is_float], {}
    for name, view in views.items():
        tensor = case.inputs[name]
        if tensor.captured is not None:
            data[name] = _captured(tensor, tensor.captured, view)
        else:
            rng = np.random.Generator(np.random.SFC64(_Label(label + name)))  # type: ignore[arg-type]
            peers = {peer: shapes[peer] for peer in floats if chosen[peer] == chosen[name]}
            draw = Draw(rng, view.shape, view.type, chosen[name], shapes, case.op.defaults | attrs, name, peers)
            try:
                data[name] = _drawn(tensor, draw, scope, rooms.get(name))
            except (ValueError, LookupError, TypeError, ArithmeticError) as error:
                raise UserError(f"cannot make values for '{name}' {list(view.shape)}: {error}", tensor.place) from None
        if nudge and view.type.is_float:
            least = _COARSE_NUDGE if view.type.coarse else _BF16_NUDGE if view.dtype == "bf16" else 0
            data[name] = stored(data[name] * np.float32(1 - max(nudge, least)), view.type)
        if name in rooms:
            rooms[name][...], data[name] = data[name], rooms[name]
    if poisoned := [name for name in floats if chosen[name] == UNREAD and _takes_poison(scope, name)]:
        poison_unread(scope, data, poisoned, attrs)
    _overlap(scope, data)
    return data


def _takes_poison(scope: Scope, name: str) -> bool:
    """A domain promises that there is no NaN, and an exact view may share its elements with others."""
    tensor, dtype = scope.case.inputs[name], scope[name].type
    return dtype.has_nan and dtype.block == 1 and not (tensor.domain or tensor.layout.buffer or tensor.layout.strides)


def _drawn(tensor: TensorSpec, draw: Draw, scope: Scope, room: Array | None) -> Array:
    rule = scope.case.op.inputs.get(tensor.name)
    if (given := tensor.domain) is None:
        return stored(rule(draw), draw.dtype) if callable(rule) else generate(draw, rule, room)
    default = rule if isinstance(rule, Domain) else Domain()
    low = default.low if given.min is None else float(given.min(scope))
    high = default.high if given.max is None else float(given.max(scope))
    if not max(low, draw.dtype.limits[0]) <= min(high, draw.dtype.limits[1]):
        raise ValueError(f"no {draw.dtype.name} lies between {low} and {high}")
    if not given.unique:
        return generate(draw, Domain(low, high))
    choices, wanted = range(math.ceil(low), math.floor(high) + 1), draw.shape[-1]
    if wanted > len(choices):
        raise ValueError(f"there are not {wanted} different integers between {low} and {high}")
    rows = [
        choices[0] + draw.rng.choice(len(choices), wanted, replace=False) for _ in range(math.prod(draw.shape[:-1]))
    ]
    return np.array(rows, draw.dtype.numpy).reshape(draw.shape)


def _captured(tensor: TensorSpec, array: Array, view: View) -> Array:
    dtype = view.type
    if array.dtype.kind == "V" and array.dtype.itemsize == dtype.itemsize:  # as numpy saves bf16
        array = array.view(dtype.numpy)
    if array.shape != dtype.item_shape(view.shape):
        raise UserError(f"the file holds {list(array.shape)}, but '{view.name}' is {list(view.shape)}", tensor.place)
    if array.dtype.kind in "fiub" or array.dtype == dtype.numpy:
        with np.errstate(all="ignore"):
            values = np.array(array, dtype.numpy)
            rounds = dtype.is_float and dtype.has_nan  # a float with no NaN would saturate unseen
            if dtype.block > 1 or (rounds and (np.isfinite(values) == np.isfinite(array)).all()):
                return values
            if ((values == array) & dtype.covers(values)).all():
                return values
    raise UserError(f"the file's {array.dtype} values do not fit in {dtype.name}", tensor.place)


def _overlap(scope: Scope, data: dict[str, Array]) -> None:
    """Exact views may overlap each other or themselves. What the memory holds in the end is the input."""
    groups: dict[str, list[View]] = {}
    for name in data:
        layout = scope.case.inputs[name].layout
        if (layout.buffer or layout.strides) and not scope[name].type.packed:
            groups.setdefault(scope[name].buffer, []).append(scope[name])
    for views in groups.values():
        memory = np.empty(max(view.end for view in views), np.uint8)
        for view in views:
            view.within(memory)[...] = data[view.name]
        data.update({view.name: view.within(memory).copy() for view in views})
