import json
import shutil
import subprocess

import numpy as np
import pytest

from experiments.common import saved_weights
from tests.support import TINY, finish, result, rows, run, start, wait_for

# An odd batch size, short last batches and clipping: each is wrong in plain Keras.
SHARED = [*TINY[:5], "model=mlp", "model.hidden_units=[8]", "target_accuracy=null", "max_steps=200"]
SHARED += [
    "batch_size=15",
    "optimizer=sgd",
    "optimizer.learning_rate=0.3",
    "optimizer.global_clipnorm=0.2",
]
JOBS = {
    "decay": [*SHARED, "schedule=decay", "schedule.epochs=[3,2]", "attempts=1"],
    "mastery": [*SHARED, "schedule=mastery", "schedule.threshold=0.5", "schedule.patience=2"],
}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    home = tmp_path_factory.mktemp("alone")
    for name, job in JOBS.items():
        run("train", *job, f"hydra.run.dir={name}", cwd=home)
    return home


@pytest.fixture
def workers(tmp_path):
    """Starts two workers in a network namespace that has only loopback."""
    if not shutil.which("ip") or subprocess.run(["sh", "-c", "unshare -rn true"]).returncode:
        pytest.skip("needs unshare, ip, and the right to make a network namespace")
    script = "ip link set lo up && echo ready && exec cat"
    holder = subprocess.Popen(
        ["unshare", "-rn", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    assert holder.stdout.readline() == b"ready\n"
    enter, started = ["nsenter", "--preserve-credentials", "-U", "-n", "-t", str(holder.pid)], []

    def launch(*arguments, command="train"):
        for index in range(2):
            cluster = {"worker": ["127.0.0.1:23456", "127.0.0.1:23457"]}
            env = {
                "TF_CONFIG": json.dumps(
                    {"cluster": cluster, "task": {"type": "worker", "index": index}}
                )
            }
            started.append(
                start(
                    command,
                    *arguments,
                    "distribute=multi_worker",
                    cwd=tmp_path,
                    env=env,
                    prefix=enter,
                )
            )
        return started[-2:]

    yield launch
    for process in (holder, *started):
        process.kill()


def assert_same(folder, reference):
    assert saved_weights(folder) == pytest.approx(saved_weights(reference), abs=1e-5)
    ours, theirs = (
        np.array(
            [
                [float(row[k]) for k in ("steps", "stage", "examples_seen", "loss", "accuracy")]
                for row in rows(each / "history.csv")
            ]
        )
        for each in (folder, reference)
    )
    assert ours[:, :3].tolist() == theirs[:, :3].tolist()
    assert ours[:, 3:] == pytest.approx(theirs[:, 3:], abs=1e-5)
    assert len(set(ours[:, 1])) > 2


@pytest.mark.parametrize("name", JOBS)
def test_two_devices_match_one(tmp_path, alone, name):
    done = run("train", *JOBS[name], "distribute=mirrored", "hydra.run.dir=out", cwd=tmp_path)
    assert "2 replicas" in done.stdout
    assert_same(tmp_path / "out", alone / name)


def test_a_run_moves_from_one_process_to_two_workers(tmp_path, alone, workers):
    run("train", *JOBS["decay"], "max_steps=7", "hydra.run.dir=out", cwd=tmp_path)
    chief, other = map(finish, workers("resume=out", "max_steps=200"))
    assert ("Run folder" in chief.stdout, other.stdout) == (True, "")
    assert_same(tmp_path / "out", alone / "decay")


def test_workers_share_a_stream_out_and_refuse_one_that_differs(workers):
    both = workers("alike", command="tests.cli.stream_worker")
    first, second = (json.loads(finish(worker).stdout) for worker in both)
    assert (len(first), len(second), len({*first, *second})) == (40, 40, 80)
    assert sorted(first + second)[-21:] == list(range(1000, 1021))
    for worker in workers("differing", command="tests.cli.stream_worker"):
        assert "differs between the workers" in finish(worker, 1).stderr


def test_a_lost_worker_ends_the_run_and_one_process_resumes_it(tmp_path, alone, workers):
    chief, other = workers(*JOBS["mastery"], "checkpoint_seconds=0", "hydra.run.dir=out")
    wait_for(
        lambda: [p for p in tmp_path.glob("out/checkpoints/step*") if int(p.stem[5:]) > 60], chief
    )
    other.kill()
    said = finish(chief, 1).stderr
    assert "Lost a worker" in said
    assert "resume=out" in said
    assert result(tmp_path / "out")["steps"] < 200
    run("train", "resume=out", "distribute=none", cwd=tmp_path)
    assert_same(tmp_path / "out", alone / "mastery")
