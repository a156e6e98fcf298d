import os
import subprocess
import sys

from tests.support import ROOT


def test_the_library_is_exact_under_jax():
    """Runs the library's tests again, as a backend is chosen once a process."""
    files = ["tests/callbacks", "tests/test_optimizers.py"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *files],
        cwd=ROOT,
        env=os.environ | {"KERAS_BACKEND": "jax"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]
