"""Markov models for real data.

Five kinds of model (`Chain`, `HMM`, `Kalman`, `Trajectory` and `ETS`) are fitted by their `fit`,
and answer the same verbs with a `Table`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from markovkit import _native

__version__ = _native.VERSION

if TYPE_CHECKING:
    from markovkit import spark as spark
    from markovkit._api import *  # noqa: F403
    from markovkit._api import __all__ as __all__
else:
    # The command needs no NumPy, which takes longer to import than most commands take to run.
    def __getattr__(name: str) -> object:
        if name == "spark":
            return import_module("markovkit.spark")
        # Python asks here for a private module before it imports one.
        if name == "__all__" or not name.startswith("_"):
            api = import_module("markovkit._api")
            if hasattr(api, name):
                return globals().setdefault(name, getattr(api, name))
        raise AttributeError(f"module 'markovkit' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *import_module("markovkit._api").__all__})
