"""A mistake is refused at once, says what is wrong, and leaves no trace. What may be right is not refused."""

import random
import re
import traceback

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.api.internals import model_of


def start():
    g = gw.Builder()
    names = {"g": g, "np": np, "other": gw.Builder().constant(1.0), "x": g.placeholder("float32", (None, 3), name="x")}
    names |= {"w": g.variable(np.ones((3, 2), "f4"), name="w"), "n": g.constant(1, name="n"), "inside": []}
    names["image"] = g.placeholder("float32", (None, 8, 8, 3), name="image")
    g.while_loop(lambda i: i < 3, lambda i: names["inside"].append(i * 2) or i + 1, [0])
    g.cond(names["n"] > 0, lambda: names["inside"].append(names["x"] * 2) or 1, lambda: 2)
    return names


def written_after(names):
    exec(
        "with g.scope('layer'): g.cond(n > 0, lambda: x @ w + 1, lambda: x[:, :2] / 2)\n"
        "g.while_loop(lambda i: i < n, lambda i: i + 1, [0])\n"
        "g.minimize(g.Mean(x @ w * g.variable(1.0), [0, 1]), 0.1, optimizer='adam')",
        names,
    )
    return model_of(names["g"].graph()).meta.SerializeToString(deterministic=True)


UNDISTURBED = written_after(start())
MISTAKES = {
    "x + n": 'takes float32, but "n" is int32. Cast it',
    "n * 0.5": "cannot hold 0.5",
    "x + [1, 2]": '3 and 2 differ. It got "x:0" of shape [?, 3], "add/y:0" of shape [2]',
    "w @ w": 'It got "w/read:0" of shape [3, 2], "w/read:0" of shape [3, 2]',
    "x @ [1, 2, 3]": "needs rank 2 where it has rank 1",
    "x + None": "takes float32",
    "x & x": 'takes bool, but "x" is float32',
    "g.Tanh(n)": "cannot be int32. Choose from bfloat16, float16, float32",
    "g.Conv2D(image, np.ones((3, 3, 3, 4)), strides=[1] * 4, padding='same')": "Choose from SAME, VALID, EXPLICIT",
    "g.Conv2D(image, np.ones((3, 3, 2, 4)), strides=[1] * 4, padding='SAME')": "3 channels, but the filter is for 2",
    "g.Conv2D(image, np.ones((3, 3, 3, 4)), padding='SAME')": "needs `strides`. It is called as Conv2D(input, filter",
    "g.Conv2D(image, np.ones((3, 3, 3, 4)), strides=1, padding='SAME')": "list(int), which 1 is not",
    "g.Reshape(w, [4, -1])": '"Reshape/shape:0" = [4, -1]',
    "g.Mean(x, 2)": "axis 2 is out of range",
    "g.Mean(x, 0, keepdims=True)": 'The nearest is "keep_dims"',
    "g.Cast(x, 'int32')": "Give attrs by keyword",
    "g.Split(1, x, num_split=2)": "length 3 has no 2 equal parts",
    "g.Const(value=0.5, dtype='int32')": "cannot hold 0.5",
    "g.PartitionedCall([x], Tout=['float32'], f=abs)": "use `cond` or `while_loop`",
    "g.Pack(x)": "takes a list of tensors",
    "g.Relu(x, name='a b')": "does not allow the name",
    "g.Relu(x, name='w/')": 'already is a node "w"',
    "g.Relu(g['w/Assign'])": "is an operation",
    "g.reduce_mean(x)": "Did you mean `Mean`?",
    "g.run(x)": "g.graph().run",
    "g.Assign(x, x)": "takes a variable",
    "w.assign_add([1, 2, 3])": "[3, 2]",
    "g['y:0']": 'No tensor "y:0"',
    "g.placeholder('float')": "no dtype 'float'",
    "g.placeholder('float32', 3)": "is not a shape",
    "g.placeholder('float32', (2,), default=1)": "must have the shape [2]",
    "g.constant([[1], [1, 2]])": "rows have different lengths",
    "g.variable(x)": "fully known, but has [?, 3]",
    "x + other": "belongs to another Builder",
    "inside[0] + 1": 'inside the loop "while"',
    "inside[1] + 1": 'inside a branch of "cond"',
    "x[:, 3]": "index 3 is outside an axis of length 3",
    "x[..., None, -4]": "index -4 is outside",
    "x[0, 0, 0]": "too many axes",
    "x[[0, 1]]": "use GatherV2",
    "x[0.5:]": "An index is a whole number",
    "1 if n else 2": "use `g.cond`",
    "len(x)": "no known length",
    "list(x)": "no known length",
    "range(n)": "cannot be a number",
    "float(n)": "cannot be a number",
    "np.asarray(w)": "cannot be an array",
    "n == 1": "use Equal",
    "g.cond(n == n, lambda: x, lambda: x)": "use Equal",
    "g.cond(n, lambda: x, lambda: x)": "must be one bool",
    "g.cond(g['Greater:0'], x, x)": "takes a function",
    "g.cond(g['Greater:0'], lambda: x + g.variable(1.0), lambda: n)": "returns float32 and the false one int32",
    "g.cond(g['Greater:0'], lambda: x, lambda: (x, x))": "returns tensor and the false one [tensor, tensor]",
    "g.while_loop(lambda i: i < n, lambda i: x @ w, [0])": "int32 before a turn, and float32 after",
    "g.while_loop(lambda i, y: i < n, lambda i, y: i + 1, [0, x])": "the next value of each loop variable",
    "g.while_loop(lambda y: n < 1, lambda y: y @ w, [x])": "[?, 3] before a turn, and [?, 2] after",
    "g.gradients(x, [w])": 'does not depend on "w:0"',
    "g.minimize(x, 0.1)": "nothing to train",
    "g.minimize(w, [0.1, 0.2], optimizer='adam')": "`learning_rate` takes one float",
    "g.minimize(w, 0.1, optimizer='sgd')": "Choose from descent, momentum, adam",
    "g.minimize(w, 0.1, variables=[x])": "not a variable",
    "g.minimize(w, 0.1, momentum=0.9)": "no setting `momentum`",
    "g.add_to_collection('things', object())": "cannot take this object",
    "with g.scope('layer'): x + n": "Cast it",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_is_explained_and_leaves_no_trace(line):
    names = start()
    with pytest.raises(gw.GraphError, match=re.escape(MISTAKES[line])):
        exec(line, names)
    assert written_after(names) == UNDISTURBED


def test_the_traceback_leads_to_the_line_inside_a_branch_and_little_further():
    g = gw.Builder()

    def branch():
        return g.constant(1) + 0.5

    with pytest.raises(gw.GraphError) as caught:
        g.cond(g.constant(True), branch, branch)
    frames = [frame.name for frame in traceback.extract_tb(caught.tb)]
    assert len(frames) - frames.index("branch") <= 5


def test_pythons_own_error_in_a_loop_takes_back_the_loop_and_its_variables():
    names, made = start(), []
    g = names["g"]
    with pytest.raises(ZeroDivisionError):
        g.while_loop(lambda i: i < names["n"], lambda i: made.append(g.variable(1.0)) or 1 / 0, [0])
    assert written_after(names) == UNDISTURBED
    with pytest.raises(gw.GraphError, match="it is gone"):
        made[0] + 1


def test_no_valid_case_of_an_op_is_refused_however_little_is_known_of_its_inputs():
    from graphwidget.model.dtypes import dtype_name
    from graphwidget.model.op_defs import catalogue_op_def
    from tests.ops import test_indexing, test_matrices, test_neural_layers, test_neural_windows, test_rearranging

    choose, by_op = random.Random(0).choice, {}
    for table in (test_indexing, test_matrices, test_neural_layers, test_neural_windows, test_rearranging):
        for row in (row for row in table.CASES if not (row.refused or row.unsupported)):
            by_op.setdefault(row.op, []).append(row)
    assert len(by_op) > 150

    def hidden(value, dtype):
        shape = choose([None, value.shape, [choose([size, None]) for size in value.shape]])
        return g.placeholder(dtype, shape) if choose([0, 1, 1]) else g.constant(value, dtype)

    for row in (choose(rows) for rows in by_op.values() for _ in range(2)):
        g, (graph_def, feeds) = gw.Builder(), row.build()
        dtypes = (dtype_name(node.attr["dtype"].type) for node in graph_def.node)
        flat = map(hidden, feeds.values(), dtypes)
        args = zip(catalogue_op_def(row.op).input_arg, row.inputs, strict=True)
        inputs = [[next(flat) for _ in given] if arg.is_list else next(flat) for arg, given in args]
        getattr(g, row.op)(*inputs, **gw.load(graph_def).nodes["op"].attrs)
