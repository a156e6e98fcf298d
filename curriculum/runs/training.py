"""The one training path of the command: the public API, with the run's callbacks beside it."""

import contextlib
import warnings
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from curriculum import Checkpoint, EpochScheduler, ShardedDataset
from curriculum.callbacks import Diverged, FreshStart, KeepBest, StopOnNaN
from curriculum.checks import CurriculumError, Resumable
from curriculum.data.distribution import PEER_TIMEOUT_SECONDS
from curriculum.data.forward import batches, predictions
from curriculum.runs import dashboard, difficulty, modelling, summary
from curriculum.runs.command import instantiate
from curriculum.runs.folder import RunFolder
from curriculum.runs.learning_rate import build_optimizer
from curriculum.runs.progress import Progress
from curriculum.runs.record import Record
from curriculum.runs.setup import Setup, scored_by_model
from curriculum.runs.validation import Validation, mark
from curriculum.storage import replacing
from curriculum.terminal import say

SAMPLES = 8
LOST_WORKER = (
    tf.errors.UnavailableError,
    tf.errors.DeadlineExceededError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.FailedPreconditionError,
)


@dataclass
class Training:
    """One process's part in a run. `result` is kept up to date, also when `train` raises."""

    config: dict[str, Any]
    setup: Setup
    folder: RunFolder
    result: dict[str, Any]
    chief: bool
    label: str  # the job's name in a sweep, where output is brief; otherwise empty

    def train(self, strategy: Any) -> None:
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", error=True)
        try:
            self._train(strategy)
        except tf.errors.ResourceExhaustedError as error:
            raise CurriculumError("Out of memory. Try a smaller batch_size or model.") from error
        except LOST_WORKER as error:
            if self.config["distribute"] != "multi_worker":
                raise
            raise Resumable(
                f"Lost a worker: it stopped, or did not answer for {PEER_TIMEOUT_SECONDS} s."
            ) from error

    def _train(self, strategy: Any) -> None:
        config, setup, splits = self.config, self.setup, self.setup.splits
        data = ShardedDataset(
            splits.train,
            shard_size=splits.shard_size,
            batch_size=config["batch_size"],
            seed=config["seed"],
            difficulty=difficulty.score(config, splits) if scored_by_model(config) else None,
        )
        with strategy.scope() if strategy else contextlib.nullcontext():
            stock = self._initial_model(attempt=1)
            optimizer, rate_callbacks = build_optimizer(config, setup.horizon)
            compiled = modelling.compile_model(config, stock, splits, optimizer)
        verbose = self.chief and not self.label
        if verbose:
            replicas = f", {strategy.num_replicas_in_sync} replicas" if strategy else ""
            say(f"Model: {stock.count_params():,} parameters. Path: {compiled.path}{replicas}.")

        scheduler = EpochScheduler(
            data,
            setup.schedule,
            max_steps=setup.max_steps,
            horizon=setup.horizon,
            pad_batches=compiled.pad_batches,
        )
        validation = Validation(splits, config["validation_sample"], config["target_accuracy"])
        best = KeepBest(
            f"val_{splits.problem.metric}", config["patience"], config["keep"] == "best"
        )
        hyperparameters = dashboard.hyperparameters(config, self.result["choices"])
        record = Record(self.folder if self.chief else None, hyperparameters)
        progress = Progress(setup.horizon, bar=verbose, prefix=self.label and f"[{self.label}] ")
        callbacks = [
            *(scheduler, validation, best, record, StopOnNaN(), *rate_callbacks),
            *([progress] if self.chief else []),
            *([FreshStart(self._fresh_weights)] if config["attempts"] > 1 else []),
            *(instantiate(f"callbacks.{name}", node) for name, node in config["callbacks"].items()),
            Checkpoint(
                self.folder.checkpoints,
                config["checkpoint_seconds"],
                past_stop=self.result["target_raised"],
            ),
        ]
        try:
            compiled.model.fit(data, epochs=scheduler.epochs, callbacks=callbacks, verbose=0)
        except Diverged:
            best.on_train_end()
            self._save(stock)
            raise
        finally:
            progress.close()
            self.result.update(
                steps=scheduler.steps, epochs=len(record.history), train_seconds=record.seconds
            )
            with contextlib.suppress(CurriculumError):  # never hide why `fit` ended
                record.write()

        kept_steps = best.state["steps"] if best.state["weights"] is not None else scheduler.steps
        self._save(stock)
        scores = self._scores(
            compiled.model, validation.whole if kept_steps == scheduler.steps else {}
        )
        record.write(scores)
        stops = {
            "target": validation.reached,
            "patience": best.out_of_patience,
            "budget": scheduler.out_of_budget,
        }
        plateau = (
            splits.plateau and scores["test_accuracy"] < splits.plateau + summary.PLATEAU_MARGIN
        )
        self.result.update(
            scores,
            stopped_by=next((reason for reason, holds in stops.items() if holds), "callback"),
            attempts=int(record.history[-1].get("attempt", 1)),
            model_steps=kept_steps,
            on_plateau=bool(plateau),
        )
        samples = self._samples(compiled.model)  # on every worker: predicting is collective
        if verbose and samples:
            say(samples)

    def _initial_model(self, attempt: int) -> keras.Model:
        seed = np.random.default_rng([self.config["seed"], 2, attempt]).integers(2**31)
        keras.utils.set_random_seed(int(seed))
        return modelling.build_model(self.config, self.setup.splits)

    def _fresh_weights(self, attempt: int) -> list[np.ndarray]:
        return self._initial_model(attempt).get_weights()

    def _save(self, stock: keras.Model) -> None:
        if self.chief:
            with replacing(self.folder.model) as draft:
                modelling.save_plain(stock, draft)

    def _scores(self, model: Any, known: dict[str, float]) -> dict[str, float]:
        splits, scores = self.setup.splits, dict(known)
        for prefix, examples in (("val", splits.validation), ("test", splits.test)):
            if f"{prefix}_loss" not in scores:
                every = batches(model, examples, np.arange(len(examples)))
                scores |= mark(model, splits.problem, every).summary(splits.problem, prefix)
        return scores

    def _samples(self, model: Any) -> str:
        splits = self.setup.splits
        if splits.codec is None:
            return ""
        rows = np.arange(min(SAMPLES, len(splits.test)))
        y, outputs = next(predictions(model, batches(model, splits.test, rows)))
        names = list(splits.test_names[:SAMPLES]) or [f"test example {row + 1}" for row in rows]
        exact = splits.problem.kind != "regression"
        return summary.samples(names, splits.codec.truths(y), splits.codec.answers(outputs), exact)
