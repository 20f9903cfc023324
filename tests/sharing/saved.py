"""Reads what a widget saves, and drives a widget as a browser would."""

import base64
import gzip
import json
import re

import nbformat
from nbclient import NotebookClient

from tests.data import ROOT
from tests.front_end import FrontEnd

MODELS = ROOT / "examples/models"
CLASSIFIER = MODELS / "shapes/model.ckpt.meta"
REGRESSION = MODELS / "regression/model.ckpt.meta"
PARTS = ("_snapshot_scopes", "_snapshot_details", "_snapshot_latest")
WIDGET_STATE = "application/vnd.jupyter.widget-state+json"


def unpacked(traits):
    return [json.loads(gzip.decompress(base64.b64decode(traits[name]["data"]))) for name in PARTS]


def page_traits(path):
    return json.loads(re.search(r'id="state">(.*?)</script>', path.read_text("utf-8"))[1])["traits"]


def outcomes(path):
    return {key: outcome for part in unpacked(page_traits(path)) for key, outcome in part["outcomes"].items()}


def executed(*cells):
    """A notebook that nbclient has run, with no browser."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells], metadata=kernel)
    return NotebookClient(notebook, timeout=120, startup_timeout=120).execute()


def saved_traits(notebook):
    models = notebook.metadata["widgets"][WIDGET_STATE]["state"].values()
    return [model["state"] for model in models if "_start" in model["state"]]


def run(widget, node, **options):
    assert FrontEnd(widget).run(node, **options)["state"] == "done"
