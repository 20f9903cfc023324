"""The tour that `graphwidget demo` opens: the first lesson, and the small model that it shows."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from graphwidget.errors import GraphError
from graphwidget.site.contents import lessons_folder

_DEFAULT_FOLDER = Path("graphwidget-tour")
_LESSON = "01_tour.ipynb"
_NOTEBOOK = "tour.ipynb"
_MODEL_FOLDER = Path("models", "shapes")


def open_tour(folder: Path | None = None, jupyter_args: Sequence[str] = ()) -> None:
    """Copies the tour into `folder`, and hands this process over to JupyterLab, which is given `jupyter_args`."""
    if find_spec("jupyterlab") is None:
        raise GraphError(
            "The tour opens in JupyterLab, which this Python does not have. "
            'Run `pip install ".[demo]"` in graphwidget\'s folder, or `pip install jupyterlab`.'
        )
    notebook = _copy_tour((folder or _DEFAULT_FOLDER).absolute())
    print(f"Opening {notebook} in JupyterLab. Press Ctrl-C twice to stop.", flush=True)
    _become(_lab_command(notebook, jupyter_args))


def _copy_tour(folder: Path) -> Path:
    """Adds the files that are missing. One that is there may hold the user's work, so it stays."""
    lessons = lessons_folder()
    copies = {folder / _NOTEBOOK: lessons / _LESSON}
    copies |= {folder / _MODEL_FOLDER / file.name: file for file in (lessons / _MODEL_FOLDER).iterdir()}
    try:
        for path, source in copies.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if not os.path.lexists(path):
                path.write_bytes(source.read_bytes())
    except OSError as error:
        raise GraphError(
            f"Cannot put the tour in {folder}: {error.strerror}. Name another folder: `graphwidget demo FOLDER`."
        ) from None
    return folder / _NOTEBOOK


def _lab_command(notebook: Path, jupyter_args: Sequence[str]) -> list[str]:
    # With the default URL set, the address that the server prints leads to the tour too.
    defaults = {"--ServerApp.root_dir": str(notebook.parent), "--LabApp.default_url": f"/lab/tree/{notebook.name}"}
    if "--allow-root" not in jupyter_args:
        defaults["--ServerApp.allow_root"] = "True"  # in a container, the only user is often root
    given = {argument.partition("=")[0] for argument in jupyter_args}
    options = [f"{name}={value}" for name, value in defaults.items() if name not in given]
    return [sys.executable, "-m", "jupyterlab", *options, *jupyter_args]


def _become(command: list[str]) -> None:
    """Leaves Ctrl-C and other signals to the server, which asks before it stops and shuts its kernels down."""
    if sys.platform == "win32":  # there, exec would give the prompt back while the server runs
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
