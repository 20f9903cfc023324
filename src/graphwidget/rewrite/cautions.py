"""What a frozen graph does that its maker may not expect."""

from collections.abc import Collection, Iterator

from graphwidget.analysis.endpoints.dropout import dropout_settings
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.model import Model
from graphwidget.model.paths import first_instances
from graphwidget.rewrite.tables import Evaluator

_MOST_NAMES_LISTED = 5


def some_names(names: Collection[str]) -> str:
    listed = ", ".join(f'"{name}"' for name in list(names)[:_MOST_NAMES_LISTED])
    return listed + (f" and {len(names) - _MOST_NAMES_LISTED:,} more" if len(names) > _MOST_NAMES_LISTED else "")


def cautions(frozen: Model, lost_state: Collection[str], evaluator: Evaluator) -> Iterator[str]:
    if lost_state:
        yield (
            f"The graph read and updated {some_names(sorted(lost_state))}, which no longer carries from run to run: "
            "every run of the frozen graph starts from the same value. "
            "`subgraph` with `freeze=False` keeps the state."
        )
    if dropouts := list(_live_dropouts(frozen, evaluator)):
        yield (
            f"Dropout is still on at {some_names(dropouts)}, so the frozen graph's results are random. Feed the "
            "setting that turns it off, make that one of the `inputs`, or export the model for inference."
        )
    instances = first_instances(frozen)[1:]
    if left := [
        each.path(node) for each in instances for node in each.body.nodes_with_op(kinds.TABLE | kinds.VARIABLE)
    ]:
        yield f"A function makes {some_names(left)} itself, so the frozen graph does not hold the contents."


def _live_dropouts(model: Model, evaluator: Evaluator) -> Iterator[str]:
    """Those that drop something unless they are fed otherwise."""
    fetch = evaluator(model)
    for instance in first_instances(model):
        for mask, (node, port), neutral in dropout_settings(instance.body):
            try:
                (setting,) = fetch([f"{instance.path(node)}:{port}"])
            except GraphError:  # it needs a feed, or lies on a branch that is not taken
                continue
            if setting is not None and (setting != neutral).any():
                yield instance.path(mask)
