"""What the handles hide from users, for the rest of the package."""

from graphwidget.api.graph import Graph
from graphwidget.api.session import Session
from graphwidget.engines.runner import Runner
from graphwidget.model.model import Model


def model_of(graph: Graph) -> Model:
    return graph._model


def default_session_of(graph: Graph) -> Session:
    """The session that `graph.run` uses."""
    return graph._default_session


def runner_of(session: Session) -> Runner:
    return session._runner
