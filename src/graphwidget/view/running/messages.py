"""What the Run tab asks before a run, and is told."""

from typing import Literal, TypedDict

from graphwidget.formats.images import Scale
from graphwidget.view.panels.answers import FeatureRow
from graphwidget.view.panels.values import ValuePicture
from graphwidget.view.picture.messages import ScopeQuery
from graphwidget.view.protocol import event
from graphwidget.view.running.job import RunFault, RunStatus


class PlanQuery(TypedDict):
    node: str
    fed: list[str]
    """Tensors that the user chose to feed, beside those that Python did."""
    repeats: bool
    signature: str | None
    """If the node is one of its outputs, all of them are fetched."""
    plot: str | None
    """The scalar to plot if it repeats: "" for none, and None to leave the choice to the kernel."""


class FeedField(TypedDict):
    name: str
    type: str
    text: str
    """What it holds until the user types; empty for an optional feed."""
    optional: bool
    removable: Literal["compute", "default"] | None
    """What the graph would do if it were not fed."""
    key: str | None
    """What the signature calls it."""
    features: list[FeatureRow]


class RunPlan(TypedDict):
    fetch: str
    outputs: list[str]
    output_keys: list[str]
    """What the signature calls each of them; empty if they are the node's own."""
    node_count: int
    fields: list[FeedField]
    obstacle: RunFault | None
    scalars: list[str]
    """Losses and metrics, to plot over many rounds."""
    plot: str | None


class SignatureChoice(TypedDict):
    key: str
    first_output: str


class SignatureChoices(TypedDict):
    signatures: list[SignatureChoice]


class PlanMarksQuery(ScopeQuery, PlanQuery):
    pass


class FeedChoices(TypedDict):
    tensors: list[str]
    variables: list[str]


class FeedText(TypedDict):
    name: str
    text: str


class FedImage(TypedDict):
    picture: ValuePicture
    scale: Scale | None
    """None for integers, which take the bytes as they are."""
    bgr: bool | None
    """None for grey."""
    inverted: bool


class _Verdict(TypedDict):
    fits: bool
    text: str


class FeedVerdict(_Verdict, total=False):
    image: FedImage


class NamesQuery(TypedDict):
    text: str
    """An upload, a notebook variable, or the names themselves. Empty for none."""


class ClassNames(TypedDict):
    names: list[str]


class Upload(TypedDict):
    filename: str
    buffers: list[bytes]


class StartQuery(PlanQuery):
    texts: dict[str, str]
    """Only the fields that the user has typed in."""
    rounds: int


class Started(TypedDict):
    status: RunStatus | None
    refusals: dict[str, FeedVerdict]


class LastRun(TypedDict):
    status: RunStatus | None


@event("feeds")
class FeedsChanged(TypedDict):
    """Python changed these feeds."""

    names: list[str]


@event("run_forgotten")
class RunForgotten(TypedDict):
    pass


@event("session")
class SessionChanged(TypedDict):
    """A cell has run or reset the widget's session."""


@event("observer_failed")
class ObserverFailed(TypedDict):
    text: str
