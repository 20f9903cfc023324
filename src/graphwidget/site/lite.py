"""Configures and runs JupyterLite's own build."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from graphwidget.errors import GraphError

_INSTALL = 'Run `pip install ".[site]"` in graphwidget\'s folder.'
_BUILDERS = ("jupyterlite_core", "jupyterlite_pyodide_kernel", "jupyter_server")
_KERNEL_EXTENSION = "@jupyterlite/pyodide-kernel-extension"
_EXTENSIONS = (_KERNEL_EXTENSION, "@jupyter-widgets/jupyterlab-manager", "anywidget")
"""Only these, since others that the teacher has installed may need a server."""
_WHEELS_FROM_THE_WORKER = "../../../../pypi"
"""Pyodide resolves a package's address against the kernel's script, in extensions/@jupyterlite/NAME/static/."""
_SETTINGS = {"@jupyterlab/docmanager-extension:plugin": {"defaultViewers": {"markdown": "Markdown Preview"}}}
_LAST_LINES = 8


def check_installed() -> None:
    if not all(map(find_spec, _BUILDERS)):
        raise GraphError(f"Building a site needs JupyterLite. {_INSTALL}")


def run_jupyterlite(source: Path, built: Path, packages: list[str], wheels: list[Path], pyodide: Path | None) -> None:
    """`source` has the contents in files/ and the wheels in pypi/."""
    preloaded = [*packages, *(f"{_WHEELS_FROM_THE_WORKER}/{wheel.name}" for wheel in wheels)]
    kernel: dict[str, object] = {"loadPyodideOptions": {"packages": preloaded}}
    if pyodide:
        kernel["pyodideUrl"] = "./static/pyodide/pyodide.mjs"
    page = {"appName": "graphwidget", "litePluginSettings": {f"{_KERNEL_EXTENSION}:kernel": kernel}}
    build = {
        "apps": ["lab", "notebooks", "tree", "edit"],
        "federated_extensions": [str(_extension(name)) for name in _EXTENSIONS],
        "ignore_contents": [],
        "ignore_sys_prefix": True,
        "no_sourcemaps": True,
        "output_dir": str(built),
    }
    for name, content in {
        "jupyter-lite.json": {"jupyter-lite-schema-version": 0, "jupyter-config-data": page},
        "jupyter_lite_config.json": {"LiteBuildConfig": build},
        "overrides.json": _SETTINGS,
    }.items():
        (source / name).write_text(json.dumps(content), "utf-8")
    command, env = [sys.executable, "-m", "jupyterlite_core", "build"], os.environ | {"PYTHONUTF8": "1"}
    done = subprocess.run(command, cwd=source, env=env, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        said = (done.stderr or done.stdout).strip().splitlines()[-_LAST_LINES:]
        raise GraphError("\n".join(["JupyterLite could not build the site. It said:", *said]))
    (built / ".nojekyll").touch()  # or else GitHub Pages drops the files that start with an underscore
    if pyodide:
        # JupyterLite's own option would copy these hundreds of megabytes twice, and hash them.
        shutil.copytree(pyodide, built / "static" / "pyodide")


def _extension(name: str) -> Path:
    from jupyter_core.paths import jupyter_path

    for folder in jupyter_path("labextensions"):
        if Path(folder, name, "package.json").is_file():
            return Path(folder, name)
    raise GraphError(f"The site needs the JupyterLab extension {name}, which this Python lacks. {_INSTALL}")
