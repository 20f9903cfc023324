"""Nodes inside functions are found, followed and cut at like any other."""

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.api.internals import model_of
from graphwidget.rewrite.inlining import inline_calls
from tests.data import CORPUS, needs_data
from tests.front_end import FrontEnd
from tests.sharing.test_snapshot import calling_graph

X = np.array([[1.0, -2.0], [0.5, 3.0]], np.float32)


class Network(tf.Module):
    def __init__(self):
        self.first, self.second = tf.Variable([[1.0, 2.0], [3.0, -1.0]]), tf.Variable([[2.0], [1.0]])
        self.calls = tf.Variable(0)

    @tf.function
    def encode(self, x):
        return tf.nn.relu(x @ self.first, name="hidden")

    @tf.function
    def decode(self, hidden):
        score = tf.tanh(hidden @ self.second / 9, name="score")
        return tf.cond(tf.reduce_sum(score) > 0, lambda: tf.exp(score, name="grown"), lambda: score)

    @tf.function
    def serve(self, x):
        return {"y": self.decode(tf.add(self.encode(x), 1.0, name="shifted"))}

    @tf.function
    def count(self, x):
        self.calls.assign_add(1)
        return {"y": tf.negative(x, name="flipped")}


@pytest.fixture(scope="module")
def network():
    return Network()


@pytest.fixture(scope="module")
def graph(network, tmp_path_factory):
    folder, spec = tmp_path_factory.mktemp("network"), tf.TensorSpec([None, 2], name="x")
    signatures = {name: getattr(network, name).get_concrete_function(spec) for name in ("serve", "count")}
    tf.saved_model.save(network, str(folder), signatures)
    return gw.load(folder)


def ends(graph, key):
    signature = graph.signatures[key]
    return signature.inputs["x"].name, signature.outputs["y"].name


def only(graph, name):
    (node,) = [node for node in graph.find(name, functions=True) if node.name == name]
    return node


def test_a_plain_find_says_how_many_more_are_inside_functions(graph):
    assert graph.find(op="MatMul") == []
    assert "2 more inside functions" in repr(graph.find(op="MatMul"))
    assert "2 more inside functions" in graph.find(op="MatMul")._repr_html_()
    assert "functions" not in repr(graph.find(op="VarHandleOp"))
    assert [node.name for node in graph.find(op="Tanh", functions=True)] == ["score"]
    with pytest.raises(gw.GraphError, match="MatMul"):
        graph.find(op="MatMull", functions=True)


def test_a_found_node_is_taken_wherever_a_name_is(graph, network):
    hidden, (x, _) = only(graph, "hidden"), ends(graph, "serve")
    tensor = graph.tensor(hidden.path)
    assert (tensor.node, tensor.name, tensor.path, tensor.shape) == (hidden, "hidden:0", f"{hidden.path}:0", (None, 2))
    np.testing.assert_allclose(graph.run(tensor, {x: X}), network.encode(X))
    assert gw.GraphWidget(graph, selected=hidden).selected == hidden.path
    paths = {node.path for function in graph.functions.values() for node in function.nodes.values()}
    assert hidden.path in paths


def test_relatives_and_paths_lead_through_calls(graph):
    hidden, score, (x, y) = only(graph, "hidden"), only(graph, "score"), ends(graph, "serve")
    before = graph.ancestors(hidden, control=False)
    assert {node.op for node in before} == {"Placeholder", "VarHandleOp", "ReadVariableOp", "MatMul"}
    assert len([node for node in before if node.op == "VarHandleOp"]) == 1
    assert graph.tensor(y).node in graph.descendants(hidden)
    way = [node.name for node in graph.path(hidden, score)]
    assert (way[0], way[-1], "shifted" in way) == ("hidden", "score", True)
    assert graph.path(score, hidden) == []
    assert graph.path(x, only(graph, "cond/grown"))[0].op == "Placeholder"


@pytest.mark.parametrize("freeze", [False, True])
def test_a_graph_is_cut_between_tensors_of_two_functions(graph, network, freeze, tmp_path):
    hidden, score = only(graph, "hidden").outputs[0], only(graph, "score").outputs[0]
    part = graph.subgraph(score, hidden, freeze=freeze)
    assert [each.name for each in part.inputs()] == [part.tensor(hidden).name]
    expected = np.tanh((X + 1) @ network.second.numpy() / 9)
    np.testing.assert_allclose(part.run(score.path, {hidden.path: X}), expected, rtol=1e-5)
    if freeze:
        saved = part.save(tmp_path / "part.pb")
        np.testing.assert_allclose(gw.load(saved).run(score.path, {hidden.path: X}), expected, rtol=1e-5)
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(saved.read_bytes()), name="")
            theirs = session.run(part.tensor(score).name, {part.tensor(hidden).name: X})
        np.testing.assert_allclose(theirs, expected, rtol=1e-5)


def test_a_branch_cannot_be_cut_at(graph):
    with pytest.raises(gw.GraphError, match="inside a loop or a branch"):
        graph.subgraph(only(graph, "cond/grown"))


def test_a_tensor_inside_a_call_can_be_fed_in_place_of_the_input(graph, network):
    front, (_, y), hidden = FrontEnd(gw.GraphWidget(graph)), ends(graph, "serve"), only(graph, "hidden").outputs[0].path
    choices = front.ask("feed_choices", node=y, fed=[], repeats=False, plot=None)["tensors"]
    assert choices.index(only(graph, "score").outputs[0].path) < choices.index(hidden)
    assert not [choice for choice in choices if "grown" in choice]
    assert [field["name"] for field in front.plan(y, fed=[hidden])["fields"]] == [hidden]
    np.testing.assert_allclose(graph.run(y, {hidden: X}), network.decode(X + 1), rtol=1e-5)


def test_a_function_that_changes_state_still_does_when_it_is_written_out(graph):
    (x, y), flipped = ends(graph, "count"), only(graph, "flipped").outputs[0]
    for session in (graph.session(), graph.subgraph([y, flipped]).session()):
        np.testing.assert_array_equal(session.run([y, flipped], {x: X}), [-X, -X])
        assert [value for value in session.variables.values() if value.ndim == 0] == [1]


def test_a_function_that_calls_itself_is_refused():
    with pytest.raises(gw.GraphError, match="calls itself"):
        inline_calls(model_of(calling_graph(2, 1, recursive=True)))


@needs_data
@pytest.mark.parametrize("name", ["keras-lstm", "half-plus-two-tf2", "basic-pitch", "guesslang"])
def test_a_real_model_gives_the_same_with_its_calls_written_out(name):
    graph = gw.load(CORPUS / name)
    flat, output = gw.Graph(inline_calls(model_of(graph))), graph.outputs()[0]
    assert not flat.find(op=["PartitionedCall", "StatefulPartitionedCall"])
    front = FrontEnd(gw.GraphWidget(graph))
    front.run(output.name)
    np.testing.assert_allclose(flat.run(output.name, front.widget.feeds), front.widget.results[output.name], rtol=1e-4)
