"""Layers, compared with Keras's own and with networks whose layers are known by construction."""

import dataclasses
import json

import numpy as np
import pytest
from click.testing import CliRunner

import graphwidget as gw
from graphwidget.analysis.layers import describe_preprocessing
from graphwidget.api.internals import model_of
from graphwidget.cli.commands import main
from graphwidget.model.declared_layers import DeclaredLayer
from graphwidget.schema import protos
from tests.sketches import anonymous, graph_of, sketch

KERAS_KINDS = {
    "convolution": "Conv1D Conv2D SeparableConv2D DepthwiseConv2D Conv2DTranspose",
    "dense": "Dense TimeDistributed",
    "LSTM": "LSTM Bidirectional",
    "GRU": "GRU",
    "RNN": "SimpleRNN",
    "attention": "MultiHeadAttention",
    "embedding": "Embedding",
    "normalization": "BatchNormalization LayerNormalization GroupNormalization",
    "pooling": "MaxPooling2D GlobalAveragePooling2D",
    "activation": "Activation PReLU",
    "merging": "Add Concatenate",
    "reshaping": "Flatten",
    "padding": "ZeroPadding2D",
    "arithmetic": "Rescaling",
}
FUZZED_OPS = """Placeholder Const VariableV2 MatMul MatMul Conv2D Softmax Add Mul Sub Rsqrt Mean Merge Switch Enter Exit
    NextIteration Tanh Split ConcatV2 GatherV2 MaxPool While If PartitionedCall IdentityN ReverseV2 _Arg"""


def vision(keras, layers):
    image = keras.Input((8, 8, 3))
    x = layers.ZeroPadding2D()(layers.Rescaling(1 / 255)(image))
    x = layers.Activation("swish")(layers.BatchNormalization()(layers.Conv2D(4, 3, use_bias=False)(x)))
    x = layers.Add()([x, layers.SeparableConv2D(4, 3, padding="same", activation="relu")(x)])
    x = layers.PReLU()(layers.GroupNormalization(2)(layers.DepthwiseConv2D(3, dilation_rate=2)(x)))
    x = layers.Add()([x, layers.Activation("relu")(x)])
    x = layers.MaxPooling2D()(layers.Conv2DTranspose(2, 3, strides=2)(x))
    x = layers.Concatenate()([layers.Flatten()(x), layers.GlobalAveragePooling2D()(x)])
    return keras.Model(image, layers.Dense(3, activation="softmax", name="classes")(x))


def text(keras, layers):
    tokens = keras.Input((4,), dtype="int32")
    x = layers.Conv1D(6, 3, padding="same", use_bias=False)(layers.Embedding(20, 6)(tokens))
    x = layers.LayerNormalization()(layers.Add()([x, layers.MultiHeadAttention(2, 3)(x, x)]))
    x = layers.Bidirectional(layers.LSTM(3, return_sequences=True))(layers.Dense(5, activation="gelu")(x))
    x = layers.SimpleRNN(3, return_sequences=True)(layers.LSTM(2, return_sequences=True, unroll=True)(x))
    x = layers.GRU(2, return_sequences=True, unroll=True)(layers.TimeDistributed(layers.Dense(3))(x))
    return keras.Model(tokens, layers.Dense(2, use_bias=False, name="classes")(layers.GRU(4)(x)))


@pytest.fixture(scope="module", params=[vision, text])
def exported(request, tmp_path_factory):
    keras = pytest.importorskip("keras")
    model, folder = request.param(keras, keras.layers), tmp_path_factory.mktemp("export")
    model.export(str(folder), verbose=False)
    return model, folder


@pytest.mark.parametrize("is_live", [False, True])
def test_the_layers_are_those_of_keras(exported, is_live):
    model, folder = exported
    kinds = {name: kind for kind, names in KERAS_KINDS.items() for name in names.split()}
    layers = gw.load(model if is_live else folder).layers()
    expected = [
        (each.name, kinds[type(each).__name__], each.output.shape, each.count_params()) for each in model.layers[1:]
    ]
    found = [(each.name, each.kind, each.shape, each.parameters) for each in layers]
    assert sorted(found) == sorted(expected)
    assert layers.parameters == model.count_params()


def test_each_output_runs_to_what_the_keras_layer_gives(exported):
    keras, (model, folder) = pytest.importorskip("keras"), exported
    graph = gw.load(folder)
    x = np.random.default_rng(0).integers(0, 20, (2, *model.input.shape[1:])).astype(model.input.dtype)
    expected = keras.Model(model.input, [model.get_layer(layer.name).output for layer in graph.layers()])(x)
    found = graph.run([layer.output for layer in graph.layers()], {graph.inputs()[0].name: x})
    for layer, ours, theirs in zip(graph.layers(), found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, err_msg=layer.name)


def test_two_signatures_count_the_model_once(exported):
    graph = gw.load(exported[1])
    costs = graph.costs()
    assert costs.total.multiply_adds == 2 * costs.forward_multiply_adds
    assert 0 < graph.layers().multiply_adds == costs.forward_multiply_adds


def test_a_live_model_keeps_its_names(exported):
    model, _ = exported
    graph = gw.load(model)
    assert set(graph.variables) == {weight.path for weight in model.weights}
    assert graph.outputs()[0].name == "classes:0"
    assert list(graph.signatures["serving_default"].outputs) == ["classes"]


def test_info_lists_the_layers(exported):
    model, folder = exported
    described = json.loads(CliRunner().invoke(main, ["info", str(folder), "--json"]).output)
    assert (described["layers"][-1]["name"], described["parameters"]) == ("classes", model.count_params())
    assert f"  {model.count_params():,}  " in CliRunner().invoke(main, ["info", str(folder)]).output


def test_traces_of_one_function_count_once_and_other_functions_add(tmp_path):
    tf = pytest.importorskip("tensorflow")
    module, first, second = tf.Module(), *np.random.default_rng(0).random((2, 3, 3), np.float32)
    once, other = tf.function(lambda x: tf.matmul(x, first)), tf.function(lambda x: tf.matmul(x + 1, second))
    traces = {"serving_default": (once, None), "single": (once, 1), "other": (other, 1)}
    signatures = {key: f.get_concrete_function(tf.TensorSpec((rows, 3))) for key, (f, rows) in traces.items()}
    tf.saved_model.save(module, tmp_path, signatures)
    costs = gw.load(tmp_path).costs()
    assert (costs.forward_multiply_adds, costs.total.parameters) == (18, 18)


@pytest.fixture(scope="module")
def trained():
    """With no scopes, a batch norm under a condition, dropout, a shared weight and an optimizer."""
    tf = pytest.importorskip("tensorflow").compat.v1

    def weight(*shape):
        return tf.Variable(np.random.default_rng(0).random(shape, np.float32))

    with tf.Graph().as_default() as graph, tf.Session() as session:
        x, training = tf.placeholder("float32", (None, 64), "x"), tf.placeholder("bool", (), "training")
        y = tf.nn.conv2d(tf.reshape(x, (-1, 8, 8, 1)), weight(3, 3, 1, 2), 1, "SAME") + weight(2)
        scale, offset, mean, variance = (weight(2) for _ in range(4))
        y = tf.cond(
            training,
            lambda y=y: tf.nn.fused_batch_norm(y, scale, offset)[0],
            lambda y=y: tf.nn.fused_batch_norm(y, scale, offset, mean, variance, is_training=False)[0],
        )
        y = tf.reshape(tf.nn.max_pool(tf.maximum(y, 0.1 * y), 2, 2, "SAME"), (-1, 32))
        shared = weight(32, 32)
        y = tf.matmul(tf.nn.relu(tf.matmul(y, shared)), shared)
        y = tf.add(tf.matmul(y, weight(32, 3)), weight(3), "logits")
        labels = tf.placeholder("int32", (None,))
        tf.train.AdamOptimizer().minimize(tf.losses.sparse_softmax_cross_entropy(labels, y))
        session.run(tf.variables_initializer(graph.get_collection("variables")))
        return gw.load(session)


@pytest.mark.parametrize("form", ["training", "frozen", "nameless"])
def test_layers_are_found_without_scopes(trained, form):
    graph = trained.subgraph("logits", freeze=True) if form == "frozen" else trained
    layers = (anonymous(model_of(graph).graph_def)[0] if form == "nameless" else graph).layers()
    assert [(layer.kind, layer.parameters, layer.multiply_adds) for layer in layers] == [
        ("reshaping", 0, 0),
        ("convolution", 20, 1152),
        ("normalization", 8, 0),
        ("activation", 0, 0),
        ("pooling", 0, 0),
        ("reshaping", 0, 0),
        ("dense", 1024, 1024),
        ("activation", 0, 0),
        ("dense", 1024, 1024),
        ("dense", 99, 96),
    ]
    assert layers.parameters == 20 + 8 + 1024 + 99


def test_the_table_has_totals_and_keeps_names_as_text(trained):
    declared = [DeclaredLayer("<b>\n", "dense", "logits:0")]
    layers = gw.Graph(dataclasses.replace(model_of(trained), declared_layers=declared)).layers()
    assert "&lt;b&gt;" in layers._repr_html_()
    assert "<b>\\n" in repr(layers)
    assert ["Total", "1,151", "3,296"] in [line.split() for line in repr(trained.layers()).splitlines()]


def test_a_loader_can_declare_the_layers(trained):
    declared = [
        DeclaredLayer("outer/norm", "normalization", trained.layers()[2].output, scope="cond"),
        DeclaredLayer("head", "dense", "logits:0", nodes=["MatMul_2"]),
    ]
    layers = gw.Graph(dataclasses.replace(model_of(trained), declared_layers=declared)).layers()
    assert [(each.name, each.shape, each.parameters, each.multiply_adds) for each in layers] == [
        ("outer/norm", (None, 8, 8, 2), 8, 0),
        ("head", (None, 3), 99, 96),
    ]


def test_a_graph_without_weights_has_no_layers():
    assert repr(sketch("x Placeholder\ny Neg x").layers()) == "No layers."


@pytest.mark.parametrize("seed", range(4))
def test_any_wiring_gives_a_table(seed):
    random = np.random.default_rng(seed)
    ops = FUZZED_OPS.split()
    for _ in range(100):
        graph_def = protos.GraphDef()
        graph_def.node.add(name="n0", op="Placeholder")
        for node in range(1, 25):
            sources = random.integers(max(node - 4, 0), node + 2 * (random.random() < 0.05), random.integers(0, 4))
            graph_def.node.add(name=f"n{node}", op=random.choice(ops), input=[f"n{each}" for each in sources])
        graph = graph_of(graph_def)
        names = [layer.name for layer in graph.layers()]
        assert len(set(names)) == len(names)
        assert set(describe_preprocessing(model_of(graph))) <= {f"n{node}:0" for node in range(27)}
