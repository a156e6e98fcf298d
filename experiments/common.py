"""What the studies and benchmarks share."""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from matplotlib.figure import Figure

from curriculum import plotting
from curriculum.comparison import plots, tables
from curriculum.comparison.grouping import Arm
from curriculum.comparison.intervals import RISK
from curriculum.comparison.report import Report
from curriculum.comparison.saving import ladder, saving_of
from curriculum.terminal import table

FIGURES = Path(__file__).resolve().parents[1] / "docs" / "figures"
TRAIN = (sys.executable, "-m", "curriculum.train")
SEEDS = "seed=0,1,2,3,4"
TUNING_SEED = 100


def sweep(folder: Path, overrides: str) -> None:
    """Train five seeds side by side. Finished jobs are skipped, so a study can be interrupted."""
    command = [*TRAIN, "-m", "hydra/launcher=joblib", f"hydra.sweep.dir='{folder}'"]
    # A failed job is a result too: the report counts it.
    status = subprocess.run([*command, *overrides.split(), SEEDS], check=False).returncode
    if status not in (0, 1):
        sys.exit(status)


def train_alone(folder: Path, overrides: str, seed: int, seconds: float) -> None:
    """One timed job, unless it is finished. Of two overrides of a key, the later holds."""
    by_key = {item.partition("=")[0]: item for item in overrides.split()}
    job = [*by_key.values(), f"seed={seed}", f"max_seconds={seconds:g}"]
    command = [*TRAIN, "-m", f"hydra.sweep.dir={folder}", *job]
    # With a cache of its own each job compiles, as a user's first does.
    with tempfile.TemporaryDirectory() as cache:
        status = subprocess.run(command, env=os.environ | {"XDG_CACHE_HOME": cache}).returncode
    if status not in (0, 1):  # a failed job is a result too
        sys.exit(status)


def arms_in(folder: Path, names: Sequence[str]) -> dict[str, Arm]:
    """Each is a ladder in a sub-folder of its name. The first is the control of the others."""
    arms = {name: Report([folder / name]).arms[0] for name in names}
    for name, arm in arms.items():
        arm.name = name
        arm.control = None if name == names[0] else arms[names[0]]
        for group in arm.groups:
            group.is_control = arm.control is None
    return arms


def show_savings(arms: Sequence[Arm], figure_name: str) -> None:
    savings = list(filter(None, (saving_of(arm, RISK) for arm in arms)))
    print(table(tables.savings(savings, RISK)))
    rows = [["arm", "seconds", "seeds", "mean score", "deviation"]]
    for arm in arms:
        for seconds, scores in map(astuple, ladder(arm)):
            numbers = (scores.mean(), scores.std(ddof=len(scores) > 1))
            row = [arm.name, f"{seconds.mean():.0f}", str(len(scores))]
            rows.append(row + [f"{number:.4f}" for number in numbers])
    print(table(rows), flush=True)
    with plotting.styled():
        save_figure(plots.quality_against_time(arms, (7, 3.6)), figure_name)


def save_figure(figure: Figure, name: str) -> None:
    (FIGURES / f"{name}.png").write_bytes(plotting.png(figure))


@dataclass
class Finished:
    seconds: float
    peak_gb: float
    output: str


def timed(command: Sequence[Any], **options: Any) -> Finished:
    """Run a command to its end, and measure the whole process."""
    began = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, **options
    )
    assert process.stdout
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed:\n{output}")
    return Finished(time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9, output)


def saved_weights(folder: Path) -> np.ndarray:
    """All the weights of a run's model.keras, end to end."""
    arrays: list[np.ndarray] = []
    with zipfile.ZipFile(folder / "model.keras") as archive:
        stored = h5py.File(io.BytesIO(archive.read("model.weights.h5")))
    stored.visititems(lambda _, node: arrays.append(node[()]) if hasattr(node, "shape") else None)
    return np.concatenate([array.ravel() for array in arrays])


def run_parts(description: str | None, *parts: Callable[[Path], None]) -> None:
    """Run the parts named on the command line, each with a scratch folder."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="+", choices=by_name)
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as home:
            by_name[name](Path(home))
