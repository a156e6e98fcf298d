"""How long a tiny model waits for its data, under each schedule, transform and mix.

Waiting is the share of a step by which it is slower than on shuffled arrays of the same form.
"""

import argparse
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf

from curriculum import EpochScheduler, ShardedDataset, schedules
from curriculum.data.augmenting import shift_and_mirror

ROWS, BATCH, STEPS, TURNS = 32_768, 32, 6144, 5
RNG = np.random.default_rng(0)
X, Y = RNG.random((ROWS, 20), np.float32), RNG.integers(10, size=ROWS)
PICTURES = RNG.random((ROWS // 4, 32, 32, 3), np.float32)
TOKENS = RNG.integers(1, 100, (ROWS, 64), np.int32)


@dataclass
class Case:
    data: ShardedDataset
    schedule: schedules.Schedule
    control: ShardedDataset


def jitter(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return x + rng.random(x.shape, np.float32), y


def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return itertools.cycle(zip(X.reshape(-1, BATCH, 20), Y.reshape(-1, BATCH), strict=True))


def cases() -> dict[str, Case]:
    table, uniform = ShardedDataset(X, Y, difficulty=X[:, 0]), schedules.Uniform()
    labels = Y[: len(PICTURES)]
    kinds = ("Decay", "TwoSet", "Paced", "Mastery", "Bandit", "SelfPaced", "Robust")
    sources = {
        "arrays": (X, Y),
        "a generator of batches": batches,
        "a generator of examples": lambda: zip(X, Y, strict=True),
        "tf.data": tf.data.Dataset.from_tensor_slices((X, Y)),
    }
    found = {kind: Case(table, getattr(schedules, kind)(), table) for kind in kinds}
    found["a transform"] = Case(ShardedDataset(X, Y, transform=jitter), uniform, table)
    found["shift and mirror"] = Case(
        ShardedDataset(PICTURES, labels, transform=shift_and_mirror),
        uniform,
        ShardedDataset(PICTURES, labels),
    )
    found["Grow, size"] = Case(
        ShardedDataset(PICTURES, labels),
        schedules.Grow(size=(16, 16)),
        ShardedDataset(PICTURES[:, :16, :16].copy(), labels),
    )
    found["Grow, length"] = Case(
        ShardedDataset(TOKENS, Y),
        schedules.Grow(length=(16, 16)),
        ShardedDataset(TOKENS[:, :16].copy(), Y),
    )
    for name, source in sources.items():
        mixed = ShardedDataset.from_sources({"first": (X, Y), "second": source})
        found[f"Mix, {name}"] = Case(mixed, schedules.Mix({"first": 1, "second": 1}), table)
    return found


def tiny(x: np.ndarray, is_quick: bool) -> keras.Model:
    layers = keras.layers
    start = {
        (2, "f"): [],
        (2, "i"): [layers.Embedding(100, 16), layers.GlobalAveragePooling1D()],
        (4, "f"): [layers.Conv2D(8, 3, 2, activation="relu"), layers.GlobalAveragePooling2D()],
    }[x.ndim, x.dtype.kind]
    model = keras.Sequential([*start, layers.Dense(64, "relu"), layers.Dense(10, "softmax")])
    model.compile(
        "adam",
        "sparse_categorical_crossentropy",
        jit_compile=is_quick and x.ndim == 2,
        steps_per_execution=32 if is_quick else 1,
    )
    return model


def seconds_a_step(
    model: keras.Model, data: ShardedDataset, schedule: schedules.Schedule, steps: int
) -> float:
    """After the first tenth of the run, which compiles."""
    scheduler = EpochScheduler(data, schedule, max_steps=steps)
    marks: list[tuple[float, int]] = []

    def mark(batch: int, logs: object) -> None:
        if not marks and scheduler.sampler.steps >= steps / 10:
            marks.append((time.perf_counter(), scheduler.sampler.steps))

    class Marking(keras.callbacks.Callback):
        on_train_batch_end = staticmethod(mark)  # type: ignore[assignment]

    model.fit(data, epochs=scheduler.epochs, callbacks=[scheduler, Marking()], verbose=0)
    began, done = marks[0]
    return (time.perf_counter() - began) / (steps - done)


def main() -> None:
    every = cases()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=every, default=list(every))
    parser.add_argument("--quick", action="store_true", help="with XLA and 32 steps a call")
    options = parser.parse_args()
    for name in options.only:
        case = every[name]
        x = case.control[0][0]
        steps = STEPS if options.quick and x.ndim == 2 else STEPS // 6
        sides = [(case.data, case.schedule), (case.control, schedules.Uniform())]
        models = [tiny(x, options.quick) for _ in sides]
        turns = [
            [seconds_a_step(model, *side, steps) for model, side in zip(models, sides, strict=True)]
            for _ in range(TURNS)
        ]
        ours, control = np.transpose(turns)
        share, step = 1 - np.median(control / ours), 1e6 * np.median(ours)
        print(f"{name}: {share:.0%} of {step:,.0f} µs", flush=True)


if __name__ == "__main__":
    main()
