"""Each rule gives TensorFlow's gradient on its op's cases from tests/ops.

Where TensorFlow has no gradient for an input, the oracle is the slope of the forward kernel, which tests/ops holds to
TensorFlow. GRAPHWIDGET_EVERY_CASE=1 tries every case, and not only a few of each op.
"""

import inspect
import os
import re

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.build import Output
from graphwidget.build.tracing import Tracer
from graphwidget.model.op_defs import catalogue_op_def
from graphwidget.ops.backward import all_rules
from graphwidget.ops.registry import all_ops
from graphwidget.rewrite.gradients import add_gradients
from graphwidget.schema import protos
from tests.gradients.programs import tried_ops
from tests.ops.oracle import as_array, case
from tests.ops.samples import floats, i64
from tests.ops.test_registry import tabled_cases

ZEROS_IN_A_RUN = case(
    "Cumprod", [[2.0, 0.0, 3.0, 0.0, 1.5], [0.0, 2.0, 3.0, 1.0, 0.5]], 1
)  # TensorFlow gives a zero no gradient
MORE_CASES = [
    case("Einsum", [floats(2, 3, 4), floats(5, 1, 4, 2)], equation="...ij,...jk->...k"),
    case("Einsum", [floats(2, 3, 4), floats(2, 5, 1, 4)], equation="a...j,b...j->b..."),
    case("Prod", [[2.0, 0.0, 3.0], [0.0, 0.0, 4.0], [1.0, 2.0, 5.0]], 1),
    ZEROS_IN_A_RUN,
    case("Max", [[2.0, 2.0, 1.0], [0.0, 3.0, 4.0]], -1),
    case("Maximum", [1.0, 2.0, 3.0], 2.0),
    case("GatherV2", floats(2, 3, 4, 2), [[0, 3, 3], [1, 0, 1]], 2, batch_dims=1),
    case("BiasAddV1", floats(2, 3), floats(3)),
    *[case(op, [[2, 0], [1]], [floats(2, 3), floats(1, 3)]) for op in ("DynamicStitch", "ParallelDynamicStitch")],
    case("EnsureShape", floats(2), shape=[2]),
    case("MatrixDiag", floats(2, 3)),
    *[case(op, floats(2, 3), 1, -1, -1, 0.5) for op in ("MatrixDiagV2", "MatrixDiagV3")],
    case("PadV2", floats(2, 3), [[1, 0], [2, 1]], 0.5),
    case("SelectV2", [True, False, True], floats(2, 1), 0.5),
    case("TensorStridedSliceUpdate", floats(4, 3), [1], [4], [2], floats(2, 3)),
    case("RaggedGather", [i64(0, 2, 2, 5)], floats(5, 2), [2, 0, 2], OUTPUT_RAGGED_RANK=1),
    case(
        "RaggedTensorToTensor", i64(3, 2, 2), floats(5, 2), 0.5, [i64(0, 2, 2, 5)], row_partition_types=["ROW_SPLITS"]
    ),
    case("GatherNd", floats(3, 4, 2), [[0, 1], [2, 3], [0, 1]]),
    *[case(op, floats(1, 2, 4, 4), block_size=2) for op in ("DepthToSpace", "SpaceToDepth")],
    case("TopK", floats(2, 4), k=2),
    case("IdentityN", [floats(2), floats(3)]),
    case("PlaceholderWithDefault", floats(2), shape=[2]),
    case("Print", floats(2), [floats(1)], first_n=0),
]


def is_smooth(value):
    return value.dtype.kind in "fc"


def values_of(row):
    listed = [arg.is_list for arg in catalogue_op_def(row.op).input_arg]
    return [
        as_array(item) for given, many in zip(row.inputs, listed, strict=True) for item in (given if many else [given])
    ]


def suits(row):
    if row.refused or row.unsupported or row.attrs.get("bad_indices_policy") == "IGNORE":
        return False
    values, kinds = values_of(row), "fc" if all_rules()[row.op].takes_complex else "f"
    dtypes = [value.dtype for value in values] + [np.dtype(row.attrs.get("DstT", "f4"))]
    if any(dtype.name in ("float16", "bfloat16") for dtype in dtypes) or dtypes[-1].kind not in kinds:
        return False
    smooth = [value for value in values if is_smooth(value)]
    return smooth and all(value.size and value.dtype.kind in kinds for value in smooth) and not fails(row, values)


def fails(row, values):
    """Whether the case has no gradient to compare."""
    if "Determinant" in row.op:
        return not np.linalg.det(values[0]).all()  # TensorFlow fails too
    if "LSTM" in row.op:
        return row.attrs.get("cell_clip", 0) > 0  # the backward op ignores the clipping, so no slope matches it
    if row.op == "SoftmaxCrossEntropyWithLogits":
        return values[0].shape != values[1].shape  # TensorFlow does not undo the broadcasting
    if row.op == "CropAndResize":
        return row.attrs.get("method") == "nearest"  # it gives the boxes the gradient of the other method
    if row.op == "MaxPoolGrad":
        return row.attrs["padding"] == "EXPLICIT" or not np.isin(values[1], values[0]).all()  # a made-up forward result
    if row.op == "MaxPool":
        return row.attrs["ksize"][3] > 1  # likewise
    return row.op == "Einsum" and re.search(r"(\w)[\w.]*\1", row.attrs["equation"])


def chosen(rows):
    """The first that suits, which is the plainest, and the last."""
    if os.environ.get("GRAPHWIDGET_EVERY_CASE"):
        return list(filter(suits, rows))
    ends = (next(filter(suits, each), None) for each in (rows, reversed(rows)))
    return list({id(row): row for row in ends if row}.values())


WRITTEN = sorted(op for op, rule in all_rules().items() if rule.write)
TABLED = tabled_cases()
ROWS = {op: chosen(TABLED[op]) + [row for row in MORE_CASES if row.op == op] for op in WRITTEN}


def weights_for(row, outputs):
    """By port. They make a sum whose gradient tells each element of the outputs from the others."""
    every = all_rules()[row.op].every_output
    ports = [1, 6] if "LSTM" in row.op else [3] if "GRU" in row.op else range(len(outputs) if every else 1)
    random = np.random.default_rng(0)
    drawn = {port: random.normal(size=(2, *outputs[port].shape)) for port in ports if is_smooth(outputs[port])}
    return {
        port: np.asarray(real + 1j * other if outputs[port].dtype.kind == "c" else real, outputs[port].dtype)
        for port, (real, other) in drawn.items()
    }


# TensorFlow's rules for these use the order of gates, or the alignment, of another version of the op.
WRONG_IN_TENSORFLOW = ["BlockLSTMV2", "MatrixDiagPartV2", "MatrixSetDiagV2"]
NOT_IN_TENSORFLOW = """
    AccumulateNV2 BatchNormWithGlobalNormalization DebugGradientIdentity DeepCopy FusedPadConv2D FusedResizeAndPadConv2D
    GRUBlockCell GuaranteeConst LSTMBlockCell OneHot Snapshot TopK
"""


def by_tensorflow(row, values, weights):
    tensors = [tf.constant(value) for value in values]
    flat = iter(tensors)
    function, args = getattr(tf.raw_ops, row.op), catalogue_op_def(row.op).input_arg
    arguments = {
        name: [next(flat) for _ in given] if arg.is_list else next(flat)
        for name, arg, given in zip(inspect.signature(function).parameters, args, row.inputs, strict=False)
    }
    smooth = [tensor for tensor, value in zip(tensors, values, strict=True) if is_smooth(value)]
    try:
        with tf.GradientTape() as tape:
            tape.watch(smooth)
            outputs = tf.nest.flatten(function(**arguments, **row.attrs))
            terms = [outputs[port] * weight for port, weight in weights.items()]
        found = tape.gradient(terms, smooth)
    except (LookupError, AttributeError, tf.errors.OpError):  # no rule, or no CPU kernel for such a case
        return [None] * len(smooth)
    return [None if each is None else tf.convert_to_tensor(each).numpy() for each in found]


def check_slope(graph, feeds, name, gradient):
    """Along one random direction."""
    direction = np.random.default_rng(1).normal(size=feeds[name].shape)
    step = 1e-6 if feeds[name].dtype == np.float64 else 1e-3
    ends = [graph.run("total:0", feeds | {name: feeds[name] + sign * step * direction}) for sign in (1, -1)]
    assert (gradient.real * direction).sum() == pytest.approx((ends[0] - ends[1]).real / 2 / step, rel=0.02, abs=0.02)


def with_total(row):
    """The case's graph, with the weighted sum of its outputs as "total"."""
    made, feeds = row.build()
    feeds = {name: np.where(np.isfinite(x), x, 0.75) if is_smooth(x) else x for name, x in feeds.items()}
    graph = gw.load(made)
    outputs = graph.run(list(graph.nodes["op"].outputs), feeds)
    weights = weights_for(row, outputs)
    graph_def = protos.GraphDef.FromString(made.SerializeToString())
    g = Tracer(graph_def)
    terms = [g.op("Mul", Output(f"op:{port}", each.dtype.name), each) for port, each in weights.items()]
    g.op("AddN", [g.op("Sum", g.op("Reshape", term, [-1]), 0) for term in terms], name="total")
    return graph_def, feeds, weights


def with_shapes_unknown(graph_def, feeds, to):
    copy = protos.GraphDef.FromString(graph_def.SerializeToString())
    names = [each.tensor_name for each in add_gradients(Tracer(copy), "total", to)]
    return gw.load(copy.SerializeToString()).run(names, feeds)


def with_settings_constant(graph_def, feeds, to):
    builder, settings = Tracer(graph_def).builder, [name for name in feeds if feeds[name].dtype.kind == "i"]
    for node_def, (name, value) in zip(graph_def.node, feeds.items(), strict=False):
        if name in settings:
            builder.define(node_def, "Const", attrs={"value": value, "dtype": value.dtype})
    graph = gw.load(graph_def.SerializeToString())
    return graph, graph.gradients("total:0", to, {name: feeds[name] for name in feeds if name not in settings})


# The float inputs that are refused, and the inputs that the result does not vary with.
LEFT_OUT = {
    "ScaleAndTranslate": [2, 3],
    "MatrixDiagV2": [4],
    "MatrixDiagV3": [4],
    "MatrixDiagPartV2": [2],
    "MatrixDiagPartV3": [2],
    "Print": [1],
    "QuantizeAndDequantizeV2": [1, 2],
    "QuantizeAndDequantizeV3": [1, 2],
}


def check(row):
    """Returns whether TensorFlow had a gradient to compare with."""
    graph_def, feeds, weights = with_total(row)
    smooth = [name for name, value in feeds.items() if is_smooth(value)]
    theirs = dict(zip(smooth, by_tensorflow(row, list(feeds.values()), weights), strict=True))
    trains = row.op.startswith("FusedBatchNorm") and row.attrs.get("is_training", True)
    to = [name for name in smooth if list(feeds).index(name) not in ([3, 4] if trains else LEFT_OUT.get(row.op, []))]
    general = with_shapes_unknown(graph_def, feeds, to)
    graph, special = with_settings_constant(graph_def, feeds, to)
    for name, first, second in zip(to, general, special, strict=True):
        assert (first.shape, first.dtype) == (second.shape, second.dtype) == (feeds[name].shape, feeds[name].dtype)
        np.testing.assert_allclose(first, second, rtol=1e-4, atol=1e-5)
        if theirs[name] is None or row.op in WRONG_IN_TENSORFLOW or row is ZEROS_IN_A_RUN:
            check_slope(graph, feeds, name, first)
        else:
            defined = np.isfinite(theirs[name])
            np.testing.assert_allclose(first[defined], theirs[name][defined], rtol=2e-3, atol=2e-4)
    return any(each is not None for each in theirs.values())


@pytest.mark.parametrize("op", [op for op in WRITTEN if ROWS[op]])
def test_rule_matches_tensorflow(op):
    compared = [check(row) for row in ROWS[op]]
    assert any(compared) == (op not in NOT_IN_TENSORFLOW.split())


def test_every_rule_has_a_case():
    assert set(WRITTEN) - {op for op in WRITTEN if ROWS[op]} - tried_ops() == set()


def test_every_rule_is_of_an_op_that_is_described():
    assert set(all_rules()) <= set(all_ops())
