import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.analysis.shapes import dtype_of, shape_of
from graphwidget.analysis.shapes.inference import Inference
from graphwidget.model.paths import find_node

v1 = tf.compat.v1


def build(define, classic=False):
    """`classic` asks for TensorFlow 1's Switch and Merge, in place of If and While."""
    if classic:
        v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            tf.identity(define(v1.placeholder(tf.float32, [None, 6], "x")), "y")
    finally:
        v1.enable_control_flow_v2()
    graph_def = graph.as_graph_def()
    for function in graph_def.library.function:
        function.attr.pop("_input_shapes", None)
        function.arg_attr.clear()
    for node in [*graph_def.node, *(node for function in graph_def.library.function for node in function.node_def)]:
        node.attr.pop("_output_shapes", None)
        node.attr.pop("output_shapes", None)
    return gw.load(graph_def)


def from_text(text):
    return gw.load(text.encode())


def placeholder(name, *sizes):
    dims = " ".join(f"dim {{ size: {size} }}" for size in sizes)
    return f"""node {{ name: "{name}" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
        attr {{ key: "shape" value {{ shape {{ {dims} }} }} }} }}"""


def stored(*sizes):
    dims = " ".join(f"dim {{ size: {size} }}" for size in sizes)
    return f'attr {{ key: "_output_shapes" value {{ list {{ shape {{ {dims} }} }} }} }}'


def shape_at(graph, path):
    instance, node, port = find_node(graph._model, path)
    return shape_of(graph._model, instance, node, port or 0)


def test_shape_arithmetic_is_folded_and_follows_a_pin():
    graph = build(lambda x: tf.reshape(x, [tf.shape(x)[0] * 2, tf.shape(x)[1] // 2]))
    assert graph.tensor("y").shape == (None, 3)
    pinned = graph.with_shapes({"x": (5, None)})
    assert (pinned.tensor("x").shape, pinned.tensor("y").shape) == ((5, 6), (10, 3))
    assert graph.tensor("y").shape == (None, 3)
    assert pinned._model.body is graph._model.body


@pytest.mark.parametrize(
    "size",
    [
        lambda: tf.random.uniform([], 1, 9, tf.int32, seed=1),
        lambda: v1.placeholder_with_default(3, []),
        lambda: tf.Variable(3).read_value(),
    ],
)
def test_what_can_change_between_runs_is_not_folded(size):
    assert build(lambda x: tf.fill([size(), 2], 0.0)).tensor("y").shape == (None, 2)


def test_a_huge_constant_expression_is_sized_but_not_computed():
    graph = build(lambda x: tf.raw_ops.Range(start=np.int64(0), limit=np.int64(2**40), delta=np.int64(1)) + 1)
    assert graph.tensor("y").shape == (2**40,)


@pytest.mark.parametrize("classic", [False, True])
class TestControlFlow:
    def test_a_loop_keeps_only_what_every_iteration_shares(self, classic):
        def define(x):
            def step(count, late, grown, same):
                return count + 1, grown, tf.concat([grown, x], 1), same * 2

            invariants = [tf.TensorShape([]), *[tf.TensorShape(None)] * 3]
            count, *rest = tf.while_loop(lambda count, *_: count < 3, step, [0, x, x, x], invariants)
            for name, tensor in zip(["late", "grown", "same"], rest, strict=True):
                tf.identity(tensor, name)
            return tf.fill([count], 0)

        graph = build(define, classic).with_shapes({"x": (2, 6)})
        shapes = [graph.tensor(name).shape for name in ("late", "grown", "same", "y")]
        assert shapes == [(2, None), (2, None), (2, 6), (None,)]

    def test_growth_in_an_inner_loop_reaches_the_outer_one(self, classic):
        def loop(body, start):
            invariants = [tf.TensorShape([]), tf.TensorShape(None)]
            return tf.while_loop(lambda i, _: i < 2, lambda i, value: (i + 1, body(value)), [0, start], invariants)[1]

        graph = build(lambda x: loop(lambda outer: loop(lambda inner: tf.tile(inner, [2, 1]), outer), x), classic)
        assert graph.with_shapes({"x": (2, 6)}).tensor("y").shape == (None, 6)

    def test_a_pin_passes_through_the_lists_of_a_recurrent_loop(self, classic):
        graph = build(lambda x: tf.scan(tf.add, tf.stack([x, x, x]), x)[-1], classic)
        assert graph.with_shapes({"x": (4, 6)}).tensor("y").shape == (4, 6)

    def test_a_list_of_unlike_elements_keeps_what_they_share(self, classic):
        def define(x):
            rows = tf.TensorArray(tf.float32, 2, infer_shape=False)
            return rows.write(0, x).write(1, x[:1]).read(0)

        assert build(define, classic).with_shapes({"x": (4, 6)}).tensor("y").shape == (None, 6)

    def test_a_condition_keeps_what_its_branches_share(self, classic):
        graph = build(lambda x: tf.cond(tf.size(x) > 9, lambda: x[:, :2], lambda: x * 2), classic)
        assert graph.with_shapes({"x": (4, 6)}).tensor("y").shape == (4, None)


def test_each_call_site_has_its_own_shapes_and_pins():
    @tf.function(input_signature=[tf.TensorSpec(None)], autograph=False)
    def flip(value):
        return tf.transpose(value, [1, 0], name="flipped")

    graph = build(lambda x: flip(flip(x)))
    inner = ["PartitionedCall:f/flipped", "PartitionedCall_1:f/flipped"]
    assert [shape_at(graph, path) for path in inner] == [(6, None), (None, 6)]
    pinned = graph.with_shapes({inner[1]: (3, 6)})
    assert [shape_at(pinned, path) for path in (*inner, "y")] == [(6, None), (3, 6), (3, 6)]
    instance, node, _ = find_node(graph._model, "PartitionedCall:f/value")
    assert dtype_of(graph._model, instance, node, 0) == "float32"


def test_a_variable_keeps_its_shape_through_a_handle_and_a_call():
    def define(x):
        weights = tf.Variable(tf.zeros([6, 4]))
        return tf.function(lambda value: value @ weights, autograph=False)(x)

    assert build(define).tensor("y").shape == (None, 4)


def chain_of_functions(count, callee):
    def function(number):
        op = f'op: "f{callee(number)}"' if callee(number) < count else 'op: "Neg"'
        output = "out" if callee(number) < count else "y"
        return f"""function {{ signature {{ name: "f{number}" input_arg {{ name: "a" type: DT_FLOAT }}
            output_arg {{ name: "out" type: DT_FLOAT }} }} node_def {{ name: "n" {op} input: "a" }}
            ret {{ key: "out" value: "n:{output}:0" }} }}"""

    library = " ".join(map(function, range(count)))
    return from_text(placeholder("x", 3) + f'node {{ name: "y" op: "f0" input: "x" }} library {{ {library} }}')


def test_calls_nest_deeper_than_pythons_stack():
    assert chain_of_functions(1500, lambda number: number + 1).tensor("y").shape == (3,)


def test_a_function_that_calls_itself_is_unknown():
    graph = chain_of_functions(2, lambda number: 1 - number)
    assert graph.tensor("y").shape is None
    assert graph.costs().total.multiply_adds == 0


def test_a_long_hand_written_chain_gets_shapes_and_dtypes_from_ancestors_alone():
    links = (f'node {{ name: "n{n + 1}" op: "AddN" input: "n{n}" input: "n{n}" }}' for n in range(3000))
    graph = from_text(placeholder("n0", -1, 2) + " ".join(links))
    assert graph.tensor("n10").shape == (None, 2)
    assert len(graph._model.derive(Inference)._main.outputs) == 11
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(lambda n: (graph.tensor(f"n{n}").shape, graph.tensor(f"n{n}").dtype), range(3000, 0, -99)))
    assert found == {((None, 2), "float32")}


def test_stored_shapes_fill_gaps_but_never_override():
    graph = from_text(
        placeholder("x", -1, 2)
        + f"""node {{ name: "stale" op: "Neg" input: "x" {stored(7, 9)} }}
        node {{ name: "custom" op: "Mystery" input: "x" {stored(4, 5)} }}
        node {{ name: "after" op: "Neg" input: "custom" }}"""
    )
    assert [graph.tensor(name).shape for name in ("stale", "after")] == [(None, 2), (4, 5)]


def test_cycles_and_missing_producers_are_unknown():
    graph = from_text(
        """node { name: "a" op: "Neg" input: "b" } node { name: "b" op: "Neg" input: "a" }
        node { name: "c" op: "Neg" input: "gone:3" }"""
    )
    assert {(graph.tensor(name).shape, graph.tensor(name).dtype) for name in "abc"} == {(None, None)}


@pytest.mark.parametrize("seed", range(20))
def test_inference_and_costs_never_fail_on_a_scrambled_graph(seed):
    def define(x):
        looped = tf.while_loop(lambda value: tf.size(value) < 9, lambda value: [tf.nn.relu(value)], [x])[0]
        return tf.reshape(looped, [tf.shape(x)[0], -1]) @ tf.ones([6, 2])

    chance = random.Random(seed)
    graph_def = v1.GraphDef.FromString(build(define, seed % 2)._model.graph_def.SerializeToString())
    nodes = [*graph_def.node, *(node for function in graph_def.library.function for node in function.node_def)]
    for node in chance.sample(nodes, 8):
        other = chance.choice(nodes)
        node.op = chance.choice([node.op, other.op, "Merge", "NextIteration", "While", "_Arg"])
        node.input[:] = chance.choice([node.input[:], [other.name, *node.input[1:]], [f"{other.name}:2"], []])
        for key in node.attr:
            if other.attr and chance.random() < 0.3:
                node.attr[key].CopyFrom(other.attr[chance.choice(sorted(other.attr))])
    graph = gw.load(graph_def)
    for tensor in (tensor for node in graph.nodes.values() for tensor in node.outputs):
        assert all(size is None or size >= 0 for size in tensor.shape or ())
        assert tensor.dtype is None or isinstance(tensor.dtype, str)
    assert "Total" in repr(graph.costs())


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ({"x": (1, 7)}, r"to \[1, 7\]: the graph gives it the shape \[\?, 6\]"),
        ({"x": (6,)}, "the graph gives it"),
        ({"x": (4, 6)}, r"\(MatMul\) cannot take \[2, 3\] and \[4, 6\]"),
        ({"x": "16"}, "whole number"),
        ({"x": (1.5, 6)}, "whole number"),
        ({"x": (-2, 6)}, "whole number"),
        ({"x": 4}, "whole number"),
        ({"z": (1,)}, "No node"),
    ],
)
def test_a_pin_that_cannot_hold_is_refused(pins, message):
    with pytest.raises(gw.GraphError, match=message):
        build(lambda x: tf.ones([2, 3]) @ x).with_shapes(pins)


def test_a_pin_can_be_replaced_or_removed():
    pinned = build(tf.nn.relu).with_shapes({"x:0": np.array([2, -1])})
    assert pinned.with_shapes({"x": tf.TensorShape([3, 6])}).tensor("y").shape == (3, 6)
    assert pinned.with_shapes({"x": None}).tensor("y").shape == (None, 6)
