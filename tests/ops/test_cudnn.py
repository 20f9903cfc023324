"""TensorFlow has no CPU kernels for cuDNN's ops, so Keras's ordinary layers with the same weights are the oracle."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from tests.ops.oracle import assert_same

raw, v1 = tf.raw_ops, tf.compat.v1
STEPS, BATCH, DEPTH, UNITS = 5, 3, 2, 4
GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}


def normal(random, *shape):
    return random.normal(scale=0.6, size=shape).astype(np.float32)


class Layer:
    """One direction of one layer, as cuDNN's matrices and biases."""

    def __init__(self, random, mode, depth):
        self.mode, gates = mode, GATES[mode]
        self.matrices = [*normal(random, gates, UNITS, depth), *normal(random, gates, UNITS, UNITS)]
        self.biases = list(normal(random, 2 * gates, UNITS))

    def in_keras(self, inputs, states):
        """For one sequence: its outputs and last states."""
        gates, options = GATES[self.mode], {"return_sequences": True, "return_state": True, "unroll": True}
        order = [1, 0, 2] if self.mode == "gru" else range(gates)
        kernel, recurrent, first, second = (
            np.concatenate([parts[start + gate] for gate in order]).T
            for parts in (self.matrices, self.biases)
            for start in (0, gates)
        )
        if self.mode.startswith("rnn"):
            layer = keras.layers.SimpleRNN(UNITS, activation=self.mode[4:], **options)
        else:
            layer = getattr(keras.layers, self.mode.upper())(UNITS, **options)
        layer.build((1, *inputs.shape))
        layer.set_weights([kernel, recurrent, np.stack([first, second]) if self.mode == "gru" else first + second])
        initial = [tf.constant(state[None]) for state in states[: 2 if self.mode == "lstm" else 1]]
        return [each.numpy()[0] for each in layer(inputs[None], initial_state=initial)]


def in_keras(layers, directions, inputs, states, lengths):
    outputs, last = np.zeros((STEPS, BATCH, directions * UNITS), np.float32), states.copy()
    for row, length in enumerate(lengths):
        values = inputs[:length, row]
        for start in range(0, len(layers), directions):
            swept = []
            for at, way in enumerate((1, -1)[:directions], start):
                sequence, *ends = layers[at].in_keras(values[::way], states[:, at, row])
                last[: len(ends), at, row] = ends
                swept.append(sequence[::way])
            values = np.concatenate(swept, axis=1)
        outputs[:length, row] = values
    return outputs, *last


def sizes(depth):
    return {"num_layers": depth, "num_units": UNITS, "input_size": DEPTH}


@pytest.mark.parametrize(
    ("op", "mode", "depth", "directions", "time_major"),
    [
        ("CudnnRNN", "lstm", 1, 1, True),
        ("CudnnRNNV2", "gru", 2, 1, True),
        ("CudnnRNNV2", "rnn_relu", 1, 2, True),
        ("CudnnRNNV3", "lstm", 2, 2, True),
        ("CudnnRNNV3", "gru", 1, 2, False),
        ("CudnnRNNV3", "rnn_tanh", 2, 1, False),
    ],
)
def test_a_network_equals_ordinary_layers_of_the_same_weights(op, mode, depth, directions, time_major):
    random = np.random.default_rng(0)
    layers = [Layer(random, mode, DEPTH if at < directions else directions * UNITS) for at in range(depth * directions)]
    inputs, states = normal(random, STEPS, BATCH, DEPTH), normal(random, 2, len(layers), BATCH, UNITS)
    lengths = [5, 1, 3] if op == "CudnnRNNV3" else [STEPS] * BATCH
    matrices = [matrix for layer in layers for matrix in layer.matrices]
    biases = [bias for layer in layers for bias in layer.biases]
    attrs = {"rnn_mode": mode, "direction": ("unidirectional", "bidirectional")[directions - 1]}

    def laid_out(value):
        return value if time_major else value.swapaxes(0, 1)

    with tf.Graph().as_default() as made:
        params = raw.CudnnRNNCanonicalToParams(**sizes(depth), weights=matrices, biases=biases, **attrs)
        size = raw.CudnnRNNParamsSize(**sizes(depth), T=tf.float32, S=tf.int32, **attrs)
        parts = raw.CudnnRNNParamsToCanonical(**sizes(depth), params=params, num_params=len(matrices), **attrs)
        attrs |= {"sequence_lengths": lengths, "time_major": time_major} if op == "CudnnRNNV3" else {}
        given = {"input": laid_out(inputs), "input_h": laid_out(states[0]), "input_c": laid_out(states[1])}
        results = getattr(raw, op)(**given, params=params, name="rnn", **attrs)[: 3 if mode == "lstm" else 2]
    graph = gw.load(made)
    for result, expected in zip(results, in_keras(layers, directions, inputs, states, lengths), strict=False):
        assert_same(graph.run(result.name), laid_out(expected))
        assert graph.tensor(result.name).shape == laid_out(expected).shape
    for part, expected in zip([*parts.weights, *parts.biases], matrices + biases, strict=True):
        assert graph.tensor(part.name).shape == expected.shape
    assert_same(graph.run(parts.weights[-1].name), matrices[-1])
    assert graph.run(size.name) == sum(part.size for part in matrices + biases)
    assert graph.costs().total.multiply_adds == STEPS * BATCH * sum(matrix.size for matrix in matrices)


def test_a_projection_is_applied_to_each_output():
    random = np.random.default_rng(0)
    matrices = [*normal(random, 4, UNITS, DEPTH), *normal(random, 4, UNITS, 3), normal(random, 3, UNITS)]
    inputs, hidden, cell = normal(random, STEPS, 1, DEPTH), normal(random, 1, 1, 3), normal(random, 1, 1, UNITS)
    with tf.Graph().as_default() as made:
        biases = [tf.zeros(UNITS)] * 8
        params = raw.CudnnRNNCanonicalToParamsV2(**sizes(1), weights=matrices, biases=biases, num_proj=3)
        states = {"input_h": hidden, "input_c": cell}
        raw.CudnnRNNV3(input=inputs, **states, params=params, sequence_lengths=[STEPS], num_proj=3, name="rnn")
    hidden, cell = hidden[0], cell[0]
    for step in inputs:
        admit, forget, new, emit = (step @ matrices[gate].T + hidden @ matrices[4 + gate].T for gate in range(4))
        cell = tf.sigmoid(forget) * cell + tf.sigmoid(admit) * tf.tanh(new)
        hidden = (tf.sigmoid(emit) * tf.tanh(cell)).numpy() @ matrices[8].T
    assert_same(gw.load(made).run("rnn:1")[0], hidden)


def test_parameters_of_the_wrong_size_are_refused():
    with tf.Graph().as_default() as made:
        state = tf.zeros((1, BATCH, UNITS))
        raw.CudnnRNN(input=tf.ones((STEPS, BATCH, DEPTH)), input_h=state, input_c=state, params=tf.ones(7), name="rnn")
    with pytest.raises(gw.GraphError, match="holds 7 numbers, where this network needs 128"):
        gw.load(made).run("rnn:0")


def test_a_variable_that_is_saved_as_an_ordinary_cells_weights_is_put_together(tmp_path):
    from tensorflow.python.training.saving.saveable_object import SaveableObject, SaveSpec

    random = np.random.default_rng(0)
    layer, inputs = Layer(random, "rnn_tanh", DEPTH), normal(random, STEPS, 1, DEPTH)
    stored = {"cell/kernel": np.hstack(layer.matrices).T, "cell/bias": sum(layer.biases)}
    raw.SaveV2(
        prefix=str(tmp_path / "m"), tensor_names=[*stored], shape_and_slices=["", ""], tensors=[*stored.values()]
    )

    def packed(kernel, bias):
        matrices = [tf.transpose(part) for part in tf.split(kernel, [DEPTH, UNITS])]
        return raw.CudnnRNNCanonicalToParams(**sizes(1), weights=matrices, biases=[bias / 2] * 2, rnn_mode="rnn_tanh")

    class InParts(SaveableObject):
        def restore(self, restored, shapes):
            return v1.assign(self.op, packed(*restored), validate_shape=False)

    with tf.Graph().as_default():
        start = packed(tf.zeros((DEPTH + UNITS, UNITS)), tf.zeros(UNITS))
        params = v1.Variable(start, name="opaque_kernel", validate_shape=False, use_resource=False)
        state = tf.zeros((1, 1, UNITS))
        raw.CudnnRNN(input=inputs, input_h=state, input_c=0.0, params=params, rnn_mode="rnn_tanh", name="rnn")
        specs = [SaveSpec(tf.zeros(value.shape), "", key) for key, value in stored.items()]
        v1.train.Saver([InParts(params, specs, "parts")]).export_meta_graph(str(tmp_path / "m.meta"))
    graph = gw.load(tmp_path / "m.meta")
    expected = layer.in_keras(inputs[:, 0], np.zeros((1, UNITS), np.float32))[0]
    assert_same(graph.run("rnn:0")[:, 0], expected)
    assert_same(graph.subgraph("rnn:0", freeze=True).run("rnn:0")[:, 0], expected)
    assert graph.variables["opaque_kernel"].value.shape == (32,)
    assert graph.warnings == []
