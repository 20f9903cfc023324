"""What the handles hide from users, for the rest of the package."""

from typing import TYPE_CHECKING

from graphwidget.api.graph import Graph
from graphwidget.api.session import Session
from graphwidget.engines.runner import Runner
from graphwidget.model.model import Model

if TYPE_CHECKING:
    from graphwidget.analysis.traces.comparing import Outcome
    from graphwidget.analysis.traces.run import TracedRun
    from graphwidget.api.comparison import Comparison
    from graphwidget.api.trace import Trace


def model_of(graph: Graph) -> Model:
    return graph._model


def default_session_of(graph: Graph) -> Session:
    """The session that `graph.run` uses."""
    return graph._default_session


def parts_of(shown: "Trace | Comparison") -> "tuple[TracedRun, Outcome | None, Runner]":
    if hasattr(shown, "_run"):
        return shown._run, None, shown._runner
    return shown._outcome.run, shown._outcome, shown._runner


def runner_of(session: Session) -> Runner:
    return session._runner
