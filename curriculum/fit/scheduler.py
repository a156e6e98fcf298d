"""The callback that runs a `Sampler` inside `fit`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import keras
import numpy as np

from curriculum import checks, internals
from curriculum.archive import State
from curriculum.checks import CurriculumError
from curriculum.data.batches import checked_class_weight
from curriculum.data.examples import Examples
from curriculum.fit import models, probing
from curriculum.fit.dataset import ShardedDataset
from curriculum.fit.feed import Feed
from curriculum.fit.measuring import Examiner
from curriculum.fit.order import Turn, turn_of
from curriculum.fit.recording import Recording
from curriculum.sampling.sampler import Sampler
from curriculum.schedules import Schedule

if TYPE_CHECKING:
    from curriculum.fit.replicas import Replicas

TIMED_VALIDATIONS = 4
Logs: TypeAlias = Any  # a dict, though Keras's signatures allow None
Measure = Callable[[keras.Model, Examples, np.ndarray], tuple[np.ndarray, np.ndarray]]


class EpochScheduler(keras.callbacks.Callback):
    """Before each epoch, asks `schedule` for a lesson and has `fit` train on exactly that.

    It adds `stage`, `shard`, `steps`, `examples_seen` and `open_share` to each epoch's logs; with
    sources also `share_NAME`, `passes_NAME` and, if the validation data has them, `val_loss_NAME`.
    Each `fit` starts the schedule again, unless `initial_epoch` is the epoch that it has reached.

    Args:
        data: the dataset that is passed to `fit`.
        schedule: any `schedules.Schedule`.
        max_steps: train for exactly this many steps, whether the plan is longer or shorter.
        max_seconds: train for this long, counted from the start of `fit`, compilation included.
        horizon: the steps that an open-ended schedule paces itself over; by default `max_steps`.
        pad_batches: has no effect. Keras counts added rows in its logs, so none is ever added.
        measure: `(model, examples, rows) -> (losses, correct)`, for adaptive schedules on a model
            whose loss only its own `train_step` knows.
        validations: end an epoch at this many even points of the budget. Give `fit`
            `validation_freq=scheduler.validation_freq` to validate only there.
        readings: an earlier run's `sampler.clock.readings`, to repeat that timed run exactly.

    Attributes:
        sampler: holds the position, the budget and the present lesson.
    """

    turn = Turn.SCHEDULE

    def __init__(
        self,
        data: ShardedDataset,
        schedule: Schedule,
        *,
        max_steps: int | None = None,
        max_seconds: float | None = None,
        horizon: int | None = None,
        pad_batches: bool = False,
        measure: Measure | None = None,
        validations: int | None = None,
        readings: Sequence[Sequence[float]] | None = None,
    ) -> None:
        super().__init__()
        checks.expect(isinstance(data, ShardedDataset), "data", "a ShardedDataset", type(data))
        self.data = data
        self.sampler = Sampler(
            data,
            schedule,
            max_steps=max_steps,
            max_seconds=max_seconds,
            horizon=horizon,
            measure=self.measure,
            validations=validations,
            readings=readings,
        )
        self.replicas: Replicas | None = None
        self.examiner: Examiner | None = None  # of the caller's, to spare compiling another
        self._own_measure = measure
        self._started = False
        self._recording: Recording | None = None

    @property
    def epochs(self) -> int:
        """What to pass to `fit` as `epochs`."""
        if (epochs := self.sampler.epochs) is None:
            raise CurriculumError(
                f"{type(self.sampler.schedule).__name__} has no `length()`: give `fit` a number "
                "of `epochs`, or give the scheduler `max_steps`."
            )
        return epochs

    @property
    def validation_freq(self) -> list[int]:
        """What to pass to `fit` under that name, with `validations`."""
        return _EpochsToValidate(self.sampler)

    @property
    def is_chief(self) -> bool:
        return self.replicas is None or self.replicas.is_chief

    def measure(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss of each of these training examples in its present form, and if it is right."""
        return probing.in_form(self._measured, self.data, np.asarray(indices), self.sampler.form)

    def _measured(self, examples: Examples, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._own_measure:
            return self._own_measure(self.model, examples, rows)
        return self._examiner.measure(examples, rows)

    def record(self, output: str | int | None = None) -> Recording:
        """From a callback's `on_train_begin`: have this `fit` fill `sampler.evidence`."""
        self.sampler.keep_evidence()
        if self._recording and output is None:
            return self._recording
        return self._new_recording(output)

    def _new_recording(self, output: str | int | None = None) -> Recording:
        models.build_for_training(self.model, self.data[0])
        self._recording = Recording(self.model, self.sampler, output)
        return self._recording

    def _can_spare_measuring(self) -> bool:
        """Whether the step's losses are those of whole examples, under the compiled loss."""
        if self._own_measure:
            return False
        is_as_given = not (self.data.transform or self.sampler.schedule.changes_of_form())
        return is_as_given and self.data.catalog.has_rows and models.trains_as_compiled(self.model)

    def set_model(self, model: keras.Model) -> None:
        super().set_model(model)
        self._examiner = self.examiner or Examiner(model, self.data.catalog.batch_size)
        internals.sort_callbacks(turn_of)

    def on_train_begin(self, logs: Logs = None) -> None:
        self.fit = internals.RunningFit()
        self._refuse_conflicts()
        if self.fit.initial_epoch == 0 and self._started:
            self.sampler.restart()
        self.sampler.class_weight = checked_class_weight(self.fit.class_weight)
        self.sampler.steps_a_call = self.model.steps_per_execution
        if clock := self.sampler.clock:
            clock.start()
            if self.fit.validation_data is not None:  # to learn how long the last one will take
                self.sampler.validations = self.sampler.validations or TIMED_VALIDATIONS
        self._feed = self._new_feed()
        self._recording = None
        if self.sampler.schedule.reads_evidence:
            self.record()
        elif self.sampler.schedule.reads_reports and self._can_spare_measuring():
            self._new_recording()
        if clock and self.replicas:
            clock.agreed = self.replicas.mean
        if self.replicas:
            self.replicas.require_same(self.data.streams.values())

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        sampler = self.sampler
        if sampler.out_of_budget:
            raise CurriculumError(
                f"The budget is spent, after {sampler.steps:,} steps. Start again with "
                "`initial_epoch=0`, or give the scheduler a larger budget from the start."
            )
        if epoch != sampler.epoch:
            raise CurriculumError(
                f"`initial_epoch` is {epoch}, but the schedule has reached epoch {sampler.epoch}. "
                "To continue a run from another process, use curriculum.Checkpoint."
            )
        self._started = True
        self._feed.load(sampler.open_epoch())
        self.fit.serve(self._feed, self._feed.for_tensorflow())
        self._steps_left = len(self._feed)
        if self._recording:
            self._recording.begin_epoch(self._feed.batches)

    @property
    def steps_in_call(self) -> int:
        """The steps in the call of the training function that is next to be counted."""
        return min(self.sampler.steps_a_call, self._steps_left)

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        if self._recording:
            self._recording.tap.open()

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        if self._recording:
            self._recording.tap.close()
        self._feed.raise_failure()
        steps = self.steps_in_call  # what `batch` means differs between releases of Keras
        self._steps_left -= steps
        self.sampler.advance(steps)
        if self._recording and self._recording.count(steps):
            self._read_recording()
        if self._steps_left and not self.sampler.mid_epoch:
            self.fit.end_epoch_early()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._feed.raise_failure()
        self.fit.go_on()
        self._read_recording()
        sampler, lesson = self.sampler, self.sampler.lesson
        logs.update(
            stage=sampler.stage,
            shard=int(lesson.shard),
            steps=sampler.steps,
            examples_seen=sampler.examples_seen,
            open_share=float(lesson.open_share),
            **lesson.logs,
            **sampler.form.logs,
            **sampler.source_logs,
        )
        if "val_loss" in logs:
            logs.update(probing.losses_by_source(self._measured, self.fit.validation_data))
        # Between the points of validation, a schedule goes by the latest scores.
        sampler.logs = {**sampler.logs, **logs} if sampler.validations else logs
        sampler.close_epoch()
        if sampler.out_of_budget or (sampler.is_finished and self._was_given_a_bound):
            self.model.stop_training = True

    def on_train_end(self, logs: Logs = None) -> None:
        self._feed.close()
        if self.sampler.clock:
            self.sampler.clock.stop()
        if self._recording:
            self._recording.tap.remove()
        self.sampler.warn_of_data()

    def _read_recording(self) -> None:
        # Under JAX, asking for the model brings its variables up to date.
        if self._recording and self.model is not None:
            self._recording.read()

    @property
    def _was_given_a_bound(self) -> bool:
        """Whether `fit` was given `self.epochs`, and that may be more than the plan needs."""
        return self.params["epochs"] == self.sampler.epochs != self.sampler.schedule.length()

    def get_state(self) -> State:
        self._read_recording()
        return self.sampler.get_state()

    def set_state(self, state: State) -> None:
        planned = self.sampler.epochs
        self.sampler.set_state(state)
        self._started = True
        needed, given = self.sampler.epochs, self.params["epochs"]
        if needed and planned and needed > given >= planned:
            raise CurriculumError(
                f"At the pace of the saved run, `max_steps` takes {needed} epochs, but `fit` was "
                f"given {given}. Give the scheduler `horizon={state['horizon']}`."
            )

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
        if any(isinstance(each, keras.callbacks.BackupAndRestore) for each in fit.callbacks):
            raise CurriculumError(
                "BackupAndRestore does not restore a schedule. Use curriculum.Checkpoint."
            )

    def _new_feed(self) -> Feed:
        if keras.backend.backend() != "tensorflow":
            return Feed(self.model, self.data)
        from curriculum.fit.replicas import Replicas
        from curriculum.fit.tensorflow_feed import TensorFlowFeed

        self.replicas = Replicas(self.model) if models.replica_count(self.model) > 1 else None
        may_be_cut = bool(self.sampler.clock or self.data.streams)
        return TensorFlowFeed(self.model, self.data, self.replicas, may_be_cut)


class _EpochsToValidate(list[int]):
    """Keras asks after each epoch whether it is in this list."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler

    def __contains__(self, epoch: object) -> bool:
        return self._sampler.validation_is_due


class SchedulerCompanion(keras.callbacks.Callback):
    """A callback that works with the `EpochScheduler` of the same `fit`, and with its sampler."""

    def on_train_begin(self, logs: Logs = None) -> None:
        callbacks = internals.RunningFit().callbacks
        found = [callback for callback in callbacks if isinstance(callback, EpochScheduler)]
        if not found:
            raise CurriculumError(f"{type(self).__name__} needs an EpochScheduler beside it.")
        self.scheduler = found[0]
        self.sampler = self.scheduler.sampler
