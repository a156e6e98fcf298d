import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curriculum import schedules as s
from curriculum.schedules import plan
from tests.support import ROOT, catalog, lessons

MAKERS = [
    lambda: s.Uniform(mix=True),
    lambda: s.Decay([3, 2], replay=0.3, order="easy_first"),
    lambda: s.Mastery(patience=1, epoch_steps=2),
    lambda: s.Paced(balanced=True, epoch_steps=2),
    lambda: s.Mastery(patience=2, steps=40),
    lambda: s.TwoSet(),
    lambda: s.Bandit(epoch_steps=2),
    *(lambda m=m: s.SelfPaced(m, per_class=True) for m in ("hard", "linear", "superloss")),
    lambda: s.Chain([s.Mastery(steps=6, epoch_steps=2), s.Decay([2]), s.Bandit()]),
]


class Fixed:
    def __init__(self, accuracy=0.5):
        self.logs = {"val_accuracy": accuracy}

    def measure(self, indices):
        return indices % 7 / 7, (indices % 3 > 0).astype(float)


@given(
    st.sampled_from(MAKERS),
    st.integers(2, 90),
    st.integers(1, 90),
    st.integers(0, 999),
    st.integers(1, 11),
)
def test_lessons_are_valid_sized_as_promised_and_resumable(make, size, shard_size, seed, cut):
    rng = np.random.default_rng(seed)
    data = catalog(
        size, shard_size, 4, seed, rng.integers(4, size=size), rng.integers(3, size=size)
    )
    whole, first, second = lessons(make(), data, 12, Fixed()), make(), make()
    lessons(first, data, cut, Fixed())
    second.start(data)
    second.set_state(json.loads(json.dumps(first.get_state())))
    for epoch in range(cut, 12):
        lesson = plan.checked_lesson(second, epoch, Fixed())
        second.observe(epoch, Fixed())
        assert lesson.indices.tolist() == whole[epoch].indices.tolist()
        assert (len(lesson.indices), lesson.stage) == (second.size(epoch), whole[epoch].stage)
        assert lesson.weights is None or np.allclose(lesson.weights, whole[epoch].weights)


def test_a_chain_numbers_stages_on_and_shares_the_budget():
    data = replace(catalog(20, 10, 5), budget=18)
    chain = s.Chain([s.Decay([2]), s.TwoSet(), s.TwoSet()])
    found = lessons(chain, data)
    assert [each.stage for each in found] == [0, 0, 1, 2, 2, 2, 3, 3, 3]
    assert [each.final for each in found] == [False] * 6 + [True] * 3
    assert plan.planned_steps(chain) == 18


@pytest.mark.parametrize(("accuracy", "attempts"), [(0.6, [1, 1, 1, 2, 2, 2, 2]), (0.95, [1] * 7)])
def test_retry_only_when_stuck(accuracy, attempts):
    found = lessons(s.Retry(s.Decay([2]), attempts=2), catalog(20, 10), 7, Fixed(accuracy))
    assert [each.logs["attempt"] for each in found] == attempts


@pytest.mark.parametrize(
    "bad",
    [
        s.Lesson([]),
        s.Lesson([-1]),
        s.Lesson([100]),
        s.Lesson([True]),
        s.Lesson([1], weights=[1, 2]),
        [1],
    ],
)
def test_a_wrong_lesson_is_refused(bad):
    class Own(s.Schedule):
        def lesson(self, epoch, learner):
            return bad

    schedule = Own()
    schedule.start(catalog())
    with pytest.raises(ValueError, match=r"Own.lesson\(0\) must"):
        plan.checked_lesson(schedule, 0, Fixed())


def test_schedules_import_only_numpy():
    code = "import sys, curriculum.schedules; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {"keras", "tensorflow", "hydra", "scipy"} & set(loaded)
