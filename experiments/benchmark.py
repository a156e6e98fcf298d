"""The figures of docs/performance.md. Run it on a machine that is doing nothing else.

The sides of a comparison take turns, and a ratio is the median of the turns' ratios.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from curriculum.store.folder import RunFolder
from experiments.common import TRAIN, run_parts, timed

QUIET = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"}
STOCK = (sys.executable, "-m", "experiments.stock")
PEERS = {"stock": "stock Keras", "tuned": "unroll, XLA, 32 steps a call", "jax": "JAX, unrolled"}


def step(home: Path, turns: int = 11) -> None:
    for optimizer in ("adam", "ftrl"):
        workers: dict[str, Any] = {
            side: subprocess.Popen(
                [sys.executable, "-m", "experiments.step_worker", side, optimizer],
                env=QUIET | {"KERAS_BACKEND": "jax" if side == "jax" else "tensorflow"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            )
            for side in ("ours", *PEERS)
        }
        times: dict[str, list[float]] = {side: [] for side in workers}
        for _ in range(turns + 1):  # the first turn compiles
            for side, worker in workers.items():
                print(file=worker.stdin, flush=True)
                times[side].append(float(worker.stdout.readline()))
        for worker in workers.values():
            worker.kill()
        print(f"{optimizer}: ours {median(times['ours'][1:]):.2f} ms a step")
        for side, name in PEERS.items():
            ratio = median(np.divide(times[side], times["ours"])[1:])
            print(f"  {name}: {median(times[side][1:]):.2f} ms, {ratio:.2f}x")


def solve(home: Path) -> None:
    """The default recipe to 99.9%, as a whole process: at first, and with compiled code cached."""
    times = []
    for seed in range(5):
        command = [*TRAIN, f"seed={seed}", "target_accuracy=0.999"]
        cache = QUIET | {"XDG_CACHE_HOME": str(home / f"cache{seed}")}
        cold, warm = (timed([*command, f"hydra.run.dir={home}/{seed}{n}"], env=cache) for n in "ab")
        assert "Reached the target" in cold.output
        print(f"seed {seed}: {cold.seconds:.1f} s, then {warm.seconds:.1f} s", end="")
        print(f"; {cold.peak_gb:.2f} GB")
        times.append([cold.seconds, warm.seconds])
    print("medians: {:.1f} s, then {:.1f} s".format(*np.median(times, axis=0)))


def predict(home: Path) -> None:
    run, numbers = RunFolder(home / "predict"), home / "numbers.txt"
    timed([*TRAIN, "max_steps=16", f"hydra.run.dir={run.path}"])
    np.savetxt(numbers, np.random.default_rng(0).permutation(1_000_000) + 1, "%d")
    command = (sys.executable, "-m", "curriculum.predict", run.path)
    stock = timed([*STOCK, run.model, numbers], env=QUIET, stderr=subprocess.DEVNULL)
    ours = timed([*command, numbers])
    print(
        f"1 to 1,000,000, shuffled: stock {stock.seconds:.1f} s, ours {ours.seconds:.1f} s", end=""
    )
    print(f", {stock.seconds / ours.seconds:.1f}x; {ours.peak_gb:.2f} GB")
    np.savetxt(numbers, np.random.default_rng(0).integers(10**10, size=1_000_000), "%d")
    scattered = timed([*command, numbers]).seconds  # stock's time does not depend on the numbers
    print(f"random below 10^10: ours {scattered:.1f} s, {stock.seconds / scattered:.1f}x")
    print(f"two numbers: {timed([*command, 64170, 9791]).seconds:.1f} s")


def commands(home: Path) -> None:
    def seconds(*arguments: Any, command: Any = TRAIN) -> float:
        began = time.perf_counter()
        subprocess.run([*command, *map(str, arguments)], capture_output=True, check=False)
        return time.perf_counter() - began

    for arguments in (
        "--help",
        "optimizer.learning_rate=-1",
        "dry_run=true schedule=decay",
        "dry_run=true",
    ):
        print(f"{arguments}: {median(seconds(*arguments.split()) for _ in range(3)):.2f} s")
    jobs = ("-m", "schedule=uniform", "max_steps=1000", "seed=0,1,2,3")
    in_turn = seconds(*jobs, f"hydra.sweep.dir={home}/a")
    side_by_side = seconds(*jobs, f"hydra.sweep.dir={home}/b", "hydra/launcher=joblib")
    print(f"four jobs: {in_turn:.1f} s in turn, {side_by_side:.1f} s side by side")

    model = RunFolder(next((home / "a").glob("*seed=0")))
    long_run = model.history.read_text().splitlines()
    for number in range(200):  # 40 groups of 5 seeds, 150 epochs each
        copy = RunFolder(home / "many" / str(number))
        copy.write_config(model.read_config() | {"seed": number % 5, "batch_size": number // 5})
        copy.write_result(model.read_result())
        for source, target in ((model.history, copy.history), (model.timeline, copy.timeline)):
            header, *rows = source.read_text().splitlines()
            target.write_text("\n".join([header, *rows[:1] * (151 - len(long_run)), *rows]))
    report = timed([sys.executable, "-m", "curriculum.report", home / "many"])
    print(f"a report over 200 runs: {report.seconds:.1f} s")


def sweep_memory(home: Path) -> None:
    """The most memory that the sweep and its job hold together, during jobs 2 and 30."""
    jobs = ("-m", "model=mlp", "max_steps=64", "seed=range(30)", f"hydra.sweep.dir={home}")
    sweep = subprocess.Popen([*TRAIN, *jobs], stdout=subprocess.DEVNULL)
    peaks: dict[int, int] = {}
    while sweep.poll() is None:
        listed = subprocess.run(
            ["ps", "-orss=", f"--ppid={sweep.pid}", f"-p{sweep.pid}"], capture_output=True
        )
        number = len(list(home.glob("*/config.yaml")))
        peaks[number] = max(peaks.get(number, 0), sum(map(int, listed.stdout.split())))
        time.sleep(0.05)
    print(f"job 2: {peaks[2] / 1e6:.2f} GB, job 30: {peaks[30] / 1e6:.2f} GB")


if __name__ == "__main__":
    run_parts(__doc__, step, solve, predict, commands, sweep_memory)
