"""Checking a callable against a reference, from example inputs and with no case file."""

import contextlib
import dataclasses
import inspect
import logging
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import click

from gpudiff.api.arguments import Function, Precision, checked_model, op_of
from gpudiff.api.examples import EXAMPLE, Freedom, Layout, Size, Values, case_of
from gpudiff.api.judging import NotJudgedWarning
from gpudiff.api.pairing import Pair, require_usable
from gpudiff.api.running import Run, run_of
from gpudiff.backends.launching import Buffers, Changes
from gpudiff.backends.plain import layout
from gpudiff.backends.python.calling import call
from gpudiff.backends.python.large import call_large
from gpudiff.backends.python.translate import tensors_of
from gpudiff.case import Case, Kernel, Point, schema
from gpudiff.case.expression import Constant
from gpudiff.engine import Options
from gpudiff.engine.large import check_large
from gpudiff.engine.local import LocalSession
from gpudiff.engine.run import header
from gpudiff.engine.tasks import Task
from gpudiff.errors import Place, UserError
from gpudiff.filters import Effort
from gpudiff.formats import F32
from gpudiff.ops.pytorch import is_pytorch, is_tensor, name_of
from gpudiff.oracle.declared import declared
from gpudiff.plan.cover import plan, sized
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.large import is_large
from gpudiff.plan.launch import OpNode
from gpudiff.plan.setups import Setup, check_id, parse_id
from gpudiff.reports.terminal import findings
from gpudiff.results import model
from gpudiff.results.summary import summarise
from gpudiff.tools.diagnose import diagnose

_DEVICE = DeviceInfo("python:local", "Python functions", "this process", "ieee")
_REFUSED = "the reference cannot take these inputs"
_log = logging.getLogger("gpudiff")


@dataclasses.dataclass(frozen=True, repr=False)
class Verified(Run):
    """A `Run` whose text is its whole report."""

    report: str

    def __str__(self) -> str:
        return self.report

    def __repr__(self) -> str:
        return f"<Run: {self.report.splitlines()[0]}>"


def verify(
    kernel: Function,
    reference: Function | str,
    /,
    *examples: Any,
    gradients: bool = False,
    shapes: Mapping[str, str] | None = None,
    sizes: Mapping[str, Size] | None = None,
    layouts: Layout | Mapping[str, Layout] | None = None,
    values: Mapping[str, Values] | None = None,
    precision: Precision | None = None,
    effort: Effort = "normal",
    seed: int = 0,
    only: str | None = None,
) -> Run:
    """Check that `kernel(*inputs)` computes `reference(*inputs)`, on many inputs like the examples.

    The reference is a PyTorch function or module, a numpy function, or a built-in op's name. Values always vary.
    `shapes` names the axes that are free, as in `{"x": "M, N", "weight": "N"}`. Each runs from 1 to the example's
    size, or over its range or list in `sizes`. `layouts` says which strides the kernel takes, and `values` restricts
    an input. `gradients` checks the backward pass too. `only` replays one check.

    The result is true for a pass. Any other is also logged, and one with skips gives a warning.
    A bad call raises UserError.
    """
    began, options = time.monotonic(), Options(only=only, seed=seed, effort=effort)
    caller = inspect.stack(0)[1]
    described = _kernel(kernel, precision or {}, Place(caller.filename, caller.lineno))
    with _paired(kernel, reference, examples, gradients, values or {}) as pair, pair.lent():
        pair.find_outputs(_try_examples(pair))
        if isinstance(layouts, str):
            layouts = {name: layouts for name in pair.examples if name not in pair.state}
        case, point = case_of(pair, Freedom(shapes or {}, sizes or {}, layouts or {}, values or {}), described)
        with LocalSession(options, _DEVICE, partial(_launch, pair)) as session:
            results = _results(case, options)
            setups = _setups(case, point, options)
            results.checks = _checks(session, case, setups) if setups else []
            diagnose(session, [case], results, options)
            pair.periods = {}
            check_large(session, [case], results, options)
    results.seconds = round(time.monotonic() - began, 2)
    run = Verified(**vars(run_of(results)), report=_report(results, pair, options))
    if not run:
        _log.warning("%s", run)
    elif any(check.status == "skip" for check in results.checks):  # `assert verify(...)` would hide it
        warnings.warn(str(run), NotJudgedWarning, stacklevel=2)
    return run


def _kernel(function: Function, precision: Precision, place: Place) -> Kernel:
    if not callable(function):
        raise UserError("the first argument is the kernel itself, not its result; `check` judges a result")
    checked_model(precision, (F32, F32), _DEVICE.api)
    keys: dict[str, Any] = dict(precision)
    keys |= {key: Constant(keys[key], place) for key in ("accumulate", "intermediates", "operands") if key in keys}
    if "approximation" in keys:
        keys["approximation"] = schema.Approximation(**keys["approximation"])
    return Kernel(name_of(function), "python", place, [], schema.Precision(**keys), "pass", [], "")


@contextlib.contextmanager
def _paired(
    kernel: Function, reference: Function | str, examples: Sequence[Any], gradients: bool, values: Mapping[str, Values]
) -> Iterator[Pair]:
    require_usable(examples)
    tensors = any(map(is_tensor, examples))
    if callable(reference) and is_pytorch(reference, default=tensors):
        if not tensors:
            raise UserError("a PyTorch reference needs examples that are tensors")
        from gpudiff.api.torch_pairing import TorchPair

        yield TorchPair(kernel, reference, examples, gradients, kept=values)
    elif gradients:
        raise UserError("gradients come from autograd, so they need a PyTorch reference")
    else:
        with op_of(reference, len(examples)) as op:
            yield Pair(kernel, op, examples)


def _try_examples(pair: Pair) -> list[Any]:
    """Returns the kernel's results on copies of the examples, for their dtypes. The checks report any failure."""
    copies: dict[str, Any] = {name: example.data.copy() for name, example in pair.examples.items()}
    with contextlib.suppress(Exception):
        if devices := pair.devices:
            from gpudiff.backends.python.torch_guards import guarded_call
            from gpudiff.formats.tensors import to_tensor

            given = pair.arguments | pair.state
            copies = {name: given[name].detach().clone().copy_(to_tensor(copies[name])) for name in devices}
            result = guarded_call(lambda: pair.call_kernel(**copies), list(copies.values()), [])[0]
        else:
            result = pair.call_kernel(**copies)
        return list(result) if isinstance(result, tuple | list) else [result]
    return []


def _launch(pair: Pair, node: OpNode, buffers: Buffers) -> tuple[Changes, str | None]:
    inputs, outputs = ({name: layout(view) for name, view in side.items()} for side in (node.inputs, node.outputs))
    changes, remark = call(pair.call_kernel, inputs, outputs, buffers, pair.devices, constants=pair.state)
    if node.large is None:
        return changes, remark
    small, large = (tensors_of(each, each.inputs) for each in (node, node.large))
    return call_large(pair.call_kernel, small, large, buffers, changes, pair.devices)


def _setups(case: Case, point: Point, options: Options) -> list[Setup]:
    own = [sized(case, Setup(point, pattern)) for pattern in ("normal", EXAMPLE)]
    if options.only is not None:
        setup = parse_id(options.only, [dataclasses.replace(case, points=[point])])[2]
        return [] if is_large(case, setup.point) else [sized(case, setup)]
    return list({setup.name: setup for setup in (*plan(case, options.effort), *own)}.values())


def _results(case: Case, options: Options) -> model.Results:
    results, (kernel,) = header([], options), case.kernels
    results.devices = [model.DeviceEntry(_DEVICE.id, _DEVICE.name, _DEVICE.driver)]
    results.cases = [model.CaseEntry(case.name, str(case.path), case.op.name)]
    results.kernels = [model.KernelEntry(case.name, kernel.name, kernel.backend, precision=declared(kernel, None))]
    return results


def _checks(session: LocalSession, case: Case, setups: list[Setup]) -> list[model.Check]:
    """Runs each setup. One that the reference refuses, such as an image smaller than its filter, is a skip."""
    (kernel,), checks, refusals = case.kernels, [], []
    for setup in setups:
        try:
            (trial,) = session.trials(case, [Task(setup, [(kernel.name, _DEVICE.id)])], session.options)
        except UserError as error:
            refusals.append(error)
            names: dict[str, Any] = {"case": case.name, "kernel": kernel.name, "device": _DEVICE.id}
            where: dict[str, Any] = {"point": setup.point, "values": setup.values, "layout": setup.layout}
            id_ = check_id(case, kernel, setup, _DEVICE.id)
            checks.append(model.Check(id=id_, **names, **where, status="skip", reason=_REFUSED, message=error.message))
        else:
            checks.append(trial.attempts[0].check)
    if len(refusals) == len(setups):
        raise refusals[-1]
    return checks


def _report(results: model.Results, pair: Pair, options: Options) -> str:
    (row,) = rows = summarise(results)
    cell, seed = row.cells[_DEVICE.id], f", seed={options.seed}" if options.seed else ""
    tally = ", ".join(f"{n:,} {status}" for status in ("fail", "pass", "weak", "skip") if (n := cell.counts[status]))
    headline = f"{row.verdict.upper()} {row.kernel.name} against {row.kernel.case}: {tally} in {results.seconds:.1f} s"
    parts = [[headline], *findings(results, rows, lambda check: f"only={check.id!r}{seed}")]
    if cell.failures:
        parts.append([*_remarks(cell.checks), *pair.notes])
    return click.unstyle("\n\n".join("\n".join(lines) for lines in parts if lines))


def _remarks(checks: list[model.Check]) -> Iterator[str]:
    failures = [check for check in checks if check.status == "fail"]
    if len(remarks := {check.remark for check in failures}) == 1 and None not in remarks:
        yield f"In each failure, {remarks.pop()}."
    own = {check.status for check in checks if check.values == EXAMPLE}
    if own == {"pass"} and len(failures) > len(checks) // 2:
        yield "Your own values pass. If the kernel takes only some values, say which with `values=`."
