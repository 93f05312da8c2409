"""Give each feature a vector of its own."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Columns(nn.Module):
    """Pick some features out of (rows, features, 2)."""

    columns: Tensor

    def __init__(self, columns: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("columns", torch.tensor(columns))

    def forward(self, encoded: Tensor) -> Tensor:
        return encoded.index_select(1, self.columns)


class FeatureTokens(nn.Module):
    """Map (rows, features, 2) to (rows, tokens, width). Each chosen feature has its own weights."""

    def __init__(self, columns: Sequence[int], width: int) -> None:
        super().__init__()
        self.pick = Columns(columns)
        self.first, self.second, self.identity = (
            nn.Parameter(torch.randn(len(columns), width) / width**0.5) for _ in range(3)
        )

    def forward(self, encoded: Tensor) -> Tensor:
        picked = self.pick(encoded)
        return picked[:, :, :1] * self.first + picked[:, :, 1:] * self.second + self.identity
