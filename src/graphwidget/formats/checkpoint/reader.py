"""What both checkpoint versions share: a tensor is stored as pieces, and a read puts together those that it needs."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.formats.checkpoint.encoding import DamageError
from graphwidget.formats.checkpoint.files import index_file
from graphwidget.formats.checkpoint.table import Table, is_lfs_pointer
from graphwidget.model.dtypes import Array, dtype_name, numpy_dtype
from graphwidget.model.weights import Region, StoredTensor, wanted_region
from graphwidget.schema import PARSE_ERRORS, protos

Address = TypeVar("Address")
LFS_ADVICE = "is a Git LFS pointer, not the data. Run `git lfs pull` to download it"
_MAX_RANK = 32  # the most that NumPy 1 allows
_MAX_ELEMENTS = 2**56  # so that NumPy can count the bytes


@dataclass(frozen=True)
class Piece(Generic[Address]):
    region: Region
    address: Address


class _SortedPieces(Generic[Address]):
    """Spares each part of a partitioned variable a look at every other part."""

    def __init__(self, pieces: Sequence[Piece[Address]]) -> None:
        counts = [len(set(starts)) for starts in zip(*(piece.region.offset for piece in pieces), strict=True)]
        self._axis = counts.index(max(counts)) if counts else None  # the one that is cut most often
        self._pieces = sorted(pieces, key=lambda piece: self._span(piece.region))
        self._starts = [self._span(piece.region)[0] for piece in self._pieces]
        self._furthest_ends = list(accumulate((self._span(piece.region)[1] for piece in self._pieces), max))

    def _span(self, region: Region) -> tuple[int, int]:
        return (0, 1) if self._axis is None else (region.offset[self._axis], region.end[self._axis])

    def near(self, wanted: Region) -> Sequence[Piece[Address]]:
        """All that overlap it, and perhaps some more."""
        start, end = self._span(wanted)
        return self._pieces[bisect_right(self._furthest_ends, start) : bisect_left(self._starts, end)]


class Checkpoint(ABC, Generic[Address]):
    """Implements `Weights`."""

    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix.absolute()  # values are read later, perhaps from another working directory
        self.label = prefix.name
        self.files = [index_file(self.prefix)]  # one beside a V1 checkpoint would hide it
        self.entries: dict[str, StoredTensor] = {}
        self._pieces: dict[str, list[Piece[Address]]] = {}
        self._sorted: dict[str, _SortedPieces[Address]] = {}

    @abstractmethod
    def _check_piece(self, stored: StoredTensor, piece: Piece[Address]) -> None:
        """Raises DamageError for what is wrong with a piece, without reading it."""

    @abstractmethod
    def _read_piece(self, stored: StoredTensor, piece: Piece[Address]) -> Array:
        """A new array of the piece's shape."""

    def fault(self, key: str, region: Region | None = None) -> str | None:
        try:
            with self._reading(key):
                self._checked_pieces(key, wanted_region(self, key, region))
        except GraphError as error:
            return str(error)
        return None

    def read(self, key: str, region: Region | None = None) -> Array:
        wanted = wanted_region(self, key, region)
        with self._reading(key):
            return self._assemble(self.entries[key], self._checked_pieces(key, wanted), wanted)

    @contextmanager
    def _reading(self, key: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            gone = f"{Path(error.filename).name} has gone since it was opened. Load the model again"
            raise GraphError(f'Cannot read "{key}" from {self.label}: {gone}.') from None
        except (DamageError, *PARSE_ERRORS, OSError) as error:
            raise GraphError(f'Cannot read "{key}" from {self.label}: {error}.') from None

    def _checked_pieces(self, key: str, wanted: Region) -> list[Piece[Address]]:
        stored = self.entries[key]
        if stored.dtype in ("variant", "resource") or stored.dtype.startswith(("unknown", "invalid")):
            raise DamageError(f"its type is {stored.dtype}, which has no value outside TensorFlow")
        pieces, covered = [], 0
        if key not in self._sorted:
            self._sorted[key] = _SortedPieces(self._pieces[key])
        for piece in self._sorted[key].near(wanted):
            if shared := piece.region.overlap(wanted):
                self._check_piece(stored, piece)
                pieces.append(piece)
                covered += math.prod(shared.shape)
        if covered != math.prod(wanted.shape):
            raise DamageError(f"its slices hold {covered:,} of the {math.prod(wanted.shape):,} elements")
        return pieces

    def _assemble(self, stored: StoredTensor, pieces: Sequence[Piece[Address]], wanted: Region) -> Array:
        if len(pieces) == 1 and pieces[0].region == wanted:
            return self._read_piece(stored, pieces[0])
        values = [self._read_piece(stored, piece) for piece in pieces]
        result = np.empty(wanted.shape, numpy_dtype(stored.dtype))
        filled = np.zeros(wanted.shape, bool)
        for piece, value in zip(pieces, values, strict=True):
            if shared := piece.region.overlap(wanted):
                shared.view(result, wanted)[...] = shared.view(value, piece.region)
                shared.view(filled, wanted)[...] = True
        if not filled.all():
            raise DamageError("its slices overlap")
        return result


@contextmanager
def opened_table(path: Path, content: bytes | None = None) -> Iterator[Table]:
    """Turns whatever goes wrong while a checkpoint's table is indexed into a GraphError."""
    try:
        if content is None and is_lfs_pointer(path):
            raise GraphError(f"{path.name} {LFS_ADVICE}.")
        yield Table(path, content)
    except (DamageError, *PARSE_ERRORS) as error:
        raise GraphError(f"The checkpoint file {path.name} is damaged: {error}. Copy or download it again.") from None
    except OSError as error:
        raise GraphError(f"Cannot read the checkpoint file {path}: {error.strerror}.") from None


def stored_tensor(dtype: int, shape: protos.TensorShapeProto) -> StoredTensor:
    sizes = tuple(dim.size for dim in shape.dim)
    if len(sizes) > _MAX_RANK or min(sizes, default=0) < 0 or math.prod(filter(None, sizes)) > _MAX_ELEMENTS:
        raise DamageError("a tensor has an impossible shape")
    return StoredTensor(dtype_name(dtype), sizes)


def slice_region(box: protos.TensorSliceProto, shape: tuple[int, ...]) -> Region:
    sizes = [each.length if each.HasField("length") else size for each, size in zip(box.extent, shape, strict=False)]
    region = Region(tuple(extent.start for extent in box.extent), tuple(sizes))
    if not region.fits(shape):
        raise DamageError("a slice lies outside its tensor")
    return region
