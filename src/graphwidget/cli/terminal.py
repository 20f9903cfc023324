"""All that the command line prints. Whatever comes from a file is shown as text, never as markup or escapes."""

import io
import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import click

from graphwidget.api.listings import printable

_PIPED_WIDTH = 100_000
"""So that no line is folded on its way to a file or to grep."""
_HANGING_INDENT = 2


def escape_what_cannot_be_encoded() -> None:
    """Windows gives a pipe or a file the local code page, which lacks most letters. Python does this for stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(text: str = "", *, error: bool = False) -> None:
    click.echo(printable(text), err=error)


def say_lines(text: str) -> None:
    """For text whose line breaks are our own."""
    for line in text.split("\n"):
        say(line)


def say_block(title: str, text: str) -> None:
    """For text that is laid out already."""
    click.secho(f"\n{title}", bold=True, color=sys.stdout.isatty())
    say_lines(textwrap.indent(text, " " * _HANGING_INDENT))


def say_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def say_table(title: str, rows: Iterable[Sequence[str]]) -> None:
    """Prints nothing if there are no rows. In a terminal, the last column wraps."""
    cells = [[printable(cell) for cell in row] for row in rows]
    if not cells:
        return
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pairs = [("  ".join(map(str.ljust, row[:-1], widths)).rstrip(), row[-1]) for row in cells]
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH
    table = click.HelpFormatter(width=width)
    with table.indentation():
        if len(widths) > 1:
            is_roomy = max(len(term) for term, _ in pairs) <= width // 2
            table.write_dl(pairs, col_max=width if is_roomy else _HANGING_INDENT)
        else:
            for _, text in pairs:
                table.write_text(text)
    click.secho(f"\n{title}", bold=True, color=sys.stdout.isatty())
    click.echo(table.getvalue(), nl=False)
