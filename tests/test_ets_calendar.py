"""Dates in, dates out: pandas' own calendars are the reference."""

import markovkit as mk
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def frame(times, seed=0):
    values = 50 + np.random.default_rng(seed).normal(size=len(times)).cumsum()
    return pd.DataFrame({"time": times, "y": values})


def future(data, steps, **options):
    times = mk.ETS.fit(data, **options).predict(steps=steps).to_pandas()["time"]
    return list(pd.to_datetime(times))


@pytest.mark.parametrize(
    ("frequency", "start", "zone", "season"),
    [
        ("MS", "2015-03-01", None, "12"),
        ("ME", "2015-04-30", None, "12"),
        ("BME", "2015-01-01", None, "12"),
        ("BMS", "2015-01-01", None, "12"),
        ("QE", "2000-01-01", None, "4"),
        ("QS-FEB", "2000-01-01", None, "4"),
        ("YE", "1950-01-01", None, ""),
        ("W-WED", "2020-01-01", None, "52"),
        ("4W", "2020-01-01", None, "13"),
        ("D", "2023-11-01", None, "7"),
        ("B", "2024-01-03", None, "5"),
        ("bh", "2024-01-01 09:00", None, "8,40"),
        ("h", "2024-01-01", None, "24"),
        ("30min", "2024-01-01", None, "48"),
        ("D", "2023-11-25", "Europe/Paris", "7"),
        ("D", "2024-02-01", "America/New_York", "7"),
        ("B", "2024-05-01", "Europe/Paris", "5"),
        ("MS", "2015-01-01", "Australia/Sydney", "12"),
        ("h", "2024-10-21 18:00", "Europe/Paris", "24"),
        ("6h", "2024-03-20", "Europe/Paris", "4,28"),
        ("h", "2024-10-25", "Europe/Paris", "24"),
        ("h", "2024-03-25 18:00", "Europe/Paris", "24"),
    ],
)
@pytest.mark.parametrize("absent", [[], [1, 17, 18, 60]], ids=["whole", "gappy"])
def test_future_dates_continue_the_calendar(frequency, start, zone, season, absent):
    times = pd.date_range(start, periods=150, freq=frequency, tz=zone)
    data = frame(times[:120]).drop(index=absent)
    assert future(data, 30) == list(times[120:])
    assert mk.ETS.fit(data).table("series")["season"][0] == season


def test_long_histories_get_two_seasons():
    for frequency, season in [("h", "24,168"), ("D", "7,365")]:
        data = frame(pd.date_range("2020-01-01", periods=1200, freq=frequency))
        assert mk.ETS.fit(data).table("series")["season"][0] == season


def test_the_thirtieth_survives_february():
    times = [pd.Timestamp("2022-10-30") + pd.DateOffset(months=count) for count in range(20)]
    assert future(frame(times[:17]), 3) == times[17:]


def test_offsets_in_text_keep_the_wall_clock(tmp_path):
    times = pd.date_range("2024-03-10", periods=32, freq="D", tz="Europe/Paris")
    frame(times[:30]).to_csv(tmp_path / "days.csv", index=False)
    assert future(tmp_path / "days.csv", 2) == list(times[30:])
    assert future(frame(times[:30].tz_convert("UTC")), 2) == list(times[30:])


@pytest.mark.parametrize(
    "times",
    [np.arange(1950, 2010, 2), np.arange(30) / 10, (1990 + np.arange(30) / 12).round(3)],
    ids=["whole", "tenths", "rounded"],
)
def test_plain_numbers_continue(times):
    forecasts = mk.ETS.fit(frame(times[:27]).drop(index=5)).predict(steps=3)
    assert_allclose(forecasts["time"], times[27:], atol=2e-3, rtol=0)


def test_an_absent_date_is_an_empty_cell():
    data = frame(pd.date_range("2015-01-01", periods=60, freq="MS"))
    emptied = data.assign(y=data["y"].mask(data.index.isin([7, 30, 31, 58])))
    absent, empty = (mk.ETS.fit(one).predict(steps=12) for one in [emptied.dropna(), emptied])
    assert_array_equal(absent["high_95"], empty["high_95"])


def test_each_series_keeps_its_own_calendar_and_short_ones_borrow():
    calendars = {
        "daily": pd.date_range("2024-01-01", periods=12),
        "monthly": pd.date_range("2020-01-31", periods=41, freq="ME"),
        "new": pd.date_range("2023-04-30", periods=2, freq="ME"),
    }
    data = pd.concat(frame(times[:-1]).assign(id=name) for name, times in calendars.items())
    assert future(data, 1, id="id") == [times[-1] for times in calendars.values()]


def test_two_rows_for_one_date_are_refused_or_joined(examples):
    stores = pd.read_csv(examples / "stores.csv")
    doubled = pd.concat([stores, stores.iloc[[60]]])
    with pytest.raises(mk.DataError, match=r'"market".*2022-01-01.*--aggregate'):
        mk.ETS.fit(doubled)
    joined = mk.ETS.fit(doubled, aggregate="mean").predict()
    assert_array_equal(joined["forecast"], mk.ETS.fit(stores).predict()["forecast"])


def test_uneven_times_ask_for_periods(examples):
    with pytest.raises(mk.DataError, match="--every"):
        mk.ETS.fit(pd.read_csv(examples / "orders.csv").drop_duplicates("time"))


def test_a_stray_date_is_named():
    times = [pd.Timestamp("1900-01-01"), *pd.date_range("2024-01-01", periods=30)]
    with pytest.raises(mk.DataError, match="1900-01-01"):
        mk.ETS.fit(frame(times))


@pytest.mark.parametrize("aggregate", ["sum", "mean", "count", "min", "max", "first", "last"])
@pytest.mark.parametrize(("every", "rule"), [("1d", "D"), ("week", "W-MON"), ("6h", "6h")])
def test_transactions_are_gathered_as_pandas_does(every, rule, aggregate):
    minutes = np.random.default_rng(2).choice(70 * 1440, 30_000, replace=False)
    data = frame(pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, unit="min"))
    periods = data.resample(rule, on="time", closed="left", label="left")["y"].agg(aggregate)
    states = mk.ETS.fit(data, every=every, aggregate=aggregate).filter(data)
    assert_array_equal(states["time"], periods.index)
    assert_allclose(states["fitted"] + states["error"], periods)


def test_a_partial_month_is_left_out_and_counted():
    data = frame(pd.date_range("2021-01-20", "2023-06-10"))
    with pytest.warns(mk.ModelWarning, match="22 rows"):
        model = mk.ETS.fit(data, every="month")
    with pytest.warns(mk.ModelWarning, match="22 rows"):
        forecasts = model.predict(data)
    whole = mk.ETS.fit(data[12:-10], every="month").predict()
    assert forecasts["time"][0] == np.datetime64("2023-06-01")
    assert forecasts["forecast"][0] == whole["forecast"][0]


def test_counts_without_their_zeros_must_be_explained():
    days = pd.date_range("2024-01-01", periods=90)
    counts = np.random.default_rng(3).poisson([[3], [0.7]], size=(2, 90))
    counts[:, 0], counts[0, -1], counts[1, -5:] = 1, 2, 0
    whole = pd.DataFrame({"id": np.repeat([0, 1], 90), "time": [*days, *days], "y": counts.ravel()})
    sold = whole[whole["y"] > 0]
    with pytest.raises(mk.DataError, match="--absent"):
        mk.ETS.fit(sold)
    zeros, expected = mk.ETS.fit(sold, absent="zero").predict(), mk.ETS.fit(whole).predict()
    assert_array_equal(zeros["time"], expected["time"])
    assert_array_equal(zeros["forecast"], expected["forecast"])
    assert mk.ETS.fit(sold, absent="gap").predict()["forecast"][1] >= 1


def test_empty_periods_of_a_total_must_be_explained(examples):
    with pytest.raises(mk.DataError, match="--absent"):
        mk.ETS.fit(examples / "orders.csv", every="1d")


def test_large_counts_with_an_absent_date_have_a_gap(examples):
    sales = pd.read_csv(examples / "sales.csv").drop(index=[9, 40])
    assert mk.ETS.fit(sales).table("series")["observations"][0] == 70


def test_a_row_between_the_steps_of_a_model_is_named():
    model = mk.ETS.fit(frame(pd.date_range("2024-01-01", periods=30, freq="B")))
    with pytest.raises(mk.DataError, match="2024-01-06 is not a step"):
        model.filter(frame(pd.date_range("2024-01-01", periods=30)))


def test_readings_that_come_a_little_off_time_are_on_their_step():
    times = pd.date_range("2024-01-01", periods=202, freq="min")
    jitter = pd.to_timedelta(np.random.default_rng(4).integers(-900, 900, 200), unit="ms")
    assert future(frame(times[:200] + jitter), 2) == list(times[200:])


def test_events_without_a_number_can_be_counted():
    times = pd.date_range("2024-01-01", periods=30 * 24, freq="h")
    visits = pd.DataFrame({"time": times, "page": "home"})
    model = mk.ETS.fit(visits, every="1d", aggregate="count")
    assert model.predict(visits)["forecast"][0] == 24
