"""What each state of a hidden Markov model shows. Every array has the states as its first axis."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovkit._errors import ModelError

_NAMES = ("column", "columns", "symbols", "inputs", "lags", "tied")


@dataclass(frozen=True, eq=False)
class Emission:
    """The distribution of some columns in each state.

    column, columns: their names in a table. Without names, columns are taken in their order.
    """

    family: ClassVar[str]

    _: KW_ONLY
    column: str | None = None
    columns: Sequence[str] | None = None

    def _to_file(self) -> dict[str, Any]:
        """The emission as a model file has it."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        parts: dict[str, Any] = {"family": self.family}
        for name, value in given.items():
            if value is not None:
                parts[name] = value if name in _NAMES else numbers(name, value)
        return parts


@dataclass(frozen=True, eq=False)
class Categorical(Emission):
    """One of a list of symbols.

    probabilities: states x symbols.
    symbols: their labels; by default 0, 1, 2 and so on.
    """

    family = "categorical"

    probabilities: ArrayLike
    symbols: Sequence[object] | None = None


@dataclass(frozen=True, eq=False)
class Gaussian(Emission):
    """Normally distributed numbers. It takes either `variances` or `covariances`.

    means: one for each state, or states x columns.
    variances: shaped as `means`, for columns that are independent.
    covariances: states x columns x columns, or one matrix that all states share.
    tied: whether learning keeps the variances or covariances the same in all states.
    """

    family = "gaussian"

    means: ArrayLike
    variances: ArrayLike | None = None
    covariances: ArrayLike | None = None
    tied: bool = False

    def _to_file(self) -> dict[str, Any]:
        parts = super()._to_file()
        matrices = parts.get("covariances")
        if matrices is not None and matrices.ndim == 2:
            states = len(np.atleast_1d(parts["means"]))
            parts |= {"covariances": [matrices] * states, "tied": True}
        return parts


@dataclass(frozen=True, eq=False)
class GaussianMixture(Emission):
    """In each state, a weighted choice among Gaussians.

    weights: states x components.
    means: states x components, or states x components x columns.
    variances: shaped as `means`; or else
    covariances: states x components x columns x columns.
    tied: whether learning keeps each component's spread the same in all states.
    """

    family = "gaussian-mixture"

    weights: ArrayLike
    means: ArrayLike
    variances: ArrayLike | None = None
    covariances: ArrayLike | None = None
    tied: bool = False

    def _to_file(self) -> dict[str, Any]:
        parts = super()._to_file()
        shape, tied = parts["weights"].shape, parts.pop("tied")
        names = [name for name in ("means", "variances", "covariances") if name in parts]
        arrays = {name: parts.pop(name) for name in names}
        if len(shape) != 2 or any(array.shape[:2] != shape for array in arrays.values()):
            raise ModelError("a mixture's arrays must start with the axes states x components")
        components = [
            {name: array[:, component] for name, array in arrays.items()} | {"tied": tied}
            for component in range(shape[1])
        ]
        return parts | {"components": components}


@dataclass(frozen=True, eq=False)
class Poisson(Emission):
    """Counts.

    rates: one for each state, or states x columns.
    """

    family = "poisson"

    rates: ArrayLike


@dataclass(frozen=True, eq=False)
class StudentT(Emission):
    """Independent numbers with heavy tails.

    means, scales, degrees: each one for each state, or states x columns.
    """

    family = "student-t"

    means: ArrayLike
    scales: ArrayLike
    degrees: ArrayLike


@dataclass(frozen=True, eq=False)
class Regression(Emission):
    """A number that is normal around a linear function of its own past and of other columns.

    intercepts, variances: one for each state.
    coefficients: states x predictors, the `lags` from the latest back and then the `inputs`.
    tied: whether learning keeps the variance the same in all states.
    """

    family = "regression"

    intercepts: ArrayLike
    coefficients: ArrayLike
    variances: ArrayLike
    lags: int = 0
    inputs: Sequence[str] | None = None
    tied: bool = False


def numbers(name: str, value: object) -> NDArray[np.float64]:
    """`value` as an array of finite numbers."""
    try:
        array = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise ModelError(f"{name} must be numbers, in rows of one length") from None
    if not np.isfinite(array).all():
        raise ModelError(f"{name} holds {array[~np.isfinite(array)][0]}, but must be finite")
    return array


def from_file(parts: Mapping[str, Any]) -> Emission:
    """The emission that a model file describes, with an axis of columns in every array."""
    family = next(kind for kind in Emission.__subclasses__() if kind.family == parts["family"])
    arguments = _arrays(parts)
    if components := [_arrays(component) for component in parts.get("components", [])]:
        if len({tuple(component) for component in components}) > 1:
            raise ModelError("the components differ in form; read them from to_json()")
        for name, first in components[0].items():
            stack = [component[name] for component in components]
            arguments[name] = first if name == "tied" else np.stack(stack, axis=1)
    return family(**arguments)


def _arrays(parts: Mapping[str, Any]) -> dict[str, Any]:
    def array(rows: Any) -> NDArray[np.float64]:
        return np.array([np.atleast_1d(row) for row in rows], dtype=np.float64)

    return {
        name: value if name in _NAMES else array(value)
        for name, value in parts.items()
        if name not in ("family", "components")
    }


def from_hmmlearn(model: Any) -> Emission:
    """The emission of a fitted hmmlearn model."""
    if hasattr(model, "lambdas_"):
        return Poisson(model.lambdas_)
    if hasattr(model, "emissionprob_") and not hasattr(model, "n_trials"):
        return Categorical(model.emissionprob_)
    if not hasattr(model, "means_"):
        raise ModelError(
            "from_hmmlearn takes a fitted CategoricalHMM, GaussianHMM, GMMHMM or PoissonHMM, "
            f"not this {type(model).__name__}"
        )
    means, spreads, form = (
        np.asarray(model.means_),
        np.asarray(model.covars_),
        model.covariance_type,
    )
    mixture, columns = means.ndim == 3, means.shape[-1]
    spread: dict[str, Any]
    if form == "spherical":
        spread = {"variances": spreads.reshape(*means.shape[:-1], -1)[..., :1].repeat(columns, -1)}
    elif form == "diag" and mixture:
        spread = {"variances": spreads}
    else:
        if form == "tied" and mixture:
            spreads = spreads[:, None].repeat(means.shape[1], axis=1)
        independent = form == "diag" or columns == 1
        diagonals = spreads.diagonal(axis1=-2, axis2=-1)
        spread = {"variances": diagonals} if independent else {"covariances": spreads}
    if mixture:
        return GaussianMixture(model.weights_, means, **spread)
    return Gaussian(means, **spread, tied=form == "tied")
