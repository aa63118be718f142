"""Kalman filters beside statsmodels, dynamax and fast-kalman, and trajectories beside NumPy."""

import importlib.machinery
import importlib.util
import sys
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import markovkit as mk
import numpy as np
from dynamax.linear_gaussian_ssm.inference import lgssm_filter, lgssm_smoother, make_lgssm_params
from harness import Bench
from statsmodels.tsa.statespace.kalman_smoother import (
    SMOOTHER_STATE,
    SMOOTHER_STATE_COV,
    KalmanSmoother,
)
from statsmodels.tsa.statespace.mlemodel import MLEModel

jax.config.update("jax_enable_x64", True)
warnings.filterwarnings("ignore", "The univariate filtering approach")

Matrices = dict[str, Any]
VERBS = ("score", "filter", "smooth")


def acceleration(gaps: Any = 1.0, process_sd: float = 0.1) -> Matrices:
    """Constant acceleration in two dimensions, over one gap or each of many."""
    gaps = np.asarray(gaps)[..., None, None]
    transition = np.triu(
        gaps ** np.array([[0, 1, 2], [0, 0, 1], [0, 0, 0]]) / [[1, 1, 2], [1] * 3, [1] * 3]
    )
    powers = np.array([[5, 4, 3], [4, 3, 2], [3, 2, 1]])
    noise = process_sd**2 * gaps**powers / [[20, 8, 6], [8, 3, 2], [6, 2, 1]]
    return {
        "transition": np.kron(np.eye(2), transition),
        "observation": np.kron(np.eye(2), [1, 0, 0]),
        "process_noise": np.kron(np.eye(2), noise),
        "observation_noise": np.eye(2),
    }


def dense(states: int, width: int) -> Matrices:
    rng = np.random.default_rng(states)
    return {
        "transition": 0.95 * np.linalg.qr(rng.normal(size=(states, states)))[0],
        "observation": rng.normal(size=(width, states)),
        "process_noise": 0.8 * np.eye(states) + 0.2,
        "observation_noise": 0.8 * np.eye(width) + 0.2,
    }


def measurements(shape: tuple[int, ...], missing: float = 0) -> Any:
    rng = np.random.default_rng(0)
    values = rng.normal(size=shape) + 3 * np.sin(np.arange(shape[-2]) / 20)[:, None]
    values[rng.random(shape) < missing] = np.nan
    return values


def statsmodels_verbs(
    matrices: Matrices, values: Any, diffuse: bool, **options: Any
) -> dict[str, Any]:
    states = matrices["transition"].shape[-1]
    peer = KalmanSmoother(values.shape[1], states, **options)
    peer.bind(values.copy())
    for name, matrix in zip(
        ("transition", "design", "state_cov", "obs_cov"), matrices.values(), strict=True
    ):
        peer[name] = np.moveaxis(matrix, 0, -1) if matrix.ndim == 3 else matrix
    peer["selection"] = np.eye(states)
    if diffuse:
        peer.initialize_diffuse()
    else:
        peer.initialize_known(np.zeros(states), np.eye(states))
    return {
        "score": peer.loglike,
        "filter": lambda: peer.filter().filtered_state.T,
        "smooth": lambda: peer.smooth(SMOOTHER_STATE | SMOOTHER_STATE_COV).smoothed_state.T,
    }


def dynamax_verbs(matrices: Matrices, values: Any) -> dict[str, Any]:
    states = len(matrices["transition"])
    order = ("transition", "process_noise", "observation", "observation_noise")
    arrays = [np.zeros(states), np.eye(states), *(matrices[name] for name in order)]
    parameters = make_lgssm_params(*map(jax.numpy.asarray, arrays))
    on_device = jax.numpy.asarray(values)

    def compiled(function: Callable[[Any], Any]) -> Callable[[], Any]:
        jitted = jax.jit(jax.vmap(function) if values.ndim == 3 else function)
        return lambda: np.asarray(jitted(on_device))

    return {
        "score": compiled(lambda rows: lgssm_filter(parameters, rows).marginal_loglik),
        "filter": compiled(lambda rows: lgssm_filter(parameters, rows).filtered_means),
        "smooth": compiled(lambda rows: lgssm_smoother(parameters, rows).smoothed_means),
    }


@cache
def fast_kalman() -> Any:
    """The package calls itself `kalman` too, so it is looked for beyond this file's folder."""
    spec = importlib.machinery.PathFinder.find_spec("kalman", sys.path[1:])
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError("fast-kalman is not installed")
    package = sys.modules["kalman"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return package


def fast_kalman_filter(matrices: Matrices, values: Any) -> Any:
    """Only the last row's mean, which is all that its compiled loop keeps."""
    states = len(matrices["transition"])
    peer = fast_kalman().LinearKalmanFilter(states, values.shape[1])
    peer.F, peer.H, peer.Q, peer.R = (matrix.ravel().tolist() for matrix in matrices.values())
    peer.P = np.eye(states).ravel().tolist()
    peer.update_many(values)
    return peer.x


def our_verbs(model: mk.Kalman, values: Any, **reading: Any) -> dict[str, Any]:
    return {
        "score": lambda: model.score(values, **reading)["log_likelihood"],
        "filter": lambda: model.filter(values, **reading).means,
        "smooth": lambda: model.smooth(values, **reading).means,
    }


def agree(ours: Any, theirs: Any) -> None:
    ours = ours[-1] if isinstance(theirs, list) else ours
    np.testing.assert_allclose(np.ravel(ours), np.ravel(theirs), rtol=1e-5, atol=1e-5)


def race_verbs(
    bench: Bench, name: str, ours: dict[str, Any], peers: dict[str, dict[str, Any]]
) -> None:
    for verb in VERBS:
        calls = {peer: verbs[verb] for peer, verbs in peers.items() if verb in verbs}
        bench.race(f"{name}: {verb}", ours[verb], calls, agree)


def race_matrices(bench: Bench, name: str, matrices: Matrices, values: Any) -> None:
    if not any(bench.wants(f"{name}: {verb}") for verb in VERBS):
        return
    peers = {}
    if values.ndim == 2:
        peers["statsmodels"] = statsmodels_verbs(matrices, values, False)
        peers["statsmodels, univariate"] = statsmodels_verbs(
            matrices, values, False, filter_univariate=True
        )
    if not np.isnan(values).any():
        peers["dynamax"] = dynamax_verbs(matrices, values)
        if values.ndim == 2 and len(matrices["transition"]) <= 8:
            peers["fast-kalman"] = {"filter": lambda: fast_kalman_filter(matrices, values)}
    race_verbs(bench, name, our_verbs(mk.Kalman(**matrices, start_covariance=1), values), peers)


def race_uneven(bench: Bench) -> None:
    gaps = np.random.default_rng(1).uniform(0.5, 1.5, 100_000)
    gaps[:4] = 1  # statsmodels smooths its diffuse rows wrongly if their steps differ.
    values = measurements((len(gaps), 2))
    model = mk.Kalman(motion="acceleration", process_sd=[0.1, 0.1], observation_sd=1)
    ours = our_verbs(model, values, time=np.cumsum(gaps) - gaps)
    peer = statsmodels_verbs(acceleration(gaps), values, True)
    race_verbs(bench, "6 states, 1 x 100,000, uneven steps", ours, {"statsmodels": peer})


class NoisyAxis(MLEModel):  # type: ignore[misc]
    """One axis of constant velocity, with the scale of its noise concentrated out."""

    start_params = (0.0,)

    def __init__(self, values: Any, gaps: Any) -> None:
        super().__init__(values, k_states=2, initialization="diffuse", filter_concentrated=True)
        one = np.ones_like(gaps)
        self["design"], self["obs_cov"], self["selection"] = [[1, 0]], [[1]], np.eye(2)
        self["transition"] = np.array([[one, gaps], [0 * one, one]])
        self.unit_noise = np.array([[gaps**3 / 3, gaps**2 / 2], [gaps**2 / 2, gaps]])

    def update(self, params: Any, **options: Any) -> None:
        self["state_cov"] = np.exp(2 * super().update(params, **options)[0]) * self.unit_noise


def race_learning(bench: Bench, name: str, rows: int, uneven: bool) -> None:
    rng = np.random.default_rng(2)
    gaps = rng.uniform(0.5, 1.5, rows) if uneven else np.float64(1)
    steps = np.broadcast_to(gaps, rows)
    velocities = np.cumsum(0.5 * rng.normal(size=(rows, 2)) * np.sqrt(steps)[:, None], 0)
    values = np.cumsum(velocities * steps[:, None], 0) + 3 * rng.normal(size=(rows, 2))
    times = np.cumsum(steps)

    def ours() -> Any:
        model = mk.Kalman.fit(values, time=times, motion="velocity")
        return model.process_sd / model.observation_sd

    def theirs() -> Any:
        with warnings.catch_warnings(action="ignore"):
            axes = (NoisyAxis(axis, np.roll(gaps, -1)) for axis in values.T)
            return np.exp([axis.fit(disp=False, return_params=True)[0] for axis in axes])

    bench.race(name, ours, {"statsmodels": theirs}, lambda a, b: np.allclose(a, b, rtol=2e-3))


def race_trajectories(bench: Bench) -> None:
    rng = np.random.default_rng(3)
    times, values = (
        np.cumsum(rng.uniform(0.5, 1.5, (100_000, 12)), 1),
        rng.normal(size=(100_000, 12, 2)),
    )
    bench.race(
        "100,000 trajectories of 12 rows x 2 columns",
        lambda: mk.Trajectory.fit(values, time=times).table("parameters")["estimate"],
        {
            "numpy.polyfit": lambda: [
                np.polyfit(*pair, 2) for pair in zip(times, values, strict=True)
            ]
        },
        lambda ours, theirs: agree(ours, np.array(theirs)[:, ::-1].swapaxes(1, 2)),
    )


def run(bench: Bench) -> None:
    bench.heading("Kalman filters")
    race_matrices(bench, "6 states, 1 x 100,000", acceleration(), measurements((100_000, 2)))
    race_matrices(
        bench, "6 states, 1 x 100,000, 5% missing", acceleration(), measurements((100_000, 2), 0.05)
    )
    race_matrices(bench, "6 states, 2,000 x 200", acceleration(), measurements((2000, 200, 2)))
    race_uneven(bench)
    for states, width, rows in [(2, 2, 50_000), (10, 4, 20_000), (30, 10, 5000)]:
        name = f"dense, {states} states, {width} columns, 1 x {rows:,}"
        for missing, ending in [(0, ""), (0.05, ", 5% missing")]:
            race_matrices(
                bench, name + ending, dense(states, width), measurements((rows, width), missing)
            )
    race_learning(bench, "learning the noise, 1 x 1,000", 1000, False)
    race_learning(bench, "learning the noise, 1 x 50,000", 50_000, False)
    race_learning(bench, "learning the noise, 1 x 5,000, uneven steps", 5000, True)
    bench.mean()
    bench.heading("Trajectories")
    race_trajectories(bench)
