"""Writes files so that they appear whole or not at all. One that is replaced keeps its mode and the links to it."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from graphwidget.errors import GraphError


class Replacement:
    """Files that take their places together, when the `with` block ends without an error."""

    def __init__(self) -> None:
        self._moves: list[tuple[Path, Path]] = []
        self._temporary: list[Path] = []

    @contextmanager
    def file(self, path: Path) -> Iterator[BinaryIO]:
        target = _target(path)
        draft = self._beside(target)
        with _writing(path), draft.open("xb") as file:
            self.move(draft, target)
            yield file
            file.flush()
            os.fsync(file.fileno())

    def move(self, source: Path, path: Path) -> None:
        target = _target(path)
        if os.path.exists(target):
            with _writing(path):
                shutil.copymode(target, source)
        if os.path.realpath(source) != str(target):
            self._moves.append((source, target))

    def __enter__(self) -> "Replacement":
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure is None:
            self._publish()
        self._clean_up()

    def _publish(self) -> None:
        steps, done = [], []
        for source, target in self._moves:
            if os.path.exists(target) and (source, target) != self._moves[-1]:  # kept until no later step can fail
                steps.append((target, self._beside(target)))
            steps.append((source, target))
        try:
            for source, target in steps:
                with _writing(target):
                    source.replace(target)
                done.append((source, target))
        except BaseException:
            for source, target in reversed(done):
                target.replace(source)
            self._clean_up()
            raise

    def _beside(self, target: Path) -> Path:
        self._temporary.append(target.with_name(f".{secrets.token_hex(8)}.tmp"))
        return self._temporary[-1]

    def _clean_up(self) -> None:
        for path in filter(os.path.lexists, self._temporary):
            path.unlink()


@contextmanager
def atomic_file(path: Path, *, overwrite: bool) -> Iterator[BinaryIO]:
    """What is written takes the place of `path` when the block ends without an error."""
    if not overwrite and os.path.lexists(path):
        raise _already_exists(path)
    with Replacement() as replacement:
        with replacement.file(path) as file:
            yield file
        if not overwrite:
            with _writing(path):
                path.touch(exist_ok=False)  # unlike a rename, this fails if the file has appeared meanwhile


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """A new folder to fill, which becomes `path` when the block ends without an error. It replaces nothing."""
    if os.path.lexists(path):
        raise _already_exists(path)
    draft = _target(path).with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with _writing(path):
            draft.mkdir()
            yield draft
            draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _target(path: Path) -> Path:
    if not os.path.isdir(path.parent):
        raise GraphError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")
    target = Path(os.path.realpath(path))
    if os.path.lexists(target) and not os.path.isfile(target):
        raise GraphError(f"Cannot write {path}: it is not a regular file. Choose another name.")
    return target


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise _already_exists(path) from None
    except OSError as error:
        raise GraphError(f"Cannot write {path}: {error.strerror}.") from None


def _already_exists(path: Path) -> GraphError:
    return GraphError(f"{path} already exists. Choose another name, or pass `overwrite=True`.")
