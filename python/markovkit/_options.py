"""Keyword arguments as the JSON from which Rust reads its options."""

import datetime
import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from markovkit._errors import UsageError


def to_json(options: Mapping[str, Any]) -> str | None:
    """The options that are not `None`, or `None` if that leaves none: Rust holds the defaults."""
    fields = [_field(name, value) for name, value in options.items() if value is not None]
    return "{" + ",".join(fields) + "}" if fields else None


def _field(name: str, value: Any) -> str:
    if type(value) is int:  # The encoder takes ten times as long to start.
        return f"{_ENCODER.encode(name)}:{value}"
    try:
        return f"{_ENCODER.encode(name)}:{_ENCODER.encode(value)}"
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name}: {error}") from None


def _plain(value: Any) -> Any:
    """A value that JSON has no form for, as one that it has."""
    if isinstance(value, np.ndarray | np.datetime64) and value.dtype.kind == "M":
        return np.datetime_as_string(value).tolist()
    if isinstance(value, np.timedelta64):
        return f"{value / np.timedelta64(1, 's'):f}s"
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, range | set | frozenset):
        return sorted(value)
    if hasattr(value, "to_json") and hasattr(value, "_native"):
        return json.loads(value.to_json())
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "__array__"):
        return np.asarray(value)
    raise TypeError(f"a {type(value).__name__} cannot be used here")


_ENCODER = json.JSONEncoder(default=_plain, allow_nan=False)
