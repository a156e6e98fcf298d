import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curriculum.runs import setup
from curriculum.runs.command import compose
from curriculum.runs.validation import Validation
from tests.support import TINY

SIZE, TARGET = 1000, 0.998
SPLITS = setup.prepare(compose(*TINY, f"task.validation_size={SIZE}")).splits
X, Y, _ = SPLITS.validation.take(np.arange(SIZE))


class WrongOn:
    loss, stop_training = "binary_crossentropy", False

    def __init__(self, rows):
        self.answers = {
            x.tobytes(): 1 - y if row in rows else y
            for row, (x, y) in enumerate(zip(X, Y, strict=True))
        }

    def predict_on_batch(self, batch):
        return np.array([self.answers[row.tobytes()] for row in np.asarray(batch)])


def validate(validation, wrong):
    logs = {}
    validation.set_model(WrongOn(wrong))
    validation.on_epoch_end(0, logs)
    return logs


@given(st.lists(st.sets(st.integers(0, SIZE - 1), max_size=5), min_size=1, max_size=3))
def test_it_stops_exactly_when_validating_everything_would(epochs):
    validation = Validation(SPLITS, 128, TARGET)
    for wrong in epochs:
        logs = validate(validation, wrong)
        reached = len(wrong) <= 2
        assert validation.model.stop_training == (logs["val_accuracy"] >= TARGET) == reached
        if reached:
            assert logs["val_examples"] == SIZE
            assert logs["val_accuracy"] == pytest.approx(1 - len(wrong) / SIZE)


def test_far_from_the_target_only_the_sample_is_read():
    assert validate(Validation(SPLITS, 128, TARGET), range(99))["val_examples"] <= 128


def test_known_mistakes_are_read_first_and_counted_once_also_after_a_resume():
    before, after = (Validation(SPLITS, 128, TARGET) for _ in range(2))
    read_last = set(before._order[-3:])
    assert validate(before, read_last)["val_examples"] == SIZE
    after.set_state(before.get_state())
    logs = validate(after, read_last)
    assert logs["val_examples"] <= 256
    assert logs["val_accuracy"] == pytest.approx(0.997)


@pytest.mark.parametrize("seed", range(3))
def test_rare_levels_are_scored_without_another_batch(monkeypatch, seed):
    splits, batches = setup.prepare(compose(f"seed={seed}")).splits, []
    model, validation, logs = WrongOn(()), Validation(splits, 256, None), {}
    monkeypatch.setattr(
        model, "predict_on_batch", lambda x: batches.append(x) or np.zeros((128, 3))
    )
    validation.set_model(model)
    validation.on_epoch_end(0, logs)
    assert len(batches) == 2
    by_level = [score for name, score in logs.items() if "level" in name]
    assert len(by_level) == len(set(splits.validation.difficulty))
    assert np.isfinite(by_level).all()
