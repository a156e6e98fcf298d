import keras
import numpy as np
import pytest

from curriculum import ShardedDataset, scoring
from tests.keras_support import blobs, classifier

X, CLEAN = blobs(400)
WRONG = np.arange(400) % 10 == 0
DATA = ShardedDataset(X, CLEAN ^ WRONG)


def build():
    return classifier(keras.optimizers.Adam(0.03))


def test_teacher_loss_is_cached_until_data_or_teacher_changes(tmp_path):
    teacher = classifier()
    scores = scoring.teacher_loss(DATA, teacher, tmp_path)
    chances = teacher.predict(X, verbose=0)[np.arange(400), CLEAN ^ WRONG]
    assert scores == pytest.approx(-np.log(chances), rel=1e-4)
    (stored,) = tmp_path.iterdir()
    np.savez(stored, scores=[7])
    assert scoring.teacher_loss(DATA, classifier(), tmp_path).tolist() == [7]
    stored.write_bytes(b"damaged")
    assert np.array_equal(scoring.teacher_loss(DATA, teacher, tmp_path), scores)
    scoring.teacher_loss(DATA, classifier(seed=1), tmp_path)
    scoring.teacher_loss(ShardedDataset(X, CLEAN), teacher, tmp_path)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("scorer", [scoring.cross_validated_loss, scoring.learned_epoch])
def test_wrong_labels_score_as_hard(tmp_path, scorer):
    scores = scorer(DATA, build, passes=3, cache=tmp_path)
    assert scores[WRONG].mean() > 3 * scores[~WRONG].mean()
    assert np.array_equal(scorer(DATA, build, passes=3, cache=tmp_path), scores)
    assert len(list(tmp_path.iterdir())) == 1
    scorer(DATA, classifier, passes=3, cache=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2
