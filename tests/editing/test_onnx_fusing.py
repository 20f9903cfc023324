"""Formulas and loops become the ONNX op that computes them, and those that only look alike do not."""

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.export.onnx.comparing import run_file
from tests.editing.oracle import assert_close

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2, 5, 4)).astype("float32") * 3
GAMMA, BETA = RANDOM.normal(size=(2, 4)).astype("float32")
KERNEL = RANDOM.normal(size=(3, 3, 4, 2)).astype("float32")


def written_ops(function, folder, *values, shape=(None, None, 4)):
    traced = tf.function(lambda x: tf.identity(function(x), "y"), autograph=False)
    graph_def = traced.get_concrete_function(tf.TensorSpec(shape, name="x")).graph.as_graph_def()
    path = gw.load(graph_def).for_inference("y").save(folder / "m.onnx")
    for value in values or [X]:
        assert_close(*run_file(path, {"x:0": value}), traced(value).numpy())
    return [node.op_type for node in onnx.load(path).graph.node][:-1]


def normalized(x, axes=(-1,), epsilon=1e-3):
    return tf.nn.batch_normalization(x, *tf.nn.moments(x, list(axes), keepdims=True), BETA, GAMMA, epsilon)


def by_division(x):
    centred = x - tf.reduce_mean(x, -1, keepdims=True)
    return centred / tf.sqrt(tf.reduce_mean(centred**2, -1, keepdims=True) + 1e-12) * GAMMA + BETA


@pytest.mark.parametrize(
    ("function", "ops"),
    [
        (tf.nn.gelu, ["Gelu"]),
        (lambda x: tf.nn.gelu(x, approximate=True), ["Gelu"]),
        (lambda x: x * (0.5 * (1 + tf.math.erf(x / 2**0.5))), ["Gelu"]),
        (normalized, ["LayerNormalization"]),
        (by_division, ["LayerNormalization"]),
        (lambda x: tf.einsum("bsh,bth->bst", x, x), ["Transpose", "MatMul"]),
        (
            lambda x: tf.nn.conv2d(tf.pad(x[None], [[0, 0], [0, 1], [2, 1], [0, 0]]), KERNEL, 2, "VALID"),
            ["Unsqueeze", "Transpose", "Conv", "Transpose"],
        ),
    ],
)
def test_a_formula_becomes_its_op(function, ops, tmp_path):
    assert written_ops(function, tmp_path) == ops


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * (0.5 * (1 + tf.math.erf(x / 1.41))),
        lambda x: normalized(x, (1,)),
        lambda x: normalized(x, (1, 2)),
        lambda x: x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-6),
        lambda x: tf.einsum("...h,...h->...", x, x[0]),
        lambda x: tf.nn.conv2d(tf.pad(x[None], [[1, 0], [0, 1], [2, 1], [0, 0]]), KERNEL, 2, "VALID"),
        lambda x: tf.nn.conv2d((x[None] - BETA) / GAMMA, KERNEL, 1, "SAME"),
    ],
)
def test_a_like_formula_keeps_its_values(function, tmp_path):
    assert not {"Gelu", "LayerNormalization"}.intersection(written_ops(function, tmp_path))


def weights(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32") / 2


def lstm_step(x, h, c, squash=tf.tanh):
    i, j, f, o = tf.split(tf.concat([x, h], 1) @ weights(7, 12) + weights(12), 4, 1)
    c = c * tf.sigmoid(f + 1) + tf.sigmoid(i) * squash(j)
    return tf.tanh(c) * tf.sigmoid(o), c


def gru_step(x, h, c):
    r, u = tf.split(tf.sigmoid(tf.concat([x, h], 1) @ weights(7, 6) + weights(6)), 2, 1)
    return u * h + (1 - u) * tf.tanh(tf.concat([x, r * h], 1) @ weights(7, 3) + weights(3)), c


@pytest.mark.parametrize(
    ("step", "start", "op"),
    [
        (lstm_step, 0, "LSTM"),
        (gru_step, 0, "GRU"),
        (lstm_step, 1, "Loop"),
        (lambda *given: lstm_step(*given, tf.nn.relu), 0, "Loop"),
    ],
)
def test_a_loop_over_a_plain_cell_becomes_its_op(step, start, op, tmp_path):
    def run(x):
        count = tf.shape(x)[0]
        rows = tf.TensorArray(tf.float32, count).unstack(x)

        def body(at, h, c, written):
            h, c = step(rows.read(at), h, c)
            return at + 1, h, c, written.write(at, h)

        first = (start, x[0, :, :3], x[0, :, 1:], tf.TensorArray(tf.float32, count, element_shape=[5, 3]))
        limit = count - 1
        at, h, c, written = tf.while_loop(lambda at, *_: at < limit, body, first)
        return tf.concat([written.stack(), [h, c + tf.cast(at, "float32")]], 0)

    ops = written_ops(run, tmp_path, np.concatenate([X, -X]), X[:1], shape=(None, 5, 4))
    assert {"LSTM", "GRU", "Loop"}.intersection(ops) == {op}


def test_keras_layers_become_those_ops(tmp_path):
    layers, drawn = keras.layers, {"bias_initializer": "random_normal"}
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((None, 4)),
            layers.Bidirectional(layers.LSTM(3, return_sequences=True, **drawn)),
            layers.GRU(3, return_sequences=True, reset_after=False, **drawn),
            layers.GRU(2, **drawn),
        ]
    )
    model.save(tmp_path / "m.keras")
    model.export(tmp_path / "saved", verbose=False)
    for source in ("m.keras", "saved"):
        path = gw.load(tmp_path / source).save(tmp_path / f"{source}.onnx")
        graph = onnx.load(path).graph
        assert [node.op_type for node in graph.node if node.op_type in ("LSTM", "GRU")] == ["LSTM"] * 2 + ["GRU"] * 2
        assert_close(*run_file(path, {graph.input[0].name: X}), model(X).numpy())
