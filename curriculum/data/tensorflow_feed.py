"""Hands TensorFlow many batches a call: one Python call a batch costs more than a small step."""

import functools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from curriculum.data.columns import map_leaves
from curriculum.data.feed import LessonBatches


class TensorFlowFeed:
    """What `fit` iterates over in place of a dataset. One serves all the epochs of a `fit`."""

    def __init__(self, strategy: Any = None) -> None:
        self._strategy = strategy
        self._streams: dict[str, Any] = {}
        self._chunks: Iterator[Any] = iter(())
        self._waiting: Any = None
        self._failure: Exception | None = None

    def load(self, batches: LessonBatches) -> None:
        chunks = batches.chunks()
        first = next(chunks)
        signature = _signature(first, batches.examples.ragged_parts)
        key = repr(signature)
        if key not in self._streams:
            self._streams[key] = self._stream(signature)
        self._waiting = self._streams[key]
        if batches.is_small and self._strategy is None:
            # Opening a stream takes as long as a hundred steps of a small model.
            self._waiting = _from_memory([first, *chunks], self._waiting.element_spec)
        else:
            self._chunks = self._guarded(first, chunks)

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

    def _stream(self, signature: Any) -> Any:
        chunks = tf.data.Dataset.from_generator(lambda: self._chunks, output_signature=signature)
        dataset = _quick_to_open(chunks.prefetch(2).unbatch())
        if self._strategy is None:
            return dataset
        return self._strategy.distribute_datasets_from_function(lambda _: dataset)


def _signature(chunk: Any, ragged_parts: Any) -> Any:
    def spec(array: Any, ragged: bool) -> tf.TensorSpec:
        dtype = tf.string if array.dtype.kind in "OS" else tf.as_dtype(array.dtype)
        free = 3 if ragged else 2  # batches, rows, and perhaps time
        return tf.TensorSpec((None,) * free + array.shape[free:], dtype)

    x_ragged, y_ragged, weight_ragged = ragged_parts
    if weight_ragged is None:  # the lesson may bring weights of its own
        weight_ragged = map_leaves(lambda _: False, chunk[-1])
    return map_leaves(spec, chunk, (x_ragged, y_ragged, weight_ragged)[: len(chunk)])


def _from_memory(chunks: list[Any], batch_spec: Any) -> Any:
    """`batch_spec` is the stream's, so that the step is traced once for both."""
    parts = map(tf.data.Dataset.from_tensor_slices, chunks)
    joined = tf.data.experimental.to_variant(functools.reduce(tf.data.Dataset.concatenate, parts))
    return _quick_to_open(tf.data.experimental.from_variant(joined, batch_spec))


def _quick_to_open(dataset: Any) -> Any:
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    return dataset.with_options(options)
