"""The problems of the graph itself, functions included."""

from collections.abc import Iterator, Sequence

from graphwidget.analysis.problems.problem import Finding, Problem
from graphwidget.analysis.problems.signatures import SignatureChecks
from graphwidget.analysis.problems.weights import variable_findings
from graphwidget.analysis.problems.wiring import flagged_nodes, wiring_of
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.model import Model
from graphwidget.model.paths import first_call_sites
from graphwidget.scheduler import checkpoint


def node_problems(model: Model, body: Body, node: int) -> list[Problem]:
    """All but those that take reading weights. Each one's `node` is its name in `body`."""
    findings = [*wiring_of(model, body).findings(node), *SignatureChecks(model, body).findings(node)]
    if body is model.body and body.ops[node] in kinds.VARIABLE:
        findings += variable_findings(model, model.variables[body.names[node]])
    return [Problem(kind, message, body.names[node], body.function_name) for kind, message in findings]


def structural_problems(model: Model) -> Sequence[Problem]:
    """In file order, the main graph first. Worked out once, with one pass over every NodeDef."""
    return model.derive(_structural_problems)


def _structural_problems(model: Model) -> Sequence[Problem]:
    problems = [Problem(*finding, name) for name, finding in _findings(model, model.body)]
    for function, body in model.functions.items():
        for name, (kind, message) in _findings(model, body):
            instance = first_call_sites(model).get(function)
            path = name if instance is None else instance.prefix + name
            problems.append(Problem(kind, f'In the function "{function}": {message}', path, function))
    return tuple(problems)


def _findings(model: Model, body: Body) -> Iterator[tuple[str, Finding]]:
    wiring, checks = wiring_of(model, body), SignatureChecks(model, body)
    miswired = (flagged_nodes(model, body) | wiring.renamed).tolist()
    doubtful = checks.doubtful_inputs().tolist()
    for node in range(body.ghosts.start):
        checkpoint()
        if miswired[node]:
            yield from ((body.names[node], finding) for finding in wiring.findings(node))
        for finding in checks.findings(node, check_inputs=doubtful[node]):
            yield body.names[node], finding
