"""The default fit and forecast with intervals, beside statsforecast's AutoETS on all cores."""

import os
import time
from functools import partial

import markovkit as mk
import numpy as np
import pandas as pd
from competitions import Floats, Group, groups, overall
from harness import Bench, best_time
from statsforecast import StatsForecast
from statsforecast.models import AutoETS

STEPS = 12


def synthetic(count: int, period: int) -> Floats:
    errors, steps = np.random.default_rng(count).normal(size=count), np.arange(count)
    season = 20 * np.sin(2 * np.pi * steps / period)
    return 500 + 0.2 * steps + 0.5 * errors.cumsum() + errors + season


def ours(values: Floats, period: int) -> mk.Table:
    return mk.ETS.fit(values, season=period).predict(steps=STEPS)


def theirs(values: Floats, period: int) -> dict[str, Floats]:
    return AutoETS(season_length=period).forecast(values, STEPS, level=[95])


def agree(table: mk.Table, peer: dict[str, Floats]) -> bool:
    """The methods differ, so each forecast must only lie inside the other's interval."""
    is_inside_ours = (table["low_95"] < peer["mean"]) & (peer["mean"] < table["high_95"])
    is_inside_theirs = (peer["lo-95"] < table["forecast"]) & (table["forecast"] < peer["hi-95"])
    return bool((is_inside_ours & is_inside_theirs).all())


def peer_forecast(group: Group) -> tuple[float, Floats]:
    """The seconds that statsforecast takes, and its forecasts."""
    frame = pd.concat(
        pd.DataFrame({"unique_id": number, "ds": np.arange(len(history)), "y": history})
        for number, history in enumerate(group.histories)
    )
    peer = StatsForecast([AutoETS(season_length=group.period)], freq=1, n_jobs=os.cpu_count())
    start = time.perf_counter()
    table = peer.forecast(df=frame, h=group.futures.shape[1], level=[95])
    seconds = time.perf_counter() - start
    columns = table[["AutoETS", "AutoETS-lo-95", "AutoETS-hi-95"]].to_numpy().T
    return seconds, columns.reshape(3, *group.futures.shape)


def race_on_m3(bench: Bench, name: str, stride: int) -> None:
    m3 = [
        Group(group.name, group.period, group.histories[::stride], group.futures[::stride])
        for group in groups("M3")
    ]
    seconds, forecasts = best_time(lambda: [group.forecast() for group in m3], bench.budget)
    peer_seconds, peer_forecasts = zip(*map(peer_forecast, m3), strict=True)
    our_error, peer_error = (
        overall([group.scores(one) for group, one in zip(m3, answers, strict=True)])["MASE"]
        for answers in (forecasts, peer_forecasts)
    )
    if our_error > peer_error:
        raise AssertionError(f"{name}: MASE {our_error:.3f} is worse than {peer_error:.3f}")
    bench.record(name, seconds, {"statsforecast": sum(peer_seconds)})


def race_on_aicc(bench: Bench, name: str) -> None:
    """Both sides choose one model by AICc, and ours must be as good for 95% of the series."""
    m3 = [(history, group.period) for group in groups("M3") for history in group.histories[::10]]
    bench.race(
        name,
        lambda: [mk.ETS.fit(values, model="aicc", season=period).aicc for values, period in m3],
        {"statsforecast": lambda: [AutoETS(period).fit(y).model_["aicc"] for y, period in m3]},
        lambda own, peer: np.mean(np.array(own) <= np.array(peer) + 0.1) >= 0.95,
    )


def run(bench: Bench) -> None:
    bench.heading("Forecasting")
    for count in (30, 300, 10_000):
        for period in (1, 12):
            values = synthetic(count, period)
            name = f"one series of {count:,}, {'season 12' if period > 1 else 'no season'}"
            peers = {"statsforecast": partial(theirs, values, period)}
            bench.race(name, partial(ours, values, period), peers, agree)
    for name, stride in [("every tenth series of M3", 10), ("all of M3", 1)]:
        if bench.wants(name):
            race_on_m3(bench, name, stride)
    bench.mean()
    bench.heading("Choosing one model by AICc")
    race_on_aicc(bench, "aicc, on a tenth of M3, series by series")
