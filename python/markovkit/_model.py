"""The verbs that all kinds of model share."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self, Unpack, cast

from markovkit._data import Data, Prepared, Reading, is_on_spark, prepare
from markovkit._errors import ModelError, UsageError, warn
from markovkit._native import Model as NativeModel
from markovkit._native import Stream, plot_html, stream, summary_html, unknown, write_report
from markovkit._options import to_json
from markovkit._plot import Plot
from markovkit._table import Table

_KINDS: dict[str, type["Model"]] = {}


class Model:
    """A fitted or hand-built model. It is immutable, and can be pickled and shared by threads.

    Verbs that take data also take the reading options `id`, `time`, `columns`, `lengths`,
    `time_format`, `separator`, `decimal`, `encoding`, `header` and `sheet`. A fitted model
    remembers those that it was fitted with.
    """

    __slots__ = ("_native",)

    kind: ClassVar[str]
    """The kind's name on the command line and in model files."""

    _native: NativeModel

    def __init_subclass__(cls) -> None:
        _KINDS.setdefault(cls.kind, cls)

    def __init__(self) -> None:
        raise UsageError(f"make this model with {type(self).__name__}.fit(data)")

    @classmethod
    def _wrap(cls, native: NativeModel) -> Self:
        model = object.__new__(cls)
        model._native = native
        return model

    @classmethod
    def _prepare(cls, data: Data, reading: Mapping[str, Any]) -> Prepared:
        return prepare(data, reading, cls.kind == "chain")

    @classmethod
    def _fit(cls, data: Data, reading: Mapping[str, Any], /, **options: Any) -> Self:
        """Fit this kind. An option that is `None` takes its default."""
        _refuse_unknown(reading, options)
        if is_on_spark(data):
            from markovkit.spark._fit import fit

            native = fit(cls.kind, data, reading, to_json(options))
        else:
            native = NativeModel.fit(cls.kind, cls._prepare(data, reading), to_json(options))
        warn(native.warnings())
        return cls._wrap(native)

    def _ask(
        self, verb: str, data: Data, reading: Mapping[str, Any], *options: str | None
    ) -> Table:
        """A verb's `Table`, or for data on Spark a DataFrame."""
        if is_on_spark(data):
            from markovkit.spark._verbs import ask

            return cast(Table, ask(self, verb, data, reading, *options))
        return Table(getattr(self._native, verb)(self._prepare(data, reading), *options))

    def _build(self, /, **fields: Any) -> None:
        """Become the model whose file would hold `fields`."""
        try:
            text = to_json({"markovkit": 1, "kind": self.kind} | fields)
        except UsageError as error:
            raise ModelError(str(error)) from None
        self._native = NativeModel.from_json(text or "")

    @property
    def log_likelihood(self) -> float | None:
        """Of the data that the model was fitted to; `None` if it was built by hand or combined."""
        return self._native.quality()[0]

    @property
    def aic(self) -> float | None:
        """Akaike's information criterion; lower is better."""
        return self._native.quality()[1]

    @property
    def bic(self) -> float | None:
        """The Bayesian information criterion; lower is better."""
        return self._native.quality()[2]

    @property
    def converged(self) -> bool | None:
        """False if the fit ran out of iterations; `None` if the model was built by hand."""
        return self._native.quality()[3]

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes."""
        return self._native.table_names()

    def summary(self) -> str:
        """The model in a page of text, as `print(model)` shows it."""
        return self._native.summary()

    def table(self, name: str, **options: Any) -> Table:
        """One of the model's named tables, computed now."""
        return Table(self._native.table(name, to_json(options)))

    def filter(self, data: Data, **reading: Unpack[Reading]) -> Table:
        """Each row's state, from that row and earlier ones only."""
        return self._ask("filter", data, reading, None)

    def smooth(self, data: Data, **reading: Unpack[Reading]) -> Table:
        """Each row's state, in hindsight."""
        return self._ask("smooth", data, reading, None)

    def decode(self, data: Data, **reading: Unpack[Reading]) -> Table:
        """The single most likely path of states."""
        return self._ask("decode", data, reading, None)

    def predict(
        self,
        data: Data = None,
        *,
        steps: int | None = None,
        level: float | Sequence[float] | None = None,
        **reading: Unpack[Reading],
    ) -> Table:
        """What follows `data`, a whole history, or else the data that the model was fitted to.

        steps: how far to look ahead; 1 by default.
        level: the percentages that intervals are to cover; 95 by default.
        """
        return self._predict(data, reading, steps=steps, level=level)

    def _predict(self, data: Data, reading: Mapping[str, Any], /, **options: Any) -> Table:
        _refuse_unknown(reading, options)
        if isinstance(data, int):
            raise UsageError(f"predict takes data first; write predict(steps={data})")
        if data is not None:
            return self._ask("predict", data, reading, to_json(options))
        return Table(self._native.predict(self._prepare_if_given(data, reading), to_json(options)))

    def _prepare_if_given(self, data: Data, reading: Mapping[str, Any]) -> Prepared | None:
        if data is None and reading:
            raise UsageError(f"{next(iter(reading))} says how to read data, but none was given")
        return None if data is None else self._prepare(data, reading)

    def score(self, data: Data, **reading: Unpack[Reading]) -> Table:
        """The log-likelihood of each sequence."""
        return self._ask("score", data, reading)

    def simulate(
        self, steps: int | None = None, *, sequences: int | None = None, seed: int | None = None
    ) -> Table:
        """New sequences drawn from the model: by default one of 100 steps, with seed 0."""
        options = {"steps": steps, "sequences": sequences, "seed": seed}
        return Table(self._native.simulate(to_json(options)))

    def stream(self) -> Stream:
        """A filter that takes rows one at a time, for any number of ids."""
        return self._stream()

    def _stream(self, **options: Any) -> Stream:
        return stream(self._native, to_json(options))

    def report(
        self, path: str | os.PathLike[str], data: Data = None, **reading: Unpack[Reading]
    ) -> None:
        """Write one HTML page of findings, pictures and tables, which opens offline.

        Without `data`, the pictures of the data's own rows are left out.
        """
        write_report(self._native, path, self._prepare_if_given(data, reading))

    def plot(self, data: Data = None, **reading: Unpack[Reading]) -> Plot:
        """The report's main chart, which a notebook displays."""
        return Plot(plot_html(self._native, self._prepare_if_given(data, reading)))

    def to_json(self) -> str:
        """The text of the model's file."""
        return self._native.to_json()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model's file, whole or not at all: Parquet if `path` ends so, else JSON."""
        self._native.save(path)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<markovkit.{type(self).__name__}; print it for its summary>"

    def _repr_html_(self) -> str:
        return summary_html(self._native)

    def __getstate__(self) -> str:
        return self.to_json()

    def __setstate__(self, text: str) -> None:
        self._native = NativeModel.from_json(text)


# hmmlearn's and statsforecast's words, for which the nearest spelling would mislead.
_NAMES_ELSEWHERE = {
    "n_components": "states",
    "n_mix": "components",
    "n_iter": "max_iterations",
    "random_state": "seed",
    "h": "steps",
    "horizon": "steps",
}


def _refuse_unknown(reading: Mapping[str, Any], options: Mapping[str, Any]) -> None:
    """A mistyped option lands among the reading options, whose own check knows only those."""
    for name in reading:
        if name not in Reading.__optional_keys__:
            if (ours := _NAMES_ELSEWHERE.get(name)) in options:
                raise UsageError(f"{name} is called {ours} here")
            raise UsageError(unknown(name, [*options, *Reading.__annotations__]))


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file of any kind. Nothing in it is run, and everything is checked."""
    native = NativeModel.load(path)
    return _KINDS[native.kind()]._wrap(native)
