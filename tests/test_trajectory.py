"""Trajectories, against certified values and statsmodels."""

import json

import markovkit as mk
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

NIST = {"norris": (1, 8), "pontius": (2, 8), "filip": (10, 11), "wampler5": (5, 6)}
NIST |= {f"wampler{number}": (5, 8) for number in range(1, 5)}


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_coefficients_in_any_row_order(reference, name):
    degree, digits = NIST[name]
    folder = reference / "kalman" / "nist"
    certified = pd.read_csv(folder / "certified.csv").query("dataset == @name")[: degree + 1]
    data = pd.read_csv(folder / f"{name}.csv")
    for seed in range(3):
        rows = data.sample(frac=1, random_state=seed)
        table = mk.Trajectory.fit(rows, time="x", powers=range(degree + 1)).table("parameters")
        np.testing.assert_allclose(table["estimate"], certified["value"], rtol=10.0**-digits)
        np.testing.assert_allclose(
            table["std_error"],
            certified["standard_deviation"],
            rtol=1e-8,
            atol=1e-8 * (name in ("wampler1", "wampler2")),
        )


def test_the_command_fits_real_files_and_python_loads_them(command, reference, tmp_path):
    folder = reference / "kalman"
    summary = command(
        "fit", "trajectory", folder / "ball_drops_video.csv", "--id", "ball", "-o", "balls.json"
    )
    assert "constant acceleration of -9.55" in " ".join(summary.stdout.split())
    table = mk.load(tmp_path / "balls.json").table("parameters").to_pandas()
    falls = table.query("column == 'y' and name == 't^2'").set_index("ball")["estimate"]
    assert (2 * falls).round(4).to_dict() == {"black": -9.5526, "red": -4.6578, "white": -9.0719}
    command("fit", "trajectory", folder / "nist" / "pontius.csv", "--time", "x", "-o", "p.json")
    shown = command.table("show", "p.json", "--table", "parameters")["estimate"]
    np.testing.assert_array_equal(
        mk.load(tmp_path / "p.json").table("parameters")["estimate"], shown
    )
    assert shown[1] == pytest.approx(0.732059160401003e-06, rel=1e-10)


@pytest.mark.parametrize("powers", [(0, 2), (0, 1, 2, 3), (-1, 0.5)])
def test_weighted_fits_and_intervals_agree_with_statsmodels(powers):
    rng = np.random.default_rng(0)
    times, weights = rng.uniform(1, 9, 30), rng.uniform(0.2, 4, 30)
    values = 3 + times**2 + rng.normal(size=30)
    model = mk.Trajectory.fit(values, time=times, weights=weights, powers=powers)
    peer = sm.WLS(values, times[:, None] ** np.array(powers), weights).fit()
    table, later = model.table("parameters"), np.array([10, 12.5])
    ahead = model.predict(at=later, level=80)
    theirs = peer.get_prediction(later[:, None] ** np.array(powers), weights=1.0)
    for ours, expected in [
        (np.c_[table["estimate"], table["std_error"]], np.c_[peer.params, peer.bse]),
        (np.c_[table["low_95"], table["high_95"]], peer.conf_int()),
        (np.c_[ahead["low_80"], ahead["high_80"]], theirs.conf_int(obs=True, alpha=0.2)),
        (np.c_[ahead["curve_low_80"], ahead["curve_high_80"]], theirs.conf_int(alpha=0.2)),
        (model.table("fits")["r_squared"], peer.rsquared),
        (model.log_likelihood, peer.llf),
        (model.score({"time": times, "x0": values, "weight": weights})["log_likelihood"], peer.llf),
    ]:
        np.testing.assert_allclose(ours, expected, rtol=1e-8)


def test_the_smoother_without_process_noise_is_the_quadratic(examples):
    data = examples / "accelerating.csv"
    curve = mk.Trajectory.fit(data).smooth(data)
    smoothed = mk.Kalman.fit(data, motion="acceleration", process_sd=0).smooth(data)
    for name in curve.columns:
        np.testing.assert_allclose(smoothed[name], curve[name], rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("as_dates", [False, True])
def test_timestamps_count_in_seconds_from_each_objects_first(as_dates):
    seconds = np.arange(0, 5, 0.25)
    times = np.r_[1.7e9 + seconds, 1.8e9 + seconds]
    frame = pd.DataFrame(
        {"id": np.repeat(["a", "b"], 20), "time": times, "x": np.tile(4 + 3 * seconds**2, 2)}
    )
    if as_dates:
        frame["time"] = pd.to_datetime(frame["time"], unit="s")
    model = mk.Trajectory.fit(frame, powers=(0, 2))
    np.testing.assert_allclose(model.table("parameters")["estimate"], [4, 3, 4, 3], rtol=1e-13)
    np.testing.assert_allclose(model.predict()["forecast"], 79, rtol=1e-13)
    of_arrays = mk.Trajectory.fit(frame["x"].to_numpy()[:20], time=times[:20], powers=(0, 2))
    np.testing.assert_allclose(of_arrays.table("parameters")["estimate"], [4, 3], rtol=1e-13)
    earlier = mk.Trajectory.fit(frame[:20], origin="2023-11-14T22:13:19")
    np.testing.assert_allclose(earlier.table("parameters")["estimate"], [7, -6, 3], rtol=1e-12)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_other_units_give_the_same_curve(scale, shift):
    values = np.random.default_rng(0).integers(0, 50, 30).astype(float)
    plain, moved = (
        mk.Trajectory.fit(y).table("parameters") for y in (values, values * scale + shift)
    )
    np.testing.assert_allclose(moved["estimate"][1:] / scale, plain["estimate"][1:], rtol=1e-10)
    np.testing.assert_allclose(moved["std_error"] / scale, plain["std_error"], rtol=1e-10)


def test_an_object_with_too_few_times_is_left_out_or_else_an_error():
    data = {"id": list("aaaabbb"), "t": [0, 1, 2, 3, 5, 5, 6], "x": [0, 1, 4, 9.5, 1, 2, 3]}
    with pytest.warns(mk.ModelWarning, match='"b" has too few distinct times'):
        model = mk.Trajectory.fit(data)
    assert model.predict()["id"].tolist() == ["a"]
    with pytest.raises(
        mk.DataError, match="too few distinct times: it has 2, and the powers need 3"
    ):
        mk.Trajectory.fit([1, 2, 3], time=[5, 5, 6])
    with pytest.warns(mk.ModelWarning, match="no standard errors"):
        assert mk.Trajectory.fit([0, 1, 4]).predict()["forecast"] == pytest.approx(9)


def test_simulated_objects_are_covered_by_their_intervals(examples):
    model = mk.Trajectory.fit(examples / "accelerating.csv", powers=(0, 2))
    objects = model.simulate(8, sequences=3000).to_pandas()
    ahead = mk.Trajectory.fit(objects[objects["t"] < 3.5], powers=(0, 2)).predict().to_pandas()
    last, ahead = objects[objects["t"] == 3.5], ahead[ahead["column"] == "x"]
    for name, prefix in [("x", ""), ("true_x", "curve_")]:
        bounds = ahead[f"{prefix}low_95"].to_numpy(), ahead[f"{prefix}high_95"].to_numpy()
        assert 0.935 < last[name].between(*bounds).mean() < 0.965


def test_a_curve_can_be_written_by_hand(command, tmp_path):
    file = {"markovkit": 1, "kind": "trajectory", "columns": ["y"], "powers": [0, 2]}
    file["objects"] = [{"curves": [{"coefficients": [100, -4.9]}]}]
    (tmp_path / "fall.json").write_text(json.dumps(file))
    assert command.table("predict", "fall.json", "--steps", 2)[
        "forecast"
    ].tolist() == pytest.approx([95.1, 80.4])
    file["powers"] = [0, 1, 2]
    (tmp_path / "fall.json").write_text(json.dumps(file))
    assert "a coefficient for each power" in command("show", "fall.json", status=1).stderr


def test_a_longitude_goes_on_across_the_date_line():
    times = np.arange(60.0)
    longitudes = (179.8 + 0.01 * times + 180) % 360 - 180
    noise = 1e-6 * np.random.default_rng(0).normal(size=(2, 60))
    fixes = pd.DataFrame({"t": times, "lat": 10 + noise[0], "lon": longitudes + noise[1]})
    model = mk.Trajectory.fit(fixes[:50].drop(20), powers=(0, 1))
    np.testing.assert_allclose(model.smooth(fixes.drop(20))["lon"], np.delete(longitudes, 20))
    np.testing.assert_allclose(model.predict(steps=10)["forecast"][10:], longitudes[50:])
    assert model.score(fixes[50:])["per_step"][0] > 20
