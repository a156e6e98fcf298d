"""Difficulty scores that a model supplies. Each is cached."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np

from curriculum import checks
from curriculum.callbacks import EpochScheduler
from curriculum.data import columns
from curriculum.data.dataset import ShardedDataset
from curriculum.data.examples import Examples
from curriculum.data.measure import all_layers, measure
from curriculum.schedules import Uniform
from curriculum.scoring.cache import cached

Folder = str | Path | None


def teacher_loss(data: ShardedDataset, teacher: Any, cache: Folder = None) -> np.ndarray:
    """Each example's loss under `teacher`, a trained and compiled model."""
    inputs = {"scorer": "teacher", "data": _identity(data), "model": _describe(teacher, data)}
    rows = np.arange(data.catalog.size)
    return cached(inputs, lambda: measure(teacher, data.examples, rows)[0], cache)


def cross_validated_loss(
    data: ShardedDataset,
    build: Callable[[], Any],
    folds: int = 3,
    passes: int = 3,
    cache: Folder = None,
) -> np.ndarray:
    """Each example's loss under a model that trained for `passes` on the other folds.

    `build` returns a new compiled model. Keras's random seed is set from the data's.
    """
    checks.integer("folds", folds, 2, data.catalog.size)
    checks.integer("passes", passes)

    def compute() -> np.ndarray:
        fold_of = data.catalog.rng("folds").permutation(data.catalog.size) % folds
        scores = np.empty(data.catalog.size)
        for fold in range(folds):
            model, held_out = _fresh(data, build), np.flatnonzero(fold_of == fold)
            _train(model, data.examples.subset(np.flatnonzero(fold_of != fold)), data, passes)
            scores[held_out] = measure(model, data.examples, held_out)[0]
        return scores

    settings = {"scorer": "cross_validated", "folds": folds, "passes": passes}
    return cached(settings | _recipe(data, build), compute, cache)


def learned_epoch(
    data: ShardedDataset, build: Callable[[], Any], passes: int = 5, cache: Folder = None
) -> np.ndarray:
    """The pass, from 0, after which each example stayed right; `passes` if it ended wrong.

    `build` returns a new compiled model. Keras's random seed is set from the data's.
    """
    checks.integer("passes", passes)

    def compute() -> np.ndarray:
        model, rows = _fresh(data, build), np.arange(data.catalog.size)
        scores = np.zeros(len(rows), np.int32)

        def note_mistakes(epoch: int, logs: Any) -> None:
            correct = measure(model, data.examples, rows)[1]
            if np.isnan(correct).any():
                raise checks.CurriculumError("`learned_epoch` needs a classification task.")
            scores[correct == 0] = epoch + 1

        watcher = keras.callbacks.LambdaCallback(on_epoch_end=note_mistakes)
        _train(model, data.examples, data, passes, watcher)
        return scores

    settings = {"scorer": "learned_epoch", "passes": passes}
    return cached(settings | _recipe(data, build), compute, cache)


def _train(model: Any, examples: Examples, like: ShardedDataset, passes: int, *more: Any) -> None:
    data = ShardedDataset(examples, batch_size=like.catalog.batch_size, seed=like.catalog.seed)
    scheduler = EpochScheduler(data, Uniform(passes))
    model.fit(data, epochs=scheduler.epochs, callbacks=[scheduler, *more], verbose=0)


def _fresh(data: ShardedDataset, build: Callable[[], Any]) -> Any:
    keras.utils.set_random_seed(int(data.catalog.rng("scorer").integers(2**31)))
    return build()


def _identity(data: ShardedDataset) -> str:
    examples = data.examples
    return columns.fingerprint((examples.x, examples.y, examples.sample_weight))


def _recipe(data: ShardedDataset, build: Callable[[], Any]) -> dict[str, Any]:
    catalog, model = data.catalog, _describe(_fresh(data, build), data)
    return {"data": _identity(data), "model": model, "order": [catalog.seed, catalog.batch_size]}


def _describe(model: Any, data: ShardedDataset) -> list[str]:
    """The layers, training set-up and weights. A few losses stand for code, which has no hash."""
    losses = measure(model, data.examples, np.arange(min(8, data.catalog.size)))[0]
    layers = [(type(layer).__name__, _config(layer)) for layer in all_layers(model)]
    # Keras numbers layers by how many were made before them, and notes their addresses.
    setup = repr([layers, model.get_compile_config()])
    setup = re.sub(r"_\d+(?=')|'shared_object_id': \d+", "", setup)
    weights = tuple(weight.reshape(-1) for weight in model.get_weights())
    return [setup, columns.fingerprint((*weights, losses.astype(np.float16)))]


def _config(layer: Any) -> Any:
    try:
        return layer.get_config()
    except NotImplementedError:
        return None
