"""Fitting a `FilesCodec`, on training rows only."""

import warnings
from typing import Any

import numpy as np

from curriculum.checks import CurriculumError
from curriculum.data import columns
from curriculum.tasks.files import cells
from curriculum.tasks.files.codec import CODES, NUMBERS, FilesCodec, places_in
from curriculum.tasks.files.table import MOST_CATEGORIES, Table

SAMPLE_BYTES = 64 << 20
FEW_VALUES = 20
ROWS_PER_CLASS = 10
MOST_TOKENS = 1_000_000


def fit_label(table: Table, values: np.ndarray, kind: str) -> tuple[dict[str, Any], np.ndarray]:
    """Classes, several yes-or-no outputs, or (empty for now) regression; and the targets."""
    name = table.label
    if table.kinds[name] == cells.TEXT:
        if kind == "regression":
            raise CurriculumError(f"task.kind=regression needs numbers, but {name!r} holds text.")
        spellings = list(table.categories[name].codes)
        classes = sorted(spellings)
        return _classes(name, classes, np.array([classes.index(s) for s in spellings])[values])
    if values.ndim > 1:
        values = values.reshape(len(values), -1)
        if kind == "regression" or (kind == "auto" and not np.isin(values, (0, 1)).all()):
            return {}, values.astype(float)
        if (values.sum(axis=1) == 1).all():
            return _classes(name, list(map(str, range(values.shape[1]))), values.argmax(axis=1))
        return {"outputs": values.shape[1]}, values.astype(np.float32)
    distinct, numbers = np.unique(values, return_inverse=True)
    if kind == "classes" or (kind == "auto" and _look_like_classes(distinct, len(values))):
        if len(distinct) > MOST_CATEGORIES:
            raise CurriculumError(
                f"{name!r} has {len(distinct):,} classes; at most {MOST_CATEGORIES:,}."
            )
        return _classes(name, [f"{value:.15g}" for value in distinct], numbers)
    return {}, values[:, None]


def _look_like_classes(distinct: np.ndarray, rows: int) -> bool:
    if (distinct != np.round(distinct)).any():
        return len(distinct) <= 2
    numbered = distinct[0] in (0, 1) and np.ptp(distinct) + 1 == len(distinct)
    common = rows >= ROWS_PER_CLASS * len(distinct) and len(distinct) <= MOST_CATEGORIES
    return bool(
        (len(distinct) <= FEW_VALUES and rows >= 2 * len(distinct)) or (numbered and common)
    )


def _classes(name: str, classes: list[str], y: np.ndarray) -> tuple[dict[str, Any], np.ndarray]:
    if len(classes) < 2:
        raise CurriculumError(
            f"The label {name!r} is always {classes[0]!r}: nothing can be learned."
        )
    return {"classes": classes}, y.astype(np.int32)


def moments(values: np.ndarray, axis: Any = 0) -> dict[str, Any]:
    """Mean and scale, leaving out NaN. A constant keeps the scale 1."""
    with warnings.catch_warnings(action="ignore"):  # a column may have no values at all
        mean = np.nan_to_num(np.nanmean(values, axis, dtype=float))
        scale = np.nanstd(values.astype(float), axis)
    return {"mean": mean.tolist(), "scale": np.where(scale > 1e-12 * abs(mean), scale, 1).tolist()}


def fit_features(
    table: Table, raw: dict[str, Any], train: np.ndarray, scale: bool
) -> tuple[FilesCodec, dict[str, Any]]:
    """The codec, and `raw` with its categories renumbered to suit it."""
    codec, ragged = FilesCodec(), [name for name in raw if columns.is_ragged(raw[name])]
    if not raw:
        raise CurriculumError(
            f"There is no column to learn from, beside the label {table.label!r}."
        )
    if ragged and len(raw) > 1:
        raise CurriculumError(
            f"The sequences in {ragged[0]!r} cannot be mixed with other features. "
            f"Set task.features=[{ragged[0]}]."
        )
    row_bytes = columns.row_bytes(raw)
    if ragged:
        row_bytes *= int(columns.sequence_lengths(raw).max()) // columns.SHORTEST_PADDING + 1
    count = min(len(train), max(2, SAMPLE_BYTES // row_bytes))
    sample = columns.take(
        raw, np.sort(np.random.default_rng(0).choice(train, count, replace=False))
    )

    if NUMBERS in raw:
        names, fitted = table.features(cells.NUMBER), moments(sample[NUMBERS])
        flagged = np.isnan(sample[NUMBERS]).any(axis=0) & scale
        unscaled = {"mean": [0.0] * len(names), "scale": [1.0] * len(names)}
        codec.numbers = {"names": names, "fill": fitted["mean"], "flagged": flagged.tolist()}
        codec.numbers |= fitted if scale else unscaled
    if CODES in raw:
        lookups = []
        for name, codes in zip(table.features(cells.TEXT), sample[CODES].T, strict=True):
            spellings = list(table.categories[name].codes)
            # A value seen once identifies its row, and teaches nothing about others.
            common = np.flatnonzero(np.bincount(codes) > 1)
            codec.categories[name] = [spellings[code] for code in common]
            lookups.append(places_in(codec.categories[name], spellings))

        def renumber(codes: np.ndarray) -> np.ndarray:
            return np.stack([lookup[c] for lookup, c in zip(lookups, codes.T, strict=True)], axis=1)

        raw = raw | {CODES: columns.Computed(raw[CODES], renumber)}
    for name in table.features(cells.ARRAY, cells.LIST):
        tokens = name in table.categorical and len(raw) == 1
        codec.arrays[name] = _fit_array(name, sample[name], name in ragged, tokens, scale)
    return codec, raw


def _fit_array(name: str, values: np.ndarray, ragged: bool, tokens: bool, scale: bool) -> Any:
    shape: list[int | None] = list(values.shape[1:])
    if ragged:
        values = values[..., :-1][values[..., -1] != 0]  # (steps, channels), without padding
        shape = [None, values.shape[1]]
        tokens = values.dtype.kind in "iu" and values.shape[1] == 1 and values.min() >= 0
    if tokens:
        if values.min() < 0 or values.max() >= MOST_TOKENS:
            raise CurriculumError(f"Tokens in {name!r} must be from 0 to {MOST_TOKENS - 1:,}.")
        shift = int(values.min() == 0)  # 0 is kept for padding
        return {"shape": shape[:1], "shift": shift, "vocabulary": int(values.max()) + shift + 2}
    if not scale or values.dtype == np.uint8:
        return {"shape": shape, "mean": 0.0, "scale": 255.0 if scale else 1.0}
    # A vector's entries are features of their own; the pixels of a picture share one scale.
    return {"shape": shape, **moments(values, 0 if values.ndim == 2 else None)}
