"""What each node is for. The "model" nodes are what a person would call the network."""

from graphwidget.analysis.roles.assignment import ROLES, Role, Roles, has_role, node_roles

__all__ = ["ROLES", "Role", "Roles", "has_role", "node_roles"]
