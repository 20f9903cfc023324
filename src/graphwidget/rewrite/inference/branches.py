"""Removes the branches that a constant never takes."""

from copy import deepcopy

from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.edges import CONTROL, Endpoint
from graphwidget.rewrite.inference.draft import Draft


def remove_dead_branches(draft: Draft) -> int:
    """Those of Switch and Merge."""
    body = draft.body
    taken = {node: side for node in body.nodes_with_op(kinds.SWITCH) if (side := _side(draft, node)) is not None}
    if not taken:
        return 0
    dead_nodes: set[int] = set()

    def is_dead(tensor: Endpoint) -> bool:
        node, port = tensor
        return node in dead_nodes or (node in taken and port not in (CONTROL, taken[node]))

    for node in body.flow_order:
        if body.ops[node] in kinds.MERGE:
            entries = [each for each in body.edges.data_inputs(node) if body.ops[each[0]] not in kinds.NEXT_ITERATION]
            if all(map(is_dead, entries)):
                dead_nodes.add(node)
        elif body.ops[node] != "ControlTrigger" and any(map(is_dead, body.edges.into(node))):
            dead_nodes.add(node)
    if lost := sorted(body.names[node] for node in dead_nodes if draft.is_kept(node)):
        raise GraphError(
            f'"{lost[0]}" is on a branch that inference does not take. Choose another, or set the flag with `fix`.'
        )
    for node in set(body.nodes_with_op(kinds.MERGE | {"ControlTrigger"})) - dead_nodes:
        if any(map(is_dead, inputs := body.edges.into(node))):
            _keep_inputs(draft, node, [each for each in inputs if not is_dead(each)])
    for node in taken.keys() - dead_nodes:
        value, (predicate, _) = body.edges.data_inputs(node)
        _hand_on(draft, node, value, [*draft.awaited(node), *_holders(draft, predicate)])
        draft.forward((node, taken[node]), body.names[node])
    return len(taken)


def _side(draft: Draft, switch: int) -> int | None:
    body, inputs = draft.body, draft.body.edges.data_inputs(switch)
    value = draft.value(inputs[1]) if len(inputs) == 2 and body.names[switch] not in draft.kept else None
    return None if value is None or value.ndim else int(value)


def _holders(draft: Draft, predicate: int) -> list[str]:
    """What keeps a node in the predicate's own branch."""
    is_free = draft.unconditional[predicate] or draft.body.ops[predicate] in kinds.SWITCH
    return [] if is_free else [draft.body.names[predicate]]


def _hand_on(draft: Draft, node: int, value: Endpoint, after: list[str]) -> None:
    draft.define(node, "Identity", [draft.tensor(value)], after)
    if draft.body.ops[node].startswith("Ref"):
        draft.body.node_def(node).op = "RefIdentity"


def _keep_inputs(draft: Draft, node: int, live: list[Endpoint]) -> None:
    body, node_def = draft.body, draft.body.node_def(node)
    values = [each for each in live if each[1] != CONTROL]
    after = [body.names[source] for source, port in live if port == CONTROL]
    if len(values) == 1:
        position = body.edges.data_inputs(node).index(values[0])
        index = draft.builder.constant(position, "int32", name=f"{node_def.name}/index", after=[node_def.name])
        draft.forward((node, 1), index.name)
        _hand_on(draft, node, values[0], after)
    else:
        node_def.input[:] = [*(draft.tensor(each).name for each in values), *(f"^{name}" for name in after)]
        if values:
            node_def.attr["N"].i = len(values)


def choose_branches(draft: Draft) -> int:
    """An If or a Case on a constant becomes the nodes of the function that it takes."""
    body, count = draft.body, 0
    for node in body.nodes_with_op(kinds.BRANCH):
        choice, node_def = draft.value(body.edges.data_inputs(node)[0]), body.node_def(node)
        if choice is None or choice.ndim:
            continue
        if node_def.op in kinds.IF:
            function = node_def.attr["then_branch" if choice else "else_branch"].func
        else:
            listed = node_def.attr["branches"].list.func
            function = listed[int(choice) if 0 <= choice < len(listed) else -1]
        node_def.attr["f"].func.CopyFrom(deepcopy(function))
        for key in set(node_def.attr) - {"f", "Tin", "Tout"}:
            del node_def.attr[key]
        node_def.op = "StatefulPartitionedCall"
        holders = _holders(draft, body.edges.data_inputs(node)[0][0])
        node_def.input[:] = [*node_def.input[1:], *(f"^{name}" for name in holders)]
        count += 1
    if count:
        draft.commit()
        draft.inline()
    return count
