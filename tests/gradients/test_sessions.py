"""What `gradients` takes, what it refuses, and how it shares a session's state."""

from unittest import mock

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.api.internals import runner_of
from graphwidget.build import NodeBuilder
from graphwidget.build.tracing import Tracer
from graphwidget.engines import gradients as running
from graphwidget.rewrite.gradients import add_gradients
from graphwidget.schema import protos
from tests.data import FAMILY, needs_data

pytestmark = pytest.mark.filterwarnings("ignore::graphwidget.UninitializedWarning")
X = np.float32([[1, -2, 3], [0.5, 4, -1]])


def drawn(write):
    """A graph of the placeholder `x`, the variable `w` of twos, and whatever is written from them."""
    g = Tracer(protos.GraphDef())
    x = g.op("Placeholder", dtype="float32", shape=(None, 3), name="x")
    w = g.op("VarHandleOp", dtype="float32", shape=(3,), shared_name="w", name="w")
    g.ops("AssignVariableOp", w, np.float32([2, 2, 2]), name="w/Assign")
    write(g, x, w)
    return g.target


def load(write):
    return gw.load(drawn(write).SerializeToString())


def read(g, w, **options):
    return g.op("ReadVariableOp", w, dtype="float32", **options)


def network(g, x, w):
    hidden = g.op("Mul", x, read(g, w), name="hidden")
    g.op("Square", hidden, name="y")
    g.ops("AssignAddVariableOp", w, np.float32([1, 1, 1]), name="step")


def test_gradients_come_in_the_arrangement_of_to():
    graph = load(network)
    found = graph.gradients("y", {"x": graph.tensor("x"), "rest": [graph.variables["w"], "hidden:0", "y:0"]}, {"x": X})
    np.testing.assert_array_equal(found["x"], 8 * X)
    for ours, right in zip(found["rest"], [4 * (X * X).sum(0), 4 * X, np.ones_like(X)], strict=True):
        np.testing.assert_array_equal(ours, right)


def test_a_fed_tensor_has_a_gradient_and_passes_none_on():
    graph = load(network)
    np.testing.assert_array_equal(graph.gradients("y", "hidden", {"hidden": X[0]}), 2 * X[0])
    np.testing.assert_array_equal(graph.gradients("y", "w", {"x": X, "w": [1, 1, 1]}), 2 * (X * X).sum(0))
    with pytest.raises(gw.GraphError, match=r'"y" does not depend on "x".*fed'):
        graph.gradients("y", ["x"], {"hidden": X, "x": X})


def test_a_sessions_gradients_follow_its_variables():
    session = load(network).session()
    for action, w in [(lambda: None, 2), (lambda: session.run("step"), 3), (session.reset, 2)]:
        action()
        np.testing.assert_array_equal(session.gradients("y", "x", {"x": X}), 2 * w * w * X)
    session.close()
    with pytest.raises(gw.GraphError, match="closed"):
        session.gradients("y", "x", {"x": X})


@pytest.mark.parametrize("turns", [None, 3], ids=["straight", "in a loop"])
def test_the_forward_nodes_run_once_and_the_backward_ones_see_the_same_draw(turns):
    def write(g, x, w):
        def dropped(_, value):
            g.ops("AssignAddVariableOp", w, np.float32([1, 1, 1]), name="count")
            return [value * g.op("RandomUniform", [2, 3], dtype="float32", after=["count"])]

        g.op("Identity", (g.repeat(turns, {"value": x}, dropped) if turns else dropped(0, x))[0], name="y")

    graph = load(write)
    plain, session = graph.session(seed=1), graph.session(seed=1)
    for _ in range(2):
        np.testing.assert_allclose(session.gradients("y", "x", {"x": X}) * X, plain.run("y:0", {"x": X}), rtol=1e-6)
    np.testing.assert_array_equal(session.variables["w"], 2 + 2 * (turns or 1))


def test_the_graph_is_built_once_and_once_more_for_all_other_batch_sizes():
    graph = load(network)
    with mock.patch.object(running, "differentiate", wraps=running.differentiate) as built:
        counts = []
        for rows in (2, 2, 1, 5, 2):
            batch = np.ones((rows, 3), "float32")
            np.testing.assert_array_equal(graph.gradients("y", "w", {"x": batch}), 4 * rows)
            counts.append(built.call_count)
    assert counts == [1, 1, 2, 2, 2]


def test_weights_pick_a_part_of_the_result():
    runner = runner_of(load(network).session())
    (found,) = running.run_gradients(runner, "y", ["x"], {"x": X}, np.float32([0, 1, 0]))
    np.testing.assert_array_equal(found, 8 * X * [0, 1, 0])


def with_call(g, x, w):
    inner = NodeBuilder(g.library.function.add(signature={"name": "f"}))
    hidden = inner.add("Mul", [inner.argument("a", "float32"), 3], name="hidden")[0]
    inner.result("out", inner.add("Square", [hidden], name="square")[0])
    g.op("Neg", g.op("PartitionedCall", [x], Tout=["float32"], f="f", name="call"), name="y")
    g.op("PartitionedCall", [x], Tout=["float32"], f="f", name="other")


@pytest.mark.parametrize(
    ("of", "to", "fed", "factor"),
    [
        ("y", "x", "x", -18),
        ("y", "call:f/hidden:0", "x", -6),
        ("y", "call:f/hidden:0", "call:f/hidden:0", -2),
        ("call:f/square:0", "x", "x", 18),
    ],
)
def test_paths_lead_into_calls(of, to, fed, factor):
    np.testing.assert_array_equal(load(with_call).gradients(of, to, {fed: X}), factor * X)


def test_a_path_through_another_call_of_the_function_gets_the_right_one_suggested():
    with pytest.raises(gw.GraphError, match='Did you mean "call:f/hidden:0"'):
        load(with_call).gradients("y", "other:f/hidden:0", {"x": X})


def test_only_the_wanted_gradients_are_written_under_their_nodes_names():
    graph_def = drawn(network)
    before = len(graph_def.node)
    add_gradients(Tracer(graph_def), "y", ["x"])
    scopes = [node.name.rpartition("/")[0] for node in graph_def.node[before:] if node.op != "Const"]
    assert scopes == ["gradients", "gradients/y_grad", "gradients/y_grad", "gradients/hidden_grad"]


def test_all_ops_without_a_rule_are_named_at_once_and_nothing_is_changed():
    def write(g, x, w):
        (looped,) = g.repeat(2, {"value": g.op("Dawsn", x, name="first")}, lambda _, value: [g.op("Spence", value)])
        g.op("Zeta", g.op("Tanh", looped), g.op("FresnelSin", read(g, w)), name="y")

    graph_def = drawn(write)
    before = graph_def.SerializeToString(deterministic=True)
    with pytest.raises(gw.GraphError, match=r'3 ops .*Dawsn \(at "first"\); Spence \(at "while:body/Spence"\); Zeta'):
        add_gradients(Tracer(graph_def), "y", ["x"])
    assert graph_def.SerializeToString(deterministic=True) == before


def test_a_custom_op_is_refused_only_on_the_way():
    def write(g, x, w):
        g.builder.copy("mine", "Mine", ["x"], {})
        g.builder.copy("y", "Mul", ["mine", read(g, w).name], {"T": protos.AttrValue(type=1)})

    session = load(write).session(ops={"Mine": np.negative})
    np.testing.assert_array_equal(session.gradients("y", "w", {"x": X}), -X.sum(0))
    with pytest.raises(gw.GraphError, match=r'no gradient rule: Mine \(at "mine"'):
        session.gradients("y", "x", {"x": X})


def test_the_rule_of_an_op_does_not_hold_for_a_function_that_replaces_it():
    with pytest.raises(gw.GraphError, match="Square as replaced by your function"):
        load(network).session(ops={"Square": np.exp}).gradients("y", "x", {"x": X})


def awkward(g, x, w):
    network(g, x, w)
    g.op("Neg", g.op("StopGradient", x, name="stop"), name="stopped")
    g.op("Cast", g.op("ArgMax", x, 1, name="best"), DstT="float32", name="chosen")
    g.op("PreventGradient", x, name="prevented")
    g.repeat(2, {"value": x}, lambda _, value: [g.op("Neg", value)])


@pytest.mark.parametrize(
    ("of", "to", "message"),
    [
        ("stopped", "x", r'none passes "stop" \(StopGradient\)'),
        ("chosen", "x", r'none passes "best" \(ArgMax\)'),
        ("hidden", ["x", "y", "stop"], 'does not depend on "y", "stop", so'),
        ("best", "x", '"best" is int64, so it has no gradient'),
        ("chosen", "best:0", '"best:0" is int64'),
        ("prevented", "x", "no gradient rule: PreventGradient"),
        ("y", "while:body/Neg:0", "any number of times"),
        ("y", "hiden:0", 'Did you mean "hidden:0"'),
        (["y"], "x", "takes one tensor"),
    ],
)
def test_what_has_no_gradient_is_an_error_that_says_why(of, to, message):
    with pytest.raises(gw.GraphError, match=message):
        load(awkward).gradients(of, to, {"x": X})


def test_a_missing_feed_is_named_as_for_a_run():
    with pytest.raises(gw.GraphError, match='Running "y:0" needs 1 more feed: x:0'):
        load(network).gradients("y", "w")


@needs_data
def test_a_tflite_model_is_refused():
    graph = gw.load(next(FAMILY.glob("resnet-int8/*.tflite")))
    with pytest.raises(gw.GraphError, match="cannot be differentiated"):
        graph.gradients(graph.outputs()[0], graph.inputs()[0], {})
