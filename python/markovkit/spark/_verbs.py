"""A model's verbs, which answer each sequence where it lies."""

import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from markovkit import _native
from markovkit._data import Part
from markovkit._model import Model
from markovkit.spark._parts import Keys, by_id, on_parts, on_sample, outline
from markovkit.spark._schema import conform, for_spark, key_fields


def ask(
    model: Model, verb: str, frame: DataFrame, reading: Mapping[str, Any], *options: str | None
) -> DataFrame:
    """The rows that `verb` gives on one machine, in no particular order."""
    keys = Keys.of(frame, reading, model)
    gathering = json.loads(_native.gathering(model._native))
    settled, times = keys.over(reading), outline(frame, keys, gathering)
    asks_other_times = not {"at", "every"}.isdisjoint(json.loads(next(filter(None, options), "{}")))
    keeps_rows = verb not in ("score", "predict") and not asks_other_times

    def answer(table: pa.Table) -> pa.Table:
        return pa.table(model._ask(verb, Part(table, times), settled, *options))

    sampled = on_sample(frame, lambda table: answer(table).schema)
    fixed = key_fields(frame, keys, keeps_steps=keeps_rows or model.kind == "ets")
    schema = pa.schema(
        field.with_type(fixed[field.name]) if field.name == keys.time else field
        for field in sampled
    )

    def work(table: pa.Table) -> pa.Table:
        if keys.are_all_missing(table):
            rows = len(table) if keeps_rows and "aggregate" not in gathering else 0
            return conform(pa.table({"": pa.nulls(rows)}), schema)
        return conform(answer(table), schema)

    return on_parts(by_id(frame, keys.id), work, for_spark(schema))
