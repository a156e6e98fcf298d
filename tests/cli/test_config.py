import subprocess
import sys

import numpy as np
import pytest

from curriculum import schedules
from curriculum.cli.command import CONFIG_FOLDER, job_name
from curriculum.cli.dry_run import show_plan
from curriculum.training import modelling
from curriculum.training.learning_rate import build_optimizer
from curriculum.training.plan import lay_out
from tests.support import ROOT, TINY, settings


def options(group):
    return sorted(path.stem for path in (CONFIG_FOLDER / group).glob("*.yaml"))


@pytest.mark.parametrize("name", [name for name in options("schedule") if "mix" not in name])
def test_every_schedule_lays_out_exactly_the_budget(name, capsys):
    config = settings(*TINY, f"schedule={name}", "max_steps=1001")
    show_plan(config, lay_out(config))
    assert "1,001 steps." in capsys.readouterr().out


@pytest.mark.parametrize("name", options("optimizer"))
def test_every_optimizer_builds(name):
    optimizer, _ = build_optimizer(settings(f"optimizer={name}"), 10)
    assert type(optimizer).__name__.lower() == name.removesuffix("_classic")
    assert type(optimizer).__module__.startswith("curriculum") == (name == "ftrl")


@pytest.mark.parametrize("name", options("experiment"))
def test_every_experiment_is_valid(name):
    assert isinstance(settings(f"experiment={name}").schedule, schedules.Schedule)


@pytest.mark.parametrize("name", ["bigru", "bigru_quick", "mlp", "cnn", "suitable"])
def test_every_model_suits_addition(name):
    config = settings("task=addition", "task.per_level=99", f"model={name}")
    splits = lay_out(config).splits
    output = modelling.build_model(config, splits).model(splits.test.take(np.arange(2))[0])
    assert output.numpy().sum(axis=-1) == pytest.approx(np.ones((2, 5)))


def test_the_schedule_never_changes_the_model_and_budgets_are_equal():
    decay, uniform = (
        settings(f"schedule={name}", "optimizer=ftrl") for name in ("decay", "uniform")
    )
    assert decay.model == uniform.model
    assert lay_out(decay).horizon == lay_out(uniform).max_steps == 23_550


def test_cosine_ends_with_the_plan():
    config = settings(*TINY, "schedule=decay", "schedule.epochs=[3]", "lr_schedule=cosine")
    optimizer, _ = build_optimizer(config, lay_out(config).horizon)
    rates = []
    for step in (0, 24, 48):  # six epochs of eight steps
        optimizer.iterations.assign(step)
        rates.append(float(optimizer.learning_rate) / config.optimizer.arguments["learning_rate"])
    assert rates == pytest.approx([1, 0.505, 0.01])


def test_job_names_are_safe_and_distinct():
    assert job_name(["seed=1", "threads=2", "a=b"]) == "a=b,seed=1"
    assert "/" not in job_name(["path=../a/b"])
    assert job_name(["path=a/b"]) != job_name(["path=a b"])


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--help", "schedule: bandit, chain, decay"),
        ("schedule=decay dry_run=true", "In all: 150 epochs, 23,550 steps"),
        ("schedule=decay max_steps=9 dry_run=true", "Never trained on: 199,712 examples"),
        ("optimzer=ftrl", "Error: Could not override 'optimzer'"),
        ("schedule=decy", "Could not find 'schedule/decy'"),
        ("seed=one", "'one'"),
        ("optimizer.learning_rate=-1", "`optimizer.learning_rate` must be a number in [0, inf)"),
        ("+optimizer.speed=1", "Received: 'speed'"),
        ("schedule=decay schedule.epochs=[5,0]", "`epochs` must be"),
        ("model.activation=rleu", "one of relu, tanh"),
        ("task=files", "task.path"),
        ("task=files task.path=absent.csv task.label=y", "absent.csv does not exist"),
        ("resume=absent", "not a run folder"),
        ("distribute=multi_worker", "needs TF_CONFIG"),
    ],
)
def test_answers_that_need_no_tensorflow(tmp_path, arguments, said):
    code = (
        f"import sys, runpy; sys.path.insert(0, {str(ROOT)!r}); sys.modules['keras'] = None; "
        "sys.modules['tensorflow'] = None; "
        "runpy.run_module('curriculum.train', run_name='__main__')"
    )
    command = [sys.executable, "-c", code, *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert said in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert done.returncode == (0 if "dry_run" in arguments or "help" in arguments else 1)
    assert not list(tmp_path.iterdir())
