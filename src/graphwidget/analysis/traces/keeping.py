"""Reads the names that narrow a trace."""

from collections.abc import Callable, Iterable

from graphwidget.analysis.layers import find_layers
from graphwidget.errors import UnknownNameError, unknown_name
from graphwidget.model.model import Model
from graphwidget.model.paths import find_node, split_path
from graphwidget.runtime.pruning import GraphElement


def wanted_by(model: Model, names: Iterable[str]) -> Callable[[GraphElement], bool]:
    """A layer stands for its output, a node for all its outputs, and a scope for all that is in it."""
    paths: set[str] = set()
    scopes: list[str] = []
    for name in names:
        try:
            paths.add(GraphElement(*find_node(model, name)).path)
            if ":" in name.rpartition("/")[2]:
                continue
            fault = None
        except UnknownNameError as error:
            fault = error
        outputs = {layer.name: layer.output for layer in find_layers(model).layers}
        instance, rest = split_path(model, name)
        scope = f"{rest.rstrip('/')}/"
        if name in outputs:
            paths.add(outputs[name])
        elif fault and any(each.startswith(scope) for each in instance.body.names):
            scopes.append(instance.prefix + scope)
        elif fault:
            known = [*outputs, *(instance.prefix + each for each in instance.body.names)]
            raise fault if ":" in rest else unknown_name("layer, scope or node", name, model.origin.label, known)
    prefixes = tuple(scopes)
    return lambda tensor: (
        tensor.path in paths or tensor.instance.path(tensor.node) in paths or tensor.path.startswith(prefixes)
    )
