"""Reads V1 checkpoints: one table per shard, with the values inside it as protos."""

import math
from collections.abc import Sequence
from pathlib import Path

from graphwidget.formats.checkpoint.encoding import DamageError, slice_key
from graphwidget.formats.checkpoint.reader import Checkpoint, Piece, opened_table, slice_region, stored_tensor
from graphwidget.formats.checkpoint.table import Table
from graphwidget.model.dtypes import Array, dtype_number, numpy_dtype
from graphwidget.model.tensors import decode_tensor, encode_shape
from graphwidget.model.weights import StoredTensor
from graphwidget.schema import protos

TableKey = tuple[Table, bytes]


class SliceTables(Checkpoint[TableKey]):
    def __init__(self, prefix: Path, shards: Sequence[Path | bytes]) -> None:
        """A shard that is given as bytes lies inside the file `prefix`."""
        super().__init__(prefix)
        for shard in shards:
            path, content = (self.prefix, shard) if isinstance(shard, bytes) else (shard.absolute(), None)
            self.files.append(path)
            with opened_table(path, content) as table:
                contents = protos.SavedTensorSlices.FromString(table.get(b""))
                if not contents.HasField("meta"):
                    raise DamageError("it lists no tensors. If it is an index, its name must end in .index")
                for tensor in contents.meta.tensor:
                    self._add(tensor, table)

    def _add(self, tensor: protos.SavedSliceMeta, table: Table) -> None:
        stored = stored_tensor(tensor.type, tensor.shape)
        if self.entries.setdefault(tensor.name, stored) != stored:
            raise DamageError(f'it disagrees with another shard about "{tensor.name}"')
        self._pieces.setdefault(tensor.name, []).extend(
            Piece(slice_region(box, stored.shape), (table, slice_key(tensor.name, box))) for box in tensor.slice
        )

    def _check_piece(self, stored: StoredTensor, piece: Piece[TableKey]) -> None:
        """A table that opens is whole, since its footer comes last."""

    def _read_piece(self, stored: StoredTensor, piece: Piece[TableKey]) -> Array:
        table, key = piece.address
        tensor = protos.SavedTensorSlices.FromString(table.get(key)).data.data
        # Decoding would pad a short list, as is right for a constant.
        listed = sum(len(items) for field, items in tensor.ListFields() if field.name.endswith("_val"))
        expected = math.prod(piece.region.shape) * (2 if numpy_dtype(stored.dtype).kind == "c" else 1)
        if listed != expected:
            raise DamageError(f"it holds {listed:,} numbers where its shape needs {expected:,}")
        tensor.dtype = dtype_number(stored.dtype)
        tensor.tensor_shape.CopyFrom(encode_shape(piece.region.shape))
        value = decode_tensor(tensor)
        return value if value.flags.writeable else value.copy()
