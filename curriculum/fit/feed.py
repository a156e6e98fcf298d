"""An epoch's batches, on their way into `fit`."""

from collections.abc import Sequence

import keras

from curriculum.checks import CurriculumError
from curriculum.data.batches import Batch, Batches
from curriculum.data.trees import Tree
from curriculum.fit import models
from curriculum.fit.dataset import ShardedDataset
from curriculum.fit.weights import WeightShaper


class Feed(keras.utils.PyDataset):
    """What `fit` reads in place of the user's dataset. One serves all the epochs of a `fit`."""

    batches: Batches

    def __init__(self, model: keras.Model, data: ShardedDataset) -> None:
        super().__init__()
        self._model = model
        self._data = data
        self._shaper: WeightShaper | None = None
        self._form_is_checked = False

    def load(self, batches: Batches) -> None:
        self.batches = batches
        if batches.reform and not self._form_is_checked:
            self._refuse_fixed_shape(batches[0][0])
        weighted = self._data.is_weighted or batches.class_weight or batches.weights is not None
        if weighted and self._shaper is None:
            first = batches[0]
            self._shaper = self._data.shaper_for(self._model, first)

    def for_tensorflow(self) -> object | None:
        """A `tf.data` iterable of the same batches, where `fit` reads one."""
        return None

    def close(self) -> None:
        """When training ends."""

    def raise_failure(self) -> None:
        """Raise any error in reading that has not reached the caller of `fit`."""

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> Batch:
        return self._for_keras(self.batches[index])

    def _refuse_fixed_shape(self, x: Tree) -> None:
        self._form_is_checked = True
        shapes = [array.shape[1:] for array in keras.tree.flatten(x)]
        refusal = CurriculumError(
            f"The schedule gives examples of shape {', '.join(map(str, shapes))}, which the model "
            "does not take. Start it with a `keras.Input` that has None for what grows, as in "
            "(None,) for tokens or (None, None, 3) for pictures; pool globally where it has "
            "`Flatten`; and take positions from the input's own length."
        )
        if declared := getattr(self._model, "inputs", None):
            if not all(any(_takes(spec.shape[1:], shape) for shape in shapes) for spec in declared):
                raise refusal
        elif self._model.built:
            try:
                models.outputs_for(self._model, x)
            except Exception as error:  # each backend has its own
                raise refusal from error

    def _for_keras(self, batch: Batch) -> Batch:
        return self._shaper(batch) if self._shaper else batch


def _takes(declared: Sequence[int | None], shape: Sequence[int]) -> bool:
    """Keras adds or drops a last axis of 1."""
    return all(side in (None, given) for side, given in zip(declared, shape, strict=False))
