"""SMOTE (Chawla et al. 2002), alone and followed by the removal of Tomek links (Batista et al. 2003)."""

import numpy as np

from fraudline.prepare.base import category_mask
from fraudline.sampling.base import OverSampler
from fraudline.sampling.space import coordinates
from fraudline.sampling.tomek import tomek_links


class Smote(OverSampler):
    """A new row lies on the line between a fraud and one of its nearest frauds.

    Categories, and numbers that either parent lacks, come whole from the nearer parent.
    """

    def _make(
        self,
        rare: np.ndarray,
        anchors: np.ndarray,
        nearest: np.ndarray,
        is_category: np.ndarray,
        random: np.random.Generator,
    ) -> np.ndarray:
        start = rare[anchors]
        end = rare[nearest[np.arange(len(anchors)), random.integers(nearest.shape[1], size=len(anchors))]]
        along = random.random((len(anchors), 1))
        between = start + along * (end - start)
        return np.where(is_category | np.isnan(between), np.where(along < 0.5, start, end), between)


class SmoteTomek(Smote):
    """SMOTE, then drop both rows of every Tomek link."""

    def _resample(self, X: np.ndarray, y: np.ndarray, is_rare: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rare_class = y[is_rare][0]
        X, y = super()._resample(X, y, is_rare)
        links = tomek_links(coordinates(X, category_mask(self.features, X.shape[1])), y == rare_class)
        if len(links) == np.count_nonzero(y == rare_class):
            return X, y  # Cleaning would leave no fraud to learn from.
        return np.delete(X, links.ravel(), axis=0), np.delete(y, links.ravel())
