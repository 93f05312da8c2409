from dataclasses import dataclass

import numpy as np
import pytest

from fraudline.features.columns import Feature
from fraudline.models.pipeline import Examples


@dataclass(frozen=True)
class Table:
    features: list[Feature]
    training: Examples
    validation: Examples
    test: Examples

    def fit(self, model):
        model.set_params(features=self.features)
        return model.fit(
            self.training.X, self.training.y, validation=(self.validation.X, self.validation.y, None)
        )


@pytest.fixture(scope="session")
def planted():
    """Fraud is a large amount in one channel of five. Six columns are noise, with some blanks."""
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 8)).astype(np.float32)
    X[random.random(X.shape) < 0.05] = np.nan
    X[:, 0] = random.lognormal(4, 1, len(X))
    X[:, 1] = random.integers(5, size=len(X))
    y = ((X[:, 0] > 100) & (X[:, 1] == 2)).astype(np.int8)
    features = [
        Feature("amount", meaning="amount"),
        Feature("channel", levels=5, meaning="channel"),
        *(Feature(f"noise {n}") for n in range(6)),
    ]
    return Table(features, *(Examples(X[part], y[part]) for part in np.s_[:3000, 3000:4000, 4000:]))
