"""Puts a site in its folder. The only files that it replaces are unedited ones of an earlier site."""

import hashlib
import json
import os
import shutil
from pathlib import Path

from graphwidget.errors import GraphError

MANIFEST = ".graphwidget-site.json"


def check_replaceable(out: Path) -> list[Path]:
    """Returns the files of the earlier site. Any that were added to it, such as CNAME or .git, are not among them."""
    if not os.path.lexists(out) or (out.is_dir() and not any(out.iterdir())):
        return []
    try:
        digests = dict(json.loads((out / MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError):
        raise GraphError(f"{out} exists, and is not a site that this command built. Name a new folder.") from None
    written = [path for path in _files(out) if path.relative_to(out).as_posix() in digests]
    for path in written:
        if _digest(path) != digests[path.relative_to(out).as_posix()]:
            raise GraphError(f"{path} was edited after the site was built. Move it away, or name a new folder.")
    return written


def publish(built: Path, out: Path) -> None:
    earlier = set(check_replaceable(out))
    digests = {path.relative_to(built).as_posix(): _digest(path) for path in _files(built)}
    for name in digests:
        if os.path.lexists(out / name) and out / name not in earlier and not (out / name).is_dir():
            raise GraphError(f"{out / name} is in the way of the site's own. Move it away, or name a new folder.")
    for path in earlier:
        path.unlink()
    for folder in sorted(
        {folder for path in earlier for folder in path.parents if out in folder.parents}, reverse=True
    ):
        if not any(folder.iterdir()):
            folder.rmdir()
    out.mkdir(parents=True, exist_ok=True)
    # First, so that the folder is known as a site even if the copying is interrupted.
    (out / MANIFEST).write_text(json.dumps(digests, indent=0), "utf-8")
    shutil.copytree(built, out, dirs_exist_ok=True)


def _files(folder: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
