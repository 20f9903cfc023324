"""Layers that turn values into categories, and categories into vectors."""

import numpy as np

from graphwidget.build.tracing import Tensor
from graphwidget.formats.keras.use import Unsupported, Use, layer

_MODES = {name: name for name in ("int", "one_hot", "multi_hot", "count", "tf_idf")}
_MODES |= {"binary": "multi_hot", "tf-idf": "tf_idf", "onehot": "one_hot", "multihot": "multi_hot"}
_CROSS_KEY = 0xDECAFCAFFE  # TensorFlow's default


def output_mode(use: Use, default: str = "int") -> str:
    """A sparse result is given as the dense one."""
    use.ignore("sparse")
    mode: str = use.choice("output_mode", _MODES, default)
    return mode


def cast(x: Tensor, dtype: str) -> Tensor:
    return x if x.dtype == dtype else x.tracer.op("Cast", x, DstT=dtype)


def declared_dtype(use: Use) -> str:
    """Unlike `use.dtype`, it may be a whole number's."""
    policy = use.get("dtype")
    name = policy["config"]["name"] if isinstance(policy, dict) else policy
    return name if name in ("int32", "int64") else use.dtype


def encoded(ids: Tensor, mode: str, depth: int, dtype: str, weights: Tensor | None = None) -> Tensor:
    """An id that is `depth` or more counts for nothing."""
    g = ids.tracer
    if mode == "int":
        return cast(ids, dtype)
    ids = ids if ids.dtype in ("int32", "int64") else cast(ids, "int32")
    if mode != "one_hot" and ids.rank <= 2:
        given = np.zeros(0, dtype) if weights is None else cast(weights, dtype)
        counts = g.op("DenseBincount", ids, depth, given, binary_output=mode == "multi_hot")
        return counts.shaped([*ids.dims[:-1], depth])
    if mode == "one_hot" and ids.rank > 1 and ids.dims[-1] == 1:
        ids = g.op("Squeeze", ids, squeeze_dims=[-1])
    y = g.op("OneHot", ids, depth, np.ones((), dtype), np.zeros((), dtype))
    if mode == "one_hot":
        return y
    y = y if weights is None else y * g.op("ExpandDims", cast(weights, dtype), -1)
    return g.op("Max" if mode == "multi_hot" else "Sum", y, 1)


def hashed(x: Tensor, count: int, salt: int | list[int] | None) -> Tensor:
    g = x.tracer
    text = x if x.dtype == "string" else g.op("AsString", cast(x, "int64"))
    if salt is None:
        return g.op("StringToHashBucketFast", text, num_buckets=count)
    return g.op("StringToHashBucketStrong", text, num_buckets=count, key=[salt] * 2 if isinstance(salt, int) else salt)


@layer("CategoryEncoding", kind="preprocessing")
def category_encoding(use: Use, x: Tensor, count_weights: Tensor | None = None) -> Tensor:
    return encoded(x, output_mode(use, "multi_hot"), use["num_tokens"], declared_dtype(use), count_weights)


@layer("Discretization", kind="preprocessing")
def discretization(use: Use, x: Tensor) -> Tensor:
    use.ignore("num_bins", "epsilon")
    if (given := use.get("bin_boundaries")) is None:
        raise Unsupported("its boundaries are not in its config")
    mode, boundaries = output_mode(use), list(map(float, given))
    is_taken = x.dtype in ("int32", "int64", "float32", "float64")
    ids = use.g.op("Bucketize", x if is_taken else use.floats(x), boundaries=boundaries)
    return encoded(
        ids, mode, len(boundaries) + 1, "int32" if mode == "int" and use.generation == 3 else declared_dtype(use)
    )


@layer("Hashing", kind="preprocessing")
def hashing(use: Use, x: Tensor) -> Tensor:
    g, count, mask = use.g, use["num_bins"], use.get("mask_value")
    has_mask = mask is not None and count > 1
    ids = hashed(x, count - has_mask, use.get("salt"))
    ids = g.op("SelectV2", g.op("Equal", x, mask), np.int64(0), ids + 1) if has_mask else ids
    return encoded(ids, output_mode(use), count, declared_dtype(use))


@layer("HashedCrossing", kind="preprocessing")
def hashed_crossing(use: Use, features: list[Tensor]) -> Tensor:
    g, count, first = use.g, use["num_bins"], features[0]
    columns = [g.reshape(each if each.dtype == "string" else cast(each, "int64"), [-1, 1]) for each in features]
    attrs = {"num_buckets": count, "hash_key": _CROSS_KEY, "out_type": "int64", "internal_type": "int64"}
    ids = g.ops("SparseCross", [], [], [], columns, hashed_output=True, **attrs)[1]
    ids = g.reshape(ids, [-1, *[1] * (first.rank - 1)]).shaped(first.dims)
    return encoded(ids, output_mode(use), count, declared_dtype(use))
