"""What a trace keeps, with TensorFlow as the oracle."""

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from tests.runtime.engines import load, v1, variable
from tests.sketch import sketch

CHAIN = "x Placeholder \n a/neg Neg x \n a/root Sqrt a/neg \n b Neg a/root \n y Neg b"


def only(trace, ending):
    (path,) = (path for path in trace if path.endswith(ending))
    return path


def test_every_value_is_tensorflows(graph):
    x = v1.placeholder(tf.float32, [2, 3], name="x")
    hidden = tf.nn.relu(x @ variable(np.arange(12, dtype="f").reshape(3, 4) - 5, "w", False) + [1.0, 2, 3, 4])
    first, second = tf.split(tf.identity(hidden), 2, axis=1)
    y = tf.cond(tf.reduce_sum(x) > 0, lambda: first * 2, lambda: second)
    feeds = {x: np.linspace(-1, 2, 6).reshape(2, 3)}
    ours = load(graph).session()
    ours.run("w/Assign")
    trace = ours.trace(y, {"x": feeds[x]})
    paths = [path for path in trace if not path.startswith("cond/")]
    with v1.Session() as session:
        session.run("w/Assign")
        for path, expected in zip(paths, session.run(paths, feeds), strict=True):
            np.testing.assert_allclose(trace[path], expected, rtol=1e-6, strict=True)
        np.testing.assert_array_equal(trace[y], session.run(y, feeds))
    assert {"x:0", "w/read:0", "Identity:0", "split:1"} <= set(paths)
    assert trace.seconds["matmul"] > 0


def test_each_turn_of_nested_loops_and_calls_is_kept(either_graph):
    count = v1.placeholder(tf.int32, [], name="count")
    double = tf.function(lambda value: tf.multiply(value, 2, name="double"))

    def outer(i, total):
        return i + 1, tf.while_loop(lambda j, _: j <= i, lambda j, value: (j + 1, double(value)), [0, total])[1]

    result = tf.while_loop(lambda i, _: i < count, outer, [0, 1])[1]
    model = load(either_graph)
    trace = model.trace(result, {count: 3})
    path = only(trace, "/double:0")
    assert (trace.iterations(path), trace[path], trace.iterations(result)) == ([2, 4, 8, 16, 32, 64], 64, [64])
    assert model.trace(result, {count: 3}, keep=path).iterations(path) == trace.iterations(path)
    skipped = model.trace(result, {count: 0})
    assert skipped.iterations(path) == []
    with pytest.raises(KeyError, match="did not enter"):
        skipped[path]


@pytest.mark.parametrize("resource", [False, True])
def test_nothing_changes_a_trace_afterwards(graph, resource):
    x, w = v1.placeholder(tf.float32, [2], name="x"), variable([1.0, 2.0], "w", resource)
    y = tf.multiply(x, w, name="y")
    train = v1.train.GradientDescentOptimizer(1.0).minimize(tf.reduce_sum(y))
    session, fed = load(graph).session(), np.array([3, 4], "f")
    session.run("w/Assign")
    trace = session.trace([y, train], {x: fed})
    before = dict(trace)
    fed[:] = trace["y"][:] = trace.iterations("x")[0][:] = 0
    for _ in range(3):
        session.run(train, {x: [1, 1]})
    np.testing.assert_equal(dict(trace), before)
    np.testing.assert_equal([trace["x"], trace["y"], session.variables["w"]], [[3, 4], [3, 8], [-5, -5]])


@pytest.mark.parametrize(
    ("keep", "kept"), [("b", ["b:0"]), (["a"], ["a/neg:0", "a/root:0"]), ({"a/neg:0"}, ["a/neg:0"]), ([], [])]
)
def test_keep_narrows_the_values_and_not_the_search_for_nan(keep, kept):
    trace = sketch(CHAIN).trace("y:0", {"x": 4}, keep=keep)
    assert (list(trace), trace.first_nan) == (["x:0", *kept, "y:0"], "a/root:0")


def test_a_missing_value_says_why():
    model = sketch(CHAIN)
    trace = model.trace("b:0", {"x": -4}, keep="a/neg")
    assert trace.first_nan is None
    assert ("a/neg" in trace, "a/root" in trace, "nothing" in trace, 3 in trace) == (True, False, False, False)
    for name, reason in [("a/root", "`keep` left it out"), ("y", "did not need it"), ("a/rot", "Did you mean")]:
        with pytest.raises(gw.GraphError, match=reason):
            trace[name]
    with pytest.raises(gw.GraphError, match='No layer, scope or node "a/rot"'):
        model.trace("y:0", {"x": 1}, keep="a/rot")
    assert model.trace("y:0", {"x": np.nan}).first_nan == "x:0"


def test_the_budget_stops_an_endless_loop_and_keep_gets_under_it(either_graph):
    limit = v1.placeholder(tf.int32, [], name="limit")
    y = tf.while_loop(lambda i, _: tf.not_equal(i, limit), lambda i, x: (i + 1, x + 1), [0, tf.zeros(10_000)])[1]
    model = load(either_graph)
    with pytest.raises(gw.GraphError, match=r"budget of 1,000,000 bytes.*`keep`"):
        model.trace(y, {limit: -1}, max_bytes=1e6)
    assert model.trace(y, {limit: 200}, max_bytes=1e6, keep=[])[y][0] == 200


def test_a_failing_op_is_named_and_an_engine_without_steps_is_refused():
    model = sketch("x Placeholder \n z Placeholder \n a Neg x \n b AddV2 a z \n y Neg b")
    with pytest.raises(gw.GraphError, match=r'"b" \(AddV2\) failed'):
        model.trace("y:0", {"x": [1, 2], "z": [1, 2, 3]})
    with pytest.raises(gw.GraphError, match="Only the built-in engine can trace"):
        model.session(engine="tensorflow").trace("a:0", {"x": 1})


def test_the_table_has_the_figures_and_keeps_names_as_text():
    trace = sketch("x Placeholder \n <b>&y Neg x").trace("<b>&y:0", {"x": [0, 1, 2, 5, np.inf]})
    (row,) = (line.split() for line in repr(trace).splitlines() if line.startswith("x:0"))
    assert row == ["x:0", "[5]", "0", "5", "2", f"{np.std([0, 1, 2, 5]):.4g}", "20.0%", "1"]
    assert "&lt;b&gt;&amp;y" in trace._repr_html_()
    assert "<b>" not in trace._repr_html_()
