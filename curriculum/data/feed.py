"""A lesson, cut into the batches that Keras trains on."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from curriculum.checks import CurriculumError
from curriculum.data.columns import leaves, map_leaves
from curriculum.data.examples import Examples

CHUNK_BYTES = 8 << 20
FIRST_CHUNK_BYTES = 4 << 20  # training waits for the first one


def pack(x: Any, y: Any, weight: Any) -> tuple[Any, ...]:
    return keras.utils.pack_x_y_sample_weight(x, y, weight) if y is not None else (x,)


@dataclass(frozen=True)
class Layout:
    """How a lesson becomes batches."""

    batch_size: int
    class_weight: Mapping[int, float] | None = None
    pad: bool = False  # fill a short batch with rows of weight 0, which leaves the loss the same
    sparse_labels: bool = False  # whether targets lack the last axis of the model's outputs
    replicas: int = 1
    own_replicas: range = range(1)  # those that this process feeds

    @property
    def width(self) -> int:
        """The rows in a padded batch: as many for each replica."""
        return -(-self.batch_size // self.replicas) * self.replicas


class LessonBatches(keras.utils.PyDataset):
    """The batches of one epoch."""

    def __init__(
        self, examples: Examples, indices: np.ndarray, weights: np.ndarray | None, layout: Layout
    ) -> None:
        super().__init__()
        self.examples, self.layout = examples, layout
        self._indices, self._weights = indices, weights

    def __len__(self) -> int:
        return -(-len(self._indices) // self.layout.batch_size)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return map_leaves(lambda array: array[0], self.read(index, index + 1))

    @property
    def is_small(self) -> bool:
        """Whether the first chunk holds every whole batch."""
        size = self.examples.row_bytes * len(self._indices)
        return size <= FIRST_CHUNK_BYTES and not self.examples.ragged

    def spans(self) -> list[tuple[int, int]]:
        """Runs of batches that can be read as one chunk, to spare a call for each."""
        batch_bytes = self.examples.row_bytes * self.layout.batch_size
        whole = len(self._indices) // self.layout.batch_size
        cuts = [0]
        while (start := cuts[-1]) < len(self):
            room = (CHUNK_BYTES if start else FIRST_CHUNK_BYTES) // batch_bytes
            cuts.append(max(start + 1, 0 if self.examples.ragged else min(start + room, whole)))
        return list(itertools.pairwise(cuts))

    def read(self, start: int, stop: int) -> tuple[Any, ...]:
        """Batches `start` up to `stop`, stacked as (batches, rows, ...)."""
        layout = self.layout
        end = min(stop * layout.batch_size, len(self._indices))
        places = np.arange(start * layout.batch_size, end).reshape(stop - start, -1)
        factor = None if self._weights is None else self._weights[places]
        if layout.pad:
            real, slots = places.shape[1], np.arange(layout.width)
            # Keras divides the summed loss by the number of rows, padding included.
            scale = np.where(slots < real, layout.width / real, 0).astype(np.float32)
            factor = scale * (1 if factor is None else factor[:, slots % real])
            places = places[:, slots % real]
            factor = self._own(np.broadcast_to(factor, places.shape))
            places = self._own(places)

        x, y, weight = self.examples.take(self._indices[places.ravel()])
        if layout.class_weight:
            weight = _scaled(weight, _class_weights(y, layout.class_weight))
        if factor is not None:
            weight = _scaled(weight, factor.ravel())
        if self.examples.sample_weight is None and weight is not None:
            weight = _shaped_like_losses(weight, y, layout.sparse_labels)
        return map_leaves(lambda a: a.reshape(places.shape + a.shape[1:]), pack(x, y, weight))

    def _own(self, table: np.ndarray) -> np.ndarray:
        """From (batches, width) to one row for each of this process's replicas in turn."""
        by_replica = table.reshape(len(table), self.layout.replicas, -1)
        return by_replica[:, list(self.layout.own_replicas)].reshape(-1, by_replica.shape[-1])


def _scaled(weight: Any, factor: np.ndarray) -> Any:
    if weight is None:
        return factor
    return map_leaves(lambda own: (own.T * factor).T.astype(np.float32), weight)


def _shaped_like_losses(weight: np.ndarray, y: Any, sparse_labels: bool) -> Any:
    """Where an example has several losses, as in a sequence, Keras needs an axis for them."""

    def shaped(target: np.ndarray) -> np.ndarray:
        axes = target.ndim - 1 + (sparse_labels and target.shape[-1] > 1)
        return weight.reshape(-1, *[1] * (axes - 1))

    each = map_leaves(shaped, y)
    return each if any(part.ndim > 1 for part in leaves(each)) else weight


def _class_weights(y: Any, class_weight: Mapping[int, float]) -> np.ndarray:
    if not isinstance(y, np.ndarray) or y.ndim > 2:
        raise CurriculumError("`class_weight` needs one output, with one class an example.")
    classes = y.argmax(axis=1) if y.ndim == 2 and y.shape[1] > 1 else np.round(y).ravel()
    found, inverse = np.unique(classes.astype(int), return_inverse=True)
    return np.array([class_weight.get(label, 1.0) for label in found.tolist()], np.float32)[inverse]
