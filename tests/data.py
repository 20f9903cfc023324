"""The models that live outside the project, in the folder that GRAPHWIDGET_TEST_DATA names."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("GRAPHWIDGET_TEST_DATA", "unset")).resolve()
REFERENCE = DATA / "reference"
CORPUS = DATA / "corpus"
HAS_DATA = "GRAPHWIDGET_TEST_DATA" in os.environ

needs_data = pytest.mark.skipif(not HAS_DATA, reason="GRAPHWIDGET_TEST_DATA is not set")


def corpus_models():
    """The manifest's entries, each with its `path`. Empty without the data, which skips a parametrized test."""
    entries = json.loads((CORPUS / "manifest.json").read_text()) if HAS_DATA else []
    return [entry | {"path": CORPUS / entry["entry"]} for entry in entries if entry["kind"] != "test_suite"]


def reference_cases():
    return sorted(path.parent for path in REFERENCE.glob("*/case.json"))


each_corpus_model = pytest.mark.parametrize("entry", corpus_models(), ids=lambda entry: entry["name"])
each_reference_case = pytest.mark.parametrize("folder", reference_cases(), ids=lambda folder: folder.name)


FAMILY = DATA / "family"


def each_family_model(*kinds):
    """`kinds` are the beginnings of the kinds in the manifest."""
    manifest = FAMILY / "manifest.json"
    entries = json.loads(manifest.read_text()) if manifest.exists() else []
    chosen = [entry | {"path": FAMILY / entry["entry"]} for entry in entries if entry["kind"].startswith(kinds)]
    return pytest.mark.parametrize("entry", chosen, ids=lambda entry: entry["name"])
