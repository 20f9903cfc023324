"""Runs a signature by its keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphwidget.analysis.endpoints.encodings import record_features
from graphwidget.analysis.endpoints.records import as_records, serialize_records, unread_keys
from graphwidget.analysis.endpoints.signatures import (
    DEFAULT_KEYS,
    component_names,
    declares_order,
    in_order,
    signature_keys,
)
from graphwidget.api.batches import run_in_batches
from graphwidget.engines.runner import Runner
from graphwidget.errors import GraphError, unknown_name, warn
from graphwidget.model.model import Model
from graphwidget.model.paths import tensor_path
from graphwidget.runtime.feeds import declared_shape
from graphwidget.runtime.pruning import element_named


@dataclass(frozen=True)
class Interface:
    """A signature's tensors by key. A sparse or ragged value has several."""

    key: str
    inputs: Mapping[str, list[str]]
    outputs: Mapping[str, list[str]]


def interface_of(model: Model, key: str | None) -> Interface:
    keys, label = signature_keys(model), model.origin.label
    if not keys:
        raise GraphError(f"{label} has no signature to call. Name its tensors in `run`; `outputs()` suggests some.")
    if key is None and len(keys) > 1 and keys[0] not in DEFAULT_KEYS:
        raise GraphError(f"{label} has no default signature. Choose one of {_listed(keys)} with `signature`.")
    if key is not None and (not isinstance(key, str) or key not in keys):
        raise unknown_name("signature", str(key), label, keys)
    stored = model.meta.signature_def[key or keys[0]]
    inputs, outputs = (
        {alias: [tensor_path(model, name) for name in component_names(info)] for alias, info in in_order(model, infos)}
        for infos in (stored.inputs, stored.outputs)
    )
    return Interface(key or keys[0], inputs, outputs)


def call(runner: Runner, inputs: Any, signature: str | None, batch_size: int | None) -> dict[str, Any]:
    interface = interface_of(runner.model, signature)
    return call_with_feeds(runner, interface, feeds_for(runner.model, interface, inputs), batch_size)


def call_with_feeds(
    runner: Runner, interface: Interface, feeds: Mapping[str, Any], batch_size: int | None
) -> dict[str, Any]:
    fetches = [name for names in interface.outputs.values() for name in names]
    if unfed := {key: names for key, names in interface.inputs.items() if not feeds.keys() >= set(names)}:
        needed = {element.path for element in runner.requirements(fetches, list(feeds)).missing_feeds}
        if missing := [key for key, names in unfed.items() if needed.intersection(names)]:
            raise GraphError(f'The signature "{interface.key}" also needs {_listed(missing)}.')
    if batch_size is not None and any(
        len(each) > 1 for each in [*interface.inputs.values(), *interface.outputs.values()]
    ):
        raise GraphError("Sparse and ragged values cannot be cut into batches. Leave out `batch_size`.")
    values = iter(run_in_batches(runner, fetches, feeds, batch_size))
    parts = {key: tuple(next(values) for _ in names) for key, names in interface.outputs.items()}
    return {key: own[0] if len(own) == 1 else own for key, own in parts.items()}


def feeds_for(model: Model, interface: Interface, inputs: Any) -> dict[str, Any]:
    feeds: dict[str, Any] = {}
    for key, value in _by_key(model, interface, inputs).items():
        if key not in interface.inputs:
            raise unknown_name("input", str(key), f'the signature "{interface.key}"', list(interface.inputs))
        names = interface.inputs[key]
        if len(names) > 1 and not (isinstance(value, tuple | list) and len(value) == len(names)):
            raise GraphError(f'"{key}" is sparse or ragged. Give a tuple of its parts: {_listed(names)}.')
        feeds |= dict(zip(names, value, strict=True)) if len(names) > 1 else {names[0]: encoded(model, names[0], value)}
    return feeds


def _by_key(model: Model, interface: Interface, inputs: Any) -> Mapping[Any, Any]:
    keys, records = list(interface.inputs), as_records(inputs)
    takes_records = len(keys) == 1 and bool(record_features(model, element_named(model, interface.inputs[keys[0]][0])))
    if inputs is None or (isinstance(inputs, Mapping) and (not takes_records or list(inputs) == keys)):
        return inputs or {}
    if records and not takes_records and any(key in records[0] for key in keys):
        if unread := [str(name) for name in records[0] if name not in keys]:
            warn(f'The signature "{interface.key}" does not read {_listed(unread)}.')
        return {key: _column(model, interface.inputs[key][0], key, records) for key in keys if key in records[0]}
    if len(keys) > 1 and declares_order(model) and isinstance(inputs, list | tuple) and len(inputs) == len(keys):
        return dict(zip(keys, inputs, strict=True))
    if len(keys) != 1:
        raise GraphError(f'The signature "{interface.key}" takes {_listed(keys) or "no inputs"}. Pass a dict by key.')
    return {keys[0]: inputs}


def _column(model: Model, tensor: str, key: str, records: list[Mapping[Any, Any]]) -> Any:
    values: list[Any] = [record.get(key) for record in records]
    if gaps := [number for number, value in enumerate(values, 1) if value is None]:
        raise GraphError(f'"{key}" has no value in record {gaps[0]:,}.')
    shape = declared_shape(element_named(model, tensor))
    return [[value] if shape and shape[1:] == (1,) and np.ndim(value) == 0 else value for value in values]


def encoded(model: Model, tensor: str, value: Any) -> Any:
    """Records become tf.Examples where the graph parses those. Texts become a column where it takes one."""
    element, records = element_named(model, tensor), as_records(value)
    if (declared_shape(element) or ())[1:] == (1,) and isinstance(value, list | tuple):
        value = [[each] if isinstance(each, str | bytes) else each for each in value]
    if not records or not (features := record_features(model, element)):
        return value
    if unread := unread_keys(features, records):
        warn(f"The graph does not read {unread}.")
    serialized = np.array(serialize_records(features, records), object)
    return serialized[0] if declared_shape(element) == () and len(serialized) == 1 else serialized


def _listed(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
