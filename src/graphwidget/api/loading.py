"""The way in."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from graphwidget.api.graph import Graph
from graphwidget.api.internals import model_of
from graphwidget.api.progress import ProgressLine
from graphwidget.engines.packed_weights import with_packed_weights
from graphwidget.errors import GraphError
from graphwidget.formats.loading import load_model


class GraphInProgress(ABC):
    """Lets `load` know a Builder without importing it, which is slow."""

    @abstractmethod
    def graph(self) -> Graph: ...

    def _repr_mimebundle_(self, **options: Any) -> Any:
        from graphwidget.widget import GraphWidget

        return GraphWidget(self)._repr_mimebundle_(**options)


def load(
    source: Any, *, checkpoint: Any = None, tags: str | Iterable[str] | None = None, index: int | None = None
) -> Graph:
    """Opens a file, a folder, bytes, a Builder or a live TensorFlow object.

    `checkpoint` names the weights: None looks for those that belong to the source, and False takes none.
    `tags` and `index` choose among the graphs of a source that holds several.
    """
    if isinstance(source, Graph | GraphInProgress):
        if checkpoint is not None or tags is not None or index is not None:
            raise GraphError("This graph is already loaded. Pass `checkpoint`, `tags` or `index` with its file.")
        if isinstance(source, Graph):
            return source
        graph = source.graph()
        model_of(graph).provenance.record(source, checkpoint=None, tags=None, index=None)
        return graph
    tags = list(tags) if isinstance(tags, Iterable) and not isinstance(tags, str) else tags
    with closing(ProgressLine()) as line:
        model = load_model(source, checkpoint=checkpoint, tags=tags, index=index, progress=line.report)
    model = with_packed_weights(model)
    model.provenance.record(source, checkpoint=checkpoint, tags=tags, index=index)
    return Graph(model)
