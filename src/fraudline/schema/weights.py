"""How many transactions each row of a sampled export stands for."""

import numpy as np
import polars as pl


def row_weights(clean: pl.DataFrame, column: str | None) -> np.ndarray:
    """One where the weight is blank, or the table has no such column."""
    return clean[column].fill_null(1).to_numpy() if column in clean.columns else np.ones(clean.height)
