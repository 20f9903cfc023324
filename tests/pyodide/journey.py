"""What a user does, as a script that prints its findings. It runs both in Pyodide and in ordinary Python."""

import json
import tempfile
from pathlib import Path

import numpy as np

import graphwidget as gw
from tests.front_end import FrontEnd
from tests.view.panels.asking import node, variable

REGRESSION = "examples/models/regression/model.ckpt.meta"
X = np.linspace(-1, 1, 32).reshape(-1, 1)
FEEDS = {"x": X, "y": X * X, "learning_rate": 0.1}
LARGE = 2**40
TYPES = {"int32": "DT_INT32", "int64": "DT_INT64", "float64": "DT_DOUBLE", "object": "DT_STRING"}


def train_and_save(folder):
    graph = gw.load(REGRESSION)
    with graph.session(save_dir=folder) as session:
        before = session.run("loss/mean:0", FEEDS)
        for _ in range(20):
            session.run("train", FEEDS)
        session.run("save/control_dependency", {"save/Const": "trained"})
    trained = gw.load(graph.save(folder / "trained.meta"))
    frozen = gw.load(trained.subgraph("prediction", freeze=True).save(folder / "frozen.pb"))
    return [float(before), float(trained.run("loss/mean:0", FEEDS)), float(frozen.run("prediction:0", {"x": X})[0, 0])]


def train_in_the_widget(folder):
    front = FrontEnd(gw.GraphWidget(REGRESSION, feeds=FEEDS))
    options = {"roles": front.widget.roles, "aside": [], "fold": True}
    labels = [item["label"] for item in front.ask("scope", options=options, path="hidden")["items"]]
    front.start("train", rounds=1_000_000, plot="loss/mean:0")
    early = front.status_when(lambda status: len(status["curve"]) > 1)
    later = front.status_when(lambda status: status["curve"][-1][0] > early["curve"][-1][0])
    front.ask("cancel_run")
    states = [later["state"], front.status_when()["state"]]
    page = front.widget.to_html(folder / "page.html").read_text("utf-8")
    front.widget.close()
    return {"labels": labels, "states": states, "exported": "_snapshot_scopes" in page}


def run_op(op, *inputs, **attrs):
    feeds = {f"in{number}": value for number, value in enumerate(inputs)}
    text = "".join(node(name, "Placeholder", dtype=f"type: {TYPES[each.dtype.name]}") for name, each in feeds.items())
    graph = gw.load((text + node("op", op, *feeds, **attrs)).encode())
    return [value.tolist() for value in graph.run(list(graph.nodes["op"].outputs), feeds)]


def large_integers():
    """NumPy's default integer has 32 bits in Pyodide."""
    wide, narrow, int64 = np.int64, np.int32, "type: DT_INT64"
    words = np.array([b"a", b"a longer word"], object)
    return [
        run_op("Mean", narrow([2**30] * 4), narrow(0), T="type: DT_INT32"),
        run_op("Range", wide(LARGE), wide(3 * LARGE), wide(LARGE), Tidx=int64),
        run_op("StringToHashBucketFast", words, num_buckets=f"i: {LARGE}"),
        run_op("StringToHashBucket", words, num_buckets=f"i: {LARGE}"),
        run_op("StatelessRandomUniformInt", narrow([2]), wide([LARGE, 1]), wide(0), wide(LARGE), dtype=int64),
        run_op("UnravelIndex", wide([LARGE - 1]), wide([2**20, 2**20]), Tidx=int64),
        run_op("SparseReshape", wide([[3, LARGE - 1]]), wide([4, LARGE]), wide([LARGE, 4])),
        run_op("SparseReorder", wide([[3, LARGE - 1], [3, 5]]), wide([1, 2]), wide([4, LARGE]), T=int64),
        run_op("StridedSlice", wide([1, 2, 3]), wide([1]), wide([2**63 - 1]), wide([1]), T=int64, Index=int64),
        run_op("OneHot", wide([LARGE + 1]), narrow(2), wide(1), wide(0), T=int64),
        run_op("Bincount", narrow([1, 1]), narrow(2), wide([LARGE, 1]), T=int64),
        run_op("Cast", np.float64([LARGE]), SrcT="type: DT_DOUBLE", DstT=int64),
        run_op("StringToNumber", np.array([b"%d" % LARGE], object), out_type=int64),
        str(gw.load(variable("table", 100_000, 100_000).encode()).costs()),
    ]


with tempfile.TemporaryDirectory() as name:
    found = {"losses": train_and_save(Path(name)), "widget": train_in_the_widget(Path(name))}
print(json.dumps(found | {"integers": large_integers(), "index_bytes": np.dtype(np.intp).itemsize}))
