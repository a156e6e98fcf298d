"""python -m curriculum.trace optimizer=ftrl loss=mae: follow one variable under an optimizer."""

import hydra
from omegaconf import DictConfig

from curriculum.runs.command import CONFIG_FOLDER, run_command
from curriculum.runs.tracing import launch


@hydra.main(config_path=str(CONFIG_FOLDER), config_name="trace", version_base="1.3")
def main(config: DictConfig) -> None:
    launch(config)


if __name__ == "__main__":
    run_command(main)
