"""Gradients through a loop of either kind.

The forward loop gets one more variable, the *tape*: a list with a record of each turn. The backward loop is a While
that takes the records off it again.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from graphwidget.build import NodeBuilder, Output
from graphwidget.build.tracing import Tensor, Tracer
from graphwidget.model.edges import Endpoint
from graphwidget.ops.backward import zeros_like
from graphwidget.ops.shapes import Known
from graphwidget.rewrite.gradients.dependence import passed_inputs, returned
from graphwidget.rewrite.gradients.frames import Frame
from graphwidget.rewrite.gradients.functions import Callee, give_record, order_arguments
from graphwidget.rewrite.gradients.regions import Region, Shares, Walk
from graphwidget.rewrite.gradients.totals import total_of
from graphwidget.schema import protos

_SCALAR = np.zeros(0, np.int32)


@dataclass(frozen=True)
class _Variable:
    first: Endpoint
    """Outside the loop."""
    current: Endpoint
    following: Endpoint
    gradient: Tensor | None
    """Of its last value."""
    last: Callable[[], Tensor]


def through_while(
    walk: Walk, outer: Region, node: int, path: Collection[Endpoint], arrived: Mapping[Endpoint, Tensor]
) -> Shares:
    shared, body = outer.forward.shared, outer.forward.body
    passed, functions = passed_inputs(body, node), body.callees(node)
    inner = shared.model.functions[functions["body"]]
    fixed = {position for position in range(len(passed)) if inner.hands_back(position)}
    callee = Callee.at(outer, node, "body", fixed)
    # A variable matters if it varies with an input in any turn, and an output in use varies with it.
    sources = [set(shared.dependence.sources(body, (node, position))) for position in range(len(passed))]
    useful = shared.dependence.loop_positions(inner, [port for _, port in arrived])
    active = [position for position in sorted(useful) if any(source in path for source in sources[position])]
    variables = [
        _Variable(
            passed[at],
            (inner.arguments[at], 0),
            returned(inner, at),
            arrived.get((node, at)),
            partial(outer.tensor, (node, at)),
        )
        for at in active
        if at not in fixed
    ]
    starts = [(inner.arguments[position], 0) for position in active]
    inner_path = shared.dependence.between(inner, starts, (each.following for each in variables))

    def record() -> Tensor:
        builder = callee.region.forward.builder
        tape = builder.add("TensorListPushBack", [builder.argument("tape", "variant"), callee.region.pack([])])[0]
        builder.result("next_tape", tape)
        condition = shared.new_function(
            f"{functions['cond']}_recording", shared.model.functions[functions["cond"]].function
        )
        NodeBuilder(condition).argument("tape", "variant")
        shared.recordings.extend([callee.recording, condition])
        return give_record(outer, node, {"body": callee.recording, "cond": condition}, _empty_tape(outer, passed[0]))

    shares = [(passed[port], gradient) for (_, port), gradient in arrived.items() if port in fixed]
    if variables:
        shares += _backward_loop(walk, callee.region, callee.backward, inner_path, variables, record)
    return [share for share in shares if share[0] in path]


def through_frame(
    walk: Walk, outer: Region, frame: Frame, path: Collection[Endpoint], arrived: Mapping[Endpoint, Tensor]
) -> Shares:
    forward = outer.forward
    body, frames, builder = forward.body, forward.frames, forward.builder
    exits = {frames.merge_of(node): node for node in frame.exits if (node, 0) in arrived}
    if frame.condition is None or len(exits) < len(arrived) or not set(exits) <= set(frame.merges):
        raise NotImplementedError("of a loop that is not in the usual form")
    condition, beside = forward.output(frame.condition), next(iter(exits.values()))
    constants = [node for node in frame.enters if body.attrs(node)["is_constant"]]
    invariants = {(node, 0): body.edges.data_inputs(node)[0] for node in constants}
    function = forward.shared.new_function("while_grad")
    region = Region(forward, Tracer(function, outer.tracer), outer, invariants, frame)

    def last(merge: int) -> Tensor:
        leaving = builder.add("Switch", [forward.output((merge, 0)), condition])[0]
        return outer.added(builder.add("Exit", [leaving])[0], beside, Known(forward.known((merge, 0)).shape))

    def record() -> Tensor:
        enter = next(node for node in frame.enters if node not in constants)
        settings = {key: body.attrs(enter)[key] for key in ("frame_name", "parallel_iterations")}
        entered = builder.add("Enter", [_empty_tape(outer, body.edges.data_inputs(enter)[0])], settings)[0]
        position = len(forward.nodes)
        merged = builder.add("Merge", [[entered, entered]])[0]
        leaving, staying = builder.add("Switch", [merged, condition]).outputs
        pushed = builder.add("TensorListPushBack", [staying, region.pack([merged.node])])[0]
        forward.nodes[position].input[1] = builder.add("NextIteration", [pushed])[0].name
        return outer.added(builder.add("Exit", [leaving])[0], beside)

    variables = []
    for merge in frame.merges:
        if (merge, 0) in path:
            first, following = frames.first_and_next(merge)
            gradient = arrived[exits[merge], 0] if merge in exits else None
            variables.append(_Variable(first, (merge, 0), following, gradient, partial(last, merge)))
    return [share for share in _backward_loop(walk, region, function, path, variables, record) if share[0] in path]


def _empty_tape(outer: Region, beside: Endpoint) -> Output:
    """Inside one of TensorFlow 1's loops, a node belongs only through an input."""
    forward = outer.forward
    after = [forward.body.names[beside[0]]] if outer.frame else []
    attrs = {"element_dtype": "variant"}
    return forward.builder.add("EmptyTensorList", [_SCALAR, -1], attrs, name="tape", after=after)[0]


def _backward_loop(
    walk: Walk,
    region: Region,
    function: protos.FunctionDef,
    path: Collection[Endpoint],
    variables: Sequence[_Variable],
    record: Callable[[], Tensor],
) -> list[tuple[Endpoint, Tensor]]:
    """Its variables are the tape, the forward variables' gradients, and the sums of the invariants' gradients."""
    outer, turn = region.outer, region.tracer
    assert outer is not None
    if any(region.tensor(each.current).dtype == "resource" for each in variables):
        raise NotImplementedError("that exchanges a variable's handle for another")
    tape = Tensor(turn.builder.argument("tape", "variant").name, "variant", turn, Known(()))
    carried = [turn.argument("gradient", region.tensor(each.current)) for each in variables]
    seeds = [(each.following, given) for each, given in zip(variables, carried, strict=True) if each.following in path]
    found = walk(region, path, seeds, [*(each.current for each in variables), *region.invariants])
    uses = Counter(found.values())
    with turn.writing():
        rest, popped = turn.ops("TensorListPopBack", tape, _SCALAR, element_dtype="variant")
        results = [rest]
        for each, given in zip(variables, carried, strict=True):
            results.append(found.get(each.current) or zeros_like(turn, region.tensor(each.current), given.dtype))
        totals = [
            (source, total_of(found[each], outer.tensor(source), turn, outer.tracer, uses[found[each]] > 1))
            for each, source in region.invariants.items()
            if each in found
        ]
        region.unpack(popped)
    inputs = [record()]
    for each, given in zip(variables, carried, strict=True):
        inputs.append(each.gradient or zeros_like(outer.tracer, each.last(), given.dtype))
    for _, total in totals:
        inputs += total.first()
        carried += total.arguments
        results += total.following
    for result in [*results, *turn.captured.values()]:
        turn.builder.result("next", result)
    ends = iter(_until_tape_is_empty(region, function, [tape, *carried], inputs)[1:])
    shares = [(each.first, next(ends)) for each in variables]
    return shares + [(source, total.result(*islice(ends, len(total.arguments)))) for source, total in totals]


def _until_tape_is_empty(
    region: Region, function: protos.FunctionDef, variables: Sequence[Tensor], inputs: Sequence[Tensor]
) -> list[Tensor]:
    turn = region.tracer
    arguments = [*variables, *turn.captured.values()]
    order_arguments(function, arguments)
    condition = region.forward.shared.new_function(f"{function.signature.name}_cond")
    asking = NodeBuilder(condition)
    taken = [asking.argument(each.name, each.dtype) for each in arguments]
    length = asking.add("TensorListLength", taken[:1])[0]
    asking.result("goes_on", asking.add("Greater", [length, 0])[0])
    turn.library.function.extend([function, condition])
    names = {"body": function.signature.name, "cond": condition.signature.name}
    return turn.ops("While", [*inputs, *turn.captured], **names)
