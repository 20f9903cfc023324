"""Which functions a graph uses."""

from collections.abc import Iterable, Iterator

from graphwidget.schema import protos


def used_functions(nodes: Iterable[protos.NodeDef], library: protos.FunctionDefLibrary) -> list[protos.FunctionDef]:
    """Those that the nodes use at any depth, with their gradients, in the library's order."""
    if not library.function:
        return []
    unvisited = {function.signature.name: function for function in library.function}
    gradients = {gradient.function_name: gradient.gradient_func for gradient in library.gradient}
    waiting = [name for node_def in nodes for name in _mentioned_names(node_def)]
    while waiting:
        name = waiting.pop()
        if (function := unvisited.pop(name, None)) is not None:
            waiting += [each for node_def in function.node_def for each in _mentioned_names(node_def)]
            waiting.append(gradients.get(name, ""))
    return [function for function in library.function if function.signature.name not in unvisited]


def copy_used_functions(graph_def: protos.GraphDef, library: protos.FunctionDefLibrary) -> None:
    """Replaces the graph's library with the part of `library` that it uses."""
    functions = used_functions(graph_def.node, library)
    names = {function.signature.name for function in functions}
    gradients = [gradient for gradient in library.gradient if gradient.function_name in names]
    used = protos.FunctionDefLibrary(function=functions, gradient=gradients)
    graph_def.ClearField("library")
    if functions:
        graph_def.library.CopyFrom(used)


def all_nodes(graph_def: protos.GraphDef) -> Iterator[protos.NodeDef]:
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


def _mentioned_names(node_def: protos.NodeDef) -> Iterator[str]:
    yield node_def.op
    values = list(node_def.attr.values())
    for value in values:
        for reference in [value.func] if value.HasField("func") else value.list.func:
            yield reference.name
            values += reference.attr.values()
