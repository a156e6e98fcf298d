"""Everything that reaches past a public interface, of Keras, TensorFlow or Python itself.

`fit` measures its data once, before any callback runs, and shows a callback neither its iterator
nor the other callbacks. An epoch of another length needs both, so they are taken from the call
stack. Keras also keeps to itself which loss it gave each output, and which way a metric improves.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

from curriculum.checks import CurriculumError

if TYPE_CHECKING:
    import keras
    import tensorflow as tf

OLDEST_KERAS = (3, 10)
FIT_VARIABLES = ("x", "callbacks", "epoch_iterator", "class_weight", "initial_epoch")
MODEL_ATTRIBUTES = ("_initial_epoch", "_symbolic_build", "_compile_loss", "_compile_metrics")
ITERATOR_ATTRIBUTES = ("data_adapter", "reset", "steps_per_epoch")
ADAPTER_ATTRIBUTES = ("py_dataset", "shuffle", "class_weight")
# What Keras's own callbacks remember as training goes on. Not every release has every attribute.
CALLBACK_STATE = {
    "CSVLogger": ("keys",),
    "EarlyStopping": ("wait", "best", "best_epoch", "best_weights", "stopped_epoch"),
    "History": ("epoch", "history"),
    "LambdaCallback": (),
    "LearningRateScheduler": (),
    "ModelCheckpoint": ("best", "_batches_seen_since_last_saving"),
    "ProgbarLogger": (),
    "ReduceLROnPlateau": ("wait", "best", "cooldown_counter"),
    "RemoteMonitor": (),
    "SwapEMAWeights": ("_ema_weights_in_model",),
    "TensorBoard": ("_global_train_batch", "_global_test_batch", "_previous_epoch_iterations"),
    "TerminateOnNaN": (),
}
_END_EPOCH = "only this epoch"


# The call in progress


class KerasCall(NamedTuple):
    """A `fit`, `evaluate` or `predict` in progress."""

    method: str
    model: keras.Model
    variables: Mapping[str, Any]

    @property
    def callbacks(self) -> list[keras.callbacks.Callback]:
        import keras

        given = self.variables["callbacks"]
        return keras.tree.flatten(getattr(given, "callbacks", given))


def innermost_call() -> KerasCall | None:
    for frame in _frames():
        module = frame.f_globals.get("__name__", "")
        method = frame.f_code.co_name
        if module.startswith("keras.") and method in ("fit", "evaluate", "predict"):
            return KerasCall(method, frame.f_locals["self"], dict(frame.f_locals))
    return None


def is_sampling_shapes() -> bool:
    """Whether Keras is reading a dataset's first batches only to give TensorFlow their shapes."""
    return any(frame.f_code.co_name == "get_tf_dataset" for frame in _frames())


def is_building_model() -> bool:
    """Whether Keras is reading a dataset's first batch only to create the model's variables."""
    return any(frame.f_code.co_name == "_maybe_symbolic_build" for frame in _frames())


def sort_callbacks(key: Callable[[keras.callbacks.Callback], int]) -> None:
    """From a callback's `set_model`: put the list that holds it in order."""
    import keras

    for frame in _frames():
        holder = frame.f_locals.get("self") if frame.f_code.co_name == "set_model" else None
        if isinstance(holder, keras.callbacks.CallbackList):
            holder.callbacks = sorted(holder.callbacks, key=key)
            return


class RunningFit:
    """The `fit` call in progress, as seen from a callback's `on_train_begin`."""

    def __init__(self) -> None:
        call = innermost_call()
        if call is None or call.method != "fit":
            raise CurriculumError(
                "This callback works only inside Keras's own `fit`. In a loop of your own, use "
                "curriculum.Sampler."
            )
        _require(name for name in FIT_VARIABLES if name not in call.variables)
        self._model = call.model
        self._iterator = call.variables["epoch_iterator"]
        self._callback_list = call.variables["callbacks"]
        _require(_lacking(self._model, MODEL_ATTRIBUTES))
        _require(_lacking(self._iterator, ITERATOR_ATTRIBUTES))
        self.callbacks = call.callbacks
        self.data = call.variables["x"]
        self.class_weight = call.variables["class_weight"]
        self.validation_data = call.variables.get("validation_data")
        self.initial_epoch: int = call.variables["initial_epoch"]
        self.steps_per_epoch: int | None = self._iterator.steps_per_epoch

    @property
    def stopping(self) -> bool:
        """As `model.stop_training`, but a callback's `model` makes JAX copy all its state."""
        return bool(self._model.stop_training) and self._model.stop_training is not _END_EPOCH

    def end_epoch_early(self) -> None:
        """Keras leaves an epoch only to stop; `go_on` takes that back unless another asked too."""
        self._model.stop_training = self._model.stop_training or _END_EPOCH

    def go_on(self) -> None:
        self._model.stop_training = self.stopping

    def is_running(self) -> bool:
        """Whether the caller is still inside this `fit`, which an error may have ended."""
        fits = (frame for frame in _frames() if frame.f_code.co_name == "fit")
        return any(frame.f_locals.get("epoch_iterator") is self._iterator for frame in fits)

    def begin_at(self, epoch: int | None) -> None:
        """Set the first epoch, as `BackupAndRestore` does. Set it back to None afterwards."""
        self._model._initial_epoch = epoch

    def serve(self, batches: keras.utils.PyDataset, for_tensorflow: object | None) -> None:
        """Make the coming epoch read `batches`: all of it, once, in order."""
        import keras

        adapter = self._iterator.data_adapter
        _require(_lacking(adapter, ADAPTER_ATTRIBUTES))
        adapter.py_dataset = batches
        adapter.shuffle = False
        adapter.class_weight = None
        if for_tensorflow is not None:
            _require(_lacking(self._iterator, ["_distributed_dataset"]))
            self._iterator._distributed_dataset = for_tensorflow
        self._iterator.reset()
        params = self._callback_list.params
        params["steps"] = len(batches)
        for callback in self.callbacks:
            if isinstance(callback, keras.callbacks.ProgbarLogger):
                callback.set_params(params)


def require_recent_keras() -> None:
    import keras

    if tuple(map(int, keras.__version__.split(".")[:2])) < OLDEST_KERAS:
        oldest = ".".join(map(str, OLDEST_KERAS))
        raise CurriculumError(
            f"curriculum needs Keras {oldest} or later; this is {keras.__version__}."
        )


def _frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


def _lacking(owner: object, names: Iterable[str]) -> list[str]:
    return [f"{type(owner).__name__}.{name}" for name in names if not hasattr(owner, name)]


def _require(lacking: Iterable[str]) -> None:
    import keras

    if names := ", ".join(lacking):
        raise CurriculumError(
            f"Keras {keras.__version__} lacks what curriculum needs ({names}). Upgrade curriculum, "
            "or install a release of Keras that its README names as tested."
        )


# Models


OutputPath = tuple[int | str, ...]  # to one output, in what the model returns


class CompiledLoss(NamedTuple):
    path: OutputPath
    loss: keras.losses.Loss


def build_training_state(model: keras.Model, batch: tuple[object, ...]) -> None:
    """Create the variables of the model, its metrics and its optimizer, without training."""
    model._symbolic_build(data_batch=batch)


def build_loss(model: keras.Model, y: object, y_pred: object) -> None:
    """Have Keras pair the compiled losses with outputs, if it has not yet."""
    import keras

    if not model._compile_loss.built:
        with keras.StatelessScope():  # so that its running means stay as they are
            model._compile_loss(y, y_pred)


def evaluation_loss(model: keras.Model, x: object, y: object, y_pred: object) -> Any:
    """`compute_loss` as `evaluate` calls it, whether or not it takes `training`."""
    return model._compute_loss(x=x, y=y, y_pred=y_pred, sample_weight=None, training=False)


def total_loss(
    model: keras.Model,
    y: object,
    y_pred: object,
    value: Callable[[CompiledLoss, Any, Any], Any],
) -> Any:
    """The compiled loss, with `value(term, targets, outputs)` standing in for each term of it.

    So Keras pairs outputs with targets and applies `loss_weights`, as it does in training.
    """
    compiled = object.__new__(type(model._compile_loss))  # `copy` would serialise it
    vars(compiled).update(vars(model._compile_loss))
    _require(_lacking(compiled, ("_flat_losses", "_metrics")))

    def stand_in(term: Any) -> Any:
        public = CompiledLoss(term.path, getattr(term.loss, "wrapped", term.loss))
        return term._replace(loss=lambda truth, output, _: value(public, truth, output))

    compiled._flat_losses = list(map(stand_in, compiled._flat_losses))
    compiled._metrics = [None] * len(compiled._flat_losses)
    return compiled(y, y_pred)


def has_compiled_loss(model: keras.Model) -> bool:
    return model._compile_loss is not None


def wrap_compiled_losses(model: keras.Model, wrap: Callable[[keras.losses.Loss], object]) -> None:
    """Put `wrap(loss)`, which keeps the loss as `wrapped`, in the place of each; once only."""
    terms = model._compile_loss._flat_losses
    terms[:] = [t._replace(loss=wrap(getattr(t.loss, "wrapped", t.loss))) for t in terms]


def watch_loss(model: keras.Model, watch: Callable[[Any, Any], None] | None) -> None:
    """Give `watch(y, y_pred)` what each call of `compute_loss` gets; with None, stop that."""
    own = vars(model).pop("compute_loss", None)
    if own := getattr(own, "in_place_of", own):
        vars(model)["compute_loss"] = own
    if watch is None:
        return
    compute_loss = model.compute_loss

    def watched(x: Any = None, y: Any = None, y_pred: Any = None, *more: Any, **named: Any) -> Any:
        loss = compute_loss(x, y, y_pred, *more, **named)
        watch(y, y_pred)
        return loss

    vars(watched)["in_place_of"] = own
    vars(model)["compute_loss"] = watched


def hold_metric(model: keras.Model, metric: keras.Metric | None, kind: type) -> None:
    """Make `metric` the model's only one of its `kind`, though the model is built."""
    others = [each for each in model._metrics if not isinstance(each, kind)]
    model._metrics[:] = others if metric is None else [*others, metric]
    if metric is not None and hasattr(model, "_record_training_state_sharding_spec"):  # Keras 3.10
        model._record_training_state_sharding_spec()


def is_stateless() -> bool:
    from keras.src.backend.common.stateless_scope import in_stateless_scope

    return in_stateless_scope()


def mask_of(tensor: object) -> Any:
    from keras.src.backend.common.masking import get_keras_mask

    return get_keras_mask(tensor)


def improves_upwards(model: keras.Model, name: str) -> bool | None:
    """For the metric that is logged as `name`; None if Keras does not know."""
    losses = model._compile_loss.metrics if has_compiled_loss(model) else []
    if name == "loss" or any(tracker.name == name for tracker in losses):
        return False
    by_name = {metric.name: metric for metric in model.metrics}
    if model._compile_metrics is not None and model._compile_metrics.built:
        compiled = model._compile_metrics
        by_name |= zip(compiled.result(), compiled.metrics, strict=True)
    return {"up": True, "down": False}.get(getattr(by_name.get(name), "_direction", ""))


@contextmanager
def as_if_uncompiled(model: keras.Model) -> Iterator[None]:
    """Hide what `compile` added, for the time it takes to save the model."""
    hidden = {"compiled": False, "optimizer": None, "_compile_config": None}
    before = {name: vars(model)[name] for name in hidden if name in vars(model)}
    vars(model).update({name: hidden[name] for name in before})
    try:
        yield
    finally:
        vars(model).update(before)


def clip_after(
    optimizer: keras.Optimizer,
    combine: Callable[[list[Any], Callable[[list[Any]], list[Any]]], list[Any]],
) -> None:
    """Route the optimizer's gradient clipping through `combine(gradients, clip)`."""
    clip = type(optimizer)._clip_gradients.__get__(optimizer)
    optimizer._clip_gradients = lambda gradients: combine(gradients, clip)


def count_batches_afresh(callback: keras.callbacks.ModelCheckpoint) -> None:
    """It sees a new epoch only by a batch number that has fallen."""
    callback._last_batch_seen = sys.maxsize


# TensorFlow and Python


def dataset_inputs(dataset: tf.data.Dataset) -> Sequence[tf.data.Dataset]:
    """The datasets that this one is made from."""
    return dataset._inputs()


@contextmanager
def as_if_not_installed(packages: Iterable[str]) -> Iterator[None]:
    hidden = [name for name in packages if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
