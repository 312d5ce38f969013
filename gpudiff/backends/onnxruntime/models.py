"""Runs a whole model on ONNX Runtime."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper

from gpudiff.backends.launching import Fault, Skip
from gpudiff.backends.model_run import ModelOutcome, ModelRun, Written, store
from gpudiff.backends.onnxruntime.launcher import CPU, Launcher, explained, raw_bytes


def run_model(launcher: Launcher, run: ModelRun) -> ModelOutcome:
    launcher.require_valid(run.options)
    options, optimised = launcher.options(run.options.get("session", {})), None
    if run.mode == "inspect":
        options.optimized_model_filepath = str(optimised := run.outputs.with_name("optimised.onnx"))
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "optimised.bin")
    elif run.mode == "saved":
        options.graph_optimization_level = launcher.ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_profiling = launcher.provider != CPU  # which says who ran each node
        options.profile_file_prefix = str(run.outputs.with_name("profile"))
    try:
        session = launcher.open(str(run.model), options, run.options.get("provider", {}))
        names = [x.name for x in session.get_outputs() if x.type.startswith("tensor(") and "string" not in x.type]
        feed = {x.name: _value(launcher, run.inputs[x.name]) for x in session.get_inputs()}
        values = session.run_with_ort_values(names, feed)
    except Skip:
        raise
    except Exception as error:  # its errors have no common base
        problem = explained(str(error), "the model")
        if isinstance(problem, Skip) or (isinstance(problem, Fault) and problem.reason == "compile"):
            raise problem from None
        return ModelOutcome({}, error=str(error))
    on_cpu = frozenset(_left_to_cpu(session.end_profiling())) if options.enable_profiling else frozenset()
    written = (
        Written(name, value.element_type(), value.element_type(), tuple(value.shape()), raw_bytes(value))
        for name, value in zip(names, values, strict=False)  # asked for none, it gives all
    )
    return ModelOutcome(store(run.outputs, written), optimised=optimised, on_cpu=on_cpu)


def _value(launcher: Launcher, array: Any) -> Any:
    return launcher.value(np.require(array, requirements="C"), helper.np_dtype_to_tensor_dtype(array.dtype))


def _left_to_cpu(profile: str) -> Iterator[str]:
    for event in json.loads(Path(profile).read_bytes()):
        if event.get("args", {}).get("provider") == CPU:
            yield event["name"].removesuffix("_kernel_time")
