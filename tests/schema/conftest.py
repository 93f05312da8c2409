from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

ROWS = 600


@pytest.fixture(autouse=True)
def secret(monkeypatch, tmp_path):
    monkeypatch.setenv("FRAUDLINE_SECRET", "a secret for tests")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


class Make:
    """Seeded columns of each kind."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.fraud = (np.arange(ROWS) % 20 == 7).astype(int)
        seconds = np.sort(self.rng.integers(0, 90 * 86_400, ROWS))
        self.seconds = seconds
        self.times = [datetime(2024, 3, 1) + timedelta(seconds=int(second)) for second in seconds]

    def numbers(self, high, low=0):
        return self.rng.integers(low, high, ROWS)

    def codes(self, prefix, levels):
        return [f"{prefix}{number}" for number in self.numbers(levels)]

    def unique(self, prefix):
        return [f"{prefix}{number:05}" for number in self.rng.permutation(ROWS)]

    def pick(self, *values):
        return [values[index] for index in self.numbers(len(values))]

    def money(self):
        return self.rng.lognormal(4, 1.5, ROWS).round(2)

    def shifted(self, low_days, high_days):
        shifts = self.rng.integers(low_days * 86_400, high_days * 86_400, ROWS)
        return [time + timedelta(seconds=int(shift)) for time, shift in zip(self.times, shifts, strict=True)]

    def for_frauds(self, values):
        return [value if fraud else None for value, fraud in zip(values, self.fraud, strict=True)]


@pytest.fixture
def make():
    return Make()


@pytest.fixture
def payments(make):
    return pl.DataFrame(
        {
            "transaction_id": make.unique("T"),
            "time": make.times,
            "card_id": make.codes("C", 50),
            "merchant_id": make.numbers(30),
            "amount": make.money(),
            "currency": make.pick("EUR", "USD"),
            "country": make.pick("DE", "US", "NA"),
            "distance": make.money(),
            "is_online": make.pick(True, False),
            "signup_date": make.shifted(-900, -1),
            "is_fraud": make.fraud,
        }
    )
