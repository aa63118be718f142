"""The kalman kind."""

from typing import Self, Unpack

from markovkit._data import Data, Reading
from markovkit._model import Model


class Kalman(Model):
    """The kalman kind."""

    __slots__ = ()
    kind = "kalman"

    @classmethod
    def fit(cls, data: Data, **reading: Unpack[Reading]) -> Self:
        """Learn a model from data."""
        return cls._fit(data, reading)
