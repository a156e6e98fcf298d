"""Columns: things with a length, from which an array of row numbers takes an array."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from curriculum.checks import CurriculumError

SCAN_BYTES = 16 << 20
SHORTEST_PADDING = 8


def map_leaves(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply `function` inside tuples and dicts, to one tree or to several of the same form."""
    if isinstance(tree, Mapping):
        return {key: map_leaves(function, tree[key], *(o[key] for o in others)) for key in tree}
    if isinstance(tree, tuple):
        return tuple(map_leaves(function, *items) for items in zip(tree, *others, strict=True))
    return None if tree is None else function(tree, *others)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def take(tree: Any, rows: np.ndarray) -> Any:
    # `take` is much quicker than indexing on narrow rows, but copies a strided array whole.
    return map_leaves(
        lambda column: (
            column.take(rows, axis=0)
            if isinstance(column, np.ndarray) and column.flags.c_contiguous
            else column[rows]
        ),
        tree,
    )


def row_bytes(tree: Any) -> int:
    return max(1, sum(array.nbytes for array in leaves(take(tree, np.zeros(1, int)))))


def scan(tree: Any) -> Iterator[tuple[np.ndarray, Any]]:
    """All rows in order, as (row numbers, contents), in pieces of bounded size."""
    size, step = len(leaves(tree)[0]), max(1, SCAN_BYTES // row_bytes(tree))
    if is_ragged(tree):
        step = min(step, 1024)  # the first row says little about the longest
    for start in range(0, size, step):
        rows = np.arange(start, min(start + step, size))
        yield rows, take(tree, rows)


def is_ragged(tree: Any) -> bool:
    return any(isinstance(column, Column) and column.ragged for column in leaves(tree))


def ragged_parts(tree: Any) -> Any:
    """The form of what `take` gives, with True for each array that is padded."""
    return map_leaves(lambda column: isinstance(column, Column) and column.ragged_parts(), tree)


def sequence_lengths(tree: Any) -> np.ndarray:
    """Each row's length in the first ragged column."""
    return next(column for column in leaves(tree) if is_ragged(column)).sequence_lengths()


def prefetch(tree: Any, rows: np.ndarray) -> None:
    for column in leaves(tree):
        if isinstance(column, Column):
            column.prefetch(rows)


def fingerprint(tree: Any) -> str:
    """A hash that changes when any value does."""
    digest = hashlib.sha256()
    for column in leaves(tree):
        digest.update(
            (column.fingerprint() if isinstance(column, Column) else _hash_rows(column)).encode()
        )
    return digest.hexdigest()[:16]


def _hash_rows(column: Any) -> str:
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

    def __len__(self) -> int:
        raise NotImplementedError

    def __getitem__(self, rows: np.ndarray) -> Any:
        raise NotImplementedError

    def ragged_parts(self) -> Any:
        return self.ragged

    def sequence_lengths(self) -> np.ndarray:
        """Each row's length before padding, if the column is ragged."""
        raise NotImplementedError

    def prefetch(self, rows: np.ndarray) -> None:
        """Start loading `rows`, if they are slow to read."""

    def fingerprint(self) -> str:
        return _hash_rows(self)


class Rows(Column):
    """Some rows of another column, without a copy."""

    def __init__(self, column: Any, rows: np.ndarray) -> None:
        self.column, self.rows, self.ragged = column, rows, is_ragged(column)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray) -> Any:
        return take(self.column, self.rows[rows])

    def ragged_parts(self) -> Any:
        return ragged_parts(self.column)

    def sequence_lengths(self) -> np.ndarray:
        return sequence_lengths(self.column)[self.rows]

    def prefetch(self, rows: np.ndarray) -> None:
        prefetch(self.column, self.rows[rows])

    def fingerprint(self) -> str:
        return fingerprint((self.column, self.rows))


class Computed(Column):
    """`function` of the rows of `source`, worked out when they are needed."""

    def __init__(self, source: Any, function: Callable[[Any], np.ndarray]) -> None:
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
        return fingerprint((self.source, self[_spread(len(self))]))


class Sequences(Column):
    """Sequences of different lengths, stored end to end, and padded with zeros when taken."""

    ragged = True

    def __init__(self, values: Any, lengths: np.ndarray) -> None:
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


class Items(Column):
    """Any object with `len` and indexing, read one item at a time."""

    def __init__(self, items: Any) -> None:
        self.items = items
        sample = [items[row] for row in _spread(len(items)).tolist()] or [None]
        self._varies = map_leaves(lambda *values: len(set(map(np.shape, values))) > 1, *sample)
        self.ragged = any(leaves(self._varies))

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: np.ndarray) -> Any:
        def stack(varies: bool, *values: Any) -> np.ndarray:
            return sequences_from(values)[np.arange(len(values))] if varies else np.stack(values)

        return map_leaves(stack, self._varies, *(self.items[row] for row in rows.tolist()))

    def ragged_parts(self) -> Any:
        return self._varies

    def sequence_lengths(self) -> np.ndarray:
        field = leaves(self._varies).index(True)
        return np.array([len(leaves(self.items[row])[field]) for row in range(len(self))])

    def fingerprint(self) -> str:
        return str(getattr(self.items, "fingerprint", None) or _hash_rows(self))


def _spread(size: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(size, 64)).astype(int)


def sequences_from(items: Sequence[Any]) -> Sequences:
    arrays = [np.asarray(item) for item in items]
    values = np.concatenate([array for array in arrays if len(array)])
    return Sequences(values, np.array([len(array) for array in arrays]))


def as_column(name: str, value: Any) -> Any:
    """An array or a `Column` for whatever the user passed as `name`."""
    if isinstance(value, Column):
        return value
    if hasattr(value, "iloc") or hasattr(value, "numpy") or hasattr(value, "device_buffer"):
        value = np.asarray(value)  # pandas indexes by label, and tensors are slow by the row
    if isinstance(value, list | range) or getattr(value, "dtype", None) == np.dtype(object):
        lengths = {len(item) for item in value if hasattr(item, "__len__")}
        if len(lengths) > 1 and not isinstance(value[0], str | bytes):
            return sequences_from(value)
        if len(value) and isinstance(value[0], tuple | Mapping):
            return Items(value)
        value = np.array(value.tolist() if isinstance(value, np.ndarray) else value)
    if isinstance(value, np.ndarray) and value.ndim:
        return value
    if isinstance(value, str | np.ndarray) or not hasattr(value, "__len__"):
        raise CurriculumError(
            f"`{name}` must be an array, a tuple or dict of arrays, or an object with `len` and "
            f"indexing. Received: {type(value).__name__}"
        )
    return Items(value)
