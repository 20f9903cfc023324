"""The checkpoints in a training folder, and which is the latest."""

import os
import re
from pathlib import Path, PureWindowsPath

from graphwidget.errors import GraphError
from graphwidget.formats.checkpoint import checkpoint_prefix
from graphwidget.formats.disk import file_names, read_head, read_whole
from graphwidget.formats.graph_files import META_ENDING, is_text
from graphwidget.formats.text import parse_text
from graphwidget.model.network_paths import is_network_path
from graphwidget.schema import protos

STATE_FILE = "checkpoint"
_STATE_FIELD = re.compile(rb"^(\xef\xbb\xbf)?\s*(all_)?model_checkpoint_paths?\s*:", re.MULTILINE)
# A V1 checkpoint has no ending of its own, so only names like these are opened to see whether they are one.
_CHECKPOINT_NAME = re.compile(r"\.index$|\.(ckpt|chkpt?|cpkt|tfl|tflearn)$|-\d+$")


def is_state_file(path: Path) -> bool:
    if not os.path.isfile(path):
        return False
    head = read_head(path)
    return is_text(head) and _STATE_FIELD.search(head) is not None


def recorded_prefixes(state_file: Path) -> list[Path]:
    """The checkpoints that a state file names, latest first. They need not exist.

    Folders get moved and copied, so a checkpoint beside the state file wins over the path that it records.
    """
    # People type Windows paths here with single backslashes, which would read as escapes.
    text = re.sub(rb"\\\\|\\(?![0-3][0-7]{2}|['\"])", b"/", read_whole(state_file))
    state, _ = parse_text(text, protos.CheckpointState, str(state_file))
    prefixes = []
    for recorded in (state.model_checkpoint_path, *reversed(state.all_model_checkpoint_paths)):
        if (name := PureWindowsPath(recorded).name) and "\0" not in recorded:
            places = [state_file.parent / each for each in (name, recorded) if not is_network_path(each)]
            prefixes.append(next(filter(None, map(checkpoint_prefix, places)), places[0]))
    return list(dict.fromkeys(prefixes))


def folder_prefixes(folder: Path, state_file: Path | None = None) -> list[Path]:
    """The prefixes that have weights or a .meta file, latest first: by the state file, then by step."""
    present = set()
    for name in file_names(folder):
        if name.startswith("._"):  # macOS leaves one of these beside every file that it copies
            continue
        if META_ENDING.search(name) and not META_ENDING.match(name):
            present.add(folder / META_ENDING.sub("", name))
        elif _CHECKPOINT_NAME.search(name) and (prefix := checkpoint_prefix(folder / name)):
            present.add(prefix)
    try:
        state_file = state_file or folder / STATE_FILE
        recorded = recorded_prefixes(state_file) if is_state_file(state_file) else []
    except GraphError:
        recorded = []  # the files themselves still tell
    recorded = [prefix for prefix in recorded if prefix in present or checkpoint_prefix(prefix)]
    ordered = dict.fromkeys([*recorded, *sorted(present, key=_recency, reverse=True)])
    return sorted(ordered, key=lambda prefix: checkpoint_prefix(prefix) is None)


def latest_checkpoint(folder: Path, state_file: Path | None = None) -> Path | None:
    return next(filter(None, map(checkpoint_prefix, folder_prefixes(folder, state_file))), None)


def _recency(prefix: Path) -> tuple[list[int], str]:
    """Copying resets modification times, so the numbers in the name decide, the last one first."""
    return [int(number) for number in reversed(re.findall(r"[0-9]+", prefix.name))], prefix.name


def meta_file(prefix: Path) -> Path | None:
    names = (Path(f"{prefix}.meta{ending}") for ending in ("", ".gz", ".pbtxt", ".txt", ".pb", "txt", ".pbtxt.gz"))
    return next(filter(os.path.isfile, names), None)
