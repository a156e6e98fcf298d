"""The callback that runs a schedule inside `fit`."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any

import keras
import numpy as np

from curriculum import checks
from curriculum.checks import CurriculumError
from curriculum.data import keras_internals
from curriculum.data.dataset import ShardedDataset
from curriculum.data.examples import Examples
from curriculum.data.feed import Layout, LessonBatches
from curriculum.data.measure import measure as measure_compiled_loss
from curriculum.schedules import Lesson, Schedule, plan

Measure = Callable[[Any, Examples, np.ndarray], tuple[np.ndarray, np.ndarray]]


class EpochScheduler(keras.callbacks.Callback):
    """Before each epoch, asks `schedule` for a lesson and has `fit` train on exactly that.

    It adds `stage`, `shard`, `steps`, `examples_seen` and `open_share` to each epoch's logs. Each
    `fit` starts the schedule again, unless `initial_epoch` is the epoch that it has reached.

    Args:
        data: the dataset that is passed to `fit`.
        schedule: any `schedules.Schedule`.
        max_steps: train for exactly this many steps, whether the plan is longer or shorter.
        horizon: the steps that an open-ended schedule paces itself over; by default `max_steps`.
        pad_batches: fill short batches with rows of weight 0, so that XLA compiles once. The
            loss stays the same if rows do not affect each other, as batch normalisation's do.
        measure: `(model, examples, rows) -> (losses, correct)`, for adaptive schedules on a model
            that has no compiled loss.

    Attributes:
        epochs: what to pass to `fit` as `epochs`.
    """

    turn = -10  # so that every other callback sees this epoch's lesson and logs
    examples_seen: int
    logs: Mapping[str, float]

    def __init__(
        self,
        data: ShardedDataset,
        schedule: Schedule,
        *,
        max_steps: int | None = None,
        horizon: int | None = None,
        pad_batches: bool = False,
        measure: Measure = measure_compiled_loss,
    ) -> None:
        super().__init__()
        checks.expect(isinstance(data, ShardedDataset), "data", "a ShardedDataset", type(data))
        checks.expect(isinstance(schedule, Schedule), "schedule", "a Schedule", schedule)
        for name, steps in (("max_steps", max_steps), ("horizon", horizon)):
            if steps is not None:
                checks.integer(name, steps)
        # A copy, since starting a schedule ties it to this data and it may serve others too.
        self.data, self.schedule, self.max_steps = data, copy.copy(schedule), max_steps
        self._catalog = replace(data.catalog, budget=horizon or max_steps)
        self._pad, self._measure = pad_batches, measure
        self.replicas: Any = None
        self._begin_again()

    @property
    def epochs(self) -> int:
        if self.max_steps:
            return plan.epochs_within(self.schedule, self.max_steps)
        if (length := self.schedule.length()) is None:
            raise CurriculumError(
                f"{type(self.schedule).__name__} has no `length()`: give `fit` a number of "
                "`epochs`, or give the scheduler `max_steps`."
            )
        return length

    @property
    def mid_epoch(self) -> bool:
        return self._position < self._catalog.steps(len(self.lesson.indices))

    @property
    def out_of_budget(self) -> bool:
        return self.max_steps is not None and self.steps >= self.max_steps

    @property
    def is_chief(self) -> bool:
        return self.replicas is None or self.replicas.is_chief

    def measure(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With `logs`, this makes the scheduler the `Learner` that its schedule examines."""
        return self._measure(self.model, self.data.examples, np.asarray(indices))

    def set_model(self, model: Any) -> None:
        super().set_model(model)
        keras_internals.sort_callbacks()

    def on_train_begin(self, logs: Any = None) -> None:
        self.fit = keras_internals.RunningFit()
        self._refuse_conflicts()
        if self.fit.initial_epoch == 0 and self._started:
            self._begin_again()
        sparse = "sparse" in repr(self.model.loss).lower()
        self._layout = Layout(self._catalog.batch_size, self.fit.class_weight, self._pad, sparse)
        self._feed, self.replicas = None, None
        if keras_internals.is_distributed(self.model):
            self._join_replicas()
        if keras.backend.backend() == "tensorflow":
            from curriculum.data.tensorflow_feed import TensorFlowFeed

            self._feed = TensorFlowFeed(self.replicas and self.replicas.strategy)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if epoch != self.epoch:
            raise CurriculumError(
                f"`initial_epoch` is {epoch}, but the schedule has reached epoch {self.epoch}. "
                "To continue a run from another process, use curriculum.Checkpoint."
            )
        self._started = True
        if not self.mid_epoch:
            self.lesson, self._position = plan.checked_lesson(self.schedule, epoch, self), 0
        lesson, batch_size = self.lesson, self._catalog.batch_size
        start, stop = self._position * batch_size, len(lesson.indices)
        if self.max_steps:
            stop = min(stop, start + (self.max_steps - self.steps) * batch_size)
        weights = None if lesson.weights is None else lesson.weights[start:stop]
        self.served = lesson.indices[start:stop]
        batches = LessonBatches(self.data.examples, self.served, weights, self._layout)
        if self._feed is not None:
            self._feed.load(batches)
        self.fit.serve(batches, self._feed)
        self.served_steps, self._done = len(batches), 0
        if lesson.upcoming is not None:
            self.data.examples.prefetch(lesson.upcoming)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self._feed is not None:
            self._feed.raise_failure()
        # With `steps_per_execution`, Keras counts the last call of an epoch as a full one.
        done, batch_size = min(batch + 1, self.served_steps), self._catalog.batch_size
        self.examples_seen += len(self.served[self._done * batch_size : done * batch_size])
        self.steps += done - self._done
        self._position += done - self._done
        self._done = done

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._feed is not None:
            self._feed.raise_failure()
        lesson = self.lesson
        logs.update(
            stage=int(lesson.stage),
            shard=int(lesson.shard),
            steps=self.steps,
            examples_seen=self.examples_seen,
            open_share=float(lesson.open_share),
            **lesson.logs,
        )
        self.logs = logs
        if not self.mid_epoch:
            self.schedule.observe(epoch, self)
            self.epoch += 1
        if self.out_of_budget:
            self.model.stop_training = True

    def describe(self) -> dict[str, Any]:
        """Everything, other than the model, that decides what is trained on."""
        catalog, class_weight = self._catalog, self.fit.class_weight or {}
        return {
            "data": {
                "examples": catalog.size,
                "fingerprint": self.data.examples.fingerprint,
                "shard_sizes": np.array2string(catalog.shard_sizes, threshold=8),
                "batch_size": int(catalog.batch_size),
                "seed": int(catalog.seed),
                "class_weight": {str(key): float(value) for key, value in class_weight.items()},
            },
            "schedule": self.schedule.describe(),
        }

    def get_state(self) -> dict[str, Any]:
        lesson = {item.name: getattr(self.lesson, item.name) for item in fields(Lesson)}
        return {
            "epoch": self.epoch,
            "steps": self.steps,
            "examples_seen": self.examples_seen,
            "horizon": self._catalog.budget,
            "logs": dict(self.logs),
            "schedule": self.schedule.get_state(),
            # An adaptive lesson cannot be drawn again: the model that chose it has moved on.
            "lesson": lesson | {"upcoming": None} if self.mid_epoch else None,
            "position": self._position,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        if self.max_steps and self.max_steps < state["steps"]:
            raise CurriculumError(
                f"`max_steps` is {self.max_steps}, but {state['steps']} steps are already trained."
            )
        if state["horizon"] != self._catalog.budget:  # a larger budget must not change the pace
            self._keep_pace(state["horizon"])
        self.epoch, self.steps, self.logs = state["epoch"], state["steps"], state["logs"]
        self.examples_seen, self._started = state["examples_seen"], True
        self.schedule.set_state(state["schedule"])
        if state["lesson"]:
            self.lesson, self._position = Lesson(**state["lesson"]), state["position"]

    def _keep_pace(self, horizon: int | None) -> None:
        planned = self.max_steps and self.epochs
        self._catalog = replace(self._catalog, budget=horizon)
        self._begin_again()
        if planned and self.epochs > self.params["epochs"] >= planned:
            raise CurriculumError(
                f"At the pace of the saved run, `max_steps` takes {self.epochs} epochs, but `fit` "
                f"was given {self.params['epochs']}. Give it that many."
            )

    def _begin_again(self) -> None:
        self.schedule.start(self._catalog)
        self.epoch = self.steps = self.examples_seen = self._position = 0
        self.lesson = Lesson(np.empty(0, int))
        self.logs = {}
        self._started = False

    def _refuse_conflicts(self) -> None:
        fit = self.fit
        if fit.data is not self.data:
            raise CurriculumError("`fit` must be given the same ShardedDataset as its scheduler.")
        if fit.steps_per_epoch is not None:
            raise CurriculumError(
                "`steps_per_epoch` cannot be used with EpochScheduler: the schedule sets each "
                "epoch's length. For a budget, give the scheduler `max_steps`."
            )
        if sum(isinstance(callback, EpochScheduler) for callback in fit.callbacks) > 1:
            raise CurriculumError("Use one EpochScheduler; join schedules with schedules.Chain.")
        if any(isinstance(c, keras.callbacks.BackupAndRestore) for c in fit.callbacks):
            raise CurriculumError(
                "BackupAndRestore does not restore a schedule. Use curriculum.Checkpoint."
            )

    def _join_replicas(self) -> None:
        from curriculum.data.distribution import Replicas

        replicas = self.replicas = Replicas(self.model.distribute_strategy)
        if replicas.count == 1:
            return
        if self.model.steps_per_execution > 1:
            raise CurriculumError("Under tf.distribute, Keras needs `steps_per_execution=1`.")
        self._layout = replace(
            self._layout, pad=True, replicas=replicas.count, own_replicas=replicas.own
        )
        optimizer = getattr(self.model.optimizer, "inner_optimizer", self.model.optimizer)
        if optimizer.clipnorm or optimizer.global_clipnorm or optimizer.clipvalue:
            keras_internals.clip_after(optimizer, replicas.clip_whole_gradient)


class BesideScheduler(keras.callbacks.Callback):
    """A callback that works with the `EpochScheduler` of the same `fit`, as `self.scheduler`."""

    def on_train_begin(self, logs: Any = None) -> None:
        callbacks = keras_internals.RunningFit().callbacks
        found = [callback for callback in callbacks if isinstance(callback, EpochScheduler)]
        if not found:
            raise CurriculumError(f"{type(self).__name__} needs an EpochScheduler beside it.")
        self.scheduler = found[0]
