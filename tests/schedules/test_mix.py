import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curriculum import Sampler, ShardedExamples
from curriculum.schedules import Chain, Grow, Mix, SelfPaced, Uniform

pytestmark = pytest.mark.filterwarnings("ignore:Sources ran dry")
SPAN = 100_000  # source k holds k * SPAN, k * SPAN + 1, ...


def sources(*sizes, batch_size=10, seed=0):
    named = {"abcdef"[k]: k * SPAN + np.arange(size) for k, size in enumerate(sizes)}
    return ShardedExamples.from_sources(named, batch_size=batch_size, seed=seed)


def drawn(sampler):
    return np.concatenate([batch[0] for batch in sampler])


def counts(data, schedule, steps):
    found = drawn(Sampler(data, schedule, max_steps=steps))
    return np.bincount(found // SPAN, minlength=len(data.catalog.sources.names)).tolist()


@given(
    st.lists(st.tuples(st.integers(1, 60), st.integers(1, 20)), min_size=1, max_size=5),
    st.integers(1, 16),
    st.integers(0, 99),
)
def test_shares_hold_in_every_stretch_and_each_pass_is_whole(each, batch_size, seed):
    sizes, weights = np.transpose(each)
    mix = Mix(dict(zip("abcde", weights.tolist(), strict=False)))
    found = drawn(Sampler(sources(*sizes, batch_size=batch_size, seed=seed), mix, max_steps=70))
    for source, size in enumerate(sizes):
        is_own = found // SPAN == source
        surplus = np.cumsum(is_own - weights[source] / weights.sum())
        assert np.ptp(surplus) < 5
        own = found[is_own] % SPAN
        for start in range(0, len(own), size):
            assert len(set(own[start : start + size])) == len(own[start : start + size])


@pytest.mark.parametrize(
    ("mix", "expected"),
    [
        (Mix(temperature=1), [900, 100]),
        (Mix(), [750, 250]),
        (Mix(temperature=math.inf), [500, 500]),
        (Mix({"b": 2}), [0, 1000]),
        (Mix({"a": (1, 0), "b": (0, 1)}), [505, 495]),
        (Mix({"a": [1, 1, 0], "b": [0, 0, 1]}, at=[0, 0.83, 0.83]), [830, 170]),
        (Mix(lambda learner: {"a" if learner.progress < 0.2 else "b": 1}), [200, 800]),
        (Mix({"a": 1, "b": 1}, when_dry={"b": "drop"}), [900, 100]),
        (Mix({"a": 1, "b": 1}, when_dry="stop"), [100, 100]),
        (Mix({"a": 1, "b": 1}, max_passes=0.5), [450, 50]),
    ],
)
def test_each_way_to_set_shares(mix, expected):
    assert counts(sources(900, 100), mix, 100) == pytest.approx(expected, abs=3)


def test_a_cap_is_spread_over_the_run_and_never_passed():
    mix = Mix({"a": 1, "b": 9}, max_passes={"b": 4})
    is_small = drawn(Sampler(sources(900, 50), mix, max_steps=100)) >= SPAN
    assert 197 <= is_small.sum() <= 200
    assert is_small.reshape(4, -1).sum(axis=1) == pytest.approx([50] * 4, abs=4)


def test_a_dry_source_is_reported():
    sampler = Sampler(sources(900, 10), Mix({"a": 1, "b": 1}, when_dry="drop"), max_steps=10)
    with pytest.warns(UserWarning, match="ran dry: b. The others"):
        drawn(sampler)
    assert sampler.source_logs == {"share_a": 1, "share_b": 0, "passes_a": 0.1, "passes_b": 1}


def test_a_pass_goes_on_from_one_mix_to_the_next():
    chain = Chain([Mix({"a": 1}, steps=3), Mix({"a": 1, "b": 1})])
    found = drawn(Sampler(sources(50, 50), chain, max_steps=20))
    assert sorted(found[found < SPAN][:50]) == list(range(50))


def test_it_grows_and_other_schedules_take_sources_too():
    data = ShardedExamples.from_sources({"a": np.zeros((40, 8, 1)), "b": np.ones((9, 8, 1))})
    grow = Grow(Mix({"a": 3, "b": 1}), length=(2, 8), stages=2, full_at=0.5)
    batches = [x for (x,) in Sampler(data, grow, max_steps=10)]
    assert [x.shape[1] for x in batches] == [2] * 5 + [8] * 5
    assert [x.mean() for x in batches] == pytest.approx([0.25] * 10, abs=0.05)
    assert counts(sources(30, 10), Uniform(mix=True), 4) == [30, 10]


def test_a_name_for_each_example_makes_sources():
    data = ShardedExamples(np.arange(100), sources=["odd" if k % 2 else "even" for k in range(100)])
    assert (drawn(Sampler(data, Mix({"odd": 1}), max_steps=3)) % 2).all()


def test_under_a_clock_shares_follow_the_time(now):
    found = []
    for (x,) in Sampler(sources(90, 90), Mix({"a": (1, 0), "b": (0, 1)}), max_seconds=10):
        now[0] += 0.01
        found.append(np.mean(x >= SPAN))
    quarters = [part.mean() for part in np.array_split(found, 4)]
    assert quarters == pytest.approx([0.125, 0.375, 0.625, 0.875], abs=0.02)


class Pupil:
    """Source a helps the target, d. Each turn that one of d's examples gets, it is memorised."""

    def __init__(self, memorising):
        self.turns = np.zeros(3100)
        self.likeness = 0.0
        self.memorising = memorising
        self.measured = set()

    def train(self, sampler):
        shares = []
        for (x,) in sampler:
            np.add.at(self.turns, x // SPAN * 1000 + x % SPAN, 1)
            self.likeness += 0.3 * (np.mean(x < SPAN) - self.likeness)
            shares.append(np.bincount(x // SPAN, minlength=4) / len(x))
        return np.array(shares)

    def measure(self, rows):
        self.measured |= set(rows)
        losses = 3 - 0.3 * self.likeness - self.memorising * self.turns[rows]
        return losses, np.zeros(len(rows))


def tuned(pupil, **budget):
    data = sources(1000, 1000, 1000, 100)
    return Sampler(data, Mix(target="d"), measure=pupil.measure, **budget)


def test_it_finds_the_source_that_helps_and_brings_the_target_in_late():
    pupil = Pupil(0.02)
    shares = pupil.train(tuned(pupil, max_steps=1500))
    assert shares[400:, 1:3].sum() < 0.05 * shares[400:, 0].sum()
    assert shares[:450, 3].mean() < 0.01 < 0.3 < shares[-150:, 3].mean()
    assert min(pupil.measured) >= 3000
    assert np.sum(pupil.turns[sorted(pupil.measured)] == 0) == 6  # those that it steers by


def test_a_model_that_memorises_gets_fewer_passes():
    slow, quick = Pupil(0.02), Pupil(0.15)
    for pupil in (slow, quick):
        pupil.train(tuned(pupil, max_steps=1500))
    assert 3 < quick.turns[3000:].max() < 7 < 18 < slow.turns[3000:].max()


def test_time_spent_compiling_does_not_hurry_the_target_in(now):
    pupil = Pupil(0.02)
    sampler = tuned(pupil, max_seconds=20)

    def timed():
        for batch in sampler:
            now[0] += 2 if sampler.steps in (1, 12) else 0.01
            yield batch

    shares = pupil.train(timed())
    assert shares[:300, 3].mean() < 0.01 < 0.3 < shares[-150:, 3].mean()
    assert shares[400:, 1:3].sum() < 0.05 * shares[400:, 0].sum()


def test_a_tuned_mix_resumes_exactly(tmp_path):
    whole, pupil = Pupil(0.05), Pupil(0.05)
    whole.train(tuned(whole, max_steps=300))
    sampler = tuned(pupil, max_steps=300)
    for steps in (31, 170, 99):
        pupil.train(itertools.islice(sampler, steps))
        sampler.save(tmp_path / "state")
        sampler = tuned(pupil, max_steps=300)
        sampler.restore(tmp_path / "state")
    assert pupil.turns.tolist() == whole.turns.tolist()


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: Mix({"c": 1}), "one of a, b"),
        (lambda: Mix({"a": -1}), "share of a"),
        (lambda: Mix({"a": 0}), "above 0"),
        (lambda: Mix([1, 2]), "a dict"),
        (lambda: Mix({"a": [1, 2, 3]}, at=[0, 1]), "one for each"),
        (lambda: Mix(when_dry="wrap"), "repeat, drop, stop"),
        (lambda: Mix(max_passes=0), "max_passes"),
        (lambda: Mix({"a": 1}, target="b"), "chooses the shares"),
        (lambda: Mix(target="c"), "one of a, b"),
        (lambda: Mix(target="b"), "measure="),
    ],
)
def test_a_wrong_mix_is_refused(make, said):
    with pytest.raises(ValueError, match=said):
        drawn(Sampler(sources(20, 20), make(), max_steps=50))


def test_only_mix_takes_streams_and_it_needs_sources():
    data = ShardedExamples.from_sources({"a": np.arange(9), "b": itertools.count()})
    for schedule in (Uniform(), Uniform(mix=True), SelfPaced()):
        with pytest.raises(ValueError, match="Use Mix"):
            drawn(Sampler(data, schedule, max_steps=5))
    with pytest.raises(ValueError, match="from_sources"):
        Sampler(ShardedExamples(np.arange(9)), Mix())
