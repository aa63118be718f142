"""The public names, which the package imports when the first is used."""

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
from markovkit._native import Belief, Stream
from markovkit._plot import Plot
from markovkit._table import Table
from markovkit._trajectory import Trajectory

__all__ = [
    "ETS",
    "HMM",
    "Belief",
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
    "Stream",
    "StudentT",
    "Table",
    "Trajectory",
    "UsageError",
    "load",
]
