import itertools
import tracemalloc
import warnings

import numpy as np
import pytest
import tensorflow as tf
import torch
from hypothesis import given
from hypothesis import strategies as st

from curriculum import Sampler, ShardedExamples
from curriculum.schedules import Mix

pytestmark = pytest.mark.filterwarnings("ignore:Sources ran dry")
X, Y = np.arange(40.0).reshape(20, 2), np.arange(20)
HALVES = {"a": 1, "b": 1}


def sampler(stream, steps, batch_size=4, shares=HALVES, **options):
    data = ShardedExamples.from_sources({"a": (-X, -1 - Y), "b": stream}, batch_size=batch_size)
    return Sampler(data, Mix(shares, **options), max_steps=steps)


def labels(batches):
    return np.concatenate([np.empty(0, int), *(y for _, y in batches)]).tolist()


def pairs(count=None):
    return ((np.array([2.0 * k, 2 * k + 1]), k) for k in itertools.islice(itertools.count(), count))


def reusing():
    row = np.zeros(2)
    for x, y in pairs(20):
        row[:] = x
        yield row, y


class Iterated(torch.utils.data.IterableDataset):
    def __iter__(self):
        return ((torch.tensor(x), y) for x, y in pairs(20))


SLICES = tf.data.Dataset.from_tensor_slices((X, Y))
KINDS = {
    "a function": lambda: pairs(20),
    "one array, filled again": reusing,
    "batches": lambda: ((X[k : k + 3], Y[k : k + 3]) for k in range(0, 20, 3)),
    "lists": lambda: zip(X.tolist(), Y.tolist(), strict=True),
    "tf.data": SLICES,
    "tf.data in batches": SLICES.batch(7),
    "tf.data of unknown length": SLICES.filter(lambda x, y: y >= 0),
    "tf.data without end": SLICES.repeat(),
    "IterableDataset": Iterated(),
    "DataLoader": torch.utils.data.DataLoader(Iterated(), 6),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_stream_is_read_in_order_and_again(kind):
    x, y = map(np.concatenate, zip(*sampler(KINDS[kind], 60), strict=True))
    assert (x.dtype, len(y)) == (np.float32, 240)
    assert y[y >= 0].tolist() == np.resize(Y, np.sum(y >= 0)).tolist()
    assert x[y >= 0].tolist() == X[y[y >= 0]].tolist()
    assert np.sum(y >= 0) == pytest.approx(120, abs=2)


def test_a_stream_is_read_only_as_it_is_needed():
    read = []
    stream = (read.append(pair) or pair for pair in pairs())
    batches = iter(sampler(stream, 10**6, batch_size=10))
    assert len(read) == 1
    used = 0
    for _, y in itertools.islice(batches, 200):
        used += np.sum(y >= 0)
        assert len(read) <= used + 8


def test_a_stream_is_read_further_ahead_as_one_long_epoch_goes_on():
    read, used, leads = [], [], []
    stream = (read.append(pair) or pair for pair in pairs())
    for _, y in sampler(stream, 5000, batch_size=10, epoch_steps=5000):
        used += sorted(y[y >= 0])
        leads.append(len(read) - len(used))
    assert used == list(range(25_000))
    assert max(leads[:250]) <= 8 < 16 * 5 < max(leads) <= 32 * 5


@given(st.integers(1, 40), st.integers(1, 9), st.sampled_from(["repeat", "drop", "stop"]))
def test_a_stream_ends_just_as_an_array_of_its_length_would(size, batch_size, when_dry):
    choice = {"when_dry": {"b": when_dry}}
    array = (np.zeros((size, 2)), np.arange(size))
    expected = np.array(labels(sampler(array, 30, batch_size, **choice)))
    found = np.array(labels(sampler(lambda: pairs(size), 30, batch_size, **choice)))
    assert found.clip(max=0).tolist() == expected.clip(max=0).tolist()
    assert found[found >= 0].tolist() == [k % size for k in range(np.sum(found >= 0))]


def test_an_iterator_is_used_once_and_the_run_ends_with_the_last_source():
    run = sampler(pairs(22), 100, shares={"b": 1})
    with pytest.warns(UserWarning, match="ran dry: b. Training ended"):
        assert labels(run) == list(range(22))
    run.restart()
    with pytest.raises(ValueError, match="used up"):
        labels(run)


@pytest.mark.parametrize("make", [pairs, lambda: pairs(25), lambda: SLICES.shuffle(20, seed=1)])
@pytest.mark.parametrize("cut", [1, 12, 13, 40])
def test_a_stream_that_repeats_itself_resumes_exactly(tmp_path, make, cut):
    first, second = sampler(make(), 50), sampler(make(), 50)
    before = labels(itertools.islice(first, cut))
    first.save(tmp_path / "state")
    with warnings.catch_warnings(action="error"):
        second.restore(tmp_path / "state")
    assert before + labels(second) == labels(sampler(make(), 50))


def test_a_live_stream_resumes_with_a_warning_and_nothing_is_skipped(tmp_path):
    live = pairs()
    first = sampler(live, 20)
    labels(itertools.islice(first, 10))
    first.save(tmp_path / "state")
    following = next(live)[1] + 1
    second = sampler(live, 20)
    with pytest.warns(UserWarning, match="'b' does not give the examples"):
        second.restore(tmp_path / "state")
    rest = [label for label in labels(second) if label >= 0]
    assert rest == list(range(following, following + len(rest)))


def test_memory_stays_flat():
    stream = ((np.zeros(2), 0) for _ in itertools.count())
    batches, held = iter(sampler(stream, 10**8, epoch_steps=100)), []
    tracemalloc.start()
    for _ in range(4):
        for _ in itertools.islice(batches, 500):
            pass
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] - held[1] < 20_000  # the examples in between are 50,000 bytes and more


def test_sources_may_differ_in_length_type_and_weights():
    ragged = lambda: (([7] * n, 0.5) for n in (2, 20, 3))  # noqa: E731
    given = {"a": (np.ones((5, 4), "u1"), np.ones(5, int), np.full(5, 3.0)), "b": ragged}
    data = ShardedExamples.from_sources(given, batch_size=6)
    x, y, weight = next(iter(Sampler(data, Mix(), max_steps=1)))
    assert x.shape == (6, 32)
    found = set(zip(x.sum(axis=1).tolist(), y.tolist(), weight.tolist(), strict=True))
    assert found == {(4, 1, 3), (14, 0.5, 1), (140, 0.5, 1), (21, 0.5, 1)}


def test_a_longer_source_without_weights_counts_at_every_time_step():
    short, long = np.ones((4, 3), int), np.ones((4, 6), int)
    data = ShardedExamples.from_sources({"a": (short, short, short / 2), "b": (long, long)})
    _, _, weights = next(iter(Sampler(data, Mix(), max_steps=1)))
    assert set(weights.sum(axis=1)) == {1.5, 6}


def failing():
    yield from pairs(9)
    raise OSError("the line is down")


@pytest.mark.parametrize(
    ("stream", "error", "said"),
    [
        (failing, OSError, "line is down"),
        (iter(()), ValueError, "'b' has no examples"),
        (7, ValueError, "Source 'b'"),
        ((X, Y[:5]), ValueError, "Source 'b'.*one length"),
        ((X[:, :, None], Y), ValueError, "Source 'b' has"),
        ((X[:, :1], Y), ValueError, "Source 'b' has"),
        (X, ValueError, "Source 'b' has"),
        (lambda: iter([(X[0], 0), (X, 0)]), ValueError, "may differ only"),
    ],
)
def test_a_fault_in_a_source_is_told(stream, error, said):
    with pytest.raises(error, match=said):
        labels(sampler(stream, 20))


def test_a_stream_whose_lengths_begin_to_vary_is_still_padded_by_batch():
    """By then it is read many batches at a time."""

    def words():
        return ((np.ones(20 if k == 2801 else 2), k) for k in itertools.count())

    batches = list(sampler(words, 1600))
    assert [2801 in y for _, y in batches] == [x.shape[1] > 2 for x, _ in batches]
    assert [k for k in labels(batches) if k >= 0] == list(range(3200))
