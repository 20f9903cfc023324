"""A trace in the widget: its colours and pictures, and why a class was chosen. TensorFlow gives the gradients."""

import base64
import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import graphwidget as gw
from graphwidget.view.panels.images import coloured
from tests.front_end import FrontEnd
from tests.runtime.engines import load, v1
from tests.sharing.saved import outcomes
from tests.sketch import sketch

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return RANDOM.normal(size=shape).astype("f")


def shown(graph, fetch, feeds):
    return FrontEnd(gw.GraphWidget(load(graph).trace(fetch, feeds)))


def pixels(tile):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(tile["url"].partition(",")[2]))))


def why(front, tensor, item=0, index=0):
    reply = front.ask("why", run=1, tensor=tensor.name, item=item, index=index)
    exec(reply["python"], names := {"widget": front.widget})
    return reply, names


def badges(front, by):
    query = {"options": front.widget._options(), "path": ""}
    labels = [item["label"] for item in front.ask("scope", **query)["items"]]
    marks = front.ask("run_colours", run=1, by=by, **query)["items"]
    return {label: mark["badge"] for label, mark in zip(labels, marks, strict=True) if mark}


def test_a_trace_is_the_widgets_last_run_and_a_comparison_marks_the_place():
    lines = "x Placeholder \n k Const {} \n a Relu x \n b Mul a k \n y Neg b"
    trace, other = (sketch(lines.format(k)).trace("y:0", {"x": [[-1, 2, -3], [-1, 4, 1]]}) for k in (2, 3))
    front = FrontEnd(widget := gw.GraphWidget(trace))
    status = front.ask("last_run")["status"]
    assert (status["state"], status["step_count"], widget.selected) == ("done", 4, "y:0")
    assert front.value(status, "b:0")["preview"]["table"]["cells"][1] == ["0", "8", "2"]
    assert badges(front, "range") == {"x": "-3 … 4", "a": "0 … 4", "b": "0 … 8", "y": "-8 … 0"}
    assert badges(front, "dead") == {"a": "1 of 3 dead"}
    widget.feeds["x:0"][:] = widget.results["y:0"][:] = 0
    assert (trace["x"][1, 1], trace["y"][1, 1], front.run("a")["run"]) == (4, -8, 2)

    front = FrontEnd(widget := gw.GraphWidget(trace.compare(other)))
    assert (widget.selected, front.ask("parting", run=1)["first"]) == ("b:0", "b:0")
    assert badges(front, "error") == {"x": "agrees", "a": "agrees", "b": "first to differ", "y": "error 0.33"}


def test_an_exported_comparison_keeps_its_verdict_and_colours(tmp_path):
    model = sketch("x Placeholder \n y Neg x")
    widget = gw.GraphWidget(model.trace("y:0", {"x": [1, 2]}).compare({"y": [-1, -3]}))
    saved = str(outcomes(widget.to_html(tmp_path / "page.html")))
    assert "They first part" in saved
    assert "first to differ" in saved


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_feature_maps_and_kernels_are_pictures_of_their_own_values(graph, layout):
    value, kernel = weights(2, 6, 6, 6), weights(3, 2, 6, 6)
    x = v1.placeholder(tf.float32, value.shape)
    y = tf.nn.relu(tf.nn.conv2d(x, tf.constant(kernel, name="kernel"), 1, "SAME", layout))
    front = shown(graph, y, {x: value})
    gallery = front.ask("activation", run=1, tensor=y.name, item=1, page=0)["gallery"]
    plane = np.take(front.widget.results[y.name][1], 4, axis=layout.index("C") - 1)
    assert gallery["title"] == "6 feature maps"
    np.testing.assert_allclose(pixels(gallery["tiles"][4]), coloured(plane / plane.max()), atol=0.51)
    tile = front.ask("kernels", source="node", name="kernel", item=2, page=0)["gallery"]["tiles"][5]
    np.testing.assert_allclose(pixels(tile), coloured(kernel[..., 2, 5] / abs(kernel[..., 2, 5]).max()), atol=0.51)


def test_only_a_softmax_that_weighs_data_is_attention_and_a_long_plot_keeps_its_peak(graph):
    value = np.zeros((1, 5000, 1), "f")
    value[0, 1234] = 1
    x = v1.placeholder(tf.float32, value.shape)
    few = x[:, 1230:1237]
    attention = tf.nn.softmax(tf.matmul(few, few, transpose_b=True))
    y = tf.nn.softmax(attention @ few @ weights(1, 7))
    front = shown(graph, y, {x: value})
    found = [front.ask("activation", run=1, tensor=each.name, item=0, page=0)["gallery"] for each in (attention, y, x)]
    assert [each["title"] for each in found] == ["Attention, 1 head", "A sequence of 7", "A sequence of 5,000"]
    assert [1234, 1] in found[2]["plot"]["lines"][0]["points"]


def test_grad_cam_and_saliency_are_of_the_logit_and_the_last_feature_map(graph):
    value = np.zeros((2, 16 * 16), "f")
    value.reshape(2, 16, 16)[1, 2:5, 11:14] = value[0, -1] = 1
    x = v1.placeholder(tf.float32, value.shape)
    image = tf.reshape(x, [2, 16, 16, 1])
    features = tf.nn.relu(tf.nn.conv2d(image, abs(weights(3, 3, 1, 4)), 2, "SAME"))
    logits = tf.reduce_mean(features, [1, 2], keepdims=True)[:, 0, 0] @ (abs(weights(4, 3)) * 1e4)
    y = tf.identity(tf.nn.softmax(logits))  # saturated, so its own gradient is zero
    reply, names = why(shown(graph, y, {x: value}), y, item=1, index=2)
    with v1.Session() as session:
        maps, (by_pixel, by_map) = session.run([features, tf.gradients(logits[1, 2], [image, features])], {x: value})
    np.testing.assert_allclose(names["saliency"], abs(by_pixel[1, ..., 0]), rtol=1e-4)
    np.testing.assert_allclose(names["grad_cam"], (maps[1] * by_map[1].mean((0, 1))).sum(-1), rtol=1e-4)
    assert [each["label"] for each in reply["pictures"]] == ["Grad-CAM", "Saliency"]
    for picture in reply["pictures"]:
        red = pixels(picture)[..., 0]
        assert red[:144, 144:].max() > 150 > red[144:].max()


def test_tokens_are_explained_through_their_embedding_and_a_loop(either_graph):
    ids = v1.placeholder(tf.float32, [2, 3], name="ids")
    embedded = tf.gather(weights(9, 4), tf.cast(ids, tf.int32))
    mixing = weights(4, 4)
    _, state = tf.while_loop(
        lambda i, _: i < 3, lambda i, state: (i + 1, tf.tanh(state @ mixing + embedded[:, i])), [0, tf.zeros([2, 4])]
    )
    logits = state @ weights(4, 1)
    y, feeds = tf.sigmoid(logits), {ids: [[1, 2, 3], [7, 0, 5]]}
    reply, names = why(shown(either_graph, y, feeds), y, item=1)
    with v1.Session() as session:
        expected = session.run(tf.gradients(logits[1, 0], embedded)[0] * embedded, feeds)[1].sum(-1)
    (chart,) = reply["charts"]
    assert [bar["label"] for bar in chart["bars"]] == ["0: id 7", "1: id 0", "2: id 5"]
    np.testing.assert_allclose([float(bar["text"]) for bar in chart["bars"]], expected, rtol=6e-3)
    np.testing.assert_allclose(names["bars"][1], expected, rtol=1e-4)


def test_a_record_has_a_bar_for_each_feature(graph):
    records = v1.placeholder(tf.string, [None], name="records")
    parsed = tf.io.parse_example(records, dict.fromkeys(["age", "fare"], tf.io.FixedLenFeature([1], tf.float32)))
    y = tf.nn.softmax(tf.concat([parsed["age"], parsed["fare"]], 1) @ [[1.0, 2], [3, -4]])
    front = FrontEnd(gw.GraphWidget(load(graph)))
    front.run(y.name, texts={"records:0": '{"age": 10, "fare": 20}'})
    (chart,) = why(front, y, index=1)[0]["charts"]
    assert [(bar["label"], bar["text"]) for bar in chart["bars"]] == [("fare", "-80"), ("age", "+20")]


def test_an_op_without_a_gradient_rule_is_named(graph):
    x = v1.placeholder(tf.float32, [64, 1])
    y = tf.reduce_sum(tf.raw_ops.AudioSpectrogram(input=x, window_size=16, stride=16), 1)
    front = shown(graph, y, {x: weights(64, 1)})
    assert "no gradient rule: AudioSpectrogram" in front.outcome("why", run=1, tensor=y.name, item=0, index=1)["error"]


def test_weights_pick_a_score_and_must_fit_it():
    model, feeds = sketch("x Placeholder \n y Square x"), {"x": [1, 2, 3]}
    assert model.gradients("y:0", "x", feeds, weights=[0, 1, 0]).tolist() == [0, 4, 0]
    with pytest.raises(gw.GraphError, match="weights_in_the_shape"):
        model.gradients("y:0", "x", feeds, weights=np.ones((2, 3)))


@pytest.mark.parametrize("keep", [None, ["read"]])
def test_an_exported_trace_leaves_the_weights_out(graph, tmp_path, keep):
    x = v1.placeholder(tf.float32, [1, 40])
    y = x @ tf.identity(tf.constant(np.full((40, 40), 0.4321, "f")), "read")
    widget = gw.GraphWidget(load(graph).trace(y, {x: np.ones((1, 40))}, keep=keep))
    saved = [str(outcomes(widget.to_html(tmp_path / f"{each}.html", weights=each))) for each in (False, True)]
    assert [("17.28" in each, "0.4321" in each) for each in saved] == [(True, False), (True, True)]
