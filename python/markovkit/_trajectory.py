"""Trajectories: least squares on powers of time."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

from numpy.typing import ArrayLike

from markovkit._data import Data, Reading, as_columns
from markovkit._kalman import Duration, Times
from markovkit._model import Model, _refuse_unknown
from markovkit._options import to_json
from markovkit._table import Table


class Trajectory(Model):
    """A curve in powers of time for each column of each object, with standard errors."""

    __slots__ = ()
    kind = "trajectory"

    @classmethod
    def fit(
        cls,
        data: Data,
        *,
        powers: ArrayLike | None = None,
        origin: float | str | datetime.date | None = None,
        weights: str | ArrayLike | None = None,
        **reading: Unpack[Reading],
    ) -> Self:
        """Fit a curve to each column of each sequence.

        powers: of time; (0, 1, 2) by default. (0, 2) is constant acceleration from rest.
        origin: the time that counts as zero, or "first" for each object's own first. By default
            plain numbers are used as given, and timestamps count in seconds from the first.
        weights: the column of weights, in proportion to one over each row's variance; with arrays,
            its values.
        """
        roles: Mapping[str, Any] = reading
        if not (weights is None or isinstance(weights, str)):
            data, roles = as_columns(data, reading, weight=weights)
            weights = "weight"
        return cls._fit(data, roles, powers=powers, origin=origin, weights=weights)

    def smooth(
        self,
        data: Data,
        *,
        at: Times | None = None,
        every: Duration | None = None,
        **reading: Unpack[Reading],
    ) -> Table:
        """Position, velocity and acceleration at each row, from the same powers fitted to `data`.

        at, every: give them at these times, or this far apart, instead.
        """
        options = {"at": at, "every": every}
        _refuse_unknown(reading, options)
        return self._ask("smooth", data, reading, to_json(options))

    def predict(
        self,
        data: Data = None,
        *,
        steps: int | None = None,
        level: float | Sequence[float] | None = None,
        at: Times | None = None,
        every: Duration | None = None,
        **reading: Unpack[Reading],
    ) -> Table:
        """Later positions on the model's curves, or on the same powers fitted to `data`.

        steps, every: how many steps, and how long; by default one, of the data's usual length.
        at: the times to predict at, in place of steps.
        level: the percentages that intervals are to cover; 95 by default. `low_95` and `high_95`
            hold a new measurement, and `curve_low_95` and `curve_high_95` the curve itself.
        """
        return self._predict(data, reading, steps=steps, level=level, at=at, every=every)
