"""An unobserved run folds, fuses, remembers and overwrites. None of that may show in its results."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.special
import tensorflow as tf
from threadpoolctl import threadpool_info, threadpool_limits

import graphwidget as gw
from graphwidget import cores
from graphwidget.ops.neural import correlation
from graphwidget.ops.scalar import special
from graphwidget.runtime import folding, projection
from tests.runtime.engines import v1

CHANNELS = 8


@pytest.fixture(autouse=True)
def three_eager_cores(monkeypatch):
    monkeypatch.setattr(cores, "core_count", lambda: 3)
    monkeypatch.setattr(cores, "SMALLEST_PART_NS", 1000)
    monkeypatch.setattr(cores, "_REST_SECONDS", 0)


def counted(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(1) or original(*arguments))
    return calls


def random_network(rng, x):
    """Steps that take any earlier tensor, so that values are shared, viewed and read again."""

    def weights(*shape):
        value = rng.uniform(0.5, 1.5, shape).astype(np.float32) / (shape[0] * shape[1] * 4 if len(shape) == 4 else 1)
        return [tf.constant, v1.Variable, lambda value: v1.Variable(value, use_resource=False)][rng.integers(3)](value)

    def operand():
        return weights(*[(), (CHANNELS,), (CHANNELS,), (1, 1, CHANNELS), (x.shape[2], 1)][rng.integers(5)])

    def norm(t):
        return v1.nn.fused_batch_norm(t, *(weights(CHANNELS) for _ in range(4)), is_training=False)[0]

    steps = [
        lambda t: tf.nn.conv2d(t, weights(3, 3, CHANNELS, CHANNELS), 1, "SAME"),
        lambda t: tf.nn.conv2d(t, weights(1, 1, CHANNELS, CHANNELS), 1, "SAME"),
        lambda t: tf.nn.depthwise_conv2d(t, weights(3, 3, CHANNELS, 1), [1] * 4, "SAME"),
    ] * 2 + [
        *(norm, tf.nn.relu, tf.nn.relu6, tf.tanh, tf.nn.silu, tf.nn.softmax, tf.nn.gelu, tf.negative, tf.stop_gradient),
        lambda t: tf.nn.bias_add(t, weights(CHANNELS)),
        lambda t: t * operand(),
        lambda t: t / operand(),
        lambda t: t - operand(),
        lambda t: operand() - t,
        lambda t: t * 1.0,
        lambda t: t[:, ::-1],
        lambda t: tf.reshape(t, tf.shape(t)),
        lambda t: t + made[rng.integers(len(made))],
        lambda t: made[rng.integers(len(made))] - t,
    ]
    made = [x]
    for _ in range(24):
        made.append(steps[rng.integers(len(steps))](made[-1] if rng.random() < 0.9 else made[rng.integers(len(made))]))
    return [made[-1], *(made[each] for each in rng.integers(1, len(made), 2))]


@pytest.mark.filterwarnings("ignore::graphwidget.UninitializedWarning")
@pytest.mark.parametrize("seed", range(12))
def test_random_networks_give_tensorflows_values_on_every_run(graph, seed):
    rng = np.random.default_rng(seed)
    image = rng.normal(size=[(1, 96, 96, CHANNELS), (3, 20, 20, CHANNELS)][seed % 2]).astype(np.float32)
    fetches = [each.name for each in random_network(rng, v1.placeholder(tf.float32, image.shape, "x"))]
    with v1.Session() as theirs:
        theirs.run(v1.global_variables_initializer())
        expected = theirs.run(fetches, {"x:0": image})
    ours, fed = gw.load(v1.train.export_meta_graph()).session(), image.copy()
    first, second = (ours.run(fetches, {"x:0": fed}) for _ in range(2))
    np.testing.assert_allclose(first, expected, rtol=1e-4, atol=1e-4)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(fed, image)


@pytest.mark.filterwarnings("ignore::graphwidget.UninitializedWarning")
@pytest.mark.parametrize("use_resource", [False, True])
def test_weights_are_folded_again_only_when_a_variable_changes(graph, monkeypatch, use_resource):
    folds = counted(monkeypatch, folding, "_layer")
    scale = v1.Variable([4.0], use_resource=use_resource)
    x = v1.placeholder(tf.float32, name="x")
    y = tf.nn.conv2d(x, [[[[3.0]]]], 1, "SAME") * tf.sqrt(scale) + 1
    change = scale.assign([25.0]).op
    session = gw.load(v1.train.export_meta_graph()).session()

    def values():
        return [session.run(y.name, {"x:0": [[[[fed]]]]}).item() for fed in (1, 2)]

    assert (values(), len(folds)) == ([7, 13], 1)
    session.run(change.name)
    assert (values(), len(folds)) == ([16, 31], 2)
    session.reset()
    assert values() == [7, 13]


def test_a_fused_step_that_fails_is_named(graph):
    x = v1.placeholder(tf.float32, name="x")
    filters = v1.placeholder_with_default(np.ones((1, 1, 1, 2), np.float32), None)
    y = tf.multiply(tf.nn.conv2d(x, filters, 1, "SAME", name="conv"), [1.0, 2.0, 3.0], name="scale")
    session = gw.load(graph.as_graph_def()).session()
    with pytest.raises(gw.GraphError, match=r'"scale" .Mul. failed'):
        session.run(y.name, {"x:0": np.ones((1, 2, 2, 1))})
    with pytest.raises(gw.GraphError, match=r'"conv" .Conv2D. failed'):
        session.run(y.name, {"x:0": np.ones((2, 1))})


def test_a_convolution_finishes_each_part_once(graph, monkeypatch):
    shared = counted(monkeypatch, correlation.cores, "share")
    y = tf.nn.relu(tf.nn.conv2d(v1.placeholder(tf.float32, name="x"), np.ones((1, 1, 1, 2), np.float32), 1, "SAME") + 1)
    image = np.arange(-5000, 5000, dtype=np.float32).reshape(1, 100, 100, 1)
    result = gw.load(graph.as_graph_def()).run(y.name, {"x:0": image})
    np.testing.assert_array_equal(result, np.maximum(image + 1, 0).repeat(2, -1))
    assert len(shared) == 1


def test_a_loop_multiplies_its_whole_sequence_once(functional_graph, monkeypatch):
    products = counted(monkeypatch, projection, "multiply")
    rng = np.random.default_rng(0)
    sequence, matrix = rng.normal(size=(6, 128, 4)).astype(np.float32), rng.normal(size=(4, 64)).astype(np.float32)
    x = v1.placeholder(tf.float32, sequence.shape, "x")
    y = tf.scan(lambda total, row: tf.nn.relu(row @ tf.constant(matrix) + total), x, tf.zeros((128, 64)))
    with v1.Session() as theirs:
        expected = [theirs.run(y, {x: each}) for each in (sequence, -sequence)]
    session = gw.load(functional_graph.as_graph_def()).session()
    np.testing.assert_allclose(
        [session.run(y.name, {"x:0": each}) for each in (sequence, -sequence)], expected, 0, 1e-5
    )
    assert len(products) == 2


def test_the_error_functions_keep_their_relative_accuracy():
    x = np.concatenate([np.linspace(-9, 9, 200_001), np.geomspace(1e-30, 1, 100), [np.inf, -np.inf, np.nan]])
    x = x.astype(np.float32)
    np.testing.assert_allclose(special.erf(x), scipy.special.erf(x.astype(float)), rtol=6e-7)
    np.testing.assert_allclose(special.erfc(x), scipy.special.erfc(x.astype(float)), rtol=8e-6)
    assert special.erf(np.float32([-50, 0, 4, np.inf])).tolist() == [-1, 0, 1, 1]
    assert special.erfc(np.float32([-np.inf, 0, 50])).tolist() == [2, 1, 0]


def test_blas_gets_its_threads_back_even_after_a_failure(graph):
    def threads():
        return {each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]}

    def watch(x):
        raise ValueError(f"BLAS has {threads()}")

    y = tf.negative(tf.constant(1.0))
    with threadpool_limits(2, "blas"):
        with pytest.raises(gw.GraphError, match=r"BLAS has \{1}"):
            gw.load(graph.as_graph_def()).session(ops={"Neg": watch}).run(y.name)
        assert threads() == {2}


def test_any_thread_can_take_the_cores_from_blas_and_give_them_back():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def during_and_after():
        with cores.taken_from_blas():
            during = min(counts())
        return during, counts()

    with ThreadPoolExecutor(1) as worker:
        expected = 1, counts()
        assert [during_and_after(), worker.submit(during_and_after).result(), during_and_after()] == [expected] * 3


def test_a_failure_in_any_part_reaches_the_caller():
    done = []
    with pytest.raises(ZeroDivisionError):
        cores.share(lambda part: done.append(1 / part), range(-20, 1))
    assert len(done) == 20
