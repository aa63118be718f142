"""Hidden Markov models."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovkit import _emissions
from markovkit._data import Data, Reading, as_columns, is_on_spark, label
from markovkit._emissions import Emission, numbers
from markovkit._errors import ModelError, warn
from markovkit._model import Model, _refuse_unknown, load
from markovkit._native import Stream
from markovkit._options import to_json
from markovkit._table import Table


class HMM(Model):
    """A hidden Markov model: a state that is never seen, behind measurements that depend on it.

    Learn one with `HMM.fit`, or build one by hand:

    start: each state's probability at a sequence's first row; or else
    before_start: the same one step earlier; or else
    stationary: True to start from the transitions' long-run shares.
    transitions: states x states, from row to column; also a SciPy sparse matrix.
    emissions: such as a `Gaussian`, or a list with one for each group of columns.
    states: their names; by default 0, 1, 2 and so on.
    """

    __slots__ = ()
    kind = "hmm"

    def __init__(
        self,
        *,
        transitions: ArrayLike,
        emissions: Emission | Sequence[Emission],
        start: ArrayLike | None = None,
        before_start: ArrayLike | None = None,
        stationary: bool = False,
        states: Iterable[object] | None = None,
    ) -> None:
        groups = list(emissions) if isinstance(emissions, Sequence) else [emissions]
        if not all(isinstance(group, Emission) for group in groups):
            raise ModelError("emissions must be such as mk.Gaussian(...), or a list of them")
        names = None if states is None else [label(state) for state in states]
        self._build(
            states=names,
            start=None if start is None else numbers("start", start),
            before_start=None if before_start is None else numbers("before_start", before_start),
            stationary=stationary,
            transitions=_rows(transitions, names),
            emissions=[group._to_file() for group in groups],
        )

    @classmethod
    def fit(
        cls,
        data: Data,
        *,
        states: int | Iterable[int] | str | None = None,
        emission: str | Sequence[str] | Mapping[str, str] | None = None,
        covariance: Literal["full", "diagonal", "tied"] | None = None,
        components: int | None = None,
        lags: int | None = None,
        inputs: str | Sequence[str] | None = None,
        stationary: bool | None = None,
        left_to_right: bool | None = None,
        state: str | ArrayLike | None = None,
        init: "HMM | str | os.PathLike[str] | None" = None,
        fixed: str | Sequence[str] | None = None,
        restarts: int | None = None,
        max_iterations: int | None = None,
        tolerance: float | None = None,
        seed: int | None = None,
        backtest: bool | int | None = None,
        **reading: Unpack[Reading],
    ) -> Self:
        """Learn a model from data.

        states: their number, or several to choose among by BIC; by default as many as lower it.
        emission: "categorical", "gaussian", "gaussian-mixture", "poisson", "student-t" or
            "regression": one for all columns, one for each, or a dict by column. By default
            numbers are Gaussian, and text and booleans categorical.
        covariance: how Gaussian columns vary together; "full" by default.
        components: make each state a mixture of this many Gaussians.
        lags, inputs: regress each number on so many of its earlier values, and on these columns.
        stationary: start sequences from the transitions' long-run shares.
        left_to_right: start in the first state, and only ever move on to the next.
        state: the column that names each row's state where it is known; with an array, the
            states themselves, with None or NaN where they are not.
        init: a model, or its file, to learn on from. Its order of states and its zeros are kept.
        fixed: parameters of `init` to keep, such as "transitions", "means" or "means[calm]".
        restarts: how many different starts to try; by default 18, or only `init`.
        max_iterations: the most steps from one start; 2000 by default.
        tolerance: stop when a step gains less log-likelihood than this per row; 1e-10 by default.
        seed: seeds the starts; 0 by default.
        backtest: walk forward through the later half of the data in so many stretches (10 for
            True), refitting on the past only. The result is the table "backtest".
        """
        if emission is not None and isinstance(emission, Mapping):
            emission = [f"{column}={family}" for column, family in emission.items()]
        how: Mapping[str, Any] = reading
        if state is not None and not isinstance(state, str):
            data, how = as_columns(data, reading, state=state)
            state = "state"
        options = {
            "states": states,
            "emission": emission,
            "covariance": covariance,
            "components": components,
            "lags": lags,
            "inputs": inputs,
            "stationary": stationary,
            "left_to_right": left_to_right,
            "state": state,
            "fixed": fixed,
            "restarts": restarts,
            "max_iterations": max_iterations,
            "tolerance": tolerance,
            "seed": seed,
            "backtest": backtest,
        }
        if is_on_spark(data) and isinstance(init, str | os.PathLike):
            # The executors may not see the driver's files.
            return cls._fit(data, how, init=load(init), **options)
        if is_on_spark(data) or not isinstance(init, Model):
            return cls._fit(data, how, init=init, **options)
        _refuse_unknown(how, options)
        native = init._native.refit(cls._prepare(data, how), to_json(options))
        warn(native.warnings())
        return cls._wrap(native)

    @classmethod
    def from_hmmlearn(cls, model: Any) -> Self:
        """The same model as a fitted CategoricalHMM, GaussianHMM, GMMHMM or PoissonHMM."""
        emissions = _emissions.from_hmmlearn(model)
        return cls(start=model.startprob_, transitions=model.transmat_, emissions=emissions)

    def decode(
        self,
        data: Data,
        *,
        samples: int | None = None,
        seed: int | None = None,
        **reading: Unpack[Reading],
    ) -> Table:
        """The single most likely path of states, as `.path` and in the column `state`.

        samples: in its place, draw so many paths from the posterior: `state_1`, `state_2`, ...
        seed: the same seed gives the same samples; 0 by default.
        """
        plain = samples is None and seed is None
        options = None if plain else to_json({"samples": samples, "seed": seed})
        return self._ask("decode", data, reading, options)

    def stream(self, *, lag: int | None = None) -> Stream:
        """A filter that takes rows one at a time, for any number of ids.

        lag: answer each row in hindsight, once this many more of its id have come.
        """
        return self._stream(lag=lag)

    def _file(self) -> dict[str, Any]:
        file: dict[str, Any] = json.loads(self.to_json())
        return file

    @property
    def states(self) -> list[str]:
        """The names of the states, in the order of all probabilities."""
        return list(self._file()["states"])

    @property
    def start(self) -> NDArray[np.float64]:
        """Each state's probability at a sequence's first row."""
        return np.array(self._file()["start"])

    @property
    def transitions(self) -> NDArray[np.float64]:
        """The probability of each move, as states x states, from row to column."""
        file = self._file()
        places = {state: place for place, state in enumerate(file["states"])}
        matrix = np.zeros((len(places), len(places)))
        for row, moves in zip(matrix, file["transitions"], strict=True):
            if isinstance(moves, dict):
                row[[places[state] for state in moves]] = list(moves.values())
            else:
                row[:] = moves
        return matrix

    @property
    def emissions(self) -> list[Emission]:
        """What each state shows, for each group of columns."""
        return [_emissions.from_file(parts) for parts in self._file()["emissions"]]


def _rows(transitions: Any, names: list[str] | None) -> Any:
    """The transitions as a model file has them: by their non-zeros, where those are few."""
    if hasattr(transitions, "tocoo"):
        moves = transitions.tocsr().tocoo()
        shape, cells = moves.shape, (moves.row, moves.col, numbers("transitions", moves.data))
    else:
        matrix = numbers("transitions", transitions)
        if matrix.ndim != 2 or 2 * np.count_nonzero(matrix) > matrix.size:
            return matrix
        origins, targets = matrix.nonzero()
        shape, cells = matrix.shape, (origins, targets, matrix[origins, targets])
    names = names or [str(state) for state in range(shape[0])]
    if shape != (len(names), len(names)):
        raise ModelError(f"transitions has the shape {shape}, but there are {len(names)} states")
    rows: list[dict[str, float]] = [{} for _ in names]
    for origin, target, probability in zip(*(part.tolist() for part in cells), strict=True):
        rows[origin][names[target]] = probability
    return rows
