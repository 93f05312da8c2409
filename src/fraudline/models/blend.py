"""Boosted trees and a feed-forward network, averaged in log odds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from fraudline.features.columns import Feature
from fraudline.models.base import Classifier, probabilities
from fraudline.models.inner import inner_method
from fraudline.models.pipeline import Examples, Pipeline, Step, fit_pipeline
from fraudline.models.samples import Validation
from fraudline.neural import require_torch
from fraudline.prepare.base import described
from fraudline.prepare.settings import require_number
from fraudline.stored import State


@dataclass(kw_only=True, eq=False, repr=False)
class Blend(Classifier):
    """`boosted` and `mlp` hold settings of those two methods."""

    kind: ClassVar[str] = "blend"
    takes_blanks: ClassVar[bool] = True
    stored: ClassVar[tuple[str, ...]] = ("network_share",)

    network_share: float = 0.35
    boosted: Mapping[str, Any] | None = None
    mlp: Mapping[str, Any] | None = None
    features: Sequence[Feature] | None = None
    random_state: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation: Validation | None = None) -> Self:
        require_torch()
        require_number("network_share", self.network_share, most=1.0)
        methods = (
            inner_method("boosted", [Step("model", "models.boosted:Boosted")], self.boosted),
            inner_method("mlp", [Step("model", "models.mlp:Mlp")], self.mlp),
        )
        training, held_out = (
            Examples(*self._examples(X, y), sample_weight),
            validation and Examples(*validation),
        )
        features = described(self.features, self.n_features_in_)
        self.trees_, self.network_ = (
            fit_pipeline(method, features, training, held_out, self.random_state) for method in methods
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return probabilities(self.decision_function(X))

    def to_state(self) -> State:
        return super().to_state() | {"trees": self.trees_.to_state(), "network": self.network_.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        model = super().from_state(state)
        model.trees_, model.network_ = (
            Pipeline.from_state(state["trees"]),
            Pipeline.from_state(state["network"]),
        )
        return model

    def _margin(self, X: np.ndarray) -> np.ndarray:
        return (1 - self.network_share) * self.trees_.margin(X) + self.network_share * self.network_.margin(X)
