"""Running a compiled model on chosen examples, in few calls and few compiled shapes."""

import itertools
import math
import threading
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np

from curriculum.data import keras_internals
from curriculum.data.columns import leaves, map_leaves
from curriculum.data.examples import Examples

SMALL_BATCH = 128
LARGE_BATCH_BYTES = 4 << 20
LARGEST_BATCH = 10_240
PIECE_VALUES = 1 << 18
WEIGHT_ROWS_A_CALL = 1 << 28  # rows times weights: enough work to hide a call's overhead


class Batch(NamedTuple):
    x: Any
    y: Any
    rows: int  # any others repeat these, so that every batch has one size


def batches(model: Any, examples: Examples, rows: np.ndarray) -> Iterator[Batch]:
    size = _batch_size(model, examples, len(rows))
    for start in range(0, len(rows), size):
        part = rows[start : start + size]
        x, y, _ = examples.take(np.resize(part, size))
        yield Batch(x, y, len(part))


def predictions(model: Any, given: Iterable[Batch]) -> Iterator[tuple[Any, Any]]:
    """(targets, predictions), in pieces that join as many batches as are small and alike."""
    answered = (_answer(model, batch) for batch in given)
    for _, alike in itertools.groupby(answered, _row_shapes):
        yield from _joined(alike)


def compile_meanwhile(model: Any, examples: Examples) -> None:
    """Have XLA compile predicting on another core, while this one traces the training step.

    Only for a model on TensorFlow that predicting leaves unchanged.
    """
    x = examples.take(np.zeros(SMALL_BATCH, int))[0]
    # Traced here, as Keras's layers are not safe to trace in two threads at once.
    threading.Thread(target=keras_internals.traced_prediction(model, x)).start()


def _batch_size(model: Any, examples: Examples, count: int) -> int:
    """One of two sizes, as each new size is compiled anew."""
    if count < 8 * SMALL_BATCH or examples.ragged:
        return SMALL_BATCH
    weights = max(1, sum(math.prod(weight.shape) for weight in model.weights))
    rows = min(LARGE_BATCH_BYTES // examples.row_bytes, WEIGHT_ROWS_A_CALL // weights)
    most = min(rows, LARGEST_BATCH) // SMALL_BATCH
    if most < 4:
        return SMALL_BATCH
    whole = math.ceil(len(examples) / SMALL_BATCH)
    return math.ceil(whole / math.ceil(whole / most)) * SMALL_BATCH  # even parts need least filling


def _answer(model: Any, batch: Batch) -> tuple[Any, Any]:
    if keras.backend.backend() == "jax" and model.steps_per_execution > 1:
        # `predict_on_batch` would take x for several batches.
        predicted = model.predict(batch.x, len(leaves(batch.x)[0]), verbose=0)
    else:
        predicted = model.predict_on_batch(batch.x)
    both = (batch.y, tuple(predicted) if isinstance(predicted, list) else predicted)
    # Under tf.distribute each replica answers for the whole batch; keep the chief's answer.
    return map_leaves(lambda array: array[: batch.rows], both)


def _joined(answers: Iterator[Any]) -> Iterator[Any]:
    for first in answers:
        more = itertools.islice(answers, PIECE_VALUES // sum(a.size for a in leaves(first)))
        yield map_leaves(lambda *arrays: np.concatenate(arrays), first, *more)


def _row_shapes(tree: Any) -> list[tuple[int, ...]]:
    return [array.shape[1:] for array in leaves(tree)]
