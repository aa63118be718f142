"""Published values of R's `ets`, and the accuracy of the default on public competitions."""

import json
import runpy
from pathlib import Path

import markovkit as mk
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

COMPETITIONS = runpy.run_path(str(Path(__file__).parent.parent / "bench" / "competitions.py"))


def column(reference, name):
    return pd.read_csv(reference / "ets" / f"{name}.csv").iloc[:, 1].to_numpy()


def test_the_fits_of_r_replay(reference):
    replayed = 0
    for name in ["oil", "austourists"]:
        values = column(reference, name)
        fits = json.loads((reference / "ets" / f"{name}_R_ets_fits.json").read_text())
        for damped, code, fit in [(top, *item) for top in fits for item in fits[top].items()]:
            if code[1] == "M" or not fit:
                continue
            rates = {rate: float(fit[rate][0]) for rate in ["alpha", "beta", "gamma", "phi"]}
            fixed = {rate: value for rate, value in rates.items() if not np.isnan(value)}
            level, *others = fit["initstate"]
            if code[1] == "A":
                fixed["initial_trend"], *others = others
            model = mk.ETS.fit(
                values,
                model=code[:2] + "d" * (damped == "TRUE") + code[2],
                initial_level=level,
                initial_season=others[::-1],
                **fixed,
            )
            assert_allclose(model.filter(values)["fitted"], fit["fitted"], rtol=1e-6)
            replayed += 1
    assert replayed == 15


@pytest.mark.parametrize(
    ("name", "first", "season", "published"),
    [
        ("airpassengers", 0, 12, 1400.638),
        ("austourists", 24, 4, 230.1569),
        ("oil", 31, 1, 178.1430 + 2 * 3 * 4 / (18 - 3 - 1)),
    ],
)
def test_aicc_is_no_worse_than_that_of_r(reference, name, first, season, published):
    model = mk.ETS.fit(column(reference, name)[first:], model="aicc", season=season)
    assert published - 25 < model.aicc <= published + 1e-3


def test_simple_smoothing_of_oil(reference):
    model = mk.ETS.fit(column(reference, "oil")[31:], model="ANN")
    table, forecast = model.table("parameters"), model.predict()
    found = dict(zip(table["name"], table["estimate"], strict=True))
    assert found["alpha"] == pytest.approx(0.8339, abs=5e-4)
    assert model.aic == pytest.approx(178.1430, abs=1e-3)
    assert forecast["forecast"][0] == pytest.approx(542.6806, abs=0.01)
    # R's interval takes the estimates as known, and ours does not.
    plain = 1.959964 * found["sd"] * np.sqrt(18 / 16)
    assert plain == pytest.approx((601.1429 - 484.2183) / 2, abs=0.01)
    assert plain < forecast["high_95"][0] - forecast["forecast"][0] < 1.2 * plain


def test_holt_winters_on_air_passengers(reference, command, tmp_path):
    data = reference / "ets" / "airpassengers.csv"
    summary = command("fit", "ets", data, "--model", "holt-winters", "-o", "air.json").stdout
    assert "MAM" in summary
    printed = command.table("predict", "air.json", "--steps", 12)
    assert list(printed["month"]) == [f"1961-{month:02}-01" for month in range(1, 13)]
    last_year = column(reference, "airpassengers")[-12:]
    assert 1.02 < printed["forecast"].sum() / last_year.sum() < 1.15
    assert printed["forecast"].argmax() == last_year.argmax()
    loaded = mk.load(tmp_path / "air.json").predict(steps=12)
    fitted = mk.ETS.fit(data, model="holt-winters").predict(steps=12)
    for name in ["forecast", "low_95", "high_95"]:
        assert_array_equal(loaded[name], printed[name])
        assert_array_equal(fitted[name], printed[name])


def test_both_seasons_of_electricity_demand_are_found(reference):
    demand = column(reference, "taylor_halfhourly")
    model = mk.ETS.fit(demand[:-336])
    assert model.table("series")["season"][0] == "48,336"
    assert np.abs(model.predict(steps=336)["forecast"] / demand[-336:] - 1).mean() < 0.025


def overall(competition):
    groups = COMPETITIONS["groups"](competition)
    return COMPETITIONS["overall"]([group.scores(group.forecast()) for group in groups])


def test_accuracy_on_m3():
    scores = overall("M3")
    assert scores["sMAPE"] <= 12.40
    assert scores["MASE"] <= 1.335
    assert 93 <= scores["coverage"] <= 97
    assert scores["MSIS"] <= 12.0


def test_accuracy_on_tourism():
    assert overall("Tourism")["MASE"] <= 2.01


def test_accuracy_on_m4_hourly(reference):
    histories, futures = (
        [rows["y"].to_numpy(float) for _, rows in pd.read_csv(path).groupby("id")]
        for path in [reference / "ets" / f"m4_hourly_{part}.csv.gz" for part in ["train", "test"]]
    )
    group = COMPETITIONS["Group"]("hourly", 24, histories, np.array(futures))
    assert group.scores(group.forecast(season=(24, 168)))["MASE"].mean() <= 1.00
