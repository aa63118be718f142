"""Kalman filters: a state that is a vector, seen through noise."""

import datetime
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovkit._data import Data, Reading, as_columns
from markovkit._errors import DataError, UsageError
from markovkit._model import Model, _refuse_unknown
from markovkit._native import Stream
from markovkit._options import to_json
from markovkit._table import Table

Motion: TypeAlias = Literal["level", "velocity", "acceleration"]
Duration: TypeAlias = str | float | datetime.timedelta | np.timedelta64
Times: TypeAlias = ArrayLike | datetime.date | Sequence[datetime.date]


class Kalman(Model):
    """A linear Gaussian model. `Kalman.fit` learns one from a track, with no matrices to guess.

    By hand, it is `state[t + 1] = transition @ state[t] + control @ inputs[t] + noise`, measured as
    `observation @ state[t] + noise`. Each matrix may have a leading axis with one for each step.

    process_noise, observation_noise: covariances; a list is a diagonal, and a number fills one.
    start_mean, start_covariance: the belief at the first row, before that row is seen. Nothing is
        known there if the covariance is left out.
    states, columns, inputs: the names of the states, the measurements and the control inputs.
    motion, process_sd, observation_sd: in place of matrices, a motion as `fit` gives one.
    outliers: whether to set gross errors aside; off by default.
    """

    __slots__ = ("_file",)
    kind = "kalman"

    _file: dict[str, Any]

    def __init__(
        self,
        *,
        transition: ArrayLike | None = None,
        observation: ArrayLike | None = None,
        process_noise: ArrayLike | None = None,
        observation_noise: ArrayLike | None = None,
        start_mean: ArrayLike | None = None,
        start_covariance: ArrayLike | None = None,
        control: ArrayLike | None = None,
        states: Sequence[str] | None = None,
        columns: Sequence[str] | None = None,
        inputs: Sequence[str] | None = None,
        motion: Motion | None = None,
        process_sd: ArrayLike | None = None,
        observation_sd: ArrayLike | None = None,
        outliers: bool | None = None,
    ) -> None:
        self._build(
            transition=transition,
            observation=observation,
            process_noise=process_noise,
            observation_noise=observation_noise,
            start_mean=start_mean,
            start_covariance=start_covariance,
            control=control,
            states=states,
            columns=columns,
            inputs=inputs,
            motion=motion,
            process_sd=process_sd,
            observation_sd=observation_sd,
            outliers=outliers,
        )

    @classmethod
    def fit(
        cls,
        data: Data,
        *,
        motion: Motion | Literal["auto"] | None = None,
        process_sd: ArrayLike | None = None,
        observation_sd: ArrayLike | None = None,
        accuracy: str | ArrayLike | None = None,
        outliers: bool | None = None,
        geographic: bool | None = None,
        init: "Kalman | str | os.PathLike[str] | None" = None,
        learn: str | Sequence[str] | None = None,
        inputs: ArrayLike | None = None,
        max_iterations: int | None = None,
        **reading: Unpack[Reading],
    ) -> Self:
        """Learn a motion and its noise from data, or with `init`, the entries of matrices.

        motion: what wanders; by default whichever predicts the next row best.
        process_sd, observation_sd: one for all columns or one for each; learnt if left out.
        accuracy: the column of each row's own standard deviation; with arrays, its values.
        outliers: whether to set gross errors aside; on by default, but with `init` as it does.
        geographic: whether two columns are latitude and longitude; by default their names tell.
        init: a model of matrices to start from. Its zeros stay zero.
        learn: which of its matrices; by default "process_noise" and "observation_noise".
        inputs: with arrays, its control inputs.
        max_iterations: 500 by default.
        """
        if inputs is not None and not isinstance(init, Kalman):
            raise UsageError("inputs are for a model with control: pass that model as init")
        data, roles, column = _attach(init, data, reading, accuracy, inputs)
        return cls._fit(
            data,
            roles,
            motion=motion,
            process_sd=process_sd,
            observation_sd=observation_sd,
            accuracy=column,
            outliers=outliers,
            geographic=geographic,
            init=init,
            learn=learn,
            max_iterations=max_iterations,
        )

    def filter(
        self,
        data: Data,
        *,
        at: Times | None = None,
        every: Duration | None = None,
        covariances: bool | None = None,
        outliers: bool | None = None,
        accuracy: str | ArrayLike | None = None,
        inputs: ArrayLike | None = None,
        **reading: Unpack[Reading],
    ) -> Table:
        """Each row's state, from that row and earlier ones only. The options are `smooth`'s."""
        options = {"at": at, "every": every, "covariances": covariances, "outliers": outliers}
        return self._estimate("filter", data, reading, accuracy, inputs, options)

    def smooth(
        self,
        data: Data,
        *,
        at: Times | None = None,
        every: Duration | None = None,
        covariances: bool | None = None,
        outliers: bool | None = None,
        accuracy: str | ArrayLike | None = None,
        inputs: ArrayLike | None = None,
        **reading: Unpack[Reading],
    ) -> Table:
        """Each row's state, in hindsight.

        at, every: give estimates at these times, or this far apart, instead of at the rows.
        covariances: keep each row's whole covariance matrix, as the result's `covariances`.
        outliers, accuracy: in place of the model's own.
        inputs: with arrays, the control inputs.
        """
        options = {"at": at, "every": every, "covariances": covariances, "outliers": outliers}
        return self._estimate("smooth", data, reading, accuracy, inputs, options)

    def predict(
        self,
        data: Data = None,
        *,
        steps: int | None = None,
        level: float | Sequence[float] | None = None,
        at: Times | None = None,
        every: Duration | None = None,
        covariances: bool | None = None,
        **reading: Unpack[Reading],
    ) -> Table:
        """What follows `data`, a whole history, or else the data that the model was fitted to.

        steps, every: how many steps, and how long; by default one, of the data's usual length.
        at: the times to predict at, in place of steps.
        level: the percentages of future measurements that intervals are to cover; 95 by default.
        covariances: keep each row's whole covariance matrix.
        """
        return self._predict(
            data, reading, steps=steps, level=level, at=at, every=every, covariances=covariances
        )

    def score(
        self,
        data: Data,
        *,
        accuracy: ArrayLike | None = None,
        inputs: ArrayLike | None = None,
        **reading: Unpack[Reading],
    ) -> Table:
        """The log-likelihood of each sequence. `accuracy` and `inputs` are for arrays."""
        data, roles, column = _attach(self, data, reading, accuracy, inputs)
        if column is not None and column != self._field("accuracy"):
            raise UsageError("score takes the accuracy that the model was fitted with, or none")
        return self._ask("score", data, roles)

    def stream(
        self,
        *,
        outliers: bool | None = None,
        accuracy: str | None = None,
        covariances: bool | None = None,
    ) -> Stream:
        """A filter that takes rows one at a time, for any number of ids.

        outliers, covariances: as for `filter`.
        accuracy: the name of one more cell in each observation, its standard deviation.
        """
        return self._stream(outliers=outliers, accuracy=accuracy, covariances=covariances)

    def _estimate(
        self,
        verb: str,
        data: Data,
        reading: Mapping[str, Any],
        accuracy: str | ArrayLike | None,
        inputs: ArrayLike | None,
        options: dict[str, Any],
    ) -> Table:
        _refuse_unknown(reading, options)
        data, roles, column = _attach(self, data, reading, accuracy, inputs)
        return self._ask(verb, data, roles, to_json(options | {"accuracy": column}))

    def _field(self, name: str) -> Any:
        if not hasattr(self, "_file"):
            self._file = json.loads(self.to_json())
        return self._file.get(name)

    def _array(self, name: str) -> NDArray[np.float64]:
        if self._field(name) is None:
            form = "matrices" if self.motion is None else "a motion"
            raise AttributeError(f"this model of {form} has no {name}")
        return np.array(self._field(name), dtype=np.float64)

    @property
    def columns(self) -> list[str]:
        """The names of the measurements."""
        return list(self._field("columns"))

    @property
    def motion(self) -> Motion | None:
        """What wanders; `None` for a model of matrices."""
        motion: Motion | None = self._field("motion")
        return motion

    @property
    def process_sd(self) -> NDArray[np.float64]:
        """How far each column's motion wanders in one unit of time."""
        return self._array("process_sd")

    @property
    def observation_sd(self) -> NDArray[np.float64]:
        """The error of each column's measurements."""
        return self._array("observation_sd")

    @property
    def transition(self) -> NDArray[np.float64]:
        """States x states."""
        return self._array("transition")

    @property
    def observation(self) -> NDArray[np.float64]:
        """Measurements x states."""
        return self._array("observation")

    @property
    def process_noise(self) -> NDArray[np.float64]:
        """The covariance of what is added to the state in each step."""
        return self._array("process_noise")

    @property
    def observation_noise(self) -> NDArray[np.float64]:
        """The covariance of the measurements' errors."""
        return self._array("observation_noise")

    @property
    def control(self) -> NDArray[np.float64]:
        """States x inputs."""
        return self._array("control")


def _attach(
    model: object,
    data: Data,
    reading: Mapping[str, Any],
    accuracy: str | ArrayLike | None,
    inputs: ArrayLike | None,
) -> tuple[Data, Mapping[str, Any], str | None]:
    """The data with any arrays of accuracy and inputs as columns, and the accuracy's name."""
    field = model._field if isinstance(model, Kalman) else lambda name: None
    if inputs is not None:
        if not (names := field("inputs")):
            raise UsageError("inputs are for a model with control, and this one has none")
        values = np.asarray(inputs)
        if len(names) > 1 and values.shape[-1:] != (len(names),):
            raise DataError(f"inputs must have {len(names)} columns, not the shape {values.shape}")
        columns = dict(zip(names, values.reshape(-1, len(names)).T, strict=True))
        data, reading = as_columns(data, reading, **columns)
    elif not (accuracy is None or isinstance(accuracy, str)):
        name = field("accuracy") or "accuracy"
        return *as_columns(data, reading, **{name: accuracy}), name
    return data, reading, accuracy if isinstance(accuracy, str) else None
