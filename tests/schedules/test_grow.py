import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from curriculum import Sampler, ShardedExamples
from curriculum.data import augmenting, forms
from curriculum.schedules import Chain, Decay, Grow, TwoSet

RNG = np.random.default_rng(0)


def batches(data, schedule, steps):
    return list(Sampler(data, schedule, max_steps=steps))


@given(full=st.integers(8, 70), first=st.integers(2, 8), batch_size=st.integers(1, 5))
def test_a_language_models_windows_are_recut_and_lose_no_token(full, first, batch_size):
    text = np.arange(1, 20 * (full + 1) + 1).reshape(20, -1)
    data = ShardedExamples(
        text[:, :-1], text[:, 1:], batch_size=batch_size, sample_weight=text[:, 0]
    )
    steps = -(-20 // batch_size)
    found = batches(data, Grow(length=(first, full), stages=2, full_at=0.5), 2 * steps)
    x, y, weights = map(np.concatenate, zip(*found[:steps], strict=True))
    assert x.shape[1] == first
    assert np.array_equal(y, x + 1)
    assert np.array_equal(np.unique(x), text[:, :-1].ravel())
    assert found[0][0].size == batch_size * full or full % first
    assert np.array_equal(weights, (x[:, 0] - 1) // (full + 1) * (full + 1) + 1)


def test_a_combined_schedule_knows_whether_a_part_recuts():
    assert Chain([Decay([2]), Grow(recut=True)]).recuts
    assert not Chain([Decay([2]), Grow(recut=False)]).recuts


def test_texts_of_mixed_length_are_recut_too():
    texts = [np.arange(1, length) + 100 * length for length in range(5, 25)]
    data = ShardedExamples(
        [text[:-1] for text in texts], [text[1:] for text in texts], batch_size=20
    )
    x, y = batches(data, Grow(length=(8, None)), 5)[0]
    assert x.shape[1] == 8
    assert sorted(x[x > 0]) == sorted(np.concatenate([text[:-1] for text in texts]))
    assert np.array_equal(y[x > 0], x[x > 0] + 1)


def test_other_sequences_are_cut_short_with_their_targets_masks_and_weights():
    tokens, tags = RNG.integers(1, 9, (2, 40, 16))
    x = {"tokens": tokens, "mask": tokens > 2, "side": RNG.random((40, 3))}
    weights = RNG.random((40, 16)).astype("float32")
    data = ShardedExamples(x, (tags, np.arange(40)), batch_size=8, sample_weight=weights)
    short, (own_tags, rows), own_weights = batches(data, Grow(length=(4, 16)), 5)[0]
    assert np.array_equal(short["tokens"], tokens[rows, :4])
    assert np.array_equal(short["mask"], tokens[rows, :4] > 2)
    assert np.array_equal(own_tags, tags[rows, :4])
    assert np.array_equal(own_weights, weights[rows, :4])
    assert short["side"].shape == (8, 3)


def test_sequences_that_are_padded_in_front_keep_their_ends_and_classes_are_not_time():
    tokens = np.where(np.arange(16) < RNG.integers(1, 9, (40, 1)), 0, 5)
    data = ShardedExamples(tokens, np.eye(16)[RNG.integers(16, size=40)])
    x, y = batches(data, Grow(length=(4, 16)), 5)[0]
    assert (x.shape, x.min(), y.shape) == ((32, 4), 5, (32, 16))


def test_sequences_of_mixed_length_are_batched_with_their_like():
    lengths = RNG.choice([5, 30, 200], 960)
    data = ShardedExamples([np.ones(n, int) for n in lengths], np.arange(960), batch_size=8)
    found = batches(data, Grow(length=(64, None), full_at=0.5, stages=2), 120)
    assert sorted(np.concatenate([rows for _, rows in found])) == list(range(960))
    assert sum(len(set(lengths[rows])) > 1 for _, rows in found) <= 6
    assert [max(x.shape[1] for x, _ in half) for half in (found[:60], found[60:])] == [64, 256]


def test_one_very_long_sequence_does_not_leave_the_others_uncut():
    data = ShardedExamples([np.ones(n, int) for n in [100] * 95 + [5000]], np.zeros(96))
    assert [x.shape[1] for x, _ in batches(data, Grow(), 30)[:3]] == [64] * 3


@pytest.mark.parametrize("channels", [1, 3, 6])
def test_pictures_are_resampled_as_pillow_does(channels):
    pictures = RNG.random((2, 30, 20, channels), np.float32)
    expected = Image.fromarray(pictures[1, ..., -1].copy()).resize((8, 12), Image.BILINEAR)
    assert forms.resize(pictures, 12, 8)[1, ..., -1] == pytest.approx(np.array(expected), abs=1e-5)


def test_pictures_keep_their_shape_and_type_and_a_map_of_classes_is_not_blended():
    pictures, regions = (
        RNG.integers(256, size=(9, 64, 32, 3), dtype="u1"),
        RNG.choice([0, 7], (9, 64, 32)),
    )
    found = batches(ShardedExamples(pictures, regions, batch_size=3), Grow(), 30)
    (x, y), (last, _) = found[0], found[-1]
    assert (x.shape[1] / x.shape[2], x.dtype, set(y.ravel())) == (2, "u1", {0, 7})
    assert y.shape == x.shape[:3] < last.shape[:3] == (3, 64, 32)


def test_batch_size_and_settings_grow_on_top_of_another_schedule():
    seen = []

    def note(x, y, rng, strength):
        seen.append((len(x), strength, rng.random()))
        return x, y

    data = ShardedExamples(np.arange(192), np.arange(192), shard_size=96, transform=note)
    grow = Grow(Decay([1]), batch_size=(4, 16), strength=(0.0, 1.0), full_at=[0.25, 0.5])
    rows = np.concatenate([x for x, _ in Sampler(data, grow)])
    assert [entry[:2] for entry in seen] == [(4, 0)] * 12 + [(8, 0.5)] * 6 + [(16, 1)] * 6
    assert sorted(rows) == list(range(192))
    assert len(set(rows[:96] // 96)) == 1
    assert len({entry[2] for entry in seen}) == len(seen)


@given(cut=st.integers(1, 29))
def test_a_loop_resumes_exactly_with_its_transform(tmp_path_factory, cut):
    def sampler():
        pictures = np.random.default_rng(0).random((20, 16, 16, 1))
        data = ShardedExamples(
            pictures, np.arange(20), transform=augmenting.shift_and_mirror, batch_size=4
        )
        grow = Grow(size=(8, 16), batch_size=(2, 4))
        return Sampler(data, Chain([TwoSet(steps=6, epoch_steps=3), grow]), max_steps=30)

    whole, first, second = list(sampler()), sampler(), sampler()
    for _ in zip(range(cut), first, strict=False):
        pass
    first.save(path := tmp_path_factory.mktemp("saved") / "sampler.npz")
    second.restore(path)
    for (x, _), (expected, _) in zip(second, whole[cut:], strict=True):
        assert np.array_equal(x, expected)
    assert [whole[k][0].shape[1] for k in (0, 6, 29)] == [16, 8, 16]


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (Grow(), "neither pictures nor sequences"),
        (Grow(size=(4, 8)), "needs pictures"),
        (Grow(noise=(0, 1)), "no `transform`"),
    ],
)
def test_what_cannot_grow_is_refused(schedule, message):
    with pytest.raises(ValueError, match=message):
        batches(ShardedExamples(RNG.random((9, 4)), np.arange(9)), schedule, 5)


def test_only_a_growing_length_groups_sequences_by_length():
    assert Chain([Decay([2]), Grow()]).groups_by_length
    assert Grow(length=(4, None), batch_size=(2, 4)).groups_by_length
    assert not Chain([Decay([2]), Grow(batch_size=(2, 4))]).groups_by_length
