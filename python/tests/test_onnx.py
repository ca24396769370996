"""The onnx package's own cases for its reduction operators."""

import importlib
import pkgutil

import numpy as np
import onnx
import pytest
import truesum
from conftest import IS_SLOW, assert_same, require
from onnx.backend.test.case import node as onnx_cases

OPERATORS = {
    "ArgMax": "argmax",
    "ArgMin": "argmin",
    "GlobalAveragePool": "mean",
    "GlobalMaxPool": "max",
    "ReduceL1": "norm1",
    "ReduceL2": "norm2",
    "ReduceLogSum": "log_sum",
    "ReduceLogSumExp": "logsumexp",
    "ReduceMax": "max",
    "ReduceMean": "mean",
    "ReduceMin": "min",
    "ReduceProd": "prod",
    "ReduceSum": "sum",
    "ReduceSumSquare": "sum_squares",
}

# Importing a module generates its cases.
for module in pkgutil.iter_modules(onnx_cases.__path__):
    if module.name.startswith(("reduce", "argm", "globalaveragepool", "globalmaxpool")):
        importlib.import_module(f"{onnx_cases.__name__}.{module.name}")
CASES = [
    case
    for case in onnx_cases._NodeTestCases
    if "_expanded" not in case.name and case.model.graph.node[0].op_type in OPERATORS
]


def run(node, inputs, device):
    name, x = OPERATORS[node.op_type], inputs[0]
    given = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    function, options = getattr(truesum, name), {"keepdims": bool(given.get("keepdims", 1)), "device": device}
    if node.op_type.startswith("Global"):
        return truesum.coarsen(name, x, x.shape[:2] + (1,) * (x.ndim - 2), device=device)
    if node.op_type.startswith("Arg"):
        axis = given.get("axis", 0)
        if given.get("select_last_index"):
            return x.shape[axis] - 1 - function(np.flip(x, axis), axis, **options)
        return function(x, axis, **options)
    axes = tuple(inputs[1] if len(inputs) > 1 else given.get("axes", ()))
    if name in ("min", "max"):
        options["initial"] = name == "min" if x.dtype == bool else np.inf if name == "min" else -np.inf
    return function(x, axes if axes or given.get("noop_with_empty_axes") else None, **options)


def test_the_cases_were_found():
    assert len(CASES) >= 120
    assert {case.model.graph.node[0].op_type for case in CASES} == set(OPERATORS)


# Nearly every case costs a GPU a compile, so outside the slow suite they take one of each operator.
FOR_GPUS = (
    CASES if IS_SLOW else list({case.model.graph.node[0].op_type: case for case in CASES[::-1]}.values())
)
RUNS = [(case, "cpu") for case in CASES] + [
    (case, gpu) for gpu in ("cuda", "opencl", "webgpu") for case in FOR_GPUS
]


@pytest.mark.parametrize(("case", "device"), RUNS, ids=lambda value: getattr(value, "name", value))
def test_case(case, device):
    require(device)
    (node,) = case.model.graph.node
    for inputs, (expected,) in case.data_sets:
        if device == "webgpu" and "LogSum" in node.op_type:
            with pytest.raises(NotImplementedError, match="use cpu"):
                run(node, inputs, device)
            continue
        result = run(node, inputs, device)
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        # ONNX's expected values are NumPy's inexact ones, so they come with a tolerance. Ours do not.
        np.testing.assert_allclose(result, expected, rtol=case.rtol, atol=case.atol)
        assert_same(result, run(node, inputs, "cpu"))
