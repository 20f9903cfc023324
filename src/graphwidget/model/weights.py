"""How the model reads stored weights. `formats` implements this for each kind of checkpoint."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from graphwidget.errors import GraphError, UnknownNameError, unknown_name
from graphwidget.model.dtypes import Array, dtype_of
from graphwidget.model.tensors import shape_text


@dataclass(frozen=True)
class StoredTensor:
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Region:
    """A box inside a tensor."""

    offset: tuple[int, ...]
    shape: tuple[int, ...]

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> "Region":
        return cls((0,) * len(shape), shape)

    @property
    def end(self) -> tuple[int, ...]:
        return tuple(start + size for start, size in zip(self.offset, self.shape, strict=True))

    def fits(self, shape: tuple[int, ...]) -> bool:
        if not len(self.offset) == len(self.shape) == len(shape):
            return False
        return all(0 <= start <= end <= size for start, end, size in zip(self.offset, self.end, shape, strict=True))

    def overlap(self, other: "Region") -> "Region | None":
        offset = tuple(map(max, self.offset, other.offset))
        shape = tuple(end - start for start, end in zip(offset, map(min, self.end, other.end), strict=True))
        return Region(offset, shape) if all(size > 0 for size in shape) else None

    def view(self, array: Array, holding: "Region | None" = None) -> Array:
        """This box of an array that holds the whole tensor, or else the box `holding`."""
        origin = holding.offset if holding else (0,) * array.ndim
        spans = zip(self.offset, self.end, origin, strict=True)
        slices = tuple(slice(start - shift, end - shift) for start, end, shift in spans)
        return array[slices] if slices else array  # indexing a scalar would give its element


@dataclass(frozen=True, eq=False)
class SavedTensor:
    """A value to write to a checkpoint."""

    key: str
    dtype: str
    value: Array
    full_shape: tuple[int, ...]
    region: Region | None = None
    """Where `value` lies in the full tensor, if it is saved as a slice."""


def parse_slice_spec(spec: str) -> tuple[tuple[int, ...], Region]:
    """The full shape and region that a save or restore op spells as "6 4 0,3:-". Raises ValueError."""
    try:
        *sizes, extents = spec.split()
        shape = tuple(map(int, sizes))
        spans = [
            (0, size) if extent == "-" else tuple(map(int, extent.split(",")))
            for extent, size in zip(extents.split(":"), shape, strict=True)
        ]
        region = Region(tuple(start for start, _ in spans), tuple(length for _, length in spans))
    except ValueError:
        raise ValueError(f'"{spec}" is not a shape followed by a slice, such as "6 4 0,3:-"') from None
    if not region.fits(shape):
        raise ValueError(f'the slice in "{spec}" lies outside its shape')
    return shape, region


class Weights(Protocol):
    @property
    def label(self) -> str:
        """What to call these weights in messages, such as the checkpoint's prefix."""

    @property
    def entries(self) -> Mapping[str, StoredTensor]:
        """What is stored, by key. Reads no values."""

    @property
    def files(self) -> Sequence[Path]:
        """The checkpoint's files, which a run must not write."""

    def read(self, key: str, region: Region | None = None) -> Array:
        """A new, writable array. Raises a GraphError if the data is missing or corrupt."""

    def fault(self, key: str, region: Region | None = None) -> str | None:
        """Why a stored key cannot be read, as far as could be told on opening. Later damage is for `read` to raise."""


def wanted_region(weights: Weights, key: str, region: Region | None) -> Region:
    """Checks the arguments of `Weights.read`."""
    if key not in weights.entries:
        raise unknown_name("checkpoint key", key, weights.label, weights.entries)
    shape = weights.entries[key].shape
    if region is not None and not region.fits(shape):
        raise GraphError(
            f'"{key}" has the shape {shape_text(shape)} in {weights.label}, '
            f"which has no part of shape {shape_text(region.shape)} at {list(region.offset)}."
        )
    return region or Region.whole(shape)


class NoWeights:
    label = ""
    files: Sequence[Path] = ()

    @property
    def entries(self) -> Mapping[str, StoredTensor]:
        return {}

    def read(self, key: str, region: Region | None = None) -> Array:
        raise UnknownNameError(f'No checkpoint is loaded, so "{key}" has no stored value. Pass `checkpoint=`.')

    def fault(self, key: str, region: Region | None = None) -> str | None:
        return None


class MemoryWeights:
    """Values that are already arrays, each under the name of its variable."""

    files: Sequence[Path] = ()

    def __init__(self, label: str, values: Mapping[str, Array]) -> None:
        self.label = label
        self.entries = {key: StoredTensor(dtype_of(value), value.shape) for key, value in values.items()}
        self._values = values

    def read(self, key: str, region: Region | None = None) -> Array:
        return np.array(wanted_region(self, key, region).view(self._values[key]))

    def fault(self, key: str, region: Region | None = None) -> str | None:
        return None


@dataclass(frozen=True)
class Source:
    """Where a variable's value is stored."""

    key: str
    full_shape: tuple[int, ...] | None = None
    region: Region | None = None
    """With `full_shape`, the part that the variable holds."""
    reshaped: bool = False
    """Whether any stored shape of the right size will do."""


class BoundWeights:
    """Weights with each variable's source spelled out, for a graph that was renamed or has lost its restore ops."""

    def __init__(self, weights: Weights, sources: Mapping[str, Source], unstored: Collection[str] = ()) -> None:
        """The `unstored` variables are meant to start from their initializers, so they are not missing."""
        self.label = weights.label
        self.entries = weights.entries
        self.files = weights.files
        self.sources = sources
        self.unstored = unstored
        self._weights = weights

    def read(self, key: str, region: Region | None = None) -> Array:
        return self._weights.read(key, region)

    def fault(self, key: str, region: Region | None = None) -> str | None:
        return self._weights.fault(key, region)
