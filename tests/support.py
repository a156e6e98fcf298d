"""Helpers that need no Keras."""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from curriculum import ShardedExamples
from curriculum.sampling.course import Course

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
    options = {"shard_size": shard_size, "batch_size": batch_size, "seed": seed}
    return ShardedExamples(np.arange(size), y, difficulty=difficulty, **options).catalog


def always_right(rows):
    return rows % 7 / 7, np.ones(len(rows))


def lessons(schedule, of, epochs=None, measure=always_right, logs=None):
    """The first lessons of `schedule`, for data that has the catalog `of`."""
    course = Course(of, schedule, None, of.budget, measure)
    course.logs = logs or {}
    return [next_lesson(course) for _ in range(epochs or course.epochs)]


def next_lesson(course):
    course.open_lesson()
    course.advance(course.schedule.catalog.steps(len(course.lesson.indices)))
    course.close_epoch()
    return course.lesson


def settings(*overrides):
    from curriculum.cli.command import compose
    from curriculum.training.settings import Settings

    return Settings.from_config(compose(*overrides))


def wait_for(found, process):
    deadline = time.monotonic() + 200
    while not (paths := list(found())):
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return paths[0]


def start(command, *arguments, cwd, env=None, prefix=()):
    module = command if "." in command else f"curriculum.{command}"
    return subprocess.Popen(
        [*prefix, sys.executable, "-m", module, *map(str, arguments)],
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
