"""Subgraphs, their scopes, and saving them."""

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.formats.atomic import atomic_file
from tests.checkpoints.samples import save_session, tf1, variable
from tests.editing.oracle import assert_close, imported, run_file, run_restored

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module")
def meta(tmp_path_factory):
    was_enabled = tf1.control_flow_v2_enabled()
    tf1.disable_control_flow_v2()
    with tf.Graph().as_default():
        with tf1.variable_scope("net"):
            x = tf1.placeholder(tf.float32, (None, 3), "x")
            table = variable("table", (3, 3), partitioner=tf1.fixed_size_partitioner(2))
            bias = variable("bias", (3,), resource=True)
            hidden = tf.matmul(x, table, name="hidden")
            looped = tf.while_loop(lambda i, h: i < 2, lambda i, h: (i + 1, h + bias), (0, hidden))[1]
            y = tf.identity(looped, "y")
            tf1.add_to_collection("outputs", y)
        first, second = tf.split(y, 2, name="split")
        with tf1.colocate_with(x):
            tf1.add_to_collection("outputs", tf.subtract(first, second, "gap"))
        tf1.add_to_collection("numbers", 7)
        path, _ = save_session(tmp_path_factory.mktemp("model"), tf1.train.Saver({"b": bias, "t": table}))
    if was_enabled:
        tf1.enable_control_flow_v2()
    return path


def test_an_input_becomes_a_placeholder_of_its_dtype_and_shape(meta, tmp_path):
    part = gw.load(meta).subgraph("gap", "net/y")
    assert [node.op for node in part.nodes.values()] == ["Placeholder", "Const", "Split", "Sub"]
    assert (part.tensor("net/y").dtype, part.tensor("net/y").shape) == ("float32", (None, 3))
    assert "_class" not in part.nodes["gap"].attrs
    assert dict(part.collections) == {"numbers": [7], "outputs": ["net/y:0", "gap:0"]}
    assert part.saver_def is None
    assert_close(run_file(part.save(tmp_path / "part.meta"), "gap:0", {"net/y:0": X}), X[:1] - X[1:])


def test_one_output_of_several_can_be_an_input(meta, tmp_path):
    graph = gw.load(meta)
    path = graph.subgraph("gap", ["net/y", "split:1"]).save(tmp_path / "one.pb")
    assert_close(run_file(path, "gap:0", {"net/y:0": X, "split/output_1:0": X[:1] * 3}), X[:1] * -2)
    assert list(graph.subgraph("gap", ["split:0", "split:1"]).nodes) == ["split", "split/output_1", "gap"]


@pytest.mark.parametrize(
    ("outputs", "options", "words"),
    [
        ([], {}, "at least one output"),
        ("gaps", {}, 'Did you mean "gap"'),
        ("gap", {"inputs": "net/while/add_1"}, "inside a while loop"),
        ("gap", {"inputs": "net/bias"}, "is a handle"),
        ("net/table/part_0/Assign", {"inputs": "net/table/part_0"}, "needs a reference"),
        ("gap", {"export_scope": "ne"}, 'No scope "ne"'),
        ("gap", {"import_scope": "two words"}, "does not allow"),
    ],
)
def test_impossible_cuts_are_explained(meta, outputs, options, words):
    with pytest.raises(gw.GraphError, match=words):
        gw.load(meta).subgraph(outputs, **options)


def test_stripping_a_scope_never_merges_two_nodes():
    graph = gw.load(b'node { name: "x" op: "NoOp" } node { name: "net/x" op: "NoOp" input: "^x" }')
    with pytest.raises(gw.GraphError, match='both "x" and "net/x"'):
        graph.subgraph("net/x", export_scope="net")


def test_a_dangling_input_stays_dangling_and_is_no_output():
    graph = gw.load(b'node { name: "y" op: "Neg" input: "lost" }')
    assert graph.subgraph("y", import_scope="a").nodes["a/y"].inputs == ["a/lost:0"]
    with pytest.raises(gw.GraphError, match='"lost" cannot be an output'):
        graph.subgraph("lost", freeze=True)


def test_a_renamed_subgraph_keeps_its_weights_and_leaves_the_original_alone(meta):
    graph = gw.load(meta)
    part = graph.subgraph("gap", export_scope="net", import_scope="copy").subgraph("copy/gap", import_scope="again")
    graph.subgraph("gap", freeze=True)
    assert_close(part.run("again/copy/gap:0", {"again/copy/x:0": X}), run_restored(meta, "gap:0", {"net/x:0": X}))
    assert part.variables["again/copy/table/part_1"].slice_info.full_name == "again/copy/table"
    assert not gw.diff(graph, meta)


def test_a_cut_without_weights_runs_from_its_initializers(meta):
    with pytest.warns(gw.UninitializedWarning):
        assert gw.load(meta, checkpoint=False).subgraph("net/y").run("net/y:0", {"net/x:0": X}).shape == (2, 3)


def test_stale_shapes_do_not_stop_tensorflow(meta, tmp_path):
    stale = tf1.MetaGraphDef.FromString(meta.read_bytes())
    next(node for node in stale.graph_def.node if node.name == "gap").attr["_output_shapes"].list.shape[0].dim.add()
    with pytest.raises(ValueError, match="_output_shapes"), tf.Graph().as_default():
        tf1.train.import_meta_graph(stale)
    assert imported(gw.load(stale).subgraph("gap").save(tmp_path / "part.meta")).get_operation_by_name("gap")


def assert_agrees(ours, meta_graph):
    """Every node and collected item of ours is also in TensorFlow's MetaGraph, which may have more."""
    theirs = gw.load(meta_graph)
    differences = gw.diff(theirs, ours)
    assert (differences.added, differences.details) == ([], {})
    assert any(node.op == "Enter" for node in ours.nodes.values())
    for key in ("variables", "trainable_variables", "outputs"):
        assert ours.collections[key] == theirs.collections[key][: len(ours.collections[key])]
    assert len(ours.collections["variables"]) == 3
    [our_loop], [their_loop] = (graph.collections["while_context"] for graph in (ours, theirs))
    for field in ("context_name", "pivot_name", "pivot_for_body_name"):
        assert getattr(our_loop, field) == getattr(their_loop, field)
    assert set(our_loop.values_def.values) <= set(their_loop.values_def.values)


def test_export_scope_strips_as_tensorflow_does(meta, tmp_path):
    with imported(meta).as_default():
        theirs = tf1.train.export_meta_graph(export_scope="net")
    ours = gw.load(meta).subgraph("net/y", export_scope="net")
    assert_agrees(ours, theirs)
    with tf1.Session(graph=imported(ours.save(tmp_path / "part.meta"))) as session:
        session.run(tf1.global_variables_initializer())
        assert session.run(tf.gradients(tf1.get_collection("outputs"), tf1.trainable_variables()), {"x:0": X})


def test_import_scope_prepends_as_tensorflow_does(meta):
    with tf.Graph().as_default():
        tf1.train.import_meta_graph(str(meta), import_scope="outer/copy")
        theirs = tf1.train.export_meta_graph()
    assert_agrees(gw.load(meta).subgraph("gap", import_scope="outer/copy"), theirs)


def test_a_cut_keeps_the_saver_if_it_has_its_nodes(meta):
    graph = gw.load(meta)
    part = graph.subgraph([graph.saver_def.save_tensor_name, graph.saver_def.restore_op_name], import_scope="a")
    assert part.saver_def.restore_op_name == f"a/{graph.saver_def.restore_op_name}"
    part.run(part.saver_def.restore_op_name)
    assert_close(part.run("a/net/bias/Read/ReadVariableOp:0"), graph.checkpoint["b"])


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt", ".meta"])
def test_a_whole_graph_is_saved_as_it_was(meta, tmp_path, suffix):
    graph = gw.load(meta, checkpoint=False)
    copy = gw.load(graph.save(tmp_path / f"模型 [1]{suffix}"))
    assert list(copy.nodes) == list(graph.nodes)
    assert not gw.diff(graph, copy)
    assert bool(copy.collections) == (suffix == ".meta")


def test_saving_never_overwrites_unless_told_to(meta, tmp_path):
    graph, path = gw.load(meta), tmp_path / "mine.pb"
    path.write_text("mine")
    for target, words in {path: "overwrite=True", tmp_path / "a.bin": "End its name", path / "a.pb": "folder"}.items():
        with pytest.raises(gw.GraphError, match=words):
            graph.save(target)
    assert path.read_text() == "mine"
    assert "gap" in gw.load(graph.save(path, overwrite=True)).nodes
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_or_overtaken_write_changes_nothing(tmp_path):
    path = tmp_path / "graph.pb"
    with pytest.raises(gw.GraphError, match="already exists"), atomic_file(path, overwrite=False):
        path.write_text("first")
    with pytest.raises(KeyboardInterrupt), atomic_file(path, overwrite=True) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert {each: each.read_text() for each in tmp_path.iterdir()} == {path: "first"}
