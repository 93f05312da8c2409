"""Runs of related payments: a thief's spree, or an honest afternoon's shopping."""

import numpy as np

from fraudline.workflows.simulate.world import DAY, DAYS, SPAN, World


class Episodes:
    """Exactly `rows` payments, in runs of `least` to `most`."""

    def __init__(self, world: World, rows: int, least: int, most: int) -> None:
        self.world, self.rows = world, rows
        sizes = world.rng.integers(least, most + 1, rows // least + 1)
        self.episode = np.repeat(np.arange(len(sizes)), sizes)[:rows]
        self.count = int(self.episode.max(initial=-1)) + 1

    def each(self, per_episode: np.ndarray) -> np.ndarray:
        """One value for each episode, repeated for each of its payments."""
        return per_episode[self.episode]

    def cards(self) -> np.ndarray:
        return self.each(self.world.cards(self.count))

    def chance(self, probability: float) -> np.ndarray:
        return self.each(self.world.chance(probability, self.count))

    def times(self, card: np.ndarray, usual_gap: float, any_hour: float = 0.0) -> np.ndarray:
        """A share `any_hour` of episodes ignore the cardholder's waking hours."""
        rng = self.world.rng
        # Spread evenly over the days, so that every stretch of a small file has some.
        day = self.each((np.arange(self.count) + rng.random(self.count)) * DAYS // max(self.count, 1))
        first_row = np.searchsorted(self.episode, self.episode)
        usual_hour = self.world.usual_times(card)[first_row] % DAY
        hour = np.where(self.chance(any_hour), self.each(rng.uniform(0, DAY, self.count)), usual_hour)
        waited = np.cumsum(usual_gap * rng.lognormal(0, 0.8, self.rows))
        return (day * DAY + hour + waited - waited[first_row]) % SPAN
