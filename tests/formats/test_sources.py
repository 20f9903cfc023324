"""Files and folders as people have them, written by TensorFlow."""

import gzip
import io
import random
import shutil
import tarfile
import zipfile
from contextlib import suppress

import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import graphwidget as gw
from graphwidget.formats import disk
from graphwidget.formats.loading import load_model

v1 = tf.compat.v1


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A training folder in which "w" is 9 at step 9 and 10 at step 10."""
    folder = tmp_path_factory.mktemp("models") / "run [1] 模型"
    with tf.Graph().as_default() as graph, v1.Session() as session:
        weight = v1.get_variable("w", [], use_resource=False)
        tf.multiply(v1.placeholder(tf.float32, name="x"), weight, name="y")
        saver = v1.train.Saver()
        folder.mkdir()
        for step in (9, 10):
            session.run(weight.assign(step))
            saver.save(session, str(folder.parent / "saved/model.ckpt"), step)
        shutil.copytree(folder.parent / "saved", folder, dirs_exist_ok=True)
        shutil.rmtree(folder.parent / "saved")
        (folder / "graph.pbtxt").write_text(str(graph.as_graph_def()))
        (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
        builder = v1.saved_model.Builder(str(folder.parent / "export"))
        builder.add_meta_graph_and_variables(session, ["train"])
        builder.add_meta_graph(["serve"])
        builder.save()
        with v1.summary.FileWriter(str(folder.parent / "logs/train"), graph):
            pass
    shutil.move(folder.parent / "export", folder / "export")
    shutil.move(next(folder.parent.glob("logs/train/*")), folder / "events.out.tfevents.1")
    return folder


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "copy")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, 10) for name in ("", "checkpoint", "graph.pbtxt", "export", "export/saved_model.pb")],
        *[(f"model.ckpt-9{ending}", 9) for ending in ("", ".meta", ".index", ".data-00000-of-00001")],
    ],
)
def test_every_spelling_finds_its_weights(run, name, value):
    graph = gw.load(run / name)
    assert "y" in graph.nodes
    assert graph.checkpoint["w"] == value
    if name != "graph.pbtxt":
        assert gw.load(run / "graph.pb", checkpoint=str(run / name)).checkpoint["w"] == value
    assert not gw.load(run / name, checkpoint=False).checkpoint


@pytest.mark.parametrize(
    ("recorded", "value"), [(r"C:\\runs\\model.ckpt-9", 9), (r"C:\new\model.ckpt-9", 9), ("/gone/other", 10)]
)
def test_the_state_file_may_come_from_another_machine(copy, recorded, value):
    (copy / "checkpoint").write_text(f'model_checkpoint_path: "{recorded}"\r\n')
    assert gw.load(copy).checkpoint["w"] == value


def test_a_checkpoint_without_a_graph_says_so(copy):
    (copy / "model.ckpt-10.meta").unlink()
    graph = gw.load(copy / "model.ckpt-10")
    assert (len(graph.nodes), graph.checkpoint["w"]) == (0, 10)
    assert "stores no graph" in graph.warnings[0]
    assert gw.load(copy).run("y:0", {"x": 2.0}) == 20


def test_another_models_checkpoint_is_not_borrowed(copy):
    (copy / "other.pbtxt").write_text((copy / "graph.pbtxt").read_text().replace("DT_FLOAT", "DT_DOUBLE"))
    model = load_model(copy / "other.pbtxt")
    assert not model.weights.entries
    assert "other variables" in model.origin.weights_note


def test_broken_weights_do_not_stop_the_graph(copy):
    (copy / "model.ckpt-10.index").write_bytes(b"broken")
    graph = gw.load(copy / "model.ckpt-10.meta")
    assert "y" in graph.nodes
    assert "no weights" in graph.warnings[0]


def test_opening_needs_no_data_file(copy):
    (copy / "model.ckpt-10.data-00000-of-00001").unlink()
    assert list(gw.load(copy).checkpoint) == list(gw.load(copy / "graph.pbtxt").checkpoint) == ["w"]


def test_tags_and_index_choose_a_graph(run):
    assert gw.load(run / "export").meta_info.tags == ["serve"]
    assert gw.load(run / "export", tags="train").meta_info.tags == ["train"]
    assert load_model(run / "export").origin.reopen(0).meta.meta_info_def.tags == ["train"]
    assert gw.load(run, index=1).checkpoint["w"] == 9
    with pytest.raises(gw.GraphError, match=r"\[train\] or \[serve\]"):
        gw.load(run / "export", tags=["gpu"])
    with pytest.raises(gw.GraphError, match=r"0 \(train\), 1 \(serve\)"):
        gw.load(run / "export", index=2)


def test_a_log_folder_opens_despite_a_cut_record(run, tmp_path):
    (tmp_path / "train").mkdir()
    (tmp_path / "train/events.out.tfevents.1").write_bytes((run / "events.out.tfevents.1").read_bytes()[:-9])
    graph = gw.load(tmp_path)
    assert "y" in graph.nodes
    assert "truncated" in graph.warnings[0]


def test_a_traced_function_is_a_graph(tmp_path):
    with tf.summary.create_file_writer(str(tmp_path)).as_default():
        tf.summary.trace_on()
        tf.function(lambda x: tf.tanh(x, name="squash"))(tf.ones(2))
        tf.summary.trace_export("trace", step=0)
        tf.summary.flush()
    assert [node.op for node in gw.load(tmp_path).nodes.values() if "squash" in node.name] == ["Tanh"]


FILES = ["graph.pb", "graph.pbtxt", "model.ckpt-9.meta", "export/saved_model.pb", "events.out.tfevents.1"]


@pytest.mark.parametrize("name", FILES)
def test_content_tells_the_kind(run, tmp_path, name):
    data, nodes = (run / name).read_bytes(), list(gw.load(run / name).nodes)
    (tmp_path / "wrong.onnx").write_bytes(gzip.compress(data))
    assert list(gw.load(tmp_path / "wrong.onnx").nodes) == list(gw.load(data).nodes) == nodes


def test_a_text_saved_model_opens(run):
    text = str(saved_model_pb2.SavedModel.FromString((run / "export/saved_model.pb").read_bytes()))
    assert gw.load(text.encode()).meta_info.tags == ["serve"]


@pytest.mark.parametrize("name", [*FILES, "gzip"])
def test_cut_or_flipped_bytes_give_a_graph_or_a_graph_error(run, name):
    data = gzip.compress((run / FILES[0]).read_bytes(), mtime=0) if name == "gzip" else (run / name).read_bytes()
    rng, refused = random.Random(name), 0
    for trial in range(200):
        damaged = bytearray(data if trial % 4 else data[: rng.randrange(1, len(data))])
        damaged[rng.randrange(len(damaged))] ^= 1 << rng.randrange(8)
        try:
            graph = gw.load(damaged)
        except gw.GraphError:
            refused += 1
            continue
        dict(graph.collections), dict(graph.variables), graph.warnings
        for node in graph.nodes.values():
            with suppress(gw.GraphError):
                node.inputs, node.outputs, dict(node.attrs)
    assert refused


def zipped(member):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(member, "")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"\n<!DOCTYPE html>", "HTML"),
        (b"\x08\x07\x12\x07pytorch\x3a\x05\x0a\x03\x0a\x01x", "ONNX"),
        (b"\x1c\0\0\0TFL3\0\0", "damaged TFLite"),
        (b"\x89HDF\r\n\x1a\n", "damaged HDF5"),
        (b'{"nodes": []}', "JSON, but neither"),
        (zipped("saved_model.pb"), "zip"),
        (gzip.compress(tarfile.TarInfo("model").tobuf()), "tar"),
        ("node {}".encode("utf-16"), "UTF-16"),
        (b"\x0a\x20\x0a\x01x\x12\x04No", "truncated"),
        (b"item { id: 1 }", "label map"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named(tmp_path, data, cause):
    (tmp_path / "model.pb").write_bytes(data)
    with pytest.raises(gw.GraphError, match=f"model.pb is .*{cause}"):
        gw.load(tmp_path / "model.pb")


def test_a_missing_file_suggests_near_names(run, monkeypatch):
    monkeypatch.setenv("HOME", str(run))
    with pytest.raises(gw.GraphError, match=r"Did you mean .*graph\.pbtxt"):
        gw.load("~/grahp.pbtxt")


def test_the_size_limit_holds_after_gunzip(monkeypatch):
    monkeypatch.setattr(disk, "MAX_GRAPH_BYTES", 10_000)
    with pytest.raises(gw.GraphError, match="limit of 10,000"):
        gw.load(gzip.compress(b"node {}\n" * 2000) + gzip.compress(b"node {}"))


def test_only_slow_loads_show_progress(run, monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("graphwidget.api.progress._QUIET_SECONDS", 1000)
    graph = gw.load(run / "graph.pbtxt")
    assert capsys.readouterr().err == ""
    assert gw.load(graph) is graph
    monkeypatch.setattr("graphwidget.api.progress._QUIET_SECONDS", 0)
    gw.load(run / "graph.pbtxt")
    assert "Reading graph.pbtxt" in capsys.readouterr().err
