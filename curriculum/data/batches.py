"""Chosen examples, cut into batches."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curriculum.checks import CurriculumError
from curriculum.data.examples import Examples, Parts
from curriculum.data.pipelines import Visit
from curriculum.data.trees import Tree, map_leaves

CHUNK_BYTES = 1 << 20  # read at once, to spare a call for each batch; it still fits a cache
# Streams are read a batch at a time at first, and later a few: that is quicker.
FIRST_STEPS, STEPS_FOR_ONE_AHEAD, MOST_AHEAD = 256, 32, 32
Batch = tuple[Tree, ...]  # (x,), (x, y) or (x, y, weights)


@dataclass(eq=False)
class Batches:
    """The examples `rows`, in that order. Only the last batch may be short.

    Attributes:
        weights: one for each of `rows`. They and `class_weight` multiply the data's own weights.
        addresses: what `reader` calls each of `rows`, if it numbers them in a way of its own.
        reform: gives any number of rows their form, such as a shorter length.
        transform: then changes one batch, given its number.
        streamed_steps: those before these, if there are streams. The more, the further it reads.
        are_regular: whether some `addresses` prove to have the usual shape, if reading can tell.
    """

    reader: Examples | Visit
    rows: np.ndarray
    batch_size: int
    weights: np.ndarray | None = None
    class_weight: Mapping[int, float] | None = None
    addresses: np.ndarray | None = None
    reform: Callable[[Parts], Parts] | None = None
    transform: Callable[[Parts, int], Parts] | None = None
    streamed_steps: int | None = None
    are_regular: Callable[[np.ndarray], bool] | None = None

    def __post_init__(self) -> None:
        self._cached: tuple[int, list[Batch]] = (0, [])

    def __len__(self) -> int:
        return -(-len(self.rows) // self.batch_size)

    def __iter__(self) -> Iterator[Batch]:
        is_large = self.reader.row_bytes * self.batch_size >= CHUNK_BYTES
        is_arrays = isinstance(self.reader, Examples) and self.reader.is_arrays
        if is_large and is_arrays and not self.transform:  # the user's code gets one thread
            yield from self._two_at_a_time()
            return
        for start, stop in self.spans(CHUNK_BYTES):
            yield from self._each_of(start, stop)

    def __getitem__(self, index: int) -> Batch:
        first, batches = self._cached
        if not first <= index < first + len(batches):
            number = bisect.bisect_right(self._chunk_spans, (index, len(self))) - 1
            first, stop = self._chunk_spans[number]
            batches = list(self._each_of(first, stop))
            self._cached = first, batches
        return batches[index - first]

    def spans(self, chunk_bytes: int) -> list[tuple[int, int]]:
        """Runs of batches that are expected to have one shape."""
        step = max(1, chunk_bytes // (self.reader.row_bytes * self.batch_size))
        if self.reader.ragged or (self.reader.lengths_sampled and not self.are_regular):
            step = 1  # each batch is padded by itself
        whole = len(self.rows) // self.batch_size
        cuts = {*self._span_starts(whole, step), whole, len(self)}
        return list(itertools.pairwise(sorted(cuts)))

    def of_one_shape(self, start: int, stop: int) -> Iterable[tuple[int, int]]:
        """A span whole, to be read as one chunk; or batch by batch, where its lengths vary."""
        if self.are_regular is None or self.addresses is None:
            return [(start, stop)]
        addresses = self.addresses[start * self.batch_size : stop * self.batch_size]
        is_regular = self.are_regular(addresses)
        return [(start, stop)] if is_regular else itertools.pairwise(range(start, stop + 1))

    def read_span(self, start: int, stop: int) -> Batch:
        """Those batches, end to end."""
        if self.transform is None:
            return self.read(slice(start * self.batch_size, stop * self.batch_size))
        batches = list(self._each_of_chunk(start, stop))
        try:
            return batches[0] if len(batches) == 1 else map_leaves(_joined, *batches)
        except ValueError as error:
            raise CurriculumError(
                "In `fit`, `transform` must give every batch one shape."
            ) from error

    def read(self, places: slice) -> Batch:
        """Without the transform."""
        addresses = self.rows if self.addresses is None else self.addresses
        x, y, weight = self.reader.take(addresses[places])
        if self.class_weight:
            weight = _scaled(weight, _class_weights(y, self.class_weight))
        if self.weights is not None:
            weight = _scaled(weight, self.weights[places])
        return pack(self.reform((x, y, weight)) if self.reform else (x, y, weight))

    def _span_starts(self, stop: int, longest: int) -> Iterator[int]:
        if self.streamed_steps is None:
            yield from range(0, stop, longest)
            return
        start = 0
        while start < stop:
            yield start
            steps = self.streamed_steps + start
            ahead = 1 if steps < FIRST_STEPS else steps // STEPS_FOR_ONE_AHEAD
            start += min(ahead, MOST_AHEAD, longest)

    def _each_of(self, start: int, stop: int) -> Iterator[Batch]:
        chunks = itertools.starmap(self._each_of_chunk, self.of_one_shape(start, stop))
        return itertools.chain.from_iterable(chunks)

    def _each_of_chunk(self, start: int, stop: int) -> Iterator[Batch]:
        chunk = self.read(slice(start * self.batch_size, stop * self.batch_size))
        batches = _cut(chunk, stop - start)
        if (transform := self.transform) is None:
            return batches
        return (pack(transform(unpack(b), k)) for k, b in enumerate(batches, start))

    def _two_at_a_time(self) -> Iterator[Batch]:
        """Copying is then all the work, and NumPy does it without Python's lock."""
        with ThreadPoolExecutor(1) as helper:
            for index in range(0, len(self) - 1, 2):
                second = helper.submit(self.read_span, index + 1, index + 2)
                yield self.read_span(index, index + 1)
                yield second.result()
        if len(self) % 2:
            yield self.read_span(len(self) - 1, len(self))

    @cached_property
    def _chunk_spans(self) -> list[tuple[int, int]]:
        return self.spans(CHUNK_BYTES)


def pack(parts: Parts) -> Batch:
    x, y, weight = parts
    if weight is None:
        return (x,) if y is None else (x, y)
    return x, y, weight


def unpack(batch: Batch) -> Parts:
    x, y, weight, *_ = *batch, None, None
    return x, y, weight


def checked_class_weight(class_weight: Mapping[int, float] | None) -> dict[int, float] | None:
    """With whole numbers as keys, also where JSON or YAML has made them text."""
    if class_weight is None:
        return None
    try:
        return {int(label): float(weight) for label, weight in class_weight.items()}
    except (AttributeError, TypeError, ValueError):
        raise CurriculumError(
            f"`class_weight` must map class numbers to weights. Received: {class_weight!r}"
        ) from None


def stacked(chunk: Batch, count: int) -> Batch:
    """The rows of `count` equal batches, as arrays of shape (batches, rows, ...)."""
    return map_leaves(lambda a: a.reshape(count, len(a) // count, *a.shape[1:]), chunk)


def _cut(chunk: Batch, count: int) -> Iterator[Batch]:
    chunk = stacked(chunk, count)
    if all(isinstance(part, np.ndarray) for part in chunk):
        return zip(*chunk, strict=True)  # several times as fast as walking a tree for each
    return (map_leaves(lambda array, k=index: array[k], chunk) for index in range(count))


def _joined(*arrays: np.ndarray) -> np.ndarray:
    return np.concatenate(arrays)


def _scaled(weight: Tree, factor: np.ndarray) -> Tree:
    if weight is None:
        return factor
    return map_leaves(lambda own: (own.T * factor).T, weight)


def _class_weights(y: Tree, class_weight: Mapping[int, float]) -> np.ndarray:
    if isinstance(y, np.ndarray):
        classes = y.argmax(axis=-1) if y.ndim > 1 and y.shape[-1] > 1 else np.round(y.astype(float))
        if classes.size == len(y):
            found, inverse = np.unique(classes.astype(int).ravel(), return_inverse=True)
            weights = [class_weight.get(label, 1.0) for label in found.tolist()]
            return np.array(weights, np.float32)[inverse]
    raise CurriculumError("`class_weight` needs one output, with one class an example.")
