"""Gradients through a call, an If or a Case: the same op again, on the backward functions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from graphwidget.build import NodeBuilder, Output
from graphwidget.build.tracing import Tensor, Tracer
from graphwidget.model import kinds
from graphwidget.model.dtypes import dtype_number
from graphwidget.model.edges import Endpoint
from graphwidget.ops.backward import zeros_like
from graphwidget.rewrite.gradients.dependence import called_bodies, passed_inputs, returned
from graphwidget.rewrite.gradients.regions import Forward, ForwardTensor, Region, Shares, Walk
from graphwidget.rewrite.rewiring import point_at
from graphwidget.schema import protos

_STALE_ATTRS = ("_output_shapes", "_gradient_op_type")


@dataclass(frozen=True)
class Callee:
    """A function at one call site, with its copy that also gives a record, and its backward function."""

    region: Region
    recording: protos.FunctionDef
    backward: protos.FunctionDef

    @classmethod
    def at(cls, outer: Region, node: int, attr: str, invariant: Collection[int]) -> "Callee":
        shared = outer.forward.shared
        instance = outer.forward.instance.enter(shared.model, node, attr)
        assert instance is not None
        body, passed = instance.body, passed_inputs(outer.forward.body, node)
        recording = shared.new_function(f"{body.function_name}_recording", body.function)
        backward = shared.new_function(f"{body.function_name}_grad")
        forward = Forward(shared, instance, recording, NodeBuilder(recording))
        invariants = {(body.arguments[position], 0): passed[position] for position in invariant}
        return cls(Region(forward, Tracer(backward, outer.tracer), outer, invariants), recording, backward)


def through_branches(
    walk: Walk, outer: Region, node: int, path: Collection[Endpoint], arrived: Mapping[Endpoint, Tensor]
) -> Shares:
    shared, body = outer.forward.shared, outer.forward.body
    passed = passed_inputs(body, node)
    callees = {
        attr: Callee.at(outer, node, attr, range(len(passed))) for attr in called_bodies(shared.model, body, node)
    }
    found = []
    for callee in callees.values():
        inner = callee.region.forward.body
        starts = {(argument, 0): at for at, argument in enumerate(inner.arguments) if passed[at] in path}
        seeds = [(returned(inner, port), gradient) for (_, port), gradient in arrived.items()]
        inner_path = shared.dependence.between(inner, starts, (end for end, _ in seeds))
        gradients = walk(callee.region, inner_path, [seed for seed in seeds if seed[0] in inner_path], starts)
        found.append({starts[start]: gradient for start, gradient in gradients.items()})
    dtypes = {position: gradient.dtype for each in found for position, gradient in each.items()}
    if not dtypes:
        return []
    for callee, each in zip(callees.values(), found, strict=True):
        tracer = callee.region.tracer
        with tracer.writing():
            for position, dtype in dtypes.items():
                gradient = each.get(position) or zeros_like(tracer, outer.tensor(passed[position]), dtype)
                tracer.builder.result("gradient", tracer.op("Identity", gradient))
    if any(callee.region.recorded for callee in callees.values()):
        record = give_record(outer, node, {attr: callee.recording for attr, callee in callees.items()})
        for callee in callees.values():
            callee.region.forward.builder.result("record", callee.region.pack([]))
            callee.region.unpack(record)
            shared.recordings.append(callee.recording)
    results = _call_backward(outer, node, callees, list(dtypes.values()))
    return [(passed[position], result) for position, result in zip(dtypes, results, strict=True)]


def _call_backward(outer: Region, node: int, callees: Mapping[str, Callee], dtypes: Sequence[str]) -> list[Tensor]:
    """Every branch takes all that any of them needs."""
    inputs = list(dict.fromkeys(tensor for callee in callees.values() for tensor in callee.region.tracer.captured))
    for callee in callees.values():
        order_arguments(callee.backward, [callee.region.tracer.own(tensor) for tensor in inputs])
        outer.tracer.library.function.append(callee.backward)
    body = outer.forward.body
    names: dict[str, Any] = {attr: callee.backward.signature.name for attr, callee in callees.items()}
    if body.ops[node] in kinds.CALL:
        return outer.tracer.ops("StatefulPartitionedCall", inputs, Tout=dtypes, **names)
    choice = outer.tensor(body.edges.data_inputs(node)[0])
    if body.ops[node] in kinds.IF:
        return outer.tracer.ops("If", choice, inputs, Tout=dtypes, **names)
    return outer.tracer.ops("Case", choice, inputs, Tout=dtypes, branches=list(names.values()))


def order_arguments(function: protos.FunctionDef, arguments: Sequence[Output]) -> None:
    positions = {argument.name: position for position, argument in enumerate(arguments)}
    function.signature.input_arg.sort(key=lambda arg: positions[arg.name])


def give_record(
    outer: Region, node: int, functions: Mapping[str, protos.FunctionDef], taking: Output | None = None
) -> ForwardTensor:
    """Has the node call those functions, and returns its new last output. A loop takes one more input too."""
    forward = outer.forward
    names = {attr: function.signature.name for attr, function in functions.items()}
    forward.shared.edits.append(partial(_extend, forward.nodes[node], names, taking))
    stem = forward.body.names[node] + ":output" * (forward.body.function is not None)
    return outer.added(Output(f"{stem}:{len(forward.body.output_dtypes(node))}", "variant"), node)


def _extend(node_def: protos.NodeDef, functions: Mapping[str, str], taking: Output | None) -> None:
    for attr, name in functions.items():
        point_at(node_def, attr, name)
    node_def.attr["T" if taking else "Tout"].list.type.append(dtype_number("variant"))
    if taking:
        node_def.input.insert(sum(not name.startswith("^") for name in node_def.input), taking.name)
    if "output_shapes" in node_def.attr and node_def.attr["output_shapes"].list.shape:
        node_def.attr["output_shapes"].list.shape.add()
    node_def.ClearField("experimental_type")
    for attr in _STALE_ATTRS:
        node_def.attr.pop(attr, None)
