"""The one training path of the command: the public API, with the run's callbacks beside it."""

import contextlib
import warnings
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from curriculum.callbacks import (
    Checkpoint,
    Diverged,
    EpochScheduler,
    FreshStart,
    KeepBest,
    LabelAudit,
    StopOnNaN,
)
from curriculum.checks import CurriculumError, Resumable
from curriculum.data.distribution import PEER_TIMEOUT_SECONDS
from curriculum.data.examples import Examples
from curriculum.fit import models
from curriculum.fit.dataset import ShardedDataset
from curriculum.fit.measuring import Examiner
from curriculum.sampling.course import UnopenedDataWarning
from curriculum.sampling.sampler import DrySourceWarning
from curriculum.storage import replacing
from curriculum.store.folder import RunFolder
from curriculum.store.result import ClassScore, Result
from curriculum.store.score_cache import cost_of
from curriculum.training import auditing, dashboard, difficulty, modelling
from curriculum.training.components import Component
from curriculum.training.learning_rate import build_optimizer
from curriculum.training.onlooker import Onlooker
from curriculum.training.own_model import Built
from curriculum.training.plan import Plan
from curriculum.training.record import Record
from curriculum.training.scores import ExampleScores, prefixed
from curriculum.training.settings import Settings
from curriculum.training.validation import Marker, Validation

SAMPLES = 8
MOST_CLASSES_LISTED = 1000
PLATEAU_MARGIN = 0.03
LOST_WORKER = (
    tf.errors.UnavailableError,
    tf.errors.DeadlineExceededError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.FailedPreconditionError,
)


class Training:
    """One process's part in a run. `folder` is None on a worker that is not the chief."""

    def __init__(self, settings: Settings, plan: Plan, folder: RunFolder | None) -> None:
        self._settings = settings
        self._plan = plan
        self._splits = plan.splits
        self._folder = folder
        self._record: Record | None = None

    def run(
        self,
        opening: Result,
        checkpoints: Path,
        strategy: tf.distribute.Strategy | None,
        onlooker: Onlooker,
    ) -> Result:
        """Build, train, save and score the model. Returns `opening`, completed."""
        try:
            self._data = self._dataset()
            with strategy.scope() if strategy else contextlib.nullcontext():
                self._build(onlooker)
            self._fit(opening, checkpoints, onlooker)
            self._save()
            return self._conclude(opening, onlooker)
        except tf.errors.ResourceExhaustedError as error:
            raise CurriculumError("Out of memory. Try a smaller batch_size or model.") from error
        except LOST_WORKER as error:
            if self._settings.distribute != "multi_worker":
                raise
            raise Resumable(
                f"Lost a worker: it stopped, or did not answer for {PEER_TIMEOUT_SECONDS} s."
            ) from error

    def so_far(self, opening: Result) -> Result:
        if self._record is None:
            return opening
        return replace(
            self._record.noted_in(opening),
            preparation_steps=self._preparation.steps,
            preparation_seconds=self._preparation.seconds,
            about=opening.about | {"model": self._about_model},
            gives_logits=self._marker.gives_logits,
        )

    def _build(self, onlooker: Onlooker) -> None:
        settings = self._settings
        built = self._initial_model(attempt=1)
        optimizer, self._rate_callbacks = build_optimizer(settings, self._plan.horizon)
        compiled = modelling.compile_model(built, self._splits, optimizer, settings.batch_size)
        self._model = compiled.model
        with_outputs = self._splits.problem.kind != "next_token"
        self._examiner = Examiner(self._model, settings.batch_size, with_outputs)
        self._marker = Marker(
            self._examiner,
            self._splits.problem,
            built.gives_logits,
            self._plan.schedule.groups_by_length,
        )
        self._about_model = models.in_words(built.model)
        onlooker.compiled(built.model.count_params(), compiled.path)

    def _fit(self, opening: Result, checkpoints: Path, onlooker: Onlooker) -> None:
        settings, plan = self._settings, self._plan
        is_repeated = settings.repeat and settings.max_seconds
        self._scheduler = EpochScheduler(
            self._data,
            plan.schedule,
            max_steps=plan.max_steps,
            max_seconds=settings.max_seconds,
            horizon=plan.horizon,
            validations=plan.validations,
            readings=RunFolder(str(settings.repeat)).read_clock() if is_repeated else None,
        )
        self._scheduler.examiner = self._examiner
        sample, target = settings.validation_sample, settings.target_accuracy
        sampler = self._scheduler.sampler
        self._validation = Validation(
            self._marker,
            self._splits,
            sample,
            target,
            plan.metric,
            lambda: sampler.validation_is_due,
        )
        keeps_best = settings.keep == "best"
        self._best = KeepBest(f"val_{plan.metric}", settings.patience, keeps_best, opening.mode)
        callbacks = [self._scheduler, self._validation, self._best, StopOnNaN()]
        self._audit = LabelAudit() if self._is_audited() else None
        callbacks += [self._audit] if self._audit else []
        callbacks += self._rate_callbacks
        callbacks += map(_users_callback, settings.callbacks)
        if settings.attempts > 1:
            callbacks.append(
                FreshStart(lambda number: self._initial_model(number).model.get_weights())
            )
        callbacks.append(
            Checkpoint(checkpoints, settings.checkpoint_seconds, past_stop=opening.target_raised)
        )
        record = Record(self._folder, dashboard.hyperparameters(settings, opening.choices))
        self._record = record
        try:
            with (
                onlooker.watching(plan) as watchers,
                warnings.catch_warnings(),
                record.timing(self._scheduler),
            ):
                warnings.simplefilter("ignore", UnopenedDataWarning)  # the result says so
                warnings.simplefilter("ignore", DrySourceWarning)
                callbacks += [record, *watchers]
                self._model.fit(
                    self._data,
                    epochs=self._scheduler.epochs,
                    callbacks=callbacks,
                    class_weight=plan.class_weight,
                    verbose=0,
                )
        except Diverged:
            self._best.on_train_end()
            self._save()
            raise

    def _conclude(self, opening: Result, onlooker: Onlooker) -> Result:
        sampler, best, plateau = self._scheduler.sampler, self._best, self._splits.plateau
        kept_steps = sampler.steps if best.state["weights"] is None else best.state["steps"]
        as_validated = kept_steps == sampler.steps and not models.averages_weights(self._model)
        scores = dict(self._validation.whole if as_validated else {})
        problem = self._splits.problem
        if f"val_{opening.metric}" not in scores:
            scores = prefixed("val", self._marked(self._splits.validation).summary(problem))
        test = self._marked(self._splits.test)
        scores |= prefixed("test", test.summary(problem))
        assert self._record is not None
        self._record.write(scores)
        self._try_out(onlooker)
        stops = {
            "target": self._validation.reached,
            "patience": best.out_of_patience,
            "data": sampler.ran_dry,
            "budget": sampler.out_of_budget,
        }
        return replace(
            self.so_far(opening),
            status="completed",
            scores=scores,
            constant_scores=test.of_best_constant(problem),
            classes=self._by_class(test),
            stopped_by=next((reason for reason, holds in stops.items() if holds), "callback"),
            attempts=int(self._record.history[-1].get("attempt", 1)),
            model_steps=kept_steps,
            wrong_label_share=self._write_examples(),
            on_plateau=plateau is not None and scores["test_accuracy"] < plateau + PLATEAU_MARGIN,
        )

    def _is_audited(self) -> bool:
        """Not where the steps' examples are pieces, or are seen by a step of the user's own."""
        problem, model = self._splits.problem, self._model
        has_labels = problem.has_one_class or problem.kind == "multilabel"
        sees_examples = models.has_stock_step(model) and not self._plan.schedule.recuts
        return self._settings.audit and has_labels and sees_examples

    def _write_examples(self) -> float | None:
        """Returns the share of the labels that look wrong, if they were audited."""
        difficulty = self._data.catalog.difficulty
        if self._folder and difficulty is not None and self._settings.difficulty.kind != "task":
            auditing.write_difficulty(self._folder, difficulty, self._splits)
        if self._audit is None or self._audit.classifier is None:
            return None
        if self._folder:
            auditing.write_audit(self._folder, self._audit.findings, self._splits)
        return self._audit.findings.wrong_share

    def _dataset(self) -> ShardedDataset:
        settings, splits = self._settings, self._splits
        scores = difficulty.score(settings, splits) if settings.difficulty.needs_a_model else None
        self._preparation = cost_of(scores)
        return ShardedDataset(
            splits.train,
            shard_size=splits.shard_size,
            batch_size=settings.batch_size,
            seed=settings.seed,
            difficulty=scores,
            transform=splits.transform,
            sources=splits.sources,
        )

    def _initial_model(self, attempt: int) -> Built:
        seed = np.random.default_rng([self._settings.seed, 2, attempt]).integers(2**31)
        keras.utils.set_random_seed(int(seed))
        return modelling.build_model(self._settings, self._splits)

    def _save(self) -> None:
        if self._folder:
            with replacing(self._folder.model) as draft:
                self._model.save(draft)

    def _marked(self, examples: Examples) -> ExampleScores:
        return self._marker.mark(examples, np.arange(len(examples)))

    def _by_class(self, test: ExampleScores) -> list[ClassScore]:
        """It writes the confusion matrix too."""
        problem, codec = self._splits.problem, self._splits.codec
        if not problem.has_one_class or problem.output_shape[0] > MOST_CLASSES_LISTED:
            return []
        numbers = np.arange(problem.output_shape[0])
        names = codec.truths(numbers) if codec else list(map(str, numbers))
        confusion = test.confusion(len(numbers))
        if self._folder:
            self._folder.write_confusion(names, confusion.tolist())
        counts = zip(names, confusion.diagonal(), confusion.sum(1), confusion.sum(0), strict=True)
        return [
            ClassScore(
                name=name,
                examples=int(true),
                recall=float(right / true) if true else None,
                precision=float(right / given) if given else None,
            )
            for name, right, true, given in counts
        ]

    def _try_out(self, onlooker: Onlooker) -> None:
        """On every worker, as predicting is collective."""
        splits, codec = self._splits, self._splits.codec
        if codec is not None and splits.problem.kind != "next_token":
            rows = np.arange(min(SAMPLES, len(splits.test)))
            pieces = list(self._marker.outputs(splits.test, rows))
            truths = [truth for piece in pieces for truth in codec.truths(piece.y)]
            answers = [answer for piece in pieces for answer in codec.answers(piece.outputs)]
            names = splits.test_names[:SAMPLES] or [f"test example {row + 1}" for row in rows]
            onlooker.tried(names, truths, answers)


def _users_callback(component: Component) -> keras.callbacks.Callback:
    """Keras cannot tell which way the command's scores improve, so a callback is told."""
    monitor = component.arguments.get("monitor")
    mode = dashboard.mode_of(monitor) if isinstance(monitor, str) else None
    if mode and component.arguments.get("mode", "auto") == "auto" and component.takes("mode"):
        return component.create(mode=mode)
    return component.create()
