"""What the Run tab asks before a run, and is told."""

from typing import TypedDict

from graphwidget.view.picture.messages import ScopeQuery
from graphwidget.view.protocol import event
from graphwidget.view.running.job import RunFault, RunStatus


class PlanQuery(TypedDict):
    node: str
    fed: list[str]
    """Tensors that the user chose to feed, beside those that Python did."""


class FeedField(TypedDict):
    name: str
    type: str
    text: str
    """What it holds until the user types; empty for an optional feed."""
    optional: bool
    removable: bool
    """Whether the graph could compute it instead."""


class RunPlan(TypedDict):
    fetch: str
    outputs: list[str]
    node_count: int
    fields: list[FeedField]
    obstacle: RunFault | None
    scalars: list[str]
    """Losses and metrics, to plot over many rounds."""


class PlanMarksQuery(ScopeQuery, PlanQuery):
    pass


class FeedChoices(TypedDict):
    tensors: list[str]
    variables: list[str]


class FeedText(TypedDict):
    name: str
    text: str


class FeedVerdict(TypedDict):
    fits: bool
    text: str


class Upload(TypedDict):
    filename: str
    buffers: list[bytes]


class StartQuery(PlanQuery):
    texts: dict[str, str]
    """Only the fields that the user has typed in."""
    rounds: int
    plot: str | None


class Started(TypedDict):
    status: RunStatus | None
    refusals: dict[str, FeedVerdict]


class LastRun(TypedDict):
    status: RunStatus | None


@event("feeds")
class FeedsChanged(TypedDict):
    """Python changed these feeds."""

    names: list[str]


@event("reset")
class SessionReset(TypedDict):
    pass


@event("observer_failed")
class ObserverFailed(TypedDict):
    text: str
