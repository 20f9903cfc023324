"""Real Keras files, against the values that their own runtimes gave."""

import json

import numpy as np
import pytest

import graphwidget
from tests.data import FAMILY, each_family_model


@each_family_model("keras")
def test_real_models_give_their_runtimes_values(entry):
    graph = graphwidget.load(entry["path"])
    case = json.loads((FAMILY / "answers" / entry["name"] / "case.json").read_text())
    if case["oracle"] is None:
        assert all("holds Python code" in problem.message for problem in graph.problems())
        feeds = [np.zeros([size or 1 for size in each.shape], each.dtype) for each in graph.inputs()]
        with pytest.raises(graphwidget.GraphError, match="Lambda"):
            graph.call(feeds)
        return
    assert not graph.warnings
    assert not graph.problems()
    values = np.load(FAMILY / "answers" / entry["name"] / "values.npz")
    inputs = [values[f"in{at}"] for at in range(len(case["inputs"]))]
    results = graph.call(inputs if len(inputs) > 1 else inputs[0])
    assert len(results) == len(case["outputs"])
    for at, result in enumerate(results.values()):
        np.testing.assert_allclose(result, values[f"out{at}"], rtol=1e-3, atol=1e-5)
    scopes = {node.name.partition("/")[0] for node in graph.nodes.values()}
    assert len(scopes) >= len(case["layers"])
    assert graph.layers().parameters == case["parameters"]
