"""From a path or a glob to shards, and from a shard to blocks."""

import glob
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from curriculum.backend import load_keras
from curriculum.checks import CurriculumError
from curriculum.tasks.files import csv_reader, images, numpy_reader
from curriculum.tasks.files.blocks import BLOCK_BYTES, Block, Request, counted_from

FORMATS = {
    "csv": (".csv", ".tsv", ".tab"),
    "parquet": (".parquet", ".pq"),
    "npz": (".npz",),
    "npy": (".npy",),
    "tfrecord": (".tfrecord", ".tfrecords", ".tfrec"),
    "images": (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff"),
}
PICTURE_STARTS = (b"\x89PNG", b"\xff\xd8\xff")
Shard = Callable[[Request], Iterator[Block]]


def format_of(path: Path) -> str | None:
    name = re.sub(r"(-\d+-of-\d+)?(\.gz)?$", "", path.name.lower(), count=1)
    found = next((kind for kind, endings in FORMATS.items() if name.endswith(endings)), None)
    return found if found == "tfrecord" or path.suffix.lower() != ".gz" else None


def find_files(pattern: str, excluded: Collection[Path] = ()) -> tuple[str, list[Path]]:
    """The format, and the files of a path, a folder or a glob, in natural order."""
    given = Path(pattern).expanduser()
    if given.is_file():
        kind = format_of(given) or ("csv" if given.suffix.lower() == ".txt" else None)
        found = {given: kind} if kind else {}
    else:
        roots = [given] if given.is_dir() else map(Path, glob.glob(str(given), recursive=True))
        found = {path: kind for root in roots for path in _walk(root) if (kind := format_of(path))}
    found = {
        path: kind for path, kind in found.items() if not excluded or path.resolve() not in excluded
    }
    kinds = sorted(set(found.values()))
    if len(kinds) > 1:
        raise CurriculumError(
            f"{pattern} holds {' and '.join(kinds)} files. Choose one kind with a glob: '*.csv'."
        )
    if not kinds:
        endings = " ".join(endings[0] for endings in FORMATS.values())
        problem = "has no file to read" if given.exists() else "does not exist"
        raise CurriculumError(f"{pattern} {problem}. Files may be: {endings} .tsv .jpg")
    return kinds[0], sorted(found, key=_natural)


def _walk(root: Path) -> Iterator[Path]:
    if not root.is_dir():
        yield root
        return
    for entry in root.iterdir():
        if not entry.name.startswith((".", "~$", "__MACOSX")):
            yield from _walk(entry)


def _natural(path: Path) -> list[Any]:
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"([0-9]+)", str(path)))]


def shards_of(kind: str, paths: list[Path], a_column: str) -> list[tuple[str, Shard]]:
    """A name and a reader for each shard. `a_column` tells how .npy files belong together."""
    if kind == "images":
        return [(str(paths[0].parent), partial(images.read, paths))]
    if kind == "npy" and (sets := numpy_reader.npy_sets(paths, a_column)):
        return [
            (str(min(each.values())), partial(numpy_reader.read_npy_set, each)) for each in sets
        ]
    reader = {
        "csv": csv_reader.read,
        "parquet": _read_parquet,
        "npz": numpy_reader.read_npz,
        "npy": numpy_reader.read_npy,
        "tfrecord": _read_tfrecord,
    }[kind]
    return [(str(path), partial(reader, path)) for path in paths]


def _read_parquet(path: Path, request: Request) -> Iterator[Block]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            names = [
                name for name in file.schema_arrow.names if not name.startswith("__index_level")
            ]
            chosen = {name: names[place] for name, place in request.select(path, names).items()}
            if not file.metadata.num_rows:
                return
            group = file.metadata.row_group(0)
            values = sum(group.column(k).num_values for k in range(group.num_columns))
            rows = max(1, BLOCK_BYTES * group.num_rows // max(1, 8 * values))
            first = 0
            for batch in file.iter_batches(rows, columns=list(chosen.values()), use_threads=False):
                columns = {name: batch.column(stored) for name, stored in chosen.items()}
                yield Block(str(path), columns, counted_from(first))
                first += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise CurriculumError(f"{path} is not a whole Parquet file: {error}") from error


def _read_tfrecord(path: Path, request: Request) -> Iterator[Block]:
    """Records of `tf.train.Example`. This reader leaves TensorFlow's runtime unstarted."""
    load_keras()
    import tensorflow as tf
    from google.protobuf.message import DecodeError

    compression = "GZIP" if path.suffix.lower() == ".gz" else ""
    first, chosen = 0, None
    try:
        records = tf.compat.v1.io.tf_record_iterator(str(path), compression)
        for record in records:
            count = min(4096, max(1, BLOCK_BYTES // max(1, len(record))))
            part = [record, *itertools.islice(records, count - 1)]
            rows = [tf.train.Example.FromString(each).features.feature for each in part]
            names = sorted({name for row in rows for name in row})
            chosen = chosen or {n: names[p] for n, p in request.select(path, names).items()}
            columns = {
                name: _record_column([row[stored] for row in rows], request, f"{path} ({name})")
                for name, stored in chosen.items()
            }
            yield Block(str(path), columns, counted_from(first))
            first += len(part)
    except (tf.errors.OpError, DecodeError) as error:
        raise CurriculumError(
            f"{path} is cut short, or does not hold tf.train.Example records: {error}"
        ) from error


def _record_column(features: list[Any], request: Request, source: str) -> Any:
    kind = next(filter(None, (feature.WhichOneof("kind") for feature in features)), "float_list")
    lists = [getattr(feature, kind).value for feature in features]
    if kind != "bytes_list":
        dtype = np.float32 if kind == "float_list" else np.int64
        values = np.concatenate([np.asarray(each, dtype) for each in lists])
        return pa.LargeListArray.from_arrays(np.cumsum([0, *map(len, lists)]), values)
    if any(len(each) > 1 for each in lists):
        raise CurriculumError(f"{source} holds lists of text, which cannot be a feature.")
    items = [each[0] if each else b"" for each in lists]
    if items[0].startswith(PICTURE_STARTS):
        shape = images.settle_shape(request, [io.BytesIO(item) for item in items])
        return np.stack([images.decode(io.BytesIO(item), shape, source) for item in items])
    try:
        return pa.array(items, pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        raise CurriculumError(f"{source} holds bytes that are not text, PNG or JPEG.") from None
