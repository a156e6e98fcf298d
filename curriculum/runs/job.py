"""One run, from claiming its folder to its result: new, resumed or extended."""

import contextlib
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from curriculum import checks
from curriculum.checks import CurriculumError, Resumable
from curriculum.runs import engine, setup, summary
from curriculum.runs.dry_run import describe_data, show_plan
from curriculum.runs.folder import RunFolder, write_json
from curriculum.storage import claim
from curriculum.terminal import say

# None of these alters what is already trained. Paths may move: the data's fingerprint decides.
FREE_ON_RESUME = (
    *("max_steps", "target_accuracy", "checkpoint_seconds", "distribute", "threads"),
    *("dry_run", "resume", "task.path", "task.folder", "task.validation", "task.test"),
)
OURS = "curriculum."
PATH_KEYS = (
    *(("task", key) for key in ("path", "folder", "validation", "test")),
    *((group, "path") for group in ("model", "difficulty")),
)


def run(
    config: dict[str, Any],
    path: Path,
    choices: Mapping[str, str],
    *,
    resuming: bool = False,
    label: str = "",
    threads: int | None = None,
) -> dict[str, Any]:
    """Train `config` in the folder `path`, and return what result.json holds.

    Args:
        choices: the option chosen in each config group, which names the run in reports.
        resuming: continue the run that the folder holds, if any.
        label: the job's name in a sweep.
        threads: this job's share of the cores, unless the config sets `threads`.
    """
    folder, config = RunFolder(path), with_absolute_paths(config)
    setup.check(config)
    chief = engine.is_chief(config["distribute"])
    earlier = earlier_result(config, folder) if resuming else {}
    if config["dry_run"]:
        show_plan(config, setup.prepare(config, earlier.get("horizon")))
        return {}
    if is_finished(config, earlier):
        say(f"{summary.shown(path)} is already finished. {summary.outcome(earlier)}")
        if earlier["stopped_by"] == "target" and not label:
            say("To train on, add target_accuracy=null and max_steps=N.")
        return earlier

    _refuse_used_folder(folder, chief and not resuming)
    prepared = setup.prepare(config, earlier.get("horizon"))
    result = _opening_result(config, prepared, choices)
    result["target_raised"] = earlier.get("target_raised") or earlier.get("stopped_by") == "target"
    if "data_fingerprint" in earlier:
        before, now = [{"data": each["data_fingerprint"]} for each in (earlier, result)]
        checks.unchanged(before, now, f"The data has changed since {path} was trained:")
    if prepared.max_steps < earlier.get("steps", 0):
        raise CurriculumError(f"`max_steps` is below the {earlier['steps']} steps already trained.")
    lock = claim(path) if chief else None
    _refuse_used_folder(folder, chief and not resuming)  # another process may have won the race

    def note(**fields: Any) -> None:
        result.update(fields)
        if chief:
            folder.write_result(result)

    previous_handler = signal.getsignal(signal.SIGTERM)
    if previous_handler == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if chief:
            folder.write_config(config | {"resume": None})
            note(steps=earlier.get("steps", 0), epochs=earlier.get("epochs", 0))
            if prepared.splits.codec:
                write_json(folder.codec, prepared.splits.codec.to_json())
            say(f"[{label}] started" if label else _opening_words(result, prepared, resuming))
        strategy = engine.start(config["threads"] or threads, config["distribute"])
        from curriculum.runs.training import Training

        Training(config, prepared, folder, result, chief, label).train(strategy)
        note(status="completed")
    except (KeyboardInterrupt, SystemExit):
        note(status="interrupted")
        if chief and not label:
            say(f"\nStopped at step {result['steps']:,}. To continue:", error=True)
            say(f"  {summary.resume_command(path)}", error=True)
        raise
    except Exception as error:
        with contextlib.suppress(CurriculumError):  # the disk may be the trouble
            note(status="failed", error=str(error) or repr(error))
        if isinstance(error, Resumable):
            raise CurriculumError(
                f"{error} To continue:\n  {summary.resume_command(path)}"
            ) from error
        raise
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        if lock:
            lock.release()
    if label:
        say(f"[{label}] {summary.outcome(result)}")
    elif chief:
        say(f"{summary.outcome(result)}\n{summary.whereabouts(path)}")
    return result


def earlier_result(config: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
    """The result so far of the run in `folder`, once it is clear that `config` continues it."""
    if folder.is_empty():
        return {}
    result, saved = folder.read_result(), folder.read_config()
    old, new = (
        {key: value for key, value in checks.flatten(each).items() if key not in FREE_ON_RESUME}
        for each in (saved, config)
    )
    if (config["target_accuracy"] or 2) < (saved["target_accuracy"] or 2):
        # A lower target might have stopped the run before now.
        old["target_accuracy"], new["target_accuracy"] = (
            each["target_accuracy"] for each in (saved, config)
        )
    checks.unchanged(old, new, f"These settings would alter what {folder.path} has trained:")
    return result


def is_finished(config: dict[str, Any], earlier: dict[str, Any]) -> bool:
    if earlier.get("status") != "completed":
        return False
    if earlier["stopped_by"] == "target":
        return config["target_accuracy"] == earlier["target_accuracy"]
    return earlier["stopped_by"] != "budget" or config["max_steps"] in (None, earlier["steps"])


def with_absolute_paths(config: dict[str, Any]) -> dict[str, Any]:
    """So that a run can be resumed from another working directory."""
    for group, key in PATH_KEYS:
        node = config[group]
        built_in = isinstance(node, dict) and str(node.get("_target_", OURS)).startswith(OURS)
        if built_in and isinstance(node.get(key), str):
            config = config | {group: node | {key: str(Path(node[key]).expanduser().absolute())}}
    return config


def _refuse_used_folder(folder: RunFolder, must_be_empty: bool) -> None:
    if must_be_empty and not folder.is_empty():
        raise CurriculumError(
            f"{folder.path} is not empty, and a new run never overwrites one. Choose another "
            f"hydra.run.dir, or continue it:\n  {summary.resume_command(folder.path)}"
        )


def _opening_result(
    config: dict[str, Any], prepared: setup.Setup, choices: Mapping[str, str]
) -> dict[str, Any]:
    splits = prepared.splits
    return {
        "status": "running",
        "steps": 0,
        "epochs": 0,
        "test_accuracy": None,
        "train_seconds": 0.0,
        "metric": splits.problem.metric,
        "validation_size": len(splits.validation),
        "target_accuracy": config["target_accuracy"],
        "max_steps": prepared.max_steps,
        "horizon": prepared.horizon,
        "choices": dict(choices),
        "data_fingerprint": {
            name: getattr(splits, name).fingerprint for name in ("train", "validation", "test")
        },
        "versions": engine.versions(),
    }


def _opening_words(result: dict[str, Any], prepared: setup.Setup, resuming: bool) -> str:
    chosen = " ".join(f"{group}={option}" for group, option in result["choices"].items())
    verb = "Resuming" if resuming else "Training"
    return f"{verb} {chosen}, for up to {prepared.max_steps:,} steps.\n{describe_data(prepared)}"
