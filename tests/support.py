"""Helpers that need no Keras."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from curriculum.data.examples import Examples
from curriculum.schedules.plan import QuickLearner

ROOT = Path(__file__).resolve().parents[1]
# FizzBuzz, small enough to train in a moment.
TINY = [
    "task.highest=1400",
    "task.validation_size=200",
    "task.test_size=200",
    "task.shard_size=250",
    "task.width=4",
    "model.units=8",
    "model.dense_units=8",
    "target_accuracy=null",
]


def catalog(size=100, shard_size=10, batch_size=4, seed=0, difficulty=None, y=None):
    examples = Examples(np.arange(size), y, difficulty=difficulty)
    return examples.catalog(shard_size, batch_size, seed)


def lessons(schedule, of, epochs=None, learner=None):
    learner = learner or QuickLearner()
    schedule.start(of)
    found = []
    for epoch in range(epochs or schedule.length()):
        found.append(schedule.lesson(epoch, learner))
        schedule.observe(epoch, learner)
    return found


def start(command, *arguments, cwd, env=None, prefix=()):
    return subprocess.Popen(
        [*prefix, sys.executable, "-m", f"curriculum.{command}", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, code=0):
    try:
        out, err = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == code, out + err
    return subprocess.CompletedProcess(process.args, code, out, err)


def run(command, *arguments, cwd, code=0, env=None):
    return finish(start(command, *arguments, cwd=cwd, env=env), code)


def result(folder):
    return json.loads((folder / "result.json").read_text())


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def scalars(folder):
    """{tag: [(step, value), ...]} from real event files."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(folder), purge_orphaned_data=False).Reload()
    return {t: [(e.step, e.value) for e in events.Scalars(t)] for t in events.Tags()["scalars"]}
