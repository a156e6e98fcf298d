"""Examining a compiled model: its layers, and its loss and correctness on single examples."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from curriculum.checks import CurriculumError
from curriculum.data.examples import Examples
from curriculum.data.forward import batches, predictions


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
