"""Whole models as ONNX: names, control flow, tables, refusals, large files, and the comparison."""

import json
import sys

import numpy as np
import onnx
import pytest
import tensorflow as tf
from click.testing import CliRunner

import graphwidget as gw
from graphwidget.api.internals import model_of
from graphwidget.cli.commands import main
from graphwidget.export.onnx import compare_onnx, saving
from graphwidget.export.onnx.comparing import run_file
from graphwidget.onnx import assembling
from graphwidget.rewrite import freezing
from tests.data import ROOT
from tests.editing.oracle import assert_close

v1 = tf.compat.v1
SHAPES = ROOT / "examples/models/shapes/model.ckpt.meta"


def built(make, dtype=tf.float32, shape=(None, 3)):
    with tf.Graph().as_default() as graph:
        tf.identity(make(v1.placeholder(dtype, shape, name="x")), name="y")
    return gw.load(graph.as_graph_def())


def assert_matches(graph, path, *values):
    graph.for_inference("y").save(path)
    onnx.checker.check_model(path, full_check=True)
    for value in values:
        assert_close(*run_file(path, {"x:0": value}), graph.run("y:0", {"x": value}))


@pytest.fixture(params=[1, 2], ids=["TF1", "TF2"])
def control_flow(request):
    was_enabled = v1.control_flow_v2_enabled()
    (v1.enable_control_flow_v2 if request.param == 2 else v1.disable_control_flow_v2)()
    yield
    (v1.enable_control_flow_v2 if was_enabled else v1.disable_control_flow_v2)()


def recurrence(x):
    steps = tf.shape(x)[0]
    rows = tf.TensorArray(tf.float32, steps, clear_after_read=False).unstack(x)

    def step(at, state, written):
        state = tf.cond(rows.read(at)[0] > 0, lambda: tf.tanh(state + rows.read(at)), lambda: state * 0.5)
        return at + 1, state, written.write(at, state)

    first = (0, tf.ones(3), tf.TensorArray(tf.float32, steps, element_shape=[3]))
    return tf.while_loop(lambda at, *_: at < tf.minimum(steps, 4), step, first)[2].stack()


def nested_loops(x):
    def step(at, total, written):
        total = tf.while_loop(lambda inner, _: inner < at, lambda inner, y: (inner + 1, y + x), (0, total))[1]
        return at + 1, total, written.write(at, total)

    first = (0, x, tf.TensorArray(tf.float32, 0, dynamic_size=True))
    return tf.while_loop(lambda at, *_: at < 3, step, first)[2].stack()


def ragged_pieces(x):
    def step(at, written):
        return at + 1, written.write(at, x[:at])

    count = tf.shape(x)[0] - 1
    first = (0, tf.TensorArray(tf.float32, count, infer_shape=False, element_shape=[None, 3]))
    return tf.while_loop(lambda at, _: at < count, step, first)[1].concat()


def pyramid(x):
    image = x[None, :, :, None]

    def step(side, total):
        return side + 1, total + tf.reduce_sum(v1.image.resize_bilinear(image, [side, side]))

    return tf.while_loop(lambda side, _: side < 5, step, (2, 0.0))[1]


def loop_in_a_branch(x):
    def doubled():
        return tf.while_loop(lambda y: tf.reduce_max(y) < 9, lambda y: [y * 2], [x])[0]

    return tf.cond(x[0, 0] > 0, doubled, lambda: tf.switch_case(tf.shape(x)[0], [lambda: x, lambda: -x, lambda: x * 3]))


@pytest.mark.parametrize("make", [recurrence, nested_loops, ragged_pieces, pyramid, loop_in_a_branch])
def test_loops_and_conditions_keep_their_values(make, control_flow, tmp_path):
    values = np.random.default_rng(0).normal(size=(6, 3)).astype("float32")
    assert_matches(built(make), tmp_path / "m.onnx", values, -values, values[:1], -values[:1])


@pytest.mark.parametrize("part", [tf.abs, tf.math.real, tf.math.imag])
def test_a_spectrum_can_be_taken_apart(part, tmp_path):
    graph = built(lambda x: part(tf.signal.stft(x, 10, 4)) + part(tf.signal.rfft(x, [17]))[:, None], shape=(None, 30))
    assert_matches(graph, tmp_path / "m.onnx", np.random.default_rng(0).normal(size=(2, 30)).astype("f"))


def test_no_update_to_the_same_place_is_lost(tmp_path):
    graph = built(lambda x: tf.scatter_nd(x, tf.ones([tf.shape(x)[0], 8]), [2, 8]), tf.int32, (None, 1))
    assert_matches(graph, tmp_path / "m.onnx", np.zeros((400_000, 1), "int32"))


@pytest.mark.parametrize(("mode", "gates"), [("lstm", 4), ("gru", 3), ("rnn_tanh", 1), ("rnn_relu", 1)])
def test_a_cudnn_network_keeps_its_values(mode, gates, tmp_path):
    random = np.random.default_rng(0)
    params = random.normal(size=2 * gates * 2 * (3 + 2 + 4 + 2 + 4)).astype("f")
    h, c = random.normal(size=(2, 3, 4, 2)).astype("f")

    def network(x):
        options = {"rnn_mode": mode, "direction": "bidirectional", "time_major": False}
        results = tf.raw_ops.CudnnRNNV3(
            input=x, input_h=h, input_c=c, params=params, sequence_lengths=[5, 0, 2], **options
        )
        return tf.concat([tf.reshape(each, [-1]) for each in results[: 3 if mode == "lstm" else 2]], 0)

    assert_matches(built(network, shape=(3, None, 3)), tmp_path / "m.onnx", random.normal(size=(3, 5, 3)).astype("f"))


def test_a_scalar_pin_on_an_old_graph_is_kept():
    graph = gw.load(b'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }')
    assert graph.with_shapes({"x": ()}).for_inference("x").tensor("x:0").shape == ()


def test_what_a_loop_keeps_for_its_gradient_is_left_out(control_flow, tmp_path):
    def differentiated(x):
        tf.gradients(y := recurrence(x), x)
        return y

    assert_matches(built(differentiated), tmp_path / "m.onnx", np.float32([[1, 2, 3], [-1, 0, 1]]))


def test_a_table_that_is_changed_is_refused(tmp_path):
    def look_up(x):
        table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0)
        with tf.control_dependencies([table.remove(x)]):
            return table.lookup(x)

    with pytest.raises(gw.GraphError, match="whose contents are not fixed"):
        built(look_up, tf.int64, [None]).for_inference("y").save(tmp_path / "m.onnx")


def test_a_table_keeps_its_contents_and_default(tmp_path):
    def look_up(x):
        return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "é"], [1.5, 2.5]), -1).lookup(x)

    path = built(look_up, tf.string, [None]).for_inference("y").save(tmp_path / "m.onnx")
    assert_close(*run_file(path, {"x:0": np.array(["é".encode(), b"b", b"a"], object)}), [2.5, -1, 1.5])


def test_names_are_the_signatures_or_else_the_tensors(tmp_path):
    module = tf.Module()
    module.f = tf.function(
        lambda image: {"score": tf.tanh(image, "squash")}, [tf.TensorSpec([None, 2])], autograph=False
    )
    tf.saved_model.save(module, tmp_path / "saved", module.f)
    signed = onnx.load(gw.load(tmp_path / "saved").save(tmp_path / "signed.onnx")).graph
    assert [each.name for each in (*signed.input, *signed.output)] == ["image", "score"]
    assert [each.dim_value or None for each in signed.input[0].type.tensor_type.shape.dim] == [None, 2]
    assert signed.node[0].name.endswith("squash/Tanh")
    plain = onnx.load(built(tf.tanh).for_inference(["y", "Tanh"]).save(tmp_path / "plain.onnx")).graph
    assert [each.name for each in (*plain.input, *plain.output)] == ["x:0", "y:0", "Tanh:0"]


@pytest.mark.parametrize(
    ("make", "cut"),
    [
        (lambda x: tf.math.digamma(tf.math.lgamma(tf.tanh(x * 2))), "['Tanh:0']"),
        (lambda x: tf.tanh(tf.math.digamma(tf.math.lgamma(x)) * 2), "['y:0'], ['Digamma:0']"),
    ],
)
def test_all_that_onnx_lacks_is_named_with_a_cut_that_converts(make, cut, tmp_path):
    graph = built(make)
    with pytest.raises(gw.GraphError, match=r'Digamma \(at "Digamma"\); Lgamma \(at "Lgamma"\)') as refusal:
        graph.for_inference("y").save(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
    assert f"`graph.for_inference({cut})`" in str(refusal.value)
    assert eval(f"graph.for_inference({cut})").save(tmp_path / "m.onnx").exists()


def test_an_unknown_rank_is_guessed_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match='rank of "x:0", which is taken to be 4'):
        graph = built(lambda x: tf.nn.max_pool2d(x, 2, 2, "SAME"), shape=None)
        assert_matches(graph, tmp_path / "m.onnx", np.arange(30, dtype="f").reshape(1, 3, 5, 2))


def test_large_weights_go_beside_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(assembling, "_MOST_INLINE_BYTES", 2000)
    weights = np.random.default_rng(0).random((3, 300), "float32")
    graph = built(lambda x: tf.tanh(x @ weights) @ weights.T)
    assert_matches(graph, tmp_path / "m.onnx", np.eye(3, dtype="f"))
    assert (tmp_path / "m.onnx").stat().st_size < weights.nbytes < (tmp_path / "m.onnx.data").stat().st_size
    (tmp_path / "m.onnx").unlink()
    with pytest.raises(gw.GraphError, match=r"m\.onnx\.data already exists"):
        graph.for_inference("y").save(tmp_path / "m.onnx")


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(freezing, "_MAX_FROZEN_BYTES", 2000)
    monkeypatch.setattr(assembling, "_MOST_INLINE_BYTES", 2000)


def test_variables_too_large_for_a_graph_become_initializers(tmp_path, low_limits, control_flow):
    random, ids = np.random.default_rng(0), np.int32([3, 199])
    with tf.Graph().as_default(), v1.Session() as session:
        table, kernel, bias = (
            v1.Variable(random.normal(size=shape).astype("f"), use_resource=v1.control_flow_v2_enabled())
            for shape in ((200, 8), (8, 8), (8,))
        )
        rows = tf.gather(table, v1.placeholder(tf.int32, [None], name="x"))
        rows = tf.while_loop(lambda at, _: at < 2, lambda at, h: (at + 1, tf.tanh(h @ kernel + bias)), (0, rows))[1]
        y = tf.cond(rows[0, 0] < 2, lambda: tf.matmul(rows, table, transpose_b=True), lambda: rows @ tf.ones([8, 200]))
        session.run(v1.global_variables_initializer())
        expected, graph = session.run(tf.identity(y, name="y"), {"x:0": ids}), gw.load(session)
    made = graph.for_inference("y")
    assert sorted(each.shape for each in made.variables.values()) == [(8, 8), (200, 8)]
    assert_close(made.run("y:0", {"x": ids}), expected)
    assert_close(graph.session(engine="onnxruntime").run("y:0", {"x": ids}), expected)
    assert_matches(made, tmp_path / "m.onnx", ids)
    assert (tmp_path / "m.onnx.data").stat().st_size > 200 * 8 * 4


@pytest.mark.parametrize("name", ["pb", "pbtxt", "meta", "saved_model"])
def test_other_formats_refuse_variables_too_large_for_a_graph(tmp_path, low_limits, name):
    with pytest.raises(gw.GraphError, match=r"2 GiB.*Save it as ONNX"):
        gw.load(SHAPES).for_inference().save(tmp_path / "m", format=name)
    result = CliRunner().invoke(main, ["convert", str(SHAPES), str(tmp_path / "m"), "--format", name])
    assert "Cannot freeze" in result.output
    assert not list(tmp_path.iterdir())


def test_the_command_converts_variables_too_large_for_a_graph(tmp_path, low_limits):
    result = CliRunner().invoke(main, ["convert", str(SHAPES), str(tmp_path / "m.onnx"), "--json"])
    assert json.loads(result.stdout)["difference"] < 1e-4
    assert "outside the graph" in result.stdout


def test_the_command_reports_the_largest_difference(tmp_path):
    result = CliRunner().invoke(main, ["convert", str(SHAPES), str(tmp_path / "m.onnx"), "--json"])
    assert json.loads(result.stdout)["difference"] < 1e-4
    again = CliRunner().invoke(main, ["convert", str(SHAPES), str(tmp_path / "m.onnx")])
    assert "already exists" in again.output


def test_a_file_that_gives_other_values_is_noticed(tmp_path):
    path = built(lambda x: x + 1).for_inference("y").save(tmp_path / "m.onnx")
    compared = compare_onnx(model_of(built(lambda x: x + 3).for_inference("y")), path)
    assert compared.difference == pytest.approx(2)
    assert 'disagree on "y:0"' in compared.warning


def test_without_the_extra_the_error_gives_the_install_line(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, saving.__name__)
    with pytest.raises(gw.GraphError, match=r'pip install "graphwidget\[onnx\]"'):
        built(tf.tanh).save(tmp_path / "m.onnx")
