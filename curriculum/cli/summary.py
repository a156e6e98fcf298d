"""What the terminal says when a run ends."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from curriculum.sampling.course import LEAST_OPENED
from curriculum.store.folder import RunFolder
from curriculum.store.result import Result, shown_score, title_of
from curriculum.terminal import counted, table

MOST_CLASSES_SHOWN = 12
ENDINGS = {
    "target": "Reached the target",
    "patience": "Stopped, as validation no longer improved,",
    "budget": "Spent the budget",
    "data": "Stopped, as the data ran dry,",
    "callback": "Stopped by a callback",
}


def outcome(result: Result) -> str:
    scores = _scores(result)
    attempts = f", on attempt {result.attempts}" if result.attempts > 1 else ""
    text = (
        f"{ENDINGS[str(result.stopped_by)]} after {counted(result.steps, 'step')} "
        f"({counted(result.epochs, 'epoch')}, {result.train_seconds:.1f} s{attempts}). {scores}"
    )
    missed_target = result.stopped_by != "target"
    if result.model_steps != result.steps:
        text += f" The model kept is the best by validation, from step {result.model_steps:,}."
    if result.on_plateau:
        text += (
            "\nThis run ended on the plateau: the model did not learn the hard part of the task."
        )
    elif result.target_accuracy and missed_target:
        text += f" The target, {result.target_accuracy:.2%}, was not reached."
    if missed_target and result.opened_share is not None and result.opened_share < LEAST_OPENED:
        text += (
            f"\nOnly {result.opened_share:.1%} of the training data was ever opened. Give the run "
            "a larger budget, or a schedule that opens data sooner."
        )
    return text


def _scores(result: Result) -> str:
    metric = result.metric
    validation = shown_score(metric, result.validation_score)
    test = shown_score(metric, result.test_score)
    text = f"Test {title_of(metric)} {test} (validation {validation})"
    # The first is the usual one for the task, which is given whatever the metric.
    names = [
        name
        for name in (metric, *list(result.constant_scores)[:1])
        if name in result.constant_scores
    ]
    for name in dict.fromkeys(names):
        if name != metric:
            text += f". Test {title_of(name)} {shown_score(name, result.scores[f'test_{name}'])}"
        text += f"; the best constant answer gets {shown_score(name, result.constant_scores[name])}"
    return f"{text}."


def by_class(result: Result, folder: RunFolder) -> str:
    """On the test set. Many classes are cut to those with the lowest recall."""
    header = ["class", "examples", "recall", "precision"]
    rows = [
        [each["name"], f"{each['examples']:,}", _share(each["recall"]), _share(each["precision"])]
        for each in result.classes
    ]
    if len(rows) > MOST_CLASSES_SHOWN:
        recalls = [2 if each["recall"] is None else each["recall"] for each in result.classes]
        worst = sorted(range(len(rows)), key=recalls.__getitem__)[:MOST_CLASSES_SHOWN]
        title = f"The classes with the lowest recall; all are in {shown(folder.confusion)}:"
        return f"{title}\n{table([header, *(rows[place] for place in worst)])}"
    answers, *counts = (row[1:] for row in folder.read_confusion())
    rows = [[*row, "", *own] for row, own in zip(rows, counts, strict=True)]
    header += ["answered as:", *answers]
    return f"Recall, precision and confusion matrix on the test set:\n{table([header, *rows])}"


def wrong_labels(share: float, folder: RunFolder) -> str:
    found = f"About {share:.1%} of the training labels look wrong; a weak model makes that too high"
    return (
        f"{found if share else 'No training label looks wrong'}. "
        f"The most suspect come first in {shown(folder.labels)}."
    )


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def samples(names: Sequence[object], truths: list[str], answers: list[str], exact: bool) -> str:
    rows = [
        [name, truth, answer, "right" if truth == answer else "WRONG"][: 4 if exact else 3]
        for name, truth, answer in zip(names, truths, answers, strict=True)
    ]
    return table([["input", "truth", "prediction", ""][: len(rows[0])], *rows])


def whereabouts(folder: Path) -> str:
    # Runs are compared from the folder above, unless that might hold anything at all.
    among_runs = "runs" in folder.parts[:-1]
    return (
        f"Run folder:  {shown(folder)}\n"
        f"TensorBoard: tensorboard --logdir {shown(folder.parent if among_runs else folder)}"
    )


def resume_command(folder: Path) -> str:
    return f"python -m curriculum.train {shlex.quote(f'resume={_relative(folder)}')}"


def shown(path: Path) -> str:
    return shlex.quote(str(_relative(path)))


def _relative(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
