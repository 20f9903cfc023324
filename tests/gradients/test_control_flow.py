"""Gradients through calls, conditions, loops and containers, in the forms of both TensorFlow 1 and 2."""

from copy import deepcopy

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.build.tracing import Tracer
from graphwidget.rewrite.gradients import add_gradients
from tests.gradients import programs
from tests.gradients.programs import PROGRAMS, W, X, build, differentiated
from tests.ops.oracle import NO_OPTIMIZER, as_tensorflow_graph

pytestmark = pytest.mark.filterwarnings("ignore::graphwidget.UninitializedWarning")


def by_tape(program):
    """Run eagerly, control flow is Python's own, so this shares nothing with either form."""
    x, w = tf.constant(X), tf.Variable(W)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.sin(program(x, w))
    return [tf.convert_to_tensor(each).numpy() for each in tape.gradient(y, [x, w])]


@pytest.mark.parametrize(("program", "version"), PROGRAMS, ids=lambda each: getattr(each, "__name__", each))
def test_gradients_match_tensorflows_here_and_when_tensorflow_runs_them(program, version):
    graph = gw.load(build(program, version))
    found = graph.gradients("y:0", ["x:0", "w"], {"x:0": X})
    graph_def, names, _ = differentiated(program, version)
    imported = as_tensorflow_graph(tf.compat.v1.GraphDef.FromString(graph_def.SerializeToString()))
    with tf.compat.v1.Session(graph=imported, config=NO_OPTIMIZER) as session:
        session.run("w/Assign")
        remote = session.run(names, {"x:0": X})
    for ours, run_there, theirs in zip(found, remote, by_tape(program), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5)
        np.testing.assert_allclose(run_there, theirs, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("version", [1, 2])
def test_a_graph_takes_a_second_backward_pass_and_stays_sound(version):
    first, names, _ = differentiated(programs.recurrent, version)
    graph_def = deepcopy(first)
    (again,) = add_gradients(Tracer(graph_def), "y", ["x"])
    graph = gw.load(graph_def.SerializeToString())
    assert again.name.startswith("gradients_1/")
    assert not graph.problems(weights=False)
    np.testing.assert_array_equal(*graph.run([names[0], again.tensor_name], {"x:0": X}))


def test_the_gradient_through_the_oldest_tensor_arrays_is_the_slope():
    graph = gw.load(programs.old_arrays().SerializeToString())
    steps = np.eye(X.size, dtype="float32").reshape(-1, *X.shape) / 100
    ends = [[graph.run("y:0", {"x:0": X + sign * step}).sum() for step in steps] for sign in (1, -1)]
    np.testing.assert_allclose(graph.gradients("y:0", "x:0", {"x:0": X}).ravel(), np.subtract(*ends) * 50, atol=2e-3)
