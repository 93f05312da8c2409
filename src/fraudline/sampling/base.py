"""What every sampler shares. The public method checks the input, and a subclass does only the maths."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import validate_data

from fraudline.errors import InputError
from fraudline.features.columns import Feature
from fraudline.prepare.base import FLOATS, category_mask
from fraudline.prepare.settings import require_count, require_positive
from fraudline.sampling.space import coordinates

# Rows made at a time, which bounds the working memory.
BLOCK_ROWS = 4096


class Sampler(BaseEstimator):
    """Changes the rows that a model learns from. It fits in an imbalanced-learn pipeline."""

    def fit_resample(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        X, y = validate_data(self, X, y, dtype=FLOATS, ensure_all_finite="allow-nan")
        classes, counts = np.unique(y, return_counts=True)
        if len(classes) != 2:
            raise InputError(f"Resampling needs two classes, fraud and legitimate, but got {len(classes)}.")
        return self._resample(X, y, is_rare=y == classes[0 if counts[0] < counts[1] else 1])

    def _resample(self, X: np.ndarray, y: np.ndarray, is_rare: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError


class OverSampler(Sampler):
    """Appends rows of the rare class, each made from a real one and its `neighbours` nearest, until there are
    `ratio` rare rows to each common one. Scale the columns first: neighbours are found by plain distance.
    """

    def __init__(
        self,
        *,
        ratio: float = 1.0,
        neighbours: int = 5,
        features: Sequence[Feature] | None = None,
        random_state: int | None = None,
    ) -> None:
        self.ratio = ratio
        self.neighbours = neighbours
        self.features = features
        self.random_state = random_state

    def _resample(self, X: np.ndarray, y: np.ndarray, is_rare: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        require_positive("ratio", self.ratio, most=1.0)
        require_count("neighbours", self.neighbours, most=100)
        rare = X[is_rare]
        wanted = max(0, int(self.ratio * (len(X) - len(rare))) - len(rare))
        is_category = category_mask(self.features, X.shape[1])
        nearest = self._nearest(coordinates(rare, is_category))
        random = np.random.default_rng(self.random_state)
        anchors = random.integers(len(rare), size=wanted)

        resampled = np.empty((len(X) + wanted, X.shape[1]), X.dtype)
        resampled[: len(X)] = X
        made = resampled[len(X) :]
        for start in range(0, wanted, BLOCK_ROWS):
            block = anchors[start : start + BLOCK_ROWS]
            made[start : start + BLOCK_ROWS] = self._make(rare, block, nearest[block], is_category, random)
        return resampled, np.concatenate([y, np.repeat(y[is_rare][:1], wanted)])

    def _nearest(self, points: np.ndarray) -> np.ndarray:
        if len(points) == 1:
            return np.zeros((1, 1), dtype=int)
        search = NearestNeighbors(n_neighbors=min(self.neighbours, len(points) - 1))
        return search.fit(points).kneighbors(return_distance=False)

    def _make(
        self,
        rare: np.ndarray,
        anchors: np.ndarray,
        nearest: np.ndarray,
        is_category: np.ndarray,
        random: np.random.Generator,
    ) -> np.ndarray:
        """One new row for each of `rare[anchors]`, whose neighbours are `rare[nearest]`."""
        raise NotImplementedError
