from itertools import combinations

import numpy as np
import pytest

from fraudline.models.pipeline import load_part, store_part
from fraudline.prepare.financial_kernel import FinancialKernel


def test_it_gives_cecchinis_six_ratios_for_each_pair_of_items():
    now, before = [2.0, 3.0, -7.0], [5.0, 11.0, 13.0]
    expected = [
        ratio
        for (a2, a1), (b2, b1) in combinations(zip(now, before, strict=True), 2)
        for ratio in (a1 / b1, b1 / a1, a2 / b2, b2 / a2, a1 * b2 / (b1 * a2), b1 * a2 / (a1 * b2))
    ]
    assert sorted(FinancialKernel().fit_transform([now + before])[0]) == pytest.approx(sorted(expected))


def test_zeros_blanks_and_huge_sums_stay_finite_after_storing():
    X = np.array([[0, 1e16, 1e16, 0], [np.nan, 4, np.nan, np.nan]], dtype=np.float32)
    ratios = load_part(store_part(FinancialKernel().fit(X))).transform(X)
    assert np.isfinite(ratios).all()
    assert ratios[1, -2:].tolist() == [1, 1]
