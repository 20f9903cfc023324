"""Save ops write what TensorFlow reads, only where they may. Restore ops read the loaded checkpoint."""

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.formats.checkpoint import merge_checkpoints, open_checkpoint, write_checkpoint
from graphwidget.model.dtypes import dtype_of
from graphwidget.model.weights import SavedTensor
from tests.checkpoints.samples import (
    V1_DTYPES,
    V2_DTYPES,
    assert_same,
    restored,
    sample_values,
    save_session,
    tf1,
    variable,
    write,
)
from tests.runtime.engines import assert_graph_has

SAVERS = {
    "V2": {},
    "sharded": {"sharded": True},
    "V1": {"write_version": 1},
    "V1 sharded": {"write_version": 1, "sharded": True},
}
each_saver = pytest.mark.parametrize("options", SAVERS.values(), ids=SAVERS)


def saved(key, value):
    return SavedTensor(key, dtype_of(value), value, value.shape)


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def make_model(folder, options):
    """Variables on two devices, so that a sharded saver writes two shards."""
    folder.mkdir()
    with tf.Graph().as_default() as graph:
        with tf.device("/cpu:0"):
            weight = variable("w")
        variable("table", (7, 2), partitioner=tf1.fixed_size_partitioner(3))
        tf1.assign_add(weight, tf.ones((2, 3)), name="step")
        saver = tf1.train.Saver(**options)
        meta, values = save_session(folder, saver)
    return gw.load(meta), values, graph, saver


def run_save(session, graph, name):
    return session.run(graph.saver_def.save_tensor_name, {graph.saver_def.filename_tensor_name: str(name)}).item()


@pytest.mark.parametrize("legacy", [False, True], ids=["V2", "V1"])
def test_tensorflow_reads_every_dtype_that_we_write(tmp_path, legacy):
    values = sample_values(V1_DTYPES if legacy else V2_DTYPES)
    values |= {f"many/{n}/{'x' * 2000}": np.array(n) for n in range(150)}  # more than one block
    write_checkpoint(tmp_path / "out", [saved(key, value) for key, value in values.items()], legacy=legacy)
    ours = open_checkpoint(tmp_path / "out")
    for key, value in values.items():
        assert_same(restored(tmp_path / "out", key, tf.as_dtype(dtype_of(value))), value)
        assert_same(ours.read(key), value)


def test_a_key_cannot_be_saved_twice(tmp_path):
    one = saved("a", np.ones(2))
    for legacy in (False, True):
        with pytest.raises(gw.GraphError, match="Two different values"):
            write_checkpoint(tmp_path / "out", [one, one], legacy=legacy)
    assert not files_in(tmp_path)
    for name in "xy":
        write_checkpoint(tmp_path / name, [one])
    with pytest.raises(gw.GraphError, match="Two different values"):
        merge_checkpoints([tmp_path / "x", tmp_path / "y"], tmp_path / "out")


@each_saver
def test_tensorflow_restores_what_a_session_saves(tmp_path, options):
    graph, values, their_graph, saver = make_model(tmp_path / "model", options)
    session = graph.session(save_dir=tmp_path / "out")
    session.run("step")
    written = run_save(session, graph, "trained").decode()
    expected_files = {path.name.replace("model", "trained") for path in (tmp_path / "model").iterdir()}
    assert {path.name for path in files_in(tmp_path / "out")} == expected_files - {"checkpoint", "trained.meta"}
    values["w"] += 1
    with tf1.Session(graph=their_graph) as theirs:
        saver.restore(theirs, str(tmp_path / "out" / written))
        for name, value in values.items():
            assert_same(theirs.run(f"{name}:0"), value)
        assert_graph_has("SaveSlices" if options.get("write_version") == 1 else "SaveV2 RestoreV2")


@each_saver
def test_restore_ops_read_the_loaded_checkpoint_whatever_is_fed(tmp_path, options):
    graph, values, *_ = make_model(tmp_path / "model", options)
    graph.run("step")
    graph.run(graph.saver_def.restore_op_name, {graph.saver_def.filename_tensor_name: str(tmp_path / "elsewhere")})
    for name, value in values.items():
        assert_same(graph.run(f"{name}:0"), value)


@each_saver
def test_saving_is_refused_outside_save_dir_and_over_the_models_files(tmp_path, options):
    graph, *_ = make_model(tmp_path / "model", options)
    (tmp_path / "model/link").symlink_to(tmp_path)
    before = files_in(tmp_path)
    with pytest.raises(gw.GraphError, match="save_dir"):
        run_save(graph.session(), graph, tmp_path / "new")
    session = graph.session(save_dir=tmp_path / "model")
    for name in (tmp_path / "new", "../new", "link/new", tmp_path / "model"):
        with pytest.raises(gw.GraphError, match="outside save_dir"):
            run_save(session, graph, name)
    for name in ("model", tmp_path / "model/model", "link/model/model"):
        with pytest.raises(gw.GraphError, match="loaded checkpoint"):
            run_save(session, graph, name)
    assert files_in(tmp_path) == before


def test_a_v1_saver_never_replaces_another_kind_of_file(tmp_path):
    graph, *_ = make_model(tmp_path / "model", SAVERS["V1"])
    before = files_in(tmp_path)
    with pytest.raises(gw.GraphError, match="not a checkpoint"):
        run_save(graph.session(save_dir=tmp_path / "model"), graph, "model.meta")
    assert files_in(tmp_path) == before


def test_the_oldest_ops_save_and_restore_whole_tensors(tmp_path):
    with tf.Graph().as_default() as source:
        tf.raw_ops.Save(filename="old", tensor_names=["a"], data=[tf.constant([1, 2])], name="save")
        tf.raw_ops.Restore(file_pattern="old", tensor_name="a", dt=tf.int32, name="right")
        tf.raw_ops.Restore(file_pattern="old", tensor_name="a", dt=tf.float32, name="other_dtype")
        tf.raw_ops.Restore(file_pattern="old", tensor_name="b", dt=tf.int32, name="other_key")
    gw.load(source.as_graph_def()).session(save_dir=tmp_path).run("save")
    graph = gw.load(source.as_graph_def(), checkpoint=tmp_path / "old")
    assert_same(graph.run("right:0"), restored(tmp_path / "old", "a", tf.int32))
    for name, words in {"other_dtype": "is int32", "other_key": 'no key "b"'}.items():
        with pytest.raises(gw.GraphError, match=words):
            graph.run(f"{name}:0")


def test_a_restored_slice_has_a_known_shape(tmp_path):
    graph, *_ = make_model(tmp_path / "model", {})
    assert [graph.tensor(f"save/RestoreV2:{port}").shape for port in range(4)] == [(3, 2), (2, 2), (2, 2), None]


def test_a_tf2_model_saves_a_checkpoint_that_tensorflow_restores(tmp_path):
    module = tf.Module()
    module.w = tf.Variable([1.0, 2.0])
    tf.saved_model.save(module, str(tmp_path / "model"))
    graph = gw.load(tmp_path / "model")
    run_save(graph.session(save_dir=tmp_path), graph, "copy")
    module.w.assign([0.0, 0.0])
    tf.train.Checkpoint(module).read(str(tmp_path / "copy")).assert_existing_objects_matched()
    assert module.w.numpy().tolist() == [1, 2]


def test_shard_names_and_restored_slices_equal_tensorflows(tmp_path):
    path = str(write(tmp_path / "old", [("a", "", np.arange(12).reshape(3, 4))], legacy=True))
    with tf.Graph().as_default() as source, tf1.Session() as theirs:
        tensors = [
            tf.raw_ops.ShardedFilename(basename="a/%s", shard=3, num_shards=123456),
            tf.raw_ops.ShardedFilespec(basename="", num_shards=4),
            tf.raw_ops.RestoreSlice(file_pattern=path, tensor_name="a", shape_and_slice="3 4 -:1,2", dt=tf.int64),
        ]
        expected = theirs.run(tensors)
    results = gw.load(source.as_graph_def(), checkpoint=path).run(tensors)
    assert [each.tolist() for each in results] == [*expected[:2], expected[2].tolist()]


@pytest.mark.parametrize("delete_old_dirs", [False, True])
@pytest.mark.parametrize("allow_missing_files", [False, True])
def test_merging_leaves_the_files_that_tensorflow_leaves(tmp_path, delete_old_dirs, allow_missing_files):
    flags = {"delete_old_dirs": delete_old_dirs, "allow_missing_files": allow_missing_files}

    def merge_in(folder):
        (folder / "parts").mkdir(parents=True)
        parts = [str(write(folder / "parts" / key, [(key, "", 1.0)])) for key in "ab"]
        parts += [str(folder / "parts/absent")] * allow_missing_files
        with tf.Graph().as_default() as source:
            tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=str(folder / "all"), **flags)
        return source

    with tf1.Session(graph=merge_in(tmp_path / "theirs")) as session:
        session.run("MergeV2Checkpoints")
    gw.load(merge_in(tmp_path / "ours").as_graph_def()).session(save_dir=tmp_path).run("MergeV2Checkpoints")
    ours, theirs = ({path.name for path in files_in(tmp_path / side)} for side in ("ours", "theirs"))
    assert ours == theirs
    assert restored(tmp_path / "ours/all", "b", tf.float32) == 1


def test_a_failed_save_of_v1_shards_keeps_all_the_earlier_ones(tmp_path):
    with tf.Graph().as_default() as made:
        first = tf.raw_ops.Save(
            filename="m-00000-of-00002", tensor_names=["a"], data=[tf1.placeholder(tf.int32, name="a")]
        )
        with tf.control_dependencies([first]):
            keys = tf1.placeholder(tf.string, name="keys")
            tf.raw_ops.Save(filename="m-00001-of-00002", tensor_names=keys, data=[2], name="save_all")
    session = gw.load(made).session(save_dir=tmp_path)
    session.run("save_all", {"a": 1, "keys": ["b"]})
    with pytest.raises(gw.GraphError, match="empty name"):
        session.run("save_all", {"a": 7, "keys": [""]})
    assert open_checkpoint(tmp_path / "m").read("a") == 1
    assert len(list(tmp_path.iterdir())) == 2
