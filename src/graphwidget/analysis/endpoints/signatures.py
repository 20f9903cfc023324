"""The tensors that a MetaGraph's signatures name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from graphwidget.model.body import split_port
from graphwidget.model.collections import ORDERED_TERMINALS
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model
from graphwidget.schema import protos

DEFAULT_KEYS = ("serving_default", "default", "__call__")


@dataclass(frozen=True)
class Signature:
    key: str
    inputs: Mapping[Endpoint, str]
    """Each tensor, with what the signature calls it."""
    outputs: Mapping[Endpoint, str]


def signature_keys(model: Model) -> list[str]:
    """The default one first. Those that only set the model up are left out."""
    keys = (key for key in model.meta.signature_def if not key.startswith("__saved_model_"))
    return sorted(keys, key=lambda key: (key not in DEFAULT_KEYS, key))


def find_signatures(model: Model) -> list[Signature]:
    """Without the tensors that the graph lacks."""
    stored, keys = model.meta.signature_def, signature_keys(model)
    return [Signature(key, _tensors(model, stored[key].inputs), _tensors(model, stored[key].outputs)) for key in keys]


def declares_order(model: Model) -> bool:
    return ORDERED_TERMINALS in model.meta.collection_def


def in_order(model: Model, infos: Mapping[str, protos.TensorInfo]) -> list[tuple[str, protos.TensorInfo]]:
    """The model's own order if it has one, and otherwise that of the keys."""
    declared = model.meta.collection_def[ORDERED_TERMINALS].node_list.value if declares_order(model) else ()
    places = {name: place for place, name in enumerate(dict.fromkeys(declared))}
    return sorted(infos.items(), key=lambda item: (places.get(item[1].name, 0), item[0]))


def _tensors(model: Model, infos: Mapping[str, protos.TensorInfo]) -> dict[Endpoint, str]:
    body, found = model.body, dict[Endpoint, str]()
    for alias, info in in_order(model, infos):
        for node, port in map(split_port, component_names(info)):
            if node in body.index and (port or 0) < len(body.output_dtypes(body.index[node])):
                found.setdefault((body.index[node], port or 0), alias)
    return found


def component_names(info: protos.TensorInfo) -> Iterator[str]:
    waiting = [info]
    while waiting:
        part = waiting.pop()
        sparse = part.coo_sparse
        names = (part.name, sparse.indices_tensor_name, sparse.values_tensor_name, sparse.dense_shape_tensor_name)
        yield from filter(None, names)
        waiting += reversed(part.composite_tensor.components)
