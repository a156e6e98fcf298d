"""`make matrix` runs it in a process of its own, as devices are set before TensorFlow starts."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from curriculum import ShardedDataset
from curriculum.schedules import Grow
from tests.fit.cases import Case
from tests.fit.test_as_keras_would import (
    SEEDS,
    assert_measures_as_evaluate,
    assert_trains_as_plain_fit,
)
from tests.fit.test_audit import Y, audited, model_for
from tests.fit.test_forms_and_time import GROWING
from tests.keras_support import Listed, blobs, fit, weights_of

CPU = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(CPU, [tf.config.LogicalDeviceConfiguration()] * 3)
STRATEGY = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1", "CPU:2"])


@pytest.mark.parametrize("seed", SEEDS[: max(6, len(SEEDS) // 2)])
def test_several_devices_train_log_and_measure_as_one(seed):
    case = Case(seed, one_device=False)
    with STRATEGY.scope():
        model = case.model()
    assert_measures_as_evaluate(case, *assert_trains_as_plain_fit(case, model))


def test_batch_normalisation_refuses_a_replica_without_rows():
    with STRATEGY.scope():
        layers = [keras.Input((4,)), keras.layers.BatchNormalization(), keras.layers.Dense(1)]
        model = keras.Sequential(layers)
        model.compile("sgd", "mse")
    with pytest.raises(ValueError, match="batch normalisation"):
        fit(model, ShardedDataset(*blobs(9), batch_size=4), Listed([np.arange(9)]))
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


@pytest.mark.parametrize(("build", "make_data", "ranges"), GROWING)
def test_a_growing_form_trains_as_on_one_device(build, make_data, ranges):
    with STRATEGY.scope():
        spread = build()
    models = [spread, build()]
    for model in models:
        fit(model, make_data(), Grow(**ranges, stages=2), scheduling={"max_steps": 8})
    assert weights_of(models[0]) == pytest.approx(weights_of(models[1]), abs=1e-5)


def test_each_replicas_notes_go_to_the_right_examples():
    with STRATEGY.scope():
        spread = model_for(jit_compile=False)
    ours, theirs = (audited(model, Y, steps=25)[0] for model in (spread, model_for()))
    assert ours.score == pytest.approx(theirs.score, abs=1e-3)
