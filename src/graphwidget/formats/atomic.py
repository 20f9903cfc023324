"""Writes a file so that it appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from graphwidget.errors import GraphError


@contextmanager
def atomic_file(path: Path, *, overwrite: bool) -> Iterator[BinaryIO]:
    """What is written takes the place of `path` when the block ends without an error.

    A file that is overwritten keeps its mode, and a link keeps leading to it.
    """
    if not overwrite and os.path.lexists(path):
        raise _already_exists(path)
    if not os.path.isdir(path.parent):
        raise GraphError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")
    target = Path(os.path.realpath(path))
    if os.path.lexists(target) and not os.path.isfile(target):
        raise GraphError(f"Cannot write {path}: it is not a regular file. Choose another name.")
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if not overwrite:
            target.touch(exist_ok=False)  # unlike a rename, this fails if the file has appeared meanwhile
        draft.replace(target)
    except FileExistsError:
        raise _already_exists(path) from None
    except OSError as error:
        raise GraphError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def _already_exists(path: Path) -> GraphError:
    return GraphError(f"{path} already exists. Choose another name, or pass `overwrite=True`.")
