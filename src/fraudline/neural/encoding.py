"""The first layer of every network: it takes the feature matrix as it is, blanks and categories included."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

# Every feature becomes this many numbers.
CHANNELS = 2
# About 3,000 times a column's spread. Nothing wilder, infinity included, reads differently.
_LARGEST_VALUE = 8.0


class ColumnEncoder(nn.Module):
    """Turn (rows, features) into (rows, features, 2).

    A number becomes its scaled value, with long tails drawn in by a logarithm, and a flag for a blank.
    A category becomes a learned embedding, which starts from the category's fraud rate.
    """

    centre: Tensor
    spread: Tensor
    has_blanks: Tensor
    category_columns: Tensor
    blank_codes: Tensor
    first_rows: Tensor
    order: Tensor

    def __init__(
        self, centre: np.ndarray, spread: np.ndarray, has_blanks: np.ndarray, lifts: Mapping[int, np.ndarray]
    ) -> None:
        """`lifts` maps a category's column to each code's log lift in fraud rate, and last a blank's."""
        super().__init__()
        self.register_buffer("centre", _floats(centre))
        self.register_buffer("spread", _floats(spread).clamp(min=1e-30))
        # The weights on a flag that training never raised would be noise.
        self.register_buffer("has_blanks", _floats(has_blanks))
        self.has_categories = bool(lifts)
        if not lifts:
            return
        columns, sizes = list(lifts), np.array([len(lift) for lift in lifts.values()])
        lift = _floats(np.concatenate(list(lifts.values())))
        # Noise tells codes of equal lift apart. One that training never saw has no lift, and stays at zero.
        start = torch.stack((lift / 2, 0.3 * torch.randn_like(lift) * (lift != 0)), dim=1)
        order = np.arange(len(centre))
        order[columns] = len(centre) + np.arange(len(columns))
        self.embedding = nn.Embedding.from_pretrained(start, freeze=False)
        self.register_buffer("category_columns", torch.tensor(columns))
        self.register_buffer("blank_codes", _floats(sizes - 1))
        self.register_buffer("first_rows", torch.tensor(sizes.cumsum() - sizes))
        self.register_buffer("order", torch.tensor(order))

    def forward(self, X: Tensor) -> Tensor:
        blank = X.isnan()
        scaled = (torch.where(blank, self.centre, X) - self.centre) / self.spread
        value = scaled.sign() * (1 + scaled.abs()).log().clamp(max=_LARGEST_VALUE)
        numbers = torch.stack((value, blank.float() * self.has_blanks), dim=2)
        if not self.has_categories:
            return numbers
        codes = X.index_select(1, self.category_columns)
        codes = torch.where((codes >= 0) & (codes < self.blank_codes), codes, self.blank_codes)
        categories = self.embedding(codes.long() + self.first_rows)
        return torch.cat((numbers, categories), dim=1).index_select(1, self.order)


def _floats(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
