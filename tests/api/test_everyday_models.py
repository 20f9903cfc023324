"""Small models as people write them, through the public surface."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.analysis.roles import ROLES, node_roles
from graphwidget.schema import protos
from tests.ops.oracle import assert_same
from tests.sketches import names

tf1 = tf.compat.v1


def assert_runs_alike(function, *arguments, times=1, through=""):
    graph = gw.load(tf.function(function).get_concrete_function(*map(tf.constant, arguments)))
    bodies = [graph, *graph.functions.values()]
    assert set(through.split()) <= {node.op for body in bodies for node in body.nodes.values()}
    feeds = dict(zip(graph.inputs(), arguments, strict=False))
    fetches = sorted(
        (each.name for each in graph.signatures["serving_default"].outputs.values()), key=lambda name: name[:-2]
    )
    for _ in range(times):
        theirs = tf.nest.flatten(function(*map(tf.constant, arguments)), expand_composites=True)
        for our_value, their_value in zip(graph.run(fetches, feeds), theirs, strict=True):
            assert_same(our_value, their_value.numpy())
    assert graph.warnings == []


@pytest.mark.parametrize("state", [[3, 0, 7], [-5, 1, -2]], ids=["plain", "carrying"])
def test_a_generator_goes_on_as_in_tensorflow(state):
    generator = tf.random.Generator.from_state(state, "philox")
    assert_runs_alike(
        lambda x: x + generator.normal([3]) * generator.uniform([3]), 1.0, times=2, through="RngReadAndSkip"
    )


def test_map_fn_carries_ragged_rows():
    def function(values):
        rows = tf.RaggedTensor.from_row_lengths(values, [2, 0, 1, 2])
        nested = tf.RaggedTensor.from_row_lengths(rows, [3, 0, 1])
        sums = tf.map_fn(tf.reduce_sum, rows, fn_output_signature=tf.float32)
        return (
            sums,
            tf.shape(rows._to_variant(batched_input=True)),
            tf.map_fn(tf.sort, rows),
            tf.map_fn(lambda row: row * 2, nested),
        )

    assert_runs_alike(function, [5.0, 1.0, 2.0, 4.0, 3.0], through="RaggedTensorToVariant RaggedTensorFromVariant")


def test_a_function_batched_for_serving_runs():
    offset = tf.constant([1.0, 2.0])
    assert_runs_alike(
        tf.nondifferentiable_batch_function(1, 8, 10)(lambda x: x * 2 + offset), [[3.0, 4.0]], through="BatchFunction"
    )


def test_a_live_function_brings_its_lookup_tables():
    ids = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], np.array([4, 7], np.int64)), -1)
    weights = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.0)
    weights.insert(np.array([7], np.int64), [0.5])
    assert_runs_alike(lambda words: weights.lookup(ids.lookup(words)), ["b", "z", "a"])


def adversaries(loss):
    with tf.Graph().as_default() as graph:
        real, noise = tf1.placeholder(tf.float32, [None, 6]), tf1.placeholder(tf.float32, [None, 2])
        w = [tf1.Variable(tf.ones(shape)) for shape in ((2, 4), (4, 6), (6, 4), (4, 1))]
        fake = tf.tanh(tf.nn.relu(noise @ w[0]) @ w[1])
        on_real, on_fake = (tf.nn.elu(tf.reshape(each, [-1, 6]) @ w[2]) @ w[3] for each in (real, fake))
        losses = tf.add(loss(on_real), loss(-on_fake), "a"), tf.multiply(loss(on_fake), 2.0, "b")
        for each, trained in zip(losses, (w[2:], w[:2]), strict=True):
            tf1.train.GradientDescentOptimizer(0.1).minimize(each, var_list=trained)
    return gw.load(graph.as_graph_def())


@pytest.mark.parametrize("loss", [lambda x: tf.reduce_mean(tf.nn.softplus(-x)), lambda x: -tf.reduce_mean(x)])
def test_a_generator_comes_before_its_judge(loss):
    outputs = adversaries(loss).outputs()
    assert (outputs[0].name, outputs[0].needs) == ("Tanh:0", ["Placeholder_1:0"])
    assert set(names(outputs.losses)) == {"a:0", "b:0"}


def test_a_differentiated_while_loop_stays_in_the_network():
    with tf.Graph().as_default() as graph:
        x, y = tf1.placeholder(tf.float32, [None, 2, 3]), tf1.placeholder(tf.int32, [2])
        w, v = (tf1.Variable(tf.ones([3, 3]), use_resource=True) for _ in range(2))
        logits = tf.scan(lambda state, step: tf.tanh(state @ w + step), x)[-1] @ v
        best = tf.argmax(logits, 1)
        tf1.train.GradientDescentOptimizer(0.1).minimize(tf1.losses.sparse_softmax_cross_entropy(y, logits))
    loaded = gw.load(graph.as_graph_def())
    assert loaded.find(op="While")
    assert set(names(loaded.outputs())) == {best.name, logits.name}


def test_a_decoded_transcript_is_an_output_though_a_metric_reads_it():
    with tf.Graph().as_default() as graph:
        logits = tf1.placeholder(tf.float32, [5, 2, 3]) @ tf1.Variable(tf.ones([3, 4]))
        labels, lengths = tf1.sparse_placeholder(tf.int32), tf1.placeholder(tf.int32, [2])
        loss = tf.reduce_mean(tf1.nn.ctc_loss(labels, logits, lengths))
        decoded = tf.nn.ctc_greedy_decoder(logits, lengths)[0][0]
        tf.reduce_mean(tf.edit_distance(decoded, tf.cast(labels, tf.int64)))
        text = tf.sparse.to_dense(decoded)
        tf1.train.GradientDescentOptimizer(0.1).minimize(loss)
    outputs = gw.load(graph.as_graph_def()).outputs()
    assert text.name in names(outputs[:3])
    assert names(outputs.losses) == [loss.name]


def test_an_image_that_is_optimized_by_hand_has_an_output_and_a_train_op():
    with tf.Graph().as_default() as graph:
        image = tf1.Variable(tf.ones([2, 2]), use_resource=True)
        shown = tf.sigmoid(image, "shown")
        gradient = tf.gradients(tf.nn.l2_loss(tf.nn.relu(image) - 0.5), image)[0]
        image.assign_sub(gradient, name="step")
    outputs = gw.load(graph.as_graph_def()).outputs()
    assert (outputs[0].name, names(outputs.train_ops)) == (shown.name, ["step"])


@pytest.fixture(scope="module")
def saved_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    module = tf.Module()
    module.first, module.second = tf.Variable(2.0, name="same"), tf.Variable(3.0, name="same")
    function = tf.function(lambda x: x * module.first + module.second).get_concrete_function(tf.TensorSpec([]))
    tf.saved_model.save(module, str(folder), function)
    return folder


def test_a_bare_graph_follows_its_restore_functions(saved_model, tmp_path):
    bare = gw.load(gw.load(saved_model).save(tmp_path / "bare.pb"), checkpoint=saved_model)
    assert sorted(variable.value for variable in bare.variables.values()) == [2, 3]


def test_a_variable_whose_attrs_are_damaged_spoils_no_other(saved_model):
    stored = protos.SavedModel.FromString((saved_model / "saved_model.pb").read_bytes())
    damaged = next(node for node in stored.meta_graphs[0].graph_def.node if node.op == "VarHandleOp")
    for attr in ("dtype", "shared_name"):
        damaged.attr[attr].tensor.tensor_content = b"?"
    variables = gw.load(stored.SerializeToString(), checkpoint=saved_model).variables
    assert {variable.dtype for variable in variables.values()} == {None, "float32"}


def run_python(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


OPENING = """
import sys
import graphwidget as gw

opened = []
sys.addaudithook(lambda event, details: event == "open" and ".data-0" in str(details[0]) and opened.append(details[0]))
saved_model, folder = sys.argv[1:]
sources = [saved_model, f"{folder}/objects", f"{folder}/graph.pbtxt"]
for graph in [*map(gw.load, sources), gw.load(sources[-1], checkpoint=sources[1])]:
    gw.GraphWidget(graph).close()
    assert all(key in graph.checkpoint for key in graph.checkpoint)
    assert opened == [], graph
assert gw.load(sources[-1]).variables["kernel"].value == 4
assert opened
"""


def test_opening_reads_no_data_file(saved_model, tmp_path):
    with tf.Graph().as_default() as graph:
        tf1.Variable(0.0, name="kernel")
    tf.io.write_graph(graph, str(tmp_path), "graph.pbtxt")
    tf.train.Checkpoint(net=tf.Variable(4.0, name="kernel")).write(str(tmp_path / "objects"))
    run_python(OPENING, saved_model, tmp_path)


BFLOAT16 = """
import sys
import graphwidget as gw

graph = gw.load(sys.argv[1])
assert "ml_dtypes" not in sys.modules
value = graph.nodes["c"].attrs["value"] if sys.argv[2] == "attr" else graph.run("y:0", {"x": [0.75]})
assert (value.dtype.name, value.tolist()) == ("bfloat16", [1.5])
"""


@pytest.mark.parametrize("use", ["attr", "feed"])
def test_bfloat16_needs_no_earlier_import(tmp_path, use):
    with tf.Graph().as_default() as graph:
        x = tf1.placeholder(tf.bfloat16, [1], "x")
        tf.add(x, x, "y")
        tf.constant([1.5], tf.bfloat16, name="c")
    run_python(BFLOAT16, tf.io.write_graph(graph, str(tmp_path), "graph.pbtxt"), use)


def test_a_target_network_ranks_below_the_one_that_learns():
    with tf.Graph().as_default() as graph:
        target, online = (tf1.placeholder(tf.float32, [None, 2]) @ tf1.Variable(tf.ones([2, 2])) for _ in range(2))
        error = tf.reduce_max(online, 1) - tf.stop_gradient(0.9 * tf.reduce_max(target, 1))
        tf.argmax(online, 1)
        tf1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_mean(tf.square(error)))
    ranked = names(gw.load(graph.as_graph_def()).outputs())
    assert ranked.index(online.name) < ranked.index(target.name)


def test_leftovers_of_an_import_are_set_aside_and_an_awaited_counter_is_not():
    with tf.Graph().as_default() as graph:
        tf1.placeholder(tf.resource, name="handle")
        used, spare = (tf1.placeholder(tf.float32) for _ in range(2))
        tf.negative(spare)
        with tf.control_dependencies([tf1.assign_add(tf1.Variable(0, use_resource=False), 1, name="count")]):
            result = -used
    loaded = gw.load(graph.as_graph_def())
    roles = dict(zip(loaded.nodes, node_roles(loaded._model, loaded._model.body), strict=True))
    assert (ROLES[roles["handle"]], ROLES[roles["count"]]) == ("initializer", "model")
    assert loaded.outputs()[0].name == result.name


def test_changing_an_answer_changes_no_later_one():
    with tf.Graph().as_default() as graph:
        tf1.get_variable("w", [4], partitioner=tf1.fixed_size_partitioner(2))
    loaded = gw.load(graph)
    op_def = loaded.find(op="RandomUniform")[0].op_def
    op_def.attrs["dtype"].allowed_values.clear()
    loaded.variables["w/part_0"].slice_info.Clear()
    assert "float32" in op_def.attrs["dtype"].allowed_values
    assert loaded.variables["w/part_0"].slice_info.full_name == "w"


@pytest.mark.parametrize(
    "misuse",
    [
        lambda graph: graph.save(3),
        lambda graph: graph.session(save_dir=3),
        lambda graph: graph.with_shapes([(1, 2)]),
        lambda graph: graph.subgraph(graph.outputs(), freeze=True, session=object()),
    ],
)
def test_an_option_of_the_wrong_type_is_explained(saved_model, misuse):
    with pytest.raises(gw.GraphError, match=r"not \w+|but got"):
        misuse(gw.load(saved_model))
