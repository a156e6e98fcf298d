"""What `LabelAudit` adds to a step (docs/labels.md).

Two fits, with and without it, take turns by short epochs, so a machine's changing speed hits both.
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
    """Stops its fit after each epoch, until the other has had one."""

    def __init__(self, own: threading.Semaphore, other: threading.Semaphore) -> None:
        super().__init__()
        self._own, self._other = own, other
        self.seconds: list[float] = []

    def wait(self) -> None:
        if not self._own.acquire(timeout=LONGEST_WAIT):
            raise TimeoutError("The other fit has stopped.")
        self._began = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self.seconds.append(time.perf_counter() - self._began)
        self._other.release()
        if epoch + 1 < EPOCHS:
            self.wait()


def epoch_seconds(
    build: Callable[[], keras.Model], x: np.ndarray, xla: bool, steps: int
) -> np.ndarray:
    """Without the audit and with it, from the second epoch, as the first compiles."""

    def fit(turns: Turns, more: list[LabelAudit]) -> list[float]:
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
        return turns.seconds[1:-1]  # the last is disturbed by the end of the other fit

    first, second = threading.Semaphore(1), threading.Semaphore(0)
    sides = Turns(first, second), Turns(second, first)
    with ThreadPoolExecutor(2) as threads:
        return np.array(list(threads.map(fit, sides, ([], [LabelAudit()]))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    for name in parser.parse_args().only:
        build, shape, xla, steps, length = CASES[name]
        x = np.random.default_rng(0).random((32 * length, *shape), np.float32)
        pairs = np.array([epoch_seconds(build, x, xla, steps) for _ in range(PAIRS)])
        plain, audited = pairs[:, 0], pairs[:, 1]
        cost = Difference.of((np.median(audited / plain, axis=1) - 1).tolist(), RISK)
        step = np.median(plain) / length
        print(f"{name}: {1e6 * step:,.0f} µs; {with_interval(cost, 1, '.1%')}", flush=True)


if __name__ == "__main__":
    main()
