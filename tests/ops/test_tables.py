import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from tests.ops.oracle import assert_same
from tests.runtime.engines import assert_graph_has

raw = tf.raw_ops
VOCABULARY = b"cat\t7\r\ndog\t8\nb\xc3\xa9e\t9"


def replay(graph, steps, source=None):
    ours = gw.load(source or graph.as_graph_def())
    with tf.compat.v1.Session(graph=graph) as session:
        for step in steps:
            if isinstance(step, tf.Operation):
                session.run(step)
                ours.run(step.name)
            else:
                value = session.run(step)
                assert_same(ours.run(step.name), value)
                assert tf.TensorShape(ours.tensor(step.name).shape).is_compatible_with(np.shape(value))


@pytest.mark.parametrize("version", ["", "V2"])
@pytest.mark.parametrize("filler", ["InitializeTable", "LookupTableImport"])
def test_a_hash_table_finds_what_it_was_filled_with(version, filler):
    with tf.Graph().as_default() as graph:
        table = getattr(raw, f"HashTable{version}")(key_dtype=tf.string, value_dtype=tf.int64)
        fill = getattr(raw, filler + version)(table_handle=table, keys=["a", "b"], values=np.int64([1, 2]))
        find = getattr(raw, f"LookupTableFind{version}")
        found = [find(table_handle=table, keys=keys, default_value=np.int64(-1)) for keys in ("b", [["a", "z"]])]
        size = getattr(raw, f"LookupTableSize{version}")(table_handle=table)
    replay(graph, [fill, *found, size])


@pytest.mark.parametrize("version", ["", "V2"])
@pytest.mark.parametrize("shape", [(), (2,)])
def test_a_mutable_table_follows_inserts_imports_and_removals(version, shape):
    def call(op, **arguments):
        return getattr(raw, op + version)(**arguments)

    values = np.arange(3 * np.prod(shape), dtype=np.float32).reshape(3, *shape)
    with tf.Graph().as_default() as graph:
        kind, attrs = ("MutableHashTableOfTensors", {"value_shape": shape}) if shape else ("MutableHashTable", {})
        table = {"table_handle": call(kind, key_dtype=tf.int64, value_dtype=tf.float32, **attrs)}
        found = call("LookupTableFind", **table, keys=np.int64([1, 2, 5]), default_value=values[0] - 9)
        steps = [found, call("LookupTableInsert", **table, keys=np.int64([1, 2, 1]), values=values), found]
        if version:
            steps += [raw.LookupTableRemoveV2(**table, keys=np.int64([2, 3])), found]
        steps += [call("LookupTableImport", **table, keys=np.int64([5]), values=values[:1]), found]
        steps += call("LookupTableExport", **table, Tkeys=tf.int64, Tvalues=tf.float32)
        assert_graph_has(("MutableHashTableOfTensors" if shape else "MutableHashTable") + version)
    replay(graph, steps)


def test_a_dense_table_imports_the_buckets_that_tensorflow_exports():
    def dense_table():
        reserved = {"empty_key": np.int64(-1), "deleted_key": np.int64(-2)}
        return {"table_handle": raw.MutableDenseHashTableV2(**reserved, value_dtype=tf.float32, initial_num_buckets=8)}

    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        table = dense_table()
        session.run(raw.LookupTableInsertV2(**table, keys=np.int64([4, 5]), values=[1.0, 2.0]))
        session.run(raw.LookupTableRemoveV2(**table, keys=np.int64([4])))
        keys, values = session.run(raw.LookupTableExportV2(**table, Tkeys=tf.int64, Tvalues=tf.float32))
    with tf.Graph().as_default() as graph:
        table = dense_table()
        keys, values = (tf.compat.v1.placeholder_with_default(each, None) for each in (keys, values))  # as if restored
        steps = [
            raw.LookupTableImportV2(**table, keys=keys, values=values),
            raw.LookupTableInsertV2(**table, keys=np.int64([6]), values=[3.0]),
            raw.LookupTableFindV2(**table, keys=np.int64([4, 5, 6]), default_value=0.0),
            raw.LookupTableSizeV2(**table),
        ]
    replay(graph, steps)


def vocabulary_model(folder, text, keys, default, **attrs):
    (folder / "assets").mkdir()
    (folder / "assets/words.txt").write_bytes(text)
    with tf.Graph().as_default() as graph:
        keys, default = tf.constant(keys), tf.constant(default)
        table = raw.HashTableV2(key_dtype=keys.dtype, value_dtype=default.dtype)
        path = str(folder / "assets/words.txt")
        fill = raw.InitializeTableFromTextFileV2(table_handle=table, filename=path, name="fill", **attrs)
        found = raw.LookupTableFindV2(table_handle=table, keys=keys, default_value=default)
        meta_graph = tf.compat.v1.train.export_meta_graph()
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    (folder / "saved_model.pb").write_bytes(SavedModel(meta_graphs=[meta_graph]).SerializeToString())
    return graph, [fill, found]


@pytest.mark.parametrize(
    ("keys", "default", "attrs"),
    [
        (["cat\t7", "dog\t8", "dog"], np.int64(-1), {"key_index": -2, "value_index": -1, "offset": 2}),
        (["cat", "bée"], np.int64(-1), {"key_index": 0, "value_index": 1, "offset": 2}),
        (["cat", "bée"], np.int32(-1), {"key_index": 0, "value_index": 1, "offset": 2}),
        (["cat", "bée"], -1.0, {"key_index": 0, "value_index": 1, "vocab_size": 2}),
        (np.int64([0, 1, 3]), "?", {"key_index": -1, "value_index": 0, "delimiter": "o"}),
    ],
)
def test_a_table_is_filled_from_a_text_asset(tmp_path, keys, default, attrs):
    replay(*vocabulary_model(tmp_path, VOCABULARY, keys, default, **attrs), source=tmp_path)


@pytest.mark.parametrize(
    ("text", "size", "cause"), [(b"a\n\nb", -1, "line 2 .* is empty"), (b"a\na", -1, "both"), (b"a", 2, "vocab_size")]
)
def test_a_faulty_vocabulary_is_refused_as_in_tensorflow(tmp_path, text, size, cause):
    graph, _ = vocabulary_model(tmp_path, text, "a", np.int64(0), key_index=-2, value_index=-1, vocab_size=size)
    with tf.compat.v1.Session(graph=graph) as session, pytest.raises(tf.errors.OpError):
        session.run("fill")
    with pytest.raises(gw.GraphError, match=cause):
        gw.load(tmp_path).run("fill")
