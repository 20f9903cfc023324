"""One input or output."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from graphwidget.analysis.endpoints.needs import needed_feeds
from graphwidget.analysis.endpoints.snippets import write_snippet
from graphwidget.analysis.shapes import dtype_of, shape_of
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.model.tensors import Shape

InputKind = Literal["data", "flag", "label"]
OutputKind = Literal["output", "loss", "metric", "train op"]


@dataclass(frozen=True, eq=False, repr=False)
class Terminal:
    _model: Model
    node: int
    """Its position in the main graph."""
    port: int | None
    """None for an operation that is run for its effect."""
    reason: str

    @property
    def name(self) -> str:
        name = self._model.body.names[self.node]
        return name if self.port is None else f"{name}:{self.port}"

    @property
    def dtype(self) -> str | None:
        return (
            None if self.port is None else dtype_of(self._model, BodyInstance(self._model.body), self.node, self.port)
        )

    @property
    def shape(self) -> Shape:
        return (
            None if self.port is None else shape_of(self._model, BodyInstance(self._model.body), self.node, self.port)
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"


@dataclass(frozen=True, eq=False, repr=False)
class Input(Terminal):
    kind: InputKind


@dataclass(frozen=True, eq=False, repr=False)
class Output(Terminal):
    kind: OutputKind
    _signature_inputs: tuple[Endpoint, ...] = field(default=())

    @cached_property
    def _feeds(self) -> list[Endpoint]:
        return needed_feeds(self._model, self.node, self.port, self._signature_inputs)[0]

    @property
    def needs(self) -> list[str]:
        """The tensors that must be fed to compute it."""
        return [self._model.body.tensor_name(feed) for feed in self._feeds]

    @property
    def snippet(self) -> str:
        """Python that opens the graph again and runs this, with made-up feeds."""
        return write_snippet(self._model, self.node, self.port, self.needs)
