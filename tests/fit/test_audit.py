import keras
import numpy as np
import pytest
from keras import layers

from curriculum import Checkpoint, EpochScheduler, LabelAudit, ShardedDataset, schedules
from curriculum.fit.measuring import Examiner
from curriculum.schedules.evidence import Opinions
from tests.fit.test_checkpoint import At, Crash
from tests.keras_support import fit, steps_a_call, weights_of
from tests.support import rows

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(3, size=600)
X = (np.eye(6)[TRUTH] * 4 + RNG.normal(size=(600, 6))).astype("float32")
WRONG = RNG.random(600) < 0.25
Y = np.where(WRONG, (TRUTH + RNG.integers(1, 3, 600)) % 3, TRUTH)
SPARSE = "sparse_categorical_crossentropy"
# The last layer, the loss, and the targets for it.
HEADS = {
    "probabilities": ((3, "softmax"), SPARSE, Y),
    "logits": ((3,), keras.losses.SparseCategoricalCrossentropy(from_logits=True), Y[:, None]),
    "one-hot": ((3, "softmax"), "categorical_crossentropy", np.eye(3)[Y]),
    "binary": ((1, "sigmoid"), "binary_crossentropy", Y == 0),
    "binary logit": ((1,), keras.losses.BinaryCrossentropy(from_logits=True), Y == 0),
}


def model_for(head="probabilities", rate=0.02, hidden=8, steps=1, **options):
    keras.utils.set_random_seed(0)
    last, loss, _ = HEADS[head]
    model = keras.Sequential([keras.Input((6,)), layers.Dense(hidden, "relu"), layers.Dense(*last)])
    options = {"jit_compile": keras.backend.backend() != "torch", "metrics": ["accuracy"]} | options
    model.compile(
        keras.optimizers.Adam(rate), loss, steps_per_execution=steps_a_call(steps), **options
    )
    return model


def audited(model, y, *more, schedule=None, steps=150, fitting=None, **options):
    audit = LabelAudit(**options)
    data, schedule = ShardedDataset(X, y, batch_size=64), schedule or schedules.Uniform()
    history = fit(
        model, data, schedule, audit, *more, scheduling={"max_steps": steps}, **fitting or {}
    )
    return audit.findings, history


@pytest.mark.parametrize("head", HEADS)
def test_the_record_is_what_the_model_gives_each_example(head, monkeypatch):
    monkeypatch.setattr("curriculum.fit.tap.USUAL_ROWS", 1)  # read several times an epoch
    model, y = model_for(head, rate=0.0, steps=2), HEADS[head][2]
    findings, _ = audited(model, y, steps=20)
    outputs = model.predict(X, verbose=0).astype(float)
    if head == "logits":
        outputs = np.exp(outputs) / np.exp(outputs).sum(axis=1, keepdims=True)
    if "binary" in head:
        yes = 1 / (1 + np.exp(-outputs)) if "logit" in head else outputs
        outputs = np.hstack([1 - yes, yes])
    labels = (Y == 0).astype(int) if "binary" in head else Y
    own = outputs[np.arange(600), labels]
    outputs[np.arange(600), labels] = -1
    assert findings.label.tolist() == labels.tolist()
    assert findings.suggested.tolist() == outputs.argmax(axis=1).tolist()
    odds = Opinions(labels, own, outputs.argmax(axis=1), outputs.max(axis=1)).odds()
    assert findings.score == pytest.approx(odds / (1 + odds), abs=5e-3)
    losses = Examiner(model, 64).measure(ShardedDataset(X, y).source, np.arange(600)).losses
    assert findings.loss == pytest.approx(losses, rel=1e-4, abs=1e-5)


def test_it_finds_the_wrong_labels_and_changes_nothing_else(tmp_path):
    model, plain = model_for(steps=4), model_for(steps=4)
    saving = keras.callbacks.ModelCheckpoint(tmp_path / "model.keras", save_best_only=True)
    fitting = {"validation_data": (X[:70], Y[:70]), "class_weight": {0: 1.2}}
    findings, history = audited(model, Y, saving, fitting=fitting, path=tmp_path / "labels.csv")
    assert len(keras.saving.load_model(tmp_path / "model.keras").weights) == len(model.weights)
    data = ShardedDataset(X, Y, batch_size=64)
    expected = fit(plain, data, schedules.Uniform(), scheduling={"max_steps": 150}, **fitting)
    assert history == {key: pytest.approx(values, abs=1e-6) for key, values in expected.items()}
    assert weights_of(model) == pytest.approx(weights_of(plain), abs=1e-5)
    assert len(model.variables) == len(plain.variables)
    model.fit(X, Y, verbose=0)  # the model is as it was
    # Backends draw other first weights. Over seeds, 5 to 15 of the 151 are missed.
    assert WRONG[findings.flagged].mean() > 0.97
    assert findings.flagged[WRONG].mean() > 0.85
    assert findings.wrong_share == findings.flagged.mean()
    table = rows(tmp_path / "labels.csv")
    assert sorted(int(row["index"]) for row in table) == list(range(600))
    for row in table[:100]:
        assert (row["flagged"], row["suggested"]) == ("True", str(TRUTH[int(row["index"])]))


def test_an_example_that_was_not_trained_on_comes_last_with_its_label():
    findings, _ = audited(model_for(), Y, steps=5)
    assert np.isnan(findings.score[findings.ranked()]).tolist() == [False] * 320 + [True] * 280
    assert findings.label.tolist() == Y.tolist()


def test_one_of_several_outputs_and_a_regression():
    x = keras.Input((6,))
    model = keras.Model(x, {"kind": layers.Dense(3, "softmax")(x), "size": layers.Dense(1)(x)})
    model.compile(keras.optimizers.Adam(0.05), {"kind": SPARSE, "size": "mse"})
    findings, _ = audited(model, {"kind": Y, "size": X[:, :1]})
    assert np.mean(findings.flagged == WRONG) > 0.95
    with pytest.raises(ValueError, match=r"one of \['kind'\]"):
        audited(model, {"kind": Y, "size": X[:, :1]}, output="size")
    model = keras.Sequential([keras.Input((6,)), layers.Dense(1)])
    model.compile(keras.optimizers.Adam(0.1), "mae")
    findings, _ = audited(model, X[:, :1] + 9 * (np.arange(600) == 7)[:, None])
    assert (findings.ranked()[0], findings.flagged.any()) == (7, False)


def test_several_yes_or_no_outputs():
    model = keras.Sequential([keras.Input((6,)), layers.Dense(3, "sigmoid")])
    model.compile(keras.optimizers.Adam(0.05), "binary_crossentropy")
    y = np.eye(3)[TRUTH]
    y[:10, 2] = 1 - y[:10, 2]
    findings, _ = audited(model, y)
    assert set(range(10)) <= set(findings.ranked()[:16])
    assert findings.suggested[:10].tolist() == [2] * 10


def test_a_loss_that_depends_on_its_batch_is_recorded_as_it_was_in_that_batch():
    class PlusBatchSize(keras.losses.SparseCategoricalCrossentropy):
        def call(self, y_true, y_pred):
            rows = keras.ops.sum(y_pred)  # each row sums to 1
            return super().call(y_true, y_pred) + 100 * rows

    model = model_for()
    model.compile("sgd", PlusBatchSize(), jit_compile=model.jit_compile)
    findings, _ = audited(model, Y, steps=9)
    assert np.unique(findings.loss[findings.loss > 0] // 100).tolist() == [64]


@pytest.mark.parametrize("room", [1, 10_000])
def test_a_transform_that_adds_rows_is_refused(room, monkeypatch):
    monkeypatch.setattr("curriculum.fit.tap.USUAL_ROWS", room)
    data = ShardedDataset(X, Y, transform=lambda x, y, rng: (np.vstack([x, x]), np.tile(y, 2)))
    with pytest.raises(ValueError, match="keep the rows"):
        fit(model_for(), data, schedules.Uniform(), LabelAudit())


def test_robust_keeps_a_model_from_learning_wrong_labels_and_resumes_exactly(tmp_path):
    def train(schedule, *more):
        model = model_for(hidden=128, steps=5)
        findings, _ = audited(model, Y, *more, schedule=schedule, steps=800)
        answers = model.predict(X, verbose=0).argmax(axis=1)
        return np.mean(answers == TRUTH), findings.score.tolist(), findings.flagged.tolist()

    with pytest.raises(Crash):
        train(schedules.Robust(), Checkpoint(tmp_path, every_steps=15), At(39))
    resumed = train(schedules.Robust(), Checkpoint(tmp_path))
    assert resumed == train(schedules.Robust())
    assert resumed[0] > train(schedules.Uniform(mix=True))[0] + 0.05
    assert np.mean(resumed[2] == WRONG) > 0.94


def test_robust_is_the_control_on_clean_labels():
    ours, theirs = model_for(), model_for()
    audited(ours, TRUTH, schedule=schedules.Robust())
    audited(theirs, TRUTH, schedule=schedules.Uniform(mix=True))
    assert weights_of(ours).tolist() == weights_of(theirs).tolist()


def test_self_paced_measures_only_what_it_has_not_trained_on(monkeypatch):
    model, data, measured = model_for(), ShardedDataset(X, Y, batch_size=60), []
    measure = Examiner.measure

    def counting(examiner, examples, rows):
        measured.append(len(rows))
        return measure(examiner, examples, rows)

    monkeypatch.setattr(Examiner, "measure", counting)
    schedule = schedules.SelfPaced(initial=0.75, final=0.75, epoch_steps=10)
    scheduler = EpochScheduler(data, schedule, max_steps=100)
    model.fit(data, epochs=scheduler.epochs, callbacks=[scheduler], verbose=0)
    assert measured == [150] * 8
    assert WRONG[scheduler.sampler.lesson.indices].mean() < 0.03
