"""The builder writes the nodes that TensorFlow's own Python does, and refuses what it refuses."""

import random

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.op_def_library import apply_op

import graphwidget as gw
from graphwidget.build import NodeBuilder
from graphwidget.model.attrs import decode_attr
from graphwidget.model.op_defs import catalogue_op_def
from graphwidget.model.tensors import decode_tensor
from graphwidget.schema import protos
from graphwidget.schema.catalogue import catalogue

DTYPES = {"F": "float32", "D": "float64", "I": "int32", "L": "int64", "S": "string", "B": "bool"}
F, D, I, L, S, B = DTYPES  # noqa: E741
CASES = [
    ("AddV2", [D, 1], {}),
    ("AddV2", [1, 2], {}),
    ("Tanh", [1.0], {}),
    ("Mean", [F, [0, 1]], {"keep_dims": True}),
    ("Reshape", [S, np.array([-1], np.int64)], {}),
    ("Range", [0.5, 2, 1], {}),
    ("ConcatV2", [[[1.0], D, D], 0], {}),
    ("IdentityN", [[F, 1, "text", L]], {}),
    ("Split", [0, F], {"num_split": 3}),
    ("Cast", [I], {"DstT": np.float16}),
    ("Select", [True, L, 2**40], {}),
    ("Equal", [S, b"a\0"], {}),
    ("Conv2D", [F, F], {"strides": [1, 2, 2, 1], "padding": "SAME"}),
    ("SparseSoftmaxCrossEntropyWithLogits", [F, [1]], {}),
    ("FIFOQueueV2", [], {"component_types": ["int32", "bool"], "shapes": [(), (2, None)]}),
    ("Placeholder", [], {"dtype": "bfloat16", "shape": None}),
    ("LeakyRelu", [F], {"alpha": 1}),
]
REFUSED = [
    ("AddV2", [F, D], {}, 'takes float32, but "D" is float64'),
    ("AddV2", [I, 0.5], {}, "cannot hold 0.5"),
    ("Tanh", [B], {}, '"T" cannot be bool'),
    ("Conv2D", [F, F], {"strides": [1] * 4, "padding": "same"}, "Choose from SAME, VALID"),
    ("Conv2D", [F, F], {"strides": 1, "padding": "SAME"}, r"list\(int\)"),
    ("Conv2D", [F, F], {"padding": "SAME"}, "needs a value for strides"),
    ("ConcatV2", [[F], 0], {}, "at least 2"),
    ("AddN", [F], {}, "takes a list"),
    ("Split", [0, F], {"num_split": "two"}, "type int"),
    ("Mean", [F, 0], {"keepdims": True}, 'Did you mean "keep_dims"'),
    ("Cast", [F], {"DstT": "float99"}, "no dtype"),
]


def replaced(value, tensors):
    if isinstance(value, list):
        return [replaced(item, tensors) for item in value]
    return tensors.get(value, value) if isinstance(value, str) else value


def ours(op, inputs, attrs, graph_def):
    builder = NodeBuilder(graph_def)
    tensors = {key: builder.add("Placeholder", attrs={"dtype": dtype}, name=key)[0] for key, dtype in DTYPES.items()}
    return builder.add(op, replaced(inputs, tensors), attrs)


def theirs(op, inputs, attrs):
    with tf.Graph().as_default() as graph:
        tensors = {key: tf.compat.v1.placeholder(dtype, name=key) for key, dtype in DTYPES.items()}
        named = zip((arg.name for arg in catalogue()[op].input_arg), replaced(inputs, tensors), strict=True)
        defaults = {
            key: None for key, attr in catalogue_op_def(op).attrs.items() if attr.has_default and attr.type != "type"
        }
        apply_op(op, **dict(named), **defaults | attrs)
    return graph


def described(node):
    attrs = {key: protos.AttrValue.FromString(value.SerializeToString()) for key, value in node.attr.items()}
    if node.op == "Const":
        return node.name, attrs["dtype"].type, decode_tensor(attrs["value"].tensor).tolist()
    attrs = {**catalogue_op_def(node.op).defaults, **attrs}
    return node.name, node.op, node.input[:], {key: decode_attr(value) for key, value in attrs.items()}


@pytest.mark.parametrize(("op", "inputs", "attrs"), CASES)
def test_a_node_is_what_tensorflow_writes(op, inputs, attrs):
    graph_def, graph = protos.GraphDef(), theirs(op, inputs, attrs)
    built = ours(op, inputs, attrs, graph_def)
    *_, last = graph.get_operations()
    assert [output.dtype for output in built.outputs] == [output.dtype.name for output in last.outputs]
    nodes = {node.name: node for node in graph_def.node}
    mine, other = described(nodes[built.name]), described(last.node_def)
    assert (mine[1], mine[3]) == (other[1], other[3])
    for name, tensor in zip(mine[2], last.inputs, strict=True):
        assert described(nodes[name])[1:] == described(tensor.op.node_def)[1:]


@pytest.mark.parametrize(("op", "inputs", "attrs", "reason"), REFUSED)
def test_what_tensorflow_refuses_is_refused_and_leaves_no_trace(op, inputs, attrs, reason):
    with pytest.raises((TypeError, ValueError)):
        theirs(op, inputs, attrs)
    graph_def = protos.GraphDef()
    with pytest.raises(gw.GraphError, match=reason):
        ours(op, inputs, attrs, graph_def)
    assert [node.name for node in graph_def.node] == list(DTYPES)


@pytest.mark.parametrize("seed", range(5))
def test_names_and_scopes_are_made_unique_as_in_tensorflow(seed):
    rng, builder = random.Random(seed), NodeBuilder(protos.GraphDef())
    with tf.Graph().as_default() as graph:
        for _ in range(60):
            scope, name = rng.choices(["a", "A", "a_1", "a_2", "a_1_1", "a/a"], k=2)
            assert builder.add("NoOp", name=name).name == tf.no_op(name).name
            with builder.scope(scope), graph.name_scope(scope):
                assert builder.add("NoOp", name=name).name == tf.no_op(name).name
    with pytest.raises(gw.GraphError, match="does not allow"):
        builder.add("NoOp", name="a b")


def test_a_whole_number_becomes_a_float_where_the_op_needs_one():
    assert NodeBuilder(protos.GraphDef()).add("Tanh", [1])[0].dtype == "float32"


def test_tensorflow_runs_a_built_function():
    graph_def = protos.GraphDef(versions={"producer": 27})
    inner = NodeBuilder(graph_def.library.function.add(signature={"name": "spread"}))
    halves = inner.add("Split", [0, inner.argument("x", "float32")], {"num_split": 2})
    top = inner.add("TopKV2", [inner.add("Sub", [halves[1], halves[0]])[0], 1], after=["x", halves.name])
    inner.result("size", top[0])
    inner.result("place", top[1])
    outer = NodeBuilder(graph_def)
    call = outer.add("PartitionedCall", [[[1.0, 2.0, 4.0, 9.0]]], {"f": "spread", "Tout": ["float32", "int32"]})
    fetches = [f"{call.name}:0", call[1].name]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph_def.SerializeToString()), name="")
        assert session.run(fetches) == gw.load(graph_def.SerializeToString()).run(fetches) == [[7], [1]]
