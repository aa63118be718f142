"""Markov chains whose states are seen."""

import datetime
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from markovkit import _native
from markovkit._data import Data, Reading, label
from markovkit._errors import ModelError, UsageError
from markovkit._model import Model
from markovkit._options import to_json
from markovkit._table import Table

States: TypeAlias = str | int | Iterable[str | int]
"""One state or several. A number stands for its text."""

Moment: TypeAlias = str | float | datetime.date | np.datetime64
Layout: TypeAlias = Literal[
    "events", "wide", "lines", "paths", "counts", "probabilities", "access-log"
]


class Chain(Model):
    """A Markov chain: where do visitors go next, and which pages lead to a sale?

    `Chain.fit` counts one from data, and `Chain(transitions=...)` builds one by hand.
    """

    __slots__ = ()
    kind = "chain"

    def __init__(
        self,
        transitions: Any,
        states: States | None = None,
        *,
        start: ArrayLike | None = None,
        goal: States | None = None,
        absorbing: States | None = None,
    ) -> None:
        """A chain with given probabilities.

        transitions: a square matrix, dense or SciPy sparse, whose rows sum to 1. A row of zeros
            is a state with nowhere to go.
        states: their names; "0", "1", "2"... by default.
        start: the chance of beginning in each state; equal by default.
        goal: the states at which a sequence ends as a conversion.
        absorbing: the states that are never left.
        """
        if hasattr(transitions, "tocsr"):
            _native.check_chain_states(max(transitions.shape))
        names = {"states": states, "goal": goal, "absorbing": absorbing}
        try:
            options = to_json(
                {key: _names(value) for key, value in names.items()} | {"start": start}
            )
            matrix: Any = transitions.tocsr() if hasattr(transitions, "tocsr") else None
            if matrix is None:
                matrix = np.ascontiguousarray(transitions, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ModelError(f"transitions and start must be arrays of numbers: {error}") from None
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise ModelError(f"transitions must be a square matrix, not of shape {matrix.shape}")
        if isinstance(matrix, np.ndarray):
            self._native = _native.build_chain(matrix.ravel(), None, options)
        else:
            columns = np.ascontiguousarray(matrix.indices, dtype=np.int32).view(np.uint32)
            pattern = matrix.indptr.astype(np.uintp), columns
            values = np.ascontiguousarray(matrix.data, dtype=np.float64)
            self._native = _native.build_chain(values, pattern, options)

    @classmethod
    def fit(
        cls,
        data: Data,
        *,
        layout: Layout | None = None,
        state: str | None = None,
        session_gap: str | float | datetime.timedelta | np.timedelta64 | None = None,
        goal: States | None = None,
        value: str | None = None,
        order: int | range | str | None = None,
        ends: Literal["exit", "cut"] | None = None,
        absorbing: States | None = None,
        smoothing: float | None = None,
        drop_queries: bool | None = None,
        labels: Sequence[str] | Mapping[Any, str] | None = None,
        group: str | Sequence[str] | Mapping[str, str] | None = None,
        min_visits: int | None = None,
        max_states: int | None = None,
        collapse_repeats: bool | None = None,
        segment: str | Sequence[str] | Mapping[str, States] | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        outside: bool | None = None,
        keep: str | Sequence[str] | None = None,
        count: str | None = None,
        conversions: str | None = None,
        nulls: str | None = None,
        to: str | None = None,
        start: States | None = None,
        **reading: Unpack[Reading],
    ) -> Self:
        """Count a chain from data, or add up the counts of chains or of their saved files.

        layout: the data's shape; worked out from its first rows by default.
        state: the column of states, of paths, or of the states that moves leave.
        session_gap: the longest pause within a session, such as "30m", or "none".
        goal: the states at which a sequence ends as a conversion.
        value: the column of what conversions are worth.
        order: how many states to remember; "auto" or a range chooses by held-out likelihood.
        ends: "cut" if sequences merely stop being observed, so that nothing exits.
        absorbing: the states that are never left.
        smoothing: a count to add to every move, seen or not.
        drop_queries: cut each page off at its "?".
        labels: names for the codes in the data, in the codes' order or by code.
        group: patterns such as "/blog/*" whose pages count as one, or a name for each pattern.
        min_visits, max_states: fold the rarest states into one.
        collapse_repeats: drop a state that follows itself.
        segment: the rows to keep, as "COLUMN=VALUE", "COLUMN!=VALUE" or {column: values};
            "*" in a value is any text.
        since, until: the period to keep, both ends included; with `outside`, all other times.
        keep: what to keep of an access log besides page views: "assets", "bots", "failed",
            "redirects", "methods" or "queries".
        count, conversions, nulls, to: the columns of data that is already counted.
        start: the states in which sequences begin, which a table of moves cannot say.
        """
        options = {
            "layout": layout,
            "state": state,
            "session_gap": session_gap,
            "goal": _names(goal),
            "value": value,
            "order": order,
            "ends": ends,
            "absorbing": _names(absorbing),
            "smoothing": smoothing,
            "drop_queries": drop_queries,
            "labels": _pairs(labels),
            "group": _pairs(group),
            "min_visits": min_visits,
            "max_states": max_states,
            "collapse_repeats": collapse_repeats,
            "segment": _pairs(segment),
            "since": since,
            "until": until,
            "outside": outside,
            "keep": keep,
            "count": count,
            "conversions": conversions,
            "nulls": nulls,
            "to": to,
            "start": _names(start),
        }
        if isinstance(data, list | tuple) and data and all(isinstance(one, Chain) for one in data):
            if to_json(options | reading):
                raise UsageError("chains are added as they are; fit their saved files for options")
            return cls._wrap(_native.add_chains([chain._native for chain in data]))
        return cls._fit(data, reading, **options)

    @property
    def states(self) -> list[str]:
        """The names of the states, in the order of the tables."""
        return _native.describe_chain(self._native)[0]

    @property
    def order(self) -> int:
        """How many states the chain remembers."""
        return _native.describe_chain(self._native)[1]

    def table(
        self,
        name: str,
        *,
        top: int | None = None,
        target: States | None = None,
        transition: States | None = None,
        rate: ArrayLike | None = None,
        **options: Any,
    ) -> Table:
        """One of the chain's named tables, computed now; `tables` lists them.

        top: how many rows to give of a table that ranks them, how many states "flow" names at
            each step, or how many to solve "attribution" for.
        target: the states that "hitting" is about.
        transition, rate: the pair of states that "what_if" changes, and its new rate or rates.
        """
        states = {"target": _names(target), "transition": _names(transition)}
        return super().table(name, top=top, rate=rate, **states, **options)

    def predict(  # type: ignore[override]  # A chain's predictions have no intervals.
        self,
        data: Data = None,
        *,
        steps: int | None = None,
        after: States | None = None,
        top: int | None = None,
        **reading: Unpack[Reading],
    ) -> Table:
        """The chance of each state at each of the next `steps` steps, likeliest first.

        It follows each sequence of `data`, or the states in `after` (oldest first), or else a
        sequence that has just entered. `top` keeps only that many states at each step.
        """
        return self._predict(data, reading, steps=steps, after=_names(after), top=top)

    def compare(self, other: "Chain", *, report: str | os.PathLike[str] | None = None) -> Table:
        """Each move in both chains: first those that differ, the largest difference leading.

        report: also write an HTML page of what changed to this file.
        """
        if not isinstance(other, Model):
            raise UsageError("compare takes another chain; fit or load it first")
        differences = self._native.compare(other._native)
        if report is not None:
            _native.write_comparison(differences, report)
        return Table(differences)


def _names(states: Any) -> list[str] | None:
    if states is None:
        return None
    several = isinstance(states, Iterable) and not isinstance(states, str)
    return [
        one if isinstance(one, str) else label(one) for one in (states if several else [states])
    ]


def _pairs(items: Any) -> list[str] | None:
    """A mapping as the `KEY=VALUE` items that the command line takes."""
    if not isinstance(items, Mapping):
        return _names(items)
    return [f"{key}={value}" for key in items for value in _names(items[key]) or []]
