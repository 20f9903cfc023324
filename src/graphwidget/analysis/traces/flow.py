"""Which of a run's tensors carry data, and what each is computed from."""

from collections.abc import Iterable

from graphwidget.analysis.layers import find_layers
from graphwidget.analysis.layers.steps import Step, Steps, ancestors, in_flow_order
from graphwidget.model import kinds
from graphwidget.model.model import Model
from graphwidget.runtime.pruning import GraphElement


class RunFlow:
    def __init__(self, model: Model, tensors: Iterable[GraphElement], fed: Iterable[GraphElement]) -> None:
        fed = list(fed)
        walk = Steps(model, {(each.node, each.port or 0) for each in fed if not each.instance.prefix})
        self.step_of = {each.path: walk.add((each.instance, each.node, each.port or 0))[0] for each in tensors}
        self.steps = in_flow_order(ancestors(self.step_of.values()))
        sources = [self.step_of[each.path] for each in fed]
        sources += [step for step in self.steps if step.op in kinds.PIPELINE_END]
        # With nothing fed, all is data but the weights.
        waiting = sources or [step for step in self.steps if not _is_stored(step)]
        for step in waiting:
            if not step.is_data:
                step.is_data = True
                waiting += step.users
        table = find_layers(model)
        self.outputs = {layer.name: layer.output for layer in table.layers}
        """Of the layers."""
        self._layers = {node: layer.name for layer, own in zip(table.layers, table.nodes, strict=True) for node in own}

    def is_data(self, path: str) -> bool:
        return self.step_of[path].is_data

    def layer_of(self, path: str) -> str | None:
        step = self.step_of[path]
        return self._layers.get((step.instance.prefix, step.node))


def _is_stored(step: Step) -> bool:
    while step.op in kinds.READ and step.inputs:
        step = step.inputs[0]
    return step.op in kinds.CONSTANT or step.op in kinds.VARIABLE
