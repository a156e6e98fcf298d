import numpy as np
import pytest

from curriculum.schedules import Paced, pacing
from curriculum.schedules.paced import PACES
from tests.support import catalog, lessons

RANKED = catalog(1000, 1000, batch_size=1000, difficulty=np.arange(1000))


def opened(of=RANKED, **settings):
    return [
        np.unique(each.indices) for each in lessons(Paced(steps=100, epoch_steps=1, **settings), of)
    ]


@pytest.mark.parametrize(
    ("pace", "size"),
    [
        ("linear", 550),
        ("quadratic", 325),
        ("root", 736),
        ("exponential", 106),
        ("logarithmic", 937),
        ("step", 100),
    ],
)
def test_the_six_families(pace, size):
    assert opened(pace=pace, initial=0.1, full_at=0.5)[25].tolist() == list(range(size))


def test_geometric_steps():
    sizes = [len(each) for each in opened(pace="geometric", initial=0.04, growth=1.9, period=10)]
    assert sizes[::10] == [40, 76, 145, 275, 522, 991, 1000, 1000, 1000, 1000]
    assert pacing.geometric(10**9, 0.04, 1.9, 1) == 1


def test_root_p():
    assert pacing.root_p(50, 100, 0.1, 2) == pytest.approx(0.7106, abs=5e-5)
    assert len(opened(pace="root_p", power=3, full_at=1)[50]) == 793


def test_baby_step_keeps_old_buckets_and_one_pass_drops_them():
    def spans(pace):
        return sorted({(each[0], each[-1]) for each in opened(pace=pace, buckets=4)})

    assert spans("baby_step") == [(0, 249), (0, 499), (0, 749), (0, 999)]
    assert spans("one_pass") == [(0, 249), (250, 499), (500, 749), (750, 999)]


@pytest.mark.parametrize("pace", PACES)
def test_every_pace_rises_to_everything(pace):
    ends = [each[-1] for each in opened(pace=pace, period=5)]
    assert ends == sorted(ends)
    assert ends[0] < ends[-1] == 999


def test_own_function_and_orders():
    assert opened(pace=lambda t, total: 0.2, order="hard_first")[0].tolist() == list(
        range(800, 1000)
    )
    scattered = opened(order="random", of=catalog(1000, 1000, 1000))[0]
    assert len(scattered) == 100
    assert np.ptp(scattered) > 900


def test_balanced_opens_the_same_share_of_each_class():
    y = (np.arange(1000) >= 800).astype(int)  # all of class 1 is hard
    data = catalog(1000, 1000, 1000, difficulty=np.arange(1000), y=y)
    assert opened(data, balanced=True)[0].tolist() == [*range(80), *range(800, 820)]


def test_no_difficulty_is_a_clear_error():
    with pytest.raises(ValueError, match="needs each example's difficulty"):
        Paced().start(catalog())


def test_the_pace_goes_by_steps_while_epochs_stretch():
    plan = lessons(Paced(order="random", steps=8000), catalog(1000, 400, batch_size=4))
    lengths = [len(each.indices) // 4 for each in plan]
    assert (lengths[0], max(lengths), sum(lengths)) == (50, 100, 8000)
    expected = np.minimum(1, 0.1 + 0.9 * np.cumsum([0, *lengths[:-1]]) / 4000)
    assert [each.open_share for each in plan] == pytest.approx(expected, abs=1e-3)
