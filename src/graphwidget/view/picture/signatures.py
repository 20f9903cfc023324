"""The signatures of a SavedModel, among the boxes of its top level."""

from graphwidget.model import kinds
from graphwidget.view.picture.filtered import FilteredBody
from graphwidget.view.picture.interior import BoxInterior
from graphwidget.view.picture.messages import Twin
from graphwidget.view.picture.wrappers import unwrap


def signature_calls(interior: BoxInterior) -> dict[int, str]:
    """The name of the signature that each calling box serves, by position. The default comes first."""
    filtered = interior.filtered
    signatures, body = filtered.model.meta.signature_def, filtered.body
    if filtered.instance.prefix or not signatures:
        return {}
    calls = {
        body.names[box.members[0]]: position
        for position, box in enumerate(interior.boxes)
        if box.callee and body.ops[box.members[0]] in kinds.CALL
    }
    found: dict[int, str] = {}
    for key in sorted(signatures, key=lambda key: (key != "serving_default", key)):
        makers = {output.name.partition(":")[0] for output in signatures[key].outputs.values()}
        if not key.startswith("__") and len(makers) == 1 and (maker := makers.pop()) in calls:
            found.setdefault(calls[maker], key)
    return found


def twin_signatures(interior: BoxInterior, calls: dict[int, str]) -> list[list[Twin]]:
    """Groups of signatures that run the same function."""
    filtered = interior.filtered
    users: dict[int, set[int]] = {}
    for link in interior.links if calls else ():
        users.setdefault(link.source, set()).add(link.target)
    groups: dict[str | None, list[Twin]] = {}
    for position, name in calls.items():
        box = interior.boxes[position]
        called = filtered.instance.enter(filtered.model, box.members[0], box.callee or "")
        if called and position not in users:
            inner = unwrap(filtered.model, called).instance
            items = [*(source for source, targets in users.items() if targets == {position} and source >= 0), position]
            twin: Twin = {"name": name, "scope": box.scope or "", "prefix": inner.prefix, "items": items}
            groups.setdefault(inner.body.function_name, []).append(twin)
    return [group for group in groups.values() if len(group) > 1]


def output_names(filtered: FilteredBody) -> dict[int, str]:
    """If a signature serves the function, its key for each result."""
    model, outer = filtered.model, filtered.instance
    while outer.caller and outer.caller[0].prefix:
        outer = outer.caller[0]
    if not outer.caller or (called := unwrap(model, outer)).instance.prefix != filtered.instance.prefix:
        return {}
    call = model.body.names[outer.caller[1]]
    results = {f"{call}:{port}": node for port, node in enumerate(called.results.tolist())}
    outputs = (each for signature in model.meta.signature_def.values() for each in signature.outputs.items())
    return {results[output.name]: key for key, output in outputs if output.name in results}
