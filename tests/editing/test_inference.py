"""Each pass of for_inference keeps the values that TensorFlow computes."""

from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.api.internals import model_of
from graphwidget.model.library import all_nodes
from tests.data import CORPUS, needs_data
from tests.editing.oracle import assert_close, run_file
from tests.runtime.engines import new_graph, v1

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X = np.random.default_rng(0).normal(size=(2, 4, 4, 3)).astype("float32")
TRAINING_OPS = {"Switch", "Merge", "If", "StatelessIf", "RandomUniform", "FusedBatchNormV3", "Assert"}


def weights(*shape, name=None, resource=True, low=-1.0):
    value = np.random.default_rng(len(v1.global_variables())).uniform(low, 1, shape).astype("float32")
    return v1.Variable(value, name=name, use_resource=resource)


def built(compute, runs=1, feeds=None):
    """The graph, and what TensorFlow gives in each run."""
    with new_graph(), v1.Session() as session:
        tf.identity(compute(v1.placeholder(tf.float32, (None, 4, 4, 3), "x")), "y")
        session.run(v1.global_variables_initializer())
        return gw.load(session), [session.run("y:0", {"x:0": X, **(feeds or {})}) for _ in range(runs)]


def ops(graph):
    return Counter(node.op for node in all_nodes(model_of(graph).graph_def))


def check(graph, expected, tmp_path):
    assert [each.name for each in graph.inputs()] == ["x:0"]
    assert_close(graph.run("y:0", {"x": X}), expected)
    assert_close(run_file(graph.save(tmp_path / "graph.pb"), "y:0", {"x:0": X}), expected)


@pytest.fixture(params=[1, 2], ids=["tf1", "tf2"])
def control_flow(request):
    was_on = v1.control_flow_v2_enabled()
    (v1.disable_control_flow_v2 if request.param == 1 else v1.enable_control_flow_v2)()
    yield
    (v1.enable_control_flow_v2 if was_on else v1.disable_control_flow_v2)()


def batch_norm(x, training=False):
    gamma, beta, mean, variance = (weights(x.shape[-1], low=0.1) for _ in range(4))
    moments = (None, None) if training else (mean, variance)
    return v1.nn.fused_batch_norm(x, gamma, beta, *moments, is_training=training)[0]


def loop(step, x):
    return tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, step(h)), [0, x])[1]


def flag(name="Placeholder"):
    return v1.placeholder(tf.bool, (), name)


def chosen_rate(x):
    return tf.nn.dropout(x, 1 - tf.cond(flag(), lambda: tf.constant(0.5), lambda: tf.constant(1.0)))


def flag_in_loop(x):
    training, scale = flag("training"), weights(3)
    return loop(lambda h: tf.cond(training, lambda: tf.nn.dropout(h, 0.5), lambda: h * scale), x)


def rate_in_loop(x):
    rate = v1.placeholder(tf.float32, (), "Placeholder")
    return loop(lambda h: tf.nn.dropout(h, rate) + tf.sqrt(4.0), x)


def read_after_update(x):
    mean = weights(3)

    def update():
        with tf.control_dependencies([mean.assign_sub(tf.reduce_mean(x, (0, 1, 2)))]):
            return x - mean

    return tf.cond(flag("is_training"), update, lambda: x - mean)


def nested(x):
    training = flag()
    return tf.cond(x[0, 0, 0, 0] > 0, lambda: tf.cond(training, lambda: tf.nn.dropout(x, 0.5), lambda: -x), lambda: x)


FLAGS = {
    "unnamed": (lambda x: tf.cond(flag(), lambda: tf.nn.dropout(x, 0.5), lambda: x + 1), {"Placeholder:0": False}),
    "inverse": (lambda x: tf.cond(flag(), lambda: x + 1, lambda: tf.nn.dropout(x, 0.5)), {"Placeholder:0": True}),
    "negated": (lambda x: tf.cond(~flag(), lambda: tf.nn.dropout(x, 0.5), lambda: -x), {"Placeholder:0": True}),
    "by name": (lambda x: tf.cond(flag("is_test"), lambda: x * 2, lambda: -x), {"is_test:0": True}),
    "chosen rate": (chosen_rate, {"Placeholder:0": False}),
    "selected rate": (lambda x: tf.nn.dropout(x, tf.where(flag(), 0.5, 0.0)), {"Placeholder:0": False}),
    "scaled rate": (lambda x: tf.nn.dropout(x, tf.cast(flag(), tf.float32) * 0.5), {"Placeholder:0": False}),
    "flag in a loop": (flag_in_loop, {"training:0": False}),
    "rate in a loop": (rate_in_loop, {"Placeholder:0": 0}),
    "a branch that cannot be frozen": (read_after_update, {"is_training:0": False}),
}


@pytest.mark.parametrize("case", FLAGS)
def test_flags_take_their_inference_values(case, control_flow, tmp_path):
    graph, (expected,) = built(FLAGS[case][0], feeds=FLAGS[case][1])
    lean = graph.for_inference("y")
    check(lean, expected, tmp_path)
    assert TRAINING_OPS & ops(lean).keys() <= ({"Switch", "Merge"} if "loop" in case else set())


def test_a_branch_on_data_stays_around_one_that_goes(control_flow, tmp_path):
    graph, (expected,) = built(nested, feeds={"Placeholder:0": False})
    lean = graph.for_inference("y", fix={"Placeholder": False})
    check(lean, expected, tmp_path)
    assert_close(lean.run("y:0", {"x": -X}), graph.run("y:0", {"x": -X, "Placeholder": False}))
    assert "RandomUniform" not in ops(lean)


def test_a_flag_in_a_variable_is_turned_off(control_flow, tmp_path):
    graph, _ = built(lambda x: tf.cond(tf.identity(tf.Variable(True)), lambda: tf.nn.dropout(x, 0.5), lambda: -x))
    check(graph.for_inference("y"), -X, tmp_path)


def test_fix_overrides_and_a_switch_of_no_known_use_stays():
    graph, _ = built(lambda x: tf.cond(flag("flip"), lambda: -x, lambda: x), feeds={"flip:0": True})
    assert [each.name for each in graph.for_inference().inputs()] == ["x:0", "flip:0"]
    assert_close(graph.for_inference(fix={"flip": True}).call(X)["y"], -X)
    with pytest.raises(gw.GraphError, match='Cannot fix "flip:0"'):
        graph.for_inference(fix={"flip": [True, False]})
    with pytest.raises(gw.GraphError, match='Did you mean "flip"'):
        graph.for_inference(fix={"flop": True})


def test_dropout_stays_for_one_who_fixes_training_on():
    graph, _ = built(FLAGS["unnamed"][0], feeds={"Placeholder:0": True})
    with pytest.warns(UserWarning, match="Dropout is still on"):
        assert (graph.for_inference(fix={"Placeholder": True}).call(X)["y"] == 0).any()


DROPOUTS = {
    "select": lambda x: tf.nn.dropout(x, 0.3),
    "floor": lambda x: x / 0.8 * tf.floor(0.8 + tf.random.uniform(tf.shape(x))),
    "cast": lambda x: x * (1 / 0.8) * tf.cast(tf.random.uniform(tf.shape(x)) >= 0.2, tf.float32),
    "stateless": lambda x: tf.nn.experimental.stateless_dropout(x, 0.3, [1, 2]),
    "in a call": tf.function(lambda x: tf.nn.dropout(x, 0.3), autograph=False),
    "in a loop": lambda x: loop(lambda h: tf.nn.dropout(h, 0.3), x),
}


@pytest.mark.parametrize("case", DROPOUTS)
def test_dropout_with_no_switch_goes(case, tmp_path):
    lean = built(DROPOUTS[case], runs=0)[0].for_inference("y")
    check(lean, X, tmp_path)
    assert not any("Random" in op for op in ops(lean))
    assert "removed 1 dropout" in repr(lean)


def test_a_mask_that_nothing_makes_up_for_stays_with_a_warning():
    graph, _ = built(lambda x: x * 3 * tf.floor(0.8 + tf.random.uniform([3])))
    with pytest.warns(UserWarning, match="Dropout is still on"):
        assert "RandomUniform" in ops(graph.for_inference())


def spelled_out(x):
    return tf.nn.batch_normalization(x, *(weights(x.shape[-1], low=0.1) for _ in range(4)), 1e-3)


def rows(x):
    return tf.reshape(x, (-1, 16, 3))


LAYERS = {
    "conv": lambda x: batch_norm(tf.nn.bias_add(tf.nn.conv2d(x, weights(3, 3, 3, 5), 1, "SAME"), weights(5))),
    "depthwise": lambda x: batch_norm(tf.nn.depthwise_conv2d(x, weights(2, 2, 3, 2), [1] * 4, "SAME")),
    "transposed": lambda x: batch_norm(tf.nn.conv2d_transpose(x, weights(2, 2, 5, 3), (2, 8, 8, 5), 2)),
    "dilated": lambda x: batch_norm(tf.nn.atrous_conv2d(x, weights(2, 2, 3, 5), 2, "SAME")),
    "conv1d": lambda x: spelled_out(tf.nn.conv1d(rows(x), weights(2, 3, 5), 1, "SAME")),
    "dense": lambda x: spelled_out(tf.matmul(tf.reshape(x, (-1, 3)), weights(5, 3), transpose_b=True) + weights(5)),
    "reversed": lambda x: (weights(5) - tf.reshape(x, (-1, 3)) @ weights(3, 5)) / weights(1, 5, low=0.5),
}


@pytest.mark.parametrize("case", LAYERS)
def test_batch_norm_folds_into_its_layer(case, tmp_path):
    graph, (expected,) = built(LAYERS[case])
    lean = graph.for_inference("y")
    check(lean, expected, tmp_path)
    assert ops(lean)["BiasAdd"] == 1
    assert not {"Mul", "RealDiv", "AddV2", "Rsqrt", *TRAINING_OPS} & ops(lean).keys()


@pytest.mark.parametrize("has_layer", [True, False])
def test_batch_norm_with_channels_first_keeps_its_values(has_layer):
    def compute(x):
        h = tf.nn.conv2d(x, weights(2, 2, 4, 3), 1, "SAME", "NCHW") if has_layer else x
        statistics = [weights(h.shape[1], low=0.1) for _ in range(4)]
        return v1.nn.fused_batch_norm(h, *statistics, data_format="NCHW", is_training=False)[0]

    graph, _ = built(compute, runs=0)  # TensorFlow has no such convolution for a CPU
    lean = graph.for_inference("y")
    assert_close(lean.call(X)["y"], graph.run("y:0", {"x": X}))
    assert (ops(lean)["FusedBatchNormV3"], ops(lean)["Mul"]) == (0, int(not has_layer))


def shared_result(x):
    h = tf.nn.conv2d(x, weights(1, 1, 3, 3), 1, "SAME")
    return batch_norm(h) + h


def checked(x):
    with tf.control_dependencies([v1.assert_less(x, 100.0), v1.assert_rank(x, 4)]):
        return tf.stop_gradient(tf.debugging.check_numerics(tf.identity_n([x, -x])[1], "bad"))


UNFOLDED = {
    "a result that is used twice": shared_result,
    "after an activation": lambda x: batch_norm(tf.nn.relu(x)),
    "a scale for each position": lambda x: tf.nn.conv2d(x, weights(1, 1, 3, 4), 1, "SAME") * weights(4, 1),
    "checks": checked,
    "checks in a loop": lambda x: loop(checked, x),
    "constants": lambda x: x * tf.split(tf.exp(weights(6)), 2)[1] + tf.cast(tf.shape(x)[1], tf.float32),
    "a loop's weights": lambda x: (lambda w: loop(lambda h: h * tf.exp(w), x))(weights(3)),
}


@pytest.mark.parametrize("case", UNFOLDED)
def test_the_rest_keeps_its_values(case, control_flow, tmp_path):
    graph, (expected,) = built(UNFOLDED[case])
    lean = graph.for_inference("y")
    check(lean, expected, tmp_path)
    assert not {"FusedBatchNormV3", "Assert", "CheckNumerics", "StopGradient", "Split", "Shape"} & ops(lean).keys()


def test_a_large_result_of_small_constants_is_not_stored():
    assert "Fill" in ops(built(lambda x: x[0, 0, 0, 0] + tf.fill((99, 99), weights()))[0].for_inference("y"))


def test_batch_norm_that_always_trains_is_pointed_out():
    with pytest.warns(UserWarning, match="each batch's own statistics"):
        built(lambda x: batch_norm(x, training=True))[0].for_inference("y")


@pytest.mark.parametrize("resource", [False, True])
def test_state_becomes_an_input_and_an_output(resource):
    def compute(x):
        state, steps = weights(3, name="state", resource=resource), weights(name="steps", resource=resource)
        with tf.control_dependencies([state.assign(tf.tanh(state + x[0, 0, 0])), steps.assign_add(1.0)]):
            update = state.assign_add(tf.ones(3))
        with tf.control_dependencies([update]):
            return x * state.read_value()

    graph, expected = built(compute, runs=3)
    lean, carried = graph.for_inference("y"), {}
    assert [each.name for each in lean.inputs()] == ["x:0", "state:0"]
    for value in expected:
        results = lean.call({"x": X, **carried})
        assert_close(results["y"], value)
        carried = {"state": results["state/next"]}


def test_a_session_gives_the_weights_and_an_inner_tensor_an_input():
    def compute(x):
        w = weights(3, name="w")
        w.assign([1.0, 2.0, 3.0], name="set", read_value=False)
        return tf.nn.relu(x, "h") * w

    graph, _ = built(compute)
    session = graph.session()
    session.run("set")
    assert_close(graph.for_inference("y", "h", session=session).call(X)["y"], X * [1, 2, 3])


@needs_data
def test_phasenet_comes_out_clean():
    graph = gw.load(CORPUS / "phasenet-unet/model_95.ckpt.meta")
    lean, x = graph.for_inference(), np.random.default_rng(0).normal(size=(1, 3000, 1, 3))
    assert [each.name for each in lean.inputs()] == ["X:0"]
    assert len(lean.nodes) < 300
    assert not {"FusedBatchNorm", *TRAINING_OPS} & ops(lean).keys()
    expected = graph.run("preds/Softmax:0", {"X": x, "is_training": False, "drop_rate": 0})
    assert_close(lean.run("preds/Softmax:0", {"X": x}), expected)


def test_a_later_output_of_a_pipeline_is_still_fed_by_its_name():
    with new_graph() as source:
        a, b = v1.FIFOQueue(2, [tf.float32] * 2, [(), ()]).dequeue("batch")
        tf.subtract(a, b, "y")
    assert gw.load(source).for_inference("y").run("y:0", {"batch:0": 5, "batch:1": 3}) == 2
