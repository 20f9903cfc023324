"""Requests that come before a run: what it needs, and whether a feed fits."""

import math
from itertools import islice
from typing import Literal

from graphwidget.analysis.endpoints import find_endpoints
from graphwidget.analysis.endpoints.signatures import find_signatures
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array, dtype_of
from graphwidget.model.paths import find_node, is_plain_call
from graphwidget.model.tensors import shape_text
from graphwidget.runtime.pruning import PLACEHOLDER_OPS, Task, element_named
from graphwidget.view.panels.answers import feature_rows
from graphwidget.view.panels.values import thumbnail
from graphwidget.view.picture.marks import tone_marks
from graphwidget.view.picture.messages import Marks
from graphwidget.view.picture.picture import interior_of
from graphwidget.view.protocol import Empty, request
from graphwidget.view.running.classes import class_names
from graphwidget.view.running.controller import RunController
from graphwidget.view.running.fields import Field, Sources, is_feedable
from graphwidget.view.running.messages import (
    ClassNames,
    FeedChoices,
    FeedField,
    FeedText,
    FeedVerdict,
    NamesQuery,
    PlanMarksQuery,
    PlanQuery,
    RunPlan,
    SignatureChoices,
    Upload,
)
from graphwidget.view.running.planning import scalars_of
from graphwidget.view.running.uploads import UPLOADED
from graphwidget.view.view import View

_MOST_CHOICES = 500


@request("run_plan", slow=True)
def run_plan(view: View, query: PlanQuery) -> RunPlan:
    plan = view.part(RunController).plan(query)
    instance, node, _ = find_node(view.model, plan.fetch)
    error = plan.requirements.error

    def describe(field: Field, optional: bool) -> FeedField:
        was_chosen = field.name in query["fed"] or field.name in view.host.feeds
        otherwise: Literal["compute", "default"] = "default" if field.has_default else "compute"
        return {
            "name": field.name,
            "type": f"{field.dtype or 'any dtype'} {shape_text(field.shape)}",
            "text": "" if optional else field.starting_text(view.host.feeds),
            "optional": optional,
            "removable": otherwise if was_chosen and field.element.op not in PLACEHOLDER_OPS else None,
            "key": plan.keys.get(field.name),
            "features": feature_rows(field.features),
        }

    return {
        "fetch": plan.fetch,
        "outputs": plan.outputs
        or [f"{instance.path(node)}:{port}" for port in range(len(instance.body.output_dtypes(node)))],
        "output_keys": [plan.keys[name] for name in plan.outputs],
        "node_count": len(plan.requirements.all_tasks),
        "fields": [describe(field, False) for field in plan.required]
        + [describe(each, True) for each in plan.optional],
        "obstacle": {"path": error.node, "text": str(error)} if error else None,
        "scalars": scalars_of(view),
        "plot": plan.plot,
    }


@request("signatures", slow=True)
def signatures(view: View, query: Empty) -> SignatureChoices:
    found = [each for each in find_signatures(view.model) if each.outputs]
    ranked = [(each.node, each.port or 0) for each in find_endpoints(view.model).outputs] if found else []
    firsts = ((each.key, next(best for best in [*ranked, *each.outputs] if best in each.outputs)) for each in found)
    return {"signatures": [{"key": key, "first_output": view.model.body.tensor_name(first)} for key, first in firsts]}


@request("run_plan_marks", slow=True)
def run_plan_marks(view: View, query: PlanMarksQuery) -> Marks:
    interior = interior_of(view, query)
    if interior is None:
        return {}
    return tone_marks(interior, view.part(RunController).plan(query).nodes_in(interior.filtered.instance), None, "dim")


@request("feed_choices", slow=True)
def feed_choices(view: View, query: PlanQuery) -> FeedChoices:
    """The tensors upstream that could be fed, nearest first, and the notebook's variables."""
    plan = view.part(RunController).plan(query)
    tensors = (
        f"{task.path}:{port}"
        for task in sorted(filter(_can_be_fed, plan.requirements.all_tasks), key=_position, reverse=True)
        for port, dtype in enumerate(task.instance.body.output_dtypes(task.node))
        if dtype not in ("resource", "variant")
    )
    variables = [name for name, value in list(view.host.namespace.items()) if is_feedable(name, value)]
    upstream = [name for name in dict.fromkeys(islice(tensors, _MOST_CHOICES)) if name != plan.fetch]
    return {"tensors": upstream, "variables": sorted(variables)[:_MOST_CHOICES]}


def _can_be_fed(task: Task) -> bool:
    is_computed = task.op not in kinds.CONSTANT and 0 <= task.node < task.instance.body.size
    return is_computed and all(is_plain_call(each) for each in task.instance.with_callers() if each.prefix)


def _position(task: Task) -> tuple[float, ...]:
    """In file order, with a function's nodes just before their call."""
    calls = [each.caller[1] for each in task.instance.with_callers() if each.caller]
    return *reversed(calls), task.node, math.inf


def judge(field: Field, text: str, sources: Sources) -> tuple[Array | None, FeedVerdict]:
    try:
        reading = field.read(text, sources)
    except (ValueError, GraphError) as error:
        reason = str(error)
        return None, {"fits": False, "text": reason[:1].upper() + reason[1:] + ("" if reason[-1:] in ".?" else ".")}
    value, note = reading.value, reading.note
    summary = f"{dtype_of(value)} {shape_text(value.shape)}"
    verdict: FeedVerdict = {"fits": True, "text": f"{summary}, {note}" if note else summary}
    if reading.image:
        image, recipe = reading.image, reading.image.recipe
        verdict["image"] = {
            "picture": thumbnail(image.pixels, value),
            "scale": recipe.scale if image.value.dtype.kind == "f" else None,
            "bgr": recipe.bgr if image.pixels.shape[-1] > 1 else None,
            "inverted": recipe.inverted,
        }
    return value, verdict


def field_named(view: View, name: str) -> Field:
    return Field(view.model, element_named(view.model, name))


@request("check_feed", slow=True)
def check_feed(view: View, query: FeedText) -> FeedVerdict:
    return judge(field_named(view, query["name"]), query["text"], view.part(RunController).sources)[1]


@request("upload_feed")
def upload_feed(view: View, query: Upload) -> FeedText:
    """Gives the text that stands for the file in a field."""
    text = view.part(RunController).uploads.add(query["filename"], b"".join(query.get("buffers", [])))
    return {"name": query["filename"], "text": text}


@request("name_classes")
def name_classes(view: View, query: NamesQuery) -> ClassNames:
    controller, text = view.part(RunController), query["text"].strip()
    source = view.host.namespace.get(text, text)
    if text.startswith(UPLOADED):
        try:
            source = controller.uploads.content(text).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise GraphError("The file of names is not UTF-8 text. Save it as UTF-8.") from None
    elif source is text and text.isidentifier():
        raise GraphError(f'The notebook has no variable called "{text}". Separate names with commas.')
    controller.class_names = class_names(source) if text else []
    view.host.run_changed()
    return {"names": controller.class_names}


@request("class_names")
def current_class_names(view: View, query: Empty) -> ClassNames:
    return {"names": view.part(RunController).class_names}


@request("drop_feed")
def drop_feed(view: View, query: FeedText) -> Empty:
    view.host.publish(feeds={name: value for name, value in view.host.feeds.items() if name != query["name"]})
    return {}
