"""The links against `onnx.defs`, and there and back again."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
from onnx import defs
from support.graphs import bound
from support.sweeps import SWEEPS, drawn

from gpudiff.backends.call import Call, Skip
from gpudiff.backends.onnx_model import model
from gpudiff.backends.onnx_ops import forms
from gpudiff.case import load_case
from gpudiff.graph import mapping
from gpudiff.ops import built_in
from gpudiff.oracle import PrecisionModel, Reference
from gpudiff.plan.launch import OpNode
from gpudiff.plan.views import View, dense_strides

STANDARD = [link for link in mapping.links() if not link.domain and defs.has(link.op_type)]


def schemas(op_type):
    return [each for each in defs.get_all_schemas_with_history() if (each.domain, each.name) == ("", op_type)]


@pytest.mark.parametrize("link", STANDARD, ids=lambda link: link.op_type)
def test_a_link_names_only_what_the_op_and_the_node_have(link):
    op, history = built_in()[link.op], schemas(link.op_type)
    attributes = {name for schema in history for name in schema.attributes}
    assert set(link.renamed) <= set(op.parameters)
    assert set(link.renamed.values()) <= attributes
    assert set(link.ignores) <= attributes | set(link.parameters)
    assert set(link.weights) <= set(op.tensors)
    assert set(op.tensors) <= set(link.parameters)
    assert len(link.parameters) <= max(schema.max_input for schema in history)
    assert max(link.slots or [0]) < max(schema.max_output for schema in history)


@pytest.mark.parametrize("op_type", sorted(name for domain, name in mapping._FORMULAS if not domain and defs.has(name)))
def test_a_formula_takes_every_input_that_its_node_may_have(op_type):
    parameters = inspect.signature(mapping._FORMULAS["", op_type].function).parameters.values()
    positional = sum(each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) for each in parameters)
    assert positional >= schemas(op_type)[-1].max_input or any(each.kind is each.VAR_POSITIONAL for each in parameters)


def written(op, inputs, attrs, outputs):
    """The models that the runtimes would get."""

    def view(name, dtype, shape=()):
        return View(name, name, dtype, shape, 0, dense_strides(shape))

    views = {name: view(name, x.dtype, x.data.shape) for name, x in inputs.items()}
    node = OpNode(op.name, views, {f"y{i}": view(f"y{i}", dtype) for i, dtype in enumerate(outputs)}, attrs, {})
    arrays = {name: x.data for name, x in inputs.items()}
    for form in forms(op.name):
        try:
            yield model(node, arrays, form(Call(node, arrays)))
        except Skip:
            continue


def values(reference, output):
    whole = np.zeros(reference.shapes[output])
    for region, blocks in reference.blocks():
        whole[(*region, ...)] = blocks[output].value
    return whole


@pytest.mark.parametrize("name", [name for name in built_in() if forms(name)])
def test_a_written_node_fits_its_schema_and_reads_back_as_the_same_values(name):
    case, rng, tried = load_case(SWEEPS / f"{name}.yaml"), np.random.default_rng(0), 0
    while tried < 4:
        inputs, attrs, outputs = drawn(case, "normal", rng)
        if any(x.dtype.block > 1 for x in inputs.values()):
            continue
        ours = Reference(case.op, inputs, attrs, outputs, PrecisionModel("ieee"))
        for made in written(case.op, inputs, attrs, outputs):
            tried += 1
            for node in (node for node in made.graph.node if not node.domain):
                schema = defs.get_schema(node.op_type, made.opset_import[0].version)
                assert {each.name for each in node.attribute} <= set(schema.attributes)
                assert schema.min_input <= len(node.input) <= schema.max_input
            call = bound(made, {fed.name: inputs[fed.name].data for fed in made.graph.input})
            dtypes = [None] * 4
            for output, place in call.outputs.items():
                dtypes[place] = outputs[int(output[1])]
            theirs = Reference(call.op, call.inputs, call.attrs, dtypes, PrecisionModel("ieee"))
            for output, place in call.outputs.items():
                np.testing.assert_allclose(values(theirs, place), values(ours, int(output[1])), 1e-5, 1e-6)


def test_onnx_is_not_imported_until_a_graph_is_used():
    code = "from gpudiff.backends.onnx_ops import forms; import sys; forms('add'); sys.exit('onnx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
