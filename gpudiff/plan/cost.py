"""What a check costs, as far as its inputs' shapes tell."""

from gpudiff.formats import Shape
from gpudiff.ops.work import Work
from gpudiff.plan.scope import NotYet, Scope


def input_shapes(scope: Scope) -> dict[str, Shape]:
    """Evaluate the inputs' shapes alone, which takes far less time than laying the inputs out."""
    tensors = scope.case.inputs.items()
    try:
        return {name: each.shape.integers(scope) for name, each in tensors if each.shape and scope.wants(each)}
    except NotYet:  # the scope's own error names the line
        return {name: view.shape for name, view in scope.inputs().items()}


def op_work(scope: Scope, shapes: dict[str, Shape]) -> Work | None:
    """Estimate the op's work on inputs of these shapes. None if it has no estimate, or the arguments do not fit."""
    if (estimate := scope.case.op.work) is None:
        return None
    try:
        return estimate(**shapes, **{name: value(scope) for name, value in scope.case.attrs.items()})
    except (ArithmeticError, LookupError, TypeError):  # the op itself says what is wrong, once it runs
        return None
