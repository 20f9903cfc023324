"""The layout of real models: Python gives the scopes, and js/tests/corpus.test.ts lays them out."""

import json
import os
import subprocess

import pytest

import graphwidget as gw
from graphwidget.view.picture.start import first_expanded
from tests.data import ROOT, corpus_models, needs_data
from tests.view.test_picture import Looker

OPENED = 4


def open_scopes(graph, roles):
    """The top level, what starts open, and then, time after time, the largest closed scope in sight."""
    looker = Looker(graph, roles)
    scopes = {path: looker.scope(path) for path in ["", *first_expanded(looker.view, looker.options)]}
    for _ in range(OPENED):
        items = [item for scope in scopes.values() for item in scope["items"]]
        if closed := [(item["count"], item["scope"]) for item in items if item["scope"] not in (None, *scopes)]:
            scopes[max(closed)[1]] = looker.scope(max(closed)[1])
    return list(scopes.values())


@needs_data
@pytest.mark.skipif(not (ROOT / "js/node_modules").exists(), reason="needs `npm ci` in js/")
def test_real_models_open_without_overlaps(tmp_path):
    pictures = {}
    for entry in corpus_models():
        graph = gw.load(entry["path"])
        pictures |= {f"{entry['name']}, {roles}": open_scopes(graph, roles) for roles in ("Model", "Everything")}
        assert pictures[f"{entry['name']}, Everything"][0]["items"]
    (tmp_path / "pictures.json").write_text(json.dumps(pictures))
    done = subprocess.run(
        ["node", "node_modules/vitest/vitest.mjs", "run", "corpus", "--testTimeout=60000"],
        cwd=ROOT / "js",
        env=os.environ | {"GRAPHWIDGET_PICTURES": str(tmp_path / "pictures.json"), "NO_COLOR": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{2 * len(pictures)} passed" in done.stdout
