"""The kinds of Keras file, opaque layers, and files that are damaged or reach outside themselves."""

import contextlib
import json
import shutil
import zipfile

import h5py
import numpy as np
import pytest
import yaml

import graphwidget
from graphwidget import GraphError
from graphwidget.formats.keras import containers
from graphwidget.formats.keras.hdf5 import Hdf5File
from tests.formats.keras_oracle import library, randomized, saved
from tests.front_end import FrontEnd

X = np.random.default_rng(0).normal(size=(2, 4)).astype("float32")
each_generation = pytest.mark.parametrize("generation", [3, 2])


def small(generation, units=3, seed=0):
    L, K, _ = library(generation)
    layers = [
        K.Input((4,), name="x"),
        L.Dense(units, name="hidden"),
        L.BatchNormalization(name="norm"),
        L.Dense(2, name="last"),
    ]
    return randomized(K.Sequential(layers, name="small"), np.random.default_rng(seed))


def value(graph, x=X, **options):
    (result,) = graph.session(**options).call(x).values()
    return result


def assert_gives(graph, model):
    np.testing.assert_allclose(value(graph), model(X), rtol=1e-5, atol=1e-6)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("keras"), small(3)
    return model, {ending: saved(model, folder / f"small.{ending}") for ending in ("h5", "keras")}


def with_config(source, target, change):
    with h5py.File(shutil.copy(source, target), "r+") as file:
        config = json.loads(file.attrs["model_config"])
        change(config["config"]["layers"])
        file.attrs["model_config"] = json.dumps(config)
    return target


@each_generation
@pytest.mark.parametrize("form", ["json", "twice", "bom", "yaml"])
def test_a_config_finds_the_weights_beside_it(generation, form, tmp_path):
    model = small(generation)
    model.save_weights(str(tmp_path / ("w.weights.h5" if generation == 3 else "w.h5")))
    text = model.to_json()
    texts = {"json": text, "twice": json.dumps(text), "bom": f"\ufeff{text}", "yaml": yaml.dump(json.loads(text))}
    path = tmp_path / f"layers.{'yaml' if form == 'yaml' else 'json'}"
    (tmp_path / "labels.json").write_text('{"0": "cat"}')
    path.write_text(texts[form], encoding="utf-8")
    assert_gives(graphwidget.load(path), model)
    assert_gives(graphwidget.load(tmp_path), model)


def test_of_two_files_that_fit_neither_is_taken_unasked(tmp_path):
    models = [small(2, seed=seed) for seed in range(2)]
    for seed, model in enumerate(models):
        model.save_weights(str(tmp_path / f"run{seed}.h5"))
    (path := tmp_path / "model.json").write_text(models[0].to_json())
    with pytest.raises(GraphError, match="hidden/kernel"):
        value(graphwidget.load(path))
    assert_gives(graphwidget.load(path, checkpoint=tmp_path / "run1.h5"), models[1])


@pytest.mark.parametrize("ending", ["h5", "keras"])
def test_a_file_is_told_by_its_content_and_takes_other_weights(files, ending, tmp_path):
    model, paths = files
    assert_gives(graphwidget.load(shutil.copy(paths[ending], tmp_path / "download")), model)
    assert_gives(graphwidget.load(paths[ending].read_bytes()), model)
    other = small(3, seed=1)
    assert_gives(graphwidget.load(paths["h5"], checkpoint=saved(other, tmp_path / f"other.{ending}")), other)
    with pytest.raises(GraphError, match=r'does not fit.*"hidden/kernel" must be \[4, 3\], but .* is \[4, 5\]'):
        graphwidget.load(paths["h5"], checkpoint=saved(small(3, units=5), tmp_path / f"wide.{ending}"))


def test_an_unpacked_archive_opens_as_a_folder(files, tmp_path):
    files[0].save(tmp_path / "hub", zipped=False)
    assert_gives(graphwidget.load(tmp_path / "hub"), files[0])


def test_weights_alone_open_as_a_checkpoint(tmp_path):
    (model := small(2)).save_weights(str(tmp_path / "w.h5"))
    graph = graphwidget.load(tmp_path / "w.h5")
    assert "stores no model" in graph.warnings[0]
    np.testing.assert_array_equal(graph.checkpoint["hidden/hidden/kernel:0"], model.weights[0])


@each_generation
def test_the_config_in_a_log_opens(generation, tmp_path):
    _, K, _ = library(generation)
    callback = K.callbacks.TensorBoard(str(tmp_path))
    callback.set_model(small(generation))
    callback.on_train_end()
    assert [layer.name for layer in graphwidget.load(tmp_path).layers()] == ["hidden", "norm", "last"]


def test_opening_reads_no_weights(files, monkeypatch):
    monkeypatch.setattr(Hdf5File, "read", None)
    for path in files[1].values():
        assert graphwidget.load(path).layers().parameters == files[0].count_params()


def test_a_retrained_copy_differs_only_in_its_weights(files, tmp_path):
    retrained = small(3)
    retrained.get_layer("last").bias.assign([5, 5])
    diff = graphwidget.diff(files[1]["h5"], saved(retrained, tmp_path / "retrained.h5"))
    assert list(diff.weights) == ["last/bias"]
    assert not (diff.added or diff.removed or diff.changed)


@each_generation
def test_a_stateful_rnn_goes_on_where_it_stopped(generation, tmp_path):
    L, K, _ = library(generation)
    model = randomized(
        K.Sequential([K.Input((2, 2), batch_size=2), L.LSTM(3, stateful=True)]), np.random.default_rng(0)
    )
    x, graph = X.reshape(2, 2, 2), graphwidget.load(saved(model, tmp_path / "model.h5"))
    expected, session = [np.asarray(model(x)) for _ in range(3)], graph.session()
    np.testing.assert_allclose([next(iter(session.call(x).values())) for _ in range(3)], expected, atol=1e-6)
    session.reset()
    np.testing.assert_allclose(next(iter(session.call(x).values())), expected[0], atol=1e-6)
    assert graph.layers().parameters == model.count_params()


@each_generation
@pytest.mark.parametrize("ending", ["h5", "keras"])
def test_code_is_opaque_until_a_function_or_a_feed_stands_for_it(generation, ending, tmp_path):
    L, K, _ = library(generation)

    class Scale(L.Layer):
        def build(self, shape):
            self.factor = self.add_weight(name="factor", shape=(4,))

        def call(self, x):
            return x * self.factor

    steps = [
        L.Lambda(lambda x: x + 1, name="more"),
        Scale(name="scale"),
        L.Lambda(lambda x: -x, name="less"),
        L.Dense(2),
    ]
    model = randomized(K.Sequential([K.Input((4,)), *steps]), np.random.default_rng(0))
    graph = graphwidget.load(saved(model, tmp_path / f"model.{ending}"))
    assert [problem.node for problem in graph.problems()] == ["more/Lambda", "scale/Scale", "less/Lambda"]
    with pytest.raises(GraphError, match="more/Lambda"):
        value(graph)
    ops = {"more": lambda x: x + 1, "Scale": np.multiply, "Lambda": np.negative}
    np.testing.assert_allclose(value(graph, ops=ops), model(X), atol=1e-6)
    np.testing.assert_allclose(graph.run(graph.outputs()[0], {"less/output": X}), steps[-1](X), atol=1e-6)


@each_generation
@pytest.mark.parametrize("ending", ["h5", "keras"])
def test_of_a_layer_with_a_custom_activation_only_that_is_opaque(generation, ending, tmp_path):
    L, K, _ = library(generation)

    def twice(x):
        return 2 * x

    model = randomized(K.Sequential([K.Input((4,)), L.Dense(3, twice), L.Dense(2, twice)]), np.random.default_rng(0))
    graph = graphwidget.load(saved(model, tmp_path / f"model.{ending}"))
    np.testing.assert_allclose(value(graph, ops={"twice": twice}), model(X), atol=1e-5)


def test_the_widget_names_a_layers_class_and_shows_its_config(files):
    widget = FrontEnd(graphwidget.GraphWidget(files[1]["h5"]))
    options = {"roles": ["model"], "fold": False, "aside": []}
    items = widget.ask("scope", path="", options=options)["items"]
    assert ("norm", "BatchNormalization") in [(item["label"], item["detail"]) for item in items]
    layer = widget.ask("scope_details", path="hidden", options=options)["layer"]
    assert layer["class_name"] == "Dense"
    assert {"name": "units", "text": "3"} in layer["config"]


def test_an_unknown_option_is_refused_and_not_guessed(files, tmp_path):
    path = with_config(files[1]["h5"], tmp_path / "m.h5", lambda layers: layers[1]["config"].update(gain=2))
    graph = graphwidget.load(path)
    assert '"hidden" is opaque, since its config has "gain"' in graph.problems()[0].message
    assert graph.layers().parameters == files[0].count_params()
    with pytest.raises(GraphError, match="hidden/Dense"):
        value(graph)


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_no_other_file_is_read(files, way, tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["secret"] = np.ones(3, "float32")
    with h5py.File(shutil.copy(files[1]["h5"], tmp_path / "m.h5"), "r+") as file:
        if way == "link":
            file["extra"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "secret")
        elif way == "storage":
            file.create_dataset("extra", (3,), "float32", external=[(str(tmp_path / "other.h5"), 0, 12)])
        else:
            layout = h5py.VirtualLayout((3,), "float32")
            layout[:] = h5py.VirtualSource(str(tmp_path / "other.h5"), "secret", (3,))
            file.create_virtual_dataset("extra", layout)
    with pytest.raises(GraphError, match="refers to another file"):
        graphwidget.load(tmp_path / "m.h5")


def test_limits(files, tmp_path, monkeypatch):
    def nest(layers):
        for _ in range(40):
            layers[1:] = [{"class_name": "Sequential", "config": {"name": "inner", "layers": layers[1:]}}]

    with pytest.raises(GraphError, match="nested more than 32 deep"):
        graphwidget.load(with_config(files[1]["h5"], tmp_path / "deep.h5", nest))
    with zipfile.ZipFile(files[1]["keras"]) as stored, zipfile.ZipFile(tmp_path / "m.keras", "w", 8) as packed:
        for name in stored.namelist():
            packed.writestr(name, stored.read(name))
    assert_gives(graphwidget.load(tmp_path / "m.keras"), files[0])
    monkeypatch.setattr(containers, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(GraphError, match="the limit is 1,000"):
        graphwidget.load(tmp_path / "m.keras")


@pytest.mark.parametrize("ending", ["h5", "keras"])
def test_a_cut_or_flipped_file_opens_or_gives_a_graph_error(files, ending):
    whole, random = files[1][ending].read_bytes(), np.random.default_rng(0)
    for length in random.integers(100, len(whole) - 1, 10):
        with pytest.raises(GraphError, match="truncated"):
            graphwidget.load(whole[:length])
    refused = 0
    for _ in range(60):
        flipped = np.frombuffer(whole, np.uint8).copy()
        flipped[random.integers(0, len(whole), 5)] ^= 1 << random.integers(8, dtype=np.uint8)
        refused += 1
        with contextlib.suppress(GraphError), np.errstate(all="ignore"):
            value(graphwidget.load(flipped.tobytes()))
            refused -= 1
    assert 0 < refused < 60
