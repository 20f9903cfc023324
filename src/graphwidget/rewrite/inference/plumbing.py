"""Removes what computes nothing: checks, needless waiting and pass-throughs."""

from graphwidget.model import kinds
from graphwidget.model.edges import CONTROL, Endpoint
from graphwidget.model.library import used_functions
from graphwidget.model.model import Model
from graphwidget.rewrite.inference.draft import Draft


def remove_checks(draft: Draft) -> int:
    """Each hands on its first input, which holds it in its branch for as long as another node waits for it."""
    checks = draft.body.nodes_with_op(kinds.CHECK | kinds.NUMBER_CHECK)
    for node in checks:
        draft.define(node, "Identity", [draft.tensor(draft.body.edges.data_inputs(node)[0])])
    return len(checks)


def nodes_with_effects(model: Model) -> list[int]:
    """Those that may change what another node gives."""
    body = model.body

    def has_effect(op: str) -> bool:
        op_def = model.op_defs.current(op)
        if op in kinds.FUNCTIONAL | kinds.CHECK or op in kinds.RANDOM or op in model.functions:
            return False
        return op_def is None or (op_def.is_stateful and not op.startswith("TensorArray"))

    stateful = body.nodes_with_op(set(filter(has_effect, body.op_types)))
    found = [node for node in stateful if body.names[node] not in model.weights.entries]  # those are frozen
    for node in body.nodes_with_op(kinds.FUNCTIONAL | set(model.functions)):
        functions = used_functions([body.node_def(node)], model.graph_def.library)
        if any(has_effect(node_def.op) for function in functions for node_def in function.node_def):
            found.append(node)
    return found


def remove_waiting(draft: Draft) -> int:
    """A control edge stays if it orders effects, or holds a node in a loop or a branch."""
    body, count = draft.body, 0
    matters = body.edges.consumers.reach(nodes_with_effects(draft.model)) | ~draft.unconditional
    for node in set(body.edges.targets[(body.edges.ports == CONTROL) & ~matters[body.edges.sources]].tolist()):
        inputs = zip(body.node_def(node).input[:], body.edges.into(node), strict=True)
        body.node_def(node).input[:] = [name for name, (source, port) in inputs if port != CONTROL or matters[source]]
        count += 1
    return count


def remove_pass_throughs(draft: Draft) -> int:
    body, count = draft.body, 0
    origins: dict[Endpoint, Endpoint] = {}
    for node in body.flow_order:
        if body.ops[node] not in kinds.NO_CHANGE or draft.is_kept(node) or draft.awaited(node):
            continue
        inputs = [origins.get(each, each) for each in body.edges.data_inputs(node)]
        if any(port == CONTROL for port, _ in body.edges.out_of(node)):
            # Waiting for a Switch is not waiting for one of its sides.
            if len(inputs) != 1 or body.ops[inputs[0][0]] in kinds.SWITCH:
                continue
            draft.forward((node, CONTROL), f"^{body.names[inputs[0][0]]}")
        for port, source in enumerate(inputs):
            origins[node, port] = source
            draft.forward((node, port), draft.tensor(source).name)
        count += 1
    return count
