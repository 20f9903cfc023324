"""Control dependencies, and `cond` and `while_loop` as TensorFlow 1 writes them, with Switch and Merge."""

from collections.abc import Callable, Sequence
from typing import Any

from graphwidget.analysis.shapes.knowledge import common, common_shape, compatible
from graphwidget.api.building.values import Block, Value, Written, holds_value, leaves, map_leaves
from graphwidget.api.building.writer import Writer
from graphwidget.errors import GraphError
from graphwidget.model.tensors import Shape, shape_text
from graphwidget.ops.shapes import Known


def awaitable(writer: Writer, node: Written) -> str:
    """A control edge cannot enter a loop, so a constant carries it in."""
    if not any(block.is_loop for block in writer.way_from(node)):
        return node.name
    with writer.within(node.block, [node.name]):
        done = writer.constant(True, name="done")
    return writer.op("Identity", done, name="after").node


def cond(writer: Writer, given: Any, if_true: Callable[[], Any], if_false: Callable[[], Any], name: str) -> Any:
    with writer.scope(name) as scope:
        predicate = _predicate(writer, given, "The condition of `cond`")
        no, yes = writer.add("Switch", [predicate, predicate]).outputs
        pivots = [writer.op("Identity", yes, name="switch_t"), writer.op("Identity", no, name="switch_f")]
        predicate = writer.op("Identity", predicate, name="pred_id")
        true, false = (
            _branch(writer, scope[:-1], predicate, port, pivot, function)
            for port, pivot, function in zip((1, 0), pivots, (if_true, if_false), strict=True)
        )
        if _outline(true) != _outline(false):
            raise GraphError(
                f'The branches of "{scope[:-1]}" must return the same arrangement of tensors, but the true one '
                f"returns {_outline(true)} and the false one {_outline(false)}."
            )
        merged = iter([_merge(writer, scope, *pair) for pair in zip(leaves(true), _alike(true, false), strict=True)])
        return map_leaves(lambda _: next(merged), true)


def _branch(writer: Writer, name: str, predicate: Value, port: int, pivot: Value, function: Callable[[], Any]) -> Any:
    def carry_in(value: Value) -> Value:
        switch = writer.add("RefSwitch" if value.is_ref else "Switch", [value, predicate], name="Switch")
        switch.block = block
        return switch.outputs[port]

    def result(item: Any) -> Value | None:
        if isinstance(item, Written):  # it has no value, so the predicate stands for its having run
            with writer.within(block, [awaitable(writer, item)]):
                return writer.op("Identity", pivot, name="control_dependency")
        return None if item is None else writer.bring(writer.tensor(item))

    block = pivot.written.block = Block(name, writer.block, False, carry_in, pivot.node)
    with writer.within(block):
        return map_leaves(result, function())


def _merge(writer: Writer, scope: str, true: Value | None, false: Value | None) -> Value | None:
    if true is None or false is None:
        return None
    if true.dtype != false.dtype:
        raise GraphError(
            f'The branches of "{scope[:-1]}" must return the same dtype, but the true one returns {true.dtype} '
            f"and the false one {false.dtype}."
        )
    merge = writer.across("Merge", [[false, true]])
    return writer.described(merge.outputs[0], known=_general(common([true.known, false.known])))


def while_loop(
    writer: Writer,
    condition: Callable[..., Any],
    body: Callable[..., Any],
    start: Sequence[Any],
    shapes: Sequence[Shape] | None,
    name: str,
) -> Any:
    """Returns the arrangement of `start`."""

    def enter(value: Value, is_constant: bool = True) -> Value:
        op = "RefEnter" if value.is_ref and is_constant else "Enter"
        entered = writer.op(op, value, frame_name=f"{scope}while_context", is_constant=is_constant, name="Enter")
        entered.written.block = loop
        return writer.described(entered, known=value.known)

    def arranged(values: Sequence[Value]) -> Any:
        remaining = iter(values)
        return map_leaves(lambda _: next(remaining), start)

    with writer.scope(name) as scope:
        loop = Block(scope[:-1], writer.block, True, enter)
        entered = [enter(value, False) for value in [writer.tensor(item) for item in leaves(start)]]
        facts = _invariants(loop, entered, shapes)
        with writer.within(loop):
            first = len(writer.graph_def.node)
            merged = [writer.across("Merge", [[each, each]]).outputs[0] for each in entered]
            merged = [writer.described(each, known=known) for each, known in zip(merged, facts, strict=True)]
            loop.pivot = merged[0].node
            goes_on = _predicate(writer, condition(*arranged(merged)), "The condition of `while_loop`")
            goes_on = writer.op("LoopCond", goes_on)
            switches = [writer.add("Switch", [each, goes_on]).outputs for each in merged]
            current = [writer.op("Identity", staying) for _, staying in switches]
            loop.pivot = current[0].node
            results = _results(writer, loop, start, body(*arranged(current)), current)
            for position, result in enumerate(results):
                writer.graph_def.node[first + position].input[1] = writer.op("NextIteration", result).name
            ends = [writer.op("Exit", leaving) for leaving, _ in switches]
        for position, (end, result) in enumerate(zip(ends, results, strict=True)):
            end.written.block = loop.outer
            known = Known(common_shape(end.shape, result.shape), holds=end.known.holds)
            ends[position] = writer.described(end, known=known)
        return arranged(ends)


def _invariants(loop: Block, entered: Sequence[Value], shapes: Sequence[Shape] | None) -> list[Known]:
    """What holds for each loop variable in every turn."""
    if shapes is None:
        return [_general(each.known) for each in entered]
    if len(shapes) != len(entered):
        raise GraphError(f'"{loop.name}" has {len(entered)} loop variables, but {len(shapes)} `shape_invariants`.')
    for each, shape in zip(entered, shapes, strict=True):
        if not compatible(each.shape, shape):
            raise GraphError(
                f'A variable of "{loop.name}" starts with the shape {shape_text(each.shape)}, '
                f"which does not fit its invariant {shape_text(shape)}."
            )
    return [Known(shape) for shape in shapes]


def _results(writer: Writer, loop: Block, start: Sequence[Any], returned: Any, current: Sequence[Value]) -> list[Value]:
    if len(start) == 1 and _outline(returned) != _outline(start):
        returned = [returned]
    if _outline(returned) != _outline(start):
        raise GraphError(
            f'The body of "{loop.name}" must return the next value of each loop variable, as in {_outline(start)}, '
            f"but returns {_outline(returned)}."
        )
    results = []
    for position, (item, before) in enumerate(zip(_alike(start, returned), current, strict=True)):
        after = writer.tensor(item, before.dtype)
        subject = f'Variable {position} of the loop "{loop.name}"'
        if after.dtype != before.dtype:
            raise GraphError(f"{subject} is {before.dtype} before a turn, and {after.dtype} after it.")
        if not compatible(before.shape, after.shape):
            raise GraphError(
                f"{subject} has the shape {shape_text(before.shape)} before a turn, and {shape_text(after.shape)} "
                "after it. If it is meant to change, put None for those sizes in `shape_invariants`."
            )
        results.append(after)
    return results


def _predicate(writer: Writer, given: Any, subject: str) -> Value:
    if not holds_value(given):
        raise GraphError(
            f"{subject} must be a tensor, but is Python's {type(given).__name__}, which no run can change. "
            "Note that == and != ask whether two tensors are the same one: to compare values, use Equal and NotEqual."
        )
    value = writer.tensor(given)
    if value.dtype != "bool" or value.shape:
        raise GraphError(
            f'{subject} must be one bool, but "{value.tensor_name}" is {value.dtype} ({shape_text(value.shape)}). '
            "Reduce several with All or Any, or choose element by element with SelectV2."
        )
    return value


def _general(known: Known) -> Known:
    return Known(known.shape, holds=known.holds)


def _outline(given: Any) -> str:
    if isinstance(given, dict):
        return "{" + ", ".join(f"{key!r}: {_outline(given[key])}" for key in sorted(given, key=repr)) + "}"
    if isinstance(given, list | tuple):
        return f"[{', '.join(map(_outline, given))}]"
    return "None" if given is None else "tensor"


def _alike(model: Any, given: Any) -> list[Any]:
    """The leaves of `given` in the order of those of `model`, whose dicts may have their keys in another order."""
    if not isinstance(model, dict | list | tuple):
        return [given]
    keys = model if isinstance(model, dict) else range(len(model))
    return [leaf for key in keys for leaf in _alike(model[key], given[key])]
