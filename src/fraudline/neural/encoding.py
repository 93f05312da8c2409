"""The first layer of every network: it takes the feature matrix as it is, blanks and categories included."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

# Every feature becomes this many numbers.
CHANNELS = 2
_SCALING_ROWS = 20_000
# About 3,000 times a column's spread. Nothing wilder, infinity included, reads differently.
_LARGEST_VALUE = 8.0


class ColumnEncoder(nn.Module):
    """Turn (rows, features) into (rows, features, 2).

    A number becomes its robustly scaled value, with long tails drawn in by a logarithm, and a flag for a blank.
    A category becomes a learned embedding, which starts from the category's fraud rate.
    """

    centre: Tensor
    spread: Tensor
    has_blanks: Tensor
    category_columns: Tensor
    blank_codes: Tensor
    first_rows: Tensor
    order: Tensor

    def __init__(self, X: np.ndarray, y: np.ndarray, levels: Sequence[int]) -> None:
        super().__init__()
        sample = X[:: -(-len(X) // _SCALING_ROWS)]
        centre, spread = zip(*map(_centre_and_spread, sample.T), strict=True)
        self.register_buffer("centre", torch.tensor(centre, dtype=torch.float32))
        self.register_buffer("spread", torch.tensor(spread, dtype=torch.float32))
        # The weights on a flag that training never raised would be noise.
        self.register_buffer("has_blanks", torch.tensor(np.isnan(X).any(axis=0), dtype=torch.float32))

        columns = np.flatnonzero(levels)
        self.has_categories = len(columns) > 0
        if self.has_categories:
            tables = [_starting_embedding(X[:, column], y, levels[column]) for column in columns]
            order = np.arange(X.shape[1])
            order[columns] = X.shape[1] + np.arange(len(columns))
            self.embedding = nn.Embedding.from_pretrained(torch.cat(tables), freeze=False)
            self.register_buffer("category_columns", torch.tensor(columns))
            self.register_buffer("blank_codes", torch.tensor(np.take(levels, columns), dtype=torch.float32))
            self.register_buffer("first_rows", torch.tensor(np.cumsum([0, *map(len, tables[:-1])])))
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


def _centre_and_spread(column: np.ndarray) -> tuple[float, float]:
    values = column[np.isfinite(column)].astype(np.float64)
    if len(values) == 0:
        return 0.0, 1.0
    low, median, high = np.quantile(values, (0.25, 0.5, 0.75))
    if high > low:
        return median, high - low
    # A column that is mostly one value is measured by how far the others lie from it.
    distances = np.abs(values[values != median] - median)
    return median, float(np.median(distances)) / 4 if len(distances) else 1.0


def _starting_embedding(codes: np.ndarray, y: np.ndarray, levels: int) -> Tensor:
    """A row for each code and a last one for a blank: its smoothed log lift in fraud rate, and a little noise."""
    codes = np.fmin(codes, levels).astype(np.intp)
    rows, frauds = np.bincount(codes, minlength=levels + 1), np.bincount(codes, y, levels + 1)
    log_lift = np.log((frauds + 5) / (rows * y.mean() + 5))
    noise = 0.3 * torch.randn(levels + 1) * torch.tensor(rows > 0)
    return torch.stack((torch.tensor(log_lift / 2, dtype=torch.float32), noise), dim=1)
