"""What older versions of Keras wrote. The files are made here, and tf-keras computes the same model."""

import json

import h5py
import numpy as np
import pytest

import graphwidget
from tests.formats.keras_oracle import library, randomized, saved

RANDOM = np.random.default_rng(0)
STEPS = RANDOM.normal(size=(2, 5, 3)).astype("float32")


def write(path, config, weights, version):
    with h5py.File(path, "w") as file:
        file.attrs.update(model_config=json.dumps(config), keras_version=version, backend="tensorflow")
        group = file.create_group("model_weights")
        group.attrs["layer_names"] = [name.encode() for name in weights]
        for name, arrays in weights.items():
            own = group.create_group(name)
            own.attrs["weight_names"] = [f"{name}_{at}:0".encode() for at in range(len(arrays))]
            own.update({f"{name}_{at}:0": array for at, array in enumerate(arrays)})
    return path


def layer(kind, name, **config):
    return {"class_name": kind, "config": {"name": name, **config}}


def sequential(*layers):
    return {"class_name": "Sequential", "config": list(layers)}


def assert_gives(path, inputs, expected, **options):
    (result,) = graphwidget.load(path).session(**options).call(inputs).values()
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("kind", "order"), [("LSTM", [0, 2, 1, 3]), ("GRU", [0, 1, 2]), ("SimpleRNN", [0])])
def test_keras_1_keeps_each_gate_apart(kind, order, tmp_path):
    L, K, _ = library(2)
    options = {"LSTM": {}, "GRU": {"reset_after": False}}.get(kind)
    gated = {} if options is None else {**options, "recurrent_activation": "hard_sigmoid"}
    model = randomized(K.Sequential([K.Input((5, 3)), getattr(L, kind)(2, **gated)]), RANDOM)
    arrays = [np.split(each, len(order), -1)[gate] for gate in order for each in model.get_weights()]
    config = {"output_dim": 2, "activation": "tanh", "consume_less": "cpu", "inner_init": "orthogonal"}
    config |= {"inner_activation": "hard_sigmoid"} if gated else {}
    stored = sequential(layer(kind, "rnn", batch_input_shape=[None, 5, 3], **config))
    assert_gives(write(tmp_path / "m.h5", stored, {"rnn": arrays}, "1.2.2"), STEPS, model(STEPS))


def test_keras_1_merges_sequential_branches(tmp_path):
    a, b, c = (RANDOM.normal(size=shape).astype("float32") for shape in [(3, 2), (3, 1), (3, 4)])
    shape = {"batch_input_shape": [None, 3], "input_dtype": "float32", "bias": False}
    branches = [sequential(layer("Dense", name, output_dim=size, **shape)) for name, size in [("a", 2), ("b", 1)]]
    merge = layer("Merge", "merge", layers=branches, mode="concat", concat_axis=1, mode_type="raw")
    stored = sequential(merge, layer("Dense", "c", output_dim=4, bias=False))
    path = write(tmp_path / "m.h5", stored, {"a": [a], "b": [b], "c": [c]}, "1.2.2")
    x, y = STEPS
    assert_gives(path, [x, y], np.hstack([x @ a, y @ b]) @ c)


@pytest.mark.parametrize(("kind", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_cudnn_weights_are_read_as_tf_keras_converts_them(kind, gates, tmp_path):
    L, K, _ = library(2)
    arrays = [RANDOM.normal(size=shape).astype("float32") for shape in [(3, 2 * gates), (2, 2 * gates), 4 * gates]]
    stored = sequential(layer(f"CuDNN{kind}", "rnn", units=2, batch_input_shape=[None, 5, 3]))
    path = write(tmp_path / "m.h5", stored, {"rnn": arrays}, "2.2.4")
    (model := K.Sequential([K.Input((5, 3)), getattr(L, kind)(2)])).load_weights(str(path))
    assert_gives(path, STEPS, model(STEPS))


def test_ops_that_were_saved_as_node_defs(tmp_path):
    def op(name, attr, constants):
        node_def = {"name": name, "op": name, "attr": {"T": {"type": "DT_FLOAT"}, **attr}}
        return layer("TensorFlowOpLayer", f"tf_op_layer_{name}", node_def=node_def, constants=constants)

    stored = sequential(
        layer("InputLayer", "x", batch_input_shape=[None, 5, 3]),
        op("Sub", {}, {"0": 1}),
        op("Mean", {"keep_dims": {"b": True}, "Tidx": {"type": "DT_INT32"}}, {"1": [1]}),
        op("ConcatV2", {"N": {"i": "2"}}, {"1": [[[1, 2, 3]]] * 2, "2": -1}),
    )
    expected = np.concatenate([(1 - STEPS).mean(1, keepdims=True), [[[1, 2, 3]]] * 2], -1)
    assert_gives(write(tmp_path / "m.h5", stored, {}, "2.2.4-tf"), STEPS, expected)


AFTER_CODE = {
    "normalization": lambda L, x: L.Dense(2)(L.Flatten()(L.LayerNormalization()(L.BatchNormalization()(x)))),
    "recurrent": lambda L, x: L.TimeDistributed(L.Dense(2))(L.Bidirectional(L.LSTM(2, return_sequences=True))(x)),
    "attention": lambda L, x: L.GlobalAveragePooling1D()(L.Add()([L.MultiHeadAttention(2, 2)(x, x), x])),
    "windows": lambda L, x: L.Dot(1)([y := L.Flatten()(L.UpSampling1D()(L.Conv1D(2, 2)(L.PReLU()(x)))), y]),
    "merging": lambda L, x: L.Softmax(1)(L.Concatenate()([L.Reshape((5, 3))(x), L.Permute((1, 2))(x)])),
}


@pytest.mark.parametrize("name", AFTER_CODE)
def test_layers_after_an_opaque_one_run_though_its_shape_is_not_stored(name, tmp_path):
    L, K, _ = library(2)
    x = K.Input((5, 3))
    model = randomized(K.Model(x, AFTER_CODE[name](L, L.Lambda(lambda x: -x)(x))), RANDOM)
    assert_gives(saved(model, tmp_path / "m.h5"), STEPS, model(STEPS), ops={"Lambda": np.negative})
