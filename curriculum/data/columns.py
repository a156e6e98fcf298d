"""Columns: things with a length, from which an array of row numbers takes an array."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from curriculum.checks import CurriculumError
from curriculum.data.trees import Tree, leaves, map_leaves

SCAN_BYTES = 16 << 20
SHORTEST_PADDING = 8


def take(tree: Tree, rows: np.ndarray) -> Tree:
    # `take` is much quicker than indexing on narrow rows, but copies a strided array whole.
    return map_leaves(
        lambda column: (
            column.take(rows, axis=0)
            if isinstance(column, np.ndarray) and column.flags.c_contiguous
            else column[rows]
        ),
        tree,
    )


def row_bytes(tree: Tree) -> int:
    return max(1, sum(array.nbytes for array in leaves(take(tree, np.zeros(1, int)))))


def scan(tree: Tree) -> Iterator[tuple[np.ndarray, Tree]]:
    """All rows in order, as (row numbers, contents), in pieces of bounded size."""
    size, step = len(leaves(tree)[0]), max(1, SCAN_BYTES // row_bytes(tree))
    if is_ragged(tree):
        step = min(step, 1024)  # the first row says little about the longest
    for start in range(0, size, step):
        rows = np.arange(start, min(start + step, size))
        yield rows, take(tree, rows)


def is_ragged(tree: Tree) -> bool:
    return any(isinstance(column, Column) and column.ragged for column in leaves(tree))


def is_sampled(tree: Tree) -> bool:
    return any(isinstance(column, Column) and column.is_sampled() for column in leaves(tree))


def ragged_parts(tree: Tree) -> Tree:
    """The form of what `take` gives, with True for each array that is padded."""
    return map_leaves(lambda column: isinstance(column, Column) and column.ragged_parts(), tree)


def sequence_lengths(tree: Tree) -> np.ndarray:
    """Each row's length in the first ragged column."""
    found = [column for column in leaves(tree) if is_ragged(column)]
    found += [column for column in leaves(tree) if is_sampled(column)]
    return found[0].sequence_lengths()


def prefetch(tree: Tree, rows: np.ndarray) -> None:
    for column in leaves(tree):
        if isinstance(column, Column):
            column.prefetch(rows)


def fingerprint(tree: Tree) -> str:
    """A hash that changes when any value does."""
    digest = hashlib.sha256()
    for column in leaves(tree):
        digest.update(
            (column.fingerprint() if isinstance(column, Column) else _hash_rows(column)).encode()
        )
    return digest.hexdigest()[:16]


def _hash_rows(column: Tree) -> str:
    digest = hashlib.sha256()
    for _, piece in scan(column) if len(column) else ():
        for array in leaves(piece):
            plain = array.astype(str) if array.dtype == object else np.ascontiguousarray(array)
            digest.update(f"{plain.dtype}{plain.shape}".encode())
            digest.update(plain.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def padded_length(longest: int) -> int:
    """The next power of two, so that a compiler meets only a few lengths."""
    return max(SHORTEST_PADDING, 1 << (int(longest) - 1).bit_length())


class Column:
    """Base for columns that are not plain arrays."""

    ragged = False  # whether the second axis depends on the rows taken
    gives_tuples = False  # whether a row is a whole example: (x, y) or (x, y, weight)

    def __len__(self) -> int:
        raise NotImplementedError

    def __getitem__(self, rows: np.ndarray) -> Tree:
        raise NotImplementedError

    def ragged_parts(self) -> Tree:
        return self.ragged

    def is_sampled(self) -> bool:
        """Whether `ragged` rests on a sample, so that a row of another length may yet turn up."""
        return False

    def sequence_lengths(self) -> np.ndarray:
        """Each row's length before padding, if the column is ragged."""
        raise NotImplementedError

    def prefetch(self, rows: np.ndarray) -> None:
        """Start loading `rows`, if they are slow to read."""

    def fingerprint(self) -> str:
        return _hash_rows(self)


class Rows(Column):
    """Some rows of another column, without a copy."""

    def __init__(self, column: Tree, rows: np.ndarray) -> None:
        self.column, self.rows, self.ragged = column, rows, is_ragged(column)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray) -> Tree:
        return take(self.column, self.rows[rows])

    def ragged_parts(self) -> Tree:
        return ragged_parts(self.column)

    def is_sampled(self) -> bool:
        return is_sampled(self.column)

    def sequence_lengths(self) -> np.ndarray:
        return sequence_lengths(self.column)[self.rows]

    def prefetch(self, rows: np.ndarray) -> None:
        prefetch(self.column, self.rows[rows])

    def fingerprint(self) -> str:
        return fingerprint((self.column, self.rows))


class Computed(Column):
    """`function` of the rows of `source`, worked out when they are needed."""

    def __init__(self, source: Tree, function: Callable[[Tree], np.ndarray]) -> None:
        self.source, self.function, self.ragged = source, function, is_ragged(source)

    def __len__(self) -> int:
        return len(leaves(self.source)[0])

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.function(take(self.source, rows))

    def sequence_lengths(self) -> np.ndarray:
        return sequence_lengths(self.source)

    def prefetch(self, rows: np.ndarray) -> None:
        prefetch(self.source, rows)

    def fingerprint(self) -> str:
        # A function cannot be hashed, so a sample of its results stands for it.
        return fingerprint((self.source, self[spread(len(self))]))


class Sequences(Column):
    """Sequences of different lengths, stored end to end, and padded with zeros when taken."""

    ragged = True

    def __init__(self, values: Tree, lengths: np.ndarray) -> None:
        self.values, self.lengths = values, lengths
        self._starts = np.cumsum(lengths) - lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        lengths = self.lengths[rows]
        time = np.arange(padded_length(lengths.max()))
        filled = time < lengths[:, None]  # (rows, time)
        values = take(self.values, (self._starts[rows, None] + time)[filled])
        padded = np.zeros(filled.shape + values.shape[1:], values.dtype)
        padded[filled] = values
        return padded

    def sequence_lengths(self) -> np.ndarray:
        return self.lengths

    def fingerprint(self) -> str:
        return fingerprint((self.values, self.lengths))


def spread(size: int, count: int = 64) -> np.ndarray:
    """A sample of row numbers, evenly from first to last."""
    return np.linspace(0, size - 1, min(size, count)).astype(int)


def concatenated(*arrays: np.ndarray) -> np.ndarray:
    """Sequences are padded with zeros to the longest."""
    longest = max(array.shape[1:2] for array in arrays)
    return np.concatenate([padded_to(array, *longest) for array in arrays] if longest else arrays)


def padded_to(array: np.ndarray, length: int) -> np.ndarray:
    if array.ndim < 2 or array.shape[1] >= length:
        return array
    padded = np.zeros((len(array), length, *array.shape[2:]), array.dtype)
    padded[:, : array.shape[1]] = array
    return padded


def sequences_from(items: Sequence[Any]) -> Sequences:
    arrays = [np.asarray(item) for item in items]
    filled = [array for array in arrays if array.size] or arrays
    if len({array.shape[1:] for array in filled}) > 1 or not all(array.ndim for array in arrays):
        shapes = sorted({array.shape for array in filled})[:4]
        raise CurriculumError(
            f"Examples may differ only in the length of their first axis. Received shapes: {shapes}"
        )
    return Sequences(np.concatenate(filled), np.array([len(array) for array in arrays]))
