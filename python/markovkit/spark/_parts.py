"""Cuts a DataFrame into parts that hold whole ids, and runs code on each where it lies."""

import json
import math
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext
from pyspark.sql import DataFrame, functions

from markovkit import _native
from markovkit._data import prepare
from markovkit._errors import DataError, Error
from markovkit._model import Model

T = TypeVar("T")

_SAMPLE_ROWS = 2048
_FAN_IN = 16
_POSITION = "markovkit_position"


@dataclass(frozen=True)
class Keys:
    """The id and time columns. They are settled once, so that all parts agree."""

    id: list[str]
    time: str | None
    time_format: str | None

    @classmethod
    def of(cls, frame: DataFrame, reading: Mapping[str, Any], model: Model | None = None) -> "Keys":
        """Those that `model`, or else a fit, would take in the first rows."""

        def find(table: pa.Table) -> str:
            return _native.keys(prepare(table, reading), None if model is None else model._native)

        found = json.loads(on_sample(frame, find))
        style = found.get("time_style", {})
        return cls(found.get("id", []), found.get("time"), style.get("format"))

    def over(self, reading: Mapping[str, Any]) -> dict[str, Any]:
        """Reading options that name these columns."""
        own = {"id": self.id, "time": self.time, "time_format": self.time_format}
        return {**reading, **{name: value for name, value in own.items() if value}}

    def are_all_missing(self, table: pa.Table) -> bool:
        """Whether every row lacks an id or a time."""
        is_missing = pa.scalar(False)
        for name in filter(None, [*self.id, self.time]):
            is_missing = pc.or_(is_missing, pc.is_null(table[name], nan_is_null=True))
            if pa.types.is_string(table[name].type) or pa.types.is_large_string(table[name].type):
                is_missing = pc.or_kleene(is_missing, pc.equal(table[name], ""))
        return bool(
            is_missing.as_py() if isinstance(is_missing, pa.Scalar) else pc.all(is_missing).as_py()
        )


def by_id(frame: DataFrame, names: list[str]) -> DataFrame:
    """The rows with each id in one partition, and in their own order, which breaks ties in time."""
    position, ids = functions.col(_POSITION), [column(name) for name in names]
    numbered = frame.withColumn(_POSITION, functions.monotonically_increasing_id())
    if not ids:
        return numbered.repartition(1).sortWithinPartitions(position).drop(_POSITION)
    # Rows with no id are only counted, and would overload one partition if they went together.
    scatter = functions.when(ids[0].isNull(), position)
    return numbered.repartition(*ids, scatter).sortWithinPartitions(position).drop(_POSITION)


def column(name: str) -> Any:
    """The column of a name that markovkit found, dots and all."""
    return functions.col("`" + name.replace("`", "``") + "`")


def on_parts(frame: DataFrame, work: Callable[[pa.Table], pa.Table], schema: Any) -> DataFrame:
    """The rows that `work` makes of each partition that has any."""

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if context := TaskContext.get():
            os.environ.setdefault("RAYON_NUM_THREADS", str(context.cpus()))
        if filled := [batch for batch in batches if batch.num_rows]:
            yield from work(pa.Table.from_batches(filled)).to_batches(1 << 16)

    return frame.mapInArrow(task, schema)


def gather(
    frame: DataFrame,
    summarise: Callable[[pa.Table], T],
    combine: Callable[[list[T]], T] | None = None,
) -> list[T]:
    """The summary of each partition that has rows, on the driver.

    With `combine`, the executors first join summaries until few are left.
    """
    outcomes = _outcomes(frame, summarise)
    count = int(frame.sparkSession.conf.get("spark.sql.shuffle.partitions") or 1)
    while combine is not None and count > _FAN_IN:
        count = math.ceil(count / _FAN_IN)
        outcomes = _outcomes(
            outcomes.repartition(count), lambda table: combine(_unpack(table[0].to_pylist()))
        )
    if summaries := _unpack(row[0] for row in outcomes.collect()):
        return summaries
    raise DataError("the DataFrame has no rows of data")


def _outcomes(frame: DataFrame, summarise: Callable[[pa.Table], object]) -> DataFrame:
    def work(table: pa.Table) -> pa.Table:
        # Spark would retry a task that bad data has failed, and then bury the message.
        try:
            outcome = summarise(table)
        except Error as error:
            outcome = error
        return pa.table({"outcome": pa.array([pickle.dumps(outcome)], pa.binary())})

    return on_parts(frame, work, "outcome binary")


def _unpack(pickles: Iterable[bytes]) -> list[Any]:
    outcomes = [pickle.loads(outcome) for outcome in pickles]
    for outcome in outcomes:
        if isinstance(outcome, Error):
            raise outcome
    return outcomes


def on_sample(frame: DataFrame, summarise: Callable[[pa.Table], T]) -> T:
    """The summary of the first rows, which an executor makes."""
    return gather(frame.limit(_SAMPLE_ROWS).coalesce(1), summarise)[0]


def outline(frame: DataFrame, keys: Keys, gathering: Mapping[str, Any]) -> str:
    """What a part must know of the whole table's times, to gather its rows as the whole would."""
    every = gathering.get("every")
    if keys.time is None or (every is None and gathering.get("absent") != "zero"):
        return "[]"
    for name in keys.id:
        frame = frame.where(column(name).isNotNull())
    reading = {"time": keys.time, "time_format": keys.time_format}
    period = None if every is None else json.dumps(every)

    def summarise(table: pa.Table) -> str:
        return _native.outline(prepare(table, reading), period)

    return _native.merge_outlines(gather(frame.select(column(keys.time)), summarise), period)
