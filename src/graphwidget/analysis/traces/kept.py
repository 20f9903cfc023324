"""A recording's arrays as real numbers, beside the flow that made them."""

from collections.abc import Iterable

from graphwidget.analysis.layers.steps import Step, reach
from graphwidget.analysis.traces.flow import RunFlow
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.quantization import real_numbers
from graphwidget.runtime.pruning import GraphElement, element_named
from graphwidget.runtime.recording import Kept, Recording


class KeptValues:
    def __init__(self, model: Model, recording: Recording, fed: Iterable[str]) -> None:
        self.model = model
        self.recording = recording
        self.fed = [element_named(model, name) for name in fed]
        self.tensors = [
            GraphElement(visit.instance, node, port)
            for visits in recording.visits.values()
            for node, visit in visits.items()
            for port, held in enumerate(visit.outputs)
            if isinstance(held, Kept)
        ]
        self.flow = RunFlow(model, [*self.tensors, *self.fed], self.fed)

    def held(self, tensor: GraphElement) -> Kept | None:
        held = self.recording.output(tensor.instance, tensor.node, tensor.port or 0)
        return held if isinstance(held, Kept) else None

    def real(self, tensor: GraphElement) -> Array | None:
        """Its last value, unless that was not kept."""
        held = self.held(tensor)
        if held is None or held.array is None:
            return None
        return real_numbers(self.model, tensor.instance.body, tensor.node, tensor.port or 0, held.array)

    def channel_axis(self, tensor: GraphElement) -> int:
        """1 or -1: by the shape where two equal sides tell, and otherwise by the nearest op that has a layout."""
        held = self.held(tensor)
        shape = held.shape if held else ()
        if len(shape) < 4:
            return -1
        if (shape[1] == shape[2]) != (shape[-2] == shape[-1]):
            return -1 if shape[1] == shape[2] else 1
        step = self.flow.step_of[tensor.path]
        nearby = [*reach([step], upstream=True)[:8], *reach([step], upstream=False)[:8]]
        return 1 if next(filter(None, map(_data_format, nearby)), "").startswith("NC") else -1


def _data_format(step: Step) -> str:
    return str(step.instance.body.attrs(step.node).get("data_format", ""))
