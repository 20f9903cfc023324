"""What a loader does before the first run: tables, init ops and assets."""

import shutil

import pytest
import tensorflow as tf

import graphwidget as gw
from tests.editing.oracle import run_file
from tests.runtime.engines import load, v1, variable


def vocabulary(path):
    return tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(str(path), tf.string, -2, tf.int64, -1), -1)


def export_with_vocabulary(folder):
    """A TensorFlow 2 SavedModel, moved away from the file that it was built with."""
    (folder / "words.txt").write_text("cat\ndog\n")
    module = tf.Module()
    module.words, module.counts = (
        vocabulary(folder / "words.txt"),
        tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0),
    )
    module.counts.insert(["dog"], tf.constant([500], tf.int64))
    module.offset = tf.Variable(10, dtype=tf.int64, name="offset")
    serve = tf.function(lambda word: module.words.lookup(word) + module.counts.lookup(word) + module.offset)
    tf.saved_model.save(module, str(folder / "built"), serve.get_concrete_function(tf.TensorSpec([None], tf.string)))
    (folder / "words.txt").unlink()
    return gw.load(shutil.move(folder / "built", folder / "moved"))


def test_a_saved_models_tables_are_filled_when_a_fetch_needs_them(tmp_path):
    graph = export_with_vocabulary(tmp_path)
    result = graph.run(graph.outputs()[0], {"serving_default_word": ["dog", "cat", "eel"]})
    assert result.tolist() == [511, 10, 9]


@pytest.mark.filterwarnings("error::graphwidget.UninitializedWarning")
def test_the_main_op_runs_once_after_the_restore(graph, tmp_path):
    counter = variable(1, "counter")
    with v1.Session() as session:
        session.run(v1.assign(counter, 5))
        builder = v1.saved_model.Builder(str(tmp_path / "model"))
        main_op = tf.group(v1.assign_add(counter, 10), tf.io.read_file("unrelated"))
        builder.add_meta_graph_and_variables(session, ["serve"], main_op=main_op)
        builder.save()
    ours = gw.load(tmp_path / "model")
    assert [ours.run("counter:0"), ours.run("counter/read:0"), ours.session().variables["counter"]] == [15, 15, 15]


def test_a_main_op_that_initializes_wins_over_the_checkpoint_in_runs_and_cuts(graph, tmp_path):
    reset, kept = variable(1, "reset", resource=True), variable(2, "kept", resource=True)
    tf.add(reset, kept, "y")
    with v1.Session() as session:
        session.run([reset.assign(70), kept.assign(20)])
        builder = v1.saved_model.Builder(str(tmp_path / "model"))
        builder.add_meta_graph_and_variables(session, ["serve"], main_op=tf.group(reset.initializer))
        builder.save()
    with v1.Session(graph=tf.Graph()) as session:
        v1.saved_model.load(session, ["serve"], str(tmp_path / "model"))
        assert session.run("y:0") == 21
    ours = gw.load(tmp_path / "model")
    assert [each.run("y:0") for each in (ours, ours.subgraph("y"), ours.subgraph("y", freeze=True))] == [21] * 3
    session = ours.session()
    session.run("AssignVariableOp")
    assert [ours.subgraph("y", freeze=freeze, session=session).run("y:0") for freeze in (False, True)] == [90, 90]


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_tables_of_a_model_that_was_saved_again_are_filled_cut_and_frozen(tmp_path):
    export_with_vocabulary(tmp_path)
    loaded = tf.saved_model.load(str(tmp_path / "moved"))
    tf.saved_model.save(loaded, str(tmp_path / "again"), loaded.signatures)
    graph, feeds = gw.load(tmp_path / "again"), {"serving_default_word:0": ["dog", "cat", "eel"]}
    output = graph.outputs()[0].name
    assert not graph.find(op="HashTableV2")
    with graph.session(engine="tensorflow") as remote:
        for runner in (graph, remote, graph.subgraph(output)):
            assert runner.run(output, feeds).tolist() == [511, 10, 9]
    frozen = graph.subgraph(output, freeze=True).save(tmp_path / "frozen.pb")
    assert run_file(frozen, output, feeds).tolist() == gw.load(frozen).run(output, feeds).tolist() == [511, 10, 9]


def test_a_model_in_a_hubs_cache_reads_its_linked_assets(tmp_path):
    export_with_vocabulary(tmp_path)
    (tmp_path / "blobs").mkdir()
    for number, file in enumerate([each for each in (tmp_path / "moved").rglob("*") if each.is_file()]):
        file.symlink_to(file.rename(tmp_path / "blobs" / str(number)))
    graph = gw.load(tmp_path / "moved")
    assert graph.run(graph.outputs()[0], {"serving_default_word": ["dog"]}).tolist() == [511]


def test_a_bare_graph_fills_its_tables(graph):
    found = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [7]), -1).lookup(tf.constant(["a"]))
    assert gw.load(graph.as_graph_def()).run(found).tolist() == [7]


def test_no_file_outside_the_models_assets_is_read(graph, tmp_path):
    (tmp_path / "private.txt").write_text("cat\n")
    found = vocabulary(tmp_path / "private.txt").lookup(tf.constant(["cat"]))
    with pytest.raises(gw.GraphError, match="not in the assets folder"):
        load(graph).run(found)


def test_an_asset_that_links_outside_is_not_read(tmp_path):
    graph = export_with_vocabulary(tmp_path)
    asset = tmp_path / "moved/assets/words.txt"
    asset.symlink_to(asset.rename(tmp_path / "private.txt"))
    with pytest.raises(gw.GraphError, match=r"is a link to .*private.txt"):
        graph.run(graph.outputs()[0], {"serving_default_word": ["cat"]})
