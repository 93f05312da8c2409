import numpy as np
import pytest

from fraudline.evaluation.splits import split_at_random, split_in_time


@pytest.mark.parametrize("seed", range(20))
def test_parts_follow_each_other_and_never_share_a_timestamp(seed):
    random = np.random.default_rng(seed)
    time = np.sort(random.integers(0, random.integers(20, 200), 3000))
    y, gap = random.random(3000) < 0.02, int(random.integers(0, 4))

    split = split_in_time(time, y, gap)

    assert time[split.training].max() < time[split.validation].min()
    assert time[split.validation].max() + gap < time[split.test].min()
    assert time[split.test].min() == time[2400]
    assert y[split.training].any()
    assert y[split.validation].any()


def test_a_random_split_uses_each_row_once_with_frauds_in_proportion():
    y = (np.arange(1000) < 50).astype(int)
    split = split_at_random(y, seed=0)
    assert sorted(np.concatenate(list(vars(split).values()))) == list(range(1000))
    assert [y[part].sum() for part in vars(split).values()] == [32, 8, 10]
