"""The verbs and options of hidden Markov models."""

import json
import pickle

import jsonschema
import markovkit as mk
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

MOVES = [[0.95, 0.05], [0.1, 0.9]]


@pytest.fixture
def mood(examples):
    return mk.load(examples / "mood.json")


@pytest.fixture
def kitchen(examples):
    return pd.read_csv(examples / "kitchen.csv")


def build(emissions):
    return mk.HMM(start=[0.5, 0.5], transitions=MOVES, emissions=emissions)


def estimates(model, field="estimate"):
    table = model.table("parameters")
    return dict(zip(table["name"], table[field], strict=True))


def test_one_party_by_hand(mood):
    assert_allclose(mood.filter(["party"]).probabilities, [[0.32 / 0.34, 0.02 / 0.34]])
    earlier = mk.HMM(
        before_start=mood.start, transitions=mood.transitions, emissions=mood.emissions
    )
    assert earlier.filter(["party"])["p_0"][0] == pytest.approx(0.945285, abs=1e-6)
    ahead = mood.predict(["party"], steps=2)
    happy = (0.32 * 0.99 + 0.02 * 0.1) / 0.34
    assert_allclose(ahead["p_happy"], [happy, 0.1 + 0.89 * happy])
    assert ahead["activity_party"][0] == pytest.approx(0.1 + 0.3 * happy)
    assert_allclose(mood.predict(steps=2)["p_happy"], [0.8, 0.812])


def test_rows_come_back_in_the_order_given(mood):
    days = mood.simulate(30, sequences=3, seed=1).to_pandas().drop(columns="state")
    shuffled = days.sample(frac=1, random_state=0)
    for verb in (mood.filter, mood.smooth, mood.decode):
        expected = verb(days, id="sequence", time="step").to_pandas().iloc[shuffled.index]
        found = verb(shuffled, id="sequence", time="step").to_pandas()
        pd.testing.assert_frame_equal(found, expected.reset_index(drop=True))


FAMILIES = {
    "categorical": (mk.Categorical([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]]), {}),
    "gaussian": (mk.Gaussian([[0, 1], [3, 0]], covariances=[[[1, 0.5], [0.5, 1]], np.eye(2)]), {}),
    "gaussian-mixture": (
        mk.GaussianMixture([[0.5, 0.5], [0.5, 0.5]], [[-4, 0], [2, 7]], np.ones((2, 2))),
        {"components": 2},
    ),
    "poisson": (mk.Poisson([2, 9]), {}),
    "student-t": (mk.StudentT([0, 4], [1, 0.5], [3, 4]), {}),
    "regression": (mk.Regression([0, 4], [0.5, -0.3], [1, 0.5], lags=1), {"lags": 1}),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_is_learnt_saved_and_loaded(family, command):
    emission, options = FAMILIES[family]
    truth = build(emission)
    data = truth.simulate(600, sequences=5, seed=2).to_pandas().drop(columns="state")
    model = mk.HMM.fit(data, time="step", columns="all", states=2, emission=family, **options)
    assert 0 < model.log_likelihood - truth.score(data, time="step")["log_likelihood"].sum() < 20
    assert model.log_likelihood == pytest.approx(model.score(data)["log_likelihood"].sum())
    assert_allclose(model.transitions, MOVES, atol=0.03)

    rebuilt = mk.HMM(start=model.start, transitions=model.transitions, emissions=model.emissions)
    assert_array_equal(rebuilt.smooth(data, time="step")["p_0"], model.smooth(data)["p_0"])
    loaded = pickle.loads(pickle.dumps(model))
    assert (loaded.to_json(), str(loaded)) == (model.to_json(), str(model))
    assert loaded.predict(steps=3).to_pandas().equals(model.predict(data, steps=3).to_pandas())
    jsonschema.validate(json.loads(model.to_json()), json.loads(command("schema").stdout))


def test_columns_of_different_families_keep_the_order_of_the_data(kitchen):
    kitchen["noise"] = np.random.default_rng(0).normal(size=len(kitchen))
    columns = ["wait", "orders", "rating", "noise"]
    model = mk.HMM.fit(kitchen, columns=columns, emission={"orders": "poisson"})
    assert [type(group) for group in model.emissions] == [mk.Gaussian, mk.Poisson, mk.Categorical]
    assert model.simulate(2).columns == ["step", *columns, "state"]
    assert_allclose(model.emissions[1].rates.ravel(), [3, 9, 20], rtol=0.1)
    selection = model.table("selection")
    assert list(selection["states"]) == [1, 2, 3, 4, 5]
    assert selection["bic"].min() == model.bic == selection["bic"][2]
    assert "looks like counts" in str(mk.HMM.fit(kitchen, columns=columns, states=2))
    assert "looks like counts" not in str(model)


def test_missing_cells_are_marginalised():
    covariance = np.array([[2, 0.8, 0.3], [0.8, 1, -0.4], [0.3, -0.4, 1.5]])
    means = np.array([[0, 1, 2], [3, 1, -1]])
    model = build(mk.Gaussian(means, covariances=covariance))
    seen = np.ix_([0, 2], [0, 2])
    densities = [stats.multivariate_normal(m[[0, 2]], covariance[seen]).pdf([1, 0]) for m in means]
    score = model.score([[1, np.nan, 0], [np.nan] * 3])["log_likelihood"][0]
    assert score == pytest.approx(np.log(np.mean(densities)), abs=1e-12)


def test_predicted_intervals_hold_their_share():
    model = build([mk.Gaussian([0, 5], [1, 4]), mk.Poisson([2, 30])])
    ahead = model.predict([[0, 1]], steps=4, level=(80, 95))
    weights = ahead.probabilities
    for column, share in [("x0_low_80", 0.1), ("x0_high_95", 0.975)]:
        below = stats.norm([0, 5], [1, 2]).cdf(ahead[column][:, None])
        assert_allclose((weights * below).sum(axis=1), share, atol=1e-9)
    reached = [stats.poisson([2, 30]).cdf(ahead["x1_high_95"][:, None] - less) for less in (1, 0)]
    assert ((weights * reached[0]).sum(axis=1) < 0.975).all()
    assert ((weights * reached[1]).sum(axis=1) >= 0.975).all()
    assert_allclose(ahead["x1"], weights @ [2, 30])


def test_a_regression_on_inputs_is_least_squares_in_one_state():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"price": rng.normal(size=200) + 1e6, "ads": rng.normal(size=200)})
    data["sales"] = 2 * (data.price - 1e6) - data.ads + rng.normal(size=200)
    model = mk.HMM.fit(data, inputs=["price", "ads"], states=1)
    truth = np.linalg.lstsq(np.c_[np.ones(200), data.price - 1e6, data.ads], data.sales)[0]
    assert_allclose(model.emissions[0].coefficients[0], truth[1:], rtol=1e-8)
    with pytest.warns(mk.ModelWarning, match="From step 1 on.*as in the last row"):
        ahead = model.predict(steps=2)
    assert_allclose(ahead["sales"], truth @ [1, data.price[199] - 1e6, data.ads[199]], atol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("lags", [0, 1])
def test_rows_of_inputs_alone_are_the_future_to_predict(lags, tmp_path):
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"id": np.repeat([0, 1], 150), "price": rng.normal(size=300)})
    data["sales"] = np.where(data.index % 60 < 30, 3, -2) * data.price + rng.normal(size=300)
    data.loc[data.index % 150 >= 147, "sales"] = np.nan
    mk.HMM.fit(data, inputs="price", lags=lags, states=2).save(tmp_path / "m.json")
    model = mk.load(tmp_path / "m.json")
    ahead, line = model.predict(data, steps=3), model.emissions[0]
    assert_allclose(model.predict(steps=3)["sales"], ahead["sales"])
    assert_allclose(ahead.probabilities, model.filter(data).probabilities[data.sales.isna()])
    rows = np.flatnonzero(data.sales.isna())
    predictors = np.c_[data.sales[rows - 1], data.price[rows]][:, 1 - lags :]
    means = line.intercepts.ravel() + predictors @ line.coefficients.T
    shares = stats.norm.cdf(ahead["sales_high_95"][:, None], means, line.variances.ravel() ** 0.5)
    exact = np.isfinite(means[:, 0])
    assert_allclose((ahead.probabilities * means).sum(axis=1)[exact], ahead["sales"][exact])
    assert_allclose((ahead.probabilities * shares).sum(axis=1)[exact], 0.975)
    assert (ahead["sales_low_95"] < ahead["sales"]).all()


def test_labelled_rows_name_and_pin_the_states():
    drawn = build(mk.Gaussian([3, 0], [1, 1])).simulate(3000, seed=4)
    truth = np.where(drawn["state"] == "0", "high", "low").astype(object)
    model = mk.HMM.fit(drawn["x0"], state=truth)
    assert estimates(model)["mean[low]"] == pytest.approx(drawn["x0"][truth == "low"].mean())
    truth[np.arange(3000) % 100 > 0] = None
    partly = mk.HMM.fit({"x": drawn["x0"], "known": truth}, state="known")
    assert partly.states == ["high", "low"]
    assert_allclose(partly.emissions[0].means, [[3], [0]], atol=0.1)
    assert mk.HMM.fit(drawn["x0"], state=truth, states=3).states == ["high", "low", "0"]


@pytest.mark.parametrize(
    ("fixed", "kept"),
    [
        ("transitions", ["transition[0>0]", "transition[1>0]"]),
        (["means[1]", "start"], ["mean[1]", "start[0]"]),
        ("x0.variances", ["variance[0]", "variance[1]"]),
        ("transition[0>1]", ["transition[0>1]"]),
        ("emissions", ["mean[0]", "variance[1]"]),
    ],
)
def test_fixed_parameters(fixed, kept):
    data = build(mk.Gaussian([0, 3], [1, 1])).simulate(500, seed=5)["x0"]
    init = build(mk.Gaussian([0.5, 2], [2, 2]))
    model, free = mk.HMM.fit(data, init=init, fixed=fixed), mk.HMM.fit(data, init=init)
    for name in kept:
        assert estimates(model)[name] == estimates(init)[name] != estimates(free)[name]
        assert np.isnan(estimates(model, "std_error")[name])
    assert init.score(data)["log_likelihood"][0] < model.log_likelihood < free.log_likelihood


def test_left_to_right_finds_the_changes():
    levels = np.repeat([5, 0, 3], [60, 100, 40])
    data = levels + np.random.default_rng(6).normal(scale=0.3, size=(4, 200))
    model = mk.HMM.fit(list(data), states=3, left_to_right=True)
    assert_array_equal(model.decode(data[0]).path, np.repeat([0, 1, 2], [60, 100, 40]))
    assert np.count_nonzero(model.transitions) == 5


def test_five_thousand_sparse_states():
    states, rng = 5000, np.random.default_rng(7)
    origins = np.repeat(np.arange(states), 3)
    targets = (origins + np.tile([0, 1, 17], states)) % states
    moves = sparse.csr_array((np.tile([0.5, 0.3, 0.2], states), (origins, targets)))
    emission = mk.Gaussian(rng.normal(size=states), np.ones(states))
    model = mk.HMM(start=np.full(states, 1 / states), transitions=moves, emissions=emission)
    data = model.simulate(100)["x0"]
    belief, score = model.start, 0
    for value in data:
        belief = belief * stats.norm.pdf(value, emission.means)
        belief, score = belief / belief.sum() @ moves, score + np.log(belief.sum())
    assert model.score(data)["log_likelihood"][0] == pytest.approx(score, abs=1e-9)
    assert len(model.to_json()) < 1_000_000
    with pytest.warns(mk.ModelWarning):
        assert len(mk.HMM.fit(data, init=model, max_iterations=2).table("transitions")) == 15_000


def test_sampled_paths_average_to_the_posterior(mood, examples):
    diary = examples / "diary.csv"
    paths = mood.decode(diary, samples=2000, seed=1).to_pandas().filter(like="state_")
    assert_allclose((paths == "happy").mean(axis=1), mood.smooth(diary)["p_happy"], atol=0.04)
    assert (mood.decode(diary, samples=2, seed=1)["state_2"] == paths["state_2"]).all()


def test_a_backtest_rests_on_the_past_alone(kitchen):
    options = {"columns": "orders", "emission": "poisson", "states": 2}
    found = mk.HMM.fit(kitchen, backtest=5, **options).table("backtest").to_pandas()
    assert list(found.row) == list(range(250, 500))
    third = mk.HMM.fit(kitchen[:350], **options).filter(kitchen).to_pandas()[350:400]
    assert_array_equal(found[found.stretch == 3][third.columns], third)
    kitchen.loc[420:, "orders"] *= 3
    changed = mk.HMM.fit(kitchen, backtest=5, **options).table("backtest").to_pandas()
    assert changed[:170].equals(found[:170])
    assert not changed[170:].equals(found[170:])


def test_a_file_is_scored_as_a_stream(tmp_path):
    model = build(FAMILIES["regression"][0])
    drawn = model.simulate(400_000, sequences=3, seed=8)
    interleaved = drawn.to_polars().drop("state").sort("step", maintain_order=True)
    interleaved.write_parquet(tmp_path / "rows.parquet")
    streamed = model.score(tmp_path / "rows.parquet", time="step")
    whole = model.score(drawn["x0"], lengths=[400_000] * 3)
    assert_allclose(streamed["log_likelihood"], whole["log_likelihood"], rtol=1e-12)
    assert list(streamed["steps"]) == [400_000] * 3
    # Disorder shows in the first window, or only in the last.
    for rows in (interleaved.reverse(), interleaved[np.roll(np.arange(len(interleaved)), -1)]):
        scores = model.score(rows, time="step")["log_likelihood"]
        assert_allclose(scores, whole["log_likelihood"], rtol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"states": 100_000}, "limit of 1000"),
        ({"states": 0}, "from 1"),
        ({"emission": "posson"}, "poisson"),
        ({"emission": {"order": "poisson"}}, "orders"),
        ({"emission": "regression"}, "--lags"),
        ({"emission": "poisson", "covariance": "tied"}, "Gaussian"),
        ({"fixed": "means"}, "--init"),
        ({"init": build(mk.Poisson([1, 2])), "fixed": "rate[2]"}, "not known"),
        ({"init": build(mk.Poisson([1, 2])), "states": 3}, "--states differs"),
        ({"tolerance": -1}, "--tolerance"),
    ],
)
def test_wrong_options_are_named(kitchen, options, message):
    with pytest.raises(mk.UsageError, match=message):
        mk.HMM.fit(kitchen, columns="orders", **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": [0.5, 0.3, 0.2]}, "3 entries"),
        ({"before_start": [0.5, 0.5]}, "one of"),
        ({"states": ["a", "a"]}, "differ"),
        ({"transitions": [[1], [0.5, 0.5]]}, "happy"),
        ({"transitions": [{"hapy": 1}, {"upset": 1}]}, "happy"),
        ({"emissions": []}, "at least one"),
        ({"emissions": [{"family": "gaussian", "means": [0, 1]}]}, "variances"),
        ({"emissions": [{"family": "gaussian", "means": [0, 1], "variances": [1, 0]}]}, "upset"),
        ({"emissions": [{"family": "poisson", "rates": [[1, 2], [1]]}]}, "upset"),
        ({"emissions": [{"family": "poisson", "rates": [[], []]}]}, "needs 1"),
        ({"emissions": [{"family": "poisson", "rate": [1, 2]}]}, "rates"),
        (
            {"emissions": [{"family": "gaussian-mixture", "weights": [1, 1], "components": []}]},
            "component",
        ),
        ({"fit": {"rows": [1]}}, "fit.rows"),
    ],
)
def test_wrong_files_are_refused(mood, tmp_path, change, message):
    (tmp_path / "model.json").write_text(json.dumps(json.loads(mood.to_json()) | change))
    with pytest.raises(mk.ModelError, match=message):
        mk.load(tmp_path / "model.json")


def test_distributions_are_each_states_densities():
    groups = [mk.Gaussian([0, 5], [1, 4]), mk.Poisson([2, 30]), mk.Categorical(MOVES, ["a", "b"])]
    table = build(groups).table("distributions").to_pandas().query("state == '1'")
    normal, counts, symbols = (rows for _, rows in table.groupby("column"))
    assert_allclose(normal.density, stats.norm(5, 2).pdf(normal.value), rtol=1e-5)
    assert_allclose(counts.density, stats.poisson(30).pmf(counts.value), rtol=1e-8)
    assert counts.density.sum() > 0.99
    assert dict(zip(symbols.symbol, symbols.density, strict=True)) == {"a": 0.1, "b": 0.9}
