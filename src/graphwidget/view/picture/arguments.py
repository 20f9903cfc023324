"""Which of a call's inputs becomes which argument of its function."""

from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.paths import BodyInstance


def own_inputs(body: Body, node: int, attr: str) -> int | None:
    """None if the function's arguments are not the node's inputs, as for a dataset."""
    passed = kinds.PASSED_INPUTS.get(body.ops[node])
    return 0 if attr == "op" else passed.start if passed else None


def passed_value(instance: BodyInstance, node: int) -> tuple[BodyInstance, int]:
    """Follows an argument back through the calls that pass it, to the node that makes it."""
    while instance.caller and node in instance.body.arguments:
        outer, call, attr = instance.caller
        skipped = own_inputs(outer.body, call, attr)
        inputs = outer.body.edges.data_inputs(call)[skipped:]
        position = instance.body.arguments.index(node)
        if skipped is None or position >= len(inputs):
            break
        instance, node = outer, inputs[position][0]
    return instance, node
