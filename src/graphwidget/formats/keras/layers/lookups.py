"""Layers that look values up in a vocabulary, and the one that cuts text into tokens first."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphwidget.build.tracing import Tensor
from graphwidget.formats.keras.layers.categories import cast, declared_dtype, encoded, hashed, output_mode
from graphwidget.formats.keras.use import Unsupported, Use, layer
from graphwidget.model.conversion import to_array

_PUNCTUATION = r"[!-/:-@\[-`{-~]"
_CLEANINGS = {
    None: (False, False),
    "lower": (True, False),
    "strip_punctuation": (False, True),
    "lower_and_strip_punctuation": (True, True),
}


@dataclass(frozen=True)
class _Vocabulary:
    """Ids go to the mask, if it has one, then to the buckets for unknown values, and then to the tokens."""

    mode: str
    dtype: str
    mask: Any
    first_bucket: int
    first_token: int
    tokens: list[Any]
    depth: int
    is_listed_whole: bool
    """Whether the config's list starts with the mask and the buckets."""


def _vocabulary(use: Use, dtype: str, mask: Any, unknown: Any, buckets: int) -> _Vocabulary:
    use.ignore("has_input_vocabulary", "has_static_table")
    if (encoding := use.get("encoding", "utf-8")).lower().replace("-", "") != "utf8":
        raise Unsupported(f"the encoding {encoding} is not covered")
    mode, listed, size = output_mode(use), use.get("vocabulary"), use.get("vocabulary_size")
    first_bucket = int(mask is not None and mode == "int")
    start = first_bucket + buckets
    if listed is None or isinstance(listed, str):
        tokens, is_whole = _asset_lines(use)[start:], True
        if size and size != start + len(tokens):
            raise Unsupported(f"its vocabulary's file has {start + len(tokens):,} lines, not {size:,}")
        tokens = tokens if dtype == "string" else list(map(int, tokens))
    else:
        listed = [_token(each) for each in listed]
        is_whole = len(listed) >= start and listed[:start] == [mask] * first_bucket + [unknown] * buckets
        tokens = listed[start:] if is_whole else listed
    most = use.get("max_tokens")
    depth = most if use.get("pad_to_max_tokens") and most else start + len(tokens)
    return _Vocabulary(mode, dtype, mask, first_bucket, start, tokens, depth, is_whole)


def _token(stored: Any) -> Any:
    return stored["config"]["value"] if isinstance(stored, dict) and stored["class_name"] == "__bytes__" else stored


def _asset_lines(use: Use) -> list[Any]:
    if (content := use.lowerer.asset(use, "vocabulary.txt")) is None:
        raise Unsupported("its vocabulary is not in the file: only a .keras file keeps one that was adapted")
    try:
        return re.split(r"\r?\n", content.decode().rstrip("\r\n"))
    except UnicodeDecodeError:
        raise Unsupported("its vocabulary's file is not UTF-8") from None


def _found(x: Tensor, keys: Any, values: Any, default: Any, value_dtype: str) -> Tensor:
    g = x.tracer
    table = g.op("HashTableV2", name="table", key_dtype=x.dtype, value_dtype=value_dtype, use_node_name_sharing=True)
    g.ops("LookupTableImportV2", table, to_array(keys, x.dtype), to_array(values, value_dtype), name="fill")
    return g.op("LookupTableFindV2", table, x, to_array(default, value_dtype)).shaped(x.shape)


def _ids(use: Use, x: Tensor, words: _Vocabulary) -> Tensor:
    g, buckets = use.g, words.first_token - words.first_bucket
    keys, values = words.tokens, list(range(words.first_token, words.first_token + len(words.tokens)))
    if words.mask is not None:  # where there is a count for each id, it must have none
        keys, values = [words.mask, *keys], [0 if words.mode == "int" else words.depth, *values]
    ids = _found(x, keys, values, words.first_bucket if buckets == 1 else -1, "int64")
    if buckets == 0:
        is_known = g.op("All", g.reshape(g.op("NotEqual", ids, -1), [-1]), 0)
        name = "check_known"
        g.ops("Assert", is_known, [g.constant("A value is not in the vocabulary.", "string")], name=name)
        return g.ops("Identity", ids, after=[f"{ids.node.rpartition('/')[0]}/{name}"])[0]
    if buckets == 1:
        return ids
    is_hashed = x.dtype == "string" or use.choice("oov_method", {"floormod": False, "farmhash": True}, "floormod")
    bucket = hashed(x, buckets, use.get("salt")) if is_hashed else cast(g.op("FloorMod", x, buckets), "int64")
    return g.op("SelectV2", g.op("Equal", ids, -1), bucket + words.first_bucket, ids)


def _result_dtype(use: Use, words: _Vocabulary) -> str:
    if words.mode == "tf_idf":
        return "float32"
    is_whole = use.generation == 3 or (words.mode == "int" and declared_dtype(use) != "int32")
    return "int64" if is_whole else declared_dtype(use)


def _weighted(use: Use, counts: Tensor, words: _Vocabulary) -> Tensor:
    given = use.get("idf_weights")
    if words.mode != "tf_idf":
        return counts
    if given is None or use.generation < 3:
        return counts * use.weight("idf_weights", words.depth, trainable=False)
    # A .h5 file of Keras 3 has them only in the config.
    weights = [np.mean(given)] * (0 if words.is_listed_whole else words.first_token) + list(given)
    return counts * np.pad(np.array(weights, "float32"), (0, words.depth - len(weights)))


@layer("StringLookup", "IntegerLookup", kind="preprocessing")
def lookup(use: Use, x: Tensor) -> Tensor:
    dtype = use.get("vocabulary_dtype", "string" if use.layer.kind == "StringLookup" else "int64")
    mask, unknown = use.get("mask_token"), use.get("oov_token")
    words = _vocabulary(use, dtype, mask, unknown, use.get("num_oov_indices", 1))
    use.ignore("oov_method", "salt", "idf_weights")  # which matter only where they are read
    if use.get("invert"):
        ids, tokens = list(range(words.first_token, words.first_token + len(words.tokens))), words.tokens
        ids, tokens = (ids, tokens) if mask is None else ([0, *ids], [mask, *tokens])
        return _found(cast(x, "int64"), ids, tokens, unknown, dtype)
    if (x.dtype == "string") != (dtype == "string"):
        raise Unsupported(f"it is given {x.dtype}, and its vocabulary is {dtype}")
    counts = encoded(_ids(use, cast(x, dtype), words), words.mode, words.depth, _result_dtype(use, words))
    return _weighted(use, counts, words)


@layer("TextVectorization", kind="preprocessing")
def text_vectorization(use: Use, x: Tensor) -> Tensor:
    g, words, length = use.g, _vocabulary(use, "string", "", "[UNK]", 1), use.get("output_sequence_length")
    use.ignore("ragged")  # the rows are padded with zeros
    dtype, widths = _result_dtype(use, words), use.get("ngrams")
    lowers, strips = _option(use, "standardize", _CLEANINGS)
    x = g.op("StringLower", x) if lowers else x
    x = g.op("StaticRegexReplace", x, pattern=_PUNCTUATION, rewrite="") if strips else x
    split = _option(use, "split", {None: None, "whitespace": _words, "character": _characters})
    if split is None and not widths and not (words.mode == "int" and length):
        return _weighted(use, encoded(_ids(use, x, words), words.mode, words.depth, dtype), words)
    if x.shape is not None and (x.rank != 2 if split is None else x.dims[1:] not in ((), (1,))):
        raise Unsupported("its input has a shape that is not covered")
    rows = x.dims[0] if x.shape else None
    tokens, splits = split(g.reshape(x, [-1])) if split else _as_given(x)
    if widths:
        listed = list(range(1, widths + 1) if isinstance(widths, int) else widths)
        attrs: dict[str, Any] = {"left_pad": "", "right_pad": "", "pad_width": 0, "preserve_short_sequences": False}
        tokens, splits = g.ops("StringNGrams", tokens, splits, separator=" ", ngram_widths=listed, **attrs)
    ids = _ids(use, tokens.shaped([None]), words)
    if words.mode == "int":
        shape = np.array([-1, length or -1], "int64")
        padded = g.op("RaggedTensorToTensor", shape, ids, np.int64(0), [splits], row_partition_types=["ROW_SPLITS"])
        return padded.shaped([rows, length])
    if words.mode == "one_hot":
        raise Unsupported("output_mode='one_hot' is not covered for text that is split")
    counts = g.op(
        "RaggedBincount", splits, ids, words.depth, np.zeros(0, dtype), binary_output=words.mode == "multi_hot"
    )
    return _weighted(use, counts.shaped([rows, words.depth]), words)


def _option(use: Use, key: str, options: dict[Any, Any]) -> Any:
    if use.get(key) not in list(options):
        raise Unsupported(f"its {key} is a Python function, which is never run")
    return options[use.get(key)]


# Each gives all rows' tokens end to end, and where each row starts, with the end last.


def _words(lines: Tensor) -> tuple[Tensor, Tensor]:
    g = lines.tracer
    places, tokens, _ = g.ops("StringSplitV2", lines, "")
    rows, count = g.op("GatherV2", places, 0, 1), g.op("Size", lines, out_type="int64")
    lengths = g.op("DenseBincount", rows, count + 1, np.zeros(0, "int64"))
    return tokens, g.op("Cumsum", lengths, 0, exclusive=True)


def _characters(lines: Tensor) -> tuple[Tensor, Tensor]:
    g = lines.tracer
    splits, codes = g.ops("UnicodeDecode", lines, input_encoding="UTF-8")
    each = g.op("Range", np.int64(0), g.op("Size", codes, out_type="int64") + 1, np.int64(1))
    return g.op("UnicodeEncode", codes, each, output_encoding="UTF-8"), splits


def _as_given(rows: Tensor) -> tuple[Tensor, Tensor]:
    g = rows.tracer
    count, width = g.ops("Unpack", g.op("Shape", rows, out_type="int64"), num=2)
    return g.reshape(rows, [-1]), g.op("Range", np.int64(0), count + 1, np.int64(1)) * width
