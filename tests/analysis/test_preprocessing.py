"""What the graph does to its input, in words and as the fitting of an upload."""

import io

import numpy as np
import pytest
from PIL import Image

import graphwidget as gw
from graphwidget.analysis.image_inputs import fit_image
from graphwidget.analysis.layers import describe_preprocessing
from graphwidget.api.internals import model_of
from graphwidget.model.paths import find_node
from graphwidget.runtime.pruning import GraphElement

tf = pytest.importorskip("tensorflow")
MEANS = [103.939, 116.779, 123.68]


def network(prepare, finish=lambda y: y, shape=(None, None, None, 3), dtype="float32"):
    """The preparation is in a function of its own."""
    kernel = np.random.default_rng(0).random((3, 3, 3, 2), np.float32)
    inner = tf.function(prepare, autograph=False)
    whole = tf.function(lambda x: finish(tf.nn.conv2d(inner(x), kernel, 2, "SAME")), autograph=False)
    return model_of(gw.load(whole.get_concrete_function(tf.TensorSpec(shape, dtype, "x"))))


def upload(model):
    content = io.BytesIO()
    Image.new("RGB", (50, 40), "white").save(content, "PNG")
    return fit_image(model, GraphElement(*find_node(model, "x:0")), content.getvalue(), None, False, False).value


def by_channel(x):
    red, green, blue = tf.split(x * 255, 3, 3)
    return tf.concat([blue - MEANS[0], green - MEANS[1], red - MEANS[2]], 3)


BGR = "its channels are reversed (RGB ↔ BGR), then [103.939, 116.779, 123.68] is subtracted."


@pytest.mark.parametrize(
    ("prepare", "line", "white"),
    [
        (
            lambda x: tf.image.resize(x, (9, 7)) * 2 - 1,
            "x:0 is resized to 9\u00d77, then multiplied by 2, then 1 is subtracted.",
            1,
        ),
        (lambda x: x * (1 / 127.5) + -1.0, "x:0 is divided by 127.5, then 1 is subtracted.", 255),
        (lambda x: x[..., ::-1] - MEANS, f"For x:0, {BGR}", 255),
        (lambda x: tf.reverse(x, [-1]) - MEANS, f"For x:0, {BGR}", 255),
        (by_channel, f"x:0 is multiplied by 255, then {BGR}", 1),
        (lambda x: tf.map_fn(lambda each: each / 255, x), "x:0 is divided by 255.", 255),
        (lambda x: x - tf.reduce_mean(x), "For x:0, its own mean is subtracted.", 1),
        (lambda x: (x / 2)[:, ::-1], "x:0 is divided by 2, then it goes on to StridedSlice.", 1),
        (lambda x: x * 1.0 + 0.0, None, 1),
    ],
)
def test_the_line_and_the_guessed_scale(prepare, line, white):
    model = network(prepare)
    assert describe_preprocessing(model).get("x:0") == line
    assert upload(model).max() == white


def test_decoding_is_told():
    model = network(lambda x: tf.cast(tf.io.decode_jpeg(x, 3), "float32")[None] / 255, shape=(), dtype="string")
    assert describe_preprocessing(model) == {"x:0": "x:0 is decoded as an image, then divided by 255."}


@pytest.mark.parametrize("shape", [(None, None, None, 3), None])
def test_an_upload_takes_the_size_that_a_later_op_needs(shape):
    def flattened(y):
        return tf.matmul(tf.reshape(y, (-1, 14 * 14 * 2)), tf.ones((14 * 14 * 2, 2)))

    assert upload(network(lambda x: x, flattened, shape)).shape == (1, 28, 28, 3)


def test_an_upload_keeps_its_size_where_any_will_do():
    assert upload(network(lambda x: x)).shape == (1, 40, 50, 3)
