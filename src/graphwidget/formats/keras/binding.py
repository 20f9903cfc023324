"""Finds each variable's array in a file of weights. Every kind of file has its own way to say which is which."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.formats.keras.hdf5 import Hdf5File
from graphwidget.formats.keras.lowering import Lowering, Opaque, Weight, node_name
from graphwidget.model.dtypes import Array, numpy_dtype
from graphwidget.model.tensors import encode_shape, shape_text
from graphwidget.model.weights import Region, StoredTensor, Weights, wanted_region

Pairs = dict[Weight, str]
Extras = dict[str, list[str]]
"""The keys that belong to each opaque layer, by its scope."""


class LayerWeights:
    """A file's arrays under the names of their variables, and in their dtypes. Others keep their own keys."""

    def __init__(self, stored: Weights, keys: Mapping[str, tuple[str, str]], zeros: Mapping[str, StoredTensor]) -> None:
        """`keys` gives each variable's key and dtype."""
        self.label, self.files = stored.label, stored.files
        self._stored, self._keys, self._zeros = stored, keys, zeros
        used = {key for key, _ in keys.values()}
        named = {name: StoredTensor(dtype, stored.entries[key].shape) for name, (key, dtype) in keys.items()}
        self.entries = {**{key: each for key, each in stored.entries.items() if key not in used}, **named, **zeros}

    def read(self, key: str, region: Region | None = None) -> Array:
        wanted = wanted_region(self, key, region)
        if key in self._zeros:
            return np.zeros(wanted.shape, numpy_dtype(self._zeros[key].dtype))
        value = self._stored.read(self._keys[key][0] if key in self._keys else key, region)
        return value.astype(numpy_dtype(self.entries[key].dtype), copy=False)

    def fault(self, key: str, region: Region | None = None) -> str | None:
        return None if key in self._zeros else self._stored.fault(self._keys[key][0] if key in self._keys else key)

    files: Sequence[Path]


def bind(lowering: Lowering, stored: Weights) -> LayerWeights:
    """Also gives each opaque layer its weights as further inputs, and each variable the sizes that were left open."""
    weights = sorted(lowering.weights, key=lambda weight: weight.place.order)
    opaque = list({each.place.scope: each for each in lowering.opaque}.values())
    if isinstance(stored, Hdf5File) and (groups := layer_groups(stored)) is not None:
        pairs, extras = _by_group(weights, opaque, groups, stored)
    elif isinstance(stored, Hdf5File) or any("/vars/" in key for key in stored.entries):
        pairs, extras = _by_class(weights, opaque, stored)
    else:
        extras = _of_opaque(opaque, stored.entries)
        pairs = _by_name(weights, stored.entries)
        if missing := [weight for weight in weights if weight not in pairs]:
            raise _misfit(stored, f'it has nothing for "{missing[0].node_def.name}"')
    keys = {}
    for weight, key in pairs.items():
        found = stored.entries[key]
        if not _fits(weight, found) or (found.dtype == "string") != (weight.dtype == "string"):
            wanted = f'"{weight.node_def.name}" must be {shape_text(weight.shape)}'
            raise _misfit(stored, f'{wanted}, but "{key}" is {shape_text(found.shape)}')
        weight.node_def.attr["shape"].shape.CopyFrom(encode_shape(found.shape))
        keys[weight.node_def.name] = key, weight.dtype
    for scope, own in extras.items():
        for key in own:
            role, found = _role(key), stored.entries[key]
            value = lowering.add_variable(
                f"{scope}/{node_name('weight_' * role.isdigit() + role)}", found.shape, found.dtype
            )
            keys[value.node.removesuffix("/read")] = key, found.dtype
            for each in lowering.opaque:
                each.node_def.input.extend([value.name] * (each.place.scope == scope))
    zeros = {each.node: StoredTensor(each.dtype, tuple(size or 0 for size in each.dims)) for each in lowering.states}
    return LayerWeights(stored, keys, zeros)


def layer_groups(file: Hdf5File) -> dict[str, list[str]] | None:
    """The keys of each top-level layer, if the file is of the older kind, which lists them."""
    root = "model_weights" if "model_weights" in file.attributes else ""
    if (names := _listed(file.attributes.get(root, {}), "layer_names")) is None:
        return None
    paths = {name: f"{root}/{name}".lstrip("/") for name in names}
    groups = {
        name: [f"{path}/{each}" for each in _listed(file.attributes.get(path, {}), "weight_names") or ()]
        for name, path in paths.items()
    }
    if lost := [key for keys in groups.values() for key in keys if key not in file.entries]:
        raise GraphError(f'{file.label} is damaged: it lists "{lost[0]}", and does not hold it.')
    return groups


def _listed(attributes: Mapping[str, object], key: str) -> list[str] | None:
    """A list that is too long for one attribute is cut into numbered ones."""
    names = (
        [key] if key in attributes else [f"{key}{at}" for at in range(len(attributes)) if f"{key}{at}" in attributes]
    )
    parts = [part for name in names if isinstance(part := attributes[name], list)]
    return [str(item) for part in parts for item in part] if names else None


def _by_group(
    weights: list[Weight], opaque: list[Opaque], groups: Mapping[str, list[str]], stored: Weights
) -> tuple[Pairs, Extras]:
    by_layer = defaultdict(list)
    for weight in weights:
        by_layer[weight.place.names[0]].append(weight)
    filled = {name: keys for name, keys in groups.items() if keys}
    vague = {each.place.names[0] for each in opaque}
    if not by_layer.keys() <= filled.keys() <= by_layer.keys() | vague:
        # The weights were saved from another copy of the model, whose layers were numbered differently.
        owners = {each.place.order[0]: each.place.names[0] for each in weights}
        if len(owners) < len(filled):
            owners |= {each.place.order[0]: each.place.names[0] for each in opaque if each.node_def.op != "Lambda"}
        if len(owners) != len(filled):
            raise _misfit(
                stored,
                f"it has weights for {len(filled):,} layers, and the config has {len(by_layer):,} that take some",
            )
        filled = dict(zip((owners[at] for at in sorted(owners)), filled.values(), strict=True))
    pairs: Pairs = {}
    extras: Extras = {}
    for name, keys in filled.items():
        own, unknown = by_layer[name], [each for each in opaque if each.place.names[0] == name]
        theirs = {unknown[0].place.scope: keys} if len(unknown) == 1 and not own else _of_opaque(unknown, keys)
        keys = [key for key in keys if not any(key in each for each in theirs.values())]
        if len(keys) != len(own):
            raise _misfit(stored, f'it has {len(keys):,} arrays for the layer "{name}", which takes {len(own):,}')
        # A model lists what it trains first. Its config does not always say what was frozen, so names are better.
        named = _by_name(own, keys)
        is_sure = len(set(named.values())) == len(own) and all(_fits(each, stored.entries[named[each]]) for each in own)
        in_order = sorted(own, key=lambda each: each.place.is_frozen or not each.trainable)
        pairs |= named if is_sure else dict(zip(in_order, keys, strict=True))
        extras |= theirs
    return pairs, extras


def _by_name(weights: Iterable[Weight], keys: Iterable[str]) -> Pairs:
    """For those whose layer and role are in just one key, or in one that has more of the models around it."""
    by_part = defaultdict(list)
    for key in keys:
        for part in set(key.split("/")[:-1]):
            by_part[part].append(key)
    pairs: Pairs = {}
    for weight in weights:
        *outer, own = weight.place.names
        candidates = by_part[own.rpartition("/")[2]]
        fitting = [key for key in candidates if f"/{own}/" in f"/{key}" and _plays(weight, key, own)]
        scores = [sum(f"/{name}/" in f"/{key}" for name in outer) for key in fitting]
        if fitting and scores.count(max(scores)) == 1:
            pairs[weight] = fitting[scores.index(max(scores))]
    return pairs


def _plays(weight: Weight, key: str, layer: str) -> bool:
    inner = f"/{key}".rpartition(f"/{layer}/")[2].split("/")[:-1]
    has_markers = all(any(marker in part.lower() for part in inner) for marker in weight.place.markers)
    return has_markers and _role(key) in (weight.role, weight.role.removeprefix("depthwise_"))


def _role(key: str) -> str:
    return key.rpartition("/")[2].partition(":")[0]


def _of_opaque(opaque: Iterable[Opaque], keys: Iterable[str]) -> Extras:
    return {each.place.scope: [key for key in keys if f"/{each.place.names[-1]}/" in f"/{key}"] for each in opaque}


def archive_key(path: str) -> str:
    """Keras's versions and systems differ in slashes, underscores and one name. Layers are filed by class and count."""
    parts = path.replace("\\", "/").replace("_layer_checkpoint_dependencies", "layers").split("/")
    return "/".join(re.sub(r"_(?!\d+$)", "", part).lower() for part in parts)


def _by_class(weights: list[Weight], opaque: list[Opaque], stored: Weights) -> tuple[Pairs, Extras]:
    keys = {archive_key(key): key for key in stored.entries}
    pairs: Pairs = {}
    twins: dict[object, str | None] = {}
    for weight in weights:
        wanted = (archive_key(f"{weight.place.archive}vars/{name}") for name in (weight.position, weight.role))
        # A layer that two models share is saved with the first.
        key = next((keys[each] for each in wanted if each in keys), twins.get(weight.twin) if weight.twin else None)
        if key is None:
            raise _misfit(stored, f'it has nothing for "{weight.node_def.name}"')
        pairs[weight] = twins[weight.twin] = key
    used = set(pairs.values())
    extras = {
        each.place.scope: [key for plain, key in keys.items() if plain.startswith(archive_key(each.place.archive))]
        for each in opaque
    }
    used.update(*extras.values())
    if spare := [
        key for plain, key in keys.items() if plain.startswith("layers/") and key not in used and _is_weight(plain)
    ]:
        raise _misfit(stored, f'no layer takes its "{spare[0]}"')
    return pairs, extras


def _is_weight(key: str) -> bool:
    """Keras also saves the state of generators, metrics and a nested model's optimizer, and IDFs twice."""
    return not re.search("generator|metric|optimizer|tracker|idfweights", key)


def _fits(weight: Weight, found: StoredTensor) -> bool:
    same_rank = len(weight.shape) == len(found.shape)
    return same_rank and all(size in (None, other) for size, other in zip(weight.shape, found.shape, strict=True))


def _misfit(stored: Weights, how: str) -> GraphError:
    return GraphError(
        f"{stored.label} does not fit the model's config: {how}. Pass `checkpoint=False` to see the model alone."
    )
