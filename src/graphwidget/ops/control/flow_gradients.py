"""Gradients through TensorFlow 1's conditions, and through the containers that loops fill.

A gradient is alive whenever its tensor is. Loops and functions are the walk's own work, in `rewrite/gradients/`.
"""

from functools import partial
from typing import Any

from graphwidget.model import kinds
from graphwidget.ops.backward import Gradients, Step, Term, gradient, zeros_like

moves = partial(gradient, takes_complex=True)
_ANY_SHAPE = -1


@moves(*kinds.SWITCH, every_output=True)
def switch(s: Step, dy: list[Term | None], x: Term, predicate: Term) -> Term:
    dtype = next(each.dtype for each in dy if each)
    sides = [s.ops("Switch", each or zeros_like(s.writer, x, dtype), predicate)[side] for side, each in enumerate(dy)]
    return s.op("Merge", sides)


@moves(*kinds.MERGE)
def merge(s: Step, dy: Term, inputs: list[Term]) -> Gradients:
    def if_taken(position: int) -> Term:
        return s.ops("Switch", dy, s.op("Equal", s.outputs[1], position))[1]

    return [partial(if_taken, position) for position in range(len(inputs))]


@moves("RefIdentity")
def identity(s: Step, dy: Term, x: Term) -> Term:
    return dy


# A TensorArray has a twin that adds up gradients. Its flow's gradient is the twin's flow, which keeps them in order.
def _on_twin(s: Step, action: str, dy: Term, handle: Term, *inputs: Any, **attrs: Any) -> Term:
    """Reads from the twin if `dy` is its flow, and otherwise writes `dy`, the last of the inputs."""
    version = s.kind[-2:] if s.kind[-2] == "V" else ""
    flow = dy if "dtype" in attrs else s.op("ZerosLike", 0.0, after=[dy.node])
    twin = s.op(f"TensorArrayGrad{version}", handle, flow, source=s.source)
    return s.op(f"TensorArray{action}{version}", twin, *inputs, flow, **attrs)


def _versions(*actions: str) -> list[str]:
    return [f"TensorArray{action}{version}" for action in actions for version in ("V2", "V3")]


@moves(*_versions("Read", "Gather"))
def array_read(s: Step, dy: Term, handle: Term, where: Term, flow: Term) -> Gradients:
    return None, None, _on_twin(s, "Write" if "Read" in s.kind else "Scatter", dy, handle, where, dy)


@moves(*_versions("Write", "Scatter"))
def array_write(s: Step, dy: Term, handle: Term, where: Term, value: Term, flow: Term) -> Gradients:
    action = "Read" if "Write" in s.kind else "Gather"
    return None, None, lambda: _on_twin(s, action, dy, handle, where, dtype=value.dtype), dy


@moves(*_versions("Concat"))
def array_concat(s: Step, dy: Term, handle: Term, flow: Term) -> Gradients:
    return None, _on_twin(s, "Split", dy, handle, dy, s.outputs[1])


@moves(*_versions("Split"))
def array_split(s: Step, dy: Term, handle: Term, value: Term, lengths: Term, flow: Term) -> Gradients:
    return None, lambda: _on_twin(s, "Concat", dy, handle, dtype=value.dtype), None, dy


# A list's gradient is a list of the same length, in which an element that is not set stands for zeros.
def _blank(s: Step, tensors: Term) -> Term:
    return s.op(
        "TensorListReserve", _ANY_SHAPE, s.op("TensorListLength", tensors), element_dtype=s.attrs["element_dtype"]
    )


def _row_shape(s: Step, x: Term) -> Term:
    return s.part(s.shape(x), 1)


@moves("TensorListFromTensor")
def list_from_tensor(s: Step, dy: Term, x: Term, element_shape: Term) -> Term:
    return s.op("TensorListStack", dy, _row_shape(s, x), element_dtype=x.dtype)


@moves("TensorListStack")
def list_stack(s: Step, dy: Term, tensors: Term, element_shape: Term) -> Term:
    return s.op("TensorListFromTensor", dy, _ANY_SHAPE)


@moves("TensorListGetItem")
def list_get(s: Step, dy: Term, tensors: Term, index: Term, element_shape: Term) -> Term:
    return s.op("TensorListSetItem", _blank(s, tensors), index, dy)


@moves("TensorListSetItem")
def list_set(s: Step, dy: Term, tensors: Term, index: Term, item: Term) -> Gradients:
    def for_list() -> Term:
        cleared = s.op("TensorListSetItem", dy, index, s.zeros(item))
        grows = s.attrs["resize_if_index_out_of_bounds"]
        return s.op("TensorListResize", cleared, s.op("TensorListLength", tensors)) if grows else cleared

    return for_list, None, lambda: s.op("TensorListGetItem", dy, index, s.shape(item), element_dtype=item.dtype)


@moves("TensorListPushBack")
def list_push(s: Step, dy: Term, tensors: Term, item: Term) -> Gradients:
    return list(s.ops("TensorListPopBack", dy, s.shape(item), element_dtype=item.dtype))


@moves("TensorListPopBack", every_output=True)
def list_pop(s: Step, dy: list[Term | None], tensors: Term, element_shape: Term) -> Term:
    return s.op("TensorListPushBack", *s.filled(dy))


@moves("TensorListResize")
def list_resize(s: Step, dy: Term, tensors: Term, length: Term) -> Term:
    return s.op("TensorListResize", dy, s.op("TensorListLength", tensors))


@moves("TensorListGather")
def list_gather(s: Step, dy: Term, tensors: Term, indices: Term, element_shape: Term) -> Term:
    """An element may be gathered more than once."""
    rows = s.op("UnsortedSegmentSum", dy, indices, s.op("TensorListLength", tensors))
    return s.op("TensorListFromTensor", rows, _ANY_SHAPE)


@moves("TensorListScatter", "TensorListScatterV2")
def list_scatter(s: Step, dy: Term, x: Term, indices: Term, *rest: Term) -> Term:
    return s.op("TensorListGather", dy, indices, _row_shape(s, x), element_dtype=x.dtype)


@moves("TensorListScatterIntoExistingList")
def list_scatter_into(s: Step, dy: Term, tensors: Term, x: Term, indices: Term) -> Gradients:
    return (
        lambda: s.op("TensorListResize", s.op(s.kind, dy, s.zeros(x), indices), s.op("TensorListLength", tensors)),
        lambda: list_scatter(s, dy, x, indices),
    )


@moves("TensorListConcat", "TensorListConcatV2")
def list_concat(s: Step, dy: Term, tensors: Term, *rest: Term) -> Term:
    return s.op("TensorListSplit", dy, _ANY_SHAPE, s.outputs[1])


@moves("TensorListSplit")
def list_split(s: Step, dy: Term, x: Term, element_shape: Term, lengths: Term) -> Term:
    return s.op("TensorListConcatV2", dy, s.vector(-1, _row_shape(s, x)), lengths, element_dtype=x.dtype)
