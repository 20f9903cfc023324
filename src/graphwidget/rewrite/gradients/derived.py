"""A copy of a model that also computes gradients, for a run with given feeds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphwidget.build import NodeBuilder
from graphwidget.build.tracing import Tracer
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.library import all_nodes
from graphwidget.model.model import Model, editable_copy
from graphwidget.model.paths import BodyInstance, is_plain_call, split_path, tensor_path
from graphwidget.model.tensors import Shape
from graphwidget.rewrite.gradients.adding import add_gradients
from graphwidget.rewrite.inlining import inline_calls
from graphwidget.runtime.feeds import fed_dtype
from graphwidget.runtime.pruning import element_named
from graphwidget.schema import protos


@dataclass(frozen=True)
class Differentiated:
    model: Model
    gradients: Sequence[str]
    feeds: Mapping[str, Sequence[str]]
    """For each fed path, the tensors that take its value."""
    weights: str | None
    """The tensor that multiplies `of` before it is summed."""


def differentiate(
    model: Model, of: str, to: Sequence[str], fed: Mapping[str, Shape], is_weighted: bool, replaced: Collection[str]
) -> Differentiated:
    """The main graph's nodes keep their names and numbers, so the copy can run on the state of the model's session."""
    opened = with_calls_opened(model, [of, *to, *fed])
    for path in to:
        _check_call_site(model, of, path)
    names = {path: tensor_path(opened, path) for path in (of, *to, *fed)}
    copy = editable_copy(opened) if opened is model else opened
    drop_stored_shapes(copy.graph_def)
    stand_ins = _cut_at_feeds(replace(copy), {names[path]: shape for path, shape in fed.items()})
    tensors = {path: stand_ins.get(name, name) for path, name in names.items()}
    paths = {tensor: path for path, tensor in tensors.items()}
    tracer, dtype = Tracer(copy.graph_def), fed_dtype(element_named(model, of))
    weights = tracer.op("Placeholder", dtype=dtype, name="gradients_weights") if is_weighted else None
    targets = [tensors[path] for path in to]
    gradients = add_gradients(tracer, tensors[of], targets, weights=weights, shown=paths.__getitem__, replaced=replaced)
    feeds = {path: list(dict.fromkeys([names[path], tensors[path]])) for path in fed}
    return Differentiated(
        replace(copy), [each.tensor_name for each in gradients], feeds, weights.name if weights else None
    )


def drop_stored_shapes(graph_def: protos.GraphDef) -> None:
    """Rules rely on the sizes that are inferred. Those that a file stores can be stale, or not fit what is fed."""
    for node_def in all_nodes(graph_def):
        node_def.attr.pop("_output_shapes", None)
        if node_def.op in kinds.FUNCTIONAL:
            node_def.attr.pop("output_shapes", None)
    for function in graph_def.library.function:
        function.attr.pop("_input_shapes", None)


def _check_call_site(model: Model, of: str, path: str) -> None:
    """A SavedModel's signatures often call one function, and a path names it through only one of them."""
    instance, rest = split_path(model, path)
    if instance.caller is None:
        return
    main = BodyInstance(model.body)
    needed = model.body.edges.producers.reach([_outermost_node(model, of)])
    if needed[_outermost_node(model, path)]:
        return
    called, seen = list(main.called(model, np.flatnonzero(needed).tolist())), set()
    for other in called:
        if other.body is instance.body:
            raise GraphError(
                f'"{of}" does not depend on "{path}", which is in another call. Did you mean "{other.prefix}{rest}"?'
            )
        if other.body not in seen:
            seen.add(other.body)
            called += other.called(model)


def _outermost_node(model: Model, path: str) -> int:
    """The node of the main graph that the path names or leads into."""
    element = element_named(model, path)
    return [element.node, *(each.caller[1] for each in element.instance.with_callers() if each.caller)][-1]


def with_calls_opened(model: Model, paths: Sequence[str]) -> Model:
    """With the calls written out that the paths lead into, and those of the kind whose op is a function's name."""
    prefixes = set()
    for path in paths:
        for instance in split_path(model, path)[0].with_callers():
            if instance.prefix and not is_plain_call(instance):
                raise GraphError(
                    f'"{path}" is inside a function that may run any number of times, or not at all. '
                    "Name an input or an output of the loop or branch that calls it."
                )
            prefixes.add(instance.prefix)
    return inline_calls(model, lambda inner: inner.prefix in prefixes or inner.prefix.endswith(":op/"))


def _cut_at_feeds(model: Model, shapes: Mapping[str, Shape]) -> dict[str, str]:
    """Gives the users of each fed tensor a placeholder instead, so that nothing is inferred or carried past it."""
    body, builder, stand_ins = model.body, NodeBuilder(model.graph_def), {}
    for name, shape in shapes.items():
        element = element_named(model, name)
        if element.op in kinds.VARIABLE:
            continue
        attrs = {"dtype": fed_dtype(element) or "float32", "shape": shape}
        stand_in = builder.add("Placeholder", attrs=attrs, name="gradients_feed").name
        stand_ins[name] = f"{stand_in}:0"
        for port, user in body.edges.out_of(element.node):
            for position, source in enumerate(body.edges.into(user) if port == element.port else ()):
                if source == (element.node, port):
                    body.node_def(user).input[position] = stand_in
    return stand_ins
