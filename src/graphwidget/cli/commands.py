"""The commands and their options."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args
from urllib.parse import quote

import click

from graphwidget.api.graph import Graph
from graphwidget.api.loading import load
from graphwidget.cli.info import describe, report
from graphwidget.cli.terminal import escape_what_cannot_be_encoded, say, say_json, say_lines
from graphwidget.engines.protocol import ENGINES
from graphwidget.errors import GraphError
from graphwidget.formats.images import Scale

Command = TypeVar("Command", bound=Callable[..., Any])

_FAILED = 1
_DIFFERENT = 1
_DIFF_FAILED = 2
"""As for diff(1), where 1 is taken."""


class _Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        escape_what_cannot_be_encoded()
        return super().main(*args, **kwargs)

    def invoke(self, context: click.Context) -> Any:
        """Errors and warnings take one line each, with no traceback."""
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", error=True)
            try:
                return super().invoke(context)
            except BrokenPipeError:
                raise  # click ends quietly
            except (GraphError, OSError) as error:
                say(f"Error: {' '.join(_explain(error).splitlines())}", error=True)
                context.exit(_DIFF_FAILED if context.invoked_subcommand == "diff" else _FAILED)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error).replace("`overwrite=True`", "--overwrite")


_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_overwrite = click.option("--overwrite", is_flag=True, help="Replace OUT if it exists.")


def _source(command: Command) -> Command:
    for option in (
        click.option("--index", type=int, help="Which graph of a source that holds several."),
        click.option("--tags", help="The tags of a SavedModel's MetaGraph, with commas between them."),
        click.option("--no-checkpoint", is_flag=True, help="Take no weights."),
        click.option("--checkpoint", metavar="PATH", help="The weights, if they are not the source's own."),
        click.argument("source"),
    ):
        command = option(command)
    return command


def _load(source: str, checkpoint: str | None, no_checkpoint: bool, tags: str | None, index: int | None) -> Graph:
    if no_checkpoint and checkpoint is not None:
        raise click.UsageError("Give either --checkpoint or --no-checkpoint.")
    tag_set = None if tags is None else [tag.strip() for tag in tags.split(",") if tag.strip()]
    return load(source, checkpoint=False if no_checkpoint else checkpoint, tags=tag_set, index=index)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="graphwidget")
def main() -> None:
    """Explore, question and run TensorFlow graphs, without TensorFlow.

    A SOURCE is a .meta, .pb or .pbtxt file, a SavedModel, a checkpoint, an event log,
    or a Keras, TFLite or TF.js model.
    """


@main.command()
@_source
@_as_json
def info(as_json: bool, **source: Any) -> None:
    """Show a graph's inputs, outputs and warnings."""
    graph = _load(**source)
    if as_json:
        say_json(describe(graph))
    else:
        report(graph)


@main.command()
@_source
@click.argument("fetches", nargs=-1)
@click.option(
    "-f", "--feed", "feeds", multiple=True, metavar="NAME=VALUE", help="A literal, a file or a pattern. Repeatable."
)
@click.option("-s", "--signature", metavar="KEY", help="Run this signature, and name its outputs by their keys.")
@click.option("-d", "--data", metavar="FILE", help="Pictures, a CSV or a TFRecord file, for the graph's inputs.")
@click.option("-b", "--batch-size", type=click.IntRange(min=1), help="Run this many rows at a time.")
@click.option("-o", "--out", type=click.Path(path_type=Path), help="Write the results to a .npy, .npz or .csv file.")
@_overwrite
@click.option(
    "--scale", type=click.Choice(get_args(Scale), case_sensitive=False), help="For pictures; by default a guess."
)
@click.option("--bgr", is_flag=True, help="Put the blue of pictures first.")
@click.option("--invert", is_flag=True, help="Invert pictures.")
@click.option("--seed", type=click.IntRange(min=0), help="Makes random ops repeatable.")
@click.option("--engine", type=click.Choice(list(ENGINES)), help="By default numpy, or litert for a TFLite file.")
@_as_json
def run(
    source: str, checkpoint: str | None, no_checkpoint: bool, tags: str | None, index: int | None, **options: Any
) -> None:
    """Compute FETCHES, or a signature, or else the best output.

    "y:0" is a tensor, and "y" is an operation, which gives no value.

    Example: graphwidget run model.meta logits:0 -f x=batch.npy -f keep_prob=1.0
    """
    from graphwidget.cli.running import RunOptions, run_command

    run_command(_load(source, checkpoint, no_checkpoint, tags, index), RunOptions(**options))


@main.command()
@_source
@click.argument("out", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", "outputs", multiple=True, metavar="NAME", help="Repeatable. By default, the best output."
)
@click.option("-i", "--input", "inputs", multiple=True, metavar="NAME", help="A tensor to cut at. Repeatable.")
@_overwrite
@_as_json
def freeze(
    out: Path, outputs: Sequence[str], inputs: Sequence[str], overwrite: bool, as_json: bool, **source: Any
) -> None:
    """Write what the outputs need, with the weights as constants.

    OUT ends in .pb, .pbtxt or .meta.
    """
    from graphwidget.cli.values import best_output

    graph = _load(**source)
    names = list(outputs) or [best_output(graph)]
    frozen = graph.subgraph(names, list(inputs), freeze=True)
    path = frozen.save(out, overwrite=overwrite)
    fed = [each.name for each in frozen.inputs()]
    if as_json:
        say_json({"path": str(path), "nodes": len(frozen.nodes), "inputs": fed, "outputs": names})
    else:
        say(f"Wrote {path}: {len(frozen.nodes):,} nodes, from {', '.join(fed) or 'no inputs'} to {', '.join(names)}.")


@main.command()
@_source
@click.argument("out", type=click.Path(path_type=Path))
@click.option("-o", "--output", "outputs", multiple=True, metavar="NAME", help="Repeatable. By default, the best.")
@click.option("-i", "--input", "inputs", multiple=True, metavar="NAME", help="A tensor to cut at. Repeatable.")
@click.option("--fix", multiple=True, metavar="NAME=VALUE", help="A value for a flag. Repeatable.")
@click.option("--format", "format_name", metavar="NAME", help="Such as saved_model, if the ending does not tell.")
@_overwrite
@_as_json
def convert(
    source: str, checkpoint: str | None, no_checkpoint: bool, tags: str | None, index: int | None, **options: Any
) -> None:
    """Write a graph for inference, or the weights.

    OUT ends in .pb, .pbtxt, .meta, .onnx, .safetensors or .npz. With no ending, it becomes a SavedModel.
    """
    from graphwidget.cli.converting import convert_command

    convert_command(lambda: _load(source, checkpoint, no_checkpoint, tags, index), **options)


@main.command()
@click.argument("before")
@click.argument("after")
@click.option("--html", "page", metavar="OUT", help="Also write the picture and the changes as one HTML file.")
@click.option("--weights", is_flag=True, help="Include previews of AFTER's weights in that file.")
@_overwrite
@_as_json
@click.pass_context
def diff(
    context: click.Context, before: str, after: str, page: str | None, weights: bool, overwrite: bool, as_json: bool
) -> None:
    """Show what changed between two graphs and their weights.

    Exits with 0 if nothing differs, 1 if something does, and 2 on an error.
    """
    from graphwidget.api.diff import diff as compare

    if page is None and (weights or overwrite):
        raise click.UsageError("--weights and --overwrite go with --html.")
    difference = compare(before, after)
    if page is not None:
        say(f"Wrote {difference.to_html(page, weights=weights, overwrite=overwrite)}.", error=True)
    if as_json:
        say_json(difference.to_dict())
    else:
        say_lines(str(difference))
    if difference:
        context.exit(_DIFFERENT)


@main.command()
@_source
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--weights", is_flag=True, help="Include previews of the weights.")
@_overwrite
@_as_json
def export(out: Path, weights: bool, overwrite: bool, as_json: bool, **source: Any) -> None:
    """Write the widget as one HTML file that needs no Python."""
    graph = _load(**source)
    from graphwidget.widget import GraphWidget

    GraphWidget(graph).to_html(out, weights=weights, overwrite=overwrite)
    if as_json:
        say_json({"path": str(out)})
    else:
        say(f"Wrote {out}.")


@main.command()
@click.argument("out", type=click.Path(path_type=Path))
@click.argument("folder", type=click.Path(path_type=Path), required=False)
@click.option("--pyodide", type=click.Path(path_type=Path), help="A Pyodide distribution to host, instead of its CDN.")
def site(out: Path, folder: Path | None, pyodide: Path | None) -> None:
    """Build a static site that runs notebooks in the browser.

    It holds the lessons, or else all that is in FOLDER but hidden files. OUT is a new folder or an earlier site.
    """
    from graphwidget.site import build_site

    built = build_site(out.expanduser(), folder and folder.expanduser(), pyodide and pyodide.expanduser())
    if built.lacking:
        say(f"Warning: that Pyodide has no {', '.join(built.lacking)}, so the site does without.", error=True)
    count = len(built.notebooks)
    say(f"Wrote {out}: {count:,} notebook{'s' * (count != 1)} among {built.file_count:,} files.")
    say(f'Upload it to any static host. To try it, run `python -m http.server -b 127.0.0.1 -d "{out}"` and open')
    say(f"http://127.0.0.1:8000/lab/index.html?path={quote(built.notebooks[0])}")


@main.command(options_metavar="")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[FOLDER] [-- JUPYTER_OPTIONS]")
def demo(arguments: Sequence[str]) -> None:
    """Open a guided tour in JupyterLab, with its files in FOLDER."""
    from graphwidget.demo import open_tour

    has_folder = bool(arguments) and not arguments[0].startswith("-")
    open_tour(Path(arguments[0]).expanduser() if has_folder else None, arguments[has_folder:])
