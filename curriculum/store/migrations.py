"""From what released versions stored to today's formats."""

import math
from typing import Any

from curriculum import checks
from curriculum.archive import State

FILES = "curriculum.tasks.files.task.Files"
GENERATED_TASKS = ("curriculum.tasks.FizzBuzz", "curriculum.tasks.Addition")
MODEL_FILE = "curriculum.models.from_file"
# The settings that format 2 added, with the values under which a run goes on as it began.
ADDED_AT_TOP = {
    "data_seed": None,
    "max_seconds": None,
    "repeat": None,
    "validations": None,
    "metric": "auto",
    "class_weight": None,
    "model_outputs": "auto",
}
ADDED_BY_TARGET: dict[str, State] = {
    "curriculum.schedules.Mastery": {"full_at": 0.6},
    "curriculum.schedules.SelfPaced": {"recorded": False},
    FILES: {
        "text": [],
        "split": "rows",
        "group": None,
        "time": None,
        "source": None,
        "target": None,
        "scale_label": True,
        "day_first": None,
        "pictures": None,
        "class_level": -1,
        "augment": "none",
    },
    "curriculum.models.suitable": {"any_size": False},
}
# Where a stored run may differ from today's defaults, without the user having asked for it.
CHANGED_DEFAULTS = (
    *("data_seed", "class_weight", "model_loss", "validations", "lr_schedule"),
    *("schedule.mix", "schedule.recorded", "model.any_size", "task.augment"),
    *("task.split", "task.scale", "task.scale_label", "task.class_level"),
)


def config_from_earlier(config: State) -> State:
    if "data_seed" in config:
        return config

    def upgraded(node: object) -> object:
        if not isinstance(node, dict):
            return node
        return ADDED_BY_TARGET.get(str(node.get("_target_")), {}) | node

    # Format 1 stored any key that was typed, and read none of these.
    config = {key: upgraded(node) for key, node in config.items()} | ADDED_AT_TOP
    # Where today's default changes nothing, earlier runs and later ones are seeds of one group.
    task, model = (str(checks.flatten(config).get(f"{key}._target_")) for key in ("task", "model"))
    if task in GENERATED_TASKS:
        config["class_weight"] = "auto"
    config["audit"] = task not in GENERATED_TASKS
    config["model_loss"] = is_built_in_model(model)
    return config


def is_built_in_model(target: str) -> bool:
    return target.startswith("curriculum.models.") and target != MODEL_FILE


def codec_from_earlier(codec: State) -> State:
    """Format 1 had one shape for all pictures, and dropped their transparency."""
    if "image_shape" in codec:
        shape = codec.pop("image_shape")
        names = [name for name, form in codec.get("arrays", {}).items() if form["shape"] == shape]
        codec["pictures"] = {n: {"shape": shape, "background": None, "deep": False} for n in names}
    return codec


def checkpoint_from_1(state: State, identity: State) -> State:
    """Version 1 described fewer of a schedule's settings, and kept less of the sampler's state."""
    schedule = _filled_in(state["identity"]["schedule"], identity["schedule"])
    state["identity"]["schedule"] = schedule
    batch_size = state["identity"]["data"]["batch_size"]
    _upgrade_callbacks(state["callbacks"], batch_size)
    if closed := state.pop("callbacks_after_epoch", None):
        _upgrade_callbacks(closed, batch_size)
        state["after_epoch"] = {"callbacks": closed}
    return state


def _filled_in(saved: Any, now: Any) -> Any:
    """`saved`, with whatever it does not say taken from `now`."""
    if isinstance(saved, dict) and isinstance(now, dict):
        return now | {key: _filled_in(value, now.get(key)) for key, value in saved.items()}
    if isinstance(saved, list) and isinstance(now, list) and len(saved) == len(now):
        return list(map(_filled_in, saved, now))
    was_only_named = (
        isinstance(saved, str) and isinstance(now, dict) and now.get("name", saved) == saved
    )
    is_now_hashed = isinstance(saved, list) and isinstance(now, str)
    return now if was_only_named or is_now_hashed else saved


def _upgrade_callbacks(callbacks: State, batch_size: int) -> None:
    history = callbacks.get("History", {}).get("history", {})
    for state in callbacks.values():
        if {"schedule", "lesson", "horizon", "position"} <= state.keys():
            _upgrade_sampler(state, history, batch_size)
        elif state.keys() == {"score", "wait", "steps", "weights"}:
            _upgrade_best(state, history)
        elif state.keys() == {"history", "timeline", "seconds"}:
            state.update(learning_rate=None, seen=None)


def _upgrade_sampler(state: State, history: dict[str, list[float]], batch_size: int) -> None:
    state.update(
        widest_share=max(history.get("open_share", []), default=0.0),
        shards_opened=True,
        reports=None,
        usage=None,
        evidence=None,
        streams=[],
        read_ahead=[],
        lessons=state["epoch"],
        clock=None,
        lesson_until=math.inf,
        open_epoch=None,
    )
    if state["lesson"]:
        size = len(state["lesson"]["indices"])
        state["position"] = min(size, state["position"] * batch_size)
        epoch = {"form": {}, "span": [0, size], "until": math.inf, "next_validation": 0.0}
        state["open_epoch"] = epoch
        state["lesson"]["attempt"] = int(state["lesson"]["logs"].get("attempt", 1))
        state["widest_share"] = max(state["widest_share"], state["lesson"]["open_share"])
    _add_first_steps(state["schedule"], [0, *history.get("steps", [])])


def _add_first_steps(schedule: State, steps_before_epoch: list[float]) -> None:
    """A combined schedule noted the epoch, but not the step, at which its present part began."""
    if {"part", "began", "parts"} <= schedule.keys():
        later = steps_before_epoch[schedule["began"] :] or [0]
        schedule["began_at_step"] = int(later[0] - steps_before_epoch[0])
        schedule["began_at_progress"] = 0.0  # only a budget in seconds goes by it
        for part in schedule["parts"]:
            _add_first_steps(part, later)


def _upgrade_best(state: State, history: dict[str, list[float]]) -> None:
    """`KeepBest` kept its score negated if the metric's name made it take lower for better."""
    score = state.pop("score")
    logged = {
        value for key, values in history.items() if key.startswith("val_") for value in values
    }
    was_negated = score not in logged and -score in logged
    state["best"] = None if state["steps"] is None else (-score if was_negated else score)
