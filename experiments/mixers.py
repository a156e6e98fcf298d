"""Batches a second from four sources: `Mix` against Grain, `tf.data` and Hugging Face's datasets.

Each peer is tried in its usual form and in its quickest that keeps the shares within a batch.
Then the memory of a `fit` on an endless stream. It needs `pip install grain datasets`.
"""

import itertools
import resource
from collections.abc import Iterator
from functools import partial
from statistics import median

import datasets
import grain
import keras
import numpy as np
import tensorflow as tf

from curriculum import EpochScheduler, Sampler, ShardedDataset, ShardedExamples, schedules
from experiments.loaders import BATCH_SIZE, Pairs, Side, rate

SHARES = [0.4, 0.3, 0.2, 0.1]
ROWS, TURNS, USUAL_STEPS = 20_000, 5, 10_000
CASES = {"20 numbers": ((20,), np.float32), "1,024 tokens": ((1024,), np.int32)}
NO_THREADS = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)


def ours(sources: list[object]) -> Sampler:
    data = ShardedExamples.from_sources(dict(zip("abcd", sources, strict=True)))
    return Sampler(data, schedules.Mix(dict(zip("abcd", SHARES, strict=True))), max_steps=10**6)


def by_tf_data(pipelines: list[tf.data.Dataset]) -> Side:
    mixed = tf.data.Dataset.sample_from_datasets(pipelines, SHARES, seed=0)
    return mixed.batch(BATCH_SIZE).prefetch(tf.data.AUTOTUNE).as_numpy_iterator


def from_arrays(x: np.ndarray, y: np.ndarray) -> dict[str, Side]:
    def by_grain(source: grain.MapDataset) -> grain.MapDataset:
        each = [source.shuffle(seed).repeat() for seed in range(4)]
        return grain.MapDataset.mix(each, SHARES).batch(BATCH_SIZE)

    pairs = Pairs(x, y)
    rows = by_grain(grain.MapDataset.source(pairs))
    numbers = by_grain(grain.MapDataset.range(ROWS)).map(pairs.__getitem__)
    shuffled = tf.data.Dataset.from_tensor_slices((x, y)).shuffle(ROWS).repeat()
    shuffled_numbers = tf.data.Dataset.range(ROWS).shuffle(ROWS).repeat()
    mixed = tf.data.Dataset.sample_from_datasets([shuffled_numbers] * 4, SHARES).batch(BATCH_SIZE)
    gathered = mixed.map(lambda k: (tf.gather(x, k), tf.gather(y, k))).prefetch(tf.data.AUTOTUNE)
    table = datasets.Dataset.from_dict({"x": x, "y": y}).with_format("numpy")
    tables = [table.shuffle(seed) for seed in range(4)]
    interleaved = datasets.interleave_datasets(tables, SHARES, seed=0)
    return {
        "Mix": partial(ours, [(x, y)] * 4),
        "Grain": partial(rows.to_iter_dataset, NO_THREADS),
        "Grain, a batch a read": partial(numbers.to_iter_dataset, NO_THREADS),
        "tf.data": by_tf_data([shuffled] * 4),
        "tf.data, a batch a read": gathered.as_numpy_iterator,
        "datasets": partial(interleaved.iter, BATCH_SIZE),
    }


def from_pipelines(x: np.ndarray, y: np.ndarray) -> dict[str, Side]:
    pipeline = tf.data.Dataset.from_tensor_slices((x, y)).repeat()
    return {"Mix": partial(ours, [pipeline] * 4), "tf.data": by_tf_data([pipeline] * 4)}


def from_generators(x: np.ndarray, y: np.ndarray) -> dict[str, Side]:
    def generate() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return (pair for _ in itertools.count() for pair in zip(x, y, strict=True))

    specs = tf.TensorSpec(x.shape[1:], x.dtype), tf.TensorSpec((), y.dtype)
    pipeline = tf.data.Dataset.from_generator(generate, output_signature=specs)
    table = datasets.IterableDataset.from_generator(
        lambda: ({"x": a, "y": b} for a, b in generate())
    )
    interleaved = datasets.interleave_datasets([table] * 4, SHARES, seed=0)
    return {
        "Mix": partial(ours, [generate] * 4),
        "tf.data": by_tf_data([pipeline] * 4),
        "datasets": partial(interleaved.iter, BATCH_SIZE),
    }


def memory() -> None:
    """The peak after each tenth of ten usual runs, in which 3 GB go by."""
    rng = np.random.default_rng(0)
    stream = ((rng.random(256, np.float32), 0) for _ in itertools.count())
    data = ShardedDataset.from_sources({"stream": stream})
    model = keras.Sequential([keras.Input((256,)), keras.layers.Dense(1)])
    model.compile("sgd", "mae", steps_per_execution=32)
    peaks = []

    def note(epoch: int, logs: object) -> None:
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)

    mix = schedules.Mix(epoch_steps=USUAL_STEPS)
    scheduler = EpochScheduler(data, mix, max_steps=10 * USUAL_STEPS)
    callbacks = [scheduler, keras.callbacks.LambdaCallback(on_epoch_end=note)]
    model.fit(data, epochs=scheduler.epochs, callbacks=callbacks, verbose=0)
    print(f"Peak memory in MB, every {USUAL_STEPS:,} steps: {peaks}", flush=True)


def main() -> None:
    memory()
    for (name, (shape, dtype)), kind in itertools.product(
        CASES.items(), (from_arrays, from_pipelines, from_generators)
    ):
        sides = kind(np.ones((ROWS, *shape), dtype), np.zeros(ROWS, np.int64))
        turns = [{side: rate(make, 2) for side, make in sides.items()} for _ in range(TURNS)]
        print(f"{name}, {kind.__name__}:")
        for side in sides:
            ratio = median(turn["Mix"] / turn[side] for turn in turns)
            print(f"  {side}: {median(t[side] for t in turns):,.0f}; {ratio:.2f}x", flush=True)


if __name__ == "__main__":
    main()
