"""The hmm kind."""

from typing import Self, Unpack

from markovkit._data import Data, Reading
from markovkit._model import Model


class HMM(Model):
    """The hmm kind."""

    __slots__ = ()
    kind = "hmm"

    @classmethod
    def fit(cls, data: Data, **reading: Unpack[Reading]) -> Self:
        """Learn a model from data."""
        return cls._fit(data, reading)
