"""Whole models, against the gradients that TensorFlow wrote or computes for them."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from tests.data import FAMILY, REFERENCE, needs_data

pytestmark = needs_data


def assert_close(ours, theirs):
    for our, their in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(our, their, rtol=1e-3, atol=1e-4 * np.abs(their).max())


@pytest.mark.parametrize("name", ["lstm", "convnet"])
def test_gradients_equal_those_of_the_files_own_backward_pass_and_survive_freezing(name):
    case, values = json.loads((REFERENCE / name / "case.json").read_text()), np.load(REFERENCE / name / "values.npz")
    graph = gw.load(REFERENCE / name / case["entry"])
    feeds = {tensor: values[key] for tensor, key in case["runs"][-2]["feed"].items()}
    (loss,) = graph.collections["losses"]
    steps = [node for node in graph.nodes.values() if node.op.startswith("Apply")]
    variables = [step.inputs[0] for step in steps]
    slot = [arg.name for arg in steps[0].op_def.input_arg].index("grad")
    theirs = graph.session(seed=0).run([step.inputs[slot] for step in steps], feeds)
    assert len(theirs) > 3
    assert_close(graph.session(seed=0).gradients(loss, variables, feeds), theirs)
    if name == "lstm":
        assert_close(graph.subgraph(loss, freeze=True).gradients(loss, variables, feeds), theirs)
        with pytest.raises(gw.GraphError, match=r"no gradient rule: .*StackPopV2"):
            graph.gradients(next(step.inputs[slot] for step in steps if "cell" in step.name), variables, feeds)


def test_a_keras_file_gives_keras_gradients():
    path = FAMILY / "aqi-gru/gru_model.keras"
    graph, model = gw.load(path), keras.saving.load_model(path, compile=False)
    x = tf.constant(np.load(FAMILY / "answers/aqi-gru/values.npz")["in0"])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = model(x)
    to = [graph.inputs()[0], *(each for each in graph.variables.values() if each.trainable)]
    ours = graph.gradients(graph.outputs()[0], to, {graph.inputs()[0].name: x.numpy()})
    assert_close(ours, tape.gradient(y, [x, *model.trainable_weights]))
