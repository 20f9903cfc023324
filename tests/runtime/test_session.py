"""Feeds, fetches, errors and options."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.errors import RunError
from tests.data import REFERENCE, needs_data
from tests.runtime.engines import assert_runs_agree, load, raw, v1, variable

pytestmark = pytest.mark.usefixtures("graph")


def echo(dtype, value, shape=None):
    with tf.Graph().as_default() as graph:
        v1.placeholder(dtype, shape, name="x")
    return gw.load(graph.as_graph_def()).run("x:0", {"x": value})


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [
        ("float32", [1, 0.1, np.inf], np.array([1, 0.1, np.inf], np.float32)),
        ("int32", np.array([2.0, -3.0]), np.array([2, -3], np.int32)),
        ("uint64", [2**64 - 1, 1], np.array([2**64 - 1, 1], np.uint64)),
        ("int64", [2**53 + 1, 1.0], np.array([2**53 + 1, 1])),
        ("bool", [0, 1], np.array([False, True])),
        ("int32", [], np.zeros(0, np.int32)),
        ("float32", np.array([1, 2], object), np.array([1, 2], np.float32)),
        ("float32", np.array([1], ">f4"), np.array([1], np.float32)),
        ("string", ["é", b"a\0"], np.array(["é".encode(), b"a\0"], object)),
        ("string", np.array([["a"]]), np.array([[b"a"]], object)),
        ("string", "", np.array(b"", object)),
    ],
)
def test_feeds_are_converted_to_the_tensors_dtype(dtype, value, expected):
    np.testing.assert_array_equal(echo(dtype, value), expected, strict=True)


@pytest.mark.parametrize(
    ("dtype", "value", "reason"),
    [
        ("int32", 1.5, "cannot hold 1.5"),
        ("int32", np.nan, "cannot hold nan"),
        ("int32", 2**31, "cannot hold 2147483648"),
        ("uint8", [1, -1], "cannot hold -1"),
        ("int64", np.uint64(2**63), "cannot hold"),
        ("int64", 2**70, "too large"),
        ("bool", 2, "cannot hold 2"),
        ("float16", 1e6, "cannot hold"),
        ("float32", 1j, "complex"),
        ("float32", "1.0", "text"),
        ("float32", None, "NoneType"),
        ("float32", [[1], [2, 3]], "different lengths"),
        ("string", [["a"], ["b", "c"]], "different lengths"),
        ("string", 1, "takes strings"),
    ],
)
def test_a_feed_that_would_lose_something_is_refused(dtype, value, reason):
    with pytest.raises(gw.GraphError, match=f'Cannot feed "x:0": .*{reason}'):
        echo(dtype, value)


def test_a_feed_must_have_the_declared_shape():
    with pytest.raises(gw.GraphError, match=r"\[\?, 2\], but the value has \[2\]. Add a batch dimension"):
        echo("float32", [1, 2], [None, 2])


def test_fetches_keep_their_arrangement(graph):
    tf.constant(3, name="c")
    result = load(graph).run({"a": ["c:0", "c"], "b": ("c:0",), "none": []})
    assert result == {"a": [3, None], "b": (3,), "none": []}
    assert result["b"][0].shape == ()


def test_a_fed_node_still_runs_for_its_control_edges_and_other_outputs():
    counter, x = variable(0), v1.placeholder(tf.int32)
    with tf.control_dependencies([v1.assign_add(counter, 1)]):
        first, second = tf.unstack([x, x + 1], num=2)
    with tf.control_dependencies([first, x]):
        waiting = first + 1
    feeds = {first: 10, x: 1}
    assert_runs_agree(([first * 2], {first: 10}), [counter], ([waiting], feeds), ([first, second], feeds), [counter])


def test_one_error_lists_every_missing_feed_and_unsupported_op_before_anything_runs(graph):
    counter = variable(0, "counter")
    labels, keep = v1.placeholder(tf.int64, [None], "labels"), v1.placeholder(tf.float32, [], "keep")
    batch = v1.data.make_one_shot_iterator(tf.data.Dataset.range(9).batch(2)).get_next(name="batch")
    text = tf.function(lambda: tf.io.read_file("notes.txt", name="read"))()
    fetches = [v1.assign_add(counter, 1), labels + batch, keep, text, v1.py_func(print, [], [], name="callback")]
    session = load(graph).session()
    session.run(counter.initializer)
    with pytest.raises(RunError) as caught:
        session.run(fetches)
    message = str(caught.value)
    assert "3 more feeds: labels:0 (int64, [?]), keep:0 (float32, scalar) and batch:0 (int64, [?])" in message
    assert 'PyFunc (at "callback")' in message
    assert 'PartitionedCall:f/read"' in message
    assert all(way in message for way in ("Feed the outputs", "ops={", 'engine="tensorflow"'))
    assert session.variables["counter"] == 0
    assert session.run(fetches[1], {labels: [1], batch: [2]}) == [3]


def test_the_requirements_tell_what_a_run_needs(graph):
    x, rate = v1.placeholder(tf.string, name="x"), v1.placeholder_with_default(1, [], name="rate")
    tf.add(tf.strings.length(tf.io.read_file(x, name="read"), name="length"), rate, name="y")
    runner = load(graph).session()._runner
    found = runner.requirements(["y:0"])
    assert found.nodes == ["rate/input", "rate", "read", "length", "y"]
    assert [[element.path for element in elements] for elements in (found.missing_feeds, found.optional_feeds)] == [
        ["x:0"],
        ["rate:0"],
    ]
    assert found.unsupported == {"ReadFile": ["read"]}
    assert runner.requirements(["y:0"], ["read"]).error is None


def test_a_failure_names_its_node_even_inside_a_function(graph):
    x = v1.placeholder(tf.float32, name="x")
    y = tf.function(lambda value: tf.reshape(value, [2], name="pair"))(x)
    with pytest.raises(RunError, match="Reshape") as caught:
        load(graph).run(y, {x: [1, 2, 3]})
    assert caught.value.node == "PartitionedCall:f/pair"


def test_paths_reach_into_plain_calls(functional_graph):
    inner = tf.function(lambda value: tf.add(tf.square(value, name="square"), 1.0, name="sum"))
    outer = tf.function(lambda a, b: inner(a) * b)
    y = outer(v1.placeholder(tf.float32, name="a"), v1.placeholder(tf.float32, name="b"))
    tf.cond(y > 0, lambda: tf.negative(y, name="minus") * 2, lambda: y, name="choice")
    ours, square = load(functional_graph), "PartitionedCall:f/PartitionedCall:f/square:0"
    assert ours.run(square, {"a": 3}) == 9
    assert ours.run([square, y], {"a": 3, "b": 2}) == [9, 20]
    assert ours.run(y, {square: 4, "b": 2}) == 10
    with pytest.raises(gw.GraphError, match="any number of times"):
        ours.run("choice:then_branch/minus:0", {"a": 3, "b": 2})


def test_python_functions_stand_in_for_ops():
    text = """
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "split" op: "Mine" input: "x" attr { key: "scale" value { f: 2 } } }
        node { name: "y" op: "Sub" input: "split:1" input: "split" }
        node { name: "angle" op: "Sin" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
    """
    ours = gw.load(text.encode())
    session = ours.session(ops={"Mine": lambda x, scale: (x, x * scale), "Sin": lambda x, **attrs: [len(attrs["T"])]})
    difference, angle = session.run(["y:0", "angle:0"], {"x": [1, 2]})
    assert (difference.tolist(), angle.tolist(), angle.dtype) == ([1, 2], [7], np.float32)
    for function, reason in [
        (lambda x: x, "1 values for 2"),
        (lambda x: x.fill(0), "read-only"),
        (lambda x: 1 / 0, "Zero"),
    ]:
        with pytest.raises(RunError, match=f'"split" .* failed: .*{reason}'):
            ours.session(ops={"Mine": function}).run("y:0", {"x": [1, 2]})


def test_a_graph_that_omits_types_and_lengths_runs_but_one_that_contradicts_them_does_not():
    text = """
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
        node { name: "sum" op: "AddN" input: ["x", "x", "x"] }
        node { name: "both" op: "IdentityN" input: ["x", "sum"] }
        node { name: "wrong" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
        node { name: "beyond" op: "Neg" input: "x:3" }
        node { name: "a" op: "Neg" input: "b" } node { name: "b" op: "Neg" input: "a" }
    """
    ours = gw.load(text.encode())
    np.testing.assert_array_equal(ours.run("sum:0", {"x": [2]}), np.array([6], np.int32), strict=True)
    with pytest.raises(RunError, match='takes float32, but its input "x:0" is int32'):
        ours.run("wrong:0", {"x": 1})
    with pytest.raises(RunError, match='"x:3", an output which does not exist'):
        ours.run("beyond:0", {"x": 1})
    with pytest.raises(RunError, match="cycle a -> b -> a"):
        ours.run("a:0")
    assert ours.run("a:0", {"b": 2}) == -2


@needs_data
def test_hand_edited_files_run():
    edited, fragment = (gw.load(REFERENCE / "odd" / name) for name in ("edited.pbtxt", "fragment.pbtxt"))
    assert edited.run("__proto__/constructor:0", {"x": [1, 2, 3]}).tolist() == [2, 4, 6]
    shape = [size or 1 for size in fragment.tensor("agent/observation").shape]
    assert fragment.run("agent/ToFloat:0", {"agent/observation": np.ones(shape)}).dtype == np.float32


def test_a_seed_makes_random_ops_repeat(graph):
    draws = [tf.random.uniform([3]), tf.random.uniform([3])]
    ours = load(graph)
    session = ours.session(seed=1)
    first, second = np.array(session.run(draws)), np.array(session.run(draws))
    assert len({*first.flat, *second.flat}) == 12
    session.reset()
    assert np.array_equal(session.run(draws), first)
    assert np.array_equal(ours.session(seed=1).run(draws[1]), first[1])
    assert not np.array_equal(ours.session().run(draws), ours.session().run(draws))


def test_threads_take_turns(graph):
    counter = variable(0, "counter")
    step = v1.assign(counter, counter + 1)
    session = load(graph).session()
    session.run(counter.initializer)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: int(session.run(step)), range(2000))) == list(range(1, 2001))


def test_a_chain_deeper_than_pythons_stack_runs():
    nodes = [f'node {{ name: "n{index + 1}" op: "Neg" input: "n{index}" }}' for index in range(3000)]
    assert gw.load("\n".join(nodes).encode()).run("n3000:0", {"n0": 2.5}) == 2.5


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"engine": "jax"}, "no engine"),
        ({"seed": "1"}, "integer"),
        ({"target": "grpc://"}, 'engine="tensorflow"'),
        ({"ops": {"A": 1}}, "functions"),
        ({"ops": {"Switch": print}}, "steers"),
        ({"ops": {"A": print}, "engine": "tensorflow"}, "built-in"),
    ],
)
def test_wrong_options_are_explained(graph, options, reason):
    tf.no_op()
    with pytest.raises(gw.GraphError, match=reason):
        load(graph).session(**options)


def test_misuse_of_a_session_is_explained(graph):
    x, queue = v1.placeholder(tf.int32, name="x"), raw.FIFOQueueV2(component_types=[tf.int32])
    with load(graph).session() as session:
        for fetch, feeds, reason in [(x, {"x": 1, "x:0": 1}, "same tensor"), (queue, {}, "handle"), (x, [1], "dict")]:
            with pytest.raises(gw.GraphError, match=reason):
                session.run(fetch, feeds)
    with pytest.raises(gw.GraphError, match="closed"):
        session.run(x, {x: 1})
