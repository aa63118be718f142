"""Fixtures that all the tests share."""

import io
import os
import shutil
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


@pytest.fixture(scope="session")
def spark():
    """Real Spark, with two executors in processes of their own."""
    from pyspark.sql import SparkSession

    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": False,
        "spark.sql.session.timeZone": "UTC",
        # Small data stays in several partitions, and each id spans batches.
        "spark.sql.adaptive.enabled": False,
        "spark.sql.shuffle.partitions": 4,
        "spark.sql.execution.arrow.maxRecordsPerBatch": 16,
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    with (
        SparkSession.builder.master("local-cluster[2,1,1024]")
        .config(map=settings)
        .getOrCreate() as session
    ):
        yield session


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
        return pd.read_csv(io.StringIO(text))


@pytest.fixture
def command(tmp_path):
    return Command(tmp_path)
