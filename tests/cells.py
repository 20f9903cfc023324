"""Runs code as a notebook does."""

import ast


def pasted(code, namespace=None):
    """The value of the last line, as in a cell."""
    namespace = {} if namespace is None else namespace
    *statements, last = ast.parse(code).body
    exec(compile(ast.Module(statements, []), "cell", "exec"), namespace)
    return eval(compile(ast.Expression(last.value), "cell", "eval"), namespace)
