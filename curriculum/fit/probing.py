"""What a scheduler measures with a model: examples in a lesson's form, and each source's loss."""

import math
from collections.abc import Callable

import numpy as np

from curriculum.data.examples import Examples
from curriculum.data.sharded import ShardedExamples
from curriculum.schedules import Form

Measure = Callable[[Examples, np.ndarray], tuple[np.ndarray, np.ndarray]]
FORMED_AT_ONCE = 256


def in_form(
    measure: Measure, data: ShardedExamples, rows: np.ndarray, form: Form
) -> tuple[np.ndarray, np.ndarray]:
    """An example that is cut into pieces has their mean loss, and is right if all of them are."""
    examples = data.indexed("Measuring the model")
    if not (form.length or form.size):
        return measure(examples, rows)
    losses, correct = [], []
    for part in np.array_split(rows, math.ceil(len(rows) / FORMED_AT_ONCE)):
        pieces = Examples(*data.formed(examples.take(part), form))
        own_losses, own_correct = measure(pieces, np.arange(len(pieces)))
        losses.append(own_losses.reshape(len(part), -1).mean(axis=1))
        correct.append(own_correct.reshape(len(part), -1).min(axis=1))
    return np.concatenate(losses), np.concatenate(correct)


def losses_by_source(measure: Measure, validation_data: object) -> dict[str, float]:
    if not isinstance(validation_data, ShardedExamples) or not validation_data.catalog.sources:
        return {}
    examples = validation_data.numbered("Validation")
    losses, _ = measure(examples, np.arange(len(examples)))
    return validation_data.catalog.sources.validation_logs(losses)
