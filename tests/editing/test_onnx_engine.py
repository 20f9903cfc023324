"""The onnxruntime engine does what the built-in one does, or refuses by name."""

import json

import numpy as np
import pytest
import tensorflow as tf
from click.testing import CliRunner

import graphwidget as gw
from graphwidget.cli.commands import main
from tests.editing.oracle import assert_close

v1 = tf.compat.v1
X = np.random.default_rng(0).normal(size=(40, 3)).astype("float32")
ONES = np.ones((40, 3), "float32")


def built(make):
    with tf.Graph().as_default() as graph:
        tf.identity(make(v1.placeholder(tf.float32, (None, 3), name="x")), name="y")
        return gw.load(v1.train.export_meta_graph(graph=graph))


def fast(graph, **options):
    return graph.session(engine="onnxruntime", **options)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    module = tf.Module()
    module.w = tf.Variable(X[:3], name="w")
    module.f = tf.function(
        lambda x: {"y": tf.tanh(tf.matmul(x, module.w, name="product"))}, [tf.TensorSpec([None, 3])], autograph=False
    )
    folder = tmp_path_factory.mktemp("saved")
    tf.saved_model.save(module, folder, module.f)
    return folder


def test_any_tensor_is_fetched_and_fed(saved):
    graph = gw.load(saved)
    session, (product,) = fast(graph, providers=["CPUExecutionProvider"]), graph.find(op="MatMul", functions=True)
    x, y, inner = graph.inputs()[0].name, graph.outputs()[0].name, f"{product.path}:0"
    assert_close(session.call(X)["y"], np.tanh(X @ X[:3]))
    for fetches, feeds in [
        ([inner, y, inner, x, "w:0"], {x: X}),
        ([y], {inner: X}),
        ([y], {inner: X[None, :, :2]}),
        ([y], {x: X, "w:0": ONES[:3]}),
        ([y], {x: X, "w:0": -ONES[:3]}),
    ]:
        for ours, theirs in zip(session.run(fetches, feeds), graph.run(fetches, feeds), strict=True):
            assert_close(ours, theirs)


def test_the_command_line_offers_it(saved):
    result = CliRunner().invoke(main, ["run", str(saved), "--engine", "onnxruntime", "--feed", "x=[[1,0,0]]", "--json"])
    assert_close(np.ravel([each["value"] for each in json.loads(result.stdout).values()]), np.tanh(X[0]))


def test_flags_are_honoured_whether_fed_or_left_at_their_defaults():
    def make(x):
        keep, flag = (
            v1.placeholder_with_default(0.5, (), "keep_prob"),
            v1.placeholder_with_default(True, (), "training"),
        )
        return tf.cond(flag, lambda: v1.nn.dropout(x, rate=1 - keep), lambda: x)

    session = fast(built(make), seed=0)
    for feeds, values in [
        ({}, {0, 2}),
        ({"training": False}, {1}),
        ({"training": True}, {0, 2}),
        ({"keep_prob": 1}, {1}),
        ({"keep_prob": 0.25}, {0, 4}),
    ]:
        assert set(session.run("y:0", {"x": ONES, **feeds}).flat) == values


def test_random_ops_differ_by_run_node_and_session_unless_seeded():
    graph = built(lambda x: tf.stack([tf.random.uniform([4]), tf.random.uniform([4]), tf.random.uniform([4], seed=1)]))
    session = fast(graph, seed=7)
    first, second = session.run("y:0"), session.run("y:0")
    assert len({*first.flat, *second.flat}) == 24
    session.reset()
    assert (session.run("y:0") == first).all()
    assert (fast(graph).run("y:0") == fast(graph).run("y:0")).all(axis=1).tolist() == [False, False, True]


@pytest.mark.parametrize(
    "draw",
    [
        lambda: tf.random.normal([20000]),
        lambda: tf.random.truncated_normal([20000]),
        lambda: tf.random.uniform([20000], -2, 2, tf.int32),
        lambda: tf.random.categorical([[0, 1, -np.inf, 0.5]], 20000),
    ],
)
def test_random_ops_keep_their_distributions(draw):
    tf.random.set_seed(0)
    ours, theirs = fast(built(lambda x: draw()), seed=0).run("y:0"), draw().numpy()
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    for edge in np.arange(-2.5, 3.5, 0.5):
        assert np.mean(ours < edge) == pytest.approx(np.mean(theirs < edge), abs=0.015)


@pytest.mark.filterwarnings("ignore::graphwidget.UninitializedWarning")
def test_training_is_refused_by_name_but_only_where_it_would_run():
    def make(x):
        w = v1.get_variable("w", initializer=2.0)
        v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(x * w), name="train")
        return tf.cond(v1.placeholder(tf.bool, (), "training"), lambda: x * w.assign_add(1), lambda: x * w)

    session = fast(built(make))
    with pytest.raises(gw.GraphError, match=r"no training.* ResourceApplyGradientDescent"):
        session.run("train", {"x": X})
    with pytest.raises(gw.GraphError, match="AssignAddVariableOp"):
        session.run("y:0", {"x": X, "training": True})
    assert_close(session.run("y:0", {"x": X, "training": False}), 2 * X)


def test_what_onnx_lacks_is_refused_by_name_and_can_be_fed():
    session = fast(built(lambda x: tf.math.digamma(x) + 1))
    with pytest.raises(gw.GraphError, match=r'Digamma \(at "Digamma"\)'):
        session.run("y:0", {"x": X})
    assert_close(session.run("y:0", {"Digamma:0": X}), X + 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "onnxruntime", "providers": ["Abacus"]}, "no provider 'Abacus'. It has .*CPU"),
        ({"engine": "onnxruntime", "providers": "CPUExecutionProvider"}, "must be a list"),
        ({"providers": ["CPUExecutionProvider"]}, 'engine="onnxruntime"'),
    ],
)
def test_providers_are_checked(options, message):
    with pytest.raises(gw.GraphError, match=message):
        built(tf.tanh).session(**options)
