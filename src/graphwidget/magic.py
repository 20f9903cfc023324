"""The %graph magic."""

import argparse
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand

from graphwidget.api.loading import load
from graphwidget.errors import GraphError, near_names
from graphwidget.widget import DEFAULT_HEIGHT, GraphWidget

_VARIABLE = re.compile(r"\$(\w+)|\$?\{(\w+)\}")
_LIST_OPTIONS = ("-e", "--expand", "--tags")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. Run `%graph --help` for the options.")


_PARSER = _Parser(
    prog="%graph",
    add_help=False,
    description="Shows a TensorFlow graph, to explore and to run. $name stands for a Python variable's value.",
)
_PARSER.add_argument("source", nargs="*", help="a file or folder, or the name of a Python variable")
_PARSER.add_argument("-c", "--checkpoint", help="the weights; by default, those beside the file")
_PARSER.add_argument("--no-checkpoint", action="store_true", help="take no weights")
_PARSER.add_argument("-e", "--expand", action="append", metavar="SCOPE", help="open a scope; repeat, or use commas")
_PARSER.add_argument("-s", "--select", metavar="NODE", help="select a node or tensor")
_PARSER.add_argument("--height", default=str(DEFAULT_HEIGHT), metavar="PIXELS", help="default: %(default)s")
_PARSER.add_argument("--tags", help="choose a SavedModel's MetaGraph; separate tags with commas")
_PARSER.add_argument("--index", help="choose among the graphs of a source that holds several")
_PARSER.add_argument("-h", "--help", action="store_true", help="show this text")


def register(shell: Any) -> None:
    @no_var_expand  # IPython's own expansion evaluates expressions, and splits a value at its spaces
    def graph(line: str) -> GraphWidget | None:
        return run_magic(line, shell.user_ns)

    graph.__doc__ = _PARSER.format_help()
    shell.register_magic_function(graph, "line", "graph")


def run_magic(line: str, namespace: Mapping[str, Any]) -> GraphWidget | None:
    arguments = _PARSER.parse_intermixed_args(_join_lists(_split(line)))
    if arguments.help or not line.strip():
        print(_PARSER.format_help())
        return None
    if not arguments.source:
        _PARSER.error("name a file, a folder or a Python variable")
    height, index = (_whole_number(option, getattr(arguments, option), namespace) for option in ("height", "index"))
    scopes = arguments.expand and [scope for each in arguments.expand for scope in _listed(each, namespace)]
    _refuse_stray_words(arguments.source, namespace)
    try:
        checkpoint = arguments.checkpoint and _resolve(arguments.checkpoint, namespace)
        graph = load(
            _resolve(" ".join(arguments.source), namespace, check_names=True),
            checkpoint=False if arguments.no_checkpoint else checkpoint,
            tags=arguments.tags and _listed(arguments.tags, namespace),
            index=index,
        )
        return GraphWidget(
            graph,
            height=DEFAULT_HEIGHT if height is None else height,
            expanded=scopes,
            selected=arguments.select and _value(arguments.select, namespace),
        )
    except GraphError as error:
        raise UsageError(str(error)) from None


def _split(line: str) -> list[str]:
    """Quotes group words, but only at the start of one, and a backslash is an ordinary character."""
    lexer = shlex.shlex(re.sub(r"(?<!\S)(--\w+)=", r"\1 ", line), posix=False)
    lexer.whitespace_split = True
    lexer.commenters = ""
    words = []
    try:
        for word in lexer:
            if word == "#":
                break
            words.append(word[1:-1] if word[0] in "'\"" else word)
    except ValueError:
        _PARSER.error("a quote is not closed")
    return words


def _join_lists(words: list[str]) -> list[str]:
    """Makes one word of a list that has spaces around its commas."""
    joined: list[str] = []
    for word in words:
        in_list = len(joined) > 1 and joined[-2] in _LIST_OPTIONS and not word.startswith("-")
        if in_list and (joined[-1].endswith(",") or word.startswith(",")) and not os.path.isfile(word):
            joined[-1] += word
        else:
            joined.append(word)
    return joined


def _refuse_stray_words(words: list[str], namespace: Mapping[str, Any]) -> None:
    """A path may have spaces, but a word beside a whole path was meant for an option."""
    path = _substitute(" ".join(words), namespace)
    if len(words) < 2 or _exists(path) or _exists(path.replace("\\ ", " ")):
        return
    for source, stray in ((words[0], words[1]), (words[-1], words[-2])):
        if os.path.isfile(os.path.expanduser(_substitute(source, namespace))):
            _PARSER.error(f'"{stray}" belongs to no option. Put commas between the items of a list')


def _value(text: str, namespace: Mapping[str, Any]) -> Any:
    """A lone variable gives its value as it is, such as a list or a node."""
    whole = _VARIABLE.fullmatch(text)
    name = whole and (whole[1] or whole[2])
    return namespace[name] if name and name in namespace else _substitute(text, namespace)


def _listed(text: str, namespace: Mapping[str, Any]) -> list[Any]:
    value = _value(text, namespace)
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _whole_number(option: str, text: str | None, namespace: Mapping[str, Any]) -> int | None:
    value = text if text is None else _value(text, namespace)
    if value is None:
        return None
    if not re.fullmatch(r"[-+]?\d+(\.0)?", str(value)):
        cause = "is no Python variable" if _VARIABLE.fullmatch(str(value)) else "is not one"
        _PARSER.error(f'--{option} takes a whole number, and "{value}" {cause}')
    return int(float(value))


def _substitute(text: str, namespace: Mapping[str, Any]) -> str:
    def value(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return str(namespace[name]) if name in namespace else os.environ.get(name, match[0])

    return _VARIABLE.sub(value, text)


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))


def _resolve(text: str, namespace: Mapping[str, Any], check_names: bool = False) -> Any:
    """An existing path wins. Otherwise a bare name is looked up, and never evaluated."""
    if _exists(text):
        return text
    whole = _VARIABLE.fullmatch(text)
    name = (whole[1] or whole[2]) if whole else text
    if name in namespace:
        return namespace[name]
    path = _substitute(text, namespace)
    if "\\" in path and not _exists(path):
        # A shell's escaped spaces, or Windows separators on another system.
        path = path.replace("\\ ", " ").replace("\\", "/")
    if check_names and name.isidentifier() and not _exists(path) and not any(Path().glob(f"{name}[.-]*")):
        near = near_names(name, [*namespace, *os.listdir()])
        raise GraphError(
            f'"{name}" is neither a file in {Path.cwd()} nor a Python variable.'
            + (f' Did you mean "{near[0]}"?' if near else "")
        )
    return path
