"""Files that hold several graphs, or a graph and its weights."""

from contextlib import suppress

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.formats import graph_files
from graphwidget.formats.wire import encode_varint

v1 = tf.compat.v1


def logged(folder, *names):
    with tf.Graph().as_default(), v1.summary.FileWriter(str(folder)) as writer:
        for name in names:
            with tf.Graph().as_default() as graph:
                tf.constant(1.0, name=name)
            writer.add_graph(graph)
    return folder


def test_a_newer_graph_in_an_event_file_is_pointed_out(tmp_path):
    graph = gw.load(logged(tmp_path, "old", "between", "new"))
    assert list(graph.nodes) == ["old"]
    (warning,) = graph.warnings
    assert "newer one that differs: GraphDef at step 0 (3 of 3)" in warning
    assert "`index=2`" in warning
    newest = gw.load(tmp_path, index=2)
    assert (list(newest.nodes), newest.warnings) == (["new"], [])


def test_a_graph_that_is_logged_again_is_no_news(tmp_path):
    assert gw.load(logged(tmp_path, "same", "same")).warnings == []


def test_traces_can_be_told_apart(tmp_path):
    with tf.summary.create_file_writer(str(tmp_path)).as_default():
        tf.summary.trace_on(graph=True)
        for function in (lambda x: x * 2, lambda x: x * 3, lambda x: tf.sin(x)):
            tf.function(function, autograph=False)(tf.constant(1.0))
        tf.summary.trace_export("t", step=0)
    labels = gw.load(tmp_path)._model.origin.choices
    assert len(set(labels)) == len(labels) >= 3
    (sine,) = (index for index, label in enumerate(labels) if "Sin" in label)
    assert gw.load(tmp_path, index=sine).find(op="Sin")


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("magenta") / "model.ckpt"
    with tf.Graph().as_default(), v1.Session() as session:
        weight = v1.Variable([0.0, 0.0], name="w")
        tf.identity(weight * 2.0, name="y")
        session.run(weight.assign([3.0, 4.0]))
        v1.train.Saver(write_version=1).save(session, str(prefix))
    return prefix.read_bytes(), prefix.with_suffix(".ckpt.meta").read_bytes()


def bundle(checkpoint, meta_graph):
    fields = enumerate((b"\x0a\x04tune", checkpoint, meta_graph), start=1)
    return b"".join(bytes([number << 3 | 2]) + encode_varint(len(content)) + content for number, content in fields)


def test_a_magenta_bundle_runs_with_its_own_weights(parts, tmp_path, monkeypatch):
    monkeypatch.setattr(graph_files, "_LEAST_MAPPED_BYTES", 1)
    (tmp_path / "tune.mag").write_bytes(bundle(*parts))
    for source in (tmp_path / "tune.mag", tmp_path, bundle(*parts)):
        np.testing.assert_array_equal(gw.load(source).run("y:0"), [6, 8])


def test_a_bundle_with_unreadable_weights_still_gives_its_graph(parts):
    graph = gw.load(bundle(b"\xff" * 40, parts[1]))
    assert "y" in graph.nodes
    assert "no weights" in graph.warnings[0]
    with pytest.raises(gw.GraphError, match="truncated Magenta bundle"):
        gw.load(bundle(*parts)[:-9])


def test_a_bundle_with_a_flipped_byte_opens_or_is_refused(parts):
    whole, random, opened = bundle(*parts), np.random.default_rng(0), 0
    for position in random.integers(0, len(parts[0]) + 40, 60):
        damaged = bytearray(whole)
        damaged[position] ^= 0xFF
        with suppress(gw.GraphError):
            graph = gw.load(damaged)
            opened += 1
            np.testing.assert_array_equal(graph.variables["w"].value, [3, 4])
    assert opened > 30
