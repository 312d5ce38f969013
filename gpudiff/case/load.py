"""Reading a case file."""

import dataclasses
import keyword
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from gpudiff import formats
from gpudiff.backends import MODEL_RUNTIMES, RUNTIMES
from gpudiff.case import schema
from gpudiff.case.convert import convert
from gpudiff.case.data import (
    BACKEND_BY_SUFFIX,
    FUNCTION_SUFFIX,
    Case,
    Kernel,
    ModelCase,
    Pass,
    Point,
    TensorSpec,
    open_array,
)
from gpudiff.case.document import beside, read_document
from gpudiff.case.expression import Constant, Expression
from gpudiff.case.find import find_cases
from gpudiff.case.graph_file import GraphFile, is_graph, read_graph
from gpudiff.case.graph_keys import with_defaults
from gpudiff.case.named_op import named_op
from gpudiff.case.validation import check_case, check_model_case
from gpudiff.errors import Place, UserError, suggest
from gpudiff.shell import command_line

T = TypeVar("T")


def load_cases(paths: Iterable[Path]) -> list[Case | ModelCase]:
    seen: dict[str, Path] = {}
    return [load_distinct(path, seen) for path in find_cases(paths)]


def load_distinct(path: Path, seen: dict[str, Path]) -> Case | ModelCase:
    """Load a case, unless `seen` has another file of its name. Results know a case by its name alone."""
    if (twin := seen.setdefault(path.stem, path)) != path:
        raise UserError(f"{twin} has the same name; rename one of them", Place(str(path)))
    return load_case(path)


def load_case(path: Path) -> Case | ModelCase:
    if is_graph(path.name):
        return _model_case(path, schema.ModelKeys(model=path, lines={"": Place(str(path))}))
    if path.suffix.lower() in BACKEND_BY_SUFFIX:
        raise UserError(
            f"{path} is a kernel, not a case file; `{command_line(['gpudiff', 'new', str(path)])}` writes one for it"
        )
    document = read_document(path)
    if isinstance(document.value, dict) and "model" in document.value:
        return _model_case(path, convert(document, schema.ModelKeys, "a model's case"))
    return _op_case(path, convert(document, schema.FileKeys, "the case"))


def _common(path: Path, file: schema.CaseKeys) -> dict[str, Any]:
    """The fields of a `BaseCase`, but for its kernels."""
    sweep = {name: _variable(name, values, file.at("sweep")) for name, values in file.sweep.items()}
    return {
        "name": path.stem,
        "path": path,
        "title": file.title,
        "origin": file.origin,
        "sweep": sweep,
        "sweep_place": file.at("sweep"),
        "points": [_point(point, sweep, file.at("points")) for point in file.points],
        "deep_points": [_point(point, sweep, file.at("deep_points")) for point in file.deep_points],
        "where": _listed(file.where),
    }


def _model_case(path: Path, file: schema.ModelKeys) -> ModelCase:
    listed = [file.runtimes] if isinstance(file.runtimes, str) else file.runtimes
    kernels = [_runtime(given, file) for given in listed or MODEL_RUNTIMES]
    case = ModelCase(**_common(path, file), kernels=kernels, model=file.model, inputs=file.inputs)
    check_model_case(case)
    return case


def _op_case(path: Path, file: schema.FileKeys) -> Case:
    for name in file.sweep:
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UserError(f"'{name}' cannot be the name of a variable", file.at("sweep"))
    op = named_op(file.op, file.at("op"))
    graph = read_graph(beside(str(path), file.op)) if is_graph(file.op) else None
    if graph:
        file = with_defaults(file, graph)
    for key in ("inputs", "outputs"):
        if not graph and key not in file.lines:
            raise UserError(f"the case needs the key '{key}'", file.at())
    # A variable named like an attr is that attr. Otherwise the kernel, which binds by name, would disagree with the op.
    implied = [
        name for name in (*file.sweep, *file.let) if name in op.parameters and name not in (*file.inputs, *op.tensors)
    ]
    runtimes = [file.runtimes] if isinstance(file.runtimes, str) else file.runtimes
    case = Case(
        **_common(path, file),
        op=op,
        op_place=file.at("op"),
        let=file.let,
        inputs={name: _input(name, given) for name, given in file.inputs.items()},
        outputs={name: _tensor(name, given, into=given.into) for name, given in file.outputs.items()},
        attrs={name: Expression(name, file.at("op")) for name in implied} | file.attrs,
        kernels=[*(_kernel(k, file) for k in file.kernels), *(_op_runtime(r, file, graph) for r in runtimes)],
        graph=graph,
    )
    check_case(case)
    for output in case.outputs.values():
        # An output that overwrites an input lies where that does, so its claim is tested through the input's.
        if output.into and (layout := case.inputs[output.into].layout).kind == "dense" and not layout.strides:
            layout.kind = layout.kind if layout.buffer or layout.offset else output.layout.kind
    return case


def _listed(value: T | list[T]) -> list[T]:
    return value if isinstance(value, list) else [value]


def _canonical(value: Any) -> Any:
    """Respell `FP16` or `float16` in a sweep as `f16`. `half` and `float` stay as written, for use in defines."""
    is_dtype = isinstance(value, str) and value[-1:].isdigit() and formats.find(value)
    return is_dtype.name if is_dtype else value


def _variable(name: str, values: Any, place: Place) -> schema.Range | list[Any]:
    if isinstance(values, schema.Range):
        step = max(values.multiple_of, 1)
        if values.multiple_of < 1 or values.max // step * step < values.min:
            raise UserError(f"the range of '{name}' is empty", values.at())
        return dataclasses.replace(values, min=-(-values.min // step) * step, max=values.max // step * step)
    if not _listed(values):
        raise UserError(f"'{name}' has no values", place)
    return list(dict.fromkeys(map(_canonical, _listed(values))))


def _point(given: Point, sweep: dict[str, schema.Range | list[Any]], place: Place) -> Point:
    for name in given:
        if name not in sweep:
            raise UserError(f"'{name}' is not a sweep variable{suggest(name, sweep)}", place)
    first = {name: values.min if isinstance(values, schema.Range) else values[0] for name, values in sweep.items()}
    return first | {name: _canonical(value) for name, value in given.items()}


def _tensor(name: str, given: schema.TensorKeys, **more: Any) -> TensorSpec:
    layout = given.layout
    if not isinstance(layout, schema.Layout):
        layout = schema.Layout(kind=layout, lines={"": given.at("layout")})
    return TensorSpec(name, given.at(), given.dtype, layout, _listed(given.where), **more)


def _input(name: str, given: schema.InputKeys) -> TensorSpec:
    tensor, values = _tensor(name, given, shape=given.shape), given.values
    if not isinstance(values, schema.Values):
        tensor.patterns = [] if values is None else _listed(values)
    elif values.file is None:
        tensor.domain = values
    elif values.min or values.max or values.unique:
        raise UserError("a 'file' is used as it is, so it takes no 'min', 'max' or 'unique'", values.at("file"))
    else:
        tensor.file = values.file
        stored = open_array(values.file, values.at("file"))
        tensor.shape = tensor.shape or Constant(stored.shape, values.at("file"))
    if tensor.shape is None:
        raise UserError(f"input '{name}' needs a shape", given.at())
    if given.rank:
        tensor.shape = Expression(f"with_rank({tensor.shape.text}, {given.rank.text})", given.at("rank"))
    return tensor


def _bare_kernel(given: schema.SharedKeys, file: schema.CaseKeys, name: str, backend: str) -> Kernel:
    declared = [p for p in (file.precision, given.precision) if p is not None]
    merged = {key: value for p in declared for key, value in vars(p).items() if value is not None}
    precision = schema.Precision(**merged)
    if (approximation := precision.approximation) and min(approximation.absolute, approximation.relative) < 0:
        raise UserError("the size of an approximation cannot be negative", approximation.at())
    expect_on = _listed(given.expect_on)
    if expect_on and given.expect != "fail":
        raise UserError("expect_on limits `expect: fail`, which this kernel lacks", given.at("expect_on"))
    return Kernel(name, backend, given.at(), _listed(given.where), precision, given.expect, expect_on, given.note)


def _runtime(given: str | schema.RuntimeKeys, file: schema.CaseKeys) -> Kernel:
    if isinstance(given, str):
        given = schema.RuntimeKeys(name=given, lines={"": file.at("runtimes")})
    runtime = (given.runtime or given.name or "").lower()
    if runtime not in RUNTIMES:
        raise UserError(f"unknown runtime '{runtime}'{suggest(runtime, RUNTIMES)}", given.at())
    kernel = _bare_kernel(given, file, given.name if given.name and given.runtime else runtime, runtime)
    options = {"session": given.session_options, "provider": given.provider_options}
    kernel.options = {kind: dict(own) for kind, own in options.items() if own}
    return kernel


def _op_runtime(given: str | schema.OpRuntimeKeys, file: schema.FileKeys, op: GraphFile | None) -> Kernel:
    """Reads a runtime of an op's case. It runs the case's graph, `op`, unless it has a graph or nodes of its own."""
    kernel = _runtime(given, file)
    kernel.graph = op
    if isinstance(given, str):
        return kernel
    if given.graph and given.nodes:
        raise UserError("a runtime takes either 'graph' or 'nodes'", given.at("nodes"))
    if given.graph or given.nodes:
        kernel.graph = read_graph(given.graph, given.at("graph")) if given.graph else None
    kernel.nodes, kernel.opset, kernel.constants = _listed(given.nodes), given.opset, tuple(_listed(given.constants))
    return kernel


def _kernel(given: schema.KernelKeys, file: schema.FileKeys) -> Kernel:
    passes = [_pass(own, given) for own in given.passes or [schema.PassKeys(lines=given.lines)]]
    backends = {BACKEND_BY_SUFFIX[step.source.suffix.lower()] for step in passes}
    if len(backends) > 1:
        raise UserError("the passes of a kernel must be in one language", given.at("passes"))
    kernel = _bare_kernel(given, file, given.name or passes[0].source.stem, backends.pop())
    kernel.passes, kernel.scratch, kernel.zeroed = passes, given.scratch, _listed(given.zeroed)
    return kernel


def _pass(own: schema.PassKeys, kernel: schema.KernelKeys) -> Pass:
    source, entry = own.source or kernel.source, own.entry or kernel.entry
    if source is None:
        raise UserError("a kernel needs the key 'source'", own.at())
    place = (own if own.source else kernel).at("source")
    name, _, function = source.name.rpartition(":")
    if name.lower().endswith(FUNCTION_SUFFIX):
        source, entry = source.with_name(name), schema.Text(Constant(function, place))
    if source.suffix.lower() not in BACKEND_BY_SUFFIX:
        raise UserError(f"cannot tell the language of {source}; it must end in {', '.join(BACKEND_BY_SUFFIX)}", place)
    sized = own if own.groups or own.threads else kernel
    if source.suffix.lower() != FUNCTION_SUFFIX and (sized.groups is None) == (sized.threads is None):
        raise UserError("a kernel needs either 'groups' or 'threads'", own.at())
    return Pass(
        place=own.at(),
        source=source,
        entry=entry,
        defines={**kernel.defines, **own.defines},
        include=_listed(own.include) + _listed(kernel.include),
        options=[word for text in _listed(kernel.options) + _listed(own.options) for word in text.split()],
        overrides=kernel.overrides | own.overrides,
        args=kernel.args | own.args,
        own_args=list(own.args if len(kernel.passes) > 1 else kernel.args | own.args),
        groups=sized.groups,
        group_size=own.group_size or kernel.group_size,
        threads=sized.threads,
        shared_bytes=own.shared_bytes or kernel.shared_bytes,
        where=_listed(own.where),
    )
