"""Imports point down the table in docs/architecture.md."""

import ast

from tests.support import ROOT

LAYERS = [
    ("checks", "storage", "terminal", "backend", "plotting"),
    ("schedules",),
    ("data",),
    ("callbacks", "Checkpoint", "EpochScheduler", "ShardedDataset"),
    ("scoring",),
    ("tasks",),
    ("models", "optimizers"),
    ("runs",),
    ("comparison",),
    ("train", "predict", "report", "trace", "__init__"),
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


def imports():
    for path in (ROOT / "curriculum").rglob("*.py"):
        home = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((home, f"{prefix}{alias.name}".split(".")) for alias in node.names)


def test_imports_point_down():
    own = [(home, parts[1]) for home, parts in imports() if parts[0] == "curriculum"]
    assert [(home, used) for home, used in own if HEIGHT[used] > HEIGHT[home]] == []


def test_hydra_stays_in_runs():
    homes = {home for home, parts in imports() if parts[0] in ("hydra", "omegaconf")}
    assert homes == {"runs", "train", "trace"}
