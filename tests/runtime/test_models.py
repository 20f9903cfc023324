"""Real models, from their inputs to their outputs."""

import io
import json
import wave

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.model.op_defs import catalogue_op_def
from tests.data import corpus_models, each_reference_case, needs_data
from tests.ops.oracle import NO_OPTIMIZER
from tests.runtime.engines import floats, v1

pytestmark = pytest.mark.filterwarnings("error::graphwidget.UninitializedWarning")


def assert_close(ours, theirs, name):
    theirs = np.asarray(theirs, object if isinstance(theirs, bytes) else None)
    assert ours.shape == theirs.shape, name
    if theirs.dtype.kind in "OS":
        assert ours.tolist() == theirs.tolist(), name
    else:
        assert ours.dtype == theirs.dtype, name
        scale = max(1, np.abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=0))
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5 * scale, err_msg=name)


@each_reference_case
@pytest.mark.parametrize("observers", [[], [lambda step: None]], ids=["quick", "observed"])
def test_reference_runs_replay(folder, observers):
    case, values = json.loads((folder / "case.json").read_text()), np.load(folder / "values.npz")
    runner = gw.load(folder / case["entry"]).session()._runner
    for run in case["runs"]:
        feeds = {name: values[key] for name, key in run["feed"].items()}
        results = dict(zip(run["fetch"], runner.run(run["fetch"], feeds, observers), strict=True))
        for name, key in run["expect"].items():
            assert results[name].shape == values[key].shape
            np.testing.assert_allclose(results[name], values[key], rtol=1e-3, atol=1e-5, err_msg=name)


def examples(**features):
    def feature(value):
        kind = {str: "bytes_list", int: "int64_list", float: "float_list"}[type(value)]
        return tf.train.Feature(**{kind: {"value": [value.encode() if isinstance(value, str) else value]}})

    example = tf.train.Example(features={"feature": {name: feature(value) for name, value in features.items()}})
    return np.array([example.SerializeToString()] * 2, object)


def recording():
    with io.BytesIO() as file:
        with wave.open(file, "wb") as sound:
            sound.setparams((1, 2, 16000, 0, "NONE", ""))
            sound.writeframes((floats(16000) * 3000).astype("<i2").tobytes())
        return file.getvalue()


def face():
    """Enough of one for MTCNN to find, so that all three of its stages run."""
    y, x = np.mgrid[-1:1:96j, -1:1:96j]

    def blob(across, down, width, height):
        return np.exp(-((((x - across) / width) ** 2 + ((y - down) / height) ** 2) ** 2))

    marks = [(-0.22, -0.13, 0.1, 0.05), (0.22, -0.13, 0.1, 0.05), (0, 0.38, 0.18, 0.04), (0, 0.17, 0.08, 0.025)]
    brows = blob(-0.23, -0.27, 0.15, 0.025) + blob(0.23, -0.27, 0.15, 0.025)
    skin = blob(0, 0, 0.6, 0.78) * (1 - 0.7 * sum(blob(*mark) for mark in marks) - 0.5 * brows)
    return (30 + skin[..., None] * [140, 160, 200]).astype(np.float32)


def integers(high, *shape):
    return np.random.default_rng(0).integers(1, high, shape)


# The feeds that random values of the declared shape will not do for.
FEEDS = {
    "g2p-transformer": {"IteratorGetNext:0": integers(8, 2, 5, 1, 1), "IteratorGetNext:1": integers(8, 2, 4, 1, 1)},
    "phasenet-unet": {"is_training:0": False, "drop_rate:0": 0},
    "dcscn-superres": {"x:0": floats(1, 9, 8, 1), "x2:0": floats(1, 18, 16, 1), "dropout_keep_rate:0": 1},
    "cifar-cnn": {"Placeholder_1:0": False, "Placeholder_2:0": 1},
    "mnist-cnn-v1": {"Placeholder:0": floats(2, 784)},
    # The batch of four that it records takes half a minute.
    "ffn-conv3d": {"seed:0": floats(1, 33, 33, 33, 1), "patches:0": floats(1, 33, 33, 33, 1, seed=1)},
    "session-bundle-v1": {"tf_example:0": examples(x=3.0)},
    "mtcnn-frozen": {"input:0": face(), "min_size:0": 30, "thresholds:0": [0.5, 0.3, 0.1], "factor:0": 0.7},
    "kws-crnn-frozen": {"wav_data:0": recording()},
    "opencv-face-uint8": {"data:0": floats(1, 300, 300, 3) * 50},
    "guesslang": {"Placeholder:0": ["def main():\n    print('hello')", "int main() { return 0; }"]},
    "thai-bigru": {
        "IteratorGetNext:0": [7, 4],
        "IteratorGetNext:1": integers(50, 2, 7),
        "Placeholder_1:0": False,
        "Placeholder_2:0": 0,
    },
    "half-plus-two": {"tf_example:0": examples(x=3.0, x2=5.0)},
    "hub-segmenter": {"Placeholder:0": ["我喜欢猫", "a b"]},
    "estimator-sliced": {"input_example_tensor:0": examples(a="x", b=-2.0)},
    "half-plus-two-tf2": {
        f"{name}_inputs:0": examples(x=3.0) for name in ("classify_x_to_y", "regress_x_to_y", "regress_x_to_y2")
    },
}
NO_KERNELS_IN_TENSORFLOW = {"decision-forest", "taxi-serving"}
RUNNABLE = [
    entry for entry in corpus_models() if entry["has_weights"] and entry["name"] not in NO_KERNELS_IN_TENSORFLOW
]


def fetches_and_feeds(graph, name):
    """Each likely output that TensorFlow has the ops for, with a feed for each tensor that they need."""
    runner, feeds = graph.session()._runner, dict(FEEDS.get(name, {}))
    fetches = [output.name for output in graph.outputs()]
    fetches = [each for each in fetches if tensorflow_can_run(graph, runner.requirements([each], list(feeds)))]
    return fetches, completed_feeds(graph, name, fetches, feeds)


def completed_feeds(graph, name, fetches, given):
    requirements, feeds = graph.session()._runner.requirements(fetches, list(given)), dict(given)
    for element in requirements.missing_feeds:
        tensor = graph.tensor(element.path)
        shape = [size or 2 for size in tensor.shape or ()]
        feeds[element.path] = (
            floats(*shape) if "float" in tensor.dtype else integers(2 if tensor.dtype == "bool" else 4, *shape)
        )
    shared = [f"{node}:0" for node in requirements.nodes if cannot_be_compared(graph, graph.nodes[node], name)]
    return feeds | dict(zip(shared, graph.run(shared, feeds), strict=True))


def cannot_be_compared(graph, node, model_name):
    """Both engines are fed our value of such a node."""
    if node.op == "Dequantize":  # TensorFlow flushes a denormal step to zero and gives NaN, where we give the value
        low, high = graph.run(node.inputs[1:])
        return high - low < 1e-30
    return node.op == "RandomUniform" and model_name == "g2p-transformer"  # its dropout cannot be turned off


def tensorflow_can_run(graph, requirements):
    unsaved = [name for name in requirements.nodes if name in graph.variables and graph.variables[name].key is None]
    return not unsaved and all(map(catalogue_op_def, requirements.unsupported))


def tensorflow_session(entry, graph):
    """TensorFlow reads the weights itself."""
    session, path, saver = v1.Session(graph=tf.Graph(), config=NO_OPTIMIZER), entry["path"], graph.saver_def
    with session.graph.as_default():
        if path.is_dir() and saver:
            v1.saved_model.load(session, ["serve"], str(path))
            return session
        tf.import_graph_def(importable(graph), name="")
        if path.is_dir():  # a Hub module
            stored = tf.train.load_checkpoint(str(path / "variables/variables"))
            for name in graph.variables:
                assign = session.graph.get_operation_by_name(f"{name}/Assign")
                session.run(assign, {assign.inputs[1]: stored.get_tensor(name)})
            session.run(graph.collections["table_initializer"])
        elif saver:
            prefix = str(path.with_suffix("")) + "-?????-of-?????" * (entry["name"] == "session-bundle-v1")
            session.run(saver.restore_op_name, {saver.filename_tensor_name: prefix})
    return session


def importable(graph):
    """Without stale shapes, devices, custom ops and what follows them."""
    body = graph._model.body
    dropped = body.edges.consumers.reach(
        node
        for node in range(body.size)
        if not catalogue_op_def(body.ops[node]) and body.ops[node] not in graph.functions
    )
    graph_def = v1.GraphDef.FromString(graph._model.graph_def.SerializeToString())
    kept = v1.GraphDef(versions=graph_def.versions, library=graph_def.library)
    for node, drop in zip(graph_def.node, dropped, strict=False):
        node.device = ""
        node.attr.pop("_output_shapes", None)
        if not drop:
            kept.node.append(node)
    return kept


@pytest.mark.parametrize("entry", RUNNABLE, ids=lambda entry: entry["name"])
def test_corpus_models_give_tensorflows_values(entry):
    graph = gw.load(entry["path"])
    fetches, feeds = fetches_and_feeds(graph, entry["name"])
    with tensorflow_session(entry, graph) as session:
        expected = session.run(fetches, feeds)
    assert fetches
    assert all(np.size(value) for value in expected)
    for name, ours, theirs in zip(fetches, graph.run(fetches, feeds), expected, strict=True):
        assert_close(ours, theirs, name)


# Not pensieve-a3c: its updates race with its gradients, so two TensorFlow sessions disagree with each other.
TRAINING_FEEDS = {
    "dcscn-superres": {"y:0": floats(1, 18, 16, 1, seed=1), "LearningRate:0": 0.001},
    "cifar-cnn": {"Placeholder_1:0": True},
}


@pytest.mark.parametrize(
    "entry", [each for each in RUNNABLE if each["name"] in TRAINING_FEEDS], ids=lambda each: each["name"]
)
def test_training_steps_leave_tensorflows_weights(entry):
    graph = gw.load(entry["path"])
    step = graph.collections["train_op"][:1]
    given = FEEDS.get(entry["name"], {}) | TRAINING_FEEDS[entry["name"]]
    feeds = completed_feeds(graph, entry["name"], step, given)
    session, names = graph.session(), [name for name, variable in graph.variables.items() if variable.key]
    with tensorflow_session(entry, graph) as theirs:
        for each in (theirs, session, theirs, session):
            each.run(step, feeds)
        expected = theirs.run([f"{name}:0" for name in names])
    assert any(not np.array_equal(session.variables[name], graph.variables[name].value) for name in names)
    for name, value in zip(names, expected, strict=True):
        assert_close(session.variables[name], value, name)


@needs_data
def test_a_model_with_custom_ops_is_refused_by_name():
    graph = gw.load(next(entry["path"] for entry in corpus_models() if entry["name"] == "decision-forest"))
    with pytest.raises(gw.GraphError, match=r"unsupported op.*SimpleML"):
        graph.run(graph.outputs()[0].name)
