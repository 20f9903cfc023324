"""The tensors that a MetaGraph's signatures name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from graphwidget.model.body import Body, split_port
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
    body = model.body
    return [Signature(key, _tensors(body, stored[key].inputs), _tensors(body, stored[key].outputs)) for key in keys]


def _tensors(body: Body, infos: Mapping[str, protos.TensorInfo]) -> dict[Endpoint, str]:
    found: dict[Endpoint, str] = {}
    for alias, info in sorted(infos.items()):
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
