"""Where two runs part. The ports are TensorFlow's own values, from a network with one fault."""

from functools import cache

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from tests.front_end import FrontEnd
from tests.runtime.engines import load, new_graph, v1
from tests.sketch import sketch

X = np.random.default_rng(0).random((2, 12, 12, 3), np.float32)
FAULTS = {"valid": "conv2", "padded": "conv2", "epsilon": "norm", "slight": "norm", "transposed": "conv3"}


def network(x, fault):
    random, layers = np.random.default_rng(1), {}

    def weights(*shape):
        return (random.normal(size=shape) / np.sqrt(np.prod(shape[:-1]))).astype("f")

    def conv(name, x, stride=1):
        with tf.name_scope(name):
            kernel, padding = weights(3, 3, x.shape[-1], 6), "SAME"
            if FAULTS.get(fault) == name:
                kernel = kernel.swapaxes(0, 1) if fault == "transposed" else kernel
                x = tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]) if fault == "padded" else x
                padding = "SAME" if fault == "transposed" else "VALID"
            layers[name] = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, stride, padding), weights(6) / 4))
        return layers[name]

    x = conv("conv2", conv("conv1", x), 2)
    with tf.name_scope("norm"):
        epsilon, ones = {"epsilon": 1e-3, "slight": 1.2e-4}.get(fault, 2e-5), np.ones(6, "f")
        x = layers["norm"] = v1.nn.fused_batch_norm(x, ones, ones / 9, ones / 5, ones, epsilon, is_training=False)[0]
    x = conv("conv4", conv("conv3", x))
    with tf.name_scope("head"):
        layers["head"] = tf.exp(tf.reduce_mean(x, [1, 2]) @ weights(6, 5) * 40)
    return layers


@cache
def model_with(fault=None):
    with new_graph() as graph:
        network(v1.placeholder(tf.float32, X.shape, name="x"), fault)
        return load(graph)


def trace_of(model):
    return model.trace(model.outputs()[0], {model.inputs()[0]: X})


@cache
def port_with(fault=None):
    with new_graph(), v1.Session() as session:
        return session.run(network(tf.constant(X), fault))


class Hooked:
    def __init__(self, array):
        self._array = np.moveaxis(array, -1, 1)

    def detach(self):
        return self._array


def hooks_with(fault=None):
    return {f"features.{number}": Hooked(array) for number, array in enumerate(port_with(fault).values())}


@pytest.fixture(scope="module")
def trace():
    return trace_of(model_with())


OTHERS = {"trace": lambda fault: trace_of(model_with(fault)), "layer names": port_with, "hooks": hooks_with}


@pytest.mark.parametrize("other", OTHERS)
@pytest.mark.parametrize("fault", FAULTS)
def test_the_first_wrong_layer_is_named(trace, fault, other):
    if fault == "slight":  # the head makes it large
        assert trace.compare(OTHERS[other](fault), tolerance=1e-4).first.startswith("head/")
    found = trace.compare(OTHERS[other](fault))
    assert (found.first.split("/")[0], found.agrees) == (FAULTS[fault], False)
    assert repr(found).startswith(f'They first part at "{found.first}"')


@pytest.mark.parametrize("other", OTHERS)
def test_a_right_port_agrees(trace, other):
    found = trace.compare(OTHERS[other](None))
    assert (found.first, found.agrees, found.unmatched) == (None, True, [])
    assert max(pair.error for pair in found.pairs) < 1e-4


@pytest.mark.parametrize("fault", [None, *FAULTS])
def test_missing_and_extra_layers_do_not_move_the_blame(trace, fault):
    arrays = list(hooks_with(fault).items())
    unbiased = Hooked(trace["conv1/Conv2D"] * 0.9)  # close to one of ours, as a step that a converter fused is
    port = dict([("stem", unbiased), ("aux", np.arange(7.0)), *arrays[:4], *arrays[5:]])
    found = trace.compare(port)
    assert (found.first and found.first.split("/")[0], found.agrees) == (FAULTS.get(fault), False)
    assert found.unmatched == ["stem", "aux"]


def test_what_was_not_compared_never_reads_as_agreement(trace):
    for nothing in ({}, {"a": np.ones((7, 7))}, {"x:0": X}):
        with pytest.raises(gw.GraphError, match="Nothing could be compared"):
            trace.compare(nothing)
    start = {"conv1": port_with()["conv1"]}
    partial = trace.compare(start)
    assert not partial.agrees
    assert repr(partial).startswith("Only partly compared")
    with pytest.warns(UserWarning, match="matches the result"):
        assert partial.first is None
    with pytest.raises(gw.GraphError, match="neither true nor false"):
        bool(partial)
    with pytest.raises(gw.GraphError, match="not known whether"):
        _ = trace.compare({**start, "rest": np.arange(7.0)}).first
    assert trace.compare({**port_with(), "conv3": port_with()["conv3"] * np.nan}).first.startswith("conv3/")


def test_other_weights_are_blamed_where_they_are_used(trace):
    model = model_with()
    found = trace.compare(trace_of(model.with_values({"conv3/BiasAdd/bias": np.ones(6)})))
    assert found.first == "conv3/BiasAdd:0"
    assert 'It reads "conv3/BiasAdd/bias"' in repr(found)
    assert trace.compare(model.trace("head/Exp:0", {"x": X[::-1]})).first == "x:0"
    folded = trace_of(model.for_inference())
    assert (trace.compare(folded).agrees, folded.compare(trace).agrees) == (True, True)


def test_names_that_have_shifted_are_not_believed(trace):
    port = port_with()
    assert trace.compare({"conv2": port["conv1"], "conv4": port["conv3"], "head": port["head"]}).agrees


def test_a_step_that_the_other_graph_lacks_is_named():
    whole, short = (
        sketch(f"x Placeholder \n a Neg x \n {rest}").trace("y:0", {"x": [1, -2, 3]})
        for rest in ("b Relu a \n y Exp b", "y Exp a")
    )
    assert whole.compare(short).first == "b:0"


def test_loops_part_at_the_first_turn_that_differs(either_graph):
    x = v1.placeholder(tf.float32, [], name="x")
    cap = tf.constant(100.0, name="cap")
    y = tf.while_loop(lambda i, _: i < 6, lambda i, value: (i + 1, tf.minimum(value * 2, cap)), [0, x])[1]
    model = load(either_graph)
    found = model.trace(y, {x: 1}).compare(model.with_values({"cap": 5}).trace(y, {x: 1}))
    assert "Minimum" in found.first
    assert ", at turn 2:" in repr(found)


@pytest.mark.parametrize("fault", [None, "transposed"])
def test_a_quantized_model_is_compared_by_its_real_values(fault):
    function = tf.function(lambda x: network(x, fault)["conv4"]).get_concrete_function(tf.TensorSpec(X.shape))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
    converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], lambda: [[X]]
    quantized = trace_of(gw.load(converter.convert()))
    assert any(array.dtype == np.int8 and array.shape == (2, 6, 6, 6) for array in quantized.values())
    found = model_with().trace("conv4/Relu:0", {"x": X}).compare(quantized)
    assert (found.first and found.first.split("/")[0], found.agrees) == (FAULTS.get(fault), fault is None)
    raw = {f"tensor {at}": array for at, array in enumerate(quantized.values()) if array.shape[:1] == (2,)}
    assert quantized.compare({name: array for name, array in raw.items() if array.ndim == 4}).agrees
    assert "lacks" in FrontEnd(gw.GraphWidget(quantized)).outcome("why", run=1, tensor="", item=0, index=0)["error"]


def test_rounding_that_adds_up_is_no_fault_but_the_same_error_at_once_is():
    lines = ["n0 Placeholder", *(f"n{at + 1} Neg n{at}" for at in range(12))]
    trace = sketch(lines).trace("n12:0", {"n0": X})
    drifting = {f"n{at}": trace[f"n{at}"].astype(float) * (1 + 5e-8 * 2**at) for at in range(1, 13)}
    assert (trace.compare(drifting).agrees, trace.compare(drifting, tolerance=1e-4).first) == (True, "n11:0")
    assert trace.compare({"n1": trace["n1"], "n11": trace["n11"], "n12": drifting["n12"]}).first == "n12:0"
