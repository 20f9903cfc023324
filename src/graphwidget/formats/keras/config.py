"""One form for the configs of Keras 1, 2 and 3, in the words of Keras 3."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphwidget.formats.keras.first_generation import is_first_generation, modern_merge, modernize, wired_branches

MAX_NESTING = 32
MODEL_CLASSES = ("Sequential", "Functional", "Model")
_SILENT_ON_TRAINING = ("SpatialDropout", "Discretization", "HashedCrossing", "Pipeline")
OPERATION_WRAPPERS = ("TFOpLambda", "SlicingOpLambda", "InstanceMethod", "InstanceProperty", "ClassMethod")


@dataclass(frozen=True)
class Reference:
    """One output of one call of a layer."""

    layer: str
    call: int
    output: int
    shape: tuple[int | None, ...] | None = None
    dtype: str | None = None


@dataclass(frozen=True)
class Call:
    args: list[Any]
    kwargs: dict[str, Any]


@dataclass(eq=False)
class Layer:
    kind: str
    name: str
    config: dict[str, Any]
    stored: Mapping[str, Any]
    """The config as the file has it."""
    is_operation: bool = False
    """It is one of `keras.ops`, and Keras does not count it as a layer."""
    is_custom: bool = False
    shared_id: object = None
    built_for: Any = None
    """The shapes that Keras recorded for its inputs, if it did."""
    calls: list[Call] = field(default_factory=list)
    layers: "list[Layer] | None" = None
    """Set for a model."""
    inputs: Any = None
    outputs: Any = None
    """A Reference, or lists and dicts of them. None for a Sequential model."""


def generation_of(stored: Any, version: str | None) -> int:
    """Many files do not say. TensorFlow.js writes "tfjs-layers 4.2", and follows Keras 2."""
    text = repr(stored)
    if version and version[:2] in ("1.", "2.", "3."):
        return int(version[0])
    if "__keras_tensor__" in text or "DTypePolicy" in text or "'batch_shape'" in text:
        return 3
    return 1 if is_first_generation(text) else 2


def read_layer(stored: Any, generation: int, depth: int = 0) -> Layer:
    """Raises LookupError, TypeError, AttributeError or ValueError if it is malformed."""
    if depth > MAX_NESTING:
        raise ValueError(f"its models are nested more than {MAX_NESTING} deep")
    kind, config = str(stored["class_name"]), stored["config"]
    config = {"layers": config} if isinstance(config, list) else dict(config)
    module = stored.get("module")
    is_custom = ">" in kind or ("module" in stored and not str(module).startswith(("keras", "tf_keras", "tensorflow")))
    name = str(stored.get("name") or config.get("name") or kind.lower())
    layer = Layer(kind.rpartition(">")[2], name, config, dict(config), is_custom=is_custom)
    layer.shared_id = stored.get("shared_object_id")
    layer.built_for = plain(stored.get("build_config") or {}).get("input_shape")
    if isinstance(config.get("layers"), list) and (kind in MODEL_CLASSES or "input_layers" in config):
        layer.layers = [read_layer(each, generation, depth + 1) for each in config["layers"]]
        layer.stored = {key: value for key, value in config.items() if key != "layers"}
        if "input_layers" in config:
            layer.inputs, layer.outputs = (_references(config[key]) for key in ("input_layers", "output_layers"))
        else:
            _name_uniquely(layer.layers)
        return layer
    if kind == "Merge":
        layer.kind, layer.config = modern_merge(config)
    elif generation == 1:
        layer.kind, layer.config = modernize(layer.kind, config)
    layer.config = {key: plain(value) for key, value in layer.config.items()}
    layer.is_operation = ".ops." in str(module)
    return layer


def read_calls(model: Layer, stored: Any) -> None:
    """Fills in how the layers of a model, and of those inside it, are wired."""
    config = stored["config"]
    for layer, own in zip(model.layers or (), config if isinstance(config, list) else config["layers"], strict=True):
        layer.calls = [_call(layer, node) for node in own.get("inbound_nodes") or ()]
        if layer.layers is not None:
            read_calls(layer, own)
        elif layer.calls and "module" not in own and isinstance(own["inbound_nodes"][0], dict):
            # A Keras 3 .h5 file does not say which are operations. Nearly every layer says if it is trainable.
            layer.is_operation = "trainable" not in layer.stored and not layer.kind.startswith(_SILENT_ON_TRAINING)


def read_model(stored: Any, generation: int) -> Layer:
    layer = read_layer(stored := wired_branches(stored), generation)
    if layer.layers is not None:
        read_calls(layer, stored)
    return layer


def _name_uniquely(layers: list[Layer]) -> None:
    """The oldest files give every layer the name of its class."""
    if len({layer.name for layer in layers}) < len(layers) and not any(layer.shared_id for layer in layers):
        for position, layer in enumerate(layers, 1):
            layer.name = f"{layer.name}_{position}"


def _call(layer: Layer, node: Any) -> Call:
    if isinstance(node, dict) and "args" in node:
        return Call(list(plain(node["args"])), plain(node.get("kwargs") or {}))
    kwargs: dict[str, Any] = {}

    def first_argument(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: first_argument(each) for key, each in value.items()}
        if not isinstance(value[0], str):
            return [first_argument(each) for each in value]
        kwargs.update(_references(plain(value[3])) if len(value) > 3 else {})
        return plain(value[2]) if value[0] == "_CONSTANT_VALUE" else Reference(*value[:3])

    argument = first_argument(node)
    is_wrapped = isinstance(argument, list) and len(argument) == 1 and layer.kind not in OPERATION_WRAPPERS
    return Call([argument[0] if is_wrapped and isinstance(argument, list) else argument], kwargs)


def _references(value: Any) -> Any:
    """Older files write a tensor as [layer, call, output]."""
    if isinstance(value, dict) and value.get("class_name") == "__tuple__":
        return _references(plain(value))
    if isinstance(value, dict) and "class_name" not in value:
        return {key: _references(each) for key, each in plain(value).items()}
    if not isinstance(value, list | tuple):
        return value
    is_reference = len(value) == 3 and isinstance(value[0], str) and type(value[1]) is type(value[2]) is int
    return Reference(*value) if is_reference else type(value)(map(_references, value))


def plain(value: Any) -> Any:
    """Undoes what Keras does to fit tuples, tensors and the like into JSON. Layers stay as they are stored."""
    if isinstance(value, list | tuple):
        return type(value)(map(plain, value))
    if not isinstance(value, dict):
        return value
    kind, config = value.get("class_name"), value.get("config", {})
    if kind == "__keras_tensor__":
        (name, call, output), shape = plain(config["keras_history"]), config.get("shape")
        return Reference(name, call, output, None if shape is None else tuple(plain(shape)), config.get("dtype"))
    if kind in ("__tensor__", "__numpy__"):
        return np.array(plain(config["value"]), object if config["dtype"] == "string" else config["dtype"])
    if kind == "__tuple__":
        return tuple(plain(value["items"] if "items" in value else config["value"]))
    if kind == "__slice__":
        return slice(*(plain(config[key]) for key in ("start", "stop", "step")))
    if kind == "__ellipsis__":
        return ...
    if kind == "TensorShape":
        return plain(value.get("items", config))
    return value if kind else {key: plain(each) for key, each in value.items()}


def leaves(value: Any) -> Iterator[Any]:
    """In the order in which Keras flattens: a dict by its sorted keys."""
    if isinstance(value, dict):
        for key in sorted(value):
            yield from leaves(value[key])
    elif isinstance(value, list | tuple):
        for each in value:
            yield from leaves(each)
    elif isinstance(value, slice):
        yield from (value.start, value.stop, value.step)
    else:
        yield value


def mapped(value: Any, change: Any) -> Any:
    """The same lists and dicts, with each leaf changed."""
    if isinstance(value, dict):
        return {key: mapped(each, change) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(mapped(each, change) for each in value)
    if isinstance(value, slice):
        return slice(*(change(each) for each in (value.start, value.stop, value.step)))
    return change(value)
