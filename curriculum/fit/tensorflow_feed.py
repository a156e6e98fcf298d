"""Hands TensorFlow many batches a call: one Python call a batch costs more than a small step."""

import itertools
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from curriculum.checks import CurriculumError
from curriculum.data.batches import Batch, Batches, stacked
from curriculum.data.trees import Tree, leaves, map_leaves
from curriculum.fit import lengths
from curriculum.fit.dataset import ShardedDataset
from curriculum.fit.feed import Feed
from curriculum.fit.replicas import Replicas

CHUNK_BYTES = 4 << 20
NOT_BEGUN = np.int64(-1)


class TensorFlowFeed(Feed):
    def __init__(
        self, model: keras.Model, data: ShardedDataset, replicas: Replicas | None, may_be_cut: bool
    ) -> None:
        super().__init__(model, data)
        self._replicas = replicas
        self._may_be_cut = may_be_cut
        self._datasets: dict[str, tf.data.Dataset] = {}  # by signature and length
        self._opener = ThreadPoolExecutor(1, "curriculum-feed")
        self._opened: dict[str, Future[Iterator[Batch]]] = {}
        self._chunks: Iterator[Batch] = iter(())
        self._epoch = 0  # one that was cut short may still ask for chunks, and must get none
        self._reading = threading.Lock()
        self._growing: list[list[int]] = []
        self._failure: Exception | None = None

    def load(self, batches: Batches) -> None:
        with self._reading:
            self._epoch += 1
        super().load(batches)

    def for_tensorflow(self) -> Iterator[Batch]:
        """An iterator, as Keras would open a dataset once more after each epoch, for nothing."""
        batches = self.batches
        if self._replicas:
            chunks, count = self._parts(batches), len(batches) * len(self._replicas.own)
        else:
            chunks, count = self._spans(batches), len(batches.spans(CHUNK_BYTES))
        first = next(chunks)
        signature = self._signature(first)
        self._chunks = self._checked(itertools.chain([first], chunks), signature)
        known_count = None if self._may_be_cut else count
        key = repr((signature, known_count))
        if key not in self._datasets:
            self._datasets[key] = self._dataset(signature, known_count)
        return self._iterator(key)

    def _iterator(self, key: str) -> Iterator[Batch]:
        """Opening one can take as long as a short epoch, so the next is opened meanwhile."""
        dataset, opened = self._datasets[key], self._opened.get(key)
        iterator = opened.result() if opened else iter(dataset)
        if self._replicas is None:  # a strategy's scope belongs to this thread
            self._opened[key] = self._opener.submit(iter, dataset)
        return iterator

    def raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure

    def close(self) -> None:
        self._opener.shutdown()
        self._opened.clear()

    def _spans(self, batches: Batches) -> Iterator[Batch]:
        """Chunks of shape (batches, rows, ...)."""
        for span in batches.spans(CHUNK_BYTES):
            for start, stop in batches.of_one_shape(*span):
                chunk = self._for_keras(batches.read_span(start, stop))
                yield stacked(chunk, stop - start)

    def _parts(self, batches: Batches) -> Iterator[Batch]:
        """A chunk for each of this process's replicas in turn, with its part of a batch."""
        assert self._replicas is not None
        reader, size = batches.reader, batches.batch_size
        # A sequence's padding depends on the whole batch, and a pipeline cannot skip rows.
        read_whole = reader.ragged or reader.lengths_sampled or batches.addresses is not None
        for start in range(0, len(batches.rows), size):
            if read_whole or batches.reform or batches.transform:
                batch, first = batches.read_span(start // size, start // size + 1), 0
                parts = self._replicas.own_parts(len(leaves(batch)[0]))
            else:
                rows = min(size, len(batches.rows) - start)
                parts = self._replicas.own_parts(rows)
                first = min(parts[0].start, rows - 1)
                batch = batches.read(slice(start + first, start + max(parts[-1].stop, first + 1)))
            batch = self._for_keras(batch)
            for part in parts:
                own = slice(part.start - first, part.stop - first)
                yield map_leaves(lambda array, own=own: array[None, own], batch)

    def _signature(self, chunk: Batch) -> Tree:
        batch = map_leaves(lambda array: array[0], chunk)
        varies = lengths.varying(batch, self._data.source, self._model)
        growing = iter(self._growing_axes(batch))

        def spec(array: np.ndarray, varies: bool) -> tf.TensorSpec:
            dtype = tf.string if array.dtype.kind in "OS" else tf.as_dtype(array.dtype)
            free = 3 if varies else 2  # batches, rows, and perhaps time
            shape = [None if k < free else side for k, side in enumerate(array.shape)]
            for axis in next(growing, ()):
                shape[axis + 1] = None
            return tf.TensorSpec(shape, dtype)

        return map_leaves(spec, chunk, varies)

    def _growing_axes(self, batch: Batch) -> list[list[int]]:
        """For each array, those that its form has changed. Left open, they are traced only once."""
        if self.batches.reform and not self._growing:
            unformed = self._for_keras(replace(self.batches, reform=None, transform=None)[0])
            self._growing = [
                [k for k in range(1, min(a.ndim, b.ndim)) if a.shape[k] != b.shape[k]]
                for a, b in zip(leaves(batch), leaves(unformed), strict=True)
            ]
        return self._growing

    def _checked(self, chunks: Iterator[Batch], signature: Tree) -> Iterator[Batch]:
        """An error ends the epoch, and is raised later: TensorFlow would bury it in its own."""
        specs = leaves(signature)
        try:
            for chunk in chunks:
                for array, spec in zip(leaves(chunk), specs, strict=True):
                    if not spec.shape.is_compatible_with(array.shape):
                        raise CurriculumError(
                            f"A batch has examples of shape {array.shape[2:]}, where the first "
                            f"had {spec.shape[2:]}. For sequences, the model's `Input` needs None "
                            "as their length."
                        )
                    if array.dtype.kind == "f" and spec.dtype.is_integer:
                        raise CurriculumError(
                            "A batch has fractions where the first had whole numbers. Give them "
                            "all one type."
                        )
                yield chunk
        except Exception as error:
            self._failure = error

    def _dataset(self, signature: Tree, count: int | None) -> tf.data.Dataset:
        """`from_generator` would do, but adds 8 ms to each epoch; having no `count` adds 5."""
        specs = leaves(signature)
        dtypes = [tf.int64, *(spec.dtype for spec in specs)]
        no_batches = tuple(np.empty([side or 0 for side in spec.shape]) for spec in specs)

        def next_arrays(epoch: np.int64) -> list[np.ndarray]:
            with self._reading:
                own_epoch = self._epoch if epoch == NOT_BEGUN else epoch
                is_current = own_epoch == self._epoch
                arrays = leaves(next(self._chunks, no_batches) if is_current else no_batches)
            pairs = zip([own_epoch, *arrays], dtypes, strict=True)
            return [np.asarray(array, dtype.as_numpy_dtype) for array, dtype in pairs]

        @tf.autograph.experimental.do_not_convert
        def read(epoch: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, Batch]:
            epoch, *tensors = tf.numpy_function(next_arrays, [epoch], dtypes)
            shaped = map(tf.ensure_shape, tensors, [spec.shape for spec in specs])
            return tf.ensure_shape(epoch, []), map_leaves(lambda _: next(shaped), signature)

        @tf.autograph.experimental.do_not_convert
        def has_batches(*chunk: Tree) -> tf.Tensor:
            return tf.shape(leaves(chunk)[0])[0] > 0

        chunks = tf.data.Dataset.range(count or sys.maxsize).scan(NOT_BEGUN, read)
        chunks = chunks if count else chunks.take_while(has_batches)
        chunks = quick_to_start(chunks.prefetch(2))
        if self._replicas is None:
            return chunks.unbatch()
        # A replica's part may have no rows, on which `unbatch` crashes TensorFlow 2.19.
        slices = tf.autograph.experimental.do_not_convert(
            lambda *chunk: tf.data.Dataset.from_tensor_slices(chunk)
        )
        dataset = chunks.flat_map(slices)
        return self._replicas.strategy.distribute_datasets_from_function(lambda _: dataset)


def quick_to_start(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Without the tuning and optimising that take longer than a short epoch."""
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_warm_start = False  # nothing is read before it is asked for
    options.experimental_optimization.apply_default_optimizations = False
    return dataset.with_options(options)
