"""The graphs that a path names: a file, a checkpoint, or a folder of either."""

import os
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from graphwidget.errors import GraphError
from graphwidget.formats.checkpoint import checkpoint_prefix
from graphwidget.formats.disk import file_names, missing_path, read_head, reading
from graphwidget.formats.events import HOW_TO_LOG, EventFile
from graphwidget.formats.family import unpacked_keras_choices
from graphwidget.formats.graph_files import file_choices
from graphwidget.formats.records import is_record_file
from graphwidget.formats.sources import Choice, Progress, SourceGraph, likeliest
from graphwidget.formats.training import folder_prefixes, is_state_file, meta_file, recorded_prefixes
from graphwidget.schema import protos

MAX_FOLDER_DEPTH = 4
MAX_FOLDERS = 2000
CHECKPOINT_KIND = "Checkpoint"

_SAVED_MODEL_NAMES = (
    "saved_model.pb",
    "saved_model.pbtxt",
    "saved_model.pb.gz",
    "saved_model.pbtxt.gz",
    "saved_model.cpb",
)
_GRAPH_NAME = re.compile(r"^[^.].*\.(pb|pbtxt|graphdef|mag)(\.gz)?$", re.IGNORECASE)
_NEVER_GRAPHS = re.compile(r"^(fingerprint|keras_metadata|tfhub_module|projector_config)\.|label_?map")
_OTHER_MODEL_NAME = re.compile(r"\.(onnx|pt|pth|zip|tar|tgz|tar\.gz)$", re.IGNORECASE)
_FAMILY_NAME = re.compile(r"^[^.].*\.(keras|h5|hdf5|tflite)$|^model\.json$", re.IGNORECASE)
_CONFIG_NAME = re.compile(r"^[^.].*\.(json|ya?ml)$", re.IGNORECASE)
_CONFIG_KEY = re.compile(rb"\b(class_name|modelTopology|weightsManifest)\b")
_SKIPPED_FOLDERS = ("assets", "node_modules", "site-packages", "__pycache__", "__MACOSX")


def path_choices(path: Path, progress: Progress) -> list[Choice]:
    if os.path.isdir(path):
        return _folder_choices(path, progress)
    if prefix := checkpoint_prefix(path):
        return [_checkpoint_choice(prefix)]
    if is_state_file(path):
        return _state_file_choices(path)
    if os.path.exists(path):
        return file_choices(path, progress)
    if meta := meta_file(path):
        return file_choices(meta, progress)
    raise missing_path(path)


def saved_model_file(folder: Path) -> Path | None:
    return next(filter(os.path.isfile, (folder / name for name in _SAVED_MODEL_NAMES)), None)


def _likeliest_in_file(path: Path, progress: Progress) -> SourceGraph:
    choices = file_choices(path, progress)
    return choices[likeliest(choices)].read(progress)


def _file_choice(path: Path) -> Choice:
    return Choice(path.name, partial(_likeliest_in_file, path))


def _checkpoint_choice(prefix: Path) -> Choice:
    if meta := meta_file(prefix):
        return Choice(meta.name, lambda progress: replace(_likeliest_in_file(meta, progress), own_prefix=prefix))
    warning = (
        f"The checkpoint {prefix.name} stores no graph, only values. "
        "To see them in a graph, open its file and pass this as `checkpoint=`."
    )
    return Choice.of(SourceGraph(protos.GraphDef(), prefix.name, CHECKPOINT_KIND, prefix, [warning], own_prefix=prefix))


def _state_file_choices(state_file: Path) -> list[Choice]:
    if choices := _training_choices(state_file.parent, state_file):
        return choices
    named = "".join(f' "{prefix.name}",' for prefix in recorded_prefixes(state_file)[:1])
    raise GraphError(
        f"{state_file} only names the checkpoint{named} which is not in that folder. Copy its files there too."
    )


def _training_choices(folder: Path, state_file: Path | None = None) -> list[Choice]:
    """The .meta files from the latest checkpoint back, then other graph files, then checkpoints with no graph."""
    prefixes = folder_prefixes(folder, state_file)
    with_graph = [_checkpoint_choice(prefix) for prefix in prefixes if meta_file(prefix)]
    if with_graph and not meta_file(prefixes[0]):
        # Many training loops write the .meta file once, and after that only weights.
        read = with_graph[0].read
        with_graph[0] = replace(with_graph[0], read=lambda progress: replace(read(progress), borrows_weights=True))
    names = [name for name in file_names(folder) if _GRAPH_NAME.search(name) and not _NEVER_GRAPHS.search(name)]
    names.sort(key=lambda name: ("graph" not in name, "model" not in name))
    graph_files = [_file_choice(folder / name) for name in names if ".meta." not in name]
    return with_graph + graph_files + [_checkpoint_choice(prefix) for prefix in prefixes if not meta_file(prefix)]


def _folder_choices(root: Path, progress: Progress) -> list[Choice]:
    with reading(root):
        os.listdir(root)
    if saved_model := saved_model_file(root):
        return file_choices(saved_model, progress)
    if choices := _training_choices(root):
        return choices
    faults: list[str] = []
    for folder in _folders_under(root):
        found = _choices_inside(folder, progress, faults)
        place = "" if folder == root else f"{folder.relative_to(root).as_posix()}/"
        choices += [replace(choice, label=place + choice.label, tags=None) for choice in found]
    if choices := choices or unpacked_keras_choices(root) or _family_choices(root):
        return choices
    for name in filter(_OTHER_MODEL_NAME.search, file_names(root)):
        return file_choices(root / name, progress)  # which says what it is
    advice = faults[0] if faults else "Open a folder with a saved_model.pb, a checkpoint, a graph file or event files."
    raise GraphError(f"The folder {root} holds no graph. {advice}")


def _family_choices(folder: Path) -> list[Choice]:
    """A config comes before the weights that it finds for itself."""
    names = [name for name in file_names(folder) if _FAMILY_NAME.search(name) or _is_config(folder / name)]
    names.sort(key=lambda name: ("weights" in name, not name.lower().endswith((".keras", ".json", ".yaml", ".yml"))))
    return [_file_choice(folder / name) for name in names]


def _is_config(path: Path) -> bool:
    return bool(_CONFIG_NAME.search(path.name) and os.path.isfile(path) and _CONFIG_KEY.search(read_head(path)))


def _choices_inside(folder: Path, progress: Progress, faults: list[str]) -> list[Choice]:
    if saved_model := saved_model_file(folder):
        return [_file_choice(saved_model)]
    if choices := _training_choices(folder):
        return choices
    # The names hold the time, and a restarted run's graph replaces the earlier one.
    for name in reversed(file_names(folder)):
        if "tfevents" in name and not name.startswith("._"):
            try:
                choices += _logged_graphs(folder / name, progress)
            except GraphError as error:
                faults.append(str(error))
    return choices


def _logged_graphs(path: Path, progress: Progress) -> list[Choice]:
    if not is_record_file(read_head(path)):
        found = file_choices(path, progress)
    elif not (found := (events := EventFile(path, path.name, path)).choices(progress)):
        raise GraphError(events.fault or f"Its event files hold only summaries. {HOW_TO_LOG}")
    return [replace(choice, label=f"{path.name}: {choice.label}") for choice in found]


def _folders_under(root: Path) -> Iterator[Path]:
    """Shallow ones first. Among siblings: numbered exports from the newest, then "train", then by name."""
    waiting = deque([(root, 0)])
    for _ in range(MAX_FOLDERS):
        if not waiting:
            return
        folder, depth = waiting.popleft()
        yield folder
        if depth < MAX_FOLDER_DEPTH and not saved_model_file(folder):
            names = [name for name in file_names(folder) if name not in _SKIPPED_FOLDERS and name[0] != "."]
            names.sort(key=lambda name: (-int(name) if name.isdecimal() else 1, name != "train"))
            waiting += [(folder / name, depth + 1) for name in names if os.path.isdir(folder / name)]
