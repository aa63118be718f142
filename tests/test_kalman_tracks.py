"""Fitted motions: from a table of fixes to a smooth track."""

import os

import markovkit as mk
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

RADIUS = 6_371_000
KNOWN = mk.Kalman(motion="velocity", process_sd=0.5, observation_sd=3, columns=["x", "y"])


def track(rows=400, seed=0, **options):
    frame = KNOWN.simulate(rows, seed=seed, **options).to_pandas()
    return frame.rename(columns={"step": "t"}).astype({"t": float})


def upward(lat, lon):
    lat, lon = np.radians(np.asarray(lat)), np.radians(np.asarray(lon))
    return np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]


def degrees(up):
    return np.degrees(np.arctan2(up[:, 2], np.hypot(up[:, 0], up[:, 1]))), np.degrees(
        np.arctan2(up[:, 1], up[:, 0])
    )


def metres_apart(table, lat, lon):
    return RADIUS * np.linalg.norm(upward(table["lat"], table["lon"]) - upward(lat, lon), axis=1)


def root_mean_square(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_nile_gives_the_published_values(command, reference, tmp_path):
    nile = reference / "kalman" / "nile.csv"
    command("fit", "kalman", nile, "--motion", "level", "-o", "nile.json")
    model = mk.load(tmp_path / "nile.json")
    assert model.observation_sd**2 == pytest.approx(15099, abs=1)
    assert model.process_sd**2 == pytest.approx(1469.1, abs=0.2)
    assert model.log_likelihood == pytest.approx(-633.464564, abs=1e-6)
    filtered = command.table("filter", "nile.json", nile)
    assert filtered["volume"].iloc[-1] == pytest.approx(798.3703, abs=0.01)
    np.testing.assert_array_equal(model.filter(nile)["volume"], filtered["volume"])
    assert model.score(nile)["log_likelihood"][0] == model.log_likelihood
    assert model.predict(steps=2)["year"].tolist() == [1971, 1972]
    assert mk.Kalman.fit(nile).motion == "level"


@pytest.mark.parametrize("seed", range(3))
def test_a_spoilt_drive_is_smoothed_as_well_as_a_clean_one_by_hand(reference, seed):
    rng = np.random.default_rng(seed)
    drive = pd.read_csv(reference / "kalman" / "drive.csv").sample(frac=2 / 3, random_state=seed)
    drive = drive.sort_index()
    wild = (rng.random(len(drive)) < 0.02) | (np.arange(len(drive)) == 0)
    throws = wild * rng.uniform(200, 2000, len(drive)) * np.exp(2j * np.pi * rng.random(len(drive)))
    drive["lat"] += (5 * rng.normal(size=len(drive)) + throws.real) / 110_990
    drive["lon"] += (5 * rng.normal(size=len(drive)) + throws.imag) / 88_520
    smoothed = mk.Kalman.fit(drive).smooth(drive)
    assert (
        root_mean_square(metres_apart(smoothed, drive["true_lat"], drive["true_lon"])) < 1.15 * 3.1
    )
    assert smoothed["outlier"][wild].all()
    assert smoothed["outlier"][~wild].sum() <= 2


@pytest.mark.filterwarnings("ignore:The model does not fit")
def test_real_files_fit_with_no_options(reference):
    folder = reference / "kalman"
    drone = pd.read_csv(folder / "uav_gps.csv")
    speed = mk.Kalman.fit(drone).smooth(drone)["speed"]
    assert np.median(np.abs(speed - drone["speed"])) < 0.3
    walkers = mk.Kalman.fit(folder / "eth_pedestrians.csv")
    assert len(walkers.predict()) == 360
    with pytest.raises(mk.DataError, match="If the clock is broken"):
        mk.Kalman.fit(folder / "broken_clock.gpx")
    from_gpx, from_csv = (mk.Kalman.fit(folder / f"drive.{end}") for end in ("gpx", "csv"))
    np.testing.assert_allclose(from_gpx.process_sd, from_csv.process_sd)


def test_gpx_goes_in_and_out(command, examples, tmp_path):
    command("fit", "kalman", examples / "ride.gpx", "-o", "ride.json")
    command("smooth", "ride.json", examples / "ride.gpx", "-o", "smooth.gpx")
    model = mk.load(tmp_path / "ride.json")
    smoothed = model.smooth(examples / "ride.gpx")
    assert np.flatnonzero(smoothed["outlier"]).tolist() == [0, 77, 150]
    exact = mk.Kalman(motion="level", process_sd=1, observation_sd=0, columns=["lat", "lon"])
    assert (
        metres_apart(exact.filter(tmp_path / "smooth.gpx"), smoothed["lat"], smoothed["lon"]).max()
        < 0.02
    )
    ahead = model.predict(examples / "ride.gpx", steps=3).to_pandas()
    pd.testing.assert_frame_equal(model.predict(steps=3).to_pandas(), ahead, check_exact=True)


def test_without_outliers_the_result_is_the_textbook_filters():
    frame = track(3000)
    robust, plain = mk.Kalman.fit(frame), mk.Kalman.fit(frame, outliers=False)
    assert robust.motion == "velocity"
    assert robust.log_likelihood == plain.log_likelihood
    np.testing.assert_array_equal(robust.smooth(frame).means, plain.smooth(frame).means)
    np.testing.assert_array_equal(robust.filter(frame).means, plain.filter(frame).means)


def test_intervals_cover_the_truth():
    frame = track(120, sequences=300)
    past, future = (
        frame[frame["t"] < 110].sample(frac=0.7, random_state=0),
        frame[frame["t"] == 119],
    )
    model = mk.Kalman.fit(past)
    for table, truth in [
        (model.smooth(past), past),
        (model.smooth(past, at=frame["t"][:120]), frame),
    ]:
        for name in ("x", "y_velocity"):
            errors = np.abs(table[name] - truth[f"true_{name}"]) / table[f"{name}_sd"]
            assert 0.93 < np.mean(errors < 1.96) < 0.97
    ahead = model.predict(at=[119])
    inside = [future[c].between(ahead[f"{c}_low_95"], ahead[f"{c}_high_95"]) for c in "xy"]
    assert 0.93 < np.mean(inside) < 0.97


@pytest.mark.parametrize(
    ("start", "toward", "speed"),
    [((10, 179.9), (12, -170), 20), ((89.9, 30), (80, -150.001), 20), ((40, -74), (51, 0), 2000)],
    ids=["date line", "pole", "4000 km"],
)
def test_any_part_of_the_globe_is_right_in_metres(start, toward, speed):
    rng, times = np.random.default_rng(0), np.arange(2000.0)
    origin, along = upward(*start), upward(*toward)
    along -= (along @ origin.T) * origin
    along /= np.linalg.norm(along)
    angles = (speed * times / RADIUS)[:, None]
    truth = np.cos(angles) * origin + np.sin(angles) * along
    lat, lon = degrees(truth + 5 * rng.normal(size=truth.shape) / RADIUS)
    lat[700], lon[700] = 0, 0
    fixes = {"t": times[:1900], "lat": lat[:1900], "lon": lon[:1900]}
    model = mk.Kalman.fit(fixes)
    smoothed, ahead = model.smooth(fixes), model.predict(steps=100)
    assert model.observation_sd == pytest.approx(5, rel=0.05)
    assert np.flatnonzero(smoothed["outlier"]).tolist() == [700]
    assert metres_apart(smoothed, *degrees(truth[:1900])).max() < 4
    assert metres_apart(ahead, *degrees(truth[1900:])).max() < 0.002 * 100 * speed + 4
    np.testing.assert_allclose(smoothed["speed"], speed, rtol=0.007)
    lat, lon = np.radians(degrees(truth[1898:1900]))
    bearing = np.degrees(np.arctan2(np.cos(lat[1]) * (lon[1] - lon[0]), lat[1] - lat[0])) % 360
    assert smoothed["heading"][-1] == pytest.approx(bearing, abs=0.3)


def test_a_receiver_without_a_fix_spoils_nothing():
    frame = track()
    fixes = pd.DataFrame({"lat": 48 + frame["x"] / 111_200, "lon": 11 + frame["y"] / 74_500})
    lost = np.r_[0:10, 200:225]
    zeros, blanks = fixes.copy(), fixes.copy()
    zeros.loc[lost], blanks.loc[lost] = 0, np.nan
    model = mk.Kalman.fit(zeros)
    np.testing.assert_array_equal(np.flatnonzero(model.smooth(zeros)["outlier"]), lost)
    np.testing.assert_array_equal(
        model.smooth(zeros).means, mk.Kalman.fit(blanks).smooth(blanks).means
    )
    filtered, stream = model.filter(zeros[10:]), model.stream()
    np.testing.assert_array_equal(filtered.means, model.filter(blanks[10:]).means)
    np.testing.assert_array_equal(np.flatnonzero(filtered["outlier"]) + 10, lost[10:])
    live = [stream.update(fix) for fix in zeros[10:].to_dict("records")]
    for column in ("lat", "outlier"):
        np.testing.assert_array_equal([row[column] for row in live], filtered[column])
    both = pd.concat([blanks[10:].assign(id="blanks"), zeros[10:].assign(id="zeros")])
    scores = model.score(both, id="id")
    assert scores["log_likelihood"][0] == scores["log_likelihood"][1]
    assert list(scores["outliers"]) == [0, 25]
    assert abs(model.filter(zeros[10:], outliers=False)["lat"][214]) < 5
    near = (fixes - fixes.iloc[0])[:50]
    assert not model.smooth(near)["outlier"].any()
    far = model.predict(steps=1, every="100d")
    assert (far["lat_low_95"][0], far["lat_high_95"][0]) == (-90, 90)


@pytest.mark.filterwarnings("ignore:The model does not fit")
def test_rows_written_twice_do_not_shrink_the_noise():
    frame = track()
    frame.loc[100, "x"] += 5000
    once, twice = mk.Kalman.fit(frame), mk.Kalman.fit(pd.concat([frame, frame]))
    np.testing.assert_allclose(twice.observation_sd, once.observation_sd, rtol=0.01)
    np.testing.assert_allclose(twice.process_sd, once.process_sd, rtol=0.01)


def test_unsorted_and_repeated_times_and_a_gap_of_hours():
    frame = track()
    frame.loc[200:, "t"] += 3 * 3600
    frame.loc[51, ["t", "x", "y"]] = frame.loc[50, ["t", "x", "y"]] + [0, 1, -1]
    shuffled = frame.sample(frac=1, random_state=1)
    model = mk.Kalman.fit(shuffled)
    assert model.observation_sd == pytest.approx(3, rel=0.15)
    smoothed = model.smooth(shuffled)
    np.testing.assert_array_equal(smoothed["t"], shuffled["t"])
    np.testing.assert_allclose(smoothed.means, model.smooth(frame).means[shuffled.index], atol=1e-9)
    assert not smoothed["outlier"].any()


@pytest.mark.parametrize("on_globe", [False, True])
def test_one_coordinate_updates_without_the_other(on_globe):
    names, unit = (["lat", "lon"], 111_000) if on_globe else (["x", "y"], 1)
    whole = pd.DataFrame(track(60)[["x", "y"]].to_numpy() / unit, columns=names)
    holed = whole.copy()
    holed.loc[20:29, names[1]] = np.nan
    model = mk.Kalman(motion="velocity", process_sd=0.5, observation_sd=3, columns=names)
    first, second = model.filter(whole), model.filter(holed)
    np.testing.assert_allclose(second[names[0]], first[names[0]], atol=1e-3 / unit)
    assert second[f"{names[1]}_sd"][29] > 3 * first[f"{names[1]}_sd"][29]


def test_later_rows_and_other_thread_counts_change_nothing(command, tmp_path):
    frame = track(3000, sequences=12)
    frame.loc[::97, "x"] += 500
    frame.to_csv(tmp_path / "tracks.csv", index=False)
    for threads in ("1", "3"):
        env = os.environ | {"RAYON_NUM_THREADS": threads}
        command("fit", "kalman", "tracks.csv", "-o", f"{threads}.json", env=env)
        command("smooth", "1.json", "tracks.csv", "-o", f"{threads}.parquet", env=env)
    for end in ("json", "parquet"):
        assert (tmp_path / f"1.{end}").read_bytes() == (tmp_path / f"3.{end}").read_bytes()
    model = mk.load(tmp_path / "1.json")
    np.testing.assert_array_equal(
        model.filter(frame).means[:1000], model.filter(frame[:1000]).means
    )


def test_a_long_table_is_scored_as_a_stream_to_the_same_result():
    rows = mk.Kalman(motion="velocity", process_sd=0.5, observation_sd=3, columns=["lat", "lon"])
    table = rows.simulate(700_000).to_pandas()[["lat", "lon"]]
    pieces = [table[first : first + 50_000] for first in range(0, len(table), 50_000)]
    streamed = rows.score(
        pa.concat_tables(pa.table(piece.reset_index(drop=True)) for piece in pieces)
    )
    assert streamed["per_step"][0] == pytest.approx(
        rows.score(table.to_numpy())["per_step"][0], rel=1e-10
    )


def test_rows_of_poor_accuracy_count_for_less():
    frame, rng = track(), np.random.default_rng(0)
    frame["sd"] = rng.choice([1.0, 30.0], len(frame))
    for column in "xy":
        frame[column] = frame[f"true_{column}"] + frame["sd"] * rng.normal(size=len(frame))
    model = mk.Kalman.fit(frame, accuracy="sd")
    smoothed = model.smooth(frame)
    assert model.process_sd == pytest.approx(0.5, rel=0.2)
    assert not smoothed["outlier"].any()
    assert root_mean_square(smoothed["x"] - frame["true_x"]) < 1.1
    values = frame[["x", "y"]].to_numpy()
    of_arrays = mk.Kalman.fit(values, accuracy=frame["sd"].to_numpy())
    np.testing.assert_array_equal(
        of_arrays.smooth(values, accuracy=frame["sd"]).means, smoothed.means
    )


def test_other_times_are_empty_rows():
    frame = track(30)
    frame["t"] = pd.Timestamp("2024-03-31 01:59:50", tz="Europe/Paris") + pd.to_timedelta(
        frame["t"], "s"
    )
    model, blanked = (
        mk.Kalman.fit(frame),
        frame.assign(
            x=frame["x"].where(frame.index % 3 == 2), y=frame["y"].where(frame.index % 3 == 2)
        ),
    )
    for verb in (model.smooth, model.filter):
        wanted = verb(blanked.dropna(), at=frame["t"][::-1])
        np.testing.assert_allclose(wanted.means[::-1], verb(blanked).means, atol=1e-9)
    resampled = model.smooth(frame, every="0.5s")
    assert len(resampled) == 59
    np.testing.assert_allclose(resampled.means[::2], model.smooth(frame).means, atol=1e-9)
    np.testing.assert_allclose(
        model.smooth(frame, at="2024-03-31 03:00:05").means, resampled.means[30:31]
    )


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_other_units_give_the_same_model(scale, shift):
    values = track()[["x", "y"]].to_numpy(copy=True)
    values[100] += 1000
    plain, moved = mk.Kalman.fit(values), mk.Kalman.fit(values * scale + shift)
    np.testing.assert_allclose(moved.process_sd / scale, plain.process_sd, rtol=1e-5)
    back = (moved.smooth(values * scale + shift)["x0"] - shift) / scale
    np.testing.assert_allclose(back, plain.smooth(values)["x0"], atol=1e-4)


def test_other_kinds_of_array_give_the_same_model():
    values = track()[["x", "y"]].to_numpy().round()
    expected = mk.Kalman.fit(values).to_json()
    for other in (
        values.astype(int),
        values.astype("f4"),
        np.asfortranarray(values),
        values.repeat(2, 0)[::2],
    ):
        assert mk.Kalman.fit(other).to_json() == expected


def test_tracks_in_one_array_are_as_each_alone():
    tracks = track(50, sequences=20)[["x", "y"]].to_numpy().reshape(20, 50, 2)
    for verb in (KNOWN.filter, KNOWN.smooth):
        last = verb(tracks).to_pandas()[-50:].reset_index(drop=True)
        pd.testing.assert_frame_equal(last, verb(tracks[-1]).to_pandas(), check_exact=True)


def test_ragged_tracks_are_as_each_alone():
    values = track(70, sequences=19)[["x", "y"]].to_numpy().reshape(19, 70, 2)
    tracks = [own[: 70 - 13 * index % 70] for index, own in enumerate(values)]
    for verb in (KNOWN.filter, KNOWN.smooth):
        alone = np.concatenate([verb(own).means for own in tracks])
        np.testing.assert_array_equal(verb(tracks).means, alone)


def test_a_long_spoilt_track_is_learnt_from_all_its_other_rows():
    values = track(20_000)[["x", "y"]].to_numpy(copy=True)
    spoilt, wild = values.copy(), np.arange(50, 20_000, 97)
    spoilt[wild] += 500
    values[wild] = np.nan
    found, expected = mk.Kalman.fit(spoilt), mk.Kalman.fit(values, outliers=False)
    np.testing.assert_allclose(found.process_sd, expected.process_sd, rtol=1e-4)


def test_a_model_that_does_not_fit_says_so():
    waves = 10 * np.sin(np.arange(500) / 3) + np.random.default_rng(0).normal(size=500)
    with pytest.warns(mk.ModelWarning, match="correlated"):
        mk.Kalman.fit(waves, motion="level")
    with pytest.warns(mk.ModelWarning, match="times the size"):
        mk.Kalman.fit(track(), motion="velocity", process_sd=5, observation_sd=30)


def test_a_constant_is_followed_exactly():
    model = mk.Kalman.fit(np.full(50, 7.5))
    assert np.isfinite(model.log_likelihood)
    assert model.predict()["x0"][0] == 7.5


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "no rows"),
        ([1.0], {}, "too few rows"),
        ([1, 2, np.inf, 4], {}, "infinite"),
        ([1e200, -1e200, 3e200, 0, 1], {}, "too large"),
        ([1, 2, 3, 4], {"time": [5, 5, 5, 5]}, "distinct times"),
        ([[1, np.nan]] * 9, {}, "x1.* has no measurements"),
        ({"lat": [1, 95, 3], "lon": [1, 2, 3]}, {}, "95 is no latitude"),
        ({"x": [1, 2, 3], "sd": [1, -1, 1]}, {"accuracy": "sd"}, "negative"),
        ([1, 2, 3, 4], {"process_sd": [1, 2]}, "one for each"),
        ([1, 2, 3, 4], {"observation_sd": -1}, "zero or more"),
        ([1, 2, 3, 4], {"learn": "transition"}, "--init"),
    ],
)
def test_what_cannot_be_fitted_says_why(data, options, message):
    with pytest.raises(mk.Error, match=message):
        mk.Kalman.fit(data, **options)
