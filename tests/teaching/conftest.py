import sys
from pathlib import Path

import pytest

BUILDERS = Path(sys.prefix) / "site"


@pytest.fixture
def jupyterlite(monkeypatch):
    if not BUILDERS.exists():
        pytest.skip("scripts/install.sh installs JupyterLite")
    monkeypatch.syspath_prepend(BUILDERS)
    monkeypatch.setenv("PYTHONPATH", str(BUILDERS))
    monkeypatch.setenv("JUPYTER_PATH", str(BUILDERS / "share" / "jupyter"))
