"""TensorFlow.js graph and layers models."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import graphwidget
from graphwidget import GraphError
from graphwidget.build import NodeBuilder
from graphwidget.cli import main
from graphwidget.formats.tfjs.shards import ShardedWeights
from graphwidget.schema import protos
from tests.data import FAMILY, each_family_model
from tests.formats.keras_oracle import library, randomized
from tests.formats.tfjs_files import edit, write, write_graph

RANDOM = np.random.default_rng(0)
X, KERNEL, BIAS = (RANDOM.normal(size=shape).astype("float32") for shape in [(2, 4), (4, 6), (6,)])
EXPECTED = np.maximum(X @ KERNEL + BIAS, 0)


def fused(builder, name, op, inputs, fused_ops=(), **attrs):
    attrs = {key: protos.AttrValue(**value) for key, value in attrs.items()}
    if fused_ops:
        attrs |= {"T": protos.AttrValue(type=1), "fused_ops": protos.AttrValue(list={"s": map(str.encode, fused_ops)})}
    builder.copy(name, op, [each.name for each in inputs], attrs)


def dense_graph(folder, kernel=KERNEL, fused_ops=("BiasAdd", "Relu"), **stored):
    builder = NodeBuilder(graph_def := protos.GraphDef())
    x = builder.add("Placeholder", attrs={"dtype": "float32", "shape": (None, 4)}, name="x")[0]
    weights = [builder.constant(value, name=f"dense/{name}") for name, value in (("kernel", kernel), ("bias", BIAS))]
    fused(builder, "dense/Relu", "_FusedMatMul", [x, *weights], fused_ops)
    return write_graph(folder, graph_def, **stored)


def layers_model(folder, *layers, weights, **options):
    config = {"name": "model", "layers": [{"class_name": kind, "config": config} for kind, config in layers]}
    topology = {"class_name": "Sequential", "config": config, "keras_version": "tfjs-layers 4.22.0"}
    return write(folder, {"modelTopology": topology}, weights, **options)


def dense_layers(folder, kernel=KERNEL, **options):
    config = {"name": "dense", "units": 6, "activation": "relu", "batch_input_shape": [None, 4]}
    return layers_model(folder, ("Dense", config), weights={"dense/bias": BIAS, "dense/kernel": kernel}, **options)


each_kind = pytest.mark.parametrize("make", [dense_graph, dense_layers])


def value(source, x=X):
    result, *_ = graphwidget.load(source).call(x).values()
    return result


@each_family_model("tfjs")
def test_real_models_give_their_runtimes_values(entry):
    graph = graphwidget.load(entry["path"])
    case = json.loads((FAMILY / "answers" / entry["name"] / "case.json").read_text())
    values = np.load(FAMILY / "answers" / entry["name"] / "values.npz")
    assert not graph.warnings
    assert not graph.problems()
    inputs = [values[f"in{at}"] for at in range(len(case["inputs"]))]
    results = graph.call(inputs if len(inputs) > 1 else inputs[0])
    assert len(results) == len(case["outputs"])
    for at, result in enumerate(results.values()):
        if result.dtype == object:
            np.testing.assert_array_equal(result.astype("S"), values[f"out{at}"].astype("S"))
        else:
            np.testing.assert_allclose(result, values[f"out{at}"], rtol=1e-3, atol=1e-4)
    assert case["parameters"] in (None, graph.layers().parameters)


@each_kind
@pytest.mark.parametrize(("quantize", "error"), [(None, 1e-6), ("uint16", 1e-3), ("float16", 1e-2), ("uint8", 0.1)])
def test_weights_are_joined_from_shards_and_dequantized(make, quantize, error, tmp_path):
    make(tmp_path, quantize=quantize)
    np.testing.assert_allclose(value(tmp_path), EXPECTED, atol=error)


@pytest.mark.parametrize(
    ("constant", "quantize"),
    [
        (np.array([[b"", "é".encode()], [b"long" * 40, b"\0"]], object), None),
        (np.array([True, False]), None),
        (np.array(-7, "int64"), None),
        (np.array([1.5, 2], "float16"), None),
        (np.zeros((0, 2), "float32"), None),
        (np.array([-3, 0, 1, 2, 97], "int32"), "uint8"),
    ],
)
def test_a_constant_has_the_dtype_that_the_graph_declares(constant, quantize, tmp_path):
    builder = NodeBuilder(graph_def := protos.GraphDef())
    builder.constant(constant, name="first")
    builder.constant(np.int32(5), name="next")
    first, following = graphwidget.load(write_graph(tmp_path, graph_def, quantize)).run(["first:0", "next:0"])
    np.testing.assert_array_equal(first, constant, strict=True)
    assert following == 5


@pytest.mark.parametrize("op", ["_FusedConv2D", "FusedDepthwiseConv2dNative"])
@pytest.mark.parametrize("steps", ["BiasAdd", "NoOp Relu6", "BiasAdd Elu", "BiasAdd Prelu", "BiasAdd LeakyRelu"])
def test_fused_convolutions_give_tensorflows_values(op, steps, tmp_path):
    import tensorflow as tf

    images, kernel = (RANDOM.normal(size=shape).astype("float32") for shape in [(2, 5, 4, 1), (2, 2, 1, 6)])
    builder = NodeBuilder(graph_def := protos.GraphDef())
    x = builder.add("Placeholder", attrs={"dtype": "float32"}, name="x")[0]
    given = [kernel, *[BIAS] * ("BiasAdd" in steps), *[KERNEL[:1, None]] * ("Prelu" in steps)]
    attrs = {"strides": {"list": {"i": [1, 2, 2, 1]}}, "padding": {"s": b"SAME"}, "leakyrelu_alpha": {"f": 0.3}}
    fused(builder, "y", op, [x, *map(builder.constant, given)], steps.split(), **attrs)
    y = tf.nn.conv2d(images, kernel, 2, "SAME").numpy() + BIAS * ("BiasAdd" in steps)
    slope = {"Prelu": KERNEL[0], "LeakyRelu": 0.3}.get(last := steps.split()[-1], 1)
    expected = {"Relu6": tf.nn.relu6(y), "Elu": tf.nn.elu(y)}.get(last, np.where(y > 0, y, y * slope))
    graph = graphwidget.load(write_graph(tmp_path, graph_def))
    assert not graph.problems()
    np.testing.assert_allclose(graph.call(images)["y"], expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(2, 6), (1,), (), (6,)])
def test_a_bias_is_broadcast_as_in_tfjs(shape, tmp_path):
    builder, term = NodeBuilder(graph_def := protos.GraphDef()), RANDOM.normal(size=shape).astype("float32")
    x, bias = builder.add("Placeholder", attrs={"dtype": "float32"})[0], builder.constant(term)
    fused(builder, "y", "_FusedMatMul", [x, builder.constant(KERNEL), bias], ["BiasAdd"])
    builder.copy("z", "BiasAdd", ["y", bias.name], {"T": protos.AttrValue(type=1)})
    np.testing.assert_allclose(value(write_graph(tmp_path, graph_def)), X @ KERNEL + 2 * term, atol=1e-5)


def test_an_unknown_fusion_is_shown_and_refused(tmp_path):
    graph = graphwidget.load(dense_graph(tmp_path, fused_ops=("BiasAdd", "Novel")))
    assert [node.op for node in graph.nodes.values()] == ["Placeholder", "Const", "Const", "_FusedMatMul"]
    with pytest.raises(GraphError, match="_FusedMatMul"):
        graph.call(X)


def test_a_function_has_its_constants_and_fused_ops(tmp_path):
    builder = NodeBuilder(graph_def := protos.GraphDef())
    inner = NodeBuilder(function := graph_def.library.function.add(signature={"name": "f"}))
    fused(inner, "leak", "Prelu", [inner.argument("x", "float32"), inner.constant(np.float32(0.25), name="f/slope")])
    function.signature.output_arg.add(name="y", type=1)
    function.ret["y"] = "leak:activations:0"
    x = builder.add("Placeholder", attrs={"dtype": "float32"}, name="x")[0]
    builder.add("PartitionedCall", [[x]], {"f": "f", "Tout": ["float32"]})
    path = write_graph(tmp_path, graph_def)
    np.testing.assert_allclose(value(path), np.where(X > 0, X, X / 4))
    with pytest.raises(GraphError, match="f/slope"):
        value(path.read_bytes())


@pytest.mark.parametrize("is_in_metadata", [False, True])
def test_the_signature_keeps_its_keys_and_order(is_in_metadata, tmp_path):
    inputs = {"rows": {"name": "x:0"}, "dropped": {"name": "unused_control_flow_input:0", "dtype": "DT_FLOAT"}}
    stored = {"signature": {"inputs": inputs, "outputs": {"z": {"name": "dense/Relu"}, "a": {"name": "dense/bias:0"}}}}
    path = dense_graph(tmp_path, **{"userDefinedMetadata": stored} if is_in_metadata else stored)
    edit(path, lambda stored: stored["modelTopology"]["node"][-1]["input"].append("^unused_control_flow_input"))
    graph = graphwidget.load(path)
    results = graph.call({"rows": X})
    assert list(results) == ["z", "a"]
    np.testing.assert_allclose(results["z"], EXPECTED, atol=1e-6)
    assert (graph.inputs()[0].shape, graph.outputs()[0].shape) == ((None, 4), (None, 6))


def test_the_spellings_of_early_converters(tmp_path):
    def change(stored):
        attrs = stored["modelTopology"]["node"][-1]["attr"]
        attrs["fused_ops"]["list"]["s"] = [list(b"BiasAdd"), list(b"Relu")]
        attrs |= {"T": {"type": 1}, "note": {"s": list(b"NHWC")}, "epsilon": {"f": 3.4028235e38}}

    np.testing.assert_allclose(value(edit(dense_graph(tmp_path), change)), EXPECTED, atol=1e-6)


@pytest.mark.parametrize("has_resource_ids", [False, True])
def test_the_initializer_fills_the_tables(has_resource_ids, tmp_path):
    builder, start = NodeBuilder(graph_def := protos.GraphDef()), NodeBuilder(initializer := protos.GraphDef())
    table = "HashTableV2", (), {"key_dtype": "string", "value_dtype": "int64"}
    made = start.add(*table, name="table")[0]
    fill = start.add("LookupTableImportV2", [made, np.array([b"a", b"b"], object), np.array([4, 7], "int64")])
    start.add("Identity", [made], name="Identity", after=[fill.name])
    handle = builder.add(*("Placeholder", (), {"dtype": "resource"}) if has_resource_ids else table, name="table")[0]
    words = builder.add("Placeholder", attrs={"dtype": "string"}, name="words")[0]
    builder.add("Identity", builder.add("LookupTableFindV2", [handle, words, np.int64(-1)]).outputs, name="Identity")
    inputs = {"words": {"name": "words:0"}, "unknown": {"name": "table:0", "resourceId": 9}}
    ids = {
        "signature": {"inputs": inputs},
        "initializerSignature": {"outputs": {"Identity:0": {"name": "Identity:0", "resourceId": 9}}},
    }
    path = write_graph(tmp_path, graph_def, modelInitializer=initializer, **ids if has_resource_ids else {})
    assert not graphwidget.load(path).problems()
    assert value(path, ["b", "c", "a"]).tolist() == [7, -1, 4]


@pytest.mark.parametrize("form", ["keras 2", "keras 3", "archive"])
def test_a_model_converted_from_keras(form, tmp_path):
    L, K, _ = library(2 if form == "keras 2" else 3)
    layers = [K.Input((2, 4)), L.Bidirectional(L.LSTM(2)), L.BatchNormalization(), L.Dense(2)]
    model = randomized(K.Sequential(layers), RANDOM)
    weights = {getattr(each, "path", each.name).removesuffix(":0"): each.numpy() for each in model.weights}
    if form == "archive":
        model.save_weights(tmp_path / "model.weights.h5")
        graph = graphwidget.load(tmp_path / "model.weights.h5")
        weights = {key: graph.checkpoint[key] for key in graph.checkpoint}
    topology = {"keras_version": f"{2 if form == 'keras 2' else 3}.9.0", "model_config": json.loads(model.to_json())}
    path = write(tmp_path / "web", {"modelTopology": topology}, weights, shard_bytes=999)
    np.testing.assert_allclose(value(path, X[None]), model(X[None]), atol=1e-5)


def test_the_cells_of_an_rnn_as_tfjs_saves_them(tmp_path):
    cell = {"class_name": "SimpleRNNCell", "config": {"units": 4, "activation": "linear", "use_bias": False}}
    stack = {"class_name": "StackedRNNCells", "config": {"cells": [cell, cell]}}
    config = {"name": "rnn", "batch_input_shape": [None, 1, 4], "cell": stack, **stack["config"]}
    kernels = KERNEL[:, :4], KERNEL[:, 2:]
    weights = {f"rnn/RNNCell_{at}/{role}": kernels[at] for at in (1, 0) for role in ("kernel", "recurrent_kernel")}
    path = layers_model(tmp_path, ("RNN", config), weights=weights)
    np.testing.assert_allclose(value(path, X[:, None]), X @ kernels[0] @ kernels[1], atol=1e-5)


def test_upsampling_has_no_half_pixels(tmp_path):
    config = {"size": [1, 2], "interpolation": "bilinear", "batch_input_shape": [None, 1, 2, 1]}
    path = layers_model(tmp_path, ("UpSampling2D", config), weights={"spare": BIAS})
    assert value(path, [[[[0], [4]]]]).ravel().tolist() == [0, 2, 4, 4]


def test_a_layers_model_opens_without_reading_weights(tmp_path, monkeypatch):
    monkeypatch.delattr(ShardedWeights, "read")
    assert graphwidget.load(dense_layers(tmp_path)).layers().parameters == 30


@each_kind
def test_all_else_works_on_them(make, tmp_path):
    paths = make(tmp_path / "old"), make(tmp_path / "new", kernel=KERNEL + 1)
    graph = graphwidget.load(paths[0])
    assert not graph.problems()
    assert [(each.kind, each.parameters, each.multiply_adds) for each in graph.layers()] == [("dense", 30, 24)]
    runner = CliRunner()
    changes = runner.invoke(main, ["diff", *map(str, paths)]).output
    assert "dense/kernel" in changes
    assert "dense/bias" not in changes
    assert "TF.js" in runner.invoke(main, ["info", str(paths[0].parent)]).output
    assert runner.invoke(main, ["export", str(paths[0]), str(tmp_path / "page.html")]).exit_code == 0
    assert (tmp_path / "page.html").exists()


@each_kind
def test_without_its_shards_it_opens_and_does_not_run(make, tmp_path):
    path = make(tmp_path)
    (tmp_path / "shard2.bin").unlink()
    with pytest.raises(GraphError, match=r"shard2\.bin', which is missing"):
        graphwidget.load(path)
    for graph in (graphwidget.load(path.read_bytes()), graphwidget.load(path, checkpoint=False)):
        assert graph.layers().parameters == 30
        with pytest.raises(GraphError, match=r"dense/(kernel|bias)"):
            graph.call(X)


@each_kind
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("shard1.bin", bytes(7), r"shard1\.bin is truncated"),
        ("shard3.bin", b"", r"shard3\.bin is truncated"),
        ("shard3.bin", bytes(24), r"shard3\.bin does not fit"),
        ("shard1.bin", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_a_shard_of_the_wrong_size_is_named(make, name, content, message, tmp_path):
    path = make(tmp_path)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(GraphError, match=message):
        graphwidget.load(path)


@each_kind
def test_a_manifest_that_does_not_fit(make, tmp_path):
    def change(**changes):
        def apply(stored):
            entries = stored["weightsManifest"][0]["weights"]
            next(each for each in entries if each["name"] == "dense/kernel").update(changes)

        return edit(make(tmp_path), apply)

    for changes, message in [
        ({"name": "other"}, 'nothing for "dense/kernel"'),
        ({"shape": [6, 4]}, r'"dense/kernel" must be .*\[4, 6\]'),
        ({"shape": [-4, -6]}, "impossible shape"),
        ({"shape": [2**30, 2**30]}, "bytes of weights"),
        ({"shape": [2**30, 2**30], "dtype": "string"}, "bytes of weights"),
        ({"dtype": "object"}, "TF.js does not write"),
    ]:
        with pytest.raises(GraphError, match=message):
            graphwidget.load(change(**changes))


@pytest.mark.parametrize("name", ["{}/shard1.bin", "../shard1.bin", "..\\shard1.bin", "file://{}/shard1.bin", "link"])
def test_no_shard_outside_the_folder_is_read(name, tmp_path):
    path = dense_graph(tmp_path / "model")
    (path.parent / "shard1.bin").rename(tmp_path / "shard1.bin")
    (path.parent / "link").symlink_to(tmp_path / "shard1.bin")
    edit(path, lambda stored: stored["weightsManifest"][0]["paths"].__setitem__(0, name.format(tmp_path)))
    with pytest.raises(GraphError, match="leads outside its folder"):
        graphwidget.load(path)


@each_kind
def test_a_cut_or_flipped_file_opens_or_gives_a_graph_error(make, tmp_path):
    path, random = make(tmp_path), np.random.default_rng(0)
    whole, refused = path.read_bytes(), 0
    for size in range(20, len(whole), 61):
        with pytest.raises(GraphError, match="truncated"):
            graphwidget.load(whole[:size])
    for at in random.integers(len(whole), size=250):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << random.integers(7)]) + whole[at + 1 :])
        try:
            graphwidget.load(path).call(X) if at % 2 else graphwidget.load(path).problems()
        except GraphError:
            refused += 1
    assert 0 < refused < 250
