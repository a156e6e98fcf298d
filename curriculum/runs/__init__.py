"""From a config to a run folder. The only home of Hydra."""
