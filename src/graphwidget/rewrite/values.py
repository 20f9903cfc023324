"""Gives variables and constants other values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from graphwidget.analysis.shapes.knowledge import compatible
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.conversion import to_array
from graphwidget.model.dtypes import Array, dtype_name, dtype_of
from graphwidget.model.model import Model, editable_copy
from graphwidget.model.paths import find_node
from graphwidget.model.tensors import Shape, decode_shape, encode_tensor, shape_text
from graphwidget.model.variables import Variable, partitions, source_of
from graphwidget.model.weights import BoundWeights, Region, Source, StoredTensor, Weights, wanted_region


def fitted(refusal: str, value: Any, dtype: str | None, shape: Shape) -> Array:
    """A copy of a user's value with that dtype."""
    try:
        array = np.array(to_array(value, dtype))
    except (ValueError, TypeError, OverflowError) as error:
        raise GraphError(f"{refusal}: {error}.") from None
    if not compatible(shape, array.shape):
        raise GraphError(
            f"{refusal}: it has the shape {shape_text(shape)}, but the value has {shape_text(array.shape)}."
        )
    return array


def with_values(model: Model, values: Mapping[str, Any]) -> Model:
    """A name is a variable's, a constant's, or that of a whole partitioned variable."""
    model.refuse_tflite("edited")
    wholes = partitions(model.variables.values())
    stored: dict[str, Array] = {}
    constants = []
    for name, value in values.items():
        refusal = f'Cannot set "{name}"'
        if parts := wholes.get(name.removesuffix(":0")):
            whole = fitted(refusal, value, parts[0][0].dtype, _full_shape(parts[0][0]))
            stored |= {variable.name: region.view(whole) for variable, region in parts}
            continue
        instance, node, _ = find_node(model, name)
        body = instance.body
        if not instance.prefix and (variable := model.variables.get(body.names[node])):
            stored[variable.name] = fitted(refusal, value, variable.dtype, variable.shape)
        elif body.ops[node] in kinds.CONSTANT:
            old = body.node_def(node).attr["value"].tensor
            array = fitted(refusal, value, dtype_name(old.dtype), decode_shape(old.tensor_shape))
            constants.append((body.function_name, node, encode_tensor(array, dtype_name(old.dtype))))
        else:
            raise GraphError(f"{refusal}: it is a {body.ops[node]}, and only variables and constants hold values.")
    edited = editable_copy(model) if constants else model
    for function, node, tensor in constants:
        body = edited.body if function is None else edited.functions[function]
        body.node_def(node).attr["value"].tensor.CopyFrom(tensor)
    origin = replace(model.origin, choices=(), index=0, reopen=None)
    if not stored:
        return replace(edited, origin=origin)
    note = f"{origin.weights_note} {len(stored):,} of the variables got new values.".strip()
    return replace(edited, origin=replace(origin, weights_note=note), weights=_weights(model, stored))


def _full_shape(part: Variable) -> tuple[int, ...]:
    assert part.slice_info is not None
    return tuple(part.slice_info.full_shape)


def _weights(model: Model, values: Mapping[str, Array]) -> Weights:
    """The values go under the checkpoint's own keys, where a restore op finds them too."""
    sources = {name: source for name, each in model.variables.items() if (source := source_of(each))}
    replaced: dict[str, Array] = {}
    dtypes = {}
    for name, value in values.items():
        variable, source = model.variables[name], sources.get(name)
        if source is not None and source.region is not None and variable.key is not None:
            if source.key not in replaced:
                replaced[source.key] = model.weights.read(source.key)
            source.region.view(replaced[source.key])[...] = value
        else:
            source = sources[name] = Source(name if source is None or source.region else source.key)
            replaced[source.key] = value
        dtypes[source.key] = variable.dtype or dtype_of(value)
    unstored = model.weights.unstored if isinstance(model.weights, BoundWeights) else ()
    return BoundWeights(_EditedWeights(model.weights, replaced, dtypes), sources, unstored)


class _EditedWeights:
    def __init__(self, weights: Weights, values: Mapping[str, Array], dtypes: Mapping[str, str]) -> None:
        self.label = weights.label or "Python"
        self.files = weights.files
        self.entries = {
            **weights.entries,
            **{key: StoredTensor(dtypes[key], each.shape) for key, each in values.items()},
        }
        self._weights, self._values = weights, values

    def read(self, key: str, region: Region | None = None) -> Array:
        if key not in self._values:
            return self._weights.read(key, region)
        return np.array(wanted_region(self, key, region).view(self._values[key]))

    def fault(self, key: str, region: Region | None = None) -> str | None:
        return None if key in self._values else self._weights.fault(key, region)
