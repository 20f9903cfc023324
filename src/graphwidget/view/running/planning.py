"""What running the selected node would take."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from graphwidget.analysis.endpoints import find_endpoints
from graphwidget.analysis.endpoints.needs import stand_ins
from graphwidget.analysis.endpoints.signatures import find_signatures
from graphwidget.model import kinds
from graphwidget.model.body import GHOST
from graphwidget.model.edges import Mask
from graphwidget.model.paths import BodyInstance, find_node
from graphwidget.runtime.pruning import GraphElement, Task
from graphwidget.runtime.requirements import RunRequirements
from graphwidget.view.running.fields import Field
from graphwidget.view.view import View

_PLACEHOLDER_OPS = kinds.PLACEHOLDER | {GHOST}
_MOST_SCALARS_TRIED = 4
_HANDLES = ("resource", "variant")


@dataclass(frozen=True)
class Plan:
    fetch: str
    """A tensor, or an operation if the node gives no value."""
    required: list[Field]
    optional: list[Field]
    """They have a value of their own unless they are fed."""
    requirements: RunRequirements
    """With all that is required fed."""
    plot: str | None
    keys: Mapping[str, str]
    """If a whole signature is run, its keys by tensor."""
    outputs: list[str]
    """That signature's outputs."""

    def nodes_in(self, instance: BodyInstance) -> Mask:
        """The nodes that would run, and those that are fed."""
        chosen = np.zeros(len(instance.body), bool)
        elements: list[Task | GraphElement] = [
            *self.requirements.all_tasks,
            *(field.element for field in self.required),
            *self.requirements.fetches,
        ]
        for element in elements:
            inner, node = element.instance, element.node
            while inner.prefix != instance.prefix and inner.caller:
                inner, node, _ = inner.caller
            if inner.prefix == instance.prefix:
                chosen[node] = True
        return chosen


def fetch_of(view: View, path: str) -> str:
    instance, node, port = find_node(view.model, path)
    dtypes = instance.body.output_dtypes(node)
    has_value = bool(dtypes) and dtypes[port or 0] not in _HANDLES
    return f"{instance.path(node)}:{port or 0}" if has_value else instance.path(node)


def plotting_plan(view: View, path: str, fed: Collection[str], signature: str | None) -> Plan:
    """Plots the best scalar that needs no further feed, since that would be a number from data that nobody chose."""
    plain = make_plan(view, path, fed, signature)
    for scalar in scalars_of(view)[:_MOST_SCALARS_TRIED]:
        plan = make_plan(view, path, fed, signature, scalar)
        if len(plan.required) == len(plain.required) and not plan.requirements.error:
            return plan
    return replace(plain, plot=plain.fetch) if ":" in plain.fetch.rpartition("/")[2] else plain


def scalars_of(view: View) -> list[str]:
    endpoints = find_endpoints(view.model)
    return [each.name for each in (*endpoints.losses, *endpoints.metrics)]


def make_plan(view: View, path: str, fed: Collection[str], signature: str | None, also: str | None = None) -> Plan:
    """`fed` are tensors that have values, needed or not. `also` is fetched in the same run."""
    runner, fetch = view.host.runner, fetch_of(view, path)
    chosen = next((each for each in find_signatures(view.model) if each.key == signature), None)
    outputs = [view.model.body.tensor_name(each) for each in chosen.outputs] if chosen else []
    keys = (
        {view.model.body.tensor_name(each): key for each, key in {**chosen.inputs, **chosen.outputs}.items()}
        if chosen
        else {}
    )
    if fetch not in outputs:
        outputs, keys = [], {}
    fetches = [fetch, *outputs, *([also] if also else [])]
    fed = [*fed, *(name for name in keys if name not in outputs)]
    instance, node, _ = find_node(view.model, fetch)
    fed = [*fed, *map(view.model.body.tensor_name, stand_ins(view.model, runner.filled_queues))]
    # Feeding the very tensor that is asked for would only echo it.
    offered = [name for name in dict.fromkeys(fed) if name != fetch or instance.body.ops[node] in _PLACEHOLDER_OPS]
    requirements = runner.requirements(fetches, offered)
    elements = [*_used_feeds(requirements, offered), *requirements.missing_feeds]
    if requirements.missing_feeds:
        requirements = runner.requirements(fetches, [element.path for element in elements])
    required = [
        Field(view.model, element) for element in sorted(elements, key=lambda element: (element.node, element.port))
    ]
    return Plan(
        fetch,
        required,
        [Field(view.model, element) for element in requirements.optional_feeds],
        requirements,
        also,
        keys,
        outputs,
    )


def _used_feeds(requirements: RunRequirements, offered: Collection[str]) -> list[GraphElement]:
    pruned = requirements.pruned
    used = {source for task in pruned.tasks for source, _ in task.inputs} | {task for task, _ in pruned.fetches}
    return [element for element, task in pruned.feeds if task in used and element.path in offered]
