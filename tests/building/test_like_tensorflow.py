"""The same programs, written once for a Builder and once for TensorFlow 1, give the same nodes and values."""

import operator
import random
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tensorflow2
from tensorflow.python.ops import control_flow_util

import graphwidget as gw

tf = tensorflow2.compat.v1
PLAIN = tf.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})
TENSORFLOW = SimpleNamespace(
    placeholder=tf.placeholder,
    constant=tf.constant,
    variable=partial(tf.Variable, use_resource=False),
    scope=tf.name_scope,
    control_dependencies=tf.control_dependencies,
    cond=tf.cond,
    while_loop=tf.while_loop,
    gradients=tf.gradients,
    group=tf.group,
    **{op: getattr(tf.raw_ops, op) for op in ["Mean", "Tanh", "Identity", "Reshape", "Shape", "ConcatV2", "TopKV2"]},
)


@pytest.fixture(autouse=True)
def switch_and_merge(monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False)


def wiring(graph):
    nodes = (node for node in graph.nodes.values() if node.name != "init" and not node.name.startswith("save/"))
    return {(node.name, node.op, *node.inputs, *sorted(f"^{each}" for each in node.control_inputs)) for node in nodes}


def both(program, feeds=None, same_nodes=True):
    """`program` takes a builder and returns what to fetch."""
    g = gw.Builder()
    ours = program(g)
    with tf.Graph().as_default() as graph, tf.Session(config=PLAIN) as session:
        theirs = program(TENSORFLOW)
        if same_nodes:
            assert wiring(g.graph()) ^ wiring(gw.load(graph.as_graph_def())) == set()
            assert [each.name for each in ours] == [each.name for each in theirs]
        session.run(tf.global_variables_initializer())
        expected = session.run(theirs, feeds)
    for tensor, got, wanted in zip(ours, g.graph().run(ours, feeds), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, err_msg=tensor.name, strict=True)
        assert tensor.dtype == got.dtype
        assert all(size in (None, real) for size, real in zip(tensor.shape, got.shape, strict=True))


def random_expressions(g, seed):
    choose = random.Random(seed).choice
    square = np.arange(1, 10).reshape(3, 3)
    pools = {
        "float32": [g.placeholder("float32", (None, 3), name="x"), g.variable(square.astype("f4") / 9, name="w")],
        "int32": [g.constant(square.astype("i4")), g.constant(4, name="add")],
        "bool": [g.constant(square > 4)],
    }
    arithmetic = [operator.add, operator.sub, operator.mul, operator.lt, operator.le, operator.gt, operator.ge]
    dividing, bits = [operator.truediv, operator.floordiv, operator.mod], [operator.and_, operator.or_, operator.xor]
    offered = {
        "float32": ([*arithmetic, *dividing, operator.pow, operator.matmul], [2, 0.5, square / 4, [1.0, 2.0, 3.0]]),
        "int32": ([*arithmetic, *dividing, *bits], [3, square]),
        "bool": (bits, [True, square % 2 == 0]),
    }
    made = []
    for _ in range(150):
        dtype = choose(list(pools))
        (operators, values), x = offered[dtype], choose(pools[dtype])
        apply = choose(operators)
        with g.scope(choose(["", "", "layer", "Layer", "add"])):
            if choose([0, 0, 0, 1]):
                x = choose([operator.invert] if dtype == "bool" else [operator.neg, abs])(x)
            other = square / 4 if apply is operator.matmul else choose([*values, pools[dtype][0]])
            made.append(apply(*choose([(x, other), (other, x)])))
        if apply in (operator.add, operator.and_, operator.or_, operator.lt):  # no zero, so all can be divided by
            pools[str(getattr(made[-1].dtype, "name", made[-1].dtype))] += made[-1:] * (apply is not operator.and_)
    return made


def test_random_expressions():
    both(partial(random_expressions, seed=0), {"x:0": np.linspace(0.3, 1.9, 9).reshape(3, 3)})


def random_slices(g, with_tensors):
    choose = random.Random(0).choice
    x = g.placeholder("float32", (None, 4, 5), name="x")
    indices = [0, 2, -1, -3, np.int32(1)] + [g.placeholder("int32", (), name="i")] * (3 * with_tensors)
    made = []
    for _ in range(40):
        bounds = partial(choose, [None, None, 9, *indices])
        keys = [choose([choose(indices), slice(bounds(), bounds(), choose([None, 2, -1]))]) for _ in range(3)]
        keys = keys[: choose([1, 2, 3])]
        for extra in choose([[], [None], [...], [None, ..., None]]):
            keys.insert(choose(range(len(keys) + 1)), extra)
        made.append(x[tuple(keys)])
    return made


@pytest.mark.parametrize("with_tensors", [False, True])
def test_random_slices(with_tensors):
    feeds = {"x:0": np.arange(60).reshape(3, 4, 5)} | ({"i:0": 1} if with_tensors else {})
    both(partial(random_slices, with_tensors=with_tensors), feeds, same_nodes=not with_tensors)


def test_scopes_lists_several_outputs_and_control_dependencies():
    def program(g):
        x = g.placeholder("float32", (None, 2, 3), name="x")
        with g.scope("scope") as first:
            flat = g.Reshape(tensor=x, shape=[g.Shape(input=x)[0], 6], name=first)
        with g.scope("scope"), g.scope("inner"):
            joined = g.ConcatV2(values=[flat, [[1.0] * 6]], axis=0)
        with g.scope(first):
            top = g.TopKV2(input=joined, k=2)
        count = g.variable(0)
        with g.control_dependencies([count.assign_add(1), top.values]):
            later = g.Identity(input=x) + 1
        return [flat, joined, top.indices, later]

    both(program, {"x:0": np.arange(12).reshape(2, 2, 3)})


def test_cond_and_while_loop_are_written_as_in_tensorflow_1():
    def program(g):
        x = g.placeholder("float32", (), name="x")
        chosen = g.cond(x > 0, lambda: [x * 2, x], lambda: [-x, g.constant(1.0)])
        return [*chosen, *g.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * x), [0, x])]

    both(program, {"x:0": 1.5})


def nested(g):
    x = g.placeholder("float32", (None, 2), name="x")
    w, b = g.variable(np.float32([[0.5, -0.3], [0.2, 0.9]]), name="w"), g.variable(np.float32([0.1, 0.2]), name="b")

    def repeated(h):
        return g.while_loop(lambda j, h: j < 2, lambda j, h: (j + 1, g.Tanh(x=h @ w + x)), [0, h])[1]

    def turn(i, h):
        return i + 1, g.cond(i % 2 < 1, lambda: repeated(h), lambda: h * b + x)

    y = g.while_loop(lambda i, h: i < 3, turn, [0, x])[1]
    return x, w, b, g.Mean(input=y * y, axis=[0, 1], name="loss")


FEEDS = {"x:0": [[1.0, -2.0], [0.5, 0.3]]}


def test_gradients_through_nested_loops_and_branches():
    def program(g):
        *sources, loss = nested(g)
        return [loss, *g.gradients(loss, sources)]

    both(program, FEEDS, same_nodes=False)


def regression(g):
    x = g.placeholder("float32", (None, 2), name="x")
    w, b = g.variable(np.float32([[0.5, -0.3], [0.2, 0.9]]), name="w"), g.variable(np.float32([0.1, 0.2]), name="b")
    g.variable(1.0, name="unused")
    return (g.Tanh(x=x @ w + b) @ w - 1)[0, 1] ** 2


OPTIMIZERS = {
    "descent": ({}, tf.train.GradientDescentOptimizer),
    "momentum": ({"momentum": 0.7}, tf.train.MomentumOptimizer),
    "adam": ({"beta2": 0.9}, tf.train.AdamOptimizer),
}


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_training_follows_tensorflows_optimizer_here_and_in_tensorflow(optimizer, tmp_path):
    settings, theirs = OPTIMIZERS[optimizer]
    feeds = FEEDS | {"rate:0": 0.05}

    def train(session):
        for _ in range(5):
            session.run("train", feeds)
        return np.concatenate([each.ravel() for each in session.run(["w:0", "b:0"])])

    with tf.Graph().as_default(), tf.Session(config=PLAIN) as session:
        theirs(tf.placeholder("float32", (), name="rate"), **settings).minimize(regression(TENSORFLOW), name="train")
        session.run(tf.global_variables_initializer())
        expected, names = train(session), {each.op.name for each in tf.global_variables()}
    g = gw.Builder()
    g.minimize(regression(g), g.placeholder("float32", (), name="rate"), optimizer=optimizer, name="train", **settings)
    graph = g.graph()
    assert set(graph.variables) == names
    np.testing.assert_allclose(train(graph), expected, rtol=1e-4)
    with tf.Graph().as_default(), tf.Session(config=PLAIN) as session:
        tf.train.import_meta_graph(graph.save(tmp_path / "m.meta"))
        assert [each.name for each in tf.trainable_variables()] == ["w:0", "b:0", "unused:0"]
        session.run(tf.global_variables_initializer())
        np.testing.assert_allclose(train(session), expected, rtol=1e-4)


def test_tensorflow_restores_our_checkpoint_trains_a_loop_on_and_saves_it_for_us(tmp_path):
    g = gw.Builder()
    g.minimize(nested(g)[-1], 0.1, optimizer="adam", name="train")
    graph = g.graph()
    with graph.session(save_dir=tmp_path) as ours:
        ours.run("train", FEEDS)
        ours.run("save/control_dependency", {"save/Const": "m"})
        ours.run("train", FEEDS)
        expected = ours.variables["w"]
    with tf.Graph().as_default(), tf.Session() as session:
        saver = tf.train.import_meta_graph(graph.save(tmp_path / "m.meta"))
        saver.restore(session, str(tmp_path / "m"))
        session.run(tf.get_collection("train_op"), FEEDS)
        saver.save(session, str(tmp_path / "later"))
    np.testing.assert_allclose(gw.load(tmp_path / "later.meta").variables["w"].value, expected, rtol=1e-4)


def test_a_new_head_on_a_tensor_inside_a_saved_models_function(tmp_path):
    module = tensorflow2.Module()
    module.w = tensorflow2.Variable([[1.0, 2.0], [3.0, -4.0]], name="w")
    spec = tensorflow2.TensorSpec((None, 2))
    module.f = tensorflow2.function(lambda x: tf.tanh(x @ module.w / 9, name="features") * 3, input_signature=[spec])
    tensorflow2.saved_model.save(module, str(tmp_path), signatures=module.f)
    base = gw.load(tmp_path)
    path, feeds = base.find(op="Tanh", functions=True)[0].outputs[0].path, {base.inputs()[0].name: FEEDS["x:0"]}
    g = gw.Builder(base)
    for tensor in (path, base.outputs()[0].name):  # by then the call has been rewritten, which must be taken back
        with pytest.raises(gw.GraphError, match="takes one float"):
            g.minimize(tensor, [0.1, 0.2])
    assert wiring(g.graph()) == wiring(base)
    np.testing.assert_array_equal(g.graph().run(path, feeds), base.run(path, feeds))
    features = g[path]
    assert (features.shape, g[path]) == ((None, 2), features)
    loss = g.Mean((features @ g.variable(np.ones((2, 1), "f4"), name="head") - 1) ** 2 + g["w"][0, 0], [0, 1])
    step = g.minimize(loss, 0.1, optimizer="adam")
    graph = g.graph()
    assert "serving_default" in gw.Builder(base).graph().signatures.keys() - graph.signatures.keys()
    np.testing.assert_array_equal(graph.run(features, feeds), base.run(path, feeds))
    with graph.session(save_dir=tmp_path) as ours:
        ours.run(graph.saver_def.save_tensor_name, {graph.saver_def.filename_tensor_name: "m"})
        ours.run(step, feeds)
        expected = ours.run(loss, feeds)
        assert (ours.variables["w"] != module.w.numpy()).all()
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph(graph.save(tmp_path / "m.meta")).restore(session, str(tmp_path / "m"))
        session.run(step.name, feeds)
        np.testing.assert_allclose(session.run(loss.name, feeds), expected, rtol=1e-4)
