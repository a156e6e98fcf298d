"""Whether a prediction is right."""

from collections.abc import Callable
from enum import Enum

import keras
import numpy as np
from keras import losses, ops

from curriculum.fit.losses import Tensor


class Answer(Enum):
    """How an output names a class."""

    NUMBERED = "the largest output, against a class number"
    ONE_HOT = "the largest output, against the largest target"
    PROBABILITY = "each output above one half"
    LOGIT = "each output above zero"


# Keras's losses for classes, as a class and as a function, by the targets that they take.
NUMBERED = (losses.SparseCategoricalCrossentropy, losses.sparse_categorical_crossentropy)
ONE_HOT = (
    *(losses.CategoricalCrossentropy, losses.categorical_crossentropy),
    *(losses.CategoricalFocalCrossentropy, losses.categorical_focal_crossentropy),
    *(losses.CategoricalHinge, losses.categorical_hinge),
)
YES_OR_NO = (
    *(losses.BinaryCrossentropy, losses.binary_crossentropy),
    *(losses.BinaryFocalCrossentropy, losses.binary_focal_crossentropy),
)
BY_SIGN = (losses.Hinge, losses.hinge, losses.SquaredHinge, losses.squared_hinge)
REGRESSION = (
    *(losses.MeanSquaredError, losses.mean_squared_error),
    *(losses.MeanAbsoluteError, losses.mean_absolute_error),
    *(losses.MeanAbsolutePercentageError, losses.mean_absolute_percentage_error),
    *(losses.MeanSquaredLogarithmicError, losses.mean_squared_logarithmic_error),
    *(losses.Huber, losses.huber, losses.LogCosh, losses.Poisson, losses.poisson),
    *(losses.CosineSimilarity, losses.cosine_similarity, losses.CTC, losses.ctc),
)


def right(answer: Answer, truth: Tensor, output: Tensor) -> Tensor:
    """True for each answer that is right. An example may have several, as a sequence has."""
    if answer in (Answer.PROBABILITY, Answer.LOGIT):
        yes = ops.cast(output, "float32") > (0.5 if answer is Answer.PROBABILITY else 0.0)
        return ops.equal(yes, ops.reshape(ops.cast(truth, "float32"), ops.shape(yes)) > 0.5)
    chosen = ops.argmax(output, axis=-1)
    if answer is Answer.ONE_HOT:
        return ops.equal(chosen, ops.argmax(truth, axis=-1))
    return ops.equal(chosen, ops.reshape(ops.cast(truth, chosen.dtype), ops.shape(chosen)))


def all_right(each: Tensor, mask: Tensor | None = None) -> Tensor:
    """For each example, whether all its answers are right, apart from those that are masked."""
    if mask is not None and len(mask.shape) <= len(each.shape):
        for _ in range(len(each.shape) - len(mask.shape)):
            mask = ops.expand_dims(mask, -1)
        each = ops.logical_or(each, ops.logical_not(mask))
    return ops.all(each, axis=list(range(1, len(each.shape)))) if len(each.shape) > 1 else each


def answer_of(
    loss: Callable[[Tensor, Tensor], Tensor], truth: np.ndarray, output_shape: tuple[int, ...]
) -> Answer | None:
    """For an output that is trained by `loss` towards targets like `truth`; None if not classes.

    Keras's own losses say what they are for. With any other, the targets must look like classes.
    """
    if _is_among(loss, REGRESSION) or truth.dtype.kind not in "biuf":
        return None
    width = output_shape[-1]
    has_class_axis = truth.size == np.prod(output_shape)
    numbers_classes = width > 1 and truth.size * width == np.prod(output_shape)
    if numbers_classes:
        whole = (truth == np.round(truth.astype(float))).all() and 0 <= truth.max() < width
        return Answer.NUMBERED if _is_among(loss, NUMBERED) or whole else None
    if not has_class_axis:
        return None
    if _is_among(loss, ONE_HOT):
        return Answer.ONE_HOT
    if _is_among(loss, BY_SIGN):
        return Answer.LOGIT
    if not _is_among(loss, YES_OR_NO):
        if not np.isin(truth, (0, 1)).all():
            return None
        if width > 1 and truth.sum(axis=-1).max() == 1:
            return Answer.ONE_HOT
    return Answer.LOGIT if _takes_logits(loss, truth.shape, output_shape) else Answer.PROBABILITY


def is_stock_loss_for_classes(loss: object) -> bool:
    """Of what `compile` was given. An example's loss then does not depend on its batch."""
    loss = losses.get(loss) if isinstance(loss, str) else loss
    kinds = (*NUMBERED, *ONE_HOT, *YES_OR_NO)
    return loss in kinds or type(loss) in kinds


def _is_among(loss: object, kinds: tuple[object, ...]) -> bool:
    classes = tuple(kind for kind in kinds if isinstance(kind, type))
    return isinstance(loss, classes) or getattr(loss, "fn", None) in kinds


def _takes_logits(
    loss: Callable[[Tensor, Tensor], Tensor], shape: tuple[int, ...], output_shape: tuple[int, ...]
) -> bool:
    """Only such a loss is still falling as the output passes 1."""

    def at(output: float) -> float:
        outputs = ops.full(output_shape, output, keras.config.floatx())
        return float(ops.convert_to_numpy(ops.sum(loss(ops.ones(shape), outputs))))

    return at(3.0) < at(2.0)
