"""The Overview tab's inputs, outputs and problems."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from graphwidget.analysis.endpoints import Input, Output, find_endpoints
from graphwidget.analysis.endpoints.encodings import record_features
from graphwidget.analysis.endpoints.records import Feature
from graphwidget.analysis.endpoints.snippets import write_snippet
from graphwidget.analysis.problems import Problem, structural_problems, variable_problems, weight_problems
from graphwidget.analysis.problems.weights import weight_check_verdict
from graphwidget.errors import unknown_name
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, first_call_sites
from graphwidget.runtime.pruning import GraphElement
from graphwidget.view.panels.facts import tensor_type
from graphwidget.view.protocol import Empty, request
from graphwidget.view.view import View

EndpointGroup = Literal["inputs", "outputs", "losses", "metrics", "train_ops"]

_MOST_ENDPOINTS = 50
_MOST_PROBLEMS_OF_A_KIND = 200


class EndpointRow(TypedDict):
    name: str
    kind: str
    reason: str


class EndpointList(TypedDict):
    group: EndpointGroup
    rows: list[EndpointRow]
    """The best of them, best first."""
    count: int


class EndpointLists(TypedDict):
    lists: list[EndpointList]


class EndpointQuery(TypedDict):
    group: EndpointGroup
    name: str


class FeatureRow(TypedDict):
    name: str
    dtype: str
    type: str
    required: bool
    single: bool
    """It takes exactly one value."""


class EndpointDetails(TypedDict):
    features: list[FeatureRow]
    """Of an input that is parsed as tf.Examples."""
    type: str
    needs: list[str]
    snippet: str | None
    """None for an input."""


class EndpointCode(TypedDict):
    snippet: str | None


class ProblemRow(TypedDict):
    node: str | None
    """None in a function that nothing calls."""
    message: str


class ProblemGroup(TypedDict):
    kind: str
    rows: list[ProblemRow]
    count: int


class WeightCheck(TypedDict):
    groups: list[ProblemGroup]
    verdict: str
    """What to say if there are no groups."""


class ProblemGroups(TypedDict):
    groups: list[ProblemGroup]


def _groups(model: Model) -> dict[EndpointGroup, Sequence[Input | Output]]:
    found = find_endpoints(model)
    return {
        "inputs": found.inputs,
        "outputs": found.outputs,
        "losses": found.losses,
        "metrics": found.metrics,
        "train_ops": found.train_ops,
    }


@request("endpoints", slow=True)
def endpoint_lists(view: View, query: Empty) -> EndpointLists:
    lists: list[EndpointList] = []
    for group, items in _groups(view.model).items():
        best = items[:_MOST_ENDPOINTS]
        rows: list[EndpointRow] = [{"name": each.name, "kind": each.kind, "reason": each.reason} for each in best]
        lists.append({"group": group, "rows": rows, "count": len(items)})
    return {"lists": lists}


@request("endpoint", slow=True)
def endpoint_details(view: View, query: EndpointQuery) -> EndpointDetails:
    model, found = view.model, _find(view.model, query)
    text = "" if found.port is None else tensor_type(model, BodyInstance(model.body), found.node, found.port)
    if not isinstance(found, Output):
        features = record_features(model, GraphElement(BodyInstance(model.body), found.node, found.port))
        return {"type": text, "needs": [], "snippet": None, "features": feature_rows(features)}
    snippet = write_snippet(model, found.node, found.port, found.needs, shareable=True)
    return {"type": text, "needs": found.needs, "snippet": snippet, "features": []}


def feature_rows(features: Sequence[Feature]) -> list[FeatureRow]:
    return [
        {
            "name": each.name,
            "dtype": each.dtype,
            "type": each.type_text,
            "required": each.required,
            "single": each.shape in ((), (1,)) and not each.per_step,
        }
        for each in sorted(features, key=lambda each: each.name)
    ]


@request("endpoint_code", slow=True)
def endpoint_code(view: View, query: EndpointQuery) -> EndpointCode:
    """Never recorded, since it may spell out the user's folders."""
    found = _find(view.model, query)
    return {"snippet": found.snippet if isinstance(found, Output) else None}


def _find(model: Model, query: EndpointQuery) -> Input | Output:
    by_name = {each.name: each for each in _groups(model)[query["group"]]}
    if (found := by_name.get(query["name"])) is None:
        raise unknown_name("item", query["name"], f"the {query['group']} of {model.origin.label}", by_name)
    return found


@request("problems", slow=True)
def problems(view: View, query: Empty) -> ProblemGroups:
    return _grouped(view.model, [*structural_problems(view.model), *variable_problems(view.model)])


@request("weight_problems", slow=True)
def problems_in_weights(view: View, query: Empty) -> WeightCheck:
    groups = _grouped(view.model, weight_problems(view.model))["groups"]
    return {"groups": groups, "verdict": weight_check_verdict(view.model)}


def _grouped(model: Model, found: Sequence[Problem]) -> ProblemGroups:
    groups: dict[str, ProblemGroup] = {}
    for problem in found:
        group = groups.setdefault(problem.kind, {"kind": problem.kind, "rows": [], "count": 0})
        group["count"] += 1
        if group["count"] <= _MOST_PROBLEMS_OF_A_KIND:
            has_path = problem.function is None or problem.function in first_call_sites(model)
            group["rows"].append({"node": problem.node if has_path else None, "message": problem.message})
    return {"groups": list(groups.values())}
