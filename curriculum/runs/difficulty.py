"""The `difficulty` configs that need a model."""

from typing import Any

import keras
import numpy as np

from curriculum import scoring
from curriculum.data.dataset import ShardedDataset
from curriculum.models import from_file
from curriculum.runs import modelling
from curriculum.runs.command import instantiate
from curriculum.tasks import Splits


def score(config: dict[str, Any], splits: Splits) -> np.ndarray:
    settings = config["difficulty"]
    data = ShardedDataset(splits.train, batch_size=config["batch_size"], seed=config["seed"])

    def compiled(stock: keras.Model) -> Any:
        optimizer = instantiate("optimizer", config["optimizer"])
        return modelling.compile_model(config, stock, splits, optimizer).model

    def build() -> Any:
        return compiled(modelling.build_model(config, splits))

    if settings["kind"] == "teacher":
        teacher = modelling.adapt(from_file(settings["path"]), splits)
        return scoring.teacher_loss(data, compiled(teacher))
    if settings["kind"] == "cross_validated":
        return scoring.cross_validated_loss(data, build, settings["folds"], settings["passes"])
    return scoring.learned_epoch(data, build, settings["passes"])
