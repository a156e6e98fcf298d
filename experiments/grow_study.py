"""How much sooner `grow` reaches a tuned control's quality (docs/grow.md).

Jobs run one at a time, as they are timed. Finished ones are skipped, so it can be interrupted.
"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from curriculum.comparison.report import Report
from curriculum.data import columns
from curriculum.tasks import Examples, Splits
from curriculum.tasks.files.codec import FilesCodec
from curriculum.tasks.files.task import Files
from curriculum.terminal import table
from experiments.common import TUNING_SEED, arms_in, show_savings, train_alone
from experiments.step_times import show_step_times

CONTROL_SECONDS = 300


@dataclass
class Work:
    """`arms` are overrides by name; each arm's budgets are `shares` of the control's."""

    task: str
    arms: Mapping[str, str]
    shares: Mapping[str, Sequence[float]]
    tried: Sequence[str] = ()  # for the control and for grow alike


@dataclass
class PaddedReviews(Files):
    """The reviews as stock Keras takes them: padded or cut to one length."""

    length: int = 512

    def load(self, seed: int, codec: FilesCodec | None = None) -> Splits:
        def padded(examples: Examples) -> Examples:
            x = np.zeros((len(examples), self.length), np.int32)
            for rows, words in columns.scan(examples.x):
                x[rows, : words.shape[1]] = words[:, : self.length]
            return Examples(x, examples.y)

        splits = super().load(seed, codec)
        train, validation, test = map(padded, (splits.train, splits.validation, splits.test))
        return replace(splits, train=train, validation=validation, test=test)


def grid(*pairs: tuple[int, float]) -> list[str]:
    return [f"batch_size={batch} optimizer.learning_rate={rate}" for batch, rate in pairs]


TEXT_LADDERS = {
    "control": (0.1, 1),
    "grow": (0.18, 0.3, 0.45),
    "composer": (0.4, 0.6),
    "smaller": (0.3,),
}
TEXT_ARMS = {
    "control": "schedule=uniform",
    "grow": "schedule=grow",
    "composer": "schedule=grow schedule.length=[64,128,256,512,1024] "
    "schedule.full_at=[0.035,0.073,0.149,0.3]",
    "smaller": "schedule=uniform task.length=128 batch_size=16 validation_sample=64",
}
COMPOSERS_SIZES = "schedule=grow schedule.full_at=[0.575,0.725] schedule.size="
WORKS = {
    "python_docs": Work(
        "task=text task.path={data}/python_docs",
        TEXT_ARMS,
        TEXT_LADDERS,
        grid((2, 0.003), (2, 0.008), (1, 0.005), (4, 0.008)),
    ),
    "dictionary": Work("task=text task.path={data}/dictionary", TEXT_ARMS, TEXT_LADDERS),
    "flowers": Work(
        "task=files task.path={data}/flowers",
        {
            "control": "schedule=uniform",
            "grow": "schedule=grow",
            "composer": f"{COMPOSERS_SIZES}[64,96,128]",
            "smaller": "schedule=uniform task.image_size=64",
        },
        {"control": (0.3, 1), "grow": (0.4, 0.65), "composer": (0.4, 0.65), "smaller": (0.4,)},
        grid((32, 0.003), (32, 0.008), (16, 0.003)),
    ),
    "cifar10": Work(
        "task=files task.path={data}/cifar10 validation_sample=1000 batch_size=64 "
        "optimizer.learning_rate=0.006",
        {
            "control": "schedule=uniform",
            "grow": "schedule=grow",
            "composer": f"{COMPOSERS_SIZES}[16,24,32]",
            "smaller": "schedule=uniform task.image_size=24",
        },
        {"control": (0.4, 1), "grow": (0.4, 1), "composer": (1,), "smaller": (0.4,)},
        grid((64, 0.003), (64, 0.006), (32, 0.003)),
    ),
    "imdb": Work(
        "task=files task.path={data}/imdb.csv task.label=label validation_sample=1000 "
        "batch_size=128 optimizer.learning_rate=0.03 validations=2",
        {
            "control": "schedule=uniform task._target_=experiments.grow_study.PaddedReviews",
            "grow": "schedule=grow",
            "smaller": "schedule=uniform task._target_=experiments.grow_study.PaddedReviews "
            "+task.length=256",
        },
        # With more time the model only overfits.
        {"control": (0.015, 0.02, 0.03, 0.06), "grow": (0.015, 0.02, 0.03), "smaller": (0.02,)},
        grid((32, 0.003), (32, 0.008), (64, 0.008), (128, 0.015), (128, 0.03), (256, 0.03)),
    ),
}


def tune(work: Work, data: Path, folder: Path, seconds: float) -> None:
    """Prints validation scores only."""
    for arm in ("control", "grow"):
        for tried in work.tried:
            overrides = f"{work.task.format(data=data)} {work.arms[arm]} {tried}"
            train_alone(folder / arm, overrides, TUNING_SEED, seconds)
        groups = Report([folder / arm]).groups
        print(table([[g.label, f"{g.first.result.validation_score:.4f}"] for g in groups]))


def measure(work: Work, data: Path, folder: Path, seconds: float) -> None:
    for seed in range(5):
        for arm, overrides in work.arms.items():
            for share in work.shares[arm] if seed < 3 or arm in ("control", "grow") else ():
                job = f"{work.task.format(data=data)} {overrides}"
                train_alone(folder / arm, job, seed, share * seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/grow.md describes")
    parser.add_argument("--folder", type=Path, default=Path("runs/studies/grow"))
    parser.add_argument("--only", nargs="+", choices=WORKS, default=list(WORKS))
    parser.add_argument("--seconds", type=float, default=CONTROL_SECONDS, help="the control's")
    parser.add_argument("--tune", action="store_true", help="try rates and batches instead")
    options = parser.parse_args()
    for name in options.only:
        work, folder = WORKS[name], options.folder / name
        if options.tune:
            tune(work, options.data, folder / "tuning", options.seconds)
        else:
            measure(work, options.data, folder, options.seconds)
            arms = list(arms_in(folder, list(work.arms)).values())
            show_savings(arms, f"grow_{name}")
            show_step_times(arms)


if __name__ == "__main__":
    main()
