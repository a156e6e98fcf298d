"""Every task under every schedule: the time of a step, and the share that goes on anything else."""

import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np

from curriculum.data.keras_internals import RunningFit
from curriculum.runs import engine, job
from curriculum.runs.command import compose
from experiments.common import run_parts

SCHEDULES = ("uniform", "decay", "mastery", "paced", "two_set", "bandit", "self_paced")
SPENT: dict[str, float] = defaultdict(float)


class Clocks(keras.callbacks.Callback):
    """Times the other callbacks. The rest of `fit` is compiling and training."""

    def on_train_begin(self, logs: Any = None) -> None:
        SPENT.clear()
        for callback in RunningFit().callbacks:
            for name in ("on_epoch_begin", "on_train_batch_end", "on_epoch_end"):
                hook = partial(self._clock, type(callback).__name__, getattr(callback, name))
                setattr(callback, name, hook)

    @staticmethod
    def _clock(name: str, hook: Any, *arguments: Any, **options: Any) -> None:
        began = time.perf_counter()
        hook(*arguments, **options)
        SPENT[name] += time.perf_counter() - began


def clock(home: Path, overrides: str) -> None:
    config = compose(*overrides.split())
    config["callbacks"] = {"clocks": {"_target_": f"{__name__}.Clocks"}}
    result = job.run(config, home / str(time.time_ns()), {}, label=overrides)
    total = result["train_seconds"]
    parts = [f"{name} {cost / total:.0%}" for name, cost in SPENT.items() if cost > total / 100]
    print(
        f"  {1000 * total / result['steps']:.2f} ms a step; callbacks take "
        f"{sum(SPENT.values()) / total:.1%} of {total:.1f} s: {', '.join(parts)}"
    )


def each_schedule(home: Path, overrides: str) -> None:
    for schedule in SCHEDULES:
        clock(home, f"{overrides} schedule={schedule} target_accuracy=null")


def fizzbuzz(home: Path) -> None:
    each_schedule(home, "max_steps=1500")


def addition(home: Path) -> None:
    each_schedule(home, "task=addition max_steps=5000")


def fashion(home: Path) -> None:
    each_schedule(home, "task=fashion_mnist difficulty=learned_epoch max_steps=3000")


def tables(home: Path) -> None:
    for rows, steps in ((1000, 2000), (200_000, 20_000)):
        x = np.random.default_rng(0).normal(size=(rows, 20))
        table = np.column_stack([x, abs(x[:, 0]), x[:, 0] * x[:, 1] > 0])
        names = [*(f"x{number}" for number in range(20)), "hard", "y"]
        np.savetxt(home / f"{rows}.csv", table, "%.4g", ",", header=",".join(names), comments="")
        columns = "task.label=y task.difficulty=hard"
        each_schedule(home, f"task=files task.path={home}/{rows}.csv {columns} max_steps={steps}")


if __name__ == "__main__":
    engine.start()
    run_parts(__doc__, fizzbuzz, addition, fashion, tables)
