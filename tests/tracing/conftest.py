from tests.runtime.conftest import either_graph, graph

__all__ = ["either_graph", "graph"]
