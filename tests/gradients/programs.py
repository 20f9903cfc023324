"""Small programs with calls, conditions, loops and containers. Each takes the data `x` and a variable `w`."""

from functools import cache
from unittest import mock

import tensorflow as tf

from graphwidget.build.tracing import Tracer
from graphwidget.ops.backward import Step
from graphwidget.rewrite.gradients import add_gradients
from graphwidget.schema import protos
from tests.ops.samples import floats

v1, raw = tf.compat.v1, tf.raw_ops
X, W = floats(4, 3) / 2, floats(3, 3, seed=1) / 2


def condition(x, w):
    def either(limit):
        return tf.cond(tf.reduce_sum(x * x) > limit, lambda: tf.tanh(x @ w), lambda: tf.sign(x) + tf.reduce_sum(w))

    return either(0.0) * either(1e9) + tf.cond(
        x[0, 0] < 9, lambda: tf.cond(x[0, 0] > 9, lambda: x, lambda: x * x), lambda: -x
    )


def cases(x, w):
    branches = [lambda: x * x, lambda: tf.sin(x @ w), lambda: tf.ones_like(x)]
    return tf.add_n([tf.switch_case(tf.size(x) - 12 + shift, branches) for shift in range(3)])


def loop(x, w):
    """`b` reaches the result only through `a`, `c` not at all, and the second loop never turns."""

    def turn(i, a, b, c):
        return i + 1, tf.tanh(a @ w) + b, b * x, tf.math.zeta(2.0, c * c + 1)

    a = tf.while_loop(lambda i, *_: i < 3, turn, [0, tf.ones_like(x), x, x])[1]
    return tf.while_loop(lambda i, _: i < 0, lambda i, a: (i + 1, a @ w), [0, a])[1]


def nested(x, w):
    def outer(i, a):
        def inner(j, b):
            return j + 1, tf.cond(tf.equal((i + j) % 2, 0), lambda: tf.sin(b @ w), lambda: b * x)

        def repeated():
            return tf.while_loop(lambda j, _: j < i, inner, [0, a])[1]

        return i + 1, tf.cond(tf.not_equal(i, 2), repeated, lambda: a * a) + x

    return tf.while_loop(lambda i, _: i < 4, outer, [0, x])[1]


def recurrent(x, w):
    def rows(scale):
        return tf.scan(lambda state, row: tf.tanh(tf.linalg.matvec(w, state) + row * scale), x, tf.zeros(3))

    return tf.map_fn(rows, x[0])


def growing(x, w):
    def turn(i, rows, written):
        return i + 1, tf.concat([rows, rows[-1:] @ w], 0), written.write(i, tf.reduce_sum(rows * rows, 0))

    start = [0, x, tf.TensorArray("float32", 0, dynamic_size=True)]
    shapes = [tf.TensorShape([]), tf.TensorShape([None, 3]), tf.TensorShape(None)]
    _, rows, written = tf.while_loop(lambda i, *_: i < 3, turn, start, shapes)
    return tf.concat([rows, written.stack()], 0)


def arrays(x, w):
    pieces = tf.TensorArray("float32", 2, infer_shape=False).split(x @ w, [1, 3])
    rows = tf.TensorArray("float32", 4, clear_after_read=False).scatter([2, 0, 1, 3], x)
    return pieces.concat() * rows.gather([3, 2, 1, 0]) * rows.read(1)


def old_arrays():
    """Written here, since TensorFlow 2 refuses these ops."""
    g = Tracer(protos.GraphDef())
    x, like = g.op("Placeholder", dtype="float32", name="x"), {"dtype": "float32"}
    first, second = (g.op("TensorArrayV2", size, clear_after_read=False, **like) for size in (5, 2))
    flow = g.op("TensorArrayScatterV2", first, [2, 0, 1, 3], x, 0.0)
    flow = g.op("TensorArrayWriteV2", first, 4, g.op("Sum", x, 0), flow)
    rows = g.op("TensorArrayGatherV2", first, [4, 2, 1, 0], flow, **like) * g.op(
        "TensorArrayReadV2", first, 1, flow, **like
    )
    g.op(
        "Sin",
        g.op("TensorArrayConcatV2", second, g.op("TensorArraySplitV2", second, rows, [1, 3], 0.0), **like),
        name="y",
    )
    return g.target


def lists(x, w):
    like = {"element_shape": [3], "element_dtype": "float32"}
    items = raw.TensorListScatter(tensor=x @ w, indices=[1, 0, 3, 2], element_shape=[3])
    items = raw.TensorListPushBack(input_handle=items, tensor=x[0] * x[1])
    items, last = raw.TensorListPopBack(input_handle=items, **like)
    items = raw.TensorListScatterIntoExistingList(input_handle=items, tensor=x[:1] * last, indices=[2])
    kept = raw.TensorListGather(input_handle=raw.TensorListResize(input_handle=items, size=3), indices=[2, 0], **like)
    again = raw.TensorListScatterV2(tensor=kept, indices=[1, 0], element_shape=[3], num_elements=2)
    return raw.TensorListConcat(input_handle=again, element_dtype="float32", element_shape=[3])[0]


def calls(x, w):
    @tf.function(autograph=False)
    def layer(a):
        return tf.nn.softplus(a @ w), tf.argmax(a), tf.math.zeta(2.0, a * a + 1)

    @tf.function(autograph=False)
    def twice(a):
        return tf.while_loop(lambda i, _: i < 2, lambda i, b: (i + 1, layer(b)[0]), [0, layer(a)[0]])[1]

    return twice(x) + layer(x[:1])[0]


def lookups(x, w):
    return (
        x * tf.gather(w, [2, 0, 2, 1])
        + w.gather_nd([[1], [1], [0], [2]])
        + tf.gather(w, [0, 2, 2], batch_dims=1, axis=1)
    )


def references(x, w):
    if tf.executing_eagerly():
        return x @ w
    sides = raw.RefSwitch(data=raw.RefIdentity(input=w), pred=x[0, 0] < 9)
    return x @ raw.RefMerge(inputs=list(sides))[0]


FIRST = [condition, cases, loop, nested, recurrent, growing, arrays, references]
SECOND = [condition, cases, loop, nested, recurrent, growing, arrays, lists, calls, lookups]
PROGRAMS = [*((each, 1) for each in FIRST), *((each, 2) for each in SECOND)]


@cache
def build(program, version):
    """With the control flow and variables of that version of TensorFlow. The result is "y:0"."""
    was_second = v1.control_flow_v2_enabled()
    (v1.enable_control_flow_v2 if version == 2 else v1.disable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as graph:
            x = v1.placeholder("float32", [None, 3], "x")
            w = v1.Variable(W, name="w", use_resource=version == 2)
            tf.sin(program(x, w), name="y")
    finally:
        (v1.enable_control_flow_v2 if was_second else v1.disable_control_flow_v2)()
    return graph.as_graph_def()


@cache
def differentiated(program, version):
    """The graph with its backward pass, the gradients' names, and the ops whose rules wrote it."""
    graph_def = (
        old_arrays()
        if program is old_arrays
        else protos.GraphDef.FromString(build(program, version).SerializeToString())
    )
    with mock.patch("graphwidget.rewrite.gradients.walk.Step", wraps=Step) as steps:
        gradients = add_gradients(Tracer(graph_def), "y", ["x"] if program is old_arrays else ["x", "w"])
    return graph_def, [each.tensor_name for each in gradients], {call.args[1] for call in steps.call_args_list}


def tried_ops():
    return {op for each in [(old_arrays, 1), *PROGRAMS] for op in differentiated(*each)[2]}
