"""A static JupyterLite site of some notebooks, whose kernel starts with graphwidget installed."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from graphwidget.site.contents import copy_contents, lessons_folder
from graphwidget.site.lite import check_installed, run_jupyterlite
from graphwidget.site.output import check_replaceable, publish
from graphwidget.site.packages import FROM_PYODIDE, packages_of_distribution, write_wheels


@dataclass(frozen=True)
class Site:
    notebooks: list[str]
    """Paths inside the site's files."""
    file_count: int
    lacking: list[str]
    """The optional packages that a self-hosted Pyodide does not have."""


def build_site(out: Path, folder: Path | None = None, pyodide: Path | None = None) -> Site:
    """With no `folder`, of the lessons. With no `pyodide`, the browser takes it from Pyodide's own CDN."""
    check_installed()
    check_replaceable(out)
    packages = packages_of_distribution(pyodide) if pyodide else list(FROM_PYODIDE)
    with tempfile.TemporaryDirectory() as name:
        source, built = Path(name, "source").resolve(), Path(name, "built").resolve()
        files = copy_contents(folder or lessons_folder(), source / "files")
        run_jupyterlite(source, built, packages, write_wheels(source / "pypi"), pyodide)
        publish(built, out)
    notebooks = [path for path in files if path.endswith(".ipynb")]
    return Site(notebooks, len(files), [name for name in FROM_PYODIDE if name not in packages])
