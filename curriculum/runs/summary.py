"""What the terminal says when a run ends."""

import shlex
from pathlib import Path
from typing import Any

from curriculum.terminal import counted, table

PLATEAU_MARGIN = 0.03
ENDINGS = {
    "target": "Reached the target",
    "patience": "Stopped, as validation no longer improved,",
    "budget": "Spent the budget",
    "callback": "Stopped by a callback",
}


def outcome(result: dict[str, Any]) -> str:
    metric = result["metric"]
    name, form = ("R²", ".4f") if metric == "r2" else (metric, ".2%")
    test, validation = result[f"test_{metric}"], result[f"val_{metric}"]
    scores = f"Test {name} {test:{form}} (validation {validation:{form}})."
    attempts = f", on attempt {result['attempts']}" if result["attempts"] > 1 else ""
    steps, epochs = counted(result["steps"], "step"), counted(result["epochs"], "epoch")
    text = (
        f"{ENDINGS[result['stopped_by']]} after {steps} "
        f"({epochs}, {result['train_seconds']:.1f} s{attempts}). {scores}"
    )
    if result["model_steps"] != result["steps"]:
        text += f" The model kept is the best by validation, from step {result['model_steps']:,}."
    if result["on_plateau"]:
        text += (
            "\nThis run ended on the plateau: the model did not learn the hard part of the task."
        )
    elif result["target_accuracy"] and result["stopped_by"] != "target":
        text += f" The target, {result['target_accuracy']:.2%}, was not reached."
    return text


def samples(names: list[Any], truths: list[str], answers: list[str], exact: bool) -> str:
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
