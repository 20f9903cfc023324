"""Puts the ops that compute a variable's initial value inside its box, wherever their names put them."""

from graphwidget.analysis.roles import ROLES
from graphwidget.view.picture.boxes import Box
from graphwidget.view.picture.filtered import FilteredBody
from graphwidget.view.picture.flow import Flow
from graphwidget.view.picture.wires import Wires


def absorb_initial_values(filtered: FilteredBody, boxes: list[Box], wires: Wires) -> list[Box]:
    if "initializer" not in filtered.options["roles"]:
        return boxes
    flow, initializer = Flow.between(boxes, wires), ROLES.index("initializer")
    kept = []
    for position, box in enumerate(boxes):
        users = [boxes[user] for user in flow.successors[position]]
        feeds_one_variable = len(users) == 1 and users[0].kind == "variable" and users[0].scope is not None
        if feeds_one_variable and box.kind != "variable" and (filtered.roles[box.members] == initializer).all():
            users[0].parts.append(box)
            users[0].members = users[0].members + box.members
        else:
            kept.append(box)
    return kept
