"""A graph that passes edit in place."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from graphwidget.analysis.endpoints.fetching import fetchable
from graphwidget.build import NodeBuilder, Output, constant_attrs
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.dtypes import Array
from graphwidget.model.edges import CONTROL, Endpoint, Mask
from graphwidget.model.model import Model
from graphwidget.model.tensors import decode_tensor, encode_tensor
from graphwidget.rewrite.inlining import inline_calls
from graphwidget.schema import protos


class Draft:
    """`body` describes the nodes as they were at the last `commit`. The `kept` nodes keep their names and values."""

    def __init__(self, source: Model, graph_def: protos.GraphDef, kept: Iterable[str], done: Counter[str]) -> None:
        self.kept, self.done = set(kept), done
        meta_graph = protos.MetaGraphDef(graph_def=graph_def)
        meta_graph.meta_info_def.stripped_op_list.CopyFrom(source.meta.meta_info_def.stripped_op_list)
        self._start(Model(meta_graph.graph_def, source.origin, meta_graph))

    def _start(self, model: Model) -> None:
        self.model = Model(model.graph_def, model.origin, model.meta_graph, model.weights)
        self.body: Body = self.model.body
        self._forwards: dict[Endpoint, str] = {}
        for stale in ("builder", "unconditional"):
            vars(self).pop(stale, None)

    @cached_property
    def builder(self) -> NodeBuilder:
        return NodeBuilder(self.model.graph_def, self.model.op_defs)

    @cached_property
    def unconditional(self) -> Mask:
        """The nodes outside TensorFlow 1's loops and branches, where a constant needs no input to hold it."""
        return fetchable(self.model)

    def is_kept(self, node: int) -> bool:
        return self.body.names[node] in self.kept

    def tensor(self, endpoint: Endpoint) -> Output:
        node, port = endpoint
        name = self.body.tensor_name(endpoint) if port else self.body.names[node]
        return Output(name, str(self.body.output_dtypes(node)[port]))

    def awaited(self, node: int) -> list[str]:
        return [name[1:] for name in self.body.node_def(node).input if name.startswith("^")]

    def value(self, tensor: Endpoint) -> Array | None:
        """What a tensor is whenever it is anything, if that is a constant."""
        node_def = self.body.node_def(self.body.source_of(tensor)[0])
        return decode_tensor(node_def.attr["value"].tensor) if node_def.op in kinds.CONSTANT else None

    def define(
        self, node: int, op: str, inputs: Sequence[Any], after: Iterable[str] | None = None, **attrs: Any
    ) -> None:
        """By default the node goes on waiting for the same others."""
        after = dict.fromkeys(self.awaited(node) if after is None else after)
        self.builder.define(self.body.node_def(node), op, inputs, attrs, after=after)

    def define_constant(self, node: int, value: Array, after: Iterable[str] = ()) -> None:
        self.define(node, "Const", [], after, **constant_attrs(encode_tensor(value, self.tensor((node, 0)).dtype)))

    def forward(self, tensor: Endpoint, name: str) -> None:
        """At the next commit, the tensor's users take `name` instead. The port CONTROL stands for the operation."""
        self._forwards[tensor] = name

    def inline(self) -> None:
        self._start(inline_calls(self.model))
        self.commit()

    def commit(self) -> None:
        """Also drops the nodes that no kept one needs."""
        self._apply_forwards()
        self._start(self.model)
        needed: set[int] = set()
        self.body.edges.prune([(self.body.index[name], CONTROL) for name in self.kept], {}, needed)
        if unneeded := [node for node in range(self.body.size) if node not in needed]:
            for node in reversed(unneeded):
                del self.model.graph_def.node[node]
            self._start(self.model)

    def _apply_forwards(self) -> None:
        renamed = {}
        for (node, port), target in self._forwards.items():
            name = self.body.names[node]
            renamed[f"^{name}" if port == CONTROL else f"{name}:{port}"] = target
            if port == 0:
                renamed[name] = target
        for node_def in self.model.graph_def.node if renamed else ():
            if not renamed.keys().isdisjoint(inputs := node_def.input[:]):
                inputs = [renamed.get(name, name) for name in inputs]
                controls = dict.fromkeys(name for name in inputs if name.startswith("^"))
                node_def.input[:] = [*(name for name in inputs if name not in controls), *controls]
