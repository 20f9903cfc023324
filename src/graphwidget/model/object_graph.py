"""Object-based checkpoints, whose keys are paths through Python objects: "layer/kernel/.ATTRIBUTES/VARIABLE_VALUE"."""

from collections import Counter
from collections.abc import Callable

from graphwidget.errors import GraphError
from graphwidget.model.weights import StoredTensor, Weights
from graphwidget.schema import PARSE_ERRORS, protos

VALUE_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"
_SLOT_MARK = "/.OPTIMIZER_SLOT/"
OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"


def slot_owner_key(key: str) -> str | None:
    owner, is_slot, _ = key.partition(_SLOT_MARK)
    return owner + VALUE_SUFFIX if is_slot else None


def object_finder(objects: protos.SavedObjectGraph) -> Callable[[str], int]:
    """Gives the position of the object that a checkpoint key leads to, or -1."""
    children = {
        (parent, child.local_name.replace(".", "..").replace("/", ".S")): child.node_id
        for parent, saved in enumerate(objects.nodes)
        for child in saved.children
    }

    def follow(key: str) -> int:
        position = 0
        for step in key.removesuffix(VALUE_SUFFIX).split("/"):
            position = children.get((position, step), -1)
        return position

    return follow


def trainable_keys(objects: protos.SavedObjectGraph, keys: list[str]) -> set[str]:
    """Those of the keys that lead to a trainable variable."""
    follow = object_finder(objects)
    trainable = {position for position, saved in enumerate(objects.nodes) if saved.variable.trainable}
    return {key for key in keys if follow(key) in trainable}


def keys_by_variable_name(weights: Weights) -> dict[str, str]:
    """Reads the names that the checkpoint recorded for its variables. A name that several share is left out."""
    if weights.entries.get(OBJECT_GRAPH_KEY) != StoredTensor("string", ()):
        return {}
    try:
        objects = protos.TrackableObjectGraph.FromString(weights.read(OBJECT_GRAPH_KEY).item())
    except (GraphError, *PARSE_ERRORS):
        return {}
    tensors = [tensor for saved in objects.nodes for tensor in saved.attributes if tensor.name == "VARIABLE_VALUE"]
    uses = Counter(tensor.full_name for tensor in tensors)
    return {tensor.full_name: tensor.checkpoint_key for tensor in tensors if uses[tensor.full_name] == 1}
