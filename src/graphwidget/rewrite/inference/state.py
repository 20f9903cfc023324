"""Turns a variable that carries something from run to run into an input and an output."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from graphwidget.build import Output
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.model.edges import CONTROL
from graphwidget.rewrite.inference.draft import Draft


@dataclass(frozen=True)
class _Uses:
    reads: list[tuple[int, int]]
    """Each node, and the position of the input."""
    writes: list[int]
    """In the order in which they run."""


def expose_state(draft: Draft, value_of: Callable[[str], Array]) -> dict[str, str]:
    """Returns the node that gives each new input's next value. The input's default is the variable's value."""
    exposed = {}
    while found := _next_state(draft):
        variable, uses = found
        name = draft.body.names[variable]
        exposed[name] = _expose(draft, variable, uses, value_of(name))
        draft.kept |= {name, exposed[name]}
        draft.commit()
    return exposed


def _next_state(draft: Draft) -> tuple[int, _Uses] | None:
    body = draft.body
    if not (writes := body.nodes_with_op(kinds.ASSIGN | kinds.ACCUMULATE)):
        return None
    written = {body.source_of(body.edges.data_inputs(node)[0], kinds.IDENTITY)[0] for node in writes}
    waiting = [body.index[name] for name in draft.kept]
    contributing = set(waiting)
    for node in waiting:
        for source, _ in body.edges.data_inputs(node)[body.ops[node] in kinds.ASSIGN :]:
            if source not in contributing:
                contributing.add(source)
                waiting.append(source)
    for variable in sorted(written & contributing):
        if body.ops[variable] in kinds.VARIABLE and (uses := _uses(draft, variable)):
            return variable, uses
    return None


def _uses(draft: Draft, variable: int) -> _Uses | None:
    """None unless each write runs once, in a settled order. Freezing then warns or refuses."""
    body, aliases, reads, writes = draft.body, [variable], [], set()
    is_resource = body.ops[variable] not in kinds.REF_VARIABLE
    for alias in aliases:
        for user in dict.fromkeys(user for port, user in body.edges.out_of(alias) if port != CONTROL):
            op, op_def, inputs = body.ops[user], body.op_def(user), body.edges.data_inputs(user)
            if op in kinds.ASSIGN | kinds.ACCUMULATE and inputs[0] == (alias, 0) and draft.unconditional[user]:
                writes.add(user)
            elif op in kinds.IDENTITY and (is_resource or not (draft.awaited(user) or draft.is_kept(user))):
                aliases.append(user)
            elif op in kinds.READ if is_resource else op_def and not any(arg.is_ref for arg in op_def.input_arg):
                reads += [(user, position) for position, each in enumerate(inputs) if each == (alias, 0)]
            else:
                return None
    ordered = [node for node in body.flow_order if node in writes]
    is_settled = all(body.edges.consumers.reach([first])[second] for first, second in pairwise(ordered))
    return _Uses(reads, ordered) if is_settled else None


def _expose(draft: Draft, variable: int, uses: _Uses, value: Array) -> str:
    body, name = draft.body, draft.body.names[variable]
    dtype = body.current_attrs(variable)["dtype"]
    versions = [Output(body.names[node], dtype) for node in (variable, *uses.writes)]
    later = [body.edges.consumers.reach(body.edges.consumers[write]) for write in uses.writes]
    for reader, position in uses.reads:
        version = versions[sum(bool(after[reader]) for after in later)]
        if body.ops[reader] in kinds.READ:
            draft.define(reader, "Identity", [version])
        else:
            body.node_def(reader).input[position] = version.name
    for write, before in zip(uses.writes, versions, strict=False):
        op, operand = kinds.NEW_VALUE[body.ops[write].removesuffix("VariableOp")], body.node_def(write).input[1]
        draft.define(write, op, [*([] if op == "Identity" else [before]), Output(operand, dtype)])
    for alias in body.nodes_with_op(kinds.IDENTITY):  # others may still wait for a copy of the handle
        if body.source_of((alias, 0), kinds.IDENTITY) == (variable, 0):
            body.node_def(alias).op = "Identity"
            body.node_def(alias).attr["T"].CopyFrom(body.node_def(variable).attr["dtype"])
    initial = draft.builder.constant(value, dtype, name=f"{name}/initial")
    draft.define(variable, "PlaceholderWithDefault", [initial], [], shape=body.required_shape(variable))
    return draft.builder.add("Identity", [versions[-1]], name=f"{name}/next").name
