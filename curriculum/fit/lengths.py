"""Sequences are padded by batch. Keras must be told which axes will differ between batches."""

import keras
import numpy as np

from curriculum.data.batches import Batch, Batches
from curriculum.data.columns import padded_to
from curriculum.data.examples import Examples
from curriculum.data.pipelines import Pipelines
from curriculum.data.trees import Tree, leaves, map_leaves
from curriculum.fit import models


def varying(batch: Batch, source: Examples | Pipelines, model: keras.Model | None) -> Tree:
    """The form of `batch`, with True for each array whose second axis may differ in another."""
    x = batch[0]
    known = list(source.ragged_parts[: min(2, len(batch))])
    if len(batch) == 3:  # weights are laid out by output, whatever form the data gave them
        any_ragged = source.ragged
        known.append(map_leaves(lambda a: any_ragged and a.ndim > 1 and a.shape[1] > 1, batch[2]))
    if source.lengths_sampled:  # a row of another length may be among those not yet read
        sequences = _taken_as_sequences(x, model)
        times = {array.shape[1] for array in sequences}
        known[0] = map_leaves(lambda flag, a: flag or any(a is s for s in sequences), known[0], x)
        known[1:] = [
            map_leaves(lambda flag, a: flag or (a.ndim > 1 and a.shape[1] in times - {1}), *pair)
            for pair in zip(known[1:], batch[1:], strict=True)
        ]
    return tuple(known)


def unlike(batch: Batch, source: Examples | Pipelines, model: keras.Model | None) -> Batch:
    """`batch`, with another length on each axis that may vary."""

    def longer(array: np.ndarray, varies: bool) -> np.ndarray:
        return padded_to(array, array.shape[1] + 1) if varies else array

    return map_leaves(longer, batch, varying(batch, source, model))


def for_joining_outputs(model: keras.Model, batches: Batches, source: Examples | Pipelines) -> Tree:
    """`predict` joins its batches' outputs. If those are sequences too, it needs one length.

    Returns that length for each array of a batch (0 where none is needed), or None.
    """
    first = batches[0]
    longer = unlike(first, source, model)
    if all(a is b for a, b in zip(leaves(first), leaves(longer), strict=True)):
        return None
    shapes = [
        [output.shape for output in keras.tree.flatten(models.outputs_for(model, batch[0]))]
        for batch in (first, longer)
    ]
    if shapes[0] == shapes[1]:
        return None
    longest = map_leaves(lambda _: 0, first)
    for batch in batches:
        longest = map_leaves(lambda most, array: max((most, *array.shape[1:2])), longest, batch)
    return longest


def _taken_as_sequences(x: Tree, model: keras.Model | None) -> list[np.ndarray]:
    """The inputs that the model would take at another length."""
    arrays = [array for array in keras.tree.flatten(x) if array is not None]
    declared = getattr(model, "inputs", None)
    if declared and len(declared) == len(arrays):
        pairs = zip(arrays, declared, strict=True)
        return [array for array, spec in pairs if array.ndim > 1 and spec.shape[1:2] == (None,)]
    # A model that declares no inputs needs the last axis fixed, unless that holds tokens.
    return [a for a in arrays if a.ndim == 3 or (a.ndim == 2 and a.dtype.kind in "iu")]
