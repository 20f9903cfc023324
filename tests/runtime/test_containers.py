"""TensorArrays, stacks, TensorLists and optionals."""

import tracemalloc

import numpy as np
import pytest
import tensorflow as tf

from tests.runtime.engines import Fails, assert_graph_has, assert_runs_agree, floats, load, new_graph, raw, v1


def test_scans_and_maps_with_gradients(either_graph):
    x = v1.placeholder(tf.float32, [None, 2])
    scanned = tf.scan(lambda state, row: tf.tanh(state * row + 1), x)
    mapped = tf.map_fn(lambda row: tf.map_fn(tf.exp, row), scanned)
    fetches = [mapped, *tf.gradients(mapped[-1], x)]
    assert_runs_agree((fetches, {x: floats(4, 2)}), (fetches, {x: floats(1, 2)}))


def test_array_methods_with_gradients(either_graph):
    x = v1.placeholder(tf.float32, [5, 2])

    def new(size=0, **options):
        return tf.TensorArray(tf.float32, size, clear_after_read=False, **options)

    grown = new(dynamic_size=True).write(0, x[0]).write(2, x[1])
    scattered = new(5).scatter([4, 0, 1, 3, 2], x)
    pieces = new(3, infer_shape=False).split(x, [2, 0, 3])
    values = [grown.stack(), scattered.gather([1, 1, 4]), scattered.read(0) * scattered.read(0), pieces.concat()]
    values += [pieces.read(2), new(5).unstack(x).concat()]
    gradients = [tf.gradients(value * value, x)[0] for value in values]
    empty = new(element_shape=[3]).stack()
    assert_runs_agree(([*values, *map(tf.convert_to_tensor, gradients), grown.size(), empty], {x: floats(5, 2)}))
    assert_graph_has("TensorListScatterIntoExistingList" if v1.control_flow_v2_enabled() else "TensorArrayGradV3")


def test_misuse_of_a_tensor_array_is_refused(graph):
    def new(**options):
        return tf.TensorArray(tf.float32, 2, infer_shape=False, **options)

    once = new().write(0, 1.0)
    with tf.control_dependencies([once.read(0)]):
        second_read = once.read(0)
    unknown = v1.placeholder_with_default([1.0], None)
    assert_runs_agree(
        Fails([new().write(2, 1.0).flow], match="outside"),
        Fails([new().write(0, 1.0).write(0, 2.0).flow], match="already"),
        Fails([new().read(1)], match="unwritten"),
        Fails([second_read], match="cleared"),
        Fails([new().write(0, 1.0).write(1, [1.0]).stack()], match="do not agree"),
        Fails([new(element_shape=[2]).write(0, unknown).flow], match="do not agree"),
        Fails([new().split(unknown, [1, 2]).flow], match="do not divide"),
        [new().close()],
    )


@pytest.mark.parametrize("version", ["", "V2"])
def test_older_tensor_array_ops(graph, version):
    """TensorFlow builds these only as an import from a file that is as old as they are."""
    x = floats(3, 2)
    array = tf.TensorArray(tf.float32, 3, dynamic_size=True, clear_after_read=False, infer_shape=False)
    array = array.write(0, x[0]).scatter([2, 1], x[1:])
    gradient = array.grad("g").write(1, x[0]).write(1, x[1])
    pieces = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, 2])
    rows = tf.TensorArray(tf.float32, 3).scatter([0, 1, 2], x, name="unpack").gather([0, 1, 2], name="pack")
    fetches = [array.size(), array.read(1), gradient.gather([0, 1]), pieces.concat(), rows]
    names = [fetch.name for fetch in [*fetches, tf.TensorArray(tf.float32, 1).close()]]
    graph_def = graph.as_graph_def()
    graph_def.versions.producer = 15
    makers = {node.name for node in graph_def.node if node.op in ("TensorArrayV3", "TensorArrayGradV3")}
    for node in graph_def.node:
        node.input[:] = ["flow" if name.removesuffix(":1") in makers and ":" in name else name for name in node.input]
        node.attr.pop("identical_element_shapes", None)
        if node.op.startswith("TensorArray"):
            node.op = node.op.replace("V3", version)
        if node.name.startswith(("pack", "unpack")) and node.op in ("TensorArrayScatter", "TensorArrayGather"):
            node.op = node.op.replace("Scatter", "Unpack").replace("Gather", "Pack")
            del node.input[1]
    with new_graph() as old:
        tf.constant(0.0, name="flow")
        graph_def.node.extend(old.as_graph_def().node)
    with new_graph() as old:
        tf.import_graph_def(graph_def, name="")
        assert_runs_agree([old.as_graph_element(name) for name in names])
        assert_graph_has(
            "TensorArrayCloseV2 TensorArrayConcatV2 TensorArrayGradV2 TensorArraySizeV2 TensorArraySplitV2"
            if version
            else "TensorArray TensorArrayGather TensorArrayGrad TensorArrayPack TensorArrayScatter TensorArrayUnpack"
        )


def test_gradient_array_with_leading_axes(graph):
    handle, flow = raw.TensorArrayV3(size=2, dtype=tf.float32)
    flow = raw.TensorArrayWriteV3(handle=handle, index=0, value=[1.0, 2.0], flow_in=flow)
    gradient, flow = raw.TensorArrayGradWithShape(handle=handle, flow_in=flow, shape_to_prepend=[3], source="g")
    assert_runs_agree([raw.TensorArrayReadV3(handle=gradient, index=0, flow_in=flow, dtype=tf.float32)])


@pytest.mark.parametrize("version", ["", "V2"])
def test_stacks_give_the_newest_first(graph, version):
    push, pop, close = (getattr(raw, name + version) for name in ("StackPush", "StackPop", "StackClose"))
    stack = raw.StackV2(max_size=2, elem_type=tf.int32) if version else raw.Stack(elem_type=tf.int32)
    full = push(handle=stack, elem=push(handle=stack, elem=1) + 1)
    with tf.control_dependencies([full]):
        newest = pop(handle=stack, elem_type=tf.int32)
    with tf.control_dependencies([newest]):
        closed = close(handle=stack)
    overflow = [Fails([push(handle=stack, elem=full)], match="full")] if version else []
    assert_runs_agree([newest, closed], Fails([pop(handle=stack, elem_type=tf.int32)], match="empty"), *overflow)
    assert_graph_has("StackPushV2 StackPopV2 StackCloseV2" if version else "StackPush StackPop StackClose")


FLOAT = {"element_dtype": tf.float32}


def stack(tensors, shape=-1, **options):
    return raw.TensorListStack(input_handle=tensors, element_shape=shape, **FLOAT, **options)


def test_list_ops(graph):
    x = floats(3, 2)
    rows = raw.TensorListFromTensor(tensor=x, element_shape=[-1])
    unset = raw.TensorListReserve(element_shape=-1, num_elements=3, **FLOAT)
    partly = raw.TensorListSetItem(input_handle=unset, index=1, item=x[0])
    shorter, last = raw.TensorListPopBack(input_handle=rows, element_shape=-1, **FLOAT)
    empty = raw.EmptyTensorList(element_shape=[2], max_num_elements=1, **FLOAT)
    pushed = raw.TensorListPushBack(input_handle=empty, tensor=x[2])
    pieces = raw.TensorListSplit(tensor=x, element_shape=[-1, 2], lengths=[1, 0, 2])
    lists = [
        *(rows, partly, shorter, empty, pushed),
        *(raw.TensorListResize(input_handle=rows, size=size) for size in (1, 5)),
        raw.TensorListSetItem(input_handle=rows, index=4, item=x[0], resize_if_index_out_of_bounds=True),
        raw.TensorListScatter(tensor=x, indices=[4, 0, 2], element_shape=-1),
        raw.TensorListScatterV2(tensor=x, indices=[1, 0, 2], element_shape=[2], num_elements=4),
        raw.TensorListScatterIntoExistingList(input_handle=rows, tensor=x[:2], indices=[3, 0]),
        raw.TensorListConcatLists(input_a=rows, input_b=shorter, **FLOAT),
        raw.AddN(inputs=[rows, partly, rows]),
        raw.ZerosLike(x=partly),
    ]
    no_lengths = np.zeros(0, np.int64)
    assert_runs_agree(
        [stack(each) for each in lists],
        [raw.TensorListLength(input_handle=each) for each in lists],
        [raw.TensorListElementShape(input_handle=each, shape_type=tf.int64) for each in lists],
        [last, stack(unset, [4]), raw.TensorListGetItem(input_handle=partly, index=0, element_shape=-1, **FLOAT)],
        [raw.TensorListGather(input_handle=partly, indices=[1, 2], element_shape=-1, **FLOAT)],
        list(raw.TensorListConcat(input_handle=pieces, **FLOAT)),
        list(raw.TensorListConcatV2(input_handle=partly, element_shape=-1, leading_dims=no_lengths, **FLOAT)),
        list(raw.TensorListConcatV2(input_handle=unset, element_shape=[-1, 2], leading_dims=[1, 0, 2], **FLOAT)),
        [raw.Shape(input=rows), raw.Size(input=rows), raw.Rank(input=rows)],
        Fails([stack(unset)], match="never set"),
        Fails([stack(pieces)], match="do not agree"),
        Fails([stack(rows, num_elements=2)], match="expects 2"),
        Fails([stack(raw.TensorListPushBack(input_handle=pushed, tensor=x[0]))], match="full"),
        Fails([raw.TensorListPopBack(input_handle=empty, element_shape=-1, **FLOAT)[1]], match="empty"),
        Fails([raw.TensorListGetItem(input_handle=rows, index=-1, element_shape=-1, **FLOAT)], match="outside"),
        Fails([stack(raw.TensorListSetItem(input_handle=rows, index=3, item=x[0]))], match="outside"),
    )


def test_optionals(graph):
    full, empty = raw.OptionalFromValue(components=[[1.0, 2.0], 3]), raw.OptionalNone()

    def values(optional):
        return raw.OptionalGetValue(optional=optional, output_types=[tf.float32, tf.int32], output_shapes=[[2], []])

    assert_runs_agree(
        [raw.OptionalHasValue(optional=each) for each in (full, empty, raw.AddN(inputs=[empty, empty]))],
        [*values(full), *values(raw.AddN(inputs=[full, full])), *values(raw.ZerosLike(x=full))],
        Fails(values(empty), match="holds no value"),
    )


def test_a_long_loop_keeps_only_what_is_still_needed(graph):
    block = v1.placeholder(tf.float32, [250_000])
    value = block
    for _ in range(40):
        value = value + 1
    value = tf.while_loop(lambda i, _: i < 40, lambda i, value: (i + 1, value + 1), [0, value])[1]
    ours, feeds = load(graph), {block: np.zeros(250_000, np.float32)}
    ours.run(value, feeds)
    tracemalloc.start()
    assert ours.run(value, feeds)[0] == 80
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * feeds[block].nbytes
