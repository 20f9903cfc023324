"""The weights that a manifest lists. Each group's arrays lie end to end, cut into shards at any byte."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.formats.disk import read_head, reading
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import shape_text
from graphwidget.model.weights import Region, StoredTensor, wanted_region

_DTYPES = ("float32", "int32", "bool", "complex64", "string")
_QUANTIZED_DTYPES = ("uint8", "uint16", "float16")
_MAX_RANK = 32
_LENGTH_BYTES = 4  # before each string
_WITHOUT = "or pass `checkpoint=False` to see the model alone"


class _Group:
    def __init__(self, manifest: Path, names: Sequence[str]) -> None:
        self.shards = [_shard(manifest, name) for name in names]
        if len({path for path, _ in self.shards}) < len(names):
            raise ValueError("it lists a shard twice")
        self.size = sum(size for _, size in self.shards)

    def read(self, start: int, count: int) -> bytearray:
        content = bytearray()
        for path, size in self.shards:
            if (wanted := min(size - start, count - len(content))) > 0:
                with reading(path), path.open("rb") as file:
                    file.seek(start)
                    part = file.read(wanted)
                if len(part) < wanted:
                    raise GraphError(f"{path.name} has been cut short since it was opened. Open the model again.")
                content += part
            start = max(0, start - size)
        return content

    def misfit(self, manifest: Path, needed: int) -> GraphError:
        """All shards but the last have one size, so the one to blame can often be told."""
        largest = max((size for _, size in self.shards), default=0)
        odd = [path for path, size in self.shards[:-1] if size < largest] or [path for path, _ in self.shards[-1:]]
        name = odd[0].name if odd else "a shard"
        if odd and read_head(odd[0]).startswith(b"version https://git-lfs"):
            return GraphError(f"{name} is a Git LFS pointer, not the weights. Run `git lfs pull` to download it.")
        cause = f"{name} is truncated or from another model" if needed > self.size else f"{name} does not fit it"
        return GraphError(
            f"{manifest.name} lists {needed:,} bytes of weights where its shards hold {self.size:,}, so {cause}. "
            f"Copy the shards again, {_WITHOUT}."
        )


def _shard(manifest: Path, name: str) -> tuple[Path, int]:
    """Its path and size. The name is judged before the disk is asked, since a network path would be followed."""
    folder, parts = manifest.parent, re.split(r"[/\\]", name)
    is_outside = not parts[0] or ".." in parts or ":" in name or "\0" in name
    path = folder.joinpath(*parts)
    if is_outside or not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise GraphError(
            f"{manifest.name} lists the shard {name[:200]!r}, which leads outside its folder and is not read. "
            f"Put the shard beside it and list it by name, {_WITHOUT}."
        )
    if not os.path.isfile(path):
        raise GraphError(f"{manifest.name} lists the shard {name[:200]!r}, which is missing. Put it there, {_WITHOUT}.")
    with reading(path):
        return path, path.stat().st_size


@dataclass(frozen=True)
class _Span:
    group: _Group
    start: int
    size: int
    item_type: str
    scale_and_min: tuple[float, float] | None


class ShardedWeights:
    """Opening reads only strings, whose lengths say where the next array starts."""

    def __init__(self, groups: Any, manifest: Path) -> None:
        self.label = f"The manifest of {manifest.name}"
        self.entries: dict[str, StoredTensor] = {}
        self.files: list[Path] = []
        self._spans: dict[str, _Span] = {}
        try:
            for listed in groups:
                group, end = _Group(manifest, listed["paths"]), 0
                for weight in listed["weights"]:
                    end += self._add(weight, group, end)
                if end != group.size:
                    raise group.misfit(manifest, end)
                self.files += [path for path, _ in group.shards]
        except GraphError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise GraphError(f"{manifest.name} has a weightsManifest that cannot be read: {cause}.") from None

    def _add(self, weight: Any, group: _Group, start: int) -> int:
        """Returns its size in bytes."""
        name, dtype, shape = str(weight["name"]), weight["dtype"], tuple(weight["shape"])
        if len(shape) > _MAX_RANK or not all(type(size) is int and 0 <= size < 2**31 for size in shape):
            raise ValueError(f'"{name}" has the impossible shape {list(shape)!s:.200}')
        quantization = weight.get("quantization")
        item_type = quantization["dtype"] if quantization else dtype
        if dtype not in _DTYPES or (quantization and (item_type not in _QUANTIZED_DTYPES or dtype == "string")):
            raise ValueError(f'"{name}" is {dtype} stored as {item_type}, which TF.js does not write')
        is_affine = item_type in ("uint8", "uint16")
        affine = (float(quantization["scale"]), float(quantization["min"])) if is_affine else None
        count = math.prod(shape)
        size = _strings_size(group, start, count) if dtype == "string" else count * np.dtype(item_type).itemsize
        self.entries[name] = StoredTensor(dtype, shape)
        self._spans[name] = _Span(group, start, size, item_type, affine)
        return size

    def read(self, key: str, region: Region | None = None) -> Array:
        wanted, entry, span = wanted_region(self, key, region), self.entries[key], self._spans[key]
        content = span.group.read(span.start, span.size)
        values: Array
        if entry.dtype == "string":
            values = np.array(_strings(content, math.prod(entry.shape))[0], object)
        else:
            values = np.frombuffer(content, "uint8" if span.item_type == "bool" else span.item_type)
            with np.errstate(all="ignore"):
                if span.scale_and_min:
                    values = values * span.scale_and_min[0] + span.scale_and_min[1]
                    values = np.floor(values + 0.5) if entry.dtype == "int32" else values
                values = values.astype(entry.dtype, copy=False)
        try:
            return wanted.view(values.reshape(entry.shape))
        except ValueError:
            raise GraphError(f'"{key}" cannot be read in the shape {shape_text(entry.shape)}.') from None

    def fault(self, key: str, region: Region | None = None) -> str | None:
        return None


def _strings(content: bytearray, count: int) -> tuple[list[bytes], int]:
    """With where they end, which is past the content if it holds too few."""
    strings: list[bytes] = []
    end = 0
    while len(strings) < count and end <= len(content):
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(content[end:start], "little")
        strings.append(bytes(content[start:end]))
    return strings, end


def _strings_size(group: _Group, start: int, count: int) -> int:
    """Reads ever more, so that the arrays after the strings are mostly left unread."""
    size = 16 * count
    while (end := _strings(group.read(start, size), count)[1]) > size and start + size < group.size:
        size = 2 * end
    return end
