"""The feeds that a fetch needs. It gives the answer of the runtime's pruning, without building a plan."""

from collections.abc import Collection, Container

from graphwidget.model import kinds
from graphwidget.model.edges import CONTROL, EVERY_PORT, Endpoint
from graphwidget.model.model import Model
from graphwidget.runtime.pruning import PLACEHOLDER_OPS, must_be_fed


def needed_feeds(model: Model, node: int, port: int | None, offered: Collection[Endpoint]) -> list[Endpoint]:
    """In file order. The walk also stops at the `offered` tensors, which are a signature's inputs."""
    ports: dict[int, set[int]] = {}
    for source, each in offered:
        ports.setdefault(source, set()).add(each)
    given = {**ports, **model.derive(_valueless)}
    _, used = model.body.edges.prune([(node, CONTROL if port is None else port)], given, set())
    return sorted({(source, max(each, 0)) for source, each in used})


def _valueless(model: Model) -> dict[int, Container[int]]:
    candidates = model.body.nodes_with_op(PLACEHOLDER_OPS | kinds.ARGUMENT | kinds.PIPELINE_END)
    return {node: EVERY_PORT for node in candidates if must_be_fed(model.body, node)}
