"""Fits and forecasts each series where it lies."""

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from markovkit._data import Part, Reading
from markovkit._ets import ETS
from markovkit._options import to_json
from markovkit.spark._parts import Keys, by_id, on_parts, outline
from markovkit.spark._schema import conform, for_spark, key_fields


def forecast(
    frame: DataFrame,
    *,
    steps: int | None = None,
    level: float | Sequence[float] | None = None,
    **options: Any,
) -> DataFrame:
    """What `ETS.fit(frame, **options).predict(steps=steps, level=level)` gives, as a DataFrame.

    A series that cannot be fitted has one row, with a null forecast.
    """
    reading = {name: options[name] for name in options.keys() & Reading.__optional_keys__}
    fitting = to_json({name: options[name] for name in options.keys() - reading.keys()})
    # A forecast of one value refuses a bad level at once, and shows the columns.
    columns = pa.table(ETS.fit([1.0]).predict(steps=steps, level=level)).schema
    keys = Keys.of(frame, reading)
    settled, times = keys.over(options), outline(frame, keys, json.loads(fitting or "{}"))
    schema = pa.schema([*key_fields(frame, keys, keeps_steps=True).items(), *columns])

    def work(table: pa.Table) -> pa.Table:
        if keys.are_all_missing(table):
            return schema.empty_table()
        model = ETS.fit(Part(table, times), **settled)
        series = pa.table(model.table("series"))
        failed = series.filter(pc.field("status") == "failed").select([*keys.id, "column"])
        results = [failed]
        if len(failed) < len(series):
            results.append(pa.table(model.predict(steps=steps, level=level)))
        return pa.concat_tables(conform(result, schema) for result in results)

    return on_parts(by_id(frame, keys.id), work, for_spark(schema))
