"""From the settings of `task=files` to its splits."""

from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np

from curriculum.checks import CurriculumError
from curriculum.data import augmenting, columns, disk
from curriculum.data.examples import Examples
from curriculum.data.forms import Transform
from curriculum.data.trees import Tree, map_leaves
from curriculum.schedules.sources import Sources
from curriculum.tasks.base import MAIN, SIDE, Problem, Splits
from curriculum.tasks.files import fitting, reading, sentences, sides, sources
from curriculum.tasks.files.blocks import listed
from curriculum.tasks.files.codec import FilesCodec
from curriculum.tasks.files.features import Features
from curriculum.tasks.files.labels import LabelReader, Targets
from curriculum.tasks.files.numbers import NumberReader
from curriculum.tasks.files.table import Table
from curriculum.tasks.sources import sources_of

if TYPE_CHECKING:
    from curriculum.tasks.files.task import Files

LEAST_STEPS = 600
MOST_IMBALANCE = 0.25  # total variation between a file's labels and all, beyond chance


def load(settings: "Files", seed: int, stored: FilesCodec | None) -> Splits:
    read = reading.read(settings, stored)
    with closing(read.table):
        return _splits(read, settings, seed, stored)


def _splits(read: reading.Rows, settings: "Files", seed: int, stored: FilesCodec | None) -> Splits:
    table, label = read.table, read.label
    features = Features(table, label, settings, stored)
    codec = features.codec
    categorical = set(map(table.request.spelling_of, settings.categorical))
    with features.problems.of(label):
        as_written = label in categorical or read.are_folders
        reader = LabelReader(table, label, settings.kind, as_written, codec.decimal)
        targets = reader.read(stored.label if stored else None)
    weight, difficulty = (_extra(features, name) for name in (settings.weight, settings.difficulty))
    features.convert()
    features.problems.refuse()
    _refuse_unusable(features, label, weight)

    rng = np.random.default_rng([seed if settings.split == "rows" else 0, 1])
    classes = targets.y if "classes" in targets.label else np.zeros(len(table), int)
    origins, given = sources.read(read, settings), _labelled(read, targets)
    if origins.target:  # so that each side gets its share of it
        classes = np.where(origins.is_target, classes + classes.max() + 1, classes)
    rows = sides.split(given, features, classes.astype(np.int16), settings, rng)
    watched = sources.to_validate(rows["validation"], origins)
    rows = sources.for_target(rows, given, origins)
    if stored is None:
        fitting.fit(features, rows["train"], settings.scale is not False, categorical)
        codec.label = targets.label
        if not codec.label:
            mean, scale = fitting.moments(targets.y[rows["train"]])
            if settings.scale_label is False:
                mean, scale = np.zeros_like(mean), np.ones_like(scale)
            codec.label = {"mean": mean.tolist(), "scale": scale.tolist()}
    y = targets.y
    if "mean" in codec.label:
        y = ((y - codec.label["mean"]) / codec.label["scale"]).astype(np.float32)
    x = codec.inputs(fitting.finished(features))

    shard_size = _file_sizes(table, rows["train"], y, settings.shards)
    if shard_size is None:
        rows["train"] = rng.permutation(rows["train"])
    is_ragged = columns.is_ragged(x)
    if difficulty is None and is_ragged:
        difficulty = columns.sequence_lengths(x)
    in_memory = not is_ragged and len(y) * columns.row_bytes(x) <= disk.MEMORY_BYTES // 2

    def examples(part: np.ndarray) -> Examples:
        own = map_leaves(lambda c: _taken(c, part) if in_memory else columns.Rows(c, part), x)
        return Examples(own, *map_leaves(lambda column: column[part], (y, weight, difficulty)))

    _note_untrained_classes(table, codec, y[rows["train"]])
    transform = _augmentation(table, codec, settings.augment)
    trained_sources = sources_of(origins.names, origins.places[rows["train"]], origins.target)
    held_by_source = None
    if trained_sources and len(watched):
        named = Sources(origins.names, origins.places[watched], target=origins.target)
        held_by_source = examples(watched), named
    return Splits(
        _problem(codec, x),
        examples(rows["train"]),
        examples(rows["validation"]),
        examples(rows["test"]),
        shard_size=shard_size or settings.shard_size,
        codec=codec,
        least_steps=LEAST_STEPS,
        notes=[_describe(label, codec), *_left_out(features), *table.request.notes],
        transform=transform,
        source=features.fingerprint(targets.y),
        train_places=rows["train"],
        where=table.locator(),
        sources=trained_sources,
        held_by_source=held_by_source,
    )


def _augmentation(table: Table, codec: FilesCodec, augment: str) -> Transform | None:
    """By default only what may be photographs is mirrored: a digit or a letter would change."""
    if augment == "auto" and codec.pictures:
        *sides, channels = next(iter(codec.pictures.values()))["shape"]
        augment = "none" if min(sides) < 16 else "shift"
        if channels > 1 and min(sides) >= 32:
            table.request.note(
                "Pictures are shifted and mirrored in training. If left and right matter, set "
                "task.augment=shift."
            )
            augment = "mirror"
    return {"shift": augmenting.shift, "mirror": augmenting.shift_and_mirror}.get(augment)


def _taken(column: columns.Column, rows: np.ndarray) -> np.ndarray:
    """In pieces that fit a processor's cache, which is twice as fast."""
    first = column[rows[:1]]
    taken = np.empty((len(rows), *first.shape[1:]), first.dtype)
    step = max(1, (1 << 18) // max(1, first.nbytes))
    for start in range(0, len(rows), step):
        taken[start : start + step] = column[rows[start : start + step]]
    return taken


def _extra(features: Features, name: str | None) -> np.ndarray | None:
    """A column of numbers that is no feature, and in which no cell may be empty."""
    if name is None:
        return None
    with features.problems.of(name):
        if name in features.table.arrays:
            raise CurriculumError(f"Column {name!r} must have one number in each row.")
        blocks = features.table.blocks([name])
        parts = [NumberReader(block, [name], features.codec.decimal).read(name) for block in blocks]
        values = np.concatenate(parts)
        if (empty := np.isnan(values)).any():
            where = features.table.where(int(empty.argmax()))
            raise CurriculumError(f"{where}, column {name!r}: the value is missing.")
        return values
    return None


def _refuse_unusable(features: Features, label: str, weight: np.ndarray | None) -> None:
    if not features.codec.features:
        refusal = f"There is no column to learn from, beside the label {label!r}."
        advice = ["To use a column anyway, name it in task.features."] if features.left_out else []
        raise CurriculumError(" ".join([refusal, *_left_out(features), *advice]))
    if weight is not None and weight.min() < 0:
        where = features.table.where(int(weight.argmin()))
        raise CurriculumError(f"Weights cannot be negative; {where} has {weight.min()}.")


def _labelled(read: reading.Rows, targets: Targets) -> dict[str, np.ndarray]:
    table, missing = read.table, np.flatnonzero(targets.missing)
    if not len(missing):
        return read.rows
    others = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
    table.request.note(f"Left out, as the label is missing: {table.where(missing[0])}{others}.")
    rows = {side: own[~targets.missing[own]] for side, own in read.rows.items()}
    if not len(rows["train"]):
        raise CurriculumError(f"The label {read.label!r} is missing in every training row.")
    return {side: own for side, own in rows.items() if len(own)}


def _file_sizes(table: Table, train: np.ndarray, y: np.ndarray, shards: str) -> list[int] | None:
    """The training rows of each file, if the files are to be the shards."""
    bounds = np.unique(np.searchsorted(train, table.shard_bounds))
    if shards == "shuffled" or (shards == "auto" and len(bounds) <= 2):
        return None
    if shards == "auto" and _files_differ(y[train], bounds):
        table.request.note("The files differ in their labels, so rows are shuffled across them.")
        return None
    return np.diff(bounds).tolist()


def _files_differ(y: np.ndarray, bounds: np.ndarray) -> bool:
    if y.ndim > 1:
        y = np.searchsorted(np.quantile(y[:, 0], [0.25, 0.5, 0.75]), y[:, 0])
    overall = np.bincount(y) / len(y)
    for part in np.split(y, bounds[1:-1]):
        distance = np.abs(np.bincount(part, minlength=len(overall)) / len(part) - overall).sum() / 2
        if distance > MOST_IMBALANCE + np.sqrt(len(overall) / len(part)) / 2:
            return True
    return False


def _problem(codec: FilesCodec, x: Tree) -> Problem:
    main, side = (x[MAIN], x[SIDE]) if codec.main else (x, None)
    shape: tuple[int | None, ...] = main[np.arange(1)].shape[1:]
    if 0 in shape:
        raise CurriculumError("No feature is left: each text value occurs only once.")
    vocabulary = max((form.get("vocabulary", 0) for form in codec.arrays.values()), default=0)
    if "classes" in codec.label:
        kind, width = "classes", len(codec.label["classes"])
    elif "outputs" in codec.label:
        kind, width = "multilabel", codec.label["outputs"]
    else:
        kind, width = "regression", len(codec.label["mean"])
    return Problem(
        kind,
        (None, *shape[1:]) if main.ragged else shape,
        (width,),
        vocabulary=sentences.count_of_numbers(codec.sentences) if codec.sentences else vocabulary,
        target_scale=tuple(codec.label.get("scale", [1.0])),
        words=bool(codec.sentences),
        side_features=None if side is None else int(np.prod(side[np.arange(1)].shape[1:])),
    )


def _note_untrained_classes(table: Table, codec: FilesCodec, trained: np.ndarray) -> None:
    if classes := codec.label.get("classes"):
        absent = np.flatnonzero(np.bincount(trained, minlength=len(classes)) == 0)
        if len(absent):
            table.request.note(
                f"No training row has the class {listed([classes[k] for k in absent])}."
            )


def _left_out(features: Features) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in features.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    return [f"Left out, as {why}: column {listed(names, 20)}." for why, names in by_reason.items()]


def _describe(label: str, codec: FilesCodec) -> str:
    if "classes" in codec.label:
        target = f"{len(codec.label['classes'])} classes ({listed(codec.label['classes'])})"
    else:
        target = "several yes-or-no outputs" if "outputs" in codec.label else "regression"
    shapes = {name: f"{name} {tuple(form['shape'])}" for name, form in codec.arrays.items()}
    groups = {
        "Numbers": [name for name in codec.numbers.get("names", []) if name not in codec.dates],
        "Dates": list(codec.dates),
        "Categories": list(codec.categories),
        "Sentences": [f"{name} ({len(words):,} words)" for name, words in codec.sentences.items()],
        "Pictures": [shapes[name] for name in codec.pictures],
        "Arrays": [shape for name, shape in shapes.items() if name not in codec.pictures],
    }
    features = (f"{title}: {listed(names, 20)}." for title, names in groups.items() if names)
    return " ".join([f"Label {label}: {target}.", *features])
