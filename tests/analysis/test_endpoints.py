import json

import pytest

import graphwidget as gw
from graphwidget.model.paths import BodyInstance
from graphwidget.runtime.feeds import fed_dtype
from graphwidget.runtime.pruning import GraphElement, prune
from tests.analysis.scorecard import score
from tests.cells import pasted
from tests.data import CORPUS, DATA, REFERENCE, corpus_models, each_corpus_model, each_reference_case, needs_data
from tests.sketches import anonymous, graph_of, names, sketch


def run_snippet(graph, output):
    return pasted(output.snippet, {"graph": graph})


@pytest.fixture(scope="module")
def classifier():
    tf = pytest.importorskip("tensorflow").compat.v1
    with tf.Graph().as_default() as graph:
        y, x = tf.placeholder(tf.int64, [None], "y"), tf.placeholder(tf.float32, [None, 4], "x")
        keep, rate = tf.placeholder(tf.float32, name="p"), tf.placeholder(tf.float32, [], "r")
        hidden = tf.nn.dropout(x @ tf.get_variable("w", [4, 4]), keep_prob=keep)
        hidden = tf.cond(tf.placeholder(tf.bool, [], "q"), lambda: tf.nn.relu(hidden), lambda: hidden)
        logits = tf.matmul(hidden, tf.get_variable("v", [4, 3]), name="z")
        error = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits), name="e")
        tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), y), tf.float32), name="m")
        tf.train.GradientDescentOptimizer(rate).minimize(error, name="t")
        tf.summary.histogram("h", logits)
        tf.train.Saver()
    return graph_of(graph.as_graph_def())


def test_data_comes_before_labels_and_flags(classifier):
    found = [(each.name, each.kind) for each in classifier.inputs()]
    assert found == [("x:0", "data"), ("y:0", "label"), ("p:0", "flag"), ("q:0", "flag"), ("r:0", "flag")]


@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize("head", ["Tanh", "Softmax", "Neg"])
@pytest.mark.parametrize("error", [lambda g, y, t: y * y, lambda g, y, t: t * g.Log(y), lambda g, y, t: y - t])
def test_a_named_identity_is_the_output_whatever_loss_follows(error, head, trains):
    g = gw.Builder()
    x, t = (g.placeholder("float32", (None, 1), name=name) for name in "xt")
    y = g.Identity(getattr(g, head)(x @ g.variable([[1.0]])), name="y")
    loss = g.Identity(g.Mean(error(g, y, t), [0, 1]), name="loss")
    if trains:
        g.minimize(loss, learning_rate=0.1)
    outputs = g.graph().outputs()
    assert (outputs[0].name, names(outputs.losses)) == ("y:0", ["loss:0"])


def test_losses_metrics_and_train_ops_are_apart(classifier):
    outputs = classifier.outputs()
    assert isinstance(outputs, list)
    assert set(names(outputs)) == {"z:0", "ArgMax:0"}
    assert [names(group) for group in (outputs.losses, outputs.metrics, outputs.train_ops)] == [["e:0"], ["m:0"], ["t"]]
    assert set(outputs.train_ops[0].needs) == {"x:0", "y:0", "p:0", "q:0", "r:0"}


@pytest.mark.filterwarnings("ignore::graphwidget.UninitializedWarning")
def test_a_snippet_runs_with_dropout_off(classifier):
    (logits,) = (each for each in classifier.outputs() if each.name == "z:0")
    assert logits.needs == ["x:0", "p:0", "q:0"]
    assert '"p:0": 1.0,  # no dropout' in logits.snippet
    assert run_snippet(classifier, logits).shape == (1, 3)


def test_names_stay_text_in_snippets_and_tables():
    graph = sketch('a"\\<b>\x1b Placeholder\n y Identity a"\\<b>\x1b')
    assert run_snippet(graph, graph.outputs()[0]) == 1
    assert "<b>" not in graph.inputs()._repr_html_()
    assert "\x1b" not in repr(graph.inputs())


@each_reference_case
def test_reference_inputs_and_outputs_are_found_and_run(folder):
    case, graph = json.loads((folder / "case.json").read_text()), gw.load(folder / "model.ckpt.meta")
    if "best_output" not in case:
        pytest.skip("the case names no output")
    required = [each for each in graph.inputs() if "has a default" not in each.reason]
    assert sorted(names(required)) == sorted(case["inputs"])
    assert case["best_output"] in names(graph.outputs())[:3]
    assert case["best_output"] in names(graph_of(graph._model.graph_def).outputs())[:3]
    nameless, new = anonymous(graph._model.graph_def)
    assert new[case["best_output"].removesuffix(":0")] + ":0" in names(nameless.outputs())[:3]
    for output in [*graph.outputs(), *graph.outputs().losses]:
        assert run_snippet(graph, output) is not None


@needs_data
def test_a_bare_text_graph_gives_its_action_first():
    assert gw.load(REFERENCE / "deepq/my_deepq.pbtxt", checkpoint=False).outputs()[0].name == "deepq/cond/Merge:0"


@needs_data
def test_signature_outputs_are_found_without_the_signatures():
    graphs = [gw.load(entry["path"], checkpoint=False) for entry in corpus_models() if entry["path"].is_dir()]
    graphs = [graph for graph in graphs if not graph._model.meta.object_graph_def.nodes]
    hits = 0
    for graph in graphs:
        signed = {info.name for signature in graph.signatures.values() for info in signature.outputs.values()}
        assert "signature" in graph.outputs()[0].reason
        hits += bool(signed & set(names(graph_of(graph._model.graph_def).outputs())[:5]))
    assert len(graphs) >= 5
    assert hits >= 0.8 * len(graphs)


@needs_data
@pytest.mark.parametrize(
    ("source", "first_input", "first_output"),
    [
        ("bert-base/bert_model.ckpt.meta", "Placeholder:0", "bert/pooler/dense/Tanh:0"),
        ("phasenet-unet/model_95.ckpt.meta", "X:0", "preds/Softmax:0"),
        ("lstm-crf-ner/lstm_crf_ner.meta", "word_ids:0", "proj/Reshape_1:0"),
        ("taxi-estimator/model.ckpt-10000.meta", "IteratorGetNext:0", "head/predictions/probabilities:0"),
        ("guesslang", "Placeholder:0", "head/predictions/probabilities:0"),
        ("kws-crnn-frozen/CRNN_S.pb", "wav_data:0", "labels_softmax:0"),
        ("opencv-face-text/opencv_face_detector.pbtxt", "data:0", "detection_out:0"),
        ("events-torch", "input/x.1:0", "output/output.1:0"),
    ],
)
def test_real_models_start_and_end_where_their_authors_say(source, first_input, first_output):
    graph = gw.load(CORPUS / source, checkpoint=False)
    assert (graph.inputs()[0].name, graph.outputs()[0].name) == (first_input, first_output)


@each_corpus_model
def test_needs_are_what_a_run_would_ask_for(entry):
    graph = graph_of(gw.load(entry["path"], checkpoint=False)._model.graph_def)
    outputs, instance = graph.outputs(), BodyInstance(graph._model.body)
    for output in [outputs[0], *outputs.train_ops[:1]]:
        missing = prune(graph._model, [GraphElement(instance, output.node, output.port)], []).missing_feeds
        if not any(fed_dtype(element) == "resource" for element in missing):
            assert output.needs == [element.path for element in missing]


@needs_data
def test_the_states_of_a_loop_inside_a_loss_are_no_loss():
    graph = gw.load(CORPUS / "lstm-crf-ner/lstm_crf_ner.meta")
    assert names(graph.outputs().losses) == ["Mean:0"]


@needs_data
def test_the_scorecard_has_only_its_known_misses():
    found, _ = score()
    assert set(found["wrong as saved"]) <= {"hub-segmenter"}
    assert set(found["wrong as a bare graph"]) <= {"hub-segmenter", "half-plus-two", "half-plus-two-tf2"}
    assert set(found["wrong without names"]) <= {"hub-segmenter", "half-plus-two-tf2", "word2vec", "spinningup-naf"}


@needs_data
def test_every_head_leads_and_no_moving_average_is_listed():
    heads, averaged = (gw.load(DATA / f"faults/files/{name}.pbtxt") for name in ("three_heads", "moving_averages"))
    assert set(names(heads.outputs())[:3]) == {f"pred_{letter}/concat:0" for letter in "abc"}
    assert names(averaged.outputs())[:2] == ["mask:0", "pose:0"]
    assert not any("BatchNorm" in name for name in names(averaged.outputs()))


@needs_data
def test_images_from_a_queue_come_before_its_batch_size():
    inputs = gw.load(DATA / "faults/files/queue_and_flag/m.meta").inputs()
    assert inputs[0].name == "batch_join:0"
    assert {each.name for each in inputs if each.kind == "flag"} >= {"batch_size:0", "phase_train:0"}
