"""What Hydra calls for each job of `curriculum.train`."""

import contextlib
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from curriculum.runs import job, schema, sweep  # noqa: F401  (schema registers itself)
from curriculum.runs.command import plain
from curriculum.runs.resume import GROUPS, resume


def launch(hydra_config: DictConfig) -> float | None:
    """Run the job, and return its validation accuracy (R² for regression) for Hydra's sweepers."""
    hydra = HydraConfig.get()
    path = Path(hydra.runtime.output_dir)
    choices = {group: hydra.runtime.choices.get(group) for group in GROUPS}
    choices = {group: option for group, option in choices.items() if option}
    try:
        config = plain(hydra_config)
        if config["resume"]:
            result = resume(Path(config["resume"]))
        elif hydra.mode == RunMode.MULTIRUN:
            result = sweep.run_job(config, path, choices, hydra.launcher)
        else:
            result = job.run(config, path, choices)
    finally:
        # Hydra made the folder before anything was checked. Workers may share it, so it stays.
        if hydra_config.distribute != "multi_worker":
            with contextlib.suppress(OSError):
                path.rmdir()
                if path.parent.name == "runs":
                    path.parent.rmdir()
    return result.get(f"val_{result.get('metric')}")
