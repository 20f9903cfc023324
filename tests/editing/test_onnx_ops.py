"""Each op's cases give the same in onnxruntime as in the built-in engine, which tests/ops holds to TensorFlow."""

from collections import defaultdict

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.export.onnx.comparing import run_file
from graphwidget.onnx.rules import RULES
from tests.ops import (
    test_constants,
    test_elementwise,
    test_indexing,
    test_matrices,
    test_neural_layers,
    test_neural_media,
    test_neural_windows,
    test_rearranging,
    test_reductions,
    test_sparse,
    test_strings,
)
from tests.ops.oracle import assert_same, case
from tests.ops.samples import floats

TABLES = [
    test_constants.CASES,
    test_elementwise.CASES,
    test_indexing.CASES,
    test_matrices.CASES,
    test_neural_layers.CASES,
    test_neural_media.CASES,
    test_neural_windows.CASES,
    test_neural_windows.PADDED_CASES,
    test_neural_windows.TRANSPOSED_CASES,
    test_rearranging.CASES,
    test_reductions.CASES,
    test_sparse.CASES,
    test_strings.CASES,
]


def is_lenient(row):
    """Whether it asks TensorFlow to pass over an error, which ONNX does not."""
    if row.op == "FloorDiv" and not np.size(row.inputs[0]):
        return True  # by zero
    if row.attrs.get("sorted") is False or ("Unique" in row.op and "nan" in str(row.inputs[0])):
        return True  # or leaves open the order, or how NaN compares
    return row.attrs.get("bad_indices_policy") == "IGNORE" or row.attrs.get("incompatible_shape_error") is False


ROWS = defaultdict(list)
for row in (row for table in TABLES for row in table):
    if row.op in RULES and row.inputs and not (row.refused or row.unsupported or row.compare or is_lenient(row)):
        ROWS[row.op].append(row)
for op in ("DepthToSpace", "SpaceToDepth"):
    ROWS[op] = [case(op, floats(2, 4, 6, 8), block_size=2)]
ROWS["BatchMatMul"].append(case("BatchMatMul", floats(2, 3, 4), floats(2, 3, 5), adj_x=True))
ROWS["IdentityN"] = [case("IdentityN", [floats(2), floats(3)])]
ROWS["ParallelDynamicStitch"] = [case("ParallelDynamicStitch", [[2, 0], [1]], [floats(2, 9), floats(1, 9)])]
ROWS["NonMaxSuppressionV5"] = [case("NonMaxSuppressionV5", floats(9, 4), floats(9), 5, 0.1, 0.0, 0.0)]
for version in ("V2", "V3"):
    ROWS[f"MatrixDiag{version}"] = [case(f"MatrixDiag{version}", floats(2, 3), 0, -1, -1, 0.5)]
    ROWS[f"MatrixDiagPart{version}"] = [case(f"MatrixDiagPart{version}", floats(2, 3, 4), 0, 0.0)]
ROWS["Bitcast"] = [case("Bitcast", np.float32([0, -0.0, 1, -2, 0.1, 1e-44, 3e38, 1 - 2**-24]), type=tf.int32)]
ROWS["ToBool"] = [case("ToBool", 0.5), case("ToBool", np.zeros(2, "f"))]
ROWS["CTCGreedyDecoder"] = [
    case("CTCGreedyDecoder", floats(9, 3, 3), [9, 0, 5], merge_repeated=each) for each in (True, False)
]
ROWS["AsString"] = [case("AsString", np.arange(-5, 15))]
for op in ("RFFT", "Real", "Imag", "ComplexAbs"):  # they convert only together, as in test_onnx.py
    del ROWS[op]
MOST_ROWS = 4
USUAL_DTYPES = {"float32", "int32", "int64", "bool"}


def is_setting(row, name, value):
    if row.op in ("Reverse", "NonMaxSuppressionV5"):
        return name != "input_0:0"
    return value.dtype.kind == "i" and value.size <= 8


def converted_and_run(row, path, is_open):
    """With `is_open`, the batch size and the settings are known only in the run. False if the row is refused."""
    graph_def, feeds = row.build()
    if any(
        value.dtype.name not in USUAL_DTYPES or (value.dtype.kind == "f" and not value.size) for value in feeds.values()
    ):
        return False
    settings = [name for name, value in feeds.items() if is_setting(row, name, value)]
    for node, (name, value) in zip(graph_def.node, list(feeds.items()), strict=False):
        if name in settings[len(settings) == len(feeds) :] and not is_open:
            node.op = "Const"
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(feeds.pop(name)))
        else:
            opens = is_open and value.ndim and name == "input_0:0" and name not in settings
            shape = (None, *value.shape[1:]) if opens else value.shape
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
    graph_def.versions.producer = tf.version.GRAPH_DEF_VERSION
    graph = gw.load(graph_def)
    outputs = list(graph.nodes["op"].outputs)[: 1 if "BatchNorm" in row.op else None]
    lean = graph.for_inference(outputs, list(feeds))
    try:
        lean.save(path, overwrite=True)
    except gw.GraphError as error:
        assert f"because of {row.op} " in str(error) or (is_open and "needs the rank" in str(error))
        return False
    for theirs, ours in zip(run_file(path, feeds), graph.run(outputs, feeds), strict=True):
        if ours.dtype == object:
            assert theirs.tolist() == ours.tolist()
            continue
        # Runtimes differ in what they make of infinities and NaN.
        usual = np.isfinite(ours) & all(
            np.isfinite(value).all() or value.shape == ours.shape for value in feeds.values()
        )
        for value in feeds.values():
            usual &= np.isfinite(value) if value.shape == ours.shape else True
        assert theirs.shape == ours.shape
        assert_same(theirs[usual], ours[usual], row.tolerance)
    return True


@pytest.mark.filterwarnings("ignore:Batch norm at")
@pytest.mark.parametrize("op", ROWS)
def test_op_matches_the_built_in_engine(op, tmp_path):
    rows, written = ROWS[op], 0
    for at, row in enumerate(rows[:: -(-len(rows) // MOST_ROWS)]):
        path = tmp_path / "op.onnx"
        written += (at % 2 and converted_and_run(row, path, True)) or converted_and_run(row, path, False)
    assert written
