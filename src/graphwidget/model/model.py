"""Everything that was loaded from one source."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from graphwidget.errors import GraphError, unknown_name
from graphwidget.model.body import Body
from graphwidget.model.collections import decode_collection
from graphwidget.model.declared_layers import DeclaredLayer, LayerConfig
from graphwidget.model.op_defs import OpDefs
from graphwidget.model.provenance import Provenance
from graphwidget.model.tensors import Shape
from graphwidget.model.tflite import TFLiteFile
from graphwidget.model.variables import Variable, find_variables
from graphwidget.model.weights import NoWeights, Weights
from graphwidget.schema import protos

T = TypeVar("T")
BUILT = "Builder"
"""The `Origin.kind` of what the user has just written."""


@dataclass(frozen=True)
class Origin:
    """Where a model came from."""

    label: str
    """What to call it in messages: "model.meta"."""
    kind: str
    """For people: "MetaGraph (text)", "SavedModel"."""
    path: Path | None = None
    assets: Path | None = None
    """The only folder whose files a run may read."""
    weights_note: str = ""
    """A sentence on which weights were taken, or why none were."""
    choices: Sequence[str] = ()
    """A label for each graph of a source that holds several. This model is `choices[index]`."""
    index: int = 0
    reopen: "Callable[[int], Model] | None" = None
    """Loads another of the choices."""
    changes: Sequence[str] = ()
    """What was done to make it from another model, each as a phrase: "removed 2 dropouts"."""
    signed_keys: tuple[frozenset[str], frozenset[str]] = (frozenset(), frozenset())
    """In a graph for inference, the keys of the inputs and of the outputs that were taken from a signature."""


@dataclass(frozen=True, eq=False)
class Extension:
    """A file's MetaGraph, and the same with the calls that loading added."""

    stored: protos.MetaGraphDef
    extended: protos.MetaGraphDef


@dataclass(frozen=True, eq=False)
class Model:
    graph_def: protos.GraphDef
    origin: Origin
    meta_graph: protos.MetaGraphDef | None = None
    """Holds `graph_def`; None for a bare GraphDef."""
    weights: Weights = field(default_factory=NoWeights)
    file_warnings: Sequence[str] = ()
    """What was odd about the file itself, as opposed to the graph in it."""
    pinned_shapes: Mapping[str, Shape] = field(default_factory=dict)
    """Shapes that the user fixed, by tensor name with its port."""
    declared_layers: Sequence[DeclaredLayer] = ()
    """In the file's order. If there are none, layers are found by structure."""
    layer_configs: Mapping[str, LayerConfig] = field(default_factory=dict)
    """Of a Keras model's layers, by scope."""
    extension: Extension | None = None
    tflite: TFLiteFile | None = None
    """Set if the nodes are a TFLite file's, which only LiteRT runs."""
    _derived: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def meta(self) -> protos.MetaGraphDef:
        """The MetaGraph, or an empty one for a bare GraphDef."""
        return protos.MetaGraphDef() if self.meta_graph is None else self.meta_graph

    @cached_property
    def op_defs(self) -> OpDefs:
        return OpDefs(self.graph_def, self.meta.meta_info_def.stripped_op_list)

    @cached_property
    def body(self) -> Body:
        return Body(self.origin.label, self.graph_def, self.op_defs, self.graph_def.versions.producer)

    @cached_property
    def functions(self) -> Mapping[str, Body]:
        return _Functions(self)

    @cached_property
    def variables(self) -> Mapping[str, Variable]:
        return find_variables(self.body, self.graph_def, self.meta, self.weights)

    @cached_property
    def provenance(self) -> Provenance:
        """Not a field, so that a changed copy of the model does not claim to be the file's."""
        return Provenance()

    def collection(self, key: str) -> list[Any]:
        """Empty if there is no such key."""
        stored = self.meta.collection_def.get(key)
        return [] if stored is None else decode_collection(key, stored)

    def refuse_tflite(self, what: str) -> None:
        """For whatever needs TensorFlow's ops. `what` ends the sentence "It cannot be"."""
        if self.tflite:
            raise GraphError(f"{self.origin.label} is a TFLite model, with ops of its own. It cannot be {what}.")

    def derive(self, compute: "Callable[[Model], T]") -> T:
        """`compute(self)`, worked out once and kept for as long as the model lives."""
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        result: T = self._derived[compute]
        return result


def as_stored(model: Model) -> Model:
    """Without what loading added, unless it has been edited since."""
    if model.extension is None or model.meta_graph is not model.extension.extended:
        return model
    return replace(model, graph_def=model.extension.stored.graph_def, meta_graph=model.extension.stored)


def editable_copy(model: Model) -> Model:
    """Its messages are its own, and may be changed until something is derived from them."""
    meta_graph = deepcopy(model.meta_graph)
    graph_def = deepcopy(model.graph_def) if meta_graph is None else meta_graph.graph_def
    return replace(model, graph_def=graph_def, meta_graph=meta_graph)


class _Functions(Mapping[str, Body]):
    """Indexes each function when it is first asked for."""

    def __init__(self, model: Model) -> None:
        self._label = model.origin.label
        self._op_defs = model.op_defs
        self._producer = model.graph_def.versions.producer
        self._protos = {function.signature.name: function for function in model.graph_def.library.function}
        self._bodies: dict[str, Body] = {}

    def __getitem__(self, name: str) -> Body:
        if name not in self._protos:
            raise unknown_name("function", name, self._label, self._protos)
        if name not in self._bodies:
            body = Body(f'function "{name}"', self._protos[name], self._op_defs, self._producer)
            self._bodies.setdefault(name, body)
        return self._bodies[name]

    def __contains__(self, name: object) -> bool:
        return name in self._protos

    def __iter__(self) -> Iterator[str]:
        return iter(self._protos)

    def __len__(self) -> int:
        return len(self._protos)
