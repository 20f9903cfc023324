"""A Keras layer's class and config, for the Node tab."""

from collections.abc import Mapping
from typing import Any, TypedDict

from graphwidget.model.declared_layers import OPAQUE_ATTR
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.view.panels.spelling import clipped
from graphwidget.view.panels.trees import Branch

_MOST_KEYS = 100
_DEEPEST = 8
_FOR_TRAINING = ("_initializer", "_regularizer", "_constraint")


class LayerDetails(TypedDict):
    class_name: str
    config: list[Branch]
    others: list[Branch]
    """The keys that are unset, or that only training reads."""


def layer_details(model: Model, scope: str) -> LayerDetails | None:
    if (layer := model.layer_configs.get(scope)) is None:
        return None
    minor = {key: value for key, value in layer.stored.items() if value is None or str(key).endswith(_FOR_TRAINING)}
    major = {key: value for key, value in layer.stored.items() if key not in minor and key != "name"}
    return {"class_name": layer.class_name, "config": _branches(major), "others": _branches(minor)}


def layer_of_node(model: Model, instance: BodyInstance, node: int) -> LayerDetails | None:
    """For an input, an opaque layer or a layer's result, since a layer of one op is not drawn as a scope."""
    if not model.layer_configs or instance.caller:
        return None
    name = model.body.names[node]
    is_result = any(layer.output == name for layer in model.declared_layers)
    stands_for_scope = is_result or OPAQUE_ATTR in model.body.node_def(node).attr
    return layer_details(model, name.rpartition("/")[0] if stands_for_scope else name)


def _branches(config: Mapping[Any, Any], depth: int = 0) -> list[Branch]:
    shown = [_branch(clipped(str(key)), value, depth) for key, value in list(config.items())[:_MOST_KEYS]]
    return shown + [Branch(text=f"and {len(config) - _MOST_KEYS:,} more")] * (len(config) > _MOST_KEYS)


def _branch(name: str, value: Any, depth: int) -> Branch:
    if isinstance(value, dict) and value.get("class_name") == "__tuple__":
        value = value.get("items", value.get("config"))
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        value = dict(enumerate(value))
    if not isinstance(value, dict) or not value or depth >= _DEEPEST:
        return {"name": name, "text": clipped(str(value))}
    if "class_name" not in value or not isinstance(config := value.get("config"), dict):
        return {"name": name, "children": _branches(value, depth + 1)}
    if value["class_name"] in ("DTypePolicy", "FloatDTypePolicy", "Policy"):
        return {"name": name, "text": clipped(str(config.get("name")))}
    return {"name": name, "text": clipped(str(value["class_name"])), "children": _branches(config, depth + 1)}
