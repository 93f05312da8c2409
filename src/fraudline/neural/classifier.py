"""A whole network: the column encoder, then a body of any kind."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from fraudline.neural.encoding import ColumnEncoder


class Classifier(nn.Module):
    """Map feature rows to fraud logits. The body maps (rows, features, 2) to (rows, 1)."""

    def __init__(self, body: nn.Module, X: np.ndarray, y: np.ndarray, levels: Sequence[int]) -> None:
        super().__init__()
        self.encoder = ColumnEncoder(X, y, levels)
        self.body = body
        # Starting at the fraud rate spares the first epochs from learning that fraud is rare.
        self.prior = float(np.log(y.mean() / (1 - y.mean())))

    def forward(self, X: Tensor) -> Tensor:
        return self.classify(self.encoder(X))

    def classify(self, encoded: Tensor) -> Tensor:
        return self.body(encoded).reshape(-1).float() + self.prior

    def penalty(self) -> Tensor | float:
        """What the body adds to the loss."""
        penalty = getattr(self.body, "penalty", None)
        return penalty() if penalty else 0.0
