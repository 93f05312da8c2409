"""Cardholders, merchants and the habits that tie them together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

MINUTE, HOUR, DAY = 60, 3_600, 86_400
DAYS = 180
SPAN = DAYS * DAY

CHANNELS = ("in_store", "web", "app")
IN_STORE, WEB, APP = range(3)
COUNTRIES = ("US", "GB", "DE", "FR", "CA", "ES", "MX", "BR", "JP", "AU")
HOME_SHARES = np.array([60, 12, 8, 6, 6, 3, 2, 1, 1, 1])
NO_DEVICE = -1

ROWS_PER_CARD = 50
ROWS_PER_MERCHANT = 200
FAVOURITES = 8
HOUR_SHARES = np.array(
    [3, 2, 1, 1, 1, 2, 5, 10, 14, 15, 16, 18, 22, 20, 17, 17, 19, 23, 23, 20, 16, 12, 8, 5]
)
# The span starts on a Wednesday.
WEEKDAY_SHARES = np.array([10, 10, 12, 13, 9, 9, 10])


class Category(NamedTuple):
    popularity: float
    usual_amount: float
    online_share: float


CATEGORIES = {
    "groceries": Category(22, 38, 0.10),
    "restaurants": Category(18, 22, 0.20),
    "fuel": Category(9, 42, 0.0),
    "transport": Category(9, 7, 0.45),
    "clothing": Category(8, 55, 0.50),
    "digital_goods": Category(9, 6, 1.0),
    "health": Category(5, 26, 0.15),
    "home": Category(6, 60, 0.40),
    "electronics": Category(4, 130, 0.60),
    "travel": Category(3, 190, 0.85),
    "gift_cards": Category(2, 45, 0.65),
    "jewellery": Category(1, 150, 0.35),
    "charity": Category(1, 14, 0.90),
}
# What thieves can sell on is also what honest people splash out on.
RESALEABLE = ("electronics", "gift_cards", "jewellery", "clothing", "travel")


@dataclass
class Payments:
    """Parallel arrays. `time` is in seconds from the start, and all but `amount` are indices."""

    time: np.ndarray
    card: np.ndarray
    merchant: np.ndarray
    device: np.ndarray
    country: np.ndarray
    channel: np.ndarray
    amount: np.ndarray


class World:
    def __init__(self, rows: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self._add_merchants(max(3 * len(CATEGORIES), rows // ROWS_PER_MERCHANT))
        self._add_cards(max(20, rows // ROWS_PER_CARD))

    def _add_merchants(self, count: int) -> None:
        popularity, usual_amount, online_share = np.array(list(CATEGORIES.values())).T
        two_of_each = np.tile(np.arange(len(CATEGORIES)), 2)
        self.category = self.rng.permutation(
            np.r_[two_of_each, self.pick(popularity, count - len(two_of_each))]
        )
        size = self.rng.lognormal(0, 0.9, count)
        self.popularity = size * (popularity / np.bincount(self.category, size))[self.category]
        self.usual_amount = usual_amount[self.category] * self.rng.lognormal(0, 0.3, count)
        self.online_share = online_share[self.category]

    def _add_cards(self, count: int) -> None:
        rng = self.rng
        self.activity = rng.lognormal(0, 0.7, count)
        self.wealth = rng.lognormal(0, 0.35, count)
        self.home = self.pick(HOME_SHARES, count)
        self.lateness = rng.normal(0, 1.5 * HOUR, count)
        self.favourites = self.pick(self.popularity, count * FAVOURITES).reshape(count, FAVOURITES)
        self.device_count = 0
        self.phone, self.next_phone = self.new_devices(count), self.new_devices(count)
        self.phone_changed = rng.uniform(0, 3 * SPAN, count)
        # Drawn with repeats, so households share a computer.
        self.computer = rng.choice(self.new_devices(2 * count), count)
        self.trip_start = rng.uniform(0, 2 * SPAN, count)
        self.trip_end = self.trip_start + rng.uniform(3 * DAY, 16 * DAY, count)
        self.trip_country = self.any_country(count)

    def pick(self, shares: np.ndarray, count: int) -> np.ndarray:
        return self.rng.choice(len(shares), count, p=shares / shares.sum())

    def chance(self, probability: float | np.ndarray, count: int) -> np.ndarray:
        return self.rng.random(count) < probability

    def cards(self, count: int) -> np.ndarray:
        return self.pick(self.activity, count)

    def merchants_in(self, categories: Sequence[str], count: int) -> np.ndarray:
        wanted = np.isin(self.category, [list(CATEGORIES).index(name) for name in categories])
        return self.pick(self.popularity * wanted, count)

    def any_country(self, count: int) -> np.ndarray:
        return self.pick(np.sqrt(HOME_SHARES), count)

    def new_devices(self, count: int) -> np.ndarray:
        self.device_count += count
        return np.arange(self.device_count - count, self.device_count)

    def usual_times(self, card: np.ndarray) -> np.ndarray:
        day = self.pick(np.resize(WEEKDAY_SHARES, DAYS), len(card))
        hour = self.pick(HOUR_SHARES, len(card)) + self.rng.random(len(card))
        return day * DAY + (hour * HOUR + self.lateness[card]) % DAY

    def usual_merchants(self, card: np.ndarray) -> np.ndarray:
        favourite = self.favourites[card, self.pick(1 / np.arange(1, FAVOURITES + 1), len(card))]
        return np.where(self.chance(0.7, len(card)), favourite, self.pick(self.popularity, len(card)))

    def pay(
        self, card: np.ndarray, time: np.ndarray, merchant: np.ndarray, online: np.ndarray | None = None
    ) -> Payments:
        """Payments as the cardholders themselves would make them. Each pattern then changes a part."""
        count = len(card)
        if online is None:
            online = self.chance(self.online_share[merchant], count)
        channel = np.where(online, self.rng.choice([WEB, APP], count), IN_STORE)
        phone = np.where(time < self.phone_changed[card], self.phone[card], self.next_phone[card])
        device = np.select([channel == APP, channel == WEB], [phone, self.computer[card]], NO_DEVICE)
        away = (self.trip_start[card] <= time) & (time < self.trip_end[card])
        country = np.where(away, self.trip_country[card], self.home[card])
        amount = self.usual_amount[merchant] * self.wealth[card] * self.rng.lognormal(0, 0.55, count)
        return Payments(time, card, merchant, device, country, channel, amount)
