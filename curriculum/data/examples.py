"""Inputs, targets, weights and difficulties that belong together."""

import copy
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from curriculum.checks import CurriculumError
from curriculum.data import columns, inputs
from curriculum.data.trees import Tree, leaves, map_leaves

MOST_CLASSES = 100_000
Difficulty = ArrayLike | Callable[[Tree, Tree], ArrayLike]
Parts = tuple[Tree, Tree, Tree]  # x, y and sample weights; a part that the data lacks is None


class Examples:
    """A set of examples, read by number. See `ShardedDataset` for what the arguments may be."""

    def __init__(
        self,
        x: Tree,
        y: Tree = None,
        sample_weight: Tree = None,
        difficulty: Difficulty | None = None,
    ) -> None:
        self._tree = inputs.as_columns(x, y, sample_weight)
        self.x, self.y, self.sample_weight = self._tree
        sizes = [len(column) for column in leaves(self._tree)]
        if len(set(sizes)) != 1 or not sizes[0]:
            raise CurriculumError(
                f"x, y and sample_weight must have one length, above 0. Received lengths: {sizes}"
            )
        self._size = sizes[0]
        self._paired = y is None and isinstance(self.x, columns.Column) and self.x.gives_tuples
        self._series = inputs.series_among((x, y, sample_weight))
        self.float_dtype = np.dtype(np.float32)
        self.is_arrays = all(isinstance(column, np.ndarray) for column in leaves(self._tree))
        self.ragged = columns.is_ragged(self._tree)
        self.lengths_sampled = columns.is_sampled(self._tree)
        self.difficulty = None if difficulty is None else self._scores(difficulty)

    def __len__(self) -> int:
        return self._size

    def take(self, rows: np.ndarray) -> Parts:
        """The contents of `rows`, in the types and shapes that `fit` gives arrays."""
        taken = map_leaves(self._typed, columns.take(self._tree, rows))
        if any(self._series):
            is_series = iter(self._series)
            taken = map_leaves(lambda array: array[:, None] if next(is_series) else array, taken)
        return self._unpack(taken)

    def prefetch(self, rows: np.ndarray) -> None:
        columns.prefetch(self._tree, rows)

    def subset(self, rows: np.ndarray) -> "Examples":
        part = Examples(*map_leaves(lambda column: columns.Rows(column, rows), self._tree))
        part._paired, part._series = self._paired, self._series
        part.float_dtype = self.float_dtype
        part.difficulty = None if self.difficulty is None else self.difficulty[rows]
        return part

    def with_difficulty(self, difficulty: Difficulty) -> "Examples":
        scored = copy.copy(self)
        vars(scored).pop("fingerprint", None)
        scored.difficulty = self._scores(difficulty)
        return scored

    @cached_property
    def ragged_parts(self) -> Parts:
        return self._unpack(columns.ragged_parts(self._tree))

    @cached_property
    def row_bytes(self) -> int:
        return columns.row_bytes(self._tree)

    @cached_property
    def fingerprint(self) -> str:
        return columns.fingerprint((*self._tree, self.difficulty))

    @property
    def contents_fingerprint(self) -> str:
        """As `fingerprint`, without the difficulty."""
        return columns.fingerprint(self._tree)

    @cached_property
    def classes(self) -> np.ndarray | None:
        """A class number for each example: from whole-number labels or rows of 0 and 1."""
        targets = self._tree if self._paired else (None, self.y, None)
        if not leaves(targets):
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

    def _typed(self, array: np.ndarray) -> np.ndarray:
        if array.dtype.kind == "f":
            return array.astype(self.float_dtype, copy=False)
        return array.astype(object) if array.dtype.kind == "U" else array

    def _unpack(self, piece: Parts) -> Parts:
        x, y, weight = piece
        if not self._paired:
            return x, y, weight
        return (x[0], None, weight) if len(x) == 1 else (*x, weight)[:3]

    def _scores(self, difficulty: Difficulty) -> np.ndarray:
        if isinstance(difficulty, str) and difficulty == "length":
            if not columns.is_ragged(self.x) and not columns.is_sampled(self.x):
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
