"""TensorBoard event files."""

import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorboard.plugins.hparams import api as hparams

from curriculum import checks
from curriculum.checks import Resumable
from curriculum.training import rules
from curriculum.training.scores import LOWER_IS_BETTER, METRICS
from curriculum.training.settings import Settings

Event, SessionLog, Summary = tf.compat.v1.Event, tf.compat.v1.SessionLog, tf.compat.v1.Summary

NOT_SET = "-"
SCORES = {name for names in METRICS.values() for name in names}
CURRICULUM = ("stage", "shard", "level", "attempt", "open_share", "examples_seen", "epoch")


class EventFile:
    """The only event file in `folder`: a resumed run writes all its epochs again, each once."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for old in folder.glob("events.out.tfevents.*"):
            old.unlink()
        self._path = folder / f"events.out.tfevents.{time.time_ns()}"
        with self._writing():
            self._writer = tf.io.TFRecordWriter(str(self._path))
        self._write(file_version="brain.Event:2")
        # An open TensorBoard forgets what it has read at each start but the first that it sees.
        for _ in range(2):
            self._write(step=0, session_log=SessionLog(status=SessionLog.START))

    def hyperparameters(self, values: Mapping[str, Any], run: Path) -> None:
        # Jobs of two sweeps may share a name, and TensorBoard would merge them into one row.
        trial = f"{run.name} {zlib.crc32(bytes(run.resolve())):08x}"
        summary = hparams.hparams_pb(values, trial_id=trial).SerializeToString()
        self._write(summary=Summary.FromString(summary))

    def scalars(self, values: Mapping[str, float], step: int, ago: float = 0.0) -> None:
        points = [Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]
        self._write(ago, step=step, summary=Summary(value=points))

    def flush(self) -> None:
        with self._writing():
            self._writer.flush()

    def close(self) -> None:
        with self._writing():
            self._writer.close()

    def _write(self, ago: float = 0.0, **fields: object) -> None:
        with self._writing():
            self._writer.write(Event(wall_time=time.time() - ago, **fields).SerializeToString())

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            raise Resumable(f"Could not write {self._path}: {error.message}.") from error


def tags(row: Mapping[str, Any], form: Collection[str]) -> dict[str, float]:
    """A row of history under names that TensorBoard groups into sections."""
    return {
        f"curriculum/{key}" if key in form else _tag(key): value
        for key, value in row.items()
        if key != "steps"
    }


def mode_of(key: str) -> str | None:
    """For a score that the command logs, whether its "min" or its "max" is best."""
    section = _tag(key).partition("/")[0]
    if section in ("curriculum", "optimizer", "other", "share_by_source", "passes_by_source"):
        return None
    return "min" if section in (*LOWER_IS_BETTER, "val_loss_by_source") else "max"


def _tag(key: str) -> str:
    name, split = (key[4:], "validation") if key.startswith("val_") else (key, "train")
    if name in SCORES:
        return f"{name}/{split}"
    for track in ("share", "passes", "val_loss"):
        if key.startswith(f"{track}_"):
            return f"{track}_by_source/{key.removeprefix(f'{track}_')}"
    if name.startswith("accuracy_level_"):
        return f"validation_accuracy_by_difficulty/{name.removeprefix('accuracy_')}"
    if name.endswith("_accuracy"):
        return f"each_output/{name}_{split}"
    if key in CURRICULUM:
        return f"curriculum/{key}"
    return f"optimizer/{key}" if key in ("learning_rate", "zero_weights") else f"other/{key}"


def hyperparameters(settings: Settings, choices: Mapping[str, str]) -> dict[str, Any]:
    """The same columns and types for every run: TensorBoard hides a run that lacks one."""
    numbers = {"seed": settings.seed, "batch_size": settings.batch_size}
    texts = {
        **choices,
        "max_steps": settings.max_steps,
        "max_seconds": settings.max_seconds,
        "target_accuracy": settings.target_accuracy,
    }
    for key in rules.OPTIMIZER:
        texts[f"optimizer.{key}"] = settings.optimizer.arguments.get(key)
    for group in ("schedule", "model", "task"):
        own = checks.flatten(settings.config[group]).items()
        texts[f"{group}.settings"] = " ".join(f"{k}={v}" for k, v in own if k != "_target_")
    return numbers | {
        key: NOT_SET if text in (None, "") else str(text) for key, text in texts.items()
    }
