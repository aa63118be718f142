"""Fixtures that all the tests share."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def examples():
    """The folder of small synthetic data."""
    return ROOT / "examples"


@pytest.fixture(scope="session")
def reference():
    """The folder of public data with published results, which is no part of the project."""
    folder = Path(os.environ.get("MARKOVKIT_REFERENCE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the reference data is absent; MARKOVKIT_REFERENCE_DATA can name its folder")
    return folder


class Command:
    """Runs `markovkit` in a scratch folder, and checks its exit status."""

    def __init__(self, folder):
        self.folder = folder

    def words(self, *arguments):
        return [sys.executable, "-m", "markovkit", *map(str, arguments)]

    def __call__(self, *arguments, status=0, **options):
        done = subprocess.run(
            self.words(*arguments), cwd=self.folder, capture_output=True, text=True, **options
        )
        assert done.returncode == status, done.stderr
        return done

    def table(self, *arguments, **options):
        """The CSV that the command prints, with every float exact."""
        text = self(*arguments, **options).stdout
        return pd.read_csv(io.StringIO(text), float_precision="round_trip")


@pytest.fixture
def command(tmp_path):
    return Command(tmp_path)
