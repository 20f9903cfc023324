"""A run, a cut and the feeds listed for an output all take the same part of a graph."""

import random

import pytest

from graphwidget.analysis.endpoints.needs import needed_feeds
from graphwidget.api.internals import model_of
from graphwidget.model.paths import BodyInstance
from graphwidget.runtime.pruning import GraphElement, prune
from tests.sketch import sketch


@pytest.mark.parametrize("seed", range(30))
def test_all_prunings_agree(seed):
    rng, lines = random.Random(seed), ["n0 Placeholder", "n1 Placeholder", "n2 Const"]
    for node in range(3, 20):
        waits = f"^n{rng.randrange(3)}" * (rng.random() < 0.3)
        lines.append(f"n{node} AddV2 n{rng.randrange(node)} n{rng.randrange(node)} {waits}")
    graph, fed = sketch(lines), rng.sample(range(3, 19), 3)
    top = BodyInstance(model_of(graph).body)
    run = prune(model_of(graph), [GraphElement(top, 19, 0)], [GraphElement(top, node, 0) for node in fed])
    used = {source.node for task in run.tasks for source, _ in task.inputs} & set(fed)
    missing = {element.node for element in run.missing_feeds}

    needed, _ = needed_feeds(model_of(graph), 19, 0, [(node, 0) for node in fed])
    assert needed == [(node, 0) for node in sorted(used | missing)]
    cut = graph.subgraph("n19", [f"n{node}" for node in used])
    assert set(cut.nodes) == {f"n{node}" for node in {task.node for task in run.tasks} | used | missing}
