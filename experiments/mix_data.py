"""Makes the folders of the study of mixes from Debian's packages (docs/mix.md)."""

import argparse
import gzip
import subprocess
from collections.abc import Iterable
from pathlib import Path

import numpy as np

SHARE = Path("/usr/share")
MOST_BYTES = 10_000_000
PIECE_BYTES = 2_000


def joined(paths: Iterable[Path]) -> bytes:
    files = sorted(path for path in paths if path.is_file() and not path.is_symlink())
    return b"".join(
        gzip.decompress(path.read_bytes()) if path.suffix in (".gz", ".dz") else path.read_bytes()
        for path in files
    )


def sample(text: bytes, size: int) -> bytes:
    """Pieces from all over it, in their order."""
    count = len(text) // PIECE_BYTES
    pieces = np.sort(np.random.default_rng(0).permutation(count)[: size // PIECE_BYTES])
    return b"".join(text[k * PIECE_BYTES : (k + 1) * PIECE_BYTES] for k in pieces)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    large = {
        "python_docs": joined((SHARE / "doc/python3.11/html/_sources").rglob("*.txt")),
        "go": joined((SHARE / "go-1.19/src").rglob("*.go")),
        "dictionary": joined([SHARE / "dictd/gcide.dict.dz"]),
        "bible": subprocess.check_output(["bible", "-l80", "gen1:1-rev22:21"]),
        "japanese": joined((SHARE / "man/ja").rglob("*.gz")),
    }
    targets = {
        "glossary": sample(joined([SHARE / "dictd/foldoc.dict.dz"]), 50_000),
        "python": sample(joined(Path("/usr/lib/python3.11").glob("*.py")), 300_000),
        "perl": sample(joined((SHARE / "perl/5.36.0").rglob("*.pm")), 120_000),
    }
    for setup, target in targets.items():
        texts = {name: sample(text, MOST_BYTES) for name, text in large.items()}
        for name, text in (texts | {"target": target}).items():
            (folder / setup / name).mkdir(parents=True, exist_ok=True)
            (folder / setup / name / "text.txt").write_bytes(text.replace(b"\0", b" "))


if __name__ == "__main__":
    main()
