"""The notebooks and other files that a student sees."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from graphwidget.errors import GraphError
from graphwidget.site.output import MANIFEST

MOST_FILES = 5_000
MOST_BYTES = 1_000_000_000
_KERNEL = {"name": "python", "display_name": "Python (Pyodide)", "language": "python"}
_TOOL_FOLDERS = ("__pycache__", "node_modules")
_SIGNS_OF_NO_CONTENT = (MANIFEST, "pyvenv.cfg", "conda-meta")
"""An earlier site or a Python environment, inside the teacher's folder."""


def lessons_folder() -> Path:
    """A wheel carries them, and a checkout has them at its top."""
    here = Path(__file__).parent
    return here / "lessons" if (here / "lessons").is_dir() else here.parents[2] / "examples"


def copy_contents(folder: Path, target: Path) -> list[str]:
    """Returns the paths of the copies, with the top folder's first, and lesson 2 before lesson 10."""
    if not folder.is_dir():
        raise GraphError(f"{folder} is not a folder. Name the folder that holds your notebooks and their models.")
    paths, size = [], 0
    for path in _files(folder):
        paths.append(path.relative_to(folder).as_posix())
        size += path.stat().st_size
        if len(paths) > MOST_FILES or size > MOST_BYTES:
            raise GraphError(
                f"A site can hold {MOST_FILES:,} files and {MOST_BYTES // 10**9} GB, and {folder} has more. "
                "Put the notebooks and their models in a folder of their own."
            )
    if not any(name.endswith(".ipynb") for name in paths):
        raise GraphError(f"{folder} has no notebook. Name a folder with .ipynb files in it.")
    for name in paths:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".ipynb"):
            (target / name).write_text(_for_the_browser(folder / name), "utf-8")
        else:
            shutil.copyfile(folder / name, target / name)
    return sorted(paths, key=lambda name: (name.count("/"), re.sub(r"\d+", lambda digits: digits[0].zfill(9), name)))


def _files(folder: Path, around: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Hidden files stay behind, since that is where passwords and version control live."""
    if folder.resolve() in around:
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name in _TOOL_FOLDERS:
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not any(os.path.lexists(path / sign) for sign in _SIGNS_OF_NO_CONTENT):
            yield from _files(path, (*around, folder.resolve()))


def _for_the_browser(path: Path) -> str:
    """With the name of the teacher's own kernel, each student would be asked to choose one."""
    try:
        notebook = json.loads(path.read_bytes())
        notebook["metadata"] = {**notebook.get("metadata", {}), "kernelspec": _KERNEL}
    except (ValueError, TypeError, AttributeError):
        raise GraphError(f"{path} is not a notebook that Jupyter can open. Mend it, or move it away.") from None
    return json.dumps(notebook, indent=1)
