"""Other values, other names, and a freed batch size."""

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from tests.data import ROOT
from tests.editing.oracle import assert_close, imported, run_file
from tests.runtime.engines import new_graph, v1

X = np.arange(30, dtype="float32").reshape(5, 6)


def opened(compute, batch=None):
    with new_graph(), v1.Session() as session:
        tf.identity(compute(v1.placeholder(tf.float32, (batch, 6), "x")), "y")
        session.run(v1.global_variables_initializer())
        return gw.load(session)


@pytest.fixture(scope="module")
def graph():
    return opened(lambda x: x * tf.Variable(np.ones(6, "float32"), name="w") + tf.constant(1.0, name="b"))


def test_values_change_in_the_new_graph_only(graph):
    given = np.arange(6.0)
    edited = graph.with_values({"w": given, "b:0": 5})
    given[:] = 0
    for each in (edited, edited.for_inference(), edited.with_names({"w": "v"}).subgraph("y")):
        assert_close(each.run("y:0", {"x": X}), X * np.arange(6) + 5)
    assert_close(graph.run("y:0", {"x": X}), X + 1)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"w": [1, 2]}, r"has the shape \[6\]"),
        ({"b": "text"}, 'Cannot set "b"'),
        ({"y": 1}, "only variables"),
        ([], "dict"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(graph, values, message):
    with pytest.raises(gw.GraphError, match=message):
        graph.with_values(values)


def test_a_partitioned_variable_is_set_whole_or_by_part():
    graph = gw.load(ROOT / "examples/models/partitioned/model.ckpt.meta")
    part = next(each for each in graph.variables.values() if each.slice_info and not each.slot_of)
    name, shape = part.slice_info.full_name, tuple(part.slice_info.full_shape)
    assert (graph.with_values({name: np.full(shape, 7)}).checkpoint[name] == 7).all()
    assert (graph.with_values({part.name: np.full(part.shape, 7)}).checkpoint[name] == 7).sum() == np.prod(part.shape)


def test_names_change_everywhere(graph, tmp_path):
    renamed = graph.with_names({"x": "y", "y:0": "x:0", "w": "scale"})
    assert_close(renamed.run("x:0", {"y": X}), X + 1)
    assert [each.name for each in imported(renamed.save(tmp_path / "m.meta")).get_collection("variables")] == [
        "scale:0"
    ]
    assert_close(graph.for_inference().with_names({"x": "image"}).call({"x": X})["y"], X + 1)


@pytest.mark.parametrize(("name", "message"), [("y", "Both"), ("a b", "not allow"), (3, "string"), ("a:1", "its node")])
def test_a_name_that_cannot_be_is_refused(graph, name, message):
    with pytest.raises(gw.GraphError, match=message):
        graph.with_names({"x": name})


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("wrap", [lambda f: f, tf.function(autograph=False)], ids=["plain", "call"])
def test_a_fixed_batch_is_freed(batch, wrap, tmp_path):
    def compute(x):
        return tf.reshape(tf.nn.softmax(tf.reshape(x, (batch * 2, 3))), (batch, -1))

    freed = opened(wrap(compute), batch).with_shapes({"x:0": (None, 6)}, free_batch=True)
    expected = tf.nn.softmax(X.reshape(10, 3)).numpy().reshape(5, 6)
    assert freed.tensor("y").shape == (None, 6)
    assert_close(freed.run("y:0", {"x": X}), expected)
    assert_close(run_file(freed.save(tmp_path / "g.pb"), "y:0", {"x:0": X}), expected)


def test_a_batch_stays_fixed_unless_it_is_asked_to_be_freed():
    assert opened(tf.negative, 2).with_shapes({"x": (None, 6)}).tensor("y").shape == (2, 6)


def last_state(x, start):
    steps = tf.TensorArray(tf.float32, 2).unstack(tf.stack([x, x]))
    return tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, h + steps.read(i)), [0, start])[1]


@pytest.mark.parametrize(
    "compute",
    [
        lambda x: tf.concat([x, tf.constant(np.ones((2, 1), "float32"), name="held")], 1),
        lambda x: x + tf.constant(np.ones((2, 6), "float32"), name="held"),
        lambda x: last_state(x, tf.constant(np.ones((2, 6), "float32"), name="held")),
        lambda x: tf.slice(x, [0, 0], tf.constant([2, 3], name="held")),
    ],
)
def test_the_constants_that_hold_the_batch_are_named(compute):
    with pytest.raises(gw.GraphError, match=r'also fixed in .*"held"'):
        opened(compute, 2).with_shapes({"x": (None, 6)}, free_batch=True)
