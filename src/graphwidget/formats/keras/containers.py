"""The files that hold a Keras model: .h5, .keras, and a config with its weights beside it."""

import io
import json
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from graphwidget.errors import GraphError, needs_package
from graphwidget.formats.disk import file_names, read_head, read_whole
from graphwidget.formats.keras.binding import archive_key
from graphwidget.formats.keras.hdf5 import Hdf5File
from graphwidget.formats.keras.model import KerasConfig, keras_model
from graphwidget.formats.sources import AskedWeights, SourceGraph
from graphwidget.model.model import Model
from graphwidget.model.weights import Weights
from graphwidget.schema import protos

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
MAX_CONFIG_BYTES = 2**27
MAX_UNPACKED_BYTES = 2**32
_MOST_CANDIDATES = 50
_WEIGHTS_MEMBER = "model.weights.h5"
_ZIP_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    ValueError,
    NotImplementedError,
    RuntimeError,
    struct.error,
)


def hdf5_graph(source: Path | bytes, label: str, path: Path | None) -> SourceGraph:
    file = Hdf5File(label, source)
    root = file.attributes.get("", {})
    if "model_config" in root:
        config = KerasConfig(
            parse_json(str(root["model_config"]), label), _text(root.get("keras_version")), _text(root.get("backend"))
        )
        return config_graph(config, label, "Keras .h5 model", path, lambda: file)
    if not file.entries:
        raise GraphError(f"{label} is an HDF5 file with neither a Keras model nor weights in it.")
    warning = (
        f"{label} stores no model, only values. To see them in one, open its config and pass this as `checkpoint=`."
    )

    def complete(empty: Model, _: AskedWeights) -> Model:
        return replace(empty, weights=file, origin=replace(empty.origin, weights_note=f"Weights are from {label}."))

    return SourceGraph(protos.GraphDef(), label, "Keras weights", path, [warning], complete=complete)


def config_graph(
    config: KerasConfig, label: str, kind: str, path: Path | None, own: Callable[[], Weights] | None
) -> SourceGraph:
    """Without weights of its `own`, it looks for them beside its file."""
    return SourceGraph(protos.GraphDef(), label, kind, path, complete=partial(_complete, config, own))


def _complete(config: KerasConfig, own: Callable[[], Weights] | None, empty: Model, asked: AskedWeights) -> Model:
    if asked is False:
        return keras_model(empty, config, None, "No weights were taken, as asked.")
    if asked is not None:
        return keras_model(empty, config, open_weights(asked), f"Weights are from {asked.name}, as asked.")
    if own is not None:
        return keras_model(empty, config, own(), "The weights were saved with the model.")
    fitting = dict(_fitting_beside(empty.origin.path, empty, config)) if empty.origin.path else {}
    if len(fitting) == 1:
        return fitting.popitem()[1]
    found = f"{' and '.join(fitting)} both fit the config" if fitting else "No weights beside the config fit it"
    return keras_model(empty, config, None, f"{found}, so none were taken. Pass `checkpoint=` to name them.")


def _fitting_beside(path: Path, empty: Model, config: KerasConfig) -> Iterator[tuple[str, Model]]:
    """The first two. Files of the config's own name go before any others."""
    names = [name for name in file_names(path.parent) if name.lower().endswith((".h5", ".hdf5"))]
    names, found = [name for name in names if name.split(".")[0] == path.stem] or names, 0
    for name in names if len(names) <= _MOST_CANDIDATES else ():
        with suppress(GraphError):
            note = f"Weights are from {name}, which is beside the config and fits it."
            yield name, keras_model(empty, config, open_weights(path.parent / name), note)
            if (found := found + 1) == 2:
                return


def open_weights(path: Path) -> Hdf5File:
    head = read_head(path) if path.is_file() else b""
    if head.startswith(HDF5_MAGIC):
        return Hdf5File(path.name, path)
    if head.startswith(b"PK"):
        return _Archive(path, path.name).weights()
    raise GraphError(f"{path.name} is not a file of Keras weights. Name a .h5 or .keras file.")


def is_keras_archive(source: Path | bytes, head: bytes) -> bool:
    try:
        with zipfile.ZipFile(source if isinstance(source, Path) else io.BytesIO(source)) as archive:
            return "config.json" in archive.namelist()
    except _ZIP_FAULTS:
        return b"metadata.json" in head  # its first member, which a cut file still has


def archive_graph(source: Path | bytes, label: str, path: Path | None) -> SourceGraph:
    return _kept_graph(_Archive(source, label), label, path)


def unpacked_graph(folder: Path) -> SourceGraph:
    """Keras 3 can save the members of a .keras file as a folder, which is how model hubs have them."""
    return _kept_graph(_Folder(folder), folder.resolve().name, folder / "config.json")


def _kept_graph(archive: "_Archive | _Folder", label: str, path: Path | None) -> SourceGraph:
    stored = parse_json(archive.read("config.json", MAX_CONFIG_BYTES), label)
    metadata = (
        parse_json(archive.read("metadata.json", MAX_CONFIG_BYTES), label) if "metadata.json" in archive.members else {}
    )
    assets = {archive_key(name).removeprefix("assets/"): name for name in archive.members if name.startswith("assets")}

    def read_asset(wanted: str) -> bytes | None:
        name = assets.get(archive_key(wanted))
        return None if name is None else archive.read(name, MAX_CONFIG_BYTES)

    version = _text(metadata.get("keras_version")) if isinstance(metadata, dict) else None
    return config_graph(KerasConfig(stored, version, None, read_asset), label, ".keras model", path, archive.weights)


class _Folder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        paths = [folder / "config.json", folder / "metadata.json", *(folder / "assets").rglob("*")]
        self.members = {path.relative_to(folder).as_posix(): path for path in paths if path.is_file()}

    def read(self, name: str, most_bytes: int) -> bytes:
        if (size := self.members[name].stat().st_size) > most_bytes:
            raise GraphError(f"{name} in {self._folder} has {size:,} bytes, and the limit is {most_bytes:,}.")
        return read_whole(self.members[name])

    def weights(self) -> Hdf5File:
        return open_weights(self._folder / _WEIGHTS_MEMBER)


class _Archive:
    """Members are read into memory or in place, and never written out, so their names can lead nowhere."""

    def __init__(self, source: Path | bytes, label: str) -> None:
        self._source, self._label = source, label
        self.members: dict[str, zipfile.ZipInfo] = self._with(
            lambda archive: {each.filename: each for each in archive.infolist()}
        )

    def read(self, name: str, most_bytes: int) -> bytes:
        if (size := self.members[name].file_size) > most_bytes:
            raise GraphError(f"{name} in {self._label} unpacks to {size:,} bytes, and the limit is {most_bytes:,}.")
        content: bytes = self._with(lambda archive: archive.read(name))
        return content

    def weights(self) -> Hdf5File:
        if (member := self.members.get(_WEIGHTS_MEMBER)) is None:
            raise GraphError(
                f"{self._label} lacks its {_WEIGHTS_MEMBER}. Pass `checkpoint=False` to see the model alone."
            )
        if member.compress_type != zipfile.ZIP_STORED:
            return Hdf5File(self._label, self.read(_WEIGHTS_MEMBER, MAX_UNPACKED_BYTES))

        def start(archive: zipfile.ZipFile) -> int:
            with archive.open(member):  # which checks its header, and leaves the file at its first byte
                return archive.fp.tell() if archive.fp else 0

        return Hdf5File(self._label, self._source, (self._with(start), member.file_size))

    def _with(self, action: Callable[[zipfile.ZipFile], Any]) -> Any:
        try:
            with zipfile.ZipFile(
                self._source if isinstance(self._source, Path) else io.BytesIO(self._source)
            ) as archive:
                return action(archive)
        except _ZIP_FAULTS as error:
            raise GraphError(f"{self._label} is a damaged or truncated zip archive: {error}") from None


def parse_json(text: str | bytes, label: str) -> Any:
    try:
        parsed = json.loads(text)
        return json.loads(parsed) if isinstance(parsed, str) else parsed  # json.dump(model.to_json()) encodes it twice
    except (ValueError, RecursionError) as error:
        raise GraphError(f"{label} has JSON that is truncated, damaged or nested too deep: {error}.") from None


def parse_yaml(text: bytes, label: str) -> Any:
    """Keras wrote Python's own tags. Tuples are read as lists, and any other tag as the plain data under it."""
    with needs_package("pyyaml", "reading a YAML config"):
        import yaml

    class Loader(yaml.SafeLoader):
        pass

    def untagged(loader: yaml.SafeLoader, _tag: str, node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):
            return loader.construct_sequence(node, deep=True)
        return loader.construct_mapping(node, deep=True) if isinstance(node, yaml.MappingNode) else node.value

    Loader.add_multi_constructor("tag:yaml.org,2002:python/", untagged)
    try:
        parsed = yaml.load(text, Loader)
    except (yaml.YAMLError, ValueError, RecursionError, TypeError) as error:
        raise GraphError(f"{label} has YAML that is truncated or damaged: {' '.join(str(error).split())}") from None
    waiting = [parsed]
    for value in waiting:  # aliases let a small file stand for an endless config
        waiting += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(waiting) > 20 * len(text):
            raise GraphError(f"{label} has YAML whose aliases make it over 20 times its size.")
    return parsed


def config_in(parsed: Any) -> KerasConfig | None:
    if not isinstance(parsed, dict) or not {"class_name", "config"} <= parsed.keys():
        return None
    return KerasConfig(parsed, _text(parsed.get("keras_version")), _text(parsed.get("backend")))


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
