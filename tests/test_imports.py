"""Each test needs a process of its own, since other tests have imported TensorFlow into this one."""

import subprocess
import sys

import pytest

from tests.data import ROOT

MODEL = ROOT / "examples" / "models" / "shapes" / "model.ckpt.meta"

GRAPHWIDGET = """
import numpy as np
import graphwidget as gw

feeds = {"images:0": np.random.default_rng(0).random((3, 12, 12, 1)), "keep_prob:0": 1.0}
graph = gw.load(sys.argv[1])
ours = graph.run("classifier/logits/BiasAdd:0", feeds)
gw.GraphWidget(graph, selected="probabilities")
"""
TENSORFLOW = """
import tensorflow.compat.v1 as tf

session = tf.Session(graph=tf.Graph())
with session.graph.as_default():
    tf.train.import_meta_graph(sys.argv[1]).restore(session, sys.argv[1].removesuffix(".meta"))
"""
COMPARE = """
theirs = session.run("classifier/logits/BiasAdd:0", feeds)
np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)
np.testing.assert_allclose(gw.load(session).run("classifier/logits/BiasAdd:0", feeds), theirs, rtol=1e-3, atol=1e-4)
"""


def run_python(source):
    done = subprocess.run([sys.executable, "-c", f"import sys\n{source}", MODEL], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_graphwidget_loads_neither_tensorflow_nor_the_widget_libraries():
    modules = set(run_python("import graphwidget; print(*sys.modules)").split())
    assert "graphwidget" in modules
    assert not modules & {"tensorflow", "anywidget", "ipywidgets", "IPython", "scipy", "networkx"}


@pytest.mark.parametrize(
    "parts",
    [(TENSORFLOW, GRAPHWIDGET), (GRAPHWIDGET, "assert 'tensorflow' not in sys.modules", TENSORFLOW)],
    ids=["tensorflow first", "graphwidget first"],
)
def test_graphwidget_and_tensorflow_agree_in_one_process(parts):
    pytest.importorskip("tensorflow")
    run_python("\n".join([*parts, COMPARE]))


WITHOUT_PACKAGES = """
sys.modules.update(dict.fromkeys(["cramjam", "scipy", "PIL", "ml_dtypes", "networkx", "google_crc32c"]))
import tempfile
from pathlib import Path
import numpy as np
import graphwidget as gw

graph = gw.load(Path(sys.argv[1]).parent.parent / "regression")
x = np.linspace(-1, 1, 32).reshape(-1, 1)
feeds = {"x": x, "y": x * x, "learning_rate": 0.1}
with tempfile.TemporaryDirectory() as folder, graph.session(save_dir=folder) as session:
    before = session.run("loss/mean:0", feeds)
    for _ in range(20):
        session.run("descent", feeds)
    after = session.run("loss/mean:0", feeds)
    assert after < before
    session.run("save/control_dependency", {"save/Const": "trained"})
    assert gw.load(graph.save(f"{folder}/trained.meta")).run("loss/mean:0", feeds) == after
    gw.GraphWidget(graph).to_html(f"{folder}/page.html", weights=True)

NEEDY = b'''
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "file" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
node { name: "scipy" op: "Lgamma" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
node { name: "pillow" op: "DecodePng" input: "file" }
node { name: "ml_dtypes" op: "Cast" input: "x" attr { key: "DstT" value { type: DT_BFLOAT16 } } }
'''
needy = gw.load(NEEDY)
uses = [lambda name=name: needy.run(f"{name}:0", {"x": 1, "file": b""}) for name in ("scipy", "pillow", "ml_dtypes")]
for use in [*uses, needy.to_networkx]:
    try:
        use()
    except gw.GraphError as error:
        print(error)
"""


def test_an_ordinary_model_needs_none_of_the_larger_packages_and_what_does_names_its_package():
    errors = run_python(WITHOUT_PACKAGES).splitlines()
    for error, package in zip(errors, ["scipy", "pillow", "ml_dtypes", "networkx"], strict=True):
        assert f"pip install {package}`" in error
