"""The first layer of every network: it takes the feature matrix as it is, blanks and categories included."""

import numpy as np
import torch
from torch import Tensor, nn

from fraudline.neural.profile import ColumnProfile

# Every feature becomes this many numbers.
CHANNELS = 3
# About 3,000 times a column's spread. Nothing wilder, infinity included, reads differently.
_LARGEST_VALUE = 8.0


class ColumnEncoder(nn.Module):
    """Turn (rows, features) into (rows, features, CHANNELS).

    A number becomes its scaled value, with long tails drawn in by a logarithm, a flag for a blank, and a
    flag for the column's most repeated value. A smooth function cannot tell a balance of exactly zero from
    one near it, and fraud often shows in just that.

    A category becomes a learned embedding, which starts from the category's fraud rate.
    """

    centre: Tensor
    spread: Tensor
    has_blanks: Tensor
    spike: Tensor
    category_columns: Tensor
    blank_codes: Tensor
    first_rows: Tensor
    order: Tensor

    def __init__(self, profile: ColumnProfile) -> None:
        super().__init__()
        self.register_buffer("centre", _floats(profile.centre))
        self.register_buffer("spread", _floats(profile.spread).clamp(min=1e-30))
        # The weights on a flag that training never raised would be noise.
        self.register_buffer("has_blanks", _floats(profile.has_blanks))
        self.register_buffer("spike", _floats(profile.spike))
        lifts, width = profile.lifts, len(profile.centre)
        self.has_categories = bool(lifts)
        if not lifts:
            return
        columns, sizes = list(lifts), np.array([len(lift) for lift in lifts.values()])
        lift = _floats(np.concatenate(list(lifts.values())))
        # Noise tells codes of equal lift apart. One that training never saw has no lift, and stays at zero.
        noise = 0.3 * torch.randn(len(lift), CHANNELS - 1) * (lift[:, None] != 0)
        start = torch.column_stack((lift / 2, noise))
        order = np.arange(width)
        order[columns] = width + np.arange(len(columns))
        self.embedding = nn.Embedding.from_pretrained(start, freeze=False)
        self.register_buffer("category_columns", torch.tensor(columns))
        self.register_buffer("blank_codes", _floats(sizes - 1))
        self.register_buffer("first_rows", torch.tensor(sizes.cumsum() - sizes))
        self.register_buffer("order", torch.tensor(order))

    def forward(self, X: Tensor) -> Tensor:
        blank = X.isnan()
        scaled = (torch.where(blank, self.centre, X) - self.centre) / self.spread
        value = scaled.sign() * (1 + scaled.abs()).log().clamp(max=_LARGEST_VALUE)
        numbers = torch.stack((value, blank.float() * self.has_blanks, X.eq(self.spike).float()), dim=2)
        if not self.has_categories:
            return numbers
        codes = X.index_select(1, self.category_columns)
        codes = torch.where((codes >= 0) & (codes < self.blank_codes), codes, self.blank_codes)
        categories = self.embedding(codes.long() + self.first_rows)
        return torch.cat((numbers, categories), dim=1).index_select(1, self.order)


def _floats(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
