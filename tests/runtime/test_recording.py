"""What a run from the widget keeps."""

import numpy as np

from graphwidget.model.paths import BodyInstance
from graphwidget.runtime import recording
from graphwidget.runtime.recording import NanFinder, Recording
from tests.sketch import sketch

CHAIN = "x Placeholder \n a Neg x \n b Neg a \n c Neg b"


def observe(graph, fetch, value, observer):
    graph.session()._runner.run([fetch], {"x:0": value}, [observer])
    return observer


def kept_arrays(graph, kept):
    body = graph._model.body
    return [kept.output(BodyInstance(body), body.index[name], 0) for name in "abc"]


def test_values_past_the_budget_keep_only_their_shape(monkeypatch):
    monkeypatch.setattr(recording, "MOST_KEPT_BYTES", 1000)
    graph = sketch(CHAIN)
    outputs = kept_arrays(graph, observe(graph, "c:0", np.ones(100), Recording()))
    assert [(each.shape, each.array is not None) for each in outputs] == [
        ((100,), True),
        ((100,), False),
        ((100,), False),
    ]


def test_values_are_still_kept_past_the_last_kept_step(monkeypatch):
    monkeypatch.setattr(recording, "MOST_STEPS", 1)
    graph = sketch(CHAIN)
    kept = observe(graph, "c:0", 2, Recording())
    assert (len(kept.steps), kept.step_count) == (1, 3)
    assert [each.array for each in kept_arrays(graph, kept)] == [-2, 2, -2]


def test_the_nan_finder_blames_the_maker_and_not_a_constant_bound():
    graph = sketch("x Placeholder \n bound Const inf \n low Minimum x bound \n root Sqrt low \n y Neg root")
    assert observe(graph, "y:0", 4, NanFinder()).infinity is None
    finder = observe(graph, "y:0", -4, NanFinder())
    assert (finder.nan.path, finder.infinity) == ("root", None)
