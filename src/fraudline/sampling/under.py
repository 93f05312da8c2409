"""Random under-sampling, by imbalanced-learn."""

import numpy as np
from imblearn.under_sampling import RandomUnderSampler

from fraudline.prepare.settings import require_positive
from fraudline.sampling.base import Sampler


class UnderSampler(Sampler):
    """Drop common-class rows at random until there are `ratio` rare rows to each common one."""

    def __init__(self, *, ratio: float = 1.0, random_state: int | None = None) -> None:
        self.ratio = ratio
        self.random_state = random_state

    def _resample(self, X: np.ndarray, y: np.ndarray, is_rare: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        require_positive("ratio", self.ratio, most=1.0)
        if np.count_nonzero(is_rare) >= self.ratio * np.count_nonzero(~is_rare):
            return X, y
        sampler = RandomUnderSampler(sampling_strategy=float(self.ratio), random_state=self.random_state)
        return sampler.fit_resample(X, y)
