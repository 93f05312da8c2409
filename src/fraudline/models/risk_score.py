"""The tiered router's risk score: logistic over a few factors, with weights that an operator can set."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from fraudline.errors import InputError, did_you_mean
from fraudline.features.columns import Feature
from fraudline.models.lift import log_lift
from fraudline.models.linear import Logistic
from fraudline.models.samples import Rows
from fraudline.prepare.base import known_values
from fraudline.prepare.settings import require_number
from fraudline.stored import State

_KNOTS = 33
_LARGEST_WEIGHT = 100.0


@dataclass(frozen=True)
class Factor:
    """One column, mapped so that higher is riskier for a category and larger for a number.

    The mapped values have mean 0 and deviation 1, so that weights can be compared. A blank maps to 0.
    """

    name: str
    column: int
    knots: np.ndarray
    values: np.ndarray

    @classmethod
    def fit(cls, feature: Feature, column: int, training: Rows) -> Self:
        X, y, _ = training
        known = known_values(X, column)
        if feature.levels:
            knots, values = np.arange(feature.levels), log_lift(X[:, column], y, feature.levels)[:-1]
        else:
            knots = np.unique(np.quantile(known, np.linspace(0, 1, _KNOTS)))
            values = np.arcsinh(knots / (np.median(np.abs(knots)) or 1))
        mapped = np.interp(known, knots, values)
        return cls(feature.name, column, knots, (values - mapped.mean()) / (mapped.std() or 1))

    def read(self, X: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.interp(X[:, self.column], self.knots, self.values), copy=False)


@dataclass(frozen=True)
class RiskScore:
    factors: Sequence[Factor]
    weights: Sequence[float]
    intercept: float

    @classmethod
    def fit(
        cls, training: Rows, features: Sequence[Feature], columns: Sequence[int], given: Mapping[str, float]
    ) -> Self:
        """Weights are fitted, then those in `given` replace them. A name in `given` is a factor too."""
        X, y, weight = training
        columns = sorted({*columns, *_named_columns(given, features)})
        factors = [Factor.fit(features[column], column, training) for column in columns]
        values = np.column_stack([factor.read(X) for factor in factors])
        fitted = Logistic().fit(values, y, sample_weight=weight).coef_
        weights = [float(given.get(factor.name, own)) for factor, own in zip(factors, fitted, strict=True)]
        # Whatever the weights, the mean risk stays the fraud rate.
        sums = values @ weights
        reach = np.abs(sums).max() + 50
        intercept = brentq(lambda shift: weight @ (expit(sums + shift) - y), -reach, reach)
        return cls(factors, weights, intercept)

    def log_odds(self, X: np.ndarray) -> np.ndarray:
        total = np.full(len(X), self.intercept)
        for factor, weight in zip(self.factors, self.weights, strict=True):
            total += weight * factor.read(X)
        return total

    def to_state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls([Factor(**factor) for factor in state["factors"]], state["weights"], state["intercept"])


def _named_columns(given: Mapping[str, float], features: Sequence[Feature]) -> list[int]:
    if not isinstance(given, Mapping):
        raise InputError(
            f"The setting 'weights' must be a table of feature names and numbers, not {given!r}."
        )
    by_name = {feature.name: column for column, feature in enumerate(features)}
    for name, weight in given.items():
        if name not in by_name:
            raise InputError(
                f"The setting 'weights' names '{name}', which is no feature.{did_you_mean(name, by_name)}"
            )
        require_number(f"weights.{name}", weight, -_LARGEST_WEIGHT, _LARGEST_WEIGHT)
    return [by_name[name] for name in given]
