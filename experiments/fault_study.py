"""Kills real runs at random moments, resumes them, and compares them with undisturbed twins."""

import argparse
import itertools
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from curriculum.cli.command import CONFIG_FOLDER
from curriculum.store.folder import RunFolder
from experiments.common import TRAIN, saved_weights

# Small, with dropout, and with epochs of several calls so that kills land inside them.
JOB = [
    "task.highest=14000",
    "task.validation_size=200",
    "task.test_size=200",
    "task.shard_size=2500",
    "model=mlp",
    "model.hidden_units=[32]",
    "model.dropout=0.2",
    "target_accuracy=null",
    "keep=best",
    "lr_schedule=plateau",
    "lr_schedule.patience=3",
    "checkpoint_seconds=0",
    "threads=1",
]
NOT_FOR_FIZZBUZZ = {"mix", "grow_mix", "robust"}
SCHEDULES = sorted(
    {path.stem for path in (CONFIG_FOLDER / "schedule").glob("*.yaml")} - NOT_FOR_FIZZBUZZ
)
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
POLL_SECONDS = 0.0005


def newest_step(folder: RunFolder) -> int:
    return max((int(path.stem[5:]) for path in folder.checkpoints.glob("step-*.npz")), default=0)


def strike(process: subprocess.Popen, folder: RunFolder, step: int, rng: random.Random) -> str:
    """Signal the process at a random moment. Returns which moment it was."""

    def wait_until(condition: Callable[[], object]) -> None:
        while process.poll() is None and not condition():
            time.sleep(POLL_SECONDS)

    moment = rng.choices(["starting", "training", "writing"], [1, 6, 3])[0]
    number = signal.SIGKILL if moment == "writing" else rng.choice(SIGNALS)
    if moment == "starting":
        wait_until(folder.config.exists)
        time.sleep(rng.uniform(0, 3))
    else:
        after = max(step, newest_step(folder) + 1)
        wait_until(lambda: newest_step(folder) >= after)
        if moment == "writing":
            wait_until(lambda: any(folder.checkpoints.glob(".draft-*")))
        else:
            time.sleep(rng.uniform(0, 0.1))
    process.send_signal(number)
    said = process.communicate()[1]
    if folder.read_result().completed:
        return "too late"
    if process.returncode == 0 or (
        moment == "training" and number != signal.SIGKILL and "resume=" not in said
    ):
        raise AssertionError(f"{number.name}: status {process.returncode}, and it said: {said}")
    if moment == "writing" and not any(folder.checkpoints.glob(".draft-*")):
        moment = "training"  # the write finished first
    return f"{number.name} while {moment}"


def trial(home: Path, schedule: str, optimizer: str, kills: int, steps: int, seed: int) -> Counter:
    """Raises unless the run that was killed `kills` times ends exactly like its twin."""
    rng = random.Random(f"{seed} {schedule} {optimizer}")
    job = [*TRAIN, *JOB, f"schedule={schedule}", f"optimizer={optimizer}", f"seed={seed}"]
    job.append(f"max_steps={steps}")
    job += ["schedule.batch_size=[8,32]", "validations=20"] if schedule == "grow" else []
    whole, killed = (
        RunFolder(home / f"{schedule}_{optimizer}_{kind}") for kind in ("whole", "killed")
    )
    subprocess.run([*job, f"hydra.run.dir={whole.path}"], check=True, capture_output=True)

    command, moments = [*job, f"hydra.run.dir={killed.path}"], Counter[str]()
    for step in sorted(rng.randrange(steps * 6 // 10) for _ in range(kills)):
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        moments[strike(process, killed, step, rng)] += 1
        command = [*TRAIN, f"resume={killed.path}"]
    subprocess.run(command, check=True, capture_output=True)

    if not np.array_equal(saved_weights(whole.path), saved_weights(killed.path)):
        raise AssertionError(f"{schedule} with {optimizer}: the weights differ")
    if whole.history.read_bytes() != killed.history.read_bytes():
        raise AssertionError(f"{schedule} with {optimizer}: the histories differ")
    print(f"{schedule} with {optimizer}: identical after {dict(moments)}", flush=True)
    return moments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=7, help="for each schedule and optimizer")
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
    with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(2) as pool:
        trials = [
            pool.submit(trial, Path(home), *pair, options.kills, options.steps, options.seed)
            for pair in itertools.product(SCHEDULES, ("adam", "ftrl"))
        ]
        moments = sum((each.result() for each in trials), Counter[str]())
    late = moments.pop("too late", 0)
    print(f"{len(trials)} runs, all identical, after {moments.total()} kills ({late} too late):")
    for moment, count in moments.most_common():
        print(f"  {count:3} {moment}")


if __name__ == "__main__":
    main()
