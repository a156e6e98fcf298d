"""The instrument, on made-up runs whose truth is known."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from curriculum.comparison.report import Report
from curriculum.store.folder import RunFolder, write_csv
from curriculum.store.result import Result

NUMBERS = itertools.count()


def write_run(root, arm, seed, seconds, score, config=(), **fields):
    """A timed run whose validation rises to `score` in two points."""
    folder = RunFolder(root / f"{next(NUMBERS)}")
    shared = {"data_seed": None, "lr_schedule": {"kind": "linear"}, "max_seconds": seconds}
    folder.write_config({"arm": arm, "seed": seed} | shared | dict(config))
    points = list(enumerate([score - 0.1, score]))
    write_csv(
        folder.history,
        [{"epoch": k, "steps": k + 1, "stage": 0, "loss": 1, "val_accuracy": s} for k, s in points],
    )
    write_csv(folder.timeline, [{"epoch": k, "seconds": seconds * (k + 1) / 2} for k, _ in points])
    result = Result(
        "completed",
        steps=2,
        train_seconds=seconds,
        max_seconds=seconds,
        validations=2,
        stopped_by="budget",
        choices={"schedule": arm},
        scores={"val_accuracy": score, "test_accuracy": score},
    )
    folder.write_result(replace(result, **fields))
    return folder.path


def write_ladder(root, arm, budgets, speed=1.0, ceiling=1.0, **fields):
    rng = np.random.default_rng([len(arm), int(speed)])
    for seconds, seed in itertools.product(budgets, range(5)):
        score = min(ceiling, 0.3 + 0.1 * np.log(speed * seconds)) + rng.normal(0, 0.002)
        write_run(root, arm, seed, seconds, score, **fields)


def test_a_ladder_gives_the_true_saving(tmp_path):
    write_ladder(tmp_path, "control", [25, 100])
    write_ladder(tmp_path, "grow", [25, 50, 100], speed=3)
    report = Report([tmp_path])
    (saving,) = report.savings
    assert 2.5 < saving.low < 3 < saving.high < 3.5
    assert report.answer().startswith(
        f"Yes: grow reaches the control's quality {saving.factor:.1f} "
    )
    assert report.html().count("data:image/png") == 2


@pytest.mark.parametrize("control_budgets", [[100], [25, 100]])
def test_a_control_that_has_long_finished_learning_gives_no_saving(tmp_path, control_budgets):
    write_ladder(tmp_path, "control", control_budgets, ceiling=0.5)
    write_ladder(tmp_path, "same", [25, 100], ceiling=0.5)
    assert Report([tmp_path]).answer().startswith("Not measurably")


def test_preparation_counts_and_a_falling_rate_is_never_cut_halfway(tmp_path):
    write_ladder(tmp_path, "control", [50])
    write_ladder(tmp_path, "scored", [50], speed=2, preparation_seconds=50)
    assert Report([tmp_path]).verdicts == {"scored": "no conclusion follows: its budget was larger"}
    assert "also run the control" in " ".join(Report([tmp_path]).cautions())
    write_ladder(tmp_path, "control", [100])
    assert Report([tmp_path]).verdicts == {"scored": "no clear difference"}
    assert "also run the control" not in " ".join(Report([tmp_path]).cautions())


def test_a_lower_loss_is_better(tmp_path):
    for seed, (arm, loss) in itertools.product(range(5), [("control", 2), ("grow", 1)]):
        scores = {"val_loss": loss, "test_loss": loss + seed * loss / 100}
        write_run(tmp_path, arm, seed, 10, 0.5, metric="loss", mode="min", scores=scores)
    summary = Report([tmp_path]).summaries[1]
    assert (summary.overall, summary.verdict) == ("better", "lower loss")


def test_runs_on_different_data_are_not_pooled(tmp_path):
    for seed in range(5):
        write_run(tmp_path, "control", seed, 10, 0.5, data_source="old")
        write_run(tmp_path, "grow", seed, 10, 0.9, data_source="old" if seed < 3 else "new")
    report = Report([tmp_path])
    assert sorted(len(group.runs) for group in report.groups) == [2, 3, 5]
    assert report.answer().startswith("No conclusion")
    assert any("data changed" in caution for caution in report.cautions())


@pytest.mark.parametrize(("start", "is_said"), [(5, True), (10, False)])
def test_it_says_when_jobs_shared_the_machine(tmp_path, start, is_said):
    write_run(tmp_path, "control", 0, 10, 0.5, machine="a", last_span=[0, 10])
    write_run(tmp_path, "grow", 0, 10, 0.5, machine="a", last_span=[start, start + 10])
    assert ("shared the machine" in Report([tmp_path]).text()) == is_said


def test_six_arms_that_do_not_differ_seldom_get_any_verdict(tmp_path):
    rng, arms = np.random.default_rng(0), ["control", *"abcdef"]
    by_seed = [
        [write_run(tmp_path, arm, seed, 10, rng.normal(0.7, 0.02)) for arm in arms]
        for seed in range(25)
    ]
    false = 0
    for _ in range(60):
        report = Report([path for seed in rng.choice(25, 5, False) for path in by_seed[seed]])
        false += not report.answer().startswith("Not measurably")
    assert false <= 3


def test_a_control_that_learns_from_the_difficulty_column_gives_no_verdict(tmp_path):
    for seed in range(5):
        write_run(tmp_path, "control", seed, 10, 0.5, {"task": {"difficulty": None}})
        write_run(tmp_path, "paced", seed, 10, 0.9, {"task": {"difficulty": "d"}})
    assert "only the control has 'd' as a feature" in Report([tmp_path]).verdicts["paced"]
