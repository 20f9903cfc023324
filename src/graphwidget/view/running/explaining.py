"""Why this class: what in the feeds moved one score of the last run."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from graphwidget.analysis.endpoints.graph_code import string_literal
from graphwidget.analysis.traces.attribution import Source, feature_map_of, logit_of, sources_of
from graphwidget.analysis.traces.kept import KeptValues
from graphwidget.engines.gradients import run_gradients
from graphwidget.errors import GraphError
from graphwidget.model.dtypes import Array
from graphwidget.runtime.pruning import GraphElement, element_named
from graphwidget.view.panels.gallery import Tile
from graphwidget.view.panels.images import coloured, data_url, resized, stretched
from graphwidget.view.panels.spelling import element_text
from graphwidget.view.protocol import request
from graphwidget.view.running.activations import activations_of
from graphwidget.view.running.results import ended_run, scores_behind
from graphwidget.view.running.uploads import UPLOADED, image_options
from graphwidget.view.view import View

_PICTURE_SIDE = 288
_MOST_BARS = 512
_MOST_CHARTED_APART = 3
_MOST_LABEL_CHARACTERS = 24


class WhyQuery(TypedDict):
    run: int
    tensor: str
    item: int
    index: int


class Bar(TypedDict):
    label: str
    share: float
    """From -1 to 1."""
    text: str


class Chart(TypedDict):
    title: str
    bars: list[Bar]


class Why(TypedDict):
    pictures: list[Tile]
    charts: list[Chart]
    notes: list[str]
    python: str


@request("why", slow=True)
def why(view: View, query: WhyQuery) -> Why:
    if view.model.tflite:
        raise GraphError("This needs gradients, which a TFLite model lacks. Open the model that it was converted from.")
    found = activations_of(view, query["run"])
    values, item = found.values, query["item"]
    score = scores_behind(element_named(view.model, query["tensor"]))
    feeds = {tensor.path: values.real(tensor) for tensor in values.fed}
    if values.held(score) is None:
        raise GraphError("That run has no such score.")
    logit = logit_of(values, score)
    weights, position = _selection(values, score, logit, item, query["index"])
    if not view.host.runner.abilities.gradients or not (sources := sources_of(values, logit)):
        needs = (
            "a feed that the score depends on smoothly"
            if view.host.runner.abilities.gradients
            else "the built-in engine"
        )
        raise GraphError(f"This needs gradients, and so {needs}.")
    pictures = {each: feature_map_of(values, each.tensor, logit) for each in sources if each.is_picture}
    tensors = list(dict.fromkeys([*(each.tensor for each in sources), *filter(None, pictures.values())]))
    paths = [tensor.path for tensor in tensors]
    gradients = run_gradients(view.host.runner, logit.path, paths, feeds, weights)
    sides = {tensor: _sides(view, values, tensor, feeds, each) for tensor, each in zip(tensors, gradients, strict=True)}
    reply: Why = {"pictures": [], "charts": [], "notes": [], "python": _python(logit, weights, position, paths)}
    texts = ended_run(view, query["run"]).texts.values()
    is_bgr = any(text.startswith(UPLOADED) and image_options(text)[1] for text in texts)
    for source, feature_map in pictures.items():
        planes = [_planes(values, each, sides[each], item) for each in (source.tensor, feature_map) if each]
        _add_pictures(reply, planes, feature_map, is_bgr)
        reply["python"] += _picture_python(values, paths, source.tensor, feature_map, item)
    if others := [each for each in sources if not each.is_picture]:
        reply["charts"] = _charts(others, [np.multiply(*sides[each.tensor]) for each in others], item)
        reply["notes"].append("A bar is the gradient times the value. Orange speaks for it, and blue against.")
        at = paths.index(others[0].tensor.path)
        reply["python"] += f"\nbars = (values[{at}] * gradients[{at}])" + ".sum(-1)" * (sides[tensors[at]][0].ndim > 2)
    if not any(np.any(sides[each.tensor][1]) for each in sources):
        reply["notes"].insert(0, "The gradient is zero: no small change to the feeds moves this score.")
    if not all(np.isfinite(each).all() for both in sides.values() for each in both):
        raise GraphError("The values or the gradients hold NaN or infinity, so they explain nothing.")
    if logit != score:
        reply["notes"].append("The score is taken before it becomes a probability.")
    return reply


def _selection(
    values: KeptValues, score: GraphElement, logit: GraphElement, item: int, index: int
) -> tuple[Array, int]:
    """Zeros in the logit's shape, with a one at the flat position of the class."""
    shown, held = values.held(score), values.held(logit)
    assert shown
    held = held or shown
    count = next((size for size in shown.shape[1:] if size > 1), shown.shape[0] if len(shown.shape) == 1 else 1)
    weights, position = np.zeros(held.shape, held.dtype), item * count + index
    if not 0 <= position < weights.size:
        raise GraphError("That run has no such score.")
    weights.flat[position] = 1
    return weights, position


def _sides(
    view: View, values: KeptValues, tensor: GraphElement, feeds: dict[str, Array | None], gradient: Array | None
) -> tuple[Array, Array]:
    """The value and its gradient. A value that the run did not keep is computed again."""
    value = values.real(tensor)
    value = view.host.runner.run([tensor.path], feeds, warn=False)[0] if value is None else value
    return np.asarray(value, np.float64), np.asarray(gradient, np.float64)


def _planes(values: KeptValues, tensor: GraphElement, sides: Sequence[Array], item: int) -> list[Array]:
    """Of one item, with the channels last."""
    return [np.moveaxis(each, values.channel_axis(tensor), -1)[min(item, len(each) - 1)] for each in sides]


def grad_cam(feature_map: Array, gradient: Array) -> Array:
    """Each channel counts by its mean gradient, and only what speaks for the class is kept."""
    heat: Array = np.maximum(feature_map @ gradient.mean((0, 1)), 0)
    return heat


def _add_pictures(reply: Why, planes: list[list[Array]], feature_map: GraphElement | None, is_bgr: bool) -> None:
    picture, gradient = planes[0]
    height, width = (max(1, round(side * _PICTURE_SIDE / max(picture.shape[:2]))) for side in picture.shape[:2])
    order = [0, 0, 0] if picture.shape[-1] < 3 else [2, 1, 0] if is_bgr else [0, 1, 2]
    photo = np.stack(
        [resized(plane, height, width) for plane in np.moveaxis(stretched(picture[..., order]), -1, 0)], -1
    )

    def add(label: str, title: str, heat: Array, share_below_top: float) -> None:
        heat = np.maximum(resized(heat / (heat.max() or 1), height, width), 0)
        levels = np.minimum(heat / (np.quantile(heat, share_below_top) or heat.max() or 1), 1)
        opacity = 0.55 + 0.1 * levels[..., None]
        reply["pictures"].append(
            {"label": label, "title": title, "url": data_url(photo * (1 - opacity) + coloured(levels) * opacity)}
        )

    if feature_map:
        heat = grad_cam(*planes[1])
        add("Grad-CAM", f"The regions that speak for it, in {feature_map.path}", heat, 1)
        place = f"the {heat.shape[0]}×{heat.shape[1]} feature map"
        reply["notes"].append(
            f"Grad-CAM lights the regions of {place} that speak for it."
            if heat.any()
            else f"No region of {place} speaks for it."
        )
    add("Saliency", "The size of the gradient at each pixel", np.abs(gradient).max(-1), 0.995)
    reply["notes"].append("Saliency lights the pixels that move it most, either way.")


def _charts(sources: Sequence[Source], shares: Sequence[Array], item: int) -> list[Chart]:
    """Only the chosen item has a gradient, so a sum over the batch is that item's."""
    charts: list[Chart] = []
    if len(sources) > 1:
        totals = sorted(zip(sources, map(np.sum, shares), strict=True), key=lambda each: -abs(each[1]))
        charts.append(_chart("By input", np.array([total for _, total in totals]), [each.label for each, _ in totals]))
    for source, own in zip(sources, shares, strict=True):
        if len(sources) > 1 and (len(sources) > _MOST_CHARTED_APART or own[0].size == 1):
            continue
        amounts = own.sum(0) if own.ndim > 1 else own
        amounts = amounts.reshape([size for size in amounts.shape if size > 1] or [1])
        if source.tokens is not None and source.tokens.ndim <= 2:
            tokens = source.tokens if source.tokens.ndim < 2 else source.tokens[min(item, len(source.tokens) - 1)]
            totals = own.sum(-1) if source.tokens.ndim < 2 else own.sum(-1).sum(0)
            charts.append(
                _chart(
                    f"{source.label}, by token",
                    totals.ravel(),
                    [f"{at}: {_token_text(each)}" for at, each in enumerate(tokens.flat)],
                )
            )
        elif amounts.ndim == 1:
            charts.append(_chart(f"{source.label}, by {'position' if own.ndim > 2 else 'feature'}", amounts))
        else:
            charts.append(_chart(f"{source.label}, by position", amounts.reshape(len(amounts), -1).sum(1)))
            if source.tokens is None:  # an embedding's features mean nothing to a reader
                charts.append(_chart(f"{source.label}, by feature", amounts.reshape(-1, amounts.shape[-1]).sum(0)))
    return charts


def _token_text(token: object) -> str:
    if isinstance(token, bytes):
        return token.decode(errors="replace")[:_MOST_LABEL_CHARACTERS]
    return f"id {element_text(token)}"


def _chart(title: str, amounts: Array, labels: Sequence[str] = ()) -> Chart:
    """Too many are summed in runs."""
    labels, run = labels or list(map(str, range(len(amounts)))), -(-len(amounts) // _MOST_BARS)
    if run > 1:
        starts = range(0, len(amounts), run)
        labels = [f"{start}–{min(start + run, len(amounts)) - 1}" for start in starts]
        amounts = np.add.reduceat(amounts, starts)
    amounts = np.nan_to_num(amounts)
    most = np.abs(amounts).max(initial=0) or 1
    bars: list[Bar] = [
        {"label": label, "share": round(float(amount / most), 3), "text": f"{amount:+.3g}"}
        for label, amount in zip(labels, amounts, strict=True)
    ]
    return {"title": title, "bars": bars}


def _python(logit: GraphElement, weights: Array, position: int, paths: Sequence[str]) -> str:
    index = ", ".join(map(str, np.unravel_index(position, weights.shape))) or "()"
    return "\n".join(
        [
            "import numpy as np",
            "",
            "session, feeds = widget.session, widget.feeds",
            f"tensors = [{', '.join(map(string_literal, paths))}]",
            f"chosen = np.zeros({weights.shape})",
            f"chosen[{index}] = 1",
            "values = session.run(tensors, feeds)",
            f"gradients = session.gradients({string_literal(logit.path)}, tensors, feeds, weights=chosen)",
        ]
    )


def _picture_python(
    values: KeptValues, paths: list[str], picture: GraphElement, feature_map: GraphElement | None, item: int
) -> str:
    def plane(name: str, tensor: GraphElement) -> str:
        return f"{name}[{paths.index(tensor.path)}][{item}]" + ".transpose(1, 2, 0)" * (
            values.channel_axis(tensor) == 1
        )

    code = f"\nsaliency = abs({plane('gradients', picture)}).max(-1)"
    if feature_map:
        product = f"{plane('values', feature_map)} @ {plane('gradients', feature_map)}.mean((0, 1))"
        code += f"\ngrad_cam = np.maximum({product}, 0)"
    return code
