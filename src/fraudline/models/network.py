"""What all networks share: they train with torch, and score and are stored as ONNX."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from fraudline.errors import InputError
from fraudline.features.columns import Feature
from fraudline.models.network_settings import check_settings
from fraudline.models.onnx_graph import OnnxGraph
from fraudline.neural import require_torch
from fraudline.stored import State, Storable

if TYPE_CHECKING:
    from torch import nn

    from fraudline.neural.classifier import Classifier
    from fraudline.neural.training import Rows

Validation = tuple[np.ndarray, np.ndarray, np.ndarray | None]

# Validation runs every epoch, so legitimate rows beyond this many are sampled and weighted up.
_MOST_LEGITIMATE_VALIDATION_ROWS = 20_000


@dataclass(kw_only=True, eq=False, repr=False)
class Network(ClassifierMixin, BaseEstimator, Storable):
    """A subclass builds the body, and declares `epochs`, `learning_rate`, `patience` and `stop_on`."""

    batch_size: int = 256
    weight_decay: float = 0.01
    cosine: bool = True
    # Focal loss. These values make it plain cross-entropy.
    alpha: float = 0.5
    gamma: float = 0.0
    mixup: float = 0.0
    # Stop training after this long, and keep the best weights so far.
    seconds: float | None = None
    features: Sequence[Feature] = ()
    random_state: int = 0

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        sample_weight: np.ndarray | None = None,
        validation: Validation | None = None,
    ) -> Self:
        training, held_out = _rows(X, y, sample_weight), self._held_out(validation)
        network = self.train_torch(training, held_out)
        self.graph_ = self._export(network, training, held_out)
        self.classes_, self.n_features_in_ = np.array([0, 1]), training[0].shape[1]
        return self

    def train_torch(self, training: "Rows", validation: "Rows | None") -> "Classifier":
        """The trained network before its export. `outcome_` then tells how training went."""
        require_torch()
        from fraudline.neural.classifier import Classifier
        from fraudline.neural.hardware import seeded
        from fraudline.neural.training import Recipe, train

        X, y, _ = training
        if not _has_both_classes(y):
            raise InputError("A network needs both fraud and legitimate rows to learn from.")
        settings = self.settings()
        check_settings(settings)
        recipe = Recipe(**{field.name: settings[field.name] for field in fields(Recipe)})
        features = self.features or [Feature(f"x{column}") for column in range(X.shape[1])]
        with seeded(self.random_state):
            network = Classifier(self._body(X, y, features), X, y, [feature.levels for feature in features])
            self.outcome_ = train(network, training, validation, recipe)
        return network

    def settings(self) -> dict[str, Any]:
        return self.get_params()

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self.graph_.logits(X)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        fraud = np.exp(-np.logaddexp(0, -self.decision_function(X)))
        return np.column_stack((1 - fraud, fraud))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (self.decision_function(X) > 0).astype(int)

    def to_state(self) -> State:
        return {"onnx": self.graph_.content}

    @classmethod
    def from_state(cls, state: State) -> Self:
        model = cls()
        model.graph_ = OnnxGraph(state["onnx"])
        return model

    def _body(self, X: np.ndarray, y: np.ndarray, features: Sequence[Feature]) -> "nn.Module":
        raise NotImplementedError

    def _export(self, network: "Classifier", training: "Rows", validation: "Rows | None") -> OnnxGraph:
        from fraudline.neural.export import to_onnx

        return OnnxGraph(to_onnx(network))

    def _held_out(self, validation: Validation | None) -> "Rows | None":
        if validation is None or not _has_both_classes(validation[1]):
            return None
        return thinned(_rows(*validation), _MOST_LEGITIMATE_VALIDATION_ROWS, self.random_state)


def thinned(rows: "Rows", most_legitimate: int, seed: int) -> "Rows":
    """Every fraud, and a sample of the legitimate rows that is weighted to stand for them all."""
    X, y, weight = rows
    legitimate = np.flatnonzero(y == 0)
    if len(legitimate) <= most_legitimate:
        return rows
    kept = y == 1
    kept[np.random.default_rng(seed).choice(legitimate, most_legitimate, replace=False)] = True
    return X[kept], y[kept], (weight * np.where(y == 1, 1, len(legitimate) / most_legitimate))[kept]


def _rows(X: np.ndarray, y: np.ndarray, weight: np.ndarray | None) -> "Rows":
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, dtype=np.float64)
    return np.ascontiguousarray(X, dtype=np.float32), np.asarray(y, dtype=np.float32), weight


def _has_both_classes(y: np.ndarray) -> bool:
    return np.array_equal(np.unique(y), (0, 1))
