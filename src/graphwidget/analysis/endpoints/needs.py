"""The feeds that a fetch needs. It gives the answer of the runtime's pruning, without building a plan."""

from collections.abc import Collection, Container, Iterable

from graphwidget.analysis.endpoints.signatures import find_signatures
from graphwidget.model import kinds
from graphwidget.model.edges import CONTROL, EVERY_PORT, Endpoint
from graphwidget.model.model import Model
from graphwidget.runtime.pipelines import resource_of, users_of
from graphwidget.runtime.pruning import PLACEHOLDER_OPS, must_be_fed


def needed_feeds(
    model: Model, node: int, port: int | None, offered: Collection[Endpoint]
) -> tuple[list[Endpoint], set[int]]:
    """In file order, and the nodes that then run. The walk also stops at `offered`, which are a signature's inputs."""
    ports: dict[int, set[int]] = {}
    for source, each in (*offered, *stand_ins(model)):
        if not is_handle(model, (source, each)):
            ports.setdefault(source, set()).add(each)
    given, running = {**ports, **model.derive(_valueless)}, set[int]()
    _, used = model.body.edges.prune([(node, CONTROL if port is None else port)], given, running)
    return sorted({(source, max(each, 0)) for source, each in used}), running


def is_handle(model: Model, tensor: Endpoint) -> bool:
    return model.body.output_dtypes(tensor[0])[tensor[1] :][:1] in (["resource"], ["variant"])


def stand_ins(model: Model, filled_queues: Collection[int] = ()) -> list[Endpoint]:
    """What is fed although it is an op's result: a dequeue, and what is read through a handle that the file lacks."""
    return [each for each in model.derive(_stand_ins) if resource_of(model.body, each[0]) not in filled_queues]


def fed_tensors(model: Model) -> list[Endpoint]:
    """All that any fetch could need."""
    signed = [tensor for signature in find_signatures(model) for tensor in signature.inputs]
    tensors = {*_outputs(model, model.derive(_valueless)), *stand_ins(model), *signed}
    return sorted(tensor for tensor in tensors if not is_handle(model, tensor))


def _stand_ins(model: Model) -> list[Endpoint]:
    body = model.body
    handles = [node for node in model.derive(_valueless) if is_handle(model, (node, 0))]
    readers = [user for handle in handles for user in users_of(body, handle) if body.ops[user] in kinds.RESOURCE_READ]
    dequeues = [node for node in body.nodes_with_op(kinds.DEQUEUE) if not _waits_for_enqueue(model, node)]
    return _outputs(model, [*readers, *dequeues])


def _waits_for_enqueue(model: Model, dequeue: int) -> bool:
    body = model.body
    awaited = (node for node in body.edges.control_inputs(dequeue) if body.ops[node] in kinds.ENQUEUE)
    return any(resource_of(body, node) == resource_of(body, dequeue) for node in awaited)


def _outputs(model: Model, nodes: Iterable[int]) -> list[Endpoint]:
    return [(node, port) for node in nodes for port in range(len(model.body.output_dtypes(node)))]


def _valueless(model: Model) -> dict[int, Container[int]]:
    candidates = model.body.nodes_with_op(PLACEHOLDER_OPS | kinds.ARGUMENT | kinds.PIPELINE_END)
    return {node: EVERY_PORT for node in candidates if must_be_fed(model.body, node)}
