"""Hands TensorFlow many batches a call: one Python call a batch costs more than a small step."""

from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from curriculum.data.columns import map_leaves
from curriculum.data.feed import LessonBatches


class TensorFlowFeed:
    """What `fit` iterates over in place of a dataset. One serves all the epochs of a `fit`."""

    def __init__(self, strategy: Any = None) -> None:
        self._strategy = strategy
        self._datasets: dict[str, Any] = {}
        self._chunks: Iterator[Any] = iter(())
        self._waiting: Any = None
        self._failure: Exception | None = None

    def load(self, batches: LessonBatches) -> None:
        chunks = batches.chunks()
        first = next(chunks)

        def spec(array: Any, ragged: bool) -> tf.TensorSpec:
            dtype = tf.string if array.dtype.kind in "OS" else tf.as_dtype(array.dtype)
            free = 3 if ragged else 2  # batches, rows, and perhaps time
            return tf.TensorSpec((None,) * free + array.shape[free:], dtype)

        x_ragged, y_ragged, weight_ragged = batches.examples.ragged_parts
        if weight_ragged is None:  # the lesson may bring weights of its own
            weight_ragged = map_leaves(lambda _: False, first[-1])
        signature = map_leaves(spec, first, (x_ragged, y_ragged, weight_ragged)[: len(first)])
        key = repr(signature)
        if key not in self._datasets:
            self._datasets[key] = self._dataset(signature)
        self._chunks, self._waiting = self._guarded(first, chunks), self._datasets[key]

    def raise_failure(self) -> None:
        """Raise the error that ended an epoch early. TensorFlow would bury it in one of its own."""
        if self._failure is not None:
            raise self._failure

    def __iter__(self) -> Any:
        # Keras opens one more iterator after each epoch and never reads it.
        dataset, self._waiting = self._waiting, None
        return iter(()) if dataset is None else iter(dataset)

    def _guarded(self, first: Any, rest: Iterator[Any]) -> Iterator[Any]:
        yield first
        try:
            yield from rest
        except Exception as error:
            self._failure = error

    def _dataset(self, signature: Any) -> Any:
        options = tf.data.Options()
        options.autotune.enabled = False  # these two make each new iterator slow to open
        options.experimental_optimization.apply_default_optimizations = False
        chunks = tf.data.Dataset.from_generator(lambda: self._chunks, output_signature=signature)
        dataset = chunks.prefetch(2).unbatch().with_options(options)
        if self._strategy is None:
            return dataset
        return self._strategy.distribute_datasets_from_function(lambda _: dataset)
