"""The handle on a loaded graph."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphwidget.analysis import queries, reach
from graphwidget.analysis.endpoints import find_endpoints
from graphwidget.analysis.layers import find_layers
from graphwidget.analysis.problems import structural_problems, summarize_problems, variable_problems, weight_problems
from graphwidget.analysis.shapes import pin_shapes
from graphwidget.api.costs import Costs
from graphwidget.api.layers import Layers
from graphwidget.api.listings import FoundNodes, Inputs, Nodes, Outputs, Problems
from graphwidget.api.names import Lookup, name_of, names_of
from graphwidget.api.nodes import Function, Node, Tensor, node_lookup
from graphwidget.api.session import MOST_TRACED_BYTES, Session
from graphwidget.engines.runner import Runner, evaluator
from graphwidget.errors import GraphError, UnknownNameError, warn
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, find_node, first_call_sites, split_path
from graphwidget.model.variables import Variable
from graphwidget.schema import protos

if TYPE_CHECKING:
    import networkx as nx

    from graphwidget.api.trace import Trace


class Graph:
    """A read-only TensorFlow graph, with its weights if it has any. Made by `load`."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._label = model.origin.label
        model.provenance.handles[self] = model.pinned_shapes

    @cached_property
    def nodes(self) -> Mapping[str, Node]:
        """The GraphDef's own nodes, in file order."""
        return node_lookup(self._model, BodyInstance(self._model.body))

    def tensor(self, name: Any) -> Tensor:
        instance, rest = split_path(self._model, name_of(name))
        node, port = instance.body.find_tensor(rest)
        return Tensor(Node(self._model, instance, node), port)

    @property
    def functions(self) -> Mapping[str, Function]:
        return Lookup("function", self._label, self._model.functions, lambda name: Function(self._model, name))

    @property
    def collections(self) -> Mapping[str, list[Any]]:
        """Lists of names, numbers, bytes or decoded messages."""
        return Lookup("collection", self._label, sorted(self._model.meta.collection_def), self._model.collection)

    @property
    def meta_info(self) -> protos.MetaGraphDef.MetaInfoDef | None:
        """None for a bare GraphDef."""
        return None if self._model.meta_graph is None else deepcopy(self._model.meta.meta_info_def)

    @property
    def versions(self) -> protos.VersionDef:
        return deepcopy(self._model.graph_def.versions)

    @property
    def saver_def(self) -> protos.SaverDef | None:
        return deepcopy(self._model.meta.saver_def) if self._model.meta.HasField("saver_def") else None

    @property
    def signatures(self) -> Mapping[str, protos.SignatureDef]:
        signatures = self._model.meta.signature_def
        return Lookup("signature", self._label, sorted(signatures), lambda key: deepcopy(signatures[key]))

    @property
    def variables(self) -> Mapping[str, Variable]:
        return Lookup("variable", self._label, self._model.variables, self._variable)

    def _variable(self, name: str) -> Variable:
        variable = self._model.variables[name]
        return replace(variable, slice_info=deepcopy(variable.slice_info))

    @property
    def checkpoint(self) -> Mapping[str, Array]:
        """The stored values by checkpoint key, read on access. Empty if there is no checkpoint."""
        weights = self._model.weights
        return Lookup("checkpoint key", weights.label or self._label, weights.entries, weights.read)

    @property
    def warnings(self) -> list[str]:
        """What was odd about the file, and a line for each kind of problem that shows without reading weights."""
        return [*self._model.file_warnings, *summarize_problems(self.problems(weights=False))]

    def inputs(self) -> Inputs:
        """The tensors that the graph is fed, best first."""
        return Inputs(find_endpoints(self._model).inputs)

    def outputs(self) -> Outputs:
        """The tensors that the graph was built to compute, best first. Losses, metrics and train ops are apart."""
        return Outputs(find_endpoints(self._model))

    def layers(self) -> Layers:
        """The layers between the inputs and the best outputs, in flow order, with their shapes and costs."""
        return Layers(find_layers(self._model))

    def problems(self, *, weights: bool = True) -> Problems:
        """What is wrong, node by node. `weights=False` leaves out the checks that read every weight."""
        model = self._model
        read = weight_problems(model) if weights else ()
        return Problems([*structural_problems(model), *variable_problems(model), *read])

    def find(
        self,
        name: Any = None,
        *,
        op: str | Iterable[str] | None = None,
        scope: str | None = None,
        attr: str | Mapping[str, Any] | None = None,
        functions: bool = False,
    ) -> Nodes:
        """The nodes that meet every condition, in file order.

        `name` is a part of a name, a pattern with * and ?, or a compiled regex. `op` is one type or several.
        `attr` is an attr's name, or a dict of values. `functions` also looks in each function that is called, once.
        """
        if not isinstance(attr, str | Mapping | None):
            raise GraphError(f'`attr` must be a name or a dict such as {{"T": "float32"}}, but got {attr!r}.')
        search = partial(
            queries.find_nodes,
            name=name if isinstance(name, re.Pattern | None) else name_of(getattr(name, "name", name)),
            ops=None if op is None else names_of(op),
            scope=None if scope is None else name_of(scope),
            attr=attr,
        )
        main = BodyInstance(self._model.body)

        def everywhere() -> list[reach.Located]:
            return search([main, *first_call_sites(self._model).values()])

        if functions:
            return self._nodes(everywhere())
        try:
            found = search([main])
        except UnknownNameError:
            everywhere()  # raises the same, unless a function has that op or scope
            found = []
        return FoundNodes(self._nodes(found), lambda: len(everywhere()) - len(found))

    def ancestors(self, node: Any, *, control: bool = True) -> Nodes:
        """All that the node depends on, in file order. `control=False` follows only data edges."""
        return self._nodes(reach.relatives(self._locate(node), upstream=True, control=control))

    def descendants(self, node: Any, *, control: bool = True) -> Nodes:
        """All that depends on the node, in file order. `control=False` follows only data edges."""
        return self._nodes(reach.relatives(self._locate(node), upstream=False, control=control))

    def path(self, start: Any, end: Any, *, control: bool = True) -> Nodes:
        """A shortest chain of nodes along the flow, with both ends. Empty if `end` does not depend on `start`."""
        return self._nodes(reach.shortest_path(self._locate(start), self._locate(end), control=control))

    def to_networkx(self) -> "nx.MultiDiGraph[str]":
        """Nodes by name, with `op` and `device`. Edges have `port`, `slot` and `control`."""
        return queries.to_networkx(self._model.body)

    def _locate(self, named: Any) -> reach.Located:
        return find_node(self._model, name_of(named))[:2]

    def _nodes(self, nodes: Iterable[reach.Located]) -> Nodes:
        return Nodes(Node(self._model, *each) for each in nodes)

    def session(
        self,
        *,
        engine: str | None = None,
        seed: int | None = None,
        target: str | None = None,
        save_dir: str | os.PathLike[str] | None = None,
        ops: Mapping[str, Callable[..., Any]] | None = None,
        providers: Sequence[Any] | None = None,
    ) -> Session:
        """A new session, whose variables start from the checkpoint. The engine is "numpy", or for TFLite "litert"."""
        folder = None if save_dir is None else _path(save_dir, "save_dir")
        return Session(
            Runner(self._model, engine=engine, seed=seed, target=target, save_dir=folder, ops=ops, providers=providers)
        )

    @cached_property
    def _default_session(self) -> Session:
        return self.session()

    def run(self, fetches: Any, feeds: Mapping[Any, Any] | None = None) -> Any:
        """Computes one fetch or a list in the graph's default session."""
        return self._default_session.run(fetches, feeds)

    def trace(
        self,
        fetches: Any,
        feeds: Mapping[Any, Any] | None = None,
        *,
        keep: Any = None,
        max_bytes: float = MOST_TRACED_BYTES,
    ) -> "Trace":
        """Runs in the graph's default session, and keeps every tensor's value. See `Session.trace`."""
        return self._default_session.trace(fetches, feeds, keep=keep, max_bytes=max_bytes)

    def gradients(self, of: Any, to: Any, feeds: Mapping[Any, Any] | None = None, *, weights: Any = None) -> Any:
        """The gradients of one tensor in the graph's default session. See `Session.gradients`."""
        return self._default_session.gradients(of, to, feeds, weights=weights)

    def call(
        self, inputs: Any = None, signature: str | None = None, *, batch_size: int | None = None
    ) -> dict[str, Any]:
        """Runs a signature by its keys in the graph's default session. See `Session.call`."""
        return self._default_session.call(inputs, signature, batch_size=batch_size)

    def with_shapes(self, shapes: Mapping[Any, Any], *, free_batch: bool = False) -> "Graph":
        """A new graph in which those tensors' dimensions are pinned.

        With `free_batch`, None in place of a batch size that the file fixed opens it.
        """
        from graphwidget.rewrite.batch_size import batches_to_free, with_free_batch

        named = _by_name(shapes, "Shapes", '{"x:0": (1, 784)}')
        if not free_batch or not (freed := batches_to_free(self._model, named)):
            return Graph(pin_shapes(self._model, named))
        return Graph(pin_shapes(with_free_batch(self._model, freed), named | dict.fromkeys(freed)))

    def costs(self) -> Costs:
        """Parameters, bytes and multiply-adds, per node and per scope."""
        return Costs(self._model)

    def subgraph(
        self,
        outputs: Any,
        inputs: Any = None,
        *,
        freeze: bool = False,
        session: Session | None = None,
        export_scope: str | None = None,
        import_scope: str | None = None,
    ) -> "Graph":
        """The part that computes `outputs` from `inputs`, which become placeholders.

        `freeze` turns variables into constants, with the values of `session` or else of the checkpoint.
        `export_scope` is stripped from every name, and `import_scope` is put before it.
        """
        self._model.refuse_tflite("cut or frozen. To run a part of it, feed the part's inputs and fetch its outputs")
        from graphwidget.rewrite import cut  # the command line must start quickly

        part = cut(
            self._model,
            names_of(outputs),
            _input_names(inputs),
            evaluator,
            freeze=freeze,
            values=_values_of(session),
            export_scope=export_scope,
            import_scope=import_scope,
        )
        return _with_warnings(part)

    def for_inference(
        self,
        outputs: Any = None,
        inputs: Any = None,
        *,
        fix: Mapping[Any, Any] | None = None,
        session: Session | None = None,
    ) -> "Graph":
        """A frozen graph without what only training needs. Printing it tells what was done.

        Flags take their inference values, or those in `fix`. The weights are those of `session`, or the checkpoint's.
        """
        from graphwidget.rewrite.inference import for_inference

        fixed = _by_name({} if fix is None else fix, "`fix`", '{"is_training": False}')
        names = None if outputs is None else names_of(outputs)
        made = for_inference(self._model, names, _input_names(inputs), fixed, evaluator, _values_of(session))
        return _with_warnings(made)

    def with_values(self, values: Mapping[Any, Any]) -> "Graph":
        """A new graph in which those variables and constants have other values of the same shapes."""
        from graphwidget.rewrite.values import with_values

        return Graph(with_values(self._model, _by_name(values, "Values", '{"dense/kernel": array}')))

    def with_names(self, names: Mapping[Any, str]) -> "Graph":
        """A new graph in which those nodes have other names."""
        from graphwidget.rewrite.names import with_names

        return Graph(with_names(self._model, _by_name(names, "Names", '{"Placeholder": "image"}')))

    def save(self, path: str | os.PathLike[str], *, format: str | None = None, overwrite: bool = False) -> Path:
        """Writes the graph or its weights, atomically. The ending chooses the format, unless that is "saved_model"."""
        from graphwidget.export import choose_format, save_model

        target = _path(path, "path")
        return save_model(self._model, target, choose_format(target, format), overwrite=overwrite)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        from graphwidget.widget import GraphWidget

        return GraphWidget(self)._repr_mimebundle_(**options)

    def __repr__(self) -> str:
        changes = "".join(f"\n  {change}" for change in self._model.origin.changes)
        return f"<Graph {self._label!r} with {self._model.body.size:,} nodes{changes and ':'}{changes}>"


def _by_name(given: Any, what: str, example: str) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise GraphError(f"{what} must be a dict such as {example}, but got {type(given).__name__}.")
    return {name_of(name): value for name, value in given.items()}


def _input_names(inputs: Any) -> list[str]:
    if isinstance(inputs, Mapping) and any(value is not None for value in inputs.values()):
        warn(
            "`inputs` takes only names, so the values in the dict are ignored. Each name becomes a placeholder: "
            "feed its value when you run, pin its shape with `with_shapes`, or use `for_inference` with `fix`."
        )
    return [] if inputs is None else names_of(inputs)


def _values_of(session: Session | None) -> Mapping[str, Array] | None:
    if session is not None and not isinstance(session, Session):
        raise GraphError(
            f"`session` takes the result of graph.session(), not {type(session).__name__}. "
            "For the values in one of TensorFlow's sessions, open it with gw.load(session)."
        )
    return None if session is None else session.variables


def _with_warnings(model: Model) -> Graph:
    for caution in model.file_warnings:
        warn(caution)
    return Graph(model)


def _path(given: Any, option: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise GraphError(f"`{option}` takes a string or a Path, not {type(given).__name__}.")
    return Path(given).expanduser()
