"""From a path, a folder or a glob to files, and what their folders say about them."""

import glob
import itertools
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from curriculum.checks import CurriculumError
from curriculum.tasks.files.blocks import listed, words_in

PICTURE_ENDINGS = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".webp", ".avif"),
    *(".tif", ".tiff", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm", ".tga", ".ico"),
)
FORMATS = {
    "csv": (".csv", ".tsv", ".tab"),
    "jsonl": (".jsonl", ".ndjson"),
    "excel": (".xlsx", ".xlsm", ".xls", ".ods"),
    "parquet": (".parquet", ".pq"),
    "npz": (".npz",),
    "npy": (".npy",),
    "tfrecord": (".tfrecord", ".tfrecords", ".tfrec"),
    "pictures": PICTURE_ENDINGS,
}
# Beside other files, these are notes.
LAST_RESORTS: dict[str, tuple[str, ...]] = {"csv": (".txt",), "jsonl": (".json",)}
MAY_BE_COMPRESSED = ("csv", "jsonl", "tfrecord")
COMPRESSIONS = (".gz", ".bz2", ".zst", ".zlib")
HIDDEN = (".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini", "_SUCCESS")
SIDE_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class File(NamedTuple):
    path: str
    parts: tuple[str, ...]  # its folders below the one that was given, and its own name

    @property
    def folders(self) -> tuple[str, ...]:
        return self.parts[:-1]

    @property
    def origin(self) -> str:
        """Its source: the first of its folders, or its own name without endings."""
        return self.parts[0] if self.folders else self.parts[0].partition(".")[0]

    @property
    def partition(self) -> dict[str, str]:
        """The columns that folders such as `city=Oslo` stand for."""
        pairs = (folder.split("=", 1) for folder in self.folders if "=" in folder)
        return {unquote(key): unquote(value).replace(HIVE_NULL, "") for key, value in pairs}


@dataclass(frozen=True)
class Found:
    format: str
    files: list[File]  # in natural order
    unread: list[File] = field(default_factory=list)


def format_of(name: str, formats: dict[str, tuple[str, ...]] = FORMATS) -> str | None:
    name = name.lower()
    compressed = name.endswith(COMPRESSIONS)
    name = name.rpartition(".")[0] if compressed else name
    name = re.sub(r"-\d+-of-\d+$", "", name) if "-of-" in name else name
    found = next((kind for kind, endings in formats.items() if name.endswith(endings)), None)
    return None if compressed and found not in MAY_BE_COMPRESSED else found


def find_files(pattern: str, excluded: Collection[str] = (), tables_first: bool = False) -> Found:
    """`tables_first`: beside a table, pictures are taken to be those that it lists."""
    files = sorted(_matches(Path(pattern).expanduser()), key=_natural)
    if excluded:
        files = [file for file in files if os.path.realpath(file.path) not in excluded]
    formats = [_format_if_data(file, FORMATS) for file in files]
    if not any(formats):
        formats = [_format_if_data(file, LAST_RESORTS) for file in files]
    kinds = sorted(set(filter(None, formats)))
    if len(kinds) > 1 and "pictures" in kinds:
        kinds = [kind for kind in kinds if (kind != "pictures") == tables_first]
    if len(kinds) > 1:
        raise CurriculumError(
            f"{pattern} holds {' and '.join(kinds)} files. Choose one kind with a glob: '*.csv'."
        )
    if not kinds:
        endings = " ".join(endings[0] for endings in FORMATS.values())
        problem = "has no file to read" if files or os.path.isdir(pattern) else "does not exist"
        raise CurriculumError(f"{pattern} {problem}. Files may be: {endings} .tsv .jpg")
    pairs = list(zip(files, formats, strict=True))
    return Found(
        kinds[0],
        [file for file, kind in pairs if kind == kinds[0]],
        [file for file, kind in pairs if kind not in (kinds[0], "pictures")],
    )


def all_files(pattern: str) -> list[File]:
    """Of any format."""
    if files := sorted(_matches(Path(pattern).expanduser()), key=_natural):
        return files
    raise CurriculumError(
        f"{pattern} {'is empty' if os.path.isdir(pattern) else 'does not exist'}."
    )


def own_split(found: Found) -> dict[str, Found]:
    """The files by side, if names such as `train` and `test` divide them; else all to train."""
    are_pictures = found.format == "pictures"
    names = [file.folders if are_pictures else file.parts for file in found.files]
    for depth in range(max(map(len, names))):
        level = [parts[depth] if depth < len(parts) else "" for parts in names]
        side_of = {name: _side(name) for name in set(level)}
        sides = set(side_of.values())
        if "train" not in sides or not sides & {"validation", "test"}:
            continue
        if are_pictures and None in sides and max(map(len, names)) == 1:
            continue  # a train among other vehicles
        by_side: dict[str | None, list[File]] = {"train": []}
        for file, name in zip(found.files, level, strict=True):
            parts = file.parts[:depth] + file.parts[depth + 1 :] if name else file.parts
            is_folder = depth < len(file.folders)
            by_side.setdefault(side_of[name], []).append(
                File(file.path, parts) if is_folder else file
            )
        unread = [*found.unread, *by_side.pop(None, [])]
        split = {str(side): Found(found.format, files) for side, files in by_side.items()}
        return split | {"train": replace(split["train"], unread=unread)}
    return {"train": found}


def classes_of(files: Sequence[File], level: int | None) -> list[str]:
    """Each picture's class, or "" if it is in no class's folder.

    `level` counts folders from 1, or back from -1. By default, only one level may vary.
    """
    if level == -1:
        return [os.path.basename(os.path.dirname(file.path)) for file in files]
    if level is None:
        level = _varying_level({file.folders for file in files if file.folders})
    place = level - 1 if level > 0 else level
    return [file.folders[place] if len(file.folders) >= abs(level) else "" for file in files]


def _varying_level(folders: set[tuple[str, ...]]) -> int:
    levels = [sorted(set(names)) for names in zip(*folders, strict=False)]
    varying = {number: names for number, names in enumerate(levels, 1) if len(names) > 1}
    if len(varying) > 1:
        options = (f"task.class_level={k} for {listed(names, 4)}" for k, names in varying.items())
        raise CurriculumError(f"Which folders are the classes? Set {', or '.join(options)}.")
    return next(iter(varying), len(levels) or 1)


def _matches(given: Path) -> Iterator[File]:
    if given.is_file():
        yield File(str(given), (given.name,))
        return
    if given.is_dir():
        root, matches = given, [str(given)]
    else:
        root = Path(*itertools.takewhile(lambda part: glob.escape(part) == part, given.parts))
        matches = glob.glob(str(given), recursive=True)
    yield from {
        file for path in matches for file in _walk(path, Path(path).relative_to(root).parts)
    }


def _walk(path: str, parts: tuple[str, ...]) -> Iterator[File]:
    if not os.path.isdir(path):
        yield File(path, parts)
        return
    for name in os.listdir(path):
        if not name.startswith(HIDDEN):
            yield from _walk(os.path.join(path, name), (*parts, name))


def _format_if_data(file: File, formats: dict[str, tuple[str, ...]]) -> str | None:
    """Spark and its kin keep unfinished work in folders such as `_temporary`."""
    kind = format_of(file.parts[-1], formats)
    is_scratch = any(name.startswith("_") and "=" not in name for name in file.folders)
    return None if is_scratch and kind != "pictures" else kind


def _side(name: str) -> str | None:
    sides = {SIDE_WORDS[word] for word in words_in(name) if word in SIDE_WORDS}
    return sides.pop() if len(sides) == 1 else None


def _natural(file: File) -> list[str | int]:
    parts = re.split(r"([0-9]+)", file.path)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
