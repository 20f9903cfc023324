"""Protobuf's pure-Python implementation, which people choose beside old TensorFlow, and which Pyodide has."""

import os
import subprocess
import sys

import numpy as np

import graphwidget as gw
from tests.data import ROOT

MODEL = ROOT / "examples" / "models" / "shapes" / "model.ckpt.meta"
PROGRAM = """
import sys
import numpy as np
from google.protobuf.internal import api_implementation
import graphwidget as gw

assert api_implementation.Type() == "python"
graph = gw.load(sys.argv[1])
feeds = {"images:0": np.ones((1, 12, 12, 1)), "keep_prob:0": 1.0}
frozen = graph.subgraph("probabilities", freeze=True)
copies = [gw.load(frozen.save(name)) for name in ("a.pb", "a.pbtxt", "a.meta")]
np.save("results.npy", [each.run("probabilities:0", feeds) for each in (graph, *copies)])
widget = gw.GraphWidget(frozen, selected="probabilities")
widget.to_html("page.html")
widget.close()
try:
    gw.load(open("a.pb", "rb").read().replace(b"Softmax", b"Soft\\xffax"))
except gw.GraphError as error:
    print(error)
"""


def test_a_model_loads_runs_freezes_saves_and_shows(tmp_path):
    environment = {**os.environ, "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"}
    command = [sys.executable, "-c", PROGRAM, MODEL]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "not UTF-8" in done.stdout
    expected = gw.load(MODEL).run("probabilities:0", {"images:0": np.ones((1, 12, 12, 1)), "keep_prob:0": 1.0})
    np.testing.assert_allclose(np.load(tmp_path / "results.npy"), [expected] * 4, rtol=1e-5)
    assert (tmp_path / "page.html").stat().st_size > 100_000
