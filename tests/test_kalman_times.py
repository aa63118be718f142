"""Times of Kalman filters and trajectories: clocks, calendars, extremes and long tables."""

import subprocess
import sys

import markovkit as mk
import numpy as np
import pandas as pd
import pytest

KINDS = pytest.mark.parametrize("kind", [mk.Kalman, mk.Trajectory])
KNOWN = mk.Kalman(motion="velocity", process_sd=0.5, observation_sd=3, columns=["lat", "lon"])


def rising(rows):
    return np.arange(rows) * 2 + np.random.default_rng(0).normal(size=rows)


@KINDS
@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("2021-01-01", periods=50, freq="MS"),
        pd.date_range("2021-01-01", periods=50, freq="ME"),
        pd.date_range("2021-01-01", periods=50, freq="QS"),
        pd.date_range("2021-01-01", periods=50, freq="B"),
        pd.date_range("2024-02-15", periods=50, tz="Europe/Paris"),
    ],
    ids=["months", "month ends", "quarters", "business days", "daylight saving"],
)
def test_predictions_keep_to_the_calendar(kind, dates, tmp_path):
    past = pd.DataFrame({"time": dates[:36], "x": rising(36)})
    kind.fit(past).save(tmp_path / "model.json")
    model = mk.load(tmp_path / "model.json")
    for ahead in (model.predict(steps=14), model.predict(past, steps=14)):
        assert pd.to_datetime(ahead.to_pandas()["time"]).tolist() == dates[36:].tolist()


@KINDS
@pytest.mark.parametrize("per_second", [1, 1000])
def test_unix_times_beside_an_array_are_a_clock(kind, per_second):
    times, values = (1_700_000_000 + np.arange(40) * 2) * per_second, rising(40)
    table = {"time": times, "x0": values}
    of_array, of_table = kind.fit(values, time=times), kind.fit(table)
    for options in ({}, {"every": "1s"}, {"at": "2023-11-14T22:13:31"}):
        found = of_array.smooth(values, time=times, **options).to_pandas()
        expected = of_table.smooth(table, **options).to_pandas()
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_exact=True)
    assert found["x0_velocity"][0] == pytest.approx(1, abs=0.1)


def test_a_curve_keeps_unix_times_finer_than_a_microsecond():
    times = 1.7e9 + np.sort(np.random.default_rng(0).random(30))
    model = mk.Trajectory.fit(np.polyval([3, 2, 1], times - times[0]), time=times)
    np.testing.assert_allclose(model.table("parameters")["estimate"], [1, 2, 3], rtol=1e-12)


@KINDS
def test_no_times_give_no_rows(kind, examples):
    model, data = kind.fit(examples / "ride.gpx"), examples / "ride.gpx"
    for verb in (model.smooth, model.predict):
        empty = verb(data, at=[])
        assert len(empty) == len(empty.to_pandas()) == 0
        assert empty.columns == verb(data, at="2024-05-05").columns


@pytest.mark.parametrize("motion", ["level", "velocity", "acceleration"])
@pytest.mark.parametrize("gap", [1e30, 1e100, 1e300])
def test_an_enormous_gap_is_followed_or_refused(motion, gap):
    model = mk.Kalman(motion=motion, process_sd=1, observation_sd=1)
    values, times = rising(9), np.r_[np.arange(8.0), gap]
    overflows = np.log10(gap) * {"level": 1, "velocity": 3, "acceleration": 5}[motion] > 305
    for verb in (model.filter, model.smooth, model.score):
        if overflows:
            with pytest.raises(mk.DataError, match="enormous gap"):
                verb(values, time=times)
        else:
            table = verb(values, time=times)
            assert not table.to_pandas().isna().any(axis=None)
            if verb != model.score:
                expected = np.r_[verb(values[:8])["x0"], values[8]]
                np.testing.assert_allclose(table["x0"], expected, rtol=1e-9)


def test_a_long_table_is_filtered_as_a_stream_to_the_same_result():
    frame = KNOWN.simulate(200_000, sequences=3).to_pandas().sort_values("step", kind="stable")
    frame = frame[["sequence", "step", "lat", "lon"]].astype({"step": float}).reset_index(drop=True)
    frame.loc[::1001, "lat"] += 0.1
    frame.loc[555_555, "step"] = np.nan
    options = {"id": "sequence", "time": "step", "outliers": True}
    with pytest.warns(mk.ModelWarning, match="no time"):
        streamed, whole = (KNOWN.filter(rows, **options) for rows in (frame, frame[::-1]))
    expected = whole.to_pandas()[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(streamed.to_pandas(), expected, check_exact=True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize(("verb", "output"), [("filter", 40), ("score", 0)])
def test_an_ordered_file_needs_no_memory_per_row_beyond_the_output(verb, output, tmp_path):
    def peak(rows):
        pd.DataFrame({"t": np.arange(rows), "x": 1.0, "y": 2.0}).to_parquet(tmp_path / "t.parquet")
        script = f"""if True:
            import markovkit as mk
            model = mk.Kalman(motion="level", process_sd=1, observation_sd=1, columns=["x", "y"])
            model.{verb}("t.parquet")
            print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""
        return 1024 * int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))

    assert (peak(9_000_000) - peak(3_000_000)) / 6_000_000 < output + 12
