"""TensorLists and TensorArrays, as sequences. An item that was never written is a single zero.

A TensorArray's flow tensor stands for its contents, since it passes through every write, loop and branch.
"""

from dataclasses import replace

from graphwidget.onnx.rules.registry import rule
from graphwidget.onnx.writer import UnwritableError, Value, Writer, element_type


def _list(made: Value, dtype: str, grows: bool = False) -> Value:
    return Value(made.name, dtype, is_list=True, grows=grows)


def _zero(w: Writer, dtype: str) -> Value:
    return w.constant(b"" if dtype == "string" else 0, dtype)


def _length(w: Writer, items: Value) -> Value:
    if items.blanks:
        return w.int64(items.blanks)
    return w.Gather(w.Shape(items.rows), 0) if items.rows else w.SequenceLength(items)


@rule("EmptyTensorList")
def empty(w: Writer, *sizes: Value, element_dtype: str) -> Value:
    return _list(w.SequenceEmpty(dtype=element_type(element_dtype)), element_dtype)


@rule("TensorListFromTensor")
def from_tensor(w: Writer, rows: Value, element_shape: Value | None = None) -> Value:
    """ONNX's inference takes it that no loop changes the items' shape. Adding items of two ranks makes it forget."""
    items, zero = _list(w.SplitToSequence(rows, keepdims=0), rows.dtype), _zero(w, rows.dtype)
    mixed = push_back(w, push_back(w, items, zero), w.Unsqueeze(zero, [0]))
    return replace(_list(w.SequenceErase(w.SequenceErase(mixed)), rows.dtype), rows=rows)


@rule("TensorListReserve")
def reserve(w: Writer, element_shape: Value | None, count: Value, *, element_dtype: str) -> Value:
    blank = from_tensor(w, w.Expand(_zero(w, element_dtype), w.vector(count)))
    return replace(blank, rows=None, blanks=count)


@rule("TensorListLength")
def length(w: Writer, items: Value) -> Value:
    return w.cast(_length(w, items), "int32")


@rule("TensorListPushBack")
def push_back(w: Writer, items: Value, item: Value) -> Value:
    return _list(w.SequenceInsert(items, item), items.dtype, items.grows)


@rule("TensorListSetItem")
def set_item(w: Writer, items: Value, index: Value, item: Value, *, resize_if_index_out_of_bounds: bool) -> Value:
    if resize_if_index_out_of_bounds or items.grows:
        lacking = w.Sub(w.Add(w.int64(index), 1), _length(w, items))
        (items,) = w.loop(lacking, None, [items], lambda _, state: [push_back(w, state[0], _zero(w, item.dtype))])
    others = _list(w.SequenceErase(items, index), items.dtype)
    return _list(w.SequenceInsert(others, item, index), items.dtype, items.grows)


@rule("TensorListGetItem")
def get_item(w: Writer, items: Value, index: Value, element_shape: Value | None = None) -> Value:
    if items.rows:
        return w.Gather(items.rows, index)
    return w.Expand(w.SequenceAt(items, index, gives=items.dtype), _item_shape(w, items, 0))


def _item_shape(w: Writer, items: Value, list_axes: int) -> Value:
    """What to broadcast an item to: the inferred shape, or else that of the first item if several are stacked."""
    shape = w.shapes[0]
    if shape is not None and None not in shape[list_axes:]:
        return w.constant(shape[list_axes:], "int64")
    if not list_axes:
        return w.constant([], "int64")
    return w.Shape(w.SequenceAt(push_back(w, items, _zero(w, items.dtype)), 0, gives=items.dtype))


@rule("TensorListGather")
def gather(w: Writer, items: Value, indices: Value, element_shape: Value | None = None) -> Value:
    if items.rows:
        return w.Gather(items.rows, indices)
    shape = _item_shape(w, items, 1)

    def read(at: Value, _: list[Value]) -> list[Value]:
        item = w.Expand(w.SequenceAt(items, w.Gather(indices, at), gives=items.dtype), shape)
        return [w.Reshape(item, [-1])]  # ONNX's inference takes a stacked value of unknown rank for a scalar

    (flat,) = w.loop(w.Size(indices), None, [], read)
    return w.Reshape(flat, w.Concat(w.Shape(indices), shape, axis=0), allowzero=1)


@rule("TensorListStack")
def stack(w: Writer, items: Value, element_shape: Value) -> Value:
    return items.rows or gather(w, items, w.Range(0, _length(w, items), 1))


@rule("TensorArrayV3")
def array(w: Writer, size: Value, *, dtype: str, dynamic_size: bool) -> list[Value]:
    return [replace(reserve(w, None, size, element_dtype=dtype), grows=dynamic_size)] * 2


def _contents(flow: Value) -> Value:
    if not flow.is_list:
        raise UnwritableError("with a flow that comes from no TensorArray")
    return flow


@rule("TensorArrayWriteV3")
def array_write(w: Writer, handle: Value, index: Value, item: Value, flow: Value) -> Value:
    return set_item(w, _contents(flow), index, item, resize_if_index_out_of_bounds=False)


@rule("TensorArrayReadV3")
def array_read(w: Writer, handle: Value, index: Value, flow: Value) -> Value:
    return get_item(w, _contents(flow), index)


@rule("TensorArrayGatherV3")
def array_gather(w: Writer, handle: Value, indices: Value, flow: Value) -> Value:
    return gather(w, _contents(flow), indices)


@rule("TensorArraySizeV3")
def array_size(w: Writer, handle: Value, flow: Value) -> Value:
    return length(w, _contents(flow))


@rule("TensorArrayScatterV3")
def array_scatter(w: Writer, handle: Value, indices: Value, rows: Value, flow: Value) -> Value:
    if not flow.blanks:
        raise UnwritableError("into an array that has been written to")
    indices = w.int64(indices)
    count = w.Max(w.Unsqueeze(_length(w, flow), [0]), w.Add(w.ReduceMax(indices), 1))
    blank = w.Expand(_zero(w, rows.dtype), w.Concat(count, w.Shape(rows, start=1), axis=0))
    return replace(from_tensor(w, w.ScatterND(blank, w.Unsqueeze(indices, [1]), rows)), grows=flow.grows)


@rule("TensorArrayConcatV3")
def array_concat(w: Writer, handle: Value, flow: Value) -> Value:
    return concat(w, _contents(flow))


@rule("TensorListConcatV2")
def concat(w: Writer, items: Value, *sizes: Value) -> Value:
    shape = w.shapes[0]
    if shape and None not in shape[1:]:  # ONNX cannot join an empty sequence
        items = push_back(w, items, w.Expand(_zero(w, items.dtype), [0, *shape[1:]]))
    return w.ConcatFromSequence(items, axis=0, gives=items.dtype)
