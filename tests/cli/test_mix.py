"""Sources on the command line."""

import numpy as np
import pytest

from curriculum.cli.dry_run import show_plan
from curriculum.tasks import Text
from curriculum.training.plan import lay_out
from tests.support import result, rows, run, scalars, settings

WORDS = {"near": ["cat ", "dog ", "the "], "far": ["0110", "42;", "7="], "own": ["cat ", "dog "]}


@pytest.fixture
def texts(tmp_path):
    for name, words in WORDS.items():
        (tmp_path / "texts" / name).mkdir(parents=True)
        chosen = np.random.default_rng(0).choice(words, 1500 if name == "own" else 20_000)
        (tmp_path / "texts" / name / "a.txt").write_text("".join(chosen))
    return tmp_path / "texts"


def letters(examples, chosen=slice(None)):
    return set(examples.take(np.arange(len(examples))[chosen])[0].astype("u1").tobytes().decode())


def test_only_the_target_is_scored_and_its_copies_are_not_trained_on(texts):
    (texts / "far/copy.txt").write_text((texts / "own/a.txt").read_text())
    splits = Text(texts, length=63, target="Own/").load(0)
    assert letters(splits.validation) == letters(splits.test) == set("catdog ")
    for name in ("far", "own"):
        own = splits.sources.rows(splits.sources.names.index(name))
        assert letters(splits.train, own[:-1]) == set("".join(WORDS[name]))
    with pytest.raises(ValueError, match="the sources are: far, near, own"):
        Text(texts, target="web").load(0)


def test_it_tunes_itself_and_shows_each_source(texts):
    home = texts.parent
    job = ["task=text", "task.path=texts", "task.length=32", "task.target=own", "schedule=grow_mix"]
    job += ["model.depth=1", "model.units=16", "max_steps=600", "schedule.stages=2"]
    said = run("train", *job, "hydra.run.dir=out", cwd=home).stdout
    found = {source["name"]: source for source in result(home / "out")["sources"]}
    history = rows(home / "out/history.csv")
    for name in ("near", "far"):  # each has its trials
        assert "1.0" in [row[f"share_{name}"] for row in history]
    assert float(history[0]["share_own"]) == 0 < float(history[-2]["share_own"])
    assert 10 < found["own"]["passes"] < 60
    assert found["own"]["val_loss"] < found["far"]["val_loss"]
    assert f"{found['own']['passes']:.2f}" in said
    last, events = history[-1], scalars(home / "out/tensorboard")
    for track in ("share", "passes", "val_loss"):
        shown = events[f"{track}_by_source/near"][-1][1]
        assert shown == pytest.approx(float(last[f"{track}_near"]))
    run("report", "out", cwd=home)
    assert f"{found['own']['passes']:.2f}" in (home / "out/report.html").read_text()


@pytest.mark.parametrize("layout", ["column", "files", "folders"])
def test_sources_of_a_table_and_their_passes_in_the_dry_run(tmp_path, capsys, layout):
    for shop, size in {"big": 2000, "small": 100}.items():
        name = {"column": "all.csv", "files": f"{shop}.csv", "folders": f"{shop}/1.csv"}[layout]
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        lines = [
            f"{shop.upper() if k % 9 == 8 else shop},{np.sin(k + size):.6f},{k % 2}\n"
            for k in range(size)
        ]
        with path.open("a") as file:
            file.writelines(lines if file.tell() else ["Shop,x,y\n", *lines])
    job = ["task=files", f"task.path={tmp_path}", "task.label=y", "task.target=small"]
    job += ["schedule=mix", "schedule.shares={big:1,small:1}", "max_steps=70", "batch_size=20"]
    config = settings(*job, *["task.source=shop"] * (layout == "column"))
    plan = lay_out(config)
    assert (len(plan.splits.validation), len(plan.splits.test)) == pytest.approx((15, 15), abs=1)
    assert ("Shop" in plan.splits.codec.features) == (layout != "column")
    show_plan(config, plan)
    line = next(line for line in capsys.readouterr().out.splitlines() if "  small " in line)
    assert float(line.split()[-1]) == pytest.approx(10, abs=0.4)
