import json

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.analysis.costs import node_work
from graphwidget.model.paths import find_node

v1 = tf.compat.v1
CONVOLUTION, DENSE = 8 * 8 * 3 * 3 * 2 * 4, 256 * 10
WEIGHTS = 3 * 3 * 2 * 4 + 256 * 10 + 10


def weights(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def network(store, shape=(None, 8, 8, 2)):
    images = v1.placeholder(tf.float32, shape, "images")
    with tf.name_scope("conv"):
        maps = tf.nn.relu(tf.nn.conv2d(images, store(weights(3, 3, 2, 4), name="kernel"), 1, "SAME"))
    with tf.name_scope("dense"):
        return tf.reshape(maps, [-1, 256]) @ store(weights(256, 10), name="kernel") + store(weights(10), name="bias")


def load(define):
    with tf.Graph().as_default():
        define()
        return gw.load(v1.train.export_meta_graph())


@pytest.fixture(scope="module")
def training():
    def define():
        loss = tf.reduce_mean(tf.square(network(v1.Variable)))
        v1.train.AdamOptimizer().minimize(loss, v1.train.get_or_create_global_step())

    return load(define)


def test_trainable_parameters_are_told_from_slots_and_other_state(training):
    total = training.costs().total
    assert (total.trainable, total.frozen, total.slots, total.other_state) == (WEIGHTS, 0, 2 * WEIGHTS, 3)
    assert total.bytes == 4 * (3 * WEIGHTS + 2) + 8


def test_nodes_and_scopes_add_up_for_one_example(training):
    costs = training.costs()
    assert costs.forward_multiply_adds == CONVOLUTION + DENSE < costs.total.multiply_adds
    assert (costs.scopes["dense"].parameters, costs.scopes["dense"].multiply_adds) == (2570, DENSE)
    assert (costs.nodes["conv/Conv2D"].multiply_adds, costs.nodes["conv/Conv2D"].output_bytes) == (CONVOLUTION, 1024)
    assert sum(cost.multiply_adds for cost in costs.nodes.values()) == costs.total.multiply_adds
    assert costs.uncounted["other arithmetic"]["Relu"] == 1
    assert json.loads(json.dumps(costs.to_dict()))["scopes"]["conv"]["multiply_adds"] == CONVOLUTION


def test_multiply_adds_are_half_the_flops_that_tensorflow_counts():
    from tensorflow.python.framework.ops import get_stats_for_node_def

    with tf.Graph().as_default() as graph:
        network(tf.constant, (5, 8, 8, 2))
    products = [each for each in graph.get_operations() if each.type in ("Conv2D", "MatMul")]
    flops = sum(get_stats_for_node_def(graph, each.node_def, "flops").value for each in products)
    assert 2 * gw.load(graph.as_graph_def()).costs().total.multiply_adds == flops


def test_a_frozen_graphs_constants_are_its_parameters():
    total = load(lambda: network(tf.constant) * 0.5 + tf.zeros([10])).costs().total
    assert (total.parameters, total.frozen, total.bytes) == (WEIGHTS, WEIGHTS, 4 * WEIGHTS)


def test_an_unknown_size_is_reported_until_it_is_pinned():
    graph = load(lambda: network(tf.constant, (None, None, None, 2)))
    assert graph.costs().uncounted["unknown shape"] == {"Conv2D": 1, "MatMul": 1}
    assert "with_shapes" in repr(graph.costs())
    pinned = graph.with_shapes({"images": (3, 8, 8, 2)}).costs()
    assert pinned.total.multiply_adds == 3 * (CONVOLUTION + DENSE)
    assert "unknown shape" not in pinned.uncounted


def test_each_call_counts_its_functions_work_but_its_weights_count_once():
    @tf.function(input_signature=[tf.TensorSpec([None, 4])], autograph=False)
    def layer(rows):
        return tf.matmul(rows, weights(4, 4), name="product")

    graph = load(lambda: [layer(v1.placeholder(tf.float32, [rows, 4])) for rows in (2, 5)])
    costs = graph.costs()
    assert [costs.nodes[name].multiply_adds for name in ("PartitionedCall", "PartitionedCall_1")] == [32, 80]
    assert costs.total.frozen == 16
    instance, node, _ = find_node(graph._model, "PartitionedCall_1:f/product")
    assert node_work(graph._model, instance).multiply_adds[node] == 80


def test_a_loop_counts_one_iteration_and_says_so():
    def define():
        start = v1.placeholder(tf.float32, [3, 3])
        tf.while_loop(lambda i, _: i < 9, lambda i, square: (i + 1, square @ square), [0, start])

    counted = load(define).costs().to_dict()
    assert (counted["total"]["multiply_adds"], counted["loops_counted_once"]) == (27, 1)


def test_names_stay_text_in_both_tables():
    graph_def = v1.GraphDef()
    graph_def.node.add(name="<b>\x1b/w", op="Const").attr["value"].tensor.CopyFrom(tf.make_tensor_proto(weights(3)))
    graph_def.node.add(name="y", op="<i>", input=["<b>\x1b/w"])
    costs = gw.load(graph_def).costs()
    assert "&lt;b&gt;" in costs._repr_html_()
    assert "<b>" not in costs._repr_html_() and "<i>" not in costs._repr_html_()
    assert "\x1b" not in repr(costs)
    assert costs.uncounted == {"unknown op": {"<i>": 1}}


def test_an_empty_graph_costs_nothing():
    assert gw.load(v1.GraphDef(versions={"producer": 27})).costs().to_dict()["nodes"] == {}
