"""A whole network: the column encoder, then a body of any kind."""

import math

from torch import Tensor, nn

from fraudline.neural.encoding import ColumnEncoder


class WholeNetwork(nn.Module):
    """Map feature rows to fraud logits. The body maps (rows, features, CHANNELS) to (rows, 1)."""

    def __init__(self, encoder: ColumnEncoder, body: nn.Module, fraud_rate: float) -> None:
        super().__init__()
        self.encoder = encoder
        self.body = body
        # Starting at the fraud rate spares the first epochs from learning that fraud is rare.
        self.prior = math.log(fraud_rate / (1 - fraud_rate))

    def forward(self, X: Tensor) -> Tensor:
        return self.classify(self.encoder(X))

    def classify(self, encoded: Tensor) -> Tensor:
        return self.body(encoded).reshape(-1).float() + self.prior

    def penalty(self) -> Tensor | float:
        """What the body adds to the loss."""
        penalty = getattr(self.body, "penalty", None)
        return penalty() if penalty else 0.0
