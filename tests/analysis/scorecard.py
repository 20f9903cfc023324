"""How often the first output is a right one, with names and without: `python -m tests.analysis.scorecard`."""

import json
from pathlib import Path

import graphwidget as gw
from tests.data import DATA, corpus_models
from tests.sketches import anonymous, graph_of


def first_outputs(graph_def):
    """With names and without. Signatures and collections are left out of both, since they give the answer away."""
    nameless, new = anonymous(graph_def)
    old = {value: key for key, value in new.items()}
    named, unnamed = (graph.outputs()[0].name if graph.outputs() else "" for graph in (graph_of(graph_def), nameless))
    node, _, port = unnamed.rpartition(":")
    return named, f"{old.get(node)}:{port}"


def score():
    """The models that are wrong as saved, as a bare graph and with no names, those that names change, and the total."""
    labels = json.loads(Path(__file__).with_name("right_outputs.json").read_text())
    cases = [(entry["name"], entry["path"], labels["corpus"][entry["name"]]) for entry in corpus_models()]
    cases += [(name, DATA / "faults/files" / name, right) for name, right in labels["faults"].items()]
    found = {"wrong as saved": {}, "wrong as a bare graph": {}, "wrong without names": {}, "changed by names": {}}
    for name, path, right in cases:
        graph = gw.load(path, checkpoint=False)
        firsts = [graph.outputs()[0].name if graph.outputs() else "", *first_outputs(graph._model.graph_def)]
        for wrong, first in zip(found.values(), firsts, strict=False):
            if first not in right:
                wrong[name] = first
        if firsts[1] != firsts[2]:
            found["changed by names"][name] = firsts[1:]
    return found, len(cases)


if __name__ == "__main__":
    found, total = score()
    for title, models in found.items():
        print(f"{title}: {len(models)} of {total}", *(f"  {name}: {first}" for name, first in models.items()), sep="\n")
