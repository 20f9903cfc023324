"""The ops that TensorFlow's tools write when they turn a graph to eight bits. Levels must be equal, not just close."""

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from tests.ops.oracle import assert_same, case, matches_tensorflow, refused

RANDOM = np.random.default_rng(0)
RANGES = [(-1.3, 2.9), (0.0, 7.5), (-4.0, -0.5), (0.25, 9.0)]
PAIRS = [(*first, *second) for first, second in zip(RANGES, RANGES[1:] + RANGES[:1], strict=True)]
BYTE = {"out_type": tf.quint8}


def levels(*shape, dtype=tf.quint8):
    limit = 2**20 if dtype == tf.qint32 else 2**8
    stored = np.dtype(dtype.as_numpy_dtype)
    return RANDOM.integers(-limit, limit, shape).astype(stored[0]).view(stored)


def sums(*shape):
    return levels(*shape, dtype=tf.qint32)


CASES = [
    *(
        row
        for ends in PAIRS
        for row in (
            case(
                "QuantizedConv2D", levels(1, 7, 6, 3), levels(3, 3, 3, 2), *ends, strides=[1, 2, 2, 1], padding="VALID"
            ),
            case("QuantizedMatMul", levels(3, 50), levels(50, 4), *ends),
            case("QuantizedBiasAdd", levels(9, 5), levels(5), *ends, out_type=tf.qint32),
            *(
                case(op, levels(6, 5), levels(*shape), *ends)
                for op in ("QuantizedAdd", "QuantizedMul")
                for shape in ((6, 5), (5,), ())
            ),
            case("QuantizedConcat", 1, [levels(9, 3), levels(9, 2)], list(ends[::2]), list(ends[1::2])),
        )
    ),
    *(
        case("QuantizedConv2D", levels(2, 7, 6, 3), levels(3, 2, 3, 4), *ends, strides=[1] * 4, padding="SAME")
        for ends in PAIRS
        if ends[1] >= 0  # else TensorFlow pads with a level that has overflowed
    ),
    case("QuantizedMatMul", levels(5, 3), levels(4, 5), *PAIRS[0], transpose_a=True, transpose_b=True),
    refused("QuantizedMatMul", levels(5, 3), levels(4, 5), *PAIRS[0]),
    refused("QuantizedBiasAdd", levels(5, 3), levels(4), *PAIRS[0], out_type=tf.qint32),
    *(case(op, levels(200), *ends) for op in ("QuantizedRelu", "QuantizedRelu6") for ends in RANGES),
    case("QuantizedRelu", sums(50), -900.0, 900.0, out_type=tf.qint32),
    *(
        case(op, levels(2, 7, 6, 3), -1.0, 2.0, ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], padding=padding)
        for op in ("QuantizedMaxPool", "QuantizedAvgPool")
        for padding in ("SAME", "VALID")
    ),
    case("QuantizedReshape", levels(4, 3), [2, -1], -1.0, 2.0),
    *(
        case("QuantizedResizeBilinear", levels(2, 5, 4, channels), size, -1.0, 2.0, **attrs)
        for channels, size in ((3, [8, 11]), (2, [3, 3]))
        for attrs in ({}, {"align_corners": True}, {"half_pixel_centers": True})
    ),
    *(
        row
        for ends in ((-5000.0, 5000.0), (-3000.0, 3001.0))
        for row in (
            case("RequantizationRange", sums(300), *ends),
            case("QuantizeDownAndShrinkRange", sums(300), *ends, **BYTE),
            *(case("Requantize", sums(300), *ends, *new, **BYTE) for new in (*RANGES[:3], (0.0, 0.0))),
        )
    ),
    refused("Requantize", sums(3), -9.0, 9.0, 1.0, 2.0, **BYTE),
    *(
        case(
            "QuantizedBatchNormWithGlobalNormalization",
            *(levels(1, 3, 3, 4), -1.0, 3.0, levels(4), -1.0, 1.0, levels(4), 0.5, 2.0),
            *(levels(4), -1.0, 1.0, levels(4), 0.0, 2.0),
            out_type=tf.qint32,
            variance_epsilon=0.001,
            scale_after_normalization=scales,
        )
        for scales in (False, True)
    ),
]
test_op = matches_tensorflow(CASES)


def eight_bit_network():
    raw, random = tf.raw_ops, np.random.default_rng(1)

    def quantized(values):
        return tf.quantization.quantize(values, tf.reduce_min(values), tf.reduce_max(values), tf.quint8, "MIN_FIRST")

    def layer(op, inputs, shape, **attrs):
        weights = quantized(random.normal(size=shape).astype(np.float32))
        operands = [inputs[0], weights[0], *inputs[1:], *weights[1:]]
        wide = op(**dict(zip(attrs.pop("names").split(), operands, strict=True)), **attrs)
        ends = dict(zip(("input", "input_min", "input_max"), wide, strict=True))
        low, high = raw.RequantizationRange(**ends)
        return raw.Requantize(**ends, requested_output_min=low, requested_output_max=high, **BYTE)

    x = quantized(tf.compat.v1.placeholder(tf.float32, [1, 8, 8, 3], name="x"))
    names = "input filter min_input max_input min_filter max_filter"
    x = layer(raw.QuantizedConv2D, x, (3, 3, 3, 4), names=names, strides=[1] * 4, padding="SAME")
    x = raw.QuantizedRelu(features=x[0], min_features=x[1], max_features=x[2])
    x = raw.QuantizedReshape(tensor=x[0], shape=[1, -1], input_min=x[1], input_max=x[2])
    x = layer(raw.QuantizedMatMul, x, (256, 2), names="a b min_a max_a min_b max_b")
    return tf.quantization.dequantize(*x, mode="MIN_FIRST", name="y")


@pytest.mark.parametrize("seed", range(3))
def test_a_whole_network_has_tensorflows_result_and_the_costs_of_a_float_one(seed):
    feeds = {"x:0": np.random.default_rng(seed).random((1, 8, 8, 3), np.float32)}
    with tf.Graph().as_default() as made, tf.compat.v1.Session() as session:
        expected = session.run(eight_bit_network(), feeds)
    graph = gw.load(made)
    assert_same(graph.run("y:0", feeds), expected)
    assert graph.tensor("y:0").shape == (1, 2)
    assert graph.costs().total.multiply_adds == 8 * 8 * 4 * 27 + 256 * 2
