"""Whatever users pass as data, in one of the few forms that Rust takes."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovkit._errors import DataError, UsageError
from markovkit._options import to_json

Data: TypeAlias = Any
"""A path or several; a table with `__arrow_c_stream__`; a dict of columns; or arrays."""

Prepared: TypeAlias = tuple[
    str, Any, int, NDArray[np.uintp] | None, NDArray[np.float64] | None, str | None
]

_EXTENSIONS = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx", ".gpx", ".log", ".gz", ".zst")


class Reading(TypedDict, total=False):
    """How to read data. What is left out is worked out from the data or taken from the model.

    id: the column or columns that tell sequences apart, or "none".
    time: the column that orders the rows, or "none"; with arrays, also the times themselves.
    columns: the measurements, or "all".
    lengths: with an array, the number of rows in each sequence.
    time_format: such as "day-first", "month-first", "unix-seconds" or "number".
    separator, decimal, encoding, header, sheet: a file's form, where it cannot be worked out.
    """

    id: str | Sequence[str] | None
    time: str | ArrayLike | None
    columns: str | Sequence[str] | None
    lengths: ArrayLike | None
    time_format: str | None
    separator: str | None
    decimal: str | None
    encoding: str | None
    header: int | None
    sheet: str | None


class Part(NamedTuple):
    """An Arrow table with some of the ids of a larger one, and the outline of that one's times."""

    table: Any
    outline: str


def is_on_spark(data: Data) -> bool:
    """Whether `data` is a Spark DataFrame, told without importing Spark."""
    return type(data).__module__.startswith("pyspark.sql")


def prepare(data: Data, reading: Mapping[str, Any], rows_are_sequences: bool = False) -> Prepared:
    """The form, payload, width, lengths, times and reading options of `data`."""
    if type(data) is np.ndarray and not reading and not rows_are_sequences and 0 < data.ndim < 3:
        # The usual call, which on a few hundred rows would spend a fifth of its time below.
        form, cells = _cells(data)
        return form, cells, data.shape[1] if data.ndim == 2 else 1, None, None, None
    options = dict(reading)
    lengths, times = options.pop("lengths", None), None
    if not isinstance(options.get("time"), str | None):
        times = np.asarray(options.pop("time"))
    table = None if isinstance(data, np.ndarray) else _table(data)
    if table is not None:
        if times is not None:
            raise UsageError("time: with a table, give the name of a column")
        if lengths is not None:
            raise UsageError("lengths is for arrays; with a table, name an id column")
        return *table, 0, None, None, to_json(options)

    rows, own_lengths = _stack(data, rows_are_sequences)
    if own_lengths is not None and lengths is not None:
        raise UsageError("lengths is for one array of rows, but the data is several sequences")
    lengths = own_lengths if lengths is None else _whole_numbers(lengths)
    if times is not None:
        times = times.ravel()
        if lengths is not None and (lengths == len(times)).all():
            times = np.tile(times, len(lengths))
        if times.dtype.kind not in "iuf":
            return prepare(_named(rows, lengths) | {"time": times}, {"columns": "all"} | options)
        times = np.ascontiguousarray(times, dtype=np.float64)
    return *_cells(rows), rows.shape[1], lengths, times, to_json(options) if options else None


def as_columns(
    data: Data, reading: Mapping[str, Any], **more: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Arrays as a table with `more` columns beside them, and the options that read it."""
    if _table(data) is not None:
        raise UsageError(f"{next(iter(more))}: with a table, give the name of a column")
    options = {"columns": "all"} | dict(reading)
    rows, lengths = _stack(data, False)
    if (given := options.pop("lengths", None)) is not None:
        lengths = _whole_numbers(given)
    if not isinstance(options.get("time"), str | None):
        more["time"] = options.pop("time")
    beside = {name: _stack(column, False)[0].ravel() for name, column in more.items()}
    for name, column in beside.items():
        if len(column) != len(rows):
            raise DataError(f"{name} has {len(column)} values, but the array has {len(rows)} rows")
    return _named(rows, lengths) | beside, options


def _named(rows: NDArray[Any], lengths: NDArray[np.uintp] | None) -> dict[str, Any]:
    columns = {f"x{index}": column for index, column in enumerate(rows.T)}
    if lengths is not None:
        columns["sequence"] = np.repeat(np.arange(len(lengths)), lengths.astype(int))
    return columns


def _table(data: Data) -> tuple[str, Any] | None:
    """The form and payload of files or a table; `None` for what is to be read as arrays."""
    if isinstance(data, str | os.PathLike):
        return "paths", [data]
    if isinstance(data, Part):
        return "part", data
    if is_on_spark(data):
        raise UsageError(
            "this would collect a Spark DataFrame on the driver; "
            "pass some of its rows, such as frame.limit(100_000).toArrow()"
        )
    if isinstance(data, list | tuple):
        return ("paths", list(data)) if data and _are_paths(data) else None
    if type(data).__module__.partition(".")[0] == "pandas" and hasattr(data, "index"):
        return _pandas_table(data)
    if isinstance(data, Mapping):
        return "columns", [(str(name), *_column(np.asarray(data[name]))) for name in data]
    if hasattr(data, "to_frame"):
        data = data.to_frame()
    # A PyArrow column offers a stream too, but not one of rows.
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "num_chunks"):
        return "stream", data
    return None


def _are_paths(items: Sequence[Any]) -> bool:
    """Tells a list of files from a list of labels."""
    if not all(isinstance(item, str | os.PathLike) for item in items[:100]):
        return False
    return (
        isinstance(items[0], os.PathLike)
        or all(os.path.isfile(item) for item in items)
        or all(str(item).lower().endswith(_EXTENSIONS) for item in items)
    )


def _pandas_table(frame: Any) -> tuple[str, Any]:
    if frame.ndim == 1:
        frame = frame.to_frame("x0" if frame.name is None else frame.name)
    index = frame.index
    if hasattr(index, "to_timestamp"):
        frame, index = frame.to_timestamp(), index.to_timestamp()
    if index.names != [None] and set(index.names).isdisjoint(frame.columns):
        frame = frame.reset_index()
    elif index.dtype.kind == "M" and "time" not in frame.columns:
        frame = frame.rename_axis("time").reset_index()
    # reset_index and rename would each copy every column.
    frame = frame.copy(deep=False)
    frame.index, frame.columns = range(len(frame)), frame.columns.map(str)
    for name in frame.columns[[str(dtype).startswith("period") for dtype in frame.dtypes]]:
        frame[name] = frame[name].dt.to_timestamp()
    try:
        return "stream", _Stream(frame.__arrow_c_stream__())
    except (ImportError, AttributeError, TypeError, ValueError):
        # pandas needs PyArrow for a stream, and PyArrow refuses a column of mixed types.
        return "columns", [(name, *_column(column.to_numpy())) for name, column in frame.items()]


class _Stream:
    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._capsule


def _stack(data: Data, rows_are_sequences: bool) -> tuple[NDArray[Any], NDArray[np.uintp] | None]:
    """All rows as one 2-D array, and the sequences' lengths if the data's shape gives them."""
    parts = (np.ndarray, list, tuple) if rows_are_sequences else np.ndarray
    lengths = None
    try:
        if isinstance(data, list | tuple) and data and all(isinstance(p, parts) for p in data):
            lengths = np.fromiter(map(len, data), np.uintp, len(data))
            if isinstance(data[0], np.ndarray):
                array = np.concatenate(data)
            else:
                array = _array([cell for sequence in data for cell in sequence])
        else:
            array = _array(data)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"the data is not an array ({error}); pass sequences of different lengths "
            "as a list of NumPy arrays"
        ) from None
    is_wide = rows_are_sequences and array.ndim == 2 and array.shape[1] > 1
    if lengths is None and (array.ndim == 3 or is_wide):
        lengths = np.full(len(array), array.shape[1], np.uintp)
        array = array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
    if array.ndim not in (1, 2):
        raise DataError(
            "the data must be a path, a table or an array of 1 to 3 dimensions, "
            f"not a {type(data).__name__} of shape {array.shape}"
        )
    return array[:, None] if array.ndim == 1 else array, lengths


def _array(data: Data) -> NDArray[Any]:
    if type(data) is np.ndarray:
        return data
    if hasattr(data, "filled"):
        return np.asarray(data.astype(float if data.dtype.kind in "iuf" else object).filled(np.nan))
    array = np.asarray(data)
    # NumPy would turn a NaN among labels into the label "nan".
    return np.asarray(data, dtype=object) if array.dtype.kind == "U" else array


def _whole_numbers(lengths: ArrayLike) -> NDArray[np.uintp]:
    array = np.asarray(lengths).ravel()
    whole = array.dtype.kind in "iu" or (array.dtype.kind == "f" and (array % 1 == 0).all())
    if not whole or array.min(initial=0) < 0:
        raise UsageError("lengths must be whole numbers, none below zero")
    return array.astype(np.uintp)


def _cells(array: NDArray[Any]) -> tuple[str, Any]:
    """An array's cells, row after row. Contiguous float64 and int64 are not copied."""
    kind = array.dtype.kind
    if kind == "f":
        return "numbers", _flat(array, np.float64)
    if kind == "i" or (kind == "u" and array.max(initial=0) < 2**63):
        return "integers", _flat(array, np.int64)
    if kind in "cmMV":
        raise DataError(f"an array of {array.dtype} cannot be used; pass numbers or labels")
    cells = array.ravel().tolist()
    if kind == "O" and all(_is_number_or_none(cell) for cell in cells):
        return "numbers", np.array(cells, dtype=np.float64)
    return "labels", cells


def _flat(array: NDArray[Any], dtype: type[np.generic]) -> NDArray[Any]:
    flat = np.ascontiguousarray(array, dtype).ravel()
    return flat if flat.flags.aligned else flat.copy()


def _is_number_or_none(cell: object) -> bool:
    return cell is None or (isinstance(cell, int | float | np.number) and type(cell) is not bool)


def _column(array: NDArray[Any]) -> tuple[str, Any]:
    if array.ndim != 1:
        raise DataError(f"a column must have one dimension, not the shape {array.shape}")
    if array.dtype.kind == "M":
        return "times", array.astype("datetime64[us]").view(np.int64)
    if array.dtype.kind == "b":
        return "flags", np.ascontiguousarray(array)
    return _cells(array)


def label(cell: object) -> str:
    """The text of a cell that is no string; empty if it is missing."""
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    text = str(cell)
    if cell is None or text in ("nan", "NaT", "<NA>"):
        return ""
    return text.removesuffix(".0") if isinstance(cell, float) else text
