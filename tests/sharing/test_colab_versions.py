"""A real kernel on the IPython and ipywidgets that Colab pins, spoken to as a browser would."""

import io
import os
import sys
import time
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel
from PIL import Image

from tests.sharing.saved import REGRESSION

PINNED = Path(sys.prefix) / "colab"
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"

pytestmark = pytest.mark.skipif(not PINNED.exists(), reason="scripts/test.sh installs Colab's versions")


class Kernel:
    def __init__(self, client):
        self.client = client
        self.heard = []
        self.widget = None

    def send(self, kind, content, buffers=None, **metadata):
        """Returns what the kernel published in answer."""
        message = self.client.session.msg(kind, content, metadata=metadata)
        self.client.session.send(self.client.shell_channel.socket, message, buffers=buffers)
        answers = []
        while not answers or answers[-1][1].get("execution_state") != "idle":
            heard = self.client.get_iopub_msg(timeout=120)
            assert heard["msg_type"] != "error", "\n".join(heard["content"]["traceback"])
            if heard["parent_header"].get("msg_id") == message["header"]["msg_id"]:
                answers.append((heard["msg_type"], heard["content"]))
        self.heard += answers
        return answers

    def execute(self, code, cell="any"):
        content = {"code": code, "silent": False, "allow_stdin": True}
        return self.send("execute_request", content, colab={"cell_id": cell})

    def show(self, code, cell):
        shown = [content["data"] for kind, content in self.execute(code, cell) if "data" in content]
        (data,) = [data for data in shown if WIDGET_VIEW in data]
        self.widget = data[WIDGET_VIEW]["model_id"]
        return data

    def ask(self, request, buffers=None, **query):
        key = f"{request} {len(self.heard)}"
        message = {"requests": [{"id": key, "request": request, "query": query}]}
        while True:
            content = {"comm_id": self.widget, "data": {"method": "custom", "content": message}}
            for _, answer in self.send("comm_msg", content, buffers):
                for reply in answer.get("data", {}).get("content", {}).get("replies", []):
                    if reply["id"] == key:
                        return reply["reply"]
            message, buffers = {"poll": key}, None
            time.sleep(0.01)

    def ended_run(self):
        deadline = time.monotonic() + 60
        while (status := self.ask("last_run")["status"])["state"] == "running":
            assert time.monotonic() < deadline
        return status


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    path = os.pathsep.join([str(PINNED), *filter(None, [os.environ.get("PYTHONPATH")])])
    env = os.environ | {"PYTHONPATH": path, "IPYTHONDIR": str(tmp_path_factory.mktemp("ipython"))}
    manager, client = start_new_kernel(startup_timeout=120, env=env)
    started = Kernel(client)
    started.execute(
        "%load_ext graphwidget\nimport IPython, ipywidgets, graphwidget as gw\n"
        "assert (IPython.__version__, ipywidgets.__version__) == ('7.34.0', '7.7.1')"
    )
    yield started
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.mark.parametrize("code", ["%graph {}", "gw.load({!r})", "display(gw.GraphWidget({!r}))"])
def test_a_graph_shows_with_its_summary_and_its_static_picture(kernel, code):
    assert "Placeholders" in kernel.show(code.format(str(REGRESSION)), code)["text/html"]
    png, before = io.BytesIO(), len(kernel.heard)
    Image.new("RGB", (4, 4)).save(png, "PNG")
    assert kernel.ask("drawn") == {"wants_still": True}
    kernel.ask("keep_still", buffers=[png.getvalue()])
    (update,) = [content for kind, content in kernel.heard[before:] if kind == "update_display_data"]
    assert "image/png" in update["data"]


def test_a_widget_in_a_box_has_a_summary_too(kernel):
    kernel.execute(f"boxed = gw.GraphWidget({str(REGRESSION)!r})")
    assert "Placeholders" in str(kernel.execute("ipywidgets.VBox([ipywidgets.HBox([boxed])])"))
    assert "Placeholders" not in str(kernel.execute("ipywidgets.VBox([])"))


def test_a_widget_runs_and_its_training_ends_when_its_cell_is_run_again(kernel):
    kernel.show(f"w = %graph {REGRESSION}\nw", "training")
    run = {"fed": [], "texts": {}, "plot": None, "repeats": False}
    kernel.ask("start_run", node="prediction", rounds=1, **run)
    assert kernel.ended_run()["state"] == "done"
    kernel.execute("assert list(w.results) == ['prediction:0']\nw.expanded = ['gradients']")
    kernel.ask("start_run", node="train", rounds=1_000_000, **run)
    kernel.execute("assert 'gradient' in w.roles")
    assert kernel.ask("last_run")["status"]["state"] == "running"
    kernel.execute("'edited since'", "training")
    assert kernel.ended_run()["state"] == "cancelled"
    kernel.execute("w.close()")
