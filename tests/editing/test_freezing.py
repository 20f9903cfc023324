"""A frozen graph imports in TensorFlow, and computes what the original does."""

import json

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from tests.checkpoints.samples import save_session, tf1, variable
from tests.data import CORPUS, REFERENCE, needs_data
from tests.editing.oracle import assert_close, run_file, run_restored

both_kinds = pytest.mark.parametrize("resource", [False, True], ids=["reference", "resource"])
X = np.random.default_rng(0).normal(size=(2, 3)).astype(np.float32)


@pytest.fixture(params=[False, True], ids=["Switch", "If"])
def control_flow(request):
    was_enabled = tf1.control_flow_v2_enabled()
    (tf1.enable_control_flow_v2 if request.param else tf1.disable_control_flow_v2)()
    yield
    (tf1.enable_control_flow_v2 if was_enabled else tf1.disable_control_flow_v2)()


def build(folder, compute):
    """Saves the graph of y = compute(x, flag)."""
    with tf.Graph().as_default():
        x, flag = tf1.placeholder(tf.float32, (2, 3), "x"), tf1.placeholder_with_default(False, (), "flag")
        tf.identity(compute(x, flag), "y")
        return save_session(folder)[0]


def assert_freezes(meta, suffix=".pb"):
    frozen = gw.load(meta).subgraph("y:0", freeze=True)
    assert not frozen.variables
    assert not frozen.checkpoint
    path = frozen.save(meta.with_name(f"frozen{suffix}"))
    for flag in (False, True):
        feeds = {"x:0": X} | ({"flag:0": flag} if "flag" in frozen.nodes else {})
        expected = run_restored(meta, "y:0", feeds)
        assert_close(run_file(path, "y:0", feeds), expected)
        assert_close(gw.load(path).run("y:0", feeds), expected)


@both_kinds
@pytest.mark.parametrize("suffix", [".pb", ".pbtxt", ".meta"])
def test_partitioned_variables_freeze_in_every_format(tmp_path, resource, suffix):
    def compute(x, flag):
        table = variable("table", (7, 3), resource, partitioner=tf1.fixed_size_partitioner(3))
        return x * tf1.nn.embedding_lookup(table, [6, 1]) + tf.convert_to_tensor(table)[:2]

    assert_freezes(build(tmp_path, compute), suffix)


@both_kinds
def test_a_shared_batch_norm_that_updates_in_place_under_cond_freezes(tmp_path, resource, control_flow):
    if tf1.control_flow_v2_enabled() and not resource:
        pytest.skip("TensorFlow cannot assign to a reference variable in an If")

    def compute(x, flag):
        mean, variance = (variable(name, (3,), resource) for name in ("mean", "variance"))

        def normalize(x):
            def training():
                batch_mean, batch_variance = tf.nn.moments(x, [0])
                updates = [mean.assign_sub((mean - batch_mean) / 10), variance.assign(batch_variance)]
                with tf.control_dependencies(updates):
                    return (x - batch_mean) / (batch_variance + 1)

            return tf.cond(flag, training, lambda: (x - mean) / (variance**2 + 1))

        return normalize(normalize(x))

    assert_freezes(build(tmp_path, compute))


@both_kinds
def test_variables_freeze_inside_nested_loops_and_branches(tmp_path, resource, control_flow):
    def compute(x, flag):
        w, table = variable("w", resource=resource), variable("table", (5, 3), resource)

        def step(i, total):
            inner = tf.while_loop(lambda j, t: j < 2, lambda j, t: (j + 1, t * w), (0, total))[1]
            return i + 1, tf.cond(flag, lambda: inner + tf.gather(table, [i, 0]), lambda: inner - w)

        looped = tf.while_loop(lambda i, total: i < 3, step, (0, x))[1]
        return tf.switch_case(tf.cast(flag, tf.int32), [lambda: looped + w, lambda: looped * w])

    assert_freezes(build(tmp_path, compute))


def test_every_way_to_read_a_handle_freezes_in_and_out_of_functions(tmp_path):
    def compute(x, flag):
        a, b = variable("a", resource=True), variable("b", resource=True)

        def read(handle):
            shape = tf.raw_ops.VariableShape(input=handle)
            rows = tf.raw_ops.ResourceGatherNd(resource=handle, indices=[[1], [0]], dtype=tf.float32)
            each = tf.raw_ops.ResourceGather(resource=handle, indices=[[2], [0]], dtype=tf.float32, batch_dims=1)
            is_set = tf.raw_ops.VarIsInitializedOp(resource=tf.identity_n([handle, x])[0])
            return tf.reshape(rows, shape) * each * tf.cast(is_set, tf.float32)

        shared = tf.function(read, autograph=False)
        outer = tf.function(lambda: shared(a.handle) - 2 * shared(b.handle), autograph=False)
        return x * read(a.handle) + outer()

    assert_freezes(build(tmp_path, compute))


@pytest.mark.filterwarnings("ignore:The graph read and updated")
def test_the_result_of_an_assign_is_still_its_new_value(tmp_path):
    assert_freezes(build(tmp_path, lambda x, flag: tf1.assign_add(variable("total"), x) * 2))


@both_kinds
def test_a_read_after_a_write_is_refused(tmp_path, resource):
    def compute(x, flag):
        total = variable("total", resource=resource)
        with tf.control_dependencies([total.assign_add(x)]):
            return total.read_value()

    with pytest.raises(gw.GraphError, match=r'Cannot freeze "total".*after'):
        gw.load(build(tmp_path, compute)).subgraph("y", freeze=True)


def test_a_loop_that_accumulates_in_a_variable_is_refused(tmp_path, control_flow):
    def compute(x, flag):
        total = variable("total", resource=True)
        return tf.while_loop(lambda i, t: i < 3, lambda i, t: (i + 1, total.assign_add(t) + 0), (0, x))[1]

    with pytest.raises(gw.GraphError, match='Cannot freeze "total"'):
        gw.load(build(tmp_path, compute)).subgraph("y", freeze=True)


@both_kinds
def test_a_training_step_is_refused_but_its_result_freezes_from_the_session(tmp_path, resource):
    def compute(x, flag):
        y = x * variable("w", resource=resource)
        tf1.train.GradientDescentOptimizer(0.5).minimize(tf.reduce_sum(y), name="train")
        return y

    graph = gw.load(build(tmp_path, compute))
    with pytest.raises(gw.GraphError, match="changes it"):
        graph.subgraph("train", freeze=True)
    session, stored = graph.session(), graph.variables["w"].value
    session.run("train", {"x:0": X})
    for freeze in (False, True):
        assert_close(graph.subgraph("y", freeze=freeze).run("y:0", {"x:0": X}), X * stored)
        assert_close(graph.subgraph("y", freeze=freeze, session=session).run("y:0", {"x:0": X}), X * (stored - X / 2))


def test_freezing_without_values_names_the_variables(tmp_path):
    graph = gw.load(build(tmp_path, lambda x, flag: x * variable("w")), checkpoint=False)
    with pytest.raises(gw.GraphError, match=r'"w"\. No checkpoint is loaded'):
        graph.subgraph("y", freeze=True)


class Tagger(tf.Module):
    def __init__(self, vocabulary):
        lines = tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1)
        self.table = tf.lookup.StaticHashTable(lines, 0)
        self.embedding = tf.Variable(X)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "words")])
    def __call__(self, words):
        total = tf.zeros(3)
        for word in self.table.lookup(words):
            if word > 0:
                total += tf.gather(self.embedding, word)
        return total


def test_a_tf2_model_freezes_with_its_vocabulary(tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\n")
    module = Tagger(tmp_path / "words.txt")
    tf.saved_model.save(module, str(tmp_path / "model"), signatures=module.__call__)
    (tmp_path / "words.txt").unlink()
    graph = gw.load(tmp_path / "model")
    signature = graph.signatures["serving_default"]
    output, feeds = signature.outputs["output_0"].name, {signature.inputs["words"].name: ["b", "c", "b"]}
    path = graph.subgraph(output, freeze=True).save(tmp_path / "frozen.pb")
    assert_close(run_file(path, output, feeds), 2 * X[1])
    assert_close(gw.load(path).run(output, feeds), 2 * X[1])
    part = graph.subgraph(output, import_scope="part")
    assert_close(part.run(f"part/{output}", {f"part/{name}": value for name, value in feeds.items()}), 2 * X[1])
    assert [each.trainable for each in part.variables.values() if each.key] == [True]


def test_a_mutable_table_keeps_what_the_checkpoint_holds(tmp_path):
    with tf.Graph().as_default(), tf1.Session() as session:
        table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)
        session.run(table.insert(np.array([1]), np.array([5])))
        tf.identity(table.lookup(np.array([1, 2])), "y")
        tf1.train.Saver().save(session, str(tmp_path / "model"))
    graph = gw.load(tmp_path / "model.meta")
    assert_close(graph.subgraph("y", import_scope="part").run("part/y:0"), [5, -1])
    assert_close(run_file(graph.subgraph("y", freeze=True).save(tmp_path / "frozen.pb"), "y:0"), [5, -1])


def test_a_tf2_mutable_table_keeps_what_the_checkpoint_holds(tmp_path):
    module = tf.Module()
    module.table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)
    module.table.insert(np.array([1]), np.array([5]))
    module.find = tf.function(lambda: module.table.lookup(np.array([1, 2])), input_signature=[], autograph=False)
    tf.saved_model.save(module, str(tmp_path / "model"), signatures=module.find)
    graph = gw.load(tmp_path / "model")
    output = graph.signatures["serving_default"].outputs["output_0"].name
    assert_close(run_file(graph.subgraph(output, freeze=True).save(tmp_path / "frozen.pb"), output), [5, -1])
    assert_close(graph.subgraph(output, import_scope="part").run(f"part/{output}"), [5, -1])


@needs_data
@pytest.mark.parametrize("name", ["convnet", "deepq", "lstm", "partitioned", "regression"])
def test_reference_models_freeze(tmp_path, name):
    case = json.loads((REFERENCE / name / "case.json").read_text())
    run, values = case["runs"][0], np.load(REFERENCE / name / "values.npz")
    frozen = gw.load(REFERENCE / name / case["entry"]).subgraph(list(run["expect"]), freeze=True)
    feeds = {tensor: values[key] for tensor, key in run["feed"].items() if tensor.split(":")[0] in frozen.nodes}
    for suffix in (".pb", ".meta"):
        results = run_file(frozen.save(tmp_path / f"frozen{suffix}"), list(run["expect"]), feeds)
        for result, key in zip(results, run["expect"].values(), strict=True):
            assert_close(result, values[key])


def sample_feed(info):
    shape = [2 if dim.size < 0 else dim.size for dim in info.tensor_shape.dim]
    if info.dtype == tf.string.as_datatype_enum:
        return np.full(shape, b"def main():\n    print('hello')", object)
    return np.random.default_rng(0).random(shape).astype(tf.as_dtype(info.dtype).as_numpy_dtype)


@needs_data
@pytest.mark.parametrize("name", ["keras-lstm", "basic-pitch", "half-plus-two-tf2", "guesslang"])
def test_corpus_saved_models_freeze(tmp_path, name):
    graph = gw.load(CORPUS / name)
    signature = graph.signatures["serving_default"]
    outputs = [info.name for info in signature.outputs.values()]
    feeds = {info.name: sample_feed(info) for info in signature.inputs.values()}
    with tf1.Session(graph=tf.Graph()) as session:
        tf1.saved_model.load(session, ["serve"], str(CORPUS / name))
        expected = session.run(outputs, feeds)
    frozen = graph.subgraph(outputs, freeze=True)
    assert frozen.signatures["serving_default"] == signature
    for ours, theirs in zip(run_file(frozen.save(tmp_path / "frozen.meta"), outputs, feeds), expected, strict=True):
        assert_close(ours, theirs)


@needs_data
@pytest.mark.parametrize(
    ("entry", "output", "data", "shape"),
    [
        ("phasenet-unet/model_95.ckpt.meta", "preds/Softmax:0", "X:0", (1, 3000, 1, 3)),
        ("mnist-cnn-v1/cnn_simple.ckpt-4.meta", "MatMul:0", "Placeholder:0", (2, 784)),
    ],
)
def test_corpus_checkpoints_freeze(tmp_path, entry, output, data, shape):
    frozen = gw.load(CORPUS / entry).subgraph(output, freeze=True)
    feeds = {f"{node.name}:0": 0 for node in frozen.nodes.values() if node.op == "Placeholder"}
    feeds[data] = np.random.default_rng(0).random(shape)
    original = tf1.MetaGraphDef.FromString((CORPUS / entry).read_bytes())
    for node in original.graph_def.node:
        node.attr.pop("_output_shapes", None)
    with tf1.Session(graph=tf.Graph()) as session:
        saver = tf1.train.import_meta_graph(original, clear_devices=True)
        saver.restore(session, str(CORPUS / entry).removesuffix(".meta"))
        assert_close(run_file(frozen.save(tmp_path / "frozen.pb"), output, feeds), session.run(output, feeds))
