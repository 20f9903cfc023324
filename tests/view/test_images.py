"""A picture goes in, and a class comes out."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import graphwidget as gw
from graphwidget.formats.images import Recipe, prepare_image
from graphwidget.view.running.classes import class_names
from tests.data import CORPUS, needs_data
from tests.front_end import FrontEnd
from tests.sharing.saved import CLASSIFIER, outcomes


def png(image):
    content = io.BytesIO()
    image.save(content, "png")
    return content.getvalue()


def prepared(image, shape, scale="0..1", seen_as=None, **options):
    return prepare_image(png(image), Recipe(scale, **options), "float32", shape, seen_as or shape).value


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((None, 8, 8, 3), (1, 8, 8, 3)),
        ((5, 8, 8, 3), (5, 8, 8, 3)),
        ((None, None, None, 1), (1, 4, 6, 1)),
        ((None, None, None, None), (1, 4, 6, 3)),
        ((None, 3, None, None), (1, 3, 4, 6)),
        ((1, 3, 8, 9), (1, 3, 8, 9)),
        ((None, None, 3), (4, 6, 3)),
        ((3, 8, 9), (3, 8, 9)),
        ((None, 28, 28), (1, 28, 28)),
        ((50, 28, 28), (50, 28, 28)),
        ((100, 784), (100, 784)),
        ((784,), (784,)),
        (None, (1, 4, 6, 3)),
    ],
)
def test_an_image_is_fitted_to_its_feed(shape, expected):
    np.testing.assert_array_equal(
        prepared(Image.new("RGB", (6, 4), "white"), shape), np.ones(expected, "f"), strict=True
    )


@pytest.mark.parametrize(
    ("scale", "options", "mode"),
    [("-1..1", {}, "tf"), ("ImageNet means", {"bgr": True}, "caffe"), ("ImageNet means and deviations", {}, "torch")],
)
def test_the_scales_are_those_of_keras_applications(scale, options, mode):
    from keras.applications.imagenet_utils import preprocess_input

    pixels = np.random.default_rng(0).integers(0, 256, (1, 4, 6, 3), np.uint8)
    value = prepared(Image.fromarray(pixels[0]), (1, 4, 6, 3), scale, **options)
    np.testing.assert_allclose(value, preprocess_input(pixels.astype("f"), mode=mode), atol=0.01)


def test_a_flat_input_takes_the_layout_that_the_graph_gives_it():
    value = prepared(Image.new("RGB", (2, 2), "red"), (None, 6), "0..255", seen_as=(None, 3, 1, 2), inverted=True)
    assert value.tolist() == [[0, 0, 255, 255, 255, 255]]


@pytest.mark.parametrize(("ink", "expected"), [("black", [0, 1]), ("white", [1, 0])])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_drawing_on_a_transparent_ground_stays_visible(ink, expected, mode):
    image = Image.new("RGBA", (2, 1))
    ImageDraw.Draw(image).point((0, 0), ink)
    assert prepared(image.convert(mode), (1, 1, 2, 1)).ravel().tolist() == expected


def best_class(source, image, feed, fetch, options="", **texts):
    front = FrontEnd(gw.GraphWidget(source))
    text = front.upload("picture.png", png(image)) + options
    classes = front.value(front.run(fetch, texts={feed: text, **texts}), fetch)["classes"]
    assert classes["likely"]
    return classes["rows"][0][0]["index"]


@pytest.mark.parametrize("name", ["square", "ring", "cross"])
def test_a_drawing_in_black_on_nothing_gets_its_class(name):
    graph, image = gw.load(CLASSIFIER), Image.new("RGBA", (120, 120))
    pen = ImageDraw.Draw(image)
    if name == "cross":
        for line in [(20, 60, 100, 60), (60, 20, 60, 100)]:
            pen.line(line, "black", 12)
    else:
        (pen.rectangle if name == "square" else pen.ellipse)((20, 20, 100, 100), outline="black", width=12)
    index = best_class(graph, image, "images:0", "probabilities", " | inverted")
    assert graph.collections["class_names"][index] == name.encode()


@needs_data
@pytest.mark.parametrize("digit", [0, 2, 3, 4, 7])
def test_a_digit_is_read_by_a_model_whose_input_has_no_shape(digit):
    image = Image.new("RGB", (140, 140), "white")
    ImageDraw.Draw(image).text((70, 70), str(digit), "black", ImageFont.load_default(120), "mm", stroke_width=3)
    source = CORPUS / "mnist-cnn-v1/cnn_simple.ckpt-4.meta"
    assert best_class(source, image, "Placeholder:0", "ArgMax", " | inverted") == digit


@needs_data
@pytest.mark.parametrize(
    ("entry", "feed", "scale"),
    [("cifar-cnn/model.ckpt.meta", "Input:0", "0..255"), ("mnist-cnn-v1", "Placeholder:0", "0..1")],
)
def test_the_scale_starts_as_what_the_first_layer_suggests(entry, feed, scale):
    front = FrontEnd(gw.GraphWidget(CORPUS / entry))
    text = front.upload("grey.png", png(Image.new("RGB", (4, 4), "grey")))
    assert front.ask("check_feed", name=feed, text=text)["image"]["scale"] == scale


NAMES = ["tabby cat", "dog", "3 toed sloth"]


@pytest.mark.parametrize(
    "source",
    [
        NAMES,
        np.array([name.encode() for name in NAMES], object),
        {name: index for index, name in enumerate(NAMES)},
        "tabby cat\r\ndog \r\n3 toed sloth\r\n\r\n",
        "tabby cat, dog,3 toed sloth",
        "0 tabby cat\n1 dog\n2 3 toed sloth\n",
        'id,name\n0,"tabby cat"\n1,dog\n2,3 toed sloth',
        json.dumps(NAMES),
        json.dumps({index: [f"n{index}", name] for index, name in enumerate(NAMES)}),
        repr(dict(enumerate(NAMES))),
    ],
    ids=range(10),
)
def test_class_names_are_read_as_people_keep_them(source):
    assert class_names(source) == NAMES


@pytest.mark.parametrize("source", [3, [], {"a": "b"}, {10**9: "far"}, {-1: "before"}])
def test_other_class_names_are_refused(source):
    with pytest.raises(gw.GraphError, match="names"):
        class_names(source)


def test_the_top_five_and_their_names_are_exported(tmp_path):
    front = FrontEnd(gw.GraphWidget(CLASSIFIER))
    front.run("probabilities")
    front.ask("name_classes", text=front.upload("labels.txt", "\ufeff方\n圆\n".encode()))
    recorded = outcomes(front.widget.to_html(tmp_path / "page.html"))
    assert recorded["class_names{}"]["reply"]["names"] == ["方", "圆"]
    (best,) = recorded['run_value{"run":1,"slice":null,"tensor":"probabilities:0"}']["reply"]["classes"]["rows"]
    assert [each["index"] for each in best] == np.argsort(-front.widget.results["probabilities:0"][0]).tolist()
