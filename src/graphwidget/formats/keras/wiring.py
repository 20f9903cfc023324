"""Reads the references between a functional model's layers."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from graphwidget.formats.keras.config import Layer, Reference, leaves, mapped


class Wiring:
    """Says which call of a layer a reference means, and what the file tells of its outputs."""

    def __init__(self, model: Layer, generation: int) -> None:
        self._counts = {layer.name: len(layer.calls) for layer in model.layers or ()}
        inner = [
            each for layer in model.layers or () for call in layer.calls for each in leaves([call.args, call.kwargs])
        ]
        references = [each for each in [*leaves(model.outputs), *inner] if isinstance(each, Reference)]
        self.outputs = model.outputs
        # A model's own inputs and outputs can count as its first call.
        self._from_one = {each.layer for each in references if each.call >= self._counts[each.layer] > 0}
        if generation == 3:  # where they count only in the list of outputs
            nested = {layer.name for layer in model.layers or () if layer.outputs is not None}
            self.outputs = mapped(
                model.outputs, lambda each: replace(each, call=max(0, each.call - (each.layer in nested)))
            )
            references, self._from_one = [each for each in inner if isinstance(each, Reference)], set()
        self.hints: dict[tuple[str, int], dict[int, Reference]] = defaultdict(dict)
        for each in [*leaves(self.outputs), *references]:
            self.hints[self.key(each)][each.output] = each

    def key(self, reference: Reference) -> tuple[str, int]:
        count = self._counts[reference.layer]
        return reference.layer, 0 if count <= 1 else reference.call - (reference.layer in self._from_one)

    def value(self, each: Any, values: Mapping[tuple[str, int], list[Any]]) -> Any:
        if not isinstance(each, Reference):
            return each
        name, call = self.key(each)
        return values[name, call][each.output]
