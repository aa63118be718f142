"""Fits and forecasts a million synthetic monthly series of 60 points, and prints the cost."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

BATCHES, SERIES, STEPS = 50, 20_000, np.arange(60)
MONTHS = np.arange("2019-01", "2024-01", dtype="M8[M]").astype("M8[D]")


def batch(number: int, random: np.random.Generator) -> pa.Table:
    each, cells = (SERIES, 1), (SERIES, len(STEPS))
    line = random.uniform(100, 900, each) + random.normal(1, 1, each) * STEPS
    level = (line + 3 * random.normal(size=cells).cumsum(axis=1)).clip(5)
    season = 1 + random.uniform(0, 0.3, each) * np.sin(STEPS * np.pi / 6)
    units = level * season * (1 + 0.03 * random.normal(size=cells))
    ids = np.repeat(np.arange(SERIES) + number * SERIES, len(STEPS))
    months = np.tile(MONTHS, SERIES)
    return pa.table({"id": ids, "month": months, "units": units.ravel().astype("f4")})


def measure(command: str, folder: str) -> None:
    words = [sys.executable, "-m", "markovkit", *command.split()]
    process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"markovkit {command} failed")
    seconds, gigabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    print(f"| `{command}` | {seconds:.0f} s | {gigabytes:.1f} GB |")


def main() -> None:
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        first = batch(0, random)
        with pq.ParquetWriter(Path(folder, "sales.parquet"), first.schema) as writer:
            writer.write_table(first)
            for number in range(1, BATCHES):
                writer.write_table(batch(number, random))
        print("| Command | Processor time | Peak memory |\n|---|---|---|")
        measure("fit ets sales.parquet -o model.parquet", folder)
        measure("predict model.parquet --steps 12 -o forecasts.parquet", folder)


if __name__ == "__main__":
    main()
