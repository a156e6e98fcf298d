"""`schedule=grow` with no further setting, through the real commands."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tests.support import result, rows, run, scalars

RNG = np.random.default_rng(0)


def test_a_language_model_learns_continues_a_prompt_and_loads_in_plain_keras(tmp_path):
    sentences = ["the cat sat on the mat. ", "a dog ran in the fog. "]
    (tmp_path / "a.txt").write_text("".join(RNG.choice(sentences, 3000)))
    job = ["task=text", "task.path=a.txt", "task.length=64", "schedule=grow", "model.depth=1"]
    assert "length 16" in run("train", *job, "dry_run=true", cwd=tmp_path).stdout
    run("train", *job, "max_steps=300", "hydra.run.dir=out", cwd=tmp_path)
    found = result(tmp_path / "out")
    assert found["test_bits"] == pytest.approx(found["test_loss"] / np.log(2))
    assert found["test_bits"] < 0.5 < found["constant_scores"]["bits"]
    lengths = [value for _, value in scalars(tmp_path / "out/tensorboard")["curriculum/length"]]
    assert (lengths[0], lengths[-1]) == (16, 64)
    assert (
        run("predict", "out", "a dog r", "--bytes", 14, cwd=tmp_path).stdout
        == "a dog r\tan in the fog.\n"
    )
    plain = (
        "import keras, numpy as np; model = keras.saving.load_model('out/model.keras');"
        "a, b = (model(np.array([[7, 8, last]])).numpy() for last in (1, 2));"
        "assert np.allclose(a[0, :2], b[0, :2], atol=1e-5) and not np.allclose(a, b)"
    )
    subprocess.run([sys.executable, "-c", plain], cwd=tmp_path, check=True, capture_output=True)


def test_pictures_grow_in_size(tmp_path):
    for k in range(60):
        folder = tmp_path / "pictures" / "rg"[k % 2]
        folder.mkdir(parents=True, exist_ok=True)
        pixels = RNG.integers(128, size=(32, 32, 3), dtype="u1")
        pixels[..., k % 2] += 100
        Image.fromarray(pixels).save(folder / f"{k}.png")
    job = ["task=files", "task.path=pictures", "schedule=grow", "max_steps=80", "hydra.run.dir=out"]
    assert "mirrored" in run("train", *job, cwd=tmp_path).stdout
    sizes = [row["size"] for row in rows(tmp_path / "out/history.csv")]
    assert (sizes[0], sizes[-1], result(tmp_path / "out")["test_accuracy"]) == ("16", "32", 1)


def test_sentences_of_many_lengths_grow(tmp_path):
    lines = [f"{k % 2},{['dull', 'fine'][k % 2]} {'so ' * (2 + k % 57)}w{k}" for k in range(300)]
    (tmp_path / "a.csv").write_text("\n".join(["mood,text", *lines]))
    job = ["task=files", "task.path=a.csv", "task.label=mood", "task.text=[text]", "schedule=grow"]
    run("train", *job, "max_steps=200", "hydra.run.dir=out", cwd=tmp_path)
    lengths = [row["length"] for row in rows(tmp_path / "out/history.csv")]
    assert (lengths[0], lengths[-1], result(tmp_path / "out")["test_accuracy"]) == ("16", "64", 1)
