"""On Spark: a chain beside Spark SQL's window query, and forecasts beside statsforecast's."""

import os
import sys
import tempfile
import time
from typing import Any

import markovkit as mk
import numpy as np
import pandas as pd
import polars as pl
from chain import same_counts, synthetic_log
from competitions import groups
from harness import Bench, Call
from pyspark.sql import DataFrame, SparkSession
from statsforecast import StatsForecast
from statsforecast.models import AutoETS

MOVES = """
    select previous as `from`, page as `to`, count(*) as `count`
    from (
        select page, lag(page) over visit as previous, time - lag(time) over visit as pause
        from {log} window visit as (partition by user order by time)
    )
    where pause <= interval 30 minutes group by all
"""


def once(call: Call) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = call()
    return time.perf_counter() - start, answer


def shuffled_bytes(spark: SparkSession) -> int:
    """What all the executors have written to shuffles so far."""
    executors = spark._jsc.sc().statusStore().executorList(True)
    return sum(executors.apply(index).totalShuffleWrite() for index in range(executors.size()))


def race_on_chains(bench: Bench, spark: SparkSession, folder: str, events: int) -> None:
    name = f"chain, {events // 1_000_000} million events"
    if not bench.wants(name):
        return
    path = f"{folder}/{events}.parquet"
    synthetic_log().head(events).write_parquet(path, row_group_size=1_000_000)
    log = spark.read.parquet(path)

    def ours(frame: DataFrame) -> mk.Chain:
        return mk.Chain.fit(frame, id="user", time="time", state="page", session_gap="30m")

    def theirs(frame: DataFrame) -> pl.DataFrame:
        return pl.DataFrame(spark.sql(MOVES, log=frame).toArrow())

    ours(log.limit(100_000)), theirs(log.limit(100_000))  # Warms the executors.
    before = shuffled_bytes(spark)
    our_time, chain = once(lambda: ours(log))
    size = (shuffled_bytes(spark) - before) / events
    peer_time, counts = once(lambda: theirs(log))
    if not same_counts(chain, counts):
        raise AssertionError(f"{name}: the counts differ")
    bench.record(f"{name}, {size:.0f} bytes of each shuffled", our_time, {"Spark SQL": peer_time})


def race_on_forecasts(bench: Bench, spark: SparkSession) -> None:
    name = "forecasts, 714 monthly series of M3"
    if not bench.wants(name):
        return
    monthly = next(group for group in groups("M3") if group.period == 12)
    table = pd.concat(
        pd.DataFrame({"unique_id": number, "ds": np.arange(len(history)), "y": history})
        for number, history in enumerate(monthly.histories[::2])
    )
    frame = spark.createDataFrame(table).repartition(2, "unique_id").cache()
    peer = StatsForecast([AutoETS(season_length=12)], freq=1)

    def ours(frame: DataFrame) -> pd.DataFrame:
        return mk.spark.forecast(frame, steps=18, season=12).toPandas()

    def theirs(frame: DataFrame) -> pd.DataFrame:
        return peer.forecast(df=frame, h=18, level=[95]).toPandas()

    def is_no_worse(ours: pd.DataFrame, theirs: pd.DataFrame) -> bool:
        futures = monthly.futures[::2].ravel()
        our_error, peer_error = (
            np.mean(abs(forecasts - futures) / (abs(forecasts) + abs(futures)))
            for forecasts in (
                ours.sort_values(["unique_id", "ds"])["forecast"].to_numpy(),
                theirs.sort_values(["unique_id", "ds"])["AutoETS"].to_numpy(),
            )
        )
        return bool(our_error <= peer_error)

    ours(frame), theirs(frame.where("unique_id < 8"))
    bench.race(name, lambda: ours(frame), {"statsforecast": lambda: theirs(frame)}, is_no_worse)


def run(bench: Bench) -> None:
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.executor.memory": "3g",
        "spark.sql.shuffle.partitions": 4,
    }
    builder = SparkSession.builder.master("local-cluster[2,1,3072]").config(map=settings)
    with builder.getOrCreate() as spark, tempfile.TemporaryDirectory() as folder:
        bench.heading("Spark, with two executors of one core")
        for events in 5_000_000, 20_000_000:
            race_on_chains(bench, spark, folder, events)
        race_on_forecasts(bench, spark)
