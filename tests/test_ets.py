"""Exponential smoothing through Python and the command: verbs, batches, tables and files."""

import json
import pickle

import jsonschema
import markovkit as mk
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

BOUNDS = ["forecast", "low_95", "high_95"]


def seasonal(count, seed=0, period=12):
    errors = np.random.default_rng(seed).normal(size=count)
    steps = np.arange(count)
    return 200 + steps + errors.cumsum() + 2 * errors + 30 * np.sin(2 * np.pi * steps / period)


def bounds(table):
    return np.column_stack([table[name] for name in BOUNDS])


def estimates(model):
    table = model.table("parameters")
    return dict(zip(table["name"], table["estimate"], strict=True))


@pytest.fixture
def stores(examples):
    return pd.read_csv(examples / "stores.csv")


@pytest.mark.parametrize(("code", "error"), [("AAdA", "add"), ("MAdA", "mul")])
def test_likelihood_and_forecasts_match_statsmodels(code, error):
    values = seasonal(80, period=4)
    model = mk.ETS.fit(values, model=code, season=4)
    found = estimates(model)
    peer = ETSModel(
        pd.Series(values),
        error=error,
        trend="add",
        damped_trend=True,
        seasonal="add",
        seasonal_periods=4,
        initialization_method="known",
        initial_level=found["initial_level"],
        initial_trend=found["initial_trend"],
        initial_seasonal=[found[f"initial_season_{step}"] for step in range(1, 5)],
    ).smooth([found[name] for name in ["alpha", "beta", "gamma", "phi"]])
    states = model.filter(values)
    assert_allclose(states["fitted"], peer.fittedvalues)
    assert_allclose(states["level"], peer.level)
    assert_allclose(states["trend"], peer.slope)
    assert_allclose(states["season"], peer.season)
    assert_allclose(model.predict(steps=9)["forecast"], peer.forecast(9))
    assert model.log_likelihood == pytest.approx(peer.llf)
    assert model.score(values)["log_likelihood"][0] == pytest.approx(peer.llf)


def test_a_hand_written_model_has_the_textbook_intervals(tmp_path):
    member = {"form": "ANN", "parameters": {"alpha": 0.5}, "sd": 2, "start": {"level": 10}}
    file = {"markovkit": 1, "kind": "ets", "series": [{"fit": {"members": [member]}}]}
    (tmp_path / "hand.json").write_text(json.dumps(file))
    forecasts = mk.load(tmp_path / "hand.json").predict([12, 15], steps=3)
    assert_array_equal(forecasts["forecast"], [13, 13, 13])
    assert_allclose(forecasts["high_95"] - 13, 1.959964 * 2 * np.sqrt([1, 1.25, 1.5]), rtol=1e-6)


def test_holt_winters_takes_the_kind_of_season_from_the_data(examples):
    def code(data, **options):
        return mk.ETS.fit(data, model="holt-winters", **options).table("series")["model"][0]

    assert code(examples / "sales.csv") == "MAM"
    assert code(seasonal(200), season=12) == "AAA"


def test_a_combination_says_what_went_in(examples):
    model = mk.ETS.fit(examples / "sales.csv")
    tried = model.table("selection").to_pandas()
    assert "theta" in set(tried["member"])
    assert tried["weight"].sum() == pytest.approx(1)
    assert all(member in str(model) for member in tried["member"][tried["weight"] > 0])
    assert (model.log_likelihood, model.aic, model.aicc, model.converged) == (
        None,
        None,
        None,
        True,
    )


def test_levels_nest(examples):
    table = mk.ETS.fit(examples / "sales.csv").predict(steps=12, level=(80, 99.5))
    names = ["low_99.5", "low_80", "forecast", "high_80", "high_99.5"]
    assert table.columns[:3] == ["month", "column", "step"]
    assert (np.diff([table[name] for name in names], axis=0) > 0).all()


def test_a_longer_history_runs_without_a_refit():
    values = seasonal(90)
    model = mk.ETS.fit(values[:60])
    assert_array_equal(bounds(model.predict(values[:60], steps=5)), bounds(model.predict(steps=5)))
    whole, early = model.filter(values), model.filter(values[:75])
    assert_array_equal(whole["fitted"][:75], early["fitted"])
    assert model.predict(values[:89])["forecast"][0] == whole["fitted"][89]
    assert_allclose(whole["error"], values - whole["fitted"])


def test_dates_place_a_history_that_starts_later(examples):
    sales = pd.read_csv(examples / "sales.csv")
    model = mk.ETS.fit(sales[:50], model="MAM")
    whole = model.predict(sales, steps=12)
    assert_allclose(bounds(model.predict(sales[50:], steps=12)), bounds(whole))
    later = model.predict(sales[17:], steps=12)
    assert_allclose(later["forecast"], whole["forecast"], rtol=0.01)
    assert_array_equal(later["month"], whole["month"])


def test_long_wide_and_single_series_agree(stores):
    wide = stores.pivot(index="month", columns="store", values="units").reset_index()
    long = mk.ETS.fit(stores.sample(frac=1, random_state=0)).predict(steps=3)
    by_column = mk.ETS.fit(wide, columns="all").predict(steps=3)
    assert list(long["store"]) == list(by_column["column"])
    assert_array_equal(long["month"], by_column["month"])
    assert_array_equal(bounds(long), bounds(by_column))
    alone = mk.ETS.fit(stores[stores["store"] == "market"]).predict(steps=3)
    assert_array_equal(bounds(alone), bounds(long)[3:6])


def test_filter_keeps_the_order_of_the_input(stores):
    shuffled = stores.sample(frac=1, random_state=1)
    model = mk.ETS.fit(stores)
    states = model.filter(shuffled)
    assert states.columns == ["store", "month", "level", "trend", "season", "fitted", "error"]
    assert_array_equal(states["fitted"], model.filter(stores)["fitted"][shuffled.index])


def test_several_columns_are_filtered_and_scored_side_by_side():
    frame = pd.DataFrame({"tea": seasonal(40, 1), "cake": seasonal(40, 2)})
    both, cake = mk.ETS.fit(frame, columns="all"), mk.ETS.fit(frame, columns="cake")
    assert_array_equal(both.filter(frame)["cake_level"], cake.filter(frame)["level"])
    assert both.score(frame)["log_likelihood"][1] == cake.score(frame)["log_likelihood"][0]


def test_bad_series_never_end_the_batch():
    batch = [seasonal(40, seed) for seed in range(30)]
    batch += [seasonal(count) for count in range(1, 7)] + [np.full(40, 3.0), np.full(9, np.nan)]
    with pytest.warns(mk.ModelWarning, match="1 series could not be fitted"):
        model = mk.ETS.fit(batch, season=12)
    series = model.table("series")
    assert list(series["status"]) == ["ok"] * 30 + ["simplified"] * 7 + ["failed"]
    assert all(series["note"][30:])
    assert "no values" in str(model)
    with pytest.warns(mk.ModelWarning, match='no answer for 1 series.*"37"'):
        forecasts = model.predict(steps=2)
    assert len(forecasts) == 74
    assert np.isfinite(bounds(forecasts)).all()


def test_a_new_id_is_reported(stores):
    model = mk.ETS.fit(stores[stores["store"] != "harbour"])
    with pytest.warns(mk.ModelWarning, match='no id "harbour"'):
        assert list(model.predict(stores)["store"]) == ["market", "station"]


def test_a_multiplicative_model_names_the_row_that_is_not_positive(command, tmp_path):
    (tmp_path / "dip.csv").write_text("t,y\n1,\n2,5\n3,6\n5,0\n6,7\n7,8\n8,9\n")
    refusal = command("fit", "ets", "dip.csv", "--model", "MNN", status=1).stderr
    assert "dip.csv, line 5" in refusal


def test_gaps_widen_the_interval():
    values = seasonal(96)
    whole = mk.ETS.fit(values, season=12).predict()
    values[-6:] = np.nan
    gappy = mk.ETS.fit(values, season=12).predict()
    assert gappy["low_95"] < whole["low_95"] < gappy["forecast"] < whole["high_95"]
    assert gappy["high_95"] - gappy["low_95"] > 1.2 * (whole["high_95"] - whole["low_95"])


def test_any_numeric_array_gives_what_its_doubles_give():
    values = seasonal(48).round()
    expected = bounds(mk.ETS.fit(values).predict(steps=4))
    for array in [values.astype(int), values.astype(np.float32), np.repeat(values, 2)[::2]]:
        assert_array_equal(bounds(mk.ETS.fit(array).predict(steps=4)), expected)


def test_threads_and_instruction_sets_change_no_byte(command, tmp_path, monkeypatch):
    lengths = [30] * 100 + [600]
    frames = [pd.DataFrame({"id": id, "y": seasonal(n, id)}) for id, n in enumerate(lengths)]
    pd.concat(frames).to_csv(tmp_path / "many.csv", index=False)
    command("fit", "ets", "many.csv", "-o", "usual.json")
    monkeypatch.setenv("RAYON_NUM_THREADS", "1")
    monkeypatch.setenv("MARKOVKIT_SIMD", "baseline")
    command("fit", "ets", "many.csv", "-o", "plain.json")
    assert (tmp_path / "usual.json").read_bytes() == (tmp_path / "plain.json").read_bytes()


def test_the_backtest_matches_refits(examples):
    sales = pd.read_csv(examples / "sales.csv")
    model = mk.ETS.fit(sales, backtest=6, backtest_steps=1)
    result, units = model.table("backtest"), sales["units"].to_numpy()
    refits = np.vstack([bounds(mk.ETS.fit(sales[:origin]).predict()) for origin in range(66, 72)])
    mae = np.abs(refits[:, 0] - units[66:]).mean()
    assert result["forecasts"][0] == 6
    assert result["mae"][0] == pytest.approx(mae)
    assert result["mase"][0] == pytest.approx(mae / np.abs(units[12:66] - units[:54]).mean())
    assert result["naive_mae"][0] == pytest.approx(np.abs(units[66:] - units[54:60]).mean())
    covered = (refits[:, 1] <= units[66:]) & (units[66:] <= refits[:, 2])
    assert result["coverage_95"][0] == pytest.approx(covered.mean())
    assert "seasonal naive" in str(model)


def test_simulations_continue_the_series(examples):
    model = mk.ETS.fit(examples / "sales.csv", model="MAM")
    paths, forecasts = model.simulate(6, sequences=2000, seed=1), model.predict(steps=6)
    assert paths.columns == ["sequence", "month", "units", "level", "trend", "season"]
    assert_array_equal(paths["month"][:6], forecasts["month"])
    assert_allclose(paths["units"].reshape(-1, 6).mean(axis=0), forecasts["forecast"], rtol=0.005)
    assert_allclose(model.filter(paths.to_pandas(), id="sequence")["level"], paths["level"])


@pytest.mark.filterwarnings("ignore::markovkit.ModelWarning")
@pytest.mark.parametrize("name", ["model.json", "model.parquet"])
@pytest.mark.parametrize("method", ["auto", "aicc"])
def test_a_saved_model_gives_the_same_answers(stores, tmp_path, name, method):
    stores.loc[stores["store"] == "station", "units"] = np.nan
    model = mk.ETS.fit(stores, model=method, backtest=2)
    model.save(tmp_path / name)
    for copy in [mk.load(tmp_path / name), pickle.loads(pickle.dumps(model))]:
        assert (copy.to_json(), str(copy)) == (model.to_json(), str(model))
        assert_array_equal(bounds(copy.predict(steps=13)), bounds(model.predict(steps=13)))


def test_model_files_follow_the_schema(examples, command):
    schema = json.loads(command("schema").stdout)
    for model in [
        mk.ETS.fit(examples / "stores.csv", backtest=1),
        mk.ETS.fit(examples / "orders.csv", every="1d", absent="zero", model="ANA"),
    ]:
        jsonschema.validate(json.loads(model.to_json()), schema)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"alpha": 0.5', '"alpha": 1.5', "from 0 to 1"),
        ('"form": "ANN"', '"form": "ANA"', "lists of indices"),
        ('"form": "ANN"', '"form": "XYZ"', "no ETS code"),
        ('"weight": 1.0', '"weight": 0.5', "sums to"),
        ('"count": 1', '"count": 0', "calendar"),
        ('"step": 72', '"step": 4000000000', "out of range"),
    ],
)
def test_a_faulty_file_is_refused(examples, tmp_path, old, new, complaint):
    text = mk.ETS.fit(examples / "sales.csv", model="ANN", alpha=0.5).to_json()
    (tmp_path / "faulty.json").write_text(text.replace(old, new))
    with pytest.raises(mk.ModelError, match=complaint):
        mk.load(tmp_path / "faulty.json")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"model": "MMM"}, "not a model"),
        ({"alpha": 2}, "alpha must be"),
        ({"model": "ANN", "beta": 0.1}, "needs a trend"),
        ({"season": [4, 12, 52]}, "one period"),
        ({"season": 10**9}, "steps long"),
        ({"every": "1d"}, "--time"),
        ({"every": "fortnight"}, "not a period"),
        ({"backtest": 0}, "origins"),
    ],
)
def test_wrong_options_are_explained(options, complaint):
    with pytest.raises(mk.UsageError, match=complaint):
        mk.ETS.fit(seasonal(30), **options)


def test_verbs_that_mean_nothing_name_the_one_that_does():
    model = mk.ETS.fit(seasonal(30))
    for verb in [model.smooth, model.decode]:
        with pytest.raises(mk.UsageError, match="filter"):
            verb(seasonal(30))
    with pytest.raises(mk.UsageError, match="fewer steps"):
        model.predict(steps=10**12)


def test_a_search_that_ran_out_of_iterations_is_reported(examples, tmp_path):
    file = json.loads(mk.ETS.fit(examples / "sales.csv").to_json())
    file["series"][0]["fit"]["notes"] = ["not_converged"]
    (tmp_path / "unsettled.json").write_text(json.dumps(file))
    model = mk.load(tmp_path / "unsettled.json")
    assert model.converged is False
    assert model.table("series")["status"][0] == "not converged"
