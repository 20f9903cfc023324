"""Opens a batch size that the file fixed."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from graphwidget.analysis.shapes.inference import Inference, shape_of
from graphwidget.analysis.shapes.pins import read_shape
from graphwidget.analysis.shapes.rules import apply_rule
from graphwidget.build import NodeBuilder
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.library import all_nodes
from graphwidget.model.model import Model, editable_copy
from graphwidget.model.paths import BodyInstance, find_node, first_call_sites
from graphwidget.model.tensors import Shape, encode_shape
from graphwidget.ops.shapes import Known
from graphwidget.rewrite.cautions import some_names
from graphwidget.rewrite.inlining import inline_calls
from graphwidget.schema import protos

_TRIAL_FACTOR = 7
"""The graph is tried with a batch of this many times the size."""


def batches_to_free(model: Model, shapes: Mapping[str, Any]) -> list[str]:
    """The placeholders whose given shape says nothing new, save that the first dimension is open."""
    found = []
    for name, given in shapes.items():
        instance, node, _ = find_node(model, name)
        if not instance.prefix and model.body.ops[node] in kinds.PLACEHOLDER:
            shape, declared = read_shape(name, given), _shape_in_file(model, node)
            if declared and declared[0] and shape == (None, *declared[1:]):
                found.append(name)
    return found


def _shape_in_file(model: Model, node: int) -> Shape:
    return model.body.declared_shape(node) or next(iter(model.body.stored_shapes(node)), None)


def with_free_batch(model: Model, names: Collection[str]) -> Model:
    """Reshapes are mended. Anything else that holds the size is refused by name."""
    model.refuse_tflite("edited")
    inputs = [model.body.names[find_node(model, name)[1]] for name in names]
    reached = model.body.edges.consumers.reach(model.body.index[name] for name in inputs)
    freed = editable_copy(
        inline_calls(
            model,
            lambda each: (
                each.caller is not None and (each.caller[0].caller is not None or bool(reached[each.caller[1]]))
            ),
        )
    )
    _forget_shapes(freed, inputs)
    sizes = {name: _shape_in_file(model, model.body.index[name]) or () for name in inputs}
    for name, shape in sizes.items():
        freed.body.node_def(freed.body.index[name]).attr["shape"].shape.CopyFrom(encode_shape((None, *shape[1:])))
    before = _with_batch(freed, sizes, 1)
    _mend_reshapes(before, sizes)
    small, large = _with_batch(freed, sizes, 1), _with_batch(freed, sizes, _TRIAL_FACTOR)
    if blockers := dict.fromkeys([*_fixed_loop_states(large, sizes), *_blockers(small, large)]):
        raise GraphError(
            f"Cannot free the batch size of {some_names(inputs)}: it is also fixed in {some_names(blockers)}. "
            "Free all the inputs together, cut those off with `subgraph`, or run it with `call(batch_size=...)`."
        )
    return replace(freed, origin=replace(freed.origin, choices=(), index=0, reopen=None))


def _with_batch(model: Model, shapes: Mapping[str, Shape], factor: int) -> Model:
    pins = {f"{name}:0": ((shape[0] or 1) * factor, *shape[1:]) for name, shape in shapes.items() if shape}
    return replace(model, pinned_shapes=pins)


def _forget_shapes(model: Model, inputs: Collection[str]) -> None:
    """Those that were stored for what the inputs lead to. A function cannot tell, so it loses all."""
    body = model.body
    reached = body.edges.consumers.reach(body.index[name] for name in inputs)
    for position, node_def in enumerate(all_nodes(model.graph_def)):
        if position >= body.size or reached[position]:
            _remove(node_def.attr, "_output_shapes")
            if node_def.op in kinds.WHILE | kinds.BRANCH and "output_shapes" in node_def.attr:
                for shape in node_def.attr["output_shapes"].list.shape:
                    _open(shape)
    for function in model.graph_def.library.function:
        _remove(function.attr, "_input_shapes")
        for argument in function.arg_attr.values():
            _remove(argument.attr, "_output_shapes")
    for signature in model.meta.signature_def.values():
        for info in (*signature.inputs.values(), *signature.outputs.values()):
            if (node := body.index.get(info.name.partition(":")[0])) is not None and reached[node]:
                _open(info.tensor_shape)


def _remove(attrs: Any, key: str) -> None:
    if key in attrs:
        del attrs[key]


def _open(shape: protos.TensorShapeProto) -> None:
    for dim in shape.dim[:1]:
        dim.size = -1


def _mend_reshapes(model: Model, inputs: Mapping[str, Shape]) -> None:
    """A constant shape whose first size is a multiple of the batch leaves that size to be worked out."""
    body, builder = model.body, NodeBuilder(model.graph_def)
    batches = [shape[0] or 1 for shape in inputs.values() if shape]
    reached = body.edges.consumers.reach((body.index[name] for name in inputs), body.has_op(kinds.SIZE_READ))
    follows_size = body.edges.consumers.reach(body.index[name] for name in inputs)
    nodes = [node for node in body.nodes_with_op({"Reshape"}) if reached[node]]
    frame = Inference(model).frame(BodyInstance(body), nodes)
    for node in nodes:
        holder, shape = body.edges.producers[node][1], frame.known((node, 0)).shape
        if follows_size[holder] or not shape or None in shape or all((shape[0] or 1) % each for each in batches):
            continue
        sizes, dtype = [-1, *shape[1:]], body.current_attrs(node)["Tshape"]
        if (old := frame.inputs(node)[1].value) is None or old.ravel()[0] != -1:
            after = [body.names[each] for each in body.edges.control_inputs(holder)]
            constant = builder.constant(np.array(sizes), dtype, name=f"{body.names[node]}/any_batch", after=after)
            body.node_def(node).input[1] = constant.name


def _fixed_loop_states(large: Model, inputs: Mapping[str, Shape]) -> Iterator[str]:
    """Inference forgets a size on which a loop's iterations disagree, so no node inside would be seen to fail."""
    body, batches = large.body, {shape[0] for shape in inputs.values() if shape}
    reached = body.edges.consumers.reach(body.index[name] for name in inputs)
    starts = [body.edges.data_inputs(node)[0] for node in body.nodes_with_op(kinds.MERGE) if reached[node]]
    starts = [each for each in starts if body.ops[each[0]] in kinds.ENTER]
    for node in (node for node in body.nodes_with_op(kinds.WHILE) if reached[node]):
        step = large.functions[body.callees(node)["body"]]
        starts += [each for at, each in enumerate(body.edges.data_inputs(node)) if not step.hands_back(at)]
    for start in starts:
        shape = shape_of(large, BodyInstance(body), *start)
        if shape and len(shape) > 1 and shape[0] in batches:
            yield body.names[body.source_of(start, kinds.READ | kinds.ENTER)[0]]


def _blockers(small: Model, large: Model) -> Iterator[str]:
    """The constants of the nodes that cannot take the larger batch, or that silently cut it down."""
    inferences = Inference(small), Inference(large)
    for instance in (BodyInstance(small.body), *first_call_sites(small).values()):
        body = instance.body
        old, new = (each.frame(instance, range(body.size)) for each in inferences)
        for node in range(body.size):
            was, now = old.inputs(node), new.inputs(node)
            grown = [_has_grown(*pair) for pair in zip(was, now, strict=True)]
            if not any(grown) or apply_rule(body, node, was) is None:
                continue
            fails = apply_rule(body, node, now) is None
            if fails or _loses_batch(body.ops[node], was, now, old.known((node, 0)), new.known((node, 0))):
                fixed = [each for each, grew in zip(body.edges.data_inputs(node), grown, strict=True) if not grew]
                yield from [instance.path(body.source_of(each, kinds.READ)[0]) for each in fixed] or [
                    instance.path(node)
                ]


def _has_grown(old: Known, new: Known) -> bool:
    pairs = zip(old.shape or (), new.shape or (), strict=False)
    return any(None not in pair and pair[0] != pair[1] for pair in pairs)


def _loses_batch(op: str, was: list[Known], now: list[Known], before: Known, after: Known) -> bool:
    """Whether the result's first size is that of the old batch, whatever the batch is."""
    leading = [(old.shape[0], new.shape[0]) for old, new in zip(was, now, strict=True) if old.shape and new.shape]
    if not (before.shape and after.shape and (op == "Reshape" or op in kinds.SLICE or op in kinds.CONVOLUTION)):
        return False
    return any(old != new and old == before.shape[0] == after.shape[0] for old, new in leading)
