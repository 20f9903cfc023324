"""Each layer, as Keras 3 and Keras 2 save it, against their own values."""

import numpy as np
import pytest

import graphwidget
from tests.formats.keras_cases import CASES
from tests.formats.keras_oracle import flat, library, randomized, saved

EACH_CASE = [
    pytest.param(shapes, build, generation, id=f"{label}-keras{generation}")
    for label, shapes, build, only in CASES
    for generation in ([only] if only else [3, 2])
]


def example(shape, random):
    if shape[0] == "ids":
        return np.array([[3, 1, 0, 4, 0, 0], [0, 0, 2, 2, 1, 4]], "int32")
    return random.normal(size=(2, *(size or 3 for size in shape))).astype("float32")


@pytest.mark.parametrize(("shapes", "build", "generation"), EACH_CASE)
def test_a_layer_gives_the_values_of_keras(shapes, build, generation, tmp_path):
    L, K, F = library(generation)
    random = np.random.default_rng(0)
    inputs = [K.Input(shape[1:], dtype="int32") if shape[0] == "ids" else K.Input(shape) for shape in shapes]
    model = randomized(K.Model(inputs if len(inputs) > 1 else inputs[0], build(L, K, F, *inputs)), random)
    values = [example(shape, random) for shape in shapes]
    given = values if len(values) > 1 else values[0]
    expected = flat(model(given))
    for ending in ("keras", "h5"):
        graph = graphwidget.load(saved(model, tmp_path / f"model.{ending}"))
        assert not graph.warnings
        results = graph.call(given)
        assert len(results) == len(expected)
        for (key, result), wanted, output in zip(results.items(), expected, graph.outputs(), strict=True):
            assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape), key
            np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=2e-5, err_msg=key)
            assert all(size in (None, other) for size, other in zip(output.shape, wanted.shape, strict=True)), key
        assert graph.layers().parameters == model.count_params()
