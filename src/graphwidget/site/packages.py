"""What the browser's Python has when it starts.

Compiled packages come from Pyodide. The others are packed from this Python's own, which needs no network and gives the
kernel the same ipywidgets and anywidget as the page. Pyodide unpacks each without reading its requirements, so one
that it lacks blocks nothing.
"""

import json
import re
import zipfile
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path

from graphwidget.errors import GraphError

_ESSENTIAL = ("numpy", "protobuf")
FROM_PYODIDE = (*_ESSENTIAL, "h5py", "ml-dtypes", "pillow", "pyyaml")
"""SciPy and NetworkX are large and seldom needed, so a student installs them when an error asks for it."""
PACKED = ("anywidget", "comm", "flatbuffers", "ipywidgets", "markdown-it-py", "mdurl", "psygnal", "typing-extensions")
_OF_THE_KERNEL = ("micropip", "ipython", "jedi")
_OF_THIS_MACHINE = (".pyc", ".so", ".pyd", ".map")
_NOT_IN_A_WHEEL = ("INSTALLER", "RECORD", "REQUESTED", "WHEEL", "direct_url.json")
_PURE = "py3-none-any"


def packages_of_distribution(folder: Path) -> list[str]:
    """Those of FROM_PYODIDE that a self-hosted Pyodide has."""
    advice = "Unpack pyodide-VERSION.tar.bz2 from Pyodide's releases, not pyodide-core, and name its folder."
    try:
        locked = json.loads((folder / "pyodide-lock.json").read_bytes())["packages"]
        present = {name for name, entry in locked.items() if (folder / entry["file_name"]).is_file()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise GraphError(f"{folder} has no readable pyodide-lock.json. {advice}") from None
    if missing := [name for name in (*_ESSENTIAL, *_OF_THE_KERNEL) if name not in present]:
        raise GraphError(f"The Pyodide in {folder} lacks {', '.join(missing)}. {advice}")
    return [name for name in FROM_PYODIDE if name in present]


def write_wheels(folder: Path) -> list[Path]:
    folder.mkdir(parents=True)
    return [_own_wheel(folder), *(repack(metadata.distribution(name), folder) for name in PACKED)]


def repack(package: metadata.Distribution, folder: Path) -> Path:
    """An installed package that needs no compiled code, as a wheel."""
    if not package.files:
        raise GraphError(f"{package.name} was installed with no list of its files. Build the site in a new venv.")
    paths = {file.as_posix(): Path(file.locate()) for file in package.files if file.parts[0] != ".."}
    return write_wheel(folder, package, _portable(paths))


def write_wheel(folder: Path, package: metadata.Distribution, files: Mapping[str, bytes]) -> Path:
    stem = f"{re.sub(r'[-_.]+', '_', package.name).lower()}-{package.version}"
    info = next((name.partition("/")[0] for name in files if ".dist-info/" in name), f"{stem}.dist-info")
    # Without its requirements, so that `%pip install` of it, or of what needs it, finds nothing to fetch.
    written = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {package.name}\nVersion: {package.version}\n".encode(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {_PURE}\n".encode(),
    }
    written[f"{info}/RECORD"] = _record([*written, f"{info}/RECORD"])
    with zipfile.ZipFile(path := folder / f"{stem}-{_PURE}.whl", "w") as wheel:
        for name, content in written.items():
            wheel.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return path


def _own_wheel(folder: Path) -> Path:
    """From the code that is running, since an editable install lists none of its files."""
    root, package = Path(__file__).parents[1], metadata.distribution("graphwidget")
    paths = {
        path.relative_to(root.parent).as_posix(): path
        for path in sorted(root.rglob("*"))
        if path.relative_to(root).parts[0] not in ("cli", "demo", "site")
    }
    paths |= {file.as_posix(): Path(file.locate()) for file in package.files or () if "licenses" in file.parts}
    return write_wheel(folder, package, _portable(paths))


def _portable(paths: Mapping[str, Path]) -> dict[str, bytes]:
    return {
        name: path.read_bytes()
        for name, path in paths.items()
        if path.suffix not in _OF_THIS_MACHINE and path.name not in _NOT_IN_A_WHEEL and path.is_file()
    }


def _record(names: Iterable[str]) -> bytes:
    return "".join(f"{name},,\n" for name in names).encode()
