import gzip

import numpy as np
import pytest

from curriculum.tasks import Addition, FashionMnist, FizzBuzz
from curriculum.tasks.fizzbuzz import FizzBuzzCodec


def decode(x):
    digits = x.argmax(axis=-1)
    return (digits % 10) @ 10 ** np.arange(digits.shape[-1])


def everything(examples):
    return examples.take(np.arange(len(examples)))[:2]


def test_fizzbuzz_splits_cover_the_range_once():
    splits = FizzBuzz().load(3)
    parts = [decode(everything(each)[0]) for each in (splits.train, splits.validation, splits.test)]
    assert list(map(len, parts)) == [200_000, 10_000, 10_000]
    assert np.array_equal(np.sort(np.concatenate(parts)), np.arange(1, 220_001))
    assert splits.train.difficulty[:999].tolist() == [len(str(n)) for n in parts[0][:999]]
    assert FizzBuzz().load(4).test_names != splits.test_names


def test_fizzbuzz_encoding():
    codec, numbers = FizzBuzzCodec(10, 3, 5), np.array([15, 9791, 100, 3])
    assert codec.encode(numbers).shape == (4, 10, 11)
    assert codec.encode(numbers)[2].argmax(axis=1).tolist() == [0, 0, 1] + [10] * 7
    assert codec.targets(numbers).tolist() == [[1, 1, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0]]
    assert codec.answers(codec.targets(numbers)) == ["Fizz Buzz", "Path", "Buzz", "Fizz"]


@pytest.mark.parametrize("highest", [3000, 10**10 - 1])
def test_generated_numbers_avoid_the_held_out_ones(highest):
    splits = FizzBuzz(highest, 1000, 1000, generated=20_000).load(0)
    train, validation, test = (
        decode(everything(each)[0]) for each in (splits.train, splits.validation, splits.test)
    )
    assert not set(train) & {*validation, *test}
    assert 1 <= train.min() < train.max() <= highest
    assert splits.train.difficulty.tolist() == [len(str(n)) for n in train]
    assert decode(splits.train.take(np.array([77, 5]))[0]).tolist() == [train[77], train[5]]


@pytest.mark.parametrize(("highest", "commonest"), [(10**10 - 1, 10), (10**6, 6)])
def test_generated_numbers_have_every_length_but_resemble_the_range(highest, commonest):
    lengths = FizzBuzz(highest, 10, 10, generated=20_000).load(0).train.difficulty
    shares = np.bincount(lengths)[1:] / len(lengths)
    assert shares.min() > 0.009
    assert shares[commonest - 1] > 0.8


def test_numbers_from_a_file(tmp_path):
    codec, path = FizzBuzzCodec(10, 3, 5), tmp_path / "numbers.csv"
    path.write_text('\ufeffnumber\r\n15\r\n\r\n"7",\r\n', encoding="utf-8")
    assert [names for names, _ in codec.read([str(path), "8"])] == [["15", "7", "8"]]
    path.write_text("15\n1.5\n")
    with pytest.raises(ValueError, match="line 2"):
        list(codec.read([str(path)]))
    with pytest.raises(ValueError, match="up to 10 digits"):
        list(codec.read(["12345678901"]))


def test_addition_has_each_sum_once_and_right():
    splits, pairs = Addition(2, validation_size=500, test_size=500).load(0), []
    for examples in (splits.train, splits.validation, splits.test):
        x, y = everything(examples)
        first, second = decode(x[:, :2]), decode(x[:, 2:])
        assert splits.codec.truths(y) == list(map(str, first + second))
        assert np.array_equal(examples.difficulty, 1 + (np.maximum(first, second) > 9))
        pairs += (100 * first + second).tolist()
    assert sorted(pairs) == list(range(10_000))


def test_fashion_noise_spares_the_test_labels(tmp_path):
    labels = np.arange(200, dtype=np.uint8) % 10
    for split in ("train", "t10k"):
        images = labels.repeat(28 * 28).tobytes()  # each picture shows its true label
        (tmp_path / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + images))
        (tmp_path / f"{split}-labels-idx1-ubyte.gz").write_bytes(
            gzip.compress(bytes(8) + labels.tobytes())
        )
    splits = FashionMnist(str(tmp_path), noise=0.4, validation_size=50).load(0)
    parts = map(everything, (splits.train, splits.validation, splits.test))
    train, validation, test = ((np.round(x[:, 0, 0, 0] * 255) != y).sum() for x, y in parts)
    assert (train + validation, test) == (80, 0)
    assert validation > 10
    with pytest.raises(ValueError, match="Could not read"):
        FashionMnist(str(tmp_path / "absent")).load(0)
