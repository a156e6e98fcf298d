"""Everything that reaches past Keras's public interface, in one place.

`fit` measures its data once, before any callback runs, and shows a callback neither its iterator
nor the other callbacks. An epoch of another length needs both, so they are taken from the call
stack. `tests/callbacks/test_scheduler.py` fails if a Keras release moves any of this.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import keras

from curriculum.checks import CurriculumError


def _frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


def _trainer_locals() -> tuple[str, dict[str, Any]]:
    """The name and variables of the innermost `fit`, `evaluate` or `predict` in progress."""
    for frame in _frames():
        module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        if module.startswith("keras.") and name in ("fit", "evaluate", "predict"):
            return name, dict(frame.f_locals)
    return "", {}


def fit_training_on(dataset: Any) -> tuple[list[Any] | None, int]:
    """The callbacks and the replicas of the `fit` that is reading `dataset` to train on it."""
    name, variables = _trainer_locals()
    if name != "fit" or variables["x"] is not dataset:
        return None, 1
    model, callbacks = variables["self"], variables["callbacks"]
    replicas = model.distribute_strategy.num_replicas_in_sync if is_distributed(model) else 1
    return keras.tree.flatten(getattr(callbacks, "callbacks", callbacks)), replicas


def sort_callbacks() -> None:
    """From a callback's `set_model`: order the list that holds it by `turn` (by default 0)."""
    for frame in _frames():
        holder = frame.f_locals.get("self") if frame.f_code.co_name == "set_model" else None
        if isinstance(holder, keras.callbacks.CallbackList):
            holder.callbacks = sorted(holder.callbacks, key=lambda c: getattr(c, "turn", 0))
            return


def build_training_state(model: Any, batch: Any) -> None:
    """Create the variables of the model, its metrics and its optimizer, without training."""
    with model.distribute_strategy.scope() if is_distributed(model) else keras.name_scope("build"):
        model._symbolic_build(data_batch=batch)


def traced_prediction(model: Any, x: Any) -> Callable[[], None]:
    """A call that does `predict_on_batch(x)`, but takes and gives no tensor.

    TensorFlow numbers tensors and functions from one counter, and a function's number is part of
    its key in the cache of compiled programs. A tensor made in another thread would change it.
    """
    import tensorflow as tf

    model.make_predict_function()
    predict = model.predict_function.get_concrete_function([(x,)])

    def discard() -> None:
        predict([(tf.constant(x),)])

    return tf.function(discard, autograph=False).get_concrete_function()


def is_distributed(model: Any) -> bool:
    return getattr(model, "_distribute_strategy", None) is not None


@contextmanager
def as_if_uncompiled(model: Any) -> Iterator[None]:
    """Hide what `compile` added, for the time it takes to save the model."""
    hidden = {"compiled": False, "optimizer": None, "_compile_config": None}
    before = {name: vars(model)[name] for name in hidden if name in vars(model)}
    vars(model).update({name: hidden[name] for name in before})
    try:
        yield
    finally:
        vars(model).update(before)


def clip_after(optimizer: Any, combine: Callable[[Any, Callable[[Any], Any]], Any]) -> None:
    """Route the optimizer's gradient clipping through `combine(gradients, clip)`."""
    clip = type(optimizer)._clip_gradients.__get__(optimizer)
    optimizer._clip_gradients = lambda gradients: combine(gradients, clip)


class RunningFit:
    """The `fit` call in progress, as seen from a callback's `on_train_begin`."""

    def __init__(self) -> None:
        name, variables = _trainer_locals()
        if name != "fit" or "epoch_iterator" not in variables:
            raise CurriculumError(
                f"This callback works only inside Keras's own `fit` (Keras {keras.__version__})."
            )
        self._model, self._iterator = variables["self"], variables["epoch_iterator"]
        self._callback_list = variables["callbacks"]
        self.callbacks: list[Any] = self._callback_list.callbacks
        self.data = variables["x"]
        self.class_weight = variables["class_weight"]
        self.validates = variables["validation_data"] is not None
        self.initial_epoch: int = variables["initial_epoch"]
        self.steps_per_epoch = self._iterator.steps_per_epoch

    @property
    def stopping(self) -> bool:
        """As `model.stop_training`, but a callback's `model` makes JAX copy all its state."""
        return bool(self._model.stop_training)

    def is_running(self) -> bool:
        """Whether the caller is still inside this `fit`, which an error may have ended."""
        fits = (frame for frame in _frames() if frame.f_code.co_name == "fit")
        return any(frame.f_locals.get("epoch_iterator") is self._iterator for frame in fits)

    def begin_at(self, epoch: int | None) -> None:
        """Set the first epoch, as `BackupAndRestore` does. Set it back to None afterwards."""
        self._model._initial_epoch = epoch

    def serve(self, batches: Any, tensorflow_batches: Any) -> None:
        """Make the coming epoch read `batches`, a `PyDataset`: all of it, once, in order."""
        adapter = self._iterator.data_adapter
        adapter.py_dataset, adapter.shuffle, adapter.class_weight = batches, False, None
        if tensorflow_batches is not None:
            self._iterator._distributed_dataset = tensorflow_batches
        self._iterator.reset()
        params = self._callback_list.params
        params["steps"] = len(batches)
        for callback in self.callbacks:
            if isinstance(callback, keras.callbacks.ProgbarLogger):
                callback.set_params(params)
