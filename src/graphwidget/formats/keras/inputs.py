"""What a config tells of a layer's input: its shape, its rank and its dtype."""

from dataclasses import replace

from graphwidget.formats.keras.config import Layer, mapped
from graphwidget.model.dtypes import dtype_number


def first_input(model: Layer) -> Layer:
    """A Sequential model that was built on data saves that batch's size, which binds only a stateful RNN."""
    stated = _stated_input(model)
    shape = stated.config.get("batch_shape")
    if not shape or shape[0] is None or _is_stateful(model):
        return stated
    return replace(stated, config={**stated.config, "batch_shape": [None, *shape[1:]]})


def _is_stateful(layer: Layer) -> bool:
    return any(map(_is_stateful, layer.layers)) if layer.layers else "'stateful': True" in repr(layer.stored)


def _stated_input(model: Layer) -> Layer:
    """A Sequential model gives the shape of its input in one of several places, or not at all."""
    first = inner = (model.layers or [])[0]
    if first.kind == "InputLayer":
        return first
    while inner.layers:
        inner = inner.layers[0]
    given = [
        inner.config.get("batch_input_shape"),
        inner.config.get("batch_shape"),
        model.config.get("build_input_shape"),
        model.built_for,
        inner.built_for,
    ]
    shape = next((each for each in mapped(given, lambda each: each) if isinstance(each, list | tuple) and each), None)
    dtype = policy_of(inner) if inner.kind == "InputLayer" or "batch_input_shape" in inner.config else None
    if inner.kind == "TextVectorization" or (inner.kind == "StringLookup" and not inner.config.get("invert")):
        dtype = "string"
    config = {"batch_shape": shape, "dtype": "float32" if dtype is None or "float" in dtype else dtype}
    return Layer("InputLayer", f"{first.name}_input", config, config)


def implied_rank(layer: Layer) -> int | None:
    built_for, axes = layer.built_for, layer.config.get("axis")
    if isinstance(built_for, list | tuple) and all(isinstance(size, int | None) for size in built_for):
        return len(built_for)
    # Keras 2 saves a normalization's usual axis of -1 as a list, counted from the start.
    return max(axes) + 1 if layer.kind.endswith("Normalization") and isinstance(axes, list) and min(axes) > 0 else None


def policy_of(layer: Layer) -> str | None:
    policy = layer.config.get("dtype")
    name = policy.get("config", {}).get("name") if isinstance(policy, dict) else policy
    if isinstance(policy, dict) and "mode" in policy.get("config", {}):
        return f"{policy['config']['mode']}_from_{policy['config'].get('source_name')}"
    if layer.kind == "InputLayer" and isinstance(name, str):
        dtype_number(name)
    return name if isinstance(name, str) else None
