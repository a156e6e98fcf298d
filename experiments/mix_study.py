"""A mix that tunes itself, against the usual ways to train for a scarce target (docs/mix.md).

Jobs run one at a time, as they are timed. Finished ones are skipped, so it can be interrupted.
"""

import argparse
from pathlib import Path

from curriculum.comparison.intervals import RISK, Difference
from curriculum.comparison.report import Report
from experiments.common import TUNING_SEED, arms_in, show_savings, train_alone

OTHERS = ("bible", "dictionary", "go", "japanese", "python_docs")
# The sources that a user would guess to help.
ALIKE = {"glossary": ("dictionary", "python_docs"), "perl": ("go", "python_docs")}
LADDERS = {"pooled": (1, 3), "mix": (0.5, 1)}


def mixed(shares: dict[str, object], at: str = "null") -> str:
    listed = ",".join(f"{name}:{share}" for name, share in shares.items())
    return f"schedule=mix schedule.shares={{{listed}}} schedule.at={at}"


def fixed(others: tuple[str, ...], target: float) -> str:
    return mixed(dict.fromkeys(others, round((1 - target) / len(others), 4)) | {"target": target})


def fine_tuned(start: float) -> str:
    shares: dict[str, object] = dict.fromkeys(OTHERS, "[1,1,0]")
    return mixed(shares | {"target": "[0,0,1]"}, f"[0,{start},{start}]")


def best_of(tried: list[str], task: str, folder: Path, seconds: float) -> str:
    """By validation, on a seed of its own."""
    scores = {}
    for number, overrides in enumerate(tried):
        train_alone(folder / str(number), f"{task} {overrides}", TUNING_SEED, seconds)
        scores[overrides] = Report([folder / str(number)]).runs[0].result.scores["val_loss"]
    return min(scores, key=scores.__getitem__)


def study(setup: str, data: Path, folder: Path, seconds: float) -> None:
    task = f"task=text task.path={data / setup} task.target=target task.length=64"
    eight = [
        fixed(each, share) for each in (OTHERS, ALIKE[setup]) for share in (0.1, 0.25, 0.5, 0.75)
    ]
    three = [fine_tuned(start) for start in (0.6, 0.75, 0.87)]
    jobs = {
        "pooled": "schedule=uniform",
        "equal": fixed(OTHERS, 0.1667),
        "fine-tuned": best_of(three, task, folder / "tuning/fine-tuned", seconds),
        "fixed": best_of(eight, task, folder / "tuning/fixed", seconds),
        "mix": "schedule=mix",
    }
    for seed in range(5):
        for name, overrides in jobs.items():
            for share in LADDERS.get(name, (1,)):
                train_alone(folder / name, f"{task} {overrides}", seed, share * seconds)
    print(setup, jobs["fine-tuned"], jobs["fixed"], sep="\n")
    arms = arms_in(folder, list(jobs))
    show_savings(list(arms.values()), f"mix_{setup}")
    own = arms["mix"].groups[-1].runs
    for name in ("equal", "fine-tuned", "fixed"):
        pairs = [(own[seed], run) for seed, run in arms[name].groups[0].runs.items()]
        changes = [100 * (ours.final_score / theirs.final_score - 1) for ours, theirs in pairs]
        print(f"mix against {name}, in percent of the loss: {Difference.of(changes, RISK)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that experiments.mix_data makes")
    parser.add_argument("--folder", type=Path, default=Path("runs/studies/mix"))
    parser.add_argument("--only", nargs="+", choices=ALIKE, default=list(ALIKE))
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    for setup in options.only:
        study(setup, options.data, options.folder / setup, options.seconds)


if __name__ == "__main__":
    main()
