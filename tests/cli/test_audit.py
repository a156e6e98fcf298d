"""labels.csv, through the real commands."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

from tests.support import result, rows, run

RNG = np.random.default_rng(0)


def test_wrong_labels_of_sentences_are_found_by_file_and_row(tmp_path):
    words = {"=good": ["fine", "great", "<b>", "super"], "bad": ["dull", "poor", "awful", "<b>"]}
    lines, wrong = ["A title", "", "text,mood"], set()
    for index in range(400):
        truth, other = list(words)[:: 1 if index % 2 else -1]
        wrong |= {index} if index % 13 == 0 else set()
        label = "" if index == 5 else other if index in wrong else truth
        lines.append(f"{' '.join(RNG.choice(words[truth], 12))},{label}")
    (tmp_path / "a.csv").write_text("\n".join(lines))
    job = ["task=files", "task.path=a.csv", "task.label=mood", "schedule=robust", "max_steps=120"]
    job += ["difficulty=learned_epoch", "difficulty.passes=1", "hydra.run.dir=out"]
    said = run("train", *job, cwd=tmp_path).stdout
    table = rows(tmp_path / "out/labels.csv")
    trained = {int(row["index"]) for row in table}
    assert {int(row["index"]) for row in table if row["flagged"] == "True"} == wrong & trained
    assert result(tmp_path / "out")["wrong_label_share"] == len(wrong & trained) / len(table)
    assert f"About {len(wrong & trained) / len(table):.1%} of the training labels" in said
    for row in table:
        assert row["where"].endswith(f"a.csv, row {int(row['index']) + 4}")
        assert lines[int(row["index"]) + 3].endswith(row["label"].lstrip("'"))
        assert {row["label"], row["suggested"]} == {"'=good", "bad"}
    assert {int(row["index"]) for row in rows(tmp_path / "out/difficulty.csv")} == trained
    run("report", "out", cwd=tmp_path)
    quoted = re.search("<q>(.*?)</q>", (tmp_path / "out/report.html").read_text())[1]
    sentence = lines[int(table[0]["index"]) + 3].partition(",")[0]
    assert quoted == sentence.replace("<b>", "&lt; b &gt;")


def test_the_report_shows_a_picture_that_is_in_the_wrong_folder(tmp_path):
    for k in range(80):
        folder = tmp_path / "pictures" / "rg"[k % 2 ^ (k < 6)]
        folder.mkdir(parents=True, exist_ok=True)
        pixels = RNG.integers(100, size=(8, 8, 3), dtype="u1")
        pixels[..., k % 2] += 150
        Image.fromarray(pixels).save(folder / f"{k}.png")
    job = ["task=files", "task.path=pictures", "max_steps=30", "hydra.run.dir=out"]
    run("train", *job, cwd=tmp_path)
    first = rows(tmp_path / "out/labels.csv")[0]
    assert re.search(r"/[0-5].png$", first["where"])
    run("report", "out", cwd=tmp_path)
    page = (tmp_path / "out/report.html").read_text()
    encoded = re.search('"The example" src="data:image/png;base64,(.*?)"', page)[1]
    shown = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))))
    assert shown == pytest.approx(np.asarray(Image.open(first["where"])), abs=0)
