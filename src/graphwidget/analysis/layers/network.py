"""The way from a model's inputs to its best outputs, and the weights along it."""

from collections.abc import Iterable

from graphwidget.analysis.costs import node_parameters
from graphwidget.analysis.costs.parameters import Amounts, constant_sizes
from graphwidget.analysis.endpoints import find_endpoints
from graphwidget.analysis.endpoints.signatures import find_signatures
from graphwidget.analysis.layers.steps import Step, Steps, ancestors, in_flow_order
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, find_node

Weight = tuple[Body, int]
"""A variable or constant, which is the same at every call of its function."""


class Network:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._sizes: dict[Body, Amounts] = {}
        inputs = find_endpoints(model).inputs
        walk = Steps(model, {(each.node, each.port or 0) for each in inputs})
        self.outputs: dict[Step, int] = {}
        """With the port of each."""
        self.steps = in_flow_order(self._walk_to_outputs(walk))
        flags = {(each.node, each.port) for each in inputs if each.kind == "flag"}
        self.sources = [step for step in self.steps if step in walk.fed and walk.fed[step] not in flags]
        self.sources = self.sources or self._stand_ins()
        self.names = {step: model.body.tensor_name(tensor) for step, tensor in walk.fed.items()}
        """Of the steps that are fed."""
        waiting = list(self.sources)
        for step in waiting:
            if not step.is_data and step.rank >= 0:
                step.is_data = True
                waiting += step.users

    def _walk_to_outputs(self, walk: Steps) -> list[Step]:
        model, main = self._model, BodyInstance(self._model.body)
        declared = [find_node(model, layer.output) for layer in model.declared_layers]
        declared += [find_node(model, name) for layer in model.declared_layers for name in layer.nodes if layer.scope]
        named = [(main, *tensor) for signature in find_signatures(model)[:1] for tensor in signature.outputs]
        if certain := declared or named:
            self.outputs.update(walk.add((instance, node, port or 0)) for instance, node, port in certain)
            return ancestors(self.outputs)
        kept: dict[Step, None] = {}
        for output in find_endpoints(model).outputs:
            step, port = walk.add((main, output.node, output.port or 0))
            # A further output counts for the weights that it adds, so a copy of the network for evaluation does not.
            added = ancestors([step], kept)
            if not kept or any(self.size(each) > 1 for each in added):
                kept.update(dict.fromkeys(added))
                self.outputs[step] = port
        return list(kept)

    def _stand_ins(self) -> list[Step]:
        """With no input, the data is a file's bytes in a constant, noise, or whatever the first layer is given."""
        for ops in (kinds.PARSER, kinds.RANDOM):
            if found := [step for step in self.steps if step.op in ops]:
                return [step.inputs[0] if ops is kinds.PARSER and step.inputs else step for step in found]
        cores = (step for step in self.steps if step.op in kinds.CONVOLUTION or step.op in kinds.PRODUCT)
        return next((step.inputs[:1] for step in cores), [])

    def size(self, step: Step) -> int:
        """How many parameters the step itself stores, moving averages among them as in Keras."""
        body = step.instance.body
        if step.op in kinds.CONSTANT:
            if body not in self._sizes:
                self._sizes[body] = constant_sizes(self._model, body)
            return int(self._sizes[body][step.node])
        if step.op not in kinds.VARIABLE or body is not self._model.body:
            return 0
        held, variable = node_parameters(self._model, step.instance), self._model.variables[body.names[step.node]]
        is_counter = not variable.trainable and "float" not in (variable.dtype or "")
        stored = (held.trainable, held.other_state, held.slots)
        return 0 if is_counter else int(sum(amounts[step.node] for amounts in stored))

    def weights(self, steps: Iterable[Step]) -> dict[Weight, int]:
        """The size of each weight that those data steps read."""
        return {(step.instance.body, step.node): size for step in fixed_ancestors(*steps) if (size := self.size(step))}


class _Data:
    def __contains__(self, step: object) -> bool:
        return isinstance(step, Step) and step.is_data


_DATA = _Data()


def fixed_ancestors(*steps: Step) -> list[Step]:
    """What the steps' weights and other fixed operands are computed by."""
    return ancestors((source for step in steps for source in step.inputs), _DATA)
