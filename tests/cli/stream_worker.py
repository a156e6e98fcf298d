"""One of two workers on a stream. It prints the examples that its own replica trained on."""

import itertools
import json
import os
import sys

import keras
import tensorflow as tf

from curriculum import ShardedDataset, schedules
from curriculum.data.distribution import MultiWorkerStrategy
from tests.keras_support import fit, numbered

seen = []


class Noting(keras.layers.Layer):
    def call(self, x, training=False):
        if training:
            tf.numpy_function(lambda rows: seen.extend(rows[:, 0].tolist()), [x], [])
        return x


with MultiWorkerStrategy().scope():
    model = keras.Sequential([keras.Input((1,)), Noting(), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(1e-9), "mse", jit_compile=False)
worker = json.loads(os.environ["TF_CONFIG"])["task"]["index"]
first = 1000 + worker * (sys.argv[1] == "differing")
stream = (([float(k)], [0.0]) for k in itertools.islice(itertools.count(first), 21))
data = ShardedDataset.from_sources({"array": numbered(100), "stream": stream}, batch_size=8)
fit(model, data, schedules.Mix(epoch_steps=5), scheduling={"max_steps": 10})
print(json.dumps(seen))
