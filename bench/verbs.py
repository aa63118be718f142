"""Every verb of every kind on tiny, usual and tenfold data: no peer, only how the time grows."""

import json
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from timeit import timeit

import markovkit as mk
import numpy as np
import polars as pl
from harness import Bench, best_time, duration

SIZES = (300, 100_000, 1_000_000)

KINDS = {
    "chain": (mk.Chain, {"state": "page"}, ["predict", "score"]),
    "hmm": (
        mk.HMM,
        {"columns": "x,page", "states": 3},
        ["filter", "smooth", "decode", "predict", "score"],
    ),
    "kalman": (mk.Kalman, {"columns": "x,y"}, ["filter", "smooth", "predict", "score"]),
    "trajectory": (mk.Trajectory, {"columns": "x,y"}, ["smooth", "predict", "score"]),
    "ets": (mk.ETS, {"columns": "x", "absent": "gap"}, ["filter", "predict", "score"]),
}


def synthetic_table(rows: int) -> pl.DataFrame:
    """Sequences of 20 to 400 days in shuffled rows, with one cell in fifty empty."""
    rng = np.random.default_rng(rows)
    sequence = np.repeat(np.arange(rows // 20), rng.integers(20, 400, rows // 20))[:rows]
    day = np.arange(rows) - np.searchsorted(sequence, sequence)
    regime = (rng.random(rows) < 0.05).cumsum() % 3
    x, y = 50 + 4 * regime + rng.normal(size=rows), day + rng.normal(size=rows)
    x[rng.random(rows) < 0.02] = np.nan
    table = pl.DataFrame({"id": sequence, "date": day + 19_000, "x": x.round(3), "y": y.round(3)})
    return table.with_columns(
        pl.format("s{}", "id").alias("id"),
        pl.col("date").cast(pl.Date),
        pl.col("x").fill_nan(None),
        page=pl.format("p{}", pl.Series(5 * regime + rng.integers(0, 7, rows))),
    ).sample(fraction=1, shuffle=True, seed=0)


def command(*words: object) -> None:
    line = [sys.executable, "-m", "markovkit", *map(str, words)]
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def rust(*words: object) -> dict[str, float]:
    """What the example `time_verbs` measures, in seconds for each verb."""
    cargo = ["cargo", "run", "--quiet", "--release", "--example", "time_verbs", "--"]
    return json.loads(subprocess.check_output([*cargo, *map(str, words)]))


def measure(kind: str, table: pl.DataFrame, folder: Path, budget: float) -> dict[str, list[float]]:
    """For each verb, its seconds in Python on a frame, as a command on CSV, and in Rust on CSV."""
    model_class, options, verbs = KINDS[kind]
    data, path, page = folder / "data.csv", folder / "model.json", folder / "page.html"
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    keywords = options | ({"columns": options["columns"].split(",")} if kind != "chain" else {})
    table.write_csv(data)
    model = model_class.fit(table, **keywords)
    model.save(path)
    sequences = len(table) // 100
    if kind == "ets":
        sequences = 1  # For each of its series.
    calls = {
        "fit": (
            partial(model_class.fit, table, **keywords),
            partial(command, "fit", kind, data, *flags, "-o", path),
        ),
        **{
            verb: (partial(getattr(model, verb), table), partial(command, verb, path, data))
            for verb in verbs
        },
        "simulate": (
            partial(model.simulate, sequences=sequences),
            partial(command, "simulate", path, "--sequences", sequences),
        ),
        "report": (
            partial(model.report, page, table),
            partial(command, "report", path, data, "-o", page),
        ),
    }
    own = {name: value for name, value in options.items() if name != "columns"}
    in_rust = rust(path, data, json.dumps(own), sequences, budget, *calls)
    return {
        verb: [*(best_time(call, budget)[0] for call in pair), in_rust[verb]]
        for verb, pair in calls.items()
    }


def starting() -> None:
    """What a process costs before it does any work."""
    subprocess.run(["cargo", "build", "--quiet", "--release", "--bin", "markovkit"], check=True)
    lines = {"markovkit --version": ["target/release/markovkit", "--version"]}
    for code in ("pass", "import numpy", "import numpy, markovkit"):
        lines[f'python -c "{code}"'] = [sys.executable, "-c", code]
    print("\n| Process | Time |\n|---|---|")
    starts = [
        partial(subprocess.run, line, check=True, stdout=subprocess.DEVNULL)
        for line in lines.values()
    ]
    # In turns, so that a busy spell of the machine slows all alike.
    rounds = [[timeit(start, number=1) for start in starts] for _ in range(50)]
    for name, seconds in zip(lines, np.median(rounds, axis=0), strict=True):
        print(f"| `{name}` | {duration(seconds)} |")


def run(bench: Bench) -> None:
    warnings.simplefilter("ignore", mk.ModelWarning)
    sizes = " / ".join(f"{rows:,}" for rows in SIZES)
    print(f"\n| Kind | Verb | Python, {sizes} rows | Command | Rust |\n|---|---|---|---|---|")
    for kind in filter(bench.wants, KINDS):
        with tempfile.TemporaryDirectory() as folder:
            by_size = [
                measure(kind, synthetic_table(rows), Path(folder), bench.budget) for rows in SIZES
            ]
        for verb in by_size[0]:
            fronts = zip(*(times[verb] for times in by_size), strict=True)
            cells = (" / ".join(map(duration, front)) for front in fronts)
            print(f"| {kind} | {verb} | {' | '.join(cells)} |", flush=True)
    if bench.wants("starting"):
        starting()
