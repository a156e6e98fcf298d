import itertools
from functools import partial

import keras
import numpy as np
import pytest

from curriculum import Checkpoint, Sampler, ShardedDataset
from curriculum.schedules import Grow, Mix
from tests.fit.test_checkpoint import At, Crash
from tests.keras_support import blobs, classifier, fit, numbered, recording_model, weights_of

pytestmark = pytest.mark.filterwarnings("ignore:Sources ran dry")
X, Y = blobs()


def stream(first, count):
    return (([float(k)], [0.0]) for k in range(first, first + count))


@pytest.mark.parametrize("steps_per_execution", [1, 4])
@pytest.mark.parametrize("when_dry", ["repeat", "drop"])
def test_fit_trains_on_what_the_sampler_gives_as_streams_end(steps_per_execution, when_dry):
    def data():
        given = {"a": numbered(30), "b": stream(100, 23), "c": lambda: stream(200, 50)}
        return ShardedDataset.from_sources(given, batch_size=4)

    mix = Mix({"a": 1, "b": 2, "c": 3}, when_dry=when_dry, epoch_steps=15)
    model, recorder = recording_model(steps_per_execution)
    history = fit(model, data(), mix, scheduling={"max_steps": 60})
    expected = np.concatenate([x[:, 0] for x, _ in Sampler(data(), mix, max_steps=60)])
    assert recorder.examples() == expected.tolist()
    assert len(expected) == history["examples_seen"][-1] == (240 if when_dry == "repeat" else 103)
    assert history["passes_b"][-1] == 1


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="only it reads by chunks")
def test_tensorflow_calls_python_once_a_chunk_of_a_stream_and_not_once_a_batch(monkeypatch):
    import tensorflow as tf

    calls, numpy_function = [], tf.numpy_function

    def counting(function, *rest):
        return numpy_function(lambda *given: calls.append(1) or function(*given), *rest)

    monkeypatch.setattr(tf, "numpy_function", counting)
    data = ShardedDataset.from_sources({"a": stream(0, 10_000)}, batch_size=2)
    fit(recording_model(32)[0], data, Mix(epoch_steps=1000), scheduling={"max_steps": 2000})
    assert 256 < len(calls) < 500


def test_each_sources_validation_loss_is_what_evaluate_gives():
    model = classifier()
    data = ShardedDataset.from_sources({"a": (X[:100], Y[:100]), "b": (X[100:150], Y[100:150])})
    held_out = {"a": (X[150:170], Y[150:170]), "b": (X[170:], Y[170:])}
    options = {"validation_data": ShardedDataset.from_sources(held_out)}
    history = fit(model, data, Mix(epoch_steps=4), scheduling={"max_steps": 8}, **options)
    for name, (x, y) in held_out.items():
        loss = model.evaluate(x, y, batch_size=100, verbose=0)[0]
        assert history[f"val_loss_{name}"][-1] == pytest.approx(loss, rel=1e-5)
    endless = ShardedDataset.from_sources({"a": itertools.cycle(zip(X, Y, strict=True))})
    with pytest.raises(ValueError, match="only be trained on"):
        model.evaluate(endless, verbose=0)


def test_a_tuned_mix_with_a_stream_resumes_exactly_and_avoids_a_harmful_source(tmp_path):
    def train(folder, *more):
        given = {
            "right": itertools.cycle(zip(X[:100], Y[:100], strict=True)),
            "wrong": (X[:100], 1 - Y[:100]),
            "target": (X[100:], Y[100:]),
        }
        model, data = classifier("sgd"), ShardedDataset.from_sources(given, batch_size=16)
        model.optimizer.learning_rate = 0.1
        mix, budget = Grow(Mix(target="target"), batch_size=(16, 32)), {"max_steps": 600}
        history = fit(
            model, data, mix, Checkpoint(folder, every_steps=25), *more, scheduling=budget
        )
        return weights_of(model).tolist(), history

    with pytest.raises(Crash):
        train(tmp_path / "a", At(90))
    weights, history = train(tmp_path / "a")
    assert (weights, history) == train(tmp_path / "b")
    assert sum(history["share_wrong"][-15:]) < 0.2 * sum(history["share_right"][-15:])


def test_fractions_in_a_stream_of_whole_numbers_are_not_cut_off():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(0.0), "mae")
    data = ShardedDataset.from_sources(
        {"b": iter([([0.0], 0)] * 9 + [([0.0], 0.5)] * 99)}, batch_size=4
    )
    train = partial(fit, model, data, Mix({"b": 1}, epoch_steps=10), scheduling={"max_steps": 10})
    if keras.backend.backend() == "tensorflow":  # which fixes the types by the first batch
        with pytest.raises(ValueError, match="fractions"):
            train()
    else:
        assert train()["loss"] == pytest.approx([31 * 0.5 / 40])


def test_fit_pads_each_batch_by_itself_where_a_streams_lengths_begin_to_vary():
    def data():
        stream = ((np.ones(20 if k in (650, 700) else 8), 0.0) for k in itertools.count())
        return ShardedDataset.from_sources({"b": stream}, batch_size=4)

    inputs = keras.Input((None,))
    length = keras.ops.sum(keras.ops.ones_like(inputs), axis=1, keepdims=True)
    model = keras.Model(inputs, keras.layers.Dense(1, kernel_initializer="ones")(length))
    model.compile(keras.optimizers.SGD(0.0), "mae")
    history = fit(model, data(), Mix({"b": 1}, epoch_steps=100), scheduling={"max_steps": 200})
    assert history["loss"] == pytest.approx([8, (98 * 8 + 2 * 32) / 100])
