"""The columns of a result, which Spark must know before any part is seen."""

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, types
from pyspark.sql.pandas.types import from_arrow_schema

from markovkit._errors import DataError
from markovkit.spark._parts import Keys, column


def key_fields(frame: DataFrame, keys: Keys, keeps_steps: bool) -> dict[str, pa.DataType]:
    """The types of the id and time columns, which on one machine depend on their values.

    keeps_steps: whether times that are whole numbers or dates give only such times.
    """

    def type_of(name: str) -> types.DataType:
        return frame.select(column(name)).schema[0].dataType

    fields = {
        name: pa.int64() if isinstance(type_of(name), types.IntegralType) else pa.string()
        for name in keys.id
    }
    if keys.time is not None:
        given = type_of(keys.time)
        if (keys.time_format or "").startswith(("number", "unix")):
            is_whole = keeps_steps and isinstance(given, types.IntegralType)
            fields[keys.time] = pa.int64() if is_whole else pa.float64()
        elif keeps_steps and isinstance(given, types.DateType):
            fields[keys.time] = pa.date32()
        else:
            is_instant = isinstance(given, types.TimestampType)
            fields[keys.time] = pa.timestamp("us", "UTC" if is_instant else None)
    return fields


def for_spark(schema: pa.Schema) -> types.StructType:
    """The same columns in Spark's terms."""
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """`table` with exactly the columns of `schema`. Any that it lacks are null."""
    columns = []
    for field in schema:
        given = table[field.name] if field.name in table.column_names else pa.nulls(len(table))
        columns.append(given.cast(field.type))
        is_cut = pa.types.is_date(field.type) and pa.types.is_timestamp(given.type)
        if is_cut and pc.any(pc.not_equal(columns[-1].cast(given.type), given)).as_py():
            raise DataError(f"the result has times of day; cast {field.name!r} to a timestamp")
    return pa.table(columns, schema=schema)
