"""Hands TensorFlow many batches a call: one Python call a batch costs more than a small step."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from curriculum.data.columns import map_leaves
from curriculum.data.feed import LessonBatches


class TensorFlowFeed:
    """What `fit` iterates over in place of a dataset. One serves all the epochs of a `fit`."""

    def __init__(self, strategy: Any = None) -> None:
        self._strategy = strategy
        self._built: dict[str, Any] = {}
        self._streamed: tuple[LessonBatches, list[tuple[int, int]], Any]
        self._waiting: Any = ()
        self._failure: Exception | None = None

    def load(self, batches: LessonBatches) -> None:
        spans = batches.spans()
        first = batches.read(*spans[0])
        signature = _signature(first, batches.examples.ragged_parts)
        if batches.is_small and self._strategy is None:
            # Opening a stream takes as long as dozens of steps of a small model.
            rest = (batches.read(*span) for span in spans[1:])
            self._waiting = self._once(_memory_opener, signature, len(spans))(first, *rest)
        else:
            self._streamed = batches, spans, first
            self._waiting = self._once(self._stream, signature, len(spans))

    def raise_failure(self) -> None:
        """Raise the error that ended an epoch early. TensorFlow would bury it in one of its own."""
        if self._failure is not None:
            raise self._failure

    def __iter__(self) -> Any:
        # Keras opens one more iterator after each epoch and never reads it.
        batches, self._waiting = self._waiting, ()
        return iter(batches)

    def _once(self, build: Callable[..., Any], *arguments: Any) -> Any:
        key = repr((build.__name__, arguments))
        if key not in self._built:
            self._built[key] = build(*arguments)
        return self._built[key]

    def _chunk(self, number: int) -> Any:
        """By number, so that the stream of an epoch that was cut short takes none of these."""
        batches, spans, first = self._streamed
        if self._failure is None and number < len(spans):
            try:
                return batches.read(*spans[number]) if number else first
            except Exception as error:
                self._failure = error
        return map_leaves(lambda array: array[:0], first)

    def _stream(self, signature: Any, count: int) -> Any:
        """`from_generator` would do, but takes three times as long to open and close."""
        dtypes = [spec.dtype for spec in tf.nest.flatten(signature)]

        def arrays(number: int) -> list[np.ndarray]:
            pairs = zip(tf.nest.flatten(self._chunk(number)), dtypes, strict=True)
            return [np.asarray(array, dtype.as_numpy_dtype) for array, dtype in pairs]

        @tf.autograph.experimental.do_not_convert
        def read(number: Any) -> Any:
            tensors = tf.nest.flatten(tf.numpy_function(arrays, [number], dtypes))
            chunk = tf.nest.pack_sequence_as(signature, tensors)
            return map_leaves(
                lambda part, spec: tf.ensure_shape(part, spec.shape), chunk, signature
            )

        chunks = tf.data.Dataset.range(count).map(read)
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


def _memory_opener(signature: Any, count: int) -> Any:
    """From `count` chunks to an iterator over their batches, in one call to TensorFlow."""

    def open_chunks(*chunks: Any) -> Any:
        parts = map(tf.data.Dataset.from_tensor_slices, chunks)
        return iter(_quick_to_open(functools.reduce(tf.data.Dataset.concatenate, parts)))

    # Called as a `tf.function`, it would warn of retracing in a script that has several `fit`s.
    return tf.function(open_chunks, autograph=False).get_concrete_function(*[signature] * count)


def _quick_to_open(dataset: Any) -> Any:
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    return dataset.with_options(options)
