"""Lines a second through a pipe, and one `update` from Python beside filterpy and fast-kalman."""

import subprocess
import sys
import tempfile
from pathlib import Path

import markovkit as mk
import numpy as np
import polars as pl
from filterpy.kalman import KalmanFilter
from harness import Bench, best_time
from kalman import fast_kalman

LINES, IDS, UPDATES = 2_000_000, 1_000, 20_000


def synthetic_feed() -> pl.DataFrame:
    """A thousand sensors that take turns to report two coordinates, once a second each."""
    rng, shape = np.random.default_rng(0), (LINES // IDS, IDS)
    x, y = (rng.normal(size=shape).cumsum(0) + rng.normal(size=shape) for _ in "xy")
    frame = pl.DataFrame({"x": x.ravel().round(3), "y": y.ravel().round(3)})
    row = pl.int_range(LINES)
    seconds = 1_700_000_000 + row // IDS
    return frame.select(
        pl.format("s{}", row % IDS).alias("id"), pl.from_epoch(seconds).alias("time"), "x", "y"
    )


def through_a_pipe(model: Path, data: Path, *options: str) -> None:
    command = [sys.executable, "-m", "markovkit", "filter", model, "-", "--live", *options]
    with (
        subprocess.Popen(["cat", data], stdout=subprocess.PIPE) as feeder,
        subprocess.Popen(command, stdin=feeder.stdout, stdout=subprocess.PIPE) as process,
    ):
        lines = subprocess.check_output(["wc", "-l"], stdin=process.stdout)
    if process.returncode or int(lines) != LINES + 1:
        raise AssertionError(f"{model}: {int(lines)} lines came out")


def time_pipes(bench: Bench, folder: Path) -> None:
    feed = synthetic_feed()
    feed.write_csv(folder / "feed.csv")
    feed.write_ndjson(folder / "feed.jsonl")
    head = feed.head(100 * IDS)
    models = {
        "hmm, 3 states": lambda: mk.HMM.fit(head, columns="x", states=3),
        "kalman, velocity in a plane": lambda: mk.Kalman.fit(head, motion="velocity"),
        "ets, the default combination": lambda: mk.ETS.fit(head, columns="x"),
    }
    print("\n### Through a pipe\n\n| Model | CSV | JSON Lines |\n|---|---|---|")
    for name, fit in models.items():
        if bench.wants(f"pipe: {name}"):
            fit().save(folder / "model.json")
            rates = []
            for data in folder / "feed.csv", folder / "feed.jsonl":
                seconds, _ = best_time(
                    lambda data=data: through_a_pipe(folder / "model.json", data), bench.budget
                )
                rates.append(f"{LINES / seconds / 1e6:.2f} million a second")
            print(f"| {name} | {' | '.join(rates)} |", flush=True)


def race_updates(bench: Bench, axes: int, order: int) -> None:
    states = axes * order
    transition = np.kron(np.eye(axes), np.eye(order) + np.eye(order, k=1))
    matrices = [transition, np.eye(states)[::order], 0.01 * np.eye(states), np.eye(axes)]
    rows = list(np.random.default_rng(0).normal(size=(UPDATES, axes)).cumsum(0))
    names = ["transition", "observation", "process_noise", "observation_noise"]
    model = mk.Kalman(**dict(zip(names, matrices, strict=True)), start_covariance=1)
    lists = [row.tolist() for row in rows]

    def ours():
        update = model.stream().update
        for row in lists:
            belief = update(row)
        return belief.means

    def by_fast_kalman():
        peer = fast_kalman().LinearKalmanFilter(states, axes)
        peer.F, peer.H, peer.Q, peer.R = (matrix.ravel().tolist() for matrix in matrices)
        peer.P, update = np.eye(states).ravel().tolist(), peer.update
        for row in lists:
            update(row)
        return peer.x

    def by_filterpy():
        peer = KalmanFilter(states, axes)
        peer.F, peer.H, peer.Q, peer.R = matrices
        for row in rows:
            peer.predict()
            peer.update(row)
        return peer.x.ravel()

    for name, peer in ("fast-kalman", by_fast_kalman), ("filterpy", by_filterpy):
        bench.race(f"{UPDATES:,} updates, {states} states, {name}", ours, {name: peer}, np.allclose)


def run(bench: Bench) -> None:
    if "updates" not in bench.only:
        with tempfile.TemporaryDirectory() as folder:
            time_pipes(bench, Path(folder))
    bench.heading("One row at a time from Python")
    for axes, order in (1, 2), (2, 2), (2, 3):
        race_updates(bench, axes, order)
