"""Hidden Markov models beside hmmlearn and dynamax."""

import logging
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import markovkit as mk
import numpy as np
from harness import Bench, Call
from hmmlearn import hmm
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

VERBS = ("score", "smooth", "decode", "one EM step")


@dataclass
class Workload:
    """A random model, and `sequences` of `rows` from it; if `ragged`, of that many on average.

    `moves` is "left-to-right" or "cyclic" if a state leads only to itself and the next, and `gaps`
    is the share of cells that are missing.
    """

    form: str
    states: int
    width: int
    sequences: int
    rows: int
    ragged: bool = False
    moves: str = ""
    gaps: float = 0

    def __str__(self) -> str:
        unit = "symbols" if self.form == "categorical" else "columns"
        width = f", {self.width:,} {unit}" if self.width > 1 else ""
        rows = f"{'about ' * self.ragged}{self.rows:,}"
        states = f"{self.states} {self.moves} states" if self.moves else f"{self.states} states"
        gaps = f", {self.gaps:.0%} missing" if self.gaps else ""
        return f"{self.form}, {states}{width}, {self.sequences:,} x {rows}{gaps}"

    def model(self, rng: np.random.Generator) -> mk.HMM:
        states, width = self.states, self.width
        means, spreads = rng.normal(0, 2, (states, width)), rng.uniform(0.5, 1.5, (states, width))
        emission: mk.Emission
        if self.form == "categorical":
            emission = mk.Categorical(rng.dirichlet(np.ones(width), states))
        elif self.form == "full":
            roots = rng.normal(size=(states, width, width))
            covariances = roots @ roots.swapaxes(1, 2) / width + np.eye(width) / 2
            emission = mk.Gaussian(means, covariances=covariances)
        else:
            emission = mk.Gaussian(means, spreads)
        loyalty = rng.uniform(0.8, 0.95)
        start, elsewhere = np.full(states, 1 / states), rng.dirichlet(np.ones(states), states)
        if self.moves:
            start, elsewhere = np.eye(states)[0], np.roll(np.eye(states), 1, axis=1)
        if self.moves == "left-to-right":
            loyalty, elsewhere[-1] = 1 - states / self.rows, np.eye(states)[-1]
        moves = loyalty * np.eye(states) + (1 - loyalty) * elsewhere
        return mk.HMM(start=start, transitions=moves, emissions=emission)

    def draw(self, seed: int = 0) -> tuple[mk.HMM, NDArray[Any], NDArray[np.int64]]:
        rng = np.random.default_rng(seed)
        model, lengths = self.model(rng), np.full(self.sequences, self.rows)
        if self.ragged:
            lengths = rng.integers(1, 2 * self.rows, self.sequences)
        if self.moves:
            drawn = model.simulate(self.rows, sequences=self.sequences, seed=seed)
        else:
            drawn = model.simulate(int(lengths.sum()), seed=seed)
        data = np.column_stack([drawn[name] for name in drawn.columns if name.startswith("x")])
        if self.gaps:
            data[rng.random(data.shape) < self.gaps] = np.nan
        return model, data, lengths

    def hmmlearn(self, **options: Any) -> Any:
        options |= {"n_components": self.states, "implementation": "scaling"}
        if self.form == "categorical":
            return hmm.CategoricalHMM(n_features=self.width, **options)
        form = "full" if self.form == "full" else "diag"
        return hmm.GaussianHMM(covariance_type=form, covars_prior=0, covars_weight=0, **options)


STANDARD = [
    Workload("Gaussian", 2, 1, 1, 1_000_000),
    Workload("Gaussian", 4, 1, 1, 1_000_000),
    Workload("diagonal", 16, 8, 1000, 500),
    Workload("full", 8, 16, 100, 2000),
    Workload("categorical", 64, 1000, 200, 500),
    Workload("categorical", 8, 17, 100_000, 10),
    Workload("Gaussian", 3, 1, 1, 500),
]
AWKWARD = [
    Workload("Gaussian", 3, 1, 1, 300_000),
    Workload("diagonal", 5, 3, 1000, 300, ragged=True),
    Workload("categorical", 7, 30, 1, 300_000),
    Workload("full", 12, 4, 300, 500, ragged=True),
    Workload("diagonal", 100, 2, 1, 30_000),
    Workload("categorical", 100, 200, 150, 200, ragged=True),
    Workload("diagonal", 6, 2, 1, 2500),
    Workload("Gaussian", 5, 1, 500, 200, moves="left-to-right"),
    Workload("diagonal", 21, 3, 200, 500, moves="left-to-right"),
    Workload("Gaussian", 7, 1, 1, 100_000, moves="left-to-right"),
    Workload("Gaussian", 12, 1, 1, 100_000, moves="cyclic"),
    Workload("diagonal", 5, 4, 100, 2000, gaps=0.1),
]


def our_calls(model: mk.HMM, data: NDArray[Any], lengths: NDArray[np.int64]) -> list[Call]:
    """One call for each of the verbs."""
    how: dict[str, Any] = {"lengths": lengths} if len(lengths) > 1 else {}
    return [
        lambda: model.score(data, **how)["log_likelihood"],
        lambda: model.smooth(data, **how).probabilities,
        lambda: model.decode(data, **how).path,
        lambda: mk.HMM.fit(data, init=model, max_iterations=1, **how),
    ]


def hmmlearn_calls(work: Workload, model: mk.HMM, data: NDArray[Any], lengths: Any) -> list[Call]:
    start, moves = model.start, model.transitions
    emission: Any = model.emissions[0]

    def fresh() -> Any:
        peer = work.hmmlearn(n_iter=1, init_params="")
        peer.startprob_, peer.transmat_ = start, moves
        if work.form == "categorical":
            peer.emissionprob_ = emission.probabilities
        else:
            peer.means_ = emission.means
            peer.covars_ = emission.covariances if work.form == "full" else emission.variances
        return peer

    peer = fresh()
    return [
        lambda: peer.score(data, lengths),
        lambda: peer.predict_proba(data, lengths),
        lambda: peer.predict(data, lengths),
        lambda: fresh().fit(data, lengths).transmat_,
    ]


def dynamax_calls(work: Workload, model: mk.HMM, data: NDArray[Any]) -> list[Call]:
    """Its inference functions on plain JAX likelihoods, which beats its model classes."""
    import jax

    jax.config.update("jax_enable_x64", True)
    import jax.numpy as jnp
    from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_smoother

    emission: Any = model.emissions[0]
    start, moves = jnp.asarray(model.start), jnp.asarray(model.transitions)
    batch = jnp.asarray(data.reshape(work.sequences, work.rows, -1))

    def likelihoods(rows: Any) -> Any:
        if work.form == "categorical":
            return jnp.asarray(np.log(emission.probabilities.T))[rows[:, 0]]
        deviations = rows[:, None] - emission.means
        if work.gaps:
            terms = deviations**2 / emission.variances + np.log(2 * np.pi * emission.variances)
            return -0.5 * jnp.nansum(terms, axis=2)
        if work.form == "full":
            whitening = np.linalg.inv(np.linalg.cholesky(emission.covariances))
            normals = jnp.einsum("kij,tkj->tki", whitening, deviations)
            logs = np.linalg.slogdet(2 * np.pi * emission.covariances)[1]
        else:
            normals = deviations * emission.variances**-0.5
            logs = np.log(2 * np.pi * emission.variances).sum(axis=1)
        return -0.5 * ((normals**2).sum(axis=2) + logs)

    def each(verb: Any, batch: Any) -> Any:
        return jax.vmap(lambda rows: verb(start, moves, likelihoods(rows)))(batch)

    def step(batch: Any) -> Any:
        posterior, rows = each(hmm_smoother, batch), batch.reshape(len(data), -1)
        counts, weights = (
            posterior.trans_probs.sum(0),
            posterior.smoothed_probs.reshape(len(data), -1),
        )
        if work.form == "categorical":
            sums = [jax.ops.segment_sum(weights, rows[:, 0], work.width)]
        elif work.form == "full":
            sums = [weights.T @ rows, jnp.einsum("tk,ti,tj->kij", weights, rows, rows)]
        elif work.gaps:
            known = jnp.nan_to_num(rows)
            sums = [weights.T @ ~jnp.isnan(rows), weights.T @ known, weights.T @ known**2]
        else:
            sums = [weights.T @ rows, weights.T @ rows**2]
        return counts / counts.sum(axis=1, keepdims=True), weights.sum(0), sums

    def compiled(function: Any) -> Call:
        jitted = jax.jit(function)
        return lambda: jax.block_until_ready(jitted(batch))

    learn = compiled(step)
    return [
        compiled(lambda batch: each(hmm_filter, batch).marginal_loglik),
        compiled(lambda batch: each(hmm_smoother, batch).smoothed_probs),
        compiled(lambda batch: each(hmm_posterior_mode, batch)),
        lambda: learn()[0],
    ]


AGREE: list[Callable[[Any, Any], Any]] = [
    lambda ours, theirs: np.isclose(np.sum(ours), np.sum(theirs), rtol=1e-9),
    lambda ours, theirs: np.allclose(ours, np.reshape(theirs, ours.shape), atol=1e-7),
    # Paths of equal probability are told apart by rounding alone.
    lambda ours, theirs: np.mean(ours == np.ravel(theirs)) > 0.99,
    lambda ours, theirs: np.allclose(ours.transitions, theirs, atol=1e-6),
]


def race(bench: Bench, work: Workload) -> None:
    names = [f"{work}: {verb}" for verb in VERBS]
    if not any(map(bench.wants, names)):
        return
    model, data, lengths = work.draw()
    peers = {}
    if not work.gaps:
        peers["hmmlearn"] = hmmlearn_calls(work, model, data, lengths)
    if not work.ragged:
        peers["dynamax"] = dynamax_calls(work, model, data)
    for verb, ours in enumerate(our_calls(model, data, lengths)):
        theirs = {peer: calls[verb] for peer, calls in peers.items()}
        if work.moves and VERBS[verb] in ("smooth", "one EM step"):
            del theirs["dynamax"]  # Its smoother takes a prediction below 1e-8 for zero.
        bench.race(names[verb], ours, theirs, AGREE[verb])


def random_problem(seed: int) -> Workload:
    rng = np.random.default_rng([seed, 1])
    form = ("Gaussian", "diagonal", "full", "categorical")[seed % 4]
    widths = {"Gaussian": (1, 2), "categorical": (4, 13)}.get(form, (2, 5))
    states, width, sequences = (int(rng.integers(*span)) for span in ((2, 7), widths, (1, 5)))
    return Workload(form, states, width, sequences, int(rng.integers(1000, 3000)) // sequences)


def best_of_ten(work: Workload, data: NDArray[Any], lengths: Any) -> float:
    scores = [-np.inf]
    for seed in range(10):
        try:
            peer = work.hmmlearn(n_iter=200, tol=1e-3, random_state=seed).fit(data, lengths)
            scores.append(peer.score(data, lengths))
        except ValueError:  # A start that collapses counts as lost.
            continue
    return float(np.nanmax(scores))


def default_fit(work: Workload, data: NDArray[Any], lengths: Any) -> mk.HMM:
    form: dict[str, Any] = {"emission": "categorical"}
    if work.form != "categorical":
        form = {"covariance": "full" if work.form == "full" else "diagonal"}
    return mk.HMM.fit(data, lengths=lengths, states=work.states, **form)


def optima(bench: Bench) -> None:
    """The default fit beside the best of ten hmmlearn starts, on a hundred random models."""
    name = "100 random models: the default fit, and ten starts"
    if not bench.wants(name):
        return
    bench.heading("Hidden Markov models: fitting from scratch, in processor time")
    ours = theirs = wins = 0.0
    for seed in range(100):
        work = random_problem(seed)
        _, data, lengths = work.draw(seed)
        start = time.process_time()
        found = default_fit(work, data, lengths).log_likelihood or -np.inf
        middle = time.process_time()
        with threadpool_limits(1):  # More threads only spin on data this small.
            wins += found >= best_of_ten(work, data, lengths) - 1e-6
        ours, theirs = ours + middle - start, theirs + time.process_time() - middle
    bench.record(name, ours, {"hmmlearn": theirs})
    print(f"\nAt least as likely as the best of the ten on {wins:.0f} of 100.")


def run(bench: Bench) -> None:
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    for title, workloads in (("usual shapes", STANDARD), ("awkward shapes", AWKWARD)):
        bench.heading(f"Hidden Markov models: {title}")
        for work in workloads:
            race(bench, work)
        bench.mean()
    optima(bench)
