"""What `LabelAudit` adds to a step (docs/labels.md).

Two fits, with and without it, take turns by a few steps, so a machine's changing speed hits both.
"""

import argparse
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np

from curriculum import EpochScheduler, LabelAudit, ShardedDataset, models, schedules
from curriculum.comparison.intervals import RISK, Difference
from curriculum.comparison.tables import with_interval
from curriculum.fit.scheduler import Logs
from curriculum.tasks import Problem

EPOCHS, PAIRS = 25, 8
TURNS_AN_EPOCH = 16
LONGEST_WAIT = 120  # seconds, so that one side's failure ends the other


def tiny() -> keras.Model:
    return keras.Sequential([keras.layers.Dense(64, "relu"), keras.layers.Dense(10, "softmax")])


def large() -> keras.Model:
    return models.pictures(Problem("classes", (32, 32, 3), (1000,)))


# The model, an example's shape, XLA, the steps a call, and the steps an epoch.
CASES = {
    "tiny, XLA, 32 steps a call": (tiny, (20,), True, 32, 1024),
    "tiny, XLA": (tiny, (20,), True, 1, 128),
    "tiny": (tiny, (20,), False, 1, 128),
    "CNN, 1,000 classes": (large, (32, 32, 3), False, 1, 4),
}


class Turns(keras.callbacks.Callback):
    """Stops its fit after each turn, until the other has had one."""

    def __init__(self, own: threading.Semaphore, other: threading.Semaphore, calls: int) -> None:
        super().__init__()
        self._own, self._other = own, other
        self._calls_a_turn = max(1, calls // TURNS_AN_EPOCH)
        self._calls = 0
        self.seconds: list[float] = []

    def wait(self) -> None:
        if not self._own.acquire(timeout=LONGEST_WAIT):
            raise TimeoutError("The other fit has stopped.")
        self._began = time.perf_counter()

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._calls += 1
        if self._calls % self._calls_a_turn == 0:
            self.seconds.append(time.perf_counter() - self._began)
            self._other.release()
            self.wait()

    def on_train_end(self, logs: Logs = None) -> None:
        self._other.release()


def turn_seconds(
    build: Callable[[], keras.Model], x: np.ndarray, xla: bool, steps: int
) -> np.ndarray:
    """By (side, epoch, turn), the audit's side second. The first epoch compiles, so is left out."""

    def fit(turns: Turns, more: list[LabelAudit]) -> np.ndarray:
        turns.wait()
        model, data = build(), ShardedDataset(x, np.random.default_rng(0).integers(10, size=len(x)))
        model.compile(
            "adam",
            "sparse_categorical_crossentropy",
            metrics=["accuracy"],
            jit_compile=xla,
            steps_per_execution=steps,
        )
        scheduler = EpochScheduler(data, schedules.Uniform(EPOCHS))
        model.fit(data, epochs=EPOCHS, callbacks=[scheduler, turns, *more], verbose=0)
        return np.reshape(turns.seconds, (EPOCHS, -1))[1:]

    first, second = threading.Semaphore(1), threading.Semaphore(0)
    calls = len(x) // (32 * steps)
    sides = Turns(first, second, calls), Turns(second, first, calls)
    with ThreadPoolExecutor(2) as threads:
        return np.array(list(threads.map(fit, sides, ([], [LabelAudit()]))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    for name in parser.parse_args().only:
        build, shape, xla, steps, length = CASES[name]
        x = np.random.default_rng(0).random((32 * length, *shape), np.float32)
        pairs = np.array([turn_seconds(build, x, xla, steps) for _ in range(PAIRS)])
        # A median for each turn, as the record is read in only some of them.
        plain = np.median(pairs[:, 0], axis=1).sum(axis=1)
        added = np.median(pairs[:, 1] - pairs[:, 0], axis=1).sum(axis=1)
        cost = Difference.of((added / plain).tolist(), RISK)
        step = np.median(plain) / length
        print(f"{name}: {1e6 * step:,.0f} µs; {with_interval(cost, 1, '.1%')}", flush=True)


if __name__ == "__main__":
    main()
