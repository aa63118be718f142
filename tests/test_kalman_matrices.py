"""Models of matrices, against statsmodels."""

import json
import pickle

import markovkit as mk
import numpy as np
import pytest
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother
from statsmodels.tsa.statespace.structural import UnobservedComponents

pytestmark = pytest.mark.filterwarnings(
    "ignore:The univariate filtering", "ignore:The model does not fit"
)

TREND = {
    "transition": [[1, 1], [0, 1]],
    "observation": [1, 0],
    "process_noise": [0.5, 0.01],
    "observation_noise": 2,
}


def random_matrices(rng, states, width, steps=()):
    def covariance(size):
        root = rng.normal(size=(*steps, size, size + 2))
        return root @ root.swapaxes(-1, -2) / size

    return {
        "transition": 0.95 * np.linalg.qr(rng.normal(size=(*steps, states, states)))[0],
        "observation": rng.normal(size=(*steps, width, states)),
        "process_noise": covariance(states),
        "observation_noise": covariance(width),
    }


def by_statsmodels(values, matrices, start=None, pushes=None):
    states = matrices["transition"].shape[-1]
    peer = KalmanSmoother(values.shape[1], states, tolerance=0)
    peer.bind(values.copy())
    names = ["transition", "design", "state_cov", "obs_cov"]
    for name, matrix in zip(names, matrices.values(), strict=True):
        peer[name] = np.moveaxis(matrix, 0, -1) if matrix.ndim == 3 else matrix
    peer["selection"] = np.eye(states)
    if pushes is not None:
        peer["state_intercept"] = pushes.T
    if start is None:
        peer.initialize_diffuse()
    else:
        peer.initialize_known(*start.values())
    return peer.smooth()


def assert_agrees(model, values, peer, **options):
    filtered = model.filter(values, covariances=True, **options)
    smoothed = model.smooth(values, covariances=True, **options)
    known = slice(peer.nobs_diffuse, None)
    for ours, theirs in [
        (filtered.means, peer.filtered_state.T),
        (filtered.covariances[known], peer.filtered_state_cov.T[known]),
        (smoothed.means, peer.smoothed_state.T),
        (smoothed.covariances, peer.smoothed_state_cov.T),
        (model.score(values, **options)["log_likelihood"], [peer.llf]),
    ]:
        np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("diffuse", [False, True])
@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize(("states", "width"), [(1, 1), (3, 1), (2, 3), (6, 3), (13, 7)])
def test_means_covariances_and_likelihood_agree_with_statsmodels(states, width, gaps, diffuse):
    rng = np.random.default_rng(states)
    matrices = random_matrices(rng, states, width)
    start = {"start_mean": rng.normal(size=states), "start_covariance": 3 * np.eye(states)}
    values = rng.normal(size=(400, width))
    values[rng.random(values.shape) < gaps] = np.nan
    model = mk.Kalman(**matrices, **({} if diffuse else start))
    assert_agrees(model, values, by_statsmodels(values, matrices, None if diffuse else start))


def test_varying_matrices_and_control_inputs_agree_with_statsmodels():
    rng = np.random.default_rng(0)
    matrices, control = random_matrices(rng, 3, 2, (50,)), rng.normal(size=(3, 2))
    values, inputs = rng.normal(size=(2, 50, 2))
    start = {"start_mean": np.ones(3), "start_covariance": np.eye(3)}
    model = mk.Kalman(**matrices, **start, control=control)
    peer = by_statsmodels(values, matrices, start, inputs @ control.T)
    assert_agrees(model, values, peer, inputs=inputs)
    table = dict(
        zip(["u1", "x0", "x1", "u0"], [inputs[:, 1], *values.T, inputs[:, 0]], strict=True)
    )
    np.testing.assert_array_equal(
        model.smooth(table).means, model.smooth(values, inputs=inputs).means
    )
    with pytest.raises(mk.DataError, match="reach 50 rows, but 100"):
        model.filter(np.tile(values, (2, 1)), inputs=np.tile(inputs, (2, 1)))
    with pytest.raises(mk.Error, match="control inputs"):
        model.filter(values)


@pytest.mark.parametrize("motion", ["level", "velocity", "acceleration"])
def test_motions_at_uneven_times_agree_with_statsmodels(motion):
    size = ["level", "velocity", "acceleration"].index(motion) + 1
    rng = np.random.default_rng(size)
    gaps = rng.uniform(0.5, 2, size=(200, 1, 1))
    factorials, order = np.array([1, 1, 2]), np.arange(size)
    ahead, left = np.abs(order - order[:, None]), order[::-1]
    power = left + left[:, None] + 1
    matrices = {
        "transition": np.triu(gaps**ahead / factorials[ahead]),
        "observation": np.eye(1, size),
        "process_noise": 0.09 * gaps**power / power / np.outer(factorials[left], factorials[left]),
        "observation_noise": np.array([[4.0]]),
    }
    values = rng.normal(size=(200, 1))
    values[[0, 2, 50, 51, 199]] = np.nan
    model = mk.Kalman(motion=motion, process_sd=0.3, observation_sd=2)
    peer, times = by_statsmodels(values, matrices), np.cumsum(gaps) - gaps.ravel()
    smoothed = model.smooth(values, time=times, covariances=True)
    # With a varying transition, statsmodels departs from the joint Gaussian on the diffuse rows.
    known = slice(peer.nobs_diffuse, None)
    np.testing.assert_allclose(smoothed.means[known], peer.smoothed_state.T[known], atol=1e-8)
    np.testing.assert_allclose(
        smoothed.covariances[known], peer.smoothed_state_cov.T[known], atol=1e-8
    )
    np.testing.assert_allclose(
        model.filter(values, time=times).means[1:], peer.filtered_state.T[1:], atol=1e-8
    )
    assert model.score(values, time=times)["log_likelihood"][0] == pytest.approx(peer.llf, abs=1e-8)


def test_predicting_is_filtering_empty_rows():
    model, values = mk.Kalman(**TREND), np.arange(20.0) % 7
    ahead = model.predict(values, steps=5, covariances=True)
    padded = model.filter(np.r_[values, [np.nan] * 5], covariances=True)
    np.testing.assert_allclose(ahead.means, padded.means[20:], rtol=1e-12)
    np.testing.assert_allclose(ahead.covariances, padded.covariances[20:], rtol=1e-12)
    reach = 1.959963984540054 * np.sqrt(ahead["x0_sd"] ** 2 + 2)
    np.testing.assert_allclose(ahead["x0_high_95"], ahead["x0"] + reach)


def test_covariances_stay_symmetric_and_positive_over_a_million_steps():
    noise = {"process_noise": [0, 1e-20], "observation_noise": 1e-12, "start_covariance": 1e12}
    model = mk.Kalman(**TREND | noise)
    for verb in (model.filter, model.smooth):
        matrices = verb(np.arange(1e6), covariances=True).covariances
        assert (matrices == matrices.swapaxes(1, 2)).all()
        assert (matrices[:, 0, 0] > 0).all()
        assert (np.linalg.det(matrices) > 0).all()


def test_learnt_noise_is_the_maximum_that_statsmodels_finds():
    values = mk.Kalman(**TREND).simulate(600, seed=1)["x0"]
    start = mk.Kalman(**TREND | {"process_noise": 1e-4, "observation_noise": 1e-4})
    model = mk.Kalman.fit(values, init=start)
    peer = UnobservedComponents(values, "lltrend", use_exact_diffuse=True)
    peer = peer.fit(disp=False, cov_type="approx")
    table = model.table("parameters").to_pandas().query("learnt").iloc[[2, 0, 1]]
    assert model.converged
    assert peer.llf - 1e-7 < model.log_likelihood < peer.llf + 1e-3
    np.testing.assert_allclose(table["estimate"], peer.params, rtol=0.01)
    np.testing.assert_allclose(table["std_error"], peer.bse, rtol=0.02)
    with pytest.warns(mk.ModelWarning, match="ran out of iterations"):
        assert mk.Kalman.fit(values, init=start, max_iterations=1).converged is False


def test_dynamics_are_learnt_from_a_model_file(command, tmp_path):
    fields = {"observation": 1, "process_noise": 1, "observation_noise": 0.25, "columns": ["y"]}
    mk.Kalman(transition=-0.8, **fields).simulate(3000).write(tmp_path / "data.csv")
    start = {"markovkit": 1, "kind": "kalman", "transition": 0.1} | fields
    (tmp_path / "start.json").write_text(json.dumps(start))
    command(
        "fit", "kalman", "data.csv", "--init", "start.json", "--learn", "transition", "-o", "m.json"
    )
    assert mk.load(tmp_path / "m.json").transition == pytest.approx(-0.8, abs=0.04)


def test_a_model_survives_pickling():
    model = mk.Kalman(**TREND, states=["level", "slope"], columns=["level"])
    copy = pickle.loads(pickle.dumps(model))
    assert copy.to_json() == model.to_json()
    assert copy.smooth([1, 2, 4]).columns[:4] == ["level", "level_sd", "slope", "slope_sd"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"observation": [1, 0, 0]}, "observation is 1 x 3, but must be 1 x 2"),
        ({"process_noise": [[1, 2], [2, 1]]}, "process_noise is not a covariance"),
        ({"process_noise": [[1, 0.5], [0, 1]]}, "process_noise is not a covariance"),
        ({"observation_noise": -1}, "observation_noise is not a covariance"),
        ({"transition": [[1, 1], [0]]}, "same length"),
        ({"transition": None}, "transition is missing"),
        ({"transition": [1] * 5000}, "from 1 to 1000"),
        ({"start_mean": [1, 2, 3]}, "start_mean has 3 numbers"),
        ({"states": ["a", "a"]}, "2 different names"),
        ({"motion": "level"}, "not both"),
    ],
)
def test_a_faulty_model_is_refused_by_name(fault, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.Kalman(**TREND | fault)


def test_impossible_data_scores_minus_infinity():
    exact = mk.Kalman(**TREND | {"process_noise": 0, "observation_noise": 0})
    assert np.isfinite(exact.score([1, 2, 3, 4])["log_likelihood"][0])
    assert exact.score([1, 2, 3, 5])["log_likelihood"][0] == -np.inf


def test_every_nearly_singular_covariance_is_accepted():
    rng = np.random.default_rng(0)
    for _ in range(200):
        root = np.tril(rng.normal(size=(5, 5)))[:, :4]
        root[2, 2] = 1e-6
        noise = root @ root.T
        model = mk.Kalman(
            transition=np.eye(5), observation=np.eye(5), process_noise=noise, observation_noise=1
        )
        np.testing.assert_array_equal(model.process_noise, noise)
