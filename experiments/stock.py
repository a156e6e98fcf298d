"""The showcase in stock Keras, as a peer to measure against. It does not import curriculum.

python -m experiments.stock MODEL NUMBERS
"""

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


def predict(path: str, numbers_file: str) -> None:
    numbers = np.loadtxt(numbers_file, int)
    outputs = keras.saving.load_model(path).predict(encode(numbers)[0], verbose=0)
    print(len(outputs))


if __name__ == "__main__":
    predict(*sys.argv[1:])
