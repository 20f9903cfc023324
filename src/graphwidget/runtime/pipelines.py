"""Finds the nodes at which an input pipeline hands its data to the model. They are fed, not run."""

from collections.abc import Collection

from graphwidget.model import kinds
from graphwidget.model.body import Body


def resource_of(body: Body, node: int) -> int:
    """The node that makes the handle which `node` takes first."""
    inputs = body.edges.data_inputs(node)
    return body.source_of(inputs[0])[0] if inputs else node


def users_of(body: Body, resource: int) -> list[int]:
    """The nodes that take a handle, however it is handed on to them."""
    carriers, users = [resource], dict[int, None]()
    for carrier in carriers:
        for port, user in body.edges.out_of(carrier):
            if port >= 0 and user not in users:
                users[user] = None
                if body.ops[user] in kinds.PASS_THROUGH:
                    carriers.append(user)
    return [user for user in users if body.ops[user] not in kinds.PASS_THROUGH]


def ends_pipeline(body: Body, node: int, filled_queues: Collection[int] = ()) -> bool:
    """`filled_queues` are those that the user fills by running their enqueue ops."""
    if body.ops[node] not in kinds.DEQUEUE:
        return body.ops[node] in kinds.PIPELINE_READ
    queue = resource_of(body, node)
    return queue not in filled_queues and _is_filled_from_outside(body, queue)


def _is_filled_from_outside(body: Body, queue: int) -> bool:
    if body.function is not None or queue >= body.size:
        return False
    users = users_of(body, queue)
    # A queue runner leaves a pair of close ops, one of which cancels. They outlive the collection that names it.
    closers = [user for user in users if body.ops[user] in kinds.QUEUE_CLOSE]
    has_runner = len({bool(body.attrs(user).get("cancel_pending_enqueues")) for user in closers}) == 2
    is_ever_filled = any(body.ops[user] in kinds.ENQUEUE or body.callees(user) for user in users)
    return has_runner or not is_ever_filled
