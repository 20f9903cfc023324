"""Save ops. They write only inside the session's `save_dir`, and never over the loaded checkpoint."""

import glob
import os
import re
from contextlib import suppress
from pathlib import Path

from graphwidget.model.dtypes import Array
from graphwidget.model.network_paths import is_network_path
from graphwidget.model.tensors import shape_text
from graphwidget.model.weights import SavedTensor, parse_slice_spec
from graphwidget.ops.checkpoint.restoring import keys_and_specs
from graphwidget.ops.context import Context
from graphwidget.ops.registry import op
from graphwidget.ops.shapes import fixed, scalars

# A sharded saver writes to such names first, and then merges them.
_DRAFT_ENDING = re.compile(r"_temp(_[0-9a-f]+)?[/\\]part-\d+-of-\d+$")


def _destination(filename: bytes, context: Context) -> Path:
    """A relative name is taken from `save_dir`, unless it already leads there from the working directory."""
    if context.save_dir is None:
        raise ValueError("it would write a checkpoint. To allow that, name a folder: `graph.session(save_dir=...)`")
    name, folder = os.fsdecode(filename), Path(os.path.realpath(context.save_dir))
    final_name = _DRAFT_ENDING.sub("", name)
    if os.path.basename(final_name) in ("", ".", ".."):
        raise ValueError(f'"{final_name}" names no file. Feed a name such as "model.ckpt"')
    if is_network_path(name) and not Path(os.path.normpath(name)).is_relative_to(context.save_dir):
        raise _outside(final_name, folder)
    base = Path.cwd() if _is_inside(Path(final_name), folder) else folder
    if not (_is_inside(base / name, folder) and _is_inside(base / final_name, folder)):
        raise _outside(final_name, folder)
    prefixes = [str(base / each) for each in (name, final_name)]
    files = [*prefixes, *(f"{each}.index" for each in prefixes), *glob.glob(f"{glob.escape(prefixes[1])}.data-*")]
    written = set(map(os.path.realpath, files))
    if any(os.path.realpath(path) in written for path in context.weights.files):
        raise ValueError(f'"{final_name}" is the loaded checkpoint, which is never overwritten. Feed another name')
    if not all(_is_inside(Path(path), folder) for path in written):
        raise ValueError(f'"{final_name}" is a link that leads outside save_dir ({folder}). Feed another name')
    return base / name


def _outside(name: str, folder: Path) -> ValueError:
    return ValueError(f'"{name}" is outside save_dir ({folder}). Feed a name inside it, such as "model.ckpt"')


def _is_inside(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path.parent)).is_relative_to(folder)


def _saved_tensors(keys: Array, specs: Array | None, values: list[Array], dtypes: list[str]) -> list[SavedTensor]:
    tensors = []
    for (key, spec), value, dtype in zip(keys_and_specs(keys, specs, len(values)), values, dtypes, strict=True):
        if dtype in ("variant", "resource"):
            raise NotImplementedError(f'saving "{key}", whose type is {dtype}')
        if not key:
            raise ValueError("a tensor has an empty name")
        full_shape, region = parse_slice_spec(spec) if spec else (value.shape, None)
        if region is not None and region.shape != value.shape:
            raise ValueError(f'"{key}" has the shape {shape_text(value.shape)}, which is not that of "{spec}"')
        tensors.append(SavedTensor(key, dtype, value, full_shape, region))
    return tensors


@op("SaveV2", shape=fixed())
def save_v2(
    prefix: Array, keys: Array, specs: Array, values: list[Array], *, dtypes: list[str], context: Context
) -> None:
    """Writes tensors, or slices of them, to a checkpoint."""
    context.write_checkpoint(_destination(prefix.item(), context), _saved_tensors(keys, specs, values, dtypes))


@op("SaveSlices", shape=fixed())
def save_slices(
    filename: Array, keys: Array, specs: Array | None, values: list[Array], *, T: list[str], context: Context
) -> None:
    """Writes tensors, or slices of them, to a V1 checkpoint."""
    path = _destination(filename.item(), context)
    context.write_checkpoint(path, _saved_tensors(keys, specs, values, T), legacy=True)


@op("Save", shape=fixed())
def save(filename: Array, keys: Array, values: list[Array], *, T: list[str], context: Context) -> None:
    """Writes whole tensors to a V1 checkpoint."""
    save_slices(filename, keys, None, values, T=T, context=context)


@op("MergeV2Checkpoints", shape=fixed())
def merge_v2_checkpoints(
    prefixes: Array, destination: Array, *, delete_old_dirs: bool, allow_missing_files: bool, context: Context
) -> None:
    """Joins checkpoints that were written apart as the shards of one."""
    target = _destination(destination.item(), context)
    sources = [_destination(prefix, context) for prefix in prefixes.flat]
    if allow_missing_files:
        sources = [source for source in sources if os.path.exists(f"{source}.index")]
    if not sources:
        raise ValueError("there is no checkpoint to merge")
    context.merge_checkpoints(sources, target)
    for source in sources if delete_old_dirs else ():
        with suppress(OSError):  # only an empty folder goes
            source.parent.rmdir()


@op("ShardedFilename", shape=scalars)
def sharded_filename(basename: Array, shard: Array, shard_count: Array) -> bytes:
    """Makes the file name of one shard, such as model-00001-of-00004."""
    return b"%s-%05d-of-%05d" % (basename.item(), shard.item(), shard_count.item())


@op("ShardedFilespec", shape=scalars)
def sharded_filespec(basename: Array, shard_count: Array) -> bytes:
    """Makes a pattern that matches the file name of every shard."""
    return b"%s-?????-of-%05d" % (basename.item(), shard_count.item())
