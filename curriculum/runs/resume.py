"""`resume=RUN`: the run's own config, with whatever else was typed laid over it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from curriculum import checks
from curriculum.runs import job
from curriculum.runs.folder import RunFolder

GROUPS = ("task", "model", "schedule", "optimizer", "lr_schedule", "difficulty", "experiment")


def folder_to_resume(arguments: Sequence[str]) -> Path | None:
    """Read before Hydra does: its grammar rejects the `=` and `,` in a sweep job's folder name."""
    named = [
        item.partition("=")[2].strip("'\"") for item in arguments if item.startswith("resume=")
    ]
    return Path(named[-1]).expanduser() if named and named[-1] != "null" else None


def resume(path: Path, arguments: Sequence[str] = ()) -> dict[str, Any]:
    folder = RunFolder(path)
    config, choices = folder.read_config(), folder.read_result().get("choices", {})
    if {"-m", "--multirun"} & set(arguments):
        raise checks.CurriculumError(
            "`resume` takes one run. To continue a sweep, run it again with hydra.sweep.dir=FOLDER."
        )
    typed = [a for a in arguments if "=" in a and not a.startswith(("resume=", "hydra", "-"))]
    merged, typed_choices = OmegaConf.create(config), dict(choices)
    for override in OverridesParser.create().parse_overrides(typed):
        key, value = override.key_or_group, override.value()
        if key in GROUPS:
            typed_choices[key] = value if choices else None
        elif override.is_sweep_override() or override.is_delete():
            raise checks.CurriculumError(f"`resume` cannot take {override.input_line}.")
        else:
            OmegaConf.update(merged, key, value)
    checks.unchanged(choices, typed_choices, f"These settings would alter what {path} has trained:")
    updated: Any = OmegaConf.to_container(merged)
    return job.run(updated, path.absolute(), choices, resuming=True)
