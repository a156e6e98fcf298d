"""What the Hydra commands share: where the configs are, folder names, and readable errors."""

import hashlib
import os
import re
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from curriculum.checks import CurriculumError
from curriculum.terminal import exit_on_error, say_warnings
from curriculum.training.settings import INCIDENTAL, Config

_PACKAGE = Path(__file__).resolve().parents[1]
CONFIG_FOLDER = next(p for p in (_PACKAGE / "conf", _PACKAGE.parent / "conf") if p.is_dir())
SHORT_NAME, LONGEST_NAME = 60, 120
_STAMP = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{secrets.token_hex(2)}"


def job_name(overrides: Iterable[str], shared: Iterable[str] = (), sweep: str = "") -> str:
    """A folder name from a job's overrides, in whatever order they were typed.

    If that is long, a hash stands for those whose keys are `shared` by the sweep's jobs. A job
    that already has a folder in `sweep` keeps it.
    """
    items = sorted(item for item in overrides if item.split("=")[0] not in INCIDENTAL)
    full = ",".join(items)
    digest = hashlib.sha256(full.encode()).hexdigest()[:8]
    if _safe(full) == full and (len(full) <= SHORT_NAME or os.path.isdir(Path(sweep, full))):
        return full or "default"
    if earlier := next(Path(sweep).glob(f"*_{digest}"), None):
        return earlier.name
    dropped = set(shared) - {"schedule", "seed"}
    own = ",".join(item for item in items if item.split("=")[0].lstrip("+~") not in dropped)
    return f"{_safe(own)[:LONGEST_NAME]}_{digest}"


def _safe(name: str) -> str:
    return re.sub(r"[^\w=,.+-]", "_", name, flags=re.ASCII)


def if_target(group: str, target: str, then: Any, otherwise: Any, *, _root_: DictConfig) -> Any:
    """For a default that suits one option of another group."""
    return then if OmegaConf.select(_root_, f"{group}._target_") == target else otherwise


def windows_in(size: int, length: object) -> int:
    """For a default that is so many bytes of text. The task refuses a wrong `length`."""
    return max(1, size // length) if isinstance(length, int) and length > 0 else 1


OmegaConf.register_new_resolver("if_target", if_target, replace=True)
OmegaConf.register_new_resolver("windows_in", windows_in, replace=True)
OmegaConf.register_new_resolver("stamp", lambda: _STAMP, replace=True)
OmegaConf.register_new_resolver("job_name", job_name, replace=True)


def plain(config: DictConfig) -> Config:
    resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return resolved


def compose(*overrides: str, command: str = "train") -> Config:
    """The config that a command would get, for use from Python."""
    with hydra.initialize_config_dir(str(CONFIG_FOLDER), version_base="1.3"):
        return plain(hydra.compose(command, list(overrides)))


@contextmanager
def removed_if_unused(folder: Path) -> Iterator[None]:
    """Hydra makes a job's folder before anything is checked; a refused job should leave none."""
    try:
        yield
    finally:
        with suppress(OSError):
            folder.rmdir()
            if folder.parent.name in ("runs", "traces"):
                folder.parent.rmdir()


def run_command(command: Callable[[], Any]) -> None:
    """Run a Hydra command, and end it with one message and no traceback if the input is wrong."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises instead of printing
    if "" not in sys.path and os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    say_warnings()
    with readable_errors():
        command()


@contextmanager
def readable_errors() -> Iterator[None]:
    with exit_on_error():
        try:
            yield
        except (HydraException, OmegaConfBaseException) as error:
            raise CurriculumError(explain(error)) from error
        except OSError as error:
            if error.filename is None:
                raise
            raise CurriculumError(f"Could not use {error.filename}: {error.strerror}.") from error


def explain(error: BaseException) -> str:
    text = str(error).split("\nConfig search path:")[0].split("\nSee https://")[0]
    if isinstance(error, MissingMandatoryValue):
        text = f"This needs a value: {error.full_key}=..."
    elif isinstance(error, OmegaConfBaseException):
        text = text.splitlines()[0]
    elif isinstance(error.__cause__, OmegaConfBaseException):
        cause = str(error.__cause__).splitlines()[0]
        text = f"{text.splitlines()[0].rstrip('.')}: {cause}. --help lists the settings."
    return re.sub(r"\n\t", " ", text).replace("\n\n", "\n").strip()
