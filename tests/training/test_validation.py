import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curriculum.data.examples import Examples
from curriculum.fit.measuring import Marked
from curriculum.training.plan import lay_out
from curriculum.training.validation import Marker, Validation
from tests.support import TINY, settings

SIZE, TARGET = 1000, 0.998
SPLITS = lay_out(settings(*TINY, f"task.validation_size={SIZE}")).splits


class WrongOn:
    """Stands in for an `Examiner`, and for the model that it examines."""

    def __init__(self):
        self.wrong, self.stop_training, self.calls = set(), False, []

    def marks(self, examples, rows):
        self.calls.append(len(rows))
        self.last_rows = rows
        y, wrong = examples.take(rows)[1], np.isin(rows, list(self.wrong))
        yield Marked(wrong * 9.0, 1.0 - wrong, y, np.where(wrong[:, None], 1 - y, y))


def validation_of(splits=SPLITS, sample=128, target=TARGET):
    model = WrongOn()
    validation = Validation(
        Marker(model, splits.problem, False), splits, sample, target, "accuracy"
    )
    validation.set_model(model)
    return validation


def validate(validation, wrong):
    logs = {}
    validation.model.wrong, validation.model.stop_training = wrong, False
    validation.on_epoch_end(0, logs)
    return logs


@given(st.lists(st.sets(st.integers(0, SIZE - 1), max_size=5), min_size=1, max_size=3))
def test_it_stops_exactly_when_validating_everything_would(epochs):
    validation = validation_of()
    for wrong in epochs:
        logs = validate(validation, wrong)
        reached = len(wrong) <= 2
        assert validation.model.stop_training == (logs["val_accuracy"] >= TARGET) == reached
        if reached:
            assert logs["val_examples"] == SIZE
            assert logs["val_accuracy"] == pytest.approx(1 - len(wrong) / SIZE)


def test_far_from_the_target_only_the_sample_is_read():
    assert validate(validation_of(), range(99))["val_examples"] <= 128


def test_known_mistakes_are_read_first_and_counted_once_also_after_a_resume():
    before, after = (validation_of() for _ in range(2))
    read_last = set(before._order[-3:])
    assert validate(before, read_last)["val_examples"] == SIZE
    after.set_state(before.get_state())
    logs = validate(after, read_last)
    assert logs["val_examples"] <= 256
    assert logs["val_accuracy"] == pytest.approx(0.997)


@pytest.mark.parametrize("seed", range(3))
def test_rare_levels_are_scored_without_another_batch(seed):
    splits = lay_out(settings(f"seed={seed}")).splits
    validation = validation_of(splits, 256, None)
    logs = validate(validation, ())
    assert sum(validation.model.calls) <= 256
    by_level = [score for name, score in logs.items() if "level" in name]
    assert len(by_level) == len(set(splits.validation.difficulty))
    assert np.isfinite(by_level).all()


@given(st.lists(st.integers(1, 300), min_size=2, max_size=40), st.randoms())
def test_sequences_are_marked_with_their_like_and_scored_in_the_order_asked(lengths, random):
    examples = Examples([np.ones(length) for length in lengths], np.zeros((len(lengths), 4)))
    rows = np.array(random.sample(range(len(lengths)), len(lengths) - 1))
    model = WrongOn()
    model.wrong = set(rows[::2])
    scores = Marker(model, SPLITS.problem, False, groups_by_length=True).mark(examples, rows)
    assert scores.correct.tolist() == [place % 2 for place in range(len(rows))]
    marked_lengths = np.array(lengths)[model.last_rows].tolist()
    assert marked_lengths == sorted(marked_lengths, reverse=True)
