"""Reading the files of `task=files` into one table, and noting which side each row is on."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from curriculum.checks import CurriculumError
from curriculum.tasks.files import finding, formats
from curriculum.tasks.files.blocks import MissingColumn, Request, fold, listed
from curriculum.tasks.files.codec import FilesCodec
from curriculum.tasks.files.finding import Found
from curriculum.tasks.files.table import Table

if TYPE_CHECKING:
    from curriculum.tasks.files.task import Files

HELD_OUT = ("validation", "test")


@dataclass
class Rows:
    """`rows` has those of "train", and of each other side that has files of its own."""

    table: Table
    label: str
    rows: dict[str, np.ndarray]
    are_folders: bool  # of pictures, whose names are the labels
    origins: list[tuple[str, int]]  # for each stretch of rows: its sub-folder or file, and size


def read(settings: "Files", codec: FilesCodec | None) -> Rows:
    """With `codec`, the features are those that it has."""
    given = {
        side: finding.find_files(path, tables_first=settings.label is not None)
        for side in HELD_OUT
        if isinstance(path := getattr(settings, side), str)
    }
    own = _own_files(settings, given)
    if own["train"].format != "pictures" and settings.label is None:
        raise CurriculumError("Name the column to predict: task.label=COLUMN.")
    label = settings.label or "class"
    request, as_written = _request(settings, label, codec)
    table, rows = Table(request, as_written), {}
    origins = []
    for side, found in (own | given).items():
        is_optional = side != "train" and side not in given
        first = len(table)
        origins += _add(table, found, label, settings.class_level, is_optional)
        if len(table) > first:
            rows[side] = np.arange(first, len(table))
    replaced = [file for side in given if side in own for file in own[side].files]
    if unread := [file.path for found in (own | given).values() for file in found.unread]:
        request.note(f"Not read, as they are not this data's files: {listed(unread, 3)}.")
    if replaced:
        request.note(
            f"Not read, as other files take their place: {listed([f.path for f in replaced], 3)}."
        )
    if kept := [side for side in rows if side not in given and side != "train"]:
        request.note(f"The files' own split is kept, for {' and '.join(kept)}.")
    return Rows(table, label, rows, own["train"].format == "pictures", origins)


def _own_files(settings: "Files", given: dict[str, Found]) -> dict[str, Found]:
    held = [os.path.realpath(file.path) for found in given.values() for file in found.files]
    if len(set(held)) < len(held) or os.path.realpath(settings.path) in held:
        raise CurriculumError("task.path, task.validation and task.test must not share a file.")
    found = finding.find_files(settings.path, set(held), tables_first=settings.label is not None)
    return finding.own_split(found) if settings.split == "auto" else {"train": found}


def _request(settings: "Files", label: str, codec: FilesCodec | None) -> tuple[Request, set[str]]:
    """What to read, and the columns whose spelling matters."""
    features = codec.features if codec else settings.features
    roles = [label, settings.difficulty, settings.weight, settings.group, *(features or ())]
    roles += [settings.time, settings.source]
    roles += [*(() if features else (*settings.categorical, *settings.text))]
    names: dict[str, str] = {}
    for name in filter(None, roles):
        names.setdefault(fold(name), name)
    spelt = [label, settings.group, settings.source, *settings.categorical, *settings.text]
    spelt += [*codec.categories, *codec.sentences] if codec else []
    request = Request(
        list(names.values()), not features, settings.ignore, spare=settings.split == "auto"
    )
    return request, {names.get(fold(name), name) for name in filter(None, spelt)}


def _add(
    table: Table, found: Found, label: str, level: int | None, is_optional: bool
) -> list[tuple[str, int]]:
    """`is_optional`: competitions give test files without labels, and those are passed over."""
    request = table.request
    origins = []
    if found.format == "pictures":
        shards = _labelled_pictures(found, label, level, request)
        if not shards and not is_optional:
            folder = os.path.dirname(found.files[0].path)
            raise CurriculumError(
                f"The pictures in {folder} have no classes. Put them in a folder for each class, "
                "or give a table that lists their paths and labels."
            )
    else:
        shards = formats.shards_of(found, label)
    for shard in shards:
        try:
            rows = table.add_shard(shard.name, shard.blocks(request))
            if not rows and found.format != "parquet":  # Spark writes empty parts
                raise CurriculumError(f"{shard.name} has no rows.")
            each = rows // len(shard.origins)
            origins += [(origin, each) for origin in shard.origins]
        except MissingColumn as error:
            if not is_optional or error.name != label:
                raise
            request.note(f"Left out: {shard.name}, which has no column {label!r}.")
    if not len(table):
        raise CurriculumError(f"{shards[0].name} has no rows.")
    return origins


def _labelled_pictures(
    found: Found, label: str, level: int | None, request: Request
) -> list[formats.Shard]:
    classes = finding.classes_of(found.files, level)
    pairs = list(zip(found.files, classes, strict=True))
    if loose := [file.path for file, name in pairs if not name]:
        request.note(f"Left out, as they are in no class's folder: {listed(loose, 3)}.")
    files = [file for file, name in pairs if name]
    labels = {label: list(filter(None, classes))}
    return [formats.picture_list(files, formats.PICTURE_COLUMN, labels)] if files else []
