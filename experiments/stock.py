"""The showcase in stock Keras, as a peer to measure against. It does not import curriculum.

python -m experiments.stock solve SEED | predict MODEL NUMBERS
"""

import json
import sys
from typing import Any

import keras
import numpy as np


def encode(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    powers = 10 ** np.arange(10)
    digits = np.where(numbers[:, None] >= powers, numbers[:, None] // powers % 10, 10)
    fizz, buzz = numbers % 3 == 0, numbers % 5 == 0
    y = np.stack([fizz, buzz, ~(fizz | buzz)], axis=1)
    return np.eye(11, dtype="float32")[digits], y.astype("float32")


def model(unroll: bool = False) -> Any:
    gru = keras.layers.Bidirectional(keras.layers.GRU(256, activation="relu", unroll=unroll))
    dense = [keras.layers.Dense(512, "relu"), keras.layers.Dense(3, "sigmoid")]
    return keras.Sequential([keras.Input((10, 11)), gru, *dense])


def solve(seed: int) -> None:
    """The decay recipe with one `fit` a shard. It validates only between shards, to spare time."""
    keras.utils.set_random_seed(seed)
    x, y = encode(np.random.default_rng(seed).permutation(220_000) + 1)
    network, steps = model(), 0
    network.compile("adam", "binary_crossentropy")

    def accuracy(rows: slice) -> float:
        outputs = network.predict(x[rows], batch_size=500, verbose=0)
        return float(((outputs > 0.5) == y[rows]).all(axis=1).mean())

    for shard, epochs in enumerate([50, 30, 20, 10, 5] + [1] * 35):
        rows = slice(5000 * shard, 5000 * (shard + 1))
        network.fit(x[rows], y[rows], epochs=epochs, verbose=0)
        steps += 157 * epochs
        sampled = accuracy(slice(200_000, 200_500))
        solved = sampled > 0.99 and accuracy(slice(200_000, 210_000)) >= 0.999
        if solved:
            break
    print(json.dumps({"solved": solved, "steps": steps, "accuracy": sampled}))


def predict(path: str, numbers_file: str) -> None:
    numbers = np.loadtxt(numbers_file, int)
    outputs = keras.saving.load_model(path).predict(encode(numbers)[0], verbose=0)
    print(len(outputs))


if __name__ == "__main__":
    solve(int(sys.argv[2])) if sys.argv[1] == "solve" else predict(*sys.argv[2:])
