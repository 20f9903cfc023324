"""A small Pyodide distribution: npm's runtime, and the PyPI packages that scripts/install.sh installs for it."""

import hashlib
import json
import shutil
import sys
from importlib import metadata
from pathlib import Path

from graphwidget.site.packages import PACKED, write_wheel
from tests.data import ROOT

RUNTIME = ROOT / "js" / "node_modules" / "pyodide"
PACKAGES = Path(sys.prefix) / "pyodide"
LEFT_TO_THE_SITE = (*PACKED, "jupyterlab-widgets", "widgetsnbextension")
ASKED_FOR = ("numpy", "protobuf", "micropip", "jedi", "parso")


def official_lock():
    return json.loads((RUNTIME / "pyodide-lock.json").read_text())


def write_distribution(folder):
    shutil.copytree(RUNTIME, folder)
    entries = {}
    for package in metadata.distributions(path=[str(PACKAGES)]):
        if (name := package.name.lower().replace("_", "-")) not in LEFT_TO_THE_SITE:
            files = [file for file in package.files if file.parts[0] not in ("..", "bin", "share", "etc")]
            files = [file for file in files if not {"tests", "third_party"} & set(file.parts)]
            wheel = write_wheel(folder, package, {str(file): file.read_binary() for file in files})
            digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
            entries[name] = {"name": name, "version": package.version, "file_name": wheel.name, "sha256": digest}
            entries[name] |= {"install_dir": "site", "package_type": "package", "imports": [], "depends": []}
    entries["jedi"]["depends"] = ["parso"]
    entries["ipython"]["depends"] = [name for name in entries if name not in ("ipython", *ASKED_FOR)]
    (folder / "pyodide-lock.json").write_text(json.dumps(official_lock() | {"packages": entries}))
    return folder
