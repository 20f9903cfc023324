"""The arrays and attributes of an HDF5 file, which may lie inside a zip. Values are read when they are asked for."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from graphwidget.errors import GraphError, needs_package
from graphwidget.model.dtypes import Array, dtype_of
from graphwidget.model.weights import Region, StoredTensor, wanted_region

MAX_ARRAY_BYTES = 2**32
MAX_OBJECTS = 200_000
MAX_DEPTH = 100
_MAX_COMPRESSION = 1100
_FAULTS = (OSError, ValueError, KeyError, RuntimeError, TypeError, OverflowError, MemoryError, IndexError, EOFError)
"""What h5py raises for a damaged file."""


class Hdf5File:
    """A `Weights` keyed by each array's path. It holds no file open, and says so if the file is replaced."""

    def __init__(self, label: str, source: Path | bytes, span: tuple[int, int] | None = None) -> None:
        """`span` is the offset and size of the HDF5 data within the source."""
        self.label = label
        self.files: Sequence[Path] = [source] if isinstance(source, Path) else []
        self.entries: dict[str, StoredTensor] = {}
        self.attributes: dict[str, Mapping[str, Any]] = {}
        """Of each group that has any, by its path. Text is decoded."""
        self._source, self._span = source, span
        self._stamp = _stamp(source)
        with self._opened() as file:
            self._walk(file)

    def read(self, key: str, region: Region | None = None) -> Array:
        wanted = wanted_region(self, key, region)
        if _stamp(self._source) != self._stamp:
            raise GraphError(f"{self.label} has changed or gone since it was opened. Load it again.")
        with self._opened() as file:
            stored = file[key]
            if stored.nbytes > min(MAX_ARRAY_BYTES, _MAX_COMPRESSION * max(stored.id.get_storage_size(), 1024)):
                raise GraphError(f'"{key}" in {self.label} claims {stored.nbytes:,} bytes, which is past the limit.')
            value = np.asarray(stored[()])
            if stored.attrs.get("dtype") == "bfloat16":  # which HDF5 lacks
                return wanted.view((value.view("<u2").astype(np.uint32) << 16).view(np.float32))
            return wanted.view(value.astype(_native(value.dtype)))

    def fault(self, key: str, region: Region | None = None) -> str | None:
        return None

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with needs_package("h5py", "reading a Keras file"):
            import h5py

        try:
            with self._stream() as stream, h5py.File(stream, "r") as file:
                yield file
        except GraphError:
            raise
        except _FAULTS as error:
            if "truncated" in str(error):
                raise GraphError(f"{self.label} is truncated. Copy or download it again.") from None
            raise GraphError(f"{self.label} is a damaged HDF5 file: {error}") from None

    def _stream(self) -> BinaryIO:
        whole = self._source.open("rb") if isinstance(self._source, Path) else io.BytesIO(self._source)
        return whole if self._span is None else io.BufferedReader(_Window(whole, *self._span))

    def _walk(self, file: Any) -> None:
        """Through h5py's low-level calls, which take a third of the time of its groups."""
        from h5py import Group, h5a, h5d, h5g, h5l, h5o

        groups = [("", file["/"].id)]
        seen = {groups[0][1]}
        for path, group in groups:
            if len(groups) + len(self.entries) > MAX_OBJECTS or path.count("/") > MAX_DEPTH:
                raise GraphError(f"{self.label} has over {MAX_OBJECTS:,} objects, or nests them over {MAX_DEPTH} deep.")
            if h5a.get_num_attrs(group):
                self.attributes[path[:-1]] = {name: _decoded(value) for name, value in Group(group).attrs.items()}
            for name, kind in _links(group):
                key = path + name.decode(errors="replace")
                member = h5o.open(group, name) if kind == h5l.TYPE_HARD else None
                storage = member.get_create_plist() if isinstance(member, h5d.DatasetID) else None
                is_elsewhere = storage is not None and (
                    storage.get_external_count() or storage.get_layout() == h5d.VIRTUAL
                )
                if is_elsewhere or kind == h5l.TYPE_EXTERNAL:
                    raise GraphError(f'"{key}" in {self.label} refers to another file, which is never read.')
                if storage is not None and (entry := _entry(member)):
                    self.entries[key] = entry
                elif isinstance(member, h5g.GroupID) and member not in seen:
                    seen.add(member)
                    groups.append((f"{key}/", member))


def _links(group: Any) -> list[tuple[bytes, int]]:
    found: list[tuple[bytes, int]] = []
    group.links.iterate(lambda name, link: found.append((name, link.type)), info=True)
    return found


def _entry(array: Any) -> StoredTensor | None:
    from h5py import Dataset

    dtype, shape = array.dtype, array.shape
    if shape is not None and dtype.kind in "biufcSO":
        return StoredTensor(dtype_of(np.empty(0, _native(dtype))), shape)
    return (
        StoredTensor("float32", shape)
        if shape is not None and Dataset(array).attrs.get("dtype") == "bfloat16"
        else None
    )


def _native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(object) if dtype.kind in "SO" else np.dtype(dtype.name)


def _decoded(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [_decoded(item) for item in value.ravel().tolist()]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _stamp(source: Path | bytes) -> object:
    try:
        return isinstance(source, Path) and ((status := source.stat()).st_size, status.st_mtime_ns)
    except OSError:
        return None


class _Window(io.RawIOBase):
    """A stored member of a zip. Python's own reader starts again from the top at each seek backwards."""

    def __init__(self, whole: BinaryIO, start: int, size: int) -> None:
        self._whole, self._start, self._size, self._position = whole, start, size, 0

    def readable(self) -> bool:
        return True

    seekable: Callable[..., bool] = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._whole.seek(self._start + self._position)
        data = self._whole.read(max(0, min(len(buffer), self._size - self._position)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._whole.close()
        super().close()
