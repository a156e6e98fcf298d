import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from PIL import Image

from curriculum.data import disk
from curriculum.tasks.files import numpy_reader, table, task
from curriculum.tasks.files.task import Files

X = np.random.default_rng(0).normal(size=(60, 3)).astype("float32")
Y = np.arange(60) % 3


def npz(path, x, y):
    np.savez_compressed(path.with_suffix(".npz"), x=x, y=y)


def npy_pair(path, x, y):
    np.save(path.with_name(f"x_{path.name}"), x)
    np.save(path.with_name(f"y_{path.name}"), y)


def npy_mixed_layouts(path, x, y):
    npy_pair(path, np.asfortranarray(x) if path.name == "b" else x, y[:, None])


def npy_fields(path, x, y):
    np.save(path, np.array(list(zip(x, y, strict=True)), [("x", "f4", x.shape[1:]), ("y", "i8")]))


def parquet(path, x, y):
    pq.write_table(pa.table({"x": list(x), "y": y}), path.with_suffix(".parquet"), 16)


def tfrecord(path, x, y):
    with tf.io.TFRecordWriter(str(path.with_suffix(".tfrecord"))) as writer:
        for values, label in zip(x, y, strict=True):
            example = tf.train.Example()
            example.features.feature["x"].float_list.value.extend(values)
            example.features.feature["y"].int64_list.value.append(label)
            writer.write(example.SerializeToString())


FORMATS = [npz, npy_pair, npy_mixed_layouts, npy_fields, parquet, tfrecord]


def two_shards(folder, save, x=X):
    save(folder / "a", X[:21], Y[:21])
    save(folder / "b", x[21:], Y[21:])
    return Files(folder, "y", scale=False)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("save", FORMATS)
def test_every_format_gives_each_row_once(tmp_path, monkeypatch, save, streaming):
    if streaming:
        for module in (disk, table, task):
            monkeypatch.setattr(module, "MEMORY_BYTES", 100)
        monkeypatch.setattr(numpy_reader, "BLOCK_BYTES", 200)
    splits = two_shards(tmp_path, save).load(0)
    assert isinstance(splits.train.x, np.ndarray) != streaming
    parts = [e.take(np.arange(len(e))) for e in (splits.train, splits.validation, splits.test)]
    found = np.concatenate([np.column_stack(part[:2]) for part in parts])
    assert sorted(found.tolist()) == sorted(np.column_stack([X, Y]).tolist())
    assert len(splits.shard_size) == 2
    read = [e.take(np.arange(len(e)))[0] for _, e in splits.codec.read([str(tmp_path)])]
    assert np.array_equal(np.concatenate(read), X)


@pytest.mark.parametrize("save", FORMATS)
def test_faults_name_the_file(tmp_path, save):
    infinite = X.copy()
    infinite[25, 1] = np.inf
    with pytest.raises(ValueError, match=r"b\.\w+, row 5, column 'x': inf"):
        two_shards(tmp_path, save, infinite).load(0)
    if save not in (parquet, tfrecord):  # in these, lists of other lengths are sequences
        with pytest.raises(ValueError, match=r"b\.\w+, column 'x', has rows of shape \(2,\)"):
            two_shards(tmp_path, save, X[:, :2]).load(0)
    files, last = two_shards(tmp_path, save), max(tmp_path.iterdir())
    for size in (last.stat().st_size - 10, 0):
        last.write_bytes(last.read_bytes()[:size])
        with pytest.raises(ValueError, match=last.name):
            files.load(0)


def test_a_matrix_names_its_columns_by_number(tmp_path):
    np.save(tmp_path / "all.npy", np.column_stack([X, Y]))
    np.save(tmp_path / "new.npy", X)
    codec = Files(tmp_path / "all.npy", -1, scale=False).load(0).codec
    for name in ("all.npy", "new.npy"):
        assert np.array_equal(next(codec.read([str(tmp_path / name)]))[1].take(np.arange(60))[0], X)


def test_a_pickle_is_never_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.savez(tmp_path / "a.npz", x=np.array([Trap()] * 60), y=Y)
    with pytest.raises(ValueError, match="pickled"):
        Files(tmp_path, "y").load(0)
    assert not (tmp_path / "ran").exists()


def test_token_sequences_keep_zero_apart_from_padding(tmp_path):
    pq.write_table(
        pa.table({"x": [[0, 4][: 1 + k % 2] for k in range(60)], "y": Y}), tmp_path / "a.parquet"
    )
    splits = Files(tmp_path, "y").load(0)
    assert (splits.problem.input_shape, splits.problem.vocabulary) == ((None,), 7)
    x = splits.train.take(np.arange(len(splits.train)))[0]
    assert np.unique(x, axis=0)[:, :3].tolist() == [[1, 0, 0], [1, 5, 0]]
    assert np.array_equal(splits.train.difficulty, (x > 0).sum(axis=1))


def test_pictures_by_class(tmp_path):
    for k in range(20):
        folder = tmp_path / ("dark", "light")[k % 2]
        folder.mkdir(exist_ok=True)
        picture = Image.new(
            ("L", "RGB", "RGBA")[k % 3], (12, 9 + (k == 3)), ("black", "white")[k % 2]
        )
        picture.save(folder / f"{k}.PNG")
    (tmp_path / "dark" / "._0.PNG").write_text("left by a Mac")
    splits = Files(tmp_path).load(0)
    x, y, _ = splits.train.take(np.arange(len(splits.train)))
    assert x.shape[1:] == (9, 12, 3)
    assert splits.codec.truths(y) == [("dark", "light")[int(v)] for v in x.mean(axis=(1, 2, 3))]
    (tmp_path / "dark" / "cut.png").write_bytes((tmp_path / "dark" / "0.PNG").read_bytes()[:40])
    with pytest.raises(ValueError, match=r"cut\.png is not a whole picture"):
        Files(tmp_path).load(0)
