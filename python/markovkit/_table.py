"""The table that every verb returns."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from markovkit import _native
from markovkit._errors import warn

if TYPE_CHECKING:
    import pandas
    import polars


class Table:
    """Named columns of one length. `table["name"]` is a NumPy array.

    Arrays of numbers share the table's memory and are read-only; copy one to change it.
    """

    __slots__ = ("_native",)

    def __init__(self, native: _native.Table) -> None:
        self._native = native
        if messages := native.warnings():
            warn(messages)

    @property
    def columns(self) -> list[str]:
        """The names of the columns, in order."""
        return self._native.names()

    @property
    def notes(self) -> list[str]:
        """What was assumed in making the table, such as which column is the time."""
        return self._native.notes()

    def __getitem__(self, name: str) -> NDArray[Any]:
        if not isinstance(name, str):
            raise TypeError("a table takes one column's name; to_pandas() gives a frame with rows")
        return self._native.column(name)

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __len__(self) -> int:
        return len(self._native)

    def __repr__(self) -> str:
        return self._native.preview()

    def _repr_html_(self) -> str:
        return _native.table_html(self._native)

    def _view(self, name: str, source: str) -> NDArray[Any]:
        view = self._native.view(name)
        if view is None:
            raise AttributeError(f"this table has no {name}; they come from {source}")
        return view

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """Each state's probability, as rows x states."""
        return self._view("probabilities", "an HMM's filter, smooth and predict")

    @property
    def path(self) -> NDArray[np.int32]:
        """Each row's state, as its position among the model's states."""
        return self._view("path", "an HMM's decode")

    @property
    def means(self) -> NDArray[np.float64]:
        """The mean of the state, as rows x its size."""
        return self._view("means", "a Kalman filter's filter, smooth and predict")

    @property
    def covariances(self) -> NDArray[np.float64]:
        """The covariance of the state, as rows x its size x its size."""
        return self._view("covariances", "a Kalman filter's verbs with covariances=True")

    def to_pandas(self) -> "pandas.DataFrame":
        """A copy as a pandas DataFrame."""
        import pandas

        frame = pandas.DataFrame({name: self[name] for name in self.columns})
        for name, zone in self._native.zones():
            frame[name] = frame[name].dt.tz_localize("UTC").dt.tz_convert(zone)
        return frame

    def to_polars(self) -> "polars.DataFrame":
        """The table as a Polars DataFrame."""
        import polars

        return polars.DataFrame(self)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the table, whole or not at all, as .csv, .tsv, .jsonl, .parquet or .gpx."""
        self._native.write(path)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The Arrow PyCapsule stream that PyArrow, Polars and DuckDB read."""
        return self._native.stream()
