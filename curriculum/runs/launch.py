"""What Hydra calls for each job of `curriculum.train`."""

from contextlib import nullcontext
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from curriculum.runs import job, sweep
from curriculum.runs.command import plain, readable_errors, removed_if_unused
from curriculum.runs.resume import GROUPS, resume


def launch(hydra_config: DictConfig) -> float | None:
    """Run the job, and return its validation accuracy (R² for regression) for Hydra's sweepers."""
    hydra = HydraConfig.get()
    path = Path(hydra.runtime.output_dir)
    choices = {group: option for group in GROUPS if (option := hydra.runtime.choices.get(group))}
    sweeping = hydra.mode == RunMode.MULTIRUN
    # A sweep's error goes to Hydra, which lets the other jobs run before it raises.
    with nullcontext() if sweeping else readable_errors(), removed_if_unused(path):
        config = plain(hydra_config)
        if config["resume"]:
            result = resume(Path(config["resume"]))
        elif sweeping:
            result = sweep.run_job(config, path, choices, hydra.launcher)
        else:
            result = job.run(config, path, choices)
    return result.get(f"val_{result.get('metric')}")
