"""The chain kind."""

from typing import Self, Unpack

from markovkit._data import Data, Reading
from markovkit._model import Model


class Chain(Model):
    """The chain kind."""

    __slots__ = ()
    kind = "chain"

    @classmethod
    def fit(cls, data: Data, **reading: Unpack[Reading]) -> Self:
        """Learn a model from data."""
        return cls._fit(data, reading)
