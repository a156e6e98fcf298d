"""From the config's model and optimizer to something compiled, on the quickest path."""

import inspect
import os
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from curriculum.checks import CurriculumError
from curriculum.data import keras_internals
from curriculum.data.columns import leaves
from curriculum.data.forward import compile_meanwhile
from curriculum.data.measure import all_layers
from curriculum.models.fused_gru import FusedBiGru, fuse, uses_cudnn
from curriculum.runs.command import instantiate
from curriculum.tasks import Problem, Splits

STEPS_PER_CALL = 32
BYTES_A_PARAMETER = 32  # weights, gradients, optimizer state, and copies for checkpoints


@dataclass
class Compiled:
    model: Any  # what trains
    stock: Any  # the same weights in the layers that the builder made; this is what is saved
    pad_batches: bool
    path: str  # how it runs, in words


def build_model(config: dict[str, Any], splits: Splits) -> keras.Model:
    """A new, uncompiled model whose outputs suit the task: probabilities, where it has classes."""
    problem = splits.problem
    builder = instantiate("model", config["model"], _partial_=True)
    offered = {
        "problem": problem,
        "input_shape": problem.input_shape,
        "output_shape": problem.output_shape,
        "num_outputs": problem.output_shape[-1],
    }
    try:
        signature = inspect.signature(builder)
        wanted = {
            k: v for k, v in offered.items() if k in signature.parameters.keys() - builder.keywords
        }
        signature.bind(**wanted)
    except (TypeError, ValueError) as error:
        raise CurriculumError(
            f"The model's config does not suit {config['model']['_target_']}: {error}. For a "
            f"builder of your own, start from model=custom; it may ask for {', '.join(offered)}."
        ) from error
    model = builder(**wanted)
    if not isinstance(model, keras.Model):
        raise CurriculumError(f"A model builder must return a keras.Model. Received: {model!r}")
    model = model if _is_built_in(config) else adapt(model, splits)
    needed = BYTES_A_PARAMETER * model.count_params()
    if hasattr(os, "sysconf") and needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise CurriculumError(
            f"Training {model.count_params():,} parameters needs about {needed / 1e9:.0f} GB, "
            "which is more than this machine's memory."
        )
    return model


def adapt(model: keras.Model, splits: Splits) -> keras.Model:
    """Check a user's model against the task, and add the last activation if it gives logits."""
    problem, x = splits.problem, splits.train.take(np.arange(min(8, len(splits.train))))[0]
    try:
        output = ops.convert_to_numpy(model(x, training=False))
    except (ValueError, TypeError, tf.errors.OpError) as error:
        reason = " ".join(str(error).replace("\x1b[1m", "").replace("\x1b[0m", "").split())[:300]
        raise CurriculumError(
            f"The model does not take this task's inputs, of shape {problem.input_shape}: {reason}"
        ) from error
    binary = problem.kind == "classes" and problem.output_shape == (2,) and output.shape[1:] == (1,)
    if output.shape[1:] != problem.output_shape and not binary:
        raise CurriculumError(
            f"The model gives shape {output.shape[1:]}; the task needs {problem.output_shape}."
        )
    if problem.kind == "regression":
        return model
    activation = "sigmoid" if binary or problem.kind == "multilabel" else "softmax"
    last = getattr(list(all_layers(model))[-1], "activation", None)
    in_range = output.min() >= 0 and output.max() <= 1
    if activation == "softmax" and in_range and np.allclose(output.sum(axis=-1), 1, atol=1e-3):
        return model
    if last is keras.activations.sigmoid:
        return model
    return keras.Sequential(
        [keras.Input(problem.input_shape), model, layers.Activation(activation)]
    )


def compile_model(config: dict[str, Any], stock: Any, splits: Splits, optimizer: Any) -> Compiled:
    model, problem = fuse(stock), splits.problem
    parts = list(all_layers(model))
    without_xla = _why_not_xla(model, parts, splits)
    steps_per_call = 1 if keras_internals.is_distributed(model) else STEPS_PER_CALL
    x, y, _ = splits.train.take(np.arange(1))
    binary = problem.kind == "classes" and _output_width(stock, x) == 1
    model.compile(
        optimizer=optimizer,
        loss="binary_crossentropy" if binary else LOSSES[problem.kind],
        weighted_metrics=_metrics(problem, binary),
        jit_compile=not without_xla,
        steps_per_execution=steps_per_call,
    )
    keras_internals.build_training_state(model, (x, y))  # or the first step is traced twice
    words = [f"no XLA ({without_xla})" if without_xla else "XLA"]
    if steps_per_call > 1:
        words.append(f"{steps_per_call} steps a call")
    if any(isinstance(layer, FusedBiGru) for layer in parts):
        words.insert(0, "fused GRU")
    # A built-in model's rows do not affect each other, and predicting does not change it.
    spare_compiling = _is_built_in(config) and not without_xla
    if spare_compiling:
        compile_meanwhile(model, splits.validation)
    return Compiled(model, stock, spare_compiling, ", ".join(words))


LOSSES = {
    "multilabel": "binary_crossentropy",
    "classes": "sparse_categorical_crossentropy",
    "regression": "mean_squared_error",
}


def _is_built_in(config: dict[str, Any]) -> bool:
    target = config["model"]["_target_"]
    return target.startswith("curriculum.models.") and not target.endswith("from_file")


def _output_width(model: Any, x: Any) -> int:
    outputs = getattr(model, "outputs", None) or leaves(model(x, training=False))
    return outputs[0].shape[-1]


def _why_not_xla(model: Any, parts: list[Any], splits: Splits) -> str:
    if keras_internals.is_distributed(model):
        return "distributed"
    if splits.train.ragged:
        return "lengths vary"
    if any(map(uses_cudnn, parts)):
        return "cuDNN"
    if not all(layer.supports_jit for layer in parts):
        return "a layer lacks support"
    convolves = any("Conv" in type(layer).__name__ for layer in parts)
    if convolves and not tf.config.get_visible_devices("GPU"):
        return "convolutions are quicker without it on a CPU"
    return ""


def _metrics(problem: Problem, binary: bool) -> list[Any]:
    def right(y: Any, output: Any) -> Any:
        if problem.kind == "multilabel" or binary:
            return ops.equal(
                output > 0.5, ops.reshape(ops.cast(y, "float32"), ops.shape(output)) > 0.5
            )
        chosen = ops.argmax(output, axis=-1)
        return ops.equal(chosen, ops.reshape(ops.cast(y, chosen.dtype), ops.shape(chosen)))

    def all_right(y: Any, output: Any) -> Any:
        each = right(y, output)
        return ops.all(each, axis=list(range(1, len(each.shape)))) if len(each.shape) > 1 else each

    def mean_of(function: Any, name: str) -> Any:
        return keras.metrics.MeanMetricWrapper(function, name=name)

    if problem.kind == "regression":
        return []
    each_output = [
        mean_of(lambda y, output, k=k: right(y[:, k], output[:, k]), f"{name}_accuracy")
        for k, name in enumerate(problem.output_names)
    ]
    return [mean_of(all_right, "accuracy"), *each_output]


def save_plain(model: keras.Model, path: Any) -> None:
    """Save without the optimizer and metrics, which plain Keras could not rebuild."""
    with keras_internals.as_if_uncompiled(model):
        model.save(path)
