"""Hidden Markov models against hmmlearn, and against published results."""

import markovkit as mk
import numpy as np
import pandas as pd
import pytest
from hmmlearn import hmm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

LENGTHS = [300, 1, 5000, 40]
NO_PRIORS = {"covars_prior": 0, "covars_weight": 0, "min_covar": 0}


def peer(form, rng):
    """A random hmmlearn model of three states that will take ten plain steps from where it is."""
    common = {"n_components": 3, "n_iter": 10, "tol": -np.inf, "init_params": "", "random_state": 0}
    roots = rng.normal(size=(3, 2, 2, 2))
    matrices = roots @ roots.swapaxes(-1, -2) + np.eye(2)
    if form == "categorical":
        model = hmm.CategoricalHMM(n_features=6, **common)
        model.emissionprob_ = rng.dirichlet(np.ones(6), 3)
    elif form == "poisson":
        model = hmm.PoissonHMM(**common)
        model.lambdas_ = rng.uniform(1, 15, (3, 2))
    elif form.startswith("mixture"):
        model = hmm.GMMHMM(n_mix=2, covariance_type=form.split()[1], **common)
        model.weights_, model.means_ = rng.dirichlet([5, 5], 3), rng.normal(0, 3, (3, 2, 2))
        spreads = {"full": matrices, "tied": matrices[:, 0], "diag": matrices[..., 0] ** 2}
        model.covars_ = spreads.get(model.covariance_type, matrices[..., 0, 0])
    else:
        model = hmm.GaussianHMM(covariance_type=form, **NO_PRIORS, **common)
        model.means_, model.n_features = rng.normal(0, 2, (3, 2)), 2
        spreads = {"full": matrices[:, 0], "tied": matrices[0, 0], "diag": matrices[:, 0, 0] ** 2}
        model.covars_ = spreads.get(form, matrices[:, 0, 0, 0])
    model.startprob_, model.transmat_ = rng.dirichlet([3] * 3), rng.dirichlet([3] * 3, 3)
    return model


LEARNT_ALIKE = ["categorical", "poisson", "diag", "full", "tied"]
MIXTURES = [f"mixture {form}" for form in ("full", "tied", "diag", "spherical")]


@pytest.mark.parametrize("form", [*LEARNT_ALIKE, "spherical", *MIXTURES])
def test_answers_agree_with_hmmlearn(form):
    theirs = peer(form, np.random.default_rng(1))
    ours = mk.HMM.from_hmmlearn(theirs)
    drawn = ours.simulate(sum(LENGTHS))
    data = np.column_stack([drawn[column] for column in drawn.columns[1:-1]])
    score = ours.score(data, lengths=LENGTHS)["log_likelihood"].sum()
    assert score == pytest.approx(theirs.score(data, LENGTHS), rel=1e-12)
    posteriors = ours.smooth(data, lengths=LENGTHS).probabilities
    assert_allclose(posteriors, theirs.predict_proba(data, LENGTHS), rtol=0, atol=1e-9)
    (best, path), decoded = theirs.decode(data, LENGTHS), ours.decode(data, lengths=LENGTHS)
    assert_array_equal(decoded.path, path)
    ends = decoded["path_log_probability"][np.cumsum(LENGTHS) - 1]
    assert ends.sum() == pytest.approx(best, rel=1e-12)


@pytest.mark.parametrize("form", LEARNT_ALIKE)
def test_ten_steps_agree_with_hmmlearn(form):
    data, _ = peer(form, np.random.default_rng(2)).sample(1500)
    theirs, lengths = peer(form, np.random.default_rng(3)), [1000, 1, 499]
    init = mk.HMM.from_hmmlearn(theirs)
    with pytest.warns(mk.ModelWarning, match="10 iterations"):
        ours = mk.HMM.fit(data, lengths=lengths, init=init, max_iterations=10, tolerance=0)
    assert_same_parameters(ours, theirs.fit(data, lengths))


def mixture_steps(form, steps, **options):
    """Data, a random hmmlearn mixture, and our model after `steps` steps from that."""
    data, _ = peer(form, np.random.default_rng(2)).sample(400)
    theirs = peer(form, np.random.default_rng(3))
    options |= {"init": mk.HMM.from_hmmlearn(theirs), "max_iterations": steps, "tolerance": 0}
    with pytest.warns(mk.ModelWarning, match="did not converge"):
        return data, theirs, mk.HMM.fit(data, **options)


def assert_same_parameters(ours, theirs):
    expected = mk.HMM.from_hmmlearn(theirs).table("parameters")["estimate"]
    assert_allclose(ours.table("parameters")["estimate"], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("form", ["mixture full", "mixture diag"])
@pytest.mark.parametrize(("fixed", "learnt"), [("means", "stcw"), ("variances", "stmw")])
def test_ten_steps_of_a_mixture_agree_with_hmmlearn_where_it_is_exact(form, fixed, learnt):
    """Its GMMHMM takes deviations from the old means: the textbook's step only if those stay."""
    data, theirs, ours = mixture_steps(form, 10, fixed=fixed)
    assert_same_parameters(ours, theirs.set_params(params=learnt).fit(data))


def test_hmmlearns_mixture_step_is_wider_by_the_move_of_the_means():
    data, theirs, ours = mixture_steps("mixture diag", 1)
    before = theirs.means_.copy()
    theirs.set_params(n_iter=1).fit(data)
    theirs.covars_ -= (theirs.means_ - before) ** 2
    assert_same_parameters(ours, theirs)


def test_ten_steps_of_a_mixture_agree_with_the_textbook():
    data, model, ours = mixture_steps("mixture full", 10)
    for _ in range(10):
        parts = np.empty((len(data), 3, 2))
        for at in np.ndindex(3, 2):
            law = stats.multivariate_normal(model.means_[at], model.covars_[at])
            parts[:, *at] = model.weights_[at] * law.pdf(data)
        likelihoods, moves = parts.sum(axis=2), model.transmat_
        forward, backward = model.startprob_ * likelihoods, np.ones_like(likelihoods)
        for row in range(1, len(data)):
            forward[row] = forward[row - 1] @ moves * likelihoods[row] / forward[row - 1].sum()
            backward[-row - 1] = moves @ (likelihoods[-row] * backward[-row]) / backward[-row].sum()
        states = forward * backward / (forward * backward).sum(axis=1, keepdims=True)
        pairs = forward[:-1, :, None] * moves * (likelihoods * backward)[1:, None]
        counts = (pairs / pairs.sum(axis=(1, 2), keepdims=True)).sum(axis=0)
        shares = parts * (states / likelihoods)[..., None]
        model.startprob_, model.transmat_ = states[0], counts / counts.sum(axis=1, keepdims=True)
        model.weights_ = shares.sum(axis=0) / states.sum(axis=0)[:, None]
        for at in np.ndindex(3, 2):
            model.means_[at] = np.average(data, axis=0, weights=shares[:, *at])
            model.covars_[at] = np.cov(data.T, aweights=shares[:, *at], ddof=0)
    assert_same_parameters(ours, model)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("file", "options", "published"),
    [
        ("earthquakes", {"states": 2, "emission": "poisson"}, "-341.8787"),
        ("earthquakes", {"states": 3, "emission": "poisson"}, "-328.5275"),
        ("earthquakes", {"states": 2, "emission": "poisson", "stationary": True}, "-342.3183"),
        ("earthquakes", {"states": 3, "emission": "poisson", "stationary": True}, "-329.4603"),
        ("speed", {"states": 2, "columns": "rt", "id": "none"}, "-88.73"),
        ("speed", {"states": 2, "columns": ["rt", "corr"], "id": "series"}, "-296.107777"),
        ("fedfunds", {}, "-508.63592"),
        ("fedfunds", {"lags": 1}, "-264.71069"),
    ],
)
def test_published_optima_from_any_seed(reference, file, options, published, seed):
    if file == "fedfunds":
        options = options | {"states": 2, "columns": file, "covariance": "tied", "stationary": True}
    first, model = (mk.HMM.fit(reference / f"hmm/{file}.csv", seed=s, **options) for s in (9, seed))
    assert f"{model.log_likelihood:.{len(published.split('.')[1])}f}" == published
    assert_allclose(model.transitions, first.transitions, atol=1e-4)


def test_earthquakes_by_command_and_in_python(reference, command):
    data = reference / "hmm/earthquakes.csv"
    fitted = command("fit", "hmm", data, "--states", 3, "--emission", "poisson", "-o", "m.json")
    assert "-328.5275" in fitted.stdout
    model = mk.load(command.folder / "m.json")
    assert_allclose(model.emissions[0].rates.ravel(), [13.13374, 19.71312, 29.70964], atol=2e-4)
    assert_array_equal(command.table("smooth", "m.json", data).p_2, model.smooth(data)["p_2"])


def test_the_dishonest_casino(reference, command):
    dice = mk.Categorical([[1 / 6] * 6, [0.1] * 5 + [0.5]], range(1, 7), column="roll")
    moves = [[0.95, 0.05], [0.1, 0.9]]
    model = mk.HMM(start=[0.5, 0.5], transitions=moves, emissions=dice, states=["F", "L"])
    model.save(command.folder / "m.json")
    data = reference / "hmm/casino.csv"
    assert list(command.table("decode", "m.json", data).state) == list(pd.read_csv(data).viterbi)
    assert model.score(data)["log_likelihood"][0] == pytest.approx(-516.9277123, abs=1e-7)


def test_response_times_at_given_parameters(reference):
    emissions = [
        mk.Gaussian([5.52, 6.39], np.square([0.202, 0.24]), column="rt"),
        mk.Categorical([[0.528, 0.472], [0.902, 0.098]], ["cor", "inc"], column="corr"),
    ]
    model = mk.HMM(start=[0, 1], transitions=[[0.899, 0.101], [0.084, 0.916]], emissions=emissions)
    scores = model.score(reference / "hmm/speed.csv", id="series")["log_likelihood"]
    assert scores.sum() == pytest.approx(-296.115107, abs=1e-6)


def test_statas_switching_means(reference):
    data = pd.read_csv(reference / "hmm/fedfunds.csv")
    model = mk.HMM.fit(data, columns="fedfunds", states=2, covariance="tied", stationary=True)
    parameters = model.table("parameters")
    assert_allclose(parameters["estimate"][:2], [3.70877, 9.556793], atol=2e-5)
    assert_allclose(parameters["std_error"][:2], [0.1767083, 0.2999889], atol=2e-6)
    assert_allclose(model.filter(data)["p_0"], data.stata_filtered_p0, atol=1e-5)
    assert_allclose(model.smooth(data)["p_0"], data.stata_smoothed_p0, atol=1e-5)


def test_no_state_collapses_onto_the_geysers_four_minutes(reference):
    data = pd.read_csv(reference / "hmm/geyser.csv").duration
    with pytest.warns(mk.ModelWarning, match="floor"):
        assert mk.HMM.fit(data, states=4).emissions[0].variances.min() > 1e-3 * data.var()
