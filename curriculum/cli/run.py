"""Running one job, and saying how it goes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from curriculum.checks import CurriculumError, Resumable
from curriculum.cli import summary
from curriculum.cli.dry_run import describe_data, show_plan
from curriculum.store.result import Result, sources_table
from curriculum.terminal import say, table
from curriculum.training.job import Job
from curriculum.training.onlooker import Onlooker
from curriculum.training.plan import Plan

if TYPE_CHECKING:
    import keras


def run(job: Job, label: str = "", threads: int | None = None) -> Result:
    """`label` is the job's name in a sweep, where output is brief."""
    path = job.folder.path
    if job.settings.dry_run:
        show_plan(job.settings, job.plan())
        return Result()
    if job.is_finished:
        say(f"{summary.shown(path)} is already finished. {summary.outcome(job.result)}")
        if job.result.stopped_by == "target" and not label:
            say("To train on, add target_accuracy=null and max_steps=N.")
        return job.result
    onlooker = _Brief(label) if label else _Talkative(job)
    try:
        job.run(onlooker if job.is_chief else Onlooker(), threads)
    except (KeyboardInterrupt, SystemExit):
        if job.is_chief and not label and job.result.status == "interrupted":
            say(f"\nStopped at step {job.result.steps:,}. To continue:", error=True)
            say(f"  {summary.resume_command(path)}", error=True)
        raise
    except Resumable as error:
        if not job.folder.config.exists():
            raise
        raise CurriculumError(f"{error} To continue:\n  {summary.resume_command(path)}") from error
    if label:
        say(f"[{label}] {summary.outcome(job.result)}")
    elif job.is_chief:
        if job.result.classes:
            say(summary.by_class(job.result, job.folder))
        if job.result.wrong_label_share is not None:
            say(summary.wrong_labels(job.result.wrong_label_share, job.folder))
        if job.result.sources:
            say(table(sources_table(job.result.sources)))
        say(f"{summary.outcome(job.result)}\n{summary.whereabouts(path)}")
    return job.result


class _Brief(Onlooker):
    def __init__(self, label: str = "") -> None:
        self._prefix = f"[{label}] " if label else ""

    def started(self, plan: Plan) -> None:
        say(f"{self._prefix}started")

    @contextmanager
    def watching(self, plan: Plan) -> Iterator[list[keras.callbacks.Callback]]:
        from curriculum.cli.progress import Progress

        with closing(
            Progress(plan.usual_steps, bar=not self._prefix, prefix=self._prefix)
        ) as progress:
            yield [progress]


class _Talkative(_Brief):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def started(self, plan: Plan) -> None:
        chosen = " ".join(f"{group}={option}" for group, option in self._job.choices.items())
        seconds = self._job.settings.max_seconds
        limits = [
            f"{plan.max_steps:,} steps" if plan.max_steps else "",
            f"{seconds:g} s" if seconds else "",
        ]
        budget = " or ".join(filter(None, limits))
        verb = "Resuming" if self._job.resuming else "Training"
        say(f"{verb} {chosen}, for up to {budget}.\n{describe_data(plan)}")
        self._exact = plan.splits.problem.kind != "regression"

    def noted(self, text: str) -> None:
        say(text)

    def compiled(self, parameters: int, path: str) -> None:
        say(f"Model: {parameters:,} parameters. Path: {path}.")

    def tried(self, inputs: Sequence[object], truths: list[str], answers: list[str]) -> None:
        say(summary.samples(inputs, truths, answers, self._exact))
