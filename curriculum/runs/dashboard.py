"""TensorBoard event files."""

import time
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.summary.writer.record_writer import RecordWriter

from curriculum import checks
from curriculum.runs import schema

NOT_SET = "-"
SCORES = ("loss", "accuracy", "r2")
CURRICULUM = ("stage", "shard", "level", "attempt", "open_share", "examples_seen", "epoch")


class EventFile:
    """The only event file in `folder`: a resumed run writes all its epochs again, each once."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for old in folder.glob("events.out.tfevents.*"):
            old.unlink()
        self._writer = RecordWriter((folder / f"events.out.tfevents.{time.time_ns()}").open("wb"))
        self._write(file_version="brain.Event:2")

    def hyperparameters(self, values: Mapping[str, Any], run: Path) -> None:
        # Jobs of two sweeps may share a name, and TensorBoard would merge them into one row.
        trial = f"{run.name} {zlib.crc32(bytes(run.resolve())):08x}"
        summary = hparams.hparams_pb(values, trial_id=trial).SerializeToString()
        self._write(summary=Summary.FromString(summary))

    def scalars(self, values: Mapping[str, float], step: int, ago: float = 0.0) -> None:
        points = [Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]
        self._write(ago, step=step, summary=Summary(value=points))

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def _write(self, ago: float = 0.0, **fields: Any) -> None:
        self._writer.write(Event(wall_time=time.time() - ago, **fields).SerializeToString())


def tags(row: Mapping[str, Any]) -> dict[str, float]:
    """A row of history under names that TensorBoard groups into sections."""
    return {_tag(key): value for key, value in row.items() if key != "steps"}


def _tag(key: str) -> str:
    name, split = (key[4:], "validation") if key.startswith("val_") else (key, "train")
    if name in SCORES:
        return f"{name}/{split}"
    if name.startswith("accuracy_level_"):
        return f"validation_accuracy_by_difficulty/{name.removeprefix('accuracy_')}"
    if name.endswith("_accuracy"):
        return f"each_output/{name}_{split}"
    if key in CURRICULUM:
        return f"curriculum/{key}"
    return f"optimizer/{key}" if key in ("learning_rate", "zero_weights") else f"other/{key}"


def hyperparameters(config: Mapping[str, Any], choices: Mapping[str, str]) -> dict[str, Any]:
    """The same columns and types for every run: TensorBoard hides a run that lacks one."""
    numbers = {key: config[key] for key in ("seed", "batch_size")}
    texts = {**choices, **{key: config[key] for key in ("max_steps", "target_accuracy")}}
    for key in schema.GROUPS["optimizer"]:
        texts[f"optimizer.{key}"] = config["optimizer"].get(key)
    for group in ("schedule", "model", "task"):
        settings = checks.flatten(config[group]).items()
        texts[f"{group}.settings"] = " ".join(f"{k}={v}" for k, v in settings if k != "_target_")
    return numbers | {
        key: NOT_SET if text in (None, "") else str(text) for key, text in texts.items()
    }
