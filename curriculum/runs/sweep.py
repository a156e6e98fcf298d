"""A sweep's job runs in a process of its own: it inherits no state, and leaves no memory behind."""

import contextlib
import functools
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from curriculum.backend import load_keras
from curriculum.checks import CurriculumError
from curriculum.runs import job, setup, summary
from curriculum.runs.folder import RunFolder
from curriculum.terminal import BAD_INPUT, INTERRUPTED, exit_on_error, say

TERMINATED = 128 + signal.SIGTERM
SECONDS_BETWEEN_LOOKS = 0.1


class JobFailed(CurriculumError):
    pass


def run_job(
    config: dict[str, Any], path: Path, choices: Mapping[str, str], launcher: Mapping[str, Any]
) -> dict[str, Any]:
    """Train, resume or skip one job, according to what its folder holds."""
    folder, config, label = RunFolder(path), job.with_absolute_paths(config), path.name
    if "n_jobs" in launcher and (sweep := multiprocessing.parent_process()):
        _end_with(sweep.pid)
    try:
        setup.check(config)
        if config["dry_run"]:
            say(f"[{label}]")
        if config["dry_run"] or job.is_finished(config, job.earlier_result(config, folder)):
            return job.run(config, path, choices, resuming=True, label=label)
        code = _in_child_process(config, path, choices, label, _share_of_cores(launcher))
    except CurriculumError as error:
        say(f"[{label}] Error: {error}", error=True)
        _note_failure(folder, config, choices, str(error))
        code = BAD_INPUT
    if code in (INTERRUPTED, TERMINATED):
        again = f"hydra.sweep.dir={summary.shown(path.parent)}"
        say(f"[{label}] Stopped. To continue, run the same command with {again}", error=True)
        sys.exit(code)
    if code:
        say(f"[{label}] FAILED (exit status {code}). The other jobs go on.", error=True)
        if code < 0 and folder.read_result().get("status") == "running":
            folder.write_result(
                folder.read_result() | {"status": "failed", "error": f"signal {-code}"}
            )
        raise JobFailed(f"Not every job succeeded; the first to fail was {label}.")
    return folder.read_result()


@functools.cache
def _end_with(parent: int) -> None:
    """A joblib worker would outlive a killed sweep, and go on to the jobs that it has queued."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(SECONDS_BETWEEN_LOOKS)
        os._exit(TERMINATED)  # its job notices, saves and stops

    threading.Thread(target=watch, daemon=True).start()


def _share_of_cores(launcher: Mapping[str, Any]) -> int | None:
    if "n_jobs" not in launcher:
        return None
    import joblib

    return max(1, joblib.cpu_count() // joblib.effective_n_jobs(launcher["n_jobs"]))


def _in_child_process(*arguments: Any) -> int:
    forks = sys.platform == "linux"
    if forks:
        load_keras()  # once for all the jobs
    context: Any = multiprocessing.get_context("fork" if forks else "spawn")
    # submitit ignores SIGTERM, and leaves through SystemExit on a signal of its own.
    handles_sigterm = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    child = context.Process(target=_child, args=(handles_sigterm, *arguments))
    child.start()
    if handles_sigterm:
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    try:
        child.join()
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        if child.is_alive():
            os.kill(child.pid, signal.SIGINT)
            child.join()  # it saves first
        if handles_sigterm:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
    return TERMINATED if child.exitcode == -signal.SIGTERM else child.exitcode


def _child(
    handles_sigterm: bool,
    config: dict[str, Any],
    path: Path,
    choices: Mapping[str, str],
    label: str,
    threads: int | None,
) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not handles_sigterm:
        for number in (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    with exit_on_error(f"[{label}] "):
        try:
            job.run(config, path, choices, resuming=True, label=label, threads=threads)
        except Exception as error:
            _note_failure(RunFolder(path), config, choices, str(error) or traceback.format_exc())
            raise


def _stop_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGINT)


def _note_failure(
    folder: RunFolder, config: dict[str, Any], choices: Mapping[str, str], error: str
) -> None:
    """Leave a trace of a job that failed before it began, so that a report lists it."""
    if folder.is_empty() and not config["dry_run"]:
        with contextlib.suppress(CurriculumError):
            folder.write_config(config)
            folder.write_result({"status": "failed", "error": error, "choices": dict(choices)})
