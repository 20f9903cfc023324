"""The feeds that a fetch needs. It gives the answer of the runtime's pruning, without building a plan."""

from collections.abc import Collection

from graphwidget.analysis.flow import Flow
from graphwidget.model import kinds
from graphwidget.model.body import ARGUMENT
from graphwidget.model.edges import Endpoint, Mask
from graphwidget.model.model import Model
from graphwidget.runtime.pipelines import ends_pipeline
from graphwidget.runtime.pruning import PLACEHOLDER_OPS


def needed_feeds(model: Model, node: int, port: int | None, offered: Collection[Endpoint]) -> list[Endpoint]:
    """In file order. The walk also stops at the `offered` tensors, which are a signature's inputs."""
    body, edges = model.body, model.body.edges
    valueless = model.derive(_must_be_fed)
    if valueless[node] or (node, port) in offered:
        return [(node, port or 0)]
    cut = valueless[edges.sources]
    for source, source_port in offered:
        cut |= (edges.sources == source) & (edges.ports == source_port)
    flow = Flow(body, ~cut)
    used = cut & flow.upstream(flow.mask([node]))[edges.targets]
    return sorted(set(zip(edges.sources[used].tolist(), edges.ports[used].clip(0).tolist(), strict=True)))


def _must_be_fed(model: Model) -> Mask:
    body = model.body
    mask = body.has_op(PLACEHOLDER_OPS | {ARGUMENT})
    for node in body.nodes_with_op(kinds.DEQUEUE | kinds.PIPELINE_READ):
        mask[node] = ends_pipeline(body, node, ())
    return mask
