"""Checkpoints, V2 and V1."""

import os
from pathlib import Path

from graphwidget.errors import GraphError
from graphwidget.formats.checkpoint.bundle import Bundle
from graphwidget.formats.checkpoint.files import checkpoint_prefix, index_file, table_files
from graphwidget.formats.checkpoint.slice_tables import SliceTables
from graphwidget.formats.checkpoint.writer import merge_checkpoints, write_checkpoint, write_slice_tables
from graphwidget.model.weights import Weights

__all__ = ["checkpoint_prefix", "merge_checkpoints", "open_checkpoint", "write_checkpoint", "write_slice_tables"]


def open_checkpoint(prefix: Path) -> Weights:
    """Reads what the checkpoint lists, and none of its values."""
    if os.path.isfile(index_file(prefix)):
        return Bundle(prefix)
    if files := table_files(prefix):
        return SliceTables(prefix, files)
    if os.path.isfile(prefix):
        return SliceTables(prefix, [prefix])  # which says what is wrong with it
    raise GraphError(
        f"There is no checkpoint at {prefix}: {index_file(prefix).name} is missing. "
        "A checkpoint's data files can be read only with the index beside them."
    )
