import csv
import threading

import keras
import numpy as np
import pytest

from curriculum import EpochScheduler, ShardedDataset, internals, schedules
from curriculum.callbacks import Diverged, FreshStart, KeepBest, StopOnNaN
from curriculum.fit.order import Turn
from tests.keras_support import (
    IS_OLDEST_ON_TORCH,
    Listed,
    blobs,
    classifier,
    fit,
    numbered,
    recording_model,
    weights_of,
)

RNG = np.random.default_rng(0)
EPOCHS = [RNG.integers(100, size=size).tolist() for size in (12, 27, 5, 36, 1, 18)]
PLANNED = [example for epoch in EPOCHS for example in epoch]


def hundred():
    return ShardedDataset(*numbered(100), shard_size=30, batch_size=4)


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize("steps_per_execution", [1, 4])
def test_each_epoch_trains_on_exactly_its_lesson(small_chunks, jit_compile, steps_per_execution):
    if jit_compile and IS_OLDEST_ON_TORCH:
        pytest.skip("this PyTorch cannot compile that Keras")
    model, recorder = recording_model(
        jit_compile=jit_compile, steps_per_execution=steps_per_execution
    )
    counts, calls = [], []
    watcher = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: counts.append(len(recorder.examples())),
        on_train_batch_begin=lambda *_, **__: calls.append(1),
        on_train_batch_end=lambda *_, **__: calls.append(-1),
    )
    history = fit(model, hundred(), Listed(EPOCHS), watcher)
    assert recorder.examples() == PLANNED
    assert history["examples_seen"] == counts == [12, 39, 44, 80, 81, 99]
    assert history["steps"] == [3, 10, 12, 21, 22, 27]
    assert history["stage"] == list(range(6))
    assert calls == [1, -1] * (len(calls) // 2)


@pytest.mark.parametrize("max_steps", [1, 10, 14])
def test_max_steps_is_kept_exactly(max_steps):
    model, _ = recording_model(steps_per_execution=4)
    history = fit(model, hundred(), Listed(EPOCHS), scheduling={"max_steps": max_steps})
    assert history["steps"][-1] == int(model.optimizer.iterations.numpy()) == max_steps


def test_a_second_fit_starts_again_or_continues():
    (model, recorder), data = recording_model(), hundred()
    scheduler = EpochScheduler(data, Listed(EPOCHS))
    for epochs, initial_epoch in ((6, 0), (2, 0), (6, 2)):
        model.fit(
            data, epochs=epochs, initial_epoch=initial_epoch, callbacks=[scheduler], verbose=0
        )
    assert recorder.examples() == PLANNED * 2
    with pytest.raises(ValueError, match="needs its scheduler"):
        model.fit(data, verbose=0)


def test_a_fit_leaves_no_thread_behind():
    before, data = set(threading.enumerate()), ShardedDataset(*blobs(64))
    scheduler = EpochScheduler(data, schedules.Uniform(2))
    classifier().fit(data, epochs=2, callbacks=[scheduler], verbose=0)
    left = [thread.name for thread in set(threading.enumerate()) - before]
    assert not [name for name in left if name.startswith("curriculum")]


def test_misuse_is_refused_before_any_step():
    (model, recorder), data = recording_model(), hundred()
    scheduler = EpochScheduler(data, schedules.Uniform())
    for message, arguments in {
        "needs its scheduler": {"x": data},
        "steps_per_epoch": {"x": data, "callbacks": [scheduler], "steps_per_epoch": 25},
        "the same ShardedDataset": {"x": hundred(), "callbacks": [scheduler]},
        "initial_epoch": {"x": data, "callbacks": [scheduler], "initial_epoch": 1, "epochs": 2},
        "Use one": {"x": data, "callbacks": [scheduler, EpochScheduler(data, schedules.Uniform())]},
    }.items():
        with pytest.raises(ValueError, match=message):
            model.fit(verbose=0, **arguments)
    assert recorder.examples() == []


def test_the_progress_bar_shows_true_lengths(capsys):
    fit(recording_model()[0], hundred(), Listed(EPOCHS), verbose=2)
    lines = [line for line in capsys.readouterr().out.splitlines() if "loss" in line]
    assert [line.split()[0] for line in lines] == ["3/3", "7/7", "2/2", "9/9", "1/1", "5/5"]


def test_stock_callbacks_work_beside_it(tmp_path):
    x, y = blobs()
    data, model = ShardedDataset(x, y, shard_size=60), classifier()
    callbacks = [
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.EarlyStopping(min_delta=9, patience=2),
        keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras"),
    ]
    if keras.backend.backend() == "tensorflow":
        callbacks.append(keras.callbacks.TensorBoard(tmp_path / "board"))
    history = fit(model, data, schedules.Decay([2]), *callbacks, validation_data=data)
    assert history["val_loss"][-1] == pytest.approx(model.evaluate(x, y, verbose=0)[0], rel=1e-5)
    with (tmp_path / "log.csv").open() as log:
        assert [row["stage"] for row in csv.DictReader(log)] == ["0", "0", "1"]
    assert np.array_equal(
        weights_of(keras.saving.load_model(tmp_path / "3.keras")), weights_of(model)
    )
    assert len(list(tmp_path.glob("board/*/events*"))) == 2 * (len(callbacks) - 3)


@pytest.mark.parametrize("weighting", ["sample", "class", "lesson"])
def test_weights_give_what_plain_fit_does(weighting):
    x, y = blobs(50)
    weights = np.where(y, 3.0, 0.5)
    plain, ours = classifier("sgd"), classifier("sgd")
    plain.fit(x, y, sample_weight=weights, shuffle=False, verbose=0)
    data = ShardedDataset(x, y, sample_weight=weights if weighting == "sample" else None)
    schedule = Listed([np.arange(50)], [weights] if weighting == "lesson" else None)
    class_weight = {0: 0.5, 1: 3.0} if weighting == "class" else None
    fit(ours, data, schedule, class_weight=class_weight)
    assert weights_of(ours) == pytest.approx(weights_of(plain), abs=1e-6)


@pytest.mark.parametrize("form", [tuple, list, lambda pair: dict(zip("ab", pair, strict=True))])
def test_several_inputs_and_outputs_under_an_adaptive_schedule(form):
    x, y = blobs(40)
    inputs = [keras.Input((2,), name=name) for name in "ab"]
    joined = keras.layers.Concatenate()(inputs)
    outputs = {
        "kind": keras.layers.Dense(2, "softmax")(joined),
        "size": keras.layers.Dense(1)(joined),
    }
    model = keras.Model(form(inputs), outputs)
    losses = {"kind": "sparse_categorical_crossentropy", "size": "mse"}
    model.compile("sgd", losses, loss_weights={"kind": 1.0, "size": 0.25})
    data = ShardedDataset(form([x[:, :2], x[:, 2:]]), {"kind": y, "size": x[:, 0]}, batch_size=8)
    scheduler = EpochScheduler(data, schedules.SelfPaced(), max_steps=10)
    model.fit(data, epochs=scheduler.epochs, callbacks=[scheduler], verbose=0)
    expected = model.evaluate(data, verbose=0, return_dict=True)["loss"]
    assert scheduler.measure(np.arange(40))[0].mean() == pytest.approx(expected, rel=1e-4)


def test_lesson_weights_suit_a_sequence_output():
    x, y = np.eye(4, dtype="float32"), np.arange(16).reshape(4, 4) % 2
    layers = [
        keras.Input((4,)),
        keras.layers.Dense(8, use_bias=False),
        keras.layers.Reshape((4, 2)),
    ]
    model = keras.Sequential(layers)
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    before = model.get_weights()[0]
    fit(model, ShardedDataset(x, y), Listed([range(4)], [[1, 0, 0, 1]]))
    assert (model.get_weights()[0] != before).all(axis=1).tolist() == [True, False, False, True]


def test_the_seed_fixes_the_run():
    def trained(seed):
        model, data = classifier(), ShardedDataset(*blobs(), shard_size=60, seed=seed)
        fit(model, data, schedules.Decay([2]))
        return weights_of(model)

    assert np.array_equal(trained(1), trained(1))
    assert not np.array_equal(trained(1), trained(2))


def test_short_to_long_sequences_meet_few_shapes():
    sequences = [RNG.integers(1, 9, size=length) for length in RNG.integers(1, 60, size=200)]
    data = ShardedDataset(sequences, np.arange(200) % 2, batch_size=8, difficulty="length")
    shapes = []

    class Shapes(keras.layers.Layer):
        def call(self, x):
            shapes.append(x.shape[1])
            return keras.ops.mean(x, axis=1)

        def compute_output_shape(self, shape):
            return shape[0], shape[2]

    layers = [keras.Input((None,)), keras.layers.Embedding(9, 2), Shapes(), keras.layers.Dense(1)]
    model = keras.Sequential(layers)
    model.compile("sgd", "mse")
    history = fit(model, data, schedules.Paced(steps=40, epoch_steps=4))
    assert history["steps"][-1] == 40
    assert set(shapes) <= {None, 8, 16, 32, 64}
    assert len(shapes) <= 6 or keras.backend.backend() == "torch"  # which traces nothing
    assert model.predict(data, verbose=0).shape == (200, 1)


def test_a_failing_source_raises_its_own_error():
    class Source:
        def __len__(self):
            return 1000

        def __getitem__(self, row):
            if row == 501:
                raise OSError("the disk is gone")
            return np.float32([row]), np.float32([0])

    with pytest.raises(OSError, match="the disk is gone"):
        fit(recording_model()[0], ShardedDataset(Source()), Listed([np.arange(1000)]))


def test_patience_waits_for_the_final_stage_and_the_best_weights_return():
    scores, snapshots, model = iter([5, 1, 2, 3, 4, 4, 4, 4]), [], classifier()

    def validate(epoch, logs):
        logs["val_loss"] = next(scores)
        snapshots.append(weights_of(model))

    callbacks = keras.callbacks.LambdaCallback(on_epoch_end=validate), KeepBest(patience=2)
    history = fit(model, ShardedDataset(*blobs(), shard_size=40), schedules.Decay([4]), *callbacks)
    assert history["stage"] == [0, 0, 0, 0, 1, 1]
    assert np.array_equal(weights_of(model), snapshots[1])
    with pytest.raises(ValueError, match="a validation metric"):
        KeepBest("loss")


def test_nan_names_the_place_and_leaves_good_weights():
    x, y = numbered(100)
    y[50] = np.nan
    model, schedule = recording_model()[0], Listed([range(8), [0] * 4 + [50] * 4])
    with pytest.raises(Diverged, match="stage 1, at step 4"):
        fit(model, ShardedDataset(x, y, batch_size=4), schedule, StopOnNaN())
    assert np.isfinite(weights_of(model)).all()


def test_a_fresh_start_equals_a_new_model_and_optimizer():
    data, retried, fresh = ShardedDataset(*blobs()), classifier(), classifier(seed=2)
    initial, schedule = fresh.get_weights(), Listed([np.arange(240)])

    class Stuck(keras.callbacks.Callback):
        turn = Turn.VALIDATE

        def on_epoch_end(self, epoch, logs):
            logs["val_accuracy"] = 0.0

    history = fit(
        retried, data, schedules.Retry(schedule, 2), Stuck(), FreshStart(lambda _: initial)
    )
    fit(fresh, data, schedule)
    assert (history["attempt"], history["steps"]) == ([1, 2], [8, 16])
    assert np.array_equal(weights_of(retried), weights_of(fresh))


def test_a_spent_budget_gets_a_message():
    (model, _), data = recording_model(), hundred()
    scheduler = EpochScheduler(data, schedules.Uniform(), max_steps=24)
    history = model.fit(data, epochs=scheduler.epochs, callbacks=[scheduler], verbose=0)
    with pytest.raises(ValueError, match="budget is spent, after 24 steps"):
        model.fit(data, epochs=9, initial_epoch=len(history.epoch), callbacks=[scheduler])


def test_a_keras_that_lacks_something_is_refused_at_the_start(monkeypatch):
    model, recorder = recording_model()
    monkeypatch.setattr(internals, "ITERATOR_ATTRIBUTES", ("rewind",))
    with pytest.raises(ValueError, match=r"lacks what curriculum needs \(\w+\.rewind\)"):
        fit(model, hundred(), schedules.Uniform())
    assert recorder.examples() == []
    monkeypatch.setattr(keras, "__version__", "3.9.2")
    with pytest.raises(ValueError, match=r"needs Keras 3\.10 or later"):
        internals.require_recent_keras()


def test_keras_is_asked_which_way_a_metric_improves():
    def loss_like_name(y, output):
        return keras.ops.mean(output, axis=-1)

    def kept(monitor, **options):
        x, y = blobs(40)
        inputs = keras.Input((4,))
        outputs = [keras.layers.Dense(1, "sigmoid", name=name)(inputs) for name in "ab"]
        model = keras.Model(inputs, outputs)
        metrics = [["mae", "accuracy"], [loss_like_name]]
        model.compile(keras.optimizers.SGD(0.5), ["mse", "mse"], metrics=metrics)
        data, best = ShardedDataset(x, [y, y]), KeepBest(monitor, **options)
        scores = fit(model, data, schedules.Uniform(4), best, validation_data=data)[monitor]
        assert min(scores) < max(scores)
        found = model.evaluate(data, verbose=0, return_dict=True)[monitor.removeprefix("val_")]
        return "min" if found == pytest.approx(min(scores)) else found == max(scores) and "max"

    keras.utils.set_random_seed(0)
    assert [kept(name) for name in ("val_a_mae", "val_b_loss", "val_a_accuracy")] == [
        "min",
        "min",
        "max",
    ]
    assert kept("val_b_loss_like_name", mode="max") == "max"
    with pytest.raises(ValueError, match="Give KeepBest `mode"):
        kept("val_b_loss_like_name")
