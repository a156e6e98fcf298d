"""What result.json holds."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import TypedDict

from curriculum import checks

SCORE_PREFIXES = ("val_", "test_")
TITLES = {"r2": "R²", "f1": "F1", "auc": "AUC", "mae": "mean absolute error", "bits": "bits a byte"}


def title_of(metric: str) -> str:
    return TITLES.get(metric, metric.replace("_", " "))


def is_share(metric: str) -> bool:
    return metric.endswith("accuracy")


def shown_score(metric: str, score: float | None) -> str:
    return "-" if score is None else format(score, ".2%" if is_share(metric) else ".4f")


class ClassScore(TypedDict):
    """On the test set. A share of nothing is None."""

    name: str
    examples: int
    recall: float | None
    precision: float | None


class SourceResult(TypedDict):
    name: str
    examples: int | None  # None for a stream whose end was not met
    share: float  # of the whole run
    passes: float
    val_loss: float | None  # the latest
    is_dry: bool


def sources_table(sources: Sequence[SourceResult]) -> list[list[str]]:
    has_losses = any(source["val_loss"] is not None for source in sources)
    header = ["source", "examples", "share", "passes", "validation loss" if has_losses else "", ""]
    rows = [
        [
            source["name"],
            f"{source['examples']:,}" if source["examples"] else "a stream",
            f"{source['share']:.1%}",
            f"{source['passes']:,.2f}" if source["examples"] else "-",
            shown_score("loss", source["val_loss"]) if has_losses else "",
            "ran dry" if source["is_dry"] else "",
        ]
        for source in sources
    ]
    return [header, *rows]


@dataclass(frozen=True)
class Result:
    """docs/runs.md says what each field means. In the file, `scores` stand among the others."""

    status: str = "not started"
    steps: int = 0
    epochs: int = 0
    train_seconds: float = 0.0
    metric: str = "accuracy"
    mode: str = "max"
    validation_size: int = 0
    target_accuracy: float | None = None
    target_raised: bool = False
    max_steps: int | None = None
    max_seconds: float | None = None
    horizon: int | None = None
    validations: int | None = None
    preparation_steps: int = 0
    preparation_seconds: float | None = 0.0
    machine: str | None = None
    last_span: list[float] | None = None
    about: dict[str, str] = field(default_factory=dict)
    choices: dict[str, str] = field(default_factory=dict)
    data_fingerprint: dict[str, str] = field(default_factory=dict)
    labels_fingerprint: str | None = None
    data_source: str | None = None
    versions: dict[str, str | None] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    constant_scores: dict[str, float] = field(default_factory=dict)
    classes: list[ClassScore] = field(default_factory=list)
    sources: list[SourceResult] = field(default_factory=list)
    wrong_label_share: float | None = None
    gives_logits: bool = False
    stopped_by: str | None = None
    attempts: int = 1
    model_steps: int | None = None
    on_plateau: bool = False
    opened_share: float | None = None
    error: str | None = None

    @property
    def completed(self) -> bool:
        return self.status == "completed"

    @property
    def validation_score(self) -> float | None:
        return self.scores.get(f"val_{self.metric}")

    @property
    def test_score(self) -> float | None:
        return self.scores.get(f"test_{self.metric}")

    def to_json(self) -> dict[str, object]:
        contents = asdict(self)
        scores = {"test_accuracy": None} | contents.pop("scores")
        if self.error is None:
            del contents["error"]
        return contents | scores

    @classmethod
    def from_json(cls, contents: Mapping[str, object]) -> "Result":
        names = {item.name for item in fields(cls)} - {"scores"}
        known: dict = {key: value for key, value in contents.items() if key in names}
        scores: dict = {
            key: value
            for key, value in contents.items()
            if key.startswith(SCORE_PREFIXES) and key not in names and value is not None
        }
        result = cls(**known, scores=scores)
        result._check()
        return result

    def _check(self) -> None:
        for name in ("steps", "epochs", "validation_size", "max_steps", "horizon", "model_steps"):
            if getattr(self, name) is not None:
                checks.integer(f"{name} in result.json", getattr(self, name), 0)
        for name in ("train_seconds", "max_seconds", "preparation_steps", "preparation_seconds"):
            checks.number(f"{name} in result.json", getattr(self, name) or 0)
        for name, score in self.scores.items():
            checks.expect(
                isinstance(score, int | float), f"{name} in result.json", "a number", score
            )
        for name in ("choices", "data_fingerprint", "versions", "about"):
            value = getattr(self, name)
            checks.expect(isinstance(value, dict), f"{name} in result.json", "a mapping", value)
        if self.completed:
            scored = self.validation_score is not None
            checks.expect(scored, "result.json of a completed run", "scored", self.scores)
