"""Exponential smoothing."""

import datetime
from collections.abc import Sequence
from typing import Literal, Self, Unpack

import numpy as np

from markovkit._data import Data, Reading
from markovkit._model import Model

Aggregate = Literal["sum", "mean", "count", "min", "max", "first", "last"]


class ETS(Model):
    """Forecasts by exponential smoothing, with a model for each series of a table.

    Its tables are `series`, `parameters`, `selection` and, if one was asked for, `backtest`.
    """

    __slots__ = ()
    kind = "ets"

    @classmethod
    def fit(
        cls,
        data: Data,
        *,
        model: str | None = None,
        season: int | Sequence[int] | None = None,
        every: str | float | datetime.timedelta | None = None,
        aggregate: Aggregate | None = None,
        absent: Literal["gap", "zero"] | None = None,
        backtest: int | None = None,
        backtest_steps: int | None = None,
        alpha: float | None = None,
        beta: float | None = None,
        gamma: float | Sequence[float] | None = None,
        phi: float | None = None,
        initial_level: float | None = None,
        initial_trend: float | None = None,
        initial_season: Sequence[float] | None = None,
        **reading: Unpack[Reading],
    ) -> Self:
        """Fit each column of `data`, for each id.

        model: "auto" (the default, a combination), "aicc" (the one ETS model of lowest AICc),
            "holt-winters", or a code such as "MAdM".
        season: its length in steps, or those of two; 1 for none. By default it is worked out from
            the dates, or else from the values.
        every: gathers the rows into periods of this length, such as "1h", "1d" or "month".
        aggregate: how the rows of one period or time are joined; with `every`, "sum" by default.
        absent: what a date without a row is. It is a gap by default, but must be given if the data
            looks like counts or totals with the zeros left out.
        backtest: also fits and forecasts from this many of the last origins.
        backtest_steps: how far those forecasts go; by default one season, or one step.
        alpha, beta, gamma, phi: fix a parameter, in the form that R's `ets` uses.
        initial_level, initial_trend, initial_season: fix the state before the first value.
        """
        return cls._fit(
            data,
            reading,
            model=model,
            season=season,
            every=every,
            aggregate=aggregate,
            absent=absent,
            backtest=backtest,
            backtest_steps=backtest_steps,
            alpha=alpha,
            beta=beta,
            gamma=gamma,
            phi=phi,
            initial_level=initial_level,
            initial_trend=initial_trend,
            initial_season=initial_season,
        )

    @property
    def aicc(self) -> float | None:
        """AIC corrected for small samples, summed over the series; `None` for a combination.

        Like `aic` and `bic`, it is on the scale that R's `ets` prints.
        """
        series = self.table("series")
        total = float(np.sum(series["aicc"][series["status"] != "failed"]))
        return total if np.isfinite(total) else None
