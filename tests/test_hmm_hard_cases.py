"""Inputs that break other hidden Markov model programs."""

import json
import os

import markovkit as mk
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

MOVES = np.array([[0.9, 0.07, 0.03], [0.05, 0.9, 0.05], [0.1, 0.1, 0.8]])
TRUTH = mk.HMM(start=[1, 0, 0], transitions=MOVES, emissions=mk.Gaussian([0, 3, 7], [1, 0.5, 2]))
DATA = TRUTH.simulate(800, seed=1)["x0"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options", [{}, {"emission": "student-t"}, {"lags": 1}, {"components": 2}], ids=str
)
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_do_not_matter(options, scale, shift):
    plain = mk.HMM.fit(DATA, states=3, **options)
    moved = mk.HMM.fit(DATA * scale + shift, states=3, **options)
    rows = len(DATA) - options.get("lags", 0)
    assert moved.log_likelihood + rows * np.log(scale) == pytest.approx(
        plain.log_likelihood, abs=1e-3
    )
    assert_allclose(
        moved.smooth(DATA * scale + shift).probabilities,
        plain.smooth(DATA).probabilities,
        atol=2e-3,
    )


def test_types_and_memory_layouts_do_not_matter():
    whole = np.round(np.c_[DATA, DATA[::-1]] * 100)
    expected = mk.HMM.fit(whole, states=2).to_json()
    for form in (
        whole.astype(int),
        whole.astype("f4"),
        np.asfortranarray(whole),
        whole.repeat(2, 0)[::2],
    ):
        assert mk.HMM.fit(form, states=2).to_json() == expected


def test_later_rows_do_not_change_earlier_filtered_ones():
    data = TRUTH.simulate(20_000, seed=2)["x0"]
    whole = TRUTH.filter(data).probabilities
    for rows in (1, 500, 7777):
        assert_array_equal(TRUTH.filter(data[:rows]).probabilities, whole[:rows])


def test_a_later_gap_changes_no_bit_of_earlier_filtered_rows():
    rng = np.random.default_rng(0)
    emission = mk.Gaussian(rng.normal(size=(3, 4)), rng.uniform(1, 2, (3, 4)))
    model = mk.HMM(start=[1, 0, 0], transitions=MOVES, emissions=emission)
    data = np.r_[rng.normal(size=(50, 4)), [[np.nan, 0, 0, 0]] * 20]
    assert_array_equal(model.filter(data).probabilities[:50], model.filter(data[:50]).probabilities)


def test_a_long_labelled_sequence_has_standard_errors():
    """They are measured on stretches, which need not begin in the state that the whole does."""
    drawn = TRUTH.simulate(210_000, seed=4)
    states = drawn["state"].astype(int)
    errors = mk.HMM.fit(drawn["x0"], state=states).table("parameters")["std_error"]
    assert_allclose(errors[:3], np.sqrt([1, 0.5, 2] / np.bincount(states)), rtol=0.03)


def test_the_same_bytes_on_any_number_of_threads(command):
    TRUTH.simulate(60_000, seed=3).write(command.folder / "rows.parquet")
    fit = ["fit", "hmm", "rows.parquet", "--columns", "x0", "--states", 3, "-o", "-"]
    files = {command(*fit, env=os.environ | {"RAYON_NUM_THREADS": n}).stdout for n in "125"}
    assert len(files) == 1


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "empty"),
        ([1.5], {}, "constant"),
        ([2.0] * 50, {}, "constant"),
        ([np.nan] * 50, {}, "no values"),
        ([1, 2, np.inf], {}, "infinite"),
        ([1e200, -1e200, 0], {}, "too large"),
        ([1, 2, 4], {"states": 5}, "3 measured"),
        ([1, 2, 2.5], {"emission": "poisson"}, "row 2"),
        ([1, 2, 4], {"lags": 5}, "--lags"),
    ],
)
def test_data_that_holds_no_model_is_refused(data, options, message):
    with pytest.raises(mk.DataError, match=message):
        mk.HMM.fit(np.array(data), **options)


def test_one_row_or_one_value_can_be_a_model_of_counts_or_symbols():
    assert mk.HMM.fit(["a"]).log_likelihood == 0
    assert mk.HMM.fit([0] * 30, emission="poisson").emissions[0].rates == 0


def test_running_out_of_iterations_warns():
    with pytest.warns(mk.ModelWarning, match="did not converge"):
        assert mk.HMM.fit(DATA, states=3, max_iterations=2).converged is False


def test_hand_typed_rows():
    def build(row):
        emission = mk.Poisson([1, 2])
        return mk.HMM(start=[1, 0], transitions=[[1, 0], row], emissions=emission, states="ab")

    assert_allclose(build([0.333, 0.666]).transitions[1], [1 / 3, 2 / 3])
    for row in ([0.5, 0.4], [1.5, -0.5], [0, 0]):
        with pytest.raises(mk.ModelError, match="state b"):
            build(row)


@pytest.mark.parametrize("emission", ["gaussian", "categorical", "poisson"])
def test_more_states_than_the_data_supports(emission):
    with pytest.warns(mk.ModelWarning) as caught:
        model = mk.HMM.fit(np.repeat([0, 50, 0, 50], 40), states=5, emission=emission)
    assert any("unused" in str(warning.message) for warning in caught)
    assert_allclose(model.transitions.sum(axis=1), 1)
    assert np.isfinite(model.table("parameters")["estimate"]).all()


def test_no_state_collapses_onto_a_repeated_value():
    data = np.where(np.arange(800) % 5 == 0, 3.0, DATA)
    with pytest.warns(mk.ModelWarning, match="floor"):
        assert mk.HMM.fit(data, states=4).emissions[0].variances.min() > 5e-4 * data.var()


def test_identical_columns_with_full_covariance():
    with pytest.warns(mk.ModelWarning, match="floor"):
        twice = mk.HMM.fit(np.c_[DATA, DATA], states=3, covariance="full")
    once = mk.HMM.fit(DATA, states=3)
    assert_allclose(twice.emissions[0].means[:, :1], once.emissions[0].means, atol=1e-3)


def test_small_and_distant_states_keep_their_variances():
    for means, variances in [([0, 0], [1e-4, 9e-4]), ([0, 1e4], [1, 2])]:
        emission = mk.Gaussian(means, variances)
        truth = mk.HMM(
            stationary=True, transitions=[[0.98, 0.02], [0.03, 0.97]], emissions=emission
        )
        model = mk.HMM.fit(truth.simulate(50_000)["x0"], states=2)
        assert_allclose(np.sort(model.emissions[0].variances.ravel()), variances, rtol=0.04)


@pytest.mark.parametrize(
    ("moves", "data"),
    [
        (MOVES, [0, 3, 1e6, 7]),
        (np.array([[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]]), [400, 400, 0, 3]),
        (np.array([[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]]), [0] + [7] * 100 + [-5] * 300),
    ],
)
def test_likelihoods_are_exact_beyond_the_range_of_floats(moves, data):
    model = mk.HMM(start=[1, 0, 0], transitions=moves, emissions=TRUTH.emissions)
    with np.errstate(divide="ignore"):
        logs, log_moves = np.log([1, 0, 0]), np.log(moves)
    for value in data:
        logs = logs + stats.norm.logpdf(value, [0, 3, 7], np.sqrt([1, 0.5, 2]))
        logs = special.logsumexp(logs[:, None] + log_moves, axis=0)
    assert model.score(data)["log_likelihood"][0] == pytest.approx(
        special.logsumexp(logs), rel=1e-13
    )
    assert_allclose(model.smooth(data).probabilities.sum(axis=1), 1)


def test_an_impossible_row_is_named(command):
    emission = mk.Categorical(np.eye(2), ["on", "off"], column="switch")
    mk.HMM(start=[1, 0], transitions=[[0.5, 0.5], [0, 1]], emissions=emission).save(
        command.folder / "m.json"
    )
    (command.folder / "rows.csv").write_text("switch\non\noff\non\n")
    assert command.table("score", "m.json", "rows.csv").log_likelihood[0] == -np.inf
    assert "line 4" in command("filter", "m.json", "rows.csv", status=1).stderr


def test_an_unseen_symbol_is_not_measured(examples):
    mood = mk.load(examples / "mood.json")
    for data in (["party", "opera", "book"], {"activity": ["party", "opera", "book"]}):
        with pytest.warns(mk.ModelWarning, match="opera"):
            score = mood.score(data)
        assert score["unseen"][0] == 1
        assert score["log_likelihood"] == mood.score(["party", None, "book"])["log_likelihood"]


def test_a_far_outlier_gets_a_state_and_spoils_no_other():
    rng = np.random.default_rng(0)
    levels = np.repeat([0, 8, 0, 8], 200) + rng.normal(size=800)
    with pytest.warns(mk.ModelWarning, match="floor|unused"):
        model = mk.HMM.fit(np.insert(levels, 400, 1e6))
    assert_allclose(model.emissions[0].means.ravel(), [0, 8, 1e6], atol=0.2)


@pytest.mark.filterwarnings("error")
def test_large_counts_that_differ_by_a_thousandth_are_told_apart():
    counts = np.random.default_rng(0).poisson(np.repeat([1e9, 1.001e9], 100))
    assert_array_equal(
        mk.HMM.fit(counts, emission="poisson", states=2).decode(counts).path, counts > 1.0005e9
    )


def test_what_the_data_never_shows_is_not_claimed():
    levels = np.repeat([0, 8], 50) + np.random.default_rng(0).normal(size=100)
    assert_allclose(mk.HMM.fit(levels, states=2).table("states")["duration"], [50, np.inf])
    moves = mk.HMM.fit(levels, lengths=[1] * 100, states=2).table("transitions")
    assert_array_equal([moves["low_95"], moves["high_95"]], [[0] * 4, [1] * 4])


@pytest.mark.parametrize("states", [7, 21])
def test_every_instruction_set_gives_the_same_model(states, command):
    rng = np.random.default_rng(states)
    means = rng.normal(size=(states, 2))
    emissions = [
        mk.Gaussian(means, covariances=np.eye(2) + 0.3),
        mk.StudentT(means, means**2 + 1, means**2 + 3),
        mk.Poisson(np.arange(1, states + 1)),
    ]
    moves = rng.dirichlet(np.ones(states), states)
    model = mk.HMM(start=moves[0], transitions=moves, emissions=emissions)
    model.save(command.folder / "m.json")
    rows = model.simulate(150, sequences=9).to_pandas()
    rows.loc[::13, ["x0", "x2"]] = np.nan
    rows.to_csv(command.folder / "rows.csv", index=False)
    fit = ["fit", "hmm", "rows.csv", "--init", "m.json", "--max-iterations", 3, "-o", "-"]
    best, avx2, baseline = (
        command(*fit, env=os.environ | {"MARKOVKIT_SIMD": level}).stdout
        for level in ("", "avx2", "baseline")
    )
    assert best == avx2
    scores = [json.loads(text)["fit"]["quality"]["log_likelihood"] for text in (best, baseline)]
    assert_allclose(*scores, rtol=1e-10)
