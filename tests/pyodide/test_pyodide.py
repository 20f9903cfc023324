"""Real Pyodide under Node, which has no threads, 32-bit indices, and only NumPy, protobuf and anywidget installed."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.data import ROOT

PACKAGES = Path(sys.prefix) / "pyodide"


def findings(*command):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.skipif(not PACKAGES.exists(), reason="scripts/install.sh installs Pyodide's packages")
def test_pyodide_loads_trains_saves_and_serves_the_widget_as_ordinary_python_does():
    found = findings("node", "js/tests/in-pyodide.mjs", "tests/pyodide/journey.py", ROOT, ROOT / "src", PACKAGES)
    expected = findings(sys.executable, "-m", "tests.pyodide.journey")
    assert found["index_bytes"] == 4
    assert found["losses"] == pytest.approx(expected["losses"], rel=1e-4)
    assert found["losses"][1] < found["losses"][0]
    assert found["widget"] == expected["widget"] | {"states": ["running", "cancelled"], "exported": True}
    assert found["integers"] == expected["integers"]
