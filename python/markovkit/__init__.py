"""Markov models for real data.

Five kinds of model (`Chain`, `HMM`, `Kalman`, `Trajectory` and `ETS`) are fitted by their `fit`,
and answer the same verbs with a `Table`.
"""

from markovkit import _native
from markovkit._chain import Chain
from markovkit._emissions import (
    Categorical,
    Emission,
    Gaussian,
    GaussianMixture,
    Poisson,
    Regression,
    StudentT,
)
from markovkit._errors import (
    DataError,
    Error,
    FileError,
    MissingFileError,
    ModelError,
    ModelWarning,
    UsageError,
)
from markovkit._ets import ETS
from markovkit._hmm import HMM
from markovkit._kalman import Kalman
from markovkit._model import Model, load
from markovkit._plot import Plot
from markovkit._table import Table
from markovkit._trajectory import Trajectory

__version__ = _native.VERSION

__all__ = [
    "ETS",
    "HMM",
    "Categorical",
    "Chain",
    "DataError",
    "Emission",
    "Error",
    "FileError",
    "Gaussian",
    "GaussianMixture",
    "Kalman",
    "MissingFileError",
    "Model",
    "ModelError",
    "ModelWarning",
    "Plot",
    "Poisson",
    "Regression",
    "StudentT",
    "Table",
    "Trajectory",
    "UsageError",
    "load",
]
