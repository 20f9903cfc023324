"""Preprocessing and augmentation layers, against Keras 3 and Keras 2."""

import numpy as np
import pytest

import graphwidget
from graphwidget.formats.keras.layers import all_layers
from graphwidget.formats.loading import load_model
from graphwidget.runtime.pruning import element_named
from graphwidget.view.running.fields import Field, Sources
from graphwidget.view.running.uploads import Uploads
from tests.formats.keras_oracle import flat, library, randomized, saved

each_generation = pytest.mark.parametrize("generation", [3, 2])
RANDOM = np.random.default_rng(0)
WORDS = np.array([["a", "zz", "", "é"], ["b", "b", "what", "no"]], object)
NUMBERS = np.array([[12, -5, 0, 36], [7, 7, 1000, 8]])
LINES = np.array(["The cat, the HAT!", "", "  Éa  [é]\tcat's\nhat\\ ~_^", "the dog the cat"], object)
MODES = ["int", "one_hot", "multi_hot", "count"]


def compare(generation, folder, make, *values, shape=None, endings=("keras", "h5")):
    """`make(L)` gives layers, which all go in one model, since saving it is what takes time."""
    import tensorflow as tf

    L, K, _ = library(generation)
    dtypes = ["string" if each.dtype == object else each.dtype.name for each in values]
    inputs = [K.Input(shape or each.shape[1:], dtype=dtype) for each, dtype in zip(values, dtypes, strict=True)]
    layers, sole = make(L), lambda items: items[0] if len(items) == 1 else list(items)
    model = K.Model(sole(inputs), [each(sole(inputs)) for each in layers])
    expected = flat([each(sole([tf.constant(value) for value in values]), training=False) for each in layers])
    for ending in endings:
        graph = graphwidget.load(saved(model, folder / f"model.{ending}"))
        assert not graph.problems()
        results = graph.call(sole(values)).values()
        for each, result, wanted, output in zip(layers, results, expected, graph.outputs(), strict=True):
            label = str(each.get_config())
            assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape), label
            assert all(size in (None, other) for size, other in zip(output.shape, wanted.shape, strict=True)), label
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-3, err_msg=label)
            else:
                np.testing.assert_array_equal(result, wanted, err_msg=label)


def adapted(layer, data):
    layer.adapt(data)
    return layer


@each_generation
@pytest.mark.parametrize("shape", [(7, 10, 3), (None, None, 3)])
def test_images(generation, shape, tmp_path):
    def make(L):
        methods = ["bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5"]
        methods += ["gaussian", "mitchellcubic"] * (generation == 2)
        layers = [L.Rescaling(1 / 255), L.Rescaling([1.0, 2.0, 3.0], -1)]
        layers += [L.Resizing(4, 13, each) for each in methods]
        for size in [(4, 5), (9, 4), (3, 12)]:
            layers += [L.CenterCrop(*size), L.Resizing(*size, crop_to_aspect_ratio=True)]
            layers += [L.RandomCrop(*size)] * (generation == 2 or None not in shape)
            if generation == 3:
                layers.append(L.Resizing(*size, pad_to_aspect_ratio=True, fill_value=9.0, antialias=True))
        return layers + ([L.Resizing(4, 5, data_format="channels_first")] if generation == 3 else [])

    compare(generation, tmp_path, make, RANDOM.uniform(0, 255, (2, 7, 10, 3)).astype("float32"), shape=shape)


@each_generation
def test_resizing_whole_numbers(generation, tmp_path):
    images = RANDOM.integers(256, size=(1, 4, 5, 1), dtype="uint8")
    compare(generation, tmp_path, lambda L: [L.Resizing(7, 3, "bicubic"), L.Rescaling(0.5)], images)


def test_a_pipeline(tmp_path):
    def make(L):
        return [L.Pipeline([L.Dense(3), L.Rescaling(2.0), L.Dense(2, name="Last")])]

    compare(3, tmp_path, make, NUMBERS.astype("float32"))


@each_generation
def test_augmentation_changes_nothing(generation, tmp_path):
    def make(L):
        names = [name for name, entry in all_layers().items() if entry.kind == "augmentation" and hasattr(L, name)]
        factors = {"RandomTranslation": 2, "RandomPosterization": 0, "RandomCrop": 0}
        needs = ("Brightness", "Contrast", "Height", "Width", "Rotation", "Zoom", "Hue", "Saturation", "Sharpness")
        factors |= {f"Random{name}": 1 for name in (*needs, "ColorDegeneration")}
        others = {"RandomCrop": (6, 6), "RandomPosterization": (3,)}
        return [getattr(L, name)(*[0.3] * factors.get(name, 0), *others.get(name, ())) for name in names]

    compare(generation, tmp_path, make, RANDOM.uniform(0, 255, (4, 6, 6, 3)).astype("float32"), endings=["keras"])


@each_generation
@pytest.mark.parametrize("width", [1, 4])
def test_categories(generation, width, tmp_path):
    modes = [mode for mode in MODES if generation == 3 or width == 1 or mode != "one_hot"]

    def of_numbers(L):
        layers = [L.Discretization([-1.0, 7.0, 20.5], output_mode=mode) for mode in modes]
        layers += [L.Hashing(5, output_mode=mode) for mode in modes] + [L.Hashing(5, mask_value=7, salt=3)]
        layers += [L.IntegerLookup(vocabulary=[36, 7], mask_token=0, num_oov_indices=3, output_mode=m) for m in modes]
        return [*layers, L.IntegerLookup(vocabulary=[-1, 12])]

    def of_words(L):
        vocabulary = {"vocabulary": ["b", "é", "a"]}
        layers = [L.StringLookup(**vocabulary, output_mode=mode) for mode in modes]
        layers += [L.StringLookup(**vocabulary, mask_token="", num_oov_indices=4, output_mode=mode) for mode in modes]
        layers += [L.StringLookup(**vocabulary, output_mode="count", max_tokens=7, pad_to_max_tokens=True)]
        layers += [L.StringLookup(**vocabulary, output_mode="tf_idf", idf_weights=[0.5, 2.0, 4.0])]
        return [*layers, L.Hashing(1000), L.Hashing(9, mask_value="", salt=[1, 2])]

    def of_ids(L):
        layers = [L.CategoryEncoding(5, mode) for mode in modes[1:]]
        layers += [L.StringLookup(vocabulary=["x", "y"], invert=True, mask_token=mask) for mask in (None, "-")]
        return [*layers, L.IntegerLookup(vocabulary=[40, 30], invert=True)]

    for make, values in [(of_numbers, NUMBERS), (of_words, WORDS), (of_ids, NUMBERS % 5)]:
        compare(generation, tmp_path, make, values.reshape(-1, width))


@each_generation
def test_crossing(generation, tmp_path):
    def make(L):
        return [L.HashedCrossing(1000), L.HashedCrossing(4, output_mode="one_hot")]

    compare(generation, tmp_path, make, WORDS.reshape(-1, 1), NUMBERS.reshape(-1, 1))


@each_generation
def test_adapted_vocabularies_are_read_from_the_archive(generation, tmp_path):
    def of_words(L):
        return [adapted(L.StringLookup(mask_token="", output_mode=mode), WORDS[:1]) for mode in ("int", "tf_idf")]

    compare(generation, tmp_path, of_words, WORDS, endings=["keras"])
    compare(generation, tmp_path, lambda L: [adapted(L.IntegerLookup(), NUMBERS[1])], NUMBERS, endings=["keras"])


@each_generation
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_text(generation, shape, tmp_path):
    def make(L):
        vocabulary = ["the", "cat", "Éa", "é", "hat", "the cat", "cats hat", "t", " ", "HAT", "hat!", "the dog the cat"]
        options = [
            {},
            {"output_sequence_length": 3, "standardize": "lower"},
            {"output_sequence_length": 20, "ngrams": 2, "standardize": "strip_punctuation"},
            {"split": "character", "standardize": None},
            {"output_mode": "multi_hot", "ngrams": (2, 3)},
            {"output_mode": "count", "max_tokens": 20, "pad_to_max_tokens": True},
            {"output_mode": "tf_idf", "idf_weights": list(map(float, range(12)))},
            {"split": None},
            *[{"split": None, "output_sequence_length": 2}] * (len(shape) - 1),
        ]
        return [L.TextVectorization(vocabulary=vocabulary, **each) for each in options]

    compare(generation, tmp_path, make, LINES.reshape(shape))


def classifier(generation, *first, **options):
    import tensorflow as tf

    L, K, _ = library(generation)
    text = adapted(L.TextVectorization(**options), LINES)
    model = K.Sequential([*first, text, L.Embedding(20, 2, mask_zero=True), L.GlobalAveragePooling1D(), L.Dense(2)])
    model(tf.constant(LINES[:, None] if first else LINES))
    return randomized(model, RANDOM), lambda lines: model(tf.constant(lines)[:, None] if first else tf.constant(lines))


@each_generation
@pytest.mark.parametrize("has_input", [False, True])
def test_a_sentence_can_be_given_as_it_is(generation, has_input, tmp_path):
    model, predict = classifier(generation, *[library(generation)[1].Input((1,), dtype="string")] * has_input)
    graph = graphwidget.load(saved(model, tmp_path / "model.keras"))
    assert graph.layers().parameters == model.count_params()
    for lines in (["A cat!"], ["the hat", "a dog and the cat"]):
        (result,) = graph.call(lines).values()
        np.testing.assert_allclose(result, predict(lines), atol=1e-6)
    model_of_graph = load_model(tmp_path / "model.keras")
    field = Field(model_of_graph, element_named(model_of_graph, graph.inputs()[0].name))
    (result,) = graph.call(field.read("The hat, again", Sources({}, Uploads(), {})).value).values()
    np.testing.assert_allclose(result, predict(["The hat, again"]), atol=1e-6)


@pytest.mark.parametrize(
    ("ending", "options", "reason"),
    [("h5", {}, "vocabulary is not in the file"), ("keras", {"standardize": lambda x: x}, "is a Python function")],
)
def test_text_that_cannot_be_computed_is_opaque(ending, options, reason, tmp_path):
    graph = graphwidget.load(saved(classifier(3, **options)[0], tmp_path / f"model.{ending}"))
    (problem,) = graph.problems()
    assert reason in problem.message


def test_an_unknown_value_is_refused_where_there_is_no_bucket_for_it(tmp_path):
    L, K, _ = library(3)
    model = K.Sequential([K.Input((1,), dtype="int64"), L.IntegerLookup(vocabulary=[5, 3], num_oov_indices=0)])
    graph = graphwidget.load(saved(model, tmp_path / "model.keras"))
    assert [each.tolist() for each in graph.call([[3], [5]]).values()] == [[[1], [0]]]
    with pytest.raises(graphwidget.GraphError, match="not in the vocabulary"):
        graph.call([[4]])
