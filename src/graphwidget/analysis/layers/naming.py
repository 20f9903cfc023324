"""What a group of steps is called, and what kind of layer one without a core is."""

from collections import Counter
from collections.abc import Sequence

from graphwidget.analysis.layers.groups import Group, Groups
from graphwidget.analysis.layers.network import fixed_ancestors
from graphwidget.model import kinds

_MOST_STEPS_IN_SIMPLE_LAYER = 12
_KINDS_BY_OP = (
    ("parsing", kinds.PARSER),
    ("parsing", kinds.RECORD_PARSER),
    ("lookup", kinds.TABLE_READ),
    ("resizing", kinds.RESIZE),
    ("activation", kinds.ACTIVATION),
    ("decision", kinds.DECISION),
    ("padding", kinds.PAD),
)
_RESHAPING = kinds.LAYOUT | kinds.SLICE | kinds.SPLIT | kinds.CONCAT | kinds.REVERSE | {"Tile"}
_MINOR_KINDS = ("", "reshaping", "arithmetic", "other")


def kind_of(group: Group) -> str:
    """Empty for steps that only hand a tensor on."""
    if group.kind:
        return "merging" if group.kind == "product" else group.kind
    steps = [step for step in group.steps if step.op not in kinds.UNCHANGED]
    ops = {step.op for step in steps}
    if not ops:
        return ""
    if len(steps) <= _MOST_STEPS_IN_SIMPLE_LAYER:
        if any(each.op in kinds.RANDOM for step in steps if step.op == "Mul" for each in fixed_ancestors(step)):
            return "dropout"
        if len(group.sources) > 1 and ops & (kinds.SUM | kinds.ARITHMETIC | kinds.CONCAT | kinds.CLIP):
            return "merging"
    for kind, members in _KINDS_BY_OP if len(steps) <= _MOST_STEPS_IN_SIMPLE_LAYER else _KINDS_BY_OP[:3]:
        if any(op in members for op in ops):
            return kind
    if ops <= _RESHAPING:
        return "reshaping"
    if ops - _RESHAPING <= kinds.AXIS_REDUCTION:
        return "pooling"
    if ops & kinds.CLIP and ops <= kinds.CLIP | kinds.ARITHMETIC:
        return "activation"
    return "arithmetic" if ops - _RESHAPING <= kinds.ARITHMETIC | kinds.SUM else "other"


def join_minor_steps(groups: Groups) -> None:
    """A run of reshaping and arithmetic outside any layer's scope is one row, not one for each op."""
    minor = {
        step for group in groups.all() if not group.scope and kind_of(group) in _MINOR_KINDS for step in group.steps
    }
    for step in groups.of:
        for source in step.data_inputs if step in minor else ():
            if source in minor and len(source.users) == 1:
                groups.join([source, step])
    # What prepares a layer's operand inside its scope, such as a mask, is part of it.
    for group in [group for group in groups.all() if not group.kind and kind_of(group) in _MINOR_KINDS]:
        layers = list({groups.of[user] for user in group.users if user in groups.of})
        scope = layers[0].scope if len(layers) == 1 and layers[0].kind == "attention" else ""
        if scope and all(step.label.startswith(f"{scope}/") for step in group.steps):
            groups.join([layers[0].steps[0], *group.steps])


def names_of(groups: Sequence[Group], *, without_root: bool) -> list[str]:
    """Each group's scope if no other has it, or else the name of its main op. They are unique."""
    uses = Counter(group.scope for group in groups)
    weighty = Counter(group.scope for group in groups if group.kind != "pooling")
    names = [
        group.scope
        if group.scope and (uses if group.kind == "pooling" else weighty)[group.scope] == 1
        else _main_label(group)
        for group in groups
    ]
    roots = {name.partition("/")[0] for name in names if "/" in name}
    if without_root and len(roots) == 1:
        names = [name.partition("/")[2] or name for name in names]
    seen: Counter[str] = Counter()
    for place, name in enumerate(names):
        seen[name] += 1
        names[place] = f"{name} ({seen[name]})" if seen[name] > 1 else name
    return names


def _main_label(group: Group) -> str:
    return (group.core or max(group.steps, key=lambda step: (step.op not in kinds.UNCHANGED, step.rank))).label
