"""Examining a compiled model: its layers, and its loss and correctness on single examples."""

import itertools
import math
import threading
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np

from curriculum.checks import CurriculumError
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
    keras_internals.trace_predict_on_batch(model, x)  # Keras's layers are not safe to trace at once
    threading.Thread(target=model.predict_on_batch, args=(x,)).start()


def measure(model: Any, examples: Examples, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's unweighted loss, and 1 or 0 for whether all its outputs are right.

    Outputs that are not classes cannot be right or wrong; with only those, the second is NaN.
    """
    pieces = predictions(model, batches(model, examples, rows))
    losses, correct = zip(*(judge(model, *piece) for piece in pieces), strict=True)
    return np.concatenate(losses), np.concatenate(correct)


def judge(model: Any, y: Any, predicted: Any) -> tuple[np.ndarray, np.ndarray]:
    """As `measure`, for predictions that are already made."""
    if y is None or getattr(model, "loss", None) is None:
        raise CurriculumError(
            "Measuring examples needs targets, and a model compiled with `loss=`. Otherwise pass "
            "`measure=` to EpochScheduler."
        )
    if isinstance(predicted, dict):
        names, outputs = list(predicted), list(predicted.values())
    else:
        outputs = keras.tree.flatten(predicted)
        names = list(getattr(model, "output_names", None) or range(len(outputs)))

    def for_output(given: Any, number: int) -> Any:
        if isinstance(given, dict):
            return given.get(names[number])
        return given[number] if isinstance(given, list | tuple) else given

    loss_weights = model.get_compile_config()["loss_weights"] if len(outputs) > 1 else None
    total, verdicts = np.zeros(len(outputs[0])), []
    for number, output in enumerate(outputs):
        if (identifier := for_output(model.loss, number)) is None:
            continue
        loss, truth = keras.losses.get(identifier), np.asarray(for_output(y, number))
        if truth.ndim < output.ndim and output.shape[-1] == 1:
            truth = truth[..., None]
        unreduced = getattr(loss, "call", loss)
        tensors = (keras.ops.convert_to_tensor(part, "float32") for part in (truth, output))
        values = keras.ops.convert_to_numpy(unreduced(*tensors))
        if values.shape[:1] != total.shape:
            raise CurriculumError("The model's loss must give a value for each example.")
        weight = for_output(loss_weights, number)
        total += values.reshape(len(total), -1).mean(axis=1) * (1 if weight is None else weight)
        if (right := _right(loss, truth, output)) is not None:
            verdicts.append(right.reshape(len(total), -1).all(axis=1))
    correct = np.all(verdicts, axis=0) if verdicts else np.full(len(total), np.nan)
    return total, np.asarray(correct, np.float64)


def all_layers(model: Any) -> Iterator[Any]:
    for layer in model.layers:
        yield from all_layers(layer) if hasattr(layer, "layers") else [layer]


def _batch_size(model: Any, examples: Examples, count: int) -> int:
    """One of two sizes, as each new size is compiled anew."""
    if count < 8 * SMALL_BATCH or examples.ragged:
        return SMALL_BATCH
    weights = max(1, sum(math.prod(weight.shape) for weight in model.weights))
    rows = min(LARGE_BATCH_BYTES // examples.row_bytes, WEIGHT_ROWS_A_CALL // weights)
    size = min(rows, LARGEST_BATCH) // SMALL_BATCH * SMALL_BATCH
    return size if size >= 4 * SMALL_BATCH else SMALL_BATCH


def _right(loss: Any, truth: np.ndarray, output: np.ndarray) -> np.ndarray | None:
    name = str(getattr(loss, "name", None) or getattr(loss, "__name__", ""))
    if "sparse_categorical" in name:
        chosen = output.argmax(axis=-1)
        return chosen == truth.reshape(chosen.shape)
    if "categorical" in name:
        return output.argmax(axis=-1) == truth.argmax(axis=-1)
    if "binary" in name:
        return (output > (0 if getattr(loss, "from_logits", False) else 0.5)) == (truth > 0.5)
    return None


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
