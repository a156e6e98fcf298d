"""Inputs, targets, weights and difficulties that belong together."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from curriculum import checks
from curriculum.checks import CurriculumError
from curriculum.data import columns
from curriculum.data.disk import Allowance, ColumnBuilder
from curriculum.schedules import Catalog

MOST_CLASSES = 100_000


class Examples:
    """A set of examples. See `ShardedDataset` for what the arguments may be."""

    def __init__(
        self, x: Any, y: Any = None, sample_weight: Any = None, difficulty: Any = None
    ) -> None:
        x, y = _lists_of_arrays_as_tuples(x, y)
        self.x, self.y, self.sample_weight = (
            columns.map_leaves(lambda value, name=name: columns.as_column(name, value), tree)
            for name, tree in (("x", x), ("y", y), ("sample_weight", sample_weight))
        )
        self._tree = (self.x, self.y, self.sample_weight)
        sizes = [len(column) for column in columns.leaves(self._tree)]
        if len(set(sizes)) != 1 or not sizes[0]:
            raise CurriculumError(
                f"x, y and sample_weight must have one length, above 0. Received lengths: {sizes}"
            )
        self._size = sizes[0]
        self._paired = y is None and isinstance(self.x, columns.Items) and isinstance(x[0], tuple)
        self.ragged = columns.is_ragged(self._tree)
        self.difficulty = None if difficulty is None else self._scores(difficulty)

    def __len__(self) -> int:
        return self._size

    def take(self, rows: np.ndarray) -> tuple[Any, Any, Any]:
        """(x, y, sample_weight) of `rows`; a part that the data lacks is None."""
        return self._unpack(columns.map_leaves(_for_keras, columns.take(self._tree, rows)))

    def take_at_full_length(self, rows: np.ndarray) -> tuple[Any, Any, Any]:
        """As `take`, with sequences padded to the longest in all the data."""
        if not self.ragged:
            return self.take(rows)
        with_longest = self.take(np.concatenate([rows, self._longest_rows]))
        return columns.map_leaves(lambda array: array[: len(rows)], with_longest)

    @cached_property
    def _longest_rows(self) -> np.ndarray:
        ragged = [column for column in columns.leaves(self._tree) if columns.is_ragged(column)]
        return np.array([columns.sequence_lengths(column).argmax() for column in ragged])

    def prefetch(self, rows: np.ndarray) -> None:
        columns.prefetch(self._tree, rows)

    def subset(self, rows: np.ndarray) -> "Examples":
        x, y, weight = columns.map_leaves(lambda column: columns.Rows(column, rows), self._tree)
        part = Examples(x, y, weight, None if self.difficulty is None else self.difficulty[rows])
        part._paired = self._paired
        return part

    def with_difficulty(self, difficulty: Any) -> "Examples":
        scored = Examples(self.x, self.y, self.sample_weight)
        scored._paired = self._paired
        scored.difficulty = scored._scores(difficulty)
        return scored

    @cached_property
    def ragged_parts(self) -> tuple[Any, Any, Any]:
        return self._unpack(columns.ragged_parts(self._tree))

    @cached_property
    def row_bytes(self) -> int:
        return columns.row_bytes(self._tree)

    @cached_property
    def fingerprint(self) -> str:
        return columns.fingerprint((*self._tree, self.difficulty))

    @cached_property
    def classes(self) -> np.ndarray | None:
        """A class number for each example: from whole-number labels or rows of 0 and 1."""
        targets = self._tree if self._paired else (None, self.y, None)
        if not columns.leaves(targets):
            return None
        numbers: dict[bytes, int] = {}
        parts = []
        for rows, piece in columns.scan(targets):
            y = self._unpack(piece)[1]
            if not isinstance(y, np.ndarray) or y.dtype.kind not in "iubf":
                return None
            y = y.reshape(len(rows), -1)
            if (y != np.round(y)).any() or (y.shape[1] > 1 and (y.min() < 0 or y.max() > 1)):
                return None
            if y.shape[1] > 1:
                packed = np.packbits(y.astype(bool), axis=1)
                y = packed.view(f"V{packed.shape[1]}")
            values, inverse = np.unique(y[:, 0], return_inverse=True)
            known = [numbers.setdefault(value.tobytes(), len(numbers)) for value in values]
            if len(numbers) > MOST_CLASSES:
                return None
            parts.append(np.array(known, np.int32)[inverse])
        return np.concatenate(parts)

    def catalog(
        self, shard_size: int | Sequence[int] | None, batch_size: int, seed: int
    ) -> Catalog:
        """What a schedule needs to know, with the examples cut into consecutive shards."""
        checks.integer("batch_size", batch_size)
        checks.integer("seed", seed, 0)
        size = len(self)
        given: Any = size if shard_size is None else shard_size
        if np.ndim(given) == 0:
            checks.integer("shard_size", given)
            bounds = np.append(np.arange(0, size, given), size)
        else:
            for count in given:
                checks.integer("shard_size", count)
            checks.expect(sum(given) == size, "shard_size", f"sizes that sum to {size}", given)
            bounds = np.cumsum([0, *given])
        return Catalog(bounds, batch_size, seed, self.difficulty, lambda: self.classes)

    def _unpack(self, piece: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
        x, y, weight = piece
        return (*x, weight)[:3] if self._paired else (x, y, weight)

    def _scores(self, difficulty: Any) -> np.ndarray:
        if isinstance(difficulty, str) and difficulty == "length":
            if not columns.is_ragged(self.x):
                raise CurriculumError("Difficulty by length needs sequences of different lengths.")
            difficulty = columns.sequence_lengths(self.x)
        elif callable(difficulty):
            pieces = (self._unpack(piece) for _, piece in columns.scan(self._tree))
            difficulty = np.concatenate([np.atleast_1d(difficulty(x, y)) for x, y, _ in pieces])
        scores = np.asarray(difficulty)
        if scores.shape != (len(self),) or scores.dtype.kind not in "iubf":
            raise CurriculumError(
                f"`difficulty` must be one number for each of the {len(self)} examples. "
                f"Received: {scores.dtype} of shape {scores.shape}"
            )
        if not np.isfinite(scores).all():
            row = np.flatnonzero(~np.isfinite(scores))[0]
            raise CurriculumError(f"`difficulty` must be finite. Example {row} has {scores[row]}.")
        return scores.astype(np.int8) if scores.dtype == bool else scores


def _for_keras(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.float64:
        return array.astype(np.float32)  # as `fit` does with arrays
    return array.astype(object) if array.dtype.kind == "U" else array


def _lists_of_arrays_as_tuples(x: Any, y: Any) -> tuple[Any, Any]:
    """Keras writes several inputs as `[a, b]`, but a list may also be one example an item."""

    def several(value: Any, other: Any) -> bool:
        if not isinstance(value, list) or not value or not hasattr(value[0], "shape"):
            return False
        lengths = {np.shape(item)[:1] for item in value}
        others = (
            other if isinstance(other, list) and lengths == {np.shape(other[0])[:1]} else [other]
        )
        sizes = {(len(item),) for item in columns.leaves(tuple(others)) if hasattr(item, "__len__")}
        return len(lengths) == 1 and lengths == sizes and sizes != {(len(value),)}

    return tuple(x) if several(x, y) else x, tuple(y) if several(y, x) else y


def read_shards(shards: Iterable[Iterable[Any]]) -> tuple[Examples, list[int]]:
    """Read shards of (x, y) or (x, y, weight) batches once. Returns the shard sizes too."""
    allowance, sizes = Allowance(), []
    builders: Any = None
    for number, shard in enumerate(shards):
        sizes.append(0)
        for batch in shard:
            arrays = columns.map_leaves(np.asarray, batch)
            lengths = {array.shape[:1] for array in columns.leaves(arrays)}
            if not isinstance(arrays, tuple) or len(lengths) != 1 or lengths == {()}:
                raise CurriculumError(f"Shard {number} must give (x, y) or (x, y, sample_weight).")
            builders = builders or columns.map_leaves(lambda _: ColumnBuilder(allowance), arrays)
            pairs = zip(columns.leaves(builders), columns.leaves(arrays), strict=True)
            for builder, array in pairs:
                builder.add(array, f"Shard {number}")
            sizes[-1] += lengths.pop()[0]
        if not sizes[-1]:
            raise CurriculumError(f"Shard {number} is empty.")
    return Examples(*columns.map_leaves(ColumnBuilder.finish, builders)), sizes
